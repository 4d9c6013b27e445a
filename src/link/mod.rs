//! Links shared objects by calling the linker directly.
//!
//! Reading the runtime libraries is most of a linker's work, and the loader binds them anyway. So
//! a library is only named when a symbol needs its version, and symbols are checked here instead.

mod library;
mod object;
mod reach;
mod start_up;

use std::fs::File;
use std::os::fd::{AsFd, RawFd};
use std::path::Path;
use std::sync::Arc;

pub use self::library::{Library, Symbols, static_bytes};
pub use self::object::{Object, made_inert};
pub use self::reach::{Conflict, layers_needed, stem};
pub use self::start_up::sensitive_instantiation;
use crate::clang::{Clang, words};
use crate::store::{Stage, unavailable};
use crate::sys::fd;
use crate::sys::process::Command;
use crate::tool;
use crate::toolchain::Linker;
use crate::wire::Fallible;

const OBJECT_FD: RawFd = 102;

pub struct Link<'a> {
    clang: &'a Clang<'a>,
    linker: &'a Linker,
    /// The shared libraries that will be loaded with the output.
    beside: Vec<(String, Arc<Library>)>,
    arguments: Vec<String>,
    object: Option<File>,
}

impl<'a> Link<'a> {
    pub fn new(clang: &'a Clang<'a>) -> Fallible<Self> {
        let linker = clang.toolchain.linker()?;
        let mut link =
            Self { clang, linker, beside: Vec::new(), arguments: Vec::new(), object: None };
        for path in &linker.runtime {
            link.load_beside(&clang.toolchain.identity, path)?;
        }
        Ok(link)
    }

    /// `version` must change whenever the library does.
    pub fn load_beside(&mut self, version: &str, path: &Path) -> Fallible<Arc<Library>> {
        let library = self.clang.session.engine.symbols.library(version, path)?;
        self.beside.push((path.to_string_lossy().into_owned(), library.clone()));
        Ok(library)
    }

    pub fn is_beside(&self, name: &str) -> bool {
        self.beside.iter().any(|(_, library)| library.exports(name))
    }

    /// Adds an object from memory. `symbols` is its parsed form.
    pub fn object(mut self, bytes: &[u8], symbols: &Object) -> Fallible<Self> {
        let file = fd::memory_file(bytes)
            .map_err(|error| tool::cannot_run(&self.linker.before[0], error))?;
        self.object = Some(file);
        self.arguments.push(fd::path(OBJECT_FD));
        let needs =
            |library: &Library| symbols.undefined().any(|(name, _)| library.has_versions_of(name));
        let versioned = self.beside.iter().filter(|(_, library)| needs(library));
        self.arguments.extend(versioned.map(|(path, _)| path.clone()));
        Ok(self)
    }

    pub fn arguments(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Adds every library that the driver would, static parts included.
    pub fn with_all_libraries(self) -> Self {
        let libraries = self.linker.libraries.clone();
        self.arguments(libraries)
    }

    /// Links the file `name` of the entry. The inner error is the linker's message.
    pub fn run(&self, stage: &mut Stage<'_>, name: &str) -> Fallible<Result<Library, String>> {
        let output = stage.path(name)?;
        let mut arguments =
            [&self.linker.before[..], &self.arguments, &self.linker.end_files].concat();
        // The last two spare the loader some mappings on every call.
        for keyword in ["noexecstack", "lazy", "norelro", "noseparate-code"] {
            arguments.extend(words(&["-z", keyword]));
        }
        arguments.extend(words(&["-o", &output]));
        stage.note_command(&arguments);
        let mut command = Command::new(arguments, Path::new("/"));
        command.environment = self.clang.session.engine.environment.only(&["LD_LIBRARY_PATH"]);
        command.fds.extend(self.object.iter().map(|object| (OBJECT_FD, object.as_fd())));
        let session = self.clang.session;
        let linked = session.job.phase("link", || tool::run(session, command))?;
        if !linked.status.success() {
            return Ok(Err(linked
                .stderr
                .replace(&fd::path(OBJECT_FD), "the provider")
                .trim()
                .to_owned()));
        }
        let bytes =
            std::fs::read(&output).map_err(|error| unavailable(Path::new(&output), error))?;
        Library::parse(&bytes).map(Ok)
    }
}

pub fn demangle(name: &str) -> String {
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}
