//! An object file in memory, cut into the smallest parts that can be linked alone.

use std::collections::HashMap;
use std::sync::Arc;

use object::elf;

pub(super) type Name = Arc<str>;

#[derive(Clone, Default)]
pub struct Object {
    pub(super) sections: Vec<Section>,
    pub(super) symbols: Vec<Symbol>,
    /// Each symbol that another part of the same translation unit can name.
    pub(super) named: HashMap<Name, usize>,
    /// The first section or symbol that we could not link exactly as a linker would.
    pub unknown_kind: Option<String>,
}

#[derive(Clone)]
pub(super) struct Section {
    pub name: Name,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub align: u64,
    pub entry_size: u64,
    pub size: u64,
    /// Empty if the section holds only zeros that the file leaves out.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// Whether it was cut from a larger section. See `pieces.rs`.
    pub is_piece: bool,
    /// The symbol of the function or variable that it holds.
    pub label: Option<usize>,
    /// The pieces of `.eh_frame` that describe its functions.
    pub frames: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Relocation {
    pub offset: u64,
    pub kind: elf::RelocationType,
    pub symbol: usize,
    pub addend: i64,
}

#[derive(Clone)]
pub(super) struct Symbol {
    pub name: Name,
    pub section: Option<usize>,
    pub value: u64,
    pub size: u64,
    pub binding: elf::SymbolBind,
    pub kind: elf::SymbolType,
    pub other: elf::SymbolOther,
    pub is_hidden: bool,
}

/// How Clang mangles an unnamed type. Each compilation numbers those afresh.
pub const UNNAMED_TYPE: &str = "$_";

impl Object {
    /// The names that it needs from other objects or libraries.
    pub fn undefined(&self) -> impl Iterator<Item = &str> {
        let globals = self.symbols.iter().filter(|symbol| !symbol.is_local());
        globals.filter(|symbol| symbol.section.is_none()).map(|symbol| &*symbol.name)
    }

    pub fn symbol_names(&self) -> impl Iterator<Item = &str> {
        self.symbols.iter().map(|symbol| &*symbol.name)
    }

    pub fn defines(&self, name: &str) -> bool {
        self.definition(name).is_some()
    }

    /// The functions and variables that are neither inline nor instantiations.
    pub fn strong_definitions(&self) -> impl Iterator<Item = &str> {
        self.global_definitions().filter(|symbol| !symbol.is_weak()).map(|symbol| &*symbol.name)
    }

    /// The name and size of each inline function and instantiation.
    pub fn weak_functions(&self) -> impl Iterator<Item = (&str, u64)> {
        let weak = self.global_definitions().filter(|symbol| symbol.is_weak());
        weak.filter(|it| it.kind == elf::STT_FUNC).map(|symbol| (&*symbol.name, symbol.size))
    }

    /// The variables that its start-up code names.
    pub fn initialized_variables(&self) -> impl Iterator<Item = &str> {
        let start_up = self.sections.iter().filter(|section| section.is_start_up_code());
        let targets = start_up.flat_map(|section| self.sections_used_by(section));
        let labels = targets.filter(|it| it.is_mutable()).filter_map(|section| section.label);
        labels.map(|label| &*self.symbols[label].name)
    }

    /// Whether it has start-up code that an importer of its module does not repeat: a `constructor`
    /// function, or the wrapper of a `thread_local` variable.
    pub fn has_own_start_up(&self) -> bool {
        let lists = self.sections.iter().filter(|section| section.is_initializer_list());
        let mut functions = lists.flat_map(|section| self.sections_used_by(section));
        let is_wrapper = |it: &Symbol| it.name.starts_with("_ZTW") || it.name.starts_with("_ZTH");
        functions.any(|section| !section.is_start_up_code()) || self.symbols.iter().any(is_wrapper)
    }

    /// A section that holds several named variables or functions, which therefore cannot be taken apart.
    pub fn crowded_section(&self) -> Option<&str> {
        let is_entity = |it: &&Symbol| it.size > 0 && it.has_lasting_name();
        self.symbols.iter().filter(is_entity).find_map(|symbol| {
            let section = &self.sections[symbol.section?];
            let is_second = self.symbols[section.label?].value != symbol.value;
            (is_second && !section.is_start_up_code()).then_some(&*section.name)
        })
    }

    /// Roughly the bytes that it takes in memory.
    pub fn weight(&self) -> usize {
        let of_section = |it: &Section| 400 + it.bytes.len() + 32 * it.relocations.len();
        self.sections.iter().map(of_section).sum()
    }

    pub(super) fn definition(&self, name: &str) -> Option<usize> {
        self.named.get(name).copied().filter(|at| self.symbols[*at].section.is_some())
    }

    pub(super) fn global_definitions(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.iter().filter(|symbol| !symbol.is_local() && symbol.section.is_some())
    }

    pub(super) fn add_symbol(&mut self, symbol: Symbol) -> usize {
        if symbol.has_lasting_name() {
            self.named.insert(symbol.name.clone(), self.symbols.len());
        }
        self.symbols.push(symbol);
        self.symbols.len() - 1
    }

    fn sections_used_by<'a>(&'a self, section: &'a Section) -> impl Iterator<Item = &'a Section> {
        let targets = section.relocations.iter().filter_map(|it| self.symbols[it.symbol].section);
        targets.map(|at| &self.sections[at])
    }
}

impl Section {
    pub fn is_loaded(&self) -> bool {
        self.flags.contains(elf::SHF_ALLOC)
    }

    pub fn is_mutable(&self) -> bool {
        self.flags.contains(elf::SHF_WRITE) && !self.name.starts_with(".data.rel.ro")
    }

    /// Whether a linker may put equal entries of it at one address.
    pub fn is_mergeable(&self) -> bool {
        self.is_loaded() && self.flags.contains(elf::SHF_MERGE)
    }

    pub fn is_initializer_list(&self) -> bool {
        self.name.starts_with(".init_array")
    }

    pub fn is_frame(&self) -> bool {
        &*self.name == ".eh_frame"
    }

    fn is_start_up_code(&self) -> bool {
        self.name.starts_with(".text.startup")
    }
}

impl Symbol {
    /// A place in a section, with no name of its own.
    pub fn place(section: usize, value: u64) -> Self {
        Self {
            name: "".into(),
            section: Some(section),
            value,
            size: 0,
            binding: elf::STB_LOCAL,
            kind: elf::STT_NOTYPE,
            other: Default::default(),
            is_hidden: false,
        }
    }

    pub fn is_local(&self) -> bool {
        self.binding == elf::STB_LOCAL
    }

    pub fn is_weak(&self) -> bool {
        self.binding == elf::STB_WEAK
    }

    /// Whether every compilation that sees the entity gives it this name. A `static` one has such a
    /// name too, unless the compiler had to number it.
    pub fn has_lasting_name(&self) -> bool {
        let is_numbered = self.name.contains(UNNAMED_TYPE) || self.name.contains('.');
        !self.is_local() || (self.name.starts_with("_Z") && !is_numbered)
    }
}
