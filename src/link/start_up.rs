//! Reads what an object does when a program or a thread starts.

use std::collections::HashSet;

use super::object::{Reference, Symbol};
use super::{Object, demangle};

#[derive(Default)]
pub struct StartUp {
    /// The variables that its start-up code touches.
    pub initialized: HashSet<String>,
    /// Whether it has start-up code that a provider's cannot stand in for: a function with the
    /// `constructor` or `destructor` attribute, or a private way to a `thread_local` variable.
    pub is_its_own: bool,
    /// The symbols that each function in its list of initializers refers to. Ordinary variables
    /// share one function, which only calls others. An instantiation has its own.
    initializers: Vec<Vec<usize>>,
}

/// A template's variable whose initializer deals with other things, so that it matters when it runs.
pub fn sensitive_instantiation(object: &Object, below: &[&Object]) -> Option<String> {
    let is_instantiation =
        |name: &&str| !is_guard(name) && !name.starts_with("_ZZ") && demangle(name).contains('<');
    object.start_up.initializers.iter().find_map(|symbols| {
        let own = symbols.iter().filter_map(|at| variable(object, *at)).find(is_instantiation)?;
        has_effects(object, symbols, own, below).then(|| demangle(own))
    })
}

impl StartUp {
    /// `names` are those of the object's sections.
    pub(super) fn of(object: &Object, names: &[&[u8]]) -> Self {
        let references = |prefixes: &'static [&[u8]]| {
            let sections = object.sections.iter().zip(names);
            let named = sections.filter(|(_, name)| prefixes.iter().any(|it| name.starts_with(it)));
            named.flat_map(|(section, _)| &section.references)
        };
        let has_constructor = references(&[b".init_array", b".fini_array", b".ctors", b".dtors"])
            .map(|entry| object.symbols[entry.symbol].section)
            .any(|section| section.is_none_or(|at| !names[at].starts_with(b".text.startup")));
        let sets_up_threads =
            |it: &Symbol| it.name.starts_with("_ZTW") || it.name.starts_with("_ZTH");
        let variables =
            references(&[b".text.startup"]).filter_map(|it| variable(object, it.symbol));
        let entries = references(&[b".init_array"]).filter_map(|entry| body(object, entry));
        Self {
            initialized: variables.map(str::to_owned).collect(),
            is_its_own: has_constructor || object.symbols.iter().any(sets_up_threads),
            initializers: entries.collect(),
        }
    }
}

fn variable(object: &Object, symbol: usize) -> Option<&str> {
    let symbol = &object.symbols[symbol];
    let section = &object.sections[symbol.section?];
    section.is_mutable.then(|| section.private_name.as_deref().unwrap_or(&symbol.name))
}

/// What the function that `entry` points to refers to. It may share its section with others.
fn body(object: &Object, entry: &Reference) -> Option<Vec<usize>> {
    let target = &object.symbols[entry.symbol];
    let start = target.extent.start.wrapping_add_signed(entry.addend);
    let is_there =
        |it: &&Symbol| it.is_function && it.section == target.section && it.extent.start == start;
    let function = object.symbols.iter().find(is_there)?;
    let references = object.sections[target.section?].references.iter();
    Some(references.filter(|it| function.extent.contains(&it.offset)).map(|it| it.symbol).collect())
}

/// Whether code that refers to `symbols` can reach anything that changes, other than `own`.
fn has_effects(object: &Object, symbols: &[usize], own: &str, below: &[&Object]) -> bool {
    let mut pending: Vec<_> = symbols.iter().map(|symbol| (object, *symbol)).collect();
    let mut reached = HashSet::new();
    while let Some((object, at)) = pending.pop() {
        let symbol = &object.symbols[at];
        let name = variable(object, at).unwrap_or(&symbol.name);
        if name == own || is_guard(name) {
            continue;
        }
        let in_layer = || below.iter().find_map(|layer| Some((*layer, *layer.exported.get(name)?)));
        let place = symbol.section.map(|at| (object, at)).or_else(in_layer);
        let Some((object, at)) = place.filter(|(object, at)| !object.sections[*at].is_mutable)
        else {
            return true;
        };
        if reached.insert((std::ptr::from_ref(object), at)) {
            pending.extend(object.sections[at].references.iter().map(|it| (object, it.symbol)));
        }
    }
    false
}

fn is_guard(name: &str) -> bool {
    name.starts_with("_ZGV") || name.starts_with("__cxa_guard")
}
