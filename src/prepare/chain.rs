//! A context as a chain of modules, each of which has a run of headers and imports the one before.
//!
//! A chain keeps the order of includes, lets contexts that start alike share their first layers,
//! and never rebuilds a layer for an edit above it. The first header that is not a module ends
//! the chain: it and all that follow are included as text.

use std::collections::HashSet;
use std::sync::Arc;

use super::checkout::{self, RootMapping};
use super::layer::{CODE_OBJECT, LayerBuild, MODULE, NAMES, project_asks_about_modules};
use super::shadows;
use crate::plan::Scope;
use crate::plan::checkout::Tie;
use crate::plan::layer::{Below, Layer, LayerModule, Sharing, SplitCause, Traces};
use crate::plan::{ContextPlan, Fallback, LayerRefusal, Patience, TextCause, Way, layout, survey};
use crate::platform::Object;
use crate::resolve::Header;
use crate::store::{Bucket, Held, Key, RebuildCause, Stage};
use crate::tools::MODULE_FILE;
use crate::tools::{Services, Symbols, Unit};
use crate::util::lex;
use crate::util::text::words;
use crate::wire::{CacheMode, Code, Diagnostic, Fallible};

pub type LayerEntry = Arc<Held<Layer>>;

#[derive(Clone, Default)]
pub struct Chain {
    /// Every header, whichever way it arrives.
    pub headers: Vec<Header>,
    /// The layers that are modules, lowest first.
    pub modules: Vec<LayerEntry>,
    /// The headers of each of them.
    pub runs: Vec<Vec<Header>>,
    /// The entries of the runs that turned out empty, were split, or ended the chain.
    others: Vec<LayerEntry>,
    /// The headers that follow the modules as text.
    pub tail: Vec<Header>,
    /// Why the chain has ended, if it has.
    pub ending: Option<Fallback>,
    /// The narrowest of its layers' scopes.
    pub scope: Scope,
    /// Present once it has a module of [`Scope::Package`].
    root_mapping: Option<Arc<RootMapping>>,
    /// The layers that this request found unable to serve other checkouts.
    pub newly_tied: Vec<(String, Tie)>,
    /// How many of the modules may hold compiled code.
    code_limit: usize,
    /// Each place where it would have ended, had the next layer not been ready. The lowest is first.
    rungs: Vec<Rung>,
    /// The headers before which a run was split, and why.
    pub splits: Vec<(Header, SplitCause)>,
}

/// How many headers and modules are below a layer.
#[derive(Clone, Copy)]
pub struct Rung {
    pub headers: usize,
    modules: usize,
    hides_root: bool,
}

impl Chain {
    /// The chain of a context's own headers.
    pub fn build(services: Services<'_>, plan: &ContextPlan, code_limit: usize) -> Fallible<Self> {
        let mut chain = match &plan.way {
            Way::Text(cause) => return Ok(Self::textual(plan, *cause)),
            Way::Executable(cause) => return Ok(Self::ended(plan, Fallback::Executable(*cause))),
            Way::Modules { unshared: None } => Self { code_limit, ..Self::default() },
            Way::Modules { unshared: Some(_) } => Self::default(),
        };
        let headers = &plan.target.context.headers;
        let layered = chain.extend(services, plan, headers)?;
        chain.add_text(&headers[layered..]);
        Ok(chain)
    }

    /// No modules at all.
    pub fn textual(plan: &ContextPlan, cause: TextCause) -> Self {
        Self::ended(plan, Fallback::AllText(cause))
    }

