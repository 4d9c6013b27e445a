//! Puts a remote build into the local cache, if it holds on this machine.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use super::remote_entry::RemoteEntry;
use super::{Remote, RemoteError};
use crate::job::{Job, ProgressEvent};
use crate::store::entry::Folder;
use crate::store::lock::Lock;
use crate::store::publish::{Claim, publish};
use crate::store::{Lease, Lookup, Provenance, Storable, Store, manifest, upkeep};

impl Store {
    /// [`fetch`](Self::fetch), unless another request is at work on the key.
    pub(in crate::store) fn fetch_if_free<T: Storable>(
        &self,
        job: &Job<'_>,
        lookup: &Lookup<'_, T>,
    ) -> Option<Lease<T>> {
        self.remote_for(lookup)?;
        let claim = Claim::in_root(self.roots().last()?, lookup.key.bucket, &lookup.id).ok()??;
        let (lease, bytes) = self.fetch(job, lookup, &claim)?;
        drop(claim);
        self.account(bytes);
        Some(lease)
    }

    /// The entry, and the bytes that it added to the cache.
    pub(in crate::store) fn fetch<T: Storable>(
        &self,
        job: &Job<'_>,
        lookup: &Lookup<'_, T>,
        claim: &Claim,
    ) -> Option<(Lease<T>, u64)> {
        let remote = self.remote_for(lookup)?;
        let (remote_entries, fault) =
            job.phase("fetch", || remote.remote_entries(job, lookup.key.bucket, &lookup.id));
        for mut remote_entry in remote_entries {
            if !self.would_hold(&mut remote_entry, lookup) {
                continue;
            }
            job.tell(ProgressEvent::Fetching, &lookup.key.subject);
            let bytes = match job.phase("fetch", || self.install(job, &remote, remote_entry, claim))
            {
                Ok(Some(bytes)) => bytes,
                Ok(None) => continue,
                Err(error) => {
                    remote.report(RemoteError::NotUnpacked(error.to_string()));
                    continue;
                }
            };
            if let Ok(mut lease) = self.find(lookup) {
                lease.provenance = Provenance::Fetched;
                self.remember_key(lookup.key);
                return Some((lease, bytes));
            }
        }
        if let Some(fault) = fault {
            remote.report(fault);
        }
        if !job.cancel.is_cancelled() {
            remote.note_miss(&lookup.id);
        }
        None
    }

    fn remote_for<T>(&self, lookup: &Lookup<'_, T>) -> Option<Arc<Remote>> {
        let is_wanted = lookup.key.travels && !lookup.makes_drafts();
        self.remote().filter(|remote| is_wanted && remote.may_have(&lookup.id))
    }

    /// The checks of a local build, made before its files are worth fetching.
    fn would_hold<T: Storable>(
        &self,
        remote_entry: &mut RemoteEntry,
        lookup: &Lookup<'_, T>,
    ) -> bool {
        let record = &mut remote_entry.record;
        record.binding == lookup.binding
            && record.inputs.check(&self.digests, lookup.overlays).is_ok()
            && serde_json::from_str(record.value.get()).is_ok_and(|it| (lookup.accept)(&it).is_ok())
    }

    /// `None` if the cache has a build of that name, or the download failed and has been reported.
    fn install(
        &self,
        job: &Job<'_>,
        remote: &Remote,
        mut remote_entry: RemoteEntry,
        claim: &Claim,
    ) -> io::Result<Option<u64>> {
        // Modules name each other's folders, so a build can only have the name that it was made with.
        let (listed, _) = manifest::retire(&claim.lock, &claim.manifest, None, &self.digests)?;
        let listed = Vec::from_iter(listed.iter().map(|record| record.name.as_str()));
        if listed.contains(&remote_entry.record.name.as_str()) {
            return Ok(None);
        }
        let mut folder = None;
        if let Some(archive) = &remote_entry.archive {
            let Some(bytes) = remote.download(job, archive) else { return Ok(None) };
            upkeep::sweep_key(&claim.manifest, &listed);
            let made = new_folder(&claim.manifest.with_file_name(&remote_entry.record.name))?;
            remote_entry.unpack(&bytes, &folder.insert(made).path)?;
        }
        remote_entry.record.reason = format!("it was fetched from {}", remote.url());
        let bytes = publish(claim, &remote_entry.record, &self.digests)?;
        if let Some(folder) = &mut folder {
            folder.is_temporary = false;
        }
        Ok(Some(bytes))
    }
}

fn new_folder(path: &Path) -> io::Result<Folder> {
    DirBuilder::new().mode(0o700).create(path)?;
    let lease = Lock::lease(path)?.ok_or(io::ErrorKind::NotFound)?;
    Ok(Folder { path: path.to_owned(), _lease: Arc::new(lease), is_temporary: true })
}
