//! Reads a provider's preprocessed declarations, and accepts those that cannot change what an
//! instantiation of the context's templates means.
//!
//! These are safe: whatever is in a namespace of the provider's own, aliases, assertions, and
//! classes, functions and variables with a name that no header spells. What a function's body holds
//! never matters. Anything else, and anything that this small grammar cannot read, is a hazard.

use std::collections::HashSet;

use super::ProviderHazard;
use super::survey;
use super::vocabulary::is_name;
use crate::util::lex::{self, Kind};

type Reading<T = ()> = Result<T, ProviderHazard>;

struct DeclarationReader<'a> {
    rest: &'a [&'a str],
    is_spelled: &'a dyn Fn(&str) -> bool,
    own_classes: HashSet<&'a str>,
}

/// A name with its qualifiers, and without template arguments. A leading `::` is an empty part.
type Name<'a> = Vec<&'a str>;

const SPECIFIERS: &[&str] = &[
    "const",
    "consteval",
    "constexpr",
    "constinit",
    "extern",
    "inline",
    "static",
    "thread_local",
    "typename",
    "volatile",
    "__thread",
    "__restrict",
    "\"C\"",
    "\"C++\"",
    "*",
    "&",
];

const TYPE_WORDS: &[&str] = &[
    "auto", "bool", "char", "char8_t", "char16_t", "char32_t", "concept", "double", "float", "int",
    "long", "short", "signed", "unsigned", "void", "wchar_t", "__int128",
];

/// Words that start what this grammar does not cover.
const UNREAD_WORDS: &[&str] = &["asm", "export", "friend", "requires", "template", "typeof"];

/// `is_spelled` says whether the context's headers have a name.
pub fn hazard(preprocessed: &str, is_spelled: &dyn Fn(&str) -> bool) -> Option<ProviderHazard> {
    let mut tokens = Vec::new();
    for token in lex::tokens(preprocessed) {
        match token.text.strip_prefix("#pragma ") {
            Some(pragma) if !survey::leaves_meaning_alone(pragma) => {
                return Some(ProviderHazard::Pragma);
            }
            _ if token.kind == Kind::Directive => {}
            _ => tokens.push(token.text),
        }
    }
    if lex::has_digraph(preprocessed) {
        return Some(ProviderHazard::Unread { near: "a digraph".to_owned() });
    }
    tokens.push("}");
    let mut reader = DeclarationReader { rest: &tokens, is_spelled, own_classes: HashSet::new() };
    match reader.scope() {
        Ok(()) if reader.rest.is_empty() => None,
        Ok(()) => Some(reader.unread()),
        Err(hazard) => Some(hazard),
    }
}

impl<'a> DeclarationReader<'a> {
    /// Reads declarations up to and including a closing brace.
    fn scope(&mut self) -> Reading {
        while !self.take("}") {
            match self.rest {
                [";", ..] => self.advance(1),
                ["extern", "\"C\"" | "\"C++\"", "{", ..] => {
                    self.advance(3);
                    self.scope()?;
                }
                ["static_assert", ..] | ["using", "namespace", ..] | ["namespace", _, "=", ..] => {
                    self.skip_statement()?;
                }
                ["namespace", ..] | ["inline", "namespace", ..] => self.namespace()?,
                _ => self.declaration()?,
            }
        }
        Ok(())
    }

    fn namespace(&mut self) -> Reading {
        let is_inline = self.take("inline");
        self.advance(1);
        let name = if self.peek() == "{" { Vec::new() } else { self.name()? };
        if self.peek() != "{" {
            return Err(self.unread());
        }
        // No lookup for the context's types leads into such a namespace.
        if !is_inline && name.first().is_none_or(|first| !(self.is_spelled)(first)) {
            let has_linkage = self.group()?.contains(&"extern");
            return if has_linkage { Err(ProviderHazard::Linkage) } else { Ok(()) };
        }
        self.advance(1);
        self.scope()
    }

