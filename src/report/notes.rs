//! Collects a note for every rebuild, and for every faster way that a request did not take.

use super::{Trail, words};
use crate::plan::{Cause, Fallback, Lost};
use crate::prebuild::Priming;
use crate::prepare::{Prepared, Program};
use crate::resolve::Provider;
use crate::resolve::support::{Support, SupportKind};
use crate::run::Storage;
use crate::store::{CacheLog, DeferredBuild, Provenance, Unstorable};
use crate::tools::NoResident;
use crate::wire::{CacheNote, FactAnswer, NoteCode};

pub struct Remark {
    pub note: CacheNote,
    /// Whether the summary's `message` has it too.
    pub is_headline: bool,
}

pub fn of(trail: &Trail, log: &CacheLog) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for build in &log.builds {
        if let Provenance::Built(Some(cause)) = &build.provenance {
            // The first rebuild is the cause, and the rest follow from it.
            let is_headline = remarks.is_empty();
            remarks.push(Remark { note: words::rebuild(&build.subject, cause), is_headline });
        }
    }
    for DeferredBuild { subject, cause } in &log.deferred {
        if let Some(cause) = cause {
            let is_headline = remarks.is_empty();
            remarks.push(Remark { note: words::later_rebuild(subject, cause), is_headline });
        }
        let note = words::building_behind(subject, &trail.behind);
        remarks.push(Remark { note, is_headline: false });
    }
    if let Some(prepared) = &trail.prepared {
        let has_own_priming = !trail.description.context.primes.is_empty();
        for fallback in fallbacks(prepared) {
            let is_headline = match fallback.lost {
                Lost::SharedCode | Lost::Loader => false,
                Lost::Priming => {
                    has_own_priming && !matches!(fallback.cause, Cause::DoesNotCompile(_))
                }
                Lost::Modules | Lost::Everything => true,
            };
            remarks.push(Remark { note: words::fallback(&fallback), is_headline });
        }
    }
    let mut details = Vec::new();
    if let Some(compiled) = trail.prepared.as_ref().and_then(Prepared::newly_compiled) {
        details.extend(compiled.no_resident.and_then(no_resident));
    }
    details.extend(trail.description.provider.as_deref().and_then(includes_as_text));
    details.extend(trail.prepared.as_ref().and_then(not_learned));
    details.extend(trail.description.context.support.iter().filter_map(support_not_found));
    details.extend(no_libclang(trail));
    details.extend(not_stored(trail, log));
    remarks.extend(details.into_iter().map(|note| Remark { note, is_headline: false }));
    if let Some((url, error)) = &log.remote_error {
        remarks.push(Remark { note: words::remote_error(url, error), is_headline: true });
    }
    if log.is_read_only {
        let message =
            "the cache is read-only, so what is built lasts only as long as this evaluator";
        let note = CacheNote::new(NoteCode::CacheReadOnly, message.to_owned(), None);
        remarks.push(Remark { note, is_headline: true });
    }
    remarks
}

fn fallbacks(prepared: &Prepared) -> Vec<Fallback> {
    let mut fallbacks = match (&prepared.program, prepared.chain()) {
        (Some(Program::Stored(compiled)), _) => compiled.value.fallbacks.clone(),
        (_, Some(chain)) => chain.fallbacks(&prepared.code_context().plan.strategy),
        (_, None) => Vec::new(),
    };
    if let Some(Priming::Unused(cause, _)) = prepared.environment.as_ref().map(|it| &it.priming) {
        fallbacks.push(Fallback::new(Lost::Priming, cause.clone()));
    }
    fallbacks
}

fn no_resident(cause: NoResident) -> Option<CacheNote> {
    let why = match cause {
        NoResident::NotWorthwhile => return None,
        NoResident::PlatformLacks => "this platform has none",
        NoResident::ClangUnsuited => "this Clang cannot be forked after its preamble",
        NoResident::SourceTooLarge => "the source is larger than the room that it has",
        NoResident::Lost => "it ended, or a header changed while it was read",
    };
    let message = format!("a resident compiler is not used: {why}");
    Some(CacheNote::new(NoteCode::NoResidentCompiler, message, None))
}

fn includes_as_text(provider: &Provider) -> Option<CacheNote> {
    let (stop, directive) = provider.end_of_leading_includes()?;
    let message = format!(
        "the includes after line {} are read as text each time: the leading includes stop at `#{directive}`",
        stop.line - 1
    );
    Some(CacheNote::new(NoteCode::IncludesAsText, message, Some(provider.name())))
}

fn not_learned(prepared: &Prepared) -> Option<CacheNote> {
    let why = words::cause(prepared.no_lesson.as_ref()?);
    let message =
        format!("the source cannot become a lesson, so no priming is learned from it: {why}");
    Some(CacheNote::new(NoteCode::NotLearned, message, None))
}

fn support_not_found(Support { name, kind }: &Support) -> Option<CacheNote> {
    if *kind != SupportKind::Label {
        return None;
    }
    let message = format!(
        "`{name}` is no [support] section, and no library of that name was found, so it is only a part of the key"
    );
    Some(CacheNote::new(NoteCode::SupportNotFound, message, Some(name)))
}

/// Other queries fail without it, but a layout is only poorer.
fn no_libclang(trail: &Trail) -> Option<CacheNote> {
    let prepared = trail.prepared.as_ref()?;
    let of_provider =
        trail.ran.iter().flat_map(|ran| &ran.run.facts).flat_map(|batch| &batch.answers);
    let is_class =
        |answer: &FactAnswer| matches!(answer, FactAnswer::Type(facts) if facts.kind.is_class());
    let target = &prepared.target.plan.target;
    if !prepared.facts.iter().chain(of_provider).any(is_class) || target.libclang().is_some() {
        return None;
    }
    let message = format!(
        "a class has no `methods`, and its fields no aliases, without libclang: {}",
        target.libclang_remedy()
    );
    Some(CacheNote::new(NoteCode::NoLibclang, message, None))
}

fn not_stored(trail: &Trail, log: &CacheLog) -> Vec<CacheNote> {
    let mut notes = Vec::new();
    for build in &log.builds {
        match &build.provenance {
            // The note of the backend says this.
            Provenance::Unstored(Unstorable::Reference | Unstorable::Pending) => {}
            Provenance::Unstored(cause) => notes.push(words::not_stored(&build.subject, cause)),
            Provenance::Found | Provenance::Fetched | Provenance::Built(_) => {}
        }
    }
    if let Some(Storage::Impossible(cause)) = trail.ran.as_ref().map(|ran| &ran.storage) {
        notes.push(words::not_stored("the result", cause));
    }
    notes
}
