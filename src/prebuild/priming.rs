//! Builds the priming layer that `plan::priming` describes.

use std::sync::Arc;

use super::build::{LayerBuild, Stop};
use crate::layers::{Chain, LayerEntry};
use crate::plan::layer::{Layer, LayerModule, Sharing};
use crate::plan::{Cause, ContextPlan, Wait, friends, priming as rules};
use crate::platform::ir;
use crate::resolve::header::leading_includes;
use crate::store::{Lease, Stage};
use crate::tools::Services;
use crate::util::guard::Guard;
use crate::util::text::{Source, digest};
use crate::wire::{Code, Diagnostic, Fallible};

#[derive(Clone, Default)]
pub enum Priming {
    /// There is nothing to prime with, or its layer was not waited for.
    #[default]
    Absent,
    Ready {
        layer: LayerEntry,
        has_lessons: bool,
        /// What a resident compiler reads ahead of the provider.
        rehearsal: Arc<str>,
    },
    /// With what its author should be told.
    Unused(Cause, Vec<Diagnostic>),
}

impl Priming {
    /// The priming that the user wrote.
    pub fn own(services: Services<'_>, plan: &ContextPlan, chain: &Chain) -> Fallible<Self> {
        Self::of(services, plan, chain, &plan.target.context.primes, &[], Wait::Layers)
    }

    /// A missing layer is built only if the request waits for as much as is `needed`.
    pub(super) fn of(
        services: Services<'_>,
        plan: &ContextPlan,
        chain: &Chain,
        sources: &[Source],
        lessons: &[String],
        needed: Wait,
    ) -> Fallible<Self> {
        if sources.is_empty() || chain.is_unfinished() {
            return Ok(Self::Absent);
        }
        if let Some(cause) = obstacle(plan, chain) {
            return Ok(Self::Unused(cause, Vec::new()));
        }
        let text = text_of(sources);
        let scope = chain.scope();
        let key = chain
            .layer_key(plan, scope, "the priming layer")
            .with("priming source", digest([&text]))
            .with_logical_name(
                plan.logical_name(format_args!("priming above {}", chain.spelling())),
            );
        let key = if lessons.is_empty() { key.uploadable() } else { key };
        let build = |stage: &mut Stage<'_>| {
            let mut build = LayerBuild::new(services, plan, chain, scope, stage, &text);
            let outcome = build.priming_module();
            build.conclude(outcome)
        };
        let entry = match plan.wait {
            wait if wait >= needed => Some(services.cache.get(&key, build)?),
            Wait::Nothing => services.cache.find_or_defer(&key, &|_| Ok(()))?,
            _ => services.cache.find(&key, &|_| Ok(()))?,
        };
        Ok(entry.map_or(Self::Absent, |entry| Self::from_entry(entry, sources, lessons)))
    }

    pub fn layer(&self) -> Option<&LayerEntry> {
        match self {
            Self::Ready { layer, .. } => Some(layer),
            _ => None,
        }
    }

    pub fn rehearsal(&self) -> &str {
        match self {
            Self::Ready { rehearsal, .. } => rehearsal,
            _ => "",
        }
    }

    fn from_entry(entry: Lease<Layer>, sources: &[Source], lessons: &[String]) -> Self {
        match &entry.value {
            Layer::Refused(cause) => Self::Unused(cause.clone(), Vec::new()),
            Layer::Unprimed(cause, warnings) => {
                Self::Unused(cause.clone(), placed_in(warnings, sources))
            }
            _ if !entry.is_stored() => Self::Unused(Cause::NotStored, Vec::new()),
            _ => Self::Ready {
                layer: Arc::new(entry),
                has_lessons: !lessons.is_empty(),
                rehearsal: rules::rehearsal(lessons).into(),
            },
        }
    }
}

/// Why no priming at all can be used above a chain.
pub fn obstacle(plan: &ContextPlan, chain: &Chain) -> Option<Cause> {
    if !plan.strategy.shares_code || !chain.text_headers().is_empty() || !chain.has_modules() {
        return Some(Cause::NoBase);
    }
    let below = chain.below();
    if below.has_late_constants {
        return Some(Cause::LateConstants);
    }
    let friend = friends::stateful_friend(below.functions.iter().copied());
    Guard::InstantiationOrder.heed(friend).map(|it| Cause::StatefulFriend(friends::name_in(it)))
}

fn text_of(sources: &[Source]) -> String {
    let includes_of =
        |source: &Source| leading_includes(&source.text, &source.directory, &Default::default());
    rules::text(&Vec::from_iter(sources.iter().map(|source| (source, includes_of(source)))))
}

/// Gives warnings the sources' own names.
fn placed_in(warnings: &[Diagnostic], sources: &[Source]) -> Vec<Diagnostic> {
    let mut warnings = warnings.to_vec();
    for span in warnings.iter_mut().flat_map(Diagnostic::spans_mut) {
        let is_meant =
            |(at, source): &(usize, &Source)| rules::name_in_layer(*at, source) == span.file;
        if let Some((_, source)) = sources.iter().enumerate().find(is_meant) {
            span.file = source.name.clone();
        }
    }
    warnings
}

impl LayerBuild<'_, '_> {
    fn priming_module(&mut self) -> Result<LayerModule, Stop> {
        let (preprocessed, said) = self.preprocessed()?;
        check_errors(&said)?;
        if let Some(file) = self.new_file() {
            return Err(Cause::ReadsOwnHeader(file.to_owned()).into());
        }
        rules::judge_scan(&self.scan(&preprocessed), self.below.below().counter)?;

        let said = self.build_module(Sharing::WithCode)?;
        check_errors(&said)?;
        // A provider that uses the same templates is owed the same warning.
        if let Some(warning) = Guard::PrimingWarnings.heed(said.first()) {
            return Err(Cause::MakesHeaderWarn(warning.message.clone()).into());
        }
        let code = self.compile_code(false)??;
        let (below, _) = self.llvm_text(&self.below.import(), &self.below.options())?;
        rules::judge_code(&code, &ir::initializers(&below))?;
        Ok(LayerModule { name: self.module_name(), ..LayerModule::default() })
    }
}

fn check_errors(said: &[Diagnostic]) -> Result<(), Stop> {
    let Some(first) = said.iter().find(|it| it.is_error()) else { return Ok(()) };
    let as_warning = |error: &Diagnostic| Diagnostic {
        span: error.span.clone(),
        notes: error.notes.clone(),
        ..Code::ClangWarning.warning(format!("priming is not used: {}", error.message))
    };
    let placed = said.iter().filter(|it| it.is_error() && it.span.is_some());
    let cause = Cause::DoesNotCompile(first.message.clone());
    Err(Stop::Settled(Layer::Unprimed(cause, placed.map(as_warning).collect())))
}
