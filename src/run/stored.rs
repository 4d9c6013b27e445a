//! Stored results: a run is kept when it is sure to be repeatable.

use super::invoke::{Conditions, FactBatch, Invocation, Run, Runnable};
use super::questions::by_query;
use crate::platform::{FileClock, Observation, Stamp, host};
use crate::store::{Bucket, InputChange, Key, Lease, RebuildCause, Unstorable};
use crate::wire::{Arguments, Code, Fallible};

/// A larger output is made again each time. Reading it back would be little faster.
const MAX_STORED_BYTES: usize = 4 << 20;

/// The stored run, or a new one. Identical requests wait on its lock, and so share it.
pub fn get(invocation: &Invocation<'_>) -> Fallible<Lease<Run>> {
    let still_holds = |run: &Run| check(invocation, run);
    invocation.services.cache.get_where(&key(invocation), &still_holds, |stage| {
        // The key has the text of an unsaved file.
        let files = invocation.provider.readable.files.iter();
        let saved = files.filter(|path| stage.overlays().get(path).is_none());
        let declared: Vec<_> = saved.map(|path| Observation::now(path)).collect();
        let start = FileClock::now();
        let mut run = invocation.run(Conditions::Usual)?;
        if let Some(used) = run.used.iter().find(|used| !used.was_settled_at(start)) {
            used.wait_until_settled();
            stage.mark_uncacheable(Unstorable::InputChanged(used.path()));
        }
        stage.observe(&std::mem::take(&mut run.loaded), &host::is_system_path);
        if run.saw_metadata {
            run.stamps = stamps(invocation);
        }
        stage.observe(&declared, &|_| false);
        if let Some(cause) = obstacle(invocation, &run) {
            stage.mark_uncacheable(cause);
        }
        Ok(run)
    })
}

/// Whether the inputs that the store does not know of are as they were.
fn check(invocation: &Invocation<'_>, run: &Run) -> Result<(), RebuildCause> {
    if let Some(used) = run.used.iter().find(|used| used.has_changed()) {
        return Err(RebuildCause::Input(used.path(), InputChange::Changed));
    }
    let answers = by_query(invocation.settings.host_facts.unwrap_or_default());
    let fact_holds =
        |then: &FactBatch| invocation.ask(&then.queries).is_ok_and(|now| now == then.answers);
    let holds = (!run.saw_metadata || run.stamps == stamps(invocation))
        && run.host_facts.iter().all(|then| answers.get(&then.query) == Some(&&then.answer))
        && run.facts.iter().all(fact_holds);
    if holds { Ok(()) } else { Err(RebuildCause::FactChanged) }
}

fn stamps(invocation: &Invocation<'_>) -> Vec<Option<Stamp>> {
    invocation.provider.readable.files.iter().map(|path| Stamp::at(path)).collect()
}

fn key(invocation: &Invocation<'_>) -> Key {
    let Invocation { provider, settings, prepared, services, code, .. } = *invocation;
    let limits = &services.job.limits;
    let mut key = Key::new(Bucket::Results, "the result");
    if let Runnable::Stored(compiled) = code {
        key = key.with("provider", &compiled.identity);
    }
    let readable = &provider.readable;
    if readable.paths().next().is_some() {
        key = key
            .with("directory", provider.directory.display())
            .with("calling package", readable.base.display());
    }
    for overlay in readable.unsaved(&services.job.overlays) {
        key = key
            .with("unsaved file", overlay.real_path.display())
            .with("unsaved text", &overlay.digest);
    }
    key.with_each("provider identity", &provider.identity)
        .with("context key", &prepared.target.plan.key_id)
        .with_text("input", settings.arguments.map_or(settings.input, Arguments::as_json))
        .with_each("entry", provider.invoke.iter().map(|at| &provider.entries[*at]))
        .with("output kind", format_args!("{:?}", settings.output_kind))
        .with("assumed pure", provider.is_assumed_pure)
        .with("time limit", limits.run_time.as_millis())
        .with("compile time limit", limits.compile_time.as_millis())
        .with("output limit", limits.output_bytes)
        .with("memory limit", limits.memory_bytes)
        .with_each("readable file", readable.paths().map(|path| path.display()))
}

fn obstacle(invocation: &Invocation<'_>, run: &Run) -> Option<Unstorable> {
    let bytes: usize = run.outputs.iter().map(|output| output.serialized_output.len()).sum();
    if !run.pending.is_empty() {
        Some(Unstorable::Pending)
    } else if run.was_cut_short {
        Some(Unstorable::CutShort)
    } else if run.ran_out {
        Some(Unstorable::RanOut)
    } else if bytes > MAX_STORED_BYTES {
        Some(Unstorable::TooLarge)
    } else if run.diagnostics.iter().any(|it| it.is(Code::ImpureProvider)) {
        Some(Unstorable::Impure)
    } else if let Some(what) =
        run.library_effect.clone().filter(|_| !invocation.provider.is_assumed_pure)
    {
        Some(Unstorable::ImpureLibrary(what))
    } else if !run.was_sandboxed {
        Some(Unstorable::Unconfined)
    } else if !matches!(invocation.code, Runnable::Stored(compiled) if compiled.is_stored()) {
        Some(Unstorable::OnUnstored)
    } else {
        None
    }
}
