//! Makes a command run as if on a kernel that lacks some system calls.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

pub fn without<'a>(calls: &[libc::c_long], command: &'a mut Command) -> &'a mut Command {
    failing(calls, libc::ENOSYS, command)
}

pub fn failing<'a>(
    calls: &[libc::c_long],
    error: i32,
    command: &'a mut Command,
) -> &'a mut Command {
    with_rules(calls.iter().map(|call| (*call, Vec::new())).collect(), error, command)
}

/// As on macOS, the limit on a process's data cannot be set.
pub fn without_data_limit(command: &mut Command) -> &mut Command {
    let argument =
        |at, test, value| SeccompCondition::new(at, SeccompCmpArgLen::Qword, test, value);
    let sets_it =
        [argument(1, SeccompCmpOp::Eq, libc::RLIMIT_DATA.into()), argument(2, SeccompCmpOp::Ne, 0)];
    let rule = SeccompRule::new(sets_it.map(Result::unwrap).into()).unwrap();
    with_rules([(libc::SYS_prlimit64, vec![rule])].into(), libc::EINVAL, command)
}

fn with_rules(
    rules: BTreeMap<libc::c_long, Vec<SeccompRule>>,
    error: i32,
    command: &mut Command,
) -> &mut Command {
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(error as u32),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    let filter: BpfProgram = filter.unwrap().try_into().unwrap();
    // SAFETY: applying a filter only makes system calls.
    unsafe {
        command.pre_exec(move || {
            seccompiler::apply_filter(&filter).map_err(|_| std::io::ErrorKind::Other.into())
        })
    }
}
