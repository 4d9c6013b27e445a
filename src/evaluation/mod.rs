//! Takes one request through every step, and assembles its result.

mod invoke;
mod purity;
mod target;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Instant;

use self::invoke::{Invocation, Run};
use self::target::Target;
use crate::config::Package;
use crate::context::MODULE;
use crate::engine::{Engine, Session};
use crate::job::{CancelToken, Job, Observer, Step};
use crate::provider::{self, Builder, Plan};
use crate::resolve::{self, Context, Work, expected};
use crate::store::{Held, Origin};
use crate::support::{self, Support};
use crate::wire::{
    CacheState, Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, FactAnswer, Failure, Fallible,
    Purity, RequestedFact,
};
use crate::{render, shipped};

/// What the command line can add to a request.
#[derive(Default)]
pub struct Extras<'a> {
    /// A file to use as the provider's source.
    pub file: Option<&'a Path>,
    /// Where the request's relative paths start, instead of the evaluator's working directory.
    pub directory: Option<&'a Path>,
    pub observer: Option<Observer<'a>>,
    /// Asks for an explanation instead: nothing is built or run, and the steps are put here.
    pub steps: Option<&'a mut Vec<Step>>,
}

struct Evaluation<'a> {
    session: &'a Session<'a>,
    request: &'a CosmoEvalRequest,
    work: &'a Work,
    result: CosmoEvalResult,
    remarks: Vec<String>,
}

pub fn evaluate(
    engine: &Engine,
    request: &CosmoEvalRequest,
    cancel: &CancelToken,
    extras: Extras<'_>,
) -> CosmoEvalResult {
    let (compiler, identity) = (request.compiler_id.as_deref(), request.eval_identity.as_deref());
    let _span = tracing::info_span!("request", compiler, identity).entered();
    let start = Instant::now();
    let mut job = Job::new(cancel);
    job.observer = extras.observer;
    job.explanation = extras.steps.is_some().then(RefCell::default);
    let mut attempt = || {
        job.check_cancelled()?;
        let (package, work, limits) = job.phase("resolve", || {
            let package = engine.package()?;
            let work = resolve::resolve(
                request,
                extras.file,
                &package,
                extras.directory.unwrap_or(&engine.directory),
            )?;
            let limits = resolve::limits(request, &package)?;
            Fallible::Ok((package, work, limits))
        })?;
        job.limits = limits;
        let (session, result) =
            (Session::new(engine, &job), CosmoEvalResult::refusal(Failure(Vec::new())));
        Ok(Evaluation { session: &session, request, work: &work, result, remarks: Vec::new() }
            .finish(&package))
    };
    let outcome = catch_unwind(AssertUnwindSafe(&mut attempt)).unwrap_or_else(|panic| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Code::InternalError
            .fail(format!("cosmo-eval has a bug: {}", message.unwrap_or("it panicked")))
    });
    let mut result = outcome.unwrap_or_else(CosmoEvalResult::refusal);
    result.timings_millis = job.timings_millis(start.elapsed());
    if let (Some(out), Some(steps)) = (extras.steps, job.explanation) {
        *out = steps.into_inner();
    }
    result
}

