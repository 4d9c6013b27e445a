//! Turns Clang's messages into diagnostics that point into the author's text.
//!
//! The text form is the only one that every supported Clang has.

use std::path::Path;

use super::{Clang, GENERATED};
use crate::resolve::{Source, absolute};
use crate::tool::Output;
use crate::wire::{Code, Diagnostic, Note, Severity, Span};

/// More than anyone reads. Errors past it are kept.
const MAX_WARNINGS: usize = 200;

/// Errors get `code`. `source` is the text that the main file was made from, if there is one.
pub fn read(
    clang: &Clang<'_>,
    output: &Output,
    code: Code,
    source: Option<&Source>,
) -> Vec<Diagnostic> {
    let is_generated = |span: &Span| {
        let path = Path::new(&span.file);
        ["<built-in>", "<command line>", "<scratch space>", "<module-includes>"]
            .contains(&&*span.file)
            || span.file.starts_with(GENERATED.trim_end_matches('>'))
            || path.starts_with("/proc/self/fd")
            || (clang.session.engine.store.owns(path) && !path.starts_with(clang.shipped_headers))
    };
    let is_library = |span: &Span| clang.is_library(span.file.as_ref());
    let mut diagnostics = parse(&output.stderr, code, source);
    for diagnostic in &mut diagnostics {
        diagnostic.notes.retain(|note| !note.span.as_ref().is_some_and(is_generated));
        diagnostic.span.take_if(|span| is_generated(span));
        if diagnostic.span.as_ref().is_none_or(is_library) {
            blame_author(diagnostic, |span| !is_library(span));
        }
        if clang.toolchain.linker.is_none() && diagnostic.message.ends_with("file not found") {
            let triple = &clang.toolchain.triple;
            let hint =
                format!("install the headers for {triple}, or name their folder with `--sysroot`");
            *diagnostic = diagnostic.clone().hint(hint);
        }
    }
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

/// Clang's diagnostics as it placed them. The chain of includes follows each one's notes.
pub fn parse(stderr: &str, code: Code, source: Option<&Source>) -> Vec<Diagnostic> {
    let mut diagnostics: Vec<(Diagnostic, Vec<Note>)> = Vec::new();
    let mut includers = Vec::new();
    for line in stderr.lines() {
        if let Some(place) = line.strip_prefix("In file included from ") {
            let span = span(&format!("{}1", place), source);
            includers.insert(0, Note { message: "included from here".to_owned(), span });
        } else if let Some((severity, place, message)) = split(line) {
            let (span, message) = (span(place, source), message.to_owned());
            let includers = std::mem::take(&mut includers);
            match (severity, diagnostics.last_mut()) {
                (Severity::Note, Some((last, _))) => last.notes.push(Note { message, span }),
                (Severity::Note, None) => {}
                (Severity::Error, _) => diagnostics.push((code.error(message).at(span), includers)),
                (Severity::Warning, _) => {
                    diagnostics.push((Code::ClangWarning.warning(message).at(span), includers));
                }
            }
        } else if line.starts_with("Stack dump:") || line.starts_with("PLEASE submit") {
            break;
        } else if let Some((last, _)) = diagnostics.last_mut().filter(|_| !is_chatter(line)) {
            let message = last.notes.last_mut().map_or(&mut last.message, |note| &mut note.message);
            message.extend(["\n", line]);
        }
    }
    let join = |(mut diagnostic, includers): (Diagnostic, Vec<Note>)| {
        diagnostic.notes.extend(includers);
        diagnostic
    };
    diagnostics.into_iter().map(join).collect()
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
    let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    let mut span = Span::new(parts.next()?, line, column);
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
