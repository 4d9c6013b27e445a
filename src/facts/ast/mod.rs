//! What C++ declares, from libclang. This is the host's side: it starts the helper, which runs `reader`.

mod inventory;
mod reader;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::reader::reader_main;
use super::Facts;
use super::query::AstQuery;
use crate::platform::Observation;
use crate::store::{Stage, Unstorable};
use crate::tools::helper;
use crate::util::text::words;
use crate::wire::{Diagnostic, FactAnswer, Failure, Fallible, MethodFacts, Span, TypeFacts};

#[derive(Clone, Serialize, Deserialize)]
pub enum Question {
    Asked(AstQuery),
    /// What a layout leaves out about this class.
    Members(String),
}

#[derive(Serialize, Deserialize)]
pub enum Response {
    Fact(FactAnswer),
    Members(ClassMembers),
}

#[derive(Serialize, Deserialize)]
pub struct ClassMembers {
    fields: Vec<FieldSpelling>,
    methods: Vec<MethodFacts>,
}

#[derive(Serialize, Deserialize)]
struct FieldSpelling {
    name: String,
    declared: String,
    canonical: String,
}

/// All that the helper is told.
#[derive(Clone, Serialize, Deserialize)]
struct AstRequest {
    /// The version of Clang, which libclang must have too.
    version: String,
    arguments: Vec<String>,
    preamble: String,
    /// The folder of the context's inventory, if any question needs that.
    inventory: Option<PathBuf>,
    questions: Vec<Question>,
    /// Whether to answer from headers that have errors.
    ignores_errors: bool,
}

/// The error says why a question has no answer.
type AstOutcome = Result<Response, String>;

/// Each question comes with its number.
pub fn solve(
    facts: Facts<'_>,
    stage: &mut Stage<'_>,
    questions: Vec<(usize, Question)>,
) -> Fallible<Vec<(usize, AstOutcome)>> {
    if questions.is_empty() {
        return Ok(Vec::new());
    }
    let target = &facts.plan.target;
    let Some(library) = target.libclang() else {
        let why = format!("this query needs libclang: {}", target.libclang_remedy());
        return Ok(questions.into_iter().map(|(number, _)| (number, Err(why.clone()))).collect());
    };
    // With an error in the headers, libclang would answer from what it could make of them.
    let headers = facts.chain.check(facts.services, facts.plan)?;
    let ignores_errors = is_completing_unsaved_text(facts, &questions, &headers.value);
    if !ignores_errors {
        Failure::check(&headers.value)?;
    }
    // Those are all that it reads, which counts where it cannot be watched.
    stage.inherit(&headers.state().inputs);
    if !headers.is_stored() {
        stage.mark_uncacheable(Unstorable::OnUnstored);
    }
    stage.observe(&[Observation::now(&library)], &|_| true);
    let needs_inventory = questions.iter().any(|(_, question)| question.needs_inventory());
    let inventory = if needs_inventory { Some(inventory::get(facts)?) } else { None };

    let mut outcomes = Vec::new();
    let mut batches = vec![questions];
    while let Some(mut batch) = batches.pop() {
        let request = AstRequest {
            version: target.toolchain().version.clone(),
            arguments: arguments(facts),
            preamble: facts.chain.preamble_for_queries(),
            ignores_errors,
            inventory: inventory.as_ref().map(|entry| entry.folder.clone()),
            questions: batch.iter().map(|(_, question)| question.clone()).collect(),
        };
        match run_helper(facts, stage, &library, &request)? {
            Ok(each) => outcomes.extend(batch.iter().map(|(number, _)| *number).zip(each)),
            Err(crash) if batch.len() == 1 => outcomes.push((batch[0].0, Err(crash))),
            // Halve the batch until the question at fault stands alone.
            Err(_) => batches.extend([batch.split_off(batch.len() / 2), batch]),
        }
    }
    Ok(outcomes)
}

impl Question {
    fn needs_inventory(&self) -> bool {
        !matches!(self, Self::Members(_) | Self::Asked(AstQuery::Shape(_)))
    }
}

impl ClassMembers {
    pub fn add_to(self, facts: &mut TypeFacts) {
        let mut spellings = self.fields.into_iter();
        // Both are in the order of declaration.
        for field in &mut facts.fields {
            if let Some(spelling) = spellings.find(|it| it.name == field.name) {
                field.r#type = spelling.declared;
                field.canonical = spelling.canonical;
            }
        }
        facts.methods = self.methods;
    }
}

/// The inner error describes a crash.
fn run_helper(
    facts: Facts<'_>,
    stage: &mut Stage<'_>,
    library: &Path,
    request: &AstRequest,
) -> Fallible<Result<Vec<AstOutcome>, String>> {
    let line = |more: Vec<String>| {
        let mut request = request.clone();
        request.arguments.extend(more);
        serde_json::to_string(&request).expect("it has only text and paths that came from text")
    };
    let compiler = facts.plan.target.compiler(facts.services);
    let parse = |line: Vec<u8>| {
        serde_json::from_slice(&line)
            .map_err(|why| helper::unusable(format!("its answer is damaged: {why}")))
    };
    match compiler.ask_libclang(stage, library, &line)? {
        Ok(line) => parse(line).map(Ok),
        Err(crash) => Ok(Err(crash)),
    }
}

/// A header that is being typed has errors most of the time, and its names are wanted all the same.
fn is_completing_unsaved_text(
    facts: Facts<'_>,
    questions: &[(usize, Question)],
    said: &[Diagnostic],
) -> bool {
    let is_unsaved = |span: &Span| facts.services.job.overlays.get(Path::new(&span.file)).is_some();
    let first_error = said.iter().find(|it| it.is_error());
    first_error.is_some_and(|error| error.spans().any(is_unsaved))
        && questions.iter().all(|(_, it)| matches!(it, Question::Asked(AstQuery::Members { .. })))
}

/// libclang has a driver of its own, which does not know where Clang is installed or how it is set up.
/// So it is given all of the real `-cc1` options, and is told only what not to add to them.
fn arguments(facts: Facts<'_>) -> Vec<String> {
    let target = &facts.plan.target;
    let toolchain = target.toolchain();
    let mut arguments =
        words(&["-xc++", "-nostdinc", "--gcc-toolchain=/dev/null", "-w", "-ferror-limit=0"]);
    arguments.push(format!("--target={}", toolchain.triple));
    if target.driver.for_host {
        arguments.push("-fPIC".to_owned());
    }
    // Its driver would add defaults that contradict these. Those that name a file add nothing such.
    let shapes_language = |option: &&String| {
        ["-std=", "-f", "-O"].iter().any(|start| option.starts_with(start))
            && !option.contains(['/', '.'])
    };
    arguments.extend(target.driver.arguments.iter().filter(shapes_language).cloned());
    if !toolchain.has_option(|option| option == "-fcxx-exceptions") {
        arguments.push("-fno-exceptions".to_owned());
    }
    let own = words(&["-idirafter", &target.shipped_headers, "-ferror-limit", "0"]);
    let compiler = target.compiler(facts.services);
    let modules = Vec::from_iter(facts.chain.options().iter().map(|it| compiler.movable(it)));
    for option in [&toolchain.compiler[2..], &modules, &own].concat() {
        arguments.extend(["-Xclang".to_owned(), option]);
    }
    arguments
}
