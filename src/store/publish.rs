//! What the store does on a miss: take the key's lock, build, publish, and keep within its size.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::entry::{Folder, Unstorable};
use super::lock::Lock;
use super::manifest::{self, MAX_BUILDS, Record};
use super::root::seconds_now;
use super::{
    Bucket, Digests, Held, Inputs, Key, Origin, Root, Stage, Store, Value, key, unavailable, upkeep,
};
use crate::job::{Event, Job, TICK};
use crate::wire::{Code, Fallible};

/// How often a build is tried while its inputs keep changing under it.
const ATTEMPTS: usize = 3;

/// How often a cache that stays under its size is swept for what killed builders left.
const SWEEP_SECONDS: u64 = 24 * 60 * 60;

/// A longer wait for a lock is announced.
const QUIET_WAIT: Duration = Duration::from_millis(500);

/// A manifest's lock. It deletes the manifest if nothing was ever published in it.
struct Claim {
    lock: Lock,
    manifest: PathBuf,
    waited: bool,
}

impl Store {
    pub(super) fn build<T: Value>(
        &self,
        job: &Job<'_>,
        key: &Key,
        id: &str,
        accept: &dyn Fn(&T) -> bool,
        mut build: impl FnMut(&mut Stage<'_>) -> Fallible<T>,
    ) -> Fallible<Held<T>> {
        let (manifest, claim) = self.claim(job, key, id)?;
        let stale = match self.find(key.bucket, id, accept) {
            Ok(held) => return Ok(held),
            Err(miss) => miss,
        };
        // A run that was waited for and stored nothing has hung or crashed, and this one probably
        // will too. Such runs go side by side rather than one after another.
        let claim = claim.filter(|claim| key.bucket != Bucket::Results || !claim.waited);
        let reason = stale.clone().or_else(|| self.change_of_key(key));

        job.tell(Event::Building, &key.subject);
        let mut attempt = 1;
        let (mut stage, value) = loop {
            let mut stage = self.stage(id, &manifest);
            let value = build(&mut stage)?;
            match &stage.unstorable {
                Some(Unstorable::Changed(path)) if attempt < ATTEMPTS => {
                    tracing::info!(path = %path.display(), "changed during the build");
                    attempt += 1;
                }
                _ => break (stage, value),
            }
        };
        job.tell(Event::Built, &key.subject);

        let record = Record {
            files: stage.products()?,
            id: stage.id,
            reason: reason.clone().unwrap_or_default(),
            commands: stage.commands,
            inputs: stage.inputs.finished(),
            value: serde_json::value::to_raw_value(&value)
                .map_err(|error| unavailable(&manifest, error))?,
        };
        let claim = claim.or_else(|| Claim::try_new(&manifest, true).ok().flatten());
        let mut origin = Origin::Unstored;
        if let Some(claim) = claim.filter(|_| stage.unstorable.is_none()) {
            let published = publish(&claim, &record, &self.digests);
            let bytes = published.map_err(|error| unavailable(&manifest, error))?;
            stage.folder.temporary = record.files.is_empty() && stage.folder.lease.is_some();
            if !record.files.is_empty() {
                self.published.fetch_add(1, Ordering::Relaxed);
            }
            drop(claim);
            self.remember_key(key);
            self.account(bytes);
            origin = Origin::Built { reason, stale: stale.is_some() };
        }
        let weight = super::weight(&record);
        let entry = Arc::new(super::entry(record, value, &manifest));
        if origin != Origin::Unstored {
            self.memory.insert(id.to_owned(), entry.clone(), weight);
        }
        Ok(Held { entry, _folder: stage.folder, origin })
    }

    fn stage(&self, key_id: &str, manifest: &Path) -> Stage<'_> {
        let id = format!("{key_id}.{:016x}", fastrand::u64(..) ^ u64::from(std::process::id()));
        let folder = Folder { path: manifest.with_file_name(&id), lease: None, temporary: false };
        let (inputs, commands) = (Inputs::default(), Vec::new());
        Stage { store: self, id, folder, inputs, commands, unstorable: None }
    }

