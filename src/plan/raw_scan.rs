//! Finds, in a file's own text, what preprocessed output does not show.

use std::collections::BTreeSet;

use super::scan::BEGIN;
use crate::util::guard::Guard;
use crate::util::lex::{self, Kind};

/// Pragmas that make Clang warn of a macro's use. A module does not keep them.
const MARKS: &[&str] = &["deprecated", "restrict_expansion", "final"];

/// Names whose value tells whether a file is read as part of a module.
const MODULE_BUILTINS: &[&str] =
    &["__building_module", "__MODULE__", "__INCLUDE_LEVEL__", "__BASE_FILE__"];

/// With modules on, Clang's `<stddef.h>` defines these even if the user has.
pub const REDEFINED_WITH_MODULES: &[&str] = &["offsetof", "NULL"];

/// The same as [`asks_about_modules`], for an argument of `-cc1`.
pub fn option_asks_about_modules(option: &str) -> bool {
    let name = option.trim_start_matches("-D").split(['=', '(']).next().unwrap_or_default();
    REDEFINED_WITH_MODULES.contains(&name) || asks_about_modules(option)
}

/// Whether a text may ask Clang if modules are on, itself or through a macro.
pub fn asks_about_modules(text: &str) -> bool {
    let may_ask = text.contains("module") || MODULE_BUILTINS.iter().any(|name| text.contains(name));
    if !Guard::ModuleDetection.is_on() || !may_ask {
        return false;
    }
    let mut words = Vec::new();
    for token in lex::tokens(text) {
        match token.kind {
            Kind::Directive => {
                words.extend(lex::tokens(&token.text[1..]).map(|it| (it.text, true)))
            }
            _ => words.push((token.text, false)),
        }
    }
    let asks = |three: &[(&str, bool)]| match *three {
        [(asker, _), ("(", _), ("modules" | "__modules__", is_in_directive)] => {
            is_in_directive || asker.starts_with("__") || !asker.contains(char::is_lowercase)
        }
        _ => false,
    };
    words.windows(3).any(asks) || words.iter().any(|(word, _)| MODULE_BUILTINS.contains(word))
}

/// Directives that mark each macro as a system header may have.
///
/// They may mark too much. But any warning that they cause sends the code to text, where the
/// header's own pragmas decide.
pub fn macro_marks(text: &str) -> String {
    let mut replay = String::new();
    if !Guard::MarkedMacros.is_on() || !text.contains("pragma clang") {
        return replay;
    }
    for directive in lex::tokens(text).filter(|token| token.kind == Kind::Directive) {
        let words: Vec<_> = lex::tokens(&directive.text[1..]).map(|token| token.text).collect();
        if let ["pragma", "clang", mark, "(", name, ..] = words[..]
            && MARKS.contains(&mark)
        {
            replay +=
                &lex::quietly(&format!("#ifdef {name}\n#pragma clang {mark}({name})\n#endif\n"));
        }
    }
    replay
}

/// The macros that a file may push. Preprocessed output does not show `push_macro`.
pub fn pushed_macros(text: &str) -> BTreeSet<String> {
    let names = text.match_indices("push_macro").filter_map(|(at, word)| {
        let rest = text[at + word.len()..].trim_start().strip_prefix('(')?;
        let name = rest.trim_start().trim_start_matches('\\').strip_prefix('"')?;
        name.split(['"', '\\']).next().filter(|name| lex::is_qualified_name(name))
    });
    names.map(str::to_owned).collect()
}

/// Text that shows, when preprocessed, which of `names` a pop would change.
pub fn push_check(names: &BTreeSet<String>) -> String {
    let check = |name: &String| {
        format!(
            "#undef {name}\n#define {name} 424242\n#pragma pop_macro(\"{name}\")\n\
             {BEGIN} {name} \"{name}\"\n"
        )
    };
    names.iter().map(check).collect()
}

/// The first macro that [`push_check`] found to be still pushed.
pub fn still_pushed(output: &str) -> Option<&str> {
    let mut checks = output.split(BEGIN).skip(2).map(|check| check.trim_start());
    let check = checks.find(|check| !check.starts_with("424242"))?;
    let line =
        check.split('\n').find(|line| line.trim_end().ends_with('"') && !line.starts_with('#'))?;
    line.trim_end().rsplit('"').nth(1)
}

/// A pragma that acts inside the preprocessor, and that `text` may use in a way we cannot follow.
pub fn untraceable_pragma(text: &str) -> Option<&'static str> {
    let computes_a_name = |(at, word): (usize, &str)| {
        let rest = text[at + word.len()..].trim_start().strip_prefix('(');
        rest.is_some_and(|rest| !rest.trim_start().starts_with(['"', '\\']))
    };
    if text.match_indices("push_macro").any(computes_a_name) {
        return Some("push_macro");
    }
    let pragmas = [
        "GCC poison",
        "clang poison",
        "clang final",
        "clang deprecated",
        "clang restrict_expansion",
    ];
    let words: String = text.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    pragmas.into_iter().chain(["include_alias"]).find(|pragma| words.contains(pragma))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_question_about_modules_counts() {
        for text in
            ["#if HAS(modules)", "int m = __has_feature( modules );", "#define M __MODULE__"]
        {
            assert!(asks_about_modules(text), "{text}");
        }
        for text in ["// __has_feature(modules)", "load(modules);", "#include <modules/a.h>"] {
            assert!(!asks_about_modules(text), "{text}");
        }
    }
}
