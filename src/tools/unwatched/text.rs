//! Reads from a text which names it may have Clang look for, beyond those of the files that it read.

use std::sync::{Arc, LazyLock};

use crate::util::lex::{self, Kind, Token};
use crate::util::memo::Memo;
use crate::util::text::digest;

/// Conditions are not followed, so it has those of skipped lines too.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Lookups {
    /// What it includes in quotes, which is first looked for beside it.
    pub quoted: Vec<String>,
    pub has_computed_include: bool,
    /// What `__has_include` is asked, and whether in quotes.
    pub asked_about: Vec<(String, bool)>,
}

/// Words by which code reads a file that no search of ours would cover.
const OTHER_READS: &[&str] = &["__has_embed", "include_alias"];

/// The same, for the assembler.
const ASSEMBLERS_READS: &[&str] = &[".incbin", ".include"];

const REMEMBERED_HEADERS: usize = 16_384;

/// [`lookups`], for a header. Clang lists those of every module each time that it imports them.
pub fn remembered_lookups(text: &str) -> Option<Arc<Lookups>> {
    static BY_DIGEST: LazyLock<Memo<String, Option<Arc<Lookups>>>> =
        LazyLock::new(|| Memo::new(REMEMBERED_HEADERS));
    let digest = digest([text]);
    BY_DIGEST.get(&digest).unwrap_or_else(|| {
        let found = lookups(text).map(Arc::new);
        BY_DIGEST.insert(digest, found.clone(), 1);
        found
    })
}

/// `None` if it may look for a name that it does not spell.
pub fn lookups(text: &str) -> Option<Lookups> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let text = text.replace("\\\n", "").replace("%:", "#").replace("??=", "#");
    let mut lookups = Lookups::default();
    for token in lex::tokens(&text) {
        if ASSEMBLERS_READS
            .iter()
            .any(|it| token.kind != Kind::Word && has_directive(token.text, it))
        {
            return None;
        }
        if token.kind == Kind::Directive {
            lookups.read_directive(&token.text[1..])?;
        }
    }
    Some(lookups)
}

/// The macros of a command line, as directives.
pub fn definitions(options: &[String]) -> String {
    let apart = options.windows(2).filter(|pair| pair[0] == "-D").map(|pair| pair[1].as_str());
    let joined = options.iter().filter_map(|option| option.strip_prefix("-D"));
    apart.chain(joined).map(|it| format!("#define {}\n", it.replacen('=', " ", 1))).collect()
}

impl Lookups {
    fn read_directive(&mut self, line: &str) -> Option<()> {
        let tokens = Vec::from_iter(lex::tokens(line));
        let name_at = |at: usize| tokens.get(at).and_then(|it| header_name(&line[it.offset..]));
        match tokens.first().map_or("", |it| it.text) {
            "include" | "include_next" | "import" => match name_at(1) {
                Some((name, true)) => self.quoted.push(name.to_owned()),
                Some((_, false)) => {}
                None => self.has_computed_include = true,
            },
            "embed" => return None,
            "if" | "elif" | "define" | "pragma" => {
                let defined = tokens.get(1).filter(|_| tokens[0].text == "define");
                for at in 1 + defined.iter().len()..tokens.len() {
                    self.read_word(&tokens[..=at], tokens.get(at + 1), name_at(at + 2), defined)?;
                }
            }
            _ => {}
        }
        Some(())
    }

    /// Reads the last of `so_far`. `defined` is the macro whose definition it is in.
    fn read_word(
        &mut self,
        so_far: &[Token<'_>],
        next: Option<&Token<'_>>,
        argument: Option<(&str, bool)>,
        defined: Option<&Token<'_>>,
    ) -> Option<()> {
        let word = so_far.last()?.text;
        let is_only_tested = so_far.iter().rev().skip(1).take(2).any(|it| it.text == "defined");
        let is_called = next.is_some_and(|it| it.text == "(");
        if is_only_tested && !is_called {
            return Some(());
        }
        if OTHER_READS.contains(&word) {
            return None;
        }
        if !asks_for_header(word) || (!is_called && !word.starts_with("__has_include")) {
            return Some(());
        }
        match argument.filter(|_| is_called) {
            // In a macro, it is looked for beside whichever file uses that.
            Some((_, true)) if defined.is_some() => return None,
            Some((name, is_quoted)) => self.asked_about.push((name.to_owned(), is_quoted)),
            // A macro may pass its argument on if its own uses will be read in the same way.
            None if defined.is_some_and(|it| asks_for_header(it.text)) => {}
            None => return None,
        }
        Some(())
    }
}

/// Whether it is `__has_include`, or named as libraries name their wrappers of that.
fn asks_for_header(word: &str) -> bool {
    word.len() >= 11 && word.to_ascii_lowercase().contains("has_include")
}

/// The name that a text starts with, and whether it is in quotes.
fn header_name(text: &str) -> Option<(&str, bool)> {
    match text.split_at_checked(1)? {
        ("<", rest) => Some((rest.split_once('>')?.0, false)),
        ("\"", rest) => Some((rest.split_once('"')?.0, true)),
        _ => None,
    }
}

/// Whether a text has `directive` with no letter after it.
fn has_directive(text: &str, directive: &str) -> bool {
    text.split(directive)
        .skip(1)
        .any(|after| !after.starts_with(|it: char| it.is_alphanumeric() || it == '_'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelled_names_are_found_however_the_file_is_saved() {
        let text = "\u{feff}/* a */ %:include \"a.h\"\r\n#include <b.h>\r\n#include C\r\n\
                    #define LIB_HAS_INCLUDE(x) __has_include(x)\r\n\
                    #if defined(__has_include) && LIB_HAS_INC\\\r\nLUDE( <d/e.h> )\r\n\
                    #elif defined __has_include && __has_include_next(\"f.h\")\r\n\
                    // #if __has_include(G)\r\n#endif";
        let asked_about = vec![("d/e.h".to_owned(), false), ("f.h".to_owned(), true)];
        let quoted = vec!["a.h".to_owned()];
        assert_eq!(
            lookups(text),
            Some(Lookups { quoted, has_computed_include: true, asked_about })
        );
    }

    #[test]
    fn a_name_that_is_not_spelled_is_unknown() {
        for text in [
            "#if __has_include(NAME)",
            "#define HAS(x) __has_include(x)",
            "#define HAS __has_include",
            "#if LIB_HAS_INCLUDE(NAME)",
            "#define FOUND __has_include(\"a.h\")",
            "#embed \"a.bin\"",
            "asm(\".incbin \\\"a.bin\\\"\");",
        ] {
            assert_eq!(lookups(text), None, "{text}");
        }
    }
}
