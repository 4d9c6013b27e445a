//! The one store for everything that is cached: key, recorded inputs, lock, build, publish.
//!
//! A lookup takes no lock on the key. It checks each recorded build against the file system, and
//! leases the folder of the one that holds. A miss locks the key's manifest, looks again, builds,
//! and publishes by appending to the manifest. Nothing is synced to disk: checksums and digests
//! make a torn entry a miss. The store knows nothing of what its entries mean.

mod entry;
mod inputs;
mod key;
mod lock;
mod manifest;
mod publish;
mod root;
mod stamp;
pub mod upkeep;

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use parking_lot::Mutex;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::entry::{Entry, Held, Origin, Stage};
use self::entry::{Folder, State};
pub use self::inputs::{Inputs, Observation, SYSTEM_RECHECK, Seen};
pub use self::key::{Bucket, Key, short_hex};
use self::lock::Lock;
use self::manifest::Record;
pub use self::root::{Root, unavailable};
pub use self::stamp::{Digests, Stamp};
use crate::job::{Job, Step};
use crate::memo::Memo;
use crate::wire::{Failure, Fallible};

pub struct Store {
    pub root: Root,
    pub max_bytes: AtomicU64,
    pub digests: Digests,
    /// Takes the builds that a read-only cache cannot. It is deleted with the evaluator.
    scratch: OnceLock<(tempfile::TempDir, Root)>,
    private: OnceLock<()>,
    memory: Memo<String, Arc<dyn Any + Send + Sync>>,
    published: AtomicU64,
}

pub trait Value: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Value for T {}

/// Why a lookup found nothing: the fault of the newest build, if there are builds.
type Miss = Option<String>;

