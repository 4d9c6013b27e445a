//! Layouts and values: Clang compiles probes, and states the answers as constants and debug information.
//!
//! A batch is one compile. Queries that Clang refuses are taken out, or asked in their next form,
//! and the rest are compiled again, so every answer comes from a unit with no error in it.

mod ir;
mod layouts;
mod types;
mod values;

use super::query::{self, CompiledQuery, GUARD_FILE, NAMESPACE, QUERY_FILE, split_scope};
use super::{Answer, Answers, Facts, class_in, error_text};
use crate::platform::Inherited;
use crate::store::Stage;
use crate::tools::shipped::FACT_PROBES;
use crate::tools::{ToolOutput, Unit, diagnostics};
use crate::util::text::words;
use crate::wire::{Code, Diagnostic, FactAnswer, Failure, Fallible};

/// The constants of `module-maps/facts.hpp`.
mod constants {
    include!(concat!(env!("OUT_DIR"), "/facts.rs"));
}

/// A query that has no answer yet.
struct Pending<'a> {
    number: usize,
    query: &'a CompiledQuery,
    /// The forms still to try, last first.
    forms: Vec<String>,
    error: String,
}

/// Each query comes with its number.
pub fn solve(
    facts: Facts<'_>,
    stage: &mut Stage<'_>,
    queries: &[(usize, CompiledQuery)],
) -> Fallible<Answers> {
    let mut answers = Answers::new();
    let mut batches =
        vec![Vec::from_iter(queries.iter().map(|(number, query)| Pending::new(*number, query)))];
    while let Some(mut batch) = batches.pop() {
        for failed in batch.extract_if(.., |pending| pending.forms.is_empty()) {
            answers.insert(failed.number, Err(failed.error));
        }
        if batch.is_empty() {
            continue;
        }
        let output = compile(facts, stage, &batch)?;
        if output.status.success() {
            answers.extend(read(&output, &batch));
            continue;
        }
        // An error in the headers is the context's, and no query's.
        Failure::check(&facts.chain.check(facts.services, facts.plan)?.value)?;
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
    Ok(answers)
}

/// Gives the fields of `classes` their types without libclang, and so without their aliases.
pub fn spell_fields(
    facts: Facts<'_>,
    stage: &mut Stage<'_>,
    classes: &[(usize, String)],
    answers: &mut Answers,
) -> Fallible<()> {
    let mut queries = Vec::new();
    for (number, class) in classes {
        for field in class_in(answers, *number).iter().flat_map(|it| &it.fields) {
            queries
                .push(CompiledQuery::FieldType { class: class.clone(), field: field.name.clone() });
        }
    }
    let mut spellings =
        solve(facts, stage, &Vec::from_iter(queries.into_iter().enumerate()))?.into_values();
    for (number, _) in classes {
        for field in class_in(answers, *number).into_iter().flat_map(|it| &mut it.fields) {
            if let Some(Ok(FactAnswer::Label(spelling))) = spellings.next() {
                field.r#type.clone_from(&spelling);
                field.canonical = spelling;
            }
        }
    }
    Ok(())
}

fn compile(facts: Facts<'_>, stage: &mut Stage<'_>, batch: &[Pending<'_>]) -> Fallible<ToolOutput> {
    let forms = batch.iter().filter_map(|pending| pending.forms.last()).map(String::as_str);
    // A header may have left a pragma open, which must not lay out our own probes.
    let source: String = std::iter::once("#pragma pack()\n").chain(forms).collect();
    let product = Inherited::Product.path();
    let mut options =
        vec!["-w", "-ferror-limit", "0", "-emit-llvm", "-disable-llvm-passes", "-o", &product];
    options.extend(["-debug-info-kind=standalone", "-dwarf-version=5", "-fdump-record-layouts"]);
    match batch[0].query {
        // Its errors are not shown, and looking for a near name is slow.
        CompiledQuery::Name(_) => options.push("-fno-spell-checking"),
        CompiledQuery::FieldType { .. } => options.push("-fno-access-control"),
        CompiledQuery::Type(_) | CompiledQuery::Value(_) => {}
    }
    let preamble = facts.chain.preamble_for_queries();
    let unit = Unit { own_header: FACT_PROBES, source: &source, ..Unit::of_preamble(&preamble) };
    let compiler = facts.plan.target.compiler(facts.services);
    compiler.compile(stage, &unit, &[facts.chain.options(), words(&options)].concat())
}

fn read(output: &ToolOutput, batch: &[Pending<'_>]) -> Vec<(usize, Answer)> {
    let ir = String::from_utf8_lossy(&output.product);
    let module = ir::Ir::parse(&ir);
    let dump = String::from_utf8_lossy(&output.stdout);
    let layouts = layouts::Layouts::parse(&dump);
    let answer = |number, query: &CompiledQuery| match query {
        CompiledQuery::Type(text) => types::read(&module, &layouts, number, text)
            .map(|facts| Ok(FactAnswer::Type(Box::new(facts)))),
        CompiledQuery::Value(_) => {
            values::read(&module, number).map(|it| it.map(FactAnswer::Value))
        }
        CompiledQuery::Name(name) => Some(Ok(FactAnswer::Label(name.clone()))),
        CompiledQuery::FieldType { .. } => {
            module.spelling(number).map(|it| Ok(FactAnswer::Label(it)))
        }
    };
    let not_described = || Err("Clang's output does not describe it".to_owned());
    batch
        .iter()
        .map(|it| (it.number, answer(it.number, it.query).unwrap_or_else(not_described)))
        .collect()
}

impl<'a> Pending<'a> {
    fn new(number: usize, query: &'a CompiledQuery) -> Self {
        let in_namespace = |form| format!("namespace {NAMESPACE}{number} {{\n{form}}}\n");
        let forms = forms(number, query).into_iter().rev().map(in_namespace).collect();
        Self { number, query, forms, error: String::new() }
    }

    /// Gives up the form that was tried if one of `errors` is about it, and says whether one was.
    fn take_own_error(&mut self, errors: &[Diagnostic]) -> bool {
        let own_file = |prefix| format!("{prefix}{}>", self.number);
        let query = own_file(QUERY_FILE);
        let guard = own_file(GUARD_FILE);
        for error in errors {
            let Some(file) = file_of(error) else { continue };
            if file == query {
                self.error = describe(error);
                self.forms.clear();
                return true;
            }
            if file == guard {
                self.forms.pop();
                return true;
            }
        }
        false
    }
}

/// The ways to ask a query, to be tried in order.
fn forms(number: usize, query: &CompiledQuery) -> Vec<String> {
    let ask = |text: String| query::asking(number, &text);
    let guard = |text: String| query::guarding(number, &text);
    match query {
        CompiledQuery::Type(text) => {
            let form = |not, object| {
                ask(format!("using __type = {text};"))
                    + &guard(format!("static_assert({not}__is_reference(__type), \"\");"))
                    + &ask(format!("__COSMO_FACT_TYPE({number}, {object})"))
            };
            vec![form("!", "__type"), form("", "::__cosmo_eval::__as_field<__type>")]
        }
        CompiledQuery::Value(text) => {
            vec![ask(format!(
                "constexpr const auto &__value = ({text});\n__COSMO_FACT_VALUE({number})"
            ))]
        }
        CompiledQuery::Name(name) => {
            let name = format!("::{}", name.trim_start_matches("::"));
            let mut forms = vec![format!("using {name};"), format!("namespace __alias = {name};")];
            if let (Some(class), _) = split_scope(&name) {
                forms.push(format!("struct __derived : {class} {{ using {name}; }};"));
            }
            forms.into_iter().map(guard).collect()
        }
        CompiledQuery::FieldType { class, field } => {
            let spelling = format!(
                "using __type = {class}; __COSMO_FACT_SPELLING({number}, decltype(__type::{field}))"
            );
            vec![query::unexpanded(field, &ask(spelling))]
        }
    }
}

/// The query's or the guard's text that an error is about.
fn file_of(error: &Diagnostic) -> Option<&str> {
    let mut files = error.spans().map(|span| span.file.as_str());
    files.find(|file| file.starts_with(QUERY_FILE) || file.starts_with(GUARD_FILE))
}

/// Where Clang speaks of a probe, this says what that means for the query.
fn describe(error: &Diagnostic) -> String {
    let mut message = error.message.clone();
    let is_in_probe = error.span.as_ref().is_some_and(|span| Inherited::is_path(&span.file));
    let is_of_probe =
        error.notes.iter().flat_map(|note| &note.span).any(|span| Inherited::is_path(&span.file));
    if let Some(what) =
        message.strip_prefix("invalid application of 'sizeof' to ").filter(|_| is_of_probe)
    {
        message = format!("{what} has no layout; ask for its `shape` instead");
    } else if message.starts_with("constexpr variable '__value' ") {
        message = "it is not a constant expression".to_owned();
    } else if is_in_probe && message.starts_with("static") {
        // A failed assertion ends with its own text, which older Clangs put in quotes.
        let parts = message.trim_end_matches('"').rsplit(['"', ':']);
        message = parts.take(1).map(str::trim).collect();
    }
    let notes = error
        .notes
        .iter()
        .filter_map(|note| Some((note.span.as_ref()?.to_string(), note.message.clone())));
    error_text(&message, notes)
}
