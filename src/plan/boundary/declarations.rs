//! Reads the declarations of preprocessed C++, as far as they can matter to other code: the name,
//! the namespace, and the kind. What it cannot read is of the kind [`Kind::Unknown`].

use std::collections::HashSet;

use super::cursor::{CLASS_KEYS, Cursor, Name, Tokens};
use crate::plan::layer::Author;

/// Preprocessed text, with the author of each token.
#[derive(Default)]
pub struct Code<'a> {
    pub tokens: Vec<&'a str>,
    pub authors: Vec<Author>,
}

#[derive(Clone, Default)]
pub struct Declaration<'a> {
    /// The path of its namespace, such as `::a::b`, without inline namespaces.
    pub scope: String,
    pub author: Author,
    pub name: Name<'a>,
    pub kind: Kind<'a>,
    /// Its `template <...>` heads, or the word `template` of an explicit instantiation.
    pub template: Tokens<'a>,
    /// Whether, as a redeclaration, it could tell the compiler more than where the entity is.
    pub adds_meaning: bool,
    pub is_friend: bool,
    pub statement: Tokens<'a>,
}

#[derive(Clone, Copy, Default)]
pub enum Kind<'a> {
    Namespace {
        is_inline: bool,
    },
    /// An enum is one too. A class that is only declared has no body.
    Class {
        body: Option<Tokens<'a>>,
    },
    Alias,
    /// `using a::b;`
    Using,
    Function {
        parameters: Tokens<'a>,
    },
    Variable,
    #[default]
    Unknown,
}

/// What a path calls an unnamed namespace.
pub const UNNAMED: &str = "(unnamed)";

/// Words before a name that say nothing of its type.
const SPECIFIERS: &[&str] = &[
    "*",
    "&",
    "...",
    "extern",
    "mutable",
    "register",
    "signed",
    "typename",
    "virtual",
    "volatile",
    "_Complex",
    "__complex__",
    "_Nonnull",
    "_Nullable",
    "__extension__",
    "__restrict",
    "__restrict__",
];

/// Those that let the compiler use a definition, or that change how the entity is reached.
const MEANINGFUL_SPECIFIERS: &[&str] = &[
    "consteval",
    "constexpr",
    "constinit",
    "inline",
    "static",
    "thread_local",
    "__inline",
    "__inline__",
    "__thread",
];

const TYPE_WORDS: &[&str] = &[
    "auto", "bool", "char", "char8_t", "char16_t", "char32_t", "concept", "double", "float", "int",
    "long", "short", "signed", "unsigned", "void", "wchar_t", "__int128",
];

/// Words that make a type of what follows them in brackets.
const TYPE_OPERATORS: &[&str] =
    &["decltype", "typeof", "__decltype", "__typeof", "__typeof__", "_Atomic", "_BitInt"];

/// `is_inline` says whether the code below has made the namespace with this path an inline one.
pub fn read<'a>(code: &'a Code<'a>, is_inline: &dyn Fn(&str) -> bool) -> Vec<Declaration<'a>> {
    let mut declarations = Vec::new();
    let mut inline_here = HashSet::new();
    // For each open brace, the namespace in it and whether it has C's linkage.
    let mut open: Vec<(String, bool)> = Vec::new();
    let mut cursor = Cursor::new(&code.tokens);
    while !cursor.rest.is_empty() {
        let (mut scope, is_c) = open.last().cloned().unwrap_or_default();
        let author = match code.authors[code.tokens.len() - cursor.rest.len()] {
            // A library's C declarations have no templates, and neither has the C library.
            Author::Library if is_c => Author::Toolchain,
            author => author,
        };
        if cursor.take("}") {
            open.pop();
        } else if let ["extern", linkage @ ("\"C\"" | "\"C++\""), "{", ..] = cursor.rest {
            open.push((scope, *linkage == "\"C\""));
            cursor.advance(3);
        } else if let Some(namespaces) = namespace_head(&mut cursor) {
            for (word, is_marked) in namespaces {
                let path = format!("{scope}::{word}");
                let is_inline = is_marked || inline_here.contains(&path) || is_inline(&path);
                let name = Name { parts: vec![word], ..Name::default() };
                let kind = Kind::Namespace { is_inline };
                declarations.push(Declaration {
                    scope: scope.clone(),
                    author,
                    name,
                    kind,
                    ..Default::default()
                });
                if is_inline { _ = inline_here.insert(path) } else { scope = path }
            }
            open.push((scope, is_c));
        } else {
            let base = Declaration { scope, author, ..Declaration::default() };
            declarations.extend(base.read_statement(cursor.statement()));
        }
    }
    declarations
}

