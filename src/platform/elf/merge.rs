//! Makes one object of a provider and the layers' code that it reaches.
//!
//! They are parts of one translation unit, so a `static` name means the same entity in all of them.
//! The result holds what Clang would have put in the object of that whole unit. The provider's
//! object already has every initializer, so those of the layers are left out.

use std::collections::HashMap;

use object::elf;

use super::object::{Object, Relocation, Section, Symbol, UNNAMED_TYPE};

/// Why the parts cannot be made into the object of the whole unit.
#[derive(Debug, PartialEq, Eq)]
pub enum Conflict {
    /// Two parts have something of this name, and we cannot tell whether it is one entity.
    Ambiguous(String),
    UnknownKind(String),
}

/// A layer, and the index of one of its sections or symbols.
type InLayer = (usize, usize);

struct Merger<'a> {
    merged: Object,
    layers: &'a [&'a Object],
    /// The index in `merged` of what has been taken from the layers.
    sections: HashMap<InLayer, usize>,
    symbols: HashMap<InLayer, usize>,
    /// The sections whose relocations still refer to their layer's symbols.
    pending: Vec<InLayer>,
    /// The section of each literal that a linker would not merge, by its bytes.
    literals: HashMap<Vec<u8>, usize>,
    /// The layer that has each numbered name, or `None` for the provider.
    owners: HashMap<String, Option<usize>>,
}

/// What debug information has for the address of a function that was left out. Readers skip it.
const TOMBSTONE: i64 = -2;

impl Object {
    /// Adds what it reaches in `layers`, and their definitions that are named in `roots`. Returns
    /// `None` if that adds nothing.
    pub fn merged_with(
        &self,
        layers: &[&Object],
        roots: &[&str],
    ) -> Result<Option<Self>, Conflict> {
        let is_in_layer = |name: &&str| layers.iter().any(|layer| layer.defines(name));
        let roots = roots.iter().copied().filter(|name| !self.defines(name));
        let wanted = Vec::from_iter(self.undefined().chain(roots).filter(is_in_layer));
        if wanted.is_empty() {
            return Ok(None);
        }
        if let Some(name) = &self.unknown_kind {
            return Err(Conflict::UnknownKind(name.clone()));
        }
        let mut merger = Merger::new(self, layers);
        for name in wanted {
            merger.define(name);
        }
        while let Some(section) = merger.pending.pop() {
            merger.follow_relocations(section)?;
        }
        for layer in 0..layers.len() {
            merger.add_debug_sections(layer);
        }
        Ok(Some(merger.merged))
    }
}

