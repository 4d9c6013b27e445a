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
use std::fmt;

use msvc_demangler::DemangleFlags;
use serde::{Deserialize, Serialize};

use self::query::{GUARD_FILE, QUERY_FILE, Query};
use super::Chain;
use crate::plan::unseen::asks_about_modules;
use crate::plan::{ContextPlan, TextCause};
use crate::platform::Port;
use crate::store::{Bucket, Stage};
use crate::tools::shipped::FACT_PROBES;
use crate::tools::{Compiler, Services, ToolOutput, Unit, diagnostics};
use crate::util::text::{demangle, words};
use crate::wire::{
    CallFacts, Code, Diagnostic, FactAnswer, FactError, FactQuery, Failure, Fallible,
};

/// The constants of `module-maps/facts.hpp`.
mod constants {
    include!(concat!(env!("OUT_DIR"), "/facts.rs"));
}

/// A context to ask about.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub services: Services<'a>,
    pub plan: &'a ContextPlan,
    pub chain: &'a Chain,
}

type Answer = Result<FactAnswer, Unanswered>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Unanswered {
    /// What Clang said, or what is wrong with the query.
    Refused(String),
    /// Clang turns calls of some library functions into instructions, unless it is told not to.
    NoSymbol,
    NotDescribed,
}

/// Whether Clang may turn a call of a library function into instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Builtins {
    Expanded,
    Called,
}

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

