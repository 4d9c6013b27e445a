//! Decides whether a provider may call code that was compiled in the layers.
//!
//! In a plain program the headers and the provider are one object. Here they are several, which is
//! only the same if the code that the provider can reach has all that it needs, and holds no second
//! copy of anything whose identity matters.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::start_up::is_initialized_on_use;
use super::{Clash, priming};
use crate::platform::{Object, Relocation, Symbol};
use crate::util::guard::Guard;
use crate::util::lex;

/// How they are mangled.
const UNNAMED_TYPE: &str = "$_";
const UNNAMED_NAMESPACE: &str = "12_GLOBAL__N_1";

/// A provider and all that it could be loaded with.
pub struct Linkage<'a> {
    pub provider: &'a Object,
    /// Each layer's compiled code, if it has any.
    pub layers: &'a [Option<&'a Object>],
    /// What the support libraries need.
    pub wanted: &'a [String],
    /// Whether the support libraries or the runtime define a name.
    pub is_outside: &'a dyn Fn(&str) -> bool,
    /// The [`stem`] of each string whose address matters.
    pub literals: &'a [&'a str],
    /// Whether the address of a function's name matters too.
    pub exposes_function_names: bool,
}

/// A layer whose code this provider must not use, and why.
#[derive(Debug, PartialEq, Eq)]
pub struct Conflict {
    pub layer: usize,
    pub clash: Clash,
}

/// A section of a layer's object.
#[derive(Clone, Copy)]
struct Place<'a> {
    layer: usize,
    object: &'a Object,
    section: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Provider,
    Layer(usize),
}

/// Follows references from the provider through the layers.
struct Walk<'a> {
    linkage: &'a Linkage<'a>,
    /// Who was first seen to have each private name, as [`without_numbers`] gives it.
    owners: HashMap<String, Owner>,
    pending: Vec<Place<'a>>,
}

impl<'a> Linkage<'a> {
    /// The layers to load, in order.
    pub fn layers_needed(&'a self) -> Result<Vec<usize>, Conflict> {
        let needed = self.with_their_definers(Walk::new(self).reached_layers()?);
        if Guard::OwnStrings.is_on() {
            self.check_strings(&needed)?;
        }
        Ok(needed.into_iter().collect())
    }

    fn each_layer(&self) -> impl Iterator<Item = (usize, &'a Object)> {
        self.layers.iter().enumerate().filter_map(|(at, object)| Some((at, (*object)?)))
    }

    fn definitions(&self, name: &str) -> impl Iterator<Item = Place<'a>> {
        self.each_layer().filter_map(move |(layer, object)| {
            Some(Place { layer, object, section: object.section_exporting(name)? })
        })
    }

    /// Other libraries may bind to any function of a loaded layer, so it brings along every layer
    /// that defines anything it mentions.
    fn with_their_definers(&self, reached: BTreeSet<usize>) -> BTreeSet<usize> {
        let mut needed = BTreeSet::new();
        let mut pending = Vec::from_iter(reached);
        while let Some(layer) = pending.pop() {
            if !needed.insert(layer) {
                continue;
            }
            for symbol in self.layers[layer].iter().flat_map(|object| object.needs()) {
                pending.extend(self.definitions(&symbol.name).map(|place| place.layer));
            }
        }
        needed
    }

    /// Clang folds a constant pointer into its users, so each object has its own copy of the string.
    fn check_strings(&self, needed: &BTreeSet<usize>) -> Result<(), Conflict> {
        let watched = |object: &'a Object| -> BTreeSet<&'a String> {
            object.literals.iter().filter(|text| self.address_matters(text)).collect()
        };
        let mut seen = watched(self.provider);
        for (layer, object) in self.each_layer().filter(|(layer, _)| needed.contains(layer)) {
            for text in watched(object) {
                if !seen.insert(text) {
                    return Err(Conflict { layer, clash: Clash::OwnString { text: text.clone() } });
                }
            }
        }
        Ok(())
    }

    fn address_matters(&self, text: &str) -> bool {
        let could_name_function = text.contains('(') || lex::is_qualified_name(text);
        if self.exposes_function_names && could_name_function {
            return true;
        }
        self.literals.iter().any(|start| match start.is_empty() {
            true => stem(text).is_empty(),
            false => text.starts_with(start),
        })
    }
}

