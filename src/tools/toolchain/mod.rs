//! Finds Clang, and learns once what it really is and what its driver would run.
//!
//! Builds then call `clang -cc1` directly. The compiler's identity is the content
//! of the program and of every library that it loads, never its name or version.

mod commands;
mod discover;
mod probe;
mod version;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde::{Deserialize, Serialize};

pub use self::discover::ClangChoice;
use super::environment::XCODE_VARIABLE;
use super::{Driver, Environment, Services, process};
use crate::platform::{Command, Linker, host};
use crate::store::{Entry, SYSTEM_RECHECK};
use crate::util::memo::Memo;
use crate::util::text::{digest, words};
use crate::wire::{Code, Failure, Fallible};

/// A compiler with its options applied.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Toolchain {
    pub executable: String,
    pub version: String,
    /// The release of LLVM that it is made from.
    pub release: u32,
    /// A digest of the compiler, the linker with its options, and the runtime libraries.
    pub identity: String,
    /// A digest of the identity and every option.
    pub fingerprint: String,
    /// The same, whatever its [project folders](Self::project_folders) are.
    pub shared_fingerprint: String,
    pub triple: String,
    /// The program, `-cc1` and every option.
    pub compiler: Vec<String>,
    /// Absent for a foreign target.
    pub linker: Option<Linker>,
    pub system_folders: Vec<PathBuf>,
    /// Whether the compiler's use of files can be logged. If not, `unwatched` works that out.
    pub is_watched: bool,
}

/// The program and `-cc1` come before it.
const FIRST_OPTION: usize = 2;

/// What an evaluator remembers of toolchains beyond the store.
pub struct Toolchains {
    executables: Memo<ClangChoice, (String, Instant)>,
    /// Some are kept only here: those of a script, or about this very processor.
    probed: Memo<Driver, (Arc<Entry<Toolchain>>, Instant)>,
    sdk: OnceLock<String>,
}

impl Default for Toolchains {
    fn default() -> Self {
        Self { executables: Memo::new(32), probed: Memo::new(512), sdk: OnceLock::new() }
    }
}

impl Toolchains {
    pub fn find(&self, choice: &ClangChoice, environment: &Environment) -> Fallible<String> {
        if let Some((executable, at)) = self.executables.get(choice)
            && at.elapsed() < SYSTEM_RECHECK
        {
            return Ok(executable);
        }
        let executable = choice.find(environment)?;
        self.executables.insert(choice.clone(), (executable.clone(), Instant::now()), 1);
        Ok(executable)
    }

    /// The folder with the system's headers and libraries, on a system where Clang must be told.
    pub fn sdk(&self, services: Services<'_>) -> Fallible<Option<String>> {
        let Some(query) = host::SDK_QUERY else { return Ok(None) };
        if let Some(known) = services.environment.get("SDKROOT").or(self.sdk.get().map(|it| &**it))
        {
            return Ok(Some(known.to_owned()));
        }
        let mut command = Command::new(words(query), Path::new("/"));
        command.environment = services.environment.only(&[XCODE_VARIABLE]);
        let output = process::run(services, command)?;
        if !output.status.success() {
            let error =
                Code::MissingClang.error(format!("there is no SDK: {}", output.stderr.trim()));
            return Err(error.hint("run `xcode-select --install`, or set SDKROOT").into());
        }
        let path = String::from_utf8_lossy(&output.stdout).trim_end().to_owned();
        Ok(Some(self.sdk.get_or_init(|| path).clone()))
    }
}

impl Driver {
    /// What this driver really is, and what it would run.
    ///
    /// The driver only passes `-I` folders on, so one probe serves every checkout. That fails where
    /// a config file has folders of its own, whose place in the order only the driver knows.
    pub fn toolchain(&self, services: Services<'_>) -> Fallible<Toolchain> {
        if let Some((bare, folders)) = self.without_include_folders() {
            let toolchain = &bare.probed(services)?.value;
            if !toolchain.has_option(|option| option.starts_with("-I")) {
                return Ok(toolchain.with_include_folders(&folders));
            }
        }
        Ok(self.probed(services)?.value.clone())
    }

    fn probed(&self, services: Services<'_>) -> Fallible<Arc<Entry<Toolchain>>> {
        let probed = &services.toolchains.probed;
        // An unwatched driver may have come to find other files, and only it can say.
        if let Some((known, at)) = probed.get(self)
            && (known.value.is_watched || at.elapsed() < SYSTEM_RECHECK)
            && known.state().inputs.check(services.cache.digests(), &Default::default()).is_ok()
        {
            return Ok(known);
        }
        let lease = probe::probe(services, self)?;
        if probe::is_lasting(&lease.provenance) {
            probed.insert(self.clone(), (lease.entry().clone(), Instant::now()), 1);
        }
        Ok(lease.entry().clone())
    }
}

