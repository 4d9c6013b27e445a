//! Shared objects in memory, and the order in which one call loads them.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::platform::posix::fd;
use crate::platform::shared::FIRST_IMAGE_FD;
use crate::platform::{Linker, elf, os};

/// A copy of a shared object, which nothing on disk can change any more.
pub struct Image {
    pub(super) file: File,
    /// The size of its variables. The kernel's limit does not stop the loader from mapping them.
    pub static_bytes: u64,
    /// Where the kernel has no files in memory, it is one that the sandbox's rules apply to.
    pub is_on_disk: bool,
    /// The names of the libraries that the loader must find for it.
    needed: Vec<String>,
}

pub enum Part {
    Image(Arc<Image>),
    OnDisk(PathBuf),
}

/// The libraries of one call, in the order in which names resolve.
pub struct LoadOrder {
    names: Vec<String>,
}

/// The name that `build.rs` gives `native/provider_shim.c`.
const SHIM: &str = "cosmo-eval-provider_shim";

/// It has been empty since glibc 2.34, so only code that was linked against an older one needs it.
const THREADS: &str = "libpthread.so.0";

impl Image {
    /// The most that one call can have. The root and the sandbox's rules travel with them.
    pub const MAX_PER_CALL: usize = fd::MAX_PASSED - 2;

    pub fn new(bytes: &[u8]) -> io::Result<Self> {
        Ok(Self {
            file: fd::memory_file(bytes)?,
            static_bytes: elf::static_bytes(bytes),
            is_on_disk: !os::has_files_in_memory(),
            needed: elf::needed_libraries(bytes),
        })
    }

    /// Whether it needs a library that the helper has not loaded already.
    pub fn needs_more_than(&self, linker: &Linker) -> bool {
        let is_loaded =
            |name: &String| name != THREADS && linker.runtime().any(|it| it.ends_with(name));
        !self.needed.iter().all(is_loaded)
    }

    pub fn bytes(&self) -> Vec<u8> {
        fd::contents(&self.file, u64::MAX).unwrap_or_default()
    }
}

impl LoadOrder {
    pub fn new(parts: &[Part], linker: &Linker) -> Self {
        let mut names = Vec::new();
        let mut descriptor = FIRST_IMAGE_FD;
        for part in parts {
            names.push(match part {
                Part::Image(_) => {
                    descriptor += 1;
                    fd::path(descriptor)
                }
                Part::OnDisk(path) => path.to_string_lossy().into_owned(),
            });
        }
        names.push(SHIM.to_owned());
        names.extend(linker.cxx_runtime.iter().map(|path| path.to_string_lossy().into_owned()));
        // The helper has these loaded already, and a bare name finds them without a search.
        let system = linker.system_runtime.iter().filter_map(|path| path.file_name()?.to_str());
        names.extend(system.filter(|name| *name != THREADS).map(str::to_owned));
        Self { names }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The shared object that loads them all. It is a call's first image.
    pub fn root(&self) -> io::Result<Vec<u8>> {
        elf::root(&self.names).map_err(io::Error::other)
    }
}
