//! `cosmo-eval serve`: requests and results as JSON Lines, answered in any order.
//!
//! At most `jobs` requests are at work, but one that has taken a while is waiting on a process,
//! which the engine's own slots bound, and no longer counts. So slow requests hold up no fast one.
//!
//! Memory stays bounded however the client behaves. Reading stops while too much is queued, no
//! request starts while too much is at work or unwritten, and large values take turns.

mod protocol;

use std::collections::VecDeque;
use std::io;
use std::thread::Scope;
use std::time::{Duration, Instant};

use self::protocol::{Line, Task, Work, refuse, reply};
use super::Exit;
use crate::evaluator::{Extras, parse_request};
use crate::job::{Budget, Observer, Progress, cancelled};
use crate::platform::{Patient, limits};
use crate::wire::{Code, Fallible};
use crate::{CancelToken, Evaluator, Hooks, WarmReport};
use parking_lot::{Condvar, Mutex};
const MAX_QUEUED: usize = 1024;
const MAX_QUEUED_BYTES: usize = 64 << 20;

/// The bytes of requests at work and of results not yet written, past which no other starts.
const MAX_BUSY_BYTES: usize = 8 << 20;

/// The bytes of large values that may be on their way at once. Each is copied a few times.
const LARGE_VALUE_BYTES: u64 = 16 << 20;

/// A request that has run this long counts as slow.
const SLOW: Duration = Duration::from_millis(10);
const THREAD_IDLE_TIME: Duration = Duration::from_secs(5);

struct Server<'a> {
    evaluator: &'a Evaluator,
    jobs: usize,
    large_values: Budget,
    state: Mutex<Workload>,
    has_work: Condvar,
    has_room: Condvar,
}

#[derive(Default)]
struct Workload {
    queued: VecDeque<Task>,
    queued_bytes: usize,
    running: Vec<Running>,
    /// Whether a thread is waiting for a running request to turn slow.
    is_watched: bool,
    threads: usize,
    is_closed: bool,
}

struct Running {
    id: String,
    token: CancelToken,
    start: Instant,
    /// The size of its request, and then of its outputs too.
    bytes: usize,
}

pub fn run(evaluator: &Evaluator) -> Fallible<Exit> {
    let jobs = evaluator.jobs();
    protocol::greet(jobs);
    let server = Server {
        evaluator,
        jobs,
        large_values: Budget::new(LARGE_VALUE_BYTES),
        state: Mutex::default(),
        has_work: Condvar::new(),
        has_room: Condvar::new(),
    };
    let outcome = std::thread::scope(|scope| {
        let outcome = server.read_all(scope);
        server.state.lock().is_closed = true;
        server.has_work.notify_all();
        outcome
    });
    outcome.map_err(|error| Code::InvalidRequest.error(format!("cannot read stdin: {error}")))?;
    Ok(Exit::Success)
}

