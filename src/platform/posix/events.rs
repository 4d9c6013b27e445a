//! Reads the events by which the provider's shim reports what a call does.
//!
//! An event is a short record that ends in NUL. Each is written at once, so that signal handlers
//! and threads can share one pipe.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use super::signal::Signal;
use crate::platform::preload::watch;
use crate::platform::shared::*;
use crate::platform::{Crash, Effect, EffectUse, Observation, Seen, Transcript, UsedPath};

/// The events of one call. It never drops one silently.
#[derive(Default)]
pub struct EventLog {
    /// The start of an event that has not arrived whole.
    partial: Vec<u8>,
    /// The looks at paths, each of which matters only once.
    looks: BTreeSet<(u8, Vec<u8>)>,
    others: Vec<(u8, Vec<u8>)>,
    has_overflowed: bool,
    is_complete: bool,
    /// How the call's process ended.
    pub exit: Option<ExitStatus>,
}

/// The most different looks at paths that are kept, and likewise the most other events.
const MAX_EVENTS: usize = 50_000;

const MAX_EVENT_BYTES: usize = 1024;

impl EventLog {
    pub fn add(&mut self, bytes: &[u8]) {
        let mut arrived = std::mem::take(&mut self.partial);
        arrived.extend(bytes);
        self.exit = self.exit.or(call_exit(&arrived));
        for (kind, text) in split(&arrived) {
            match kind {
                EVENT_COMPLETE => self.is_complete = true,
                _ if text.len() > MAX_EVENT_BYTES => self.has_overflowed = true,
                EVENT_LOADED | EVENT_USED if self.looks.len() < MAX_EVENTS => {
                    self.looks.insert((kind, text.to_vec()));
                }
                EVENT_LOADED | EVENT_USED => self.has_overflowed = true,
                _ if self.others.len() < MAX_EVENTS => self.others.push((kind, text.to_vec())),
                _ => self.has_overflowed = true,
            }
        }
        let rest = arrived.rsplit(|byte| *byte == 0).next().unwrap_or_default();
        self.partial = rest[..rest.len().min(2 * MAX_EVENT_BYTES)].to_vec();
    }

    /// Relative paths start at `directory`. A call that `has_returned` must have sent every event.
    pub fn add_to(self, transcript: &mut Transcript, directory: &Path, has_returned: bool) {
        for (kind, text) in self.looks.iter().chain(&self.others) {
            add_event(transcript, *kind, text, directory);
        }
        if self.has_overflowed {
            transcript.effects.push(gap(&format!("more than {MAX_EVENTS} paths")));
        } else if has_returned && !self.is_complete {
            transcript.effects.push(gap("the descriptor that carries the record"));
        }
    }
}

/// The kind and text of each whole event.
pub fn split(bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let records = bytes.split_inclusive(|byte| *byte == 0).filter_map(|it| it.strip_suffix(b"\0"));
    records.filter_map(|record| record.split_first()).map(|(kind, text)| (*kind, text))
}

pub fn call_exit(bytes: &[u8]) -> Option<ExitStatus> {
    let (_, status) = split(bytes).find(|(kind, _)| *kind == EVENT_EXITED)?;
    std::str::from_utf8(status).ok()?.parse().ok().map(ExitStatus::from_raw)
}

fn add_event(transcript: &mut Transcript, kind: u8, bytes: &[u8], directory: &Path) {
    let text = String::from_utf8_lossy(bytes);
    match (kind, &mut transcript.crash) {
        (EVENT_LOADED | EVENT_USED, _) if text.as_bytes() != bytes => {
            transcript.effects.push(gap(&text))
        }
        (EVENT_LOADED | EVENT_USED, _) => match watch::observation(bytes, directory) {
            Some(look) if kind == EVENT_LOADED => transcript.loaded.push(look),
            Some(look) => transcript.used.push(used(look)),
            None => transcript.effects.push(gap("a damaged record")),
        },
        (EVENT_EXHAUSTED, _) => transcript.ran_out = true,
        (EVENT_METADATA, _) => transcript.saw_metadata = true,
        (EVENT_CRASHED, None) => transcript.crash = crash(&text),
        (EVENT_FRAME, Some(crash)) => crash.frames.extend(frame_in_image(&text)),
        (EVENT_FRAME, None) => {
            if let Some(last) = transcript.effects.last_mut() {
                last.frames.extend(frame_in_image(&text));
                last.libraries.extend(library_on_disk(&text));
            }
        }
        _ => transcript.effects.extend(effect(kind).map(|effect| EffectUse::new(effect, &text))),
    }
}

fn gap(subject: &str) -> EffectUse {
    EffectUse::new(Effect::Unrecorded, subject)
}

/// The name of a frame's library, unless that is part of every process.
fn library_on_disk(frame: &str) -> Option<String> {
    const RUNTIME: &[&str] = &["libc.so", "libgcc_s.so", "ld-linux", "linux-vdso"];
    let name = frame.rsplit_once('/')?.1;
    let is_runtime = RUNTIME.iter().any(|it| name.starts_with(it));
    (name.contains(".so") && !is_runtime).then(|| name.to_owned())
}

fn used(Observation { path, seen }: Observation) -> UsedPath {
    let stamp = match seen {
        Seen::File(stamp) => Some(stamp),
        _ => None,
    };
    UsedPath { path: path.into(), stamp }
}

fn effect(kind: u8) -> Option<Effect> {
    match kind {
        EVENT_READ => Some(Effect::Read),
        EVENT_LOOK => Some(Effect::Look),
        EVENT_WRITE => Some(Effect::Write),
        EVENT_PROGRAM => Some(Effect::Program),
        EVENT_OTHER => Some(Effect::Other),
        EVENT_CLOCK => Some(Effect::Clock),
        EVENT_ENTROPY => Some(Effect::Entropy),
        EVENT_MACHINE => Some(Effect::Machine),
        EVENT_LIBRARYS_OWN => Some(Effect::LibrarysOwn),
        EVENT_UNRECORDED => Some(Effect::Unrecorded),
        _ => None,
    }
}

fn crash(signal: &str) -> Option<Crash> {
    Some(Crash { signal: Signal(signal.parse().ok()?), frames: Vec::new() })
}

fn frame_in_image(text: &str) -> Option<u64> {
    text.strip_suffix(IMAGE_PATH)?.trim_end().parse().ok()
}
