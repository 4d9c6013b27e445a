//! Turns Clang's messages into diagnostics that point into the author's text.
//!
//! The text form is the only one that every supported Clang has.

use std::path::Path;

use super::compiler::MAIN_FILE;
use super::{Compiler, GENERATED, ToolOutput};
use crate::platform::Inherited;
use crate::util::paths::absolute;
use crate::util::text::Source;
use crate::wire::{Code, Diagnostic, Note, Severity, Span};

/// More than anyone reads. Errors past it are kept.
const MAX_WARNINGS: usize = 200;

/// What Clang calls texts of its own.
const CLANGS_OWN: &[&str] =
    &["<built-in>", "<command line>", "<scratch space>", "<module-includes>", "<stdin>"];

/// A diagnostic as Clang placed it, and the includes that led there, innermost first.
struct Reported {
    diagnostic: Diagnostic,
    includers: Vec<Option<Span>>,
}

impl Compiler<'_> {
    /// Errors get `code`. `source` is the text that the main file was made from, if there is one.
    pub fn diagnostics(
        &self,
        output: &ToolOutput,
        code: Code,
        source: Option<&Source>,
    ) -> Vec<Diagnostic> {
        let reported = read_lines(&output.stderr, code, source);
        let mut diagnostics: Vec<_> =
            reported.into_iter().map(|it| self.for_author(it, source)).collect();
        diagnostics.dedup();
        let mut warnings = 0;
        diagnostics.retain(|diagnostic| {
            warnings += usize::from(!diagnostic.is_error());
            diagnostic.is_error() || warnings <= MAX_WARNINGS
        });
        if !output.status.success() && !diagnostics.iter().any(Diagnostic::is_error) {
            let said: String = output.stderr.chars().take(2000).collect();
            diagnostics.push(code.error(format!("Clang failed ({}): {said}", output.status)));
        }
        diagnostics
    }

    fn for_author(
        &self,
        Reported { mut diagnostic, includers }: Reported,
        source: Option<&Source>,
    ) -> Diagnostic {
        // With no source, the main file is only where a header's open brace runs out.
        diagnostic.span.take_if(|span| source.is_none() && span.file == MAIN_FILE);
        for span in includers {
            diagnostic.notes.push(Note { message: "included from here".to_owned(), span });
        }
        diagnostic.notes.retain(|note| !note.span.as_ref().is_some_and(|it| self.is_generated(it)));
        diagnostic.span.take_if(|span| self.is_generated(span));
        let is_library = |span: &Span| self.is_library(span.file.as_ref());
        if diagnostic.span.as_ref().is_none_or(is_library) {
            blame_author(&mut diagnostic, |span| !is_library(span));
        }
        if self.toolchain.is_foreign() && diagnostic.message.ends_with("file not found") {
            let triple = &self.toolchain.triple;
            return diagnostic.hint(format!(
                "install the headers for {triple}, or name their folder with `--sysroot`"
            ));
        }
        diagnostic
    }

    fn is_generated(&self, span: &Span) -> bool {
        let path = Path::new(&span.file);
        let is_ours = Inherited::is_path(&span.file) || self.services.cache.owns(path);
        CLANGS_OWN.contains(&span.file.as_str())
            || span.file.starts_with(GENERATED.trim_end_matches('>'))
            || (is_ours && !path.starts_with(self.shipped_headers))
    }
}

/// Clang's errors, as it placed them.
pub fn errors(output: &ToolOutput, code: Code, source: Option<&Source>) -> Vec<Diagnostic> {
    let all = read_lines(&output.stderr, code, source).into_iter().map(|it| it.diagnostic);
    all.filter(Diagnostic::is_error).collect()
}

/// Whether Clang ended as it does for an error in the code: with 1, and with a place for the error.
pub fn rejects_code(output: &ToolOutput) -> bool {
    let has_place = |error: &Diagnostic| error.span.is_some();
    output.status.code() == Some(1)
        && errors(output, Code::InternalError, None).iter().any(has_place)
}

/// A file's name as `#line` gave it. A module takes one such as `<prelude 0>` for a relative path,
/// and puts the root before it.
pub fn as_named(file: &str) -> &str {
    file.strip_prefix('/').filter(|name| name.starts_with('<')).unwrap_or(file)
}

