//! What a new process does between its start and `exec`, whoever has started it.

use std::ffi::{CString, OsStr, OsString, c_char, c_int};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use super::command::Command;
use super::limits::CHILD_STACK_BYTES;
use crate::platform::shared::FIRST_SPARE_FD;

/// All of a command but its descriptors.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    arguments: Vec<String>,
    pub environment: Vec<(OsString, OsString)>,
    directory: OsString,
    pub max_memory: Option<u64>,
    has_low_priority: bool,
}

/// The same, prepared so that the child allocates nothing.
pub struct ReadyLaunch {
    arguments: StringList,
    environment: StringList,
    directory: CString,
    /// Each descriptor's number in the child, and its number now.
    fds: Vec<(RawFd, RawFd)>,
    max_memory: Option<u64>,
    has_low_priority: bool,
}

/// Strings as `execve` takes them.
struct StringList {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

// SAFETY: the pointers lead only to the strings beside them, which never change.
unsafe impl Send for StringList {}

/// It gets about a tenth of a busy core. Any less would starve a request that comes to wait for it.
const LOW_PRIORITY: c_int = 10;

impl Launch {
    pub(super) fn of(command: &Command<'_>) -> Self {
        Self {
            arguments: command.arguments.clone(),
            environment: command.environment.clone(),
            directory: command.directory.into(),
            max_memory: command.max_memory,
            has_low_priority: command.has_low_priority,
        }
    }

    pub(super) fn replace(&mut self, placeholder: &str, path: &Path) {
        let path = path.to_string_lossy();
        for argument in &mut self.arguments {
            *argument = argument.replace(placeholder, &path);
        }
        for (_, value) in &mut self.environment {
            if let Some(text) = value.to_str() {
                *value = text.replace(placeholder, &path).into();
            }
        }
    }

    pub fn with_descriptors(&self, fds: Vec<(RawFd, RawFd)>) -> io::Result<ReadyLaunch> {
        let assignment = |(name, value): &(OsString, OsString)| {
            [name.as_bytes(), b"=", value.as_bytes()].concat()
        };
        Ok(ReadyLaunch {
            arguments: StringList::new(self.arguments.iter().map(|it| it.as_bytes().to_vec()))?,
            environment: StringList::new(self.environment.iter().map(assignment))?,
            directory: CString::new(OsStr::as_bytes(&self.directory))?,
            fds,
            max_memory: self.max_memory,
            has_low_priority: self.has_low_priority,
        })
    }
}

impl ReadyLaunch {
    /// Turns this process into the program, as the leader of a new group. Returns why it could not.
    ///
    /// # Safety
    ///
    /// The process must be a new one, with no other use for its signals and descriptors.
    pub unsafe fn exec(&mut self) -> c_int {
        // SAFETY: only plain system calls follow, on strings and arrays that `self` keeps alive.
        unsafe {
            for signal in 1..=64 {
                libc::signal(signal, libc::SIG_DFL);
            }
            libc::setpgid(0, 0);
            self.set_limits();
            if self.has_low_priority {
                libc::nice(LOW_PRIORITY);
            }
            if self.place_descriptors() && libc::chdir(self.directory.as_ptr()) == 0 {
                let none = std::mem::zeroed();
                libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
                let arguments = &self.arguments.pointers;
                libc::execve(arguments[0], arguments.as_ptr(), self.environment.pointers.as_ptr());
            }
        }
        io::Error::last_os_error().raw_os_error().unwrap_or(libc::EINVAL)
    }

    fn set_limits(&self) {
        // How deep code may recurse should not depend on the host's shell.
        let wanted = [
            (Resource::Core, Some(0)),
            (Resource::Stack, Some(CHILD_STACK_BYTES)),
            (Resource::Data, self.max_memory),
        ];
        for (resource, bytes) in wanted {
            let Some(bytes) = bytes else { continue };
            let allowed = Some(bytes.min(getrlimit(resource).maximum.unwrap_or(u64::MAX)));
            // macOS refuses a limit on data. Every child has a supervisor there, which keeps that one.
            let _ = setrlimit(resource, Rlimit { current: allowed, maximum: allowed });
        }
    }

    unsafe fn place_descriptors(&mut self) -> bool {
        // One that sits on a wanted number is moved out of the way first.
        for at in 0..self.fds.len() {
            let (_, fd) = self.fds[at];
            if self.fds.iter().any(|(number, _)| *number == fd) {
                // SAFETY: see `exec`.
                self.fds[at].1 = unsafe { libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, FIRST_SPARE_FD) };
            }
        }
        // SAFETY: see `exec`.
        self.fds.iter().all(|(number, fd)| *fd >= 0 && unsafe { libc::dup2(*fd, *number) } >= 0)
    }
}

impl StringList {
    fn new(texts: impl Iterator<Item = Vec<u8>>) -> io::Result<Self> {
        let strings = texts.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let pointers = strings.iter().map(|it| it.as_ptr()).chain([std::ptr::null()]).collect();
        Ok(Self { pointers, _strings: strings })
    }
}
