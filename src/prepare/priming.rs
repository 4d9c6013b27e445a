//! Builds the priming layer that `plan::priming` describes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::layer::{LayerBuild, Stop};
use super::{Chain, LayerEntry, checkout};
use crate::plan::layer::{Layer, LayerModule, Sharing};
use crate::plan::{ContextPlan, Patience, PrimingCause, Scope, priming as rules, vocabulary};
use crate::resolve::header::leading_includes;
use crate::store::{Held, Key, Stage};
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
        name: PrimingName,
    },
    Unused(PrimingCause, Vec<Diagnostic>),
}

/// What finds a priming layer again, above the same chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrimingName {
    text_digest: String,
    identity: String,
    scope: Scope,
    pub has_lessons: bool,
}

impl Priming {
    /// The priming that the user wrote.
    pub fn own(services: Services<'_>, plan: &ContextPlan, chain: &Chain) -> Fallible<Self> {
        Self::of(services, plan, chain, &plan.target.context.primes, false, Patience::Layers)
    }

    /// A missing layer is built only if the request has the patience that is `needed`.
    pub fn of(
        services: Services<'_>,
        plan: &ContextPlan,
        chain: &Chain,
        sources: &[Source],
        has_lessons: bool,
        needed: Patience,
    ) -> Fallible<Self> {
        if sources.is_empty() || chain.is_unfinished() {
            return Ok(Self::Absent);
        }
        if let Some(cause) = obstacle(plan, chain) {
            return Ok(Self::Unused(cause, Vec::new()));
        }
        match Self::in_scope(services, plan, chain, chain.scope, sources, has_lessons, needed)? {
            Some(priming) => Ok(priming),
            None => Self::in_scope(services, plan, chain, Scope::Own, sources, has_lessons, needed)
                .map(Option::unwrap_or_default),
        }
    }

    /// `None` if it would be tied to this checkout.
    fn in_scope(
        services: Services<'_>,
        plan: &ContextPlan,
        chain: &Chain,
        scope: Scope,
        sources: &[Source],
        has_lessons: bool,
        needed: Patience,
    ) -> Fallible<Option<Self>> {
        let includes_of = |source: &Source| {
            let mut includes =
                leading_includes(&source.text, &source.directory, &Default::default());
            for (header, _) in includes.iter_mut().filter(|_| scope == Scope::Package) {
                *header = checkout::hidden(plan, header);
            }
            includes
        };
        let text = rules::text(&Vec::from_iter(sources.iter().map(|it| (it, includes_of(it)))));
        let text_digest = digest([&text]);
        let name = PrimingName { text_digest, identity: String::new(), scope, has_lessons };
        let key = key(plan, chain, &name);
        let build = |stage: &mut Stage<'_>| {
            let mut build = LayerBuild::new(services, plan, chain, scope, stage, &text);
            let outcome = module(services, chain, &mut build);
            build.conclude(outcome)
        };
        let entry = match plan.patience {
            patience if patience >= needed => Some(services.cache.get(&key, build)?),
            Patience::Nothing => services.cache.find_or_defer(&key, &|_| Ok(()))?,
            _ => services.cache.find(&key, &|_| Ok(()))?,
        };
        Ok(match entry {
            Some(entry) if matches!(entry.value, Layer::Tied(_)) => None,
            Some(entry) => Some(Self::from_entry(entry, name).placed_in(sources)),
            None => Some(Self::Absent),
        })
    }

    pub fn named(
        services: Services<'_>,
        plan: &ContextPlan,
        chain: &Chain,
        name: &PrimingName,
    ) -> Option<Self> {
        let found = services.cache.find_anywhere(&key(plan, chain, name));
        let entry: Held<Layer> = found.ok()??;
        let is_the_same = entry.identity == name.identity && entry.value.module().is_some();
        is_the_same.then(|| Self::from_entry(entry, name.clone()))
    }

    pub fn layer(&self) -> Option<&LayerEntry> {
        match self {
            Self::Ready { layer, .. } => Some(layer),
            _ => None,
        }
    }

    pub fn name(&self) -> Option<PrimingName> {
        match self {
            Self::Ready { name, .. } => Some(name.clone()),
            _ => None,
        }
    }

    /// Gives its warnings the sources' own names.
    fn placed_in(mut self, sources: &[Source]) -> Self {
        let Self::Unused(_, warnings) = &mut self else { return self };
        for span in warnings.iter_mut().flat_map(Diagnostic::spans_mut) {
            let mut numbered = sources.iter().enumerate();
            let is_meant =
                |(at, source): &(usize, &Source)| rules::name_in_layer(*at, source) == span.file;
            if let Some((_, source)) = numbered.find(is_meant) {
                span.file = source.name.clone();
            }
        }
        self
    }

    fn from_entry(entry: Held<Layer>, name: PrimingName) -> Self {
        match &entry.value {
            Layer::Unprimed(cause, warnings) => Self::Unused(cause.clone(), warnings.clone()),
            _ if !entry.is_stored() => Self::Unused(PrimingCause::NotStored, Vec::new()),
            _ => {
                let name = PrimingName { identity: entry.identity.clone(), ..name };
                Self::Ready { layer: Arc::new(entry), name }
            }
        }
    }
}

