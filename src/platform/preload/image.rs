//! A provider's image in memory: a shared object for the loader, or an executable.

use std::fs::File;
use std::io;

use crate::platform::posix::fd;
use crate::platform::{elf, os};

/// A copy that nothing on disk can change any more.
pub struct Image {
    pub(super) file: File,
    /// The size of its variables. The kernel's limit does not stop them from being mapped.
    pub static_bytes: u64,
    /// Where the kernel has no files in memory, it is one that the sandbox's rules apply to.
    pub is_on_disk: bool,
    /// False for an executable that is linked statically, into which nothing can be preloaded.
    pub is_dynamic_program: bool,
}

impl Image {
    pub fn new(bytes: &[u8]) -> io::Result<Self> {
        Ok(Self {
            file: fd::memory_file(bytes)?,
            static_bytes: elf::static_bytes(bytes),
            is_on_disk: !os::has_files_in_memory(),
            is_dynamic_program: elf::is_dynamic_program(bytes),
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        fd::contents(&self.file, u64::MAX).unwrap_or_default()
    }
}
