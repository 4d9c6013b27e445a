//! `cosmo-eval run`.

use std::path::Path;

use serde_json::{Value, json};

use super::arguments::RunArguments;
use super::macro_use::{self, MacroUse};
use super::ui::{self, DIM, Spinner};
use super::watch::{self, WatchList};
use super::{Exit, build_step, macro_text, read_input};
use crate::Evaluator;
use crate::evaluator::{Evaluation, Extras};
use crate::platform::{FileClock, debugger};
use crate::report::{Texts, render};
use crate::resolve::DEFAULT_ENTRY;
use crate::store::Purpose;
use crate::util::text::{Source, without_bom};
use crate::wire::macros::conform::fault_of_input;
use crate::wire::{
    Arguments, Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, Failure, Fallible, Purity,
    Span, Status, json,
};

/// No person wrote a larger input, and its tree would take fifty times its size.
const MAX_DOUBTED_BYTES: usize = 256 << 10;

/// What diagnostics call the texts of `-e` and `--cosmo`.
const EXPRESSION: &str = "<expression>";
const COSMO: &str = "<cosmo>";

/// A request, and what the command line gave beside it.
#[derive(Default)]
struct Order {
    request: CosmoEvalRequest,
    /// The text of `-e` or `--cosmo`, for excerpts.
    text: Option<Source>,
    macro_use: Option<MacroUse>,
}

pub fn run(evaluator: &Evaluator, arguments: &RunArguments) -> Fallible<Exit> {
    if !arguments.watch {
        return Ok(Exit::of_arguments(&run_once(evaluator, arguments)?.result));
    }
    let directory = evaluator.directory();
    loop {
        let start = FileClock::now();
        let evaluation = run_once(evaluator, arguments).unwrap_or_else(|Failure(diagnostics)| {
            ui::diagnostics(&diagnostics);
            Evaluation::default()
        });
        let input = arguments.input_file().map(|file| directory.join(file));
        let watched =
            WatchList::new(start, watch::paths_of(&evaluation, directory).into_iter().chain(input));
        watch::wait_until(|| watched.has_changed());
    }
}

/// A warning about a macro's input that a person wrote. A compiler's may have more than we know.
pub fn lint_input(request: &CosmoEvalRequest, evaluation: &Evaluation) -> Option<Diagnostic> {
    let outputs = &evaluation.result.outputs;
    let is_macro = evaluation.is_macro
        || outputs.iter().any(|it| macro_text::is_macro_output(&it.serialized_output));
    let input = request
        .serialized_input
        .as_deref()
        .filter(|input| is_macro && input.len() <= MAX_DOUBTED_BYTES)?;
    let fault = json::with_tree(input, fault_of_input).ok()??;
    Some(Code::InvalidRequest.warning(format!("the input is not a MacroFunctionInput: {fault}")))
}

/// Puts a declared provider in the request, or else the file that `name` is.
pub fn choose_provider(evaluator: &Evaluator, name: &str, request: &mut CosmoEvalRequest) {
    let is_declared =
        evaluator.packages(&Default::default()).is_ok_and(|all| all.provider(name).is_some());
    let is_file = name.contains('/')
        || [".cpp", ".cc", ".cxx", ".cos"].iter().any(|ending| name.ends_with(ending));
    if is_file && !is_declared {
        request.source_file = Some(name.to_owned());
    } else {
        request.provider_identity = Some(name.to_owned());
    }
}

/// Evaluates with progress on the terminal.
pub fn evaluate(
    evaluator: &Evaluator,
    request: &CosmoEvalRequest,
    macro_use: Option<&MacroUse>,
    extras: Extras<'_>,
) -> Evaluation {
    let spinner = Spinner::new();
    let extras = Extras { observer: Some(&|it| spinner.observe(it)), ..extras };
    macro_use::evaluate(evaluator, request, macro_use, extras)
}

/// Draws again the diagnostics that point into a text that the evaluator never had.
pub fn show_in(text: &Source, diagnostics: &mut [Diagnostic]) {
    let texts =
        Texts { sources: vec![text], directory: text.directory.clone(), ..Texts::default() };
    for diagnostic in diagnostics {
        if diagnostic.spans().any(|span| span.file == text.name) {
            diagnostic.rendered = Some(render(diagnostic, &texts));
        }
    }
}

