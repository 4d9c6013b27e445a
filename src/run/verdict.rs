//! Says what a call's transcript means: its value, or why it has none.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian};
use object::{Object as _, ObjectSection, ObjectSymbol};

use super::Image;
use super::exchange::{Ending, Transcript};
use crate::helper::protocol::{FIRST_IMAGE_FD, event, frame};
use crate::job::{Limits, raise};
use crate::link::demangle;
use crate::resolve::Provider;
use crate::sys::fd;
use crate::toolchain::is_common_system_path;
use crate::wire::{Code, Diagnostic, Note, Span};

pub struct Verdict<'a> {
    pub provider: &'a Provider,
    pub entry: &'a str,
    pub limits: &'a Limits,
    pub images: &'a [Arc<Image>],
    pub transcript: &'a Transcript,
}

/// Text that an entry returned, and whether `<cosmo/macro.hpp>` made it.
pub struct Value {
    pub text: String,
    pub from_macro_library: bool,
}

const MAX_FRAMES: usize = 16;

impl Verdict<'_> {
    pub fn value(&self, ending: Ending, value: Option<(u8, Vec<u8>)>) -> Result<Value, Diagnostic> {
        let entry = self.entry;
        let invalid = |why: String| Code::InvalidOutput.error(format!("`{entry}` returned {why}"));
        Err(match (ending, value) {
            (_, Some((frame::LOAD_FAILED, message))) => {
                self.load_failure(&String::from_utf8_lossy(&message))
            }
            (Ending::Done, Some((tag @ (frame::TEXT | frame::MACRO), bytes))) => {
                let text = String::from_utf8(bytes)
                    .map_err(|error| invalid(format!("text that is not UTF-8: {error}")))?;
                return Ok(Value { text, from_macro_library: tag == frame::MACRO });
            }
            (Ending::Done, _) => invalid("a null pointer".to_owned()),
            (Ending::TooLarge(bytes), _) => {
                let limit = self.limits.output_bytes;
                let error = Code::OutputLimit
                    .error(format!("`{entry}` returned {bytes} bytes, over the limit of {limit}"));
                error.hint(raise("maxOutputBytes"))
            }
            (Ending::TimedOut, _) => {
                let millis = self.limits.run_time.as_millis();
                let error = Code::Timeout.error(format!("`{entry}` did not finish in {millis} ms"));
                error.hint(raise("timeoutMillis"))
            }
            (Ending::HelperDied, _) => {
                Code::ProviderInvokeFailed.error(format!("the helper died while `{entry}` ran"))
            }
            (Ending::Exited(status), _) => self.early_end(ExitStatus::from_raw(status)),
        })
    }

    /// Errors for what the sandbox refused, and warnings for the clock and entropy.
    pub fn effects(&self) -> Vec<Diagnostic> {
        let (entry, mut effects) = (self.entry, Vec::new());
        let key = if self.provider.declared {
            "`readable-files` in cosmo-eval.toml"
        } else {
            "the request's `readableFiles`, or give it to `cosmo-eval run --read`"
        };
        let off = "providers must be pure; `enabled = false` under [sandbox] in cosmo-eval.toml allows it, and stops results being stored";
        for (kind, what) in self.transcript.all_events() {
            let tried =
                |action: String| Code::AmbientEffect.error(format!("`{entry}` tried to {action}"));
            let impure = |source| {
                let message =
                    format!("`{entry}` read {source} ({what}), so its result is not stored");
                Code::ImpureProvider.warning(message).hint("pass the value in through the input")
            };
            let effect = match kind {
                event::READ => {
                    tried(format!("read {what}")).hint(format!("list the file in {key}"))
                }
                event::LOOK => {
                    tried(format!("look up {what}")).hint(format!("list the file in {key}"))
                }
                event::WRITE => tried(format!("write to {what}")).hint(off),
                event::PROGRAM => tried(format!("start a program: {what}")).hint(off),
                event::OTHER => tried(what.to_string()).hint(off),
                event::CLOCK => impure("the clock"),
                event::ENTROPY => impure("entropy"),
                _ => continue,
            };
            if !effects.contains(&effect) {
                effects.push(effect);
            }
        }
        effects
    }

    fn early_end(&self, status: ExitStatus) -> Diagnostic {
        let entry = self.entry;
        let stderr = String::from_utf8_lossy(&self.transcript.stderr.tail);
        let crash = self.transcript.events(event::CRASHED).next();
        let (signal, errno) =
            crash.as_deref().and_then(|crash| crash.split_once(' ')).unwrap_or_default();
        let Some(signal) = signal.parse().ok().or(status.signal()) else {
            let code = status.code().unwrap_or_default();
            return match stderr.rsplit_once("symbol lookup error: ").filter(|_| code == 127) {
                Some((_, message)) => self.load_failure(message.trim()),
                None => Code::ProviderInvokeFailed
                    .error(format!("`{entry}` exited with status {code} instead of returning")),
            };
        };
        // The C++ runtime and `assert` print the cause just before they abort.
        let last_words =
            match ["terminate called", "libc++abi: "].iter().find_map(|mark| stderr.rfind(mark)) {
                _ if signal != libc::SIGABRT => "",
                Some(at) => &stderr[at..],
                None => stderr.lines().next_back().unwrap_or_default(),
            };
        let last_words = last_words
            .trim_start_matches("cosmo-eval: ")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let mut error =
            if errno == libc::ENOMEM.to_string() || last_words.contains("std::bad_alloc") {
                out_of_memory(entry, self.limits)
            } else if signal == libc::SIGSYS {
                Code::AmbientEffect.error(format!(
                    "`{entry}` made a forbidden system call while it had signals blocked"
                ))
            } else {
                let separator = if last_words.is_empty() { "" } else { ": " };
                Code::ProviderInvokeFailed.error(format!(
                    "`{entry}` was ended by {}{separator}{last_words}",
                    signal_name(signal)
                ))
            };
        let frames = self.backtrace();
        let is_authors = |span: &&Span| {
            !is_common_system_path(span.file.as_ref()) && !span.file.ends_with("/cosmo/macro.hpp")
        };
        error.span =
            frames.iter().filter_map(|frame| frame.span.as_ref()).find(is_authors).cloned();
        error.notes.splice(..0, frames);
        error
    }

    fn load_failure(&self, message: &str) -> Diagnostic {
        match message.split_once("undefined symbol: ") {
            Some((_, symbol)) => {
                Code::ProviderLinkFailed.error(format!("nothing defines `{}`", demangle(symbol)))
            }
            None => Code::ProviderLinkFailed.error(format!("cannot load the provider: {message}")),
        }
    }

    /// The frames that are in the provider, its layers and its support libraries, innermost first.
    fn backtrace(&self) -> Vec<Note> {
        let contents: Vec<_> = self
            .images
            .iter()
            .map(|image| fd::contents(&image.file, u64::MAX).unwrap_or_default())
            .collect();
        let mut places: Vec<_> = self.transcript.events(event::FRAME).collect();
        places.dedup();
        let frames = places.iter().filter_map(|place| {
            let (offset, library) = place.split_once(' ')?;
            let number: i32 = library.strip_prefix("/proc/self/fd/")?.parse().ok()?;
            locate(
                contents.get(usize::try_from(number - FIRST_IMAGE_FD).ok()?)?,
                offset.parse().ok()?,
            )
        });
        let is_adapter = |frame: &Note| {
            frame.message.contains("__cosmo_eval") || frame.message.contains("cosmo_eval_adapt")
        };
        frames.filter(|frame| !is_adapter(frame)).take(MAX_FRAMES).collect()
    }
}

