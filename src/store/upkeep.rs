//! Looking after the cache: measuring, verifying, evicting and cleaning.
//!
//! Only paths with the exact shape of ours are ever deleted, and never one that is locked or leased.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use walkdir::WalkDir;

use super::lock::Lock;
use super::root::{USAGE_FILE, Usage, seconds_now};
use super::{Bucket, Digests, Root, manifest};
use crate::util::text::{DIGEST_LENGTH, starts_with_digest};

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tally {
    pub entries: u64,
    pub bytes: u64,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Removal {
    pub removed: Tally,
    pub kept: Tally,
}

#[derive(Debug, Serialize)]
pub struct Damage {
    pub path: PathBuf,
    pub fault: String,
}

/// Everything on disk for one key.
struct KeyFiles {
    bucket: String,
    manifest: PathBuf,
    folders: Vec<PathBuf>,
    bytes: u64,
    used: SystemTime,
    /// Known once it is swept.
    has_only_drafts: bool,
}

/// The entries and bytes in each bucket.
pub fn measure(root: &Root) -> BTreeMap<String, Tally> {
    let mut buckets: BTreeMap<String, Tally> = BTreeMap::new();
    for key in all_keys(root) {
        buckets.entry(key.bucket).or_default().add(key.bytes);
    }
    buckets
}

/// Hashes every file of this release's buckets again. Returns how many keys it saw, and the damage.
pub fn verify(root: &Root) -> (usize, Vec<Damage>) {
    let keys: Vec<_> = all_keys(root).into_iter().filter(KeyFiles::is_current).collect();
    let digests = Digests::default();
    let mut damage = Vec::new();
    let mut report = |path: PathBuf, fault: &str| damage.push(Damage { path, fault: fault.into() });
    for key in &keys {
        for record in manifest::lines(&manifest::bytes(&key.manifest)) {
            let Some(record) = record else {
                report(key.manifest.clone(), "a record fails its checksum");
                continue;
            };
            let folder = key.manifest.with_file_name(&record.name);
            let lease = Lock::lease(&folder);
            let is_listed =
                || manifest::read(&key.manifest).iter().any(|it| it.name == record.name);
            if !matches!(lease, Ok(Some(_))) && !is_listed() {
                // It has just been evicted.
                continue;
            }
            for file in &record.files {
                let path = folder.join(&file.name);
                match digests.of(&path) {
                    Ok((digest, _)) if digest == file.digest => {}
                    Ok(_) => report(path, "the content does not match its digest"),
                    Err(error) => report(path, &error.to_string()),
                }
            }
        }
    }
    (keys.len(), damage)
}

/// Sweeps abandoned and damaged builds. Then, if the cache is over `max_bytes`, evicts drafts and
/// then the least recently used entries, until there is room for some more.
pub fn prune(root: &Root, max_bytes: u64) -> Removal {
    let mut keys = all_keys(root);
    let mut removal = Removal::default();
    for key in keys.iter_mut().filter(|key| key.is_current()) {
        let before = key.bytes;
        if key.sweep() {
            removal.removed.add(before - key.bytes.min(before));
        }
    }
    keys.retain(|key| key.bytes > 0);
    keys.sort_by_key(|key| (!key.has_only_drafts, key.used));
    let mut total: u64 = keys.iter().map(|key| key.bytes).sum();
    let goal = if total > max_bytes { max_bytes / 10 * 9 } else { total };
    for key in keys {
        if total > goal && key.remove() {
            total -= key.bytes;
            removal.removed.add(key.bytes);
        } else {
            removal.kept.add(key.bytes);
        }
    }
    if removal.kept.entries > 0 || root.path().join(USAGE_FILE).exists() {
        let _ =
            root.update_usage(|usage| *usage = Usage { bytes: total, counted_at: seconds_now() });
    }
    removal
}

/// Deletes every entry that is not in use at this moment, and the folders that leaves empty.
pub fn clean(root: &Root) -> Removal {
    let removal = prune(root, 0);
    for (_, shard) in shards(root) {
        let _ = fs::remove_dir(&shard).and_then(|()| fs::remove_dir(shard.with_file_name("")));
    }
    removal
}

/// Deletes a key's folders that its manifest does not list. The caller holds the manifest's lock.
pub(super) fn sweep_key(manifest: &Path, listed: &[&str]) -> bool {
    let key = manifest.file_stem().unwrap_or_default().to_string_lossy();
    let unlisted = children(&manifest.with_file_name("")).filter(|(name, _)| {
        is_build_folder(name) && name.starts_with(&*key) && !listed.contains(&name.as_str())
    });
    unlisted.filter(|(_, folder)| remove_folder(folder)).count() > 0
}

/// A file takes whole blocks, which matters for the many small ones.
pub(super) fn on_disk(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of(4096)
}

impl Tally {
    fn add(&mut self, bytes: u64) {
        self.entries += 1;
        self.bytes += bytes;
    }
}

impl KeyFiles {
    /// Another release's records cannot be read, but its entries can be evicted whole.
    fn is_current(&self) -> bool {
        Bucket::ALL.iter().any(|bucket| bucket.folder() == self.bucket)
    }

    fn sweep(&mut self) -> bool {
        let Ok(Some(lock)) = Lock::manifest(&self.manifest) else { return false };
        let retired = manifest::retire(&lock, &self.manifest, None, &Digests::default());
        let Ok((records, retired)) = retired else { return false };
        self.has_only_drafts = records.iter().all(|record| record.is_draft);
        let listed: Vec<_> = records.iter().map(|record| record.name.as_str()).collect();
        let swept = !self.folders.is_empty() && sweep_key(&self.manifest, &listed);
        let emptied = records.is_empty() && fs::remove_file(&self.manifest).is_ok();
        let changed = retired || swept || emptied;
        if changed {
            self.bytes = self.folders.iter().chain([&self.manifest]).map(|at| size(at)).sum();
        }
        changed
    }

    /// A build that is in use stays. The manifest never lists one whose files have gone.
    fn remove(&self) -> bool {
        let Ok(Some(lock)) = Lock::manifest(&self.manifest) else { return false };
        let mut doomed = Vec::new();
        let mut in_use = Vec::new();
        for folder in &self.folders {
            match Lock::for_deletion(folder) {
                Ok(Some(lock)) => doomed.push((folder, lock)),
                _ if folder.exists() => in_use.push(folder),
                _ => {}
            }
        }
        let mut records = manifest::read(&self.manifest);
        records.retain(|record| in_use.contains(&&self.manifest.with_file_name(&record.name)));
        if manifest::rewrite(&lock, &records).is_err() {
            return false;
        }
        let left = doomed.iter().filter(|(folder, _)| fs::remove_dir_all(folder).is_err()).count();
        left == 0 && in_use.is_empty() && fs::remove_file(&self.manifest).is_ok()
    }
}

fn remove_folder(folder: &Path) -> bool {
    match Lock::for_deletion(folder) {
        Ok(Some(_lock)) => fs::remove_dir_all(folder).is_ok(),
        _ => !folder.exists(),
    }
}

fn all_keys(root: &Root) -> Vec<KeyFiles> {
    let mut keys: BTreeMap<PathBuf, KeyFiles> = BTreeMap::new();
    for (bucket, shard) in shards(root) {
        for (name, path) in children(&shard) {
            let manifest = path.with_extension(manifest::EXTENSION);
            let is_manifest = starts_with_digest(&name)
                && name[DIGEST_LENGTH..].strip_prefix('.') == Some(manifest::EXTENSION);
            if !is_manifest && !is_build_folder(&name) {
                continue;
            }
            let key = keys.entry(manifest.clone()).or_insert_with(|| {
                let used = manifest.metadata().and_then(|found| found.modified());
                let used = used.unwrap_or(SystemTime::UNIX_EPOCH);
                KeyFiles {
                    bucket: bucket.clone(),
                    manifest,
                    folders: Vec::new(),
                    bytes: 0,
                    used,
                    has_only_drafts: false,
                }
            });
            key.bytes += size(&path);
            if !is_manifest {
                key.folders.push(path);
            }
        }
    }
    keys.into_values().collect()
}

fn shards(root: &Root) -> Vec<(String, PathBuf)> {
    let buckets = children(root.path()).filter(|(name, _)| Bucket::is_folder(name));
    let shards = buckets.flat_map(|(bucket, path)| {
        let shards = children(&path).filter(|(name, _)| name.len() == 2 && is_hex(name));
        shards.map(move |(_, shard)| (bucket.clone(), shard))
    });
    shards.collect()
}

/// A folder's children by name, apart from links, which lead to what is not ours.
fn children(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
}

fn is_build_folder(name: &str) -> bool {
    let suffix =
        starts_with_digest(name).then(|| name[DIGEST_LENGTH..].strip_prefix('.')).flatten();
    suffix.is_some_and(|suffix| suffix.len() == manifest::SUFFIX_LENGTH && is_hex(suffix))
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn size(path: &Path) -> u64 {
    let files = WalkDir::new(path).into_iter().flatten().filter(|at| at.file_type().is_file());
    files.filter_map(|file| file.metadata().ok()).map(|found| on_disk(found.len())).sum()
}
