//! What the store does on a miss: take the key's lock, build, publish, and keep within its size.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::lock::Lock;
use super::manifest::{self, Record};
use super::root::{Usage, seconds_now};
use super::{
    Bucket, Digests, Entry, Key, Lease, Lookup, Provenance, RebuildCause, Root, Stage, Storable,
    Store, Unstorable, unavailable, upkeep,
};
use crate::job::{Job, ProgressEvent, TICK};
use crate::wire::{Code, Fallible};

/// How often a build is tried while its inputs keep changing under it.
const ATTEMPTS: usize = 3;

/// How often a build may start again. Each start shows Clang more paths to the unsaved files.
const MAX_RESTARTS: usize = 64;

/// How often a cache that stays under its size is swept for what killed builders left.
const SWEEP_SECONDS: u64 = 24 * 60 * 60;

/// A longer wait for a lock is announced.
const QUIET_WAIT: Duration = Duration::from_millis(500);

/// How long a waiting request may take to notice that it is cancelled.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// A manifest's lock. It deletes the manifest if nothing was ever published in it.
pub(super) struct Claim {
    pub lock: Lock,
    pub manifest: PathBuf,
}

/// The right to build a key.
struct Turn {
    manifest: PathBuf,
    /// Absent where the build goes side by side with another.
    claim: Option<Claim>,
}

impl Store {
    pub(super) fn build<T: Storable>(
        &self,
        job: &Job<'_>,
        lookup: &Lookup<'_, T>,
        build: impl FnMut(&mut Stage<'_>) -> Fallible<T>,
    ) -> Fallible<Lease<T>> {
        let key = lookup.key;
        let Turn { manifest, claim } = self.wait_for_turn(job, key, &lookup.id)?;
        let _mark = self.background_builds.mark(job, &lookup.id);
        let cause = match self.find(lookup) {
            Ok(lease) => return Ok(lease),
            Err(miss) => miss.or_else(|| self.change_of_key(key)),
        };
        if let Some((lease, bytes)) = claim.as_ref().and_then(|it| self.fetch(job, lookup, it)) {
            drop(claim);
            self.account(bytes);
            return Ok(lease);
        }
        job.check_cancelled()?;

        let _span = tracing::info_span!("build", name = key.subject).entered();
        announce(job, ProgressEvent::Building, key);
        let built = self.build_steadily(lookup, &manifest, cause.as_ref(), build);
        announce(job, ProgressEvent::Built, key);
        let (mut stage, value) = built?;

        let claim = claim.or_else(|| Claim::try_new(&manifest).ok().flatten());
        if claim.is_none() {
            stage.mark_uncacheable(Unstorable::Contended);
        }
        let unstorable = stage.unstorable().cloned();
        let reason = cause.as_ref().map(ToString::to_string).unwrap_or_default();
        let json = serde_json::value::to_raw_value(&value);
        let json = json.map_err(|error| unavailable(&manifest, error))?;
        let (record, mut folder) = stage.finish(&lookup.binding, reason, json)?;
        if let Some(claim) = claim.filter(|_| unstorable.is_none()) {
            let published = publish(&claim, &record, &self.digests);
            let bytes = published.map_err(|error| unavailable(&manifest, error))?;
            if let Some(folder) = folder.as_mut().filter(|_| !record.files.is_empty()) {
                folder.is_temporary = false;
                self.published.fetch_add(1, Ordering::Relaxed);
            }
            drop(claim);
            self.account(bytes);
            if !record.is_draft {
                self.remember_key(key);
            }
        }

        let weight = record.weight();
        let entry = Arc::new(Entry::new(record, value, &manifest));
        if let Some(unstorable) = unstorable {
            return Ok(Lease::new(entry, folder, Provenance::Unstored(unstorable)));
        }
        if lookup.makes_drafts() {
            self.drafts.add(key.bucket, &entry);
        }
        self.memory.insert(lookup.place_in_memory(), entry.clone(), weight);
        Ok(Lease::new(entry, folder, Provenance::Built(cause)))
    }

    /// Builds again, a few times, while the inputs change under the build.
    fn build_steadily<'a, T>(
        &'a self,
        lookup: &'a Lookup<'_, T>,
        manifest: &'a Path,
        cause: Option<&RebuildCause>,
        mut build: impl FnMut(&mut Stage<'_>) -> Fallible<T>,
    ) -> Fallible<(Stage<'a>, T)> {
        let mut attempt = 1;
        for _ in 0..MAX_RESTARTS {
            let mut stage = Stage::new(self, &lookup.id, lookup.overlays, manifest, cause.cloned());
            let outcome = build(&mut stage);
            if stage.is_void() {
                continue;
            }
            let value = outcome?;
            match stage.unstorable() {
                Some(Unstorable::InputChanged(path)) if attempt < ATTEMPTS => {
                    tracing::info!(
                        "{} changed during the build, which starts again",
                        path.display()
                    );
                    attempt += 1;
                }
                _ => return Ok((stage, value)),
            }
        }
        let subject = &lookup.key.subject;
        Code::InternalError.fail(format!("{subject} keeps reaching unsaved files by new paths"))
    }

    /// Polls for the lock, because a blocking wait could be neither cancelled nor timed.
    fn wait_for_turn(&self, job: &Job<'_>, key: &Key, id: &str) -> Fallible<Turn> {
        let is_run = key.bucket == Bucket::Results;
        let start = Instant::now();
        let mut pause = Duration::from_micros(100);
        let mut has_waited = false;
        let mut has_told = false;
        loop {
            let root = self.roots().last().unwrap_or(&self.root);
            let manifest = root.manifest(key.bucket, id);
            match Claim::in_root(root, key.bucket, id) {
                // A run that was waited for and stored nothing has hung or crashed, and this one
                // probably will too. Such runs go side by side rather than one after another.
                Ok(Some(_)) if is_run && has_waited => return Ok(Turn { manifest, claim: None }),
                Ok(Some(claim)) => return Ok(Turn { manifest, claim: Some(claim) }),
                Ok(None) => {
                    self.background_builds.preempt(job, id);
                    has_waited = true;
                }
                Err(error) if is_read_only(&error) && std::ptr::eq(root, &self.root) => {
                    self.open_scratch().map_err(|_| unavailable(root.path(), error))?;
                }
                Err(error) => return Err(unavailable(root.path(), error)),
            }
            job.check_cancelled()?;
            if is_run && start.elapsed() > job.limits.run_time {
                return Ok(Turn { manifest, claim: None });
            }
            if !is_run && start.elapsed() > job.limits.compile_time {
                return Code::CompileTimeout.fail(format!(
                    "waited {} ms for another request to build {}",
                    job.limits.compile_time.as_millis(),
                    key.subject
                ));
            }
            if start.elapsed() > QUIET_WAIT && !has_told {
                job.tell(ProgressEvent::Waiting, &key.subject);
                has_told = true;
            }
            std::thread::sleep(pause);
            pause = next_pause(pause, start.elapsed());
        }
    }

    fn open_scratch(&self) -> io::Result<()> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("cosmo-eval-").permissions(fs::Permissions::from_mode(0o700));
        let folder = builder.tempdir()?;
        let root = Root::new(folder.path().to_owned());
        let _ = self.scratch.set((folder, root));
        Ok(())
    }