fn run_once(evaluator: &Evaluator, arguments: &RunArguments) -> Fallible<Evaluation> {
    let Order { request, text, macro_use } = order(evaluator, arguments)?;
    let purpose = if arguments.watch { Purpose::Watch } else { Purpose::Build };
    let extras = Extras { purpose, ..Extras::default() };
    let mut evaluation = if arguments.debug {
        // A spinner would draw over the debugger's prompt.
        let extras = Extras { debugger: Some(&find_debugger(evaluator)?), ..extras };
        macro_use::evaluate(evaluator, &request, macro_use.as_ref(), extras)
    } else {
        evaluate(evaluator, &request, macro_use.as_ref(), extras)
    };
    ui::diagnostics(lint_input(&request, &evaluation).as_slice());
    let result = &mut evaluation.result;
    if let Some(text) = &text {
        if arguments.expression.is_some() {
            result.diagnostics.iter_mut().for_each(|diagnostic| hide_wrapper(text, diagnostic));
        }
        show_in(text, &mut result.diagnostics);
    }
    if arguments.output.json {
        ui::json(result);
    } else {
        show_streams(result);
        ui::diagnostics(&result.diagnostics);
        if arguments.step.output_file.is_none() {
            show_outputs(result);
        }
    }
    if arguments.step.output_file.is_some() {
        let output = result.serialized_output.as_deref().unwrap_or_default();
        let code = macro_text::of_output(output).map(|code| code + "\n");
        let output = code.as_deref().unwrap_or(output);
        build_step::finish(
            &arguments.step,
            evaluator.directory(),
            arguments.input_file(),
            result,
            output,
        )?;
    }
    Ok(evaluation)
}

fn find_debugger(evaluator: &Evaluator) -> Fallible<String> {
    let found =
        debugger::NAMES.iter().find_map(|name| evaluator.tools().environment.find_program(name));
    found.ok_or_else(|| Code::InvalidRequest.error("--debug needs gdb or lldb on PATH").into())
}

fn order(evaluator: &Evaluator, arguments: &RunArguments) -> Fallible<Order> {
    let mut order = Order::default();
    let request = &mut order.request;
    if let Some(name) = &arguments.provider {
        choose_provider(evaluator, name, request);
    }
    let entries = Some(arguments.entries.clone()).filter(|entries| !entries.is_empty());
    if request.provider_identity.is_some() {
        request.invoke = entries;
    } else {
        request.entry_points = entries;
        arguments.context.default_for(request, evaluator)?;
    }
    arguments.context.add_to(request);
    request.readable_files = arguments.readable_files.clone();
    if arguments.textual {
        request.backend = Some("clang-textual".to_owned());
    } else if arguments.plain || arguments.debug || arguments.sanitize.is_some() {
        request.backend = Some("clang-plain".to_owned());
    }
    if arguments.debug {
        request.resource_limits.timeout_millis = Some(u64::MAX);
    }
    if let Some(sanitizers) = &arguments.sanitize {
        request.compile_options.push(format!("-fsanitize={sanitizers}"));
    }
    if arguments.check {
        request.purity = Purity::Check;
    } else if arguments.assume_pure {
        request.purity = Purity::Assume;
    }
    order.add_input(evaluator, arguments)?;
    if let Some(expression) = &arguments.expression {
        order.add_expression(expression, evaluator.directory());
    }
    Ok(order)
}

impl Order {
    fn add_input(&mut self, evaluator: &Evaluator, arguments: &RunArguments) -> Fallible<()> {
        let request = &mut self.request;
        request.arguments =
            arguments.typed_arguments.as_deref().map(Arguments::from_json).transpose()?;
        let text = match arguments.input_file() {
            Some(file) => Some(read_text(evaluator, file)?),
            None if arguments.arguments.is_empty() => {
                arguments.input.clone().or(arguments.cosmo.clone())
            }
            None => Some(call_with(&arguments.arguments).to_string()),
        };
        if arguments.cosmo.is_none() && arguments.cosmo_file.is_none() {
            request.serialized_input = text;
            return Ok(());
        }
        let name =
            arguments.cosmo_file.as_ref().map_or(COSMO.to_owned(), |it| it.display().to_string());
        let text = text.unwrap_or_default().replace("\r\n", "\n").replace('\r', "\n");
        let source = self.text.insert(Source::inline(name, &text, evaluator.directory()));
        let parsed =
            MacroUse::parse(evaluator, source, arguments.provider.as_deref().unwrap_or_default());
        let macro_use = self.macro_use.insert(parsed.map_err(|mut error| {
            show_in(source, std::slice::from_mut(&mut error));
            error
        })?);
        for (expression, type_) in &arguments.types {
            macro_use.give_type(expression, type_)?;
        }
        request.serialized_input = Some(macro_use.input.clone());
        Ok(())
    }

