//! Stamps, which show cheaply that a file is as it was, and digests, which show it for certain.
//!
//! A stamp includes the inode's change time, which no program can set back. But the kernel's clock
//! for files moves in ticks, so two writes within one tick can leave one stamp. A stamp is
//! therefore only *settled*, and worth keeping, once the clock has moved past it.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::memo::Memo;

/// Device, inode, size, and the modification and change times in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp(pub u64, pub u64, pub u64, pub i64, pub i64);

/// Remembers digests by settled stamp, so that a file is hashed once per evaluator.
pub struct Digests(Memo<Stamp, String>);

const SECOND: i64 = 1_000_000_000;

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let nanos = |seconds: i64, nanos: i64| seconds.wrapping_mul(SECOND).wrapping_add(nanos);
        let modified = nanos(file.mtime(), file.mtime_nsec());
        Self(file.dev(), file.ino(), file.size(), modified, nanos(file.ctime(), file.ctime_nsec()))
    }

    pub fn size(self) -> u64 {
        self.2
    }

    /// Itself, if any later change is sure to give another stamp.
    pub fn settled(self) -> Option<Self> {
        let now = clock_gettime(ClockId::RealtimeCoarse);
        // A whole number of seconds suggests a file system that keeps no finer time.
        let tick = if self.4 % SECOND == 0 { 2 * SECOND } else { 1 };
        (now.tv_sec * SECOND + now.tv_nsec >= self.4 + tick).then_some(self)
    }
}

impl Default for Digests {
    fn default() -> Self {
        Self(Memo::new(16_384))
    }
}

impl Digests {
    /// A file's digest, and its stamp if that vouches for the digest.
    pub fn of(&self, path: &Path) -> io::Result<(String, Option<Stamp>)> {
        let stamp = Stamp::of(&path.metadata()?).settled();
        if let Some(digest) = stamp.and_then(|stamp| self.0.get(&stamp)) {
            return Ok((digest, stamp));
        }
        let file = File::open(path)?;
        let digest = blake3::Hasher::new().update_reader(&file)?.finalize().to_hex().to_string();
        let after = Stamp::of(&file.metadata()?);
        let stamp = stamp.filter(|before| *before == after);
        if let Some(stamp) = stamp {
            self.learn(stamp, &digest);
        }
        Ok((digest, stamp))
    }

    pub fn learn(&self, stamp: Stamp, digest: &str) {
        self.0.insert(stamp, digest.to_owned(), 1);
    }
}
