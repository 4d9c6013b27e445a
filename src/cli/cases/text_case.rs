//! A case whose input and expected output are Cosmo text, in a TOML file.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::{CaseFile, has_lasting_words, recorded};
use crate::Evaluator;
use crate::cli::macro_use::MacroUse;
use crate::cli::{macro_text, run};
use crate::syntax::{self, Dialect, Nonterminal, print};
use crate::util::text::Source;
use crate::wire::macros::conform::list;
use crate::wire::{Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, Fallible, Span, json};

pub const ENDING: &str = ".case.toml";

/// What diagnostics call a case's input.
const INPUT: &str = "input";

/// A macro's use, and what is expected of it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TextCase {
    /// What the case shows.
    #[allow(dead_code, reason = "it is for the reader of the file")]
    description: Option<String>,
    /// A provider that the package or a dependency declares.
    provider: String,
    /// A call, or a declaration with its attributes.
    #[schemars(with = "String")]
    input: Spanned<String>,
    /// The generated code, after comments for any diagnostics.
    #[schemars(with = "Option<String>")]
    expected: Option<Spanned<String>>,
    /// The type that the macro is told each of these expressions has.
    #[serde(default)]
    types: BTreeMap<String, String>,
    /// Other fields of the request.
    #[serde(default)]
    #[schemars(with = "CosmoEvalRequest")]
    request: serde_json::Map<String, serde_json::Value>,
}

pub struct TextCaseFile {
    source: Source,
    case: TextCase,
}

pub fn is_named_so(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(ENDING.as_bytes())
}

impl TextCaseFile {
    pub fn parse(path: &Path, root: &Path, text: &str) -> Fallible<Self> {
        let source = Source::inline(path.display().to_string(), text, root);
        let case = toml::from_str(text).map_err(|error: toml::de::Error| {
            let span = Span::of_offset(&source.name, text, error.span().map_or(0, |it| it.start));
            Code::InvalidRequest.error(json::suggest(error.message().trim_end())).at(Some(span))
        })?;
        Ok(Self { source, case })
    }

    /// Moves an error in the input to its place in the file, where that has the input unescaped.
    fn placed(&self, input: &Source, mut error: Diagnostic) -> Diagnostic {
        let written = self.case.input.span();
        let Source { name, text, .. } = &self.source;
        if let (Some(span), Some(skipped)) =
            (&mut error.span, text[written.clone()].rfind(&input.text))
        {
            let start = Span::of_offset(name, text, written.start + skipped);
            let indent = if span.line == 1 { start.column - 1 } else { 0 };
            *span = Span::new(name, start.line + span.line - 1, indent + span.column);
        }
        run::show_in(input, std::slice::from_mut(&mut error));
        error
    }

    /// A diagnostic whose words do not last gets those of its counterpart in `expected`.
    fn found(&self, result: &CosmoEvalResult, expected: &str) -> String {
        let root = format!("{}/", self.source.directory.display());
        let mut counterparts = remarks_in(expected).into_iter();
        let mut text = String::new();
        for diagnostic in recorded(result) {
            let severity = serde_json::json!(diagnostic.severity);
            let severity = severity.as_str().unwrap_or_default();
            let start = remark(severity, &diagnostic.span, "").replace(&root, "");
            let is_reworded = |counterpart: &String| {
                !has_lasting_words(&diagnostic.code) && counterpart.starts_with(start.trim_end())
            };
            if let Some(counterpart) = counterparts.next().filter(is_reworded) {
                text += &counterpart;
                continue;
            }
            text += &remark(severity, &diagnostic.span, &diagnostic.message);
            for note in &diagnostic.notes {
                text += &remark("  note", &note.span, &note.message);
            }
        }
        text = text.replace(&root, "");
        for output in result.outputs.iter().map(|it| &it.serialized_output) {
            let code = macro_text::of_output(output)
                .map_or_else(|| output.clone(), |code| without_digests(&code));
            if !code.is_empty() {
                text += &(code + "\n");
            }
        }
        text
    }
}

