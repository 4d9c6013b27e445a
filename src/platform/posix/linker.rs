//! The linker as the driver would run it for a shared object, and the options that we add.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::platform::os::{self, LIBCXX, LIBSTDCXX};
use crate::util::paths::is_program;
use crate::util::text::words;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Linker {
    /// The program, its options and the start files.
    before: Vec<String>,
    end_files: Vec<String>,
    /// The options that name every library which the driver would, static parts included.
    pub libraries: Vec<String>,
    pub folders: Vec<String>,
    /// The shared libraries of C++ that an ordinary program would load, in the loader's order.
    pub cxx_runtime: Vec<PathBuf>,
    /// Those of the system, which follow them.
    pub system_runtime: Vec<PathBuf>,
    pub uses_libcxx: bool,
    /// Whether it takes [`FEWER_MAPPINGS`]. gold does not.
    pub takes_fewer_mappings: bool,
}

/// They spare the loader some work on every call.
const FEWER_MAPPINGS: &[&str] = &["-z", "norelro", "-z", "noseparate-code"];

/// Makes a library call its own functions, whatever else defines them.
pub const BIND_OWN_FUNCTIONS: &str = "-Bsymbolic-functions";

/// `-cc1` options that give every thread-local variable the model which any shared object may use.
pub const DYNAMIC_TLS_OPTIONS: &[&str] = &[
    "-ftls-model=global-dynamic",
    "-Dtls_model(model)=tls_model(\"global-dynamic\")",
    "-D__tls_model__(model)=__tls_model__(\"global-dynamic\")",
];

/// How the options start that leave the binding of names between shared objects as it is.
const HARMLESS_OPTIONS: &[&str] = &[
    "-EL",
    "-L",
    "-l",
    "-m",
    "-O",
    "-rpath",
    "-shared",
    "-z",
    "--as-needed",
    "--eh-frame-hdr",
    "--enable-new-dtags",
    "--fix-cortex-a53-843419",
    "--gc-sections",
    "--hash-style",
    "--no-as-needed",
    "--pop-state",
    "--push-state",
    "--sysroot",
];

/// Options that ask for what every executable has anyway, but would cut our shared objects apart.
const EXECUTABLES_DEFAULTS: &[&str] =
    &["-Bsymbolic", "-Bsymbolic-functions", "--no-undefined", "--no-allow-shlib-undefined"];

/// All that a shared object gets from these is `__dso_handle`, and the end of `.eh_frame`.
const START_FILES: &[&str] = &["/crtbeginS.o", "/crtendS.o"];

const FAST_MATH: &str = "crtfastmath.o";

impl Linker {
    /// Splits the driver's `command` around `object`. Fails with what is missing.
    pub fn from_driver(
        command: &[String],
        compiler: &[String],
        object: &str,
    ) -> Result<Self, String> {
        let command = with_joined_folders(command);
        let at = command.iter().position(|argument| argument == object);
        let (before, after) = command.split_at(at.ok_or("Clang printed no link command")?);
        if !is_program(Path::new(&before[0])) {
            return Err(format!("the linker `{}` is missing; install binutils", before[0]));
        }
        let mut before = without_needless(before);
        if let Some(output) = before.iter().position(|argument| argument == "-o") {
            before.drain(output..output + 2);
        }
        let (mut end_files, libraries): (Vec<_>, Vec<_>) =
            without_needless(&after[1..]).into_iter().partition(|it| it.ends_with(".o"));

        let folders = command.iter().filter_map(|argument| argument.strip_prefix("-L"));
        let mut folders: Vec<_> = folders.map(str::to_owned).collect();
        // Apple's linker looks in the SDK without being told.
        let sdks = command.windows(2).filter(|pair| pair[0] == "-syslibroot");
        folders.extend(sdks.map(|pair| format!("{}/usr/lib", pair[1])));
        let find =
            |name: &&str| folders.iter().map(|at| Path::new(at).join(name)).find(|at| at.is_file());
        // With fast math a program flushes denormals, but a newer driver leaves that out of a library.
        if has_fast_math(compiler) && !end_files.iter().any(|file| file.ends_with(FAST_MATH)) {
            end_files.splice(..0, find(&FAST_MATH).map(|path| path.to_string_lossy().into_owned()));
        }

        let uses_libcxx = libraries.iter().any(|library| library == "-lc++");
        let (cxx, package) = match uses_libcxx {
            true => (LIBCXX, "libc++-N-dev and libc++abi-N-dev"),
            false => (LIBSTDCXX, "libstdc++-N-dev"),
        };
        if let Some(name) = cxx.first().filter(|name| find(name).is_none()) {
            return Err(format!("the C++ library {name} is missing; install {package}"));
        }
        let cxx_runtime = cxx.iter().filter_map(find).collect();
        let system_runtime = os::SYSTEM_RUNTIME.iter().filter_map(find).collect();
        Ok(Self {
            before,
            end_files,
            libraries,
            folders,
            cxx_runtime,
            system_runtime,
            uses_libcxx,
            takes_fewer_mappings: false,
        })
    }

