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
    /// Whether it serves one purity check, and so has addresses of its own.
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
