//! `cosmo_eval_hooks`: a token and C callbacks, as the engine's hooks.

use std::ffi::{CStr, CString, c_char, c_void};

use engine::{CancelToken, Hooks, HostAnswer, HostQuery, Progress};
use serde_json::{Value, json};

type ProgressCallback = unsafe extern "C" fn(*mut c_void, *const c_char);
type HostQueryCallback = unsafe extern "C" fn(*mut c_void, usize, *const c_char) -> *const c_char;

#[derive(Default)]
pub struct CHooks {
    token: Option<CancelToken>,
    progress: Option<(ProgressCallback, *mut c_void)>,
    host_query: Option<(HostQueryCallback, *mut c_void)>,
}

#[unsafe(no_mangle)]
pub extern "C" fn cosmo_eval_hooks_new() -> *mut CHooks {
    Box::into_raw(Box::default())
}

#[unsafe(no_mangle)]
pub extern "C" fn cosmo_eval_hooks_set_token(
    hooks: Option<&mut CHooks>,
    token: Option<&CancelToken>,
) {
    if let Some(hooks) = hooks {
        hooks.token = token.cloned();
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cosmo_eval_hooks_on_progress(
    hooks: Option<&mut CHooks>,
    callback: Option<ProgressCallback>,
    data: *mut c_void,
) {
    if let Some(hooks) = hooks {
        hooks.progress = callback.map(|callback| (callback, data));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cosmo_eval_hooks_on_host_query(
    hooks: Option<&mut CHooks>,
    callback: Option<HostQueryCallback>,
    data: *mut c_void,
) {
    if let Some(hooks) = hooks {
        hooks.host_query = callback.map(|callback| (callback, data));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cosmo_eval_hooks_free(hooks: Option<Box<CHooks>>) {
    drop(hooks);
}

impl CHooks {
    pub fn of_token(token: Option<&CancelToken>) -> Self {
        Self { token: token.cloned(), ..Self::default() }
    }

    pub fn during<T>(given: Option<&Self>, call: impl FnOnce(Hooks<'_>) -> T) -> T {
        let mut hooks = Hooks::default();
        let Some(given) = given else { return call(hooks) };
        let progress = given.progress.map(|(callback, data)| {
            // SAFETY: the header states what a callback gets.
            move |progress: &Progress| unsafe { callback(data, c_text(json!(progress)).as_ptr()) }
        });
        let host_query = given.host_query.map(|(callback, data)| {
            // SAFETY: the same, and that it returns null or a C string that is still there.
            move |at, query: &HostQuery| unsafe {
                answer(callback(data, at, c_text(json!(query)).as_ptr()))
            }
        });
        hooks.cancel = given.token.as_ref();
        hooks.progress = progress.as_ref().map(|it| it as _);
        hooks.host_query = host_query.as_ref().map(|it| it as _);
        call(hooks)
    }
}

/// JSON escapes NUL.
fn c_text(value: Value) -> CString {
    CString::new(value.to_string()).unwrap_or_default()
}

unsafe fn answer(text: *const c_char) -> HostAnswer {
    if text.is_null() {
        return HostAnswer::Error("the compiler gave no answer".to_owned());
    }
    // SAFETY: the caller's.
    serde_json::from_slice(unsafe { CStr::from_ptr(text) }.to_bytes()).unwrap_or_else(|why| {
        HostAnswer::Error(format!("the compiler's answer is malformed: {why}"))
    })
}
