//! The host's end of a process that runs entries: a helper, or an executable.
//!
//! Both of its channels are private descriptors, so nothing that a provider prints can damage them.
//! The socket carries *frames*, and the pipe carries the shim's *events*.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;

use super::command::Command;
use super::events::EventLog;
use super::process::Process;
use super::{fd, frame};
use crate::platform::shared::{CHANNEL_FD, EVENTS_FD};
use crate::platform::{Ending, LoadFailure, MAX_QUERY_BYTES, Message, Returned, Transcript};

pub struct Connection {
    peer: Peer,
    socket: UnixStream,
    pub events: File,
    pub stdout: File,
    pub stderr: File,
    pub process: Process,
    /// Whether the last call's process is known to have ended.
    pub call_has_exited: bool,
    /// With the far ends open, a program that closes its own cannot make a wait return at once.
    _far_ends: Vec<OwnedFd>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    /// It forks for each call, and reports how the fork ended.
    Helper,
    /// It makes one call, and ends.
    Executable,
    /// The same, with the shim that sends events.
    WatchedExecutable,
    /// It runs an executable, and has the host's own standard streams.
    Debugger,
}

/// One call in progress.
pub struct Exchange<'a> {
    connection: &'a mut Connection,
    outgoing: Vec<u8>,
    sent: usize,
    /// They go with the first bytes.
    attachments: Vec<BorrowedFd<'a>>,
    incoming: Vec<u8>,
    has_told_of_large_value: bool,
    events: EventLog,
    transcript: Transcript,
}

/// How long an interrupted call has for its backtrace.
const BACKTRACE_TIME: Duration = Duration::from_millis(200);

/// A value is large if it cannot lie whole in the socket.
const LARGE_BYTES: u64 = 256 << 10;

/// The loader exits with this, and says this, when a function that it binds late is missing.
const LOOKUP_FAILED_STATUS: i32 = 127;
const LOOKUP_FAILED: &str = "symbol lookup error: ";

impl Peer {
    fn sends_events(self) -> bool {
        matches!(self, Self::Helper | Self::WatchedExecutable)
    }
}

impl Connection {
    pub fn start(command: Command<'_>, peer: Peer) -> io::Result<Self> {
        let (stdout, their_stdout) = pipe()?;
        let (stderr, their_stderr) = pipe()?;
        let (events, their_events) = pipe()?;
        let (socket, their_socket) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let nothing = File::open("/dev/null")?;
        let own = (io::stdin(), io::stdout(), io::stderr());

        let mut command: Command<'_> = command;
        if peer == Peer::Debugger {
            command.give_descriptor(libc::STDIN_FILENO, &own.0);
            command.give_descriptor(libc::STDOUT_FILENO, &own.1);
            command.give_descriptor(libc::STDERR_FILENO, &own.2);
        } else {
            command.give_descriptor(libc::STDIN_FILENO, &nothing);
            command.give_descriptor(libc::STDOUT_FILENO, &their_stdout);
            command.give_descriptor(libc::STDERR_FILENO, &their_stderr);
        }
        command.give_descriptor(CHANNEL_FD, &their_socket);
        if peer.sends_events() {
            command.give_descriptor(EVENTS_FD, &their_events);
        }
        let process = command.spawn()?;
        let _far_ends = match peer {
            Peer::Helper => Vec::new(),
            Peer::Executable | Peer::WatchedExecutable | Peer::Debugger => {
                vec![their_stdout, their_stderr, their_events, their_socket.into()]
            }
        };
        Ok(Self {
            peer,
            socket,
            events,
            stdout,
            stderr,
            process,
            call_has_exited: false,
            _far_ends,
        })
    }
}

impl<'a> Exchange<'a> {
    pub fn new(
        connection: &'a mut Connection,
        outgoing: Vec<u8>,
        attachments: Vec<BorrowedFd<'a>>,
    ) -> Self {
        Self {
            connection,
            outgoing,
            sent: 0,
            attachments,
            incoming: Vec::new(),
            has_told_of_large_value: false,
            events: EventLog::default(),
            transcript: Transcript::default(),
        }
    }

    /// Moves bytes both ways for up to `timeout`. A value of more than `max_value` bytes ends it.
    pub fn next_message(&mut self, timeout: Duration, max_value: u64) -> Option<Message> {
        self.send_some();
        let process_has_ended = self.wait(timeout);
        // A call's exit is looked for first, and its frames next, so none of them is missed.
        self.read_events();
        let exit = self.events.exit;
        let Connection { socket, stdout, stderr, .. } = &mut *self.connection;
        drain(socket, |bytes| self.incoming.extend(bytes));
        drain(stdout, |bytes| self.transcript.stdout.add(bytes));
        drain(stderr, |bytes| self.transcript.stderr.add(bytes));

        if let Some(message) = self.take_frames(max_value) {
            return Some(message);
        }
        match exit {
            Some(status) => Some(Message::Ended(self.early_exit(status))),
            None if process_has_ended => Some(Message::Ended(self.end_of_process())),
            None => None,
        }
    }

    /// Has a call that is still running report where it is, as it would for a crash.
    pub fn interrupt(&mut self, max_value: u64) {
        if !self.connection.peer.sends_events() {
            return;
        }
        self.connection.process.tell_time_is_up();
        let start = Instant::now();
        while let Some(left) = BACKTRACE_TIME.checked_sub(start.elapsed())
            && self.next_message(left, max_value).is_none()
        {}
    }

    pub fn answer(&mut self, answer: &[u8]) {
        self.outgoing = frame::whole(frame::ANSWER, answer);
        self.sent = 0;
    }

