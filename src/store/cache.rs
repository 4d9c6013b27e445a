//! One request's view of the store, which keeps an account of what the request found and built.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::remote::{RemoteError, UsedBuild};
use super::{
    Accept, Bucket, Digests, Key, Lease, Lookup, Provenance, RebuildCause, Root, Stage, Storable,
    Store, unavailable,
};
use crate::job::{Job, Priority};
use crate::wire::{Failure, Fallible};

pub struct Cache<'a> {
    store: &'a Store,
    job: &'a Job<'a>,
    purpose: Purpose,
    log: RefCell<CacheLog>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Build,
    /// The same, and the log also gets the paths that must stay absent.
    Watch,
    /// What is used will be uploaded, so it must follow from the package's saved files alone.
    Push,
    /// Nothing is built: the first entry that is missing ends the request, with no error.
    Explain,
}

#[derive(Default)]
pub struct CacheLog {
    pub builds: Vec<LoggedBuild>,
    pub deferred: Vec<DeferredBuild>,
    /// The project files that the entries read.
    pub dependencies: BTreeSet<PathBuf>,
    pub absent: BTreeSet<PathBuf>,
    pub steps: Vec<Step>,
    pub is_read_only: bool,
    pub modules_fetched: u32,
    /// The builds that a push will upload.
    pub used: Vec<UsedBuild>,
    /// The remote cache's address, and what went wrong there.
    pub remote_error: Option<(String, RemoteError)>,
}

pub struct LoggedBuild {
    pub bucket: Bucket,
    pub subject: String,
    pub provenance: Provenance,
    pub has_files: bool,
}

/// An entry that was missing, and that the request went on without.
pub struct DeferredBuild {
    pub subject: String,
    pub cause: Option<RebuildCause>,
}

/// One entry that an explanation reached.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub subject: String,
    pub key: String,
    /// Absent unless it is up to date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
    pub up_to_date: bool,
    /// Why it was last built, or why it would be now.
    pub reason: String,
    pub ingredients: Vec<(String, String)>,
    pub commands: Vec<Vec<String>>,
}

impl<'a> Cache<'a> {
    pub fn new(store: &'a Store, job: &'a Job<'a>, purpose: Purpose) -> Self {
        Self { store, job, purpose, log: RefCell::default() }
    }

