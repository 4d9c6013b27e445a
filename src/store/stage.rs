//! A build in progress: the folder that it writes to, and the inputs that it has read.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::value::RawValue;

use super::entry::Folder;
use super::inputs::Inputs;
use super::lock::Lock;
use super::manifest::{self, Product, Record, build_name};
use super::{RebuildCause, Store, unavailable};
use crate::platform::{Observation, Stamp};
use crate::util::overlays::Overlays;
use crate::util::text::digest;
use crate::wire::Fallible;

/// Its folder has its final path from the start, because modules record theirs. Dropping it
/// unpublished deletes the folder.
pub struct Stage<'a> {
    store: &'a Store,
    key_id: &'a str,
    overlays: &'a Overlays,
    manifest: &'a Path,
    cause: Option<RebuildCause>,
    folder: Option<Folder>,
    inputs: Inputs,
    commands: Vec<Vec<String>>,
    unstorable: Option<Unstorable>,
    is_void: bool,
    /// The identities of the entries that it was built on, other than those in its key.
    foundations: Vec<String>,
}

/// Why a build serves its own request alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unstorable {
    /// This input changed during the build. Another try may go better.
    InputChanged(PathBuf),
    /// What a tool read could not be recorded, for this reason.
    Unwatched(String),
    /// It rests on an entry that was not stored.
    OnUnstored,
    /// It could differ in another process with the same files.
    Varies,
    /// An entry was stopped, or crashed.
    CutShort,
    /// A tool failed with these words, and that may have been no verdict on the code.
    ToolFailed(String),
    /// An entry asked for memory or the like and got none, so its value came from a limit.
    RanOut,
    TooLarge,
    Impure,
    /// A support library used this for its own ends.
    ImpureLibrary(String),
    Unconfined,
    /// The provider stopped, to wait for the compiler's answers.
    Pending,
    /// It is a reference, which must owe nothing to the cache.
    Reference,
    /// Another request held the key's lock for too long.
    Contended,
}

impl<'a> Stage<'a> {
    pub(super) fn new(
        store: &'a Store,
        key_id: &'a str,
        overlays: &'a Overlays,
        manifest: &'a Path,
        cause: Option<RebuildCause>,
    ) -> Self {
        Self {
            store,
            key_id,
            overlays,
            manifest,
            cause,
            folder: None,
            inputs: Inputs::default(),
            commands: Vec::new(),
            unstorable: None,
            is_void: false,
            foundations: Vec::new(),
        }
    }

    pub fn key_id(&self) -> &str {
        self.key_id
    }

    pub fn overlays(&self) -> &Overlays {
        self.overlays
    }

    /// Has the build start again, whatever comes of it, because a tool was shown the wrong files.
    pub fn void(&mut self) {
        self.is_void = true;
    }

    pub(super) fn is_void(&self) -> bool {
        self.is_void
    }

    /// The file whose change is the cause of this build, if that is the cause.
    pub fn changed_input(&self) -> Option<&Path> {
        match &self.cause {
            Some(RebuildCause::Input(path, _)) => Some(path),
            _ => None,
        }
    }

    /// The path of one of the build's files.
    pub fn path(&mut self, name: &str) -> Fallible<String> {
        let folder = match self.folder.take() {
            Some(folder) => folder,
            None => self.make_folder().map_err(|error| unavailable(self.manifest, error))?,
        };
        Ok(self.folder.insert(folder).path.join(name).to_string_lossy().into_owned())
    }

