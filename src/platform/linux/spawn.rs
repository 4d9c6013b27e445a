//! Starts a child of the host's own, which the kernel ends with the host.
//!
//! `std::process::Command` can only set limits and a death signal by way of a full `fork`, which
//! takes many milliseconds in a host as large as a compiler. This shares the host's memory until
//! `exec`, as `posix_spawn` does.
//!
//! The kernel sends the death signal when the spawning *thread* ends, so one thread that lives as
//! long as the host starts every child.

use std::ffi::{c_int, c_void};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{LazyLock, mpsc};

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions, pidfd_open, pidfd_send_signal};

use crate::platform::posix::fd;
use crate::platform::posix::launch::{Launch, ReadyLaunch};
use crate::platform::posix::process::{Child, GRACE};
use crate::util::process_bound::ProcessBound;

struct OwnChild {
    pid: Pid,
    pidfd: OwnedFd,
    is_reaped: bool,
}

struct Handoff {
    launch: ReadyLaunch,
    parent: libc::pid_t,
    errno: c_int,
}

/// What the spawning thread is asked to start, and where it replies.
type SpawnRequest = (ReadyLaunch, mpsc::SyncSender<io::Result<OwnChild>>);

/// It takes Linux 5.3 to wait on a process's descriptor.
pub fn can_spawn() -> bool {
    static HAS_PIDFD: LazyLock<bool> = LazyLock::new(|| {
        let opened = pidfd_open(rustix::process::getpid(), PidfdFlags::empty());
        !matches!(opened, Err(Errno::NOSYS | Errno::PERM))
    });
    *HAS_PIDFD
}

pub fn spawn(launch: &Launch, fds: &[(RawFd, BorrowedFd<'_>)]) -> io::Result<Box<dyn Child>> {
    let places = fds.iter().map(|(number, fd)| (*number, fd.as_raw_fd()));
    let (reply, answer) = mpsc::sync_channel(1);
    let _ = spawner()?.send((launch.with_descriptors(places.collect())?, reply));
    Ok(Box::new(answer.recv().map_err(io::Error::other)??))
}

impl Child for OwnChild {
    fn pid(&self) -> Pid {
        self.pid
    }

    fn status(&mut self) -> io::Result<ExitStatus> {
        // Until the leader is reaped, no other group can have its number.
        let _ = rustix::process::kill_process_group(self.pid, Signal::KILL);
        self.is_reaped = true;
        let wait = || rustix::process::waitpid(Some(self.pid), WaitOptions::empty());
        let status = rustix::io::retry_on_intr(wait)?;
        Ok(ExitStatus::from_raw(status.map_or(0, |(_, status)| status.as_raw())))
    }
}

impl AsFd for OwnChild {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.pidfd.as_fd()
    }
}

impl Drop for OwnChild {
    fn drop(&mut self) {
        // If the host has reaped it, its number may be another process's by now.
        if !self.is_reaped && pidfd_send_signal(&self.pidfd, Signal::TERM) != Err(Errno::SRCH) {
            fd::readable([self.as_fd()], GRACE);
            let _ = self.status();
        }
    }
}

/// A fork of the host has no such thread, and starts its own. No lock guards this, since a fork
/// could find it held for good.
fn spawner() -> io::Result<&'static mpsc::Sender<SpawnRequest>> {
    static SPAWNER: AtomicPtr<ProcessBound<mpsc::Sender<SpawnRequest>>> =
        AtomicPtr::new(std::ptr::null_mut());
    // SAFETY: it is null, or was leaked below.
    let known = unsafe { SPAWNER.load(Ordering::Acquire).as_ref() };
    if let Some(sender) = known.filter(|sender| sender.is_in_its_process()) {
        return Ok(sender);
    }
    let (sender, requests) = mpsc::channel();
    std::thread::Builder::new().name("cosmo-spawn".into()).spawn(|| serve(requests))?;
    let sender = Box::leak(Box::new(ProcessBound::new(sender)));
    SPAWNER.store(sender, Ordering::Release);
    Ok(sender)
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
    for (launch, reply) in requests {
        let _ = reply.send(start(launch, &mut stack));
    }
}

fn start(launch: ReadyLaunch, stack: &mut [u128]) -> io::Result<OwnChild> {
    let mut handoff = Handoff { launch, parent: std::process::id() as _, errno: 0 };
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
    let child = OwnChild { pid, pidfd: unsafe { OwnedFd::from_raw_fd(pidfd) }, is_reaped: false };
    match handoff.errno {
        0 => Ok(child),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}

extern "C" fn enter(handoff: *mut c_void) -> c_int {
    // SAFETY: `start` passes its `Handoff` and is suspended, and this process is a new one.
    unsafe {
        let handoff = &mut *handoff.cast::<Handoff>();
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
        if libc::getppid() == handoff.parent {
            handoff.errno = handoff.launch.exec();
        }
        libc::_exit(127)
    }
}
