//! Reads an ELF object as a graph of which section refers to which symbol.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, Sym};

use super::start_up::StartUp;
use crate::wire::{Code, Failure, Fallible};

pub struct Object {
    pub(super) sections: Vec<Section>,
    pub(super) symbols: Vec<Symbol>,
    /// The symbols that other objects can bind to, and their sections.
    pub(super) exported: HashMap<String, usize>,
    pub start_up: StartUp,
    /// The text of its string literals.
    pub(super) literals: HashSet<String>,
}

#[derive(Default)]
pub(super) struct Section {
    pub is_code: bool,
    pub is_mutable: bool,
    /// The name of something here that only this object can see.
    pub private_name: Option<String>,
    pub references: Vec<Reference>,
}

pub(super) struct Reference {
    pub symbol: usize,
    /// Where in its section it is, and how far past the symbol it points.
    pub offset: u64,
    pub addend: i64,
    pub is_call: bool,
}

pub(super) struct Symbol {
    pub name: String,
    pub section: Option<usize>,
    pub is_private: bool,
    pub is_weak: bool,
    pub is_function: bool,
    /// Its place in its section.
    pub extent: Range<u64>,
}

/// The linker defines these in each shared object.
const FROM_THE_LINKER: &[&str] = &["__dso_handle", "_GLOBAL_OFFSET_TABLE_"];

impl Object {
    pub fn parse(bytes: &[u8]) -> Fallible<Self> {
        Self::read(bytes).map_err(cut_off)
    }

    /// The symbols that it needs from elsewhere, and whether each may be absent.
    pub fn undefined(&self) -> impl Iterator<Item = (&str, bool)> {
        let needed = self.symbols.iter().filter(|symbol| symbol.is_needed());
        needed.map(|symbol| (symbol.name.as_str(), symbol.is_weak))
    }

    pub fn exports(&self, name: &str) -> bool {
        self.exported.contains_key(name)
    }

    /// Whether it defines a function that is neither inline nor a template.
    pub fn defines_ordinary_function(&self) -> bool {
        self.symbols
            .iter()
            .any(|it| it.is_function && it.section.is_some() && !it.is_weak && !it.is_private)
    }

    /// Whether it replaces the global `operator new` or `operator delete`.
    pub fn replaces_allocation(&self) -> bool {
        let replaces = |it: &&Symbol| {
            ["_Znw", "_Zna", "_Zdl", "_Zda"].iter().any(|op| it.name.starts_with(op))
        };
        self.symbols
            .iter()
            .filter(replaces)
            .any(|symbol| symbol.section.is_some() && !symbol.is_weak)
    }

    /// Roughly the bytes that it takes in memory.
    pub(super) fn weight(&self) -> usize {
        self.symbols.iter().map(|symbol| 200 + 2 * symbol.name.len()).sum()
    }