    /// The loader's relative paths start at `directory`.
    pub fn finish(mut self, ending: Ending, directory: &Path) -> Transcript {
        self.read_events();
        self.connection.call_has_exited = self.events.exit.is_some_and(|status| status.success());
        let has_returned = self.connection.peer.sends_events()
            && ending == Ending::Done
            && !matches!(self.transcript.returned, Some(Returned::NotLoaded(_)));
        self.events.add_to(&mut self.transcript, directory, has_returned);
        self.transcript
    }

    fn is_sending(&self) -> bool {
        self.sent < self.outgoing.len()
    }

    fn send_some(&mut self) {
        if !self.is_sending() {
            return;
        }
        match fd::send(&self.connection.socket, &self.outgoing[self.sent..], &self.attachments) {
            Ok(0) => {}
            Ok(count) => {
                self.sent += count;
                self.attachments.clear();
            }
            // The process has gone, which the wait shows.
            Err(_) => self.sent = self.outgoing.len(),
        }
    }

    /// Waits for anything to happen, and says whether the process has ended.
    fn wait(&self, timeout: Duration) -> bool {
        let Connection { socket, events, stdout, stderr, process, .. } = &*self.connection;
        let writing = if self.is_sending() { PollFlags::OUT } else { PollFlags::empty() };
        let wanted = [
            (socket.as_fd(), PollFlags::IN | writing),
            (events.as_fd(), PollFlags::IN),
            (stdout.as_fd(), PollFlags::IN),
            (stderr.as_fd(), PollFlags::IN),
            (process.as_fd(), PollFlags::IN),
        ];
        let [.., ended] = fd::wait(wanted, timeout);
        !ended.is_empty()
    }

    fn read_events(&mut self) {
        drain(&mut self.connection.events, |bytes| self.events.add(bytes));
    }

    fn take_frames(&mut self, max_value: u64) -> Option<Message> {
        while let Some((tag, length)) = frame::read_header(&self.incoming) {
            let is_value = matches!(tag, frame::TEXT | frame::MACRO);
            if is_value && length > max_value {
                return Some(Message::Ended(Ending::TooLarge(length)));
            }
            if !is_value && length > MAX_QUERY_BYTES {
                return Some(Message::Ended(Ending::QueryTooLarge(length)));
            }
            let end = frame::HEADER_LENGTH + length as usize;
            if self.incoming.len() < end {
                if length > LARGE_BYTES && !self.has_told_of_large_value {
                    self.has_told_of_large_value = true;
                    return Some(Message::LargeValue(length));
                }
                self.incoming.reserve_exact(end + frame::HEADER_LENGTH - self.incoming.len());
                break;
            }
            let rest = self.incoming.split_off(end);
            let mut body = std::mem::replace(&mut self.incoming, rest);
            body.drain(..frame::HEADER_LENGTH);
            self.transcript.returned = Some(match tag {
                frame::DONE => return Some(Message::Ended(Ending::Done)),
                frame::QUERY => return Some(Message::Query(body)),
                frame::EXHAUSTED => {
                    self.transcript.ran_out = true;
                    continue;
                }
                frame::TEXT => Returned::Text(body),
                frame::MACRO => Returned::Macro(body),
                frame::LOAD_FAILED => not_loaded(&String::from_utf8_lossy(&body)),
                frame::NO_SANDBOX => Returned::NotLoaded(LoadFailure::NoSandbox),
                frame::NOT_CONFINED => Returned::NotLoaded(LoadFailure::NotConfined {
                    cause: String::from_utf8_lossy(&body).into_owned(),
                }),
                frame::NULL_POINTER => Returned::NullPointer,
                _ => not_loaded("it wrote to the descriptor that carries its result"),
            });
        }
        None
    }

    fn end_of_process(&mut self) -> Ending {
        if self.connection.peer == Peer::Helper {
            return Ending::HelperDied;
        }
        match self.connection.process.wait(Duration::ZERO) {
            Ok(Some(status)) if status.success() && self.transcript.returned.is_some() => {
                Ending::Done
            }
            Ok(Some(status)) => self.early_exit(status),
            _ => Ending::HelperDied,
        }
    }

    fn early_exit(&mut self, status: ExitStatus) -> Ending {
        let stderr = String::from_utf8_lossy(&self.transcript.stderr.tail);
        if status.code() == Some(LOOKUP_FAILED_STATUS)
            && let Some((_, message)) = stderr.rsplit_once(LOOKUP_FAILED)
        {
            self.transcript.returned = Some(not_loaded(message.trim()));
        }
        Ending::Exited(status)
    }
}

/// Hands `keep` what can be read without waiting, up to a bound that an endless writer cannot pass.
pub fn drain(from: &mut impl Read, mut keep: impl FnMut(&[u8])) {
    let mut buffer = [0; 16 << 10];
    for _ in 0..128 {
        let Ok(count @ 1..) = from.read(&mut buffer) else { return };
        keep(&buffer[..count]);
        if count < buffer.len() {
            return;
        }
    }
}

/// Reads a message of the loader's.
fn not_loaded(message: &str) -> Returned {
    Returned::NotLoaded(match message.split_once("undefined symbol: ") {
        Some((_, symbol)) => LoadFailure::Undefined { symbol: symbol.to_owned() },
        None => LoadFailure::Other { message: message.to_owned() },
    })
}

/// Our end, which never blocks, and the child's.
fn pipe() -> io::Result<(File, OwnedFd)> {
    let (ours, theirs) = io::pipe()?;
    rustix::io::ioctl_fionbio(&ours, true)?;
    Ok((OwnedFd::from(ours).into(), theirs.into()))
}
