//! Assembles a result's `cacheSummary`.

use super::{Trail, notes};
use crate::layers::MODULE;
use crate::plan::strategy::Headers;
use crate::prepare::{Prepared, Program};
use crate::run::Storage;
use crate::store::{Bucket, CacheLog, LoggedBuild, Provenance};
use crate::wire::{CacheMode, CacheState, CacheSummary};

pub fn of(trail: &Trail, log: &CacheLog) -> CacheSummary {
    let prepared = trail.prepared.as_ref();
    let state = prepared.map_or(CacheState::Unknown, |prepared| context_state(prepared, log));
    let remarks = notes::of(trail, log);
    let is_module = |build: &&LoggedBuild| build.bucket == Bucket::Layers && build.has_files;
    CacheSummary {
        key_id: trail.key_id.clone(),
        state,
        artifact_path: prepared.and_then(top_module).unwrap_or_default(),
        message: message(&remarks, state),
        notes: remarks.into_iter().map(|remark| remark.note).collect(),
        mode: prepared.and_then(mode).unwrap_or_default(),
        modules_built: log.builds.iter().filter(is_module).count() as u32,
        modules_fetched: log.modules_fetched,
        provider: match prepared.and_then(|prepared| prepared.program.as_ref()) {
            Some(Program::Stored(compiled)) => state_of(&compiled.provenance),
            _ => CacheState::Disabled,
        },
        result: match trail.ran.as_ref().map(|ran| &ran.storage) {
            Some(Storage::Entry(provenance)) => state_of(provenance),
            _ => CacheState::Disabled,
        },
    }
}

fn context_state(prepared: &Prepared, log: &CacheLog) -> CacheState {
    if prepared.chain().is_none() {
        return CacheState::Unknown;
    }
    if !prepared.code_context().plan.is_cached() {
        return CacheState::Disabled;
    }
    let mut state = CacheState::Reused;
    // A context that is not built yet counts as made by the requests that have to compile it.
    if prepared.newly_compiled().is_some() || prepared.provider.is_none() {
        let is_unfinished = prepared.chain().is_some_and(|chain| chain.is_unfinished());
        for deferred in log.deferred.iter().filter(|_| is_unfinished) {
            match &deferred.cause {
                Some(cause) if cause.is_staleness() => return CacheState::Invalidated,
                _ => state = CacheState::Created,
            }
        }
    }
    for build in &log.builds {
        let is_context =
            matches!(build.bucket, Bucket::Layers | Bucket::Contexts | Bucket::Support);
        match &build.provenance {
            Provenance::Built(Some(cause)) if is_context && cause.is_staleness() => {
                return CacheState::Invalidated;
            }
            Provenance::Built(_) if is_context => state = CacheState::Created,
            _ => {}
        }
    }
    state
}

/// The context's own top module, or failing that the top one that the provider's includes made.
fn top_module(prepared: &Prepared) -> Option<String> {
    let of_context =
        prepared.code_context().built_chain().and_then(|chain| chain.modules().next_back());
    Some(of_context.or(prepared.chain()?.modules().next_back())?.path(MODULE))
}

fn mode(prepared: &Prepared) -> Option<CacheMode> {
    match prepared.working_program() {
        Some(Program::Stored(compiled)) => Some(compiled.value.mode),
        _ if prepared.code_context().plan.strategy.headers <= Headers::Text => {
            Some(CacheMode::Textual)
        }
        _ => prepared.chain().map(|chain| chain.mode()),
    }
}

fn message(remarks: &[notes::Remark], state: CacheState) -> String {
    let headlines = remarks.iter().filter(|remark| remark.is_headline);
    let headlines: Vec<_> = headlines.map(|remark| remark.note.message.as_str()).collect();
    match state {
        CacheState::Created if headlines.is_empty() => {
            "the cache did not have this context".to_owned()
        }
        CacheState::Reused if headlines.is_empty() => {
            "nothing that the context depends on has changed".to_owned()
        }
        _ => headlines.join("; "),
    }
}

fn state_of(provenance: &Provenance) -> CacheState {
    match provenance {
        Provenance::Found | Provenance::Fetched => CacheState::Reused,
        Provenance::Built(_) => CacheState::Created,
        Provenance::Unstored(_) => CacheState::Disabled,
    }
}