/// Why no priming at all can be used above a chain.
pub fn obstacle(plan: &ContextPlan, chain: &Chain) -> Option<PrimingCause> {
    if !plan.shares_code() || !chain.tail.is_empty() || chain.modules.is_empty() {
        return Some(PrimingCause::NoBase);
    }
    if chain.below().has_late_constants {
        return Some(PrimingCause::LateConstants);
    }
    let friend = vocabulary::stateful_friend(chain.traces().map(|traces| &traces.functions));
    Guard::PrimingFriends
        .heed(friend)
        .map(|name| PrimingCause::StatefulFriend { name: name.to_owned() })
}

fn key(plan: &ContextPlan, chain: &Chain, name: &PrimingName) -> Key {
    let PrimingName { scope, text_digest, has_lessons, .. } = name;
    let key = chain
        .layer_key(plan, *scope, "the priming layer")
        .with("priming source", text_digest)
        .in_lineage(plan.lineage(format_args!("priming for {scope:?} above {}", chain.spelling())));
    if *has_lessons { key } else { key.travelling() }
}

fn module(
    services: Services<'_>,
    chain: &Chain,
    build: &mut LayerBuild<'_, '_>,
) -> Result<LayerModule, Stop> {
    let (survey, said) = build.survey()?;
    check_errors(&said)?;
    if let Some(file) = build.new_file() {
        return Err(PrimingCause::ReadsOwnHeader { path: file.display().to_string() }.into());
    }
    rules::judge_survey(&survey, chain.below().counter)?;

    let said = build.build_module(Sharing::WithCode)?;
    check_errors(&said)?;
    // A provider that uses the same templates is owed the same warning.
    if let Some(warning) = Guard::PrimingWarnings.heed(said.first()) {
        return Err(PrimingCause::MakesHeaderWarn { clang_said: warning.message.clone() }.into());
    }

    let failed = |tool_said| PrimingCause::DoesNotCompile { tool_said };
    let code = build.compile_code()?.map_err(failed)?;
    if let Some(warning) = code.warning {
        return Err(failed(warning).into());
    }
    let below = chain.objects(services.symbols)?;
    let below: Vec<_> = below.iter().map(|object| &**object).collect();
    rules::judge_code(&code.symbols, &below)?;
    build.link_code(&code)?.map_err(failed)?;
    Ok(LayerModule { name: build.module_name(), ..LayerModule::default() })
}

fn check_errors(said: &[Diagnostic]) -> Result<(), Stop> {
    let Some(first) = said.iter().find(|it| it.is_error()) else { return Ok(()) };
    let cause = PrimingCause::DoesNotCompile { tool_said: first.message.clone() };
    let as_warning = |error: &Diagnostic| Diagnostic {
        span: error.span.clone(),
        notes: error.notes.clone(),
        ..Code::ClangWarning.warning(format!("priming is not used: {}", error.message))
    };
    let placed = said.iter().filter(|it| it.is_error() && it.span.is_some());
    let warnings = placed.map(as_warning).collect();
    Err(Stop::Settled(Layer::Unprimed(cause, warnings)))
}

impl From<PrimingCause> for Stop {
    fn from(cause: PrimingCause) -> Self {
        Self::Settled(Layer::Unprimed(cause, Vec::new()))
    }
}
