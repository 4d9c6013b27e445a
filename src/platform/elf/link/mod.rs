//! Links objects into an image for the loader, in a fraction of the time that starting `ld` takes.
//!
//! It covers what Clang emits for ordinary x86-64 code. It refuses the rest, and also any program
//! that could tell being loaded from being started. The driver then links an executable.

mod bind;
mod layout;
mod relocate;
mod write;

use std::sync::Arc;

use self::bind::Bindings;
use self::layout::Layout;
use super::{Library, Object};

/// Every x86-64 kernel has this size.
const PAGE: u64 = 4096;

/// The size of an address.
const WORD: u64 = 8;

/// What the driver would be given, in its order.
pub struct Link<'a> {
    pub objects: &'a [&'a Object],
    pub support: &'a [SharedLibrary],
    /// The C and C++ libraries, which the helper has loaded already.
    pub runtime: &'a [SharedLibrary],
    /// Whether a string that ends another shares its bytes, as with GNU ld.
    pub merges_string_tails: bool,
}

pub struct SharedLibrary {
    /// What the dynamic loader is asked for.
    pub name: String,
    pub symbols: Arc<Library>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum NeedsExecutable {
    /// The program or a support library defines this name, which the runtime has already bound.
    ReplacesRuntime(String),
    /// It uses this function, whose answer describes the process.
    InspectsProcess(String),
    /// This library's initializers may wait for a thread, which `dlopen` would block.
    StartsThreads(String),
    /// This name has two definitions, or none that we can see.
    Unresolved(String),
    /// It has this section, symbol or relocation.
    UnknownKind(String),
}

impl Link<'_> {
    /// The image. Its initializers are not the dynamic loader's to run: it exports their list.
    pub fn run(&self) -> Result<Vec<u8>, NeedsExecutable> {
        if let Some(name) = self.objects.iter().find_map(|object| object.unknown_kind.as_ref()) {
            return Err(unknown(name));
        }
        let bindings = Bindings::of(self)?;
        let mut layout = Layout::of(self)?;
        layout.add_relocations(self, &bindings)?;
        write::shared_object(self, &bindings, layout)
    }
}

fn unknown(what: impl ToString) -> NeedsExecutable {
    NeedsExecutable::UnknownKind(what.to_string())
}

impl From<object::write::Error> for NeedsExecutable {
    fn from(error: object::write::Error) -> Self {
        unknown(error)
    }
}
