//! `cosmo-eval warm`.

use super::arguments::Output;
use super::remote::Pusher;
use super::ui::{self, BAD, DIM, GOOD, Spinner};
use super::{Exit, require_package};
use crate::store::Purpose;
use crate::store::remote::UsedBuild;
use crate::wire::{CacheState, Failure, Fallible, NoteCode, Status};
use crate::{Evaluator, Hooks, WarmReport};

pub fn run(
    evaluator: &Evaluator,
    contexts: &[String],
    pushes: bool,
    output: Output,
) -> Fallible<Exit> {
    require_package(evaluator)?;
    let pusher = pushes.then(|| Pusher::new(evaluator));
    let (mut report, used) =
        warm(evaluator, contexts, if pushes { Purpose::Push } else { Purpose::Build })?;
    let mut exit = exit_of(&report);
    if !output.json {
        show(&report);
    }
    if let Some(pusher) = pusher
        && let Err(error) = pusher.push(&report, used)
    {
        report.status = Status::Failed;
        report.diagnostics.push(error);
        exit = exit.max(Exit::Failed);
    }
    if output.json {
        ui::json(&report);
    }
    Ok(exit)
}

pub fn warm(
    evaluator: &Evaluator,
    contexts: &[String],
    purpose: Purpose,
) -> Fallible<(WarmReport, Vec<UsedBuild>)> {
    let names: Vec<_> = contexts.iter().map(String::as_str).collect();
    let spinner = Spinner::new();
    let hooks = Hooks { progress: Some(&|it| spinner.observe(it)), ..Hooks::default() };
    let (report, used) = evaluator.warm_and_list(&names, hooks, purpose);
    drop(spinner);
    Failure::check(&report.diagnostics)?;
    Ok((report, used))
}

fn exit_of(report: &WarmReport) -> Exit {
    let results = report.contexts.values().chain(report.providers.values());
    results.map(Exit::of).max().unwrap_or(Exit::Success)
}

pub fn show(report: &WarmReport) {
    let contexts = report.contexts.iter().map(|it| ("context", it));
    let providers = report.providers.iter().map(|it| ("provider", it));
    let mut shown = Vec::new();
    let mut shown_notes = Vec::new();
    for (kind, (name, result)) in contexts.chain(providers) {
        let summary = &result.cache_summary;
        let state = if kind == "context" { summary.state } else { summary.provider };
        let (style, word) = match (result.status, state) {
            (Status::Succeeded, _) if summary.modules_fetched > summary.modules_built => {
                (GOOD, "pulled")
            }
            (Status::Succeeded, CacheState::Reused) => (DIM, "fresh"),
            (Status::Succeeded, _) => (GOOD, "built"),
            _ => (BAD, "failed"),
        };
        ui::status(format_args!("{style}{word:>6}{style:#} {kind} {name}"));
        for note in summary.notes.iter().filter(|_| result.status == Status::Succeeded) {
            // A context's notes are also those of each of its providers.
            let is_slight =
                note.is(NoteCode::NoResidentCompiler) || note.is(NoteCode::LinkerStarted);
            if !is_slight && !shown_notes.contains(&note) {
                let subject = note.subject.as_ref().filter(|_| note.is(NoteCode::CodeNotShared));
                let subject = subject.map(|header| format!("{header}: ")).unwrap_or_default();
                ui::status(format_args!("       {DIM}{subject}{}{DIM:#}", note.message));
                shown_notes.push(note);
            }
        }
        // So are its diagnostics.
        let new: Vec<_> =
            result.diagnostics.iter().filter(|it| !shown.contains(*it)).cloned().collect();
        ui::diagnostics(&new);
        shown.extend(new);
    }
}
