//! What `src/index.ts` calls. Records cross as JSON text.

use std::sync::Arc;

use cosmo_eval::{CancelToken, Evaluator, Options};
use napi::{Env, Error, JsObject, Result};
use napi_derive::napi;

#[napi]
pub struct Engine(Option<Arc<Evaluator>>);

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
        Ok(Self(Some(Arc::new(evaluator.map_err(thrown)?))))
    }

    #[napi(catch_unwind)]
    pub fn evaluate_sync(&self, request: String) -> Result<String> {
        Ok(evaluate(self.open()?, &request, &CancelToken::new()))
    }

    #[napi(catch_unwind)]
    pub fn evaluate(&self, env: Env, request: String, token: &Token) -> Result<JsObject> {
        self.promise(env, token, move |evaluator, token| evaluate(evaluator, &request, token))
    }

    #[napi(catch_unwind)]
    pub fn warm_sync(&self, contexts: Vec<String>) -> Result<String> {
        Ok(warm(self.open()?, &contexts, &CancelToken::new()))
    }

    #[napi(catch_unwind)]
    pub fn warm(&self, env: Env, contexts: Vec<String>, token: &Token) -> Result<JsObject> {
        self.promise(env, token, move |evaluator, token| warm(evaluator, &contexts, token))
    }

    #[napi(catch_unwind)]
    pub fn providers(&self) -> Result<String> {
        serde_json::to_string(&self.open()?.providers().map_err(thrown)?).map_err(thrown)
    }

    /// The evaluator ends once the calls that still hold it have.
    #[napi(catch_unwind)]
    pub fn close(&mut self) {
        self.0 = None;
    }
}

impl Engine {
    fn open(&self) -> Result<&Arc<Evaluator>> {
        self.0.as_ref().ok_or_else(|| thrown("the evaluator is closed"))
    }

    /// Uses a thread of its own, because a long build would starve Node's small shared pool.
    fn promise(
        &self,
        env: Env,
        token: &Token,
        work: impl FnOnce(&Evaluator, &CancelToken) -> String + Send + 'static,
    ) -> Result<JsObject> {
        let (evaluator, token) = (self.open()?.clone(), token.0.clone());
        let (deferred, promise) = env.create_deferred()?;
        std::thread::Builder::new().spawn(move || {
            let json = work(&evaluator, &token);
            drop(evaluator);
            deferred.resolve(move |_| Ok(json));
        })?;
        Ok(promise)
    }
}

fn evaluate(evaluator: &Evaluator, request: &str, token: &CancelToken) -> String {
    evaluator.evaluate_json(request.as_bytes(), token).to_json()
}

fn warm(evaluator: &Evaluator, contexts: &[String], token: &CancelToken) -> String {
    let names: Vec<_> = contexts.iter().map(String::as_str).collect();
    serde_json::json!(evaluator.warm(&names, token)).to_string()
}

fn thrown(why: impl ToString) -> Error {
    Error::from_reason(why.to_string())
}
