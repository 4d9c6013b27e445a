//! The one place that starts processes. A child dies with its `Process`, and with the host.
//!
//! `std::process::Command` can only set limits and a death signal by way of a full `fork`, which
//! takes many milliseconds in a host as large as a compiler. This shares the host's memory until
//! `exec`, as `posix_spawn` does.
//!
//! The kernel sends the death signal when the spawning *thread* ends, so one thread that lives as
//! long as the host starts every child.

use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions};

use super::shared::*;
use super::{fd, host};

/// A program to start. It gets no environment and no files but those given.
pub struct Command<'a> {
    pub arguments: Vec<String>,
    pub environment: Vec<(OsString, OsString)>,
    pub directory: &'a Path,
    pub max_memory: Option<u64>,
    pub has_low_priority: bool,
    /// Each descriptor, and the number that it has in the child.
    fds: Vec<(RawFd, BorrowedFd<'a>)>,
}

/// A place where a child finds a file that has no name on any disk.
#[derive(Clone, Copy)]
pub enum Port {
    Stdin,
    Stdout,
    Stderr,
    Source,
    Preamble,
    OwnHeader,
    /// An output that cannot go to stdout.
    Product,
    /// A folder for the child's own files.
    Scratch,
    /// The cache's folder, so that a module names the files below it the same wherever that is.
    Cache,
    /// A package's root, so that a module names its files the same in every checkout.
    Checkout,
    Object,
}

/// A running child, which leads its own process group.
pub struct Process {
    pid: Pid,
    pidfd: OwnedFd,
    reaped: bool,
}

/// Keeps a child stopped until it is dropped.
pub struct Pause<'a>(&'a Process);

/// Everything that the child needs, prepared so that it allocates nothing.
struct Launch {
    arguments: Vec<CString>,
    environment: Vec<CString>,
    directory: CString,
    fds: Vec<(RawFd, RawFd)>,
    max_memory: Option<u64>,
    has_low_priority: bool,
}

struct Handoff<'a> {
    launch: &'a mut Launch,
    argv: Vec<*const c_char>,
    envp: Vec<*const c_char>,
    parent: libc::pid_t,
    errno: c_int,
}

/// It gets about a tenth of a busy core. Any less would starve a request that comes to wait for it.
const LOW_PRIORITY: c_int = 10;

/// What the spawning thread is asked to start, and where it replies.
type SpawnRequest = (Launch, mpsc::SyncSender<io::Result<Process>>);

impl Port {
    /// The path by which the child opens it.
    pub fn path(self) -> String {
        fd::path(self.descriptor())
    }

    /// Whether a path in a child's message is that of a port, and no file of the user's.
    pub fn is_path(path: &str) -> bool {
        path.starts_with(DESCRIPTOR_FOLDER) && !Path::new(path).starts_with(Self::Checkout.path())
    }

    fn descriptor(self) -> RawFd {
        match self {
            Self::Stdin => libc::STDIN_FILENO,
            Self::Stdout => libc::STDOUT_FILENO,
            Self::Stderr => libc::STDERR_FILENO,
            Self::Source => SOURCE_FD,
            Self::Preamble => PREAMBLE_FD,
            Self::OwnHeader => OWN_HEADER_FD,
            Self::Product => PRODUCT_FD,
            Self::Scratch => SCRATCH_FD,
            Self::Cache => CACHE_FD,
            Self::Checkout => CHECKOUT_FD,
            Self::Object => OBJECT_FD,
        }
    }
}

impl<'a> Command<'a> {
    pub fn new(arguments: Vec<String>, directory: &'a Path) -> Self {
        Self {
            arguments,
            environment: Vec::new(),
            directory,
            max_memory: None,
            has_low_priority: false,
            fds: Vec::new(),
        }
    }

    pub fn program(&self) -> &str {
        &self.arguments[0]
    }

    pub fn set(&mut self, variable: &str, value: &str) {
        self.environment.push((variable.into(), value.into()));
    }

    pub fn give(&mut self, port: Port, file: &'a File) {
        self.give_descriptor(port.descriptor(), file);
    }

    pub fn has(&self, port: Port) -> bool {
        self.fds.iter().any(|(number, _)| *number == port.descriptor())
    }

