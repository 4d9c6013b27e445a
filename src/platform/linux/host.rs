//! Facts about this machine and this process, and small settings of the process.

use std::ffi::{CStr, OsStr};
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};
use rustix::process::{Resource, Rlimit};
use rustix::time::{ClockId, clock_gettime};

use super::shared::COARSE_TICK_NANOS;
use crate::platform::files::nanos;
use crate::util::paths::is_program;

pub const NAME: &str = "linux";

/// The one variable that every child gets, because it may not start without it.
pub const LIBRARY_PATH_VARIABLE: &str = "LD_LIBRARY_PATH";

/// The variable that would put the host's own libraries into a child.
pub const PRELOAD_VARIABLE: &str = "LD_PRELOAD";

/// Where the driver looks for the linker, whatever the host's `PATH` is.
pub const STANDARD_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// What the sandbox is made of, and how to get that.
pub const SANDBOX_PARTS: [&str; 2] = ["Landlock", "seccomp"];
pub const SANDBOX_REMEDY: &str = "use Linux 5.13 or later with Landlock enabled";

/// Folders that belong to the system whichever compiler is used.
const SYSTEM_FOLDERS: &[&str] = &[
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

pub fn is_system_path(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// Whether code for `triple` can be run here.
pub fn can_run(triple: &str) -> bool {
    let parts: Vec<_> = triple.split('-').collect();
    matches!(
        parts[..],
        ["x86_64" | "amd64", .., "linux", "gnu"] | ["x86_64" | "amd64", .., "linux"]
    )
}

/// The libclang that is installed with the Clang at `program`.
pub fn libclang_beside(program: &Path, major: u32) -> Option<PathBuf> {
    let prefix = program.canonicalize().ok()?.parent()?.parent()?.to_owned();
    let own = [
        format!("libclang-{major}.so.1"),
        format!("libclang.so.{major}"),
        format!("libclang.so.{major}.1"),
    ];
    // The library's own version has been 13 since that release.
    let names =
        own.iter().map(String::as_str).chain(["libclang.so.13", "libclang.so.1", "libclang.so"]);
    let mut paths =
        names.flat_map(|name| ["lib", "lib64"].map(|folder| prefix.join(folder).join(name)));
    paths.find(|path| path.is_file())
}

pub fn libclang_remedy(major: u32) -> String {
    format!("install libclang1-{major} on Debian or Ubuntu, or libclang13 from conda-forge")
}

/// False for a script.
pub fn is_native_program(path: &Path) -> bool {
    let mut magic = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut magic));
    read.is_ok() && magic == object::elf::ELFMAG
}

/// Whether a failure to start a program means that there is none at that path.
pub fn is_no_program(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EACCES | libc::ENOEXEC))
}

/// Whether children inherit a limit that could make a tool fail where it otherwise would not.
pub fn is_constrained() -> bool {
    let resources = [Resource::As, Resource::Data, Resource::Fsize, Resource::Cpu];
    resources.into_iter().any(|resource| rustix::process::getrlimit(resource).current.is_some())
}

/// A reading of the clock that gives files their times.
#[derive(Clone, Copy)]
pub struct FileClock(i64);

impl FileClock {
    pub fn now() -> Self {
        let now = clock_gettime(ClockId::RealtimeCoarse);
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

/// The program that is running, by a path that leads to it even after its file is replaced.
pub fn own_program() -> PathBuf {
    let named = std::env::current_exe().ok().filter(|path| is_program(path));
    named.unwrap_or_else(|| "/proc/self/exe".into())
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

/// The allocator keeps what each thread of a busy spell freed, until it is asked to let go.
pub fn release_free_memory() {
    // SAFETY: this only returns pages that the allocator holds free.
    unsafe { libc::malloc_trim(0) };
}

/// For a command, not a library: a closed pipe then ends it quietly.
pub fn end_on_closed_pipe() {
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

/// For a thread of our own: its writes to a closed connection then fail, and do not end the host.
pub fn survive_closed_pipes() {
    // SAFETY: `sigemptyset` initializes the set, and the mask is this thread's alone.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}

/// For a server: each request in flight holds files open, and the usual soft limit is low.
pub fn allow_many_open_files() {
    let limit = rustix::process::getrlimit(Resource::Nofile);
    let raised = limit.maximum.map(|most| most.min(1 << 16)).max(limit.current);
    let _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: raised, ..limit });
}
