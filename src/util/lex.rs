//! Splits C++ into tokens, well enough to tell code from comments, strings and directives.
//!
//! Nothing here decides what code means. Callers use it to find out where they must be careful.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An identifier, keyword or number.
    Word,
    Literal,
    /// One character of punctuation.
    Mark,
    /// A whole line that starts with `#`, with its continuations.
    Directive,
    /// A comment or literal that never ends.
    Unclosed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub offset: usize,
}

/// Clang takes time quadratic in a name's length to suggest another.
pub const MAX_NAME_BYTES: usize = 1024;

pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> + Clone {
    let bytes = text.as_bytes();
    let mut at = 0;
    let mut starts_line = true;
    std::iter::from_fn(move || {
        loop {
            let offset = at;
            let (kind, length) = match bytes.get(at..)? {
                [] => return None,
                [b'#', ..] if starts_line => (Some(Kind::Directive), directive(&text[at..])),
                _ => next(&text[at..]),
            };
            at += length;
            starts_line = kind.is_none() && (starts_line || bytes[offset] == b'\n');
            if let Some(kind) = kind {
                return Some(Token { kind, text: &text[offset..at], offset });
            }
        }
    })
}

pub fn has_word(text: &str, word: &str) -> bool {
    text.contains(word) && tokens(text).any(|token| token.text == word)
}

/// Whether `text` spells a bracket with two characters.
pub fn has_digraph(text: &str) -> bool {
    tokens(text).filter(|token| token.kind == Kind::Mark).any(|token| {
        let rest = &text[token.offset..];
        ["<%", "%>", "<:", ":>"].iter().any(|it| rest.starts_with(it)) && !rest.starts_with("<::")
    })
}

/// Whether `text` is a name such as `a`, `a::b` or `::a::b`, and no longer than [`MAX_NAME_BYTES`].
pub fn is_qualified_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.strip_prefix("::").unwrap_or(text).split("::").all(|part| {
            part.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
                && part.starts_with(|first: char| !first.is_numeric())
        })
}

/// A C++ string literal that stands for `text`.
pub fn quote(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' | '?' => format!("\\{letter}"),
        '\0'..='\x1f' => format!("\\{:03o}", letter as u8),
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// Our own lines, in a form that the user's warning options cannot object to.
pub fn quietly(lines: &str) -> String {
    let pragma = "#pragma clang diagnostic";
    format!("{pragma} push\n{pragma} ignored \"-Weverything\"\n{lines}{pragma} pop\n")
}

/// The kind and length of what `text` starts with. White space and comments have no kind.
fn next(text: &str) -> (Option<Kind>, usize) {
    let closed = |kind, end: Option<usize>| {
        end.map_or((Some(Kind::Unclosed), text.len()), |end| (kind, end))
    };
    match text.as_bytes() {
        [b' ' | b'\t'..=b'\r', ..] => (None, 1),
        [b'\\', b'\n', ..] => (None, 2),
        [b'\\', b'\r', b'\n', ..] => (None, 3),
        [b'/', b'/', ..] => (None, line(text)),
        [b'/', b'*', ..] => closed(None, text[2..].find("*/").map(|end| end + 4)),
        [b'"' | b'\'', ..] => match literal(text.as_bytes()) {
            Ok(end) => (Some(Kind::Literal), end),
            Err(end) => (Some(Kind::Unclosed), end),
        },
        [first, ..] if is_word_byte(*first) => {
            let bytes = text.as_bytes();
            let separator = |at: usize| {
                first.is_ascii_digit()
                    && bytes[at] == b'\''
                    && bytes.get(at + 1).is_some_and(u8::is_ascii_alphanumeric)
            };
            let end = (0..bytes.len()).find(|at| !is_word_byte(bytes[*at]) && !separator(*at));
            let (word, rest) = text.split_at(end.unwrap_or(bytes.len()));
            if rest.starts_with('"') && matches!(word, "R" | "LR" | "uR" | "UR" | "u8R") {
                return closed(Some(Kind::Literal), raw_literal(rest).map(|end| word.len() + end));
            }
            (Some(Kind::Word), word.len())
        }
        _ => (Some(Kind::Mark), 1),
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The length of a line, through any backslashes that continue it.
fn line(text: &str) -> usize {
    let mut ends = text.match_indices('\n').map(|(at, _)| at);
    ends.find(|at| !text[..*at].trim_end_matches([' ', '\t', '\r']).ends_with('\\'))
        .unwrap_or(text.len())
}

fn directive(text: &str) -> usize {
    let mut at = 1;
    while at < text.len() && !text[at..].starts_with('\n') {
        at += next(&text[at..]).1;
    }
    at
}

/// Where a literal ends, or where its line does if it is not closed.
fn literal(bytes: &[u8]) -> Result<usize, usize> {
    let mut at = 1;
    while let Some(byte) = bytes.get(at).filter(|byte| **byte != b'\n') {
        if *byte == bytes[0] {
            return Ok(at + 1);
        }
        at += match bytes[at..] {
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', _, ..] => 2,
            _ => 1,
        };
    }
    Err(at)
}

fn raw_literal(text: &str) -> Option<usize> {
    let open = text.bytes().take(18).position(|byte| byte == b'(')?;
    let close = format!("){}\"", &text[1..open]);
    text[open..].find(&close).map(|end| open + end + close.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &[&str]) {
        assert_eq!(tokens(text).map(|token| token.text).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn tells_code_from_text() {
        check("a/*}*/b // c \\\n d\ne", &["a", "b", "e"]);
        check(r#"f("\"}", '}', 1'000)"#, &["f", "(", r#""\"}""#, ",", "'}'", ",", "1'000", ")"]);
        check("R\"x(\n#a )\" )x\" é", &["R\"x(\n#a )\" )x\"", "é"]);
        check(" #define A \\\n 1 /*\n*/\nx # y", &["#define A \\\n 1 /*\n*/", "x", "#", "y"]);
        check("#error it's\nx /* y", &["#error it's", "x", "/* y"]);
    }
}