pub fn out_of_memory(entry: &str, limits: &Limits) -> Diagnostic {
    let limit = bytesize::ByteSize(limits.memory_bytes);
    let error = Code::MemoryLimit.error(format!("`{entry}` needed more than {limit} of memory"));
    error.hint(raise("maxMemoryBytes"))
}

fn locate(image: &[u8], offset: u64) -> Option<Note> {
    let file = object::File::parse(image).ok()?;
    let holds =
        |symbol: &object::Symbol<'_, '_>| offset.wrapping_sub(symbol.address()) < symbol.size();
    let function = demangle(file.symbols().find(holds)?.name().ok()?);
    let section = |id: addr2line::gimli::SectionId| {
        let bytes = file.section_by_name(id.name()).and_then(|section| section.data().ok());
        Ok::<_, ()>(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
    };
    let lines = addr2line::Context::from_dwarf(Dwarf::load(section).ok()?).ok()?;
    let span = lines.find_location(offset).ok().flatten().and_then(|place| {
        Some(Span::new(
            place.file?.trim_start_matches("./"),
            place.line?,
            place.column.unwrap_or(1).max(1),
        ))
    });
    Some(Note { message: format!("in {function}"), span })
}

fn signal_name(signal: i32) -> String {
    match signal {
        libc::SIGSEGV => "SIGSEGV (a bad address or a stack overflow)".to_owned(),
        libc::SIGABRT => "SIGABRT".to_owned(),
        libc::SIGFPE => "SIGFPE (an arithmetic fault)".to_owned(),
        libc::SIGILL => "SIGILL (a trap, or code that should not be reached)".to_owned(),
        libc::SIGTRAP => "SIGTRAP".to_owned(),
        _ => ExitStatus::from_raw(signal).to_string(),
    }
}
