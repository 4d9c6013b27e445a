//! Compiles and links a provider as a shared object.
//!
//! It tries the fastest way first, and steps down at any doubt, as `plan::retreat` says.

mod attempt;
mod basis;
mod hazards;
mod link;

use serde::{Deserialize, Serialize};

use self::attempt::{Attempt, Round};
pub use self::basis::Basis;
use self::hazards::Hazard;
use super::Chain;
use super::priming::Priming;
use super::support::SupportLibrary;
use crate::plan::retreat::{self, Retreat, Tried};
use crate::plan::sharing::Conflict;
use crate::plan::{CodeCause, ContextPlan, Fallback, PrimingCause, TextCause};
use crate::resolve::Provider;
use crate::store::{Bucket, Held, Key, Stage, Unstorable};
use crate::tools::{NoResident, Services};
use crate::wire::{CacheMode, Diagnostic, Fallible};

pub const LIBRARY: &str = "provider.so";

/// A provider's entry in the store. It has a [`LIBRARY`] unless a diagnostic is an error.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Compiled {
    pub diagnostics: Vec<Diagnostic>,
    pub mode: CacheMode,
    /// The faster ways that this provider had to give up, though its basis had them.
    pub fallbacks: Vec<Fallback>,
    /// Whether it was built on another chain, whose ending is then among the fallbacks.
    pub left_the_chain: bool,
    /// Which of the basis's layers it calls into.
    pub layers: Vec<usize>,
    pub uses_macro_library: bool,
    pub replaces_allocation: bool,
    /// Why the build that has just made it started a new Clang.
    #[serde(skip)]
    pub no_resident: Option<NoResident>,
}

#[derive(Clone, Copy)]
pub struct ProviderBuild<'a> {
    pub services: Services<'a>,
    pub plan: &'a ContextPlan,
    pub provider: &'a Provider,
    pub support: &'a [Held<SupportLibrary>],
}

/// Where a build stands on its way down.
struct Descent {
    basis: Basis,
    fallbacks: Vec<Fallback>,
    left_the_chain: bool,
}

impl ProviderBuild<'_> {
    pub fn get(&self, basis: &Basis) -> Fallible<Held<Compiled>> {
        self.services.cache.get(&self.key(basis), |stage| self.build(stage, basis.clone()))
    }

    /// A basis with every header as text.
    pub fn textual_basis(&self, cause: TextCause) -> Fallible<Basis> {
        self.unprimed_basis(Chain::textual(self.plan, cause))
    }

    fn key(&self, basis: &Basis) -> Key {
        let Provider { source, entries, .. } = self.provider;
        let name = self.provider.name();
        let support_names = self.plan.target.context.support.iter().map(|it| &it.name);
        (basis.chain.key(self.plan, Bucket::Providers, format!("the provider {name}")))
            .with_each("priming layer", basis.priming.layer().map(|layer| &layer.identity))
            .with("chain ended", basis.chain.ending.is_some())
            .with_each("support library", self.support.iter().map(|library| &library.identity))
            .with_each("support name", support_names)
            .with("file", &source.name)
            .with_text("source", &source.text)
            .with("layered includes", basis.chain.headers.len())
            .with("directory", basis.directory(self.provider).display())
            .with_each("entry", entries)
            .in_lineage(self.provider.file().map(|_| self.plan.lineage(name)))
    }

    fn build(&self, stage: &mut Stage<'_>, basis: Basis) -> Fallible<Compiled> {
        if self.support.iter().any(|library| !library.is_stored()) {
            stage.decline(Unstorable::OnUnstored);
        }
        let mut descent = Descent { basis, fallbacks: Vec::new(), left_the_chain: false };
        match hazards::find(self, &descent.basis, stage)? {
            Some(Hazard::ToModules(cause)) => self.drop_modules(&mut descent, cause)?,
            Some(Hazard::ToPriming(hazard)) => descent.drop_priming(PrimingCause::Provider(hazard)),
            None => {}
        }
        let mut round = Round::First;
        loop {
            let attempt = Attempt { build: self, basis: &descent.basis, round };
            let setback = match attempt.run(stage)? {
                Ok(compiled) => return Ok(descent.finish(compiled)),
                Err(setback) => setback,
            };
            stage.clear();
            round = Round::Later;
            match retreat::after(setback, &descent.tried()) {
                Retreat::WithoutPriming(cause) => descent.drop_priming(cause),
                Retreat::WithoutCode(conflict) => self.drop_code(stage, &mut descent, conflict)?,
                Retreat::ToText(cause) => self.drop_modules(&mut descent, cause)?,
            }
        }
    }

    fn drop_code(
        &self,
        stage: &mut Stage<'_>,
        descent: &mut Descent,
        Conflict { layer, clash }: Conflict,
    ) -> Fallible<()> {
        let module = descent.basis.chain.each_module().nth(layer);
        let header = module.and_then(|module| module.header.clone());
        descent.fallbacks.push(Fallback::UnsharedCode(header, CodeCause::Conflict(clash)));
        descent.basis = self.unprimed_basis(Chain::build(self.services, self.plan, layer)?)?;
        descent.left_the_chain = true;
        // The key names the first chain, so these layers' inputs become the provider's own.
        for layer in descent.basis.chain.entries() {
            stage.inherit(&layer.state().inputs);
        }
        Ok(())
    }

    fn drop_modules(&self, descent: &mut Descent, cause: TextCause) -> Fallible<()> {
        let mut basis = self.textual_basis(cause)?;
        basis.forces_dynamic_tls = cause == TextCause::StaticTls;
        *descent = Descent { basis, fallbacks: Vec::new(), left_the_chain: true };
        Ok(())
    }

    fn unprimed_basis(&self, chain: Chain) -> Fallible<Basis> {
        Basis::unprimed(self.services, self.plan, chain, Some(self.provider))
    }
}

impl Descent {
    fn tried(&self) -> Tried {
        let Basis { chain, priming, .. } = &self.basis;
        Tried { modules: chain.modules.len(), was_primed: priming.layer().is_some() }
    }

    fn drop_priming(&mut self, cause: PrimingCause) {
        self.fallbacks.push(Fallback::Unprimed(cause));
        self.basis.priming = Priming::Absent;
    }

    fn finish(self, compiled: Compiled) -> Compiled {
        let Self { basis, mut fallbacks, left_the_chain } = self;
        if left_the_chain {
            fallbacks.extend(basis.chain.ending.clone());
        }
        Compiled { mode: basis.chain.mode(), fallbacks, left_the_chain, ..compiled }
    }
}