pub const DEFAULT_MAX_BYTES: u64 = 5 << 30;

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            root: Root(folder),
            max_bytes: AtomicU64::new(DEFAULT_MAX_BYTES),
            digests: Digests::default(),
            scratch: OnceLock::new(),
            private: OnceLock::new(),
            memory: Memo::new(8 << 20),
            published: AtomicU64::new(0),
        }
    }

    /// The entry for `key`, built by `build` if no stored one still holds.
    pub fn get<T: Value>(
        &self,
        job: &Job<'_>,
        key: &Key,
        build: impl FnMut(&mut Stage<'_>) -> Fallible<T>,
    ) -> Fallible<Held<T>> {
        self.get_where(job, key, &|_| true, build)
    }

    /// [`get`](Self::get), for entries that depend on more than files.
    pub fn get_where<T: Value>(
        &self,
        job: &Job<'_>,
        key: &Key,
        accept: &dyn Fn(&T) -> bool,
        build: impl FnMut(&mut Stage<'_>) -> Fallible<T>,
    ) -> Fallible<Held<T>> {
        if self.private.get().is_none() {
            self.root.check_private()?;
            let _ = self.private.set(());
        }
        let id = key.id();
        let found = self.find(key.bucket, &id, accept);
        // An explanation needs the toolchain and the shipped headers to name any other key.
        if let Some(steps) = &job.explanation
            && !matches!(key.bucket, Bucket::Toolchains | Bucket::Headers)
        {
            steps.borrow_mut().push(self.explain(key, &id, &found));
            return found.map_err(|_| Failure(Vec::new()));
        }
        found.or_else(|_| self.build(job, key, &id, accept, build))
    }

    pub fn owns(&self, path: &Path) -> bool {
        self.roots().any(|root| root.owns(path))
    }

    fn roots(&self) -> impl Iterator<Item = &Root> {
        std::iter::once(&self.root).chain(self.scratch.get().map(|(_, root)| root))
    }

    fn find<T: Value>(
        &self,
        bucket: Bucket,
        id: &str,
        accept: &dyn Fn(&T) -> bool,
    ) -> Result<Held<T>, Miss> {
        let remembered = self.memory.get(&id.to_owned()).and_then(|entry| entry.downcast().ok());
        let mut miss = match remembered.map(|entry| self.hold(entry, accept)) {
            Some(Ok(held)) => return Ok(held),
            Some(Err(fault)) => Some(fault),
            None => None,
        };
        for root in self.roots() {
            let manifest = root.manifest(bucket, id);
            for record in manifest::read(&manifest).into_iter().rev() {
                let weight = weight(&record);
                let Ok(value) = serde_json::from_str(record.value.get()) else { continue };
                match self.hold(Arc::new(entry(record, value, &manifest)), accept) {
                    Ok(held) => {
                        self.memory.insert(id.to_owned(), held.entry.clone(), weight);
                        self.save_stamps(&held);
                        return Ok(held);
                    }
                    Err(fault) => miss = miss.or(Some(fault)),
                }
            }
        }
        Err(miss)
    }

    /// Leases a build, if it is whole and its inputs are as they were.
    fn hold<T>(
        &self,
        entry: Arc<Entry<T>>,
        accept: &dyn Fn(&T) -> bool,
    ) -> Result<Held<T>, String> {
        let mut folder = Folder::default();
        let mut guard = entry.state.lock();
        let state = &mut *guard;
        state.inputs.check(&self.digests)?;
        if !state.files.is_empty() {
            let lease =
                state.lease.upgrade().or_else(|| Lock::lease(&entry.folder).ok()?.map(Arc::new));
            state.lease =
                Arc::downgrade(folder.lease.insert(lease.ok_or("the cached files were deleted")?));
            for file in &mut state.files {
                state.inputs.renewed |= file.check(&entry.folder, &self.digests)?;
            }
        }
        // The manifest's time orders eviction. It matters little unless something was added.
        let published = self.published.load(Ordering::Relaxed);
        if state.touched.is_none_or(|(at, then)| then != published || at.elapsed().as_secs() > 0) {
            let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
            let times = Timestamps { last_access: now, last_modification: now };
            let _ = rustix::fs::utimensat(CWD, &entry.manifest, &times, AtFlags::empty());
            state.touched = Some((Instant::now(), published));
        }
        drop(guard);
        if !accept(&entry.value) {
            return Err("a fact that it asked for changed".to_owned());
        }
        Ok(Held { entry, _folder: folder, origin: Origin::Found })
    }

    /// Writes renewed stamps back, as after a restore from an archive, if that is possible now.
    fn save_stamps<T>(&self, entry: &Entry<T>) {
        let mut state = entry.state.lock();
        if !std::mem::take(&mut state.inputs.renewed) {
            return;
        }
        let Ok(Some(lock)) = Lock::manifest(&entry.manifest) else { return };
        let mut records = manifest::read(&entry.manifest);
        if let Some(record) = records.iter_mut().find(|record| record.id == entry.id) {
            (record.inputs, record.files) = (state.inputs.clone(), state.files.clone());
            let _ = manifest::rewrite(&lock, &records);
        }
    }

    fn explain<T>(&self, key: &Key, id: &str, found: &Result<Held<T>, Miss>) -> Step {
        let mut records = manifest::read(&self.root.manifest(key.bucket, id));
        records.retain(|record| found.as_ref().map_or(true, |held| held.id == record.id));
        let (built_because, commands) =
            records.pop().map(|record| (record.reason, record.commands)).unwrap_or_default();
        let reason = match found {
            Ok(_) => built_because,
            Err(miss) => miss.clone().or_else(|| self.change_of_key(key)).unwrap_or_default(),
        };
        Step {
            subject: key.subject.clone(),
            key: id.to_owned(),
            up_to_date: found.is_ok(),
            reason: if reason.is_empty() {
                "the cache had no earlier build".into()
            } else {
                reason
            },
            ingredients: key.listing(),
            commands,
        }
    }
}

fn entry<T>(record: Record, value: T, manifest: &Path) -> Entry<T> {
    let state =
        State { inputs: record.inputs, files: record.files, lease: Weak::new(), touched: None };
    let (folder, manifest) = (manifest.with_file_name(&record.id), manifest.to_owned());
    Entry { id: record.id, folder, value, manifest, state: Mutex::new(state) }
}

/// Roughly the bytes that an entry takes in memory.
fn weight(record: &Record) -> usize {
    1024 + record.value.get().len() + 300 * record.inputs.files().count()
}
