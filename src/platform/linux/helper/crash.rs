//! Reports backtraces, and a fatal signal from inside the process that it ends.

use std::ffi::{CStr, c_int, c_void};

use libc::*;

use super::events::{Text, emit};
use super::machine;
use crate::platform::shared::{EVENT_CRASHED, EVENT_FRAME};

pub const SIGNALS: [c_int; 6] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP];

const MAX_FRAMES: usize = 48;

/// Gives the handler a stack of its own, and loads the unwinder while that is still allowed.
pub fn prepare() {
    let stack = vec![0u8; 256 << 10].leak();
    // SAFETY: the stack is never freed.
    unsafe {
        backtrace([std::ptr::null_mut(); 1].as_mut_ptr(), 1);
        let stack = stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
        sigaltstack(&stack, std::ptr::null_mut());
    }
}

pub unsafe extern "C" fn on_crash(signal: c_int, _: *mut siginfo_t, context: *mut c_void) {
    emit(EVENT_CRASHED, format_args!("{signal}"));
    // SAFETY: the process is ending. If its state makes any of this fault, it ends by that signal.
    unsafe {
        emit_backtrace(machine::instruction(&*context.cast()));
        _exit(128 + signal);
    }
}

/// `faulting` is the address of the instruction that a signal stopped, if one did.
pub fn emit_backtrace(faulting: usize) {
    // SAFETY: the list has room for that many frames, and `dladdr` gives a C string or null.
    unsafe {
        let mut frames = [std::ptr::null_mut(); MAX_FRAMES];
        let count = backtrace(frames.as_mut_ptr(), MAX_FRAMES as c_int);
        for frame in &frames[..count as usize] {
            let mut found: Dl_info = std::mem::zeroed();
            if dladdr(*frame, &mut found) != 0 && !found.dli_fname.is_null() {
                // Any other frame holds a return address, which may be on the next line.
                let is_return_address = *frame as usize != faulting;
                let offset =
                    *frame as usize - found.dli_fbase as usize - usize::from(is_return_address);
                let library = Text(CStr::from_ptr(found.dli_fname));
                emit(EVENT_FRAME, format_args!("{offset} {library}"));
            }
        }
    }
}
