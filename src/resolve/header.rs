//! Headers: how they are spelled in requests, and which of a source's own can be precompiled.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::tools::GENERATED;
use crate::util::lex::{self, Kind};
use crate::util::overlays::Overlays;
use crate::util::paths::absolute;
use crate::util::text::{Source, digest};

/// How the name of each text of a prelude starts.
pub const PRELUDE_NAME: &str = "<prelude ";

/// One piece of a context: a file to include, or a text of the prelude.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Header {
    /// What follows `#include`, with its brackets or quotes, or what diagnostics call the text.
    spelling: String,
    /// A stored header only serves to name a layer, and has none.
    #[serde(skip)]
    prelude: Option<Arc<PreludeText>>,
}

#[derive(Debug, PartialEq, Eq)]
struct PreludeText {
    text: String,
    digest: String,
}

/// No path is longer.
const MAX_NAME_BYTES: usize = 4096;

/// What Clang calls a conditional among the leading includes.
const CONDITIONAL_NAME: &str = "<conditional includes>";

impl Header {
    /// A quoted header is first looked for in `base`, as if a file there included it.
    pub fn parse(spelling: &str, base: &Path, overlays: &Overlays) -> Result<Self, String> {
        if spelling.len() > MAX_NAME_BYTES {
            return Err(format!("the name passes the limit of {MAX_NAME_BYTES} bytes"));
        }
        let between =
            |open, close| spelling.strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
        let angled = between('<', '>');
        let name = angled.or(between('"', '"')).unwrap_or(spelling);
        let unbalanced = name == spelling && spelling.starts_with(['<', '"']);
        if name.is_empty() || unbalanced || name.contains(char::is_control) {
            return Err(format!("{spelling:?} is not a header such as `<vector>` or `a.h`"));
        }
        let beside = angled.is_none().then(|| absolute(base, name));
        let beside = beside.filter(|path| overlays.is_file(Path::new(path)));
        let name = beside.as_deref().unwrap_or(name);
        // A header's name has no escapes, so a path with a quote in it needs the other form.
        let fits = |close| !name.contains([close, '\n']) && !name.ends_with('\\');
        if angled.is_none() && fits('"') {
            Ok(Self { spelling: format!("\"{name}\""), prelude: None })
        } else if (angled.is_some() || name.starts_with('/')) && fits('>') {
            Ok(Self { spelling: format!("<{name}>"), prelude: None })
        } else {
            Err(format!("{name:?} cannot be written in an #include"))
        }
    }

    /// The text is compiled as part of a file that is elsewhere, so its quoted includes are looked
    /// for here.
    pub fn of_prelude(source: &Source, overlays: &Overlays) -> Self {
        let mut text = source.text.clone();
        let directives = lex::tokens(&source.text).filter(|token| token.kind == Kind::Directive);
        for directive in directives.collect::<Vec<_>>().into_iter().rev() {
            if let Some((header, name)) = included(directive.text, &source.directory, overlays) {
                text.replace_range(
                    directive.offset + name.start..directive.offset + name.end,
                    header.as_str(),
                );
            }
        }
        let prelude = Some(Arc::new(PreludeText { digest: digest([&text]), text }));
        Self { spelling: source.name.clone(), prelude }
    }

    pub fn as_str(&self) -> &str {
        &self.spelling
    }

    pub fn prelude_text(&self) -> Option<&str> {
        self.prelude.as_ref().map(|prelude| prelude.text.as_str())
    }

    /// If it is a conditional among a source's includes, that text with each header's full name.
    pub fn conditional_text(&self) -> Option<&str> {
        let text = self.prelude_text().filter(|_| self.spelling == CONDITIONAL_NAME)?;
        Some(text.trim_start_matches('\n'))
    }

    /// The lines that bring it into a unit.
    pub fn lines(&self) -> String {
        match self.prelude_text() {
            Some(text) => format!("#line 1 \"{self}\"\n{text}\n\n#line 1 \"{GENERATED}\"\n"),
            None => format!("#include {self}\n"),
        }
    }

    /// What a key has of it.
    pub fn ingredient(&self) -> String {
        match &self.prelude {
            Some(prelude) => format!("{} {self}", prelude.digest),
            None => self.spelling.clone(),
        }
    }

    /// Its name, without the brackets or quotes.
    pub fn name(&self) -> &str {
        &self.spelling[1..self.spelling.len() - 1]
    }

    /// Whether it is one of those that come with cosmo-eval.
    pub fn is_shipped(&self) -> bool {
        self.spelling.starts_with("<cosmo/")
    }

