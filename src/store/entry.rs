//! A finished build: its value, its files, and the hold that keeps them on disk.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::inputs::Inputs;
use super::lock::Lock;
use super::manifest::{Product, Record};
use super::root::unavailable;
use super::{RebuildCause, Unstorable};
use crate::platform::Stamp;
use crate::wire::{Artifact, Fallible};

/// An entry whose files stay on disk for as long as this lives.
pub struct Lease<T> {
    entry: Arc<Entry<T>>,
    _folder: Option<Folder>,
    pub provenance: Provenance,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provenance {
    Found,
    /// From the remote cache, and now stored here too.
    Fetched,
    /// Built and stored. The cause is why an earlier build could not be used, if there was one.
    Built(Option<RebuildCause>),
    /// Built for this request alone.
    Unstored(Unstorable),
}

pub struct Entry<T> {
    /// A digest of its key and of the content of its inputs. The keys above it hold this.
    pub identity: String,
    pub folder: PathBuf,
    pub value: T,
    pub(super) name: String,
    pub(super) binding: String,
    pub(super) manifest: PathBuf,
    state: Mutex<EntryState>,
}

pub struct EntryState {
    pub inputs: Inputs,
    pub(super) files: Vec<Product>,
    pub(super) is_draft: bool,
    /// Requests in flight share one lease, so that they need few descriptors.
    pub(super) lease: Weak<Lock>,
    /// When its use was last noted on disk, and how many builds the store had published by then.
    pub(super) touched: Option<(Instant, u64)>,
}

pub(super) struct Folder {
    pub path: PathBuf,
    pub _lease: Arc<Lock>,
    /// Whether it is deleted with this.
    pub is_temporary: bool,
}

impl Provenance {
    /// Whether this request made it.
    pub fn is_new(&self) -> bool {
        matches!(self, Self::Built(_) | Self::Unstored(_))
    }
}

impl<T> Entry<T> {
    pub(super) fn new(record: Record, value: T, manifest: &Path) -> Self {
        let Record { name, identity, binding, is_draft, inputs, files, .. } = record;
        Self {
            folder: manifest.with_file_name(&name),
            manifest: manifest.to_owned(),
            state: Mutex::new(EntryState {
                inputs,
                files,
                is_draft,
                lease: Weak::new(),
                touched: None,
            }),
            identity,
            name,
            binding,
            value,
        }
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.join(name).to_string_lossy().into_owned()
    }

    pub fn state(&self) -> MutexGuard<'_, EntryState> {
        self.state.lock()
    }

    pub fn has_files(&self) -> bool {
        !self.state().files.is_empty()
    }

    /// Where in the cache one of its files is, and what it holds. It changes whenever either does.
    pub fn version_of(&self, name: &str) -> String {
        format!("{}/{name} {}", self.name, self.digest(name).unwrap_or_default())
    }

    /// The same, for a process that maps the file. A rebuild with the same content changes this too,
    /// because the process would go on reading the damaged file.
    pub fn mapped_version_of(&self, name: &str) -> String {
        format!("{} {:?}", self.version_of(name), Stamp::at(&self.folder.join(name)))
    }

    pub fn artifact(&self, kind: &str, name: &str) -> Option<Artifact> {
        let digest = format!("blake3:{}", self.digest(name)?);
        Some(Artifact { kind: kind.to_owned(), path: self.path(name), digest })
    }

    /// A file's bytes, checked against its digest.
    pub fn read(&self, name: &str) -> Fallible<Vec<u8>> {
        let path = self.folder.join(name);
        let bytes = fs::read(&path).map_err(|error| unavailable(&path, error))?;
        if self.digest(name).as_deref() != Some(blake3::hash(&bytes).to_hex().as_str()) {
            // Its stamp did not show the damage, so make sure that the next lookup sees it.
            let _ = fs::remove_file(&path);
            return Err(unavailable(&path, "the file was damaged while in use"));
        }
        Ok(bytes)
    }

    fn digest(&self, name: &str) -> Option<String> {
        self.state().files.iter().find(|file| file.name == name).map(|file| file.digest.clone())
    }
}

impl<T> Lease<T> {
    pub(super) fn new(
        entry: Arc<Entry<T>>,
        folder: Option<Folder>,
        provenance: Provenance,
    ) -> Self {
        Self { entry, _folder: folder, provenance }
    }

    pub fn entry(&self) -> &Arc<Entry<T>> {
        &self.entry
    }

    pub fn is_stored(&self) -> bool {
        !matches!(self.provenance, Provenance::Unstored(_))
    }
}

impl<T> Deref for Lease<T> {
    type Target = Entry<T>;

    fn deref(&self) -> &Entry<T> {
        &self.entry
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.is_temporary {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}
