//! Puts a remote build into the local cache, if it holds on this machine.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use super::parcel::Parcel;
use super::{Remote, RemoteTrouble};
use crate::job::{Job, ProgressEvent};
use crate::store::entry::Folder;
use crate::store::lock::Lock;
use crate::store::publish::{Claim, publish};
use crate::store::{Held, Lookup, Provenance, Storable, Store, manifest, upkeep};

impl Store {
    /// [`fetch`](Self::fetch), unless another request is at work on the key.
    pub(in crate::store) fn fetch_if_free<T: Storable>(
        &self,
        job: &Job<'_>,
        lookup: &Lookup<'_, T>,
    ) -> Option<Held<T>> {
        self.remote_for(lookup)?;
        let claim = Claim::in_root(self.roots().last()?, lookup.key.bucket, &lookup.id).ok()??;
        let (held, bytes) = self.fetch(job, lookup, &claim)?;
        drop(claim);
        self.account(bytes);
        Some(held)
    }

    /// The entry, and the bytes that it added to the cache.
    pub(in crate::store) fn fetch<T: Storable>(
        &self,
        job: &Job<'_>,
        lookup: &Lookup<'_, T>,
        claim: &Claim,
    ) -> Option<(Held<T>, u64)> {
        let remote = self.remote_for(lookup)?;
        let (parcels, fault) =
            job.phase("fetch", || remote.parcels(job, lookup.key.bucket, &lookup.id));
        for mut parcel in parcels {
            if !self.would_hold(&mut parcel, lookup) {
                continue;
            }
            job.tell(ProgressEvent::Fetching, &lookup.key.subject);
            let bytes = match job.phase("fetch", || self.install(job, &remote, parcel, claim)) {
                Ok(Some(bytes)) => bytes,
                Ok(None) => continue,
                Err(error) => {
                    remote.report(RemoteTrouble::NotUnpacked(error.to_string()));
                    continue;
                }
            };
            if let Ok(mut held) = self.find(lookup) {
                held.provenance = Provenance::Fetched;
                self.remember_key(lookup.key);
                return Some((held, bytes));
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
    fn would_hold<T: Storable>(&self, parcel: &mut Parcel, lookup: &Lookup<'_, T>) -> bool {
        let record = &mut parcel.record;
        record.binding == lookup.binding
            && record.inputs.check(&self.digests, lookup.overlays).is_ok()
            && serde_json::from_str(record.value.get()).is_ok_and(|it| (lookup.accept)(&it).is_ok())
    }

    /// `None` if the cache has a build of that name, or the download failed and has been reported.
    fn install(
        &self,
        job: &Job<'_>,
        remote: &Remote,
        mut parcel: Parcel,
        claim: &Claim,
    ) -> io::Result<Option<u64>> {
        // Modules name each other's folders, so a build can only have the name that it was made with.
        let (listed, _) = manifest::retire(&claim.lock, &claim.manifest, None, &self.digests)?;
        let listed = Vec::from_iter(listed.iter().map(|record| record.name.as_str()));
        if listed.contains(&parcel.record.name.as_str()) {
            return Ok(None);
        }
        let mut folder = None;
        if let Some(archive) = &parcel.archive {
            let Some(bytes) = remote.download(job, archive) else { return Ok(None) };
            upkeep::sweep_key(&claim.manifest, &listed);
            let made = new_folder(&claim.manifest.with_file_name(&parcel.record.name))?;
            parcel.unpack(&bytes, &folder.insert(made).path)?;
        }
        parcel.record.reason = format!("it was fetched from {}", remote.url());
        let bytes = publish(claim, &parcel.record, &self.digests)?;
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
