//! Builds the priming layer that `plan::priming` describes.

use std::sync::Arc;

use super::layer::{LayerBuild, Sharing, Stop};
use super::{Chain, LayerEntry};
use crate::plan::layer::{Layer, LayerModule};
use crate::plan::{ContextPlan, PrimingCause, priming as rules, vocabulary};
use crate::tools::Services;
use crate::util::guard::Guard;
use crate::wire::{Code, Diagnostic, Fallible};

#[derive(Clone, Default)]
pub enum Priming {
    /// There is nothing to prime with.
    #[default]
    Absent,
    Ready(LayerEntry),
    Unused(PrimingCause, Vec<Diagnostic>),
}

impl Priming {
    pub fn build(services: Services<'_>, plan: &ContextPlan, chain: &Chain) -> Fallible<Self> {
        let sources = rules::sources(&plan.target.context.primes, &chain.headers);
        if sources.is_empty() {
            return Ok(Self::Absent);
        }
        if let Some(cause) = obstacle(plan, chain) {
            return Ok(Self::Unused(cause, Vec::new()));
        }
        let text: String =
            sources.iter().enumerate().map(|(at, it)| rules::wrapped(at, it)).collect();
        let key = chain
            .layer_key(plan, "the priming layer")
            .with_text("priming source", &text)
            .in_lineage(plan.lineage(format_args!("priming above {}", chain.spelling())));
        let entry = services.cache.get(&key, |stage| {
            let mut build = LayerBuild::new(services, plan, chain, stage, &text);
            let outcome = module(services, chain, &mut build);
            build.conclude(outcome)
        })?;
        Ok(match &entry.value {
            Layer::Unprimed(cause, warnings) => Self::Unused(cause.clone(), warnings.clone()),
            _ if !entry.is_stored() => Self::Unused(PrimingCause::NotStored, Vec::new()),
            _ => Self::Ready(Arc::new(entry)),
        })
    }

    pub fn layer(&self) -> Option<&LayerEntry> {
        match self {
            Self::Ready(layer) => Some(layer),
            _ => None,
        }
    }
}

fn obstacle(plan: &ContextPlan, chain: &Chain) -> Option<PrimingCause> {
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

    let code = build.compile_code()?.filter(|code| !code.has_warnings);
    let code = code.ok_or(PrimingCause::DoesNotCompile)?;
    let below = chain.code(services.symbols)?;
    let below: Vec<_> = below.iter().map(|object| &**object).collect();
    rules::judge_code(&code.symbols, &below)?;
    if !build.link_code(&code)? {
        return Err(PrimingCause::DoesNotCompile.into());
    }
    Ok(LayerModule { name: build.module_name(), ..LayerModule::default() })
}

fn check_errors(said: &[Diagnostic]) -> Result<(), Stop> {
    if !said.iter().any(Diagnostic::is_error) {
        return Ok(());
    }
    let as_warning = |error: &Diagnostic| Diagnostic {
        span: error.span.clone(),
        notes: error.notes.clone(),
        ..Code::ClangWarning.warning(format!("priming is not used: {}", error.message))
    };
    let placed = said.iter().filter(|it| it.is_error() && it.span.is_some());
    let warnings = placed.map(as_warning).collect();
    Err(Stop::Settled(Layer::Unprimed(PrimingCause::DoesNotCompile, warnings)))
}

impl From<PrimingCause> for Stop {
    fn from(cause: PrimingCause) -> Self {
        Self::Settled(Layer::Unprimed(cause, Vec::new()))
    }
}
