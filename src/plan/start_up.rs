//! Rules about what an object does when a program or a thread starts.

use std::collections::HashSet;

use crate::platform::{Object, Relocation, Role, Symbol};
use crate::util::text::demangle;

/// Whether it has start-up code that a provider's cannot stand in for: a function with the
/// `constructor` or `destructor` attribute, or a private way to a `thread_local` variable.
pub fn is_its_own(object: &Object) -> bool {
    let sets_up_threads = |it: &Symbol| it.name.starts_with("_ZTW") || it.name.starts_with("_ZTH");
    let mut entries =
        object.references_from(Role::Initializers).chain(object.references_from(Role::Hooks));
    !entries.all(|entry| is_the_compilers(object, entry))
        || object.symbols.iter().any(sets_up_threads)
}

pub fn has_constructor_function(object: &Object) -> bool {
    object.references_from(Role::Initializers).any(|entry| !is_the_compilers(object, entry))
}

fn is_the_compilers(object: &Object, entry: &Relocation) -> bool {
    let section = object.symbols[entry.symbol].section;
    section.is_some_and(|at| object.sections[at].role == Role::StartUpCode)
}

/// A template's variable whose initializer deals with other things, so that it matters when it runs.
///
/// Ordinary variables share one initializer, which only calls others. An instantiation has its own.
pub fn sensitive_instantiation(object: &Object, below: &[&Object]) -> Option<String> {
    object.references_from(Role::Initializers).find_map(|entry| {
        let symbols = symbols_used_by(object, entry)?;
        let mut variables = symbols.iter().filter_map(|at| object.variable(*at));
        let own = variables.find(|name| is_instantiation(name))?;
        has_effects(object, &symbols, own, below).then(|| demangle(own))
    })
}

/// Whether a name is that of a function's static variable, or its guard. Its function initializes it.
pub fn is_initialized_on_use(name: &str) -> bool {
    name.starts_with("_ZZ") || name.starts_with("_ZGVZ")
}

fn is_instantiation(name: &str) -> bool {
    !is_guard(name) && !is_initialized_on_use(name) && demangle(name).contains('<')
}

fn is_guard(name: &str) -> bool {
    name.starts_with("_ZGV") || name.starts_with("__cxa_guard")
}

/// What the function that `entry` points to refers to. It may share its section with others.
fn symbols_used_by(object: &Object, entry: &Relocation) -> Option<Vec<usize>> {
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
        let name = object.variable(at).unwrap_or(&symbol.name);
        if name == own || is_guard(name) {
            continue;
        }
        let in_layer = || below.iter().find_map(|it| Some((*it, it.section_exporting(name)?)));
        let Some((object, at)) = symbol.section.map(|at| (object, at)).or_else(in_layer) else {
            return true;
        };
        if object.sections[at].is_mutable() {
            return true;
        }
        if reached.insert((std::ptr::from_ref(object), at)) {
            pending.extend(object.sections[at].references.iter().map(|it| (object, it.symbol)));
        }
    }
    false
}
