//! Writes nodes as Cosmo text. Whatever the parser makes is printed so that it parses the same again.
//!
//! Some other trees share a text with one of those: a name of several parts reads as a selection, and
//! a negative number as a negation. A text that is no name is shown between backticks.

mod declaration;
mod expression;

use serde_json::Value;

pub use self::declaration::attribute;
use super::words::is_name;

/// A list that would be longer than this has a line for each item.
const LIST_WIDTH: usize = 80;

/// Any declaration, expression, pattern or type. A path and a type's text stand for themselves.
pub fn node(it: &Value) -> String {
    match it {
        Value::String(text) => text.clone(),
        Value::Array(_) => path(it, "."),
        _ => declaration::print(it).unwrap_or_else(|| expression::print(it)),
    }
}

/// Declarations or statements, a line apart.
pub fn lines<'a>(nodes: impl IntoIterator<Item = &'a Value>) -> String {
    separated(nodes.into_iter().map(node).collect()).join("\n")
}

/// Adds a semicolon to each statement or member that the next would otherwise continue.
fn separated(mut texts: Vec<String>) -> Vec<String> {
    for at in 1..texts.len() {
        let next = &texts[at];
        // cosmo0 reads `and` and `or` even at the start of a name.
        let continues = !next
            .starts_with(|it: char| it.is_ascii_alphabetic() || "_@/".contains(it))
            || next.starts_with("and")
            || next.starts_with("or");
        let text = &mut texts[at - 1];
        if (continues || text.ends_with("return")) && !text.ends_with(';') {
            text.push(';');
        }
    }
    texts
}

fn name(text: &Value) -> String {
    match word(text) {
        text if is_name(text) => text.to_owned(),
        text => format!("`{}`", text.escape_debug()),
    }
}

fn path(names: &Value, separator: &str) -> String {
    Vec::from_iter(each(names).map(name)).join(separator)
}

/// Nothing, if the part is absent.
fn after(mark: &str, part: &Value) -> String {
    if part.is_null() { String::new() } else { format!("{mark}{}", node(part)) }
}

fn braces(lines: Vec<String>) -> String {
    if lines.is_empty() {
        "{}".to_owned()
    } else {
        format!("{{\n{}\n}}", indented(&lines.join("\n")))
    }
}

fn listed(open: &str, items: impl IntoIterator<Item = String>, close: &str) -> String {
    let items = Vec::from_iter(items);
    let joined = items.join(", ");
    if items.len() < 2 || joined.len() <= LIST_WIDTH {
        return format!("{open}{joined}{close}");
    }
    // Short items, such as the numbers of a table, share their lines.
    let longest = items.iter().map(String::len).max().unwrap_or_default();
    let per_line = if longest < LIST_WIDTH / 4 { LIST_WIDTH / (longest + 2) } else { 1 };
    let rows = Vec::from_iter(items.chunks(per_line).map(|row| row.join(", ")));
    format!("{open}\n{}\n{close}", indented(&rows.join(",\n")))
}

fn indented(text: &str) -> String {
    format!("  {}", text.replace('\n', "\n  "))
}

fn each(items: &Value) -> impl Iterator<Item = &Value> {
    items.as_array().into_iter().flatten()
}

fn word(text: &Value) -> &str {
    text.as_str().unwrap_or_default()
}
