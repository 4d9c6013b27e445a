//! Cosmo's syntax, as the nodes of macro records: one grammar for quoting, `--cosmo` and cases, and
//! the printer that is its inverse.
//!
//! Nodes are JSON, with exactly the fields that the builders of `<cosmo/macro.hpp>` give. A hole is
//! `{"$": INDEX, "as": SLOT, "at": OFFSET}`, which `module-maps/library/quote.cpp` fills.

/// An object of these fields, less those that are null.
macro_rules! record {
    ($($name:literal: $value:expr),* $(,)?) => {{
        let fields = [$(($name, serde_json::Value::from($value))),*].into_iter();
        let fields = fields.filter(|(_, value)| !value.is_null());
        serde_json::Value::Object(fields.map(|(name, value)| (name.to_owned(), value)).collect())
    }};
}

mod cursor;
mod declaration;
mod expression;
mod literal;
pub mod print;
#[cfg(test)]
mod tests;
mod types;
pub mod words;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::cursor::Parser;
use crate::util::stack::on_large_stack;

/// The deepest that a tree may be. Each operator of a chain such as `a + b + c` is a level.
pub const MAX_NESTING: usize = 256;

/// A tree takes a hundred times the memory of its text.
pub const MAX_BYTES: usize = 1 << 20;

/// With spans, a token takes some kilobytes on its way through a macro.
const MAX_PLACED_TOKENS: usize = 150_000;

/// Any thread's stack can hold a tree this deep.
const SHALLOW_NESTING: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Nonterminal {
    Expr,
    Type,
    Pattern,
    Decl,
    /// A list of declarations, which may end with an expression.
    #[serde(skip)]
    Items,
}

#[derive(Clone, Copy)]
pub enum Dialect<'a> {
    Plain,
    /// `$0`, `$1` and so on are holes.
    Quoted,
    /// Each node gets a span in the file of this name.
    Placed(&'a str),
    /// The same, and each expression before a `;` is a `statement`, as cosmo0 has it.
    Cosmo0(&'a str),
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct SyntaxError {
    pub offset: usize,
    pub message: String,
}

type Parsed<T = Value> = Result<T, SyntaxError>;

/// Parses all of `text`, and hands its tree to `then` on a stack that can hold it.
pub fn parse<T: Send>(
    text: &str,
    form: Nonterminal,
    dialect: Dialect<'_>,
    then: impl FnOnce(Value) -> T + Send,
) -> Result<T, SyntaxError> {
    if text.len() > MAX_BYTES {
        let message = format!("the text passes the limit of {} MiB", MAX_BYTES >> 20);
        return Err(SyntaxError { offset: 0, message });
    }
    let has_spans = matches!(dialect, Dialect::Placed(_) | Dialect::Cosmo0(_));
    if let Some(token) =
        has_spans.then(|| tokens(text).into_iter().nth(MAX_PLACED_TOKENS)).flatten()
    {
        let message = format!("the text passes the limit of {MAX_PLACED_TOKENS} tokens");
        return Err(SyntaxError { offset: token.offset, message });
    }
    let mut shallow = Parser::new(text, dialect, SHALLOW_NESTING);
    let outcome = shallow.whole(form);
    if !shallow.is_too_deep() {
        return outcome.map(then);
    }
    on_large_stack(|| Parser::new(text, dialect, MAX_NESTING).whole(form).map(then))
        .map_err(|message| SyntaxError { offset: 0, message })?
}

/// A word, a mark or a whole string.
pub struct Token<'a> {
    pub offset: usize,
    pub text: &'a str,
}

/// Reads any text, even one that does not parse.
pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut parser = Parser::new(text, Dialect::Plain, 0);
    let mut tokens = Vec::new();
    while !parser.is_at_end() {
        let offset = parser.at;
        if parser.token() != "\"" || parser.string().is_err() {
            parser.next_token();
        }
        tokens.push(Token { offset, text: &text[offset..parser.end] });
    }
    tokens
}

impl Parser<'_> {
    fn whole(&mut self, form: Nonterminal) -> Parsed {
        let tree = match form {
            Nonterminal::Expr => self.term()?,
            Nonterminal::Type => self.type_()?,
            Nonterminal::Pattern => self.pattern()?,
            Nonterminal::Decl => self.declaration()?,
            Nonterminal::Items => self.items()?,
        };
        let is_statement = form == Nonterminal::Expr && self.token() == ";";
        self.skip_semicolons();
        if !self.is_at_end() && is_statement {
            return Self::fail(self.at, "several statements need braces around them");
        }
        if !self.is_at_end() {
            return self.expected("the end of the text");
        }
        Ok(tree)
    }

    fn items(&mut self) -> Parsed {
        let mut items = Vec::new();
        self.skip_semicolons();
        while self.is_at_declaration() {
            items.push(self.declaration()?);
            self.skip_semicolons();
        }
        if !self.is_at_end() {
            items.push(self.term()?);
        }
        Ok(items.into())
    }
}
