//! A unit that defines a class's key function emits the class's vtable, even if nothing uses it. An
//! importer of that text emits the vtable only if it is used, and so could miss a link error.

use std::collections::{BTreeMap, HashSet};

use super::line::mentions;

/// How the names start that the compiler or the C++ runtime always defines.
const RUNTIME: &[&str] = &[
    "llvm.",
    "__cxa_",
    "__gxx_personality",
    "_Unwind_",
    "_ZTVN10__cxxabiv1",
    "_ZdlPv",
    "_ZNSt9exception",
    "_ZNKSt9exception",
    "_ZTISt9exception",
];

/// The linkages of what a unit emits only when it is used, or does not define.
const UNFORCED_LINKAGES: &[&str] =
    &["available_externally", "linkonce", "weak", "internal", "private"];

struct Definition<'a> {
    is_always_emitted: bool,
    is_function: bool,
    /// Its body or its initial value.
    text: &'a str,
}

/// A vtable that needs an undefined symbol which nothing else in the unit needs.
pub fn vtable_that_could_fail_to_link(ir: &str) -> Option<&str> {
    let definitions = definitions(ir);
    let forced = || definitions.iter().filter(|(_, it)| it.is_always_emitted);
    let mut reached = HashSet::new();
    for (name, _) in forced().filter(|(name, it)| it.is_function || **name == "llvm.global_ctors") {
        newly_reached(name, &definitions, &mut reached);
    }
    let could_be_missing = |name: &&str| {
        !definitions.contains_key(name) && !RUNTIME.iter().any(|start| name.starts_with(start))
    };
    let mut vtables = forced().map(|(name, _)| *name).filter(|name| name.starts_with("_ZTV"));
    vtables
        .find(|name| newly_reached(name, &definitions, &mut reached).iter().any(could_be_missing))
}

fn definitions(ir: &str) -> BTreeMap<&str, Definition<'_>> {
    let mut found = BTreeMap::new();
    let mut rest = ir;
    while let Some((line, after)) = rest.split_once('\n') {
        let is_function = line.starts_with("define ");
        let length =
            if is_function { rest.find("\n}\n").unwrap_or(rest.len()) } else { line.len() };
        let text = &rest[..length];
        rest = if is_function { &rest[length..] } else { after };
        if !is_function && !line.starts_with('@') {
            continue;
        }
        let Some((name, after_name)) = mentions(line).next() else { continue };
        let linkage = line.strip_prefix("define ").unwrap_or(after_name.trim_start_matches(" = "));
        if !linkage.starts_with("extern") {
            let is_always_emitted = !UNFORCED_LINKAGES.iter().any(|it| linkage.starts_with(it));
            found.insert(name, Definition { is_always_emitted, is_function, text });
        }
    }
    found
}

/// Adds all that `root` reaches to `reached`, and returns the names that were not there.
fn newly_reached<'a>(
    root: &'a str,
    definitions: &BTreeMap<&'a str, Definition<'a>>,
    reached: &mut HashSet<&'a str>,
) -> Vec<&'a str> {
    let (mut pending, mut new) = (vec![root], Vec::new());
    while let Some(name) = pending.pop() {
        if reached.insert(name) {
            new.push(name);
            let text = definitions.get(name).map_or("", |it| it.text);
            pending.extend(mentions(text).map(|(name, _)| name));
        }
    }
    new
}
