//! Runs Clang with `native/clang_shim` preloaded, and reads the log of paths that it looked at.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use crate::engine::Session;
use crate::store::{Observation, Seen, Stamp};
use crate::sys::fd;
use crate::sys::process::Command;
use crate::tool::{self, Output};
use crate::wire::Fallible;

pub struct Traced {
    pub output: Output,
    pub observations: Vec<Observation>,
}

/// The file that a process logs to.
pub struct Log(pub File);

const SHIM_FD: RawFd = 100;
const LOG_FD: RawFd = 101;

pub fn run(session: &Session<'_>, command: Command<'_>) -> Fallible<Traced> {
    let (program, directory) = (command.arguments[0].clone(), command.directory);
    let failed = |error| tool::cannot_run(&program, error);
    let log = Log::new().map_err(failed)?;
    let mut command: Command<'_> = command;
    log.attach(&mut command).map_err(failed)?;
    let output = tool::run(session, command)?;
    Ok(Traced { output, observations: log.read(directory).map_err(failed)? })
}

/// [`run`], also logging each program that is started and the libraries that it loads.
pub fn run_program(session: &Session<'_>, mut command: Command<'_>) -> Fallible<Traced> {
    command.environment.push((OsStr::new("COSMO_EVAL_TRACE_PROGRAM"), OsStr::new("1")));
    run(session, command)
}

impl Log {
    pub fn new() -> io::Result<Self> {
        fd::memory_file(&[]).map(Self)
    }

    pub fn attach<'a>(&'a self, command: &mut Command<'a>) -> io::Result<()> {
        static SHIM: OnceLock<File> = OnceLock::new();
        let shim = fd::embedded(&SHIM, include_bytes!(concat!(env!("OUT_DIR"), "/clang_shim.so")))?;
        command.environment.push((OsStr::new("LD_PRELOAD"), OsStr::new("/proc/self/fd/100")));
        command.fds.extend([(SHIM_FD, shim.as_fd()), (LOG_FD, self.0.as_fd())]);
        Ok(())
    }

    /// Relative paths start at `directory`.
    pub fn read(&self, directory: &Path) -> io::Result<Vec<Observation>> {
        let bytes = fd::contents(&self.0, u64::MAX)?;
        let records = bytes.split(|byte| *byte == 0).filter(|record| !record.is_empty());
        let mut observations = Vec::new();
        for record in records {
            let found = observation(record, directory);
            let Observation { path, seen } =
                found.ok_or_else(|| io::Error::other("its log is damaged"))?;
            let is_ours = path.starts_with("/proc") || path.ends_with(super::MAIN_FILE);
            let is_plumbing =
                ["/dev/null", "/dev/tty", "/dev/urandom"].iter().any(|it| path == Path::new(it));
            if !is_ours && !is_plumbing && !path.starts_with("/sys") {
                observations.push(Observation { path, seen });
            }
        }
        Ok(observations)
    }
}

/// Reads a record: a kind, the five numbers of a stamp, and a path.
pub fn observation(record: &[u8], directory: &Path) -> Option<Observation> {
    let fields: Vec<_> = record.splitn(7, |byte| *byte == b' ').collect();
    let number = |at: usize| std::str::from_utf8(fields.get(at)?).ok()?.parse::<i128>().ok();
    let seen = match fields[0] {
        b"F" => {
            let [device, inode, size] = [number(1)?, number(2)?, number(3)?].map(|it| it as u64);
            Seen::File(Stamp(device, inode, size, number(4)? as i64, number(5)? as i64))
        }
        b"D" => Seen::Folder,
        b"L" => Seen::Listing,
        b"M" => Seen::Missing,
        _ => Seen::Unsure,
    };
    Some(Observation { path: directory.join(OsStr::from_bytes(fields.get(6)?)), seen })
}
