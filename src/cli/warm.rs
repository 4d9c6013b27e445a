//! `cosmo-eval warm`.

use super::arguments::Output;
use super::ui::{self, BAD, DIM, GOOD, Spinner};
use super::{Exit, require_package};
use crate::wire::{CacheState, Failure, Fallible, NoteCode, Status};
use crate::{Evaluator, Hooks};

pub fn run(evaluator: &Evaluator, contexts: &[String], output: Output) -> Fallible<Exit> {
    require_package(evaluator)?;
    let names: Vec<_> = contexts.iter().map(String::as_str).collect();
    let spinner = Spinner::new();
    let hooks = Hooks { progress: Some(&|it| spinner.observe(it)), ..Hooks::default() };
    let report = evaluator.warm_with(&names, hooks);
    drop(spinner);
    Failure::check(&report.diagnostics)?;
    let all = || {
        report
            .contexts
            .iter()
            .map(|it| ("context", it))
            .chain(report.providers.iter().map(|it| ("provider", it)))
    };
    let exit = all().map(|(_, (_, result))| Exit::of(result)).max().unwrap_or(Exit::Success);
    if output.json {
        ui::json(&report);
        return Ok(exit);
    }
    let mut shown = Vec::new();
    let mut shown_notes = Vec::new();
    for (kind, (name, result)) in all() {
        let summary = &result.cache_summary;
        let state = if kind == "context" { summary.state } else { summary.provider };
        let (style, word) = match (result.status, state) {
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
    Ok(exit)
}