/// Takes the head and brace of a namespace. Returns each name in it, and whether that is inline.
fn namespace_head<'a>(cursor: &mut Cursor<'a>) -> Option<Vec<(&'a str, bool)>> {
    let mut ahead = *cursor;
    let mut is_inline = ahead.take("inline");
    ahead.take("namespace").then_some(())?;
    let mut names = Vec::new();
    loop {
        ahead.attributes();
        match ahead.peek() {
            "{" => break,
            "=" | ";" | "" => return None,
            "::" => is_inline = false,
            "inline" => is_inline = true,
            word => names.push((word, is_inline)),
        }
        ahead.advance(1);
    }
    *cursor = Cursor::new(&ahead.rest[1..]);
    Some(if names.is_empty() { vec![(UNNAMED, is_inline)] } else { names })
}

impl<'a> Declaration<'a> {
    /// What a statement declares, in this one's scope.
    pub fn read_statement(&self, statement: Tokens<'a>) -> Vec<Self> {
        let base =
            Self { scope: self.scope.clone(), author: self.author, statement, ..Self::default() };
        let mut reader = StatementReader {
            cursor: Cursor::new(statement),
            base,
            found: Vec::new(),
            is_typedef: false,
        };
        if reader.read().is_none() {
            reader.found.push(reader.base);
        }
        reader.found
    }

    /// The declarations in its body, if it is a class.
    pub fn members(&self) -> impl Iterator<Item = Self> {
        let body = match self.kind {
            Kind::Class { body: Some(body) } if !self.statement.starts_with(&["enum"]) => body,
            _ => &[],
        };
        Cursor::new(body).members().flat_map(|statement| self.read_statement(statement))
    }

    pub fn path(&self) -> String {
        format!("{}::{}", self.scope, self.name.last())
    }

    pub fn is_template(&self) -> bool {
        !self.template.is_empty()
    }

    /// Whether it makes the compiler emit an instantiation that nothing may use.
    pub fn instantiates(&self) -> bool {
        self.template == ["template"] && self.statement[0] != "extern"
    }
}

struct StatementReader<'a> {
    cursor: Cursor<'a>,
    /// What all that the statement declares has in common.
    base: Declaration<'a>,
    found: Vec<Declaration<'a>>,
    is_typedef: bool,
}

impl<'a> StatementReader<'a> {
    fn read(&mut self) -> Option<()> {
        let cursor = &mut self.cursor;
        if let ["extern", "\"C\"" | "\"C++\"", ..] = cursor.rest {
            cursor.advance(2);
        }
        cursor.take("__extension__");
        self.base.template = cursor.template_heads()?;
        if let ["extern", "template", ..] | ["template", ..] = cursor.rest {
            cursor.take("extern");
            self.base.template = &cursor.rest[..1];
            cursor.advance(1);
        }
        match cursor.rest {
            [";" | "static_assert" | "_Static_assert" | "namespace", ..]
            | ["using", "namespace" | "enum", ..] => Some(()),
            ["asm" | "__asm" | "__asm__", ..] => Some(()),
            ["using", ..] => self.read_using(),
            _ => self.read_declarators(),
        }
    }

    fn read_using(&mut self) -> Option<()> {
        self.cursor.advance(1);
        self.cursor.take("typename");
        let name = self.cursor.name()?;
        let kind = if name.is_qualified() { Kind::Using } else { Kind::Alias };
        self.add(Name { parts: vec![name.last()], ..Name::default() }, kind);
        // An alias may define a class, and a list may name more.
        let is_whole = !self.cursor.rest.contains(&"{")
            || !self.cursor.rest.iter().any(|it| CLASS_KEYS.contains(it));
        (is_whole && self.cursor.peek() != ",").then_some(())
    }

