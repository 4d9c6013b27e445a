//! Runs a provider's executable under gdb or lldb, on the host's own terminal.

use std::io;

use super::command::Command;
use super::exchange::{Connection, Peer};
use crate::util::text::words;

/// The debuggers that are looked for, in order.
pub const NAMES: &[&str] = &["gdb", "lldb"];

/// Takes the terminal back when it is dropped.
pub struct TerminalLoan {
    /// The process group that had it, if the standard input is one.
    lender: libc::pid_t,
}

/// Makes `command` start `debugger`, which runs the program as far as `function`.
pub fn start(
    debugger: &str,
    function: &str,
    command: Command<'_>,
) -> io::Result<(Connection, TerminalLoan)> {
    let mut command: Command<'_> = command;
    let before = if debugger.rsplit('/').next().is_some_and(|name| name.contains("lldb")) {
        words(&[
            debugger,
            "-o",
            &format!("breakpoint set --name {function}"),
            "-o",
            "process launch -X false",
            "--",
        ])
    } else {
        let stop = format!("break {function}");
        words(&[
            debugger,
            "-q",
            "-ex",
            "set startup-with-shell off",
            "-ex",
            &stop,
            "-ex",
            "run",
            "--args",
        ])
    };
    command.arguments.splice(..0, before);
    command.environment = std::env::vars_os().collect();
    let connection = Connection::start(command, Peer::Debugger)?;
    // SAFETY: it takes no pointer.
    let loan = TerminalLoan { lender: unsafe { libc::tcgetpgrp(libc::STDIN_FILENO) } };
    give_terminal(connection.process.group());
    // The debugger was stopped if it used the terminal before that.
    drop(connection.process.pause());
    Ok((connection, loan))
}

impl Drop for TerminalLoan {
    fn drop(&mut self) {
        give_terminal(self.lender);
    }
}

/// It does nothing if the standard input is no terminal.
fn give_terminal(group: libc::pid_t) {
    // SAFETY: these take no pointer. Only the command line comes here, and it has no handler for
    // the signal that would stop a process which is not in the foreground.
    unsafe {
        libc::signal(libc::SIGTTOU, libc::SIG_IGN);
        libc::tcsetpgrp(libc::STDIN_FILENO, group);
    }
}
