//! Random trees of every kind that the parser makes, written from the manual's tables.

use serde_json::{Value, json};

use crate::syntax::Nonterminal;
use crate::syntax::types::merged;
use crate::syntax::words::{ASSIGNING, PREFIXES, binary_operators};

pub struct Generator {
    random: fastrand::Rng,
    /// How many more nodes may have children.
    fuel: usize,
}

type Maker = fn(&mut Generator) -> Value;

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), fuel: 0 }
    }

    pub fn one_of_each(&mut self) -> [(Nonterminal, Value); 4] {
        let makers: [(Nonterminal, Maker); 4] = [
            (Nonterminal::Expr, Self::expression),
            (Nonterminal::Type, Self::type_),
            (Nonterminal::Pattern, Self::pattern),
            (Nonterminal::Decl, Self::declaration),
        ];
        makers.map(|(form, make)| {
            self.fuel = self.random.usize(1..30);
            (form, make(self))
        })
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    /// One of `count` choices, or of the first `leaves` once the fuel is spent.
    fn choose(&mut self, leaves: usize, count: usize) -> usize {
        self.fuel = self.fuel.saturating_sub(1);
        self.random.usize(..if self.fuel == 0 { leaves } else { count })
    }

    fn maybe(&mut self, make: Maker) -> Value {
        if self.random.bool() { make(self) } else { Value::Null }
    }

    fn list(&mut self, make: Maker) -> Vec<Value> {
        (0..self.random.usize(..4)).map(|_| make(self)).collect()
    }

    fn some(&mut self, make: Maker) -> Option<Vec<Value>> {
        Some(self.list(make)).filter(|list| !list.is_empty() && self.random.bool())
    }

    fn name(&mut self) -> Value {
        self.pick(&["a", "c", "e1", "order", "android", "_x", "from", "iffy", "to_return", "Type"])
            .into()
    }

    fn path(&mut self) -> Value {
        (0..self.random.usize(1..3)).map(|_| self.name()).collect()
    }

    fn literal(&mut self) -> Value {
        let text =
            self.pick(&["", "a", "\"", "\\", "\\n", "$0 ${x}", "é\n\0\u{9f}", "// /*", "\"\"\""]);
        match self.random.usize(..5) {
            0 => {
                json!({"kind": "int", "value": self.pick(&["0", "7", "340282366920938463463374607431768211456"])})
            }
            1 => json!({"kind": "float", "value": self.pick(&["1.5", "2.", "1e9", "0.1E-7"])}),
            2 => json!({"kind": "bool", "value": self.random.bool()}),
            3 => json!({"kind": "unit"}),
            _ => json!({"kind": self.pick(&["string", "ascii", "rune"]), "value": text}),
        }
    }

    fn expression(&mut self) -> Value {
        let any = Self::expression;
        match self.choose(3, 24) {
            0 => self.literal(),
            1 => record!("kind": "name", "path": [self.name()]),
            2 => record!("kind": self.pick(&["break", "continue", "return"])),
            3 => record!("kind": "select", "receiver": any(self), "field": self.name()),
            4 => record!("kind": "call", "callee": any(self), "args": self.list(Self::argument)),
            5 => record!("kind": "blockCall", "callee": any(self), "block": self.block()),
            6 => {
                record!("kind": "unary", "op": self.pick(&[PREFIXES, &["?"]].concat()), "operand": any(self))
            }
            7 => {
                record!("kind": "assign", "op": self.pick(ASSIGNING), "target": any(self), "value": any(self))
            }
            8 => record!("kind": "typeConstructor", "type": self.applied()),
            9 => self.variant_constructor(),
            10 => self.variable("local"),
            11 => record!("kind": "localAlias", "name": self.name(), "value": any(self)),
            12 => {
                record!("kind": "if", "condition": any(self), "then": any(self), "else": self.maybe(any))
            }
            13 => record!("kind": "loop", "condition": self.maybe(any), "body": any(self)),
            14 => {
                record!("kind": "for", "name": self.name(), "iterable": any(self), "body": any(self))
            }
            15 => record!("kind": "match", "subject": any(self), "arms": self.list(Self::arm)),
            16 => record!("kind": "return", "value": any(self)),
            17 => {
                record!("kind": "template", "tag": ["sql"], "parts": self.list(Self::template_part))
            }
            18 | 19 => self.block(),
            _ => {
                record!("kind": "binary", "op": self.pick(&binary_operators()), "left": any(self), "right": any(self))
            }
        }
    }

    fn block(&mut self) -> Value {
        let mut statements = self.list(Self::expression);
        if self.random.usize(..4) == 0 {
            statements.push(record!("kind": "statement", "value": self.literal()));
        }
        record!("kind": "block", "statements": statements)
    }

    fn variable(&mut self, kind: &str) -> Value {
        record!("kind": kind, "mutable": self.random.bool(), "name": self.name(), "type": self.maybe(Self::type_), "init": self.maybe(Self::expression))
    }

    fn variant_constructor(&mut self) -> Value {
        let owner = if self.random.bool() { self.named() } else { self.applied() };
        record!("kind": "variantConstructor", "owner": owner, "variant": self.name())
    }

    fn argument(&mut self) -> Value {
        record!("name": self.maybe(Self::name), "value": self.expression())
    }

    fn arm(&mut self) -> Value {
        record!("pattern": self.pattern(), "body": self.maybe(Self::expression))
    }

    fn template_part(&mut self) -> Value {
        let format = self.maybe(|it| it.pick(&[">8.2f", "x"]).into());
        record!("text": self.pick(&["", " a\\\"b ", "$", "// é"]), "hole": self.expression(), "format": format)
    }

    fn named(&mut self) -> Value {
        record!("kind": "named", "path": self.path())
    }

    fn applied(&mut self) -> Value {
        record!("kind": "applied", "base": self.named(), "args": self.list(Self::type_))
    }

    fn type_(&mut self) -> Value {
        match self.choose(1, 3) {
            0 => self.named(),
            1 => self.applied(),
            _ => record!("kind": "ref", "mutable": self.random.bool(), "target": self.type_()),
        }
    }

    fn pattern(&mut self) -> Value {
        let constructor = match self.choose(4, 6) {
            0 => return self.literal(),
            1 => return record!("kind": "wildcard"),
            2 => return record!("kind": "binding", "name": self.name()),
            3 => return record!("kind": "int", "value": "-1"),
            4 => record!("kind": "name", "path": [self.name()]),
            _ => self.variant_constructor(),
        };
        record!("kind": "variant", "constructor": constructor, "args": self.list(Self::pattern))
    }

    fn declaration(&mut self) -> Value {
        let generics = record!("typeParameters": self.some(Self::type_parameter));
        let method = |it: &mut Self| merged(it.function(), record!("kind": "function"));
        let node = match self.random.usize(..9) {
            0 => return merged(method(self), generics),
            1 => return record!("kind": "include", "args": self.list(Self::argument)),
            2 => self.variable("value"),
            3 => record!("kind": "import", "path": self.path(), "item": self.maybe(Self::path)),
            4 => {
                record!("kind": "cppImport", "namespace": self.path(), "alias": self.name(), "header": "c++/map")
            }
            5 => merged(self.alias(), generics),
            6 => merged(
                record!("kind": "trait", "name": self.name(), "methods": self.list(method)),
                generics,
            ),
            7 => merged(
                record!("kind": "impl", "trait": self.path(), "target": self.applied(), "methods": self.list(method)),
                generics,
            ),
            _ => merged(self.class(), generics),
        };
        self.modified(node)
    }

    fn modified(&mut self, node: Value) -> Value {
        let attribute = |it: &mut Self| record!("path": [it.pick(&["skip", "long-name"])], "args": it.list(Self::argument));
        let modifiers = record!(
            "doc": self.maybe(|it| it.pick(&["One.", "Two\n\n  lines."]).into()),
            "attributes": self.some(attribute),
            "visibility": self.maybe(|it| it.pick(&["public", "private"]).into()),
        );
        merged(node, modifiers)
    }

    fn type_parameter(&mut self) -> Value {
        if self.random.bool() {
            self.name()
        } else {
            record!("name": self.name(), "bound": self.type_())
        }
    }

    fn alias(&mut self) -> Value {
        record!("kind": "alias", "name": self.name(), "type": self.maybe(Self::type_))
    }

    fn parameter(&mut self) -> Value {
        if self.random.usize(..4) == 0 {
            let own = record!("kind": "named", "path": ["Self"]);
            return record!("name": "self", "type": record!("kind": "ref", "mutable": self.random.bool(), "target": own));
        }
        record!("name": self.name(), "type": self.maybe(Self::type_), "default": self.maybe(Self::expression))
    }

    fn function(&mut self) -> Value {
        let node = record!("name": self.name(), "params": self.list(Self::parameter), "returnType": self.maybe(Self::type_), "body": self.maybe(Self::expression));
        self.modified(node)
    }

    fn class(&mut self) -> Value {
        let field = |it: &mut Self| {
            let node = record!("mutable": it.random.bool().then_some(true), "name": it.name(), "type": it.type_(), "default": it.maybe(Self::expression));
            it.modified(node)
        };
        let variant = |it: &mut Self| {
            let fields = it.list(|it| record!("name": it.maybe(Self::name), "type": it.type_()));
            let node = record!("name": it.name(), "fields": fields);
            it.modified(node)
        };
        record!(
            "kind": "class",
            "name": self.name(),
            "fields": self.list(field),
            "variants": self.list(variant),
            "functions": self.list(Self::function),
            "aliases": self.some(Self::alias),
        )
    }
}
