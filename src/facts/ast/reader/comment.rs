//! Finds the comment that belongs to a declaration.
//!
//! Clang keeps only Doxygen's forms, and none from a system header. Most C libraries have neither,
//! so this reads the lines around the declaration instead.

use crate::util::lex;

/// Both count from zero, and the column counts bytes.
#[derive(Clone, Copy)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// `end` is just after the declaration's last token.
pub fn of(lines: &[String], start: Position, end: Position) -> Option<String> {
    let rest = lines.get(end.line..).filter(|rest| !rest.is_empty())?;
    // A comment above or below a line is about the first thing that the line declares.
    let is_first = !lines.get(start.line)?.get(..start.column)?.contains([';', ',', '{', '}']);
    let comment = if is_first {
        above(&lines[..start.line])
            .or_else(|| beside(rest, end.column))
            .or_else(|| below(&rest[1..]))
    } else {
        beside(rest, end.column)
    };
    Some(without_markers(&comment?)).filter(|text| !text.is_empty())
}

/// A comment that has its own lines, and ends right before the declaration.
fn above(mut before: &[String]) -> Option<Vec<&str>> {
    while let [earlier @ .., last] = before
        && is_prefix(last)
    {
        before = earlier;
    }
    let last = before.last()?.trim();
    let start = if last.starts_with("//") {
        let start = before
            .iter()
            .rposition(|line| !line.trim_start().starts_with("//"))
            .map_or(0, |at| at + 1);
        let column = start.checked_sub(1).and_then(|at| trailing_column(&before[at]));
        start + column.map_or(0, |column| continuation(&before[start..], column).len())
    } else if last.ends_with("*/") {
        let start = before.iter().rposition(|line| line.contains("/*"))?;
        before[start].trim_start().starts_with("/*").then_some(start)?
    } else {
        return None;
    };
    // This marker means that it is about what comes before.
    let first = before.get(start)?.trim_start();
    let is_about_earlier = ["///<", "//!<", "/**<"].iter().any(|it| first.starts_with(it));
    (!is_about_earlier).then(|| before[start..].iter().map(String::as_str).collect())
}

/// Whether a line has only what may start a declaration, and Clang leaves out of it.
fn is_prefix(line: &str) -> bool {
    let line = line.trim();
    let name = line.split('(').next().unwrap_or_default();
    let is_macro = lex::is_qualified_name(name) && (name == line || line.ends_with(')'));
    let is_attribute = line.starts_with("[[") && line.ends_with("]]");
    (is_macro || is_attribute || line == "extern \"C\"") && !line.contains([';', '{', '}'])
}

/// A comment that follows the declaration, or the mark that ends it.
fn beside(rest: &[String], column: usize) -> Option<Vec<&str>> {
    let line = &rest[0];
    let mut after = line.get(column..)?;
    // Attributes may come before the mark.
    let mark = lex::tokens(after).find(|token| [";", "{", "}"].contains(&token.text));
    if let Some(mark) = mark.filter(|it| it.text == ";" && !after[..it.offset].contains([',', '/']))
    {
        after = &after[mark.offset + 1..];
    }
    let comment = after.trim_start().trim_start_matches(',').trim_start();
    if comment.starts_with("//") {
        return Some(
            [vec![comment], continuation(&rest[1..], line.len() - comment.len())].concat(),
        );
    }
    comment.strip_prefix("/*")?;
    match comment.find("*/") {
        Some(end) => Some(vec![&comment[..end + 2]]),
        None => Some([vec![comment], until_closed(&rest[1..])?].concat()),
    }
}

/// Where a `//` comment starts after a line's code.
fn trailing_column(line: &str) -> Option<usize> {
    let code = line.trim_start().trim_start_matches('#');
    let last = lex::tokens(code).last()?;
    let comment = code[last.offset + last.text.len()..].trim_start();
    comment.starts_with("//").then(|| line.len() - comment.len())
}

/// The lines that go on with a trailing comment, by starting in its column.
fn continuation(after: &[String], column: usize) -> Vec<&str> {
    let goes_on =
        |line: &&str| line.trim_start().starts_with("//") && line.find("//") == Some(column);
    after.iter().map(String::as_str).take_while(goes_on).collect()
}

/// A block that starts on the next line, and has nothing right after it to be about. zlib's are so.
fn below(after: &[String]) -> Option<Vec<&str>> {
    after.first().filter(|line| line.trim_start().starts_with("/*"))?;
    let comment = until_closed(after)?;
    let stands_alone = comment[comment.len() - 1].trim_end().ends_with("*/")
        && after.get(comment.len()).is_none_or(|next| next.trim().is_empty());
    stands_alone.then_some(comment)
}

fn until_closed(lines: &[String]) -> Option<Vec<&str>> {
    let end = lines.iter().position(|line| line.contains("*/"))?;
    Some(lines[..=end].iter().map(String::as_str).collect())
}

fn without_markers(lines: &[&str]) -> String {
    let bare = |line: &&str| {
        let line = line.trim();
        let line = line.strip_suffix("*/").map_or(line, |it| it.trim_end_matches('*'));
        let text = match line.strip_prefix("//").or_else(|| line.strip_prefix("/*")) {
            Some(text) => text.trim_start_matches(['/', '*', '!']).trim_start_matches('<'),
            None => line.trim_start_matches('*'),
        };
        text.strip_prefix(' ').unwrap_or(text).trim_end().to_owned()
    };
    Vec::from_iter(lines.iter().map(bare)).join("\n").trim().to_owned()
}

#[cfg(test)]
mod tests {
    /// The declaration is the line that has `f`.
    fn doc(text: &str) -> Option<String> {
        let lines = Vec::from_iter(text.lines().map(str::to_owned));
        let at = lines.iter().position(|line| line.contains("int f")).unwrap();
        let position =
            |column: Option<usize>| super::Position { line: at, column: column.unwrap() };
        let start = lines[at].find("int f");
        let end = lines[at].match_indices(')').map(|(at, _)| at + 1).find(|end| Some(*end) > start);
        super::of(&lines, position(start), position(end))
    }

    #[test]
    fn a_comment_may_be_above_beside_or_below() {
        for text in [
            "/// One.\n///   Two.\nint f();",
            "/**\n * One.\n *   Two.\n */\nAPI int f();",
            "int f(); /**< One.\n *   Two. */",
            "int f(); // One.\n         //   Two.\nint g();",
            "// One.\n//   Two.\n[[nodiscard]]\nAPI\nextern \"C\"\nint f();",
            "int f();\n/*\n** One.\n**   Two.\n*/\n\nint g();",
        ] {
            assert_eq!(doc(text).as_deref(), Some("One.\n  Two."), "{text}");
        }
        assert_eq!(doc("int f(char *s = \"// no\"); //!< One.").as_deref(), Some("One."));
    }

    #[test]
    fn a_neighbours_comment_is_not_taken() {
        for text in [
            "// Title.\n\nint f();",
            "int g(); /* G. */\nint f();",
            "int g(); // G,\n         // still.\nint f();",
            "int f(); int g(); /* G. */",
            "int g();\n///< G.\nint f();",
            "int f();\n/* G. */\nint g();",
            "/// S.\nstruct S { int f(); };",
        ] {
            assert_eq!(doc(text), None, "{text}");
        }
    }
}
