//! Finds the comment that belongs to a declaration.
//!
//! Clang keeps only Doxygen's forms, and none from a system header. Most C libraries have neither,
//! so this reads the lines around the declaration instead.

use std::ops::RangeInclusive;

use crate::util::lex;

/// `own` are the indices of the declaration's lines, and `column` is where in the first it starts.
pub fn of(lines: &[String], own: RangeInclusive<usize>, column: usize) -> Option<String> {
    let first = lines.get(*own.start())?;
    // A comment beside a line is about the first thing that the line declares, or its outermost.
    if first.get(..column)?.contains([';', ',', '{', '}']) {
        return None;
    }
    let rest = lines.get(*own.end()..).filter(|rest| !rest.is_empty())?;
    let comment =
        above(&lines[..*own.start()]).or_else(|| beside(rest)).or_else(|| below(&rest[1..]))?;
    Some(without_markers(&comment)).filter(|text| !text.is_empty())
}

/// A comment that has its own lines, and ends right before the declaration.
fn above(before: &[String]) -> Option<Vec<&str>> {
    let last = before.last()?.trim();
    let start = if last.starts_with("//") {
        before.iter().rposition(|line| !line.trim_start().starts_with("//")).map_or(0, |at| at + 1)
    } else if last.ends_with("*/") {
        let start = before.iter().rposition(|line| line.contains("/*"))?;
        before[start].trim_start().starts_with("/*").then_some(start)?
    } else {
        return None;
    };
    // This marker means that it is about what comes before.
    let is_about_earlier =
        ["///<", "//!<", "/**<"].iter().any(|it| before[start].trim_start().starts_with(it));
    (!is_about_earlier).then(|| before[start..].iter().map(String::as_str).collect())
}

/// A comment that starts after the code on the declaration's last line.
fn beside(rest: &[String]) -> Option<Vec<&str>> {
    let line = rest[0].trim_start().trim_start_matches('#');
    let code = lex::tokens(line).filter(|token| token.kind != lex::Kind::Unclosed).last()?;
    let comment = line[code.offset + code.text.len()..].trim();
    if comment.starts_with("/*") && !comment.contains("*/") {
        return Some([vec![comment], until_closed(&rest[1..])?].concat());
    }
    (!comment.is_empty()).then(|| vec![comment])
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
        super::of(&lines, at..=at, lines[at].find("int f").unwrap())
    }

    #[test]
    fn a_comment_may_be_above_beside_or_below() {
        for text in [
            "/// One.\n///   Two.\nint f();",
            "/**\n * One.\n *   Two.\n */\nAPI int f();",
            "int f(); /**< One.\n *   Two. */",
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
            "int g();\n///< G.\nint f();",
            "int f();\n/* G. */\nint g();",
            "/// S.\nstruct S { int f(); };",
        ] {
            assert_eq!(doc(text), None, "{text}");
        }
    }
}
