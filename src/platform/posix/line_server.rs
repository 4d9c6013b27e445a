//! A child that answers each line with a line, over a socket that is its standard input.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::event::PollFlags;

use super::command::Command;
use super::exchange::drain;
use super::fd;
use super::process::Process;

pub struct LineServer {
    socket: UnixStream,
    process: Process,
    /// Its standard output and error.
    printed: File,
    outgoing: Vec<u8>,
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
        Ok(Self { socket, process, printed, outgoing: Vec::new(), incoming: Vec::new() })
    }

    pub fn has_ended(&self) -> bool {
        let [has_ended] = fd::readable([self.process.as_fd()], Duration::ZERO);
        has_ended
    }

    /// The memory that it holds, apart from mapped files.
    pub fn own_bytes(&self) -> Option<u64> {
        self.process.own_bytes()
    }

    /// How it ended, once it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.process.wait(Duration::ZERO).ok()?
    }

    /// The line is sent while its answer is waited for.
    pub fn ask(&mut self, line: &str) {
        self.outgoing = format!("{line}\n").into_bytes();
    }

    /// The answer, if it comes within `timeout`. If the child ends instead, the error is what it printed.
    pub fn answer(&mut self, timeout: Duration) -> Option<Result<Vec<u8>, String>> {
        let mut wanted = PollFlags::IN;
        if !self.outgoing.is_empty() {
            // Only a child that has gone takes nothing, and the wait shows that.
            let sent = fd::send(&self.socket, &self.outgoing, &[]).unwrap_or(self.outgoing.len());
            self.outgoing.drain(..sent);
            wanted.set(PollFlags::OUT, !self.outgoing.is_empty());
        }
        let both = [(self.socket.as_fd(), wanted), (self.process.as_fd(), PollFlags::IN)];
        let has_ended = !fd::wait(both, timeout)[1].is_empty();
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

    /// The child's end of the socket.
    pub fn to_host() -> io::Result<File> {
        Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
    }
}
