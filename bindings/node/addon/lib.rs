//! What `src/index.ts` calls. Records cross as JSON text.

use std::cell::Cell;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use cosmo_eval::{
    CancelToken, CosmoEvalResult, Evaluator, Hooks, HostAnswer, HostQuery, Options, Progress,
};
use napi::threadsafe_function::{ErrorStrategy, ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Error, JsFunction, Result, Status};
use napi_derive::napi;
use serde_json::json;

#[napi]
pub struct Engine(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// Absent once it is closed.
    evaluator: Option<Arc<Evaluator>>,
    /// The calls that have threads of their own, and those threads.
    calls: Vec<(CancelToken, JoinHandle<()>)>,
}

/// JavaScript's handle on one call.
#[napi]
pub struct Token {
    cancel: CancelToken,
    answers: Sender<HostAnswer>,
    /// The call takes it as it starts.
    awaited: Cell<Option<Receiver<HostAnswer>>>,
}

/// Tells JavaScript of a `"progress"`, a `"query"` or, last, `"done"`, with its JSON.
type Tell<'a> = &'a dyn Fn(&str, String);

/// How long a wait for an answer goes without looking whether the call is cancelled.
const TICK: Duration = Duration::from_millis(10);

#[napi]
impl Token {
    #[napi(constructor)]
    #[allow(clippy::new_without_default, reason = "only JavaScript makes one")]
    pub fn new() -> Self {
        let (answers, awaited) = mpsc::channel();
        Self { cancel: CancelToken::new(), answers, awaited: Cell::new(Some(awaited)) }
    }

    #[napi]
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Answers the query that the call last told of.
    #[napi]
    pub fn answer(&self, json: String) {
        let answer = serde_json::from_str(&json).unwrap_or_else(|why| {
            HostAnswer::Error(format!("`onHostQuery` gave no answer: {why}"))
        });
        let _ = self.answers.send(answer);
    }
}

#[napi]
impl Engine {
    #[napi(constructor, catch_unwind)]
    pub fn new(mut env: Env, options: String) -> Result<Self> {
        let evaluator =
            Evaluator::new(Options::from_json(&options).map_err(thrown)?).map_err(thrown)?;
        let state =
            Arc::new(Mutex::new(State { evaluator: Some(Arc::new(evaluator)), calls: Vec::new() }));
        env.add_env_cleanup_hook(Arc::downgrade(&state), end_with_environment)?;
        Ok(Self(state))
    }

    #[napi(catch_unwind)]
    pub fn evaluate_sync(
        &self,
        requests: Vec<String>,
        takes_queries: bool,
        token: &Token,
        listener: JsFunction,
    ) -> Result<String> {
        self.block(token, &listener, move |evaluator, hooks| {
            evaluate(evaluator, &requests, takes_queries, hooks)
        })
    }

    #[napi(catch_unwind)]
    pub fn evaluate(
        &self,
        requests: Vec<String>,
        takes_queries: bool,
        token: &Token,
        listener: JsFunction,
    ) -> Result<()> {
        self.start(token, &listener, move |evaluator, hooks| {
            evaluate(evaluator, &requests, takes_queries, hooks)
        })
    }

    #[napi(catch_unwind)]
    pub fn warm_sync(
        &self,
        contexts: Vec<String>,
        token: &Token,
        listener: JsFunction,
    ) -> Result<String> {
        self.block(token, &listener, |evaluator, hooks| warm(evaluator, &contexts, hooks))
    }

    #[napi(catch_unwind)]
    pub fn warm(&self, contexts: Vec<String>, token: &Token, listener: JsFunction) -> Result<()> {
        self.start(token, &listener, move |evaluator, hooks| warm(evaluator, &contexts, hooks))
    }

    #[napi(catch_unwind)]
    pub fn providers(&self) -> Result<String> {
        serde_json::to_string(&self.open()?.providers().map_err(thrown)?).map_err(thrown)
    }

    /// The evaluator ends once the calls that still hold it have.
    #[napi(catch_unwind)]
    pub fn close(&self) {
        lock(&self.0).evaluator = None;
    }
}

impl Engine {
    fn open(&self) -> Result<Arc<Evaluator>> {
        lock(&self.0).evaluator.clone().ok_or_else(|| thrown("the evaluator is closed"))
    }

