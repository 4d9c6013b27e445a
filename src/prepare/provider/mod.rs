//! Compiles and links a provider as a shared object, or without a loader as an executable.
//!
//! It tries the fastest way first, and steps down at any doubt, as `plan::retreat` says.

mod attempt;
mod basis;
mod hazards;
mod link;
mod link_executable;
mod lookup;

use serde::{Deserialize, Serialize};

use self::attempt::Attempt;
pub use self::basis::Basis;
use self::hazards::Hazard;
use super::Chain;
use super::priming::{Priming, PrimingName};
use super::support::SupportLibrary;
use crate::plan::lessons::Footprint;
use crate::plan::retreat::{self, Retreat, Tried};
use crate::plan::sharing::Conflict;
use crate::plan::{CodeCause, ContextPlan, Fallback, PrimingCause, TextCause};
use crate::platform::NeedsLinker;
use crate::resolve::Provider;
use crate::store::{Held, Stage, Unstorable};
use crate::tools::{NoResident, Services};
use crate::wire::{CacheMode, Diagnostic, Fallible};

pub const LIBRARY: &str = "provider.so";
pub const EXECUTABLE: &str = "provider";

/// A provider's entry in the store. It has a [`LIBRARY`] or an [`EXECUTABLE`] unless a diagnostic is an error.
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
    /// The priming that it was compiled with. That changes no answer, so it is no part of the key.
    pub priming: Option<PrimingName>,
    pub uses_macro_library: bool,
    pub replaces_allocation: bool,
    /// Why the build that has just made it started a new Clang.
    #[serde(skip)]
    pub no_resident: Option<NoResident>,
    /// Why that build started the linker.
    #[serde(skip)]
    pub needs_linker: Option<NeedsLinker>,
    /// How many layers may have code, in the chain that it had to retreat to.
    #[serde(skip)]
    pub code_limit: Option<usize>,
    #[serde(skip)]
    pub footprint: Footprint,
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
    code_limit: Option<usize>,
}

impl ProviderBuild<'_> {
    /// A basis with every header as text.
    pub fn textual_basis(&self, cause: TextCause) -> Fallible<Basis> {
        self.unprimed_basis(Chain::textual(self.plan, cause))
    }

    fn build(&self, stage: &mut Stage<'_>, basis: Basis) -> Fallible<Compiled> {
        if self.support.iter().any(|library| !library.is_stored()) {
            stage.decline(Unstorable::OnUnstored);
        }
        let mut descent =
            Descent { basis, fallbacks: Vec::new(), left_the_chain: false, code_limit: None };
        match hazards::find(self, &descent.basis, stage)? {
            Some(Hazard::ToModules(cause)) => self.drop_modules(&mut descent, cause)?,
            Some(Hazard::ToPriming(hazard)) => descent.drop_priming(PrimingCause::Provider(hazard)),
            None => {}
        }
        loop {
            let attempt = Attempt { build: self, basis: &descent.basis };
            let setback = match attempt.run(stage)? {
                Ok(compiled) => return Ok(descent.finish(compiled)),
                Err(setback) => setback,
            };
            stage.clear();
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
        let header = descent.basis.chain.runs.get(layer).and_then(|run| run.first().cloned());
        descent.fallbacks.push(Fallback::UnsharedCode(header, CodeCause::Conflict(clash)));
        descent.basis = self.unprimed_basis(Chain::build(self.services, self.plan, layer)?)?;
        descent.left_the_chain = true;
        descent.code_limit = Some(layer);
        // The key names the first chain, so these layers' inputs become the provider's own.
        for layer in descent.basis.chain.entries() {
            stage.inherit(&layer.state().inputs);
        }
        Ok(())
    }

    fn drop_modules(&self, descent: &mut Descent, cause: TextCause) -> Fallible<()> {
        let mut basis = self.textual_basis(cause)?;
        basis.forces_dynamic_tls = cause == TextCause::StaticTls;
        *descent = Descent {
            basis,
            fallbacks: Vec::new(),
            left_the_chain: true,
            code_limit: descent.code_limit,
        };
        Ok(())
    }

    fn unprimed_basis(&self, chain: Chain) -> Fallible<Basis> {
        Basis::unprimed(self.services, self.plan, chain, Some(self.provider))
    }
}

impl Compiled {
    /// Providers like it would gain nothing from a lesson.
    fn has_given_up_priming(&self) -> bool {
        self.left_the_chain || !self.fallbacks.is_empty()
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
        let Self { basis, mut fallbacks, left_the_chain, code_limit } = self;
        if left_the_chain {
            fallbacks.extend(basis.chain.ending.clone());
        }
        let priming = basis.priming.name();
        Compiled {
            mode: basis.chain.mode(),
            fallbacks,
            left_the_chain,
            priming,
            code_limit,
            ..compiled
        }
    }
}
