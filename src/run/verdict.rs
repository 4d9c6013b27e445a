//! Says what a call's transcript means: its value, or why it has none.

use std::process::ExitStatus;

use super::call::{Call, CallResult};
use crate::job::raise;
use crate::platform::{
    self, Effect, EffectUse, Ending, Image, LoadFailure, MAX_QUERY_BYTES, Returned,
    SanitizerReport, Signal, SignalKind, Stream, Transcript, host,
};
use crate::util::text::demangle;
use crate::wire::{Code, Diagnostic, Note, Span};

pub struct Verdict<'a> {
    pub call: &'a Call<'a>,
    pub image: Option<&'a Image>,
}

pub struct ReturnedText {
    pub text: String,
    pub from_macro_library: bool,
}

const MAX_FRAMES: usize = 16;

/// Parts of the names of our own functions, which a backtrace leaves out.
const OWN_FUNCTIONS: &[&str] = &["__cosmo_eval", "cosmo_eval_adapt", "__wrap_main", "call_entry"];

impl Verdict<'_> {
    pub fn judge(&self, ending: Ending, mut transcript: Transcript) -> CallResult {
        let mut diagnostics = Vec::new();
        if panic_message(&transcript.stderr).is_some() {
            transcript.effects.retain(|used| !is_for_backtrace(used));
        }
        let by_library = transcript.effects.iter().find(|used| used.effect == Effect::LibrarysOwn);
        let library_effect = by_library.map(|used| used.subject.clone());
        for diagnostic in transcript.effects.iter().filter_map(|used| self.effect(used)) {
            if !diagnostics.contains(&diagnostic) {
                diagnostics.push(diagnostic);
            }
        }
        let value = match self.value(ending, &mut transcript) {
            Ok(value) if !diagnostics.iter().any(Diagnostic::is_error) => Some(value),
            Ok(_) => None,
            Err(error) => {
                diagnostics.push(error);
                None
            }
        };
        let Transcript { stdout, stderr, loaded, used, ran_out, saw_metadata, .. } = transcript;
        CallResult {
            value,
            diagnostics,
            stdout,
            stderr,
            loaded,
            used,
            ran_out,
            saw_metadata,
            library_effect,
            was_sandboxed: false,
        }
    }

    fn value(
        &self,
        ending: Ending,
        transcript: &mut Transcript,
    ) -> Result<ReturnedText, Diagnostic> {
        let entry = self.call.name();
        let limits = &self.call.services.job.limits;
        let invalid = |why: String| Code::InvalidOutput.error(format!("`{entry}` returned {why}"));
        let text = |bytes| {
            String::from_utf8(bytes)
                .map_err(|error| invalid(format!("text that is not UTF-8: {error}")))
        };
        match (ending, transcript.returned.take()) {
            (_, Some(Returned::NotLoaded(failure))) => Err(load_error(failure)),
            (Ending::Done, Some(Returned::Text(bytes))) => {
                Ok(ReturnedText { text: text(bytes)?, from_macro_library: false })
            }
            (Ending::Done, Some(Returned::Macro(bytes))) => {
                Ok(ReturnedText { text: text(bytes)?, from_macro_library: true })
            }
            (Ending::Done, _) => Err(invalid("a null pointer".to_owned())),
            (Ending::TooLarge(bytes), _) => {
                let limit = limits.output_bytes;
                let message =
                    format!("`{entry}` returned {bytes} bytes, over the limit of {limit}");
                Err(Code::OutputLimit.error(message).hint(raise("maxOutputBytes")))
            }
            (Ending::QueryTooLarge(bytes), _) => Err(Code::OutputLimit
                .error(format!(
                    "`{entry}` asked with {bytes} bytes, and a query may have {MAX_QUERY_BYTES}"
                ))
                .hint("ask about less at a time")),
            (Ending::TimedOut, _) => {
                let millis = limits.run_time.as_millis();
                let message = format!("`{entry}` did not finish in {millis} ms");
                let error = Code::Timeout.error(message).hint(raise("timeoutMillis"));
                let places = transcript.crash.as_ref().map(|stop| self.places(&stop.frames));
                Err(with_backtrace(error, places.unwrap_or_default()))
            }
            (Ending::HelperDied, _) => {
                Err(Code::ProviderInvokeFailed
                    .error(format!("the helper died while `{entry}` ran")))
            }
            (Ending::Exited(status), _) => Err(self.early_end(status, transcript)),
        }
    }

    /// An error for what the sandbox refused, or a warning for what cannot be an input.
    fn effect(&self, used: &EffectUse) -> Option<Diagnostic> {
        let what = &used.subject;
        let entry = self.call.name();
        let declare = if self.call.provider.declared {
            "list the file in `readable-files` in cosmo-eval.toml"
        } else {
            "list the file in the request's `readableFiles`, or give it to `cosmo-eval run --read`"
        };
        let allow = "providers must be pure; `enabled = false` under [sandbox] in cosmo-eval.toml \
                     allows it, and stops results being stored";
        let tried =
            |action: &str| Code::AmbientEffect.error(format!("`{entry}` tried to {action}"));
        Some(match used.effect {
            Effect::Read => tried(&format!("read {what}")).hint(declare),
            Effect::Look => tried(&format!("look up {what}")).hint(declare),
            Effect::Write => tried(&format!("write to {what}")).hint(allow),
            Effect::Program => tried(&format!("start a program: {what}")).hint(allow),
            Effect::Other => tried(what).hint(allow),
            Effect::Clock => self.impurity("the clock", used)?,
            Effect::Entropy => self.impurity("entropy", used)?,
            Effect::Machine => self.impurity("a property of the machine", used)?,
            Effect::LibrarysOwn => return None,
            Effect::Unrecorded => Code::ImpureProvider.warning(format!(
                "`{entry}` used more than can be recorded ({what}), so its result is not stored"
            )),
        })
    }

    fn impurity(&self, source: &str, used: &EffectUse) -> Option<Diagnostic> {
        let provider = self.call.provider;
        if provider.is_assumed_pure {
            return None;
        }
        let (entry, what) = (self.call.name(), &used.subject);
        let reader =
            used.libraries.first().map(|name| format!(" through {name}")).unwrap_or_default();
        let message =
            format!("`{entry}` read {source} ({what}){reader}, so its result is not stored");
        let assume = if provider.declared {
            "`assume-pure = true` for the provider in cosmo-eval.toml"
        } else {
            "`purity: \"assume\"`, or `cosmo-eval run --assume-pure`"
        };
        let hint = format!(
            "pass the value in through the input; or if it never reaches the output, say so with {assume}"
        );
        Some(with_backtrace(
            Code::ImpureProvider.warning(message).hint(hint),
            self.places(&used.frames),
        ))
    }

    fn early_end(&self, status: ExitStatus, transcript: &Transcript) -> Diagnostic {
        let entry = self.call.name();
        let crash = transcript.crash.as_ref();
        let Some(signal) = crash.map(|crash| crash.signal).or(Signal::of(status)) else {
            let code = status.code().unwrap_or_default();
            let message = format!("`{entry}` exited with status {code} instead of returning");
            return Code::ProviderInvokeFailed.error(message);
        };
        let last_words = match signal.kind() {
            SignalKind::Abort => panic_message(&transcript.stderr)
                .unwrap_or_else(|| last_words(&String::from_utf8_lossy(&transcript.stderr.tail))),
            _ => String::new(),
        };
        let error = if transcript.ran_out || signal.kind() == SignalKind::OverMemory {
            out_of_memory(self.call)
        } else if signal.kind() == SignalKind::ForbiddenCall {
            Code::AmbientEffect.error(format!(
                "`{entry}` made a forbidden system call while it had SIGSYS blocked or reset"
            ))
        } else {
            let separator = if last_words.is_empty() { "" } else { ": " };
            let message = format!("`{entry}` was ended by {signal}{separator}{last_words}");
            Code::ProviderInvokeFailed.error(message)
        };
        with_backtrace(error, crash.map(|crash| self.places(&crash.frames)).unwrap_or_default())
    }

    fn places(&self, frames: &[u64]) -> Vec<(String, Option<Span>)> {
        let bytes = self.image.map(Image::bytes).unwrap_or_default();
        let mut frames = frames.to_vec();
        frames.dedup();
        frames.iter().filter_map(|offset| platform::locate(&bytes, *offset)).collect()
    }
}

