//! Reads what a shared library offers and needs.

use std::collections::{HashMap, HashSet};

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Sym};

#[derive(Default)]
pub struct Library {
    exported: HashSet<String>,
    /// Names with several versions. A reference that names none would get the oldest.
    versioned: HashSet<String>,
    /// What it cannot be loaded without.
    pub undefined: Vec<String>,
    pub needed_libraries: Vec<String>,
}

impl Library {
    pub fn read(bytes: &[u8]) -> object::Result<Self> {
        let sections = FileHeader64::<LE>::parse(bytes)?.sections(LE, bytes)?;
        let symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM)?;
        let versions = sections.versions(LE, bytes)?.unwrap_or_default();
        let mut library = Self { needed_libraries: needed_libraries(bytes), ..Self::default() };
        let mut addresses = HashMap::new();
        for (index, symbol) in symbols.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
            let raw_name = symbols.symbol_name(LE, symbol)?;
            let name = String::from_utf8_lossy(raw_name).into_owned();
            if symbol.is_undefined(LE) {
                if !symbol.is_weak() {
                    library.undefined.push(name);
                }
                continue;
            }
            let address = symbol.st_value(LE);
            if addresses.insert(raw_name, address).is_some_and(|other| other != address) {
                library.versioned.insert(name.clone());
            }
            if !versions.version_index(LE, index).is_hidden() {
                library.exported.insert(name);
            }
        }
        Ok(library)
    }

    pub fn exports(&self, name: &str) -> bool {
        self.exported.contains(name)
    }

    /// Whether a reference to `name` must be linked against this library to get the right version.
    pub fn has_versions_of(&self, name: &str) -> bool {
        // The oldest `memcpy` is `memmove`, which is just as right, and nearly every object has one.
        name != "memcpy" && self.versioned.contains(name)
    }

    /// Roughly the bytes that it takes in memory.
    pub fn weight(&self) -> usize {
        128 * self.exported.len()
    }
}

/// The names of the libraries that a shared object asks the loader for.
pub fn needed_libraries(library: &[u8]) -> Vec<String> {
    let read = || {
        let sections = FileHeader64::<LE>::parse(library).ok()?.sections(LE, library).ok()?;
        let (entries, names) = sections.dynamic(LE, library).ok()??;
        let names = sections.strings(LE, library, names).ok()?;
        let needed = entries.iter().filter(|entry| entry.d_tag(LE) == elf::DT_NEEDED);
        let needed = needed.filter_map(|entry| entry.string(LE, names).ok());
        Some(needed.map(|name| String::from_utf8_lossy(name).into_owned()).collect())
    };
    read().unwrap_or_default()
}

/// The size of a shared object's variables once it is loaded.
pub fn static_bytes(library: &[u8]) -> u64 {
    let segments =
        FileHeader64::<LE>::parse(library).and_then(|it| it.program_headers(LE, library));
    let is_data = |it: &&ProgramHeader64<LE>| {
        it.p_type(LE) == elf::PT_LOAD && it.p_flags(LE).contains(elf::PF_W)
    };
    segments.unwrap_or_default().iter().filter(is_data).map(|it| it.p_memsz(LE)).sum()
}