    /// Whether it is spelled like a header of the standard library, or is shipped.
    pub fn is_standard(&self) -> bool {
        let is_bare = self.spelling.starts_with('<') && !self.name().contains(['/', '.']);
        self.is_shipped() || (is_bare && self.prelude.is_none())
    }
}

impl fmt::Display for Header {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.spelling)
    }
}

/// The `#include` lines that come before anything else in `source`, and where each one is. A
/// conditional that only chooses among includes counts as one header, whose text it is.
pub fn leading_includes(
    source: &str,
    base: &Path,
    overlays: &Overlays,
) -> Vec<(Header, Range<usize>)> {
    let mut found = Vec::new();
    let (mut start, mut depth) = (0, 0);
    for token in lex::tokens(source).take_while(|token| token.kind == Kind::Directive) {
        if depth == 0 {
            start = token.offset;
        }
        let place = start..token.offset + token.text.len();
        match lex::tokens(&token.text[1..]).next().map_or("", |name| name.text) {
            "line" if depth == 0 => {}
            "include" => {
                let Some((header, name)) = included(token.text, base, overlays) else { break };
                if lex::tokens(&token.text[name.end..]).next().is_some() {
                    break;
                }
                if depth == 0 {
                    found.push((header, place));
                }
            }
            _ if !means_the_same_anywhere(token.text) => break,
            "if" | "ifdef" | "ifndef" => depth += 1,
            "elif" | "else" if depth > 0 => {}
            "endif" if depth > 1 => depth -= 1,
            "endif" if depth == 1 => {
                depth = 0;
                let text =
                    "\n".repeat(source[..start].matches('\n').count()) + &source[place.clone()];
                let block = Source::inline(CONDITIONAL_NAME.to_owned(), &text, base);
                found.push((Header::of_prelude(&block, overlays), place));
            }
            _ => break,
        }
    }
    found
}

/// A condition could look for a file beside its own, by a quoted name or within a macro.
fn means_the_same_anywhere(directive: &str) -> bool {
    let words = Vec::from_iter(lex::tokens(&directive[1..]));
    let calls_macro = |at: usize| match &words[at..] {
        [name, open, ..] if at > 0 && name.kind == Kind::Word && open.text == "(" => {
            let is_angled = words.get(at + 2).is_some_and(|it| it.text == "<");
            name.text != "defined" && !(name.text == "__has_include" && is_angled)
        }
        _ => false,
    };
    !(0..words.len()).any(calls_macro)
}

/// The header that a directive includes, and where in the directive it is spelled.
fn included(directive: &str, base: &Path, overlays: &Overlays) -> Option<(Header, Range<usize>)> {
    let rest = directive[1..].trim_start().strip_prefix("include")?.trim_start();
    let close = if rest.starts_with('<') { '>' } else { '"' };
    let length = rest.strip_prefix(['<', '"'])?.find(close)? + 2;
    let start = directive.len() - rest.len();
    Some((Header::parse(&rest[..length], base, overlays).ok()?, start..start + length))
}

/// `source` with `ranges` turned to spaces, so that everything else keeps its line and column.
pub fn blanked(source: &str, ranges: impl IntoIterator<Item = Range<usize>>) -> String {
    let mut source = source.to_owned();
    for range in ranges {
        let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
        let blanks: String = source[range.clone()].bytes().map(blank).collect();
        source.replace_range(range, &blanks);
    }
    source
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(source: &str, expected: &[&str]) {
        let found = leading_includes(source, Path::new("/nonexistent"), &Overlays::default());
        assert_eq!(found.iter().map(|(header, _)| header.as_str()).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn only_plain_leading_includes_count() {
        check(
            "// c\r\n#include <a>\r\n # include\"b.h\" // d\nint x;\n#include <c>",
            &["<a>", "\"b.h\""],
        );
        check("#if A\n#include <a>\n#else\n#endif\n#include <b>", &[CONDITIONAL_NAME, "<b>"]);
        check("#if A\n#define B\n#endif\n#include <b>", &[]);
        check("#if __has_include(\"a.h\")\n#endif\n#include <b>", &[]);
        check("#if A\n#include <a>\nint x;\n#endif", &[]);
        check("#define NDEBUG\n#include <cassert>", &[]);
        check("#include <a>\n#include NAME\n#include <b>", &["<a>"]);
        check("#include <a> extra\n", &[]);
        check("/*\n#include <a>\n*/", &[]);
    }

    #[test]
    fn a_name_cannot_leave_its_directive() {
        for spelling in ["<a>\nint x;", "a.h\" int x; \"", "<a> x <b>", "<a", "<>", "a\\"] {
            assert!(
                Header::parse(spelling, Path::new("/nonexistent"), &Overlays::default()).is_err(),
                "{spelling}"
            );
        }
    }
}
