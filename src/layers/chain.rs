//! The layers that a request has found, and how a translation unit uses them.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CODE_OBJECT, LayerEntry, MODULE, NAMES, SUMMARY};
use crate::plan::boundary::Summaries;
use crate::plan::layer::{Below, LayerModule, SplitCause, Traces};
use crate::plan::strategy::Strategy;
use crate::plan::{Cause, ContextPlan, Fallback, Lost, Scope, scan};
use crate::platform::Object;
use crate::resolve::Header;
use crate::store::{Bucket, Key};
use crate::tools::{MODULE_FILE, Symbols};
use crate::util::lex;
use crate::util::text::words;
use crate::wire::{CacheMode, Diagnostic, Fallible};

#[derive(Clone, Default)]
pub struct Chain {
    /// Every header, whichever way it arrives.
    pub headers: Vec<Header>,
    /// The runs of headers that are modules or add nothing, lowest first.
    pub(super) links: Vec<Link>,
    /// Why the headers after those are text, if any are.
    pub ending: Option<Fallback>,
    /// The headers before which a run was split, and why.
    pub splits: Vec<(Header, SplitCause)>,
    /// The headers that were joined to the module below them, and why.
    pub joins: Vec<(Header, Cause)>,
}

#[derive(Clone)]
pub(super) struct Link {
    pub entry: LayerEntry,
    /// How many headers it and the links below it have.
    pub end: usize,
    pub scope: Scope,
}

/// Where a chain's layers end. The top module's identity stands for all that is below it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChainEnd {
    headers: usize,
    pub top_module: Option<String>,
}

impl Chain {
    /// No modules at all.
    pub fn of_text(headers: &[Header]) -> Self {
        Self { headers: headers.to_vec(), ..Self::default() }
    }

    /// The same headers, with only the leading layers of system headers as modules.
    pub fn system_part(&self) -> Self {
        let shared = self.links.iter().take_while(|link| link.scope == Scope::Shared);
        Self { links: shared.cloned().collect(), ..Self::of_text(&self.headers) }
    }

    /// The layers that are modules, lowest first.
    pub fn modules(&self) -> impl DoubleEndedIterator<Item = &LayerEntry> + Clone {
        self.links.iter().map(|link| &link.entry).filter(|entry| entry.value.module().is_some())
    }

    pub fn has_modules(&self) -> bool {
        self.modules().next().is_some()
    }

    /// Each module with its headers.
    pub fn runs(&self) -> impl Iterator<Item = (&LayerModule, &[Header])> {
        let starts = std::iter::once(0).chain(self.links.iter().map(|link| link.end));
        let runs = self.links.iter().zip(starts);
        runs.filter_map(|(link, start)| {
            Some((link.entry.value.module()?, &self.headers[start..link.end]))
        })
    }

    /// How many of the headers are in layers.
    pub fn layered(&self) -> usize {
        self.links.last().map_or(0, |link| link.end)
    }

    /// The headers that follow the layers as text.
    pub fn text_headers(&self) -> &[Header] {
        &self.headers[self.layered()..]
    }

    pub fn end(&self) -> ChainEnd {
        let top_module = self.modules().next_back().map(|top| top.identity.clone());
        ChainEnd { headers: self.layered(), top_module }
    }

    /// Whether it would end there, had no further layer been ready.
    pub fn passes(&self, end: &ChainEnd) -> bool {
        let below = self.links.iter().take_while(|link| link.end <= end.headers);
        Self { links: below.cloned().collect(), ..Self::default() }.end() == *end
    }

