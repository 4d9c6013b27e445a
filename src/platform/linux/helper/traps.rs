//! Watches a running provider from inside its process: trapped system calls, the clock, and crashes.
//!
//! Nearly all of this runs in signal handlers, so it never allocates or takes a lock.

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_void};
use std::fmt;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use libc::*;

use super::filter::{self, trusted};
use crate::platform::files::nanos;
use crate::platform::linux::shared::*;

/// What the C and C++ runtimes look at of their own accord. These are refused without a report.
const RUNTIME_PROBES: &[&str] = &[
    "/sys/devices/system/cpu",
    "/sys/kernel/mm/",
    "/sys/fs/cgroup",
    "/proc/stat",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/sys/vm/",
    "/proc/self/maps",
    "/proc/self/cgroup",
    "/etc/localtime",
    "/usr/share/zoneinfo",
    "/usr/lib/locale",
    "/usr/share/locale",
    "/usr/lib/x86_64-linux-gnu/gconv",
    "/usr/lib64/gconv",
    "/usr/lib/gconv",
];

/// A provider that retries in a loop should not flood the host.
const MAX_REFUSALS: usize = 16;
const MAX_FRAMES: usize = 48;

/// The device and inode of each declared file.
static READABLE: OnceLock<Vec<(u64, u64)>> = OnceLock::new();
static LOADING: AtomicBool = AtomicBool::new(true);
static REFUSALS: AtomicUsize = AtomicUsize::new(0);

/// The loader may read any library. The provider may read only what it declared.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Caller {
    Loader,
    Provider,
}

pub fn install() {
    let stack = vec![0u8; 256 << 10].leak();
    // SAFETY: the stack is never freed, and the handlers have the signature that SA_SIGINFO needs.
    unsafe {
        // The first backtrace loads the unwinder, which the sandbox would not allow.
        backtrace([std::ptr::null_mut(); 1].as_mut_ptr(), 1);
        let stack = stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
        sigaltstack(&stack, std::ptr::null_mut());
        let handle =
            |signal, handler: unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void), flags| {
                let action = sigaction {
                    sa_sigaction: handler as usize,
                    sa_flags: SA_SIGINFO | flags,
                    ..std::mem::zeroed()
                };
                sigaction(signal, &action, std::ptr::null_mut());
            };
        handle(SIGSYS, on_trap, SA_NODEFER);
        for signal in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP] {
            handle(signal, on_crash, SA_ONSTACK);
        }
    }
}

pub fn declare_readable(files: &[PathBuf]) -> io::Result<()> {
    let mut identities = Vec::new();
    for file in files {
        let found = examine(AT_FDCWD as usize, &CString::new(file.as_os_str().as_bytes())?);
        identities.extend(found.map(|found| (found.st_dev, found.st_ino)));
    }
    let _ = READABLE.set(identities);
    Ok(())
}

pub fn finish_loading() {
    LOADING.store(false, Ordering::Relaxed);
}

/// Sends an event, cut to a size that a pipe takes at once.
pub fn emit(kind: u8, text: fmt::Arguments<'_>) {
    let mut record = [0; 1024];
    record[0] = kind;
    let mut rest = &mut record[1..1023];
    let _ = rest.write_fmt(text);
    let length = 1024 - rest.len();
    // SAFETY: the buffer is that long.
    unsafe { write(EVENTS_FD, record.as_ptr().cast(), length) };
}

/// Called by the shim. Returns whether to refuse.
pub unsafe extern "C" fn watcher(kind: c_char, what: *const c_char) -> bool {
    // SAFETY: the shim passes a C string.
    let what = unsafe { CStr::from_ptr(what) };
    if kind as u8 != EVENT_PROGRAM {
        note_impurity(kind as u8, Text(what));
    } else if filter::is_installed() {
        refuse(EVENT_PROGRAM, Text(what));
    }
    filter::is_installed()
}

struct Text<'a>(&'a CStr);

impl fmt::Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_bytes().utf8_chunks().try_for_each(|chunk| out.write_str(chunk.valid()))
    }
}

fn note_impurity(kind: u8, what: impl fmt::Display) {
    static NOTED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];
    if !NOTED[usize::from(kind == EVENT_CLOCK)].swap(true, Ordering::Relaxed) {
        emit(kind, format_args!("{what}"));
    }
}

fn refuse(kind: u8, what: impl fmt::Display) -> isize {
    if REFUSALS.fetch_add(1, Ordering::Relaxed) < MAX_REFUSALS {
        emit(kind, format_args!("{what}"));
    }
    -EACCES as isize
}

