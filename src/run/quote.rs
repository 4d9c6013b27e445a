//! Parses what a provider quotes, and words the errors of quoting.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use crate::syntax::{self, Dialect, Nonterminal, SyntaxError};
use crate::tools::diagnostics::as_named;
use crate::util::memo::Memo;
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

/// The templates that each compiled provider has asked for, as the items of a JSON list. A run gets
/// them all with its first answer, which spares it a question for each.
pub struct KnownTemplates(Memo<String, Arc<Vec<String>>>);

/// The most that one provider's are worth sending unasked.
const MAX_KNOWN_BYTES: usize = 32 << 10;

/// How many characters of a long line to show on each side of an error.
const EXCERPT: usize = 60;

impl Default for KnownTemplates {
    fn default() -> Self {
        Self(Memo::new(1 << 20))
    }
}

impl KnownTemplates {
    /// A list of templates that ends with the quote's own.
    pub fn answer(
        &self,
        provider: &str,
        quote: &Quote,
        is_first: bool,
    ) -> Result<Vec<u8>, Diagnostic> {
        let template = quote.template()?;
        let known = self.0.get(&provider.to_owned()).unwrap_or_default();
        let bytes = known.iter().chain([&template]).map(String::len).sum();
        if bytes <= MAX_KNOWN_BYTES && !known.contains(&template) {
            let more = known.iter().chain([&template]).cloned().collect();
            self.0.insert(provider.to_owned(), Arc::new(more), bytes);
        }
        let others = known.iter().filter(|other| is_first && **other != template);
        let all = Vec::from_iter(others.chain([&template]).map(String::as_str));
        Ok(format!("[{}]", all.join(",")).into_bytes())
    }
}

impl Quote {
    /// Its form, its text, and its tree with the holes.
    fn template(&self) -> Result<String, Diagnostic> {
        let record = |tree| format!("[{},{},{tree}]", json!(self.form), json!(self.text));
        let parsed = match &self.fault {
            Some(fault) => Err(fault.clone()),
            None => syntax::parse(&self.text, self.form, Dialect::Quoted, record),
        };
        parsed.map_err(|error| self.diagnostic(error))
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
        // Cosmo code cannot say where it quotes.
        let span = Some(Span::new(as_named(&self.file), self.line, self.column));
        let mut error = Code::InvalidQuote.error(message).at(span.filter(|it| it.line > 0));
        error.notes.push(Note { message: place, span: None });
        error
    }
}