    pub fn write(&mut self, name: &str, bytes: impl AsRef<[u8]>) -> Fallible<String> {
        let path = PathBuf::from(self.path(name)?);
        let written = fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| fs::write(&path, bytes));
        written.map_err(|error| unavailable(&path, error))?;
        Ok(path.to_string_lossy().into_owned())
    }

    /// A file that a tool has written to the build's folder.
    pub fn read(&mut self, name: &str) -> Fallible<Vec<u8>> {
        let path = self.path(name)?;
        fs::read(&path).map_err(|error| unavailable(Path::new(&path), error))
    }

    /// Deletes the files made so far.
    pub fn clear(&mut self) {
        let Some(folder) = &self.folder else { return };
        for entry in fs::read_dir(&folder.path).into_iter().flatten().flatten() {
            let _ = fs::remove_file(entry.path());
        }
    }

    /// Call it once the build has finished reading: it checks that nothing changed meanwhile.
    pub fn observe(&mut self, observations: &[Observation], is_system: &dyn Fn(&Path) -> bool) {
        let outside = observations.iter().filter(|look| !self.store.owns(&look.path));
        let outside: Vec<_> = outside.cloned().collect();
        if let Err(path) =
            self.inputs.record(&outside, is_system, &self.store.digests, self.overlays)
        {
            self.mark_uncacheable(Unstorable::InputChanged(path));
        }
    }

    /// Records the names that a tool looked for in `folder`, which stood for the project's.
    pub fn observe_search(&mut self, observations: &[Observation], folder: &Path) {
        let names = observations.iter().filter_map(|look| look.path.strip_prefix(folder).ok());
        self.inputs.add_searched(names.filter(|name| !name.as_os_str().is_empty()).collect());
    }

    pub fn inherit(&mut self, inputs: &Inputs) {
        self.inputs.inherit(inputs, &self.store.digests);
    }

    /// Makes another entry part of this one's identity. A lookup must check that it is still current.
    pub fn build_on(&mut self, identity: &str) {
        self.foundations.push(identity.to_owned());
    }

    /// For a value that is right whatever the files hold.
    pub fn forget_inputs(&mut self) {
        self.inputs = Inputs::default();
    }

    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    pub fn note_command(&mut self, arguments: &[String]) {
        tracing::debug!(
            "$ {}",
            shlex::try_join(arguments.iter().map(String::as_str)).unwrap_or_default()
        );
        self.commands.push(arguments.to_vec());
    }

    /// Makes the build serve this request alone. The first cause stands.
    pub fn mark_uncacheable(&mut self, cause: Unstorable) {
        self.unstorable.get_or_insert(cause);
    }

    pub fn unstorable(&self) -> Option<&Unstorable> {
        self.unstorable.as_ref()
    }

    /// The build's record, and its folder if it made one.
    pub(super) fn finish(
        self,
        binding: &str,
        reason: String,
        value: Box<RawValue>,
    ) -> Fallible<(Record, Option<Folder>)> {
        let files = self.products()?;
        let inputs = self.inputs.finished();
        let own = [self.key_id.to_owned(), inputs.content_digest()];
        let mut identity = digest(own.iter().chain(&self.foundations));
        if self.unstorable.is_some() {
            // Its recorded inputs may not be all that it read, so only what it made can name it.
            let made = files.iter().map(|file| file.digest.as_str());
            identity = digest([identity.as_str(), value.get()].into_iter().chain(made));
        }
        let name = match self.folder.as_ref().and_then(|folder| folder.path.file_name()) {
            Some(name) => name.to_string_lossy().into_owned(),
            None => build_name(self.key_id, &digest([&identity, binding, value.get()])),
        };
        let binding = binding.to_owned();
        let record = Record {
            name,
            identity,
            binding,
            is_draft: !self.overlays.is_empty(),
            reason,
            commands: self.commands,
            inputs,
            files,
            value,
        };
        Ok((record, self.folder))
    }

    /// Takes the first free name among those that the inputs so far give. A name that the manifest
    /// lists is not free even if its folder has gone, because a reader may still look there.
    fn make_folder(&self) -> io::Result<Folder> {
        let listed = manifest::read(self.manifest);
        let mut suffix = self.inputs.content_digest();
        loop {
            let name = build_name(self.key_id, &suffix);
            suffix = digest([suffix]);
            if listed.iter().any(|record| record.name == name) {
                continue;
            }
            let path = self.manifest.with_file_name(name);
            match DirBuilder::new().mode(0o700).create(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                made => made?,
            }
            if let Some(lease) = Lock::lease(&path)? {
                return Ok(Folder { path, _lease: Arc::new(lease), is_temporary: true });
            }
        }
    }

    fn products(&self) -> Fallible<Vec<Product>> {
        let Some(Folder { path: folder, .. }) = &self.folder else { return Ok(Vec::new()) };
        let mut products = Vec::new();
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            let entry = entry.map_err(|error| unavailable(folder, error))?;
            if !entry.file_type().is_file() {
                continue;
            }
            let path = entry.path();
            let failed = |error| unavailable(path, error);
            let stamp = Stamp::of(&path.metadata().map_err(failed)?);
            let (digest, _) = self.store.digests.of(path).map_err(failed)?;
            let name = path.strip_prefix(folder).unwrap_or(path).to_string_lossy().into_owned();
            products.push(Product { name, digest, stamp });
        }
        Ok(products)
    }
}
