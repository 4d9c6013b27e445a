//! Kernel locks on manifests and entry folders.
//!
//! A lock dies with its holder, so a killed builder blocks no one. Locks are released explicitly:
//! closing is not enough while a child of the host holds a copy of the descriptor.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use fs4::{FileExt, TryLockError};

pub struct Lock(pub File);

impl Lock {
    /// The right to change a manifest, which is created if need be. `None` if another holds it.
    pub fn manifest(path: &Path) -> io::Result<Option<Lock>> {
        remove_unless_regular(path);
        let mut options = OpenOptions::new();
        let file = options.read(true).append(true).create(true).mode(0o600).open(path)?;
        Self::take(file, path, FileExt::try_lock)
    }

    /// Keeps an entry's folder from being deleted. `None` if it is being deleted now.
    pub fn lease(folder: &Path) -> io::Result<Option<Lock>> {
        Self::take(open_folder(folder)?, folder, FileExt::try_lock_shared)
    }

    /// The right to delete an entry's folder. `None` if it is in use.
    pub fn for_deletion(folder: &Path) -> io::Result<Option<Lock>> {
        Self::take(open_folder(folder)?, folder, FileExt::try_lock)
    }

    fn take(
        file: File,
        path: &Path,
        try_lock: fn(&File) -> Result<(), TryLockError>,
    ) -> io::Result<Option<Lock>> {
        match try_lock(&file) {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // The last holder may have deleted the file between our opening and our locking it.
        let lock = Lock(file);
        let held = lock.0.metadata()?.ino();
        Ok(path.metadata().is_ok_and(|named| named.ino() == held).then_some(lock))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = FileExt::unlock(&self.0);
    }
}

/// Clears a name that is ours of whatever else has taken it.
pub fn remove_unless_regular(path: &Path) {
    let _ = match path.symlink_metadata() {
        Ok(found) if found.is_dir() => std::fs::remove_dir_all(path),
        Ok(found) if !found.is_file() => std::fs::remove_file(path),
        _ => Ok(()),
    };
}

/// The dot makes this fail for anything but a folder, where opening a pipe would wait.
fn open_folder(folder: &Path) -> io::Result<File> {
    File::open(folder.join("."))
}

#[cfg(test)]
mod tests {
    use super::Lock;

    #[test]
    fn a_dropped_lock_is_free_while_a_copy_of_its_descriptor_lives() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("manifest");
        let lock = Lock::manifest(&path).unwrap().unwrap();
        let _as_a_forked_child_has_it = lock.0.try_clone().unwrap();
        assert!(Lock::manifest(&path).unwrap().is_none());
        drop(lock);
        assert!(Lock::manifest(&path).unwrap().is_some());
    }
}
