//! Plans a context as a chain of modules, one per header, each importing the one before.
//!
//! A chain keeps the order of includes, lets contexts that start alike share their first layers,
//! and never rebuilds a layer for an edit above it. The first header that cannot be a module ends
//! the chain: it and all that follow are included as text.

mod layer;
mod leaks;
mod outline;
pub mod prime;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

pub use self::layer::{CODE_LIBRARY, Layer, MODULE, Module};
use crate::clang::{Clang, Unit, diagnostics, words};
use crate::lex;
use crate::link::Object;
use crate::resolve::Header;
use crate::store::{Bucket, Held, Key, Origin};
use crate::wire::{CacheMode, Code, Diagnostic, Fallible};

pub type Entry = Arc<Held<Layer>>;

#[derive(Clone, Default)]
pub struct Chain {
    /// Every header, whichever way it arrives.
    pub headers: Vec<Header>,
    /// The layers that are modules, lowest first.
    pub modules: Vec<Entry>,
    /// The entries of the headers that turned out empty, or ended the chain.
    others: Vec<Entry>,
    /// The headers that follow the modules as text.
    pub tail: Vec<Header>,
    /// Why the chain has ended, if it has.
    pub ending: Option<String>,
    /// How many of the modules may hold compiled code.
    code_limit: usize,
}

impl Chain {
    /// The chain for a context's own headers.
    pub fn plan(clang: &Clang<'_>, code_limit: usize) -> Fallible<Self> {
        let forces_text = |option: &str| option == "-include" || option == "-imacros";
        let ending = if clang.context.textual {
            Some("the request asks for the clang-textual backend")
        } else if !clang.toolchain.traceable {
            Some("this Clang is linked statically, so what it reads cannot be recorded or cached")
        } else if clang.shipped_headers.contains('=') {
            Some("the cache's path has a `=`, which Clang cannot take in the path of a module")
        } else {
            let forced = clang.toolchain.has_option(forces_text);
            forced.then_some("-imacros, or -include in a config file, acts before any module could")
        };
        let code_limit = if can_share_code(clang) { code_limit } else { 0 };
        let mut chain = Self { ending: ending.map(str::to_owned), code_limit, ..Self::default() };
        for header in &clang.context.headers {
            if !chain.extend(clang, header)? {
                chain.headers.push(header.clone());
                chain.tail.push(header.clone());
            }
        }
        Ok(chain)
    }

    /// The reference: no modules at all.
    pub fn textual(clang: &Clang<'_>, reason: String) -> Self {
        let headers = clang.context.headers.clone();
        Self { tail: headers.clone(), headers, ending: Some(reason), ..Self::default() }
    }

    /// Adds a header as a layer, unless the chain has ended or ends at it.
    pub fn extend(&mut self, clang: &Clang<'_>, header: &Header) -> Fallible<bool> {
        if self.ending.is_some() {
            return Ok(false);
        }
        let with_code = self.modules.len() < self.code_limit;
        let key = (self.key(clang, Bucket::Layers, format!("the layer {header}")))
            .with("header", header)
            .with("compiled code", with_code)
            .in_lineage(format!(
                "{}: layer {} {header} {with_code}",
                clang.context.home,
                self.headers.len()
            ));
        let entry = clang.session.get(&key, |stage| {
            let text = format!("#include {header}");
            layer::build(&mut layer::Builder { clang, below: self, stage, text }, header, with_code)
        })?;
        let entry = counted(clang, entry);
        let reason = match &entry.value {
            _ if !entry.is_stored() => Some("it keeps changing while it is compiled"),
            Layer::Text(reason) => Some(reason.as_str()),
            _ => None,
        };
        self.ending = reason
            .map(|why| format!("{header} and any headers after it are included as text: {why}"));
        if reason.is_none() {
            self.headers.push(header.clone());
        }
        let is_module = reason.is_none() && matches!(entry.value, Layer::Module(_));
        if is_module { &mut self.modules } else { &mut self.others }.push(entry);
        Ok(self.ending.is_none())
    }

    /// The start of the key of anything that is built on this chain.
    pub fn key(&self, clang: &Clang<'_>, bucket: Bucket, subject: impl Into<String>) -> Key {
        let shipped =
            Path::new(clang.shipped_headers).parent().and_then(Path::file_name).unwrap_or_default();
        (clang.key(bucket, subject).with("copy of the cosmo headers", shipped.display()))
            .with_each("layer below", self.modules.last().map(|top| &top.id))
            .with_each("header as text", &self.tail)
    }

    /// What brings the context into a translation unit.
    pub fn prelude(&self) -> String {
        let includes = self.tail.iter().map(|header| format!("#include {header}\n"));
        std::iter::once(self.import()).chain(includes).collect()
    }

    /// The options for a unit that starts with the [`prelude`](Self::prelude).
    pub fn options(&self) -> Vec<String> {
        if self.modules.is_empty() { Vec::new() } else { self.module_options() }
    }