    fn declaration(&mut self) -> Reading {
        while matches!(self.rest, ["template", "<", ..]) {
            self.advance(1);
            self.skip_angles()?;
        }
        if matches!(self.rest, ["using", _, "=", ..]) {
            return self.skip_statement();
        }
        if self.take("using") {
            let name = self.name()?;
            self.require_fresh(name[name.len() - 1])?;
            return if self.take(";") { Ok(()) } else { Err(self.unread()) };
        }
        let is_alias = self.take("typedef");
        let mut has_type = false;
        loop {
            self.skip_attributes()?;
            match self.peek() {
                ";" if has_type => return Ok(()),
                word if SPECIFIERS.contains(&word) => self.advance(1),
                word if TYPE_WORDS.contains(&word) || word == "decltype" => {
                    self.advance(1);
                    if word == "decltype" {
                        self.group()?;
                    }
                    has_type = true;
                }
                "struct" | "class" | "union" | "enum" => {
                    self.class()?;
                    has_type = true;
                }
                _ => {
                    let name = self.name()?;
                    if !has_type && self.peek() != "(" {
                        has_type = true;
                        continue;
                    }
                    if !has_type && !is_constructor_or_destructor(&name) {
                        return Err(self.unread());
                    }
                    if !is_alias {
                        self.require_own(&name)?;
                    }
                    if !self.skip_declarator()? {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn class(&mut self) -> Reading {
        self.advance(1);
        let _is_scoped_enum = self.take("class") || self.take("struct");
        self.skip_attributes()?;
        let name = match self.rest {
            [":", ":", ..] => self.name()?,
            ["{" | ":", ..] => Vec::new(),
            _ => self.name()?,
        };
        if !matches!(self.peek(), "{" | ":" | "final" | ";") {
            return Ok(());
        }
        if !name.is_empty() {
            self.require_own(&name)?;
            self.own_classes.insert(name[0]);
        }
        while !matches!(self.peek(), "{" | ";") {
            self.skip_one()?;
        }
        if self.peek() == "{" {
            let body = self.group()?;
            self.check_friends(body)?;
        }
        Ok(())
    }

    /// A friend that names one of the provider's classes cannot be a function of the context.
    fn check_friends(&self, body: &[&str]) -> Reading {
        for after in body.split(|token| *token == "friend").skip(1) {
            let head = after.split(|token| matches!(*token, "{" | ";")).next().unwrap_or_default();
            let Some(parameters) = head.iter().position(|token| *token == "(") else { continue };
            let is_own = |two: &[&str]| self.own_classes.contains(two[0]) && two[1] != ":";
            if !head[parameters..].windows(2).any(is_own) {
                return Err(ProviderHazard::Friend);
            }
        }
        Ok(())
    }

    /// Skips what follows a declared name, and says whether another name follows that.
    fn skip_declarator(&mut self) -> Reading<bool> {
        self.skip_attributes()?;
        let is_function = self.peek() == "(";
        if is_function {
            self.group()?;
        }
        let is_readable = match self.peek() {
            "(" => false,
            next => is_function || matches!(next, "=" | ";" | "," | "[" | "{"),
        };
        if !is_readable {
            return Err(self.unread());
        }
        let mut may_have_body = is_function;
        loop {
            match self.rest {
                [";" | ",", ..] => return Ok(self.take(",")),
                ["{", ..] if may_have_body => return self.group().map(|_| false),
                [":", ..] if may_have_body => self.skip_member_initializers()?,
                ["-", ">", next, ..] if may_have_body && !TYPE_WORDS.contains(next) => {
                    self.advance(2);
                    self.name()?;
                }
                ["=", ..] => {
                    may_have_body = false;
                    self.advance(1);
                }
                _ => self.skip_one()?,
            }
        }
    }

    fn skip_member_initializers(&mut self) -> Reading {
        while self.take(":") || self.take(",") {
            self.name()?;
            self.group()?;
        }
        Ok(())
    }

    fn name(&mut self) -> Reading<Name<'a>> {
        let mut parts = Vec::new();
        if self.take_scope_mark() {
            parts.push("");
        }
        loop {
            self.take("~");
            let part = self.peek();
            if !is_name(part) || part.starts_with('_') || UNREAD_WORDS.contains(&part) {
                return Err(self.unread());
            }
            if part == "operator" {
                return Err(ProviderHazard::Operator);
            }
            parts.push(part);
            self.advance(1);
            if self.peek() == "<" {
                self.skip_angles()?;
            }
            if !self.take_scope_mark() {
                return Ok(parts);
            }
        }
    }

    /// A qualifier could be an alias, so only a member of one of the provider's classes may have one.
    fn require_own(&self, name: &Name<'_>) -> Reading {
        match name[..] {
            [name] => self.require_fresh(name),
            [class, _] if self.own_classes.contains(class) => Ok(()),
            _ => Err(ProviderHazard::Declares { name: name.join("::") }),
        }
    }

    fn require_fresh(&self, name: &str) -> Reading {
        if (self.is_spelled)(name) {
            return Err(ProviderHazard::Declares { name: name.to_owned() });
        }
        Ok(())
    }

    /// Skips to just past a semicolon. A brace on the way would define a class.
    fn skip_statement(&mut self) -> Reading {
        while !self.take(";") {
            if self.peek() == "{" {
                return Err(self.unread());
            }
            self.skip_one()?;
        }
        Ok(())
    }

    fn skip_attributes(&mut self) -> Reading {
        loop {
            match self.rest {
                ["__attribute__" | "alignas", ..] => self.advance(1),
                ["[", "[", ..] => {}
                _ => return Ok(()),
            }
            self.group()?;
        }
    }

    fn skip_angles(&mut self) -> Reading {
        let mut depth = 0;
        loop {
            match self.rest {
                ["-", ">", ..] | [";" | "{", ..] => return Err(self.unread()),
                ["<", ..] => depth += 1,
                [">", ..] => depth -= 1,
                _ => {}
            }
            self.skip_one()?;
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Skips a token, or a whole group in brackets.
    fn skip_one(&mut self) -> Reading {
        match self.peek() {
            "(" | "[" | "{" => self.group().map(drop),
            ")" | "]" | "}" | "" => Err(self.unread()),
            _ => {
                self.advance(1);
                Ok(())
            }
        }
    }

    /// Takes a group in brackets of any kind.
    fn group(&mut self) -> Reading<&'a [&'a str]> {
        let rest = self.rest;
        let mut depth = 0;
        for (at, token) in rest.iter().enumerate() {
            match *token {
                "(" | "[" | "{" => depth += 1,
                _ if depth == 0 => break,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                self.advance(at + 1);
                return Ok(&rest[..=at]);
            }
        }
        Err(self.unread())
    }

    fn peek(&self) -> &'a str {
        self.rest.first().copied().unwrap_or_default()
    }

    fn advance(&mut self, count: usize) {
        self.rest = self.rest.get(count..).unwrap_or_default();
    }

    fn take(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        self.advance(usize::from(is_next));
        is_next
    }

    fn take_scope_mark(&mut self) -> bool {
        let is_next = matches!(self.rest, [":", ":", ..]);
        self.advance(2 * usize::from(is_next));
        is_next
    }

    fn unread(&self) -> ProviderHazard {
        let near = self.rest[..self.rest.len().min(4)].join(" ");
        ProviderHazard::Unread { near: near.chars().take(60).collect() }
    }
}

fn is_constructor_or_destructor(name: &Name<'_>) -> bool {
    matches!(name[..], [class, member] if class == member)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(source: &str) -> Option<ProviderHazard> {
        hazard(source, &|name| ["f", "S", "Tr", "N", "std", "size", "json", "ns"].contains(&name))
    }

    #[test]
    fn what_only_adds_new_names_is_safe() {
        for source in [
            "auto entry() { int f(S, int); struct S {}; return f(S(), 0); }",
            "extern \"C\" int entry(std::string_view text) noexcept { return 1; }",
            "template <class T> std::vector<T> one(T x) { return {x}; }",
            "template <class T = int> struct Box final : std::pair<T, T> { std::vector<T> f; };",
            "template <class T> struct Own {}; template <> struct Own<int> {};",
            "using namespace std; using json = a::json; typedef struct { int v; } S; namespace s = std;",
            "namespace { int f(S, int); bool operator<(S, S); } namespace mine::ns { struct S {}; }",
            "static const char *const words[] = {\"a\", \"b\"}, *other; static_assert(1 < 2);",
            "struct Own { Own(); int f(); friend bool operator==(const Own &, S) { return 1; } };",
            "struct Own { Own(); ~Own(); int f(); }; Own::Own() : a(1), b{2} {} Own::~Own() {} int Own::f() {}",
            "[[nodiscard]] auto two() -> std::map<int, S> { return {}; } enum class Kind : char { f };",
            "#pragma clang diagnostic ignored \"-Wall\"\nnamespace ns { int fresh; }",
        ] {
            assert_eq!(judge(source), None, "{source}");
        }
    }

    #[test]
    fn all_else_is_a_hazard() {
        for source in [
            "int f(S, int) { return 2; }",
            "struct Own {}; Own (f)(S, int);",
            "struct Own {}; static Own (f(S, int));",
            "int fresh, f(S, int);",
            "int fresh = 1 < 2, f(S, int);",
            "auto fresh() -> int, f(S, int);",
            "namespace ns { int f(S); }",
            "inline namespace mine { int f(S); }",
            "inline namespace { int f(S); }",
            "extern \"C++\" { int f(S); }",
            "namespace mine { extern \"C\" int f(S); }",
            "namespace mine { int f(S); } using mine::f;",
            "bool operator<(S, S);",
            "struct S {};",
            "using Own = struct S {};",
            "typedef struct S {} Own;",
            "const int N = 3;",
            "struct Own { friend int f(S) { return 1; } };",
            "template <class T> struct Tr<T *> {};",
            "template <class T> struct ns::Tr<std::vector<T>> : Base {};",
            "template <class T> constexpr int size<T *> = 1;",
            "template <class T> requires (sizeof(T) > 1) struct Tr<T *> {};",
            "template <class T> struct alignas(8) Tr<T *> {};",
            "using Own = Tr<int>; template <> int Own::get() { return 1; }",
            "template <> struct ::Tr<int>;",
            "extern template int f<int>();",
            "template struct Tr<int>;",
            "int fresh() <% %> int f(S);",
            "#pragma weak f",
            "} int fresh;",
            "int fresh() {",
        ] {
            assert!(judge(source).is_some(), "{source}");
        }
    }
}
