//! Signs local builds and uploads them.

use std::path::PathBuf;

use serde::Serialize;

use super::remote_entry::RemoteEntry;
use super::signing::{Envelope, SecretKey};
use super::transport::Transport;
use super::{Awaited, MARKER, MAX_INDEX_BYTES, Remote, Role, index_name};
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
pub const MAX_ENVELOPES: usize = 16;

/// How often an index is written, while other pushes keep replacing it.
const INDEX_ATTEMPTS: usize = 4;

impl Remote {
    /// It uploads what is there already too, so that a rule which expires objects by age spares
    /// those still in use, and so that a damaged one is mended. It stops at the first failure.
    pub fn push(
        &self,
        mut builds: Vec<UsedBuild>,
        secret: &SecretKey,
    ) -> Result<PushReport, String> {
        let transport = Transport::open(&self.settings, Role::Pusher)?;
        builds.sort_by(|a, b| a.name.cmp(&b.name));
        builds.dedup_by(|a, b| a.name == b.name);
        let marker = b"This is a remote cache of cosmo-eval.\n";
        put_and_read_back(&transport, MARKER, marker)?;
        let mut report = PushReport { entries: 0, bytes: marker.len() as u64 };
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
    let (remote_entry, archive) =
        RemoteEntry::pack(record, &folder).map_err(|error| error.to_string())?;
    if let Some(described) = &remote_entry.archive {
        put_and_read_back(transport, &described.name(), &archive)?;
    }
    Ok(archive.len() as u64 + add_to_index(transport, build, &remote_entry, secret)?)
}

/// A proxy or a sign-in page can answer an upload as if it had been stored.
fn put_and_read_back(transport: &Transport, name: &str, bytes: &[u8]) -> Result<(), String> {
    outcome(transport.put(name, bytes.to_vec()))?;
    if outcome(transport.get(name, bytes.len() as u64))?.as_deref() != Some(bytes) {
        return Err(not_read_back(name));
    }
    Ok(())
}

/// Returns the size of the index.
fn add_to_index(
    transport: &Transport,
    build: &UsedBuild,
    remote_entry: &RemoteEntry,
    secret: &SecretKey,
) -> Result<u64, String> {
    let name = index_name(build.bucket, &build.key_id);
    let text = remote_entry.to_text().map_err(|error| error.to_string())?;
    let read = || -> Result<Vec<Envelope>, String> {
        let index = outcome(transport.get(&name, MAX_INDEX_BYTES))?;
        Ok(Envelope::read_all(&index.unwrap_or_default()).0)
    };
    let mut envelopes = read()?;
    for _ in 0..INDEX_ATTEMPTS {
        envelopes.retain(|envelope| match envelope.open(&name) {
            Some(other) if envelope.signer == secret.public() => {
                RemoteEntry::from_text(other, &build.key_id)
                    .is_some_and(|it| !is_alike(&it, remote_entry))
            }
            other => other.is_some(),
        });
        envelopes.push(secret.sign(&name, text.clone()));
        let index = newest_that_fit(&envelopes);
        let bytes = index.len() as u64;
        outcome(transport.put(&name, index))?;
        envelopes = read()?;
        if envelopes.iter().any(|envelope| {
            envelope.signer == secret.public() && envelope.open(&name) == Some(&text)
        }) {
            return Ok(bytes);
        }
    }
    Err(not_read_back(&name))
}

fn not_read_back(name: &str) -> String {
    format!("it accepted {name}, but does not give it back")
}

fn is_alike(
    RemoteEntry { record: a, .. }: &RemoteEntry,
    RemoteEntry { record: b, .. }: &RemoteEntry,
) -> bool {
    (&a.name, &a.identity, &a.binding) == (&b.name, &b.identity, &b.binding)
}

fn newest_that_fit(envelopes: &[Envelope]) -> Vec<u8> {
    let mut index = Vec::new();
    for envelope in envelopes.iter().rev().take(MAX_ENVELOPES).map(Envelope::to_bytes) {
        if (index.len() + envelope.len()) as u64 > MAX_INDEX_BYTES {
            break;
        }
        index.splice(..0, envelope);
    }
    index
}

fn outcome<T>(awaited: Awaited<T>) -> Result<T, String> {
    awaited.recv().map_err(|_| "its client failed")?
}
