//! Steps through C++ tokens by brackets, names and statements. It knows no meanings.

use crate::plan::friends::is_name;

pub type Tokens<'a> = &'a [&'a str];

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: Tokens<'a>,
}

/// A name with its qualifiers. A leading `::` is an empty part, and every operator is `operator`.
#[derive(Clone, Debug, Default)]
pub struct Name<'a> {
    pub parts: Vec<&'a str>,
    /// The template arguments of each part that has any, with that part's position.
    pub arguments: Vec<(usize, Tokens<'a>)>,
}

/// The start of a class or an enum, up to its base classes or its body.
pub struct ClassHead<'a> {
    pub name: Name<'a>,
    pub is_definition: bool,
}

pub const CLASS_KEYS: &[&str] = &["struct", "class", "union", "enum"];

const ATTRIBUTE_WORDS: &[&str] =
    &["__attribute__", "__attribute", "__declspec", "alignas", "asm", "__asm", "__asm__"];

impl<'a> Name<'a> {
    pub fn last(&self) -> &'a str {
        self.parts.last().copied().unwrap_or_default()
    }

    pub fn is_qualified(&self) -> bool {
        self.parts.len() > 1
    }
}

impl<'a> Cursor<'a> {
    pub fn new(rest: Tokens<'a>) -> Self {
        Self { rest }
    }

