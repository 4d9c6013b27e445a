//! Calls a provider's entries in order.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::call::{Call, CallResult};
use super::loader::{Loader, Program};
use super::questions::Questions;
use super::verdict::ReturnedText;
use super::{RunSettings, executable};
use crate::platform::{Observation, PREVIEW_BYTES, Platform, Stamp, Stream, UsedPath};
use crate::prepare::provider::{Compiled, IMAGE};
use crate::prepare::support::{Form, SupportLibrary};
use crate::prepare::{Executable, Prepared};
use crate::resolve::Provider;
use crate::store::Lease;
use crate::tools::Services;
use crate::wire::macros::accept::{InputForm, accept};
use crate::wire::macros::lower;
use crate::wire::{
    CapturedOutput, Code, Diagnostic, EntryOutput, FactAnswer, FactQuery, Fallible, HostFact,
    HostQuery, OutputKind,
};

#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub services: Services<'a>,
    pub loader: &'a Loader,
    pub prepared: &'a Prepared,
    pub provider: &'a Provider,
    pub code: Runnable<'a>,
    pub settings: RunSettings<'a>,
}

#[derive(Clone, Copy)]
pub enum Runnable<'a> {
    Stored(&'a Lease<Compiled>),
    Executable(&'a Executable),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conditions {
    Usual,
    /// In a new process, with another calendar, process id and address layout.
    Disturbed,
}

/// Everything that running the entries adds to a result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    pub outputs: Vec<EntryOutput>,
    pub diagnostics: Vec<Diagnostic>,
    pub captured: CapturedOutput,
    /// Each list of queries that it asked at once, with the answers.
    pub facts: Vec<FactBatch>,
    /// The compiler's answers that it used.
    pub host_facts: Vec<HostFact>,
    /// The queries that it stopped for. If there are any, nothing else of the run counts.
    #[serde(skip)]
    pub pending: Vec<HostQuery>,
    /// What it used of the declared folders, or through `input.read` and `input.list`.
    pub used: BTreeSet<UsedPath>,
    pub bindings: Vec<String>,
    /// Whether an entry's text was taken as a macro's output.
    pub is_macro: bool,
    pub was_sandboxed: bool,
    /// Whether an entry was stopped, or crashed, rather than returning.
    pub was_cut_short: bool,
    /// Whether an entry asked for memory or the like, and got none.
    pub ran_out: bool,
    pub saw_metadata: bool,
    #[serde(skip)]
    pub library_effect: Option<String>,
    /// If it saw any, the stamp that each declared file had.
    pub stamps: Vec<Option<Stamp>>,
    /// The paths that the loader and the C library looked at.
    #[serde(skip)]
    pub loaded: Vec<Observation>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FactBatch {
    pub queries: Vec<FactQuery>,
    pub answers: Vec<FactAnswer>,
}

impl Invocation<'_> {
    pub fn run(&self, conditions: Conditions) -> Fallible<Run> {
        let Self { services, provider, settings, .. } = *self;
        let mut run = Run { was_sandboxed: true, ..Run::default() };
        let mut questions = Questions::new(self);
        for &entry in &provider.invoke {
            let call = Call { services, provider, entry, input: settings.input };
            let answer = &mut |question: &[u8]| questions.answer(call.name(), question, &mut run);
            let result = match self.code {
                Runnable::Stored(compiled) if Platform::current() == Platform::Portable => {
                    executable::call(&call, &compiled.folder.join(IMAGE), false, answer)?
                }
                Runnable::Stored(compiled) => {
                    self.loader.call(&call, &self.program(compiled, conditions)?, answer)?
                }
                Runnable::Executable(program) => {
                    executable::call(&call, &program.path(), program.is_sanitized, answer)?
                }
            };
            if !run.pending.is_empty() {
                return Ok(run);
            }
            if let Some(value) = run.add(result) {
                self.add_output(&mut run, call.name(), value);
            }
            if run.diagnostics.iter().any(Diagnostic::is_error) {
                break;
            }
        }
        if !run.was_sandboxed {
            run.diagnostics.extend(self.unseen_overlay());
        }
        Ok(run)
    }

    /// Only the sandbox can hand an unsaved text to a provider that opens the file itself.
    fn unseen_overlay(&self) -> Option<Diagnostic> {
        let overlay = *self.provider.readable.unsaved(&self.services.job.overlays).first()?;
        Some(Code::SandboxUnavailable.warning(format!(
            "without the sandbox, only `input.read` gives the unsaved text of {}",
            overlay.path.display()
        )))
    }

    pub fn ask(&self, queries: &[FactQuery]) -> Fallible<Vec<FactAnswer>> {
        self.prepared.target.with_layers().ask(self.services, &Vec::from_iter(queries))
    }

    fn program<'a>(
        &'a self,
        compiled: &'a Lease<Compiled>,
        conditions: Conditions,
    ) -> Fallible<Program<'a>> {
        let is_shared =
            |library: &Lease<SupportLibrary>| matches!(library.value.form, Form::Shared(_));
        Ok(Program {
            compiled,
            linker: self.prepared.code_context().plan.target.toolchain().linker()?,
            has_shared_libraries: self.prepared.support.iter().any(is_shared),
            wants_sandbox: self.settings.sandbox,
            is_disturbed: conditions == Conditions::Disturbed,
        })
    }

    fn add_output(&self, run: &mut Run, entry: &str, value: ReturnedText) {
        let ReturnedText { mut text, from_macro_library } = value;
        if from_macro_library || self.settings.output_kind != OutputKind::Value {
            run.is_macro = true;
            let form = if from_macro_library { InputForm::Record } else { InputForm::Any };
            let check = || accept(entry, &text, self.settings.input, form, &run.host_facts);
            let accepted = match self.services.job.phase("accept", check) {
                Ok(accepted) => accepted,
                Err(error) => return run.diagnostics.push(error),
            };
            text = accepted.canonical;
            let has_failed = accepted.diagnostics.iter().any(Diagnostic::is_error);
            if self.settings.output_kind == OutputKind::Cosmo0 && !has_failed {
                match lower::to_text(self.settings.input, &text) {
                    Ok(lowered) => text = lowered,
                    Err(error) => return run.diagnostics.push(error),
                }
            }
            run.diagnostics.extend(accepted.diagnostics);
            run.bindings.extend(accepted.bindings);
        }
        run.outputs.push(EntryOutput { entry_point: entry.to_owned(), serialized_output: text });
    }
}

