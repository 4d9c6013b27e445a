//! Keeps the helper's processes warm between calls.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::verdict::not_confined;
use crate::job::{Job, TICK};
use crate::platform::{Greeting, HelperProcess, HelperSetup};
use crate::tools::Services;
use crate::tools::helper::unusable;
use crate::util::BUILD_ID;
use crate::wire::{Code, Fallible};

pub struct Worker {
    pub process: HelperProcess,
    /// Whether it has served before, and so could have died while it was idle.
    pub is_reused: bool,
    setup: HelperSetup,
    used: Instant,
    _counted: Arc<()>,
}

#[derive(Default)]
pub struct Pool {
    idle: Mutex<Vec<Worker>>,
    /// Has one clone for each worker that is alive.
    alive: Arc<()>,
}

const TIMEOUT: Duration = Duration::from_secs(20);

/// How many workers stay after [`IDLE_TIME`] without a call.
const KEPT: usize = 2;
const IDLE_TIME: Duration = Duration::from_secs(2);

impl Pool {
    pub fn is_empty(&self) -> bool {
        self.idle.lock().is_empty()
    }

    pub fn retire_idle(&self) {
        let mut idle = self.idle.lock();
        let surplus = idle.len().saturating_sub(KEPT);
        let old: Vec<_> =
            idle.extract_if(..surplus, |worker| worker.used.elapsed() > IDLE_TIME).collect();
        drop(idle);
        drop(old);
    }

    /// A worker that is ready for a call. `None` if the setup has a sandbox that cannot be had.
    pub(super) fn take(
        &self,
        services: Services<'_>,
        setup: &HelperSetup,
    ) -> Fallible<Option<Worker>> {
        while let Some(mut worker) = self.take_idle(setup, services.slots.capacity()) {
            if with_timeout(services.job, || worker.process.settle(TICK))? == Some(true) {
                return Ok(Some(worker));
            }
        }
        self.start(services, setup)
    }

    /// Takes back a worker whose call ended cleanly. A disturbed one serves only once.
    pub(super) fn put_back(&self, services: Services<'_>, mut worker: Worker) {
        if worker.setup.disturbed {
            return;
        }
        worker.is_reused = true;
        worker.used = Instant::now();
        let mut idle = self.idle.lock();
        idle.push(worker);
        if idle.len() > services.slots.capacity() + KEPT {
            // Ending a process takes time, so the lock goes first.
            let _surplus = idle.remove(0);
            drop(idle);
        }
    }

    fn take_idle(&self, setup: &HelperSetup, jobs: usize) -> Option<Worker> {
        let mut idle = self.idle.lock();
        let suits = |worker: &Worker| worker.setup == *setup;
        let mut at = idle.iter().position(|worker| suits(worker) && worker.process.is_ready());
        // A second worker can fork while the first still tidies up after the last call.
        let may_grow = Arc::strong_count(&self.alive) <= jobs.min(KEPT);
        if at.is_none() && !may_grow {
            at = idle.iter().position(suits);
        }
        Some(idle.remove(at?))
    }

    fn start(&self, services: Services<'_>, setup: &HelperSetup) -> Fallible<Option<Worker>> {
        let program = services.helper.find(services.environment)?;
        let mut process =
            HelperProcess::spawn(&program, setup, services.environment.for_children())
                .map_err(|error| unusable(format!("cannot start the helper {program}: {error}")))?;
        match with_timeout(services.job, || process.greeting(TICK))? {
            Some(Greeting::Ready) => Ok(Some(Worker {
                process,
                is_reused: false,
                setup: setup.clone(),
                used: Instant::now(),
                _counted: self.alive.clone(),
            })),
            Some(Greeting::NoSandbox) => Ok(None),
            Some(Greeting::NotConfined { cause }) => Err(not_confined(cause).into()),
            Some(Greeting::Failed { message }) => {
                Code::HelperUnavailable.fail(format!("the helper cannot start: {message}"))
            }
            Some(Greeting::OtherVersion { version }) => Err(unusable(format!(
                "the helper {program} is version {version}, but the library is {BUILD_ID}"
            ))),
            Some(Greeting::NotAHelper) | None => Err(unusable(format!(
                "{program} did not answer as a cosmo-eval helper of version {BUILD_ID}"
            ))),
        }
    }
}

/// Repeats `poll` until it has an answer, or [`TIMEOUT`] runs out.
fn with_timeout<T>(job: &Job<'_>, mut poll: impl FnMut() -> Option<T>) -> Fallible<Option<T>> {
    let start = Instant::now();
    while start.elapsed() < TIMEOUT {
        if let Some(answer) = poll() {
            return Ok(Some(answer));
        }
        job.check_cancelled()?;
    }
    Ok(None)
}