impl Server<'_> {
    fn read_all<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> io::Result<()> {
        let mut input = io::BufReader::with_capacity(1 << 16, Patient(io::stdin()));
        while let Some(line) = protocol::read(&mut input)? {
            match line {
                Line::Blank => {}
                Line::Start(task) => {
                    self.enqueue(task);
                    self.ensure_worker(&mut self.state.lock(), scope);
                }
                Line::Cancel { id } => self.cancel(&id),
                Line::Providers { id } => match self.evaluator.providers() {
                    Ok(providers) => reply(&id, "providers", &providers),
                    Err(error) => refuse(&id, error),
                },
                Line::Invalid { id, error } => refuse(&id, error),
            }
        }
        Ok(())
    }

    fn enqueue(&self, task: Task) {
        let mut state = self.state.lock();
        self.has_room.wait_while(&mut state, |state| {
            state.queued.len() >= MAX_QUEUED || state.queued_bytes >= MAX_QUEUED_BYTES
        });
        state.queued_bytes += task.bytes();
        state.queued.push_back(task);
    }

    /// Makes sure that a thread will see to the queue.
    fn ensure_worker<'scope>(&'scope self, state: &mut Workload, scope: &'scope Scope<'scope, '_>) {
        let is_needed = !state.queued.is_empty() && (!state.is_watched || self.can_start(state));
        let most = (32 + 8 * self.jobs).min(limits::requests_at_once());
        if !is_needed || self.has_work.notify_one() || state.threads >= most {
            return;
        }
        match std::thread::Builder::new().spawn_scoped(scope, || self.work(scope)) {
            Ok(_) => state.threads += 1,
            Err(_) if state.threads > 0 => {}
            Err(error) => {
                state.queued_bytes = 0;
                for task in state.queued.drain(..) {
                    refuse(
                        &task.id,
                        Code::InternalError.error(format!("cannot start a thread: {error}")),
                    );
                }
            }
        }
    }

    fn can_start(&self, state: &Workload) -> bool {
        let quick = state.running.iter().filter(|it| it.start.elapsed() < SLOW).count();
        let bytes: usize = state.running.iter().map(|it| it.bytes).sum();
        quick < self.jobs && bytes < MAX_BUSY_BYTES
    }

    fn cancel(&self, id: &str) {
        let mut state = self.state.lock();
        state.running.iter().filter(|it| it.id == id).for_each(|it| it.token.cancel());
        let (dropped, kept): (VecDeque<_>, _) =
            state.queued.drain(..).partition(|task| task.id == id);
        state.queued = kept;
        state.queued_bytes -= dropped.iter().map(Task::bytes).sum::<usize>();
        drop(state);
        for task in dropped {
            match task.work {
                Work::Request(_) => refuse(id, cancelled()),
                Work::Warm(_) => reply(id, "report", &WarmReport::refusal(cancelled().into())),
            }
        }
    }

    fn perform(&self, Task { id, work, wants_progress }: Task, token: &CancelToken) {
        let tell = |progress: &Progress| reply(&id, "progress", progress);
        let progress: Option<Observer<'_>> = if wants_progress { Some(&tell) } else { None };
        match work {
            Work::Request(text) => self.answer(&id, text, token, progress),
            Work::Warm(contexts) => {
                let contexts = Vec::from_iter(contexts.iter().map(String::as_str));
                let hooks = Hooks { cancel: Some(token), progress, ..Hooks::default() };
                reply(&id, "report", &self.evaluator.warm_with(&contexts, hooks));
            }
        }
    }

    fn answer(&self, id: &str, text: String, token: &CancelToken, observer: Option<Observer<'_>>) {
        let request = match parse_request(text.as_bytes()) {
            Ok(request) => request,
            Err(error) => return refuse(id, error),
        };
        drop(text);
        let share = self.large_values.share();
        let extras = Extras { share: Some(&share), observer, ..Extras::default() };
        let result = self.evaluator.evaluation_of(&request, token, extras).result;
        let bytes: usize = result.outputs.iter().map(|it| it.serialized_output.len()).sum();
        if let Some(running) = self.state.lock().running.iter_mut().find(|it| it.token.is(token)) {
            running.bytes += bytes;
        }
        reply(id, "result", &result);
    }

    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let mut state = self.state.lock();
        loop {
            if let Some(task) = self.can_start(&state).then(|| state.queued.pop_front()).flatten() {
                let token = CancelToken::new();
                state.queued_bytes -= task.bytes();
                state.running.push(Running {
                    id: task.id.clone(),
                    token: token.clone(),
                    start: Instant::now(),
                    bytes: task.bytes(),
                });
                self.ensure_worker(&mut state, scope);
                if state.queued.len() < MAX_QUEUED / 2 {
                    self.has_room.notify_one();
                }
                drop(state);
                self.perform(task, &token);
                state = self.state.lock();
                state.running.retain(|it| !it.token.is(&token));
            } else if !state.queued.is_empty() && !state.is_watched {
                state.is_watched = true;
                self.has_work.wait_for(&mut state, SLOW);
                state.is_watched = false;
            } else if state.is_closed
                || self.has_work.wait_for(&mut state, THREAD_IDLE_TIME).timed_out()
                    && state.queued.is_empty()
            {
                state.threads -= 1;
                return;
            }
        }
    }
}
