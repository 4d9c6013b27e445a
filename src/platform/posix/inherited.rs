//! The files that a child is handed, and the paths by which it opens them.
//!
//! On Linux an inherited file is a descriptor, which has a path under `/proc`. On the portable
//! platform its path is a placeholder, which a command replaces by a real file's path.

use std::fs::{self, File};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use tempfile::TempDir;

use super::fd;
use crate::platform::Platform;
use crate::platform::shared::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inherited {
    Stdin,
    Stdout,
    Stderr,
    Source,
    Preamble,
    OwnHeader,
    /// An output that cannot go to stdout.
    Product,
    /// Where Clang lists the files that it has read.
    FilesRead,
    /// A folder for the child's own files.
    Scratch,
    /// The cache's folder, so that a module names the files below it the same wherever that is.
    Cache,
}

/// The real files that stand for one child's inherited files, on the portable platform.
#[derive(Default)]
pub struct InheritedFiles {
    folder: Option<TempDir>,
    /// Each that the child writes, and the file that it stands for.
    outputs: Vec<(PathBuf, File)>,
}

const PLACEHOLDER_FOLDER: &str = "/cosmo-eval-ports/";

/// How the name of each real file starts.
const FILE_PREFIX: &str = "cosmo-eval-port-";

impl Inherited {
    /// The path by which a command names it.
    pub fn path(self) -> String {
        match Platform::current() {
            Platform::Linux => fd::path(self.descriptor()),
            Platform::Portable => format!("{PLACEHOLDER_FOLDER}{}", self.descriptor()),
        }
    }

    /// Whether a path in a child's message is that of an inherited file, and no file of the user's.
    pub fn is_path(path: &str) -> bool {
        match Platform::current() {
            Platform::Linux => path.starts_with(DESCRIPTOR_FOLDER),
            Platform::Portable => {
                path.rsplit('/').next().is_some_and(|it| it.starts_with(FILE_PREFIX))
            }
        }
    }

    pub(super) fn is_standard_stream(self) -> bool {
        matches!(self, Self::Stdin | Self::Stdout | Self::Stderr)
    }

    pub(super) fn descriptor(self) -> RawFd {
        match self {
            Self::Stdin => libc::STDIN_FILENO,
            Self::Stdout => libc::STDOUT_FILENO,
            Self::Stderr => libc::STDERR_FILENO,
            Self::Source => SOURCE_FD,
            Self::Preamble => PREAMBLE_FD,
            Self::OwnHeader => OWN_HEADER_FD,
            Self::Product => PRODUCT_FD,
            Self::FilesRead => FILES_READ_FD,
            Self::Scratch => SCRATCH_FD,
            Self::Cache => CACHE_FD,
        }
    }
}

impl InheritedFiles {
    /// Returns the path of a copy of `file`.
    pub(super) fn add(&mut self, inherited: Inherited, file: &File) -> io::Result<PathBuf> {
        let folder = match self.folder.take() {
            Some(folder) => folder,
            None => tempfile::Builder::new().prefix("cosmo-eval-").tempdir()?,
        };
        let name = format!("{FILE_PREFIX}{}", inherited.descriptor());
        let path = self.folder.insert(folder).path().join(name);
        fs::write(&path, fd::contents(file, u64::MAX)?)?;
        if matches!(inherited, Inherited::Product | Inherited::FilesRead) {
            self.outputs.push((path.clone(), file.try_clone()?));
        }
        Ok(path)
    }

    /// Copies back what the child wrote. Clang deletes an output that it cannot finish.
    pub(super) fn collect(&self) -> io::Result<()> {
        for (path, file) in self.outputs.iter().filter(|(path, _)| path.exists()) {
            file.write_all_at(&fs::read(path)?, 0)?;
        }
        Ok(())
    }
}
