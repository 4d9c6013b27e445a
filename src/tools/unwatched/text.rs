//! Reads from a text which names it may have Clang look for, beyond those of the files that it read.

use std::sync::{Arc, LazyLock};

use super::Doubt;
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
    /// The words of those names that the preprocessor would replace, if they were macros.
    pub expandable: Vec<String>,
    /// The macros that it defines.
    pub defined: Vec<String>,
}

/// Words by which code reads a file that no search of ours would cover.
const OTHER_READS: &[&str] = &["__has_embed", "include_alias"];

/// The same, for the assembler.
const ASSEMBLERS_READS: &[&str] = &[".incbin", ".include"];

/// Directives whose text Clang does not split into tokens, unless it is skipping them.
const VERBATIM: &[&str] = &["warning", "error", "pragma"];

const REMEMBERED_HEADERS: usize = 16_384;

/// [`lookups`], for a header. Clang lists those of every module each time that it imports them.
pub(super) fn remembered_lookups(text: &str) -> Result<Arc<Lookups>, Doubt> {
    static BY_DIGEST: LazyLock<Memo<String, Result<Arc<Lookups>, Doubt>>> =
        LazyLock::new(|| Memo::new(REMEMBERED_HEADERS));
    let digest = digest([text]);
    BY_DIGEST.get(&digest).unwrap_or_else(|| {
        let found = lookups(text).map(Arc::new);
        BY_DIGEST.insert(digest, found.clone(), 1);
        found
    })
}

/// Fails if the text may look for a name that it does not spell.
pub(super) fn lookups(text: &str) -> Result<Lookups, Doubt> {
    let text = logical_lines(text);
    if text.contains("??/") {
        return Err(Doubt::Unreadable);
    }
    let mut lookups = Lookups::default();
    for token in lex::tokens(&text) {
        if token.kind != Kind::Word
            && ASSEMBLERS_READS.iter().any(|it| has_directive(token.text, it))
        {
            return Err(Doubt::Assembler);
        }
        if token.kind == Kind::Directive {
            lookups.read_directive(&token.text[1..])?;
        }
    }
    Ok(lookups)
}

/// The text with its continued lines joined, and with one spelling for a line's end and for `#`.
fn logical_lines(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut joined = String::new();
    for line in text.split_inclusive('\n') {
        joined += line.trim_ascii_end().strip_suffix('\\').unwrap_or(line);
    }
    joined.replace("%:", "#").replace("??=", "#")
}

/// The macros of a command line, as directives.
pub fn definitions(options: &[String]) -> String {
    let apart = options.windows(2).filter(|pair| pair[0] == "-D").map(|pair| pair[1].as_str());
    let joined = options.iter().filter_map(|option| option.strip_prefix("-D"));
    apart.chain(joined).map(|it| format!("#define {}\n", it.replacen('=', " ", 1))).collect()
}

