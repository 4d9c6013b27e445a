//! The seccomp filter: system calls that touch nothing outside the process pass, and the rest trap.
//!
//! The filter is installed once, before forking, so the helper lives under it too. Its own calls
//! pass by carrying a token in an unused argument. A provider could do the same on purpose: this
//! guards against mistakes, and Landlock stands behind it for files.

use std::collections::BTreeMap;
use std::ffi::c_long;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::*;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::machine;

const TOKEN: u64 = 0x636f_736d_6f2d_6576;

static INSTALLED: AtomicBool = AtomicBool::new(false);

#[rustfmt::skip]
const HARMLESS: &[c_long] = &[
    // Memory
    SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore,
    SYS_mlock, SYS_munlock, SYS_membarrier, SYS_sysinfo,
    // Descriptors that it already has, or that lead nowhere else
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_write, SYS_writev, SYS_pwrite64, SYS_lseek,
    SYS_close, SYS_close_range, SYS_dup, SYS_dup3, SYS_fcntl, SYS_ioctl, SYS_fsync,
    SYS_fdatasync, SYS_fadvise64, SYS_flock, SYS_sendto, SYS_sendmsg, SYS_recvfrom, SYS_recvmsg,
    SYS_pipe2, SYS_eventfd2, SYS_ppoll, SYS_pselect6,
    SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_fstat, SYS_getdents64,
    // Threads, signals and waiting
    SYS_futex, SYS_rseq, SYS_set_robust_list, SYS_set_tid_address, SYS_sched_yield,
    SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_get_priority_min,
    SYS_sched_get_priority_max, SYS_getcpu, SYS_nanosleep, SYS_clock_nanosleep, SYS_clock_getres,
    SYS_setitimer, SYS_rt_sigreturn,
    SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_rt_sigpending, SYS_sigaltstack,
    SYS_restart_syscall, SYS_wait4, SYS_waitid, SYS_exit, SYS_exit_group, SYS_prctl,
    // Who it is
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_getrlimit,
];

/// Calls that fail as on an old kernel, so that the C library does without them. A filter cannot
/// read the flags of `clone3`.
const ABSENT: &[c_long] = &[SYS_clone3];

/// Calls that the helper makes for itself, or for a provider once it has checked them.
#[rustfmt::skip]
const TRUSTED: &[c_long] = &[
    SYS_openat, SYS_newfstatat, SYS_faccessat, SYS_faccessat2,
    SYS_readlinkat, SYS_chdir, SYS_kill, SYS_tgkill, SYS_prlimit64, SYS_rt_sigaction,
    SYS_landlock_restrict_self, SYS_getrandom, SYS_clock_gettime, SYS_gettimeofday,
    SYS_times, SYS_getrusage, SYS_sched_getaffinity,
];

pub fn install() -> Result<(), seccompiler::Error> {
    let when = |argument, test, value| {
        SeccompRule::new(vec![SeccompCondition::new(
            argument,
            SeccompCmpArgLen::Qword,
            test,
            value,
        )?])
    };
    let always = |call: &c_long| (*call, Vec::new());
    let mut allowed: BTreeMap<_, _> =
        HARMLESS.iter().chain(machine::HARMLESS).chain(ABSENT).map(always).collect();
    for call in TRUSTED.iter().chain(machine::READ_THE_CLOCK) {
        allowed.insert(*call, vec![when(5, SeccompCmpOp::Eq, TOKEN)?]);
    }
    allowed.entry(SYS_prlimit64).or_default().push(when(2, SeccompCmpOp::Eq, 0)?);
    // Only a change of a mask or a handler traps, so that SIGSYS is never blocked.
    for call in [SYS_rt_sigprocmask, SYS_rt_sigaction] {
        allowed.entry(call).or_default().push(when(1, SeccompCmpOp::Eq, 0)?);
    }
    // Memory that is both shared and anonymous escapes the limit, so that traps.
    let lacks = |flag: c_int| when(3, SeccompCmpOp::MaskedEq(flag as u64), 0);
    allowed.insert(SYS_mmap, vec![lacks(MAP_SHARED)?, lacks(MAP_ANONYMOUS)?]);
    // Threads, and the helper's own `fork`. The shim refuses a provider's.
    let thread = CLONE_THREAD as u64;
    let fork = (CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID | SIGCHLD) as u64;
    allowed.insert(
        SYS_clone,
        vec![when(0, SeccompCmpOp::MaskedEq(thread), thread)?, when(0, SeccompCmpOp::Eq, fork)?],
    );

    let absent = (
        ABSENT.iter().map(always).collect(),
        SeccompAction::Allow,
        SeccompAction::Errno(ENOSYS as u32),
    );
    for (calls, otherwise, action) in [absent, (allowed, SeccompAction::Trap, SeccompAction::Allow)]
    {
        let program: BpfProgram =
            SeccompFilter::new(calls, otherwise, action, machine::ARCHITECTURE)?.try_into()?;
        seccompiler::apply_filter(&program)?;
    }
    INSTALLED.store(true, Ordering::Relaxed);
    Ok(())
}

pub fn is_installed() -> bool {
    INSTALLED.load(Ordering::Relaxed)
}

/// Makes one of the [`TRUSTED`] calls. Returns its value, or a negated error number.
///
/// The kernel checks any address among the arguments, and callers pass only their own buffers or
/// those that the provider gave to the very same call.
pub fn trusted(call: c_long, [a, b, c, d, e]: [usize; 5]) -> isize {
    // SAFETY: as above. `errno` is restored, because this runs in signal handlers.
    unsafe {
        let saved = *__errno_location();
        let outcome = syscall(call, a, b, c, d, e, TOKEN);
        let error = std::mem::replace(&mut *__errno_location(), saved);
        if outcome < 0 { -(error as isize) } else { outcome as isize }
    }
}
