//! Finds Clang, and learns once what it really is and what its driver would run.
//!
//! Builds then call `clang -cc1` and the linker directly. The compiler's identity is the content
//! of the program and of every library that it loads, never its name or version.

mod commands;
mod discover;
mod probe;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

pub use self::discover::find_clang;
use crate::engine::Session;
use crate::memo::Memo;
use crate::resolve::Context;
use crate::store::{Entry, SYSTEM_RECHECK};
use crate::wire::{Code, Fallible, ToolchainIdentity};

/// A compiler with its options applied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Toolchain {
    pub executable: String,
    pub version: String,
    /// A digest of the compiler, the linker and the runtime libraries.
    pub identity: String,
    /// A digest of the identity and every option.
    pub fingerprint: String,
    pub triple: String,
    /// The program, `-cc1` and every option.
    pub compiler: Vec<String>,
    /// Absent for a foreign target.
    pub linker: Option<Linker>,
    pub system_folders: Vec<PathBuf>,
    /// Whether the compiler's use of files can be logged. If not, nothing that it builds is stored.
    pub traceable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Linker {
    /// The program, its options and the start files.
    pub before: Vec<String>,
    pub libraries: Vec<String>,
    pub end_files: Vec<String>,
    pub folders: Vec<String>,
    /// The shared libraries that an ordinary program would load, in the loader's order.
    pub runtime: Vec<PathBuf>,
    /// How many of those are the C++ library. The rest belong to the system.
    pub cxx_libraries: usize,
    pub uses_libcxx: bool,
}

/// What the driver is asked.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Question {
    executable: String,
    language: &'static str,
    arguments: Vec<String>,
    directory: PathBuf,
    for_host: bool,
}

/// What an evaluator remembers of toolchains beyond the store.
pub struct Toolchains {
    executables: Memo<[Option<String>; 2], (String, Instant)>,
    /// Some are kept only here: those of a script, or about this very processor.
    answers: Memo<Question, Arc<Entry<Toolchain>>>,
}

pub type Found = Arc<Entry<Toolchain>>;

/// Folders that belong to the system whichever compiler is used.
const SYSTEM_FOLDERS: &[&str] = &[
    "/bin",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
];

impl Default for Toolchains {
    fn default() -> Self {
        Self { executables: Memo::new(32), answers: Memo::new(512) }
    }
}

impl Question {
    pub fn new(
        session: &Session<'_>,
        context: &Context,
        more_options: &[String],
    ) -> Fallible<Self> {
        let known = &session.engine.toolchains.executables;
        let choice = [context.clang.clone(), context.configured_clang.clone()];
        let executable = match known.get(&choice) {
            Some((executable, at)) if at.elapsed() < SYSTEM_RECHECK => executable,
            _ => {
                let executable = find_clang(context, &session.engine.environment)?;
                known.insert(choice, (executable.clone(), Instant::now()), 1);
                executable
            }
        };
        if let Some(path) = context.gnu_toolchain.as_ref().filter(|path| !Path::new(path).is_dir())
        {
            let message =
                format!("toolchainIdentity.gnuToolchain selects `{path}`, which is not a folder");
            return Code::MissingClang.fail(message);
        }
        let mut arguments = vec![format!("-std={}", context.standard)];
        arguments.extend(context.triple.iter().map(|triple| format!("--target={triple}")));
        arguments
            .extend(context.gnu_toolchain.iter().map(|path| format!("--gcc-toolchain={path}")));
        arguments.extend((context.profile == "release").then(|| "-O2".to_owned()));
        arguments.extend(context.options.iter().chain(more_options).cloned());
        let for_host = context.triple.as_deref().is_none_or(is_host);
        Ok(Self {
            executable,
            language: "c++",
            arguments,
            directory: context.directory.clone(),
            for_host,
        })
    }

    /// The same toolchain and options, for a file of a support library, which exports its names.
    pub fn for_support(&self, is_c: bool) -> Self {
        let mut question = Self { language: if is_c { "c" } else { "c++" }, ..self.clone() };
        let is_dropped =
            |it: &str| it.starts_with("-fvisibility") || (is_c && it.starts_with("-std"));
        question.arguments.retain(|argument| !is_dropped(argument));
        question
    }

    /// The same compiler and C++ library with none of the user's other options, for our own code.
    pub fn for_own_code(&self) -> Self {
        let (mut arguments, mut keeps_next) = (vec!["-std=c++17".to_owned()], false);
        for argument in &self.arguments {
            let selects =
                ["-stdlib", "--gcc-", "--sysroot", "--config", "-nostdinc++", "-cxx-isystem"];
            let keep = keeps_next || selects.iter().any(|name| argument.starts_with(name));
            keeps_next = ["--sysroot", "--config", "-cxx-isystem", "-stdlib++-isystem"]
                .contains(&&**argument);
            arguments.extend(keep.then(|| argument.clone()));
        }
        Self { arguments, ..self.clone() }
    }

    pub fn ask(&self, session: &Session<'_>) -> Fallible<Found> {
        let (answers, store) = (&session.engine.toolchains.answers, &session.engine.store);
        let known = answers.get(self);
        if let Some(known) =
            known.filter(|known| known.state().inputs.check(&store.digests).is_ok())
        {
            return Ok(known);
        }
        let (found, is_lasting) = probe::probe(session, self)?;
        if is_lasting {
            answers.insert(self.clone(), found.clone(), 1);
        }
        Ok(found)
    }
}

impl Toolchain {
    pub fn linker(&self) -> Fallible<&Linker> {
        self.linker.as_ref().ok_or_else(|| {
            let error = Code::UnsupportedTarget.error(format!("cannot run code built for {}", self.triple));
            error.hint("ask only for facts, or set `target.runOnHost` to build the entry for this machine").into()
        })
    }

    /// Whether a file may be rechecked on a timer rather than for every request.
    pub fn is_system(&self, path: &Path) -> bool {
        is_common_system_path(path)
            || self.system_folders.iter().any(|folder| path.starts_with(folder))
    }

    pub fn has_option(&self, test: impl Fn(&str) -> bool) -> bool {
        self.compiler.iter().any(|argument| test(argument))
    }

    pub fn optimizes(&self) -> bool {
        self.has_option(|option| option.starts_with("-O") && option != "-O0")
    }

    pub fn describe(&self, context: &Context) -> ToolchainIdentity {
        ToolchainIdentity {
            clang_executable: Some(self.executable.clone()),
            gnu_toolchain: context.gnu_toolchain.clone(),
            llvm_version: Some(self.version.clone()),
            clang_version: Some(self.version.clone()),
            target_platform: Some("linux".to_owned()),
            target_architecture: Some(std::env::consts::ARCH.to_owned()),
            ..ToolchainIdentity::default()
        }
    }
}

pub fn is_common_system_path(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// The first dotted number in a text such as `Debian clang version 19.1.7 (3~deb12u1)`, or failing
/// that its first number.
pub fn first_version(text: &str) -> Option<&str> {
    let numbers = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let mut numbers =
        numbers.map(|number| number.trim_matches('.')).filter(|number| !number.is_empty());
    numbers.clone().find(|number| number.contains('.')).or_else(|| numbers.next())
}

/// Whether code for `triple` can be loaded here.
fn is_host(triple: &str) -> bool {
    let parts: Vec<_> = triple.split('-').collect();
    matches!(
        parts[..],
        ["x86_64" | "amd64", .., "linux", "gnu"] | ["x86_64" | "amd64", .., "linux"]
    )
}
