//! `cosmo-eval test`: runs a package's cases with a purity check, and compares or updates them.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::arguments::Output;
use super::ui::{self, BAD, CAUTION, GOOD, Spinner};
use super::{Exit, cosmo_text, require_package, run, write_file};
use crate::evaluator::parse_request;
use crate::evaluator::{Evaluation, Extras};
use crate::util::text::read_text;
use crate::wire::{Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, Fallible, Purity, json};
use crate::{CancelToken, Evaluator, Hooks};

/// A request and what is expected of it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// What the case shows.
    #[schemars(with = "Option<String>")]
    description: Option<Box<RawValue>>,
    #[schemars(with = "CosmoEvalRequest")]
    request: Box<RawValue>,
    /// The request's `serializedInput`, as JSON rather than as a string that holds JSON.
    /// A string is handed over as its text.
    #[schemars(with = "Option<crate::wire::macros::MacroFunctionInput>")]
    input: Option<Box<RawValue>>,
    /// `status`, and any `output`, `outputs`, `diagnostics`, `facts`, `hostQueries` and `bindings`.
    expected: Option<Map<String, Value>>,
}

#[derive(Serialize)]
struct Report {
    case: String,
    outcome: Outcome,
    #[serde(skip_serializing_if = "String::is_empty")]
    diff: String,
    diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Passed,
    Updated,
    Failed,
}

pub fn run(
    evaluator: &Evaluator,
    filters: &[String],
    update: bool,
    output: Output,
) -> Fallible<Exit> {
    let package = require_package(evaluator)?;
    let folder = package.root.join(package.config.package.cases.as_deref().unwrap_or("cases"));
    let files = case_files(&folder)?.into_iter();
    let name = |path: &Path| path.strip_prefix(&package.root).unwrap_or(path).display().to_string();
    let files: Vec<PathBuf> = files
        .filter(|path| filters.is_empty() || filters.iter().any(|it| name(path).contains(it)))
        .collect();
    if files.is_empty() {
        let matching = if filters.is_empty() {
            String::new()
        } else {
            format!(" that match {}", filters.join(" or "))
        };
        return Code::InvalidConfig
            .fail(format!("there are no .json cases in {}{matching}", folder.display()));
    }

    let spinner = Spinner::new();
    let hooks = Hooks { progress: Some(&|it| spinner.observe(it)), ..Hooks::default() };
    let reports = evaluator.in_parallel(&files, hooks, |path, hooks| {
        let evaluate = |request: &CosmoEvalRequest| {
            let extras = Extras {
                observer: hooks.progress,
                directory: Some(&package.root),
                ..Extras::default()
            };
            evaluator.evaluation_of(request, &CancelToken::new(), extras)
        };
        let (outcome, diff, diagnostics) = check(path, &package.root, update, evaluate)
            .unwrap_or_else(|failure| (Outcome::Failed, String::new(), failure.0));
        Report { case: name(path), outcome, diff, diagnostics }
    });
    drop(spinner);
    let count = |outcome| reports.iter().filter(|report| report.outcome == outcome).count();
    if output.json {
        ui::json(&reports);
    } else {
        reports.iter().for_each(show);
        let updated =
            if update { format!(", {} updated", count(Outcome::Updated)) } else { String::new() };
        ui::show(format_args!(
            "{} passed, {} failed{updated}",
            count(Outcome::Passed),
            count(Outcome::Failed)
        ));
        if !update && reports.iter().any(|report| !report.diff.is_empty()) {
            ui::status("If the new output is right, accept it with `cosmo-eval test --update`.");
        }
    }
    Ok(Exit::unless(count(Outcome::Failed) > 0))
}

