//! Finds state that a header leaves behind and that would not cross a module's boundary.
//!
//! It reads Clang's own preprocessed output, so it sees what really happened under the context's
//! macros. A pragma that is not known to be harmless counts as a leak.
//!
//! System headers leak two things that their users cannot help: they silence warnings, and they
//! redefine Clang's own macros. Those are replayed after the import. Any other leak ends the chain.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::boundary::Code;
use super::friends::{FunctionTracker, is_name};
use super::layer::{Author, Traces};
use super::raw_scan::REDEFINED_WITH_MODULES;
use super::scopes::ScopeTracker;
use super::{Cause, priming};
use crate::util::guard::Guard;
use crate::util::lex::{self, Kind};

/// Marks where the header's text starts and ends in the output.
pub const BEGIN: &str = "__cosmo_eval_begin";
pub const END: &str = "__cosmo_eval_end";

#[derive(Default)]
pub struct Scan<'a> {
    pub code: Code<'a>,
    /// Why the text cannot be a module.
    pub leak: Option<Cause>,
    /// Why it cannot be compiled above any module, or as one.
    pub needs_text: Option<Cause>,
    /// A pragma that changes what is declared already.
    pub late_pragma: Option<Cause>,
    /// Whether the header declared or defined anything.
    pub has_content: bool,
    pub traces: Traces,
    /// How many tokens are in the bodies of its functions.
    pub body_tokens: usize,
    /// Whether a pragma in it switches a warning on.
    pub enables_warning: bool,
    /// Whether it marks anything as `used`.
    pub keeps_unused_code: bool,
    /// Whether the project's text declares anything outside the namespaces of priming, or chooses a
    /// symbol's name, which ignores them.
    pub escapes_priming: bool,
}

/// What the compiler answers by all that it has seen when the program ends.
pub const LATE_BUILTINS: &[&str] =
    &["__builtin_constant_p", "__builtin_object_size", "__builtin_dynamic_object_size"];

/// Each mark of several characters that matters to the reader of declarations, and what it means.
const JOINED_MARKS: &[(&str, &str)] = &[
    ("...", "..."),
    ("<=>", "<=>"),
    ("::", "::"),
    ("->", "->"),
    ("<<", "<<"),
    ("<=", "<="),
    (">=", ">="),
    ("==", "=="),
    ("!=", "!="),
    ("<%", "{"),
    ("%>", "}"),
];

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
struct Scanner<'a> {
    scan: Scan<'a>,
    scopes: ScopeTracker<'a>,
    /// Whether the header's own text has started.
    has_begun: bool,
    in_system_header: bool,
    file: &'a str,
    author: Author,
    /// The authors of the files that include this one.
    includers: Vec<Author>,
    functions: FunctionTracker<'a>,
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

/// Scans the output of `-E -dD` for `BEGIN`, some text, and perhaps `END` and `__COUNTER__`.
pub fn scan<'a>(output: &'a str, author_of: &dyn Fn(&str) -> Author) -> Scan<'a> {
    let mut scanner = Scanner::default();
    let mut tokens = lex::tokens(output);
    let mut joined_until = 0;
    while let Some(token) = tokens.next() {
        if token.kind == Kind::Directive {
            scanner.read_directive(token.text, author_of);
        } else if token.text == BEGIN {
            scanner.has_begun = true;
        } else if token.text == END {
            let counter = tokens.next().and_then(|it| it.text.parse().ok());
            scanner.scan.traces.counter = counter.unwrap_or(u64::MAX);
        } else if scanner.has_begun {
            scanner.read_code(token.text);
            if token.offset >= joined_until {
                let marks = if token.kind == Kind::Mark { JOINED_MARKS } else { &[] };
                let joined =
                    marks.iter().find(|(mark, _)| output[token.offset..].starts_with(mark));
                let (spelling, meaning) = joined.copied().unwrap_or((token.text, token.text));
                joined_until = token.offset + spelling.len();
                scanner.scan.code.tokens.push(meaning);
                scanner.scan.code.authors.push(scanner.author);
            }
        }
    }
    scanner.finish()
}

