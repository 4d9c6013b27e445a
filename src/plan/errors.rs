//! Which of a provider's errors are known to be the same with modules as with plain includes.
//!
//! Most need a second compile. Clang looks for the nearest name among the declarations that it has
//! loaded, and orders the notes on overloads by where they are, so modules can change both.

use std::collections::BTreeSet;

use crate::util::lex::{self, Kind};
use crate::wire::Diagnostic;

/// How those errors start that follow from the text at hand, and from types that it has named.
const LOCAL_ERRORS: &[&str] = &[
    "cannot assign to ",
    "cannot initialize a ",
    "cannot initialize return object ",
    "expected ",
    "extraneous ",
    "member reference ",
    "static assertion failed",
    "static_assert failed",
];

/// Before this version, Clang does not look into a class for [`loading_members`].
pub const LOADS_MEMBERS_SINCE: u32 = 15;

/// What diagnostics call the text of [`loading_members`].
pub const LOADING_FILE: &str = "<cosmo-eval members>";

/// The errors are plain Clang's once these classes have all their members loaded. `None` if they may
/// differ in some other way.
///
/// After `.` or `->`, Clang looks for a near name in the object's class alone. From a module, it
/// overlooks the members that it has not yet had to load.
///
/// `text` is what was compiled after the modules, and `name` is what diagnostics call it. `spelled`
/// has the names that the modules spell, one to a line.
pub fn doubtful_classes<'a>(
    said: &'a [Diagnostic],
    text: &str,
    name: &str,
    spelled: &str,
) -> Option<BTreeSet<&'a str>> {
    let tokens: Vec<_> = lex::tokens(text).collect();
    // A header that is included again may do less after an import than it would otherwise.
    let has_directive =
        tokens.iter().any(|it| it.kind == Kind::Directive && !it.text.starts_with("#line "));
    if has_directive || !said.iter().any(Diagnostic::is_error) {
        return None;
    }
    let tokens: Vec<_> = tokens.iter().map(|token| token.text).collect();
    let mut classes = BTreeSet::new();
    for error in said.iter().filter(|it| it.is_error()) {
        error.span.as_ref().filter(|span| span.file == name)?;
        if LOCAL_ERRORS.iter().any(|start| error.message.starts_with(start)) {
            continue;
        }
        let (member, class) = missing_member(&error.message)?;
        if !always_follows_object(member, &tokens) {
            return None;
        }
        if has_rival(member, &error.message, spelled) {
            classes.insert(class);
        }
    }
    // Above the provider, such a name would mean another class.
    (!classes.iter().any(|class| may_declare(&tokens, class))).then_some(classes)
}

/// Text that makes Clang load every member of these classes and their bases, and declares nothing
/// that a provider could name.
pub fn loading_members(classes: &BTreeSet<&str>) -> String {
    let mut text = format!("#line 1 \"{LOADING_FILE}\"\nint __cosmo_eval_print(...);\n");
    for (at, class) in classes.iter().enumerate() {
        text += &format!(
            "using __cosmo_eval_loaded_{at} = \
             decltype(__builtin_dump_struct(static_cast<{class} *>(nullptr), __cosmo_eval_print));\n"
        );
    }
    lex::quietly(&text)
}

/// The member and the class, if a message says that a class lacks a member.
pub fn missing_member(message: &str) -> Option<(&str, &str)> {
    let (member, rest) = message.strip_prefix("no member named '")?.split_once("' in '")?;
    Some((member, rest.split_once('\'')?.0))
}

/// How far a name is from a misspelled one, if it is near enough for Clang to suggest it.
pub fn typo_distance(typo: &str, name: &str) -> Option<usize> {
    let most = typo.len().div_ceil(3);
    (typo.len().abs_diff(name.len()) <= most).then_some(())?;
    Some(strsim::levenshtein(typo, name)).filter(|distance| (1..=most).contains(distance))
}

fn always_follows_object(member: &str, tokens: &[&str]) -> bool {
    let mut uses = tokens.windows(3).filter(|three| three[2] == member).peekable();
    uses.peek().is_some() && uses.all(|three| matches!(three, [_, ".", _] | ["-", ">", _]))
}

/// Whether the modules spell a name that Clang could prefer to the one that it suggested, if any.
fn has_rival(member: &str, message: &str, spelled: &str) -> bool {
    let suggested =
        message.split_once("; did you mean '").and_then(|(_, it)| it.strip_suffix("'?"));
    let to_beat = suggested.and_then(|name| typo_distance(member, name)).unwrap_or(usize::MAX);
    spelled.lines().any(|name| {
        Some(name) != suggested && typo_distance(member, name).is_some_and(|it| it <= to_beat)
    })
}

/// Whether the provider may have a class of its own with a name that is part of `class`.
fn may_declare(tokens: &[&str], class: &str) -> bool {
    let heads = tokens.split(|token| matches!(*token, "{" | "}" | ";"));
    let heads = heads
        .filter(|head| head.iter().any(|it| matches!(*it, "struct" | "class" | "union" | "enum")));
    heads.flatten().any(|word| lex::is_qualified_name(word) && lex::has_word(class, word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Code, Span};

    /// How many classes are doubtful.
    fn doubts(message: &str, file: &str, text: &str) -> Option<usize> {
        let error = Code::ProviderCompileFailed.error(message).at(Some(Span::new(file, 1, 1)));
        Some(doubtful_classes(&[error], text, "own", "size\nlength\nheight")?.len())
    }

    fn stands(message: &str, file: &str, text: &str) -> bool {
        doubts(message, file, text) == Some(0)
    }

    #[test]
    fn a_class_is_loaded_only_if_its_name_means_the_same_above_the_provider() {
        let no_member = "no member named 'sise' in 'S'";
        assert_eq!(doubts(no_member, "own", "struct T {}; S s; s.sise"), Some(1));
        assert_eq!(doubts(no_member, "own", "struct S : B {} s; s.sise"), None);
    }

    #[test]
    fn only_a_listed_error_in_the_providers_own_text_stands() {
        let no_member = "no member named 'sise' in 'S'; did you mean 'size'?";
        assert!(stands(no_member, "own", "s.sise(); p->sise();"));
        assert!(stands("expected ';' after expression", "own", "f()"));
        assert!(!stands(no_member, "own", "s.sise(); S::sise();"));
        assert!(!stands(no_member, "own", "SISE(s);"));
        assert!(!stands(no_member, "a.h", "s.sise();"));
        assert!(!stands(no_member, "own", "int x;\n#include <a>\ns.sise();"));
        assert!(!stands("use of undeclared identifier 'x'", "own", "x"));
        assert!(doubtful_classes(&[], "", "own", "").is_none());
    }

    #[test]
    fn a_missing_member_stands_only_if_no_other_name_could_be_suggested() {
        assert!(stands("no member named 'nothing' in 'S'", "own", "s.nothing"));
        assert!(!stands("no member named 'sise' in 'S'", "own", "s.sise"));
        assert!(!stands(
            "no member named 'lenght' in 'S'; did you mean 'length'?",
            "own",
            "s.lenght"
        ));
    }
}
