//! `cosmo-eval explain`: walks a request's cache entries without building or running anything.

use std::path::Path;

use serde::Serialize;

use super::arguments::ExplainArguments;
use super::ui::{self, BOLD, CAUTION, DIM, GOOD};
use super::{Exit, read_input, require_package, run};
use crate::evaluator::{Evaluation, Extras, parse_request};
use crate::store::{Purpose, Step};
use crate::wire::{CosmoEvalRequest, Diagnostic, Fallible};
use crate::{CancelToken, Evaluator};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation {
    subject: String,
    key_id: String,
    /// The context's headers, which are in layers unless `message` says otherwise.
    headers: Vec<String>,
    /// What was built for the sake of later requests, and why.
    investments: Vec<String>,
    message: String,
    /// They end at the first that is out of date, because the keys above it depend on its build.
    steps: Vec<Step>,
    diagnostics: Vec<Diagnostic>,
}

pub fn run(evaluator: &Evaluator, arguments: ExplainArguments, is_verbose: bool) -> Fallible<Exit> {
    let mut exit = Exit::Success;
    let mut explanations = Vec::new();
    for mut request in requests(evaluator, arguments.subject.as_deref())? {
        let is_file = request.source_file.is_some() && request.source_file == arguments.subject;
        if is_file {
            arguments.context.default_for(&mut request, evaluator)?;
        }
        arguments.context.add_to(&mut request);
        let extras = Extras { purpose: Purpose::Explain, ..Extras::default() };
        let Evaluation { result, steps, investments, headers, .. } =
            evaluator.evaluation_of(&request, &CancelToken::new(), extras);

        let named = request.provider_identity.map(|name| format!("provider {name}"));
        let named = named.or(request.context.map(|name| format!("context {name}")));
        exit = exit.max(Exit::of_arguments(&result));
        explanations.push(Explanation {
            subject: named.filter(|_| !is_file).or(arguments.subject.clone()).unwrap_or_default(),
            headers,
            key_id: result.cache_summary.key_id,
            message: if steps.iter().all(|step| step.up_to_date) {
                result.cache_summary.message
            } else {
                String::new()
            },
            diagnostics: result.diagnostics,
            investments,
            steps,
        });
    }
    if arguments.output.json {
        ui::json(&explanations);
    } else if is_verbose {
        let mut shown = Vec::new();
        explanations.iter().for_each(|explanation| show_in_full(explanation, &mut shown));
    } else {
        show_briefly(&explanations);
    }
    Ok(exit)
}

fn requests(evaluator: &Evaluator, subject: Option<&str>) -> Fallible<Vec<CosmoEvalRequest>> {
    let mut request = CosmoEvalRequest::default();
    match subject {
        None => {
            require_package(evaluator)?;
            return evaluator.warming_requests(&[]);
        }
        Some(name) if evaluator.package()?.config.context.contains_key(name) => {
            request.context = Some(name.to_owned())
        }
        Some(name)
            if name == "-"
                || (name.ends_with(".json") && evaluator.directory().join(name).exists()) =>
        {
            request = parse_request(&read_input(evaluator, Some(Path::new(name)))?)?;
        }
        Some(name) => {
            run::choose_provider(evaluator, name, &mut request);
            request.invoke = Some(Vec::new());
        }
    }
    Ok(vec![request])
}

/// A package gets a line for each context and provider.
fn show_briefly(explanations: &[Explanation]) {
    for explanation in explanations {
        show_answer(explanation);
        if explanations.len() == 1 {
            explanation.investments.iter().for_each(|line| ui::show(format_args!("  {line}")));
            if let Some(last) = explanation.steps.last().filter(|step| step.up_to_date) {
                ui::show(format_args!("  {} was built because {}", last.subject, last.reason));
            }
            if !explanation.message.is_empty() {
                ui::show(format_args!("  {}", explanation.message));
            }
        }
        ui::diagnostics(&explanation.diagnostics);
    }
    ui::status("add -v for each key and command");
}

fn show_answer(Explanation { subject, steps, diagnostics, .. }: &Explanation) {
    let answer = match steps.iter().find(|step| !step.up_to_date) {
        _ if diagnostics.iter().any(Diagnostic::is_error) => {
            "it has an error, shown below".to_owned()
        }
        Some(step) => format!(
            "{CAUTION}out of date{CAUTION:#}, starting with {}: {}",
            step.subject, step.reason
        ),
        None => format!("{GOOD}up to date{GOOD:#}"),
    };
    ui::show(format_args!("{BOLD}{subject}{BOLD:#}: {answer}"));
}

/// An entry that `shown` already has gets one line.
fn show_in_full<'a>(explanation: &'a Explanation, shown: &mut Vec<&'a str>) {
    let Explanation { key_id, headers, investments, message, steps, diagnostics, .. } = explanation;
    show_answer(explanation);
    if !key_id.is_empty() {
        ui::show(format_args!("  key {key_id}"));
    }
    if !headers.is_empty() {
        ui::show(format_args!("  headers {}", headers.join(" -> ")));
    }
    for investment in investments {
        ui::show(format_args!("  {investment}"));
    }
    for step in steps {
        let (style, state) = if step.up_to_date {
            (GOOD, "is up to date; it was built")
        } else {
            (CAUTION, "would be built")
        };
        ui::show(format_args!(
            "  {style}{}{style:#} {state} because {}",
            step.subject, step.reason
        ));
        if !shown.contains(&step.key.as_str()) {
            shown.push(&step.key);
            step.ingredients
                .iter()
                .for_each(|(name, value)| ui::show(format_args!("      {name}: {value}")));
            for command in &step.commands {
                let line = shlex::try_join(command.iter().map(String::as_str)).unwrap_or_default();
                ui::show(format_args!("      {DIM}$ {line}{DIM:#}"));
            }
        }
    }
    ui::show(format_args!(
        "{}",
        if message.is_empty() { String::new() } else { format!("  {message}\n") }
    ));
    ui::diagnostics(diagnostics);
}
