//! The manifest: the file that lists a key's builds, and whose lock guards them.
//!
//! Each line is a checksum, a space and one build's record in JSON, oldest first. A build is
//! published by appending its line. Readers take no lock: a line that is cut off or altered fails
//! its checksum and does not exist, and a reader who misses looks again under the lock.

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::inputs::Inputs;
use super::lock::Lock;
use super::{Digests, RebuildCause};
use crate::platform::{Stamp, contents};
use crate::util::text::{read_file, short_hex};

pub const EXTENSION: &str = "manifest";

/// How many builds of one key are kept, for the versions of a header on different branches.
const MAX_BUILDS: usize = 8;

const MAX_BYTES: u64 = 256 << 20;

/// How many hexadecimal digits follow the key's id in a build's name.
pub const SUFFIX_LENGTH: usize = 16;

/// Every release reads every other's records, to verify and evict them.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// It tells the build from the key's others, and names its folder if it has files.
    #[serde(rename = "id")]
    pub name: String,
    #[serde(default)]
    pub identity: String,
    #[serde(default)]
    pub binding: String,
    /// See `drafts.rs`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_draft: bool,
    /// Why it was built, in words.
    pub reason: String,
    pub commands: Vec<Vec<String>>,
    pub inputs: Inputs,
    pub files: Vec<Product>,
    pub value: Box<RawValue>,
}

/// A file that a build made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Product {
    pub name: String,
    pub digest: String,
    pub stamp: Stamp,
}

pub fn build_name(key_id: &str, digest: &str) -> String {
    format!("{key_id}.{}", &digest[..SUFFIX_LENGTH])
}

/// The builds in a manifest. A missing or damaged manifest has none.
pub fn read(path: &Path) -> Vec<Record> {
    lines(&bytes(path)).flatten().collect()
}

/// Nothing, if it is not a regular file of a size that a manifest can have.
pub fn bytes(path: &Path) -> Vec<u8> {
    read_file(path, MAX_BYTES).unwrap_or_default()
}

/// Each line's record, or `None` where it is damaged.
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = Option<Record>> {
    bytes.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).map(|line| {
        let (checksum, json) = std::str::from_utf8(line).ok()?.split_once(' ')?;
        let intact = checksum == short_hex(blake3::hash(json.as_bytes()));
        intact.then(|| serde_json::from_str(json).ok())?
    })
}

/// Adds a build, and returns the bytes written.
pub fn append(lock: &Lock, record: &Record) -> io::Result<u64> {
    let json = serde_json::to_string(record)?;
    // The first line break ends any line that a killed writer left open.
    let line = format!("\n{} {json}\n", short_hex(blake3::hash(json.as_bytes())));
    let length = lock.0.metadata()?.len();
    if let Err(error) = (&lock.0).write_all(line.as_bytes()) {
        // A full disk takes a part of the line.
        lock.0.set_len(length)?;
        return Err(error);
    }
    Ok(line.len() as u64)
}

pub fn rewrite(lock: &Lock, records: &[Record]) -> io::Result<()> {
    lock.0.set_len(0)?;
    records.iter().try_for_each(|record| append(lock, record).map(drop))
}

/// Drops damaged builds, and makes room for a newcomer among those of its own kind.
/// Returns those left, and whether any went.
pub fn retire(
    lock: &Lock,
    path: &Path,
    newcomer: Option<&Record>,
    digests: &Digests,
) -> io::Result<(Vec<Record>, bool)> {
    // A manifest that cannot be read just now must not be taken for an empty one.
    let is_too_large = lock.0.metadata()?.len() > MAX_BYTES;
    let bytes = if is_too_large { Vec::new() } else { contents(&lock.0, MAX_BYTES)? };
    let all: Vec<_> = lines(&bytes).collect();
    let count = all.len();
    let mut records: Vec<_> = all.into_iter().flatten().collect();
    records.retain_mut(|record| {
        let folder = path.with_file_name(&record.name);
        record.files.iter_mut().all(|file| file.check(&folder, digests).is_ok())
    });
    let is_rival = |record: &Record| newcomer.is_some_and(|it| it.is_draft == record.is_draft);
    while records.iter().filter(|record| is_rival(record)).count() >= MAX_BUILDS {
        records.remove(records.iter().position(is_rival).unwrap_or_default());
    }
    let changed = records.len() < count || is_too_large;
    if changed {
        rewrite(lock, &records)?;
    }
    Ok((records, changed))
}

impl Record {
    /// Roughly the bytes that its entry takes in memory.
    pub fn weight(&self) -> usize {
        1024 + self.value.get().len() + 300 * self.inputs.files().count()
    }
}

impl Product {
    /// Fails with what is wrong. Says whether the stamp was renewed.
    pub fn check(&mut self, folder: &Path, digests: &Digests) -> Result<bool, RebuildCause> {
        let path = folder.join(&self.name);
        match path.metadata().map(|found| Stamp::of(&found)) {
            Ok(stamp) if stamp == self.stamp => Ok(false),
            Ok(stamp) if digests.of(&path).is_ok_and(|(digest, _)| digest == self.digest) => {
                self.stamp = stamp;
                Ok(true)
            }
            Ok(_) => Err(RebuildCause::FileDamaged { name: self.name.clone() }),
            Err(_) => Err(RebuildCause::FileDeleted { name: self.name.clone() }),
        }
    }
}
