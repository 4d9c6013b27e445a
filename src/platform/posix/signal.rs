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
    /// A supervisor stopped it, for holding more memory than it may.
    OverMemory,
    FileTooLarge,
    ForbiddenCall,
    Fault,
}

impl Signal {
    /// No system has this one. A supervisor reports it in place of the `SIGKILL` that it sent.
    pub(super) const OVER_MEMORY: i32 = 126;

    pub fn of(status: ExitStatus) -> Option<Self> {
        status.signal().map(Self)
    }

    pub fn kind(self) -> SignalKind {
        match self.0 {
            libc::SIGABRT => SignalKind::Abort,
            libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP => SignalKind::FromOutside,
            Self::OVER_MEMORY => SignalKind::OverMemory,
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

/// For a command, not a library: runs `tidy` when a signal is about to end it from outside.
#[cfg(feature = "cli")]
pub fn before_interruption(tidy: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    let would_end_us = |signal: &i32| disposition(*signal).sa_sigaction == libc::SIG_DFL;
    let fatal = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
    let mut signals = signal_hook::iterator::Signals::new(fatal.into_iter().filter(would_end_us))?;
    let wait = move || {
        if let Some(signal) = signals.forever().next() {
            tidy();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new().name("cosmo-signals".into()).spawn(wait).map(drop)
}

/// What this process does about a signal.
pub(super) fn disposition(signal: i32) -> libc::sigaction {
    // SAFETY: with no new action, this only fills in `now`.
    unsafe {
        let mut now: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut now);
        now
    }
}
