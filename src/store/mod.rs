//! The one store for everything that is cached: key, recorded inputs, lock, build, publish.
//!
//! A lookup takes no lock on the key. It checks each recorded build against the file system, and
//! leases the folder of the one that holds. A miss locks the key's manifest, looks again, builds,
//! and publishes by appending to the manifest. Nothing is synced to disk: checksums and digests
//! make a torn entry a miss. The store knows nothing of what its entries mean.

mod background;
mod cache;
mod cause;
mod digests;
mod drafts;
mod entry;
mod history;
mod inputs;
mod key;
mod lock;
mod manifest;
mod path;
mod publish;
pub mod remote;
mod root;
mod stage;
pub mod totals;
pub mod upkeep;

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::background::{BackgroundBuilds, Sweeper};
pub use self::cache::{Cache, CacheLog, DeferredBuild, LoggedBuild, Purpose, Step};
pub use self::cause::{InputChange, RebuildCause};
pub use self::digests::Digests;
use self::drafts::Drafts;
pub use self::entry::{Entry, Lease, Provenance};
use self::entry::{EntryState, Folder};
pub use self::inputs::{Inputs, SYSTEM_RECHECK};
pub use self::key::{Bucket, Key};
use self::lock::Lock;
use self::remote::{Remote, RemoteSettings};
pub use self::root::{Root, unavailable};
pub use self::stage::{Stage, Unstorable};
use crate::platform::host;
use crate::util::memo::Memo;
use crate::util::overlays::Overlays;
use crate::wire::Fallible;

pub struct Store {
    pub root: Root,
    max_bytes: AtomicU64,
    digests: Digests,
    /// Takes the builds that a read-only cache cannot. It is deleted with the evaluator.
    scratch: OnceLock<(tempfile::TempDir, Root)>,
    is_known_private: AtomicBool,
    memory: Memo<PlaceInMemory, Arc<dyn Any + Send + Sync>>,
    drafts: Drafts,
    background_builds: BackgroundBuilds,
    sweeper: Sweeper,
    published: AtomicU64,
    remote: Mutex<Option<Arc<Remote>>>,
}

pub trait Storable: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Storable for T {}

/// The test that a stored value must pass, where it depends on more than files.
pub type Accept<'a, T> = &'a dyn Fn(&T) -> Result<(), RebuildCause>;

/// A key with its hashes.
struct Lookup<'a, T> {
    key: &'a Key,
    id: String,
    binding: String,
    accept: Accept<'a, T>,
    overlays: &'a Overlays,
}

/// A key's id, and whether the request had unsaved text.
type PlaceInMemory = (String, bool);

/// Why a lookup found nothing: the fault of the newest build, if there are builds.
type Miss = Option<RebuildCause>;

pub const DEFAULT_MAX_BYTES: u64 = 5 << 30;

impl<'a, T> Lookup<'a, T> {
    fn new(key: &'a Key, accept: Accept<'a, T>, overlays: &'a Overlays) -> Self {
        Self { key, id: key.id(), binding: key.binding(), accept, overlays }
    }

    fn makes_drafts(&self) -> bool {
        !self.overlays.is_empty()
    }