    /// Adds headers as layers until the chain ends, and returns how many it took.
    pub fn extend(
        &mut self,
        services: Services<'_>,
        plan: &ContextPlan,
        headers: &[Header],
    ) -> Fallible<usize> {
        let before = self.headers.len();
        let mut pending = layout::runs(headers, plan.is_adaptive());
        pending.reverse();
        while self.ending.is_none()
            && let Some(run) = pending.pop()
        {
            let Some(entry) = self.next_layer(services, plan, run)? else {
                match layout::earlier_runs(run) {
                    Some(parts) => pending.extend(parts.rev()),
                    None => self.end_at(&run[0], LayerRefusal::NotReady),
                }
                continue;
            };
            match &entry.value {
                Layer::Refused(refusal) => self.end_at(&run[0], refusal.clone()),
                _ if !entry.is_stored() => self.end_at(&run[0], LayerRefusal::NotStored),
                Layer::Split(at, cause) => {
                    self.splits.push((run[*at].clone(), *cause));
                    pending.extend([&run[*at..], &run[..*at]]);
                }
                _ => {
                    self.rungs.push(Rung {
                        headers: self.headers.len(),
                        modules: self.modules.len(),
                        hides_root: self.hides_root(),
                    });
                    self.headers.extend_from_slice(run);
                }
            }
            match entry.value {
                Layer::Module(_) if entry.is_stored() => {
                    if self.scope == Scope::Package && !self.hides_root() {
                        self.root_mapping = Some(Arc::new(RootMapping::get(services, plan)?));
                    }
                    self.modules.push(Arc::new(entry));
                    self.runs.push(run.to_vec());
                }
                _ => self.others.push(Arc::new(entry)),
            }
        }
        Ok(self.headers.len() - before)
    }

    pub fn rungs(&self) -> &[Rung] {
        &self.rungs
    }

    /// The chain as it was before the layer above `rung` was ready.
    pub fn cut_at(&self, plan: &ContextPlan, rung: Rung) -> Self {
        let mut chain = Self {
            headers: self.headers[..rung.headers].to_vec(),
            modules: self.modules[..rung.modules].to_vec(),
            runs: self.runs[..rung.modules].to_vec(),
            root_mapping: self.root_mapping.clone().filter(|_| rung.hides_root),
            ..Self::default()
        };
        chain.end_at(&self.headers[rung.headers], LayerRefusal::NotReady);
        chain.add_text(plan.target.context.headers.get(rung.headers..).unwrap_or_default());
        chain
    }