/// Moves a diagnostic to the first of its notes that is in the author's text.
fn blame_author(diagnostic: &mut Diagnostic, is_authors: impl Fn(&Span) -> bool) {
    let mut spans = diagnostic.notes.iter().filter_map(|note| note.span.as_ref());
    if let Some(span) = spans.find(|span| is_authors(span)).cloned()
        && let Some(original) = diagnostic.span.replace(span)
    {
        let message = "Clang reports it here".to_owned();
        diagnostic.notes.insert(0, Note { message, span: Some(original) });
    }
}

fn read_lines(stderr: &str, code: Code, source: Option<&Source>) -> Vec<Reported> {
    let mut all: Vec<Reported> = Vec::new();
    let mut includers = Vec::new();
    for line in stderr.lines() {
        let last = all.last_mut().map(|reported| &mut reported.diagnostic);
        if let Some(place) = line.strip_prefix("In file included from ") {
            includers.insert(0, span(&format!("{place}1"), source));
        } else if let Some((severity, place, message)) = split(line) {
            let span = span(place, source);
            let includers = std::mem::take(&mut includers);
            let diagnostic = match severity {
                Severity::Error => code.error(message),
                Severity::Warning => Code::ClangWarning.warning(message),
                Severity::Note => {
                    if let Some(last) = last {
                        last.notes.push(Note { message: message.to_owned(), span });
                    }
                    continue;
                }
            };
            all.push(Reported { diagnostic: diagnostic.at(span), includers });
        } else if line.starts_with("Stack dump:") || line.starts_with("PLEASE submit") {
            break;
        } else if let Some(last) = last.filter(|_| !is_chatter(line)) {
            let message = last.notes.last_mut().map_or(&mut last.message, |note| &mut note.message);
            message.extend(["\n", line]);
        }
    }
    all
}

fn is_chatter(line: &str) -> bool {
    line.starts_with("In module '")
        || line.starts_with("While building module")
        || line.ends_with(" generated.")
}

/// Splits `PLACE: SEVERITY: MESSAGE`, where the place may be absent.
fn split(line: &str) -> Option<(Severity, &str, &str)> {
    let marks = [
        ("fatal error: ", Severity::Error),
        ("error: ", Severity::Error),
        ("warning: ", Severity::Warning),
        ("remark: ", Severity::Warning),
        ("note: ", Severity::Note),
    ];
    let find = |(mark, severity): (&str, Severity)| {
        let mut places = line.match_indices(mark).map(|(at, _)| at);
        let ends_place = |at: &usize| {
            let place = line[..*at].strip_suffix(": ");
            *at == 0
                || place.is_some_and(|it| {
                    it.ends_with(|last: char| last.is_ascii_digit() || last == '}')
                })
        };
        places.find(ends_place).map(|at| (at, mark.len(), severity))
    };
    let (at, length, severity) = marks.into_iter().filter_map(find).min_by_key(|(at, ..)| *at)?;
    Some((severity, &line[..at.saturating_sub(2)], &line[at + length..]))
}

/// Reads `FILE:LINE:COLUMN`, perhaps followed by ranges such as `:{1:2-1:5}{1:8-1:9}`.
fn span(place: &str, source: Option<&Source>) -> Option<Span> {
    let with_ranges = place.strip_suffix('}').and_then(|place| place.rsplit_once(":{"));
    let (place, ranges) = with_ranges.unwrap_or((place, ""));
    let mut parts = place.rsplitn(3, ':');
    let column = parts.next()?.parse().ok()?;
    let line = parts.next()?.parse().ok()?;
    let mut span = Span::new(as_named(parts.next()?), line, column);
    if let Some(source) = source.filter(|_| span.file.starts_with("./")) {
        span.file = absolute(&source.directory, &span.file);
    }
    // Ranges ignore `#line`, and the main file has one line of ours above the author's.
    let shift = u32::from(source.is_some_and(|source| source.name == span.file));
    for range in ranges.split("}{") {
        let numbers: Vec<u32> = range.split([':', '-']).filter_map(|it| it.parse().ok()).collect();
        if let [first_line, first, end_line, end] = numbers[..]
            && first_line == line + shift
            && first <= column
            && (end_line, end) > (first_line, column)
        {
            (span.end_line, span.end_column) = (Some(end_line - shift), Some(end));
            break;
        }
    }
    Some(span)
}
