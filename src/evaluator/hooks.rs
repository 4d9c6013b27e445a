//! Calls that report to their caller while they work: progress, host queries, and lists in parallel.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Sender};

use parking_lot::Mutex;

use super::{Evaluation, Evaluator, Extras, parse_request};
use crate::job::{CancelToken, Progress};
use crate::platform::limits;
use crate::run::MAX_ROUNDS;
use crate::wire::{Code, CosmoEvalRequest, CosmoEvalResult, HostAnswer, HostFact, HostQuery};

/// What a caller can add to a call. Callbacks run on the calling thread, one at a time.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Hooks<'a> {
    /// Stops the call promptly once it is cancelled.
    pub cancel: Option<&'a CancelToken>,
    /// Hears of what the call waits for. It should return soon, since a build may be held up.
    pub progress: Option<&'a dyn Fn(&Progress)>,
    /// Answers a provider's query, given the position of its request in the call's list, or 0.
    /// It may use the evaluator itself.
    #[allow(clippy::type_complexity, reason = "an alias would hide the signature")]
    pub host_query: Option<&'a dyn Fn(usize, &HostQuery) -> HostAnswer>,
}

/// What a thread of a parallel call needs the calling thread to do.
enum Callback {
    Progress(Progress),
    HostQuery(usize, HostQuery, Sender<HostAnswer>),
}

impl Evaluator {
    /// [`evaluate`](Self::evaluate), with cancellation, progress or host queries.
    pub fn evaluate_with(&self, request: &CosmoEvalRequest, hooks: Hooks<'_>) -> CosmoEvalResult {
        let extras = Extras { observer: hooks.progress, ..Extras::default() };
        let cancel = hooks.token();
        let evaluation = match hooks.host_query {
            Some(answer) => {
                self.evaluation_in_rounds(request, &cancel, extras, &|query| answer(0, query))
            }
            None => self.evaluation_of(request, &cancel, extras),
        };
        evaluation.result
    }

    /// Evaluates a request in as many rounds as its host queries take.
    pub(crate) fn evaluation_in_rounds(
        &self,
        request: &CosmoEvalRequest,
        cancel: &CancelToken,
        extras: Extras<'_>,
        answer: &dyn Fn(&HostQuery) -> HostAnswer,
    ) -> Evaluation {
        let mut request = request.clone();
        request.host_facts.get_or_insert_default();
        let mut evaluation = self.evaluation_of(&request, cancel, extras);
        for _ in 0..MAX_ROUNDS {
            let queries = std::mem::take(&mut evaluation.result.host_queries);
            if queries.is_empty() {
                return evaluation;
            }
            let queries = queries.into_iter().take_while(|_| !cancel.is_cancelled());
            let facts = queries.map(|query| HostFact { answer: answer(&query), query });
            request.host_facts.get_or_insert_default().extend(facts);
            evaluation = self.evaluation_of(&request, cancel, extras);
        }
        if !evaluation.result.host_queries.is_empty() {
            let message =
                format!("the provider needs more than {MAX_ROUNDS} rounds of host queries");
            let error =
                Code::HostQueryFailed.error(message).hint("it must ask the same in each run");
            evaluation.result = CosmoEvalResult::refusal(error);
        }
        evaluation
    }

    /// Evaluates requests in parallel, and returns their results in the same order.
    pub fn evaluate_many(
        &self,
        requests: &[CosmoEvalRequest],
        hooks: Hooks<'_>,
    ) -> Vec<CosmoEvalResult> {
        self.in_parallel(requests, hooks, |request, hooks| self.evaluate_with(request, hooks))
    }

    /// [`evaluate_many`](Self::evaluate_many), for requests as JSON. A malformed one gets a result too.
    pub fn evaluate_many_json(
        &self,
        requests: &[impl AsRef<[u8]> + Sync],
        hooks: Hooks<'_>,
    ) -> Vec<CosmoEvalResult> {
        self.in_parallel(requests, hooks, |text, hooks| match parse_request(text.as_ref()) {
            Ok(request) => self.evaluate_with(&request, hooks),
            Err(error) => CosmoEvalResult::refusal(error),
        })
    }

    /// `work` gets hooks that lead back to the calling thread. There are more threads than slots,
    /// because some will be waiting for each other's locks.
    pub(crate) fn in_parallel<T: Sync, R: Send>(
        &self,
        items: &[T],
        hooks: Hooks<'_>,
        work: impl Fn(&T, Hooks<'_>) -> R + Sync,
    ) -> Vec<R> {
        if let [only] = items {
            return vec![work(only, hooks)];
        }
        let queue = Mutex::new(items.iter().enumerate());
        let done = Mutex::new(BTreeMap::new());
        let cancel = hooks.cancel;
        let wants_progress = hooks.progress.is_some();
        let takes_queries = hooks.host_query.is_some();
        let work_through_queue = |caller: Sender<Callback>| {
            let next = || queue.lock().next();
            while let Some((at, item)) = next() {
                let progress = |it: &Progress| drop(caller.send(Callback::Progress(it.clone())));
                let host_query = |_, query: &HostQuery| ask(&caller, at, query);
                let relayed = Hooks {
                    cancel,
                    progress: if wants_progress { Some(&progress) } else { None },
                    host_query: if takes_queries { Some(&host_query) } else { None },
                };
                let outcome = work(item, relayed);
                done.lock().insert(at, outcome);
            }
        };
        std::thread::scope(|scope| {
            let (caller, callbacks) = mpsc::channel();
            let threads = items.len().min(4 * self.jobs()).min(limits::requests_at_once());
            for caller in std::iter::repeat_n(caller, threads) {
                let _ =
                    std::thread::Builder::new().spawn_scoped(scope, || work_through_queue(caller));
            }
            for callback in callbacks {
                hooks.call(callback);
            }
        });
        // Any are left only if no thread could be started.
        for (at, item) in queue.into_inner() {
            done.lock().insert(at, work(item, hooks));
        }
        done.into_inner().into_values().collect()
    }
}

impl Hooks<'_> {
    pub(crate) fn token(&self) -> CancelToken {
        self.cancel.cloned().unwrap_or_default()
    }

    fn call(&self, callback: Callback) {
        match (callback, self.progress, self.host_query) {
            (Callback::Progress(progress), Some(observe), _) => observe(&progress),
            (Callback::HostQuery(at, query, reply), _, Some(answer)) => {
                let _ = reply.send(answer(at, &query));
            }
            _ => {}
        }
    }
}

impl std::fmt::Debug for Hooks<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Hooks").field("cancel", &self.cancel).finish_non_exhaustive()
    }
}

fn ask(caller: &Sender<Callback>, at: usize, query: &HostQuery) -> HostAnswer {
    let (reply, answer) = mpsc::channel();
    let _ = caller.send(Callback::HostQuery(at, query.clone(), reply));
    answer.recv().unwrap_or_else(|_| HostAnswer::Error("the compiler's callback failed".to_owned()))
}
