//! The boundary around all that is particular to an operating system, an object format or a
//! processor. The rest of the code uses only the names below, and asks for an [`Ability`] before it
//! relies on one. A new platform is a folder beside `linux` that offers the same names.

mod ability;
mod call;
mod files;
mod linux;
mod object;

pub use self::ability::{Abilities, Ability};
pub use self::call::{
    Crash, Effect, EffectUse, Ending, Frame, LoadFailure, Message, PREVIEW_BYTES, Returned, Stream,
    Transcript,
};
pub use self::files::{Observation, Seen, Stamp, UsedPath};
pub use self::linux::elf::{Library, LibraryKind, link_alone, locate, made_inert, read_object};
pub use self::linux::exchange::Exchange;
pub use self::linux::executable::{self, SanitizerReport};
pub use self::linux::fd::{contents, memory_file};
pub use self::linux::helper::protocol::{CallRequest, HelperSetup, UnsavedFile};
pub use self::linux::helper::{helper_main, serves_as_helper};
pub use self::linux::host;
pub use self::linux::host::FileClock;
pub use self::linux::image::{Image, LoadOrder, Part};
pub use self::linux::linker::{self, Linker};
pub use self::linux::process::{Command, Port};
pub use self::linux::resident::{Reply, ResidentProcess};
pub use self::linux::sandbox::SandboxRules;
pub use self::linux::signal::{Signal, SignalKind};
pub use self::linux::stream::Patient;
pub use self::linux::watch::{WatchLog, WatchScope};
pub use self::linux::worker::{Greeting, HelperProcess};
pub use self::object::{NeedsLinker, Object, Relocation, Role, Section, Symbol};
