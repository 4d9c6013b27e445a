//! Takes one request through the steps: resolve, plan, prepare, run, report.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::background::BackgroundJob;
use super::first_command::FirstCommand;
use super::{Evaluator, open, record};
use crate::job::{CancelToken, Job, Observer, Priority, Share};
use crate::plan::{Plan, Wait};
use crate::prepare;
use crate::report::{self, Behind, Trail};
use crate::resolve::graph::Home;
use crate::resolve::{self, expected};
use crate::run::{self, RunSettings};
use crate::store::remote::UsedBuild;
use crate::store::{Cache, CacheLog, Purpose, Step};
use crate::tools::{Lifetime, Services};
use crate::translate::translate;
use crate::util::paths::absolute;
use crate::util::text::given;
use crate::wire::{Code, CosmoEvalRequest, CosmoEvalResult, Failure, Fallible};

/// What the command line can add to a request.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// Where the request's relative paths start, instead of the evaluator's working directory.
    pub directory: Option<&'a Path>,
    pub observer: Option<Observer<'a>>,
    pub share: Option<&'a Share<'a>>,
    pub debugger: Option<&'a str>,
    pub purpose: Purpose,
    /// What to wait for, instead of what the request itself calls for.
    pub wait: Option<Wait>,
}

/// A result, and what the command line wants to know beside it.
#[derive(Default)]
pub struct Evaluation {
    pub result: CosmoEvalResult,
    /// The entries that an explanation reached.
    pub steps: Vec<Step>,
    /// What an explanation found to be invested in the context, and why.
    pub investments: Vec<String>,
    /// The context's headers, for an explanation.
    pub headers: Vec<String>,
    /// For a watch: the paths whose appearing would change the result.
    pub absent: Vec<PathBuf>,
    /// Whether an entry's text was taken as a macro's output.
    pub is_macro: bool,
    /// What a push would upload.
    pub used: Vec<UsedBuild>,
}

impl Evaluator {
    pub(crate) fn evaluation_of(
        &self,
        request: &CosmoEvalRequest,
        cancel: &CancelToken,
        extras: Extras<'_>,
    ) -> Evaluation {
        if let Err(failure) = self.check_process() {
            return Evaluation {
                result: CosmoEvalResult::refusal(failure),
                ..Evaluation::default()
            };
        }
        let evaluation = self.kept.trace.around(|| self.evaluate_timed(request, cancel, extras));
        if extras.purpose != Purpose::Explain && self.kept.store.check_private().is_ok() {
            // A cache that cannot be written has a note of its own.
            let _ = self
                .kept
                .counter
                .add(&self.kept.store.root, report::stats::counts(&evaluation.result));
            report::log(request, &evaluation.result);
        }
        evaluation
    }

    fn evaluate_timed(
        &self,
        request: &CosmoEvalRequest,
        cancel: &CancelToken,
        extras: Extras<'_>,
    ) -> Evaluation {
        let compiler = request.compiler_id.as_deref();
        let identity = request.eval_identity.as_deref();
        let name = request.provider_identity.as_deref().or(request.source_file.as_deref());
        let _span = tracing::info_span!("request", name, compiler, identity).entered();
        let start = Instant::now();
        let mut job = Job::new(cancel);
        job.observer = extras.observer;
        job.share = extras.share;
        job.debugger = extras.debugger;
        let attempt = AssertUnwindSafe(|| self.evaluate_in(&mut job, request, extras));
        let outcome = catch_unwind(attempt).unwrap_or_else(|panic| Err(bug(&*panic)));
        let mut evaluation = outcome.unwrap_or_else(|failure| Evaluation {
            result: report::refusal(failure, &job.overlays),
            ..Evaluation::default()
        });
        self.janitor.note_request(&self.kept);
        evaluation.result.timings_millis = job.timings_millis(start.elapsed());
        evaluation
    }

