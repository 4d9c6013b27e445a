//! The linker as the driver would run it for a program.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::libraries::RUNTIME_NAMES;
use crate::platform::os::{self, LIBCXX, LIBSTDCXX};
use crate::util::paths::is_program;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Linker {
    /// The program and its arguments, without the object and the output.
    command: Vec<String>,
    pub folders: Vec<String>,
    /// The shared libraries of C++ that an ordinary program would load, in the loader's order.
    pub cxx_runtime: Vec<PathBuf>,
    /// Those of the system, which follow them.
    pub system_runtime: Vec<PathBuf>,
    /// Whether it lets a string share the end of a longer one. Only GNU ld does so by default.
    pub merges_string_tails: bool,
}

/// How the options start that change nothing which a working program can see.
const HARMLESS_OPTIONS: &[&str] = &[
    "-Bsymbolic",
    "-EL",
    "-L",
    "-O1",
    "-pie",
    "-rpath",
    "--allow-shlib-undefined",
    "--as-needed",
    "--build-id",
    "--disable-new-dtags",
    "--eh-frame-hdr",
    "--enable-new-dtags",
    "--hash-style",
    "--no-allow-shlib-undefined",
    "--no-as-needed",
    "--no-undefined",
    "--pop-state",
    "--push-state",
    "--sysroot",
];

/// The same, for those whose value is the next argument.
const HARMLESS_WITH_VALUE: &[&str] = &["-m", "-dynamic-linker", "-rpath", "-rpath-link"];

/// The same, for the values of `-z`.
const HARMLESS_KEYWORDS: &[&str] =
    &["relro", "now", "lazy", "noexecstack", "separate-code", "defs"];

/// The loader does for an image what these do for a program.
const START_FILES: &[&str] = &["/Scrt1.o", "/crti.o", "/crtn.o", "/crtbeginS.o", "/crtendS.o"];

/// Parts of the names of linkers other than GNU ld.
const OTHER_LINKERS: &[&str] = &["lld", "gold", "mold", "wild"];

impl Linker {
    /// `object` is the driver's own input in `command`. Fails with what is missing.
    pub fn from_driver(command: &[String], object: &str) -> Result<Self, String> {
        let mut command = with_joined_folders(command);
        let at = command.iter().position(|argument| argument == object);
        command.remove(at.ok_or("Clang printed no link command")?);
        if let Some(output) = command.iter().position(|argument| argument == "-o") {
            command.drain(output..output + 2);
        }
        let program = Path::new(&command[0]);
        if !is_program(program) {
            return Err(format!("the linker `{}` is missing; install binutils", command[0]));
        }
        let real = program.canonicalize().unwrap_or_default();
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        let merges_string_tails = !OTHER_LINKERS.iter().any(|other| name.contains(other));

        let folders = command.iter().filter_map(|argument| argument.strip_prefix("-L"));
        let mut folders: Vec<_> = folders.map(str::to_owned).collect();
        // Apple's linker looks in the SDK without being told.
        let sdks = command.windows(2).filter(|pair| pair[0] == "-syslibroot");
        folders.extend(sdks.map(|pair| format!("{}/usr/lib", pair[1])));
        let find =
            |name: &&str| folders.iter().map(|at| Path::new(at).join(name)).find(|at| at.is_file());
        let (cxx, package) = match command.iter().any(|argument| argument == "-lc++") {
            true => (LIBCXX, "libc++-N-dev and libc++abi-N-dev"),
            false => (LIBSTDCXX, "libstdc++-N-dev"),
        };
        if let Some(name) = cxx.first().filter(|name| find(name).is_none()) {
            return Err(format!("the C++ library {name} is missing; install {package}"));
        }
        let cxx_runtime = cxx.iter().filter_map(find).collect();
        let system_runtime = os::SYSTEM_RUNTIME.iter().filter_map(find).collect();
        Ok(Self { command, folders, cxx_runtime, system_runtime, merges_string_tails })
    }

    pub fn arguments(&self) -> &[String] {
        &self.command[1..]
    }

    /// The first argument, as from a Clang config file, whose effect only the linker knows.
    pub fn unknown_argument(&self) -> Option<&str> {
        let mut arguments = self.arguments().iter().map(String::as_str);
        while let Some(argument) = arguments.next() {
            let is_harmless = match argument {
                "-z" => arguments.next().is_some_and(|it| HARMLESS_KEYWORDS.contains(&it)),
                _ if HARMLESS_WITH_VALUE.contains(&argument) => arguments.next().is_some(),
                _ => is_harmless(argument),
            };
            if !is_harmless {
                return Some(argument);
            }
        }
        None
    }

    pub fn runtime(&self) -> impl Iterator<Item = &Path> {
        self.cxx_runtime.iter().chain(&self.system_runtime).map(PathBuf::as_path)
    }

    /// What the helper loads. It has most of the system's already, and a bare name finds those.
    pub fn libraries_to_preload(&self) -> Vec<PathBuf> {
        let system = self.system_runtime.iter().filter_map(|path| path.file_name());
        self.cxx_runtime.iter().cloned().chain(system.map(PathBuf::from)).collect()
    }

    /// The program, and each file that it puts into or beside every output.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let named = self.command.iter().map(Path::new);
        named.filter(|path| path.is_absolute() && path.is_file()).chain(self.runtime())
    }
}

fn is_harmless(argument: &str) -> bool {
    argument
        .strip_prefix("-l")
        .is_some_and(|name| RUNTIME_NAMES.contains(&name) || name == "c++abi")
        || HARMLESS_OPTIONS.iter().any(|start| argument.starts_with(start))
        || START_FILES.iter().any(|name| argument.ends_with(name))
}

/// Makes one argument of each `-L` and its folder.
fn with_joined_folders(command: &[String]) -> Vec<String> {
    let mut joined = Vec::new();
    let mut rest = command.iter();
    while let Some(argument) = rest.next() {
        let folder = match argument.strip_prefix("--library-path=") {
            None if argument == "-L" || argument == "--library-path" => {
                rest.next().map(String::as_str)
            }
            folder => folder,
        };
        joined.push(folder.map_or_else(|| argument.clone(), |folder| format!("-L{folder}")));
    }
    joined
}
