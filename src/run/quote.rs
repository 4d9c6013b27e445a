//! Parses what a provider quotes, and words the errors of quoting.

use serde::Deserialize;

use crate::syntax::{self, Dialect, Nonterminal, SyntaxError};
use crate::tools::diagnostics::as_named;
use crate::wire::{Code, Diagnostic, Note, Span};

/// A quoted text, and where the provider has it.
#[derive(Deserialize)]
pub struct Quote {
    form: Nonterminal,
    text: String,
    file: String,
    line: u32,
    column: u32,
    /// A hole that could not be filled.
    fault: Option<SyntaxError>,
}

/// How many characters of a long line to show on each side of an error.
const EXCERPT: usize = 60;

impl Quote {
    /// The tree, with its holes.
    pub fn parse(&self) -> Result<Vec<u8>, Diagnostic> {
        let parsed = match &self.fault {
            Some(fault) => Err(fault.clone()),
            None => syntax::parse(&self.text, self.form, Dialect::Quoted, |tree| tree.to_string()),
        };
        parsed.map(String::into_bytes).map_err(|error| self.diagnostic(error))
    }

    fn diagnostic(&self, SyntaxError { offset, message }: SyntaxError) -> Diagnostic {
        let (before, after) = self.text.split_at_checked(offset).unwrap_or(("", &self.text));
        let Span { line, column, .. } = Span::of_offset("", &self.text, offset);
        let before =
            Vec::from_iter(before.chars().rev().take_while(|it| *it != '\n').take(EXCERPT));
        let before = String::from_iter(before.iter().rev());
        let before = before.trim_start();
        let after = String::from_iter(after.chars().take_while(|it| *it != '\n').take(EXCERPT));
        let pointer = " ".repeat(before.chars().count());
        let place = format!(
            "at line {line}, column {column} of the quoted text:\n{before}{after}\n{pointer}^"
        );
        let span = Span::new(as_named(&self.file), self.line, self.column);
        let mut error = Code::InvalidQuote.error(message).at(Some(span));
        error.notes.push(Note { message: place, span: None });
        error
    }
}
