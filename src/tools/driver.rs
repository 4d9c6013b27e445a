//! Clang's driver with a context's options: what a person would type to build the same code.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::environment::{Environment, XCODE_VARIABLE};
use super::options::takes_next_argument;
use crate::platform::{Command, host};
use crate::util::paths::is_c_source;
use crate::util::text::words;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Driver {
    pub executable: String,
    pub language: Language,
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    /// Whether its output is meant to run on this machine.
    pub for_host: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    C,
    Cxx,
}

/// Options that choose the C++ library. Those of the second list have their value after them.
const CHOOSE_LIBRARY: &[&str] =
    &["-stdlib", "--gcc-", "--sysroot", "-isysroot", "--config", "-nostdinc++", "-cxx-isystem"];
const CHOOSE_LIBRARY_BY_NEXT: &[&str] =
    &["--sysroot", "-isysroot", "--config", "-cxx-isystem", "-stdlib++-isystem"];

impl Driver {
    /// The same options, for a file of a support library, which exports its names.
    pub fn for_support(&self, language: Language) -> Self {
        let is_dropped = |option: &str| {
            option.starts_with("-fvisibility")
                || (language == Language::C && option.starts_with("-std"))
        };
        let mut driver = Self { language, ..self.clone() };
        driver.arguments.retain(|argument| !is_dropped(argument));
        driver
    }

    /// The same compiler and C++ library with none of the user's other options, for our own code.
    pub fn for_own_code(&self) -> Self {
        let mut arguments = words(host::OWN_CODE_OPTIONS);
        let mut is_value = false;
        for argument in &self.arguments {
            if is_value || CHOOSE_LIBRARY.iter().any(|name| argument.starts_with(name)) {
                arguments.push(argument.clone());
            }
            is_value = CHOOSE_LIBRARY_BY_NEXT.contains(&argument.as_str());
        }
        Self { arguments, ..self.clone() }
    }

    /// The same driver, with `options` before the user's.
    pub fn preceded_by(&self, options: &[String]) -> Self {
        Self { arguments: [options, &self.arguments].concat(), ..self.clone() }
    }

    /// The same driver with no `-I`, and their folders. `None` if it has none, or might read them.
    pub(super) fn without_include_folders(&self) -> Option<(Self, Vec<&str>)> {
        let mut bare = Self { arguments: Vec::new(), ..self.clone() };
        let mut folders = Vec::new();
        let mut rest = self.arguments.iter();
        while let Some(argument) = rest.next() {
            match argument.strip_prefix("-I") {
                Some("") => folders.push(rest.next()?.as_str()),
                Some(folder) => folders.push(folder),
                None if argument.starts_with("-X") => return None,
                None => {
                    bare.arguments.push(argument.clone());
                    if takes_next_argument(argument) {
                        bare.arguments.extend(rest.next().cloned());
                    }
                }
            }
        }
        let are_plain = folders.iter().all(|folder| folder.starts_with('/'));
        (!folders.is_empty() && are_plain && !self.is_script()).then_some((bare, folders))
    }

    pub(super) fn is_script(&self) -> bool {
        !host::is_native_program(Path::new(&self.executable))
    }

    pub(super) fn command(&self, environment: &Environment, options: &[String]) -> Command<'_> {
        let start = words(&[&self.executable, "--driver-mode=g++"]);
        let mut command =
            Command::new([&start, &self.arguments, options].concat(), &self.directory);
        if self.is_clang_itself() {
            command.environment = environment.only(&[host::LIBRARY_PATH_VARIABLE, XCODE_VARIABLE]);
            command.set("PATH", host::STANDARD_PATH);
        } else {
            command.environment = environment.without_ambient();
        }
        command
    }

    /// False for a script, or a link to a launcher such as ccache, which need the host's environment.
    fn is_clang_itself(&self) -> bool {
        let real = Path::new(&self.executable).canonicalize().unwrap_or_default();
        let name = real.file_name().and_then(OsStr::to_str).unwrap_or_default();
        name.starts_with("clang") && !self.is_script()
    }
}

impl Language {
    pub fn of(source: &Path) -> Self {
        if is_c_source(source) { Self::C } else { Self::Cxx }
    }

    /// What `-x` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Cxx => "c++",
        }
    }
}
