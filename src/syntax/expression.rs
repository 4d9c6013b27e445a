//! Expressions and statements.
//!
//! As in Cosmo, a line break ends nothing: an expression goes on for as long as it can.

use serde_json::Value;

use super::Parsed;
use super::cursor::{Parser, in_slot, is_hole, optional};
use super::types::as_type;
use super::words::{self, ASSIGNING, LOOSEST_BINARY, PREFIXES, Precedence, TRY};

/// What can follow a `return` that has no value.
const AFTER_STATEMENT: &[&str] = &["", ";", ",", ")", "]", "}", "else", "case"];

/// These have no value for a semicolon to discard.
const VALUELESS_KINDS: &[&str] =
    &["local", "localAlias", "assign", "loop", "for", "return", "break", "continue"];

impl Parser<'_> {
    pub fn term(&mut self) -> Parsed {
        self.nested(|parser| match parser.control()? {
            Some(node) => Ok(node),
            None => parser.assignment(),
        })
    }

    /// The arguments of a call or an attribute, after their `(`.
    pub fn arguments(&mut self) -> Parsed<Vec<Value>> {
        self.list(")", |parser| {
            let start = parser.at;
            let name = parser.label(&["=", ":"]);
            let value = parser.term()?;
            if name.is_none() && is_hole(&value) {
                return Ok(in_slot(value, "argument"));
            }
            Ok(parser.placed(start, record!("name": name, "value": value)))
        })
    }

    /// `val name: Type = init`, as a node of this kind.
    pub fn variable(&mut self, kind: &str) -> Parsed {
        Ok(record!(
            "kind": kind,
            "mutable": self.next_token() == "var",
            "name": self.name()?,
            "type": self.after(":", Self::type_)?,
            "init": self.after("=", Self::term)?,
        ))
    }

    /// A name or a hole, with any `.name`, `::name` and `[Type]` after it.
    pub fn constructor(&mut self) -> Parsed {
        let start = self.at;
        let mut node = self.name_or_hole()?;
        while [".", "::", "["].contains(&self.token()) {
            node = self.suffixed(start, node)?;
        }
        Ok(node)
    }

    /// `None` unless a keyword starts a statement here.
    fn control(&mut self) -> Parsed<Option<Value>> {
        let start = self.at;
        let node = match self.token() {
            "val" | "var" => self.variable("local")?,
            "break" | "continue" => record!("kind": self.next_token()),
            "type" | "if" | "while" | "loop" | "for" | "return" => self.after_keyword()?,
            _ => return Ok(None),
        };
        Ok(Some(self.placed(start, node)))
    }

    fn after_keyword(&mut self) -> Parsed {
        Ok(match self.next_token() {
            "type" => {
                let name = self.name()?;
                self.expect("=")?;
                record!("kind": "localAlias", "name": name, "value": self.term()?)
            }
            "if" => record!(
                "kind": "if",
                "condition": self.parenthesized()?,
                "then": self.branch()?,
                "else": self.after("else", Self::branch)?,
            ),
            "while" => {
                record!("kind": "loop", "condition": self.parenthesized()?, "body": self.branch()?)
            }
            "loop" => record!("kind": "loop", "body": self.branch()?),
            "for" => {
                self.expect("(")?;
                let name = self.name()?;
                self.expect("in")?;
                let iterable = self.term()?;
                self.expect(")")?;
                record!("kind": "for", "name": name, "iterable": iterable, "body": self.branch()?)
            }
            _ if AFTER_STATEMENT.contains(&self.token()) => record!("kind": "return"),
            _ => record!("kind": "return", "value": optional(self.term()?)),
        })
    }

    fn parenthesized(&mut self) -> Parsed {
        self.expect("(")?;
        let node = self.term()?;
        self.expect(")")?;
        Ok(node)
    }

    /// Cosmo wants a block here. A tree may have anything, and so may its text.
    fn branch(&mut self) -> Parsed {
        if self.token() == "{" { self.nested(Self::block) } else { self.term() }
    }

    fn assignment(&mut self) -> Parsed {
        let start = self.at;
        let mut node = self.matched()?;
        while ASSIGNING.contains(&self.token()) {
            self.deepen()?;
            let op = self.next_token();
            let value = self.nested(Self::matched)?;
            node = self
                .placed(start, record!("kind": "assign", "op": op, "target": node, "value": value));
        }
        Ok(node)
    }

    fn matched(&mut self) -> Parsed {
        let start = self.at;
        let mut node = self.binary(LOOSEST_BINARY)?;
        while self.take("match") {
            self.deepen()?;
            let arms = self.arms()?;
            node = self.placed(start, record!("kind": "match", "subject": node, "arms": arms));
        }
        Ok(node)
    }

    fn arms(&mut self) -> Parsed<Vec<Value>> {
        self.expect("{")?;
        let mut arms = Vec::new();
        while !self.take("}") {
            let start = self.at;
            if self.is_at_hole() {
                arms.push(self.hole("arm")?);
            } else if self.take("case") {
                let arm =
                    record!("pattern": self.pattern()?, "body": self.after("=>", Self::term)?);
                arms.push(self.placed(start, arm));
            } else {
                return self.expected("`case` or `}`");
            }
            self.skip_semicolons();
        }
        Ok(arms)
    }

    /// Takes operators that bind at least as tightly as `loosest`.
    fn binary(&mut self, loosest: Precedence) -> Parsed {
        let start = self.at;
        let mut node = self.unary()?;
        loop {
            if self.rest().starts_with("&&") || self.rest().starts_with("||") {
                return Self::fail(self.at, "Cosmo spells `&&` and `||` as `and` and `or`");
            }
            let op = if self.token() == "not" { "not in" } else { self.token() };
            let Some(precedence) = words::precedence(op).filter(|it| *it >= loosest) else {
                return Ok(node);
            };
            op.split(' ').try_for_each(|word| self.expect(word))?;
            self.deepen()?;
            let right = self.nested(|parser| parser.binary(precedence + 1))?;
            node = self
                .placed(start, record!("kind": "binary", "op": op, "left": node, "right": right));
        }
    }

    fn unary(&mut self) -> Parsed {
        let start = self.at;
        if PREFIXES.contains(&self.token()) {
            let node = record!("kind": "unary", "op": self.next_token(), "operand": self.nested(Self::unary)?);
            return Ok(self.placed(start, node));
        }
        if let Some(node) = self.control()? {
            return Ok(node);
        }
        let mut node = self.primary()?;
        while [".", "::", "[", "(", "{", TRY].contains(&self.token()) || self.is_at_template() {
            node = self.suffixed(start, node)?;
        }
        Ok(node)
    }

    /// A template's quote follows its tag at once.
    fn is_at_template(&self) -> bool {
        self.token() == "\"" && self.at == self.end
    }

    fn suffixed(&mut self, start: usize, node: Value) -> Parsed {
        self.deepen()?;
        let no_type = || Self::fail(start, "only the name of a type can come before `::` or `[`");
        let node = match self.token() {
            "{" => record!("kind": "blockCall", "callee": node, "block": self.nested(Self::block)?),
            "\"" => {
                let Some(tag) = as_type(node).and_then(super::types::as_path) else {
                    return Self::fail(self.at, "only a name can come before a template");
                };
                record!("kind": "template", "tag": tag, "parts": self.template_parts()?)
            }
            _ => match self.next_token() {
                "." => record!("kind": "select", "receiver": node, "field": self.name()?),
                "(" => record!("kind": "call", "callee": node, "args": self.arguments()?),
                "::" => {
                    let owner = as_type(node).map_or_else(no_type, Ok)?;
                    record!("kind": "variantConstructor", "owner": owner, "variant": self.name()?)
                }
                "[" => {
                    let base = as_type(node).map_or_else(no_type, Ok)?;
                    record!("kind": "typeConstructor", "type": self.applied(start, base)?)
                }
                op => record!("kind": "unary", "op": op, "operand": node),
            },
        };
        Ok(self.placed(start, node))
    }

    fn primary(&mut self) -> Parsed {
        let start = self.at;
        if let Some(literal) = self.literal()? {
            return Ok(literal);
        }
        if self.token() == "{" {
            return self.block();
        }
        if self.take("(") {
            if self.take(")") {
                return Ok(self.placed(start, record!("kind": "unit")));
            }
            let node = self.term()?;
            self.expect(")")?;
            return Ok(node);
        }
        if self.is_at_hole() || words::is_name(self.token()) {
            return self.name_or_hole();
        }
        if self.is_at_declaration() {
            return self.expected("an expression, and no declaration");
        }
        self.expected("an expression")
    }

    fn name_or_hole(&mut self) -> Parsed {
        if self.is_at_hole() {
            return self.hole("expr");
        }
        let start = self.at;
        let node = record!("kind": "name", "path": vec![self.name()?]);
        Ok(self.placed(start, node))
    }

    fn block(&mut self) -> Parsed {
        let start = self.at;
        self.expect("{")?;
        self.skip_semicolons();
        let mut statements = Vec::new();
        while !self.take("}") {
            if self.is_at_end() {
                return self.expected("`}`");
            }
            let statement_start = self.at;
            let statement = self.term()?;
            if !is_hole(&statement) {
                self.expect_separator()?;
            }
            let has_semicolon = self.token() == ";";
            self.skip_semicolons();
            let is_one_of = |kinds: &[&str]| kinds.iter().any(|kind| statement["kind"] == *kind);
            let is_discarded = if self.keeps_semicolons() {
                has_semicolon && !is_one_of(&["local", "localAlias"])
            } else {
                // Only the last statement's semicolon changes what a block means.
                has_semicolon && self.token() == "}" && !is_one_of(VALUELESS_KINDS)
            };
            statements.push(if !is_discarded {
                in_slot(statement, "statement")
            } else if is_hole(&statement) {
                in_slot(statement, "discarded")
            } else {
                self.placed(statement_start, record!("kind": "statement", "value": statement))
            });
        }
        Ok(self.placed(start, record!("kind": "block", "statements": statements)))
    }
}