    /// `listener` must not throw.
    fn block(
        &self,
        token: &Token,
        listener: &JsFunction,
        work: impl FnOnce(&Evaluator, Hooks<'_>) -> String,
    ) -> Result<String> {
        let (evaluator, awaited) = (self.open()?, token.take_answers()?);
        let tell = |kind: &str, json: String| {
            // It fails only while the worker is being terminated.
            if listener.call2::<_, _, ()>(kind, json).is_err() {
                token.cancel();
            }
        };
        Ok(with_hooks(&token.cancel, &awaited, &tell, |hooks| work(&evaluator, hooks)))
    }

    /// The work has a thread of its own, because a long build would starve Node's small shared pool.
    fn start(
        &self,
        token: &Token,
        listener: &JsFunction,
        work: impl FnOnce(&Evaluator, Hooks<'_>) -> String + Send + 'static,
    ) -> Result<()> {
        let (evaluator, awaited) = (self.open()?, token.take_answers()?);
        let cancel = token.cancel.clone();
        let listener: ThreadsafeFunction<Vec<String>, ErrorStrategy::Fatal> =
            listener.create_threadsafe_function(0, |call| Ok(call.value))?;
        let thread = std::thread::Builder::new().spawn(move || {
            let listener = Cell::new(Some(listener));
            let tell = |kind: &str, json: String| {
                let Some(open) = listener.take() else { return };
                match open.call(vec![kind.to_owned(), json], ThreadsafeFunctionCallMode::Blocking) {
                    // The worker is ending. Node has released the function, and forbids any other use.
                    Status::Closing => std::mem::forget(open),
                    _ => listener.set(Some(open)),
                }
            };
            let outcome = with_hooks(&cancel, &awaited, &tell, |hooks| work(&evaluator, hooks));
            drop(evaluator);
            tell("done", outcome);
        })?;
        let calls = &mut lock(&self.0).calls;
        calls.retain(|(_, thread)| !thread.is_finished());
        calls.push((token.cancel.clone(), thread));
        Ok(())
    }
}

impl Token {
    fn take_answers(&self) -> Result<Receiver<HostAnswer>> {
        self.awaited.take().ok_or_else(|| thrown("a token serves one call"))
    }
}

/// A worker that is terminated runs no more JavaScript, so nothing else would stop its calls.
fn end_with_environment(state: Weak<Mutex<State>>) {
    let Some(state) = state.upgrade() else { return };
    let State { calls, .. } = std::mem::take(&mut *lock(&state));
    calls.iter().for_each(|(token, _)| token.cancel());
    for (_, thread) in calls {
        let _ = thread.join();
    }
}

fn with_hooks(
    cancel: &CancelToken,
    answers: &Receiver<HostAnswer>,
    tell: Tell<'_>,
    work: impl FnOnce(Hooks<'_>) -> String,
) -> String {
    let progress = |progress: &Progress| tell("progress", json!(progress).to_string());
    let host_query = |request: usize, query: &HostQuery| {
        tell("query", json!([query, request]).to_string());
        loop {
            match answers.recv_timeout(TICK) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Timeout) if !cancel.is_cancelled() => {}
                Err(_) => return HostAnswer::Error("the call was cancelled".to_owned()),
            }
        }
    };
    let mut hooks = Hooks::default();
    hooks.cancel = Some(cancel);
    hooks.progress = Some(&progress);
    hooks.host_query = Some(&host_query);
    work(hooks)
}

fn evaluate(
    evaluator: &Evaluator,
    requests: &[String],
    takes_queries: bool,
    mut hooks: Hooks<'_>,
) -> String {
    if !takes_queries {
        hooks.host_query = None;
    }
    let results = evaluator.evaluate_many_json(requests, hooks);
    format!("[{}]", Vec::from_iter(results.iter().map(CosmoEvalResult::to_json)).join(","))
}

fn warm(evaluator: &Evaluator, contexts: &[String], hooks: Hooks<'_>) -> String {
    let names: Vec<_> = contexts.iter().map(String::as_str).collect();
    json!(evaluator.warm_with(&names, hooks)).to_string()
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn thrown(why: impl ToString) -> Error {
    Error::from_reason(why.to_string())
}
