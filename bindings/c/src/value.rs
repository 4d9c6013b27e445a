//! Texts by pointer and size, and results that a caller reads a part at a time.

use std::ptr::{null, null_mut};

use engine::{CancelToken, Evaluator};
use serde_json::{Value, json};

use crate::{failed_result, guarded, invalid, open, opened};

#[derive(Default)]
pub struct CValue {
    whole: Value,
    selected: String,
}

#[unsafe(no_mangle)]
pub extern "C" fn cosmo_eval_value_new() -> Box<CValue> {
    Box::default()
}

#[unsafe(no_mangle)]
pub extern "C" fn cosmo_eval_value_free(value: Option<Box<CValue>>) {
    drop(value);
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_open_sized(
    options_json: *const u8,
    size: usize,
    error: Option<&mut CValue>,
) -> *mut Evaluator {
    // SAFETY: the caller passes this many bytes, or null.
    let options = str::from_utf8(unsafe { bytes(options_json, size) });
    let options = options.map_err(|why| invalid(format!("options_json is not UTF-8: {why}")));
    let outcome =
        guarded(|| opened(options.map(|text| if text.is_empty() { "{}" } else { text })?));
    if let Some(error) = error {
        error.whole = json!(outcome.as_ref().err().map(|(_, message)| message));
    }
    outcome.unwrap_or(null_mut())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_evaluate_sized(
    evaluator: *const Evaluator,
    request_json: *const u8,
    size: usize,
    result: Option<&mut CValue>,
) {
    let evaluate = || {
        // SAFETY: each pointer is null, or is alive for the call.
        let (evaluator, request) = unsafe { (open(evaluator)?, bytes(request_json, size)) };
        Ok(json!(evaluator.evaluate_json(request, &CancelToken::new())))
    };
    if let Some(result) = result {
        result.whole = guarded(evaluate).unwrap_or_else(failed_result);
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_value_select(
    value: Option<&mut CValue>,
    pointer: *const u8,
    size: usize,
) -> usize {
    let Some(value) = value else { return 0 };
    // SAFETY: the caller passes this many bytes, or null.
    value.selected = match value.part(unsafe { bytes(pointer, size) }) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    };
    value.selected.len()
}

#[unsafe(no_mangle)]
pub extern "C" fn cosmo_eval_value_text(value: Option<&CValue>) -> *const u8 {
    value.map_or(null(), |value| value.selected.as_ptr())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cosmo_eval_value_count(
    value: Option<&CValue>,
    pointer: *const u8,
    size: usize,
) -> usize {
    // SAFETY: the caller passes this many bytes, or null.
    let part = value.and_then(|value| value.part(unsafe { bytes(pointer, size) }));
    part.and_then(Value::as_array).map_or(0, Vec::len)
}

impl CValue {
    fn part(&self, pointer: &[u8]) -> Option<&Value> {
        self.whole.pointer(str::from_utf8(pointer).ok()?)
    }
}

unsafe fn bytes<'a>(start: *const u8, size: usize) -> &'a [u8] {
    if start.is_null() {
        return &[];
    }
    // SAFETY: the caller's.
    unsafe { std::slice::from_raw_parts(start, size) }
}
