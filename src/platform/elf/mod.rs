//! ELF: reads objects and shared libraries, merges a provider with its layers' code, and links it.

mod library;
mod link;
mod merge;
mod object;
mod pieces;
mod read;
mod relocatable;
mod symbolize;

pub use self::library::{Library, is_dynamic_program, static_bytes};
pub use self::link::{Link, NeedsExecutable, SharedLibrary};
pub use self::merge::Conflict;
pub use self::object::{Object, UNNAMED_TYPE};
pub use self::symbolize::locate;
