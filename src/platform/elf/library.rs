//! Reads what a shared library offers and needs.

use std::collections::{HashMap, HashSet};

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, Sym};

#[derive(Default)]
pub struct Library {
    pub(super) exported: HashSet<String>,
    /// The default version of each name that has several. A reference to none would get the oldest.
    pub(super) versions: HashMap<String, String>,
    /// What it cannot be loaded without.
    pub(super) undefined: Vec<String>,
    pub(super) needed_libraries: Vec<String>,
    /// Whether it has initializers beside the one that every library has.
    pub(super) has_initializers: bool,
}

impl Library {
    pub fn read(bytes: &[u8]) -> object::Result<Self> {
        let sections = FileHeader64::<LE>::parse(bytes)?.sections(LE, bytes)?;
        let symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM)?;
        let versions = sections.versions(LE, bytes)?.unwrap_or_default();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let mut library = Self::default();
        let mut defaults = HashMap::new();
        let mut with_old_versions = Vec::new();
        for (index, symbol) in symbols.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
            let name = symbols.symbol_name(LE, symbol)?;
            let version = versions.version_index(LE, index);
            if symbol.is_undefined(LE) {
                if !symbol.is_weak() {
                    library.undefined.push(text(name));
                }
            } else if version.is_hidden() {
                with_old_versions.push(name);
            } else if !symbol.is_absolute(LE) {
                library.exported.insert(text(name));
                defaults.insert(name, versions.version(version.index())?);
            }
        }
        for name in with_old_versions {
            if let Some(Some(version)) = defaults.get(name) {
                library.versions.insert(text(name), text(version.name()));
            }
        }
        if let Some((entries, names)) = sections.dynamic(LE, bytes)? {
            let names = sections.strings(LE, bytes, names)?;
            for entry in entries.iter().filter(|entry| entry.d_tag(LE) == elf::DT_NEEDED) {
                library.needed_libraries.push(text(entry.string(LE, names)?));
            }
        }
        let mut lists = sections.iter().filter(|it| it.sh_type(LE) == elf::SHT_INIT_ARRAY);
        library.has_initializers = lists.any(|list| list.sh_size(LE) > 8);
        Ok(library)
    }

    /// Roughly the bytes that it takes in memory.
    pub fn weight(&self) -> usize {
        128 * self.exported.len()
    }
}

/// The size of an image's variables once it is loaded.
pub fn static_bytes(image: &[u8]) -> u64 {
    let is_data = |it: &&ProgramHeader64<LE>| {
        it.p_type(LE) == elf::PT_LOAD && it.p_flags(LE).contains(elf::PF_W)
    };
    segments(image).iter().filter(is_data).map(|it| it.p_memsz(LE)).sum()
}

/// Whether the dynamic loader starts it, so that a library can be preloaded into it.
pub fn is_dynamic_program(image: &[u8]) -> bool {
    segments(image).iter().any(|segment| segment.p_type(LE) == elf::PT_INTERP)
}

fn segments(image: &[u8]) -> &[ProgramHeader64<LE>] {
    let header = FileHeader64::<LE>::parse(image);
    header.and_then(|it| it.program_headers(LE, image)).unwrap_or_default()
}
