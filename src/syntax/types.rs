//! Types, paths and patterns.

use serde_json::Value;

use super::Parsed;
use super::cursor::{Parser, in_slot, is_hole};

impl Parser<'_> {
    pub fn type_(&mut self) -> Parsed {
        self.nested(|parser| {
            let start = parser.at;
            if parser.take("&") {
                let node = record!("kind": "ref", "mutable": parser.take("mut"), "target": parser.type_()?);
                return Ok(parser.placed(start, node));
            }
            if !parser.is_at_hole() && !super::words::is_name(parser.token()) {
                return parser.expected("a type");
            }
            let base = match parser.path()?.as_mut_slice() {
                [only] if is_hole(only) => in_slot(only.take(), "type"),
                path => parser.placed(start, record!("kind": "named", "path": path.to_vec())),
            };
            if parser.take("[") { parser.applied(start, base) } else { Ok(base) }
        })
    }

    /// The arguments of `base`, after their `[`.
    pub fn applied(&mut self, start: usize, base: Value) -> Parsed {
        let args = self.list("]", Self::type_)?;
        Ok(self.placed(start, record!("kind": "applied", "base": base, "args": args)))
    }

    /// Names with `.` or `::` between them.
    pub fn path(&mut self) -> Parsed<Vec<Value>> {
        let mut path = vec![in_slot(self.name()?, "path")];
        while self.take(".") || self.take("::") {
            path.push(in_slot(self.name()?, "path"));
        }
        Ok(path)
    }

    /// Empty unless a `[` follows. A parameter is its name, or a record if it has a type or a bound.
    pub fn type_parameters(&mut self) -> Parsed<Option<Vec<Value>>> {
        if !self.take("[") {
            return Ok(None);
        }
        let parameter = |parser: &mut Self| {
            let name = parser.name()?;
            let more = record!("type": parser.after(":", Self::type_)?, "bound": parser.after("<:", Self::type_)?);
            let has_more = more.as_object().is_some_and(|more| !more.is_empty());
            Ok(if is_hole(&name) {
                merged(in_slot(name, "typeParameter"), more)
            } else if has_more {
                merged(record!("name": name), more)
            } else {
                name
            })
        };
        self.list("]", parameter).map(Some)
    }

    pub fn pattern(&mut self) -> Parsed {
        self.nested(|parser| {
            let start = parser.at;
            let node = parser.bare_pattern()?;
            Ok(parser.placed(start, node))
        })
    }

    fn bare_pattern(&mut self) -> Parsed {
        if self.take("_") {
            return Ok(record!("kind": "wildcard"));
        }
        if self.take("(") {
            self.expect(")")?;
            return Ok(record!("kind": "unit"));
        }
        if self.take("-") {
            let start = self.at;
            return match self.literal()? {
                Some(number) if number["kind"] == "int" || number["kind"] == "float" => {
                    let digits = number["value"].as_str().unwrap_or_default();
                    Ok(record!("kind": number["kind"].clone(), "value": format!("-{digits}")))
                }
                _ => Self::fail(start, "only a number can follow `-` in a pattern"),
            };
        }
        if let Some(literal) = self.literal()? {
            return Ok(literal);
        }
        if !self.is_at_hole() && !super::words::is_name(self.token()) {
            return self.expected("a pattern");
        }
        let mut constructor = self.constructor()?;
        Ok(if self.take("(") {
            record!("kind": "variant", "constructor": constructor, "args": self.list(")", Self::pattern)?)
        } else if is_hole(&constructor) {
            in_slot(constructor, "pattern")
        } else if constructor["kind"] == "name" {
            record!("kind": "binding", "name": constructor["path"][0].take())
        } else {
            record!("kind": "variant", "constructor": constructor, "args": Vec::<Value>::new())
        })
    }
}

/// The type that an expression such as `a.B` or `Vec[T]` spells.
pub fn as_type(mut expression: Value) -> Option<Value> {
    if is_hole(&expression) {
        return Some(in_slot(expression, "type"));
    }
    let extended = |outer: Value, name: Value| {
        let mut path = as_path(outer)?;
        path.push(name);
        Some(Value::from(path))
    };
    let path = match expression["kind"].as_str()? {
        "typeConstructor" => return Some(expression["type"].take()),
        "name" => expression["path"].take(),
        "select" => extended(as_type(expression["receiver"].take())?, expression["field"].take())?,
        "variantConstructor" => extended(expression["owner"].take(), expression["variant"].take())?,
        _ => return None,
    };
    Some(record!("kind": "named", "path": path, "span": expression["span"].take()))
}

/// The path of a type that has no arguments.
pub fn as_path(mut type_: Value) -> Option<Vec<Value>> {
    if is_hole(&type_) {
        return Some(vec![in_slot(type_, "path")]);
    }
    type_.get_mut("path")?.as_array_mut().map(std::mem::take)
}

/// One record with the fields of both.
pub fn merged(mut first: Value, mut second: Value) -> Value {
    if let (Some(first), Some(second)) = (first.as_object_mut(), second.as_object_mut()) {
        first.append(second);
    }
    first
}