    /// Whether it ended at a layer that was not waited for.
    pub fn is_unfinished(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.cause == Cause::NotReady)
    }

    /// Whom a layer above it could serve.
    pub fn scope(&self) -> Scope {
        let is_own = |link: &Link| link.scope == Scope::Own && link.entry.value.module().is_some();
        if self.links.iter().any(is_own) { Scope::Own } else { Scope::Shared }
    }

    /// The start of the key of anything that is built on this chain.
    pub fn key(&self, plan: &ContextPlan, bucket: Bucket, subject: impl Into<String>) -> Key {
        self.key_for(plan, Scope::Own, bucket, subject.into())
            .with_each("header as text", self.text_headers().iter().map(Header::ingredient))
    }

    /// The start of the key of a module that imports this chain, and so records where its files are.
    pub fn layer_key(&self, plan: &ContextPlan, scope: Scope, subject: impl Into<String>) -> Key {
        let top = self.modules().next_back().map(|top| top.version_of(MODULE));
        self.key_for(plan, scope, Bucket::Layers, subject.into()).bound_to(top)
    }

    /// What brings the context into a translation unit.
    pub fn preamble(&self) -> String {
        self.import() + &includes(self.text_headers())
    }

    /// The same for a unit that mentions a macro before it pushes it. It is read much sooner.
    pub fn preamble_for_queries(&self) -> String {
        if self.text_headers().is_empty() { self.import_mentioning("") } else { self.preamble() }
    }

    pub fn import(&self) -> String {
        self.import_mentioning(&String::from_iter(self.traces().map(|traces| &*traces.macros)))
    }

    fn import_mentioning(&self, names: &str) -> String {
        let import = |top: &LayerModule| format!("#pragma clang module import {}\n", top.name);
        let import = self.each_module().last().map(import).unwrap_or_default();
        // Clang loads a module's macro when it first reads the name. `push_macro` has the name in a
        // string, so it would save "undefined". Mentioning each name loads them all.
        //
        // The pragmas around that are needed with no module too. Until it has seen one, Clang does
        // not note the state of warnings, and gives an `-include` that of the main file's end.
        let mention = lex::quietly(&format!(
            "#define __cosmo_eval_macros {names}\n#undef __cosmo_eval_macros\n"
        ));
        let replays: String = self.traces().map(|traces| &*traces.replay).collect();
        [import, mention, replays].concat()
    }

    /// The options for a unit that starts with the [`preamble`](Self::preamble).
    pub fn options(&self) -> Vec<String> {
        if self.has_modules() { self.module_options() } else { Vec::new() }
    }

    /// Explicit modules only: Clang's own cache has races, and would follow stray module maps.
    /// A module names those below it, so only the top one is given.
    pub fn module_options(&self) -> Vec<String> {
        let mut options = words(&["-fmodules", "-fno-implicit-modules", "-fno-pch-timestamp"]);
        options.extend(self.modules().next_back().map(load_option));
        options
    }

    /// What a resident compiler that has loaded the modules must agree on.
    pub fn module_versions(&self) -> Vec<String> {
        self.modules().map(|layer| layer.mapped_version_of(MODULE)).collect()
    }

    pub fn mode(&self) -> CacheMode {
        if self.has_modules() || self.text_headers().is_empty() {
            CacheMode::Modules
        } else {
            CacheMode::Textual
        }
    }

    /// The faster ways that a provider does not take, if it is built on this chain with this strategy.
    pub fn fallbacks(&self, strategy: &Strategy) -> Vec<Fallback> {
        let mut fallbacks = strategy.fallbacks.clone();
        fallbacks.retain(|fallback| fallback.lost != Lost::SharedCode || self.has_modules());
        fallbacks.extend(self.ending.clone());
        for (module, headers) in self.runs() {
            fallbacks.extend(
                module.unshared.clone().map(|it| Fallback::at(&headers[0], Lost::SharedCode, it)),
            );
        }
        fallbacks
            .retain(|fallback| !matches!(fallback.cause, Cause::NotNeeded | Cause::DoesNotPay));
        fallbacks
    }

    /// Its headers, one to a line.
    pub fn spelling(&self) -> String {
        self.headers.iter().flat_map(|header| [header.as_str(), "\n"]).collect()
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.each_module().flat_map(|module| module.warnings.iter().cloned()).collect()
    }

    pub fn traces(&self) -> impl Iterator<Item = &Traces> + Clone {
        self.each_module().map(|module| &module.traces)
    }

    /// What the modules leave for the text above them.
    pub fn below(&self) -> Below<'_> {
        let mut below = Below::default();
        for traces in self.traces() {
            below.counter = traces.counter;
            let mut pragmas =
                traces.replay.lines().filter_map(|line| line.strip_prefix("#pragma "));
            below.replays_warning |= pragmas.any(scan::enables_warning);
            below.has_late_constants |= traces.has_late_constants;
            below.functions.push(&traces.functions);
        }
        below
    }

    pub fn summaries(&self, symbols: &Symbols) -> Fallible<Summaries> {
        let each = self.modules().map(|layer| symbols.lines(layer, SUMMARY));
        each.collect::<Fallible<_>>().map(Summaries)
    }

    /// The names that the modules spell, one to a line.
    pub fn spelled_names(&self) -> Fallible<String> {
        let mut listing = Vec::new();
        for layer in self.modules() {
            listing.extend(layer.read(NAMES)?);
        }
        Ok(String::from_utf8_lossy(&listing).into_owned())
    }

    /// The objects of the modules that share their functions.
    pub fn shared_code(&self, symbols: &Symbols) -> Fallible<Vec<Arc<Object>>> {
        let has_code =
            |layer: &&LayerEntry| layer.value.module().is_some_and(|it| it.unshared.is_none());
        self.modules().filter(has_code).map(|layer| symbols.object(layer, CODE_OBJECT)).collect()
    }

    /// The digests of the files that the modules read.
    pub fn file_digests(&self) -> HashSet<String> {
        let mut digests = HashSet::new();
        for entry in self.modules() {
            digests.extend(entry.state().inputs.files().map(|(_, digest)| digest.to_owned()));
        }
        digests
    }

    fn each_module(&self) -> impl Iterator<Item = &LayerModule> + Clone {
        self.links.iter().filter_map(|link| link.entry.value.module())
    }

    fn key_for(&self, plan: &ContextPlan, scope: Scope, bucket: Bucket, subject: String) -> Key {
        plan.key_for(scope, bucket, subject)
            .with_each("layer below", self.modules().next_back().map(|top| &top.identity))
            .bound_to([plan.target.shipped_headers.clone()])
    }
}

pub fn includes(headers: &[Header]) -> String {
    headers.iter().map(Header::lines).collect()
}

pub fn load_option(layer: &LayerEntry) -> String {
    format!("{MODULE_FILE}{}", layer.path(MODULE))
}