impl Facts<'_> {
    /// One answer for each query, in order.
    pub fn ask(self, queries: &[&FactQuery]) -> Fallible<Vec<FactAnswer>> {
        let parsed: Vec<_> = queries.iter().map(|query| Query::parse(query)).collect();
        let valid: Vec<_> = parsed.iter().flatten().cloned().collect();
        let mut answers = self.answer(&valid)?.into_iter();
        let mut all = Vec::new();
        for (parsed, query) in parsed.into_iter().zip(queries) {
            let mut answer = match parsed {
                Ok(_) => answers.next().unwrap_or(Err(Unanswered::NotDescribed)),
                Err(why) => Err(Unanswered::Refused(why)),
            };
            if let (Ok(FactAnswer::Type(facts)), Some(asked)) = (&mut answer, &query.r#type) {
                facts.r#type.clone_from(asked);
            }
            all.push(
                answer.unwrap_or_else(|it| FactAnswer::Error(FactError { error: it.to_string() })),
            );
        }
        Ok(all)
    }

    /// An error for each of the context's imported names that does not exist.
    pub fn check_imports(self) -> Fallible<Vec<Diagnostic>> {
        let names = &self.plan.target.context.names;
        let names: Vec<_> = names.iter().cloned().map(Query::Name).collect();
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
        let key = (self.chain.key(self.plan, Bucket::Facts, "the facts"))
            .with_text("query", &serde_json::json!(queries).to_string());
        let entry = self.services.cache.get(&key, |stage| self.solve_all(stage, queries))?;
        Ok(entry.value.clone())
    }

    fn solve_all(self, stage: &mut Stage<'_>, queries: &[Query]) -> Fallible<Vec<Answer>> {
        let mut answers = BTreeMap::new();
        let (calls, others): (Vec<_>, Vec<_>) =
            (0..queries.len()).partition(|at| matches!(queries[*at], Query::Call { .. }));
        for numbers in [&others, &calls] {
            self.solve(stage, queries, numbers, Builtins::Expanded, &mut answers)?;
        }
        // A failure could be the modules' doing, so plain text has the last word.
        let textual = Chain::textual(self.plan, TextCause::Reference);
        let as_text = Facts { chain: &textual, ..self };
        let is_noticed = self.chain.is_noticed(stage);
        let asks =
            |at: usize| !self.chain.modules.is_empty() && asks_about_modules(queries[at].subject());
        for (mut numbers, builtins) in [(others, Builtins::Expanded), (calls, Builtins::Called)] {
            numbers.retain(|at| match &answers[at] {
                Ok(_) => is_noticed || asks(*at),
                Err(Unanswered::NoSymbol) => true,
                Err(_) => !self.chain.modules.is_empty(),
            });
            as_text.solve(stage, queries, &numbers, builtins, &mut answers)?;
        }
        Ok(answers.into_values().collect())
    }

    fn solve(
        self,
        stage: &mut Stage<'_>,
        queries: &[Query],
        numbers: &[usize],
        builtins: Builtins,
        answers: &mut BTreeMap<usize, Answer>,
    ) -> Fallible<()> {
        let pending = |&number: &usize| {
            let forms = queries[number].forms(number).into_iter().rev().collect();
            Pending { number, query: &queries[number], forms, error: String::new() }
        };
        let mut batches: Vec<Vec<_>> = vec![numbers.iter().map(pending).collect()];
        while let Some(mut batch) = batches.pop() {
            for failed in batch.extract_if(.., |pending| pending.forms.is_empty()) {
                answers.insert(failed.number, Err(Unanswered::Refused(failed.error)));
            }
            if batch.is_empty() {
                continue;
            }
            let output = self.compile(stage, &batch, builtins)?;
            if output.status.success() {
                answers.extend(self.read(&output, &batch, builtins));
                continue;
            }
            // An error in the headers is the context's, and no query's.
            Failure::check(&self.chain.check(self.services, self.plan)?.value)?;
            let errors = diagnostics::errors(&output, Code::FactFailed, None);
            let mut progress = false;
            for pending in &mut batch {
                progress |= pending.take_own_error(&errors);
            }
            // No query is named, so halve the batch until the one at fault stands alone.
            if !progress && batch.len() > 1 {
                batches.push(batch.split_off(batch.len() / 2));
            } else if !progress {
                batch[0].forms.pop();
                batch[0].error = errors
                    .first()
                    .map_or_else(|| format!("Clang failed ({})", output.status), describe);
            }
            batches.push(batch);
        }
        Ok(())
    }

    fn compile(
        self,
        stage: &mut Stage<'_>,
        batch: &[Pending<'_>],
        builtins: Builtins,
    ) -> Fallible<ToolOutput> {
        let target = &self.plan.target;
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
        let product = Port::Product.path();
        all.extend(["-debug-info-kind=standalone", "-dwarf-version=5", "-o", &product]);
        if !matches!(batch[0].query, Query::Call { .. }) {
            all.push("-fdump-record-layouts");
        } else if !target.toolchain().optimizes() {
            // Only an optimizing Clang describes the functions that it calls.
            all.extend(["-O1", "-U__OPTIMIZE__", "-D__NO_INLINE__=1"]);
        }
        if builtins == Builtins::Called {
            all.push("-fno-builtin");
        }
        let prelude = self.chain.prelude();
        let unit = Unit { own_header: FACT_PROBES, source: &source, ..Unit::of_prelude(&prelude) };
        // With it, a destructor that adds nothing to its base's is replaced by that one.
        let mut toolchain = target.toolchain().clone();
        toolchain.compiler.retain(|option| option != "-mconstructor-aliases");
        let compiler = Compiler::new(self.services, &toolchain, &target.shipped_headers);
        compiler.compile(stage, &unit, &[self.chain.options(), words(&all)].concat())
    }

    fn read(
        self,
        output: &ToolOutput,
        batch: &[Pending<'_>],
        builtins: Builtins,
    ) -> Vec<(usize, Answer)> {
        let ir = String::from_utf8_lossy(&output.product);
        let module = ir::Ir::parse(&ir);
        let dump = String::from_utf8_lossy(&output.stdout);
        let layouts = layouts::Layouts::parse(&dump);
        let answer = |number, query: &Query| match query {
            Query::Type(text) => types::read(&module, &layouts, number, text)
                .map(|facts| FactAnswer::Type(Box::new(facts)))
                .ok_or(Unanswered::NotDescribed),
            Query::Value(_) => values::read(&module, number)
                .ok_or(Unanswered::NotDescribed)?
                .map(FactAnswer::Value)
                .map_err(Unanswered::Refused),
            Query::Call { .. } => self
                .call(&module, number, builtins)
                .map(FactAnswer::Call)
                .ok_or(Unanswered::NoSymbol),
            Query::Name(name) => Ok(FactAnswer::Label(name.clone())),
        };
        batch.iter().map(|it| (it.number, answer(it.number, it.query))).collect()
    }

    fn call(self, module: &ir::Ir<'_>, number: usize, builtins: Builtins) -> Option<CallFacts> {
        let call = module.call(number)?;
        let return_type = module.spelling(number)?;
        let signature = match call.declaration {
            Some(function) => spelling::of_function(function, &spelling::qualified(function)),
            None if call.symbol.starts_with("_Z") => demangle(&call.symbol),
            None if call.symbol.starts_with('?') => {
                let flags = DemangleFlags::NO_ACCESS_SPECIFIERS
                    | DemangleFlags::NO_MS_KEYWORDS
                    | DemangleFlags::NO_CLASS_TYPE
                    | DemangleFlags::llvm();
                msvc_demangler::demangle(&call.symbol, flags)
                    .unwrap_or_else(|_| call.symbol.clone())
            }
            None if builtins == Builtins::Called => call.symbol.clone(),
            None => return None,
        };
        let toolchain = self.plan.target.toolchain();
        let has_exceptions = toolchain.has_option(|option| option == "-fcxx-exceptions");
        let noexcept = module.numbers(number)? == [1] || (has_exceptions && call.cannot_unwind);
        Some(CallFacts { signature, return_type, noexcept, symbol: call.symbol })
    }
}

impl Pending<'_> {
    /// Gives up the form that was tried if one of `errors` is about it, and says whether one was.
    fn take_own_error(&mut self, errors: &[Diagnostic]) -> bool {
        let own_file = |prefix| format!("{prefix}{}>", self.number);
        let query = own_file(QUERY_FILE);
        let guard = own_file(GUARD_FILE);
        for error in errors {
            let Some(file) = file_of(error) else { continue };
            if file == query {
                let namespace = format!("{}::", query::namespace(self.number));
                self.error = describe(error).replace(&namespace, "");
            }
            // A guard's error only says that the form does not apply.
            if file == query || file == guard {
                self.forms.pop();
                return true;
            }
        }
        false
    }
}

impl fmt::Display for Unanswered {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Refused(why) => why,
            Self::NoSymbol => "the call needs no function, as Clang expands it in place",
            Self::NotDescribed => "Clang's output does not describe it",
        })
    }
}

/// The query's or the guard's text that an error is about.
fn file_of(error: &Diagnostic) -> Option<&str> {
    let mut files = error.spans().map(|span| span.file.as_str());
    files.find(|file| file.starts_with(QUERY_FILE) || file.starts_with(GUARD_FILE))
}

/// Clang's message, and those of its notes that point into real files.
fn describe(error: &Diagnostic) -> String {
    let notes = error.notes.iter().filter_map(|note| Some((note.span.as_ref()?, &note.message)));
    let notes = notes.filter(|(span, _)| !span.file.starts_with('<') && !Port::is_path(&span.file));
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