impl Run {
    /// Adds all but the call's value, which it returns.
    fn add(&mut self, result: CallResult) -> Option<ReturnedText> {
        let CapturedOutput {
            stdout_bytes,
            stdout_preview,
            stdout_tail,
            stderr_bytes,
            stderr_preview,
            stderr_tail,
        } = &mut self.captured;
        capture(&result.stdout, stdout_bytes, stdout_preview, stdout_tail);
        capture(&result.stderr, stderr_bytes, stderr_preview, stderr_tail);
        self.diagnostics.extend(result.diagnostics);
        self.loaded.extend(result.loaded);
        self.used.extend(result.used);
        self.ran_out |= result.ran_out;
        self.saw_metadata |= result.saw_metadata;
        self.library_effect = self.library_effect.take().or(result.library_effect);
        self.was_sandboxed &= result.was_sandboxed;
        self.was_cut_short = result.value.is_none();
        result.value
    }
}

fn capture(stream: &Stream, bytes: &mut u64, preview: &mut String, tail: &mut Option<String>) {
    let room = PREVIEW_BYTES.saturating_sub(preview.len()).min(stream.head.len());
    *bytes += stream.bytes;
    *preview += &String::from_utf8_lossy(&stream.head[..room]);
    if stream.bytes > room as u64 {
        *tail = Some(String::from_utf8_lossy(&stream.tail).into_owned());
    }
}