    /// For a long run: huge pages spare it most of its page faults.
    pub fn expect_a_large_heap(&mut self) {
        self.set("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
    }

    pub(super) fn give_descriptor(&mut self, number: RawFd, file: &'a impl AsFd) {
        self.fds.push((number, file.as_fd()));
    }

    pub(super) fn preload(&mut self, library: &'a File) {
        self.give_descriptor(SHIM_FD, library);
        self.set(host::PRELOAD_VARIABLE, &fd::path(SHIM_FD));
    }

    pub fn spawn(&self) -> io::Result<Process> {
        static SPAWNER: LazyLock<mpsc::Sender<SpawnRequest>> = LazyLock::new(|| {
            let (sender, requests) = mpsc::channel();
            // If this fails, the receiver is dropped and each spawn reports it.
            let _ =
                std::thread::Builder::new().name("cosmo-spawn".into()).spawn(|| serve(requests));
            sender
        });
        let assignment = |(name, value): &(OsString, OsString)| {
            CString::new([name.as_bytes(), b"=", value.as_bytes()].concat())
        };
        let launch = Launch {
            arguments: (self.arguments.iter().map(|text| CString::new(text.as_str())))
                .collect::<Result<_, _>>()?,
            environment: self.environment.iter().map(assignment).collect::<Result<_, _>>()?,
            directory: CString::new(self.directory.as_os_str().as_bytes())?,
            fds: self.fds.iter().map(|(number, fd)| (*number, fd.as_raw_fd())).collect(),
            max_memory: self.max_memory,
            has_low_priority: self.has_low_priority,
        };
        let (reply, answer) = mpsc::sync_channel(1);
        let _ = SPAWNER.send((launch, reply));
        answer.recv().map_err(|_| io::Error::other("cannot start a thread"))?
    }
}

impl Process {
    /// How the child ended, if it does within `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        if !self.has_ended(timeout) {
            return Ok(None);
        }
        self.reap().map(Some)
    }

    pub fn has_ended(&self, timeout: Duration) -> bool {
        let [has_ended] = fd::readable([self.as_fd()], timeout);
        has_ended
    }

    pub fn pause(&self) -> Pause<'_> {
        let _ = rustix::process::kill_process_group(self.pid, Signal::STOP);
        Pause(self)
    }

    pub(super) fn own_bytes(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid.as_raw_pid()));
        let status = status.ok()?;
        let kilobytes = status.split_once("RssAnon:")?.1.split_whitespace().next()?;
        Some(kilobytes.parse::<u64>().ok()? << 10)
    }

    fn reap(&mut self) -> io::Result<ExitStatus> {
        // Until the leader is reaped, no other group can have its number.
        let _ = rustix::process::kill_process_group(self.pid, Signal::KILL);
        self.reaped = true;
        let wait = || rustix::process::waitpid(Some(self.pid), WaitOptions::empty());
        let status = rustix::io::retry_on_intr(wait)?;
        Ok(ExitStatus::from_raw(status.map_or(0, |(_, status)| status.as_raw())))
    }
}

impl AsFd for Process {
    /// Becomes readable when the child ends.
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pidfd.as_fd()
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process_group(self.0.pid, Signal::CONT);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.reaped {
            // A child that has children reaps them on SIGTERM, so that none is left to `init`.
            let _ = rustix::process::pidfd_send_signal(&self.pidfd, Signal::TERM);
            self.has_ended(Duration::from_millis(500));
            let _ = self.reap();
        }
    }
}

fn serve(requests: mpsc::Receiver<SpawnRequest>) {
    // SAFETY: the set is initialized by `sigfillset`. With every signal blocked, none of the
    // host's handlers can run in a child that still shares its memory.
    unsafe {
        let mut all = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, std::ptr::null_mut());
    }
    let mut stack = vec![0u128; 4096];
    for (mut launch, reply) in requests {
        let _ = reply.send(start(&mut launch, &mut stack));
    }
}

fn start(launch: &mut Launch, stack: &mut [u128]) -> io::Result<Process> {
    let pointers = |texts: &[CString]| {
        texts.iter().map(|text| text.as_ptr()).chain([std::ptr::null()]).collect()
    };
    let argv = pointers(&launch.arguments);
    let envp = pointers(&launch.environment);
    let mut handoff = Handoff { launch, argv, envp, parent: std::process::id() as _, errno: 0 };
    let mut pidfd: c_int = -1;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_PIDFD | libc::SIGCHLD;
    // SAFETY: this thread is suspended until the child execs or exits, so the child has sole use
    // of `stack`, `handoff` and this thread's `errno`.
    let pid = unsafe {
        let top = stack.as_mut_ptr_range().end.cast();
        libc::clone(enter, top, flags, (&raw mut handoff).cast(), &raw mut pidfd)
    };
    let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
    // SAFETY: `clone` succeeded, so it stored a new descriptor that nothing else owns.
    let process = Process { pid, pidfd: unsafe { OwnedFd::from_raw_fd(pidfd) }, reaped: false };
    match handoff.errno {
        0 => Ok(process),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}

extern "C" fn enter(handoff: *mut c_void) -> c_int {
    // SAFETY: `start` passes its `Handoff` and is suspended. Only plain system calls follow, on
    // strings and arrays that the `Handoff` keeps alive.
    unsafe {
        let handoff = &mut *handoff.cast::<Handoff<'_>>();
        let launch = &mut *handoff.launch;
        for signal in 1..=64 {
            libc::signal(signal, libc::SIG_DFL);
        }
        let limit = |bytes| libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        libc::setpgid(0, 0);
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::setrlimit(libc::RLIMIT_CORE, &limit(0));
        // How deep code may recurse should not depend on the host's shell.
        libc::setrlimit(libc::RLIMIT_STACK, &limit(8 << 20));
        if let Some(bytes) = launch.max_memory {
            libc::setrlimit(libc::RLIMIT_DATA, &limit(bytes));
        }
        if launch.has_low_priority {
            libc::nice(LOW_PRIORITY);
        }
        libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
        // Move every descriptor out of the way first: one may sit on another's number.
        for (_, fd) in &mut launch.fds {
            *fd = libc::fcntl(*fd, libc::F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
        }
        if launch.fds.iter().all(|(number, fd)| libc::dup2(*fd, *number) >= 0)
            && libc::chdir(launch.directory.as_ptr()) == 0
            && libc::getppid() == handoff.parent
        {
            let none = std::mem::zeroed();
            libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
            libc::execve(handoff.argv[0], handoff.argv.as_ptr(), handoff.envp.as_ptr());
        }
        handoff.errno = *libc::__errno_location();
        libc::_exit(127)
    }
}
