//! What a call may read, and which of that a path leads to. Signal handlers use this, so only
//! [`Declared::install`] allocates.

use std::ffi::{CStr, CString, OsStr};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libc::*;

use super::filter::trusted;
use crate::platform::preload::protocol::CallRequest;
use crate::platform::shared::DESCRIPTOR_FOLDER;

#[derive(Default)]
pub struct Declared {
    /// The device and inode of each file.
    files: Vec<(u64, u64)>,
    folders: Vec<PathBuf>,
    /// The real path of each unsaved file, and its copy.
    unsaved: Vec<(PathBuf, CString)>,
    /// Those of them that are not on disk.
    new_files: Vec<PathBuf>,
}

/// A path on the stack, with a NUL after it.
pub struct PathBuffer {
    bytes: [u8; PATH_MAX as usize],
    length: usize,
}

static DECLARED: OnceLock<Declared> = OnceLock::new();

impl Declared {
    pub fn install(request: &CallRequest) -> io::Result<()> {
        let terminated = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let mut declared = Self { folders: request.readable_folders.clone(), ..Self::default() };
        for file in &request.readable_files {
            let found = examine(AT_FDCWD as usize, &terminated(file)?, 0);
            declared.files.extend(found.map(|found| (found.st_dev, found.st_ino)));
        }
        for file in &request.unsaved {
            declared.unsaved.push((file.real_path.clone(), terminated(&file.copy)?));
            if file.is_new {
                declared.new_files.push(file.real_path.clone());
            }
        }
        let _ = DECLARED.set(declared);
        Ok(())
    }

    pub fn get() -> &'static Self {
        static NOTHING: OnceLock<Declared> = OnceLock::new();
        DECLARED.get().unwrap_or_else(|| NOTHING.get_or_init(Self::default))
    }

    pub fn has_file(&self, found: &stat) -> bool {
        self.files.contains(&(found.st_dev, found.st_ino))
    }

    /// `path` starts at the descriptor `start`, here and below.
    pub fn has_in_folder(&self, start: usize, path: &CStr) -> bool {
        let is_inside =
            |real: PathBuffer| self.folders.iter().any(|it| real.as_path().starts_with(it));
        !self.folders.is_empty() && PathBuffer::real(start, path).is_some_and(is_inside)
    }

    /// The copy that stands for the file, if it is unsaved.
    pub fn copy_of(&self, start: usize, path: &CStr) -> Option<&CStr> {
        self.unsaved.first()?;
        let real = PathBuffer::real(start, path)?;
        self.unsaved.iter().find(|(file, _)| file == real.as_path()).map(|(_, copy)| &**copy)
    }

    /// Whether it is a folder whose listing on disk lacks the way to an unsaved file.
    pub fn hides_new_file(&self, start: usize, path: &CStr) -> bool {
        let is_above =
            |real: PathBuffer| self.new_files.iter().any(|it| it.starts_with(real.as_path()));
        !self.new_files.is_empty() && PathBuffer::real(start, path).is_some_and(is_above)
    }
}

impl PathBuffer {
    /// The path that a descriptor was opened by.
    pub fn of_descriptor(descriptor: usize) -> Option<Self> {
        let mut link = [0; 32];
        write!(&mut link[..31], "{DESCRIPTOR_FOLDER}{}", descriptor as c_int).ok()?;
        let mut path = Self::empty();
        let room = path.bytes.len() - 1;
        let arguments = [0, link.as_ptr() as usize, path.bytes.as_mut_ptr() as usize, room, 0];
        path.length = usize::try_from(trusted(SYS_readlinkat, arguments)).ok()?;
        Some(path)
    }

    pub fn as_path(&self) -> &Path {
        OsStr::from_bytes(&self.bytes[..self.length]).as_ref()
    }

    /// The path without links or `..`. The end of it need not exist.
    fn real(start: usize, path: &CStr) -> Option<Self> {
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        for existing in path.ancestors() {
            let mut name = Self::empty();
            name.push(if existing.as_os_str().is_empty() {
                b"."
            } else {
                existing.as_os_str().as_bytes()
            })?;
            let flags = (O_PATH | O_CLOEXEC) as usize;
            let opened = trusted(SYS_openat, [start, name.bytes.as_ptr() as usize, flags, 0, 0]);
            let Ok(descriptor) = usize::try_from(opened) else { continue };
            let real = Self::of_descriptor(descriptor);
            trusted(SYS_close, [descriptor, 0, 0, 0, 0]);
            let mut real = real?;
            for part in path.strip_prefix(existing).ok()? {
                real.push(b"/")?;
                real.push(part.as_bytes())?;
            }
            return Some(real);
        }
        None
    }

    fn empty() -> Self {
        Self { bytes: [0; PATH_MAX as usize], length: 0 }
    }

    fn push(&mut self, more: &[u8]) -> Option<()> {
        let end = Some(self.length + more.len()).filter(|end| *end < self.bytes.len())?;
        self.bytes[self.length..end].copy_from_slice(more);
        self.length = end;
        Some(())
    }
}

pub fn examine(start: usize, path: &CStr, flags: c_int) -> Option<stat> {
    // SAFETY: all zeros is a valid `stat`.
    let mut found: stat = unsafe { std::mem::zeroed() };
    let arguments = [start, path.as_ptr() as usize, &raw mut found as usize, flags as usize, 0];
    (trusted(SYS_newfstatat, arguments) == 0).then_some(found)
}
