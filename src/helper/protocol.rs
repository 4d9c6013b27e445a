//! What the host and a helper say to each other.
//!
//! Both channels are private descriptors, so nothing that a provider prints can damage them.
//! The socket carries *frames*: a tag, a length and that many bytes. The pipe carries *events*:
//! short records that end in NUL, each written at once, so signal handlers and threads can share it.
//! Only the argument and the `Hello` event must stay the same between releases.

use std::os::fd::RawFd;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The first argument, which makes a program a helper. The build's id and a [`Setup`] follow.
pub const ARGUMENT: &str = "__cosmo-eval-helper";

pub const SHIM_FD: RawFd = 100;
pub const SOCKET_FD: RawFd = 198;
pub const EVENTS_FD: RawFd = 199;
/// A call's shared objects have this descriptor and those after it.
pub const FIRST_IMAGE_FD: RawFd = 300;

pub const HEADER_BYTES: usize = 9;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setup {
    /// Libraries to load once, before any fork.
    pub preload: Vec<PathBuf>,
    pub sandbox: bool,
    /// Moves the calendar and the addresses, for a purity check.
    pub disturbed: bool,
}

/// The first frame of a call. The shared objects, and then any Landlock rules, are attached to it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub symbol: String,
    pub images: usize,
    pub directory: PathBuf,
    pub readable_files: Vec<PathBuf>,
    pub memory_bytes: u64,
}

/// Tags of frames.
pub mod frame {
    pub const ORDER: u8 = b'o';
    pub const INPUT: u8 = b'i';
    pub const ANSWER: u8 = b'a';

    pub const QUESTION: u8 = b'q';
    pub const TEXT: u8 = b't';
    pub const MACRO: u8 = b'm';
    pub const NULL_POINTER: u8 = b'n';
    pub const LOAD_FAILED: u8 = b'l';
    /// The entry has returned and its destructors have run.
    pub const DONE: u8 = b'd';
}

/// First bytes of events.
pub mod event {
    /// The build's id, a space, and `ok` or what went wrong.
    pub const HELLO: u8 = b'H';
    /// A call's process ended with this wait status.
    pub const EXITED: u8 = b'X';
    /// A fatal signal's number and `errno`. The frames of its backtrace follow.
    pub const CRASHED: u8 = b'C';
    /// An offset and the library that it is in.
    pub const FRAME: u8 = b'F';
    /// A file that the loader looked for, as a record of Clang's log.
    pub const LOADED: u8 = b'L';

    // These name what the provider used or tried. The last three are also the shim's.
    pub const READ: u8 = b'r';
    pub const LOOK: u8 = b's';
    pub const WRITE: u8 = b'w';
    pub const OTHER: u8 = b'x';
    pub const PROGRAM: u8 = b'p';
    pub const CLOCK: u8 = b'c';
    pub const ENTROPY: u8 = b'e';
}

pub fn header(tag: u8, length: usize) -> [u8; HEADER_BYTES] {
    let mut header = [tag; HEADER_BYTES];
    header[1..].copy_from_slice(&(length as u64).to_le_bytes());
    header
}

/// The tag and length of the frame that `bytes` starts with.
pub fn read_header(bytes: &[u8]) -> Option<(u8, u64)> {
    let (tag, length) = bytes.split_first()?;
    Some((*tag, u64::from_le_bytes(*length.first_chunk()?)))
}
