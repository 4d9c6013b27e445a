//! Files that live in memory, descriptors sent over sockets, and waiting on descriptors.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{self, RecvAncillaryMessage, SendAncillaryMessage};

use crate::platform::os;
use crate::platform::shared::DESCRIPTOR_FOLDER;

/// The most descriptors that one message carries.
const MAX_PASSED: usize = 32;

/// A file with no name, which is in memory where the system has such files.
pub fn memory_file(bytes: &[u8]) -> io::Result<File> {
    let mut file =
        if os::has_files_in_memory() { os::file_in_memory()? } else { tempfile::tempfile()? };
    file.write_all(bytes)?;
    Ok(file)
}

/// The first `limit` bytes of a file, wherever its cursor stands.
pub fn contents(file: &File, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len().min(limit) as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(bytes)
}

/// The path by which a process opens its own descriptor.
pub fn path(fd: RawFd) -> String {
    format!("{}{fd}", DESCRIPTOR_FOLDER)
}

/// Which of `fds` can be read, or have been closed, within `timeout`.
pub fn readable<const N: usize>(fds: [BorrowedFd<'_>; N], timeout: Duration) -> [bool; N] {
    wait(fds.map(|fd| (fd, PollFlags::IN)), timeout).map(|events| !events.is_empty())
}

/// Waits for any of the events. An interruption counts as a timeout, so callers loop.
pub fn wait<const N: usize>(
    wanted: [(BorrowedFd<'_>, PollFlags); N],
    timeout: Duration,
) -> [PollFlags; N] {
    let mut polled = wanted.map(|(fd, events)| PollFd::from_borrowed_fd(fd, events));
    let _ = rustix::event::poll(&mut polled, Timespec::try_from(timeout).ok().as_ref());
    polled.map(|fd| fd.revents())
}

/// Sends what fits now, with `fds` attached. A closed peer is an error, never SIGPIPE.
pub fn send(socket: impl AsFd, bytes: &[u8], fds: &[BorrowedFd<'_>]) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_PASSED))];
    let mut control = net::SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(fds)) {
        return Err(io::Error::other(format!("cannot pass more than {MAX_PASSED} files")));
    }
    let flags =
        net::SendFlags::from_bits_retain(libc::MSG_NOSIGNAL as u32) | net::SendFlags::DONTWAIT;
    match net::sendmsg(socket, &[IoSlice::new(bytes)], &mut control, flags) {
        Err(Errno::AGAIN | Errno::INTR) => Ok(0),
        sent => Ok(sent?),
    }
}

/// Receives some bytes, and the descriptors attached to them. Those outlive an `exec`.
pub fn receive(socket: impl AsFd, bytes: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_PASSED))];
    let mut control = net::RecvAncillaryBuffer::new(&mut space);
    let flags = net::RecvFlags::empty();
    let message = net::recvmsg(socket, &mut [IoSliceMut::new(bytes)], &mut control, flags)?;
    let fds = control.drain().flat_map(|message| match message {
        RecvAncillaryMessage::ScmRights(fds) => fds.collect(),
        _ => Vec::new(),
    });
    Ok((message.bytes, fds.collect()))
}
