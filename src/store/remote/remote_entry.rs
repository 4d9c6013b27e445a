//! A build as the remote cache holds it: a description, which is signed, and an archive of its files, which the
//! description names by digest. The archive is the files one after another, compressed.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use super::{MAX_BUILD_BYTES, MAX_INDEX_BYTES, codec};
use crate::platform::Stamp;
use crate::store::manifest::{Record, SUFFIX_LENGTH};

#[derive(Serialize, Deserialize)]
pub struct RemoteEntry {
    pub record: Record,
    /// Absent for a build with no files.
    pub archive: Option<Archive>,
}

#[derive(Serialize, Deserialize)]
pub struct Archive {
    digest: String,
    pub bytes: u64,
}

impl RemoteEntry {
    /// Also returns the archive. Nothing that is true only of this machine goes along.
    pub fn pack(mut record: Record, folder: &Path) -> io::Result<(Self, Vec<u8>)> {
        record.reason.clear();
        record.commands.clear();
        record.inputs.forget_stamps();
        if record.files.is_empty() {
            return Ok((Self { record, archive: None }, Vec::new()));
        }
        if total_size(&record) > MAX_BUILD_BYTES {
            return Err(io::Error::other("it is larger than 1 GiB"));
        }
        let mut contents = Vec::new();
        for file in &mut record.files {
            let bytes = fs::read(folder.join(&file.name))?;
            if hex_digest(&bytes) != file.digest {
                return Err(io::Error::other(format!("its file {} is damaged", file.name)));
            }
            file.stamp = Stamp::from((0, 0, bytes.len() as u64, 0, 0));
            contents.extend(bytes);
        }
        let bytes = codec::compressed(&contents)?;
        let archive = Archive { digest: hex_digest(&bytes), bytes: bytes.len() as u64 };
        Ok((Self { record, archive: Some(archive) }, bytes))
    }

    pub fn to_text(&self) -> io::Result<Vec<u8>> {
        codec::compressed(&serde_json::to_vec(self)?)
    }

    /// `None` unless it describes a build of this key that stays within its folder and the limits.
    pub fn from_text(text: &[u8], key_id: &str) -> Option<Self> {
        let mut json = Vec::new();
        codec::decompressing(text).ok()?.take(MAX_INDEX_BYTES).read_to_end(&mut json).ok()?;
        let remote_entry: Self = serde_json::from_slice(&json).ok()?;
        let Self { record, archive } = &remote_entry;
        let suffix = record.name.strip_prefix(key_id)?.strip_prefix('.')?;
        let is_inside =
            |name: &str| Path::new(name).components().all(|it| matches!(it, Component::Normal(_)));
        let is_sound = suffix.len() == SUFFIX_LENGTH
            && suffix.bytes().all(|digit| digit.is_ascii_hexdigit())
            && record.files.iter().all(|file| is_inside(&file.name))
            && total_size(record) <= MAX_BUILD_BYTES
            && archive.iter().all(|archive| archive.bytes <= MAX_BUILD_BYTES)
            && archive.is_some() != record.files.is_empty();
        is_sound.then_some(remote_entry)
    }

    /// Writes the files of an archive that [`Archive::is`] this remote entry's.
    pub fn unpack(&mut self, archive: &[u8], folder: &Path) -> io::Result<()> {
        let mut contents = codec::decompressing(archive)?;
        for file in &mut self.record.files {
            let path = folder.join(&file.name);
            let mut created = create(&path)?;
            io::copy(&mut contents.by_ref().take(file.stamp.size), &mut created)?;
            file.stamp = Stamp::of(&created.metadata()?);
        }
        Ok(())
    }
}

impl Archive {
    pub fn name(&self) -> String {
        format!("v1/archives/{}.zst", self.digest)
    }

    pub fn is(&self, bytes: &[u8]) -> bool {
        hex_digest(bytes) == self.digest
    }
}

/// It may be a program.
fn create(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    OpenOptions::new().write(true).create_new(true).mode(0o700).open(path)
}

fn total_size(record: &Record) -> u64 {
    record.files.iter().map(|file| file.stamp.size).fold(0, u64::saturating_add)
}

fn hex_digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().to_string()
}
