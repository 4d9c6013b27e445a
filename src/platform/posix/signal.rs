//! The signals that end a process, and what each says about whose doing that was.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(pub(in crate::platform) i32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignalKind {
    /// The process gave up, as after a failed assertion or an uncaught exception.
    Abort,
    /// Another process, or the kernel, stopped it.
    FromOutside,
    FileTooLarge,
    ForbiddenCall,
    Fault,
}

impl Signal {
    pub fn of(status: ExitStatus) -> Option<Self> {
        status.signal().map(Self)
    }

    pub fn kind(self) -> SignalKind {
        match self.0 {
            libc::SIGABRT => SignalKind::Abort,
            libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP => SignalKind::FromOutside,
            libc::SIGXFSZ => SignalKind::FileTooLarge,
            libc::SIGSYS => SignalKind::ForbiddenCall,
            _ => SignalKind::Fault,
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            libc::SIGSEGV => out.write_str("SIGSEGV (a bad address or a stack overflow)"),
            libc::SIGABRT => out.write_str("SIGABRT"),
            libc::SIGFPE => out.write_str("SIGFPE (an arithmetic fault)"),
            libc::SIGILL => out.write_str("SIGILL (a trap, or code that should not be reached)"),
            libc::SIGTRAP => out.write_str("SIGTRAP"),
            other => ExitStatus::from_raw(other).fmt(out),
        }
    }
}
