//! Step 4: calls a prepared provider's entries with one input. Its code never runs in the host.
//!
//! It builds nothing but what a call asks for: a fact, or a second opinion.

mod arguments;
mod call;
mod executable;
mod invoke;
mod loader;
mod pool;
mod purity;
mod questions;
mod quote;
mod stored;
mod verdict;

pub use self::invoke::Run;
use self::invoke::{Conditions, Invocation, Runnable};
pub use self::loader::Loader;
pub use self::questions::MAX_ROUNDS;
use crate::platform::Platform;
use crate::prepare::{Prepared, Program};
use crate::store::{Provenance, Unstorable};
use crate::tools::Services;
use crate::wire::{Arguments, Diagnostic, Fallible, HostFact, OutputKind, Purity};

/// What a request says about running, as against building.
#[derive(Clone, Copy)]
pub struct RunSettings<'a> {
    pub input: &'a str,
    pub arguments: Option<&'a Arguments>,
    pub host_facts: Option<&'a [HostFact]>,
    pub output_kind: OutputKind,
    pub purity: Purity,
    pub sandbox: bool,
}

pub struct Ran {
    pub run: Run,
    pub storage: Storage,
    /// That a wanted sandbox is missing. An evaluator says so once.
    pub sandbox_warning: Option<Diagnostic>,
}

pub enum Storage {
    /// The store was asked for the result.
    Entry(Provenance),
    Impossible(Unstorable),
    NotWanted,
}

/// `None` if there is no entry to call.
pub fn run(
    services: Services<'_>,
    loader: &Loader,
    prepared: &Prepared,
    settings: RunSettings<'_>,
) -> Fallible<Option<Ran>> {
    let Some(provider) = prepared.provider.as_deref().filter(|it| !it.invoke.is_empty()) else {
        return Ok(None);
    };
    let code = match &prepared.program {
        Some(Program::Stored(compiled)) => Runnable::Stored(compiled),
        Some(Program::Executable(executable)) => Runnable::Executable(&executable.value),
        None => return Ok(None),
    };
    let invocation = Invocation { services, loader, prepared, provider, code, settings };
    let is_confinable = settings.sandbox
        && matches!(code, Runnable::Stored(_))
        && Platform::current() == Platform::Linux;
    let (run, storage) = match settings.purity {
        Purity::Trust | Purity::Assume if is_confinable => {
            let lease = stored::get(&invocation)?;
            (lease.value.clone(), Storage::Entry(lease.provenance.clone()))
        }
        Purity::Trust | Purity::Assume => {
            (afresh(&invocation)?, Storage::Impossible(Unstorable::Unconfined))
        }
        Purity::Rerun | Purity::Check => (afresh(&invocation)?, Storage::NotWanted),
    };
    let lacked_sandbox = is_confinable && !run.was_sandboxed;
    let sandbox_warning = if lacked_sandbox { loader.sandbox_warning() } else { None };
    Ok(Some(Ran { run, storage, sandbox_warning }))
}

fn afresh(invocation: &Invocation<'_>) -> Fallible<Run> {
    invocation.services.cache.stop_if_explaining()?;
    match invocation.settings.purity {
        Purity::Check => purity::check(invocation),
        Purity::Trust | Purity::Assume | Purity::Rerun => invocation.run(Conditions::Usual),
    }
}