/// A folder that is not there has no cases. One that cannot be read is an error.
fn case_files(folder: &Path) -> Fallible<Vec<PathBuf>> {
    let mut files = Vec::new();
    if !folder.try_exists().unwrap_or(true) {
        return Ok(files);
    }
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let entry = entry.map_err(|error| {
            Code::InvalidConfig.error(format!("cannot read the cases: {error}"))
        })?;
        if entry.path().extension().is_some_and(|extension| extension == "json") {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn check(
    path: &Path,
    root: &Path,
    update: bool,
    evaluate: impl Fn(&CosmoEvalRequest) -> Evaluation,
) -> Fallible<(Outcome, String, Vec<Diagnostic>)> {
    let invalid = |why: String| Code::InvalidRequest.error(format!("{}: {why}", path.display()));
    let text = read_text(path).map_err(|why| Code::InvalidRequest.error(why))?;
    let case: Case = json::parse(&text).map_err(invalid)?;
    let mut request = parse_request(case.request.get().as_bytes())
        .map_err(|error| invalid(format!("request: {}", error.message)))?;
    if let Some(input) = case.input.as_deref().map(RawValue::get) {
        request.serialized_input =
            serde_json::from_str(input).unwrap_or_else(|_| Some(input.to_owned()));
    }
    request.purity = Purity::Check;
    let evaluation = evaluate(&request);
    let doubts = Vec::from_iter(run::doubt_input(&request, &evaluation));
    let result = evaluation.result;
    let found = Value::Object(observed(&result, root));
    let expected = case.expected.clone().map(Value::Object);
    if expected.as_ref() == Some(&found) {
        return Ok((Outcome::Passed, String::new(), doubts));
    }
    if result.diagnostics.iter().any(is_fault) {
        return Ok((Outcome::Failed, String::new(), [doubts, result.diagnostics].concat()));
    }
    let before = expected.map(|it| format!("{it:#}\n")).unwrap_or_default();
    let after = format!("{found:#}\n");
    if update {
        let kept = [
            ("description", case.description),
            ("request", Some(case.request)),
            ("input", case.input),
        ];
        let kept = kept.into_iter().filter_map(|(name, text)| {
            Some(format!("  \"{name}\": {},\n", text?.get().replace("\r\n", "\n")))
        });
        let updated = format!(
            "{{\n{}  \"expected\": {}\n}}\n",
            kept.collect::<String>(),
            after.trim_end().replace('\n', "\n  ")
        );
        write_file(
            path,
            &if text.contains("\r\n") { updated.replace('\n', "\r\n") } else { updated },
        )?;
        return Ok((Outcome::Updated, String::new(), doubts));
    }
    let diff = similar::TextDiff::from_lines(&before, &after)
        .unified_diff()
        .header("expected", "found")
        .to_string();
    Ok((Outcome::Failed, diff, doubts))
}

/// Whether something is broken, rather than reported by the provider. Only a case that a person
/// wrote can expect that.
fn is_fault(diagnostic: &Diagnostic) -> bool {
    let is_answer =
        [Code::ProviderDiagnostic, Code::FactFailed].iter().any(|it| diagnostic.is(*it));
    diagnostic.is(Code::ImpureProvider)
        || diagnostic.is_error() && diagnostic.code.starts_with("cosmo.eval.") && !is_answer
}

/// The parts of a result that a case records. None depends on the cache or on where the package is.
fn observed(result: &CosmoEvalResult, root: &Path) -> Map<String, Value> {
    let output = |text: &String| match serde_json::from_str::<Map<String, Value>>(text) {
        Ok(mut record) if cosmo_text::is_macro_output(text) => {
            record.retain(|name, value| name != "diagnostics" && *value != json!([]));
            Value::Object(record)
        }
        _ => json!(text),
    };
    // Clang's warnings come and go with its version.
    let diagnostics = result
        .diagnostics
        .iter()
        .filter(|it| !it.is(Code::ClangWarning) && !it.is(Code::SandboxUnavailable));
    let diagnostics =
        json!(Vec::from_iter(diagnostics.map(|it| Diagnostic { rendered: None, ..it.clone() })))
            .to_string();
    let prefix = json!(format!("{}/", root.display())).to_string();
    let diagnostics: Value =
        serde_json::from_str(&diagnostics.replace(prefix.trim_matches('"'), ""))
            .unwrap_or_default();
    let mut facts = json!(result.requested_cpp_facts);
    relate_places(&mut facts, &format!("{}/", root.display()));
    let outputs = match &result.outputs[..] {
        [only] => ("output", output(&only.serialized_output)),
        all => ("outputs", all.iter().map(|it| output(&it.serialized_output)).collect()),
    };
    let all = [
        ("status", json!(result.status)),
        outputs,
        ("diagnostics", diagnostics),
        ("facts", facts),
        ("hostQueries", json!(result.host_queries)),
        ("bindings", json!(result.support_binding_metadata)),
    ];
    all.into_iter()
        .filter(|(_, value)| *value != json!([]) && *value != json!({}))
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

/// Makes each declaration's file and header start at the package, so that a case holds in any checkout.
fn relate_places(facts: &mut Value, root: &str) {
    match facts {
        Value::Array(list) => list.iter_mut().for_each(|item| relate_places(item, root)),
        Value::Object(record) => {
            for (name, value) in record {
                match value {
                    Value::String(path) if name == "file" || name == "header" => {
                        *path = path.replacen(root, "", 1)
                    }
                    _ => relate_places(value, root),
                }
            }
        }
        _ => {}
    }
}

fn show(report: &Report) {
    let (style, word) = match report.outcome {
        Outcome::Passed => (GOOD, "ok"),
        Outcome::Updated => (CAUTION, "updated"),
        Outcome::Failed => (BAD, "FAILED"),
    };
    ui::show(format_args!("{style}{word:>7}{style:#} {}", report.case));
    for line in report.diff.lines() {
        let style = match line.as_bytes().first() {
            Some(b'-') => BAD,
            Some(b'+') => GOOD,
            _ => anstyle::Style::new(),
        };
        ui::show(format_args!("        {style}{line}{style:#}"));
    }
    ui::diagnostics(&report.diagnostics);
}
