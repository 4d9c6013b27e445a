//! macOS, which has only the portable platform. `linux/mod.rs` says what each name means.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::path::{Path, PathBuf};

use object::macho;
use rustix::process::Pid;
use rustix::time::ClockId;

use super::posix::launch::Launch;
use super::posix::process::Child;
use super::preload::Preloaded;
use crate::util::text::words;

pub const NAME: &str = "macos";
pub const HAS_ELF_OBJECTS: bool = false;
pub const LIBRARY_PATH_VARIABLE: &str = "DYLD_LIBRARY_PATH";
pub const PRELOAD_VARIABLE: &str = "DYLD_INSERT_LIBRARIES";
pub const CACHES_IN_HOME: &str = "Library/Caches";
pub const SDK_QUERY: Option<&[&str]> = Some(&["/usr/bin/xcrun", "--show-sdk-path"]);
/// Older systems lack `std::to_chars` for floating types.
pub const OWN_CODE_OPTIONS: &[&str] = &["-std=c++17", "-mmacosx-version-min=13.3"];
pub const FILE_CLOCK: ClockId = ClockId::Realtime;
pub const PROGRAM_STARTS: &[[u8; 4]] =
    &[macho::MH_MAGIC_64.to_le_bytes(), macho::FAT_MAGIC.to_be_bytes()];
pub const LIBRARY_ENDINGS: &[&str] = &["tbd", "dylib", "a"];

/// Apple's linker wraps nothing, but the loader calls any entry point as it would `main`.
pub const START_AT_OUR_MAIN: &[&str] = &["-Xlinker", "-e", "-Xlinker", "___wrap_main"];

/// The runtime is in the loader's shared cache, and has no files.
pub const LIBSTDCXX: &[&str] = &[];
pub const LIBCXX: &[&str] = &[];
pub const SYSTEM_RUNTIME: &[&str] = &[];

pub const SYSTEM_FOLDERS: &[&str] =
    &["/Applications/Xcode.app", "/Library/Developer", "/System", "/bin", "/usr/bin", "/usr/lib"];

pub fn is_this_system(parts: &[&str]) -> bool {
    matches!(parts, ["apple", name] if name.starts_with("macos") || name.starts_with("darwin"))
}

pub fn whole_archive(archive: &str) -> Vec<String> {
    words(&["-Xlinker", "-force_load", "-Xlinker", archive])
}

/// The `clang-sys` crate loads it by no other name.
pub fn libclang_names(_major: u32) -> Vec<String> {
    words(&["libclang.dylib"])
}

pub fn libclang_remedy(_major: u32) -> String {
    "use the Clang of Xcode, of its command line tools, or of Homebrew's llvm; with conda, install libclang".to_owned()
}

pub fn own_program() -> PathBuf {
    std::env::current_exe().unwrap_or_default()
}

pub fn own_bytes(pid: Pid) -> Option<u64> {
    // SAFETY: all zeros is a valid record, and the kernel fills in one of the version that is asked for.
    unsafe {
        let mut usage: libc::rusage_info_v2 = std::mem::zeroed();
        let outcome =
            libc::proc_pid_rusage(pid.as_raw_pid(), libc::RUSAGE_INFO_V2, (&raw mut usage).cast());
        (outcome == 0).then_some(usage.ri_phys_footprint)
    }
}

// The rest is what macOS lacks.

pub fn can_open_descriptors() -> bool {
    false
}

pub fn can_spawn() -> bool {
    false
}

pub fn spawn(_: &Launch, _: &[(RawFd, BorrowedFd<'_>)]) -> io::Result<Box<dyn Child>> {
    Err(ErrorKind::Unsupported.into())
}

pub fn library_to_preload(_: Preloaded) -> io::Result<&'static File> {
    Err(ErrorKind::Unsupported.into())
}

pub fn has_files_in_memory() -> bool {
    false
}

pub fn file_in_memory() -> io::Result<File> {
    Err(ErrorKind::Unsupported.into())
}

pub fn sandbox_rules(_readable: &[&Path]) -> io::Result<Option<OwnedFd>> {
    Ok(None)
}

pub fn loader_main() {}

pub fn release_free_memory() {}
