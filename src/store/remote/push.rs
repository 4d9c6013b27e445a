//! Signs local builds and uploads them.

use std::path::PathBuf;

use serde::Serialize;

use super::parcel::Parcel;
use super::signing::{Seal, SecretKey};
use super::transport::Transport;
use super::{Awaited, MAX_INDEX_BYTES, Remote, index_name};
use crate::store::lock::Lock;
use crate::store::{Bucket, manifest};

/// A build that a request used, and that other machines could.
#[derive(Clone, Debug)]
pub struct UsedBuild {
    pub bucket: Bucket,
    pub key_id: String,
    pub subject: String,
    pub manifest: PathBuf,
    pub name: String,
}

#[derive(Debug, Default, Serialize)]
pub struct PushReport {
    pub entries: u64,
    /// As uploaded.
    pub bytes: u64,
}

/// How many builds of one key an index keeps: for several branches, machines and signers.
pub const MAX_SEALS: usize = 16;

const RETRIES: usize = 2;

impl Remote {
    /// It uploads what is there already too, so that a rule which expires objects by age spares
    /// those still in use, and so that a damaged one is mended. It stops at the first failure.
    pub fn push(
        &self,
        mut builds: Vec<UsedBuild>,
        secret: &SecretKey,
    ) -> Result<PushReport, String> {
        let transport = Transport::open(&self.settings, RETRIES)?;
        builds.sort_by(|a, b| a.name.cmp(&b.name));
        builds.dedup_by(|a, b| a.name == b.name);
        let mut report = PushReport::default();
        for build in &builds {
            let pushed = push_one(&transport, build, secret);
            report.bytes += pushed.map_err(|why| format!("{}: {why}", build.subject))?;
            report.entries += 1;
        }
        Ok(report)
    }

    pub fn trusts(&self, secret: &SecretKey) -> bool {
        self.settings.trusted_keys.contains(&secret.public())
    }
}

/// Returns the bytes that it uploaded.
fn push_one(transport: &Transport, build: &UsedBuild, secret: &SecretKey) -> Result<u64, String> {
    let folder = build.manifest.with_file_name(&build.name);
    let _lease = Lock::lease(&folder);
    let record = manifest::read(&build.manifest).into_iter().find(|it| it.name == build.name);
    let record = record.ok_or("it has left the local cache, which may be too small")?;
    let (parcel, archive) = Parcel::pack(record, &folder).map_err(|error| error.to_string())?;
    let archive_bytes = archive.len();
    if let Some(described) = &parcel.archive {
        outcome(transport.put(&described.name(), archive))?;
    }

    let name = index_name(build.bucket, &build.key_id);
    let earlier = outcome(transport.get(&name, MAX_INDEX_BYTES))?.unwrap_or_default();
    let (mut seals, _) = Seal::read_all(&earlier);
    seals.retain(|seal| match seal.open(&name) {
        Some(text) if seal.signer == secret.public() => {
            Parcel::from_text(text, &build.key_id).is_some_and(|it| !is_alike(&it, &parcel))
        }
        text => text.is_some(),
    });
    seals.push(secret.seal(&name, parcel.to_text().map_err(|error| error.to_string())?));
    let index = newest_that_fit(&seals);
    let bytes = archive_bytes + index.len();
    outcome(transport.put(&name, index))?;
    Ok(bytes as u64)
}

fn is_alike(Parcel { record: a, .. }: &Parcel, Parcel { record: b, .. }: &Parcel) -> bool {
    (&a.name, &a.identity, &a.binding) == (&b.name, &b.identity, &b.binding)
}

fn newest_that_fit(seals: &[Seal]) -> Vec<u8> {
    let mut index = Vec::new();
    for seal in seals.iter().rev().take(MAX_SEALS).map(Seal::to_bytes) {
        if (index.len() + seal.len()) as u64 > MAX_INDEX_BYTES {
            break;
        }
        index.splice(..0, seal);
    }
    index
}

fn outcome<T>(awaited: Awaited<T>) -> Result<T, String> {
    awaited.recv().map_err(|_| "its client failed")?
}
