//! The boundary around all that is particular to an operating system, an object format or a
//! processor. The rest of the code uses only the names below, and asks for an [`Capability`] before it
//! relies on one.
//!
//! `posix` and `ir` are all that the portable platform needs. `elf` and `preload` serve Linux's
//! faster ways. `linux` and `macos` offer the same names, and `os` is whichever is being built for.

mod call;
mod capability;
mod elf;
mod files;
pub mod ir;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod posix;
mod preload;

/// The constants of `linux/native/shared.h`.
#[allow(dead_code, reason = "some are only written by C")]
mod shared {
    include!(concat!(env!("OUT_DIR"), "/shared.rs"));
}

pub use self::call::{
    Crash, Effect, EffectUse, Ending, LoadFailure, MAX_QUERY_BYTES, Message, PREVIEW_BYTES,
    Returned, Stream, Transcript,
};
pub use self::capability::{Capabilities, Capability, Platform};
pub use self::elf::{
    Conflict, Library, Link, NeedsExecutable, Object, SharedLibrary, UNNAMED_TYPE, locate,
};
pub use self::files::{Observation, Seen, Stamp, UsedPath};
#[cfg(target_os = "linux")]
use self::linux as os;
#[cfg(target_os = "macos")]
use self::macos as os;
pub use self::os::loader_main;
pub use self::posix::command::Command;
pub use self::posix::debugger;
pub use self::posix::exchange::Exchange;
pub use self::posix::executable::{self, SanitizerReport};
pub use self::posix::fd::{contents, memory_file};
pub use self::posix::host::{self, FileClock};
pub use self::posix::inherited::Inherited;
pub use self::posix::libraries::{self, LibraryKind};
pub use self::posix::limits;
pub use self::posix::line_server::LineServer;
pub use self::posix::linker::Linker;
pub use self::posix::process::Process;
#[cfg(feature = "cli")]
pub use self::posix::signal::before_interruption;
pub use self::posix::signal::{Signal, SignalKind};
pub use self::posix::stream::Patient;
pub use self::posix::supervisor::supervisor_main;
pub use self::preload::call::{CallRequest, SandboxRules, UnsavedFile};
pub use self::preload::image::Image;
pub use self::preload::protocol::HelperSetup;
pub use self::preload::resident::{Reply, ResidentProcess};
pub use self::preload::watch::{WatchLog, WatchScope};
pub use self::preload::worker::{Greeting, HelperProcess};
