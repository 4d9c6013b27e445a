//! Answers questions from Clang's AST. This code runs only in a helper, never in the host.
//!
//! Each question becomes a few declarations, its *probes*, in a namespace of its own after the
//! context. Clang resolves them, and the answer is read from what they refer to. All the questions
//! share one parse. Those about a template's instantiation need a second, with probes that the
//! first has shown to be needed.

mod class;
mod comment;
mod constant;
mod declaration;
mod expression;
mod function;
mod library;
mod macros;
mod names;
mod places;
mod shape;
mod spelling;
mod template;
mod unit;

use std::io::Write;
use std::process::exit;

use clang::{Clang, Index};

use self::places::Places;
use self::unit::{ParsedUnit, SpellChecking, UnitParser};
use super::{AstOutcome, AstRequest, Question, Response};
use crate::facts::query::AstQuery;
use crate::plan::errors;
use crate::platform::LineServer;
use crate::tools::libclang::ARGUMENT;
use crate::util::BUILD_ID;
use crate::wire::FactAnswer;

/// How the errors start for which Clang can suggest a near name.
const UNKNOWN_NAME_ERRORS: &[&str] = &[
    "no member named",
    "no template named",
    "no type named",
    "unknown type name",
    "use of undeclared",
];

/// What all questions share.
struct Reader<'a> {
    parser: UnitParser<'a>,
    places: &'a Places,
}

/// Why a question has no answer yet.
enum Unfinished {
    Failed(String),
    /// It must be asked again, with these probes after its own.
    Needs(String),
    /// It names nothing. These probes make Clang say so.
    Unknown(String),
}

struct OpenQuestion<'a> {
    at: usize,
    question: &'a Question,
    /// One text for each way to ask it. Each is a block of the unit.
    forms: Vec<String>,
    is_followed_up: bool,
}

/// Does the helper's work and ends the process, if that is what it was started for.
pub fn reader_main() {
    let arguments: Vec<_> = std::env::args_os().skip(1).take(2).collect();
    if arguments.first().is_none_or(|first| first != ARGUMENT) {
        return;
    }
    let outcome = if arguments.get(1).is_some_and(|it| it == BUILD_ID) {
        serve()
    } else {
        Err("it is another version".into())
    };
    if let Err(error) = &outcome {
        eprintln!("{error}");
    }
    exit(i32::from(outcome.is_err()))
}

fn serve() -> Result<(), Box<dyn std::error::Error>> {
    let scratch = std::env::args().nth(3).ok_or("it lacks arguments")?;
    let clang = Clang::new()?;
    let version = clang::get_version();
    let index = Index::new(&clang, false, false);
    let mut host = LineServer::to_host()?;
    let mut places = Places::default();
    for line in std::io::stdin().lines() {
        let request: AstRequest = serde_json::from_str(&line?)?;
        if !version.contains(&request.version) {
            return Err(format!("libclang is {version}, but Clang is {}", request.version).into());
        }
        if let Some(folder) = &request.inventory {
            places.load(folder)?;
        }
        let reader =
            Reader { parser: UnitParser::new(&index, &request, &scratch), places: &places };
        let mut answer = serde_json::to_vec(&reader.answer(&request.questions))?;
        answer.push(b'\n');
        host.write_all(&answer)?;
    }
    Ok(())
}