unsafe extern "C" fn on_trap(_: c_int, _: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes the interrupted thread's registers, and restores them afterwards.
    // The arguments that are read as paths are those that the system call would have read.
    unsafe {
        let registers = &mut (*context.cast::<ucontext_t>()).uc_mcontext.gregs;
        let arguments =
            [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8].map(|at| registers[at as usize] as usize);
        // The loader is the last thing that the kernel maps, and is far smaller than this.
        let in_loader =
            (registers[REG_RIP as usize] as u64).wrapping_sub(getauxval(AT_BASE)) < 0x40000;
        let is_loading = LOADING.load(Ordering::Relaxed);
        let caller = if in_loader && is_loading { Caller::Loader } else { Caller::Provider };
        registers[REG_RAX as usize] = decide(registers[REG_RAX as usize], arguments, caller) as i64;
    }
}

/// Carries out or refuses a trapped call, and returns its result.
#[allow(non_upper_case_globals, reason = "the kernel's own names")]
unsafe fn decide(call: c_long, arguments @ [a, b, c, d, _]: [usize; 5], caller: Caller) -> isize {
    let path = |at: usize| match at {
        0 => c"",
        // SAFETY: see `on_trap`.
        _ => unsafe { CStr::from_ptr(at as *const c_char) },
    };
    let here = AT_FDCWD as usize;
    let is_self = |pid: usize| pid as u32 == std::process::id();
    match call {
        SYS_open => open_file(here, path(a), b as c_int, caller),
        SYS_openat => open_file(a, path(b), c as c_int, caller),
        SYS_fstat => blurred(trusted(call, arguments), b),
        SYS_newfstatat if path(b).is_empty() && (a as c_int) >= 0 => {
            blurred(trusted(call, arguments), c)
        }
        SYS_stat | SYS_lstat => {
            look(here, path(a), caller, || blurred(trusted(SYS_newfstatat, [here, a, b, 0, 0]), b))
        }
        SYS_newfstatat => look(a, path(b), caller, || blurred(trusted(call, [a, b, c, 0, 0]), c)),
        SYS_access => {
            look(
                here,
                path(a),
                caller,
                || {
                    if b as c_int & W_OK == 0 { 0 } else { -EACCES as isize }
                },
            )
        }
        SYS_faccessat | SYS_faccessat2 => {
            look(a, path(b), caller, || if c as c_int & W_OK == 0 { 0 } else { -EACCES as isize })
        }
        SYS_readlink => look(here, path(a), caller, || -EINVAL as isize),
        SYS_readlinkat => look(a, path(b), caller, || -EINVAL as isize),
        // There is no other process to share with, and private memory counts against the limit.
        SYS_mmap => {
            let flags = d as c_int & !MAP_TYPE | MAP_PRIVATE;
            // SAFETY: it is the mapping that the provider asked for.
            let at = unsafe { mmap(a as *mut c_void, b, c as c_int, flags, -1, 0) };
            if at == MAP_FAILED { -ENOMEM as isize } else { at as isize }
        }
        // Callers then use the older calls above.
        SYS_statx | SYS_openat2 => -ENOSYS as isize,
        SYS_chdir | SYS_statfs => refuse(EVENT_LOOK, Text(path(a))),
        SYS_creat | SYS_unlink | SYS_rename | SYS_mkdir | SYS_rmdir | SYS_truncate | SYS_chmod
        | SYS_chown | SYS_mknod | SYS_utime | SYS_utimes => refuse(EVENT_WRITE, Text(path(a))),
        SYS_unlinkat | SYS_renameat | SYS_renameat2 | SYS_mkdirat | SYS_fchmodat | SYS_fchownat
        | SYS_mknodat | SYS_utimensat | SYS_link | SYS_symlink => {
            refuse(EVENT_WRITE, Text(path(b)))
        }
        SYS_execve => refuse(EVENT_PROGRAM, Text(path(a))),
        SYS_execveat | SYS_fork | SYS_vfork | SYS_clone => refuse(EVENT_PROGRAM, "a new process"),
        SYS_socket | SYS_socketpair | SYS_connect | SYS_bind => {
            refuse(EVENT_OTHER, "open a socket")
        }
        SYS_kill | SYS_tgkill if is_self(a) => trusted(call, arguments),
        SYS_kill | SYS_tgkill | SYS_tkill | SYS_rt_sigqueueinfo | SYS_pidfd_open => {
            refuse(EVENT_OTHER, format_args!("signal process {}", a as c_int))
        }
        SYS_getcwd => refuse(EVENT_OTHER, "ask for its working directory"),
        SYS_uname => refuse(EVENT_OTHER, "ask for the machine's name"),
        SYS_getrandom => {
            note_impurity(EVENT_ENTROPY, "getrandom");
            trusted(call, arguments)
        }
        SYS_clock_gettime | SYS_gettimeofday | SYS_time | SYS_times | SYS_getrusage => {
            note_impurity(EVENT_CLOCK, "a system call");
            trusted(call, arguments)
        }
        _ => refuse(EVENT_OTHER, format_args!("make system call {call}")),
    }
}

