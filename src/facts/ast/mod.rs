//! What C++ declares, from libclang. This is the host's side: it starts the helper, which runs `reader`.

mod inventory;
mod reader;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::reader::reader_main;
use super::Facts;
use super::query::AstQuery;
use crate::platform::{self, Observation, Port};
use crate::store::{Stage, Unstorable};
use crate::tools::{Intake, helper, process};
use crate::util::BUILD_ID;
use crate::util::text::words;
use crate::wire::{FactAnswer, Failure, Fallible, MethodFacts, TypeFacts};

/// The first argument of a helper that is to read the AST. The build's id follows, then the
/// paths of its request and its output, and then more options for Clang.
const ARGUMENT: &str = "--cosmo-eval-libclang";

/// The exit status of a Rust program that has panicked.
const PANICKED: i32 = 101;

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
#[derive(Serialize, Deserialize)]
struct AstRequest {
    /// The version of Clang, which libclang must have too.
    version: String,
    arguments: Vec<String>,
    preamble: String,
    /// The folder of the context's inventory, if any question needs that.
    inventory: Option<PathBuf>,
    questions: Vec<Question>,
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
    Failure::check(&headers.value)?;
    // Those are all that it reads, which counts where it cannot be watched.
    stage.inherit(&headers.state().inputs);
    if !headers.is_stored() {
        stage.decline(Unstorable::OnUnstored);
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
            preamble: facts.chain.preamble(),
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
    let Facts { services, plan, .. } = facts;
    let program = services.helper.find(services.environment)?;
    let json = serde_json::json!(request).to_string();
    let input =
        platform::memory_file(json.as_bytes()).map_err(|it| process::cannot_run(&program, it))?;
    let compiler = plan.target.compiler(services);
    let arguments =
        words(&[&program, ARGUMENT, BUILD_ID, &Port::Source.path(), &Port::Product.path()]);
    let mut command = compiler.command(arguments, Path::new("/"));
    command.set("LIBCLANG_PATH", &library.to_string_lossy());
    command.set("LIBCLANG_DISABLE_CRASH_RECOVERY", "1");
    command.give(Port::Source, &input);
    let output = compiler.run_command(stage, command, Intake::NothingNew)?;
    match (output.status.code(), serde_json::from_slice(&output.product)) {
        (Some(0), Ok(outcomes)) => Ok(Ok(outcomes)),
        (None | Some(PANICKED), _) => {
            Ok(Err(format!("libclang crashed on this query ({})", output.status)))
        }
        _ => {
            let said = output.stderr.lines().next().unwrap_or("it gave no answer");
            Err(helper::unusable(format!(
                "{program} cannot run libclang for version {BUILD_ID}: {said}"
            )))
        }
    }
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
    let shapes_language =
        |it: &&String| it.starts_with("-std=") || (it.starts_with("-f") && !it.contains('='));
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
