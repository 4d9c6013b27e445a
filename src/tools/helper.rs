//! Finds the helper: the program that runs providers, and libclang, outside the host.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::Environment;
use crate::platform::{Command, Process, host};
use crate::util::paths::is_program;
use crate::wire::{Code, Failure, Fallible};

const NAME: &str = "cosmo-eval";

static IS_OWN_HELPER: AtomicBool = AtomicBool::new(false);

/// The path that the host gave, if it gave one.
pub struct HelperPath(pub Option<PathBuf>);

impl HelperPath {
    pub fn find(&self, environment: &Environment) -> Fallible<String> {
        let found = match &self.0 {
            Some(path) => Some(path.clone()),
            None if IS_OWN_HELPER.load(Ordering::Relaxed) => Some(host::own_program()),
            None => [host::own_library(), std::env::current_exe().ok()]
                .iter()
                .flatten()
                .find_map(|file| helper_beside(file)),
        };
        let found = found.map(|path| path.to_string_lossy().into_owned());
        found.or_else(|| environment.find_program(NAME)).ok_or_else(|| {
            unusable(format!("the helper `{NAME}` is neither beside this program nor on PATH"))
        })
    }

    /// Has the helper start the command, if the host cannot.
    pub fn supervise(&self, environment: &Environment, command: &mut Command<'_>) -> Fallible<()> {
        if Process::needs_supervisor() {
            command.supervisor = Some(self.find(environment)?);
        }
        Ok(())
    }
}

/// Notes that this program does a helper's work when it is started for that.
pub fn use_own_program() {
    IS_OWN_HELPER.store(true, Ordering::Relaxed);
}

pub fn unusable(message: String) -> Failure {
    let shipped = "point `helperPath` at the `cosmo-eval` that came with this library";
    let rust = "a Rust host can instead call `cosmo_eval::helper_main()` first in `main`";
    Code::HelperUnavailable.error(message).hint(shipped).hint(rust).into()
}

fn helper_beside(file: &Path) -> Option<PathBuf> {
    let folder = file.parent()?;
    [folder.join(NAME), folder.join("../bin").join(NAME)].into_iter().find(|path| is_program(path))
}