impl Scan<'_> {
    /// The names that it spells, one to a line.
    pub fn names(&self) -> String {
        let names = HashSet::<_>::from_iter(self.code.tokens.iter().copied());
        BTreeSet::from_iter(names)
            .into_iter()
            .filter(|it| is_name(it))
            .flat_map(|name| [name, "\n"])
            .collect()
    }
}

impl<'a> Scanner<'a> {
    fn read_code(&mut self, token: &'a str) {
        self.scan.has_content = true;
        self.scan.body_tokens += usize::from(self.scopes.is_in_body());
        if self.starts_lambda_in_template_parameters(token) {
            self.scan.leak = Guard::Leaks.heed(Some(Cause::LambdaAsDefault));
        }
        if self.names_section(token) {
            self.scan.leak = Guard::Leaks.heed(Some(Cause::NamedSection));
        }
        if self.author != Author::Toolchain {
            self.read_users_code(token);
        }
        if self.author == Author::Project {
            self.read_project_code(token);
        }
        self.scopes.step(token);
    }

    /// A function's own static variables are not affected.
    fn names_section(&self, token: &str) -> bool {
        let is_argument =
            matches!(self.scopes.recent, ["section" | "__section__" | "allocate", "("]);
        is_argument && token.ends_with('"') && !self.scopes.is_in_body()
    }

    fn starts_lambda_in_template_parameters(&self, token: &str) -> bool {
        let [before, last] = self.scopes.recent;
        let follows_operand = is_name(before) || matches!(before, ")" | "]" | ">" | "[");
        self.scopes.is_in_template_parameters() && last == "[" && token != "[" && !follows_operand
    }

    /// The toolchain's headers use all of these, but only in ways that leave an answer as it is.
    fn read_users_code(&mut self, token: &'a str) {
        self.functions.follow_declaration(token, &self.scopes);
        let is_late = LATE_BUILTINS.contains(&token) && Guard::LateConstants.is_on();
        self.scan.traces.has_late_constants |= is_late;
        let is_attribute =
            matches!(self.scopes.recent, ["(", "("] | [":", ":"]) && !self.scopes.is_in_body();
        self.scan.keeps_unused_code |= is_attribute && matches!(token, "used" | "__used__");
    }

    fn read_project_code(&mut self, token: &str) {
        let namespace = self.scopes.outermost_namespace().unwrap_or_default();
        let is_outside = matches!(token, ";" | "}") && !namespace.starts_with(priming::NAMESPACE);
        let names_symbol = matches!(token, "asm" | "__asm" | "__asm__")
            || [self.scopes.recent[1], token] == ["extern", "\"C\""];
        self.scan.escapes_priming |= is_outside || names_symbol;
    }

    fn read_directive(&mut self, line: &'a str, author_of: &dyn Fn(&str) -> Author) {
        if let Some(marker) = line.strip_prefix("# ") {
            let flags = marker.rsplit('"').next().unwrap_or_default();
            self.in_system_header = flags.contains('3');
            let file = marker.split('"').nth(1).unwrap_or_default();
            self.file = file;
            self.change_author(author_of(file), flags);
        } else if let Some((name, definition)) = macro_change(line) {
            self.change_macro(name, definition);
        } else if let Some(pragma) = line.strip_prefix("#pragma ").filter(|_| self.has_begun) {
            self.scan.has_content = true;
            self.scan.enables_warning |= enables_warning(pragma);
            self.read_pragma_for_modules_below(pragma);
            let opens_function = self.scopes.recent == [")", "{"];
            let is_local = opens_function && is_about_arithmetic(pragma);
            if let Some((name, change)) = classify(pragma).filter(|_| !is_local) {
                self.apply_pragma(name, change, line);
            }
        }
    }

