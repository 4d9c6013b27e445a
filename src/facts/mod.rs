//! Answers questions about C++ by compiling them against the context. Nothing is ever run.
//!
//! A batch is one compile. Queries that Clang refuses are taken out, or asked in their next form,
//! and the rest are compiled again, so every answer comes from a unit with no error in it.

mod ir;
mod layouts;
mod query;
mod spelling;
mod types;
mod values;

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use msvc_demangler::DemangleFlags;

use self::query::{GUARD_FILE, QUERY_FILE, Query};
use crate::clang::{Clang, Unit, diagnostics, words};
use crate::context::Chain;
use crate::shipped::FACT_PROBES;
use crate::store::{Bucket, Stage};
use crate::sys::fd;
use crate::tool::{Output, PRODUCT_FD};
use crate::wire::{CallFacts, Code, Diagnostic, FactAnswer, FactError, FactQuery, Fallible};

/// A context to ask about.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub clang: &'a Clang<'a>,
    pub chain: &'a Chain,
}

type Answer = Result<FactAnswer, String>;

/// A query that has no answer yet.
struct Pending<'a> {
    number: usize,
    query: &'a Query,
    /// The forms still to try, last first.
    forms: Vec<String>,
    error: String,
}

/// The most notes, such as overload candidates, in one error.
const MAX_NOTES: usize = 40;

/// Clang turns calls of some library functions into instructions, unless it is told not to.
const NO_SYMBOL: &str = "the call needs no function, as Clang expands it in place";