pub fn out_of_memory(call: &Call<'_>) -> Diagnostic {
    let limit = bytesize::ByteSize(call.services.job.limits.memory_bytes);
    let message = format!("`{}` needed more than {limit} of memory", call.name());
    Code::MemoryLimit.error(message).hint(raise("maxMemoryBytes"))
}

/// What a sanitizer found in a run of `executable`, at the author's line.
pub fn sanitizer_error(call: &Call<'_>, report: &SanitizerReport, executable: &[u8]) -> Diagnostic {
    if report.is_out_of_memory {
        return out_of_memory(call);
    }
    let mut error = Code::ProviderInvokeFailed.error(format!(
        "`{}` was stopped by {}",
        call.name(),
        report.fault
    ));
    error
        .notes
        .extend(report.details.iter().map(|line| Note { message: line.clone(), span: None }));
    // The sanitizer's own functions are in the executable too, without lines.
    let places = report.offsets.iter().filter_map(|at| platform::locate(executable, *at));
    with_backtrace(error, places.filter(|(_, span)| span.is_some()).collect())
}

/// Places an error at the innermost line that is the author's, and lists the frames as its notes.
fn with_backtrace(mut error: Diagnostic, places: Vec<(String, Option<Span>)>) -> Diagnostic {
    let is_ours = |function: &str| OWN_FUNCTIONS.iter().any(|part| function.contains(part));
    let frames: Vec<_> = (places.into_iter().filter(|(function, _)| !is_ours(function)))
        .map(|(function, span)| Note {
            message: format!("in {}", as_written(&function)),
            span: span.map(as_placed),
        })
        .take(MAX_FRAMES)
        .collect();
    let is_authors = |span: &&Span| {
        let is_generated =
            ["/include/cosmo/", "<cosmo0 ", "/rustc/"].iter().any(|it| span.file.contains(it));
        !host::is_system_path(span.file.as_ref()) && !is_generated
    };
    error.span = frames.iter().filter_map(|frame| frame.span.as_ref()).find(is_authors).cloned();
    error.notes.splice(..0, frames);
    error
}

