//! Linux with glibc, on x86-64 and aarch64.

mod helper;
mod sandbox;
mod spawn;

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use rustix::fs::MemfdFlags;
use rustix::process::Pid;
use rustix::time::ClockId;

pub use self::helper::loader_main;
pub use self::sandbox::sandbox_rules;
pub use self::spawn::{can_spawn, spawn};
use super::Platform;
use super::posix::fd;
use super::preload::Preloaded;
use super::shared::DESCRIPTOR_FOLDER;
use crate::util::paths::is_program;
use crate::util::text::words;

pub const NAME: &str = "linux";

/// Whether Clang's objects are in the one format that we can merge.
pub const HAS_ELF_OBJECTS: bool = true;

/// The one variable that every child gets, because it may not start without it.
pub const LIBRARY_PATH_VARIABLE: &str = "LD_LIBRARY_PATH";

/// The variable that would put the host's own libraries into a child.
pub const PRELOAD_VARIABLE: &str = "LD_PRELOAD";

/// Where a user's caches are, below their home.
pub const CACHES_IN_HOME: &str = ".cache";

/// The command that prints where the system's headers are, if Clang does not know.
pub const SDK_QUERY: Option<&[&str]> = None;

/// The driver's options for the C++ that comes with cosmo-eval, which only runs on this machine.
pub const OWN_CODE_OPTIONS: &[&str] = &["-std=c++17"];

/// The clock that gives files their times.
pub const FILE_CLOCK: ClockId = ClockId::RealtimeCoarse;

/// How a program starts that is no script.
pub const PROGRAM_STARTS: &[[u8; 4]] = &[object::elf::ELFMAG];

/// What `-lNAME` looks for, in order.
pub const LIBRARY_ENDINGS: &[&str] = &["so", "a"];

/// The driver's options that make `module-maps/runtime/main.cpp` start a program.
pub const START_AT_OUR_MAIN: &[&str] = &["-Xlinker", "--wrap=main"];

/// The files of the runtime, each in the loader's order.
pub const LIBSTDCXX: &[&str] = &["libstdc++.so.6"];
pub const LIBCXX: &[&str] = &["libc++.so.1", "libc++abi.so.1"];
pub const SYSTEM_RUNTIME: &[&str] =
    &["libm.so.6", "libgcc_s.so.1", "libpthread.so.0", "libc.so.6", LOADER];

const LOADER: &str =
    if cfg!(target_arch = "x86_64") { "ld-linux-x86-64.so.2" } else { "ld-linux-aarch64.so.1" };

/// Folders that belong to the system whichever compiler is used.
pub const SYSTEM_FOLDERS: &[&str] = &[
    "/bin",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/share/locale",
    "/usr/share/zoneinfo",
];

/// Whether the parts of a triple that follow its processor name this system.
pub fn is_this_system(parts: &[&str]) -> bool {
    matches!(parts, [.., "linux", "gnu"] | [.., "linux"])
}

/// False where `/proc` is not mounted.
pub fn can_open_descriptors() -> bool {
    Path::new(DESCRIPTOR_FOLDER).is_dir()
}

/// False for an old kernel.
pub fn has_files_in_memory() -> bool {
    static IS_IN_KERNEL: LazyLock<bool> = LazyLock::new(|| {
        let refusal = file_in_memory().err().and_then(|error| error.raw_os_error());
        !matches!(refusal, Some(libc::ENOSYS | libc::EPERM | libc::EACCES))
    });
    Platform::current() == Platform::Linux && *IS_IN_KERNEL
}

/// It can be loaded even where every folder is mounted `noexec`.
pub fn file_in_memory() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("cosmo-eval", MemfdFlags::CLOEXEC)?.into())
}

pub fn library_to_preload(library: Preloaded) -> io::Result<&'static File> {
    static FILES: [OnceLock<File>; 2] = [const { OnceLock::new() }; 2];
    let bytes: &[u8] = match library {
        Preloaded::IntoClang => include_bytes!(concat!(env!("OUT_DIR"), "/clang_shim.so")),
        Preloaded::IntoProvider => include_bytes!(concat!(env!("OUT_DIR"), "/provider_shim.so")),
    };
    let cell = &FILES[library as usize];
    if let Some(file) = cell.get() {
        return Ok(file);
    }
    let file = fd::memory_file(bytes)?;
    Ok(cell.get_or_init(|| file))
}

/// The driver's options that link every member of an archive.
pub fn whole_archive(archive: &str) -> Vec<String> {
    words(&["-Xlinker", "--whole-archive", archive, "-Xlinker", "--no-whole-archive"])
}

pub fn libclang_names(major: u32) -> Vec<String> {
    let own = [format!("-{major}.so.1"), format!(".so.{major}"), format!(".so.{major}.1")];
    // The library's own version has been 13 since that release.
    let endings = own.into_iter().chain(words(&[".so.13", ".so.1", ".so"]));
    endings.map(|ending| format!("libclang{ending}")).collect()
}

pub fn libclang_remedy(major: u32) -> String {
    format!("install libclang1-{major} on Debian or Ubuntu, or libclang13 from conda-forge")
}

/// The program that is running, by a path that leads to it even after its file is replaced.
pub fn own_program() -> PathBuf {
    if !can_open_descriptors() {
        // SAFETY: the kernel leaves every process the string that it was started by.
        let name = unsafe { CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as *const _) };
        return std::path::absolute(OsStr::from_bytes(name.to_bytes())).unwrap_or_default();
    }
    let named = std::env::current_exe().ok().filter(|path| is_program(path));
    named.unwrap_or_else(|| format!("/proc/{}/exe", std::process::id()).into())
}

/// The memory that a process holds, apart from mapped files.
pub fn own_bytes(pid: Pid) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", pid.as_raw_pid())).ok()?;
    let kilobytes = status.split_once("RssAnon:")?.1.split_whitespace().next()?;
    Some(kilobytes.parse::<u64>().ok()? << 10)
}

/// The allocator keeps what each thread of a busy spell freed, until it is asked to let go.
pub fn release_free_memory() {
    // SAFETY: this only returns pages that the allocator holds free.
    unsafe { libc::malloc_trim(0) };
}