impl<'a> Walk<'a> {
    fn new(linkage: &'a Linkage<'a>) -> Self {
        let symbols = linkage.provider.symbols.iter();
        let private = symbols.filter(|symbol| symbol.is_private && symbol.section.is_some());
        let owners =
            private.map(|symbol| (without_numbers(&symbol.name), Owner::Provider)).collect();
        Self { linkage, owners, pending: Vec::new() }
    }

    fn reached_layers(mut self) -> Result<BTreeSet<usize>, Conflict> {
        self.start()?;
        let mut reached = HashSet::new();
        while let Some(place) = self.pending.pop() {
            if reached.insert((place.layer, place.section)) {
                for reference in &place.object.sections[place.section].references {
                    self.follow(place, reference)?;
                }
            }
        }
        Ok(reached.into_iter().map(|(layer, _)| layer).collect())
    }

    fn start(&mut self) -> Result<(), Conflict> {
        let Linkage { provider, wanted, is_outside, .. } = *self.linkage;
        for symbol in provider.needs() {
            if symbol.is_private {
                self.check_not_hidden(&symbol.name)?;
            }
            self.bind(&symbol.name)?;
        }
        // A plain program has every ordinary function, whether or not it is used.
        let is_a_layers =
            |name: &&str| !provider.exports(name) && !name.contains(priming::NAMESPACE);
        for (_, object) in self.linkage.each_layer().filter(|_| Guard::OrdinaryFunctions.is_on()) {
            for name in object.ordinary_functions().filter(is_a_layers) {
                self.bind(name)?;
            }
        }
        // In a plain program, only what the provider itself uses is there for a library to find.
        for name in wanted.iter().filter(|name| !provider.exports(name) && !is_outside(name)) {
            if let Some(place) = self.linkage.definitions(name).next() {
                return Err(place.conflict(Clash::OnlyInLayer { symbol: name.clone() }));
            }
        }
        Ok(())
    }

    /// A hidden name cannot be bound across objects, so no layer may be the one to define it.
    fn check_not_hidden(&self, name: &str) -> Result<(), Conflict> {
        for (layer, object) in self.linkage.each_layer() {
            if object.symbols.iter().any(|it| it.section.is_some() && it.name == name) {
                return Err(Conflict { layer, clash: Clash::Hides { symbol: name.to_owned() } });
            }
        }
        Ok(())
    }

    /// Goes on to each layer's definition of a public name, and says whether there is one.
    fn bind(&mut self, name: &str) -> Result<bool, Conflict> {
        let mut is_defined = false;
        for place in self.linkage.definitions(name) {
            // A layer's initializers never run.
            let is_skipped = place.object.initializes(name) && !is_initialized_on_use(name);
            if Guard::SkippedInitializers.is_on() && is_skipped {
                return Err(place.conflict(Clash::SkipsInitializer { symbol: name.to_owned() }));
            }
            self.pending.push(place);
            is_defined = true;
        }
        Ok(is_defined)
    }

    fn follow(&mut self, from: Place<'a>, reference: &Relocation) -> Result<(), Conflict> {
        let symbol = &from.object.symbols[reference.symbol];
        match symbol.section {
            Some(section) if symbol.is_private => self.follow_private(from, section, reference),
            None if !symbol.is_needed => Ok(()),
            _ => self.follow_public(from, symbol),
        }
    }

    /// A second copy is harmless only if it never changes, and no one else can compare addresses.
    fn follow_private(
        &mut self,
        from: Place<'a>,
        section: usize,
        reference: &Relocation,
    ) -> Result<(), Conflict> {
        let target = &from.object.sections[section];
        let name = target.private_name.as_deref();
        let address_escapes = !(target.is_code() && reference.is_call) && section != from.section;
        let is_harmless = if target.is_mutable() {
            self.has_only_copy(Place { section, ..from })
        } else {
            let may_have_twin =
                |name| describes_incomplete_type(name) || !self.claim(name, from.layer);
            !address_escapes || !name.is_some_and(may_have_twin)
        };
        if Guard::OwnCopies.is_on() && !is_harmless {
            return Err(from.conflict(Clash::OwnCopy { symbol: name.map(str::to_owned) }));
        }
        self.pending.push(Place { section, ..from });
        Ok(())
    }