impl CaseFile for TextCaseFile {
    fn request(&self, evaluator: &Evaluator) -> Fallible<(CosmoEvalRequest, Option<MacroUse>)> {
        let TextCase { provider, input, types, request, .. } = &self.case;
        let invalid = |table: &str, why: &str| {
            Code::InvalidRequest.error(format!("{}: [{table}]: {why}", self.source.name))
        };
        let request = serde_json::from_value(request.clone().into());
        let mut request: CosmoEvalRequest =
            request.map_err(|why| invalid("request", &json::suggest(&why.to_string())))?;
        let input = Source::inline(INPUT.to_owned(), input.get_ref(), &self.source.directory);
        let mut macro_use = MacroUse::parse(evaluator, &input, provider)
            .map_err(|error| self.placed(&input, error))?;
        for (expression, type_) in types {
            macro_use.give_type(expression, type_).map_err(|why| invalid("types", &why.message))?;
        }
        request.provider_identity = Some(provider.clone());
        request.serialized_input = Some(macro_use.input.clone());
        Ok((request, Some(macro_use)))
    }

    fn difference(&self, result: &CosmoEvalResult) -> Option<[String; 2]> {
        let Some(expected) = &self.case.expected else {
            return Some([String::new(), self.found(result, "")]);
        };
        let expected = expected.get_ref();
        let found = self.found(result, expected);
        if expected.trim_end() == found.trim_end() {
            return None;
        }
        let is_code =
            result.outputs.iter().all(|it| macro_text::is_macro_output(&it.serialized_output));
        let expected = reprinted(expected).filter(|_| is_code).unwrap_or_else(|| expected.clone());
        (expected.trim_end() != found.trim_end()).then_some([expected, found])
    }

    fn updated(&self, found: &str) -> String {
        let mut text = self.source.text.clone();
        let is_literal =
            !found.contains("'''") && !found.contains(|it: char| it.is_control() && it != '\n');
        let value = if is_literal {
            format!("'''\n{found}'''")
        } else {
            toml::Value::from(found).to_string()
        };
        match &self.case.expected {
            Some(expected) => text.replace_range(expected.span(), &value),
            None => {
                let input_end = self.case.input.span().end;
                let line_end = text[input_end..].find('\n').map_or(text.len(), |at| input_end + at);
                text.insert_str(line_end, &format!("\nexpected = {value}"));
            }
        }
        text
    }
}

/// Shortens each name from `input.fresh`, whose digest changes with any edit to the input, to `hint__0`.
fn without_digests(code: &str) -> String {
    const DIGEST_LENGTH: usize = 12;

    let shortened = |piece: &str| {
        let digest_at = piece.len() - piece.trim_start_matches('_').len();
        let (digest, count) = piece[digest_at..].split_once('_')?;
        let is_digest =
            digest.len() == DIGEST_LENGTH && digest.bytes().all(|it| it.is_ascii_hexdigit());
        let is_fresh = is_digest && count.starts_with(|it: char| it.is_ascii_digit());
        is_fresh.then(|| format!("{}{count}", &piece[..digest_at]))
    };
    let pieces = code.split("__").map(|piece| shortened(piece).unwrap_or_else(|| piece.to_owned()));
    Vec::from_iter(pieces).join("__")
}

fn remark(label: &str, span: &Option<Span>, message: &str) -> String {
    let place = match span {
        Some(span) if span.file == INPUT => format!(" at {}:{}", span.line, span.column),
        Some(span) => format!(" at {span}"),
        None => String::new(),
    };
    macro_text::comment(&format!("{label}{place}: {message}"))
}

/// The comments that a text starts with: for each diagnostic, its lines and those of its notes.
fn remarks_in(text: &str) -> Vec<String> {
    let is_remark = |line: &&str| line.starts_with("//") && !line.starts_with("///");
    let mut remarks: Vec<String> = Vec::new();
    for line in text.trim_start().lines().map(str::trim).take_while(is_remark) {
        let starts_diagnostic =
            ["// error", "// warning", "// note"].iter().any(|it| line.starts_with(it));
        match remarks.last_mut() {
            Some(last) if !starts_diagnostic => last.extend([line, "\n"]),
            _ => remarks.push(format!("{line}\n")),
        }
    }
    remarks
}

/// Expected text as the printer would have it, so that its layout does not matter.
fn reprinted(text: &str) -> Option<String> {
    let code =
        syntax::parse(text, Nonterminal::Items, Dialect::Plain, |items| print::lines(list(&items)))
            .ok()?;
    Some(remarks_in(text).concat() + &code + "\n")
}
