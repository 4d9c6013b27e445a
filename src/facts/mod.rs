//! Answers questions about C++ by having Clang read them after the context. Nothing is ever run.
//!
//! Layouts and values come from compiling probes, in `compiled`. What is declared comes from
//! libclang, in `ast`. A `type` query uses both.

mod ast;
mod compiled;
mod query;
mod trial;

use std::collections::BTreeMap;

pub use self::ast::reader_main;
use self::ast::{Question, Response};
use self::query::{CompiledQuery, Query};
use crate::layers::Chain;
use crate::plan::ContextPlan;
use crate::plan::raw_scan::asks_about_modules;
use crate::platform::Inherited;
use crate::resolve::header::PRELUDE_NAME;
use crate::store::{Bucket, Stage};
use crate::tools::Services;
use crate::wire::{Code, Diagnostic, FactAnswer, FactError, FactQuery, Fallible, TypeFacts};

/// A context to ask about.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub services: Services<'a>,
    pub plan: &'a ContextPlan,
    pub chain: &'a Chain,
}

/// The error is what Clang said, or what is wrong with the query.
type Answer = Result<FactAnswer, String>;

/// Answers by the position of their query.
type Answers = BTreeMap<usize, Answer>;

impl Facts<'_> {
    /// One answer for each query, in order.
    pub fn ask(self, queries: &[&FactQuery]) -> Fallible<Vec<FactAnswer>> {
        let directory = &self.plan.target.context.directory;
        let overlays = &self.services.job.overlays;
        let parsed: Vec<_> =
            queries.iter().map(|it| Query::parse(it, directory, overlays)).collect();
        let valid: Vec<_> = parsed.iter().flatten().cloned().collect();
        let mut answers = self.answer(&valid)?.into_iter();
        let mut all = Vec::new();
        for (parsed, query) in parsed.into_iter().zip(queries) {
            let mut answer = parsed.and_then(|_| answers.next().expect("each query has an answer"));
            if let (Ok(FactAnswer::Type(facts)), Some(asked)) = (&mut answer, &query.r#type) {
                facts.r#type.clone_from(asked);
            }
            all.push(answer.unwrap_or_else(|error| FactAnswer::Error(FactError { error })));
        }
        Ok(all)
    }

    /// An error for each of the context's imported names that does not exist.
    pub fn check_imports(self) -> Fallible<Vec<Diagnostic>> {
        let names = &self.plan.target.context.names;
        let query = |name: &String| Query::Compiled(CompiledQuery::Name(name.clone()));
        let answers = self.answer(&Vec::from_iter(names.iter().map(query)))?;
        let failed = answers.iter().zip(names).filter(|(answer, _)| answer.is_err());
        let error = |name: &str| {
            let error = Code::ContextCompileFailed
                .error(format!("the import `{name}` names nothing in the context"));
            error.hint("add the header that declares it")
        };
        Ok(failed.map(|(_, name)| error(name)).collect())
    }

    fn answer(self, queries: &[Query]) -> Fallible<Vec<Answer>> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        if self.plan.target.toolchain().is_newer_than_known() {
            trial::check(self)?;
        }
        let listing = serde_json::json!(queries).to_string();
        let libclang = self.plan.target.libclang();
        let key = (self.chain.key(self.plan, Bucket::Facts, "the facts"))
            .with_text("query", &listing)
            .with_each("libclang", libclang.iter().map(|path| path.display()))
            .bound_to([self.services.cache.root().path().display().to_string()]);
        let entry = self.services.cache.get(&key, |stage| {
            let asks = queries.iter().flat_map(Query::texts).any(asks_about_modules);
            if asks || !self.chain.allows_its_text(self.services, self.plan, stage)? {
                return Facts { chain: &Chain::of_text(&self.chain.headers), ..self }
                    .solve(stage, queries);
            }
            self.solve(stage, queries)
        })?;
        Ok(entry.value.clone())
    }

    fn solve(self, stage: &mut Stage<'_>, queries: &[Query]) -> Fallible<Vec<Answer>> {
        let mut probed = Vec::new();
        let mut questions = Vec::new();
        for (number, query) in queries.iter().enumerate() {
            match query {
                Query::Compiled(query) => probed.push((number, query.clone())),
                Query::Ast(query) => questions.push((number, Question::Asked(query.clone()))),
            }
        }
        let mut answers = compiled::solve(self, stage, &probed)?;

        let mut classes = Vec::new();
        for (number, query) in probed {
            if let (CompiledQuery::Type(text), Some(_)) = (query, class_in(&mut answers, number)) {
                classes.push((number, text));
            }
        }
        if self.plan.target.libclang().is_some() {
            questions.extend(
                classes.into_iter().map(|(number, text)| (number, Question::Members(text))),
            );
        } else {
            compiled::spell_fields(self, stage, &classes, &mut answers)?;
        }
        for (number, response) in ast::solve(self, stage, questions)? {
            match (response, class_in(&mut answers, number)) {
                (Ok(Response::Members(members)), Some(facts)) => members.add_to(facts),
                (Ok(Response::Members(_)), None) => unreachable!("only a class is asked about so"),
                (Ok(Response::Fact(fact)), _) => drop(answers.insert(number, Ok(fact))),
                (Err(why), _) => drop(answers.insert(number, Err(why))),
            }
        }
        Ok(answers.into_values().collect())
    }
}

fn class_in(answers: &mut Answers, number: usize) -> Option<&mut TypeFacts> {
    match answers.get_mut(&number)? {
        Ok(FactAnswer::Type(facts)) if facts.kind.is_class() => Some(facts),
        _ => None,
    }
}

/// Clang's message, and those of its notes that point into real files, each with its place.
fn error_text(message: &str, notes: impl Iterator<Item = (String, String)>) -> String {
    /// The most notes, such as overload candidates, in one error.
    const MAX_NOTES: usize = 40;

    let is_users = |place: &str| {
        place.starts_with(PRELUDE_NAME) || !(place.starts_with('<') || Inherited::is_path(place))
    };
    let notes = notes.filter(|(place, _)| is_users(place));
    let notes = notes.take(MAX_NOTES).map(|(place, message)| format!("\n{place}: {message}"));
    query::in_users_terms(&(message.to_owned() + &String::from_iter(notes)))
}
