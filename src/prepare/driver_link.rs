//! Has the driver link an executable that calls a provider's entries.

use std::path::{Path, PathBuf};

use super::support::{self, OWN_OBJECT};
use crate::platform::{LibraryKind, executable};
use crate::resolve::Target;
use crate::store::Stage;
use crate::tools::{Driver, Services};
use crate::util::text::words;
use crate::wire::{Code, Diagnostic, Fallible};

#[derive(Default)]
pub struct DriverLink {
    /// The objects and libraries, in order.
    pub inputs: Vec<String>,
    pub uses_macro_library: bool,
    library_folders: Vec<PathBuf>,
}

impl DriverLink {
    pub fn add_library(&mut self, path: &Path, kind: LibraryKind) {
        match kind {
            LibraryKind::Static => self.inputs.extend(executable::whole_archive(path)),
            LibraryKind::Shared => {
                self.inputs.push(path.to_string_lossy().into_owned());
                self.library_folders.extend(path.parent().map(Path::to_owned));
            }
        }
    }

    /// Returns the linker's error, if it has one.
    pub fn run(
        &self,
        services: Services<'_>,
        target: &Target,
        driver: &Driver,
        stage: &mut Stage<'_>,
        program: &str,
    ) -> Fallible<Option<Diagnostic>> {
        let mut own = vec![support::program_start(services, target)?];
        if self.uses_macro_library {
            own.push(support::macro_library(services, target)?);
        }
        let mut options = self.inputs.clone();
        options.extend(own.iter().map(|entry| entry.path(OWN_OBJECT)));
        options.extend(executable::link_options(self.library_folders.iter().map(PathBuf::as_path)));
        options.extend(words(&["-pthread", "-o", program]));
        let output = target.compiler(services).link_by_driver(stage, driver, &options)?;
        let folder = program.trim_end_matches(|letter| letter != '/');
        let error = || Code::ProviderLinkFailed.error(output.stderr.replace(folder, "").trim());
        Ok((!output.status.success()).then(error))
    }
}

/// The names that a linker's message says are undefined, in the words of GNU ld, gold or lld.
pub fn undefined_names(message: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for line in message.lines() {
        let rest =
            line.split_once("undefined reference to ").or(line.split_once("undefined symbol: "));
        let name = rest.map(|(_, name)| name.trim_matches(['`', '\'']));
        names.extend(name.filter(|name| !names.contains(name)));
    }
    names
}
