//! The functions of `cosmo_eval.h`, which documents them and states what their callers must ensure.

#![allow(clippy::missing_safety_doc, reason = "the header is the contract")]
#![warn(clippy::undocumented_unsafe_blocks)]

mod hooks;
mod value;

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use engine::{CancelToken, CosmoEvalResult, Evaluator, Options, WarmReport};
use serde_json::json;
use serde_json::value::RawValue;

use self::hooks::CHooks;

/// A diagnostic's code and message.
type Fault = (&'static str, String);

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_open(
    options_json: *const c_char,
    error: *mut *mut c_char,
) -> *mut Evaluator {
    let open = || {
        // SAFETY: the caller passes a C string or null.
        let options = unsafe { text(options_json, "options_json") }?.unwrap_or("{}");
        opened(options)
    };
    // SAFETY: the caller passes room for a pointer, or null.
    unsafe { or_error(guarded(open), error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_evaluate(
    evaluator: *const Evaluator,
    request_json: *const c_char,
) -> *mut c_char {
    // SAFETY: the same promises as this function's.
    unsafe { cosmo_eval_evaluate_cancellable(evaluator, request_json, std::ptr::null()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_evaluate_cancellable(
    evaluator: *const Evaluator,
    request_json: *const c_char,
    token: *const CancelToken,
) -> *mut c_char {
    // SAFETY: the same promises as this function's.
    unsafe {
        cosmo_eval_evaluate_with(evaluator, request_json, Some(&CHooks::of_token(token.as_ref())))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_evaluate_with(
    evaluator: *const Evaluator,
    request_json: *const c_char,
    hooks: Option<&CHooks>,
) -> *mut c_char {
    let evaluate = || {
        // SAFETY: each pointer is null, or is alive for the call.
        let (evaluator, request) =
            unsafe { (open(evaluator)?, text(request_json, "request_json")?) };
        let request = request.ok_or_else(|| invalid("request_json is null".to_owned()))?;
        Ok(CHooks::during(hooks, |hooks| evaluator.evaluate_many_json(&[request], hooks))[0]
            .to_json())
    };
    owned(guarded(evaluate).unwrap_or_else(|fault| failed_result(fault).to_string()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_evaluate_many(
    evaluator: *const Evaluator,
    requests_json: *const c_char,
    hooks: Option<&CHooks>,
    error: *mut *mut c_char,
) -> *mut c_char {
    let evaluate = || {
        // SAFETY: each pointer is null, or is alive for the call.
        let (evaluator, list) =
            unsafe { (open(evaluator)?, text(requests_json, "requests_json")?) };
        let requests: Vec<&RawValue> = serde_json::from_str(list.unwrap_or("null"))
            .map_err(|why| invalid(format!("requests_json: {why}")))?;
        let requests = Vec::from_iter(requests.into_iter().map(RawValue::get));
        let results = CHooks::during(hooks, |hooks| evaluator.evaluate_many_json(&requests, hooks));
        let results = Vec::from_iter(results.iter().map(CosmoEvalResult::to_json));
        Ok(owned(format!("[{}]", results.join(","))))
    };
    // SAFETY: the caller passes room for a pointer, or null.
    unsafe { or_error(guarded(evaluate), error) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_warm(
    evaluator: *const Evaluator,
    contexts_json: *const c_char,
    token: *const CancelToken,
) -> *mut c_char {
    // SAFETY: the same promises as this function's.
    unsafe {
        cosmo_eval_warm_with(evaluator, contexts_json, Some(&CHooks::of_token(token.as_ref())))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_warm_with(
    evaluator: *const Evaluator,
    contexts_json: *const c_char,
    hooks: Option<&CHooks>,
) -> *mut c_char {
    let warm = || {
        // SAFETY: each pointer is null, or is alive for the call.
        let (evaluator, contexts) =
            unsafe { (open(evaluator)?, text(contexts_json, "contexts_json")?) };
        let names: Vec<String> = serde_json::from_str(contexts.unwrap_or("[]"))
            .map_err(|why| invalid(format!("contexts_json: {why}")))?;
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        Ok(json!(CHooks::during(hooks, |hooks| evaluator.warm_with(&names, hooks))))
    };
    owned(
        guarded(warm)
            .unwrap_or_else(|fault| failed(json!(WarmReport::default()), fault))
            .to_string(),
    )
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_providers(
    evaluator: *const Evaluator,
    error: *mut *mut c_char,
) -> *mut c_char {
    let list = || {
        // SAFETY: the pointer is null, or is alive for the call.
        let providers =
            unsafe { open(evaluator) }?.providers().map_err(|why| invalid(why.to_string()))?;
        Ok(owned(json!(providers).to_string()))
    };
    // SAFETY: the caller passes room for a pointer, or null.
    unsafe { or_error(guarded(list), error) }
}

#[unsafe(no_mangle)]
pub extern "C" fn cosmo_eval_token_new() -> *mut CancelToken {
    Box::into_raw(Box::default())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_token_cancel(token: *const CancelToken) {
    // SAFETY: the pointer is null, or is alive for the call.
    unsafe { token.as_ref() }.inspect(|token| token.cancel());
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_token_free(token: *mut CancelToken) {
    // SAFETY: it is null, or came from `cosmo_eval_token_new` and is no longer in use.
    drop((!token.is_null()).then(|| unsafe { Box::from_raw(token) }));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_free(text: *mut c_char) {
    // SAFETY: it is null, or came from `owned`.
    drop((!text.is_null()).then(|| unsafe { CString::from_raw(text) }));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_close(evaluator: *mut Evaluator) {
    // SAFETY: it is null, or came from `cosmo_eval_open` and is no longer in use.
    let evaluator = (!evaluator.is_null()).then(|| unsafe { Box::from_raw(evaluator) });
    let _ = catch_unwind(AssertUnwindSafe(|| drop(evaluator)));
}

fn guarded<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(("cosmo.eval.internal-error", "cosmo-eval panicked".to_owned())))
}

fn invalid(message: String) -> Fault {
    ("cosmo.eval.invalid-request", message)
}

fn failed(mut record: serde_json::Value, (code, message): Fault) -> serde_json::Value {
    record["status"] = json!("failed");
    record["diagnostics"] = json!([{"severity": "error", "code": code, "message": message}]);
    record
}

fn failed_result(fault: Fault) -> serde_json::Value {
    let mut result = failed(json!(CosmoEvalResult::default()), fault);
    result["cacheSummary"]["state"] = json!("unknown");
    result
}

fn opened(options: &str) -> Result<*mut Evaluator, Fault> {
    let evaluator = Options::from_json(options).and_then(Evaluator::new);
    evaluator.map(|it| Box::into_raw(Box::new(it))).map_err(|why| invalid(why.to_string()))
}

fn owned(text: String) -> *mut c_char {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default().into_raw()
}

unsafe fn open<'a>(evaluator: *const Evaluator) -> Result<&'a Evaluator, Fault> {
    // SAFETY: the caller's.
    unsafe { evaluator.as_ref() }.ok_or_else(|| invalid("the evaluator is null".to_owned()))
}

unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<Option<&'a str>, Fault> {
    // SAFETY: the caller's.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str());
    text.transpose().map_err(|why| invalid(format!("{name} is not UTF-8: {why}")))
}

unsafe fn or_error<T>(outcome: Result<*mut T, Fault>, error: *mut *mut c_char) -> *mut T {
    if !error.is_null() {
        // SAFETY: the caller's.
        unsafe {
            error.write(
                outcome.as_ref().err().map_or(null_mut(), |(_, message)| owned(message.clone())),
            )
        };
    }
    outcome.unwrap_or(null_mut())
}
