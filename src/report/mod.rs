//! Step 5: assembles the result from what the other steps left, and puts their causes into words.
//!
//! It decides nothing and does no work. No other module fills in a result.

mod investments;
mod notes;
mod render;
pub mod stats;
mod summary;
mod words;

use std::collections::BTreeSet;

pub use self::investments::investments;
pub use self::render::{Texts, render};
use crate::layers::MODULE;
use crate::platform::limits;
use crate::prebuild::Priming;
use crate::prepare::{Prepared, Program, provider, support};
use crate::resolve::Description;
use crate::run::Ran;
use crate::store::{CacheLog, Root};
use crate::util::overlays::Overlays;
use crate::util::paths::without_parents;
use crate::wire::{
    Artifact, Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, Failure, ToolchainIdentity,
};

/// What a request's steps have produced, as far as it got.
pub struct Trail {
    pub description: Description,
    pub toolchain: Option<ToolchainIdentity>,
    pub key_id: String,
    pub prepared: Option<Prepared>,
    pub ran: Option<Ran>,
    pub behind: Behind,
}

/// Who builds what a request went without.
pub enum Behind {
    /// It is left to a later command.
    Nobody,
    Background,
    /// With why the background gave up on it, a short while ago.
    Failed(String),
}

impl Trail {
    pub fn new(description: Description) -> Self {
        let key_id = String::new();
        Self {
            description,
            toolchain: None,
            key_id,
            prepared: None,
            ran: None,
            behind: Behind::Nobody,
        }
    }
}

/// `failure` is what stopped the request, if anything did.
pub fn assemble(
    trail: Trail,
    failure: Option<Failure>,
    log: &CacheLog,
    cache: &Root,
) -> CosmoEvalResult {
    let mut result = CosmoEvalResult {
        cache_summary: summary::of(&trail, log),
        dependencies: dependencies(&trail, log),
        toolchain_identity: trail.toolchain,
        ..CosmoEvalResult::default()
    };
    if let Some(prepared) = &trail.prepared {
        result.diagnostics = warnings(prepared);
        result.artifacts = artifacts(prepared);
        result.support_binding_metadata = support_names(prepared);
        result.requested_cpp_facts = prepared.facts.clone();
    }
    if let Some(ran) = trail.ran {
        add_run(&mut result, ran);
    }
    result.diagnostics.extend(failure.into_iter().flat_map(|Failure(diagnostics)| diagnostics));
    for diagnostic in &mut result.diagnostics {
        name_low_limits(diagnostic);
        give_real_paths(diagnostic, cache);
    }
    present(&mut result.diagnostics, &trail.description);
    result.settle_status();
    result
}

/// The result of a request that could not be described.
pub fn refusal(failure: Failure, overlays: &Overlays) -> CosmoEvalResult {
    let mut result = CosmoEvalResult::refusal(failure);
    for diagnostic in &mut result.diagnostics {
        name_low_limits(diagnostic);
        diagnostic.rendered =
            Some(render(diagnostic, &Texts { overlays: overlays.clone(), ..Texts::default() }));
    }
    result
}

fn dependencies(trail: &Trail, log: &CacheLog) -> Vec<String> {
    let of_builds = log.dependencies.iter().chain(&trail.description.dependencies);
    let of_run = trail.ran.iter().flat_map(|ran| &ran.run.used).map(|used| used.dependency());
    let paths: BTreeSet<_> =
        of_builds.map(|path| &**path).chain(of_run).map(without_parents).collect();
    paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

/// A program with an error is the request's failure, and brings its warnings with it.
fn warnings(prepared: &Prepared) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for library in &prepared.support {
        warnings.extend_from_slice(&library.value.warnings);
    }
    if let Some(Priming::Unused(_, about_priming)) =
        prepared.environment.as_ref().map(|it| &it.priming)
    {
        warnings.extend_from_slice(about_priming);
    }
    warnings.extend_from_slice(&prepared.header_warnings);
    if let Some(program) = prepared.working_program() {
        warnings.extend_from_slice(program.diagnostics());
    }
    warnings
}

