//! What the host learns from one call of an entry, in terms that are the same on every platform.

use std::process::ExitStatus;

use super::{Observation, Signal, UsedPath};

/// How much of each standard stream is kept from its start, and from its end.
pub const PREVIEW_BYTES: usize = 4096;

/// The longest query that a provider may make.
pub const MAX_QUERY_BYTES: u64 = 1 << 20;

/// Something that the host must act on.
pub enum Message {
    /// The provider asks a question, and waits.
    Query(Vec<u8>),
    /// A value of this many bytes is on its way, and is not yet in the host's memory.
    LargeValue(u64),
    Ended(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    /// The call's process ended early.
    Exited(ExitStatus),
    HelperDied,
    TimedOut,
    /// The value would have had this many bytes.
    TooLarge(u64),
    QueryTooLarge(u64),
}

#[derive(Default)]
pub struct Transcript {
    pub returned: Option<Returned>,
    pub stdout: Stream,
    pub stderr: Stream,
    /// What the provider used or tried.
    pub effects: Vec<EffectUse>,
    pub crash: Option<Crash>,
    /// Whether it asked for memory, a thread or a descriptor, and got none.
    pub ran_out: bool,
    /// Whether it asked for a declared file's size, times, owner or mode.
    pub saw_metadata: bool,
    /// The paths that the loader and the C library looked at.
    pub loaded: Vec<Observation>,
    /// The paths in declared folders that the provider looked at.
    pub used: Vec<UsedPath>,
}

pub enum Returned {
    Text(Vec<u8>),
    /// Text that `<cosmo/macro.hpp>` made.
    Macro(Vec<u8>),
    NullPointer,
    NotLoaded(LoadFailure),
}

pub enum LoadFailure {
    Undefined {
        symbol: String,
    },
    NotConfined {
        cause: String,
    },
    /// The kernel has no filter for system calls.
    NoSandbox,
    Other {
        message: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Read,
    Look,
    Write,
    Program,
    Other,
    Clock,
    Entropy,
    /// It asked about the machine or its own process.
    Machine,
    /// A library used one of those three while it started, or to seed a hash table.
    LibrarysOwn,
    /// It did something that leaves a gap in the record of its run.
    Unrecorded,
}

pub struct EffectUse {
    pub effect: Effect,
    pub subject: String,
    /// Who called for it, where that is known: the offsets of the frames in the image, innermost first,
    /// and the files of the other libraries on the stack.
    pub frames: Vec<u64>,
    pub libraries: Vec<String>,
}

pub struct Crash {
    pub signal: Signal,
    /// The offsets of those that are in the image, innermost first.
    pub frames: Vec<u64>,
}

#[derive(Default)]
pub struct Stream {
    pub bytes: u64,
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

impl EffectUse {
    pub(super) fn new(effect: Effect, subject: &str) -> Self {
        Self { effect, subject: subject.to_owned(), frames: Vec::new(), libraries: Vec::new() }
    }
}

impl Stream {
    pub(super) fn add(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.head.extend(bytes.iter().take(PREVIEW_BYTES - self.head.len()));
        self.tail.extend(&bytes[bytes.len().saturating_sub(PREVIEW_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(PREVIEW_BYTES));
    }
}