/// In a Cosmo file only the line is known: the column is that of the generated C++.
fn as_placed(span: Span) -> Span {
    if span.file.ends_with(".cos") { Span { column: 1, ..span } } else { span }
}

/// A function that cosmo0 has made goes by its name in Cosmo.
fn as_written(function: &str) -> &str {
    match function.strip_prefix("cosmo0::macros::") {
        Some(rest) => rest.trim_start_matches("own::").split(['(', '[']).next().unwrap_or(rest),
        None => function,
    }
}

/// What a Rust library said when it first panicked.
fn panic_message(stderr: &Stream) -> Option<String> {
    let text = String::from_utf8_lossy(&stderr.head);
    let mut lines = text.lines().skip_while(|line| !line.contains(" panicked at "));
    let place = lines.next()?.split_once(" panicked at ")?.1;
    Some(format!("Rust panicked at {place} {}", lines.next().unwrap_or_default()))
}

/// After a panic, Rust names the thread, and looks for debug information for its own backtrace.
fn is_for_backtrace(used: &EffectUse) -> bool {
    let name = used.subject.rsplit('/').next().unwrap_or_default();
    let is_of_code = name.contains(".so") || [".debug", ".dwp"].iter().any(|it| name.ends_with(it));
    is_of_code
        || used.subject == "gettid"
        || host::is_about_own_process(&used.subject)
        || used.subject.ends_with("working directory")
}

/// The C++ runtime and `assert` print the cause just before they abort.
fn last_words(stderr: &str) -> String {
    let start = ["terminate called", "libc++abi: "].iter().find_map(|mark| stderr.rfind(mark));
    let words = start.map_or(stderr.lines().next_back().unwrap_or_default(), |at| &stderr[at..]);
    // `assert` starts with the program's name.
    let is_program = |name: &str| name == "cosmo-eval" || name.parse::<u32>().is_ok();
    let words =
        words.split_once(": ").filter(|(name, _)| is_program(name)).map_or(words, |(_, rest)| rest);
    words.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn not_confined(cause: impl std::fmt::Display) -> Diagnostic {
    Code::SandboxUnavailable
        .error(format!("cannot set up the sandbox, so the provider was not run: {cause}"))
}

fn load_error(failure: LoadFailure) -> Diagnostic {
    match failure {
        LoadFailure::Undefined { symbol } => {
            Code::ProviderLinkFailed.error(format!("nothing defines `{}`", demangle(&symbol)))
        }
        LoadFailure::NotConfined { cause } => not_confined(cause),
        LoadFailure::NoSandbox => not_confined("the kernel has no filter for system calls"),
        LoadFailure::Other { message } => {
            Code::ProviderLinkFailed.error(format!("cannot load the provider: {message}"))
        }
    }
}