    /// Polls for the lock, because a blocking wait could be neither cancelled nor timed.
    fn claim(&self, job: &Job<'_>, key: &Key, id: &str) -> Fallible<(PathBuf, Option<Claim>)> {
        let (start, mut pause) = (Instant::now(), Duration::from_micros(100));
        let (mut waited, mut told) = (false, false);
        loop {
            let root = self.roots().last().unwrap_or(&self.root);
            match Claim::in_root(root, key.bucket, id, waited) {
                Ok(Some(claim)) => return Ok((claim.manifest.clone(), Some(claim))),
                Ok(None) => waited = true,
                Err(error) if is_read_only(&error) && std::ptr::eq(root, &self.root) => {
                    self.open_scratch().map_err(|_| unavailable(&root.0, error))?;
                }
                Err(error) => return Err(unavailable(&root.0, error)),
            }
            job.check_cancelled()?;
            if key.bucket == Bucket::Results {
                if start.elapsed() > job.limits.run_time {
                    return Ok((root.manifest(key.bucket, id), None));
                }
            } else if start.elapsed() > job.limits.compile_time {
                let (subject, millis) = (&key.subject, job.limits.compile_time.as_millis());
                let message = format!("waited {millis} ms for another request to build {subject}");
                return Code::CompileTimeout.fail(message);
            }
            if start.elapsed() > QUIET_WAIT && !std::mem::replace(&mut told, true) {
                job.tell(Event::Waiting, &key.subject);
            }
            std::thread::sleep(pause);
            pause = TICK.min(pause * 2);
        }
    }

    fn open_scratch(&self) -> io::Result<()> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("cosmo-eval-").permissions(fs::Permissions::from_mode(0o700));
        let folder = builder.tempdir()?;
        let root = Root(folder.path().to_owned());
        let _ = self.scratch.set((folder, root));
        Ok(())
    }

    pub fn is_read_only(&self) -> bool {
        self.scratch.get().is_some()
    }

    /// How a key differs from the last one of its lineage that was built.
    pub(super) fn change_of_key(&self, key: &Key) -> Option<String> {
        let path = self.root.manifest(Bucket::History, &history_id(key)?);
        let last: Vec<_> = serde_json::from_str(manifest::read(&path).pop()?.value.get()).ok()?;
        key::difference(&last, &key.listing())
    }

    /// History only explains, so failing to write it is no error.
    fn remember_key(&self, key: &Key) -> Option<()> {
        let id = history_id(key)?;
        let claim = Claim::in_root(&self.root, Bucket::History, &id, false).ok()??;
        let value = serde_json::value::to_raw_value(&key.listing()).ok()?;
        let (reason, commands, inputs, files) = Default::default();
        manifest::rewrite(&claim.lock, &[Record { id, reason, commands, inputs, files, value }])
            .ok()
    }

    fn account(&self, added: u64) {
        let (max, now) = (self.max_bytes.load(Ordering::Relaxed), seconds_now());
        let mut due = false;
        let _ = self.root.update_usage(|usage| {
            usage.bytes = usage.bytes.saturating_add(added);
            due = usage.bytes > max || now.abs_diff(usage.counted_at) > SWEEP_SECONDS;
            if due {
                // Others need not start a walk of their own meanwhile.
                (usage.bytes, usage.counted_at) = (0, now);
            }
        });
        if due {
            upkeep::prune(&self.root, max);
        }
    }
}

impl Claim {
    fn in_root(root: &Root, bucket: Bucket, id: &str, waited: bool) -> io::Result<Option<Claim>> {
        let manifest = root.manifest(bucket, id);
        // A new shard is missing, and `cache clean` may remove it again at once.
        for _ in 0..100 {
            match Self::try_new(&manifest, waited) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                outcome => return outcome,
            }
            match root.create(&root.shard(bucket, id)) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) => {}
                outcome => outcome?,
            }
        }
        root.create(&root.shard(bucket, id))?;
        Self::try_new(&manifest, waited)
    }

    fn try_new(manifest: &Path, waited: bool) -> io::Result<Option<Claim>> {
        let lock = Lock::manifest(manifest)?;
        Ok(lock.map(|lock| Claim { lock, manifest: manifest.to_owned(), waited }))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.lock.0.metadata().is_ok_and(|found| found.len() == 0 && found.is_file()) {
            let _ = fs::remove_file(&self.manifest);
        }
    }
}

/// Retires damaged builds and the oldest ones, appends the record, and returns the bytes added.
fn publish(claim: &Claim, record: &Record, digests: &Digests) -> io::Result<u64> {
    let mut others = Vec::new();
    if claim.lock.0.metadata()?.len() > 0 {
        others = manifest::retire(&claim.lock, &claim.manifest, MAX_BUILDS - 1, digests)?.0;
    }
    let line = manifest::append(&claim.lock, record)?;
    if !record.files.is_empty() {
        let listed: Vec<_> = others.iter().chain([record]).map(|build| build.id.as_str()).collect();
        upkeep::sweep_key(&claim.manifest, &listed);
    }
    let sizes = record.files.iter().map(|file| file.stamp.size()).chain([line]);
    Ok(sizes.map(upkeep::on_disk).sum())
}

fn history_id(key: &Key) -> Option<String> {
    let lineage = key.lineage.as_ref()?;
    Some(Key::new(Bucket::History, "").with("kind", key.bucket.folder()).with("of", lineage).id())
}

fn is_read_only(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied)
}
