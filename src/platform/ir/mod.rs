//! Reads what a program does when it starts from LLVM's text, which Clang writes the same for every
//! object format.

mod line;
mod vtables;

use std::collections::{HashMap, HashSet};

use self::line::{Global, GlobalKind, mentions};
pub use self::vtables::vtable_that_could_fail_to_link;

/// One step of a program's start or end.
#[derive(Debug)]
pub struct Initializer {
    /// The variables that it names, or else its own name. Another compilation gives it the same.
    pub names: Vec<String>,
    /// False only if it surely changes nothing.
    pub has_effect: bool,
}

#[derive(Default)]
struct Module<'a> {
    bodies: HashMap<&'a str, &'a str>,
    /// Those that have a name of their own, and so are no literal.
    variables: HashSet<&'a str>,
    lists: HashMap<&'a str, &'a str>,
}

/// The compiler's own functions that an initializer may call without changing anything.
const HARMLESS: &[&str] = &["__cxa_guard_", "llvm.invariant.", "llvm.lifetime.", "llvm.expect."];

/// The initializers in the order in which they run: a program's, a thread's, and those at its end.
pub fn initializers(ir: &str) -> Vec<Initializer> {
    let module = Module::read(ir);
    let mut functions = module.listed("llvm.global_ctors");
    functions.extend(module.steps_of("__tls_init"));
    functions.extend(module.listed("llvm.global_dtors"));
    functions.into_iter().map(|function| module.initializer(function)).collect()
}

impl<'a> Module<'a> {
    fn read(ir: &'a str) -> Self {
        let mut module = Self::default();
        let mut rest = ir;
        while let Some((line, after)) = rest.split_once('\n') {
            rest = after;
            let Some(global) = Global::parse(line) else { continue };
            if global.kind == GlobalKind::Function {
                let body;
                (body, rest) = rest.split_once("\n}\n").unwrap_or((rest, ""));
                module.bodies.insert(global.name, body);
            } else if global.name.starts_with("llvm.") {
                module.lists.insert(global.name, global.rest);
            } else if !global.is_private() {
                module.variables.insert(global.name);
            }
        }
        module
    }

    /// The functions of one of LLVM's lists, by priority. One that only calls others gives way to them.
    fn listed(&self, list: &str) -> Vec<&'a str> {
        let entries = self.lists.get(list).into_iter().flat_map(|text| text.split("{ i32 "));
        let entry = |text: &'a str| {
            Some((text.split(',').next()?.parse::<u32>().ok()?, mentions(text).next()?.0))
        };
        let mut entries = Vec::from_iter(entries.filter_map(entry));
        entries.sort_by_key(|(priority, _)| *priority);
        let expanded = |(_, name): (u32, &'a str)| {
            if name.starts_with("_GLOBAL__") { self.steps_of(name) } else { vec![name] }
        };
        entries.into_iter().flat_map(expanded).collect()
    }

    fn steps_of(&self, function: &str) -> Vec<&'a str> {
        let named = self.bodies.get(function).into_iter().flat_map(|body| mentions(body));
        named.map(|(name, _)| name).filter(|name| self.bodies.contains_key(name)).collect()
    }

    fn initializer(&self, function: &'a str) -> Initializer {
        let mut names = vec![function];
        if function.starts_with("__cxx_global_var_init") {
            let is_users = |name: &&str| !name.starts_with("_ZGV") && *name != "__dso_handle";
            let named = mentions(self.bodies.get(function).unwrap_or(&"")).map(|(name, _)| name);
            names = named.filter(|name| self.variables.contains(name)).filter(is_users).collect();
        }
        let names = names.into_iter().map(without_numbers).collect();
        Initializer { names, has_effect: self.has_effect(function) }
    }

    fn has_effect(&self, function: &'a str) -> bool {
        let mut pending = vec![function];
        let mut seen = HashSet::new();
        while let Some(name) = pending.pop() {
            if HARMLESS.iter().any(|start| name.starts_with(start)) || !seen.insert(name) {
                continue;
            }
            match self.bodies.get(name).and_then(|body| callees_if_harmless(body)) {
                Some(callees) => pending.extend(callees),
                None => return true,
            }
        }
        false
    }
}

/// `None` if the function itself writes to more than its own locals and a guard, or calls a pointer.
fn callees_if_harmless(body: &str) -> Option<Vec<&str>> {
    let mut locals = HashSet::new();
    let mut callees = Vec::new();
    for line in body.lines().map(str::trim) {
        let (value, instruction) = line.split_once(" = ").unwrap_or(("", line));
        match instruction.split(' ').next()? {
            "alloca" => _ = locals.insert(value),
            "store" => {
                let target = instruction.split(", align").next()?.rsplit(' ').next()?;
                (locals.contains(target) || instruction.contains("@_ZGV")).then_some(())?;
            }
            "call" | "tail" | "musttail" | "notail" | "invoke" => {
                callees.push(mentions(instruction).find(|(_, after)| after.starts_with('('))?.0);
            }
            "atomicrmw" | "cmpxchg" | "callbr" => return None,
            _ => {}
        }
    }
    Some(callees)
}

/// An unnamed type's number, and the length before it, differ between compilations.
fn without_numbers(name: &str) -> String {
    if !name.contains("$_") {
        return name.to_owned();
    }
    Vec::from_iter(name.split("$_").map(|part| part.trim_matches(|it: char| it.is_ascii_digit())))
        .join("$_")
}
