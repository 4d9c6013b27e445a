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

const NO_MEMBER: &str = "no member named '";

/// `text` is what was compiled after the modules, and `name` is what diagnostics call it.
pub fn stand_as_they_are(said: &[Diagnostic], text: &str, name: &str) -> bool {
    let tokens: Vec<_> = lex::tokens(text).collect();
    // A header that is included again may do less after an import than it would otherwise.
    if tokens.iter().any(|it| it.kind == Kind::Directive && !it.text.starts_with("#line ")) {
        return false;
    }
    let tokens: Vec<_> = tokens.iter().map(|token| token.text).collect();
    let is_local = |error: &Diagnostic| {
        let is_here = error.span.as_ref().is_some_and(|span| span.file == name);
        let is_listed = LOCAL_ERRORS.iter().any(|start| error.message.starts_with(start));
        is_here && (is_listed || lacks_member_of_object(error, &tokens))
    };
    let mut errors = said.iter().filter(|it| it.is_error()).peekable();
    errors.peek().is_some() && errors.all(is_local)
}

/// After `.` or `->`, only the object's class is searched for a near name. After `::`, all are.
fn lacks_member_of_object(error: &Diagnostic, tokens: &[&str]) -> bool {
    let Some((member, _)) =
        error.message.strip_prefix(NO_MEMBER).and_then(|it| it.split_once('\''))
    else {
        return false;
    };
    let mut uses = tokens.windows(3).filter(|three| three[2] == member).peekable();
    uses.peek().is_some() && uses.all(|three| matches!(three, [_, ".", _] | ["-", ">", _]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Code, Span};

    fn stands(message: &str, file: &str, text: &str) -> bool {
        let error = Code::ProviderCompileFailed.error(message).at(Some(Span::new(file, 1, 1)));
        stand_as_they_are(&[error], text, "own")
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
        assert!(!stand_as_they_are(&[], "", "own"));
    }
}