impl Evaluation<'_> {
    fn finish(mut self, package: &Package) -> CosmoEvalResult {
        if let Err(Failure(diagnostics)) = self.prepare() {
            self.result.diagnostics.extend(diagnostics);
        }
        let Self { session, work, mut result, mut remarks, .. } = self;
        let mut log = session.log.take();
        log.dependencies.extend(work.dependencies.iter().cloned());
        log.dependencies
            .extend(work.provider.iter().flat_map(|provider| provider.readable_files.clone()));
        result.dependencies =
            log.dependencies.iter().map(|path| resolve::absolute(Path::new("/"), path)).collect();

        let summary = &mut result.cache_summary;
        if summary.state == CacheState::Reused {
            summary.state = log.context.unwrap_or(CacheState::Reused);
        }
        summary.modules_built = log.modules_built;
        if session.engine.store.is_read_only() {
            remarks.push(
                "the cache is read-only, so what is built lasts only as long as this evaluator"
                    .to_owned(),
            );
        }
        log.remarks.append(&mut remarks);
        summary.message = match (log.remarks.is_empty(), summary.state) {
            (true, CacheState::Created) => "the cache did not have this context".to_owned(),
            (true, CacheState::Reused) => {
                "nothing that the context depends on has changed".to_owned()
            }
            _ => log.remarks.join("; "),
        };

        let sources: Vec<_> =
            work.provider.iter().map(|it| &it.source).chain(&work.context.primes).collect();
        for diagnostic in &mut result.diagnostics {
            work.section.iter().for_each(|name| package.place(name, diagnostic));
            diagnostic.rendered =
                Some(render::render(diagnostic, &sources, &work.context.directory));
        }
        result.serialized_output =
            result.outputs.first().map(|output| output.serialized_output.clone());
        result.settle_status();
        result
    }

    /// Finds the toolchain, answers the facts, and goes on to the context that the provider needs.
    fn prepare(&mut self) -> Fallible<()> {
        let (session, request, Work { context, provider, .. }) =
            (self.session, self.request, self.work);
        let (packages, files) = session.job.phase("toolchain", || {
            Fallible::Ok((support::packages(session, context)?, shipped::files(session)?))
        })?;
        let include = files.path(shipped::INCLUDE);
        let target = Target::new(session, context, &packages, &include)?;
        let toolchain = target.clang().toolchain;
        self.result.toolchain_identity = Some(toolchain.describe(context));
        expected::check_version(request, toolchain)?;
        self.result.cache_summary.key_id = target.key_id.clone();
        expected::check_key(request, &context.standard, &toolchain.triple, &target.key_id)?;

        let is_foreign = toolchain.linker.is_none();
        if provider.is_some() && !request.target.run_on_host && request.requested_facts.is_empty() {
            toolchain.linker()?;
        }
        if !(is_foreign && provider.is_some() && request.requested_facts.is_empty()) {
            self.describe_context(&target)?;
            self.answer_facts(&target)?;
        }
        if !is_foreign {
            return self.build(&target, &target, &packages);
        }
        if provider.is_none() {
            let warnings = target.diagnostics()?;
            self.result.diagnostics.extend_from_slice(warnings);
            return Ok(());
        }
        if !request.target.run_on_host {
            toolchain.linker()?;
        }
        let context = Context { triple: None, ..context.clone() };
        let host = Target::new(session, &context, &packages, &include)?;
        self.describe_context(&host)?;
        self.build(&host, &target, &packages)
    }

    fn describe_context(&mut self, target: &Target<'_>) -> Fallible<()> {
        let chain = target.chain()?;
        let summary = &mut self.result.cache_summary;
        let is_cached = !target.clang().context.textual && target.clang().toolchain.traceable;
        summary.state = if is_cached { CacheState::Reused } else { CacheState::Disabled };
        summary.mode = chain.mode();
        summary.artifact_path =
            chain.modules.last().map(|top| top.path(MODULE)).unwrap_or_default();
        self.remarks = chain.ending.iter().cloned().collect();
        if is_cached {
            target.diagnostics()?;
        }
        target.check_imports()
    }

    fn answer_facts(&mut self, target: &Target<'_>) -> Fallible<()> {
        let requested = &self.request.requested_facts;
        let queries = requested.iter().filter_map(|fact| match fact {
            RequestedFact::Query(query) => Some(query),
            RequestedFact::Label(_) => None,
        });
        let mut answers = target.ask(&queries.collect::<Vec<_>>())?.into_iter();
        let mut errors = Vec::new();
        for (at, fact) in requested.iter().enumerate() {
            let answer = match fact {
                RequestedFact::Label(label) => Some(FactAnswer::Label(label.clone())),
                RequestedFact::Query(_) => answers.next(),
            };
            if let Some(FactAnswer::Error(failed)) = &answer {
                errors.push(
                    Code::FactFailed.error(format!("requestedFacts[{at}]: {}", failed.error)),
                );
            }
            self.result.requested_cpp_facts.extend(answer);
        }
        Failure::check(&errors)
    }

    /// Builds the support libraries, the priming and the provider for the host.
    fn build(
        &mut self,
        host: &Target<'_>,
        target: &Target<'_>,
        packages: &[Held<support::Package>],
    ) -> Fallible<()> {
        let (job, clang, provider) = (self.session.job, &host.clang(), self.work.provider.as_ref());
        let support =
            job.phase("support", || support::build_all(clang, &host.question, packages))?;
        let plan = job.phase("context", || Plan::new(clang, host.chain()?.clone(), provider))?;
        self.describe_plan(&plan, &support);
        let Some(provider) = provider else {
            self.result.diagnostics.extend_from_slice(host.diagnostics()?);
            return Ok(());
        };

        let builder = Builder { clang, question: &host.question, provider, support: &support };
        let compiled = job.phase("compile", || builder.get(&plan))?;
        self.result.cache_summary.provider = state_of(&compiled);
        if compiled.value.diagnostics.iter().any(Diagnostic::is_error) {
            Failure::check(host.diagnostics()?)?;
            return Err(Failure(compiled.value.diagnostics.clone()));
        }
        self.result.diagnostics.extend_from_slice(&compiled.value.diagnostics);
        self.result.artifacts.extend(compiled.artifact("provider", provider::LIBRARY));
        self.result.cache_summary.mode = compiled.value.mode;
        self.remarks = [&compiled.value.remarks[..], &plan.remarks].concat();
        if compiled.value.uses_macro_library && provider.invoke.is_empty() {
            job.phase("support", || support::macro_library(clang, &host.question))?;
        }
        if provider.invoke.is_empty() {
            return Ok(());
        }
        let invocation = Invocation {
            builder: &builder,
            plan: &plan,
            compiled: &compiled,
            target,
            request: self.request,
            sandbox: self.work.sandbox,
        };
        self.run(&invocation)
    }

    fn describe_plan(&mut self, plan: &Plan, support: &[Held<Support>]) {
        let result = &mut self.result;
        result.cache_summary.mode = plan.chain.mode();
        self.remarks = plan.chain.ending.iter().chain(&plan.remarks).cloned().collect();
        result.artifacts.extend(plan.layers().filter_map(|layer| layer.artifact("module", MODULE)));
        if let Some(top) =
            plan.chain.modules.last().filter(|_| result.cache_summary.artifact_path.is_empty())
        {
            result.cache_summary.artifact_path = top.path(MODULE);
        }
        for library in support {
            result.artifacts.extend(library.artifact("support-library", support::LIBRARY));
            result.diagnostics.extend_from_slice(&library.value.warnings);
            result.support_binding_metadata.push(library.value.name.clone());
        }
        result.support_binding_metadata.dedup();
        result.diagnostics.extend_from_slice(&plan.warnings);
    }

    fn run(&mut self, invocation: &Invocation<'_>) -> Fallible<()> {
        let (job, runner) = (self.session.job, &self.session.engine.runner);
        let run: Run = job.phase("run", || match self.request.purity {
            Purity::Trust if self.work.sandbox => invocation.stored().map(|held| {
                self.result.cache_summary.result = state_of(&held);
                held.value.clone()
            }),
            _ if job.explanation.is_some() => Err(Failure(Vec::new())),
            Purity::Check => purity::check(invocation),
            _ => invocation.run(None, false),
        })?;
        let result = &mut self.result;
        result.diagnostics.extend(
            (self.work.sandbox && !run.was_sandboxed).then(|| runner.sandbox_warning()).flatten(),
        );
        result.diagnostics.extend(run.diagnostics);
        result.requested_cpp_facts.extend(run.facts.into_iter().map(|(_, answer)| answer));
        for binding in run.bindings {
            if !result.support_binding_metadata.contains(&binding) {
                result.support_binding_metadata.push(binding);
            }
        }
        (result.outputs, result.captured_output) = (run.outputs, run.captured);
        Ok(())
    }
}

fn state_of<T>(held: &Held<T>) -> CacheState {
    match held.origin {
        Origin::Found => CacheState::Reused,
        Origin::Built { .. } => CacheState::Created,
        Origin::Unstored => CacheState::Disabled,
    }
}
