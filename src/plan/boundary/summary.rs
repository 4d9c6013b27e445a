//! What a module's text shows of how later text could change it.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::sync::Arc;

use super::cursor::{CLASS_KEYS, Cursor, Tokens};
use super::declarations::{Declaration, Kind};
use crate::plan::friends::is_name;
use crate::plan::layer::Author;
use crate::util::text::digest;

/// One line of a summary. A path is like `::a::b`, and that of the global namespace is empty.
pub enum Fact<'a> {
    Namespace(&'a str),
    InlineNamespace(&'a str),
    /// Something has this path.
    Declares(&'a str),
    /// A class has this path.
    Class(&'a str),
    /// A function with this path is declared with these very parameters.
    Signature(&'a str, Tokens<'a>),
    /// Some namespace or class has a type with this name.
    TypeNamed(&'a str),
    /// A template calls this name in a way that looks into the namespaces of its arguments.
    Calls(&'a str),
    /// Lookup by arguments can lead to this namespace.
    HasTypes(&'a str),
    /// Some of those types are not the toolchain's.
    HasUsersTypes(&'a str),
    /// One of them converts to any type.
    ConvertsToAnything(&'a str),
    /// Some of the code is not the toolchain's.
    HasUsersCode,
    /// A template of the project's can tell whether a class has a member.
    Detects,
    /// A class template of the project's hands itself to another while it is incomplete.
    PassesItself,
    /// Some of the code that is not the toolchain's can get at a type's run-time name.
    ReadsTypeNames,
}

/// The facts of one module, in the form in which they are stored.
#[derive(Default)]
pub struct Summary(pub BTreeSet<String>);

/// The facts of all the modules below some text.
#[derive(Clone, Default)]
pub struct Summaries(pub Vec<Arc<HashSet<String>>>);

/// The language calls these by their arguments, in a loop over a range and in a structured binding.
const CALLED_BY_THE_LANGUAGE: &[&str] = &["operator", "begin", "end", "get"];

/// The ways to get a `std::type_info`, but for `std::any`.
const GIVES_TYPE_INFO: &[&str] =
    &["typeid", "target_type", "__cxa_exception_type", "__cxa_current_exception_type"];

/// Words that an expression can follow.
const BEFORE_EXPRESSION: &[&str] = &[
    "return",
    "else",
    "do",
    "throw",
    "case",
    "co_return",
    "co_yield",
    "co_await",
    "not",
    "and",
    "or",
    "delete",
];

impl Summaries {
    pub fn has(&self, fact: Fact<'_>) -> bool {
        let line = fact.to_string();
        self.0.iter().any(|summary| summary.contains(&line))
    }

    pub fn has_users_code(&self) -> bool {
        self.has(Fact::HasUsersCode)
    }

    pub fn reads_type_names(&self) -> bool {
        self.has(Fact::ReadsTypeNames)
    }

    pub fn calls(&self, name: &str) -> bool {
        CALLED_BY_THE_LANGUAGE.contains(&name) || self.has(Fact::Calls(name))
    }
}

impl Summary {
    pub fn of(declarations: &[Declaration<'_>]) -> Self {
        let mut summary = Self::default();
        for declaration in declarations {
            summary.add_declaration(declaration);
        }
        // A statement that declares several things is read once.
        for group in declarations.chunk_by(|one, next| std::ptr::eq(one.statement, next.statement))
        {
            summary.add_statement(&group[0]);
        }
        summary
    }

    pub fn lines(&self) -> String {
        self.0.iter().flat_map(|line| [line, "\n"]).collect()
    }

    pub fn has_users_code(&self) -> bool {
        self.has(Fact::HasUsersCode)
    }

    pub fn reads_type_names(&self) -> bool {
        self.has(Fact::ReadsTypeNames)
    }

    pub fn has(&self, fact: Fact<'_>) -> bool {
        self.0.contains(&fact.to_string())
    }

    fn add(&mut self, fact: Fact<'_>) {
        self.0.insert(fact.to_string());
    }

    fn add_declaration(&mut self, declaration: &Declaration<'_>) {
        let Declaration { scope, author, name, .. } = declaration;
        let path = &declaration.path();
        match declaration.kind {
            Kind::Namespace { is_inline } => {
                self.add(Fact::Namespace(path));
                if is_inline {
                    self.add(Fact::InlineNamespace(path));
                }
            }
            Kind::Unknown => {
                let head = declaration.statement.iter().take_while(|token| **token != "{");
                for word in head.filter(|token| is_name(token)) {
                    self.add(Fact::Declares(&format!("{scope}::{word}")));
                }
                self.add_type_in(scope, *author);
            }
            _ if name.is_qualified() => {}
            Kind::Class { .. } => self.add_class(scope, name.last(), *author),
            Kind::Alias => {
                self.add(Fact::Declares(path));
                self.add(Fact::TypeNamed(name.last()));
            }
            Kind::Function { parameters } if *author != Author::Toolchain => {
                self.add(Fact::Declares(path));
                self.add(Fact::Signature(path, parameters));
            }
            Kind::Function { .. } | Kind::Variable | Kind::Using => self.add(Fact::Declares(path)),
        }
    }

    fn add_statement(&mut self, declaration: &Declaration<'_>) {
        let Declaration { scope, author, statement, .. } = declaration;
        if *author != Author::Toolchain && !matches!(declaration.kind, Kind::Namespace { .. }) {
            self.add(Fact::HasUsersCode);
            if statement.iter().any(|token| GIVES_TYPE_INFO.contains(token)) {
                self.add(Fact::ReadsTypeNames);
            }
            // A lambda or a local class is a type of the namespace too.
            if statement.iter().any(|token| CLASS_KEYS.contains(token))
                || statement.windows(2).any(starts_lambda)
            {
                self.add_type_in(scope, *author);
            }
        }
        for at in 0..statement.len() {
            if let Some(class) = mentioned_class(statement, at) {
                self.add_class(scope, class, *author);
            }
        }
        // The toolchain's members find each other, and call little else by its arguments.
        let is_toolchains_member = *author == Author::Toolchain && declaration.name.is_qualified();
        if !is_toolchains_member && statement.iter().any(|it| matches!(*it, "template" | "auto")) {
            self.add_calls(declaration, &[]);
        }
        if *author == Author::Project {
            self.add_inspection(declaration);
        }
    }

    fn add_class(&mut self, scope: &str, name: &str, author: Author) {
        let path = &format!("{scope}::{name}");
        self.add(Fact::Declares(path));
        self.add(Fact::Class(path));
        self.add(Fact::TypeNamed(name));
        self.add_type_in(scope, author);
    }

    fn add_type_in(&mut self, scope: &str, author: Author) {
        self.add(Fact::HasTypes(scope));
        if author != Author::Toolchain {
            self.add(Fact::HasUsersTypes(scope));
        }
    }

    /// A call that finds a member, one of `hiding`, or a local variable looks no further.
    fn add_calls(&mut self, declaration: &Declaration<'_>, hiding: &[&str]) {
        let Kind::Class { body: Some(body) } = declaration.kind else {
            return self.add_calls_in(declaration.statement, hiding);
        };
        let members = Vec::from_iter(declaration.members());
        let own = members.iter().filter(|it| !it.is_friend).map(|member| member.name.last());
        let hiding = Vec::from_iter(hiding.iter().copied().chain(own));
        self.add_calls_in(
            &declaration.statement[..declaration.statement.len() - body.len()],
            &hiding,
        );
        for member in &members {
            self.add_calls(member, &hiding);
            if member.is_friend && matches!(member.kind, Kind::Function { .. }) {
                self.add(Fact::Declares(&member.path()));
            }
            if converts_to_anything(member) {
                self.add(Fact::ConvertsToAnything(&member.scope));
            }
        }
        // These declare nothing, and so are no member above.
        for assertion in Cursor::new(body).members().filter(|it| it.starts_with(&["static_assert"]))
        {
            self.add_calls_in(assertion, &hiding);
        }
    }

    fn add_calls_in(&mut self, tokens: Tokens<'_>, hiding: &[&str]) {
        let mut variables = Vec::new();
        for at in (1..tokens.len()).filter(|at| is_name(tokens[*at])) {
            let (before, word) = (tokens[at - 1], tokens[at]);
            let follows_word = is_name(before) && !BEFORE_EXPRESSION.contains(&before);
            let mut after = Cursor::new(&tokens[at + 1..]);
            if before == "::" && after.peek() == ";" {
                // `using std::swap;` makes a call look past a member of that name.
                if tokens[..at].iter().rev().take(8).any(|token| *token == "using") {
                    self.add(Fact::Calls(word));
                }
            } else if matches!(after.peek(), "," | ")" | "=" | ";" | "{" | ":") {
                if follows_word || matches!(before, "&" | "*" | ">" | "...") {
                    variables.push(word);
                }
            } else if !follows_word && !matches!(before, "." | "->" | "::") {
                if after.peek() == "<" {
                    after.angles();
                }
                let has_argument = matches!(after.rest, ["(", first, ..] if *first != ")");
                if has_argument && !hiding.contains(&word) && !variables.contains(&word) {
                    self.add(Fact::Calls(word));
                }
            }
        }
    }

    fn add_inspection(&mut self, declaration: &Declaration<'_>) {
        let Declaration { name, statement, .. } = declaration;
        let mut arguments = name.arguments.iter().flat_map(|(_, tokens)| *tokens);
        let detects = arguments.any(|it| matches!(*it, "decltype" | "sizeof"))
            || statement.iter().any(|it| matches!(*it, "void_t" | "requires"))
            || statement.windows(3).any(|three| three == ["(", "...", ")"])
                && !statement.contains(&"catch");
        if detects {
            self.add(Fact::Detects);
        }
        if let Kind::Class { body: Some(body) } = declaration.kind
            && declaration.is_template()
        {
            let head = &statement[..statement.len() - body.len()];
            let mut parts = std::iter::once(head).chain(Cursor::new(body).members());
            if parts.any(|part| is_argument_outside_brackets(name.last(), part)) {
                self.add(Fact::PassesItself);
            }
        }
    }
}

/// The class that `struct X` at this position declares, if no earlier declaration has.
fn mentioned_class<'a>(tokens: Tokens<'a>, at: usize) -> Option<&'a str> {
    let [key, name, after, ..] = tokens[at..] else { return None };
    let is_mention = CLASS_KEYS.contains(&key) && is_name(name) && !CLASS_KEYS.contains(&name);
    let is_parameter = key == "class"
        && !matches!(after, "*" | "&" | ";")
        && matches!(tokens[..at], [.., "template", "<"] | [.., "," | ">"]);
    let is_member = after == ";" && !tokens[..at].ends_with(&["friend"]);
    (is_mention
        && !is_parameter
        && !is_member
        && !matches!(after, "{" | ":" | "::" | "<" | "(" | "final"))
    .then_some(name)
}

fn starts_lambda(two: &[&str]) -> bool {
    matches!(two, ["=" | "(" | "," | "return", "["])
}

/// Whether a member is like `template <class T> operator T()`.
fn converts_to_anything(member: &Declaration<'_>) -> bool {
    let is_conversion =
        |two: &[&str]| two[0] == "operator" && is_name(two[1]) && member.template.contains(&two[1]);
    member.author != Author::Toolchain && member.statement.windows(2).any(is_conversion)
}

/// Whether `class` is an argument of a template that is not the standard library's, and outside any
/// function's parameters or body.
fn is_argument_outside_brackets(class: &str, tokens: Tokens<'_>) -> bool {
    let mut cursor = Cursor::new(tokens);
    while !cursor.rest.is_empty() {
        let mut ahead = cursor;
        let Some(name) = ahead.name() else {
            cursor.skip();
            continue;
        };
        let is_passed = name.arguments.iter().any(|(_, arguments)| arguments.contains(&class));
        if is_passed && name.parts[0] != "std" {
            return true;
        }
        cursor = ahead;
    }
    false
}

impl fmt::Display for Fact<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Namespace(path) => write!(out, "namespace {path}"),
            Self::InlineNamespace(path) => write!(out, "inline {path}"),
            Self::Declares(path) => write!(out, "declares {path}"),
            Self::Class(path) => write!(out, "class {path}"),
            Self::Signature(path, parameters) => {
                write!(out, "signature {path} {}", digest(*parameters))
            }
            Self::TypeNamed(name) => write!(out, "type {name}"),
            Self::Calls(name) => write!(out, "calls {name}"),
            Self::HasTypes(path) => write!(out, "types in {path}"),
            Self::HasUsersTypes(path) => write!(out, "user's types in {path}"),
            Self::ConvertsToAnything(path) => write!(out, "conversion in {path}"),
            Self::HasUsersCode => out.write_str("user's code"),
            Self::Detects => out.write_str("detects"),
            Self::PassesItself => out.write_str("passes itself"),
            Self::ReadsTypeNames => out.write_str("reads type names"),
        }
    }
}
