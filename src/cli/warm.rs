//! `cosmo-eval warm`.

use super::ui::{self, BAD, DIM, GOOD, Progress};
use super::{Exit, require_package};
use crate::wire::{CacheState, Failure, Fallible, Status};
use crate::{CancelToken, Evaluator};

pub fn run(evaluator: &Evaluator, contexts: &[String], json: bool) -> Fallible<Exit> {
    require_package(evaluator)?;
    let names: Vec<_> = contexts.iter().map(String::as_str).collect();
    let progress = Progress::new();
    let report = evaluator.warm_observed(
        &names,
        &CancelToken::new(),
        Some(&|event, subject| progress.observe(event, subject)),
    );
    drop(progress);
    Failure::check(&report.diagnostics)?;
    let all = || {
        report
            .contexts
            .iter()
            .map(|it| ("context", it))
            .chain(report.providers.iter().map(|it| ("provider", it)))
    };
    let exit = all().map(|(_, (_, result))| Exit::of(result)).max().unwrap_or(Exit::Success);
    if json {
        ui::json(&report);
        return Ok(exit);
    }
    let mut shown = Vec::new();
    for (kind, (name, result)) in all() {
        let summary = &result.cache_summary;
        let state = if kind == "context" { summary.state } else { summary.provider };
        let (style, word) = match (result.status, state) {
            (Status::Succeeded, CacheState::Reused) => (DIM, "fresh"),
            (Status::Succeeded, _) => (GOOD, "built"),
            _ => (BAD, "failed"),
        };
        ui::status(format_args!("{style}{word:>6}{style:#} {kind} {name}"));
        let is_news =
            ["as text", "is not used", "rebuilt"].iter().any(|it| summary.message.contains(it));
        if is_news && result.status == Status::Succeeded {
            ui::status(format_args!("       {DIM}{}{DIM:#}", summary.message));
        }
        // A context's diagnostics are also those of each of its providers.
        let new: Vec<_> =
            result.diagnostics.iter().filter(|it| !shown.contains(*it)).cloned().collect();
        ui::diagnostics(&new);
        shown.extend(new);
    }
    Ok(exit)
}