    /// Clang's diagnostics for the headers alone.
    pub fn check(&self, clang: &Clang<'_>, key_id: &str) -> Fallible<Held<Vec<Diagnostic>>> {
        let key = self.key(clang, Bucket::Contexts, "the context").with("context key", key_id);
        let key = key.in_lineage(format!("{}: context {:?}", clang.context.home, self.headers));
        clang.session.get(&key, |stage| {
            if self.tail.is_empty() {
                return Ok(self.warnings());
            }
            let compile = |chain: &Chain, stage: &mut _| {
                let prelude = chain.prelude();
                let unit = Unit {
                    own_header: "",
                    prelude: &prelude,
                    source: "",
                    directory: Path::new("/"),
                };
                let output = clang.compile(
                    stage,
                    &unit,
                    &[chain.options(), words(&["-fsyntax-only"])].concat(),
                )?;
                let said = diagnostics::read(clang, &output, Code::ContextCompileFailed, None);
                Fallible::Ok((output.status.success(), [chain.warnings(), said].concat()))
            };
            match compile(self, stage)? {
                (false, _) if !self.modules.is_empty() => {
                    Ok(compile(&Self::textual(clang, String::new()), stage)?.1)
                }
                (_, said) => Ok(said),
            }
        })
    }

    pub fn mode(&self) -> CacheMode {
        if self.modules.is_empty() && self.ending.is_some() {
            CacheMode::Textual
        } else {
            CacheMode::Modules
        }
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.each_module().flat_map(|module| module.warnings.iter().cloned()).collect()
    }

    pub fn opens_unnamed_namespace(&self) -> bool {
        self.each_module().any(|module| module.opens_unnamed_namespace)
    }

    /// How the strings start that the variables of project headers may point to.
    pub fn literals(&self) -> Vec<&str> {
        self.each_module().flat_map(|module| &module.literals).map(String::as_str).collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.modules.iter().chain(&self.others)
    }

    /// Each module's compiled code, if it has any.
    pub fn code(&self, clang: &Clang<'_>) -> Fallible<Vec<Option<Arc<Object>>>> {
        self.modules.iter().map(|entry| code_of(clang, entry)).collect()
    }

    fn top(&self) -> Option<&Module> {
        self.each_module().last()
    }

    fn each_module(&self) -> impl Iterator<Item = &Module> {
        self.modules.iter().filter_map(|entry| match &entry.value {
            Layer::Module(module) => Some(module),
            _ => None,
        })
    }

    /// The digests of the files that the modules read.
    fn files(&self) -> HashSet<String> {
        let digests = |entry: &Entry| {
            Vec::from_iter(entry.state().inputs.files().map(|(_, it)| it.to_owned()))
        };
        self.modules.iter().flat_map(digests).collect()
    }

    fn import(&self) -> String {
        let import =
            |top: &Entry| format!("#pragma clang module import {}\n", module_name(&top.id));
        let import = self.modules.last().map(import).unwrap_or_default();
        // Clang loads a module's macro when it first reads the name. `push_macro` has the name in a
        // string, so it would save "undefined". Mentioning each name loads them all.
        //
        // The pragmas around that are needed with no module too. Until it has seen one, Clang does
        // not note the state of warnings, and gives an `-include` that of the main file's end.
        let names: String = self.each_module().map(|module| &*module.macros).collect();
        let mention = lex::quietly(&format!(
            "#define __cosmo_eval_macros {names}\n#undef __cosmo_eval_macros\n"
        ));
        let replays: String = self.each_module().map(|module| &*module.replay).collect();
        [import, mention, replays].concat()
    }

    /// Explicit modules only: Clang's own cache has races, and would follow stray module maps.
    /// A module names those below it, so only the top one is given.
    fn module_options(&self) -> Vec<String> {
        let mut options = words(&["-fmodules", "-fno-implicit-modules", "-fno-pch-timestamp"]);
        options.extend(self.modules.last().map(load_option));
        options
    }
}

/// The hash of a `PrecompiledContextKey`.
pub fn key_id(clang: &Clang<'_>) -> String {
    let context = clang.context;
    let key = (clang.key(Bucket::Contexts, "").with_each("header", &context.headers))
        .with_each("import", &context.names)
        .with_each("support library", context.support.iter().map(|it| format!("{it:?}")));
    context
        .primes
        .iter()
        .fold(key, |key, source| key.with_text("priming source", &source.text))
        .id()
}

pub fn load_option(layer: &Entry) -> String {
    format!("-fmodule-file={}", layer.path(MODULE))
}

pub fn code_of(clang: &Clang<'_>, layer: &Entry) -> Fallible<Option<Arc<Object>>> {
    if !matches!(layer.value, Layer::Module(Module { has_code: true, .. })) {
        return Ok(None);
    }
    clang.session.engine.symbols.object(layer, layer::CODE_OBJECT).map(Some)
}

/// Whether Clang only says this because modules are in use.
pub fn is_about_modules(diagnostic: &Diagnostic) -> bool {
    ["-Wambiguous-macro", "-Wmodule", "-Wodr"].iter().any(|flag| diagnostic.message.contains(flag))
}

/// Compiled code cannot be shared when it is hidden, as all of libc++'s is, nor when the optimizer
/// may have folded away a variable that a provider changes.
fn can_share_code(clang: &Clang<'_>) -> bool {
    clang.toolchain.linker.as_ref().is_some_and(|linker| !linker.uses_libcxx)
        && !clang.toolchain.has_option(|option| option.starts_with("-fvisibility"))
        && !clang.toolchain.optimizes()
}

fn counted(clang: &Clang<'_>, entry: Held<Layer>) -> Entry {
    if entry.origin != Origin::Found && matches!(entry.value, Layer::Module(_)) {
        clang.session.log.borrow_mut().modules_built += 1;
    }
    Arc::new(entry)
}

fn module_name(id: &str) -> String {
    format!("cosmo_eval_{}", id.replace('.', "_"))
}
