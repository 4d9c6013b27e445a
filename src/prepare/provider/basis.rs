//! What a provider is compiled against.

use std::path::Path;
use std::sync::Arc;

use crate::plan::sharing::{Conflict, Linkage};
use crate::plan::{ContextPlan, Patience, PrimingCause};
use crate::platform::{Object, linker};
use crate::prepare::chain::{code_of, load_option};
use crate::prepare::priming::Priming;
use crate::prepare::{Chain, LayerEntry, MODULE, lessons};
use crate::resolve::Provider;
use crate::tools::{Services, Symbols};
use crate::util::text::words;
use crate::wire::{Diagnostic, Fallible};

#[derive(Clone)]
pub struct Basis {
    /// The context's chain, and then the provider's own leading includes.
    pub chain: Chain,
    pub(super) priming: Priming,
    /// The provider's text, less the includes that are in the chain.
    pub(super) text: String,
    /// Whether each thread-local variable is given the model that a shared object can have.
    pub(super) forces_dynamic_tls: bool,
}

/// A text that has none of these cannot name a file.
const FILE_MARKS: &[&str] = &["#", "%:", "??=", "incbin"];

impl Basis {
    /// With no provider, this only primes the context.
    pub fn new(
        services: Services<'_>,
        plan: &ContextPlan,
        chain: Chain,
        provider: Option<&Provider>,
    ) -> Fallible<Self> {
        let mut basis = Self::unprimed(services, plan, chain, provider)?;
        basis.priming = Priming::own(services, plan, &basis.chain)?;
        if plan.patience == Patience::Everything {
            basis.add_lessons(services, plan)?;
        }
        Ok(basis)
    }

    /// Replaces the user's priming by that which also has what is shipped and learned.
    pub(super) fn add_lessons(
        &mut self,
        services: Services<'_>,
        plan: &ContextPlan,
    ) -> Fallible<()> {
        if self.chain.is_unfinished() || self.unused_priming().is_some() {
            return Ok(());
        }
        let fuller = lessons::priming(services, plan, &self.chain)?;
        if fuller.layer().is_some() || self.priming.layer().is_none() {
            self.priming = fuller;
        }
        Ok(())
    }

    /// What the provider's basis was while fewer of these layers were ready, the highest first.
    pub(super) fn earlier<'a>(
        &'a self,
        plan: &'a ContextPlan,
        provider: &'a Provider,
    ) -> impl Iterator<Item = Self> {
        self.chain.rungs().iter().rev().map(|rung| {
            let own_layered = rung.headers.saturating_sub(plan.target.context.headers.len());
            Self::on(self.chain.cut_at(plan, *rung), provider.text_after_headers(own_layered))
        })
    }

    /// The chain's modules, and then the priming layer.
    pub fn layers(&self) -> impl Iterator<Item = &LayerEntry> {
        self.chain.modules.iter().chain(self.priming.layer())
    }

    /// For each of the [`layers`](Self::layers), its code if it shares that.
    pub(super) fn shared_code(&self, symbols: &Symbols) -> Fallible<Vec<Option<Arc<Object>>>> {
        self.layers().map(|layer| code_of(symbols, layer)).collect()
    }

    /// Which of `layers` a provider calls into. [`Linkage`] says what the others mean.
    pub(super) fn layers_needed(
        &self,
        provider: &Object,
        layers: &[Option<&Object>],
        wanted: &[String],
        is_outside: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<usize>, Conflict> {
        let literals = self.chain.traces().flat_map(|traces| &traces.literals);
        let literals = &Vec::from_iter(literals.map(String::as_str));
        let exposes_function_names = self.chain.traces().any(|it| it.exposes_function_names);
        Linkage { provider, layers, wanted, is_outside, literals, exposes_function_names }
            .layers_needed()
    }

    /// Why the priming that there is cannot be used, and what its author should be told.
    pub fn unused_priming(&self) -> Option<(&PrimingCause, &[Diagnostic])> {
        match &self.priming {
            Priming::Unused(cause, warnings) => Some((cause, warnings)),
            Priming::Absent | Priming::Ready { .. } => None,
        }
    }

    pub fn unprimed(
        services: Services<'_>,
        plan: &ContextPlan,
        mut chain: Chain,
        provider: Option<&Provider>,
    ) -> Fallible<Self> {
        let mut text = String::new();
        if let Some(provider) = provider {
            let layered = chain.extend(services, plan, &provider.leading_headers())?;
            text = provider.text_after_headers(layered);
        }
        Ok(Self::on(chain, text))
    }

    fn on(chain: Chain, text: String) -> Self {
        Self { chain, priming: Priming::Absent, text, forces_dynamic_tls: false }
    }

    pub(super) fn options(&self) -> Vec<String> {
        let mut options = self.chain.options();
        options.extend(self.priming.layer().map(load_option));
        if self.forces_dynamic_tls {
            options.extend(words(linker::DYNAMIC_TLS_OPTIONS));
        }
        options
    }

    /// What a resident that has loaded the layers must agree on.
    pub(super) fn module_versions(&self) -> Vec<String> {
        self.layers().map(|layer| layer.version_of(MODULE)).collect()
    }

    /// The folder to compile in. Where that cannot matter it is the root, so that providers in
    /// different folders share entries and residents.
    pub(super) fn directory<'a>(&self, provider: &'a Provider) -> &'a Path {
        if FILE_MARKS.iter().any(|mark| self.text.contains(mark)) {
            &provider.source.directory
        } else {
            Path::new("/")
        }
    }
}
