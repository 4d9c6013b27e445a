//! Makes a shared object of one object file, in a fraction of the time that starting `ld` takes.
//!
//! It covers only what Clang emits for ordinary x86-64 code, and refuses the rest. The result must be first
//! in the order of loading, because its references to its own definitions are bound here.

mod input;
mod relocate;
mod write;

use self::input::Placed;
use crate::platform::NeedsLinker;

/// Every x86-64 kernel has this size.
const PAGE: u64 = 4096;

/// The size of an address.
const WORD: u64 = 8;

/// Every section, symbol and relocation of the object must be of a kind that `kinds.rs` lists.
pub fn link_alone(object: &[u8]) -> Result<Vec<u8>, NeedsLinker> {
    write::shared_object(Placed::read(object)?)
}

fn unknown(what: impl ToString) -> NeedsLinker {
    NeedsLinker::UnknownKind(what.to_string())
}

impl From<object::Error> for NeedsLinker {
    fn from(error: object::Error) -> Self {
        unknown(error)
    }
}

impl From<object::write::Error> for NeedsLinker {
    fn from(error: object::write::Error) -> Self {
        unknown(error)
    }
}
