//! Draws a diagnostic for a person, with the source lines that it points at.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::store::remote::{RemoteUrl, SecretKey};
use crate::util::overlays::Overlays;
use crate::util::text::Source;
use crate::wire::{Diagnostic, Severity, Span};

/// Notes past this many are listed without their source lines.
const MAX_SNIPPETS: usize = 6;

/// Where the lines of an excerpt come from.
#[derive(Default)]
pub struct Texts<'a> {
    /// Those that have no file.
    pub sources: Vec<&'a Source>,
    /// Where a span's relative path starts.
    pub directory: PathBuf,
    pub overlays: Overlays,
    /// The lines of each text that has been shown, unless it cannot be.
    pub known: RefCell<HashMap<String, Option<Vec<String>>>>,
}

impl Texts<'_> {
    fn line(&self, file: &str, number: u32) -> Option<String> {
        let mut known = self.known.borrow_mut();
        let lines = known.entry(file.to_owned()).or_insert_with(|| self.lines_of(file));
        lines.as_ref()?.get((number as usize).checked_sub(1)?).cloned()
    }

    fn lines_of(&self, file: &str) -> Option<Vec<String>> {
        let text = match self.sources.iter().find(|source| source.name == file) {
            // After `#line`, a number no longer says which line is meant.
            Some(source) if source.text.contains("#line") => return None,
            Some(source) => source.text.clone(),
            None => self.overlays.read_text(&self.directory.join(file)).ok()?,
        };
        Some(text.lines().map(str::to_owned).collect())
    }
}

pub fn render(diagnostic: &Diagnostic, texts: &Texts<'_>) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let spans =
        std::iter::once(&diagnostic.span).chain(diagnostic.notes.iter().map(|note| &note.span));
    let lines: Vec<_> = (spans.clone().enumerate())
        .map(|(at, span)| {
            span.as_ref().filter(|_| at < MAX_SNIPPETS).and_then(|span| line(span, texts))
        })
        .collect();
    let notes = diagnostic.notes.iter().map(|note| match note.as_hint() {
        Some(hint) => Level::HELP.with_name("hint").primary_title(hint),
        None => Level::NOTE.primary_title(&note.message),
    });
    let titles =
        std::iter::once(level.primary_title(&diagnostic.message).id(&diagnostic.code)).chain(notes);
    let groups = titles.zip(spans).zip(&lines).map(|((title, span), line)| match (span, line) {
        (Some(span), Some((text, range))) => title.element(
            Snippet::source(text)
                .line_start(span.line as usize)
                .path(&span.file)
                .annotation(AnnotationKind::Primary.span(range.clone())),
        ),
        (Some(span), None) if span.line > 0 => title.element(
            Origin::path(&span.file).line(span.line as usize).char_column(span.column as usize),
        ),
        _ => Group::with_title(title),
    });
    Renderer::plain().render(&groups.collect::<Vec<_>>())
}

/// The line that a span starts on, and the part of it to underline.
fn line(span: &Span, texts: &Texts<'_>) -> Option<(String, Range<usize>)> {
    let line = &texts.line(&span.file, span.line)?;
    let is_config = span.file.ends_with(".toml");
    if SecretKey::is_in(line) || (is_config && RemoteUrl::may_have_secret_in(line)) {
        return None;
    }
    let start = (span.column as usize).checked_sub(1)?;
    let end = span.end_column.filter(|_| span.end_line == Some(span.line));
    let end = end.map_or(start, |end| (end as usize).saturating_sub(1).max(start));
    line.get(start..end).map(|_| (line.to_owned(), start..end))
}
