//! What a provider is compiled against.

use std::path::Path;

use crate::plan::{ContextPlan, PrimingCause};
use crate::platform::linker;
use crate::prepare::chain::load_option;
use crate::prepare::priming::Priming;
use crate::prepare::{Chain, LayerEntry, MODULE};
use crate::resolve::Provider;
use crate::resolve::header::{blanked, leading_includes};
use crate::tools::Services;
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
        basis.priming = Priming::build(services, plan, &basis.chain)?;
        Ok(basis)
    }

    /// The chain's modules, and then the priming layer.
    pub fn layers(&self) -> impl Iterator<Item = &LayerEntry> {
        self.chain.modules.iter().chain(self.priming.layer())
    }

    /// Why the priming that there is cannot be used, and what its author should be told.
    pub fn unused_priming(&self) -> Option<(&PrimingCause, &[Diagnostic])> {
        match &self.priming {
            Priming::Unused(cause, warnings) => Some((cause, warnings)),
            Priming::Absent | Priming::Ready(_) => None,
        }
    }

    pub(super) fn unprimed(
        services: Services<'_>,
        plan: &ContextPlan,
        mut chain: Chain,
        provider: Option<&Provider>,
    ) -> Fallible<Self> {
        let mut text = String::new();
        if let Some(Provider { source, .. }) = provider {
            let mut taken = Vec::new();
            for (header, range) in leading_includes(&source.text, &source.directory) {
                if !chain.extend(services, plan, &header)? {
                    break;
                }
                taken.push(range);
            }
            text = blanked(&source.text, taken);
        }
        Ok(Self { chain, priming: Priming::Absent, text, forces_dynamic_tls: false })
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
