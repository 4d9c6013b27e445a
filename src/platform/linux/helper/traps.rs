//! Decides each system call that the filter traps, from inside the provider's process.
//!
//! This runs in a signal handler, so it never allocates or takes a lock.

use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use libc::*;

use super::events::{Text, note, refuse};
use super::files::{Caller, GivenPath};
use super::filter::trusted;
use super::{crash, machine};
use crate::platform::shared::*;

type Handler = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// The kernel's own form of `sigaction`.
#[repr(C)]
#[derive(Clone, Copy)]
struct KernelAction {
    handler: usize,
    flags: u64,
    restorer: usize,
    mask: u64,
}

/// A trap while SIGSYS is blocked would kill the process, so no mask ever gets this bit.
const SIGSYS_BIT: u64 = 1 << (SIGSYS - 1);

/// The loader is the last thing that the kernel maps, and is far smaller than this.
const LOADER_BYTES: u64 = 0x40000;

static LOADING: AtomicBool = AtomicBool::new(true);

pub fn install() {
    crash::prepare();
    handle(SIGSYS, on_trap, SA_NODEFER);
    for signal in crash::SIGNALS {
        handle(signal, crash::on_crash, SA_ONSTACK);
    }
}

pub fn finish_loading() {
    LOADING.store(false, Ordering::Relaxed);
}

fn handle(signal: c_int, handler: Handler, flags: c_int) {
    // SAFETY: the handler has the signature that SA_SIGINFO needs, and all zeros is an empty mask.
    unsafe {
        let sa_flags = SA_SIGINFO | flags;
        let action = sigaction { sa_sigaction: handler as usize, sa_flags, ..std::mem::zeroed() };
        sigaction(signal, &action, std::ptr::null_mut());
    }
}

unsafe extern "C" fn on_trap(_: c_int, _: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted thread's registers and mask, and restores them
    // afterwards. The arguments that are read as addresses are those that the call would have read.
    unsafe {
        let context = &mut *context.cast::<ucontext_t>();
        let (call, arguments) = machine::system_call(context);
        let from = (machine::instruction(context) as u64).wrapping_sub(getauxval(AT_BASE));
        let caller = if from >= LOADER_BYTES {
            Caller::Provider
        } else if LOADING.load(Ordering::Relaxed) {
            Caller::Loader
        } else {
            Caller::LateLoader
        };
        let outcome = if call == SYS_rt_sigprocmask {
            change_mask(&mut *(&raw mut context.uc_sigmask).cast(), arguments)
        } else {
            use_path(call, arguments, caller).unwrap_or_else(|| decide(call, arguments))
        };
        machine::set_outcome(context, outcome);
    }
}

/// The result of a call that names a file, or `None` for any other call.
#[allow(non_upper_case_globals, reason = "the kernel's own names")]
unsafe fn use_path(call: c_long, arguments: [usize; 5], caller: Caller) -> Option<isize> {
    let [a, b, c, d, _] = arguments;
    let path = |at: usize| match at {
        0 => c"",
        // SAFETY: see `on_trap`.
        _ => unsafe { CStr::from_ptr(at as *const c_char) },
    };
    let given = || GivenPath { folder: a, path: path(b), caller };
    let proceed = &|path: &CStr| trusted(call, [a, path.as_ptr() as usize, c, d, 0]);
    Some(match call {
        SYS_openat => given().open(c as c_int),
        SYS_newfstatat if path(b).is_empty() && (a as c_int) >= 0 => trusted(call, arguments),
        SYS_newfstatat if d as c_int & AT_SYMLINK_NOFOLLOW != 0 => given().look_at_link(proceed),
        SYS_newfstatat | SYS_faccessat | SYS_faccessat2 => given().look(proceed),
        SYS_readlinkat => given().look_at_link(proceed),
        SYS_chdir | SYS_statfs => refuse(EVENT_LOOK, Text(path(a))),
        SYS_truncate => refuse(EVENT_WRITE, Text(path(a))),
        SYS_unlinkat | SYS_renameat | SYS_renameat2 | SYS_mkdirat | SYS_fchmodat | SYS_fchownat
        | SYS_mknodat | SYS_utimensat => refuse(EVENT_WRITE, Text(path(b))),
        SYS_symlinkat => refuse(EVENT_WRITE, Text(path(c))),
        SYS_linkat => refuse(EVENT_WRITE, Text(path(d))),
        SYS_execve => refuse(EVENT_PROGRAM, Text(path(a))),
        _ => return None,
    })
}

