//! Finds state that a header leaves behind and that would not cross a module's boundary.
//!
//! It reads Clang's own preprocessed output, so it sees what really happened under the context's
//! macros. A pragma that is not known to be harmless counts as a leak.
//!
//! System headers leak two things that their users cannot help: they silence warnings, and they
//! redefine Clang's own macros. Those are replayed after the import. Any other leak ends the chain.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Leak;
use super::layer::Traces;
use super::outline::Outline;
use super::sharing::stem;
use crate::util::lex::{self, Kind};

/// Marks where the header's text starts and ends in the output.
pub const BEGIN: &str = "__cosmo_eval_begin";
pub const END: &str = "__cosmo_eval_end";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Survey {
    pub leak: Option<Leak>,
    /// Whether the header declared or defined anything.
    pub has_content: bool,
    pub traces: Traces,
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

/// What has been read so far.
#[derive(Default)]
struct Surveyor<'a> {
    survey: Survey,
    outline: Outline<'a>,
    /// Whether the header's own text has started.
    has_begun: bool,
    in_system_header: bool,
    in_library: bool,
    defined: BTreeSet<&'a str>,
    predefined: HashMap<&'a str, Option<&'a str>>,
    redefined: BTreeMap<&'a str, Redefinition<'a>>,
    /// For each kind of pragma, the lines that are still in effect.
    pragmas: BTreeMap<String, Vec<PragmaLine<'a>>>,
}

struct Redefinition<'a> {
    /// Absent for `#undef`.
    definition: Option<&'a str>,
    in_system_header: bool,
}

struct PragmaLine<'a> {
    change: Change,
    text: &'a str,
    in_system_header: bool,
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
    let mut surveyor = Surveyor::default();
    let mut tokens = lex::tokens(output);
    while let Some(token) = tokens.next() {
        if token.kind == Kind::Directive {
            surveyor.read_directive(token.text, is_library);
        } else if token.text == BEGIN {
            surveyor.has_begun = true;
        } else if token.text == END {
            let counter = tokens.next().and_then(|it| it.text.parse().ok());
            surveyor.survey.traces.counter = counter.unwrap_or(u64::MAX);
        } else {
            surveyor.read_code(token.text);
        }
    }
    surveyor.finish()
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

impl<'a> Surveyor<'a> {
    fn read_code(&mut self, token: &'a str) {
        let Self { survey, outline, in_library, .. } = self;
        survey.has_content = true;
        match (outline.recent, token) {
            // A library's private namespaces are not ones that a provider reopens.
            ([_, "namespace"], "{") => {
                survey.traces.opens_unnamed_namespace |= !*in_library || outline.is_at_top();
            }
            ([_, "="] | ["decltype", "("], "[") if outline.is_in_template_parameters() => {
                survey.leak = Some(Leak::LambdaAsDefault);
            }
            _ if token.ends_with('"') && !*in_library && !outline.is_in_body() => {
                let opening = if token.starts_with('"') { '"' } else { '(' };
                if let Some((_, text)) = token.split_once(opening) {
                    survey.traces.literals.insert(stem(text).to_owned());
                }
            }
            _ => {}
        }
        outline.step(token);
    }

    fn read_directive(&mut self, line: &'a str, is_library: &dyn Fn(&str) -> bool) {
        if let Some(marker) = line.strip_prefix("# ") {
            let flags = marker.rsplit('"').next().unwrap_or_default();
            self.in_system_header = flags.contains('3');
            self.in_library =
                self.in_system_header || marker.split('"').nth(1).is_some_and(is_library);
        } else if let Some((name, definition)) = macro_change(line) {
            self.change_macro(name, definition);
        } else if let Some(pragma) = line.strip_prefix("#pragma ").filter(|_| self.has_begun) {
            self.survey.has_content = true;
            let opens_function = self.outline.recent == [")", "{"];
            if let Some((name, change)) = classify(pragma, opens_function) {
                self.apply_pragma(name, change, line);
            }
        }
    }

    fn change_macro(&mut self, name: &'a str, definition: Option<&'a str>) {
        if !self.has_begun {
            self.predefined.insert(name, definition);
            return;
        }
        self.survey.has_content = true;
        if definition.is_some() {
            self.defined.insert(name);
        }
        if self.predefined.contains_key(name) || BUILT_IN.contains(&name) {
            let in_system_header = self.in_system_header;
            self.redefined.insert(name, Redefinition { definition, in_system_header });
        }
    }

    fn apply_pragma(&mut self, name: String, change: Change, text: &'a str) {
        let lines = self.pragmas.entry(name).or_default();
        let pushed = lines.iter().rposition(|line| line.change == Change::Push);
        let has_popped_too_far = lines.iter().any(|line| line.change == Change::Pop);
        match (change, pushed) {
            (Change::Pop, Some(at)) => lines.truncate(at),
            (Change::Reset, None) if !has_popped_too_far => lines.clear(),
            _ => lines.push(PragmaLine { change, text, in_system_header: self.in_system_header }),
        }
    }

    fn finish(mut self) -> Survey {
        self.survey.traces.macros = self.defined.iter().flat_map(|name| [name, " "]).collect();
        match self.replay() {
            Ok(replay) => self.survey.traces.replay = replay,
            Err(leak) => self.survey.leak = Some(leak),
        }
        self.survey
    }

    /// The directives that restore the state after an import, or the leak that none can restore.
    fn replay(&self) -> Result<String, Leak> {
        let mut replay = String::new();
        for (name, Redefinition { definition, in_system_header }) in &self.redefined {
            if self.predefined.get(name) == Some(definition) {
                continue;
            }
            if !in_system_header || BUILT_IN.contains(name) {
                return Err(Leak::PredefinedMacro { name: name.to_string() });
            }
            replay += &format!("#undef {name}\n");
            if let Some(definition) = definition {
                replay += &format!("#define {definition}\n");
            }
        }
        if !replay.is_empty() {
            replay = lex::quietly(&replay);
        }
        for (name, lines) in &self.pragmas {
            for line in lines {
                if !line.in_system_header || name != DIAGNOSTIC || line.change == Change::Pop {
                    return Err(Leak::Pragma { name: name.clone() });
                }
                replay.extend([line.text, "\n"]);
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

#[cfg(test)]
mod tests {
    use super::*;

    fn of(header: &str) -> Survey {
        survey(&format!("#define GIVEN 1\n{BEGIN}\n{header}\n{END} 0"), &|_| false)
    }

    #[test]
    fn a_pragma_leaks_unless_it_is_undone() {
        assert_eq!(of("#pragma pack(push, 1)\n#pragma pack(pop)").leak, None);
        assert_eq!(of("#pragma pack(1)").leak, Some(Leak::Pragma { name: "pack".into() }));
        assert_eq!(of("#pragma unheard_of").leak, Some(Leak::Pragma { name: "unheard_of".into() }));
    }

    #[test]
    fn only_a_system_header_may_change_a_predefined_macro() {
        assert_eq!(of("#undef GIVEN").leak, Some(Leak::PredefinedMacro { name: "GIVEN".into() }));
        let system = of("# 1 \"lib.h\" 3\n#undef GIVEN");
        assert!(system.leak.is_none() && system.traces.replay.contains("#undef GIVEN"));
    }
}
