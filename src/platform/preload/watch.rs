//! Preloads `native/clang_shim` into a tool, and reads the log of paths that it looked at.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Preloaded;
use crate::platform::posix::fd;
use crate::platform::shared::{
    SEEN_FILE, SEEN_FOLDER, SEEN_FORBIDDEN, SEEN_LISTING, SEEN_MISSING, UNSAVED_VARIABLE, WATCH_FD,
    WATCH_PROGRAM_VARIABLE,
};
use crate::platform::{Command, Inherited, Observation, Seen, Stamp};

/// The file that a process logs to.
pub struct WatchLog(pub(super) File);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WatchScope {
    Files,
    /// Also each program that is started, and the libraries that it loads.
    FilesAndPrograms,
}

/// Paths whose content is the kernel's or ours, and no input of a build.
const NOT_INPUTS: &[&str] = &["/proc", "/sys", "/dev/null", "/dev/tty", "/dev/urandom"];

impl WatchLog {
    pub fn new() -> io::Result<Self> {
        fd::memory_file(&[]).map(Self)
    }

    pub fn attach<'a>(&'a self, command: &mut Command<'a>, scope: WatchScope) -> io::Result<()> {
        Preloaded::IntoClang.attach(command)?;
        command.give_descriptor(WATCH_FD, &self.0);
        if scope == WatchScope::FilesAndPrograms {
            command.set(WATCH_PROGRAM_VARIABLE, "1");
        }
        Ok(())
    }

    /// Has a watched tool open each file that `tree` has at its real path from there instead.
    pub fn redirect(command: &mut Command<'_>, tree: &str) {
        command.set(UNSAVED_VARIABLE, tree);
    }

    /// Empties the log of a tool that is waiting.
    pub fn clear(&self) -> io::Result<()> {
        self.0.set_len(0)?;
        (&self.0).rewind()
    }

    /// Relative paths start at `directory`.
    pub fn read(&self, directory: &Path) -> io::Result<Vec<Observation>> {
        let bytes = fd::contents(&self.0, u64::MAX)?;
        let mut observations = Vec::new();
        let cache = Inherited::Cache.path();
        for record in bytes.split(|byte| *byte == 0).filter(|record| !record.is_empty()) {
            let look = observation(record, directory);
            let look = look.ok_or_else(|| io::Error::other("its log is damaged"))?;
            let is_in = |folder: &str| look.path.starts_with(folder);
            if is_in(&cache) || !NOT_INPUTS.iter().any(|folder| is_in(folder)) {
                observations.push(look);
            }
        }
        Ok(observations)
    }
}

/// Reads a record: a kind, the five numbers of a stamp, and a path.
pub fn observation(record: &[u8], directory: &Path) -> Option<Observation> {
    let fields: Vec<_> = record.splitn(7, |byte| *byte == b' ').collect();
    let [&[kind], device, inode, size, modified, changed, path] = fields[..] else { return None };
    let seen = match kind {
        SEEN_FILE => Seen::File(Stamp {
            device: number(device)?,
            inode: number(inode)?,
            size: number(size)?,
            modified: number(modified)?,
            changed: number(changed)?,
        }),
        SEEN_FOLDER => Seen::Folder,
        SEEN_LISTING => Seen::Listing,
        SEEN_MISSING => Seen::Missing,
        SEEN_FORBIDDEN => Seen::Forbidden,
        _ => Seen::Unsure,
    };
    Some(Observation { path: directory.join(OsStr::from_bytes(path)), seen })
}

fn number<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    std::str::from_utf8(digits).ok()?.parse().ok()
}
