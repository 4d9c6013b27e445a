//! Runs a provider's entries in order, and keeps the outcome when it is sure to be repeatable.

use serde::{Deserialize, Serialize};

use super::target::Target;
use crate::context::CODE_LIBRARY;
use crate::macros::accept::accept;
use crate::provider::{self, Builder, Compiled, Plan};
use crate::run::{PREVIEW_BYTES, Part, Program, Stream};
use crate::store::{Bucket, Held, Key, Observation, Stage};
use crate::support::{self, Form};
use crate::toolchain::is_common_system_path;
use crate::wire::{
    CapturedOutput, Code, CosmoEvalRequest, Diagnostic, EntryOutput, FactAnswer, FactQuery,
    Failure, Fallible, OutputKind, json,
};

#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub builder: &'a Builder<'a>,
    pub plan: &'a Plan,
    pub compiled: &'a Held<Compiled>,
    /// What the provider's questions are about.
    pub target: &'a Target<'a>,
    pub request: &'a CosmoEvalRequest,
    pub sandbox: bool,
}

/// Everything that running the entries adds to a result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    pub outputs: Vec<EntryOutput>,
    pub diagnostics: Vec<Diagnostic>,
    pub captured: CapturedOutput,
    pub facts: Vec<(FactQuery, FactAnswer)>,
    pub bindings: Vec<String>,
    pub was_sandboxed: bool,
    /// Whether an entry was stopped, or crashed, rather than returning.
    pub was_cut_short: bool,
}

/// The most distinct questions that one run may ask.
const MAX_QUESTIONS: usize = json::MAX_LIST;

impl Invocation<'_> {
    /// The stored run, or a new one. Identical requests wait on its lock, and so share it.
    pub fn stored(&self) -> Fallible<Held<Run>> {
        let (session, provider) = (self.builder.clang.session, self.builder.provider);
        let key = Key::new(Bucket::Results, "the result")
            .with("provider", &self.compiled.id)
            .with_each("provider identity", &provider.identity)
            .with("context key", &self.target.key_id)
            .with_text("input", self.input())
            .with_each("entry", provider.invoke.iter().map(|at| &provider.entries[*at]))
            .with("output kind", format_args!("{:?}", self.request.output_kind))
            .with("limits", format_args!("{:?}", session.job.limits))
            .with_each("readable file", provider.readable_files.iter().map(|path| path.display()))
            .with_each(
                "directory",
                provider.readable_files.first().map(|_| provider.directory.display()),
            );
        let facts_hold = |run: &Run| {
            run.facts.iter().all(|(query, then)| {
                self.target.ask(&[query]).is_ok_and(|now| now == [then.clone()])
            })
        };
        let held = session.engine.store.get_where(session.job, &key, &facts_hold, |stage| {
            let declared: Vec<_> =
                provider.readable_files.iter().map(|path| Observation::now(path)).collect();
            let run = self.run(Some(stage), false)?;
            stage.observe(&declared, &|_| false);
            let is_impure =
                run.diagnostics.iter().any(|diagnostic| diagnostic.is(Code::ImpureProvider));
            if run.was_cut_short || is_impure || !run.was_sandboxed || !self.compiled.is_stored() {
                stage.decline();
            }
            Ok(run)
        })?;
        session.account(&key, &held);
        Ok(held)
    }

    pub fn run(&self, mut stage: Option<&mut Stage<'_>>, disturbed: bool) -> Fallible<Run> {
        let (session, provider) = (self.builder.clang.session, self.builder.provider);
        let program = self.program()?;
        let mut run = Run { was_sandboxed: true, ..Run::default() };
        for &entry in &provider.invoke {
            let oracle = &mut |question: &[u8]| self.answer(question, &mut run.facts);
            let call = session.engine.runner.call(
                session,
                &program,
                (entry, self.input()),
                disturbed,
                oracle,
            )?;
            if let Some(stage) = &mut stage {
                stage.observe(&call.loaded, &is_common_system_path);
            }
            let CapturedOutput { stdout_bytes, stdout_preview, stderr_bytes, stderr_preview } =
                &mut run.captured;
            capture(&call.stdout, stdout_bytes, stdout_preview);
            capture(&call.stderr, stderr_bytes, stderr_preview);
            run.diagnostics.extend(call.diagnostics);
            run.was_sandboxed &= call.was_sandboxed;
            run.was_cut_short = call.value.is_none();
            let Some(value) = call.value else { break };

            let (name, mut text) = (&provider.entries[entry], value.text);
            if value.from_macro_library || self.request.output_kind == OutputKind::Macro {
                match session
                    .job
                    .phase("accept", || accept(name, &text, self.input(), value.from_macro_library))
                {
                    Ok(accepted) => {
                        text = accepted.canonical;
                        run.diagnostics.extend(accepted.diagnostics);
                        run.bindings.extend(accepted.bindings);
                    }
                    Err(error) => {
                        run.diagnostics.push(error);
                        break;
                    }
                }
            }
            run.outputs.push(EntryOutput { entry_point: name.clone(), serialized_output: text });
            if Failure::check(&run.diagnostics).is_err() {
                break;
            }
        }
        Ok(run)
    }

    fn input(&self) -> &str {
        self.request.serialized_input.as_deref().unwrap_or_default()
    }

    fn program(&self) -> Fallible<Program<'_>> {
        let (Builder { clang, question, provider, support }, compiled) =
            (self.builder, &self.compiled.value);
        let runner = &clang.session.engine.runner;
        let mut parts = vec![runner.image(self.compiled, provider::LIBRARY)?];
        for (_, layer) in
            self.plan.layers().enumerate().filter(|(at, _)| compiled.layers.contains(at))
        {
            parts.push(runner.image(layer, CODE_LIBRARY)?);
        }
        let macro_library = compiled
            .uses_macro_library
            .then(|| support::macro_library(clang, question))
            .transpose()?;
        for library in support.iter().chain(&macro_library) {
            parts.push(match &library.value.form {
                Form::Shared(path) => Part::OnDisk(path.clone()),
                _ => runner.image(library, support::LIBRARY)?,
            });
        }
        let (linker, replaces_allocation) =
            (clang.toolchain.linker()?, compiled.replaces_allocation);
        Ok(Program { provider, linker, parts, replaces_allocation, sandbox: self.sandbox })
    }

    fn answer(
        &self,
        question: &[u8],
        asked: &mut Vec<(FactQuery, FactAnswer)>,
    ) -> Fallible<Vec<u8>> {
        let query: FactQuery = json::parse(&String::from_utf8_lossy(question)).unwrap_or_default();
        let at = match asked.iter().position(|(other, _)| *other == query) {
            Some(at) => at,
            None if asked.len() == MAX_QUESTIONS => {
                return Code::FactFailed
                    .fail(format!("the provider asked for more than {MAX_QUESTIONS} facts"));
            }
            None => {
                let answer = self.target.ask(&[&query])?.remove(0);
                asked.push((query, answer));
                asked.len() - 1
            }
        };
        Ok(serde_json::to_vec(&asked[at].1).unwrap_or_default())
    }
}

fn capture(stream: &Stream, bytes: &mut u64, preview: &mut String) {
    let room = PREVIEW_BYTES.saturating_sub(preview.len()).min(stream.head.len());
    *bytes += stream.bytes;
    *preview += &String::from_utf8_lossy(&stream.head[..room]);
}