    /// A command that succeeds if it [takes fewer mappings](Self::takes_fewer_mappings).
    pub fn trial(&self) -> Vec<String> {
        words(&[&[self.program()], FEWER_MAPPINGS, &["--version"]].concat())
    }

    pub fn program(&self) -> &str {
        &self.before[0]
    }

    /// All that the driver gave it, other than the object and the end files.
    pub fn arguments(&self) -> impl Iterator<Item = &String> {
        self.before.iter().skip(1).chain(&self.libraries)
    }

    /// The first option, as from a Clang config file, that may change how names are bound.
    pub fn unknown_option(&self) -> Option<&String> {
        let is_harmless = |option: &str| HARMLESS_OPTIONS.iter().any(|it| option.starts_with(it));
        self.arguments().find(|argument| argument.starts_with('-') && !is_harmless(argument))
    }

    /// Whether it would make of one object what `link_alone` does.
    pub fn adds_nothing(&self) -> bool {
        let is_usual = |file: &String| START_FILES.iter().any(|name| file.ends_with(name));
        let arguments = self.before.iter().chain(&self.end_files);
        let mut objects = arguments.filter(|it| it.ends_with(".o") || it.ends_with(".a"));
        self.unknown_option().is_none() && objects.all(is_usual)
    }

    pub fn runtime(&self) -> impl Iterator<Item = &Path> {
        self.cxx_runtime.iter().chain(&self.system_runtime).map(PathBuf::as_path)
    }

    /// The program, and each file that it puts into or beside every output.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let named = self.before.iter().chain(&self.end_files).map(Path::new);
        named.filter(|path| path.is_absolute() && path.is_file()).chain(self.runtime())
    }

    /// The command that links `inputs` into a shared object.
    pub fn command(&self, inputs: &[String], output: &str) -> Vec<String> {
        let mut arguments = [&self.before[..], inputs, &self.end_files].concat();
        arguments.extend(words(&["-z", "noexecstack", "-z", "lazy"]));
        if self.takes_fewer_mappings {
            arguments.extend(words(FEWER_MAPPINGS));
        }
        arguments.extend(words(&["-o", output]));
        arguments
    }
}

/// The ways to take a whole archive into a shared object, to be tried in order. Code that was built
/// for an executable only links the second way, where it binds to its own variables.
pub fn whole_archive(archive: &str) -> [Vec<String>; 2] {
    ["--no-undefined-version", "-Bsymbolic"].map(|binding| {
        words(&[binding, "--strip-debug", "--whole-archive", archive, "--no-whole-archive"])
    })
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

/// Drops start files that only serve the obsolete `_init` and `_fini`, an unused note, and
/// [`EXECUTABLES_DEFAULTS`].
fn without_needless(arguments: &[String]) -> Vec<String> {
    let is_needless = |argument: &str| {
        argument.ends_with("/crti.o")
            || argument.ends_with("/crtn.o")
            || argument.starts_with("--build-id")
            || EXECUTABLES_DEFAULTS.contains(&argument)
    };
    arguments.iter().filter(|argument| !is_needless(argument)).cloned().collect()
}

fn has_fast_math(compiler: &[String]) -> bool {
    compiler.iter().any(|option| option == "-ffast-math" || option == "-funsafe-math-optimizations")
}
