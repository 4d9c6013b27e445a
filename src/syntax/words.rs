//! Cosmo's names, keywords and operators, and how tightly each operator binds.

/// Larger binds tighter.
pub type Precedence = usize;

/// `if`, `return`, `val` and the like, which take all that follows.
pub const CONTROL: Precedence = 0;
pub const ASSIGNMENT: Precedence = 1;
pub const MATCH: Precedence = 2;
pub const LOOSEST_BINARY: Precedence = 3;
pub const PREFIX: Precedence = LOOSEST_BINARY + BINARY.len();
pub const POSTFIX: Precedence = PREFIX + 1;

/// The loosest are first, and all group to the left. Unlike in C, `and` is no tighter than `or`,
/// and `%` is tighter than `*`.
const BINARY: &[&[&str]] = &[
    &["and", "or"],
    &["==", "!=", "<", "<=", ">", ">=", "<:", ">:", "=:", "in", "not in"],
    &[".."],
    &["|"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/"],
    &["%"],
];

pub const ASSIGNING: &[&str] = &["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="];
pub const PREFIXES: &[&str] = &["!", "~", "-", "+", "&", "*", "mut"];

/// The one unary operator that follows its operand.
pub const TRY: &str = "?";

#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "and", "as", "break", "case", "class", "continue", "def", "else", "false", "for", "if", "impl",
    "implicit", "import", "in", "lazy", "loop", "match", "module", "mut", "not", "or", "private", "pub",
    "return", "throw", "trait", "true", "type", "unsafe", "using", "val", "var", "while", "yield",
];

pub fn precedence(binary: &str) -> Option<Precedence> {
    Some(LOOSEST_BINARY + BINARY.iter().position(|level| level.contains(&binary))?)
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(is_name_letter)
        && !KEYWORDS.contains(&text)
}

/// An attribute's name may also have hyphens between its words.
pub fn is_attribute_name(text: &str) -> bool {
    text.split('-').all(is_name)
}

pub(super) fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

#[cfg(test)]
pub(super) fn binary_operators() -> Vec<&'static str> {
    BINARY.concat()
}