    pub(super) fn account(&self, added: u64) {
        let max = self.max_bytes();
        let now = seconds_now();
        let (mut is_full, mut is_due) = (false, false);
        let _ = self.root.update_usage(|usage| {
            usage.bytes = usage.bytes.saturating_add(added);
            // A cache that has never been counted may be over its size.
            is_full = usage.bytes > max || usage.counted_at == 0;
            is_due = now.abs_diff(usage.counted_at) > SWEEP_SECONDS;
            if is_full || is_due {
                // Others need not start a walk of their own meanwhile.
                *usage = Usage { bytes: 0, counted_at: now };
            }
        });
        if is_full {
            upkeep::prune(&self.root, max);
        } else if is_due {
            self.sweeper.start(self.root.clone(), max);
        }
    }
}

impl Claim {
    pub fn in_root(root: &Root, bucket: Bucket, id: &str) -> io::Result<Option<Claim>> {
        let manifest = root.manifest(bucket, id);
        // A new shard is missing, and `cache clean` may remove it again at once.
        for _ in 0..100 {
            match Self::try_new(&manifest) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) if error.kind() == ErrorKind::NotADirectory && root.path().is_dir() => {}
                outcome => return outcome,
            }
            match root.create(&root.shard(bucket, id)) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) => {}
                outcome => outcome?,
            }
        }
        root.create(&root.shard(bucket, id))?;
        Self::try_new(&manifest)
    }

    pub fn try_new(manifest: &Path) -> io::Result<Option<Claim>> {
        let lock = Lock::manifest(manifest)?;
        Ok(lock.map(|lock| Claim { lock, manifest: manifest.to_owned() }))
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
pub(super) fn publish(claim: &Claim, record: &Record, digests: &Digests) -> io::Result<u64> {
    let mut others = Vec::new();
    if claim.lock.0.metadata()?.len() > 0 {
        others = manifest::retire(&claim.lock, &claim.manifest, Some(record), digests)?.0;
    }
    let line = manifest::append(&claim.lock, record)?;
    if !record.files.is_empty() {
        let listed: Vec<_> =
            others.iter().chain([record]).map(|build| build.name.as_str()).collect();
        upkeep::sweep_key(&claim.manifest, &listed);
    }
    let sizes = record.files.iter().map(|file| file.stamp.size).chain([line]);
    Ok(sizes.map(upkeep::on_disk).sum())
}

fn is_read_only(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied)
}

/// A run, or a copy of a few files, is no build to a person who waits.
fn announce(job: &Job<'_>, event: ProgressEvent, key: &Key) {
    if !matches!(key.bucket, super::Bucket::Results | super::Bucket::Headers) {
        job.tell(event, &key.subject);
    }
}

/// A long wait looks less often, or many waiters on a slow machine would starve the builder.
fn next_pause(last: Duration, waited: Duration) -> Duration {
    (last * 2).min((waited / 32).clamp(TICK, LONGEST_PAUSE))
}