    /// The entry for `key`, built by `build` if no stored one still holds.
    pub fn get<T: Storable>(
        &self,
        key: &Key,
        build: impl FnMut(&mut Stage<'_>) -> Fallible<T>,
    ) -> Fallible<Lease<T>> {
        self.get_where(key, &|_| Ok(()), build)
    }

    /// [`get`](Self::get), for an entry that depends on more than files.
    pub fn get_where<T: Storable>(
        &self,
        key: &Key,
        accept: Accept<'_, T>,
        build: impl FnMut(&mut Stage<'_>) -> Fallible<T>,
    ) -> Fallible<Lease<T>> {
        let lease = self.obtain(key, accept, build)?;
        self.log_dependencies(&lease);
        if lease.provenance.is_new() {
            self.log.borrow_mut().builds.push(LoggedBuild {
                bucket: key.bucket,
                subject: key.subject.clone(),
                provenance: lease.provenance.clone(),
                has_files: lease.has_files(),
            });
        }
        Ok(lease)
    }

    /// [`get`](Self::get), for an entry of our own, which is no part of the user's context.
    pub fn get_own<T: Storable>(
        &self,
        key: &Key,
        build: impl FnMut(&mut Stage<'_>) -> Fallible<T>,
    ) -> Fallible<Lease<T>> {
        self.obtain(key, &|_| Ok(()), build)
    }

    /// The entry for `key`, if one is stored. It never builds or waits.
    pub fn find<T: Storable>(
        &self,
        key: &Key,
        accept: Accept<'_, T>,
    ) -> Fallible<Option<Lease<T>>> {
        Ok(self.look_up(&Lookup::new(key, accept, &self.job.overlays))?.ok())
    }

    /// The entry here or in the remote cache. If it is missing, it is to be built later.
    pub fn find_or_defer<T: Storable>(
        &self,
        key: &Key,
        accept: Accept<'_, T>,
    ) -> Fallible<Option<Lease<T>>> {
        let lookup = Lookup::new(key, accept, &self.job.overlays);
        match self.look_up(&lookup)?.or_else(|miss| self.fetch(&lookup).ok_or(miss)) {
            Ok(lease) => Ok(Some(lease)),
            Err(miss) => {
                self.defer(&key.subject, miss.or_else(|| self.store.change_of_key(key)));
                Ok(None)
            }
        }
    }

    /// Notes that something should be built once the request has its answer.
    pub fn defer(&self, subject: &str, cause: Option<RebuildCause>) {
        self.log.borrow_mut().deferred.push(DeferredBuild { subject: subject.to_owned(), cause });
    }

    /// What [`revise`](Self::revise) last left for a key of [`Bucket::History`].
    pub fn recall<T: Storable>(&self, key: &Key) -> Option<T> {
        self.store.recall(key)
    }

    /// Changes a hint. The change is lost if the cache cannot take it at once.
    pub fn revise<T: Storable + Default>(&self, key: &Key, change: impl FnOnce(&mut T)) {
        if self.purpose != Purpose::Explain {
            self.store.revise(key, change);
        }
    }

    /// Ends an explanation before work that has no entry.
    pub fn stop_if_explaining(&self) -> Fallible<()> {
        match self.purpose {
            Purpose::Build | Purpose::Watch | Purpose::Push => Ok(()),
            Purpose::Explain => Err(Failure::silent()),
        }
    }

    pub fn is_explaining(&self) -> bool {
        self.purpose == Purpose::Explain
    }

    pub fn is_for_push(&self) -> bool {
        self.purpose == Purpose::Push
    }

    pub fn digests(&self) -> &Digests {
        &self.store.digests
    }

    pub fn root(&self) -> &Root {
        &self.store.root
    }

    pub fn owns(&self, path: &Path) -> bool {
        self.store.owns(path)
    }

    pub fn unavailable(&self, cause: &str) -> Failure {
        unavailable(self.store.root.path(), cause)
    }

    pub fn into_log(self) -> CacheLog {
        // The background has no result to report an error in, so it leaves the error to the next request.
        let remote = self.store.remote().filter(|_| self.job.priority == Priority::Request);
        // The first push of all finds the remote empty, and is about to mend that.
        let is_news = |error: &RemoteError| {
            self.purpose != Purpose::Push || !matches!(error, RemoteError::Empty)
        };
        CacheLog {
            is_read_only: self.store.is_read_only(),
            remote_error: remote.and_then(|it| Some((it.url(), it.take_error().filter(is_news)?))),
            ..self.log.into_inner()
        }
    }

    fn fetch<T: Storable>(&self, lookup: &Lookup<'_, T>) -> Option<Lease<T>> {
        if self.purpose == Purpose::Explain {
            return None;
        }
        let lease = self.store.fetch_if_free(self.job, lookup)?;
        self.log_dependencies(&lease);
        self.log_use(lookup, &lease);
        Some(lease)
    }

    fn log_use<T>(&self, lookup: &Lookup<'_, T>, lease: &Lease<T>) {
        let Key { bucket, subject, travels, .. } = lookup.key;
        if !travels || !lease.is_stored() || self.store.remote().is_none() {
            return;
        }
        let mut log = self.log.borrow_mut();
        let is_module = *bucket == Bucket::Layers && lease.has_files();
        log.modules_fetched += u32::from(is_module && lease.provenance == Provenance::Fetched);
        if self.purpose != Purpose::Push {
            return;
        }
        log.used.push(UsedBuild {
            bucket: *bucket,
            key_id: lookup.id.clone(),
            subject: subject.clone(),
            manifest: lease.manifest.clone(),
            name: lease.name.clone(),
        });
    }

    fn look_up<T: Storable>(
        &self,
        lookup: &Lookup<'_, T>,
    ) -> Fallible<Result<Lease<T>, super::Miss>> {
        self.store.check_private()?;
        let found = self.store.find(lookup);
        if let Ok(lease) = &found {
            self.log_dependencies(lease);
            self.log_use(lookup, lease);
            if self.purpose == Purpose::Explain {
                self.log.borrow_mut().steps.push(self.store.explain(lookup, &found));
            }
        }
        Ok(found)
    }

    fn log_dependencies<T>(&self, lease: &Lease<T>) {
        let state = lease.state();
        self.log.borrow_mut().dependencies.extend(state.inputs.project_files().map(Path::to_owned));
        if self.purpose == Purpose::Watch {
            self.log.borrow_mut().absent.extend(state.inputs.absent_paths());
        }
    }

    fn obtain<T: Storable>(
        &self,
        key: &Key,
        accept: Accept<'_, T>,
        build: impl FnMut(&mut Stage<'_>) -> Fallible<T>,
    ) -> Fallible<Lease<T>> {
        self.store.check_private()?;
        let lookup = Lookup::new(key, accept, &self.job.overlays);
        let found = self.store.find(&lookup);
        // An explanation needs the toolchain and the shipped headers to name any other key.
        let is_foundation = matches!(key.bucket, Bucket::Toolchains | Bucket::Headers);
        if self.purpose == Purpose::Explain && !is_foundation {
            let step = self.store.explain(&lookup, &found);
            self.log.borrow_mut().steps.push(step);
            return found.map_err(|_| Failure::silent());
        }
        let lease = found.or_else(|_| self.store.build(self.job, &lookup, build))?;
        self.log_use(&lookup, &lease);
        Ok(lease)
    }
}
