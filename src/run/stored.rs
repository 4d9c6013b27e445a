//! Stored results: a run is kept when it is sure to be repeatable.

use super::invoke::{Conditions, FactBatch, Invocation, Run, Runnable};
use crate::platform::{Observation, Stamp, host};
use crate::store::{Bucket, Held, Key, RebuildCause, Unstorable};
use crate::wire::{Code, Fallible, OutputKind};

/// A larger output is made again each time. Reading it back would be little faster.
const MAX_STORED_BYTES: usize = 4 << 20;

/// The stored run, or a new one. Identical requests wait on its lock, and so share it.
pub fn get(invocation: &Invocation<'_>) -> Fallible<Held<Run>> {
    let files = &invocation.provider.readable_files;
    let stamps = || files.iter().map(|path| Stamp::at(path)).collect::<Vec<_>>();
    let still_holds = |run: &Run| {
        let fact_holds =
            |then: &FactBatch| invocation.ask(&then.queries).is_ok_and(|now| now == then.answers);
        let holds =
            (!run.saw_metadata || run.stamps == stamps()) && run.facts.iter().all(fact_holds);
        if holds { Ok(()) } else { Err(RebuildCause::FactChanged) }
    };
    invocation.services.cache.get_where(&key(invocation), &still_holds, |stage| {
        let declared: Vec<_> = files.iter().map(|path| Observation::now(path)).collect();
        let mut run = invocation.run(Conditions::Usual)?;
        stage.observe(&std::mem::take(&mut run.loaded), &host::is_system_path);
        if run.saw_metadata {
            run.stamps = stamps();
        }
        stage.observe(&declared, &|_| false);
        if let Some(cause) = obstacle(invocation, &run) {
            stage.decline(cause);
        }
        Ok(run)
    })
}

fn key(invocation: &Invocation<'_>) -> Key {
    let Invocation { provider, settings, prepared, services, code, .. } = *invocation;
    let limits = &services.job.limits;
    let mut key = Key::new(Bucket::Results, "the result");
    if let Runnable::Loadable { compiled, .. } = code {
        key = key.with("provider", &compiled.identity);
    }
    if !provider.readable_files.is_empty() {
        key = key.with("directory", provider.directory.display());
    }
    key.with_each("provider identity", &provider.identity)
        .with("context key", &prepared.target.plan.key_id)
        .with_text("input", settings.input)
        .with_each("entry", provider.invoke.iter().map(|at| &provider.entries[*at]))
        .with("macro output", settings.output_kind == OutputKind::Macro)
        .with("time limit", limits.run_time.as_millis())
        .with("compile time limit", limits.compile_time.as_millis())
        .with("output limit", limits.output_bytes)
        .with("memory limit", limits.memory_bytes)
        .with_each("readable file", provider.readable_files.iter().map(|path| path.display()))
}

fn obstacle(invocation: &Invocation<'_>, run: &Run) -> Option<Unstorable> {
    let bytes: usize = run.outputs.iter().map(|output| output.serialized_output.len()).sum();
    if run.was_cut_short {
        Some(Unstorable::CutShort)
    } else if run.ran_out {
        Some(Unstorable::RanOut)
    } else if bytes > MAX_STORED_BYTES {
        Some(Unstorable::TooLarge)
    } else if run.diagnostics.iter().any(|it| it.is(Code::ImpureProvider)) {
        Some(Unstorable::Impure)
    } else if !run.was_sandboxed {
        Some(Unstorable::Unconfined)
    } else if !matches!(invocation.code, Runnable::Loadable { compiled, .. } if compiled.is_stored())
    {
        Some(Unstorable::OnUnstored)
    } else {
        None
    }
}