    fn read_declarators(&mut self) -> Option<()> {
        let mut has_type = false;
        let mut is_constant = false;
        loop {
            self.base.adds_meaning |= self.cursor.attributes();
            let word = self.cursor.peek();
            if CLASS_KEYS.contains(&word) {
                self.read_class()?;
                has_type = true;
            } else if matches!(word, ";" | "") {
                return has_type.then_some(());
            } else if word == "(" && has_type {
                // The name is inside brackets, as in `int (*f)()`. Those that close them are skipped later.
                self.cursor.advance(1);
            } else if TYPE_OPERATORS.contains(&word) || word == "explicit" {
                self.cursor.advance(1);
                if self.cursor.peek() == "(" {
                    self.cursor.skip();
                }
                has_type |= word != "explicit";
            } else if self.take_specifier() {
                has_type |= TYPE_WORDS.contains(&word);
                is_constant |= word == "const";
            } else {
                let name = self.cursor.name()?;
                if self.cursor.peek() == "*" || (!has_type && !self.starts_special_function(&name))
                {
                    has_type = true;
                } else if !self.read_declarator(name, is_constant) {
                    return Some(());
                }
            }
        }
    }

    fn take_specifier(&mut self) -> bool {
        let word = self.cursor.peek();
        let is_meaningful = MEANINGFUL_SPECIFIERS.contains(&word) || word == "auto";
        self.base.adds_meaning |= is_meaningful;
        self.base.is_friend |= word == "friend";
        self.is_typedef |= word == "typedef";
        let is_specifier = is_meaningful
            || matches!(word, "friend" | "typedef" | "const")
            || SPECIFIERS.contains(&word)
            || TYPE_WORDS.contains(&word);
        is_specifier && self.cursor.take(word)
    }

    /// Whether a name with no type before it is that of a constructor, a destructor, a conversion or
    /// a deduction guide. Otherwise it is the type, and a declarator in brackets may follow.
    fn starts_special_function(&self, name: &Name<'_>) -> bool {
        let mut ahead = self.cursor;
        if ahead.peek() != "(" {
            return false;
        }
        let inside = ahead.skip();
        let holds_declarator =
            matches!(inside, ["*" | "&", ..] | [_, "(", ..]) || matches!(ahead.peek(), "(" | "[");
        name.last() == "operator" || !holds_declarator
    }

    fn read_class(&mut self) -> Option<()> {
        let head = self.cursor.class_head()?;
        let body = head.is_definition.then(|| self.cursor.class_body());
        let mut name = head.name;
        if name.parts.is_empty() && self.is_typedef {
            // Such a class goes by its first alias.
            name.parts
                .extend(Some(self.cursor.peek()).filter(|_| self.cursor.rest.get(1) == Some(&";")));
            self.cursor.advance(name.parts.len());
        }
        if body.is_some() || (self.cursor.peek() == ";" && !self.base.is_friend) {
            self.add(name, Kind::Class { body });
        }
        Some(())
    }

    /// Reads what follows a declared name, and says whether another declarator follows that.
    fn read_declarator(&mut self, name: Name<'a>, is_constant: bool) -> bool {
        self.cursor.attributes();
        while self.cursor.take(")") {}
        let mut kind = Kind::Variable;
        let mut adds_meaning = is_constant || self.cursor.peek() == "[";
        if self.cursor.peek() == "(" {
            let parameters = self.cursor.skip();
            let is_value = |token: &&str| {
                token.starts_with(|it: char| it.is_ascii_digit() || "\"'".contains(it))
            };
            if !parameters.first().is_some_and(is_value) {
                kind = Kind::Function { parameters };
                adds_meaning = parameters.contains(&"=");
            }
        }
        let mut has_initializer_list = false;
        while !matches!(self.cursor.peek(), ";" | "")
            && (has_initializer_list || self.cursor.peek() != ",")
        {
            adds_meaning |= self.cursor.attributes();
            has_initializer_list |=
                matches!(kind, Kind::Function { .. }) && self.cursor.peek() == ":";
            if self.cursor.peek() != "<" || self.cursor.angles().is_none() {
                self.cursor.skip();
            }
        }
        self.add(name, if self.is_typedef { Kind::Alias } else { kind }).adds_meaning |=
            adds_meaning;
        self.cursor.take(",")
    }

    fn add(&mut self, name: Name<'a>, kind: Kind<'a>) -> &mut Declaration<'a> {
        let at = self.found.len();
        self.found.push(Declaration { name, kind, ..self.base.clone() });
        &mut self.found[at]
    }
}
