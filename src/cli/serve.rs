//! `cosmo-eval serve`: requests and results as JSON Lines, answered in any order.
//!
//! At most `jobs` requests are at work, but one that has taken a while is waiting on a process,
//! which the engine's own slots bound, and no longer counts. So slow requests hold up no fast one.
//!
//! Memory stays bounded however the client behaves. Reading stops while too much is queued, no
//! request starts while too much is at work or unwritten, and large values take turns.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, Read};
use std::thread::Scope;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Exit, ui};
use crate::evaluator::{Extras, parse_request};
use crate::job::Budget;
use crate::platform::{Patient, host};
use crate::util::text::without_bom;
use crate::wire::{Code, CosmoEvalResult, Diagnostic, Fallible, json};
use crate::{CancelToken, Evaluator, resolve};

const PROTOCOL: u32 = 1;
const MAX_QUEUED: usize = 1024;
const MAX_QUEUED_BYTES: usize = 64 << 20;

/// The bytes of requests at work and of results not yet written, past which no other starts.
const MAX_BUSY_BYTES: usize = 8 << 20;

/// The bytes of large values that may be on their way at once. Each is copied a few times.
const LARGE_VALUE_BYTES: u64 = 16 << 20;

/// A request that has run this long counts as slow.
const SLOW: Duration = Duration::from_millis(10);
const THREAD_IDLE_TIME: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `id`, and `request` or `cancel`")]
struct ClientLine<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    request: Option<&'a RawValue>,
    cancel: Option<bool>,
}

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
    /// Each request's id and text.
    queued: VecDeque<(String, String)>,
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
    host::allow_many_open_files();
    let jobs = evaluator.jobs();
    let version = env!("CARGO_PKG_VERSION");
    ui::line(format_args!(
        r#"{{"protocol":{PROTOCOL},"version":"{version}","jobs":{jobs},"maxRequestBytes":{}}}"#,
        json::MAX_REQUEST_BYTES
    ));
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
        while let Some(line) = read_line(&mut input)? {
            if self.take(line) {
                self.ensure_worker(&mut self.state.lock(), scope);
            }
        }
        Ok(())
    }

    /// Deals with a line, and says whether that queued a request.
    fn take(&self, line: Result<Vec<u8>, Diagnostic>) -> bool {
        let invalid = |why: String| Code::InvalidRequest.error(why);
        let text = line.and_then(|line| {
            String::from_utf8(line)
                .map_err(|error| invalid(format!("the line is not UTF-8: {error}")))
        });
        let message = text.as_deref().map_err(Diagnostic::clone).and_then(|text| {
            let text = without_bom(text).trim();
            let parsed = (!text.is_empty()).then(|| serde_json::from_str::<ClientLine<'_>>(text));
            parsed.transpose().map_err(|error| {
                invalid(format!("malformed line: {}", json::suggest(&error.to_string())))
            })
        });
        let (id, error) = match message {
            Ok(None) => return false,
            Ok(Some(ClientLine {
                id: Some(id),
                request: Some(request),
                cancel: None | Some(false),
            })) => {
                self.enqueue(id.get().to_owned(), request.get().to_owned());
                return true;
            }
            Ok(Some(ClientLine { id: Some(id), request: None, cancel: Some(true) })) => {
                self.cancel(id.get());
                return false;
            }
            Ok(Some(ClientLine { id, .. })) => (
                id,
                invalid("a line needs an `id`, and `request` or `\"cancel\": true`".to_owned()),
            ),
            // A client may be waiting on the id of a line that is wrong in some other way.
            Err(error) => (text.as_deref().ok().and_then(id_of), error),
        };
        reply(id.map_or("null", RawValue::get), &CosmoEvalResult::refusal(error));
        false
    }

    fn enqueue(&self, id: String, request: String) {
        let mut state = self.state.lock();
        self.has_room.wait_while(&mut state, |state| {
            state.queued.len() >= MAX_QUEUED || state.queued_bytes >= MAX_QUEUED_BYTES
        });
        state.queued_bytes += request.len();
        state.queued.push_back((id, request));
    }

    /// Makes sure that a thread will see to the queue.
    fn ensure_worker<'scope>(&'scope self, state: &mut Workload, scope: &'scope Scope<'scope, '_>) {
        let is_needed = !state.queued.is_empty() && (!state.is_watched || self.can_start(state));
        if is_needed && !self.has_work.notify_one() && state.threads < 32 + 8 * self.jobs {
            state.threads += 1;
            scope.spawn(|| self.work(scope));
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
        let dropped: Vec<_> = state
            .queued
            .iter()
            .filter(|(other, _)| other == id)
            .map(|(_, text)| text.len())
            .collect();
        state.queued.retain(|(other, _)| other != id);
        state.queued_bytes -= dropped.iter().sum::<usize>();
        drop(state);
        for _ in dropped {
            reply(id, &CosmoEvalResult::refusal(crate::job::cancelled()));
        }
    }

    fn answer(&self, id: &str, text: String, token: &CancelToken) {
        let request = match parse_request(text.as_bytes()) {
            Ok(request) => request,
            Err(error) => return reply(id, &CosmoEvalResult::refusal(error)),
        };
        drop(text);
        let share = self.large_values.share();
        let extras = Extras { share: Some(&share), ..Extras::default() };
        let result = self.evaluator.evaluate_with(&request, token, extras).result;
        let bytes: usize = result.outputs.iter().map(|it| it.serialized_output.len()).sum();
        if let Some(running) = self.state.lock().running.iter_mut().find(|it| it.token.is(token)) {
            running.bytes += bytes;
        }
        reply(id, &result);
    }

    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let mut state = self.state.lock();
        loop {
            if let Some((id, request)) =
                self.can_start(&state).then(|| state.queued.pop_front()).flatten()
            {
                let token = CancelToken::new();
                state.queued_bytes -= request.len();
                state.running.push(Running {
                    id: id.clone(),
                    token: token.clone(),
                    start: Instant::now(),
                    bytes: request.len(),
                });
                self.ensure_worker(&mut state, scope);
                if state.queued.len() < MAX_QUEUED / 2 {
                    self.has_room.notify_one();
                }
                drop(state);
                self.answer(&id, request, &token);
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

/// The next line, or the refusal of one that is too long. `None` at the end of the input.
fn read_line(input: &mut impl BufRead) -> io::Result<Option<Result<Vec<u8>, Diagnostic>>> {
    let mut line = Vec::new();
    let limit = json::MAX_REQUEST_BYTES + 1024;
    if input.by_ref().take(limit as u64).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.len() == limit && !line.ends_with(b"\n") {
        drop(line);
        input.skip_until(b'\n')?;
        return Ok(Some(Err(resolve::too_large())));
    }
    Ok(Some(Ok(line)))
}

fn id_of(line: &str) -> Option<&RawValue> {
    serde_json::from_str::<HashMap<String, &RawValue>>(line).ok()?.remove("id")
}

fn reply(id: &str, result: &CosmoEvalResult) {
    ui::data(|out| {
        write!(out, r#"{{"id":{id},"result":"#)?;
        serde_json::to_writer(&mut *out, result)?;
        writeln!(out, "}}")
    });
}
