//! Links shared objects: within this process where that is enough, or else by calling the linker.
//!
//! Reading the runtime libraries is most of a linker's work, and the loader binds them anyway. So
//! a library is only named when a symbol needs its version, and callers check symbols themselves.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::symbols::cut_off;
use super::{Services, ToolOutput, Toolchain, process};
use crate::platform::{
    self, Ability, Command, Library, Linker, NeedsLinker, Object, Port, WatchScope, host, libraries,
};
use crate::store::{Stage, Unstorable};
use crate::wire::Fallible;

pub struct Link<'a> {
    services: Services<'a>,
    linker: &'a Linker,
    /// The shared libraries that will be loaded with the output.
    beside: Vec<(String, Arc<Library>)>,
    inputs: Vec<String>,
    object: Option<File>,
    /// Whether the linker reads more than the object and the files of the toolchain's identity.
    reads_libraries: bool,
}

impl<'a> Link<'a> {
    pub fn new(services: Services<'a>, toolchain: &'a Toolchain) -> Fallible<Self> {
        let linker = toolchain.linker()?;
        let mut link = Self {
            services,
            linker,
            beside: Vec::new(),
            inputs: Vec::new(),
            object: None,
            reads_libraries: false,
        };
        for path in linker.runtime() {
            link.load_beside(path)?;
        }
        Ok(link)
    }

    pub fn load_beside(&mut self, path: &Path) -> Fallible<Arc<Library>> {
        let library = self.services.symbols.library(path)?;
        self.beside.push((path.to_string_lossy().into_owned(), library.clone()));
        Ok(library)
    }

    /// Also counts the libraries that one of our own links has asked the loader for.
    pub fn load_needs_of(&mut self, linked: &Library) -> Fallible<()> {
        let linker = self.linker;
        for name in &linked.needed_libraries {
            let is_known = self.beside.iter().any(|(path, _)| Path::new(path).ends_with(name));
            if let Some(path) =
                libraries::find(&format!(":{name}"), &linker.folders).filter(|_| !is_known)
            {
                self.load_beside(&path)?;
            }
        }
        Ok(())
    }

    pub fn is_beside(&self, name: &str) -> bool {
        self.beside.iter().any(|(_, library)| library.exports(name))
    }

    /// Adds an object from memory. `symbols` is its parsed form.
    pub fn add_object(&mut self, bytes: &[u8], symbols: &Object) -> Fallible<()> {
        let file = platform::memory_file(bytes);
        self.object =
            Some(file.map_err(|error| process::cannot_run(self.linker.program(), error))?);
        self.inputs.push(Port::Object.path());
        self.inputs.extend(self.versioned_libraries(symbols));
        Ok(())
    }

    /// The shared object for one object, all of whose needs are loaded beside it.
    pub fn alone(&self, bytes: &[u8], symbols: &Object) -> Result<Vec<u8>, NeedsLinker> {
        if !self.services.abilities.has(Ability::Linking) {
            Err(NeedsLinker::PlatformLacks)
        } else if !self.linker.adds_nothing() {
            Err(NeedsLinker::Options)
        } else if !self.versioned_libraries(symbols).is_empty() {
            Err(NeedsLinker::Libraries)
        } else if let Some(name) = &symbols.unknown_kind {
            Err(NeedsLinker::UnknownKind(name.clone()))
        } else {
            platform::link_alone(bytes)
        }
    }

    /// [`add_object`](Self::add_object), without its initializers and with its needs optional.
    pub fn add_inert_object(&mut self, bytes: &[u8], symbols: &Object) -> Fallible<()> {
        self.add_object(&platform::made_inert(bytes).map_err(cut_off)?, symbols)
    }

    pub fn add_arguments(&mut self, arguments: impl IntoIterator<Item = impl Into<String>>) {
        self.inputs.extend(arguments.into_iter().map(Into::into));
    }

    /// Adds every library that the driver would, static parts included.
    pub fn add_all_libraries(&mut self) {
        self.inputs.extend_from_slice(&self.linker.libraries);
        self.reads_libraries = true;
    }

    /// Links the file `name` of the entry. The inner error is the linker's message.
    pub fn run(&self, stage: &mut Stage<'_>, name: &str) -> Fallible<Result<Library, String>> {
        let arguments = self.linker.command(&self.inputs, &stage.path(name)?);
        stage.note_command(&arguments);
        let mut command = Command::new(arguments, Path::new("/"));
        command.environment = self.services.environment.for_children();
        if let Some(object) = &self.object {
            command.give(Port::Object, object);
        }
        let linked = self.services.job.phase("link", || self.run_linker(stage, command))?;
        if !process::is_verdict(&linked) {
            stage.decline(Unstorable::ToolFailed(linked.complaint()));
        }
        if !linked.status.success() {
            let message = linked.stderr.replace(&Port::Object.path(), "the provider");
            return Ok(Err(message.trim().to_owned()));
        }
        Library::read(&stage.read(name)?).map(Ok).map_err(cut_off)
    }

    /// The libraries that must be named for the object to get the right version of a symbol.
    fn versioned_libraries(&self, symbols: &Object) -> Vec<String> {
        let is_needed =
            |library: &Library| symbols.needs().any(|it| library.has_versions_of(&it.name));
        let needed = self.beside.iter().filter(|(_, library)| is_needed(library));
        needed.map(|(path, _)| path.clone()).collect()
    }

    fn run_linker(&self, stage: &mut Stage<'_>, command: Command<'_>) -> Fallible<ToolOutput> {
        if !self.reads_libraries {
            return process::run(self.services, command);
        }
        let watched = process::run_watched(self.services, command, WatchScope::Files)?;
        stage.observe(&watched.observations, &host::is_system_path);
        Ok(watched.output)
    }
}