    /// Whether a layer's private variable can stand for the program's. Nothing here is optimized, so
    /// any other object that used the variable would have one of the same name.
    fn has_only_copy(&mut self, Place { layer, object, section }: Place<'a>) -> bool {
        let Some(name) = object.sections[section].private_name.as_deref() else { return false };
        let is_mangled = name.starts_with("_Z") && !name.contains('.');
        let is_alone = object.sections[section].private_names == 1;
        is_mangled && is_alone && !object.initializes(name) && self.claim(name, layer)
    }

    fn follow_public(&mut self, from: Place<'a>, symbol: &Symbol) -> Result<(), Conflict> {
        let name = &symbol.name;
        if symbol.is_private {
            return Err(from.conflict(Clash::NeedsHidden { symbol: name.clone() }));
        }
        if self.linkage.provider.exports(name) {
            return Ok(());
        }
        if self.owners.get(name.as_str()) == Some(&Owner::Provider) {
            return Err(from.conflict(Clash::NeedsPrivate { symbol: name.clone() }));
        }
        // Even a weak one counts: the linker may define it in each object apart, as it does `__start_x`.
        if self.bind(name)? || (self.linkage.is_outside)(name) || !Guard::UnmetNeeds.is_on() {
            return Ok(());
        }
        Err(from.conflict(Clash::NeedsUndefined { symbol: name.clone() }))
    }

    /// Makes a layer the owner of a private name, unless the name has another.
    fn claim(&mut self, name: &str, layer: usize) -> bool {
        *self.owners.entry(without_numbers(name)).or_insert(Owner::Layer(layer))
            == Owner::Layer(layer)
    }
}

impl Place<'_> {
    fn conflict(self, clash: Clash) -> Conflict {
        Conflict { layer: self.layer, clash }
    }
}

/// An unnamed type is numbered afresh in each object. This leaves out its number, and the length
/// that comes before that, so that all names of one thing are equal.
fn without_numbers(mangled: &str) -> String {
    if !mangled.contains(UNNAMED_TYPE) {
        return mangled.to_owned();
    }
    let parts =
        mangled.split(UNNAMED_TYPE).map(|part| part.trim_matches(|it: char| it.is_ascii_digit()));
    Vec::from_iter(parts).join(UNNAMED_TYPE)
}

/// The description of a type that has a public name is private only where the type is incomplete.
/// Another object may then have a public one.
fn describes_incomplete_type(private: &str) -> bool {
    private.starts_with("_ZTI")
        && !private.contains(UNNAMED_TYPE)
        && !private.contains(UNNAMED_NAMESPACE)
}

