//! Which of a provider's errors are known to be the same with modules as with plain includes.
//!
//! Most need a second compile. Clang looks for the nearest name among the declarations that it has
//! loaded, and orders the notes on overloads by where they are, so modules can change both.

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

/// `text` is what was compiled after the modules, and `name` is what diagnostics call it. `spelled`
/// has the names that the modules spell, one to a line.
pub fn stand_as_they_are(said: &[Diagnostic], text: &str, name: &str, spelled: &str) -> bool {
    let tokens: Vec<_> = lex::tokens(text).collect();
    // A header that is included again may do less after an import than it would otherwise.
    if tokens.iter().any(|it| it.kind == Kind::Directive && !it.text.starts_with("#line ")) {
        return false;
    }
    let tokens: Vec<_> = tokens.iter().map(|token| token.text).collect();
    let is_local = |error: &Diagnostic| {
        let is_here = error.span.as_ref().is_some_and(|span| span.file == name);
        let is_listed = LOCAL_ERRORS.iter().any(|start| error.message.starts_with(start));
        is_here && (is_listed || lacks_member_of_object(error, &tokens, spelled))
    };
    let mut errors = said.iter().filter(|it| it.is_error()).peekable();
    errors.peek().is_some() && errors.all(is_local)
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

/// After `.` or `->`, Clang looks for a near name in the object's class alone. From a module, it
/// overlooks the members that it has not yet loaded. So there must be none that it could prefer.
fn lacks_member_of_object(error: &Diagnostic, tokens: &[&str], spelled: &str) -> bool {
    let Some((member, _)) = missing_member(&error.message) else { return false };
    let mut uses = tokens.windows(3).filter(|three| three[2] == member).peekable();
    let follows_object =
        uses.peek().is_some() && uses.all(|three| matches!(three, [_, ".", _] | ["-", ">", _]));

    let suggested =
        error.message.split_once("; did you mean '").and_then(|(_, it)| it.strip_suffix("'?"));
    let to_beat = suggested.and_then(|name| typo_distance(member, name)).unwrap_or(usize::MAX);
    let is_rival = |name: &str| {
        Some(name) != suggested && typo_distance(member, name).is_some_and(|it| it <= to_beat)
    };
    follows_object && !spelled.lines().any(is_rival)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Code, Span};

    fn stands(message: &str, file: &str, text: &str) -> bool {
        let error = Code::ProviderCompileFailed.error(message).at(Some(Span::new(file, 1, 1)));
        stand_as_they_are(&[error], text, "own", "size\nlength\nheight")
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
        assert!(!stand_as_they_are(&[], "", "own", ""));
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
