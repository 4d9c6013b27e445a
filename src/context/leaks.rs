//! Finds state that a header leaves behind and that would not cross a module's boundary.
//!
//! It reads Clang's own preprocessed output, so it sees what really happened under the context's
//! macros. A pragma that is not known to be harmless counts as a leak.
//!
//! System headers leak two things that their users cannot help: they silence warnings, and they
//! redefine Clang's own macros. Those are replayed after the import. Any other leak ends the chain.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::outline::Outline;
use crate::lex::{self, Kind};
use crate::link;

/// Marks where the header's text starts and ends in the output.
pub const BEGIN: &str = "__cosmo_eval_begin";
pub const END: &str = "__cosmo_eval_end";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Survey {
    pub leak: Option<String>,
    /// Directives to repeat after each import of the module.
    pub replay: String,
    /// Whether the header declared or defined anything.
    pub has_content: bool,
    /// Each module gets its own unnamed namespace, where a plain program has one.
    pub opens_unnamed_namespace: bool,
    /// The value of `__COUNTER__` afterwards.
    pub counter: u64,
    /// The names of the macros that it defined, with a space after each.
    pub macros: String,
    /// How the strings start that a project header's variables may point to.
    pub literals: BTreeSet<String>,
}

const DIAGNOSTIC: &str = "clang diagnostic";

/// Macros that Clang defines without printing them.
const BUILT_IN: &[&str] = &[
    "__BASE_FILE__",
    "__COUNTER__",
    "__DATE__",
    "__FILE__",
    "__FILE_NAME__",
    "__INCLUDE_LEVEL__",
    "__LINE__",
    "__TIME__",
    "__TIMESTAMP__",
    "__has_attribute",
    "__has_builtin",
    "__has_cpp_attribute",
    "__has_extension",
    "__has_feature",
    "__has_include",
    "__has_warning",
];

/// What the header has changed so far. Each change notes whether a system header made it.
#[derive(Default)]
struct State<'a> {
    in_system_header: bool,
    predefined: HashMap<&'a str, Option<&'a str>>,
    redefined: BTreeMap<&'a str, (Option<&'a str>, bool)>,
    /// For each kind of pragma, the lines that are still in effect.
    pragmas: BTreeMap<String, Vec<(Change, &'a str, bool)>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Push,
    Pop,
    Set,
    Reset,
}

/// Surveys the output of `-E -dD` for `BEGIN`, the header, `END` and `__COUNTER__`.
pub fn survey(output: &str, is_library: &dyn Fn(&str) -> bool) -> Survey {
    let (mut survey, mut state) = (Survey::default(), State::default());
    let (mut begun, mut outline, mut defined) = (false, Outline::default(), BTreeSet::new());
    let (mut tokens, mut in_library) = (lex::tokens(output), false);
    while let Some(token) = tokens.next() {
        if token.kind != Kind::Directive {
            match token.text {
                BEGIN => begun = true,
                END => {
                    survey.counter =
                        tokens.next().and_then(|it| it.text.parse().ok()).unwrap_or(u64::MAX)
                }
                text => {
                    survey.note_code(text, &outline, in_library);
                    outline.step(text);
                }
            }
        } else if let Some(rest) = token.text.strip_prefix("# ") {
            state.in_system_header =
                rest.rsplit('"').next().is_some_and(|flags| flags.contains('3'));
            in_library = state.in_system_header || rest.split('"').nth(1).is_some_and(is_library);
        } else if let Some((name, definition)) = macro_change(token.text) {
            survey.has_content |= begun;
            defined.extend((begun && definition.is_some()).then_some(name));
            if !begun {
                state.predefined.insert(name, definition);
            } else if state.predefined.contains_key(name) || BUILT_IN.contains(&name) {
                state.redefined.insert(name, (definition, state.in_system_header));
            }
        } else if let Some(pragma) = token.text.strip_prefix("#pragma ").filter(|_| begun) {
            survey.has_content = true;
            if let Some((name, change)) = classify(pragma, outline.recent == [")", "{"]) {
                state.apply(name, change, token.text);
            }
        }
    }
    survey.macros = defined.into_iter().flat_map(|name| [name, " "]).collect();
    match state.replay() {
        Ok(replay) => survey.replay = replay,
        Err(leak) => survey.leak = Some(leak),
    }
    survey
}

