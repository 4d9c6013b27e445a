//! Tells the host what a call does. Signal handlers use this, so it never allocates or takes a lock.

use std::ffi::{CStr, c_char};
use std::fmt;
use std::io::Write;
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::{crash, filter};
use crate::platform::shared::{
    EVENT_CLOCK, EVENT_COMPLETE, EVENT_ENTROPY, EVENT_MACHINE, EVENT_PROGRAM, EVENTS_FD,
};

/// A C string, less any bytes that are not UTF-8.
pub struct Text<'a>(pub &'a CStr);

/// A provider that retries in a loop should not flood the host.
const MAX_REFUSALS: usize = 16;

static HAS_LOST_AN_EVENT: AtomicBool = AtomicBool::new(false);

/// Sends an event, cut to a size that a pipe takes at once.
pub fn emit(kind: u8, text: fmt::Arguments<'_>) {
    let mut record = [0; 1024];
    record[0] = kind;
    let mut rest = &mut record[1..1023];
    let _ = rest.write_fmt(text);
    let length = 1024 - rest.len();
    // SAFETY: the descriptor is only written to, which fails if the provider has closed it.
    let pipe = unsafe { BorrowedFd::borrow_raw(EVENTS_FD) };
    if rustix::io::retry_on_intr(|| rustix::io::write(pipe, &record[..length])) != Ok(length) {
        HAS_LOST_AN_EVENT.store(true, Ordering::Relaxed);
    }
}

/// Tells the host that it has the whole record of the call, if it has.
pub fn complete() {
    if !HAS_LOST_AN_EVENT.load(Ordering::Relaxed) {
        emit(EVENT_COMPLETE, format_args!(""));
    }
}

/// Sends an event of a kind that only matters the first time.
pub fn note(kind: u8, what: impl fmt::Display) {
    static NOTED: [AtomicBool; 256] = [const { AtomicBool::new(false) }; 256];
    if !NOTED[usize::from(kind)].swap(true, Ordering::Relaxed) {
        emit(kind, format_args!("{what}"));
        if [EVENT_CLOCK, EVENT_ENTROPY, EVENT_MACHINE].contains(&kind) {
            crash::emit_backtrace(0);
        }
    }
}

/// Reports a refusal, and returns the result of the refused system call.
pub fn refuse(kind: u8, what: impl fmt::Display) -> isize {
    static REFUSALS: AtomicUsize = AtomicUsize::new(0);
    if REFUSALS.fetch_add(1, Ordering::Relaxed) < MAX_REFUSALS {
        emit(kind, format_args!("{what}"));
    }
    -libc::EACCES as isize
}

/// Called by the shim. Returns whether to refuse.
pub unsafe extern "C" fn watcher(kind: c_char, what: *const c_char) -> bool {
    // SAFETY: the shim passes a C string.
    let what = Text(unsafe { CStr::from_ptr(what) });
    if kind as u8 != EVENT_PROGRAM {
        note(kind as u8, what);
        return false;
    }
    if filter::is_installed() {
        refuse(EVENT_PROGRAM, what);
    }
    filter::is_installed()
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_bytes().utf8_chunks().try_for_each(|chunk| out.write_str(chunk.valid()))
    }
}
