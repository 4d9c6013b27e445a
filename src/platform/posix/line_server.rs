//! A child that answers each line with a line, over a socket that is its standard input.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::command::Command;
use super::exchange::drain;
use super::fd;
use super::process::Process;

pub struct LineServer {
    socket: UnixStream,
    process: Process,
    /// Its standard output and error.
    printed: File,
    incoming: Vec<u8>,
}

/// The most of a child's output that is read.
const MAX_PRINTED_BYTES: u64 = 64 << 10;

impl LineServer {
    pub fn start(command: Command<'_>) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let printed = fd::memory_file(&[])?;
        let mut command: Command<'_> = command;
        command.give_descriptor(libc::STDIN_FILENO, &theirs);
        command.give_descriptor(libc::STDOUT_FILENO, &printed);
        command.give_descriptor(libc::STDERR_FILENO, &printed);
        let process = command.spawn()?;
        Ok(Self { socket, process, printed, incoming: Vec::new() })
    }

    pub fn has_ended(&self) -> bool {
        let [has_ended] = fd::readable([self.process.as_fd()], Duration::ZERO);
        has_ended
    }

    /// The line must fit in the socket. If the child has gone, the wait for its answer shows that.
    pub fn ask(&mut self, line: &str) {
        let _ = fd::send(&self.socket, format!("{line}\n").as_bytes(), &[]);
    }

    /// The answer, if it comes within `timeout`. If the child ends instead, the error is what it printed.
    pub fn answer(&mut self, timeout: Duration) -> Option<Result<Vec<u8>, String>> {
        let [_, has_ended] = fd::readable([self.socket.as_fd(), self.process.as_fd()], timeout);
        drain(&mut self.socket, |bytes| self.incoming.extend(bytes));
        if self.incoming.ends_with(b"\n") {
            return Some(Ok(std::mem::take(&mut self.incoming)));
        }
        if !has_ended {
            return None;
        }
        Some(Err(match fd::contents(&self.printed, MAX_PRINTED_BYTES) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => error.to_string(),
        }))
    }
}
