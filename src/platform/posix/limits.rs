//! The limits that the host runs under, as `ulimit` sets them.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::signal::disposition;

/// The stack that each child gets, if the host's hard limit allows.
pub const CHILD_STACK_BYTES: u64 = 8 << 20;

/// What a request may have open: its entries, its tools' streams, and what outlives it.
const FILES_PER_REQUEST: usize = 48;

/// Each resource, its flag for `ulimit`, that flag's unit, and the least that never gets in the way.
const LIMITS: &[(Resource, char, u64, u64)] = &[
    (Resource::As, 'v', 1 << 10, u64::MAX),
    (Resource::Data, 'd', 1 << 10, u64::MAX),
    (Resource::Fsize, 'f', 1 << 10, u64::MAX),
    (Resource::Cpu, 't', 1, u64::MAX),
    (Resource::Stack, 's', 1 << 10, CHILD_STACK_BYTES),
    (Resource::Nofile, 'n', 1, 256),
    (Resource::Nproc, 'u', 1, 512),
];

/// Each limit that could make a tool fail where it otherwise would not, such as `ulimit -n 64`.
pub fn low() -> Vec<String> {
    let described = |&(resource, flag, unit, enough): &(Resource, char, u64, u64)| {
        let limit = getrlimit(resource);
        let inherited = if resource == Resource::Stack { limit.maximum } else { limit.current };
        inherited.filter(|it| *it < enough).map(|it| format!("ulimit -{flag} {}", it / unit))
    };
    LIMITS.iter().filter_map(described).collect()
}

pub fn open_files() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |most| most as usize)
}

/// How many requests there are descriptors for.
pub fn requests_at_once() -> usize {
    (open_files() / FILES_PER_REQUEST).max(1)
}

pub fn is_stack_small() -> bool {
    getrlimit(Resource::Stack).current.is_some_and(|bytes| bytes < CHILD_STACK_BYTES / 4)
}

/// For a command, not a library: each request in flight holds files open, and the usual soft limit
/// is low.
pub fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    // macOS refuses more than this, whatever the hard limit is.
    let most = limit.maximum.unwrap_or(u64::MAX).min(10_240);
    let current = limit.current.map(|current| current.max(most));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
}

/// Under a limit on the size of files, makes a write past it fail. It would otherwise end the host.
pub fn survive_large_files() {
    let is_limited = getrlimit(Resource::Fsize).current.is_some();
    if is_limited && disposition(libc::SIGXFSZ).sa_sigaction == libc::SIG_DFL {
        // SAFETY: only the default action is replaced, and by one that needs no handler.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    }
}
