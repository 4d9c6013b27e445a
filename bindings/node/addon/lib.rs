//! What `src/index.ts` calls. Records cross as JSON text.

use std::cell::RefCell;
use std::sync::Arc;

use cosmo_eval::{CancelToken, CosmoEvalResult, Evaluator, Hooks, Options, Progress};
use napi::threadsafe_function::{ErrorStrategy, ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Error, JsFunction, Result};
use napi_derive::napi;

#[napi]
pub struct Engine(RefCell<Option<Arc<Evaluator>>>);

#[napi]
#[derive(Default)]
pub struct Token(CancelToken);

#[napi]
impl Token {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi]
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

#[napi]
impl Engine {
    #[napi(constructor, catch_unwind)]
    pub fn new(options: String) -> Result<Self> {
        let evaluator = Evaluator::new(Options::from_json(&options).map_err(thrown)?);
        Ok(Self(RefCell::new(Some(Arc::new(evaluator.map_err(thrown)?)))))
    }

    #[napi(catch_unwind)]
    pub fn evaluate_sync(
        &self,
        requests: Vec<String>,
        token: &Token,
        listener: Option<JsFunction>,
    ) -> Result<String> {
        self.block(token, listener, |evaluator, hooks| evaluate(evaluator, &requests, hooks))
    }

    #[napi(catch_unwind)]
    pub fn evaluate(
        &self,
        requests: Vec<String>,
        token: &Token,
        listener: JsFunction,
    ) -> Result<()> {
        self.start(token, listener, move |evaluator, hooks| evaluate(evaluator, &requests, hooks))
    }

    #[napi(catch_unwind)]
    pub fn warm_sync(
        &self,
        contexts: Vec<String>,
        token: &Token,
        listener: Option<JsFunction>,
    ) -> Result<String> {
        self.block(token, listener, |evaluator, hooks| warm(evaluator, &contexts, hooks))
    }

    #[napi(catch_unwind)]
    pub fn warm(&self, contexts: Vec<String>, token: &Token, listener: JsFunction) -> Result<()> {
        self.start(token, listener, move |evaluator, hooks| warm(evaluator, &contexts, hooks))
    }

    #[napi(catch_unwind)]
    pub fn providers(&self) -> Result<String> {
        serde_json::to_string(&self.open()?.providers().map_err(thrown)?).map_err(thrown)
    }

    /// The evaluator ends once the calls that still hold it have.
    #[napi(catch_unwind)]
    pub fn close(&self) {
        self.0.take();
    }
}

impl Engine {
    fn open(&self) -> Result<Arc<Evaluator>> {
        self.0.borrow().clone().ok_or_else(|| thrown("the evaluator is closed"))
    }

    /// `listener` gets each step of progress, and must not throw.
    fn block(
        &self,
        token: &Token,
        listener: Option<JsFunction>,
        work: impl FnOnce(&Evaluator, Hooks<'_>) -> String,
    ) -> Result<String> {
        let tell = |progress: &Progress| {
            if let Some(listener) = &listener {
                let _ = listener.call1::<_, ()>(serde_json::json!(progress).to_string());
            }
        };
        Ok(work(&*self.open()?, hooks(&token.0, &tell)))
    }

    /// `listener` gets `"progress"` with each step, and last `"done"` with the outcome. The work has
    /// a thread of its own, because a long build would starve Node's small shared pool.
    fn start(
        &self,
        token: &Token,
        listener: JsFunction,
        work: impl FnOnce(&Evaluator, Hooks<'_>) -> String + Send + 'static,
    ) -> Result<()> {
        let evaluator = self.open()?;
        let token = token.0.clone();
        let listener: ThreadsafeFunction<Vec<String>, ErrorStrategy::Fatal> =
            listener.create_threadsafe_function(0, |call| Ok(call.value))?;
        std::thread::Builder::new().spawn(move || {
            let send = |kind: &str, json: String| {
                listener.call(vec![kind.to_owned(), json], ThreadsafeFunctionCallMode::Blocking);
            };
            let tell =
                |progress: &Progress| send("progress", serde_json::json!(progress).to_string());
            let outcome = work(&evaluator, hooks(&token, &tell));
            drop(evaluator);
            send("done", outcome);
        })?;
        Ok(())
    }
}

fn hooks<'a>(token: &'a CancelToken, progress: &'a dyn Fn(&Progress)) -> Hooks<'a> {
    let mut hooks = Hooks::default();
    hooks.cancel = Some(token);
    hooks.progress = Some(progress);
    hooks
}

fn evaluate(evaluator: &Evaluator, requests: &[String], hooks: Hooks<'_>) -> String {
    let results = evaluator.evaluate_many_json(requests, hooks);
    format!("[{}]", Vec::from_iter(results.iter().map(CosmoEvalResult::to_json)).join(","))
}

fn warm(evaluator: &Evaluator, contexts: &[String], hooks: Hooks<'_>) -> String {
    let names: Vec<_> = contexts.iter().map(String::as_str).collect();
    serde_json::json!(evaluator.warm_with(&names, hooks)).to_string()
}

fn thrown(why: impl ToString) -> Error {
    Error::from_reason(why.to_string())
}
