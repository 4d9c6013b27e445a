//! The host's end of `native/clang_shim/resident.c`, which forks a Clang that has read a preamble.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use super::watch::WatchLog;
use crate::platform::posix::fd;
use crate::platform::shared::{
    CONTROL_FD, FORK_PATH, RESIDENT_READY, RESIDENT_UNUSABLE, RESIDENT_VARIABLE,
};
use crate::platform::{Command, Process};

pub struct ResidentProcess {
    control: UnixStream,
    process: Process,
}

pub enum Reply {
    /// It has read the preamble.
    Ready,
    /// This Clang does not map its main file, so no fork could be given another.
    Unusable,
    Compiled(ExitStatus),
    Gone,
}

impl ResidentProcess {
    /// The room for a source. Clang maps a file only if it is over a page, of up to 64 KiB, and does
    /// not end on one.
    pub const CAPACITY: usize = (128 << 10) - 1;

    /// The lines that end a preamble. They do nothing in any other Clang.
    pub fn fork_point() -> String {
        format!("#if __has_include(\"{FORK_PATH}\")\n#endif\n")
    }

    /// `command` must be watched, and its source must be [`CAPACITY`](Self::CAPACITY) blanks.
    pub fn spawn(command: Command<'_>) -> io::Result<Self> {
        let (control, theirs) = UnixStream::pair()?;
        let mut command: Command<'_> = command;
        command.set(RESIDENT_VARIABLE, "1");
        command.give_descriptor(CONTROL_FD, &theirs);
        Ok(Self { control, process: command.spawn()? })
    }

    /// The memory that it holds, apart from mapped files. Its forks share that.
    pub fn own_bytes(&self) -> u64 {
        self.process.own_bytes().unwrap_or(0)
    }

    /// Hands a fork a source, and the files for its output.
    pub fn submit(
        &self,
        source: &File,
        stdout: &File,
        stderr: &File,
        log: &WatchLog,
    ) -> io::Result<()> {
        match fd::send(&self.control, b"c", &[source, stdout, stderr, &log.0].map(AsFd::as_fd))? {
            0 => Err(io::ErrorKind::WouldBlock.into()),
            _ => Ok(()),
        }
    }

    /// The next reply, if it comes within `timeout`.
    pub fn next_reply(&self, timeout: Duration) -> Option<Reply> {
        let [is_ready] = fd::readable([self.control.as_fd()], timeout);
        if !is_ready {
            return None;
        }
        let mut word = [0; 4];
        if (&self.control).read_exact(&mut word).is_err() {
            return Some(Reply::Gone);
        }
        Some(match i32::from_ne_bytes(word) {
            RESIDENT_READY => Reply::Ready,
            RESIDENT_UNUSABLE => Reply::Unusable,
            status => Reply::Compiled(ExitStatus::from_raw(status)),
        })
    }
}
