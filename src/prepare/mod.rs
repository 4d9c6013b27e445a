//! Step 3: builds or finds the layers, facts, support libraries and provider that a plan calls for.
//!
//! It never runs a provider. What it makes is a [`Prepared`], which any number of threads can run at once.

pub mod adapter;
mod blame;
mod context;
mod driver_link;
mod executable;
pub mod provider;
pub mod support;

use std::sync::Arc;

pub use self::context::PreparedContext;
pub use self::executable::Executable;
use self::provider::{Compiled, Environment, ProviderBuild};
use self::support::SupportLibrary;
use crate::layers::Chain;
use crate::plan::lessons::Lessons;
use crate::plan::strategy::Process;
use crate::plan::{Cause, CodePlan, Plan, Wait};
use crate::prebuild::{lessons, priming};
use crate::resolve::{Header, Provider};
use crate::store::Lease;
use crate::tools::Services;
use crate::wire::{Code, Diagnostic, FactAnswer, Failure, Fallible, RequestedFact};

/// All that a request has built, as far as it got.
pub struct Prepared {
    /// The context that facts are about.
    pub target: PreparedContext,
    /// The context that the provider is built in, if that is another.
    pub host: Option<PreparedContext>,
    pub provider: Option<Arc<Provider>>,
    /// One answer for each requested fact.
    pub facts: Vec<FactAnswer>,
    pub support: Vec<Lease<SupportLibrary>>,
    pub environment: Option<Environment>,
    pub program: Option<Program>,
    /// Why later providers cannot be primed with what this one compiled.
    pub no_lesson: Option<Cause>,
    /// What Clang says about the headers, where no provider's build repeats it.
    pub header_warnings: Vec<Diagnostic>,
}

/// A compiled provider. It may hold errors instead of code.
pub enum Program {
    Stored(Lease<Compiled>),
    /// Built anew by the driver alone.
    Executable(Lease<Executable>),
}

/// What was built stays in the first value even if the second is a failure.
pub fn prepare(services: Services<'_>, plan: Plan) -> (Prepared, Fallible<()>) {
    let mut prepared = Prepared {
        target: PreparedContext::new(plan.target.clone()),
        host: None,
        provider: plan.provider.clone(),
        facts: Vec::new(),
        support: Vec::new(),
        environment: None,
        program: None,
        no_lesson: None,
        header_warnings: Vec::new(),
    };
    let outcome = prepared.build(services, plan);
    (prepared, outcome)
}

/// Builds all that later providers like the plan's would be faster for, but no provider.
pub fn prepare_ahead(services: Services<'_>, plan: Plan) -> Fallible<()> {
    let target = PreparedContext::new(plan.target);
    if plan.builds_target {
        target.build(services)?;
    }
    let context = match plan.code {
        CodePlan::Nothing | CodePlan::Refused => return Ok(()),
        CodePlan::ForTarget => target,
        CodePlan::ForHost(host) => PreparedContext::new(host),
    };
    let provider = plan.provider.as_deref();
    let plan = &context.plan;
    if plan.strategy.process == Process::Plain {
        return Ok(());
    }
    support::build_all(services, plan)?;
    let environment = Environment::new(services, plan, context.chain(services)?.clone(), provider)?;
    let environment = environment.with_lessons(services, plan)?;
    let uses_macro_library = environment.chain.headers.iter().any(Header::is_shipped);
    support::warm_own_code(services, &plan.target, plan.strategy.process, uses_macro_library)
}

impl Prepared {
    /// The context that support libraries and the provider are built in.
    pub fn code_context(&self) -> &PreparedContext {
        self.host.as_ref().unwrap_or(&self.target)
    }

    /// The provider's chain, or failing that the last context's that was built.
    pub fn chain(&self) -> Option<&Chain> {
        let of_provider = self.environment.as_ref().map(|environment| &environment.chain);
        of_provider.or(self.code_context().built_chain()).or(self.target.built_chain())
    }

    /// The program, if it has code.
    pub fn working_program(&self) -> Option<&Program> {
        self.program.as_ref().filter(|it| !it.diagnostics().iter().any(Diagnostic::is_error))
    }

    /// What has been learned from providers with these headers.
    pub fn lessons(&self, services: Services<'_>) -> Lessons {
        let headers = self.chain().map(|chain| &chain.headers[..]).unwrap_or_default();
        lessons::recall(services, &self.code_context().plan, headers)
    }

    /// Why no priming can be used with these headers.
    pub fn priming_obstacle(&self) -> Option<Cause> {
        priming::obstacle(&self.code_context().plan, self.chain()?)
    }

