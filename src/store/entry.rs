//! An entry while it is being built, and once it is found.

use std::fs::{self, DirBuilder};
use std::ops::Deref;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::Store;
use super::inputs::{Inputs, Observation};
use super::lock::Lock;
use super::manifest::Product;
use super::root::unavailable;
use super::stamp::Stamp;
use crate::wire::{Artifact, Fallible};

/// A build in progress. Its folder already has its final path, because modules record theirs.
/// Dropping it unpublished deletes the folder.
pub struct Stage<'a> {
    pub(super) store: &'a Store,
    pub(super) id: String,
    pub(super) folder: Folder,
    pub(super) inputs: Inputs,
    pub(super) commands: Vec<Vec<String>>,
    pub(super) unstorable: Option<Unstorable>,
}

#[derive(Clone, Debug)]
pub(super) enum Unstorable {
    /// An input changed during the build. Another try may go better.
    Changed(PathBuf),
    Declined,
}

/// A finished build. Its files stay on disk for as long as this lives.
pub struct Held<T> {
    pub(super) entry: Arc<Entry<T>>,
    pub(super) _folder: Folder,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Found,
    Built {
        /// Why an earlier build could not be used, if there was one.
        reason: Option<String>,
        /// Whether that was a build of the same key, gone stale.
        stale: bool,
    },
    /// Built for this request alone.
    Unstored,
}

pub struct Entry<T> {
    pub id: String,
    pub folder: PathBuf,
    pub value: T,
    pub(super) manifest: PathBuf,
    pub(super) state: Mutex<State>,
}

pub struct State {
    pub inputs: Inputs,
    pub(super) files: Vec<Product>,
    /// Requests in flight share one lease, so that they need few descriptors.
    pub(super) lease: Weak<Lock>,
    /// When its use was last noted on disk, and how many builds the store had published by then.
    pub(super) touched: Option<(Instant, u64)>,
}

#[derive(Default)]
pub(super) struct Folder {
    pub path: PathBuf,
    pub lease: Option<Arc<Lock>>,
    pub temporary: bool,
}

impl Stage<'_> {
    /// Unique among all builds, and safe in any file name.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The path of one of the build's files.
    pub fn path(&mut self, name: &str) -> Fallible<String> {
        let folder = &mut self.folder;
        if folder.lease.is_none() {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder.path);
            let lease = made.and_then(|()| Lock::lease(&folder.path));
            folder.lease = lease.map_err(|error| unavailable(&folder.path, error))?.map(Arc::new);
            folder.temporary = true;
        }
        Ok(folder.path.join(name).to_string_lossy().into_owned())
    }

    pub fn write(&mut self, name: &str, bytes: impl AsRef<[u8]>) -> Fallible<String> {
        let path = PathBuf::from(self.path(name)?);
        let written = fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| fs::write(&path, bytes));
        written.map_err(|error| unavailable(&path, error))?;
        Ok(path.to_string_lossy().into_owned())
    }

    /// Deletes the files made so far.
    pub fn clear(&mut self) {
        for entry in fs::read_dir(&self.folder.path).into_iter().flatten().flatten() {
            let _ = fs::remove_file(entry.path());
        }
    }

    /// Call it once the build has finished reading: it checks that nothing changed meanwhile.
    pub fn observe(&mut self, observations: &[Observation], is_system: &dyn Fn(&Path) -> bool) {
        let outside = observations.iter().filter(|look| !self.store.owns(&look.path));
        let outside: Vec<_> = outside.cloned().collect();
        if let Err(path) = self.inputs.record(&outside, is_system, &self.store.digests) {
            self.unstorable.get_or_insert(Unstorable::Changed(path));
        }
    }

    pub fn inherit(&mut self, inputs: &Inputs) {
        self.inputs.inherit(inputs, &self.store.digests);
    }

    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    pub fn note_command(&mut self, arguments: &[String]) {
        tracing::debug!(?arguments, "run");
        self.commands.push(arguments.to_vec());
    }

    pub fn is_storable(&self) -> bool {
        self.unstorable.is_none()
    }

    /// Makes the build serve this request alone.
    pub fn decline(&mut self) {
        self.unstorable.get_or_insert(Unstorable::Declined);
    }

    pub(super) fn products(&self) -> Fallible<Vec<Product>> {
        let mut products = Vec::new();
        if self.folder.lease.is_none() {
            return Ok(products);
        }
        for entry in walkdir::WalkDir::new(&self.folder.path).sort_by_file_name() {
            let entry = entry.map_err(|error| unavailable(&self.folder.path, error))?;
            let path = entry.path();
            if entry.file_type().is_file() {
                let found = path.metadata().and_then(|at| Ok((at, self.store.digests.of(path)?)));
                let (found, (digest, _)) = found.map_err(|error| unavailable(path, error))?;
                let name = path.strip_prefix(&self.folder.path).unwrap_or(path);
                let name = name.to_string_lossy().into_owned();
                products.push(Product { name, digest, stamp: Stamp::of(&found) });
            }
        }
        Ok(products)
    }
}

impl<T> Entry<T> {
    pub fn path(&self, name: &str) -> String {
        self.folder.join(name).to_string_lossy().into_owned()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn digest(&self, name: &str) -> Option<String> {
        let state = self.state.lock();
        state.files.iter().find(|file| file.name == name).map(|file| file.digest.clone())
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
}

impl<T> Held<T> {
    pub fn entry(&self) -> &Arc<Entry<T>> {
        &self.entry
    }

    pub fn is_stored(&self) -> bool {
        self.origin != Origin::Unstored
    }
}

impl<T> Deref for Held<T> {
    type Target = Entry<T>;

    fn deref(&self) -> &Entry<T> {
        &self.entry
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.temporary {
            let _ = fs::remove_dir_all(&self.path);
        }
    }
}