    fn add_expression(&mut self, expression: &str, directory: &Path) {
        let request = &mut self.request;
        request.generated_entry_source = Some(format!(
            "auto {DEFAULT_ENTRY}() {{ return (\n#line 1 \"{EXPRESSION}\"\n{expression}\n); }}"
        ));
        if request.serialized_input.is_none() {
            // Containers can then be shown too.
            request.arguments.get_or_insert_default();
        }
        self.text = Some(Source::inline(EXPRESSION.to_owned(), expression, directory));
    }
}

fn read_text(evaluator: &Evaluator, file: &Path) -> Fallible<String> {
    let text = String::from_utf8(read_input(evaluator, Some(file))?);
    let text =
        text.map_err(|error| Code::InvalidRequest.error(format!("{}: {error}", file.display())))?;
    Ok(without_bom(&text).to_owned())
}

/// Leaves out of a diagnostic the function that an expression is compiled in.
fn hide_wrapper(expression: &Source, diagnostic: &mut Diagnostic) {
    let end = Span::of_offset(EXPRESSION, &expression.text, expression.text.trim_end().len());
    let is_ours = |span: &Option<Span>| span.as_ref().is_some_and(|span| span.file == "<provider>");
    let is_past_end = |span: &Span| span.file == EXPRESSION && span.line > end.line;
    diagnostic.notes.retain(|note| !is_ours(&note.span) && !note.message.contains(DEFAULT_ENTRY));
    if is_ours(&diagnostic.span) {
        diagnostic.span = Some(Span::new(EXPRESSION, 1, 1));
    } else if diagnostic.span.as_ref().is_some_and(is_past_end) {
        diagnostic.span = Some(end);
    }
    let entry = format!("`{DEFAULT_ENTRY}`");
    let unfit = format!("the entry {entry} does not have a signature that can be called");
    let message = diagnostic.message.replace(&unfit, "a value of this type cannot be shown");
    diagnostic.message = message.replace(&entry, "the expression");
    diagnostic.rendered = None;
}

/// The start of each stream, or after a failure its end, less what an error repeats.
fn show_streams(result: &CosmoEvalResult) {
    let captured = &result.captured_output;
    for (name, bytes, head, tail) in [
        ("stdout", captured.stdout_bytes, &captured.stdout_preview, &captured.stdout_tail),
        ("stderr", captured.stderr_bytes, &captured.stderr_preview, &captured.stderr_tail),
    ] {
        let (part, text) = match tail {
            Some(tail) if result.status != Status::Succeeded => (", which end", tail),
            Some(_) => (", which start", head),
            None => ("", head),
        };
        let mut lines = Vec::from_iter(text.trim_end().lines());
        if name == "stderr" {
            lines.truncate(repeated_from(&lines, result).unwrap_or(lines.len()));
        }
        if !lines.is_empty() {
            ui::status(format_args!(
                "{DIM}the provider wrote {bytes} bytes to {name}{part}:{DIM:#}\n{}",
                lines.join("\n")
            ));
        }
    }
}

/// The first of the last lines, if a crash's message ends with them.
fn repeated_from(lines: &[&str], result: &CosmoEvalResult) -> Option<usize> {
    let crash = result.diagnostics.iter().find(|it| it.is(Code::ProviderInvokeFailed))?;
    (0..lines.len()).find(|start| {
        let rest = lines[*start..].join(" ");
        let words = Vec::from_iter(rest.trim_start_matches("cosmo-eval: ").split_whitespace());
        crash.message.ends_with(&format!(": {}", words.join(" ")))
    })
}

fn show_outputs(result: &CosmoEvalResult) {
    for output in &result.outputs {
        let text = &output.serialized_output;
        if result.outputs.len() > 1 {
            ui::line(format_args!("// {}", output.entry_point));
        }
        match macro_text::of_output(text) {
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
