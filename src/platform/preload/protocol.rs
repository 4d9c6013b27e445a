//! What the host tells a helper. `posix/exchange.rs` describes the channels.
//!
//! Only the argument, and the build's id in the first event, must stay the same between releases.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The first argument, which makes a program a helper. The build's id and a [`HelperSetup`] follow.
pub const ARGUMENT: &str = "__cosmo-eval-helper";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HelperSetup {
    /// Libraries to load once, before any fork.
    pub preload: Vec<PathBuf>,
    pub sandbox: bool,
    /// Moves the calendar and the addresses, for a purity check.
    pub disturbed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum StartFault {
    /// The kernel has no filter for system calls.
    NoSandbox,
    /// It has one, which could not be installed this time.
    NotConfined(String),
    Other(String),
}

/// The first frame of a call. The shared objects, and then any Landlock rules, are attached to it.
#[derive(Debug, Serialize, Deserialize)]
pub struct CallRequest {
    pub symbol: String,
    pub images: usize,
    pub directory: PathBuf,
    pub readable_files: Vec<PathBuf>,
    /// Real paths.
    pub readable_folders: Vec<PathBuf>,
    pub unsaved: Vec<UnsavedFile>,
    pub memory_bytes: u64,
}

/// A readable file that has an unsaved text.
#[derive(Debug, Serialize, Deserialize)]
pub struct UnsavedFile {
    pub real_path: PathBuf,
    /// Whether it is not on disk at all.
    pub is_new: bool,
    /// A file that holds the text.
    pub copy: PathBuf,
}