    /// The provider's entry, if this request compiled it.
    pub fn newly_compiled(&self) -> Option<&Compiled> {
        match &self.program {
            Some(Program::Stored(it)) if it.provenance.is_new() => Some(&it.value),
            _ => None,
        }
    }

    fn build(&mut self, services: Services<'_>, plan: Plan) -> Fallible<()> {
        if plan.builds_target {
            self.target.build(services)?;
            self.answer_facts(services, &plan.facts)?;
        }
        match plan.code {
            CodePlan::Refused => return Err(plan.target.target.toolchain().cannot_run_code()),
            CodePlan::Nothing => {}
            CodePlan::ForTarget => self.build_code(services)?,
            CodePlan::ForHost(host) => {
                self.host.insert(PreparedContext::new(host)).build(services)?;
                self.build_code(services)?;
            }
        }
        if self.provider.is_none() {
            let said = self.code_context().diagnostics(services)?;
            Failure::check(said)?;
            self.header_warnings = said.to_vec();
        }
        Ok(())
    }

    fn answer_facts(&mut self, services: Services<'_>, facts: &[RequestedFact]) -> Fallible<()> {
        let queries = facts.iter().filter_map(|fact| match fact {
            RequestedFact::Query(query) => Some(query),
            RequestedFact::Label(_) => None,
        });
        let mut answers = self.target.ask(services, &queries.collect::<Vec<_>>())?.into_iter();
        let mut errors = Vec::new();
        for (at, fact) in facts.iter().enumerate() {
            let answer = match fact {
                RequestedFact::Label(label) => Some(FactAnswer::Label(label.clone())),
                RequestedFact::Query(_) => answers.next(),
            };
            if let Some(FactAnswer::Error(failed)) = &answer {
                errors.push(
                    Code::FactFailed.error(format!("requestedFacts[{at}]: {}", failed.error)),
                );
            }
            self.facts.extend(answer);
        }
        Failure::check(&errors)
    }

    fn build_code(&mut self, services: Services<'_>) -> Fallible<()> {
        match self.code_context().plan.strategy.process {
            Process::Plain => self.build_executable(services)?,
            Process::Loaded | Process::Executable => self.build_stored(services)?,
        }
        let said = self.program.as_ref().map(Program::diagnostics).unwrap_or_default();
        if said.iter().any(Diagnostic::is_error) {
            // An error in the headers is the context's, and is reported as that.
            Failure::check(self.code_context().diagnostics(services)?)?;
        }
        Failure::check(said)
    }

    fn build_executable(&mut self, services: Services<'_>) -> Fallible<()> {
        let Some(provider) = &self.provider else { return Ok(()) };
        let context = self.code_context();
        let build = || executable::get(services, &context.plan, context.chain(services)?, provider);
        self.program = Some(Program::Executable(services.job.phase("compile", build)?));
        Ok(())
    }

    fn build_stored(&mut self, services: Services<'_>) -> Fallible<()> {
        let job = services.job;
        let context = self.host.as_ref().unwrap_or(&self.target);
        let plan = &context.plan;
        self.support = job.phase("support", || support::build_all(services, plan))?;
        let chain = context.chain(services)?.clone();
        let provider = self.provider.as_deref();
        let with_lessons =
            |it: Environment| job.phase("context", || it.with_lessons(services, plan));
        let mut environment =
            job.phase("context", || Environment::new(services, plan, chain, provider))?;
        if plan.wait == Wait::Everything {
            environment = with_lessons(environment)?;
        }
        let environment = self.environment.insert(environment);
        let Some(provider) = provider else { return Ok(()) };

        let build = ProviderBuild {
            services,
            plan,
            strategy: &plan.strategy,
            provider,
            support: &self.support,
        };
        let compiled = match job.phase("compile", || build.find(environment))? {
            Some(compiled) => compiled,
            None => {
                // Only a provider that has to be compiled gains from lessons.
                if plan.wait != Wait::Everything {
                    *environment = with_lessons(environment.clone())?;
                }
                job.phase("compile", || build.get(environment))?
            }
        };
        if services.cache.is_for_push() {
            // A stored provider is linked already, but other checkouts will link their own.
            let Compiled { process, uses_macro_library, .. } = compiled.value;
            support::warm_own_code(services, &plan.target, process, uses_macro_library)?;
        }
        self.no_lesson = build.learn(environment, &compiled).err();
        self.program = Some(Program::Stored(compiled));
        Ok(())
    }
}

impl Program {
    pub fn diagnostics(&self) -> &[Diagnostic] {
        match self {
            Self::Stored(compiled) => &compiled.value.diagnostics,
            Self::Executable(executable) => &executable.value.diagnostics,
        }
    }
}

const _: () = {
    const fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<Prepared>();
};
