//! Follows where in C++ a token stands: in which namespace, in a template, or in a function's body.
//!
//! It goes by brackets alone. Callers take more care outside a body, so in doubt it says outside.

#[derive(Default)]
pub struct ScopeTracker<'a> {
    /// The last two tokens, oldest first.
    pub recent: [&'a str; 2],
    braces: Vec<Brace>,
    /// The enclosing namespaces, outermost first. An unnamed one is empty.
    namespaces: Vec<&'a str>,
    /// How deep it is in round brackets, and in square ones.
    rounds: u32,
    squares: u32,
    head: Head<'a>,
}

/// What the declaration has had so far.
#[derive(Default)]
struct Head<'a> {
    /// How deep it is in a template's parameters.
    angles: u32,
    is_template: bool,
    is_linkage: bool,
    has_parameters: bool,
    may_be_data: bool,
    /// The names after `namespace`, if it has had that word.
    namespace: Option<Vec<&'a str>>,
}

#[derive(Clone, Copy)]
struct Brace {
    is_body: bool,
    is_in_template: bool,
    is_namespace_scope: bool,
    /// How many namespaces were open before it.
    namespaces: usize,
    /// How deep in a template's parameters it was opened.
    angles: u32,
}

/// The body of a `constexpr` function can give a variable its value, so it counts as data.
const DATA_WORDS: &[&str] =
    &["=", "constexpr", "consteval", "struct", "class", "union", "namespace"];

impl<'a> ScopeTracker<'a> {
    pub fn step(&mut self, token: &'a str) {
        match token {
            "{" => self.open_brace(),
            "}" => self.close_brace(),
            ";" => self.end_statement(),
            _ => self.continue_head(token),
        }
        self.recent = [self.recent[1], token];
    }

    pub fn is_in_body(&self) -> bool {
        self.braces.last().is_some_and(|brace| brace.is_body)
    }

    pub fn is_in_template(&self) -> bool {
        self.braces.last().is_some_and(|brace| brace.is_in_template)
    }

    pub fn is_at_namespace_scope(&self) -> bool {
        self.braces.last().is_none_or(|brace| brace.is_namespace_scope)
    }

    pub fn is_in_template_parameters(&self) -> bool {
        self.head.angles > 0
    }

    pub fn is_in_round_brackets(&self) -> bool {
        self.rounds > 0
    }

    pub fn namespace(&self) -> String {
        self.namespaces.join("::")
    }

    pub fn outermost_namespace(&self) -> Option<&str> {
        self.namespaces.first().copied()
    }

    fn continue_head(&mut self, token: &'a str) {
        let head = &mut self.head;
        let is_in_parameters = head.angles > 0;
        let is_outermost = self.rounds == 0 && self.squares == 0;
        match token {
            "(" => {
                self.rounds += 1;
                head.has_parameters |= !is_in_parameters;
            }
            ")" => self.rounds = self.rounds.saturating_sub(1),
            "[" => self.squares += 1,
            "]" => self.squares = self.squares.saturating_sub(1),
            "<" if self.rounds == 0 && (is_in_parameters || self.recent[1] == "template") => {
                head.angles += 1;
                head.is_template = true;
            }
            ">" if self.rounds == 0 && is_in_parameters => head.angles -= 1,
            "namespace" => head.namespace = Some(Vec::new()),
            "\"C\"" | "\"C++\"" => head.is_linkage = self.recent[1] == "extern",
            ":" | "inline" | "__attribute__" => {}
            name => {
                head.is_linkage = false;
                if let Some(names) = head.namespace.as_mut().filter(|_| is_outermost) {
                    names.push(name);
                }
            }
        }
        head.may_be_data |= !is_in_parameters && DATA_WORDS.contains(&token);
    }

    fn open_brace(&mut self) {
        let head = std::mem::take(&mut self.head);
        let opens_body = head.has_parameters && !head.may_be_data && self.rounds == 0;
        self.braces.push(Brace {
            is_body: opens_body || self.is_in_body(),
            is_in_template: head.is_template || self.is_in_template(),
            is_namespace_scope: head.namespace.is_some() || head.is_linkage,
            namespaces: self.namespaces.len(),
            angles: head.angles,
        });
        match head.namespace {
            Some(names) if names.is_empty() => self.namespaces.push(""),
            Some(names) => self.namespaces.extend(names),
            None => {}
        }
    }

    fn close_brace(&mut self) {
        let Some(brace) = self.braces.pop() else { return };
        self.namespaces.truncate(brace.namespaces);
        self.head = Head { angles: brace.angles, is_template: brace.angles > 0, ..Head::default() };
    }

    /// A comparison among a template's parameters puts their count off only until here.
    fn end_statement(&mut self) {
        self.head = Head::default();
        if let Some(brace) = self.braces.last_mut() {
            brace.angles = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ScopeTracker;

    fn after(start: &str) -> ScopeTracker<'_> {
        let mut scopes = ScopeTracker::default();
        crate::util::lex::tokens(start).for_each(|token| scopes.step(token.text));
        scopes
    }

    #[test]
    fn tells_a_body_from_data() {
        for (start, is_body) in [
            ("template <class T = int> T f() const { if (a) { b = {", true),
            ("struct S { S() {} int f() {", true),
            ("constexpr auto f() {", false),
            ("struct alignas(8) S {", false),
            ("void f() {} const S s({", false),
        ] {
            assert_eq!(after(start).is_in_body(), is_body, "{start}");
        }
    }
}