impl Facts<'_> {
    /// One answer for each query, in order.
    pub fn ask(self, queries: &[&FactQuery]) -> Fallible<Vec<FactAnswer>> {
        let parsed: Vec<_> = queries.iter().map(|query| Query::parse(query)).collect();
        let valid: Vec<_> = parsed.iter().flatten().cloned().collect();
        let mut answers = self.answer(&valid)?.into_iter();
        let answers = parsed.into_iter().zip(queries).filter_map(|(parsed, query)| {
            let mut answer = parsed.map_or_else(|why| Some(Err(why)), |_| answers.next())?;
            if let (Ok(FactAnswer::Type(facts)), Some(asked)) = (&mut answer, &query.r#type) {
                facts.r#type.clone_from(asked);
            }
            Some(answer.unwrap_or_else(|error| FactAnswer::Error(FactError { error })))
        });
        Ok(answers.collect())
    }

    /// An error for each of the context's imported names that does not exist.
    pub fn check_imports(self) -> Fallible<Vec<Diagnostic>> {
        let names: Vec<_> = self.clang.context.names.iter().cloned().map(Query::Name).collect();
        let failed =
            self.answer(&names)?.into_iter().zip(&names).filter(|(answer, _)| answer.is_err());
        let error = |name: &str| {
            let error = Code::ContextCompileFailed
                .error(format!("the import `{name}` names nothing in the context"));
            error.hint("add the header that declares it")
        };
        Ok(failed.map(|(_, name)| error(name.subject())).collect())
    }

    fn answer(self, queries: &[Query]) -> Fallible<Vec<Answer>> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        let key = self
            .chain
            .key(self.clang, Bucket::Facts, "the facts")
            .with_text("query", &format!("{queries:?}"));
        let entry = self.clang.session.get(&key, |stage| {
            let mut answers = BTreeMap::new();
            let (calls, others): (Vec<_>, _) =
                (0..queries.len()).partition(|at| matches!(queries[*at], Query::Call { .. }));
            for numbers in [&others, &calls] {
                self.solve(stage, queries, numbers, &[], &mut answers)?;
            }
            // A failure could be the modules' doing, so plain text has the last word.
            let textual = Chain::textual(self.clang, String::new());
            for (numbers, options) in [(others, &[][..]), (calls, &["-fno-builtin"])] {
                let is_doubtful = |at: &usize| match &answers[at] {
                    Err(why) => why == NO_SYMBOL || !self.chain.modules.is_empty(),
                    Ok(_) => false,
                };
                let doubtful: Vec<_> = numbers.into_iter().filter(is_doubtful).collect();
                Facts { chain: &textual, ..self }.solve(
                    stage,
                    queries,
                    &doubtful,
                    options,
                    &mut answers,
                )?;
            }
            Ok(Vec::from_iter(answers.into_values()))
        })?;
        Ok(entry.value.clone())
    }

    fn solve(
        self,
        stage: &mut Stage<'_>,
        queries: &[Query],
        numbers: &[usize],
        options: &[&str],
        answers: &mut BTreeMap<usize, Answer>,
    ) -> Fallible<()> {
        let pending = |&number: &usize| {
            let forms = queries[number].forms(number).into_iter().rev().collect();
            Pending { number, query: &queries[number], forms, error: String::new() }
        };
        let mut batches: Vec<Vec<_>> = vec![numbers.iter().map(pending).collect()];
        while let Some(mut batch) = batches.pop() {
            for failed in batch.extract_if(.., |pending| pending.forms.is_empty()) {
                answers.insert(failed.number, Err(failed.error));
            }
            if batch.is_empty() {
                continue;
            }
            let output = self.compile(stage, &batch, options)?;
            if output.status.success() {
                answers.extend(self.read(&output, &batch, !options.is_empty()));
                continue;
            }
            let errors = diagnostics::parse(&output.stderr, Code::FactFailed, None);
            let errors: Vec<_> =
                errors.iter().filter(|it| it.is_error()).map(|it| (place(it), it)).collect();
            let mut progress = false;
            for pending in &mut batch {
                let own = errors.iter().find_map(|(place, error)| {
                    Some((place.filter(|(at, _)| *at == pending.number)?.1, error))
                });
                if let Some((is_guard, error)) = own {
                    pending.forms.pop();
                    if !is_guard {
                        pending.error = describe(error)
                            .replace(&format!("{}::", query::namespace(pending.number)), "");
                    }
                    progress = true;
                }
            }
            // No query is named, so halve the batch until the one at fault stands alone.
            if !progress && batch.len() > 1 {
                batches.push(batch.split_off(batch.len() / 2));
            } else if !progress {
                batch[0].forms.pop();
                batch[0].error = errors.first().map_or_else(
                    || format!("Clang failed ({})", output.status),
                    |(_, it)| describe(it),
                );
            }
            batches.push(batch);
        }
        Ok(())
    }

    fn compile(
        self,
        stage: &mut Stage<'_>,
        batch: &[Pending<'_>],
        options: &[&str],
    ) -> Fallible<Output> {
        let forms = batch.iter().filter_map(|pending| pending.forms.last()).map(String::as_str);
        // A header may have left a pragma open, which must not lay out our own probes.
        let source: String = std::iter::once("#pragma pack()\n").chain(forms).collect();
        let mut all = vec![
            "-w",
            "-ferror-limit",
            "0",
            "-fno-spell-checking",
            "-emit-llvm",
            "-disable-llvm-passes",
        ];
        let product = fd::path(PRODUCT_FD);
        all.extend(["-debug-info-kind=standalone", "-dwarf-version=5", "-o", &product]);
        if !matches!(batch[0].query, Query::Call { .. }) {
            all.push("-fdump-record-layouts");
        } else if !self.clang.toolchain.optimizes() {
            // Only an optimizing Clang describes the functions that it calls.
            all.extend(["-O1", "-U__OPTIMIZE__", "-D__NO_INLINE__=1"]);
        }
        let unit = Unit {
            own_header: FACT_PROBES,
            prelude: &self.chain.prelude(),
            source: &source,
            directory: Path::new("/"),
        };
        // With it, a destructor that adds nothing to its base's is replaced by that one.
        let mut toolchain = self.clang.toolchain.clone();
        toolchain.compiler.retain(|option| option != "-mconstructor-aliases");
        let output = Clang { toolchain: &toolchain, ..*self.clang }.compile(
            stage,
            &unit,
            &[self.chain.options(), words(&all), words(options)].concat(),
        )?;
        if output.status.signal().is_some() && self.chain.modules.is_empty() {
            stage.decline();
        }
        Ok(output)
    }

    fn read(
        self,
        output: &Output,
        batch: &[Pending<'_>],
        is_last_try: bool,
    ) -> Vec<(usize, Answer)> {
        let (ir, dump) =
            (String::from_utf8_lossy(&output.product), String::from_utf8_lossy(&output.stdout));
        let (module, layouts) = (ir::Module::parse(&ir), layouts::Layouts::parse(&dump));
        let answer = |&Pending { number, query, .. }: &Pending<'_>| {
            let answer = match query {
                Query::Type(text) => types::read(&module, &layouts, number, text)
                    .map(|it| Ok(FactAnswer::Type(Box::new(it)))),
                Query::Value(_) => {
                    values::read(&module, number).map(|value| value.map(FactAnswer::Value))
                }
                Query::Call { .. } => Some(
                    self.call(&module, number, is_last_try)
                        .map(FactAnswer::Call)
                        .ok_or(NO_SYMBOL.to_owned()),
                ),
                Query::Name(name) => Some(Ok(FactAnswer::Label(name.clone()))),
            };
            (
                number,
                answer.unwrap_or_else(|| Err("Clang's output does not describe it".to_owned())),
            )
        };
        batch.iter().map(answer).collect()
    }

    fn call(self, module: &ir::Module<'_>, number: usize, is_last_try: bool) -> Option<CallFacts> {
        let (call, return_type) = (module.call(number)?, module.spelling(number)?);
        let signature = match call.declaration {
            Some(function) => spelling::of_function(function, &spelling::qualified(function)),
            None if call.symbol.starts_with("_Z") => crate::link::demangle(&call.symbol),
            None if call.symbol.starts_with('?') => {
                let flags = DemangleFlags::NO_ACCESS_SPECIFIERS
                    | DemangleFlags::NO_MS_KEYWORDS
                    | DemangleFlags::NO_CLASS_TYPE
                    | DemangleFlags::llvm();
                msvc_demangler::demangle(&call.symbol, flags)
                    .unwrap_or_else(|_| call.symbol.clone())
            }
            None if is_last_try => call.symbol.clone(),
            None => return None,
        };
        let has_exceptions = self.clang.toolchain.has_option(|option| option == "-fcxx-exceptions");
        let noexcept = module.numbers(number)? == [1] || (has_exceptions && call.cannot_unwind);
        Some(CallFacts { signature, return_type, noexcept, symbol: call.symbol })
    }
}

