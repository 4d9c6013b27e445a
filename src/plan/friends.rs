//! Finds a friend function that has state: one that is declared in one place, and that instantiating
//! a template defines. Later code can then tell whether the template has been instantiated yet.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::scopes::ScopeTracker;

/// Functions by a rough signature, which any two declarations of one function share.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Functions {
    /// Those that instantiating a class would define, as its friends.
    pub injected: BTreeSet<String>,
    /// Those that are declared, are not members, and get no body from the header itself.
    pub awaited: BTreeSet<String>,
}

#[derive(Default)]
pub struct FunctionTracker<'a> {
    /// The declaration so far.
    head: Vec<&'a str>,
    injected: BTreeSet<String>,
    declared: HashSet<Spelling>,
    defined: HashSet<Spelling>,
}

/// A function as one declaration has it. Two that are spelled alike are the same function.
#[derive(PartialEq, Eq, Hash)]
struct Spelling {
    namespace: String,
    signature: String,
    parameters: String,
}

/// Words that a round bracket follows without declaring a function.
const NOT_FUNCTIONS: &[&str] =
    &["__attribute__", "alignas", "decltype", "explicit", "noexcept", "requires", "sizeof"];

/// Words that all declarations of a function agree on.
const SHARED_WORDS: &[&str] = &["template", "auto", "constexpr"];

impl<'a> FunctionTracker<'a> {
    /// Takes each token that may be part of a function's declaration.
    pub fn follow_declaration(&mut self, token: &'a str, scopes: &ScopeTracker<'_>) {
        if scopes.is_in_body() {
            return;
        }
        if scopes.is_in_round_brackets() || !matches!(token, "{" | "}" | ";") {
            return self.head.push(token);
        }
        let is_friend = self.head.contains(&"friend");
        let is_free = is_friend || scopes.is_at_namespace_scope();
        if let Some(function) = is_free.then(|| spelling(&self.head, scopes)).flatten() {
            match token {
                "{" if scopes.is_in_template() => self.injected.insert(function.signature),
                "{" => self.defined.insert(function),
                ";" => self.declared.insert(function),
                _ => false,
            };
        }
        self.head.clear();
    }

    pub fn functions(&self) -> Functions {
        let awaited = self.declared.difference(&self.defined).map(|it| it.signature.clone());
        Functions { injected: self.injected.clone(), awaited: awaited.collect() }
    }
}

pub fn is_name(token: &str) -> bool {
    let is_letter = |letter: char| letter.is_alphabetic() || matches!(letter, '_' | '$');
    token.starts_with(|first: char| is_letter(first) || !first.is_ascii()) && !token.ends_with('"')
}

/// The signature of a function that is both injected and awaited, in any of the layers.
pub fn stateful_friend<'a>(layers: impl Iterator<Item = &'a Functions> + Clone) -> Option<&'a str> {
    let mut injected = layers.clone().flat_map(|functions| &functions.injected);
    let found = injected.find(|it| layers.clone().any(|functions| functions.awaited.contains(*it)));
    found.map(String::as_str)
}

/// The function's name.
pub fn name_in(signature: &str) -> String {
    signature.split(' ').next().unwrap_or_default().to_owned()
}

/// Whether the function's definition shows in a type or a constant.
pub fn shows_when_compiling(signature: &str) -> bool {
    signature.split(' ').skip(1).any(|word| word != "template")
}

/// The signature is the function's name, and then those of the [`SHARED_WORDS`] that it has.
fn spelling(head: &[&str], scopes: &ScopeTracker<'_>) -> Option<Spelling> {
    if head.ends_with(&["=", "default"]) || head.ends_with(&["=", "delete"]) {
        return None;
    }
    let (start, end) = name_range(head)?;
    let mut signature = head[start..end].concat();
    // With a result after its parameters, `auto` deduces nothing.
    let states_result = head[end..].windows(3).any(|it| it[..2] == ["-", ">"] && it[2] != "auto");
    let has = |word: &&&str| head[..start].contains(word) && !(**word == "auto" && states_result);
    for word in SHARED_WORDS.iter().filter(has) {
        signature.extend([" ", word]);
    }
    Some(Spelling { namespace: scopes.namespace(), signature, parameters: head[end..].join(" ") })
}

fn can_name_function(token: &str) -> bool {
    is_name(token) && !NOT_FUNCTIONS.contains(&token)
}

fn name_range(head: &[&str]) -> Option<(usize, usize)> {
    if let Some(start) = head.iter().position(|token| *token == "operator") {
        let length = head.get(start + 2..)?.iter().position(|token| *token == "(")?;
        return Some((start, start + 2 + length));
    }
    let mut rounds = 0;
    let mut angles = 0;
    for (at, pair) in head.windows(2).enumerate() {
        match pair {
            ["(", _] => rounds += 1,
            [")", _] => rounds -= 1,
            ["<", _] if rounds == 0 => angles += 1,
            [">", _] if rounds == 0 => angles -= 1,
            [name, "("] if rounds == 0 && angles <= 0 && can_name_function(name) => {
                return Some((at, at + 1));
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stateful(header: &str) -> Option<String> {
        let mut tracker = FunctionTracker::default();
        let mut scopes = ScopeTracker::default();
        for token in crate::util::lex::tokens(header) {
            tracker.follow_declaration(token.text, &scopes);
            scopes.step(token.text);
        }
        stateful_friend([&tracker.functions()].into_iter()).map(name_in)
    }

    #[test]
    fn a_friend_has_state_only_if_it_is_declared_apart_from_its_template() {
        let writer = "template <int N> struct W { friend auto f(Flag<N>) { return N; } };";
        let flag = "template <int N> struct Flag { friend auto f(Flag); };";
        assert_eq!(stateful(&format!("{flag} {writer}")).as_deref(), Some("f"));
        assert_eq!(
            stateful(&format!("namespace n {{ auto f(Flag<1>); {writer} }}")).as_deref(),
            Some("f")
        );
        let spelled_apart = "struct X { friend auto f(X) -> int; }; template <int> struct W { friend int f(X) {} };";
        assert_eq!(stateful(spelled_apart).as_deref(), Some("f"));
        assert_eq!(stateful(writer), None);
        assert_eq!(stateful(&format!("auto f(int); auto f(int) {{}} {writer}")), None);
        assert_eq!(stateful(&format!("struct S {{ auto f(int); }}; {writer}")), None);
        assert_eq!(stateful("int f(S); struct S { friend int f(S) { return 1; } };"), None);
        let operator =
            "auto operator-(T); template <int> struct W { friend auto operator-(T) {} };";
        assert_eq!(stateful(operator).as_deref(), Some("operator-"));
    }
}
