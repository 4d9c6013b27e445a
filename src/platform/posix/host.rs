//! Facts about this machine and this process, and small settings of the process.

use std::ffi::{CStr, OsStr};
use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};
use rustix::time::clock_gettime;

use crate::platform::files::nanos;
use crate::platform::os;
pub use crate::platform::os::{
    CACHES_IN_HOME, LIBRARY_PATH_VARIABLE, NAME, OWN_CODE_OPTIONS, PRELOAD_VARIABLE, SDK_QUERY,
    libclang_remedy, own_program, release_free_memory,
};
use crate::platform::shared::COARSE_TICK_NANOS;

/// Where the driver looks for the linker, whatever the host's `PATH` is.
pub const STANDARD_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// What the sandbox is made of, and how to get that.
pub const SANDBOX_PARTS: [&str; 2] = ["Landlock", "seccomp"];
pub const SANDBOX_REMEDY: &str = "use Linux 5.13 or later with Landlock enabled";

/// How the names of Clang's own shared libraries start.
const CLANGS_LIBRARIES: &[&str] = &["libclang-cpp.", "libLLVM.", "libLLVM-"];

/// What a triple may call this machine's processor.
const PROCESSOR_NAMES: [&str; 2] =
    if cfg!(target_arch = "x86_64") { ["x86_64", "amd64"] } else { ["aarch64", "arm64"] };

/// Whether code for `triple` can be run here.
pub fn can_run(triple: &str) -> bool {
    let parts: Vec<_> = triple.split('-').collect();
    PROCESSOR_NAMES.contains(&parts[0]) && os::is_this_system(&parts[1..])
}

pub fn is_system_path(path: &Path) -> bool {
    os::SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// The libclang that is installed with the Clang at `program`.
pub fn libclang_beside(program: &Path, major: u32) -> Option<PathBuf> {
    let folders = library_folders(program);
    let in_each = |name: String| folders.iter().map(|it| it.join(&name)).find(|it| it.is_file());
    os::libclang_names(major).into_iter().find_map(in_each)
}

/// The shared libraries that hold most of the Clang at `program`, if it is not all in one file.
pub fn clangs_libraries(program: &Path) -> io::Result<Vec<PathBuf>> {
    let is_clangs = |file: &DirEntry| {
        CLANGS_LIBRARIES
            .iter()
            .any(|start| file.file_name().as_bytes().starts_with(start.as_bytes()))
    };
    let mut libraries = Vec::new();
    for folder in library_folders(program).iter().filter(|folder| folder.is_dir()) {
        for file in fs::read_dir(folder)? {
            libraries.extend(Some(file?).filter(is_clangs).map(|file| file.path()));
        }
    }
    libraries.retain(|path| path.is_file());
    Ok(libraries)
}

fn library_folders(program: &Path) -> Vec<PathBuf> {
    let real = program.canonicalize().unwrap_or_default();
    let prefix = real.ancestors().nth(2);
    prefix.iter().flat_map(|prefix| ["lib", "lib64"].map(|name| prefix.join(name))).collect()
}

/// False for a script.
pub fn is_native_program(path: &Path) -> bool {
    let mut magic = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut magic));
    read.is_ok() && os::PROGRAM_STARTS.contains(&magic)
}

/// Whether a failure to start a program means that there is none at that path.
pub fn is_no_program(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EACCES | libc::ENOEXEC))
}

/// A reading of the clock that gives files their times.
#[derive(Clone, Copy)]
pub struct FileClock(i64);

impl FileClock {
    pub fn now() -> Self {
        let now = clock_gettime(os::FILE_CLOCK);
        Self(nanos(now.tv_sec, now.tv_nsec))
    }

    /// Whether a write from then on would give a file a later time than `time`.
    pub fn has_passed(self, time: i64) -> bool {
        // A whole number of seconds suggests a file system that keeps no finer time.
        let tick = if time % nanos(1, 0) == 0 { COARSE_TICK_NANOS.into() } else { 1 };
        self.0 >= time + tick
    }
}

/// Sets a file's times to now, if that is allowed.
pub fn touch(path: &Path) {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let times = Timestamps { last_access: now, last_modification: now };
    let _ = rustix::fs::utimensat(CWD, path, &times, AtFlags::empty());
}

pub fn belongs_to_another_user(file: &Metadata) -> bool {
    file.uid() != rustix::process::geteuid().as_raw() && file.uid() != 0
}

pub fn is_writable_by_others(file: &Metadata) -> bool {
    // Where each user has a group of their own, folders are group-writable by default.
    let is_own_group = file.gid() == rustix::process::geteuid().as_raw()
        && file.gid() == rustix::process::getegid().as_raw();
    file.mode() & 0o002 != 0 || (file.mode() & 0o020 != 0 && !is_own_group)
}

/// The shared library or program that this code is in.
pub fn own_library() -> Option<PathBuf> {
    // SAFETY: `dladdr` fills in `found`, whose name lives as long as this code is loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(own_library as *const _, &mut found) == 0 || found.dli_fname.is_null() {
            return None;
        }
        let name = CStr::from_ptr(found.dli_fname);
        Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().ok()
    }
}

/// For a command, not a library: a closed pipe then ends it quietly.
pub fn end_on_closed_pipe() {
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

/// For a thread of our own: its writes to a closed connection then fail, and do not end the host.
#[cfg(feature = "remote")]
pub fn survive_closed_pipes() {
    // SAFETY: `sigemptyset` initializes the set, and the mask is this thread's alone.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}

/// Whether a path is one by which a process reads its own program, or that program's debug information.
pub fn is_about_own_process(path: &str) -> bool {
    ["/proc/self/", "/usr/lib/debug", "/memfd:"].iter().any(|start| path.starts_with(start))
}