/// The query that an error is about, and whether it only says that a form does not apply.
fn place(error: &Diagnostic) -> Option<(usize, bool)> {
    let mut spans =
        error.span.iter().chain(error.notes.iter().filter_map(|note| note.span.as_ref()));
    spans.find_map(|span| {
        let (query, guard) =
            (span.file.strip_prefix(QUERY_FILE), span.file.strip_prefix(GUARD_FILE));
        Some((query.or(guard)?.strip_suffix('>')?.parse().ok()?, guard.is_some()))
    })
}

/// Clang's message, and those of its notes that point into real files.
fn describe(error: &Diagnostic) -> String {
    let notes = error.notes.iter().filter_map(|note| Some((note.span.as_ref()?, &note.message)));
    let notes = notes.filter(|(span, message)| {
        !span.file.starts_with('<')
            && !span.file.starts_with("/proc/")
            && *message != "included from here"
    });
    let notes: String =
        notes.take(MAX_NOTES).map(|(span, message)| format!("\n{span}: {message}")).collect();
    without_aliases(&error.message) + &notes
}

/// Rewrites `'__type' (aka 'S')`, which names an alias of ours, as `'S'`.
fn without_aliases(message: &str) -> String {
    let rewritten = message.split_once("' (aka '").and_then(|(before, after)| {
        let (start, alias) = before.rsplit_once('\'')?;
        let (real, rest) = after.split_once("')")?;
        let is_ours = ["__type", "__class", "__argument_", "__object"]
            .iter()
            .any(|name| alias.contains(name));
        is_ours.then(|| format!("{start}'{real}'{}", without_aliases(rest)))
    });
    rewritten.unwrap_or_else(|| message.to_owned())
}