    /// Fails only for a request that cannot be described.
    fn evaluate_in(
        &self,
        job: &mut Job<'_>,
        request: &CosmoEvalRequest,
        extras: Extras<'_>,
    ) -> Fallible<Evaluation> {
        job.check_cancelled()?;
        let home = self.home_of(request)?;
        let directory = extras.directory.unwrap_or(&home.directory);
        if let Some(folder) = self.tools().environment.path(record::VARIABLE) {
            record::save(
                &folder,
                request,
                &Home { directory: directory.to_owned(), ..home.clone() },
            )?;
        }
        job.overlays = resolve::overlays(request, directory)?;
        let mut trail = job.phase("resolve", || {
            let packages = self.packages_at(&home, &job.overlays)?;
            resolve::describe(request, &packages, directory, &job.overlays).map(Trail::new)
        })?;
        job.limits = trail.description.limits;

        let wait = extras.wait.unwrap_or(Wait::of(&trail.description, self.lifetime));
        let cache = Cache::new(&self.kept.store, job, extras.purpose);
        let services = self.kept.tools.services(job, &cache);
        let failure = self.take_steps(services, request, wait, &mut trail).err();
        let investments = match (&trail.prepared, extras.purpose) {
            (Some(prepared), Purpose::Explain) => {
                report::investments(prepared, &prepared.lessons(services))
            }
            _ => Vec::new(),
        };
        let mut headers = Vec::new();
        if extras.purpose == Purpose::Explain {
            headers.extend(trail.description.context.headers.iter().map(ToString::to_string));
        }
        let is_macro = trail.ran.as_ref().is_some_and(|ran| ran.run.is_macro);
        let log = cache.into_log();
        if wait == Wait::Nothing && trail.toolchain.is_some() {
            trail.behind = self.build_behind(job, &trail, &log);
        }
        Ok(Evaluation {
            result: report::assemble(trail, failure, &log, &self.kept.store.root),
            steps: log.steps,
            used: log.used,
            absent: log.absent.into_iter().collect(),
            investments,
            headers,
            is_macro,
        })
    }

    fn home_of(&self, request: &CosmoEvalRequest) -> Fallible<Home> {
        let mut home = self.home.clone();
        if let Some(folder) = given(&request.working_directory) {
            let directory = open::working_directory(Some(&home.directory.join(folder)))?;
            home = Home { directory, config: None };
        }
        if let Some(file) = given(&request.config_path) {
            home.config = Some(absolute(&home.directory, file).into());
        }
        Ok(home)
    }

    /// Has the background build what the request went without.
    fn build_behind(&self, job: &Job<'_>, trail: &Trail, log: &CacheLog) -> Behind {
        let was_cancelled = job.cancel.is_cancelled();
        if log.deferred.is_empty() && !was_cancelled {
            return Behind::Nobody;
        }
        let job = BackgroundJob {
            description: trail.description.clone(),
            priority: if was_cancelled { Priority::Persistent } else { Priority::Yielding },
        };
        self.background.submit(&self.kept, job).map_or(Behind::Background, Behind::Failed)
    }

    fn first_command(&self, services: Services<'_>, plan: &Plan) -> Option<FirstCommand> {
        let could_go_without = self.lifetime == Lifetime::OneRequest
            && plan.target.wait == Wait::Layers
            && plan.facts.is_empty()
            && !services.cache.is_explaining();
        let provider = plan.provider.as_deref().filter(|_| could_go_without)?;
        FirstCommand::of(services.cache, &plan.target, provider)
    }

    fn take_steps(
        &self,
        services: Services<'_>,
        request: &CosmoEvalRequest,
        wait: Wait,
        trail: &mut Trail,
    ) -> Fallible<()> {
        let Services { job, capabilities, .. } = services;
        if trail.description.provider.as_ref().is_some_and(|it| it.module.is_some()) {
            job.phase("translate", || translate(services, &mut trail.description))?;
        }
        let description = &trail.description;

        let target = job.phase("toolchain", || description.target(services))?;
        trail.toolchain = Some(target.identity());
        expected::check_version(request, target.toolchain())?;
        let host = job.phase("toolchain", || description.host(services, &target))?;

        let mut plan = Plan::new(description, target, host, capabilities, wait);
        trail.key_id = plan.target.key_id.clone();
        expected::check_key(request, &plan.target.target, &trail.key_id)?;

        let first_command = self.first_command(services, &plan);
        if first_command.is_some() {
            plan.stop_waiting();
        }
        let (prepared, outcome) = prepare::prepare(services, plan);
        let prepared = trail.prepared.insert(prepared);
        if let Some(command) = first_command.filter(|_| prepared.newly_compiled().is_some()) {
            command.note_compile(services.cache);
        }
        outcome?;

        let settings = RunSettings {
            input: request.serialized_input.as_deref().unwrap_or_default(),
            arguments: request.arguments.as_ref(),
            host_facts: request.host_facts.as_deref(),
            output_kind: request.output_kind,
            purity: request.purity,
            sandbox: description.sandbox,
        };
        trail.ran =
            job.phase("run", || run::run(services, &self.kept.loader, prepared, settings))?;
        Ok(())
    }
}

pub(super) fn bug(panic: &(dyn std::any::Any + Send)) -> Failure {
    let message =
        panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
    Code::InternalError
        .error(format!("cosmo-eval has a bug: {}", message.unwrap_or("it panicked")))
        .into()
}
