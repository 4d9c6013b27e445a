//! Finds state that a header leaves behind and that would not cross a module's boundary.
//!
//! It reads Clang's own preprocessed output, so it sees what really happened under the context's
//! macros. A pragma that is not known to be harmless counts as a leak.
//!
//! System headers leak two things that their users cannot help: they silence warnings, and they
//! redefine Clang's own macros. Those are replayed after the import. Any other leak ends the chain.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Leak;
use super::layer::{Author, Traces};
use super::outline::Outline;
use super::sharing::stem;
use super::vocabulary::{Vocabulary, is_name};
use super::{checkout, priming};
use crate::util::guard::Guard;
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
    /// How many tokens are in the bodies of its functions.
    pub body_tokens: usize,
    /// Whether a pragma in it switches a warning on.
    pub enables_warning: bool,
    /// The names that it spells, as a vocabulary lists them.
    pub names: String,
    /// Whether the project's text declares anything outside the namespaces of priming, or chooses a
    /// symbol's name, which ignores them.
    pub escapes_priming: bool,
}

/// What the compiler answers by all that it has seen when the program ends.
const LATE_BUILTINS: &[&str] =
    &["__builtin_constant_p", "__builtin_object_size", "__builtin_dynamic_object_size"];

const FUNCTION_NAMES: &[&str] =
    &["__PRETTY_FUNCTION__", "__FUNCTION__", "__func__", "__builtin_FUNCTION", "function_name"];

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
    /// Whether it is among the arguments that `assert` gives the C library.
    is_in_assertion: bool,
    file: &'a str,
    author: Author,
    vocabulary: Vocabulary<'a>,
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
pub fn survey(output: &str, author_of: &dyn Fn(&str) -> Author) -> Survey {
    let mut surveyor = Surveyor::default();
    let mut tokens = lex::tokens(output);
    while let Some(token) = tokens.next() {
        if token.kind == Kind::Directive {
            surveyor.read_directive(token.text, author_of);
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

impl<'a> Surveyor<'a> {
    fn read_code(&mut self, token: &'a str) {
        self.survey.has_content = true;
        self.survey.body_tokens += usize::from(self.outline.is_in_body());
        self.vocabulary.add_name(token);
        self.survey.traces.asks_for_path |= checkout::asks_for_path(token, self.file, self.author);
        if let Some(holder) = self.outline.unnamed_namespace_at(token) {
            let author = self.survey.traces.unnamed_namespaces.entry(holder).or_insert(self.author);
            *author = self.author.max(*author);
        }
        if self.starts_lambda_in_template_parameters(token) {
            self.survey.leak = Guard::Leaks.heed(Some(Leak::LambdaAsDefault));
        }
        if self.names_section(token) {
            self.survey.leak = Guard::Leaks.heed(Some(Leak::NamedSection));
        }
        if self.author != Author::Toolchain {
            self.read_unvetted_code(token);
        }
        if self.author == Author::Project {
            self.read_project_code(token);
        }
        self.outline.step(token);
    }

    /// A function's own static variables are not affected.
    fn names_section(&self, token: &str) -> bool {
        let is_argument =
            matches!(self.outline.recent, ["section" | "__section__" | "allocate", "("]);
        is_argument && token.ends_with('"') && !self.outline.is_in_body()
    }

    fn starts_lambda_in_template_parameters(&self, token: &str) -> bool {
        let [before, last] = self.outline.recent;
        let follows_operand = is_name(before) || matches!(before, ")" | "]" | ">" | "[");
        self.outline.is_in_template_parameters() && last == "[" && token != "[" && !follows_operand
    }

    /// The toolchain's headers use all of these, but only in ways that leave an answer as it is.
    fn read_unvetted_code(&mut self, token: &'a str) {
        self.vocabulary.follow_declaration(token, &self.outline);
        let traces = &mut self.survey.traces;
        traces.has_late_constants |= LATE_BUILTINS.contains(&token) && Guard::LateConstants.is_on();
        // As a later argument in a function, it is for the text of a report.
        let is_reported = self.is_in_assertion
            || (self.outline.is_in_body() && self.outline.recent.contains(&","));
        let names_function = FUNCTION_NAMES.contains(&token);
        traces.exposes_function_names |= names_function && !is_reported;
        if names_function || matches!(token, "__assert_fail" | ";") {
            self.is_in_assertion = token == "__assert_fail";
        }
    }

    fn read_project_code(&mut self, token: &str) {
        if token.ends_with('"') && !self.outline.is_in_body() {
            let opening = if token.starts_with('"') { '"' } else { '(' };
            if let Some((_, text)) = token.split_once(opening) {
                self.survey.traces.literals.insert(stem(text).to_owned());
            }
        }
        let namespace = self.outline.outermost_namespace().unwrap_or_default();
        let is_outside = matches!(token, ";" | "}") && !namespace.starts_with(priming::NAMESPACE);
        let names_symbol = matches!(token, "asm" | "__asm" | "__asm__")
            || [self.outline.recent[1], token] == ["extern", "\"C\""];
        self.survey.escapes_priming |= is_outside || names_symbol;
    }

    fn read_directive(&mut self, line: &'a str, author_of: &dyn Fn(&str) -> Author) {
        if let Some(marker) = line.strip_prefix("# ") {
            let flags = marker.rsplit('"').next().unwrap_or_default();
            self.in_system_header = flags.contains('3');
            let file = marker.split('"').nth(1).unwrap_or_default();
            self.file = file;
            self.author = match author_of(file) {
                Author::Project if self.in_system_header => Author::Library,
                author => author,
            };
        } else if let Some((name, definition)) = macro_change(line) {
            self.change_macro(name, definition);
        } else if let Some(pragma) = line.strip_prefix("#pragma ").filter(|_| self.has_begun) {
            self.survey.has_content = true;
            self.survey.enables_warning |= enables_warning(pragma);
            let opens_function = self.outline.recent == [")", "{"];
            let is_local = opens_function && is_about_arithmetic(pragma);
            if let Some((name, change)) = classify(pragma).filter(|_| !is_local) {
                self.apply_pragma(name, change, line);
            }
        }
    }

    fn change_macro(&mut self, name: &'a str, definition: Option<&'a str>) {
        if !self.has_begun {
            self.predefined.insert(name, definition);
            if self.file == "<command line>" {
                self.survey.traces.given_macros.extend([name, " "]);
            }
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
            Err(leak) => self.survey.leak = Guard::Leaks.heed(Some(leak)),
        }
        self.survey.names = self.vocabulary.listing();
        self.survey.traces.functions = self.vocabulary.functions();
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

/// Whether a pragma changes no state, or only which warnings are given.
pub fn leaves_meaning_alone(pragma: &str) -> bool {
    classify(pragma).is_none_or(|(name, _)| name == DIAGNOSTIC)
}

pub fn enables_warning(pragma: &str) -> bool {
    let words: Vec<_> = pragma.split_whitespace().take(3).collect();
    matches!(words[..], [_, "diagnostic", action] if !["push", "pop", "ignored"].contains(&action))
}

/// At the start of a function's body, these last only until its end.
fn is_about_arithmetic(pragma: &str) -> bool {
    ["STDC", "float_control", "clang fp"].iter().any(|start| pragma.starts_with(start))
}

/// Which state a pragma changes and how, unless it changes none.
fn classify(pragma: &str) -> Option<(String, Change)> {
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
        survey(&format!("#define GIVEN 1\n{BEGIN}\n{header}\n{END} 0"), &|_| Author::Project)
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
