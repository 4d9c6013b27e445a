//! The thread that builds what requests went without, so that later ones are faster.
//!
//! It runs one tool at a time, in one of the evaluator's slots and under the request's limits. So it
//! never holds more memory than one Clang may.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::flow::bug;
use super::janitor::Kept;
use crate::job::{CancelToken, Job, Priority};
use crate::plan::{Plan, Wait};
use crate::platform::host;
use crate::prepare;
use crate::resolve::{Description, Header};
use crate::store::{Cache, Provenance, Purpose, Unstorable};
use crate::wire::{Code, Failure, Fallible};

/// The most jobs that wait, or are remembered to have failed. The oldest goes first.
const MAX_JOBS: usize = 32;

/// How long a job that failed is left alone.
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// Longer than a request's longest pause between two tries of a lock.
const AFTER_PREEMPTION: Duration = Duration::from_millis(150);

/// Its thread runs only while there is work. Dropping it stops the work at once.
#[derive(Default)]
pub struct Background {
    queue: Arc<Mutex<Queue>>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

/// A request that would have been faster with more in the cache.
pub struct BackgroundJob {
    pub description: Description,
    pub priority: Priority,
}

#[derive(Default)]
struct Queue {
    /// The newest is last, and is taken first.
    waiting: Vec<BackgroundJob>,
    failed: Vec<FailedJob>,
    has_thread: bool,
    is_closing: bool,
    /// Stops the job that is running. A request that needs the job's layer does so too.
    running: CancelToken,
}

struct FailedJob {
    job: BackgroundJob,
    why: String,
    at: Instant,
}

impl Background {
    /// Queues a job, unless one like it has just failed. Then it returns why.
    pub fn submit(&self, kept: &Arc<Kept>, job: BackgroundJob) -> Option<String> {
        let mut queue = self.queue.lock();
        queue.failed.retain(|failed| failed.at.elapsed() < RETRY_AFTER);
        if let Some(failed) = queue.failed.iter().find(|failed| failed.job.is_like(&job)) {
            return Some(failed.why.clone());
        }
        queue.waiting.retain(|other| !other.is_like(&job));
        if queue.waiting.len() == MAX_JOBS {
            queue.waiting.remove(0);
        }
        queue.waiting.push(job);
        if queue.has_thread {
            return None;
        }
        // The last thread has left the queue for good, but may still hold the evaluator's processes.
        self.join();
        let (shared, kept) = (self.queue.clone(), kept.clone());
        let builder = std::thread::Builder::new().name("cosmo-background".into());
        match builder.spawn(move || kept.trace.around(|| work(&shared, &kept))) {
            Ok(thread) => *self.thread.lock() = Some(thread),
            Err(error) => return Some(format!("cannot start a thread: {error}")),
        }
        queue.has_thread = true;
        None
    }

    fn join(&self) {
        if let Some(thread) = self.thread.lock().take() {
            let _ = thread.join();
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let mut queue = self.queue.lock();
        queue.is_closing = true;
        queue.running.cancel();
        drop(queue);
        self.join();
    }
}

impl BackgroundJob {
    fn is_like(&self, other: &Self) -> bool {
        self.description.context.is_alike_below_prelude(&other.description.context)
            && self.own_headers() == other.own_headers()
            && self.description.overlays.is_empty() == other.description.overlays.is_empty()
    }

    fn own_headers(&self) -> Option<Vec<Header>> {
        self.description.provider.as_ref().map(|provider| provider.leading_headers())
    }

    fn run(&self, kept: &Kept, cancel: &CancelToken) -> Fallible<()> {
        let _span = tracing::info_span!("background").entered();
        let description = &self.description;
        let mut job = Job::new(cancel);
        job.priority = self.priority;
        job.limits = description.limits;
        job.overlays = description.overlays.clone();
        let cache = Cache::new(&kept.store, &job, Purpose::Build);
        let services = kept.tools.services(&job, &cache);

        let target = description.target(services)?;
        let host = description.host(services, &target)?;
        let plan = Plan::new(description, target, host, services.capabilities, Wait::Everything);
        prepare::prepare_ahead(services, plan)?;

        for build in cache.into_log().builds {
            if let Provenance::Unstored(Unstorable::ToolFailed(said)) = build.provenance {
                return Code::InternalError
                    .fail(format!("a tool failed on {}: {said}", build.subject));
            }
        }
        Ok(())
    }
}

impl Queue {
    fn take(&mut self) -> Option<(BackgroundJob, CancelToken)> {
        let job = self.waiting.pop().filter(|_| !self.is_closing);
        self.has_thread = job.is_some();
        self.running = CancelToken::new();
        Some((job?, self.running.clone()))
    }

    fn remember(&mut self, job: BackgroundJob, Failure(diagnostics): Failure) {
        // An error in the user's code is the requests' to report, and the next edit may mend it.
        if diagnostics.iter().any(|it| it.is(Code::ContextCompileFailed)) {
            return;
        }
        if self.failed.len() == MAX_JOBS {
            self.failed.remove(0);
        }
        let why = Failure(diagnostics).into_first_error().message;
        self.failed.push(FailedJob { job, why, at: Instant::now() });
    }
}

fn work(queue: &Mutex<Queue>, kept: &Kept) {
    let next = || queue.lock().take();
    while let Some((job, cancel)) = next() {
        let outcome = catch_unwind(AssertUnwindSafe(|| job.run(kept, &cancel)));
        match outcome.unwrap_or_else(|panic| Err(bug(&*panic))) {
            Ok(()) => {}
            Err(_) if queue.lock().is_closing => {}
            Err(_) if cancel.is_cancelled() => {
                // The request that stopped it must get the lock first.
                std::thread::sleep(AFTER_PREEMPTION);
                queue.lock().waiting.push(job);
            }
            Err(failure) => queue.lock().remember(job, failure),
        }
        host::release_free_memory();
    }
}
