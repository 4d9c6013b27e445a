//! Carries out or refuses a provider's trapped use of a path.
//!
//! It never gives a made-up answer. A call works as it would anywhere, and the host learns what was
//! read; or it is refused, and the host learns that.

use std::ffi::{CStr, CString, c_int};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use libc::*;

use super::events::{Text, emit, note, refuse};
use super::filter::trusted;
use crate::platform::files::nanos;
use crate::platform::linux::sandbox::{MACHINE_FILES, RUNTIME_DATA};
use crate::platform::linux::shared::*;

/// The loader may read any library. The provider may read only what it declared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Loader,
    /// The loader once the provider runs, as for a character set. It may search anywhere, but
    /// reads only what the provider could.
    LateLoader,
    Provider,
}

/// A path as a system call was given it.
#[derive(Clone, Copy)]
pub struct GivenPath<'a> {
    pub folder: usize,
    pub path: &'a CStr,
    pub caller: Caller,
}

enum Standing {
    Declared,
    /// It becomes an input of the result, whether or not it is there.
    Recorded,
    /// It describes the machine as it is now, so the result is not stored.
    Machine,
    Forbidden,
}

/// The device and inode of each declared file.
static READABLE: OnceLock<Vec<(u64, u64)>> = OnceLock::new();

pub fn declare_readable(files: &[PathBuf]) -> io::Result<()> {
    let mut identities = Vec::new();
    for file in files {
        let path = &CString::new(file.as_os_str().as_bytes())?;
        let given = GivenPath { folder: AT_FDCWD as usize, path, caller: Caller::Provider };
        identities.extend(given.examine(0).map(|found| (found.st_dev, found.st_ino)));
    }
    let _ = READABLE.set(identities);
    Ok(())
}

impl GivenPath<'_> {
    pub fn open(self, flags: c_int) -> isize {
        let open = || {
            trusted(SYS_openat, [self.folder, self.path.as_ptr() as usize, flags as usize, 0, 0])
        };
        let writes = flags & O_ACCMODE != O_RDONLY || flags & (O_CREAT | O_TRUNC) != 0;
        let outcome = match self.path.to_bytes() {
            b"/dev/null" => open(),
            _ if writes => return refuse(EVENT_WRITE, Text(self.path)),
            b"/dev/urandom" | b"/dev/random" => {
                note(EVENT_ENTROPY, Text(self.path));
                open()
            }
            _ if self.admit() => open(),
            _ => return refuse(EVENT_READ, Text(self.path)),
        };
        match -outcome as c_int {
            EMFILE | ENFILE | ENOMEM => note(EVENT_EXHAUSTED, "open"),
            // That was Landlock, or the file's mode, and neither is an input.
            EACCES if self.caller != Caller::Loader => {
                return refuse(EVENT_READ, Text(self.path));
            }
            _ => {}
        }
        outcome
    }

    /// For a call that asks about a file without opening it.
    pub fn look(self, call: impl FnOnce() -> isize) -> isize {
        if !self.admit() {
            return refuse(EVENT_LOOK, Text(self.path));
        }
        if matches!(self.standing(), Standing::Declared) {
            note(EVENT_METADATA, Text(self.path));
        }
        call()
    }

    /// [`look`](Self::look), for a call that does not follow a link. A link itself is no input.
    pub fn look_at_link(self, call: impl FnOnce() -> isize) -> isize {
        let found = self.examine(AT_SYMLINK_NOFOLLOW);
        if self.caller == Caller::Provider && found.is_some_and(|it| it.st_mode & S_IFMT == S_IFLNK)
        {
            note(EVENT_MACHINE, format_args!("the link {}", Text(self.path)));
        }
        self.look(call)
    }

    /// Says whether the path may be used, and tells the host what that means for the result.
    fn admit(self) -> bool {
        match self.standing() {
            Standing::Declared => {}
            Standing::Recorded => self.record(),
            Standing::Machine => note(EVENT_MACHINE, Text(self.path)),
            Standing::Forbidden => return false,
        }
        true
    }

    fn standing(self) -> Standing {
        let bytes = self.path.to_bytes();
        let is_within = |places: &[&str]| {
            let stays_inside = !bytes.split(|byte| *byte == b'/').any(|part| part == b"..");
            stays_inside && places.iter().any(|place| bytes.starts_with(place.as_bytes()))
        };
        let is_declared = |found: stat| {
            READABLE.get().is_some_and(|it| it.contains(&(found.st_dev, found.st_ino)))
        };
        let is_no_file = || self.examine(0).is_none_or(|it| it.st_mode & S_IFMT == S_IFDIR);
        let only_searches = self.caller == Caller::LateLoader && is_no_file();
        if self.caller == Caller::Loader || only_searches || is_within(RUNTIME_DATA) {
            Standing::Recorded
        } else if self.examine(0).is_some_and(is_declared) {
            Standing::Declared
        } else if is_within(MACHINE_FILES) {
            Standing::Machine
        } else {
            Standing::Forbidden
        }
    }

    fn record(self) {
        if self.path.to_bytes().starts_with(b"/proc/") || self.path == c"/etc/ld.so.cache" {
            return;
        }
        let path = Text(self.path);
        let Some(file) = self.examine(0) else {
            return emit(EVENT_LOADED, format_args!("{} 0 0 0 0 0 {path}", SEEN_MISSING as char));
        };
        let kind = match file.st_mode & S_IFMT {
            S_IFREG => SEEN_FILE,
            S_IFDIR if self.caller == Caller::Provider => SEEN_LISTING,
            _ => return,
        };
        let stat { st_dev, st_ino, st_size, .. } = file;
        let modified = nanos(file.st_mtime, file.st_mtime_nsec);
        let changed = nanos(file.st_ctime, file.st_ctime_nsec);
        let stamp = format_args!("{st_dev} {st_ino} {st_size} {modified} {changed}");
        emit(EVENT_LOADED, format_args!("{} {stamp} {path}", kind as char));
    }

    fn examine(self, flags: c_int) -> Option<stat> {
        // SAFETY: all zeros is a valid `stat`.
        let mut found: stat = unsafe { std::mem::zeroed() };
        let arguments =
            [self.folder, self.path.as_ptr() as usize, &raw mut found as usize, flags as usize, 0];
        (trusted(SYS_newfstatat, arguments) == 0).then_some(found)
    }
}
