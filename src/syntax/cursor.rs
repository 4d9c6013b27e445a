//! The parser's place in a text: tokens, comments, holes, spans and the depth of nesting.

use serde_json::Value;

use super::words::{is_name, is_name_letter};
use super::{Dialect, Parsed, SyntaxError};

pub struct Parser<'a> {
    text: &'a str,
    dialect: Dialect<'a>,
    /// The start of the next token.
    pub at: usize,
    /// The end of the last one.
    pub end: usize,
    /// Empty unless nodes get spans.
    line_starts: Vec<usize>,
    depth: usize,
    /// The depth of the deepest node in what is being parsed.
    deepest: usize,
    max_depth: usize,
}

const PART_OF_NAME: &str = "a hole cannot be part of a name; join the texts in C++";

/// The longer are first.
const LONG_MARKS: &[&str] = &[
    "<<=", ">>=", "==", "!=", "<=", ">=", "<:", ">:", "=:", "=>", "<<", ">>", "..", "::", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=",
];

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, dialect: Dialect<'a>, max_depth: usize) -> Self {
        let mut line_starts = Vec::new();
        if let Dialect::Placed(_) | Dialect::Cosmo0(_) = dialect {
            line_starts.push(0);
            line_starts.extend(text.match_indices('\n').map(|(at, _)| at + 1));
        }
        let mut parser =
            Self { text, dialect, at: 0, end: 0, line_starts, depth: 0, deepest: 0, max_depth };
        parser.advance(0);
        parser
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn is_at_end(&self) -> bool {
        self.rest().is_empty()
    }

    /// A word, a mark, or the first character of anything else.
    pub fn token(&self) -> &'a str {
        let rest = self.rest();
        let word = rest.len() - rest.trim_start_matches(is_name_letter).len();
        let mark =
            || LONG_MARKS.iter().find(|mark| rest.starts_with(**mark)).map(|mark| mark.len());
        let letter = || rest.chars().next().map_or(0, char::len_utf8);
        &rest[..if word > 0 { word } else { mark().unwrap_or_else(letter) }]
    }

    /// Passes this many bytes, and then any white space and comments.
    pub fn advance(&mut self, bytes: usize) {
        self.end = self.at + bytes;
        self.at = self.end;
        loop {
            self.at = self.text.len() - self.rest().trim_start().len();
            match comment_length(self.rest()) {
                Some(length) => self.at += length,
                None => return,
            }
        }
    }

    /// Moves within a literal, where nothing is passed over.
    pub fn move_to(&mut self, offset: usize) {
        self.at = offset;
    }

    pub fn next_token(&mut self) -> &'a str {
        let token = self.token();
        self.advance(token.len());
        token
    }

    pub fn take(&mut self, token: &str) -> bool {
        let is_there = self.token() == token;
        if is_there {
            self.advance(token.len());
        }
        is_there
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.take(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    pub fn skip_semicolons(&mut self) {
        while self.take(";") {}
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        if self.is_in_name() {
            return Self::fail(self.at, PART_OF_NAME);
        }
        let found = match self.token() {
            "" => "the end of the text".to_owned(),
            token => format!("`{}`", token.chars().take(40).collect::<String>()),
        };
        // The end of the text is shown where the last token ends.
        let offset = if self.is_at_end() { self.end } else { self.at };
        Err(SyntaxError { offset, message: format!("expected {what}, but found {found}") })
    }

    pub fn fail<T>(offset: usize, message: impl Into<String>) -> Parsed<T> {
        Err(SyntaxError { offset, message: message.into() })
    }

    /// A name, or a hole for one.
    pub fn name(&mut self) -> Parsed {
        if self.is_at_hole() {
            return self.hole("name");
        }
        if !is_name(self.token()) {
            return self.expected("a name");
        }
        Ok(self.next_token().into())
    }

    /// The name, and passes it and the mark, if it is followed by one of `marks`.
    pub fn label(&mut self, marks: &[&str]) -> Option<Value> {
        let (at, end) = (self.at, self.end);
        let may_be_name = self.is_at_hole() || is_name(self.token());
        if may_be_name
            && let Ok(name) = self.name()
            && marks.iter().any(|mark| self.take(mark))
        {
            return Some(name);
        }
        (self.at, self.end) = (at, end);
        None
    }

    pub fn keeps_semicolons(&self) -> bool {
        matches!(self.dialect, Dialect::Cosmo0(_))
    }

    pub fn is_at_hole(&self) -> bool {
        matches!(self.dialect, Dialect::Quoted) && self.rest().starts_with('$')
    }

    /// Whether the next token is a hole that touches a name, as in `get_$0`.
    fn is_in_name(&self) -> bool {
        self.is_at_hole() && self.text[..self.at].ends_with(is_name_letter)
    }

    /// Cosmo reads `let x` as two statements. It is far more likely to be a mistake.
    pub fn expect_separator(&self) -> Parsed<()> {
        let is_apart =
            self.text[..self.end].ends_with('}') || self.text[self.end..self.at].contains('\n');
        if is_apart || ["", ";", "}"].contains(&self.token()) || self.is_at_hole() {
            return Ok(());
        }
        self.expected("`;` or a new line")
    }

    pub fn hole(&mut self, slot: &str) -> Parsed {
        let start = self.at;
        if self.is_in_name() {
            return Self::fail(start, PART_OF_NAME);
        }
        let after = &self.rest()[1..];
        let digits = &after[..after.len() - after.trim_start_matches(is_name_letter).len()];
        let Ok(index) = digits.parse::<u16>() else {
            return Self::fail(start, "a hole is `$` and the number of its value, such as `$0`");
        };
        self.advance(1 + digits.len());
        Ok(record!("$": index, "as": slot, "at": start))
    }

    /// What `item` parses, with commas between, up to `close`. The opening has been passed.
    pub fn list(&mut self, close: &str, item: fn(&mut Self) -> Parsed) -> Parsed<Vec<Value>> {
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(item(self)?);
            if !self.take(",") && self.token() != close {
                return self.expected(&format!("`,` or `{close}`"));
            }
        }
        Ok(items)
    }

    /// What `part` parses, if `mark` comes first. A hole there may be left empty.
    pub fn after(&mut self, mark: &str, part: fn(&mut Self) -> Parsed) -> Parsed {
        if self.take(mark) { part(self).map(optional) } else { Ok(Value::Null) }
    }

    /// The `///` lines just before the next token.
    pub fn doc(&self) -> Option<String> {
        let lines = self.text[self.end..self.at]
            .lines()
            .filter_map(|line| line.trim_start().strip_prefix("///"));
        let lines = Vec::from_iter(lines.map(|line| line.strip_prefix(' ').unwrap_or(line)));
        Some(lines.join("\n").trim_end().to_owned()).filter(|doc| !doc.is_empty())
    }

    /// Gives a node the span from `start` to the last token.
    pub fn placed(&self, start: usize, mut node: Value) -> Value {
        if let Dialect::Placed(file) | Dialect::Cosmo0(file) = self.dialect {
            let [(line, column), (end_line, end_column)] = [start, self.end].map(|offset| {
                let line = self.line_starts.partition_point(|line_start| *line_start <= offset);
                (line, offset - self.line_starts[line - 1] + 1)
            });
            node["span"] = record!("file": file, "line": line, "column": column, "endLine": end_line, "endColumn": end_column);
        }
        node
    }

    /// Parses a part of a node.
    pub fn nested(&mut self, part: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let outside = self.deepest;
        self.deepest = self.depth;
        self.depth += 1;
        self.deepen()?;
        let node = part(self)?;
        self.depth -= 1;
        self.deepest = self.deepest.max(outside);
        Ok(node)
    }

    /// Says that all which [`nested`](Self::nested) has parsed so far is about to get a parent.
    pub fn deepen(&mut self) -> Parsed<()> {
        self.deepest += 1;
        if self.is_too_deep() {
            return Self::fail(
                self.at,
                format!("nesting passes the limit of {} levels", self.max_depth),
            );
        }
        Ok(())
    }

    pub fn is_too_deep(&self) -> bool {
        self.deepest > self.max_depth
    }
}

pub fn is_hole(node: &Value) -> bool {
    node.get("$").is_some()
}

/// A hole that turns out to stand alone in a place of this kind. Any other node stays as it is.
pub fn in_slot(mut node: Value, slot: &str) -> Value {
    if is_hole(&node) {
        node["as"] = slot.into();
    }
    node
}

pub fn optional(mut node: Value) -> Value {
    if is_hole(&node) {
        node["optional"] = true.into();
    }
    node
}

/// Block comments nest. One that is never closed is no comment, and so a syntax error.
fn comment_length(text: &str) -> Option<usize> {
    if text.starts_with("//") {
        return Some(text.find('\n').unwrap_or(text.len()));
    }
    text.strip_prefix("/*")?;
    let mut open = 0;
    let mut at = 0;
    loop {
        match text.as_bytes().get(at..at + 2)? {
            b"/*" => open += 1,
            b"*/" if open == 1 => return Some(at + 2),
            b"*/" => open -= 1,
            _ => {
                at += 1;
                continue;
            }
        }
        at += 2;
    }
}
