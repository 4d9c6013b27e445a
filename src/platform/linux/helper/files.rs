//! Carries out or refuses a provider's trapped use of a path.
//!
//! It never gives a made-up answer. A call works as it would anywhere, and the host learns what was
//! read; or it is refused, and the host learns that.

use std::ffi::{CStr, c_int};
use std::fmt::Display;

use libc::*;

use super::declared::{self, Declared, PathBuffer};
use super::events::{Text, emit, note, refuse};
use super::filter::trusted;
use crate::platform::files::nanos;
use crate::platform::linux::sandbox::{MACHINE_FILES, RUNTIME_DATA};
use crate::platform::shared::*;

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
    /// It is in a declared folder, and its stamp becomes an input of the result.
    InFolder,
    /// It becomes an input of the result, whether or not it is there.
    Recorded,
    /// It describes the machine as it is now, so the result is not stored.
    Machine,
    Forbidden,
}

/// The longest path that fits in an event, beside its stamp.
const MAX_RECORDED_PATH: usize = 900;

/// Carries out a system call on the path that it is given.
pub type Proceed<'a> = &'a dyn Fn(&CStr) -> isize;

impl GivenPath<'_> {
    pub fn open(self, flags: c_int) -> isize {
        let open_at = |path: &CStr| {
            trusted(SYS_openat, [self.folder, path.as_ptr() as usize, flags as usize, 0, 0])
        };
        let open = || open_at(self.path);
        let writes = flags & O_ACCMODE != O_RDONLY || flags & (O_CREAT | O_TRUNC) != 0;
        let outcome = match self.path.to_bytes() {
            b"/dev/null" => open(),
            _ if writes => return refuse(EVENT_WRITE, Text(self.path)),
            b"/dev/urandom" | b"/dev/random" => {
                note(EVENT_ENTROPY, Text(self.path));
                open()
            }
            _ => match Declared::get().copy_of(self.folder, self.path) {
                Some(copy) => open_at(copy),
                None if !self.admit() => return refuse(EVENT_READ, Text(self.path)),
                None if self.lists_without_new_file() => {
                    let path = Text(self.path);
                    return refuse(
                        EVENT_OTHER,
                        format_args!("list {path}, whose unsaved files only `input.list` shows"),
                    );
                }
                None => open(),
            },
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
    pub fn look(self, call: Proceed<'_>) -> isize {
        if let Some(copy) = Declared::get().copy_of(self.folder, self.path) {
            return call(copy);
        }
        if !self.admit() {
            return refuse(EVENT_LOOK, Text(self.path));
        }
        if matches!(self.standing(), Standing::Declared) {
            note(EVENT_METADATA, Text(self.path));
        }
        call(self.path)
    }

    /// [`look`](Self::look), for a call that does not follow a link. A link itself is no input.
    pub fn look_at_link(self, call: Proceed<'_>) -> isize {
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
            Standing::InFolder => self.report(EVENT_USED, SEEN_FILE, self.examine(0)),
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

        let is_no_file = || self.examine(0).is_none_or(|it| it.st_mode & S_IFMT == S_IFDIR);
        let only_searches = self.caller == Caller::LateLoader && is_no_file();
        if self.caller == Caller::Loader || only_searches || is_within(RUNTIME_DATA) {
            Standing::Recorded
        } else if self.examine(0).is_some_and(|found| Declared::get().has_file(&found)) {
            Standing::Declared
        } else if Declared::get().has_in_folder(self.folder, self.path) {
            Standing::InFolder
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
        let found = self.examine(0);
        let kind = match found.map(|found| found.st_mode & S_IFMT) {
            None | Some(S_IFREG) => SEEN_FILE,
            Some(S_IFDIR) if self.caller == Caller::Provider => SEEN_LISTING,
            _ => return,
        };
        self.report(EVENT_LOADED, kind, found);
    }

    /// A path that an event cannot carry whole leaves a gap in the record, and the host is told that.
    fn report(self, event: u8, kind: u8, found: Option<stat>) {
        let is_relative =
            self.folder as c_int != AT_FDCWD && !self.path.to_bytes().starts_with(b"/");
        let start = if is_relative { PathBuffer::of_descriptor(self.folder) } else { None };
        let start = start.as_ref().map_or(Some(""), |start| start.as_path().to_str());
        let (Some(start), Ok(rest)) = (start, self.path.to_str()) else {
            return note(EVENT_UNRECORDED, Text(self.path));
        };
        if start.len() + rest.len() > MAX_RECORDED_PATH {
            return note(EVENT_UNRECORDED, rest);
        }
        let slash = if is_relative { "/" } else { "" };
        emit_look(event, kind, found, format_args!("{start}{slash}{rest}"));
    }

    fn lists_without_new_file(self) -> bool {
        self.caller == Caller::Provider && Declared::get().hides_new_file(self.folder, self.path)
    }

    fn examine(self, flags: c_int) -> Option<stat> {
        declared::examine(self.folder, self.path, flags)
    }
}

/// `kind` is what the record says of a path that is there.
fn emit_look(event: u8, kind: u8, found: Option<stat>, path: impl Display) {
    let Some(file) = found else {
        return emit(event, format_args!("{} 0 0 0 0 0 {path}", SEEN_MISSING as char));
    };
    let stat { st_dev, st_ino, st_size, .. } = file;
    let modified = nanos(file.st_mtime, file.st_mtime_nsec);
    let changed = nanos(file.st_ctime, file.st_ctime_nsec);
    let stamp = format_args!("{st_dev} {st_ino} {st_size} {modified} {changed}");
    emit(event, format_args!("{} {stamp} {path}", kind as char));
}