    /// A line marker's flags are 1 on entering a file, and 2 on returning to one.
    fn change_author(&mut self, by_path: Author, flags: &str) {
        let author = if self.in_system_header { by_path.min(Author::Library) } else { by_path };
        if flags.contains('1') {
            self.includers.push(self.author);
        } else if flags.contains('2') {
            self.includers.pop();
        }
        // The C library's headers are in the same folder as those of other libraries.
        let is_toolchains =
            author == Author::Library && self.includers.last() == Some(&Author::Toolchain);
        self.author = if is_toolchains { Author::Toolchain } else { author };
    }

    fn read_pragma_for_modules_below(&mut self, pragma: &str) {
        let words = Vec::from_iter(pragma.split_whitespace().take(3));
        match words[..] {
            [_, "diagnostic", "error" | "fatal"] if self.author == Author::Project => {
                self.scan.needs_text = Guard::WarningsAsErrors.heed(Some(Cause::WarningsAreErrors));
            }
            ["weak" | "redefine_extname", ..] | ["clang", "attribute", _]
                if self.author != Author::Toolchain =>
            {
                self.scan.late_pragma = Some(Cause::Pragma(words[..words.len().min(2)].join(" ")));
            }
            _ => {}
        }
    }

    fn change_macro(&mut self, name: &'a str, definition: Option<&'a str>) {
        if !self.has_begun {
            self.predefined.insert(name, definition);
            if self.file == "<command line>" {
                self.scan.traces.given_macros.extend([name, " "]);
            }
            return;
        }
        self.scan.has_content = true;
        if definition.is_some() {
            self.defined.insert(name);
            if self.author != Author::Toolchain && REDEFINED_WITH_MODULES.contains(&name) {
                self.scan.needs_text = Guard::ModuleDetection.heed(Some(Cause::AsksAboutModules));
            }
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

    fn finish(mut self) -> Scan<'a> {
        self.scan.traces.macros = self.defined.iter().flat_map(|name| [name, " "]).collect();
        match self.replay() {
            Ok(replay) => self.scan.traces.replay = replay,
            Err(leak) => self.scan.leak = Guard::Leaks.heed(Some(leak)),
        }
        self.scan.traces.functions = self.functions.functions();
        self.scan
    }

    /// The directives that restore the state after an import, or the leak that none can restore.
    fn replay(&self) -> Result<String, Cause> {
        let mut replay = String::new();
        for (name, Redefinition { definition, in_system_header }) in &self.redefined {
            if self.predefined.get(name) == Some(definition) {
                continue;
            }
            if !in_system_header || BUILT_IN.contains(name) {
                return Err(Cause::PredefinedMacro(name.to_string()));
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
                let only_silences = name == DIAGNOSTIC && !line.text.contains(" error ");
                if !line.in_system_header || !only_silences || line.change == Change::Pop {
                    return Err(Cause::Pragma(name.clone()));
                }
                replay.extend([line.text, "\n"]);
            }
        }
        Ok(replay)
    }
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

    /// The leak of a header, and what must be replayed after it.
    fn of(header: &str) -> (Option<Cause>, String) {
        let text = format!("#define GIVEN 1\n{BEGIN}\n{header}\n{END} 0");
        let Scan { leak, traces, .. } = scan(&text, &|_| Author::Project);
        (leak, traces.replay)
    }

    #[test]
    fn a_pragma_leaks_unless_it_is_undone() {
        assert_eq!(of("#pragma pack(push, 1)\n#pragma pack(pop)").0, None);
        assert_eq!(of("#pragma pack(1)").0, Some(Cause::Pragma("pack".into())));
        assert_eq!(of("#pragma unheard_of").0, Some(Cause::Pragma("unheard_of".into())));
    }

    #[test]
    fn only_a_system_header_may_change_a_predefined_macro() {
        assert_eq!(of("#undef GIVEN").0, Some(Cause::PredefinedMacro("GIVEN".into())));
        let (leak, replay) = of("# 1 \"lib.h\" 3\n#undef GIVEN");
        assert!(leak.is_none() && replay.contains("#undef GIVEN"));
    }
}
