//! Looks at the file system, and the stamps that show cheaply that a file is as it was.
//!
//! A stamp includes the inode's change time, which no program can set back. But the kernel's clock
//! for files moves in ticks, so two writes within one tick can leave one stamp. A stamp is
//! therefore only *settled*, and worth keeping, once the clock has moved past it.

use std::ffi::OsString;
use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::FileClock;

/// One look that a build took at the file system.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observation {
    pub path: PathBuf,
    pub seen: Seen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    /// A file, with the settled stamp that it had before it was read.
    File(Stamp),
    /// A file for which the request has an unsaved text.
    Unsaved,
    Folder,
    /// A folder whose names were listed.
    Listing,
    Missing,
    /// It is below a folder that this user cannot enter.
    Forbidden,
    /// The look cannot be repeated: the file was changing, or could not be examined.
    Unsure,
}

/// A file or folder that a provider used, with the stamp that it had just before, if it was there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UsedPath {
    pub(super) path: OsString,
    pub(super) stamp: Option<Stamp>,
}

/// Times are in nanoseconds. In a manifest it is a list of the five numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "StampList", into = "StampList")]
pub struct Stamp {
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
}

type StampList = (u64, u64, u64, i64, i64);

/// A file that was just written settles within one tick of the clock, which these pauses span.
const SETTLING_PAUSES: usize = 10;
const SETTLING_PAUSE: Duration = Duration::from_millis(2);

impl Observation {
    /// Looks at a file that is about to be read, or handed to a tool.
    pub fn now(path: &Path) -> Self {
        wait_until_settled(path);
        Self { path: path.to_owned(), seen: look(path) }
    }
}

impl UsedPath {
    pub fn now(path: &Path) -> Self {
        Self { path: path.into(), stamp: Stamp::at(path) }
    }

    pub fn path(&self) -> PathBuf {
        self.path.clone().into()
    }

    pub fn has_changed(&self) -> bool {
        Stamp::at(self.path.as_ref()) != self.stamp
    }

    /// Whether any change since `time` is sure to have given it another stamp.
    pub fn was_settled_at(&self, time: FileClock) -> bool {
        self.stamp.is_none_or(|stamp| time.has_passed(stamp.changed))
    }

    pub fn wait_until_settled(&self) {
        wait_until_settled(self.path.as_ref());
    }

    /// What a build tool should watch: the path, or else the folder that it would appear in.
    pub fn dependency(&self) -> &Path {
        let path = Path::new(&self.path);
        path.ancestors().find(|at| at.exists()).unwrap_or(path)
    }
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self {
            device: file.dev(),
            inode: file.ino(),
            size: file.size(),
            modified: nanos(file.mtime(), file.mtime_nsec()),
            changed: nanos(file.ctime(), file.ctime_nsec()),
        }
    }

    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }

    /// Itself, if any later change is sure to give another stamp.
    pub fn settled(self) -> Option<Self> {
        FileClock::now().has_passed(self.changed).then_some(self)
    }
}

impl From<StampList> for Stamp {
    fn from((device, inode, size, modified, changed): StampList) -> Self {
        Self { device, inode, size, modified, changed }
    }
}

impl From<Stamp> for StampList {
    fn from(stamp: Stamp) -> Self {
        (stamp.device, stamp.inode, stamp.size, stamp.modified, stamp.changed)
    }
}

pub(super) fn nanos(seconds: i64, nanos: i64) -> i64 {
    seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos)
}

fn wait_until_settled(path: &Path) {
    for _ in 0..SETTLING_PAUSES {
        if Stamp::at(path).is_none_or(|stamp| stamp.settled().is_some()) {
            return;
        }
        std::thread::sleep(SETTLING_PAUSE);
    }
}

fn look(path: &Path) -> Seen {
    match path.metadata() {
        Ok(found) if found.is_dir() => Seen::Folder,
        Ok(found) => Stamp::of(&found).settled().map_or(Seen::Unsure, Seen::File),
        Err(error) => match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Seen::Missing,
            ErrorKind::PermissionDenied => Seen::Forbidden,
            _ => Seen::Unsure,
        },
    }
}