/// Carries out or refuses any other call, and returns its result.
#[allow(non_upper_case_globals, reason = "the kernel's own names")]
unsafe fn decide(call: c_long, arguments @ [a, b, c, d, _]: [usize; 5]) -> isize {
    let noted = |kind, what: &str| {
        note(kind, what);
        trusted(call, arguments)
    };
    let is_self = |pid: usize| pid as c_int == trusted(SYS_getpid, [0; 5]) as c_int;
    match call {
        // There is no other process to share with, and private memory counts against the limit.
        SYS_mmap => {
            let flags = d as c_int & !MAP_TYPE | MAP_PRIVATE;
            // SAFETY: it is the mapping that the provider asked for.
            let at = unsafe { mmap(a as *mut c_void, b, c as c_int, flags, -1, 0) };
            if at == MAP_FAILED { -ENOMEM as isize } else { at as isize }
        }
        SYS_rt_sigaction => {
            // SAFETY: see `on_trap`.
            let mut action = unsafe { *(b as *const KernelAction) };
            action.mask &= !SIGSYS_BIT;
            trusted(call, [a, &raw const action as usize, c, d, 0])
        }
        // The C library then uses the older calls, as it does on an older kernel.
        SYS_statx | SYS_openat2 => -ENOSYS as isize,
        SYS_execveat | SYS_clone => refuse(EVENT_PROGRAM, "a new process"),
        SYS_socket | SYS_socketpair | SYS_connect | SYS_bind => {
            refuse(EVENT_OTHER, "open a socket")
        }
        SYS_kill | SYS_tgkill if is_self(a) => trusted(call, arguments),
        SYS_kill | SYS_tgkill | SYS_tkill | SYS_rt_sigqueueinfo | SYS_pidfd_open => {
            refuse(EVENT_OTHER, format_args!("signal process {}", a as c_int))
        }
        SYS_getcwd => refuse(EVENT_OTHER, "ask for its working directory"),
        SYS_uname => refuse(EVENT_OTHER, "ask for the machine's name"),
        SYS_sched_getaffinity => noted(EVENT_MACHINE, "its processors"),
        SYS_getrandom => noted(EVENT_ENTROPY, "getrandom"),
        SYS_clock_gettime | SYS_gettimeofday | SYS_times | SYS_getrusage => {
            noted(EVENT_CLOCK, "a system call")
        }
        _ if machine::READ_THE_CLOCK.contains(&call) => noted(EVENT_CLOCK, "a system call"),
        _ => refuse(EVENT_OTHER, format_args!("make system call {call}")),
    }
}

/// Does what `rt_sigprocmask` would, to the mask that the thread gets back after the trap.
unsafe fn change_mask(mask: &mut u64, [how, new, old, ..]: [usize; 5]) -> isize {
    // SAFETY: see `on_trap`. The filter lets the call pass where `new` is null.
    let given = unsafe { (new as *const u64).read_unaligned() };
    let changed = match how as c_int {
        SIG_BLOCK => *mask | given,
        SIG_UNBLOCK => *mask & !given,
        SIG_SETMASK => given,
        _ => return -EINVAL as isize,
    };
    if old != 0 {
        // SAFETY: as above.
        unsafe { (old as *mut u64).write_unaligned(*mask) };
    }
    *mask = changed & !SIGSYS_BIT;
    0
}