impl<'a> Merger<'a> {
    fn new(provider: &Object, layers: &'a [&'a Object]) -> Self {
        let literals = provider.sections.iter().enumerate().filter(|(_, it)| is_literal(it));
        let labels = provider.sections.iter().filter_map(|section| section.label);
        let numbered = labels.map(|at| &provider.symbols[at]).filter(|it| !it.has_lasting_name());
        Self {
            merged: provider.clone(),
            layers,
            sections: HashMap::new(),
            symbols: HashMap::new(),
            pending: Vec::new(),
            literals: literals.map(|(at, section)| (section.bytes.clone(), at)).collect(),
            owners: numbered.map(|symbol| (without_numbers(&symbol.name), None)).collect(),
        }
    }

    /// The one definition of a name: the provider's, or else that of the lowest layer with any.
    fn define(&mut self, name: &str) -> Option<usize> {
        if let Some(known) = self.merged.definition(name) {
            return Some(known);
        }
        let mut layers = self.layers.iter().enumerate();
        let (layer, at) = layers.find_map(|(layer, it)| Some((layer, it.definition(name)?)))?;
        let mut symbol = self.layers[layer].symbols[at].clone();
        symbol.section = Some(self.take_section((layer, symbol.section?)));
        let Some(&undefined) = self.merged.named.get(name) else {
            return Some(self.merged.add_symbol(symbol));
        };
        self.merged.symbols[undefined] = symbol;
        Some(undefined)
    }

    fn take_section(&mut self, (layer, at): InLayer) -> usize {
        if let Some(known) = self.sections.get(&(layer, at)) {
            return *known;
        }
        let section = &self.layers[layer].sections[at];
        let index = self.merged.sections.len();
        if is_literal(section) {
            let first = *self.literals.entry(section.bytes.clone()).or_insert(index);
            if first != index {
                return first;
            }
        }
        self.merged.sections.push(Section { label: None, frames: Vec::new(), ..section.clone() });
        self.sections.insert((layer, at), index);
        self.pending.push((layer, at));
        for frame in &section.frames {
            self.take_section((layer, *frame));
        }
        // A backtrace needs the name of a function that has no lasting one.
        let label = section.label.map(|at| &self.layers[layer].symbols[at]);
        if let Some(label) = label.filter(|it| !it.has_lasting_name()) {
            self.merged.add_symbol(Symbol { section: Some(index), ..label.clone() });
        }
        index
    }

    fn follow_relocations(&mut self, (layer, at): InLayer) -> Result<(), Conflict> {
        let section = &self.layers[layer].sections[at];
        let index = self.sections[&(layer, at)];
        for (number, relocation) in section.relocations.iter().enumerate() {
            self.check_identity((layer, at), relocation)?;
            let symbol = match self.symbols.get(&(layer, relocation.symbol)) {
                Some(known) => *known,
                None => self.take_symbol((layer, relocation.symbol)),
            };
            self.symbols.insert((layer, relocation.symbol), symbol);
            self.merged.sections[index].relocations[number].symbol = symbol;
        }
        Ok(())
    }

    fn take_symbol(&mut self, (layer, at): InLayer) -> usize {
        let object = self.layers[layer];
        let symbol = &object.symbols[at];
        let Some(section) = symbol.section.filter(|_| !symbol.has_lasting_name()) else {
            return self.define(&symbol.name).unwrap_or_else(|| self.leave_undefined(symbol));
        };
        // The symbol is a place within a section, and the section may be a copy of another part's.
        let label = object.sections[section].label.map(|at| &object.symbols[at]);
        let is_taken = self.sections.contains_key(&(layer, section));
        let place = match label.filter(|label| label.has_lasting_name() && !is_taken) {
            Some(label) => {
                let chosen = self.define(&label.name).expect("this layer defines it");
                let chosen = &self.merged.symbols[chosen];
                let value = chosen.value + symbol.value - label.value;
                Symbol { section: chosen.section, ..Symbol::place(0, value) }
            }
            None => Symbol::place(self.take_section((layer, section)), symbol.value),
        };
        let kind = if symbol.kind == elf::STT_TLS { symbol.kind } else { place.kind };
        self.merged.add_symbol(Symbol { kind, ..place })
    }

    fn leave_undefined(&mut self, symbol: &Symbol) -> usize {
        match self.merged.named.get(&symbol.name) {
            Some(known) => *known,
            None => self.merged.add_symbol(symbol.clone()),
        }
    }

    /// An entity with a numbered name cannot be matched across parts. A second copy of it is
    /// harmless only if it never changes, and its address means nothing.
    fn check_identity(&mut self, from: InLayer, relocation: &Relocation) -> Result<(), Conflict> {
        let (layer, from) = from;
        let object = self.layers[layer];
        let Some(at) = object.symbols[relocation.symbol].section else { return Ok(()) };
        let target = &object.sections[at];
        let Some(label) = target.label.map(|at| &object.symbols[at]) else { return Ok(()) };
        let is_own_part = at == from || object.sections[from].is_frame();
        let address_matters = label.name.contains(UNNAMED_TYPE) && !is_call(relocation);
        if label.has_lasting_name() || is_own_part || !(target.is_mutable() || address_matters) {
            return Ok(());
        }
        if *self.owners.entry(without_numbers(&label.name)).or_insert(Some(layer)) != Some(layer) {
            return Err(Conflict::Ambiguous(label.name.to_string()));
        }
        Ok(())
    }

    /// Adds a layer's line tables, if any of its code was taken.
    fn add_debug_sections(&mut self, layer: usize) {
        let object = self.layers[layer];
        let debug = Vec::from_iter(
            (0..object.sections.len()).filter(|at| !object.sections[*at].is_loaded()),
        );
        if debug.is_empty() || !self.sections.keys().any(|(other, _)| *other == layer) {
            return;
        }
        for &at in &debug {
            let index = self.take_section((layer, at));
            self.merged.sections[index].relocations.clear();
        }
        for at in debug {
            let index = self.sections[&(layer, at)];
            for relocation in &object.sections[at].relocations {
                let symbol = &object.symbols[relocation.symbol];
                let taken = symbol.section.and_then(|at| self.sections.get(&(layer, at)));
                if let Some(&section) = taken {
                    let symbol = self.merged.add_symbol(Symbol::place(section, symbol.value));
                    self.merged.sections[index]
                        .relocations
                        .push(Relocation { symbol, ..*relocation });
                } else if let Some(field) = self.merged.sections[index].bytes
                    [relocation.offset as usize..]
                    .first_chunk_mut()
                {
                    *field = TOMBSTONE.to_le_bytes();
                }
            }
        }
    }
}

/// A literal with a NUL inside has a section of its own. Clang has one for equal literals of a unit.
fn is_literal(section: &Section) -> bool {
    section.name.starts_with(".rodata..L.str")
}

fn is_call(relocation: &Relocation) -> bool {
    if cfg!(target_arch = "x86_64") {
        relocation.kind == elf::R_X86_64_PLT32
    } else {
        [elf::R_AARCH64_CALL26, elf::R_AARCH64_JUMP26].contains(&relocation.kind)
    }
}

/// Leaves out each number that the compiler chose, and the length that comes before one.
fn without_numbers(name: &str) -> String {
    let parts = name.split(['.', '$']).map(|part| part.trim_start_matches('_'));
    Vec::from_iter(parts.map(|part| part.trim_matches(|it: char| it.is_ascii_digit()))).concat()
}
