//! A context for one target, each part of which is built when it is first needed.

use std::sync::OnceLock;

use crate::facts::Facts;
use crate::layers::Chain;
use crate::plan::{ContextPlan, Wait};
use crate::prebuild;
use crate::store::Lease;
use crate::tools::Services;
use crate::wire::{Diagnostic, FactAnswer, FactQuery, Failure, Fallible};

pub struct PreparedContext {
    pub plan: ContextPlan,
    chain: OnceLock<Chain>,
    diagnostics: OnceLock<Lease<Vec<Diagnostic>>>,
    with_layers: OnceLock<Box<PreparedContext>>,
}

impl PreparedContext {
    pub(super) fn new(plan: ContextPlan) -> Self {
        Self {
            plan,
            chain: OnceLock::new(),
            diagnostics: OnceLock::new(),
            with_layers: OnceLock::new(),
        }
    }

    /// The same context, but waiting for its layers. A provider may ask any number of queries, one
    /// after another, and without layers each would read all the headers again.
    pub fn with_layers(&self) -> &Self {
        let is_finished = self.chain.get().is_some_and(|chain| !chain.is_unfinished());
        if is_finished || self.plan.wait > Wait::Nothing {
            return self;
        }
        let waiting = || ContextPlan { wait: Wait::Layers, ..self.plan.clone() };
        self.with_layers.get_or_init(|| Box::new(Self::new(waiting())))
    }

    /// The chain, if the request got as far as that.
    pub fn built_chain(&self) -> Option<&Chain> {
        self.chain.get()
    }

    pub fn ask(&self, services: Services<'_>, queries: &[&FactQuery]) -> Fallible<Vec<FactAnswer>> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        let facts = self.facts(services)?;
        services.job.phase("facts", || facts.ask(queries))
    }

    /// Builds the layers, and checks that each imported name exists.
    pub(super) fn build(&self, services: Services<'_>) -> Fallible<()> {
        let chain = self.chain(services)?;
        if self.plan.is_cached() && !chain.is_unfinished() {
            self.diagnostics(services)?;
        }
        if self.plan.target.context.names.is_empty() {
            return Ok(());
        }
        let facts = self.facts(services)?;
        Failure::check(&services.job.phase("facts", || facts.check_imports())?)
    }

    pub(super) fn chain(&self, services: Services<'_>) -> Fallible<&Chain> {
        once(services, &self.chain, || {
            prebuild::extend(
                services,
                &self.plan,
                Chain::default(),
                &self.plan.target.context.headers,
            )
        })
    }

    /// What Clang says about the headers alone.
    pub(super) fn diagnostics(&self, services: Services<'_>) -> Fallible<&[Diagnostic]> {
        let chain = self.chain(services)?;
        Ok(&once(services, &self.diagnostics, || chain.check(services, &self.plan))?.value)
    }

    fn facts<'a>(&'a self, services: Services<'a>) -> Fallible<Facts<'a>> {
        Ok(Facts { services, plan: &self.plan, chain: self.chain(services)? })
    }
}

/// Two threads may both build. The store then gives them the same entries, and one value is kept.
fn once<'a, T>(
    services: Services<'_>,
    cell: &'a OnceLock<T>,
    build: impl FnOnce() -> Fallible<T>,
) -> Fallible<&'a T> {
    if let Some(built) = cell.get() {
        return Ok(built);
    }
    let built = services.job.phase("context", build)?;
    Ok(cell.get_or_init(|| built))
}