impl Survey {
    fn note_code(&mut self, token: &str, outline: &Outline<'_>, in_library: bool) {
        self.has_content = true;
        match (outline.recent, token) {
            // A library's private namespaces are not ones that a provider reopens.
            ([_, "namespace"], "{") => {
                self.opens_unnamed_namespace |= !in_library || outline.is_at_top()
            }
            // Each use makes a new type, but Clang takes those of different modules for one.
            ([_, "="] | ["decltype", "("], "[") if outline.is_in_template_parameters() => {
                self.leak = Some("a template has a lambda as a default argument".to_owned());
            }
            _ if token.ends_with('"') && !in_library && !outline.is_in_body() => {
                let text = token.split_once(if token.starts_with('"') { '"' } else { '(' });
                self.literals.extend(text.map(|(_, text)| link::stem(text).to_owned()));
            }
            _ => {}
        }
    }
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

impl<'a> State<'a> {
    fn apply(&mut self, name: String, change: Change, line: &'a str) {
        let lines = self.pragmas.entry(name).or_default();
        let pushed = lines.iter().rposition(|(change, ..)| *change == Change::Push);
        let has_popped_too_far = lines.iter().any(|(change, ..)| *change == Change::Pop);
        match (change, pushed) {
            (Change::Pop, Some(at)) => lines.truncate(at),
            (Change::Reset, None) if !has_popped_too_far => lines.clear(),
            _ => lines.push((change, line, self.in_system_header)),
        }
    }

    /// The directives that restore the state after an import, or the leak that none can restore.
    fn replay(&self) -> Result<String, String> {
        let mut replay = String::new();
        for (name, (now, is_system)) in &self.redefined {
            if self.predefined.get(name) == Some(now) {
                continue;
            } else if !is_system || BUILT_IN.contains(name) {
                return Err(format!("it changes the predefined or command-line macro `{name}`"));
            }
            replay += &format!("#undef {name}\n");
            replay.extend(now.iter().map(|definition| format!("#define {definition}\n")));
        }
        if !replay.is_empty() {
            replay = lex::quietly(&replay);
        }
        for (name, lines) in &self.pragmas {
            for (change, line, is_system) in lines {
                if !is_system || name != DIAGNOSTIC || *change == Change::Pop {
                    return Err(format!("it leaves `#pragma {name}` in effect"));
                }
                replay.extend([line, "\n"]);
            }
        }
        Ok(replay)
    }
}

/// Which state a pragma changes and how, unless it changes none.
fn classify(pragma: &str, opens_function: bool) -> Option<(String, Change)> {
    let words = lex::tokens(pragma).filter(|token| token.kind == Kind::Word);
    let words: Vec<_> = words.map(|token| token.text).collect();
    let (name, change) = match words[..] {
        []
        | [
            "once" | "message" | "region" | "endregion" | "mark" | "warning" | "omp" | "comment",
            ..,
        ]
        | [
            "unroll" | "nounroll" | "unroll_and_jam" | "nounroll_and_jam" | "unused" | "ivdep",
            ..,
        ]
        | ["clang", "loop" | "system_header" | "module", ..]
        | [
            "GCC",
            "system_header" | "unroll" | "ivdep" | "novector" | "warning" | "dependency",
            ..,
        ]
        | ["GCC", "optimize" | "target" | "push_options" | "pop_options", ..] => return None,
        ["STDC" | "float_control", ..] | ["clang", "fp", ..] if opens_function => return None,
        ["GCC" | "clang", "diagnostic", action, ..] => (DIAGNOSTIC, stack(action)),
        ["GCC", "visibility", action, ..] => ("GCC visibility", stack(action)),
        ["clang", "attribute", action @ ("push" | "pop"), ..] => ("clang attribute", stack(action)),
        ["clang", "assume_nonnull", "begin"] => ("clang assume_nonnull", Change::Push),
        ["clang", "assume_nonnull", "end"] => ("clang assume_nonnull", Change::Pop),
        ["pack"] => ("pack", Change::Reset),
        ["pack", "push", ..] => ("pack", Change::Push),
        ["pack", "pop"] => ("pack", Change::Pop),
        ["ms_struct", "off" | "reset"] => ("ms_struct", Change::Reset),
        ["clang", "optimize", "on"] => ("clang optimize", Change::Reset),
        ["clang" | "GCC" | "STDC", second, ..] => {
            return Some((format!("{} {second}", words[0]), Change::Set));
        }
        [first, ..] => (first, Change::Set),
    };
    Some((name.to_owned(), change))
}

fn stack(action: &str) -> Change {
    match action {
        "push" => Change::Push,
        "pop" => Change::Pop,
        _ => Change::Set,
    }
}

/// The macro that a directive defines or undefines, and its new definition.
fn macro_change(directive: &str) -> Option<(&str, Option<&str>)> {
    if let Some(name) = directive.strip_prefix("#undef ") {
        return Some((name.trim(), None));
    }
    let definition = directive.strip_prefix("#define ")?.trim();
    Some((definition.split([' ', '(']).next()?, Some(definition)))
}