fn artifacts(prepared: &Prepared) -> Vec<Artifact> {
    let layers = prepared.environment.iter().flat_map(|environment| environment.layers());
    let mut artifacts: Vec<_> = layers.filter_map(|it| it.artifact("module", MODULE)).collect();
    for library in &prepared.support {
        artifacts.extend(
            (0..).map_while(|at| library.artifact("support-library", &support::object_name(at))),
        );
    }
    if let Some(Program::Stored(compiled)) = &prepared.program {
        artifacts.extend(compiled.artifact("provider", provider::IMAGE));
    }
    artifacts
}

fn support_names(prepared: &Prepared) -> Vec<String> {
    let mut names = match &prepared.program {
        Some(Program::Executable(executable)) => executable.value.support.clone(),
        _ => prepared.support.iter().map(|library| library.value.name.clone()).collect(),
    };
    names.dedup();
    names
}

fn add_run(result: &mut CosmoEvalResult, Ran { run, sandbox_warning, .. }: Ran) {
    result.diagnostics.extend(sandbox_warning);
    if !run.pending.is_empty() {
        result.host_queries = run.pending;
        return;
    }
    result.diagnostics.extend(run.diagnostics);
    result.requested_cpp_facts.extend(run.facts.into_iter().flat_map(|batch| batch.answers));
    for binding in run.bindings {
        if !result.support_binding_metadata.contains(&binding) {
            result.support_binding_metadata.push(binding);
        }
    }
    result.serialized_output = run.outputs.first().map(|first| first.serialized_output.clone());
    result.outputs = run.outputs;
    result.captured_output = run.captured;
}

/// A low limit can show as almost any failure that has no place in the code.
fn name_low_limits(diagnostic: &mut Diagnostic) {
    let is_the_users = [Code::Cancelled, Code::FactFailed, Code::ProviderDiagnostic];
    if !diagnostic.is_error()
        || diagnostic.span.is_some()
        || is_the_users.iter().any(|it| diagnostic.is(*it))
    {
        return;
    }
    for limit in limits::low() {
        *diagnostic =
            diagnostic.clone().hint(format!("`{limit}` is in force, and may be the cause"));
    }
}

/// Stored diagnostics have the shipped headers under their movable names.
fn give_real_paths(diagnostic: &mut Diagnostic, cache: &Root) {
    for span in diagnostic.spans_mut() {
        if let Some(path) = cache.real(&span.file) {
            span.file = path.to_string_lossy().into_owned();
        }
    }
}

/// Gives each diagnostic its place in the config, if it has one there, and its text for people.
fn present(diagnostics: &mut [Diagnostic], description: &Description) {
    let Description { package, section, provider, context, overlays, .. } = description;
    let of_provider = provider.iter().map(|it| &it.source);
    let texts = Texts {
        sources: of_provider.chain(&context.primes).chain(&context.prelude).collect(),
        directory: context.directory.clone(),
        overlays: overlays.clone(),
        ..Texts::default()
    };
    for diagnostic in diagnostics {
        if let Some(section) = section {
            package.place(section, diagnostic);
        }
        diagnostic.rendered = Some(render(diagnostic, &texts));
    }
}

/// Tells a subscriber, such as that of `-v`, how a request went.
pub fn log(request: &CosmoEvalRequest, result: &CosmoEvalResult) {
    if !tracing::event_enabled!(tracing::Level::INFO) {
        return;
    }
    let subject = request.provider_identity.as_ref().or(request.source_file.as_ref());
    let subject = subject.or(request.context.as_ref()).map_or("the request", String::as_str);
    let mut phases = Vec::from_iter(&result.timings_millis);
    phases.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    let total = result.timings_millis.get("total").copied().unwrap_or_default();
    phases.retain(|(phase, millis)| *phase != "total" && **millis >= total / 20.0);
    let phases =
        Vec::from_iter(phases.iter().map(|(phase, millis)| format!("{phase} {millis:.1}")));
    tracing::info!("{subject} took {total:.1} ms: {}", phases.join(", "));
    for note in &result.cache_summary.notes {
        tracing::info!("  note: {}", note.message);
    }
}