    fn place_in_memory(&self) -> PlaceInMemory {
        (self.id.clone(), self.makes_drafts())
    }
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            root: Root::new(folder),
            max_bytes: AtomicU64::new(DEFAULT_MAX_BYTES),
            digests: Digests::default(),
            scratch: OnceLock::new(),
            is_known_private: AtomicBool::new(false),
            memory: Memo::new(8 << 20),
            background_builds: BackgroundBuilds::default(),
            sweeper: Sweeper::default(),
            drafts: Drafts::default(),
            published: AtomicU64::new(0),
            remote: Mutex::default(),
        }
    }

    pub fn max_bytes(&self) -> u64 {
        self.max_bytes.load(Ordering::Relaxed)
    }

    pub fn set_max_bytes(&self, bytes: u64) {
        self.max_bytes.store(bytes, Ordering::Relaxed);
    }

    pub fn remote(&self) -> Option<Arc<Remote>> {
        self.remote.lock().clone()
    }

    /// While the settings stay the same, so does what has been learned of the remote cache.
    pub fn set_remote(&self, settings: Option<RemoteSettings>) {
        let mut remote = self.remote.lock();
        if remote.as_ref().map(|it| &it.settings) != settings.as_ref() {
            *remote = settings.map(Remote::new);
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.scratch.get().is_some()
    }

    pub fn check_private(&self) -> Fallible<()> {
        if !self.is_known_private.load(Ordering::Relaxed) {
            self.root.check_private()?;
            self.is_known_private.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    fn owns(&self, path: &Path) -> bool {
        self.roots().any(|root| root.owns(path))
    }

    fn roots(&self) -> impl Iterator<Item = &Root> {
        std::iter::once(&self.root).chain(self.scratch.get().map(|(_, root)| root))
    }

    fn find<T: Storable>(&self, lookup: &Lookup<'_, T>) -> Result<Lease<T>, Miss> {
        let mut miss = None;
        let remembered = self.memory.get(&lookup.place_in_memory());
        if let Some(entry) = remembered.and_then(|entry| entry.downcast().ok()) {
            match self.hold(entry, lookup) {
                Ok(lease) => return Ok(lease),
                Err(cause) => miss = Some(cause),
            }
        }
        for root in self.roots() {
            let manifest = root.manifest(lookup.key.bucket, &lookup.id);
            let mut records = manifest::read(&manifest);
            records.sort_by_key(|record| !record.is_draft);
            for record in records.into_iter().rev() {
                let weight = record.weight();
                let Ok(value) = serde_json::from_str(record.value.get()) else { continue };
                match self.hold(Arc::new(Entry::new(record, value, &manifest)), lookup) {
                    Ok(lease) => {
                        self.memory.insert(lookup.place_in_memory(), lease.entry().clone(), weight);
                        self.update_record(&lease, lookup);
                        return Ok(lease);
                    }
                    Err(cause) => miss = miss.or(Some(cause)),
                }
            }
        }
        Err(miss)
    }

    /// Leases a build, if it is whole and all that it depends on is as it was.
    fn hold<T>(
        &self,
        entry: Arc<Entry<T>>,
        lookup: &Lookup<'_, T>,
    ) -> Result<Lease<T>, RebuildCause> {
        let mut state = entry.state();
        state.inputs.check(&self.digests, lookup.overlays)?;
        let folder = self.lease_files(&entry.folder, &mut state)?;
        if entry.binding != lookup.binding {
            return Err(RebuildCause::Unbound);
        }
        self.note_use(&entry.manifest, &mut state);
        if state.is_draft {
            self.drafts.note_use(&entry);
        }
        drop(state);
        (lookup.accept)(&entry.value)?;
        Ok(Lease::new(entry, folder, Provenance::Found))
    }

    fn lease_files(
        &self,
        path: &Path,
        state: &mut EntryState,
    ) -> Result<Option<Folder>, RebuildCause> {
        if state.files.is_empty() {
            return Ok(None);
        }
        let lease = state.lease.upgrade().or_else(|| Lock::lease(path).ok()?.map(Arc::new));
        let lease = lease.ok_or(RebuildCause::FolderDeleted)?;
        state.lease = Arc::downgrade(&lease);
        for file in &mut state.files {
            state.inputs.renewed |= file.check(path, &self.digests)?;
        }
        Ok(Some(Folder { path: path.to_owned(), _lease: lease, is_temporary: false }))
    }

    /// The manifest's time orders eviction. It matters little unless something was added.
    fn note_use(&self, manifest: &Path, state: &mut EntryState) {
        let published = self.published.load(Ordering::Relaxed);
        if state.touched.is_none_or(|(at, then)| then != published || at.elapsed().as_secs() > 0) {
            host::touch(manifest);
            state.touched = Some((Instant::now(), published));
        }
    }

    /// Writes back renewed stamps, as after a restore from an archive, and that a draft has ceased to
    /// be one, if that is possible now.
    fn update_record<T>(&self, entry: &Entry<T>, lookup: &Lookup<'_, T>) {
        let mut state = entry.state();
        let is_adopted = !lookup.makes_drafts() && std::mem::take(&mut state.is_draft);
        if !std::mem::take(&mut state.inputs.renewed) && !is_adopted {
            return;
        }
        let Ok(Some(lock)) = Lock::manifest(&entry.manifest) else { return };
        let mut records = manifest::read(&entry.manifest);
        if let Some(record) = records.iter_mut().find(|record| record.name == entry.name) {
            record.inputs = state.inputs.clone();
            record.files = state.files.clone();
            record.is_draft &= state.is_draft;
            let _ = manifest::rewrite(&lock, &records);
        }
    }

    fn explain<T>(&self, lookup: &Lookup<'_, T>, found: &Result<Lease<T>, Miss>) -> Step {
        let mut records = manifest::read(&self.root.manifest(lookup.key.bucket, &lookup.id));
        if let Ok(lease) = found {
            records.retain(|record| record.name == lease.name);
        }
        let record = records.pop();
        let reason = match found {
            Ok(_) => record.as_ref().map(|it| it.reason.clone()).filter(|it| !it.is_empty()),
            Err(miss) => {
                miss.clone().or_else(|| self.change_of_key(lookup.key)).map(|it| it.to_string())
            }
        };
        Step {
            subject: lookup.key.subject.clone(),
            key: lookup.id.clone(),
            identity: found.as_ref().ok().map(|lease| lease.identity.clone()),
            up_to_date: found.is_ok(),
            reason: reason.unwrap_or_else(|| "the cache had no earlier build".to_owned()),
            ingredients: lookup.key.listing(),
            commands: record.map(|record| record.commands).unwrap_or_default(),
        }
    }
}