impl Toolchain {
    pub fn is_newer_than_known(&self) -> bool {
        self.release > version::NEWEST_KNOWN
    }

    pub fn is_foreign(&self) -> bool {
        self.linker.is_none()
    }

    pub fn linker(&self) -> Fallible<&Linker> {
        self.linker.as_ref().ok_or_else(|| self.cannot_run_code())
    }

    pub fn cannot_run_code(&self) -> Failure {
        let message = format!("cannot run code built for {}", self.triple);
        let hint =
            "ask only for facts, or set `target.runOnHost` to build the entry for this machine";
        Code::UnsupportedTarget.error(message).hint(hint).into()
    }

    /// Whether a file may be rechecked on a timer rather than for every request.
    pub fn is_system(&self, path: &Path) -> bool {
        host::is_system_path(path)
            || self.system_folders.iter().any(|folder| path.starts_with(folder))
    }

    /// Whether a header is the compiler's, the C++ library's, or an inner one of the C library.
    pub fn is_its_own(&self, header: &Path) -> bool {
        let mut folders = header.iter().filter_map(|part| part.to_str());
        self.is_system(header) && folders.any(|folder| ["c++", "clang", "bits"].contains(&folder))
    }

    /// The include folders that are searched first, up to any of the system's. A layer of system
    /// headers can be built without them, and so serves every package.
    pub fn project_folders(&self) -> impl Iterator<Item = &Path> {
        self.project_options().map(|at| Path::new(&self.compiler[at + 1]))
    }

    /// [`compiler`](Self::compiler), with one folder in place of the project's.
    pub fn compiler_searching(&self, folder: &str) -> Vec<String> {
        let dropped = Vec::from_iter(self.project_options().flat_map(|at| [at, at + 1]));
        let kept = self.compiler.iter().enumerate().filter(|(at, _)| !dropped.contains(at));
        let mut command = Vec::from_iter(kept.map(|(_, argument)| argument.clone()));
        command.splice(FIRST_OPTION..FIRST_OPTION, ["-I".to_owned(), folder.to_owned()]);
        command
    }

    fn with_include_folders(&self, folders: &[&str]) -> Self {
        let mut toolchain = self.clone();
        let options = folders.iter().flat_map(|folder| words(&["-I", folder]));
        toolchain.compiler.splice(FIRST_OPTION..FIRST_OPTION, options);
        toolchain.with_fingerprints()
    }

    fn with_fingerprints(self) -> Self {
        let of = |command: &[String]| digest(std::iter::once(&self.identity).chain(command));
        let (fingerprint, shared_fingerprint) =
            (of(&self.compiler), of(&self.compiler_searching("")));
        Self { fingerprint, shared_fingerprint, ..self }
    }

    /// Where each project folder's `-I` is.
    fn project_options(&self) -> impl Iterator<Item = usize> {
        let is_projects = |pair: &[String]| {
            pair[0] == "-I" && pair[1].starts_with('/') && !self.is_system(pair[1].as_ref())
        };
        let includes =
            self.compiler.windows(2).enumerate().filter(|(_, pair)| pair[0].starts_with("-I"));
        includes.take_while(move |(_, pair)| is_projects(pair)).map(|(at, _)| at)
    }

    pub fn has_option(&self, test: impl Fn(&str) -> bool) -> bool {
        self.compiler.iter().any(|argument| test(argument))
    }

    pub fn optimizes(&self) -> bool {
        self.has_option(|option| option.starts_with("-O") && option != "-O0")
    }

    /// The `-cc1` options that leave templates a quarter of the depth that they have.
    pub fn shallow_templates(&self) -> Vec<String> {
        let depth_in = |pair: &[String]| match pair[0].strip_prefix("-ftemplate-depth")? {
            "" => pair[1].parse::<u32>().ok(),
            joined => joined[1..].parse().ok(),
        };
        let depth = self.compiler.windows(2).rev().find_map(depth_in).unwrap_or(1024).div_ceil(4);
        match self.release {
            17.. => vec![format!("-ftemplate-depth={depth}")],
            _ => vec!["-ftemplate-depth".to_owned(), depth.to_string()],
        }
    }

    /// The `-cc1` option that emits variables even if nothing uses them.
    pub fn keeping_variables(&self) -> &'static str {
        match self.release {
            17.. => "-fkeep-persistent-storage-variables",
            _ => "-femit-all-decls",
        }
    }

    /// The `-cc1` options that make `__DATE__` and its kin the same on every day.
    pub(super) fn pinned_dates(&self) -> &'static [&'static str] {
        match self.release {
            16.. => &["-source-date-epoch", "0"],
            _ => &[
                "-Wno-builtin-macro-redefined",
                "-D__DATE__=\"Jan  1 1970\"",
                "-D__TIME__=\"00:00:00\"",
                "-D__TIMESTAMP__=\"Thu Jan  1 00:00:00 1970\"",
            ],
        }
    }
}