/// The start of a string, as far as it is sure to look the same in source and in an object.
pub fn stem(text: &str) -> &str {
    let ends = |letter: char| !(' '..='~').contains(&letter) || "\\\"'?()".contains(letter);
    text.split(ends).next().unwrap_or_default()
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::platform::{Role, Section};

    /// An object from lines such as `inline f: g n`: a kind, a name, and the names that it uses.
    pub fn object(lines: &[&str]) -> Object {
        let mut sections = Vec::new();
        let mut symbols = Vec::new();
        for line in lines {
            let mut words = line.split([' ', ':']);
            let kind = words.next().unwrap();
            let name = words.next().unwrap().to_owned();
            let is_private = kind.starts_with("static");
            let role = match kind {
                "static-variable" | "variable" => Role::Variable,
                "static-constant" => Role::Constant,
                "start-up" => Role::StartUpCode,
                _ => Role::Code,
            };
            let private_name = is_private.then(|| name.clone());
            symbols.push(Symbol {
                name,
                section: Some(sections.len()),
                is_private,
                is_weak: kind == "inline",
                is_function: role == Role::Code,
                ..Symbol::default()
            });
            sections.push(Section {
                role,
                private_name,
                private_names: is_private.into(),
                ..Section::default()
            });
        }
        for (line, section) in lines.iter().zip(&mut sections) {
            for name in line.split(':').skip(1).flat_map(str::split_whitespace) {
                let symbol = symbols.iter().position(|it| it.name == name).unwrap_or(symbols.len());
                if symbol == symbols.len() {
                    symbols.push(Symbol {
                        name: name.into(),
                        is_needed: true,
                        ..Symbol::default()
                    });
                }
                section.references.push(Relocation { symbol, is_call: true, ..Default::default() });
            }
        }
        Object::new(sections, symbols, HashSet::new())
    }

    fn needed(provider: &[&str], layers: &[&[&str]]) -> Result<Vec<usize>, Conflict> {
        let objects: Vec<_> = layers.iter().map(|lines| object(lines)).collect();
        Linkage {
            provider: &object(provider),
            layers: &Vec::from_iter(objects.iter().map(Some)),
            wanted: &[],
            is_outside: &|name| name == "puts",
            literals: &[],
            exposes_function_names: false,
        }
        .layers_needed()
    }

    fn conflict(layer: usize, clash: Clash) -> Result<Vec<usize>, Conflict> {
        Err(Conflict { layer, clash })
    }

    #[test]
    fn only_the_layers_that_are_reached_are_loaded() {
        let layers: &[&[&str]] = &[&["inline a: puts"], &["inline b"], &["inline c: a"]];
        assert_eq!(needed(&["function main: c"], layers), Ok(vec![0, 2]));
        assert_eq!(needed(&["function main: puts"], layers), Ok(vec![]));
    }

    #[test]
    fn a_static_variable_conflicts_only_if_it_is_reached_and_has_a_twin() {
        let layer: &[&str] = &["inline bump: _ZL1n", "inline pure", "static-variable _ZL1n"];
        let with_twin = |main| needed(&[main, "static-variable _ZL1n"], &[layer]);
        assert_eq!(needed(&["function main: bump"], &[layer]), Ok(vec![0]));
        assert_eq!(with_twin("function main: pure _ZL1n"), Ok(vec![0]));
        let own_copy = conflict(0, Clash::OwnCopy { symbol: Some("_ZL1n".into()) });
        assert_eq!(with_twin("function main: bump _ZL1n"), own_copy);
        let initialized = [layer, &["start-up init: _ZL1n"]].concat();
        assert_eq!(needed(&["function main: bump"], &[&initialized]), own_copy);
    }

    #[test]
    fn an_unnamed_type_has_a_twin_whatever_its_number() {
        let layer: &[&str] = &["inline catch: _ZTI3$_0", "static-constant _ZTI3$_0"];
        assert_eq!(needed(&["function main: catch"], &[layer]), Ok(vec![0]));
        assert!(needed(&["function main: catch", "static-constant _ZTI4$_12"], &[layer]).is_err());
    }

    #[test]
    fn an_ordinary_function_is_always_reached() {
        let undefined = conflict(0, Clash::NeedsUndefined { symbol: "hook".into() });
        assert_eq!(needed(&["function main"], &[&["function f: hook"]]), undefined);
        assert_eq!(needed(&["function main"], &[&["function f: puts"]]), Ok(vec![0]));
    }

    #[test]
    fn a_static_constant_conflicts_only_if_the_provider_has_it_too() {
        let layer: &[&str] = &["inline get: tag", "static-constant tag"];
        assert_eq!(needed(&["function main: get"], &[layer]), Ok(vec![0]));
        let own_copy = conflict(0, Clash::OwnCopy { symbol: Some("tag".into()) });
        assert_eq!(needed(&["function main: get tag", "static-constant tag"], &[layer]), own_copy);
    }

    #[test]
    fn what_a_layer_needs_must_be_there_for_it() {
        let layer: &[&str] = &["inline f: hook"];
        let symbol = || "hook".to_owned();
        assert_eq!(needed(&["function main: f", "function hook"], &[layer]), Ok(vec![0]));
        let undefined = conflict(0, Clash::NeedsUndefined { symbol: symbol() });
        assert_eq!(needed(&["function main: f"], &[layer]), undefined);
        let private = conflict(0, Clash::NeedsPrivate { symbol: symbol() });
        assert_eq!(needed(&["function main: f", "static-function hook"], &[layer]), private);
    }

    #[test]
    fn a_variable_with_an_initializer_must_be_the_providers() {
        let layer: &[&str] = &["inline f: v", "variable v", "start-up init: v"];
        assert_eq!(needed(&["function main: f", "variable v"], &[layer]), Ok(vec![0]));
        let skipped = conflict(0, Clash::SkipsInitializer { symbol: "v".into() });
        assert_eq!(needed(&["function main: f"], &[layer]), skipped);
    }
}
