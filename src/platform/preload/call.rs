//! Starts one call in a process that has the provider's shim: a helper's fork, or an executable.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Preloaded;
use super::image::Image;
use crate::platform::posix::exchange::{Connection, Exchange, Peer};
use crate::platform::posix::{executable, frame};
use crate::platform::shared::*;
use crate::platform::{Command, Stamp, os};

/// What the shim is told of a call.
pub struct CallRequest<'a> {
    pub image: &'a Image,
    pub entry: usize,
    pub input: &'a str,
    pub directory: &'a Path,
    pub readable_files: &'a [PathBuf],
    /// Real paths.
    pub readable_folders: &'a [PathBuf],
    pub unsaved: &'a [UnsavedFile],
    pub memory_bytes: u64,
    /// Absent if the call is not to be confined.
    pub rules: Option<&'a SandboxRules>,
    /// Moves the calendar and the addresses, for a purity check.
    pub is_disturbed: bool,
}

/// A readable file that has an unsaved text.
pub struct UnsavedFile {
    pub real_path: PathBuf,
    /// Whether it is not on disk at all.
    pub is_new: bool,
    /// A file that holds the text.
    pub copy: PathBuf,
}

/// What a call may do with files.
pub struct SandboxRules(OwnedFd);

impl SandboxRules {
    /// Forbids everything but reading `readable`, and what the C library does. Older kernels enforce
    /// what they can, and one without Landlock has no rules.
    pub fn reading(readable: &[&Path]) -> io::Result<Option<Self>> {
        Ok(os::sandbox_rules(readable)?.map(Self))
    }
}

impl<'a> CallRequest<'a> {
    /// The command that starts the image as an executable. `file` is the same image in the cache.
    pub fn command(&self, file: &Path) -> io::Result<Command<'a>> {
        // A copy on disk cannot be started while it is open for writing.
        let program = if self.image.is_on_disk { file } else { Path::new(IMAGE_PATH) };
        let mut command = executable::command(program, self.entry, Path::new("/"));
        command.give_descriptor(IMAGE_FD, &self.image.file);
        command.set(EXECUTABLE_VARIABLE, "1");
        Preloaded::IntoProvider.attach(&mut command)?;
        Ok(command)
    }

    pub fn start_executable(command: Command<'_>) -> io::Result<Connection> {
        Connection::start(command, Peer::WatchedExecutable)
    }

    pub fn send(&self, connection: &'a mut Connection) -> Exchange<'a> {
        let mut outgoing = frame::whole(frame::CALL, &self.fields());
        outgoing.extend(frame::header(frame::INPUT, self.input.len()));
        outgoing.extend(self.input.as_bytes());
        let mut attachments = vec![self.image.file.as_fd()];
        attachments.extend(self.rules.map(|rules| rules.0.as_fd()));
        Exchange::new(connection, outgoing, attachments)
    }

    /// See `FIELD_ENTRY` in `native/shared.h`.
    fn fields(&self) -> Vec<u8> {
        let mut fields = Vec::new();
        let mut add = |kind: u8, value: &[u8]| fields.extend([&[kind], value, b"\0"].concat());
        let memory_bytes = executable::memory_with_runtime(self.memory_bytes, self.input);
        add(FIELD_ENTRY, self.entry.to_string().as_bytes());
        add(FIELD_MEMORY, memory_bytes.to_string().as_bytes());
        add(FIELD_DIRECTORY, self.directory.as_os_str().as_bytes());
        if self.rules.is_some() {
            add(FIELD_SANDBOX, b"");
        }
        if self.is_disturbed {
            add(FIELD_DISTURBED, b"");
        }
        for Stamp { device, inode, .. } in self.readable_files.iter().filter_map(|it| Stamp::at(it))
        {
            add(FIELD_FILE, format!("{} {}", device as i64, inode as i64).as_bytes());
        }
        for folder in self.readable_folders {
            add(FIELD_FOLDER, folder.as_os_str().as_bytes());
        }
        for file in self.unsaved {
            add(FIELD_UNSAVED, file.real_path.as_os_str().as_bytes());
            add(FIELD_COPY, file.copy.as_os_str().as_bytes());
            if file.is_new {
                add(FIELD_NEW_FILE, file.real_path.as_os_str().as_bytes());
            }
        }
        fields
    }
}
