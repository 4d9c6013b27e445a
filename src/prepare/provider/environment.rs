//! What a provider is compiled against, and the texts that make up its translation unit.

use std::path::Path;

use crate::layers::{Chain, LayerEntry, MODULE, includes, load_option};
use crate::plan::ContextPlan;
use crate::plan::strategy::{Headers, Tried};
use crate::prebuild::{self, Priming, lessons};
use crate::resolve::Provider;
use crate::tools::Services;
use crate::wire::Fallible;

#[derive(Clone)]
pub struct Environment {
    /// The context's headers, and then those of the provider's leading includes that it has taken over.
    pub chain: Chain,
    pub priming: Priming,
    /// How many of the chain's headers are the context's.
    context_headers: usize,
}

/// A text that has none of these cannot name a file.
const FILE_MARKS: &[&str] = &["#", "%:", "??=", "incbin"];

impl Environment {
    /// The most that the cache has, or that the plan waits for. With no provider, it only primes.
    pub fn new(
        services: Services<'_>,
        plan: &ContextPlan,
        context: Chain,
        provider: Option<&Provider>,
    ) -> Fallible<Self> {
        let context_headers = context.headers.len();
        let leading = provider.map(Provider::leading_headers).unwrap_or_default();
        let chain = prebuild::extend(services, plan, context, &leading)?;
        let priming = Priming::own(services, plan, &chain)?;
        Ok(Self { chain, priming, context_headers })
    }

    /// With the shipped and learned priming as well as the user's.
    pub fn with_lessons(self, services: Services<'_>, plan: &ContextPlan) -> Fallible<Self> {
        if self.chain.is_unfinished() || matches!(self.priming, Priming::Unused(..)) {
            return Ok(self);
        }
        let fuller = lessons::priming(services, plan, &self.chain)?;
        let is_better = fuller.layer().is_some() || self.priming.layer().is_none();
        Ok(if is_better { Self { priming: fuller, ..self } } else { self })
    }

    /// The part of it that a strategy uses.
    pub(super) fn limited_to(&self, headers: Headers) -> Self {
        let chain = match headers {
            Headers::Primed => return self.clone(),
            Headers::Modules => self.chain.clone(),
            Headers::SystemModules => self.chain.system_part(),
            Headers::Text => Chain::of_text(&self.chain.headers),
            Headers::Verbatim => Chain::of_text(&self.chain.headers[..self.context_headers]),
        };
        Self { chain, priming: Priming::Absent, ..*self }
    }

    pub(super) fn as_tried(&self) -> Tried {
        let system_modules = self.chain.system_part().modules().count();
        let has_mixed_modules = (1..self.chain.modules().count()).contains(&system_modules);
        Tried { is_primed: self.priming.layer().is_some(), has_mixed_modules }
    }

    /// The chain's modules, and then the priming layer.
    pub fn layers(&self) -> impl Iterator<Item = &LayerEntry> {
        self.chain.modules().chain(self.priming.layer())
    }

    /// Whether any of the provider's own includes has moved into a module or the preamble.
    pub(super) fn has_moved_includes(&self) -> bool {
        self.chain.headers.len() > self.context_headers
    }

    /// The lines that include the headers which are not modules.
    pub(super) fn includes(&self, provider: &Provider) -> String {
        let layered = self.chain.layered();
        let mut lines =
            includes(self.chain.headers.get(layered..self.context_headers).unwrap_or_default());
        if self.has_moved_includes() {
            lines += &provider.includes_after(layered.saturating_sub(self.context_headers));
        }
        lines
    }

    /// The provider's text, less the includes that have moved.
    pub(super) fn text(&self, provider: &Provider) -> String {
        provider.text_after_headers(self.chain.headers.len() - self.context_headers)
    }

    pub(super) fn options(&self) -> Vec<String> {
        let mut options = self.chain.options();
        options.extend(self.priming.layer().map(load_option));
        options
    }

    /// What a resident that has loaded the layers must agree on.
    pub(super) fn module_versions(&self) -> Vec<String> {
        self.layers().map(|layer| layer.mapped_version_of(MODULE)).collect()
    }
}

/// The folder to compile a provider's `text` in. Where that cannot matter it is the root, so that
/// providers in different folders share entries and residents.
pub(super) fn directory<'a>(provider: &'a Provider, text: &str) -> &'a Path {
    if FILE_MARKS.iter().any(|mark| text.contains(mark)) {
        &provider.source.directory
    } else {
        Path::new("/")
    }
}