fn open_file(folder: usize, path: &CStr, flags: c_int, caller: Caller) -> isize {
    let open = || trusted(SYS_openat, [folder, path.as_ptr() as usize, flags as usize, 0, 0]);
    let writes = flags & O_ACCMODE != O_RDONLY || flags & (O_CREAT | O_TRUNC) != 0;
    match path.to_bytes() {
        b"/dev/null" => open(),
        _ if writes => refuse(EVENT_WRITE, Text(path)),
        b"/dev/urandom" | b"/dev/random" => {
            note_impurity(EVENT_ENTROPY, Text(path));
            open()
        }
        _ if caller == Caller::Loader => {
            note_search(folder, path);
            open()
        }
        _ => if_declared(EVENT_READ, folder, path, open),
    }
}

fn look(folder: usize, path: &CStr, caller: Caller, answer: impl FnOnce() -> isize) -> isize {
    if caller == Caller::Provider {
        return if_declared(EVENT_LOOK, folder, path, answer);
    }
    note_search(folder, path);
    answer()
}

/// Tells the host of a file that the loader looks for, whether or not it is there.
fn note_search(folder: usize, path: &CStr) {
    if path.to_bytes().starts_with(b"/proc/") || path == c"/etc/ld.so.cache" {
        return;
    }
    let found = examine(folder, path);
    let path = Text(path);
    match found {
        None => emit(EVENT_LOADED, format_args!("{} 0 0 0 0 0 {path}", SEEN_MISSING as char)),
        Some(file) if file.st_mode & S_IFMT == S_IFREG => {
            let stat { st_dev, st_ino, st_size, .. } = file;
            let modified = nanos(file.st_mtime, file.st_mtime_nsec);
            let changed = nanos(file.st_ctime, file.st_ctime_nsec);
            let kind = SEEN_FILE as char;
            emit(
                EVENT_LOADED,
                format_args!("{kind} {st_dev} {st_ino} {st_size} {modified} {changed} {path}"),
            );
        }
        Some(_) => {}
    }
}

fn if_declared(kind: u8, folder: usize, path: &CStr, answer: impl FnOnce() -> isize) -> isize {
    let is_declared =
        |found: stat| READABLE.get().is_some_and(|it| it.contains(&(found.st_dev, found.st_ino)));
    if examine(folder, path).is_some_and(is_declared) {
        answer()
    } else if RUNTIME_PROBES.iter().any(|probe| path.to_bytes().starts_with(probe.as_bytes())) {
        -ENOENT as isize
    } else {
        refuse(kind, Text(path))
    }
}

fn examine(folder: usize, path: &CStr) -> Option<stat> {
    // SAFETY: all zeros is a valid `stat`.
    let mut found: stat = unsafe { std::mem::zeroed() };
    (trusted(SYS_newfstatat, [folder, path.as_ptr() as usize, &raw mut found as usize, 0, 0]) == 0)
        .then_some(found)
}

/// Hides a file's times, owner and permissions, which are not among a result's inputs.
fn blurred(outcome: isize, found: usize) -> isize {
    if outcome == 0 {
        // SAFETY: the kernel has just filled in a `stat` there.
        let it = unsafe { &mut *(found as *mut stat) };
        (it.st_mode, it.st_uid, it.st_gid, it.st_nlink) = (it.st_mode & S_IFMT | 0o444, 0, 0, 1);
        (it.st_atime, it.st_mtime, it.st_ctime) = (0, 0, 0);
        (it.st_atime_nsec, it.st_mtime_nsec, it.st_ctime_nsec) = (0, 0, 0);
    }
    outcome
}

unsafe extern "C" fn on_crash(signal: c_int, _: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the process is ending. If its state makes any of this fault, it ends by that signal.
    unsafe {
        emit(EVENT_CRASHED, format_args!("{signal} {}", *__errno_location()));
        let faulting = (*context.cast::<ucontext_t>()).uc_mcontext.gregs[REG_RIP as usize] as usize;
        let mut frames = [std::ptr::null_mut(); MAX_FRAMES];
        let count = backtrace(frames.as_mut_ptr(), MAX_FRAMES as c_int);
        for frame in &frames[..count as usize] {
            let mut found: Dl_info = std::mem::zeroed();
            if dladdr(*frame, &mut found) != 0 && !found.dli_fname.is_null() {
                // Any other frame holds a return address, which may be on the next line.
                let offset = *frame as usize
                    - found.dli_fbase as usize
                    - usize::from(*frame as usize != faulting);
                emit(
                    EVENT_FRAME,
                    format_args!("{offset} {}", Text(CStr::from_ptr(found.dli_fname))),
                );
            }
        }
        _exit(128 + signal);
    }
}
