//! Finds the modules that a provider's module imports, directly or not.

use std::path::{Path, PathBuf};

use crate::resolve::cosmo_module::Outline;
use crate::tools::shipped;
use crate::util::overlays::Overlays;
use crate::util::text::Source;
use crate::wire::{Code, Fallible};

/// The module that comes with cosmo-eval.
const MACROS: &str = "cosmo_eval/macros";

pub struct Module {
    /// Such as `std/json`.
    pub path: String,
    pub source: Source,
}

impl Module {
    pub fn file(&self) -> Option<&Path> {
        Some(Path::new(&self.source.name)).filter(|path| path.is_absolute())
    }

    pub fn name_in_package(&self) -> String {
        format!("src/{}.cos", self.path)
    }
}

/// The provider's own module is first. An import that is in none of the folders is left for cosmo0
/// to report, at its line.
pub fn reachable(own: &Source, folders: &[PathBuf], overlays: &Overlays) -> Fallible<Vec<Module>> {
    let name = Path::new(&own.name).file_stem().unwrap_or_default().to_string_lossy();
    let mut modules = vec![Module { path: name.into_owned(), source: own.clone() }];
    let mut read = 0;
    while read < modules.len() {
        for path in Outline::of(&modules[read].source.text).imports {
            if modules.iter().all(|module| module.path != path)
                && let Some(source) = find(&path, folders, overlays)?
            {
                modules.push(Module { path, source });
            }
        }
        read += 1;
    }
    Ok(modules)
}

fn find(path: &str, folders: &[PathBuf], overlays: &Overlays) -> Fallible<Option<Source>> {
    if path == MACROS {
        return Ok(Some(Source::inline(
            format!("<{MACROS}>"),
            shipped::COSMO_MACROS,
            Path::new("/"),
        )));
    }
    let mut files = folders.iter().map(|folder| folder.join(format!("{path}.cos")));
    let read = files.find(|file| overlays.is_file(file)).map(|file| Source::read(&file, overlays));
    read.transpose().or_else(|why| Code::ProviderCompileFailed.fail(why))
}