impl Lookups {
    fn read_directive(&mut self, line: &str) -> Result<(), Doubt> {
        let tokens = Vec::from_iter(lex::tokens(line));
        let directive = tokens.first().map_or("", |it| it.text);
        if may_hide_lines(directive, line) {
            return Err(Doubt::Unreadable);
        }
        let words = Vec::from_iter(tokens.iter().map(|token| token.text));
        let name_at = |at: usize| tokens.get(at).and_then(|it| header_name(&line[it.offset..]));
        let definition = Definition::of(&tokens);
        match directive {
            "include" | "include_next" | "import" => match name_at(1) {
                Some((name, true)) => self.quoted.push(name.to_owned()),
                Some((_, false)) => {}
                None => self.has_computed_include = true,
            },
            "embed" => return Err(Doubt::OtherRead),
            "if" | "elif" | "define" | "pragma" => {
                self.defined.extend(definition.as_ref().map(|it| it.name.to_owned()));
                for at in 1 + definition.iter().len()..words.len() {
                    self.read_word(&words, at, name_at(at + 2), definition.as_ref())?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// `argument` is the header's name that follows the word and a bracket, if one does.
    fn read_word(
        &mut self,
        words: &[&str],
        at: usize,
        argument: Option<(&str, bool)>,
        definition: Option<&Definition<'_>>,
    ) -> Result<(), Doubt> {
        let (word, after) = (words[at], &words[at + 1..]);
        let is_called = after.first() == Some(&"(");
        let is_tested =
            words[..at].ends_with(&["defined"]) || words[..at].ends_with(&["defined", "("]);
        if is_tested && !is_called {
            return Ok(());
        }
        if OTHER_READS.contains(&word) {
            return Err(Doubt::OtherRead);
        }
        if ["__has", "__has_"].contains(&word) {
            // It may be pasted to the rest of the word. After `struct`, as libstdc++ has it, the
            // word is a class's name, unless a macro takes that keyword away.
            if words[at - 1] != "struct" {
                return Err(Doubt::ComputedName);
            }
            self.expandable.push("struct".to_owned());
        }
        let is_builtin = word.starts_with("__has_include");
        let is_only_a_flag = !is_called && !is_builtin && definition.is_none();
        if !asks_for_header(word) || is_only_a_flag {
            return Ok(());
        }
        match (argument.filter(|_| is_called), definition) {
            // In a macro, it is looked for beside whichever file uses that.
            (Some((_, true)), Some(_)) => Err(Doubt::ComputedName),
            (Some((name, is_quoted)), _) => {
                if !is_quoted && (definition.is_some() || !is_builtin) {
                    self.note_expandable(name, definition)?;
                }
                self.asked_about.push((name.to_owned(), is_quoted));
                Ok(())
            }
            (None, Some(definition)) if definition.passes_on(after) => Ok(()),
            (None, _) => Err(Doubt::ComputedName),
        }
    }

    /// In a macro's text or argument, `<a/b.h>` is a row of ordinary tokens.
    fn note_expandable(
        &mut self,
        name: &str,
        definition: Option<&Definition<'_>>,
    ) -> Result<(), Doubt> {
        for Token { kind, text, .. } in lex::tokens(name) {
            let is_parameter = definition.is_some_and(|it| it.parameters.contains(&text));
            let may_be_predefined =
                text.starts_with('_') || ["linux", "unix", "i386"].contains(&text);
            if is_parameter || may_be_predefined {
                return Err(Doubt::ComputedName);
            }
            if kind == Kind::Word {
                self.expandable.push(text.to_owned());
            }
        }
        Ok(())
    }
}

/// The head of a `#define`.
struct Definition<'a> {
    name: &'a str,
    parameters: Vec<&'a str>,
}

impl<'a> Definition<'a> {
    fn of(tokens: &[Token<'a>]) -> Option<Self> {
        let [Token { text: "define", .. }, name, rest @ ..] = tokens else { return None };
        let mut parameters = Vec::new();
        if rest
            .first()
            .is_some_and(|it| it.text == "(" && it.offset == name.offset + name.text.len())
        {
            let list = rest.iter().take_while(|it| it.text != ")");
            parameters.extend(list.filter(|it| it.kind == Kind::Word).map(|it| it.text));
        }
        Some(Self { name: name.text, parameters })
    }

    /// Whether `call` hands on this macro's argument as it is, and its own uses will be read as questions.
    fn passes_on(&self, call: &[&str]) -> bool {
        let parameter = match self.parameters[..] {
            [] => "__VA_ARGS__",
            [only] => only,
            _ => return false,
        };
        asks_for_header(self.name) && call.starts_with(&["(", parameter, ")"])
    }
}

/// Whether a comment seems to open in text that Clang may take verbatim, as in `#warning see a/*.h`.
fn may_hide_lines(directive: &str, line: &str) -> bool {
    let Some((first, _)) = line.split_once('\n') else { return false };
    let before_comment = first.rsplit_once("/*").map_or(first, |(before, _)| before);
    let is_in_header_name = before_comment.rfind('<') > before_comment.rfind('>');
    let names_header = directive == "import" || first.contains("include");
    VERBATIM.contains(&directive) || (names_header && is_in_header_name)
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
        let expandable = ["d", "e", "h"].map(str::to_owned).into();
        let defined = vec!["LIB_HAS_INCLUDE".to_owned()];
        let quoted = vec!["a.h".to_owned()];
        assert_eq!(
            lookups(text),
            Ok(Lookups { quoted, has_computed_include: true, asked_about, expandable, defined })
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
            "#define HAS(x) __has_include(<x>)",
            "#define LIB_HAS_INCLUDE(x) __has_include(NAME(x))",
            "#define ALIAS LIB_HAS_INCLUDE",
            "#if PASTE(__has_, include)(<a.h>)",
            "#warning see a/*.h\n#if __has_include(<a.h>) /* */",
            "#include <a/*.h>\n#if __has_include(<a.h>) /* */",
            "#embed \"a.bin\"",
            "asm(\".incbin \\\"a.bin\\\"\");",
        ] {
            assert!(lookups(text).is_err(), "{text}");
        }
    }
}