impl Reader<'_> {
    fn answer(&self, questions: &[Question]) -> Vec<AstOutcome> {
        let mut outcomes = Vec::from_iter(questions.iter().map(|_| Err(String::new())));
        let open = |(at, question)| OpenQuestion {
            at,
            question,
            forms: self.forms(question),
            is_followed_up: false,
        };
        let mut batches = vec![Vec::from_iter(questions.iter().enumerate().map(open))];
        let mut unknown = Vec::new();
        while let Some(mut batch) = batches.pop() {
            let parsed = self.parser.parse(
                &batch.iter().map(|it| &it.forms[..]).collect::<Vec<_>>(),
                SpellChecking::Off,
            );
            if parsed.has_stray_error() && batch.len() > 1 {
                batches.extend([batch.split_off(batch.len() / 2), batch]);
                continue;
            }
            let mut again = Vec::new();
            for (number, mut open) in batch.into_iter().enumerate() {
                // An error inside a template is given once, though it spoils the template for all.
                if parsed.is_spoiled_for(number) {
                    again.push(open);
                    continue;
                }
                match self.read(&parsed, number, &open) {
                    Ok(response) => outcomes[open.at] = Ok(response),
                    Err(Unfinished::Needs(probes)) => {
                        open.forms[0] += &probes;
                        again.push(OpenQuestion { is_followed_up: true, ..open });
                    }
                    Err(Unfinished::Unknown(probes)) => {
                        unknown.push(OpenQuestion { forms: vec![probes], ..open })
                    }
                    Err(Unfinished::Failed(why)) => {
                        let hint = self.nearest_member(open.question, &why);
                        outcomes[open.at] = Err(why.clone() + hint.as_deref().unwrap_or_default());
                        if hint.is_none()
                            && UNKNOWN_NAME_ERRORS.iter().any(|it| why.starts_with(it))
                        {
                            unknown.push(open);
                        }
                    }
                }
            }
            if !again.is_empty() {
                batches.push(again);
            }
        }
        self.suggest_names(&unknown, &mut outcomes);
        outcomes
    }

    /// Clang goes on with the name that it suggests, so it may only do so for what has failed.
    fn suggest_names(&self, failed: &[OpenQuestion<'_>], outcomes: &mut [AstOutcome]) {
        if failed.is_empty() {
            return;
        }
        let parsed = self
            .parser
            .parse(&failed.iter().map(|it| &it.forms[..]).collect::<Vec<_>>(), SpellChecking::On);
        for (number, open) in failed.iter().enumerate() {
            if let Some(why) = parsed.error(number) {
                outcomes[open.at] = Err(why);
            }
        }
    }

    /// The end for an error about a class's missing member. Clang suggests only those members that it
    /// has already had to load from a module.
    fn nearest_member(&self, question: &Question, error: &str) -> Option<String> {
        matches!(question, Question::Asked(AstQuery::Expr { .. } | AstQuery::Call { .. }))
            .then_some(())?;
        let (member, class) = errors::missing_member(error)?;
        let probes = unit::ask(&format!("using __type = {class};")) + &class::completing();
        let parsed = self.parser.parse(&[&[probes]], SpellChecking::Off);
        let class = parsed.block(0).ok()?.aliased().ok()?.get_canonical_type().get_declaration()?;
        let names = class::public_names(class);
        let near = names
            .iter()
            .filter_map(|name| Some((errors::typo_distance(member, name)?, name)))
            .min();
        Some(near.map(|(_, name)| format!("; did you mean '{name}'?")).unwrap_or_default())
    }

    fn forms(&self, question: &Question) -> Vec<String> {
        match question {
            Question::Members(text) => {
                vec![unit::ask(&format!("using __type = {text};")) + &class::completing()]
            }
            Question::Asked(AstQuery::Shape(text)) => {
                vec![unit::ask(&format!("using __type = {text};"))]
            }
            Question::Asked(AstQuery::Expr { text, variables }) => {
                vec![expression::probes(text, variables)]
            }
            Question::Asked(AstQuery::Call { callee, arguments, receiver }) => {
                expression::call_forms(callee, arguments, receiver.as_deref())
            }
            Question::Asked(AstQuery::Lookup(name)) => vec![names::lookup_probes(self, name)],
            Question::Asked(AstQuery::Members(listing)) => {
                vec![names::members_probes(self, listing)]
            }
        }
    }

    fn read(
        &self,
        parsed: &ParsedUnit<'_>,
        number: usize,
        open: &OpenQuestion<'_>,
    ) -> Result<Response, Unfinished> {
        let block = parsed.block(number).map_err(Unfinished::Failed)?;
        let asked = Asked {
            reader: self,
            parsed,
            block,
            source: &open.forms[0],
            is_followed_up: open.is_followed_up,
        };
        let fact = match open.question {
            Question::Members(_) => return class::of_layout(&asked).map(Response::Members),
            Question::Asked(AstQuery::Shape(_)) => {
                FactAnswer::Shape(Box::new(shape::of(asked.block.aliased()?)))
            }
            Question::Asked(AstQuery::Expr { .. }) => {
                FactAnswer::Expr(Box::new(expression::facts(&asked)?))
            }
            Question::Asked(AstQuery::Call { .. }) => FactAnswer::Call(expression::call(&asked)?),
            Question::Asked(AstQuery::Lookup(name)) => {
                FactAnswer::Declarations(names::lookup(&asked, name)?)
            }
            Question::Asked(AstQuery::Members(listing)) => {
                FactAnswer::Declarations(names::members(&asked, listing)?)
            }
        };
        Ok(Response::Fact(fact))
    }
}

/// A question whose probes Clang has read.
struct Asked<'a> {
    reader: &'a Reader<'a>,
    parsed: &'a ParsedUnit<'a>,
    block: unit::ProbeBlock<'a>,
    /// The text of its probes.
    source: &'a str,
    is_followed_up: bool,
}
