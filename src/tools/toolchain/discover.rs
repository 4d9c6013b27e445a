//! Chooses which Clang to run.

use std::fs;
use std::path::{Path, PathBuf};

use crate::tools::Environment;
use crate::util::paths::is_program;
use crate::wire::{Code, Failure, Fallible};

/// What a request and its package say about which Clang to run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClangChoice {
    pub requested: Option<String>,
    pub configured: Option<String>,
    /// Where Cosmo may have installed its own, as `VERSION/ID/bin/clang++`.
    pub llvm_folders: Vec<PathBuf>,
}

/// Programs that run the compiler whose name they are started by.
const LAUNCHERS: &[&str] = &["ccache", "sccache", "distcc", "icecc"];

impl ClangChoice {
    /// A launcher's link stands for the next program of its name, and only adds to the time.
    pub fn find(&self, environment: &Environment) -> Fallible<String> {
        let chosen = self.choose(environment)?;
        if !is_launcher(&chosen) {
            return Ok(chosen);
        }
        let name = chosen.rsplit('/').next().unwrap_or_default();
        let behind = environment.programs_named(name).find(|program| !is_launcher(program));
        Ok(behind.unwrap_or_else(|| chosen.clone()))
    }

    fn choose(&self, environment: &Environment) -> Fallible<String> {
        let in_prefix =
            environment.get("COSMO_LLVM_PATH").map(|prefix| format!("{prefix}/bin/clang++"));
        let chosen = [
            (self.requested.as_deref(), "toolchainIdentity.clangExecutable"),
            (environment.get("COSMO_EVAL_CLANG"), "COSMO_EVAL_CLANG"),
            (self.configured.as_deref(), "[toolchain] clang"),
            (in_prefix.as_deref(), "COSMO_LLVM_PATH"),
        ];
        if let Some((name, chooser)) = chosen.iter().find_map(|(name, by)| Some(((*name)?, by))) {
            return environment.find_program(name).ok_or_else(|| {
                missing(format!("{chooser} selects `{name}`, but there is no such executable"))
            });
        }
        let found = (self.llvm_folders.iter().find_map(|folder| newest_installed(folder)))
            .or_else(|| environment.find_program("clang++"))
            .or_else(|| newest(environment));
        found.ok_or_else(|| missing("there is no `clang++` or `clang++-N` on PATH"))
    }
}

pub fn missing(message: impl Into<String>) -> Failure {
    let install = "install Clang 14 or later: `sudo apt-get install clang-19` on Debian or Ubuntu";
    let select =
        "or select one with COSMO_EVAL_CLANG, or `clang` under [toolchain] in cosmo-eval.toml";
    Code::MissingClang.error(message).hint(install).hint(select).into()
}

fn is_launcher(program: &str) -> bool {
    fs::canonicalize(program).is_ok_and(|real| LAUNCHERS.iter().any(|name| real.ends_with(name)))
}

fn newest_installed(folder: &Path) -> Option<String> {
    let within = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found = Vec::new();
    for version in within(folder) {
        let name = version.file_name().to_string_lossy().into_owned();
        let numbers = Vec::from_iter(name.split('.').map(|number| number.parse::<u32>().ok()));
        let programs = within(&version.path()).map(|install| install.path().join("bin/clang++"));
        found
            .extend(programs.filter(|it| is_program(it)).map(|program| (numbers.clone(), program)));
    }
    found.into_iter().max().map(|(_, program)| program.to_string_lossy().into_owned())
}

fn newest(environment: &Environment) -> Option<String> {
    let files = environment.search_path().flat_map(fs::read_dir).flatten().flatten();
    let version = |name: &str| name.strip_prefix("clang++-")?.parse::<u32>().ok();
    let mut versions: Vec<_> =
        files.filter_map(|file| version(file.file_name().to_str()?)).collect();
    versions.sort_unstable();
    versions
        .iter()
        .rev()
        .find_map(|version| environment.find_program(&format!("clang++-{version}")))
}
