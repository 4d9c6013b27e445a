//! What `cosmo-eval stats` counts of each result, and what it makes of the totals.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::store::totals::{Counts, Totals};
use crate::wire::{CacheState, CosmoEvalResult, NoteCode, Status};

/// The starts of counters' names. Times are in microseconds.
const PHASE: &str = "phase ";
const NOTE: &str = "note ";
// These two are equally long, so that a long name is cut at the same place in both.
const CAUSE: &str = "cause ";
const CAUSE_TIME: &str = "spent ";

#[rustfmt::skip]
const ADVICE: &[(NoteCode, &str)] = &[
    (NoteCode::InputChanged, "list a header that changes often last in its context"),
    (NoteCode::KeyChanged, "keep options and the order of headers the same between builds"),
    (NoteCode::FactChanged, "nothing: an answer that the provider used has changed"),
    (NoteCode::CacheRepaired, "find what changes files in the cache; `cosmo-eval cache verify` lists the damage"),
    (NoteCode::HeadersAsText, "move the declaration into the header that it affects, or list that header last"),
    (NoteCode::CodeNotShared, "build without optimization, or list the header after the large ones"),
    (NoteCode::PrimingNotUsed, "mend the priming source, or remove it"),
    (NoteCode::IncludesAsText, "put the includes first in the source, or list them in the context"),
    (NoteCode::NotLearned, "move what providers share into a `prime` file"),
    (NoteCode::SupportNotFound, "check the name, or add a [support] section"),
    (NoteCode::NoResidentCompiler, "run `cosmo-eval doctor`"),
    (NoteCode::LinkerStarted, "prefer a shared library to a static one, and avoid redefining library functions"),
    (NoteCode::BuildingBehind, "run `cosmo-eval warm` before the build"),
    (NoteCode::PlainExecutable, "leave out `--plain` and the `clang-plain` backend, but for comparing"),
    (NoteCode::PlatformLacks, "build on Linux, where the faster ways exist"),
    (NoteCode::NoLibclang, "install the libclang of this Clang"),
    (NoteCode::NotStored, "pass outside values through the input, or set `assume-pure` if they never reach the output"),
    (NoteCode::CacheReadOnly, "set COSMO_EVAL_CACHE_DIR to a folder that can be written"),
    (NoteCode::RemoteNotUsed, "check the remote's address and keys with `cosmo-eval doctor`"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub requests: u64,
    pub failures: u64,
    pub results_reused: u64,
    pub providers_reused: u64,
    pub providers_built: u64,
    pub modules_built: u64,
    pub modules_fetched: u64,
    pub timings_millis: BTreeMap<String, f64>,
    /// How many notes had each code.
    pub notes: BTreeMap<String, u64>,
    /// The worst is first.
    pub causes: Vec<CountedCause>,
}

#[derive(Serialize)]
pub struct CountedCause {
    pub code: String,
    pub message: String,
    pub requests: u64,
    /// The whole time of those requests.
    pub millis: f64,
    pub advice: &'static str,
}

pub fn counts(result: &CosmoEvalResult) -> Counts {
    let summary = &result.cache_summary;
    let is_built = |state| matches!(state, CacheState::Created | CacheState::Invalidated);
    let micros = |millis: &f64| (millis * 1e3) as u64;
    let mut counts = Counts::default();
    counts.add(&["requests"], 1);
    counts.add(&["failures"], (result.status == Status::Failed).into());
    counts.add(&["resultsReused"], (summary.result == CacheState::Reused).into());
    counts.add(&["providersReused"], (summary.provider == CacheState::Reused).into());
    counts.add(&["providersBuilt"], is_built(summary.provider).into());
    counts.add(&["modulesBuilt"], summary.modules_built.into());
    counts.add(&["modulesFetched"], summary.modules_fetched.into());
    for (phase, millis) in &result.timings_millis {
        counts.add(&[PHASE, phase], micros(millis));
    }
    let total = result.timings_millis.get("total").map_or(0, micros);
    for note in &summary.notes {
        counts.add(&[NOTE, &note.code], 1);
        counts.add(&[CAUSE, &note.code, " ", &note.message], 1);
        counts.add(&[CAUSE_TIME, &note.code, " ", &note.message], total);
    }
    counts
}

impl Stats {
    pub fn of(totals: &Totals) -> Self {
        let total = |name: &str| totals.get(name).copied().unwrap_or(0);
        let millis = |micros: u64| micros as f64 / 1e3;
        let starting = |start: &'static str| {
            totals.iter().filter_map(move |(name, count)| Some((name.strip_prefix(start)?, *count)))
        };
        let mut causes = Vec::new();
        for (cause, micros) in starting(CAUSE_TIME) {
            let (code, message) = cause.split_once(' ').unwrap_or_default();
            let advice =
                ADVICE.iter().find(|(known, _)| known.name() == code).map_or("", |it| it.1);
            causes.push(CountedCause {
                code: code.to_owned(),
                message: message.to_owned(),
                requests: total(&format!("{CAUSE}{cause}")),
                millis: millis(micros),
                advice,
            });
        }
        causes.sort_by(|one, other| other.millis.total_cmp(&one.millis));
        Self {
            requests: total("requests"),
            failures: total("failures"),
            results_reused: total("resultsReused"),
            providers_reused: total("providersReused"),
            providers_built: total("providersBuilt"),
            modules_built: total("modulesBuilt"),
            modules_fetched: total("modulesFetched"),
            timings_millis: starting(PHASE)
                .map(|(name, it)| (name.to_owned(), millis(it)))
                .collect(),
            notes: starting(NOTE).map(|(code, count)| (code.to_owned(), count)).collect(),
            causes,
        }
    }
}