    /// Whether it ended at a layer that was not waited for.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.ending, Some(Fallback::TextFrom(_, LayerRefusal::NotReady)))
    }

    /// The start of the key of anything that is built on this chain.
    pub fn key(&self, plan: &ContextPlan, bucket: Bucket, subject: impl Into<String>) -> Key {
        self.key_for(plan, Scope::Own, bucket, subject.into())
    }

    /// Whether any of its modules names the package's files by a stand-in.
    pub fn hides_root(&self) -> bool {
        self.root_mapping.is_some()
    }

    fn key_for(&self, plan: &ContextPlan, scope: Scope, bucket: Bucket, subject: String) -> Key {
        let root = &plan.target.context.root;
        let key = match plan.key_for(scope, bucket, subject) {
            key if scope == Scope::Package => key.in_checkout(root).with("checkout", "any"),
            key if self.hides_root() => key.with("checkout", root.display()),
            key => key,
        };
        key.with_each("layer below", self.modules.last().map(|top| &top.identity))
            .with_each("header as text", self.tail.iter().map(Header::ingredient))
            .bound_to([plan.target.shipped_headers.clone()])
    }

    /// The start of the key of a module that imports this chain, and so records where its files are.
    pub fn layer_key(&self, plan: &ContextPlan, scope: Scope, subject: impl Into<String>) -> Key {
        let top = self.modules.last().map(|top| top.version_of(MODULE));
        self.key_for(plan, scope, Bucket::Layers, subject.into()).bound_to(top)
    }

    /// What brings the context into a translation unit.
    pub fn preamble(&self) -> String {
        self.import() + &self.includes()
    }

    /// The lines that include the tail.
    pub fn includes(&self) -> String {
        includes(&self.tail)
    }

    /// Whether a project file that a build has read as text asks about the modules in use.
    pub fn is_noticed(&self, stage: &Stage<'_>) -> bool {
        !self.modules.is_empty() && project_asks_about_modules(stage)
    }

    /// The options for a unit that starts with the [`preamble`](Self::preamble).
    pub fn options(&self) -> Vec<String> {
        if self.modules.is_empty() { Vec::new() } else { self.module_options(Scope::Own) }
    }

    /// Clang's diagnostics for the headers alone.
    pub fn check(
        &self,
        services: Services<'_>,
        plan: &ContextPlan,
    ) -> Fallible<Held<Vec<Diagnostic>>> {
        let key = self
            .key(plan, Bucket::Contexts, "the context")
            .with("context key", &plan.key_id)
            .in_lineage(plan.lineage(format_args!("context {}", self.spelling())));
        services.cache.get(&key, |stage| {
            if self.tail.is_empty() {
                return Ok(self.warnings());
            }
            let said = self.compile_alone(services, plan, stage)?;
            if self.modules.is_empty() || (said.is_empty() && !self.is_noticed(stage)) {
                return Ok(said);
            }
            Self::textual(plan, TextCause::Reference).compile_alone(services, plan, stage)
        })
    }

    pub fn mode(&self) -> CacheMode {
        if self.modules.is_empty() && self.ending.is_some() {
            CacheMode::Textual
        } else {
            CacheMode::Modules
        }
    }

    /// Its headers, one to a line.
    pub fn spelling(&self) -> String {
        self.headers.iter().flat_map(|header| [header.as_str(), "\n"]).collect()
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.each_module().flat_map(|module| module.warnings.iter().cloned()).collect()
    }

    pub fn each_module(&self) -> impl Iterator<Item = &LayerModule> + Clone {
        self.modules.iter().filter_map(|entry| entry.value.module())
    }

    pub fn traces(&self) -> impl Iterator<Item = &Traces> + Clone {
        self.each_module().map(|module| &module.traces)
    }

    /// What the modules leave for the text above them.
    pub fn below(&self) -> Below {
        let mut below = Below::default();
        for traces in self.traces() {
            below.counter = traces.counter;
            let mut pragmas =
                traces.replay.lines().filter_map(|line| line.strip_prefix("#pragma "));
            below.replays_warning |= pragmas.any(survey::enables_warning);
            below.has_late_constants |= traces.has_late_constants;
            for (holder, author) in &traces.unnamed_namespaces {
                let known = below.unnamed_namespaces.entry(holder.clone()).or_insert(*author);
                *known = *author.max(known);
            }
        }
        below
    }

    /// The names that the modules spell, each between two line breaks.
    pub fn spelled_names(&self) -> Fallible<String> {
        let mut listing = Vec::new();
        for layer in &self.modules {
            listing.extend(layer.read(NAMES)?);
        }
        Ok(String::from_utf8_lossy(&listing).into_owned())
    }

    pub fn entries(&self) -> impl Iterator<Item = &LayerEntry> {
        self.modules.iter().chain(&self.others)
    }

    /// Each module's object: its initializers, and its functions if it shares them.
    pub fn objects(&self, symbols: &Symbols) -> Fallible<Vec<Arc<Object>>> {
        self.modules.iter().map(|entry| symbols.object(entry, CODE_OBJECT)).collect()
    }

    /// The objects of the modules that share their functions.
    pub fn shared_code(&self, symbols: &Symbols) -> Fallible<Vec<Arc<Object>>> {
        self.modules.iter().filter_map(|entry| code_of(symbols, entry).transpose()).collect()
    }

    /// The digests of the files that the modules read.
    pub fn file_digests(&self) -> HashSet<String> {
        let mut digests = HashSet::new();
        for entry in &self.modules {
            digests.extend(entry.state().inputs.files().map(|(_, digest)| digest.to_owned()));
        }
        digests
    }

    pub fn import(&self) -> String {
        let import = |top: &LayerModule| format!("#pragma clang module import {}\n", top.name);
        let import = self.each_module().last().map(import).unwrap_or_default();
        // Clang loads a module's macro when it first reads the name. `push_macro` has the name in a
        // string, so it would save "undefined". Mentioning each name loads them all.
        //
        // The pragmas around that are needed with no module too. Until it has seen one, Clang does
        // not note the state of warnings, and gives an `-include` that of the main file's end.
        let names: String = self.traces().map(|traces| &*traces.macros).collect();
        let mention = lex::quietly(&format!(
            "#define __cosmo_eval_macros {names}\n#undef __cosmo_eval_macros\n"
        ));
        let replays: String = self.traces().map(|traces| &*traces.replay).collect();
        [import, mention, replays].concat()
    }

    /// Explicit modules only: Clang's own cache has races, and would follow stray module maps.
    /// A module names those below it, so only the top one is given.
    pub fn module_options(&self, importer: Scope) -> Vec<String> {
        let mut options = words(&["-fmodules", "-fno-implicit-modules", "-fno-pch-timestamp"]);
        options.extend(self.modules.last().map(load_option));
        if importer == Scope::Own {
            options.extend(self.root_mapping.iter().flat_map(|mapping| mapping.options()));
        }
        options
    }

    fn end_at(&mut self, header: &Header, refusal: LayerRefusal) {
        if refusal == LayerRefusal::AsksAboutModules {
            // While any layer is a module, the text after it is compiled with modules on.
            self.others.append(&mut self.modules);
            self.runs.clear();
            self.rungs.clear();
            self.root_mapping = None;
            self.tail = self.headers.clone();
            self.ending = Some(Fallback::AllText(TextCause::AsksAboutModules));
        } else {
            self.ending = Some(Fallback::TextFrom(header.clone(), refusal));
        }
    }

    fn add_text(&mut self, headers: &[Header]) {
        self.headers.extend_from_slice(headers);
        self.tail.extend_from_slice(headers);
    }

    fn ended(plan: &ContextPlan, ending: Fallback) -> Self {
        let headers = plan.target.context.headers.clone();
        Self { tail: headers.clone(), headers, ending: Some(ending), ..Self::default() }
    }

    /// `None` if it is missing, and the request does not wait for it.
    fn next_layer(
        &mut self,
        services: Services<'_>,
        plan: &ContextPlan,
        run: &[Header],
    ) -> Fallible<Option<Held<Layer>>> {
        if self.scope == Scope::Shared && !shadows::is_projects(services, plan, run) {
            let Some(layer) = self.layer_for(services, plan, Scope::Shared, run)? else {
                return Ok(None);
            };
            if !shadows::exist(services, plan, &layer, &layer_name(run))? {
                return Ok(Some(layer));
            }
        }
        if self.scope != Scope::Own && checkout::may_serve_others(plan, run) {
            let key = self.run_key(plan, Scope::Package, run);
            let mut layer = services.cache.find(&key, &|_| Ok(()))?;
            if layer.is_none() && self.builds_for_package(services, plan, run) {
                layer = self.layer_for(services, plan, Scope::Package, run)?;
                if layer.is_none() {
                    return Ok(None);
                }
            }
            if let Some(layer) = layer {
                let Layer::Tied(tie) = layer.value else {
                    return Ok(Some(self.narrowed(Scope::Package, layer)));
                };
                if layer.provenance.is_new() {
                    self.newly_tied.push((layer_name(run), tie));
                }
            }
        }
        let layer = self.layer_for(services, plan, Scope::Own, run)?;
        Ok(layer.map(|layer| self.narrowed(Scope::Own, layer)))
    }

    /// Unsaved texts go by real paths, so a request with any builds for its own checkout. Once that
    /// has made a layer, building another for the package would only repeat the work.
    fn builds_for_package(
        &self,
        services: Services<'_>,
        plan: &ContextPlan,
        run: &[Header],
    ) -> bool {
        services.job.overlays.is_empty()
            && !services.cache.has_current::<Layer>(&self.run_key(plan, Scope::Own, run))
    }

    fn narrowed(&mut self, scope: Scope, layer: Held<Layer>) -> Held<Layer> {
        // The first half of a run that is split may still have the wider scope.
        if !matches!(layer.value, Layer::Split(..)) {
            self.scope = scope;
        }
        layer
    }

    fn sharing(&self, plan: &ContextPlan) -> Sharing {
        if self.modules.len() >= self.code_limit {
            Sharing::DeclarationsOnly
        } else if plan.is_adaptive() {
            Sharing::WhereItPays
        } else {
            Sharing::WithCode
        }
    }

    fn run_key(&self, plan: &ContextPlan, scope: Scope, run: &[Header]) -> Key {
        let sharing = self.sharing(plan);
        let subject = layer_name(run);
        let lineage = format!("{subject} at {}, code: {}", self.headers.len(), sharing.name());
        let lineage = if scope == Scope::Package { lineage + ", any checkout" } else { lineage };
        self.layer_key(plan, scope, subject)
            .with_each("header", spelled_for(plan, scope, run).iter().map(Header::ingredient))
            .with("compiled code", sharing.name())
            .in_lineage(plan.lineage(lineage))
            .travelling()
    }

    fn layer_for(
        &self,
        services: Services<'_>,
        plan: &ContextPlan,
        scope: Scope,
        run: &[Header],
    ) -> Fallible<Option<Held<Layer>>> {
        let key = self.run_key(plan, scope, run);
        let still_holds = |layer: &Layer| match layer {
            Layer::Refused(LayerRefusal::Unsaved { path })
                if services.job.overlays.get(path).is_none() =>
            {
                Err(RebuildCause::changed(path.clone()))
            }
            _ => Ok(()),
        };
        if plan.patience == Patience::Nothing {
            return services.cache.find_or_defer(&key, &still_holds);
        }
        let build = |stage: &mut Stage<'_>| {
            let run = spelled_for(plan, scope, run);
            LayerBuild::new(services, plan, self, scope, stage, &includes(&run))
                .of_headers(&run, self.sharing(plan))
        };
        services.cache.get_where(&key, &still_holds, build).map(Some)
    }

    fn compile_alone(
        &self,
        services: Services<'_>,
        plan: &ContextPlan,
        stage: &mut Stage<'_>,
    ) -> Fallible<Vec<Diagnostic>> {
        let compiler = plan.target.compiler(services);
        let options = [self.options(), words(&["-fsyntax-only"])].concat();
        let output = compiler.compile(stage, &Unit::of_preamble(&self.preamble()), &options)?;
        let said = compiler.diagnostics(&output, Code::ContextCompileFailed, None);
        Ok([self.warnings(), said].concat())
    }
}

/// What people call the layer of a run.
pub fn layer_name(run: &[Header]) -> String {
    match run {
        [first, .., last] => format!("the layer of {} headers from {first} to {last}", run.len()),
        _ => format!("the layer {}", run[0]),
    }
}

fn spelled_for(plan: &ContextPlan, scope: Scope, run: &[Header]) -> Vec<Header> {
    match scope {
        Scope::Package => run.iter().map(|header| checkout::hidden(plan, header)).collect(),
        Scope::Shared | Scope::Own => run.to_vec(),
    }
}

fn includes(headers: &[Header]) -> String {
    headers.iter().map(Header::lines).collect()
}

pub fn load_option(layer: &LayerEntry) -> String {
    format!("{MODULE_FILE}{}", layer.path(MODULE))
}

pub fn code_of(symbols: &Symbols, layer: &LayerEntry) -> Fallible<Option<Arc<Object>>> {
    match layer.value.module() {
        Some(LayerModule { unshared: None, .. }) => symbols.object(layer, CODE_OBJECT).map(Some),
        _ => Ok(None),
    }
}
