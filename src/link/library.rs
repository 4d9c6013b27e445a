//! Reads what a shared library offers and needs, and remembers the symbols of cached files.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader, Sym};

use super::Object;
use super::object::cut_off;
use crate::memo::Memo;
use crate::store::Entry;
use crate::wire::{Code, Fallible};

#[derive(Default)]
pub struct Library {
    exported: HashSet<String>,
    /// Names with several versions. A reference that names none would get the oldest.
    versioned: HashSet<String>,
    /// What it cannot be loaded without.
    pub undefined: Vec<String>,
}

/// Parsed symbol tables, by a name that changes whenever the content does.
pub struct Symbols {
    objects: Memo<String, Arc<Object>>,
    libraries: Memo<String, Arc<Library>>,
}

impl Library {
    pub fn parse(bytes: &[u8]) -> Fallible<Self> {
        Self::read(bytes).map_err(cut_off)
    }

    pub fn exports(&self, name: &str) -> bool {
        self.exported.contains(name)
    }

    /// Whether a reference to `name` must be linked against this library to get the right version.
    pub fn has_versions_of(&self, name: &str) -> bool {
        // The oldest `memcpy` is `memmove`, which is just as right, and nearly every object has one.
        name != "memcpy" && self.versioned.contains(name)
    }

    fn read(bytes: &[u8]) -> object::Result<Self> {
        let sections = FileHeader64::<LE>::parse(bytes)?.sections(LE, bytes)?;
        let symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM)?;
        let versions = sections.versions(LE, bytes)?.unwrap_or_default();
        let (mut library, mut addresses) = (Self::default(), HashMap::new());
        for (index, symbol) in symbols.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
            let raw_name = symbols.symbol_name(LE, symbol)?;
            let name = String::from_utf8_lossy(raw_name).into_owned();
            if symbol.is_undefined(LE) {
                library.undefined.extend((!symbol.is_weak()).then_some(name));
                continue;
            }
            if addresses
                .insert(raw_name, symbol.st_value(LE))
                .is_some_and(|it| it != symbol.st_value(LE))
            {
                library.versioned.insert(name.clone());
            }
            if !versions.version_index(LE, index).is_hidden() {
                library.exported.insert(name);
            }
        }
        Ok(library)
    }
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

impl Default for Symbols {
    fn default() -> Self {
        Self { objects: Memo::new(128 << 20), libraries: Memo::new(32 << 20) }
    }
}

impl Symbols {
    pub fn object<T>(&self, entry: &Entry<T>, name: &str) -> Fallible<Arc<Object>> {
        if let Some(object) = self.objects.get(&entry.id) {
            return Ok(object);
        }
        let object = Arc::new(Object::parse(&entry.read(name)?)?);
        self.objects.insert(entry.id.clone(), object.clone(), object.weight());
        Ok(object)
    }

    /// `version` must change whenever the file does.
    pub fn library(&self, version: &str, path: &Path) -> Fallible<Arc<Library>> {
        let key = format!("{version}{}", path.display());
        if let Some(library) = self.libraries.get(&key) {
            return Ok(library);
        }
        let fault = |why: String| {
            Code::ProviderLinkFailed.error(format!("cannot read {}: {why}", path.display()))
        };
        let bytes = std::fs::read(path).map_err(|error| fault(error.to_string()))?;
        let library = Arc::new(Library::read(&bytes).map_err(|error| fault(error.to_string()))?);
        self.libraries.insert(key, library.clone(), 128 * library.exported.len());
        Ok(library)
    }

    pub fn clear(&self) {
        self.objects.clear();
        self.libraries.clear();
    }
}
