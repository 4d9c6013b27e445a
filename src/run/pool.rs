//! Finds the helper executable, and keeps its processes warm between calls.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::job::{Job, TICK};
use crate::platform::{self, Greeting, HelperProcess, HelperSetup, host};
use crate::tools::{Environment, Services};
use crate::util::BUILD_ID;
use crate::util::paths::is_program;
use crate::wire::{Code, Failure, Fallible};

pub struct Worker {
    pub process: HelperProcess,
    /// Whether it has served before, and so could have died while it was idle.
    pub is_reused: bool,
    setup: HelperSetup,
    used: Instant,
    _counted: Arc<()>,
}

pub struct Pool {
    explicit: Option<PathBuf>,
    idle: Mutex<Vec<Worker>>,
    /// Has one clone for each worker that is alive.
    alive: Arc<()>,
}

const NAME: &str = "cosmo-eval";
const PATIENCE: Duration = Duration::from_secs(20);

/// How many workers stay after [`IDLE_TIME`] without a call.
const KEPT: usize = 2;
const IDLE_TIME: Duration = Duration::from_secs(2);

impl Pool {
    pub fn new(explicit: Option<PathBuf>) -> Self {
        Self { explicit, idle: Mutex::default(), alive: Arc::default() }
    }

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
            if patiently(services.job, || worker.process.settle(TICK))? == Some(true) {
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
        let program = self.find(services.environment)?;
        let mut process =
            HelperProcess::spawn(&program, setup, services.environment.for_children())
                .map_err(|error| unusable(format!("cannot start the helper {program}: {error}")))?;
        match patiently(services.job, || process.greeting(TICK))? {
            Some(Greeting::Ready) => Ok(Some(Worker {
                process,
                is_reused: false,
                setup: setup.clone(),
                used: Instant::now(),
                _counted: self.alive.clone(),
            })),
            Some(Greeting::NoSandbox) => Ok(None),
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

    fn find(&self, environment: &Environment) -> Fallible<String> {
        let found = match &self.explicit {
            Some(path) => Some(path.clone()),
            None if platform::serves_as_helper() => Some(host::own_program()),
            None => [host::own_library(), std::env::current_exe().ok()]
                .iter()
                .flatten()
                .find_map(|file| helper_beside(file)),
        };
        let found = found.map(|path| path.to_string_lossy().into_owned());
        found.or_else(|| environment.find_program(NAME)).ok_or_else(|| {
            unusable(format!("the helper `{NAME}` is neither beside this program nor on PATH"))
        })
    }
}

fn helper_beside(file: &Path) -> Option<PathBuf> {
    let folder = file.parent()?;
    [folder.join(NAME), folder.join("../bin").join(NAME)].into_iter().find(|path| is_program(path))
}

/// Repeats `poll` until it has an answer, or [`PATIENCE`] runs out.
fn patiently<T>(job: &Job<'_>, mut poll: impl FnMut() -> Option<T>) -> Fallible<Option<T>> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(answer) = poll() {
            return Ok(Some(answer));
        }
        job.check_cancelled()?;
    }
    Ok(None)
}

fn unusable(message: String) -> Failure {
    let shipped = "point `helperPath` at the `cosmo-eval` that came with this library";
    let rust = "a Rust host can instead call `cosmo_eval::helper_main()` first in `main`";
    Code::HelperUnavailable.error(message).hint(shipped).hint(rust).into()
}
