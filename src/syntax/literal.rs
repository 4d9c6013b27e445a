//! Numbers, strings and templates.

use serde_json::Value;

use super::Parsed;
use super::cursor::Parser;
use super::words::is_name_letter;

/// Changing a number's base takes time quadratic in this.
const MAX_OTHER_BASE_DIGITS: usize = 1024;

/// Each escape's letter, and what it stands for.
pub const ESCAPES: &[(char, char)] =
    &[('"', '"'), ('\\', '\\'), ('n', '\n'), ('t', '\t'), ('r', '\r'), ('f', '\x0c')];

const LONG_QUOTE: &str = r#"""""#;

impl Parser<'_> {
    /// `None` if no literal starts here.
    pub fn literal(&mut self) -> Parsed<Option<Value>> {
        let start = self.at;
        let rest = self.rest();
        let token = self.token();
        let is_digit = |letter: char| letter.is_ascii_digit();
        let node = match token {
            "true" | "false" => record!("kind": "bool", "value": self.next_token() == "true"),
            "\"" => record!("kind": "string", "value": self.string()?),
            "a" | "c" if rest[1..].starts_with('"') => {
                self.move_to(start + 1);
                record!("kind": if token == "a" { "ascii" } else { "rune" }, "value": self.string()?)
            }
            _ if rest.strip_prefix('.').unwrap_or(rest).starts_with(is_digit) => self.number()?,
            _ => return Ok(None),
        };
        Ok(Some(self.placed(start, node)))
    }

    /// A long string, between three or more quotes, has no escapes.
    pub fn string(&mut self) -> Parsed<String> {
        let rest = self.rest();
        if !rest.starts_with('"') {
            return self.expected("a string");
        }
        if rest.starts_with(LONG_QUOTE) {
            let (quotes, body) = rest.split_at(rest.len() - rest.trim_start_matches('"').len());
            let Some(length) = body.find(quotes) else { return unclosed(self.at) };
            self.advance(length + 2 * quotes.len());
            return Ok(body[..length].to_owned());
        }
        let length = short_length(&rest[1..], &["\""]);
        if !rest[1 + length..].starts_with('"') {
            return unclosed(self.at);
        }
        self.advance(length + 2);
        Ok(unescaped(&rest[1..=length]))
    }

    /// The parts of `"text ${hole:format}"`. As in cosmo0, their text keeps its escapes.
    pub fn template_parts(&mut self) -> Parsed<Vec<Value>> {
        let opening = self.at;
        let quote = if self.rest().starts_with(LONG_QUOTE) { LONG_QUOTE } else { "\"" };
        self.move_to(opening + quote.len());
        let mut parts = Vec::new();
        while !self.rest().starts_with(quote) {
            let rest = self.rest();
            let length = if quote == LONG_QUOTE {
                length_before(rest, &[quote, "${"])
            } else {
                short_length(rest, &[quote, "${"])
            };
            let mut part = record!("text": &rest[..length]);
            self.move_to(self.at + length);
            if self.rest().starts_with("${") {
                self.template_hole(&mut part)?;
            } else if !self.rest().starts_with(quote) {
                return unclosed(opening);
            }
            parts.push(part);
        }
        self.advance(quote.len());
        Ok(parts)
    }

    fn template_hole(&mut self, part: &mut Value) -> Parsed<()> {
        self.advance("${".len());
        part["hole"] = self.term()?;
        if let Some(rest) = self.rest().strip_prefix(':') {
            let length = length_before(rest, &["}", "\"", "\n"]);
            part["format"] = rest[..length].into();
            self.move_to(self.at + 1 + length);
        }
        if !self.rest().starts_with('}') {
            return self.expected("`}`");
        }
        self.move_to(self.at + 1);
        Ok(())
    }

    fn number(&mut self) -> Parsed {
        let start = self.at;
        let rest = self.rest();
        let length = floating_length(rest);
        if length > 0 && !rest[length..].starts_with(is_name_letter) {
            self.advance(length);
            let zero = if rest.starts_with('.') { "0" } else { "" };
            return Ok(record!("kind": "float", "value": format!("{zero}{}", &rest[..length])));
        }
        let token = self.next_token();
        let (radix, digits) = match token.as_bytes() {
            [b'0', b'x' | b'X', ..] => (16, &token[2..]),
            [b'0', b'o' | b'O', ..] => (8, &token[2..]),
            [b'0', b'b' | b'B', ..] => (2, &token[2..]),
            [b'0', _, ..] => (8, &token[1..]),
            _ => (10, token),
        };
        if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
            return Self::fail(start, format!("this is not a number in base {radix}"));
        }
        if radix == 10 {
            return Ok(record!("kind": "int", "value": digits));
        }
        if digits.len() > MAX_OTHER_BASE_DIGITS {
            return Self::fail(
                start,
                format!("the number passes the limit of {MAX_OTHER_BASE_DIGITS} digits"),
            );
        }
        Ok(record!("kind": "int", "value": decimal(digits, radix)))
    }
}

fn unclosed<T>(opening: usize) -> Parsed<T> {
    Parser::fail(opening, "this string is never closed")
}

fn length_before(text: &str, stops: &[&str]) -> usize {
    let is_stop = |at: &usize| stops.iter().any(|stop| text[*at..].starts_with(stop));
    text.char_indices().map(|(at, _)| at).find(is_stop).unwrap_or(text.len())
}

/// How far a short string's text goes: to a line's end, or to one of `stops` that is not escaped.
pub fn short_length(text: &str, stops: &[&str]) -> usize {
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        if letter == '\\' {
            letters.next();
        } else if letter == '\n' || stops.iter().any(|stop| text[at..].starts_with(stop)) {
            return at;
        }
    }
    text.len()
}

/// An escape that Cosmo does not know keeps its backslash.
fn unescaped(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = text.split_once('\\') {
        plain += before;
        let hex = after.strip_prefix('x').and_then(|digits| digits.get(..2));
        let byte =
            hex.filter(|it| !it.starts_with('+')).and_then(|it| u8::from_str_radix(it, 16).ok());
        let (letter, length) =
            match (byte, ESCAPES.iter().find(|(name, _)| after.starts_with(*name))) {
                (Some(byte), _) => (char::from(byte), 3),
                (_, Some((_, letter))) => (*letter, 1),
                _ => ('\\', 0),
            };
        plain.push(letter);
        text = &after[length..];
    }
    plain + text
}

/// Zero unless the digits have a point or an exponent. `1..2` has neither.
fn floating_length(text: &str) -> usize {
    let after_digits = |at: usize| {
        text.len() - text[at..].trim_start_matches(|it: char| it.is_ascii_digit()).len()
    };
    let whole = after_digits(0);
    let mut end = whole;
    if text[end..].starts_with('.') && !text[end..].starts_with("..") {
        end = after_digits(end + 1);
    }
    if let Some(exponent) = text[end..].strip_prefix(['e', 'E']) {
        let digits = end + 1 + usize::from(exponent.starts_with(['+', '-']));
        if after_digits(digits) > digits {
            end = after_digits(digits);
        }
    }
    if end == whole { 0 } else { end }
}

fn decimal(digits: &str, radix: u32) -> String {
    // The lowest digit is first.
    let mut number = vec![0];
    for digit in digits.chars().filter_map(|digit| digit.to_digit(radix)) {
        let mut carry = digit;
        for place in &mut number {
            carry += *place * radix;
            *place = carry % 10;
            carry /= 10;
        }
        while carry > 0 {
            number.push(carry % 10);
            carry /= 10;
        }
    }
    number.iter().rev().map(ToString::to_string).collect()
}
