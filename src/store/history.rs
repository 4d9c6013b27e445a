//! Hints: small records that are replaced in place, and on which no answer depends.
//!
//! So a reader waits only a moment for one that is being written, and a writer gives up at any obstacle.

use std::path::Path;
use std::time::Duration;

use super::lock::Lock;
use super::manifest::{self, Record};
use super::publish::Claim;
use super::{Bucket, Key, RebuildCause, Storable, Store, upkeep};

const READ_ATTEMPTS: usize = 50;

type Listing = Vec<(String, String)>;

impl Store {
    pub(super) fn recall<T: Storable>(&self, key: &Key) -> Option<T> {
        let path = self.root.manifest(key.bucket, &key.id());
        for _ in 0..READ_ATTEMPTS {
            let hint = read(&path);
            if hint.is_some() || !is_being_written(&path) {
                return hint.or_else(|| read(&path));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        None
    }

    pub(super) fn revise<T: Storable + Default>(&self, key: &Key, change: impl FnOnce(&mut T)) {
        if let Some(added) = self.try_to_revise(key, change) {
            self.account(added);
        }
    }

    /// How a key differs from the last one of its logical name that was built.
    pub(super) fn change_of_key(&self, key: &Key) -> Option<RebuildCause> {
        RebuildCause::between(&self.recall::<Listing>(&logical_key(key)?)?, &key.listing())
    }

    pub(super) fn remember_key(&self, key: &Key) {
        if let Some(logical_name) = logical_key(key) {
            self.revise(&logical_name, |last: &mut Listing| *last = key.listing());
        }
    }

    /// Returns the bytes by which the cache has grown.
    fn try_to_revise<T: Storable + Default>(
        &self,
        key: &Key,
        change: impl FnOnce(&mut T),
    ) -> Option<u64> {
        let name = key.id();
        let claim = Claim::in_root(&self.root, key.bucket, &name).ok()??;
        let size = || claim.lock.0.metadata().ok().map(|file| file.len());
        let before = size()?;
        let mut hint = read(&self.root.manifest(key.bucket, &name)).unwrap_or_default();
        change(&mut hint);
        let value = serde_json::value::to_raw_value(&hint).ok()?;
        manifest::rewrite(&claim.lock, &[Record { name, value, ..Record::default() }]).ok()?;
        let counted = if before == 0 { 0 } else { upkeep::on_disk(before) };
        Some(upkeep::on_disk(size()?).saturating_sub(counted))
    }
}

fn read<T: Storable>(path: &Path) -> Option<T> {
    serde_json::from_str(manifest::read(path).pop()?.value.get()).ok()
}

fn is_being_written(path: &Path) -> bool {
    path.is_file() && Lock::manifest(path).is_ok_and(|lock| lock.is_none())
}

fn logical_key(key: &Key) -> Option<Key> {
    let logical_name = key.logical_name.as_ref()?;
    Some(Key::new(Bucket::History, "").with("kind", key.bucket.folder()).with("of", logical_name))
}
