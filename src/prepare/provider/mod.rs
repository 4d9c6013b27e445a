//! Compiles and links a provider.
//!
//! A provider is keyed by what was asked, and its record says how it was built. So one that was
//! compiled before a layer was ready stays valid, with its stored results.

mod attempt;
mod environment;
mod link;
mod numbered_types;

use serde::{Deserialize, Serialize};

use self::attempt::Attempt;
pub use self::environment::Environment;
use super::support::SupportLibrary;
use crate::layers::ChainEnd;
use crate::plan::lessons::Footprint;
use crate::plan::strategy::{self, Headers, Process, Strategy};
use crate::plan::{Cause, ContextPlan, Fallback, Lost};
use crate::prebuild::{Priming, lessons};
use crate::resolve::{Header, Provider};
use crate::store::{Bucket, Key, Lease, RebuildCause, Stage, Unstorable};
use crate::tools::{NoResident, Services};
use crate::util::text::digest;
use crate::wire::{CacheMode, Diagnostic, Fallible};

/// The provider with all that it needs, for the loader or as an executable.
pub const IMAGE: &str = "provider";

/// A provider's entry in the store. It has an [`IMAGE`] unless a diagnostic is an error.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Compiled {
    pub diagnostics: Vec<Diagnostic>,
    pub mode: CacheMode,
    pub process: Process,
    pub uses_macro_library: bool,
    /// The faster ways that it did not take.
    pub fallbacks: Vec<Fallback>,
    /// The layers that it was compiled against. What followed them is among its own inputs.
    layers: ChainEnd,
    /// Whether it holds code from learned priming.
    has_lessons: bool,
    /// Why the build that has just made it started a new Clang.
    #[serde(skip)]
    pub no_resident: Option<NoResident>,
    #[serde(skip)]
    footprint: Footprint,
}

#[derive(Clone, Copy)]
pub struct ProviderBuild<'a> {
    pub services: Services<'a>,
    pub plan: &'a ContextPlan,
    /// The strategy to try first.
    pub strategy: &'a Strategy,
    pub provider: &'a Provider,
    pub support: &'a [Lease<SupportLibrary>],
}

impl ProviderBuild<'_> {
    /// The stored provider, if one is valid in this environment.
    pub fn find(&self, environment: &Environment) -> Fallible<Option<Lease<Compiled>>> {
        self.services.cache.find(&self.key(), &|compiled| self.accept(environment, compiled))
    }

    pub fn get(&self, environment: &Environment) -> Fallible<Lease<Compiled>> {
        let accept = |compiled: &Compiled| self.accept(environment, compiled);
        let build = |stage: &mut Stage<'_>| self.build(stage, environment);
        self.services.cache.get_where(&self.key(), &accept, build)
    }

    /// Learns from a provider that has just been compiled. Returns why its text cannot be a lesson.
    pub fn learn(
        &self,
        environment: &Environment,
        compiled: &Lease<Compiled>,
    ) -> Result<(), Cause> {
        let Self { services, plan, provider, .. } = *self;
        // Providers like one that had to give something up would gain nothing from a lesson.
        let could_be_primed = |it: &Fallback| it.lost == Lost::Loader || it.header.is_some();
        if !compiled.provenance.is_new() || !compiled.value.fallbacks.iter().all(could_be_primed) {
            return Ok(());
        }
        lessons::observe(services, plan, provider, &environment.chain, &compiled.value.footprint)
    }

    fn accept(&self, environment: &Environment, compiled: &Compiled) -> Result<(), RebuildCause> {
        if !environment.chain.passes(&compiled.layers) {
            Err(RebuildCause::LayerChanged)
        } else if compiled.has_lessons && self.services.cache.is_for_push() {
            Err(RebuildCause::HasLessons)
        } else {
            Ok(())
        }
    }

    /// Each failure leads to a slower strategy, and the slowest has none.
    fn build(&self, stage: &mut Stage<'_>, fullest: &Environment) -> Fallible<Compiled> {
        if self.support.iter().any(|library| !library.is_stored()) {
            stage.mark_uncacheable(Unstorable::OnUnstored);
        }
        let mut strategy = self.strategy.clone();
        if let Some(Fallback { header: None, cause, .. }) = &fullest.chain.ending {
            strategy = strategy.as_text(cause.clone());
        }
        loop {
            let environment = fullest.limited_to(strategy.headers);
            match Attempt::new(self, &strategy, &environment).run(stage)? {
                Ok(compiled) => return Ok(finished(stage, compiled, &strategy, &environment)),
                Err(failure) => {
                    strategy = strategy::fall_back(&strategy, failure, &environment.as_tried())
                }
            }
            stage.clear();
        }
    }

    fn key(&self) -> Key {
        let Self { plan, provider, strategy, .. } = *self;
        let context = &plan.target.context;
        let leading = provider.leading_headers();
        let directory =
            environment::directory(provider, &provider.text_after_headers(leading.len()));
        let Strategy { headers, shares_code, process, .. } = strategy;
        let key = plan
            .key(Bucket::Providers, format!("the provider {}", provider.name()))
            .with("strategy", format_args!("{headers:?}, {process:?}, shared code: {shares_code}"))
            .with("adaptive planner", plan.is_adaptive())
            .with_each("header", context.headers.iter().map(Header::ingredient))
            .with_each("leading include", leading.iter().map(Header::ingredient))
            .with_each("priming source", context.primes.iter().map(|it| digest([&it.text])))
            .with_each("support library", self.support.iter().map(|library| &library.identity))
            .with_each("support name", context.support.iter().map(|it| &it.name))
            .with("file", &provider.source.name)
            .with_text("source", &provider.source.text)
            .with("directory", directory.display())
            .with_each("entry", &provider.entries)
            .with("takes arguments", provider.takes_arguments)
            .bound_to([plan.target.shipped_headers.clone()])
            .with_logical_name(self.logical_name());
        if provider.declared { key.uploadable() } else { key }
    }

    /// A purity check's second opinion is no earlier version of the provider.
    fn logical_name(&self) -> Option<String> {
        let Provider { takes_arguments, .. } = self.provider;
        self.provider.file()?;
        if self.strategy.fallbacks.iter().any(|it| it.cause == Cause::Reference) {
            return None;
        }
        Some(
            self.plan
                .logical_name(format_args!("{}, typed: {takes_arguments}", self.provider.name())),
        )
    }
}

/// Records how a provider was built.
fn finished(
    stage: &mut Stage<'_>,
    compiled: Compiled,
    strategy: &Strategy,
    environment: &Environment,
) -> Compiled {
    let chain = &environment.chain;
    let layers = chain.end();
    if let Some(top) = &layers.top_module {
        stage.build_on(top);
    }
    let is_text = strategy.headers < Headers::SystemModules;
    Compiled {
        mode: if is_text { CacheMode::Textual } else { chain.mode() },
        fallbacks: [chain.fallbacks(strategy), compiled.fallbacks].concat(),
        layers,
        has_lessons: matches!(environment.priming, Priming::Ready { has_lessons: true, .. }),
        ..compiled
    }
}
