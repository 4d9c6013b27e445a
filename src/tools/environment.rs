//! The host's environment variables, read once when an evaluator opens and never changed.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::platform::host;
use crate::util::paths::{absolute, is_program};

/// Names and their values.
pub type Variables = Vec<(OsString, OsString)>;

pub struct Environment {
    variables: BTreeMap<OsString, OsString>,
    directory: PathBuf,
}

/// Variables that change what Clang does without appearing in any request.
const AMBIENT: &[&str] = &[
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "OBJC_INCLUDE_PATH",
    "OBJCPLUS_INCLUDE_PATH",
    "CCC_OVERRIDE_OPTIONS",
    "CCC_ADD_ARGS",
    "COMPILER_PATH",
    "LIBRARY_PATH",
    "INCLUDE",
    "EXTERNAL_INCLUDE",
    "SOURCE_DATE_EPOCH",
    "CLANG_NO_DEFAULT_CONFIG",
    "CC_PRINT_OPTIONS",
    "CC_PRINT_HEADERS",
    "CC_LOG_DIAGNOSTICS",
    "CC_PRINT_PROC_STAT",
    "RC_DEBUG_OPTIONS",
    "FORCE_CLANG_DIAGNOSTICS_CRASH",
    host::PRELOAD_VARIABLE,
    "TMPDIR",
];

pub const REMOTE_VARIABLE: &str = "COSMO_EVAL_REMOTE";

/// It chooses which Xcode Apple's `clang++` and `xcrun` stand for.
pub const XCODE_VARIABLE: &str = "DEVELOPER_DIR";

const CLOUD_PREFIX: &str = "AWS_";

impl Environment {
    /// Relative paths in variables start at `directory`.
    pub fn capture(directory: &Path) -> Self {
        Self { variables: std::env::vars_os().collect(), directory: directory.to_owned() }
    }

    /// The evaluator's working directory.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(|path| absolute(&self.directory, path).into())
    }

    /// What any child needs in order to start.
    pub fn for_children(&self) -> Variables {
        self.only(&[host::LIBRARY_PATH_VARIABLE])
    }

    /// Just the variables named.
    pub fn only(&self, names: &[&str]) -> Variables {
        self.filtered(|name| names.iter().any(|wanted| name == *wanted))
    }

    /// What a wrapper script may need: everything but secrets, and what would sway Clang.
    pub fn without_ambient(&self) -> Variables {
        self.filtered(|name| AMBIENT.iter().all(|ambient| name != *ambient) && !is_secret(name))
    }

    /// What an S3 client would read.
    pub fn cloud_credentials(&self) -> Vec<(String, String)> {
        let names = self.variables.keys().filter_map(|name| name.to_str());
        let names = names.filter(|name| name.starts_with(CLOUD_PREFIX));
        names.filter_map(|name| Some((name.to_owned(), self.get(name)?.to_owned()))).collect()
    }

    pub fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        let folders = std::env::split_paths(self.get("PATH").unwrap_or("/usr/bin:/bin"));
        folders.map(|folder| self.directory.join(folder))
    }

    /// Each executable of this name on `PATH`.
    pub fn programs_named(&self, name: &str) -> impl Iterator<Item = String> {
        let paths = self.search_path().map(move |folder| folder.join(name));
        paths.filter(|path| is_program(path)).map(|path| absolute(&self.directory, path))
    }

    /// An executable, by its path or by its name on `PATH`.
    pub fn find_program(&self, name: &str) -> Option<String> {
        match name.contains('/') {
            true => Some(absolute(&self.directory, name)).filter(|path| is_program(path.as_ref())),
            false => self.programs_named(name).next(),
        }
    }

    fn filtered(&self, keep: impl Fn(&OsStr) -> bool) -> Variables {
        let kept = self.variables.iter().filter(|(name, _)| keep(name));
        kept.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

/// The remote cache's address may have a password, and its signing key's variable starts the same.
fn is_secret(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    [REMOTE_VARIABLE, CLOUD_PREFIX].iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}
