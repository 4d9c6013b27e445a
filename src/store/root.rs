//! The cache folder: its layout, who may own it, and the running count of its size.
//!
//! ```text
//! CACHEDIR.TAG
//! cosmo-eval.usage                 bytes in use, and when they were last counted
//! cosmo-eval.stats                 the counters of `cosmo-eval stats`
//! layers-v1/3f/3fa9….manifest      one key's builds
//! layers-v1/3f/3fa9….8c01d2e4…/    one build's files
//! ```

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt as _, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use fs4::FileExt;

use super::key::Bucket;
use super::lock::{Lock, remove_unless_regular};
use super::manifest;
use super::totals::TOTALS_FILE;
use crate::platform::{Inherited, Platform, host};
use crate::wire::{Code, Failure, Fallible};

#[derive(Clone, Debug)]
pub struct Root(PathBuf);

/// An estimate that spares each publication a walk of the cache.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub bytes: u64,
    /// When the cache was last walked, in seconds since 1970.
    pub counted_at: u64,
}

pub const USAGE_FILE: &str = "cosmo-eval.usage";
const TAG_FILE: &str = "CACHEDIR.TAG";
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n\
                   # cosmo-eval can rebuild everything here.\n";

impl Root {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn shard(&self, bucket: Bucket, id: &str) -> PathBuf {
        self.0.join(bucket.folder()).join(&id[..2])
    }

    pub fn manifest(&self, bucket: Bucket, id: &str) -> PathBuf {
        self.shard(bucket, id).join(id).with_extension(manifest::EXTENSION)
    }

    /// Whether `path` is inside a bucket, by its real name or its movable one. The folder may hold other things too.
    pub fn owns(&self, path: &Path) -> bool {
        let rest =
            path.strip_prefix(&self.0).or_else(|_| path.strip_prefix(Inherited::Cache.path()));
        let first = rest.ok().and_then(|rest| rest.iter().next());
        first.and_then(|name| name.to_str()).is_some_and(Bucket::is_folder)
    }

    /// The name by which Clang knows a file in a bucket, wherever the cache is. Any other path stays
    /// as it is, and so does every path on the portable platform.
    pub fn movable(&self, path: &str) -> String {
        match Path::new(path).strip_prefix(&self.0) {
            Ok(rest) if self.owns(path.as_ref()) && Platform::current() == Platform::Linux => {
                format!("{}/{}", Inherited::Cache.path(), rest.display())
            }
            _ => path.to_owned(),
        }
    }

    /// Undoes [`movable`](Self::movable), or gives `None` for a path that is not one.
    pub fn real(&self, path: &str) -> Option<PathBuf> {
        Some(self.0.join(Path::new(path).strip_prefix(Inherited::Cache.path()).ok()?))
    }

    /// Refuses a folder in which someone else could plant code for us to run.
    pub fn check_private(&self) -> Fallible<()> {
        let buckets = Bucket::ALL.iter().map(|bucket| self.0.join(bucket.folder()));
        for folder in std::iter::once(self.0.clone()).chain(buckets) {
            let Ok(found) = folder.metadata() else { continue };
            let fault = if host::belongs_to_another_user(&found) {
                "belongs to another user"
            } else if host::is_writable_by_others(&found) {
                "is writable by other users"
            } else {
                continue;
            };
            let message = format!("the cache folder {} {fault}", folder.display());
            let hint = "use a folder of your own with mode 700, or set COSMO_EVAL_CACHE_DIR";
            return Err(Code::CacheUnavailable.error(message).hint(hint).into());
        }
        Ok(())
    }

    /// Makes a shard and the folders above it.
    pub fn create(&self, shard: &Path) -> io::Result<()> {
        let mut folders = DirBuilder::new();
        folders.recursive(true).mode(0o700).create(&self.0)?;
        // The tag makes backups skip a folder, so a folder with anyone else's files gets none.
        let ours =
            |name: &str| [USAGE_FILE, TOTALS_FILE].contains(&name) || Bucket::is_folder(name);
        if !self.0.join(TAG_FILE).exists()
            && fs::read_dir(&self.0)?.flatten().all(|at| ours(&at.file_name().to_string_lossy()))
        {
            fs::write(self.0.join(TAG_FILE), TAG)?;
        }
        for folder in shard.ancestors().take(2) {
            if folder.symlink_metadata().is_ok() && !folder.is_dir() {
                fs::remove_file(folder)?;
            }
        }
        folders.create(shard)
    }

    /// Changes the count under its lock, and returns the new one.
    pub fn update_usage(&self, change: impl FnOnce(&mut Usage)) -> io::Result<Usage> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).truncate(false).mode(0o600);
        let path = self.0.join(USAGE_FILE);
        remove_unless_regular(&path);
        let file: File = options.open(path)?;
        FileExt::lock(&file)?;
        let lock = Lock(file);
        let mut bytes = [0; 16];
        lock.0.read_at(&mut bytes, 0)?;
        let packed = u128::from_le_bytes(bytes);
        let mut usage = Usage { bytes: packed as u64, counted_at: (packed >> 64) as u64 };
        change(&mut usage);
        let packed = u128::from(usage.bytes) | u128::from(usage.counted_at) << 64;
        lock.0.write_all_at(&packed.to_le_bytes(), 0)?;
        Ok(usage)
    }
}

pub fn seconds_now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs())
}

/// The error for any failure to use the cache at `path`.
pub fn unavailable(path: &Path, cause: impl std::fmt::Display) -> Failure {
    let message = format!("cannot use the cache at {}: {cause}", path.display());
    let hint = "free some space or fix its permissions, or set COSMO_EVAL_CACHE_DIR";
    Code::CacheUnavailable.error(message).hint(hint).into()
}
