//! The host's side of one call: send the order, answer questions, and gather all that comes back.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use rustix::event::PollFlags;

use super::pool::{Worker, drain};
use crate::engine::Session;
use crate::helper::protocol::{self, HEADER_BYTES, event, frame};
use crate::job::TICK;
use crate::slots::Slot;
use crate::sys::fd;
use crate::wire::Fallible;

/// How much of each standard stream is kept from its start, and from its end.
pub const PREVIEW_BYTES: usize = 4096;

/// The longest question that a provider may ask, and the most events that are kept.
const MAX_SIDE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Transcript {
    /// The tag and body of the frame that held the entry's value.
    pub value: Option<(u8, Vec<u8>)>,
    pub stdout: Stream,
    pub stderr: Stream,
    events: Vec<u8>,
}

#[derive(Default)]
pub struct Stream {
    pub bytes: u64,
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    /// The call's process ended early, with this wait status.
    Exited(i32),
    HelperDied,
    TimedOut,
    /// The value would have had this many bytes.
    TooLarge(u64),
}

pub type Oracle<'a> = &'a mut dyn FnMut(&[u8]) -> Fallible<Vec<u8>>;

pub struct Exchange<'a, 's> {
    pub session: &'s Session<'s>,
    pub worker: &'a mut Worker,
    pub slot: &'a mut Option<Slot<'s>>,
    pub outgoing: Vec<u8>,
    /// They go with the first bytes.
    pub fds: &'a [BorrowedFd<'a>],
}

impl Exchange<'_, '_> {
    pub fn run(mut self, oracle: Oracle<'_>) -> Fallible<(Ending, Transcript)> {
        let job = self.session.job;
        let (mut transcript, mut incoming, mut sent) = (Transcript::default(), Vec::new(), 0);
        let mut deadline = Instant::now() + job.limits.run_time;
        let ending = 'call: loop {
            if sent < self.outgoing.len() {
                match self.send(sent) {
                    Ok(count) => sent += count,
                    Err(_) => sent = self.outgoing.len(),
                }
            }
            let Worker { socket, events, stdout, stderr, process, .. } = &mut *self.worker;
            let writing =
                if sent < self.outgoing.len() { PollFlags::OUT } else { PollFlags::empty() };
            let wait = TICK.min(deadline.saturating_duration_since(Instant::now()));
            let [_, _, _, _, ended] = fd::wait(
                [
                    (socket.as_fd(), PollFlags::IN | writing),
                    (events.as_fd(), PollFlags::IN),
                    (stdout.as_fd(), PollFlags::IN),
                    (stderr.as_fd(), PollFlags::IN),
                    (process.as_fd(), PollFlags::IN),
                ],
                wait,
            );
            // A call's exit is looked for first, and its frames next, so none of them is missed.
            transcript.hear(events);
            let exit =
                transcript.events(event::EXITED).next().and_then(|status| status.parse().ok());
            drain(socket, |bytes| incoming.extend(bytes));
            drain(stdout, |bytes| transcript.stdout.add(bytes));
            drain(stderr, |bytes| transcript.stderr.add(bytes));

            while let Some((tag, length)) = protocol::read_header(&incoming) {
                let is_value = matches!(tag, frame::TEXT | frame::MACRO);
                if length > if is_value { job.limits.output_bytes } else { MAX_SIDE_BYTES as u64 } {
                    break 'call Ending::TooLarge(length);
                }
                if incoming.len() < HEADER_BYTES + length as usize {
                    break;
                }
                let rest = incoming.split_off(HEADER_BYTES + length as usize);
                let mut body = std::mem::replace(&mut incoming, rest);
                body.drain(..HEADER_BYTES);
                match tag {
                    frame::DONE => {
                        transcript.hear(&mut self.worker.events);
                        break 'call Ending::Done;
                    }
                    frame::QUESTION => {
                        // Clang needs a slot to answer, and its time is not the provider's.
                        let asked = Instant::now();
                        *self.slot = None;
                        let answer = oracle(&body)?;
                        *self.slot = Some(self.session.engine.slots.acquire(job)?);
                        // A repeated question is answered at once, and must not keep a loop alive.
                        deadline +=
                            Some(asked.elapsed()).filter(|time| *time > TICK).unwrap_or_default();
                        (self.outgoing, sent) = (framed(frame::ANSWER, &answer), 0);
                    }
                    _ => transcript.value = Some((tag, body)),
                }
            }
            match exit {
                Some(status) => break Ending::Exited(status),
                None if !ended.is_empty() => break Ending::HelperDied,
                None if Instant::now() >= deadline => break Ending::TimedOut,
                None => job.check_cancelled()?,
            }
        };
        self.worker.has_exited = transcript.events(event::EXITED).next() == Some("0".into());
        Ok((ending, transcript))
    }

    fn send(&mut self, from: usize) -> io::Result<usize> {
        let count = fd::send(&self.worker.socket, &self.outgoing[from..], self.fds)?;
        if count > 0 {
            self.fds = &[];
        }
        Ok(count)
    }
}

impl Transcript {
    /// The text of each event of one kind.
    pub fn events(&self, kind: u8) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
        self.all_events().filter(move |(other, _)| *other == kind).map(|(_, text)| text)
    }

    pub fn all_events(&self) -> impl Iterator<Item = (u8, std::borrow::Cow<'_, str>)> {
        let records =
            self.events.split_inclusive(|byte| *byte == 0).filter_map(|it| it.strip_suffix(b"\0"));
        records
            .filter_map(|record| record.split_first())
            .map(|(kind, text)| (*kind, String::from_utf8_lossy(text)))
    }

    fn hear(&mut self, events: &mut std::fs::File) {
        drain(events, |bytes| {
            if self.events.len() < MAX_SIDE_BYTES {
                self.events.extend(bytes);
            }
        });
    }
}

impl Stream {
    fn add(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.head.extend(bytes.iter().take(PREVIEW_BYTES - self.head.len()));
        self.tail.extend(&bytes[bytes.len().saturating_sub(PREVIEW_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(PREVIEW_BYTES));
    }
}

pub fn framed(tag: u8, body: &[u8]) -> Vec<u8> {
    [&protocol::header(tag, body.len()), body].concat()
}
