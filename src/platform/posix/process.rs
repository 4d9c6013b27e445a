//! A running child, which leads its own process group.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Pid, Signal};

use super::fd;
use super::inherited::InheritedFiles;
use super::signal::disposition;
use crate::platform::{Platform, os};

pub struct Process {
    child: Box<dyn Child>,
    inherited_files: InheritedFiles,
}

/// The host's own child, or a supervisor's. Its descriptor becomes readable when it ends, and
/// dropping it ends its whole group.
pub trait Child: AsFd + Send {
    fn pid(&self) -> Pid;

    /// Call it once, after the child has ended.
    fn status(&mut self) -> io::Result<ExitStatus>;
}

/// Keeps a child stopped until it is dropped.
pub struct Pause<'a>(&'a Process);

/// How long a child has to end by itself once it is asked to. One with children reaps them
/// meanwhile, so that none is left to `init`.
pub const GRACE: Duration = Duration::from_millis(500);

static HOST_REAPS_CHILDREN: AtomicBool = AtomicBool::new(false);

impl Process {
    pub(super) fn new(child: Box<dyn Child>, inherited_files: InheritedFiles) -> Self {
        Self { child, inherited_files }
    }

    /// Whether the host could not learn how a child of its own ends, or make it end with the host.
    pub fn needs_supervisor() -> bool {
        Platform::current() == Platform::Portable
            || !os::can_spawn()
            || HOST_REAPS_CHILDREN.load(Ordering::Relaxed)
            || host_ignores_children()
    }

    /// Whether [`wait`](Self::wait) failed because the host had reaped the child. From then on,
    /// children need a supervisor.
    pub fn was_reaped_by_host(error: &io::Error) -> bool {
        error.raw_os_error() == Some(libc::ECHILD)
    }

    /// How the child ended, if it does within `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        let [has_ended] = fd::readable([self.as_fd()], timeout);
        if !has_ended {
            return Ok(None);
        }
        let status = self.child.status().inspect_err(|error| {
            HOST_REAPS_CHILDREN.fetch_or(Self::was_reaped_by_host(error), Ordering::Relaxed);
        })?;
        self.inherited_files.collect()?;
        Ok(Some(status))
    }

    pub fn pause(&self) -> Pause<'_> {
        let _ = rustix::process::kill_process_group(self.child.pid(), Signal::STOP);
        Pause(self)
    }

    /// The provider's shim answers this signal with a backtrace.
    pub(super) fn tell_time_is_up(&self) {
        let _ = rustix::process::kill_process_group(self.child.pid(), Signal::XCPU);
    }

    pub(super) fn group(&self) -> libc::pid_t {
        self.child.pid().as_raw_nonzero().get()
    }

    pub(in crate::platform) fn own_bytes(&self) -> Option<u64> {
        os::own_bytes(self.child.pid())
    }
}

impl AsFd for Process {
    /// Becomes readable when the child ends.
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.child.as_fd()
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process_group(self.0.child.pid(), Signal::CONT);
    }
}

/// The kernel then discards the status of each.
fn host_ignores_children() -> bool {
    let now = disposition(libc::SIGCHLD);
    now.sa_sigaction == libc::SIG_IGN || now.sa_flags & libc::SA_NOCLDWAIT != 0
}