    fn read(bytes: &[u8]) -> object::Result<Self> {
        let table = FileHeader64::<LE>::parse(bytes)?.sections(LE, bytes)?;
        let symbol_table = table.symbols(LE, bytes, elf::SHT_SYMTAB)?;
        let mut sections = Vec::new();
        let (mut names, mut literals) = (Vec::new(), HashSet::new());
        for header in table.iter() {
            let (name, flags) = (table.section_name(LE, header)?, header.sh_flags(LE));
            let is_mutable = flags.contains(elf::SHF_WRITE) && !name.starts_with(b".data.rel.ro");
            sections.push(Section {
                is_code: flags.contains(elf::SHF_EXECINSTR),
                is_mutable,
                ..Section::default()
            });
            if name.starts_with(b".rodata.str") {
                let units = header.data(LE, bytes)?.chunks(header.sh_entsize(LE).max(1) as usize);
                let letter = |unit: &[u8]| {
                    if unit[1..].iter().all(|it| *it == 0) { char::from(unit[0]) } else { '?' }
                };
                literals.extend(
                    String::from_iter(units.map(letter)).split_terminator('\0').map(str::to_owned),
                );
            }
            names.push(name);
        }
        let (mut symbols, mut exported) = (Vec::new(), HashMap::new());
        for (index, entry) in symbol_table.enumerate() {
            let name = String::from_utf8_lossy(symbol_table.symbol_name(LE, entry)?).into_owned();
            let section = symbol_table.symbol_section(LE, entry, index)?.map(|at| at.0);
            let section = section.filter(|at| *at < sections.len());
            let is_private = entry.is_local() || entry.st_visibility() != elf::STV_DEFAULT;
            match section {
                Some(at) if !is_private => drop(exported.insert(name.clone(), at)),
                Some(at) if !name.is_empty() && !name.starts_with(".L") => {
                    sections[at].private_name = Some(name.clone());
                }
                _ => {}
            }
            let is_function = entry.st_type() == elf::STT_FUNC;
            symbols.push(Symbol {
                name,
                section,
                is_private,
                is_weak: entry.is_weak(),
                is_function,
                extent: entry.st_value(LE)..entry.st_value(LE).saturating_add(entry.st_size(LE)),
            });
        }
        for header in table.iter() {
            let Some((relocations, _)) = header.rela(LE, bytes)? else { continue };
            let Some(section) = sections.get_mut(header.sh_info(LE) as usize) else { continue };
            let references = relocations.iter().map(|it| Reference {
                symbol: it.r_sym(LE, false) as usize,
                offset: it.r_offset.get(LE),
                addend: it.r_addend.get(LE),
                is_call: it.r_type(LE, false) == elf::R_X86_64_PLT32,
            });
            section.references.extend(references.filter(|it| it.symbol < symbols.len()));
        }

        let mut object =
            Self { sections, symbols, exported, literals, start_up: StartUp::default() };
        object.start_up = StartUp::of(&object, &names);
        Ok(object)
    }
}

impl Symbol {
    pub fn is_needed(&self) -> bool {
        let is_file_name = self.is_private && self.name.contains(['.', '<', '/']);
        self.section.is_none()
            && !self.name.is_empty()
            && !is_file_name
            && !FROM_THE_LINKER.contains(&&*self.name)
    }
}

/// Makes a layer's object safe to load beside any provider. Its initializers go, because the
/// provider runs those of the whole context. What it lacks becomes optional, because the loader
/// would otherwise refuse the library for a function that no one calls.
pub fn made_inert(mut bytes: Vec<u8>) -> Fallible<Vec<u8>> {
    let mut patches: Vec<(usize, Vec<u8>)> = Vec::new();
    let mut find = || -> object::Result<()> {
        let table = FileHeader64::<LE>::parse(&*bytes)?.sections(LE, &*bytes)?;
        let offset = |field: *const u8| field as usize - bytes.as_ptr() as usize;
        for header in table.iter() {
            let name = table.section_name(LE, header)?;
            if name.strip_prefix(b".rela").unwrap_or(name).starts_with(b".init_array") {
                let size: *const _ = &(header as &SectionHeader64<LE>).sh_size;
                patches.push((offset(size.cast()), vec![0; 8]));
            }
        }
        for symbol in table.symbols(LE, &*bytes, elf::SHT_SYMTAB)?.iter() {
            if symbol.is_undefined(LE) && !symbol.is_local() {
                let info: *const _ = &(symbol as &Sym64<LE>).st_info;
                patches.push((offset(info.cast()), vec![WEAK << 4 | symbol.st_type().0]));
            }
        }
        Ok(())
    };
    const WEAK: u8 = 2;
    find().map_err(cut_off)?;
    for (at, patch) in patches {
        bytes[at..at + patch.len()].copy_from_slice(&patch);
    }
    Ok(bytes)
}

pub(super) fn cut_off(error: object::Error) -> Failure {
    let message = format!("a tool reported success, but its output is cut off or damaged: {error}");
    Code::CacheUnavailable.error(message).hint("check that the disk has room").into()
}
