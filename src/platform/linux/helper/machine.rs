//! What differs between processors: where a trap leaves a system call, and the older calls that only
//! x86-64 has.

pub use self::processor::*;

/// A system call's number, and all the arguments that the helper reads.
pub type SystemCall = (libc::c_long, [usize; 5]);

#[cfg(target_arch = "x86_64")]
mod processor {
    use libc::*;

    use super::SystemCall;

    pub const ARCHITECTURE: seccompiler::TargetArch = seccompiler::TargetArch::x86_64;

    pub const HARMLESS: &[c_long] = &[
        SYS_dup2,
        SYS_pipe,
        SYS_poll,
        SYS_select,
        SYS_epoll_wait,
        SYS_pause,
        SYS_alarm,
        SYS_arch_prctl,
    ];
    pub const READ_THE_CLOCK: &[c_long] = &[SYS_time];

    pub fn instruction(context: &ucontext_t) -> usize {
        context.uc_mcontext.gregs[REG_RIP as usize] as usize
    }

    pub fn set_outcome(context: &mut ucontext_t, outcome: isize) {
        context.uc_mcontext.gregs[REG_RAX as usize] = outcome as i64;
    }

    /// An older call is given as the one that has replaced it, as far as the helper reads that.
    #[allow(non_upper_case_globals, reason = "the kernel's own names")]
    pub fn system_call(context: &ucontext_t) -> SystemCall {
        let register = |at: c_int| context.uc_mcontext.gregs[at as usize];
        let arguments =
            [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8].map(|at| register(at) as usize);
        let ([a, b, c, ..], here) = (arguments, AT_FDCWD as usize);
        let at_here = |call| (call, [here, a, b, c, 0]);
        match register(REG_RAX) {
            SYS_open => at_here(SYS_openat),
            SYS_stat => (SYS_newfstatat, [here, a, b, 0, 0]),
            SYS_lstat => (SYS_newfstatat, [here, a, b, AT_SYMLINK_NOFOLLOW as usize, 0]),
            SYS_access => at_here(SYS_faccessat),
            SYS_readlink => at_here(SYS_readlinkat),
            SYS_creat | SYS_mknod => at_here(SYS_mknodat),
            SYS_unlink | SYS_rmdir => at_here(SYS_unlinkat),
            SYS_rename => at_here(SYS_renameat),
            SYS_mkdir => at_here(SYS_mkdirat),
            SYS_chmod => at_here(SYS_fchmodat),
            SYS_chown => at_here(SYS_fchownat),
            SYS_utime | SYS_utimes => at_here(SYS_utimensat),
            SYS_link => (SYS_linkat, [here, a, here, b, 0]),
            SYS_symlink => (SYS_symlinkat, [a, here, b, 0, 0]),
            SYS_fork | SYS_vfork => (SYS_clone, arguments),
            call => (call, arguments),
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod processor {
    use libc::*;

    use super::SystemCall;

    pub const ARCHITECTURE: seccompiler::TargetArch = seccompiler::TargetArch::aarch64;

    pub const HARMLESS: &[c_long] = &[];
    pub const READ_THE_CLOCK: &[c_long] = &[];

    pub fn instruction(context: &ucontext_t) -> usize {
        context.uc_mcontext.pc as usize
    }

    pub fn set_outcome(context: &mut ucontext_t, outcome: isize) {
        context.uc_mcontext.regs[0] = outcome as u64;
    }

    pub fn system_call(context: &ucontext_t) -> SystemCall {
        let registers = &context.uc_mcontext.regs;
        (registers[8] as c_long, std::array::from_fn(|at| registers[at] as usize))
    }
}