    /// Empty at the end.
    pub fn peek(&self) -> &'a str {
        self.rest.first().copied().unwrap_or_default()
    }

    pub fn advance(&mut self, count: usize) {
        self.rest = self.rest.get(count..).unwrap_or_default();
    }

    pub fn take(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        self.advance(usize::from(is_next));
        is_next
    }

    /// Takes a token, or a whole group in brackets. Returns what is inside the brackets.
    pub fn skip(&mut self) -> Tokens<'a> {
        let start = self.rest;
        let mut depth = 0;
        for (at, token) in start.iter().enumerate() {
            match *token {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
            if depth <= 0 {
                self.advance(at + 1);
                return start.get(1..at).unwrap_or_default();
            }
        }
        self.rest = &[];
        self.rest
    }

    /// Takes template arguments or parameters. `None`, and no move, if the `<` is never closed.
    pub fn angles(&mut self) -> Option<Tokens<'a>> {
        let mut ahead = *self;
        let mut depth = 0;
        let mut previous = "template";
        loop {
            match ahead.peek() {
                "" | ";" | ")" | "]" | "}" => return None,
                "<" if is_name(previous) && previous != "operator" => depth += 1,
                ">" if previous != "operator" => depth -= 1,
                _ => {}
            }
            previous = ahead.peek();
            ahead.skip();
            if depth == 0 {
                let inside = self.rest.get(1..self.rest.len() - ahead.rest.len() - 1)?;
                *self = ahead;
                return Some(inside);
            }
        }
    }

    /// Says whether there were any. An assembly label counts as one.
    pub fn attributes(&mut self) -> bool {
        let before = self.rest.len();
        loop {
            match self.rest {
                [word, "(", ..] if ATTRIBUTE_WORDS.contains(word) => self.advance(1),
                ["[", "[", ..] => {}
                _ => return self.rest.len() < before,
            }
            self.skip();
        }
    }

    pub fn name(&mut self) -> Option<Name<'a>> {
        let mut name = Name::default();
        if self.take("::") {
            name.parts.push("");
        }
        loop {
            self.take("template");
            self.take("~");
            let word = Some(self.peek()).filter(|word| is_name(word))?;
            self.advance(1);
            name.parts.push(word);
            if word == "operator" {
                self.skip_operator();
                return Some(name);
            }
            if self.peek() == "<" {
                name.arguments.push((name.parts.len() - 1, self.angles()?));
            }
            // A pointer to a member has `::*`.
            if !self.take("::") || self.peek() == "*" {
                return Some(name);
            }
        }
    }

    /// Takes each `template <...>` with its constraint, and returns them all.
    pub fn template_heads(&mut self) -> Option<Tokens<'a>> {
        let start = self.rest;
        while matches!(self.rest, ["template", "<", ..]) {
            self.advance(1);
            self.angles()?;
            if self.take("requires") {
                self.skip_constraint()?;
            }
        }
        Some(&start[..start.len() - self.rest.len()])
    }

    /// The cursor must be at one of the [`CLASS_KEYS`].
    pub fn class_head(&mut self) -> Option<ClassHead<'a>> {
        self.advance(1);
        let _is_scoped_enum = self.take("class") || self.take("struct");
        self.attributes();
        let name = if matches!(self.peek(), "{" | ":") { Name::default() } else { self.name()? };
        self.take("final");
        Some(ClassHead { name, is_definition: matches!(self.peek(), "{" | ":") })
    }

    /// Takes a class's bases and body, and returns the body.
    pub fn class_body(&mut self) -> Tokens<'a> {
        while !matches!(self.peek(), "{" | ";" | "") {
            if self.peek() != "<" || self.angles().is_none() {
                self.skip();
            }
        }
        if self.peek() == "{" { self.skip() } else { &[] }
    }

    /// Takes one declaration, with its body or its semicolon.
    pub fn statement(&mut self) -> Tokens<'a> {
        let start = self.rest;
        self.template_heads();
        let mut needs_semicolon = false;
        loop {
            let before = &start[..start.len() - self.rest.len()];
            match self.peek() {
                "" => break,
                "}" if !before.is_empty() => break,
                ";" => break self.advance(1),
                "{" => {
                    self.skip();
                    if !needs_semicolon && !ends_with_requires(before) && self.starts_statement() {
                        break;
                    }
                    continue;
                }
                "=" => needs_semicolon |= !before.iter().rev().take(3).any(|it| *it == "operator"),
                key if CLASS_KEYS.contains(&key) => {
                    needs_semicolon |= self.clone().class_head().is_some_and(|it| it.is_definition);
                }
                _ => {}
            }
            self.skip();
        }
        &start[..start.len() - self.rest.len()]
    }

    /// The declarations in a class's body.
    pub fn members(mut self) -> impl Iterator<Item = Tokens<'a>> {
        std::iter::from_fn(move || {
            while matches!(self.rest, ["public" | "protected" | "private", ":", ..]) {
                self.advance(2);
            }
            (!self.rest.is_empty()).then(|| self.statement())
        })
    }

    /// The items of a list, such as a function's parameters.
    pub fn items(mut self) -> Vec<Tokens<'a>> {
        let mut items = Vec::new();
        while !self.rest.is_empty() {
            let start = self.rest;
            while !matches!(self.peek(), "," | "") {
                if self.peek() != "<" || self.angles().is_none() {
                    self.skip();
                }
            }
            items.push(&start[..start.len() - self.rest.len()]);
            self.advance(1);
        }
        items
    }

    /// Moves on to the operator's parameters.
    fn skip_operator(&mut self) {
        self.skip();
        while !matches!(self.peek(), "(" | ";" | "") {
            self.skip();
        }
    }

    fn skip_constraint(&mut self) -> Option<()> {
        loop {
            if self.take("requires") {
                if self.peek() == "(" {
                    self.skip();
                }
                self.skip();
            } else if self.peek() == "("
                || (self.name()?.last().starts_with("__") && self.peek() == "(")
            {
                self.skip();
            }
            if !matches!(self.rest, ["&", "&", ..] | ["|", "|", ..]) {
                return Some(());
            }
            self.advance(2);
        }
    }

    fn starts_statement(&self) -> bool {
        match self.rest {
            ["catch", ..] => false,
            [] | ["}" | "::" | "~", ..] | ["[", "[", ..] => true,
            [word, ..] => is_name(word),
        }
    }
}

/// Whether a brace after these tokens opens a `requires` expression, and so no function's body.
fn ends_with_requires(mut before: Tokens<'_>) -> bool {
    if before.last() != Some(&")") {
        return before.last() == Some(&"requires");
    }
    let mut depth = 0;
    while let Some((last, rest)) = before.split_last() {
        depth += i32::from(*last == ")") - i32::from(*last == "(");
        before = rest;
        if depth == 0 {
            break;
        }
    }
    matches!(before, [.., "requires" | "&" | "|", "requires"])
}
