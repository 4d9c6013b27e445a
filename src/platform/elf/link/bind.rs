//! Finds the definition of each name, and checks that a program would find the same one.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::{Link, NeedsExecutable, SharedLibrary};
use crate::platform::elf::object::Symbol;
use crate::util::guard::Guard;

#[derive(Default)]
pub struct Bindings<'a> {
    /// The object and the symbol that define each global name.
    pub defined: HashMap<&'a str, (usize, &'a Symbol)>,
    pub imports: Vec<Import<'a>>,
    pub import_numbers: HashMap<&'a str, usize>,
}

pub struct Import<'a> {
    pub symbol: &'a Symbol,
    /// The library and the version to ask for, if the name has several.
    pub version: Option<(&'a str, &'a str)>,
}

/// The linker defines the first in each image. No code that we accept refers to the second.
pub const DSO_HANDLE: &str = "__dso_handle";
const OFFSET_TABLE: &str = "_GLOBAL_OFFSET_TABLE_";

/// Older linkers export these from every library.
const BOUNDS: &[&str] = &["_init", "_fini", "_end", "_edata", "__bss_start"];

/// How the global `operator new` and `operator delete` are mangled.
const ALLOCATION_OPERATORS: &[&str] = &["_Znw", "_Zna", "_Zdl", "_Zda"];

/// What they give depends on which program is running, or on what it did before the entry.
const INSPECTORS: &[&str] = &[
    "__progname",
    "__progname_full",
    "dl_iterate_phdr",
    "dladdr",
    "dladdr1",
    "dlinfo",
    "dlopen",
    "dlsym",
    "dlvsym",
    "getauxval",
    "mallinfo",
    "mallinfo2",
    "program_invocation_name",
    "program_invocation_short_name",
];

impl<'a> Bindings<'a> {
    pub fn of(link: &Link<'a>) -> Result<Self, NeedsExecutable> {
        let mut bindings = Self::default();
        for (at, object) in link.objects.iter().enumerate() {
            for symbol in object.global_definitions() {
                bindings.define(at, symbol)?;
                let is_mutable = symbol.section.is_some_and(|at| object.sections[at].is_mutable());
                let is_copy = symbol.is_weak() && !is_mutable && is_inline_code(&symbol.name);
                if !is_copy && !symbol.is_hidden {
                    check_not_in_runtime(link, &symbol.name)?;
                }
            }
        }
        for symbol in link.objects.iter().flat_map(|object| &object.symbols) {
            if !symbol.is_local() && !bindings.defined.contains_key(&*symbol.name) {
                bindings.import(link, symbol)?;
            }
        }
        for library in link.support {
            bindings.check_support_library(link, library)?;
        }
        Ok(bindings)
    }

    /// The first strong definition wins, or else the first weak one.
    fn define(&mut self, object: usize, symbol: &'a Symbol) -> Result<(), NeedsExecutable> {
        match self.defined.entry(&symbol.name) {
            Entry::Vacant(place) => _ = place.insert((object, symbol)),
            Entry::Occupied(_) if symbol.is_weak() => {}
            Entry::Occupied(mut first) if first.get().1.is_weak() => {
                _ = first.insert((object, symbol))
            }
            Entry::Occupied(_) => return Err(NeedsExecutable::Unresolved(symbol.name.to_string())),
        }
        Ok(())
    }

    fn import(&mut self, link: &Link<'a>, symbol: &'a Symbol) -> Result<(), NeedsExecutable> {
        let name = &*symbol.name;
        if [DSO_HANDLE, OFFSET_TABLE].contains(&name) {
            return Ok(());
        }
        if INSPECTORS.contains(&name) {
            return Err(NeedsExecutable::InspectsProcess(name.to_owned()));
        }
        let library = exporter(link, name).filter(|_| !symbol.is_hidden);
        // The linker and the start files define names such as `_end`, but no mangled one.
        let is_null = symbol.is_weak() && (name.starts_with("_Z") || !name.starts_with('_'));
        if library.is_none() && !is_null {
            return Err(NeedsExecutable::Unresolved(name.to_owned()));
        }
        if let Entry::Vacant(number) = self.import_numbers.entry(name) {
            number.insert(self.imports.len());
            let version =
                library.and_then(|it| Some((&*it.name, &**it.symbols.versions.get(name)?)));
            self.imports.push(Import { symbol, version });
        }
        Ok(())
    }

    fn check_support_library(
        &self,
        link: &Link<'_>,
        SharedLibrary { name, symbols }: &SharedLibrary,
    ) -> Result<(), NeedsExecutable> {
        let own =
            symbols.exported.iter().filter(|it| !is_inline_code(it) && !BOUNDS.contains(&&***it));
        for name in own {
            check_not_in_runtime(link, name)?;
        }
        let starts_thread =
            |name: &String| name == "pthread_create" || name.contains("_M_start_thread");
        if symbols.has_initializers && symbols.undefined.iter().any(starts_thread) {
            return Err(NeedsExecutable::StartsThreads(name.clone()));
        }
        // A linker refuses a library that lacks a name, unless one of its own dependencies has it.
        let is_runtime = |needed: &String| link.runtime.iter().any(|it| it.name == *needed);
        let is_missing =
            |name: &&String| !self.defined.contains_key(&***name) && exporter(link, name).is_none();
        match symbols.undefined.iter().find(is_missing) {
            Some(name) if symbols.needed_libraries.iter().all(is_runtime) => {
                Err(NeedsExecutable::Unresolved(name.clone()))
            }
            _ => Ok(()),
        }
    }
}

fn exporter<'a>(link: &Link<'a>, name: &str) -> Option<&'a SharedLibrary> {
    link.support.iter().chain(link.runtime).find(|it| it.symbols.exported.contains(name))
}

/// In a program, the runtime's own references to the name would come to the new definition.
fn check_not_in_runtime(link: &Link<'_>, name: &str) -> Result<(), NeedsExecutable> {
    let is_in_runtime = link.runtime.iter().any(|it| it.symbols.exported.contains(name));
    if is_in_runtime && Guard::RuntimeNames.is_on() {
        return Err(NeedsExecutable::ReplacesRuntime(name.to_owned()));
    }
    Ok(())
}

/// Whether the runtime's definition of a name, if it has one, comes from the same header.
fn is_inline_code(name: &str) -> bool {
    name.starts_with("_Z") && !ALLOCATION_OPERATORS.iter().any(|it| name.starts_with(it))
}
