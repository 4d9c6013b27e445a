//! `cosmo-eval run`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::arguments::RunArguments;
use super::ui::{self, DIM, Spinner};
use super::{Exit, build_step, cosmo_text, read_input};
use crate::evaluator::{Evaluation, Extras};
use crate::util::text::without_bom;
use crate::wire::macros::conform::fault_of_input;
use crate::wire::{
    Arguments, Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, Fallible, Purity, json,
};
use crate::{CancelToken, Evaluator};

/// No person wrote a larger input, and its tree would take fifty times its size.
const MAX_DOUBTED_BYTES: usize = 256 << 10;

pub fn run(evaluator: &Evaluator, arguments: RunArguments) -> Fallible<Exit> {
    let mut request = CosmoEvalRequest::default();
    let file = arguments
        .provider
        .as_deref()
        .and_then(|name| choose_provider(evaluator, name, &mut request));
    if let Some(expression) = &arguments.expression {
        let entry = crate::resolve::DEFAULT_ENTRY;
        request.generated_entry_source =
            Some(format!("auto {entry}() {{ return (\n{expression}\n); }}"));
    }
    let entries = Some(arguments.entries).filter(|entries| !entries.is_empty());
    if request.provider_identity.is_some() {
        request.invoke = entries;
    } else {
        request.entry_points = entries;
        arguments.context.default_for(&mut request, evaluator)?;
    }
    arguments.context.add_to(&mut request);
    request.readable_files = arguments.readable_files;
    if arguments.textual {
        request.backend = Some("clang-textual".to_owned());
    } else if arguments.plain || arguments.sanitize.is_some() {
        request.backend = Some("clang-plain".to_owned());
    }
    if let Some(sanitizers) = &arguments.sanitize {
        request.compile_options.push(format!("-fsanitize={sanitizers}"));
    }
    request.purity = if arguments.check { Purity::Check } else { Purity::Trust };
    request.serialized_input = match &arguments.input_file {
        Some(file) => {
            let text = String::from_utf8(read_input(evaluator, Some(file))?);
            let text = text.map_err(|error| {
                Code::InvalidRequest.error(format!("{}: {error}", file.display()))
            })?;
            Some(without_bom(&text).to_owned())
        }
        None if arguments.arguments.is_empty() => arguments.input,
        None => Some(call_with(&arguments.arguments).to_string()),
    };
    request.arguments =
        arguments.typed_arguments.as_deref().map(Arguments::from_json).transpose()?;
    if arguments.expression.is_some() && request.serialized_input.is_none() {
        // Containers can then be shown too.
        request.arguments.get_or_insert_default();
    }

    let evaluation = evaluate(evaluator, &request, file.as_deref());
    ui::diagnostics(doubt_input(&request, &evaluation).as_slice());
    let result = evaluation.result;
    if arguments.output.json {
        ui::json(&result);
    } else {
        show_remarks(&result);
        if arguments.step.output_file.is_none() {
            show_outputs(&result);
        }
    }
    let output = result.serialized_output.as_deref().unwrap_or_default();
    let code = cosmo_text::of_output(output).map(|code| code + "\n");
    let input = arguments.input_file.as_deref();
    build_step::finish(
        &arguments.step,
        evaluator.directory(),
        input,
        &result,
        code.as_deref().unwrap_or(output),
    )?;
    Ok(Exit::of_arguments(&result))
}

/// A warning about a macro's input that a person wrote. A compiler's may have more than we know.
pub fn doubt_input(request: &CosmoEvalRequest, evaluation: &Evaluation) -> Option<Diagnostic> {
    let is_macro = evaluation.is_macro
        || evaluation
            .result
            .outputs
            .iter()
            .any(|it| cosmo_text::is_macro_output(&it.serialized_output));
    let input = request
        .serialized_input
        .as_deref()
        .filter(|input| is_macro && input.len() <= MAX_DOUBTED_BYTES)?;
    let fault = json::with_tree(input, |input| fault_of_input(&input)).ok()??;
    Some(Code::InvalidRequest.warning(format!("the input is not a MacroFunctionInput: {fault}")))
}

/// Puts a declared provider in the request, or returns the file that `name` is.
pub fn choose_provider(
    evaluator: &Evaluator,
    name: &str,
    request: &mut CosmoEvalRequest,
) -> Option<PathBuf> {
    let is_declared =
        evaluator.packages(&Default::default()).is_ok_and(|all| all.provider(name).is_some());
    let is_file =
        name.contains('/') || [".cpp", ".cc", ".cxx"].iter().any(|ending| name.ends_with(ending));
    if is_file && !is_declared {
        return Some(name.into());
    }
    request.provider_identity = Some(name.to_owned());
    None
}

/// Evaluates with progress on the terminal.
pub fn evaluate(
    evaluator: &Evaluator,
    request: &CosmoEvalRequest,
    file: Option<&Path>,
) -> Evaluation {
    let spinner = Spinner::new();
    let extras = Extras { file, observer: Some(&|it| spinner.observe(it)), ..Extras::default() };
    evaluator.evaluation_of(request, &CancelToken::new(), extras)
}

fn show_remarks(result: &CosmoEvalResult) {
    let captured = &result.captured_output;
    let streams = [
        ("stdout", &captured.stdout_preview, captured.stdout_bytes),
        ("stderr", &captured.stderr_preview, captured.stderr_bytes),
    ];
    for (name, preview, bytes) in streams.into_iter().filter(|(.., bytes)| *bytes > 0) {
        ui::status(format_args!(
            "{DIM}the provider wrote {bytes} bytes to {name}:{DIM:#}\n{}",
            preview.trim_end()
        ));
    }
    ui::diagnostics(&result.diagnostics);
}

fn show_outputs(result: &CosmoEvalResult) {
    for output in &result.outputs {
        let text = &output.serialized_output;
        if result.outputs.len() > 1 {
            ui::line(format_args!("// {}", output.entry_point));
        }
        match cosmo_text::of_output(text) {
            Some(code) if code.is_empty() => {}
            code => ui::line(code.as_ref().unwrap_or(text)),
        }
    }
}

/// The input of a macro that is called with literals.
fn call_with(arguments: &[String]) -> Value {
    let literal = |text: &String| match text.as_str() {
        "true" | "false" => json!({"kind": "bool", "value": text == "true"}),
        _ if !text.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit())
            || text.parse::<f64>().is_err() =>
        {
            json!({"kind": "string", "value": text})
        }
        _ => {
            json!({"kind": if text.contains(['.', 'e', 'E']) { "float" } else { "int" }, "value": text})
        }
    };
    json!({"payload": {"kind": "args", "positional": arguments.iter().map(literal).collect::<Vec<_>>()}})
}
