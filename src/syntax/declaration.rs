//! Declarations and their members.

use serde_json::Value;

use super::Parsed;
use super::cursor::{Parser, in_slot, is_hole};
use super::types::{as_path, merged};

const STARTS: &[&str] =
    &["@", "pub", "private", "def", "val", "var", "type", "class", "trait", "impl", "import"];

/// A class's members, by the list that each goes in.
#[derive(Default)]
struct Members {
    fields: Vec<Value>,
    variants: Vec<Value>,
    functions: Vec<Value>,
    aliases: Vec<Value>,
}

impl Parser<'_> {
    pub fn is_at_declaration(&self) -> bool {
        STARTS.contains(&self.token())
    }

    pub fn declaration(&mut self) -> Parsed {
        if self.is_at_hole() {
            return self.hole("declaration");
        }
        let start = self.at;
        let modifiers = self.modifiers()?;
        if let Some(include) = self.include(&modifiers) {
            return Ok(self.placed(start, include));
        }
        let start = self.at;
        let node = match self.token() {
            "def" => self.function()?,
            "val" | "var" => self.variable("value")?,
            "type" => self.alias()?,
            "class" => self.class()?,
            "trait" => self.trait_()?,
            "impl" => self.impl_()?,
            "import" => self.import()?,
            _ => return self.expected("a declaration"),
        };
        Ok(self.placed(start, merged(node, modifiers)))
    }

    /// A record of the documentation, attributes and visibility that come first.
    fn modifiers(&mut self) -> Parsed {
        let mut doc = self.doc();
        let mut attributes = Vec::new();
        while self.token() == "@" {
            attributes.push(self.attribute()?);
            doc = doc.or(self.doc());
        }
        let visibility = match self.token() {
            "pub" => Some("public"),
            "private" => Some("private"),
            _ => None,
        };
        if visibility.is_some() {
            self.next_token();
        }
        Ok(record!("doc": doc, "attributes": some(attributes), "visibility": visibility))
    }

    fn attribute(&mut self) -> Parsed {
        let start = self.at;
        self.expect("@")?;
        let mut path = self.path()?;
        while let Some(Value::String(name)) = path.last_mut()
            && self.take("-")
        {
            *name = format!("{name}-{}", self.name()?.as_str().unwrap_or_default());
        }
        if let [only] = &mut path[..]
            && is_hole(only)
            && self.token() != "("
        {
            return Ok(in_slot(only.take(), "attribute"));
        }
        let args = if self.take("(") { self.arguments()? } else { Vec::new() };
        Ok(self.placed(start, record!("path": path, "args": args)))
    }

    /// `@include("a.h");` is a declaration by itself.
    fn include(&self, modifiers: &Value) -> Option<Value> {
        let [attribute] = &modifiers["attributes"].as_array()?[..] else { return None };
        let is_alone = self.token() == ";" || self.is_at_end();
        let is_include = is_alone && attribute["path"] == Value::from(["include"]);
        is_include.then(|| record!("kind": "include", "args": attribute["args"].clone()))
    }

    fn function(&mut self) -> Parsed {
        self.expect("def")?;
        Ok(record!(
            "kind": "function",
            "name": self.name()?,
            "typeParameters": self.type_parameters()?,
            "params": if self.take("(") { self.list(")", Self::parameter)? } else { Vec::new() },
            "returnType": self.after(":", Self::type_)?,
            "body": self.after("=", Self::term)?,
        ))
    }

    fn parameter(&mut self) -> Parsed {
        let start = self.at;
        let own_type = || record!("kind": "named", "path": ["Self"]);
        if self.take("&") {
            let reference =
                record!("kind": "ref", "mutable": self.take("mut"), "target": own_type());
            self.expect("self")?;
            return Ok(self.placed(start, record!("name": "self", "type": reference)));
        }
        if self.take("mut") && self.token() != "self" {
            return self.expected("`self`");
        }
        let name = self.name()?;
        let is_alone = [",", ")"].contains(&self.token());
        if is_alone && is_hole(&name) {
            return Ok(in_slot(name, "parameter"));
        }
        let type_ =
            if is_alone && name == "self" { own_type() } else { self.after(":", Self::type_)? };
        let node = record!("name": name, "type": type_, "default": self.after("=", Self::term)?);
        Ok(self.placed(start, node))
    }

    fn alias(&mut self) -> Parsed {
        self.expect("type")?;
        let head = record!("kind": "alias", "name": self.name()?, "typeParameters": self.type_parameters()?);
        // cosmo0 takes the annotation as the target, if there is no other.
        let annotation = self.after(":", Self::type_)?;
        let target = self.after("=", Self::type_)?;
        Ok(merged(head, record!("type": if target.is_null() { annotation } else { target })))
    }

    fn class(&mut self) -> Parsed {
        self.expect("class")?;
        let head = record!("kind": "class", "name": self.name()?, "typeParameters": self.type_parameters()?);
        let mut members = Members::default();
        self.expect("{")?;
        self.skip_semicolons();
        while !self.take("}") {
            self.member(&mut members)?;
            self.skip_semicolons();
        }
        let Members { fields, variants, functions, aliases } = members;
        Ok(merged(
            head,
            record!("fields": fields, "variants": variants, "functions": functions, "aliases": some(aliases)),
        ))
    }

    fn member(&mut self, members: &mut Members) -> Parsed<()> {
        if self.is_at_hole() {
            // Each list takes those of the hole's nodes that belong in it.
            let hole = self.hole("memberField")?;
            members.variants.push(in_slot(hole.clone(), "memberVariant"));
            members.functions.push(in_slot(hole.clone(), "memberFunction"));
            members.fields.push(hole);
            return Ok(());
        }
        let modifiers = self.modifiers()?;
        let start = self.at;
        let (list, node) = match self.token() {
            "val" | "var" => (&mut members.fields, self.field()?),
            "case" => (&mut members.variants, self.variant()?),
            "def" => (&mut members.functions, without_kind(self.function()?)),
            "type" => (&mut members.aliases, self.alias()?),
            _ => return self.expected("a member or `}`"),
        };
        list.push(self.placed(start, merged(node, modifiers)));
        Ok(())
    }

    fn field(&mut self) -> Parsed {
        let mut variable = self.variable("value")?;
        Ok(record!(
            "name": variable["name"].take(),
            "mutable": (variable["mutable"] == true).then_some(true),
            "type": variable["type"].take(),
            "default": variable["init"].take(),
        ))
    }

    fn variant(&mut self) -> Parsed {
        self.expect("case")?;
        let name = self.name()?;
        let fields = if self.take("(") { self.list(")", Self::variant_field)? } else { Vec::new() };
        Ok(record!("name": name, "fields": fields))
    }

    fn variant_field(&mut self) -> Parsed {
        let modifiers = self.modifiers()?;
        let start = self.at;
        let name = self.label(&[":"]);
        let type_ = self.type_()?;
        if name.is_none() && is_hole(&type_) && modifiers.get("attributes").is_none() {
            return Ok(in_slot(type_, "field"));
        }
        let node = record!("name": name, "type": type_, "default": self.after("=", Self::term)?);
        Ok(self.placed(start, merged(node, modifiers)))
    }

    fn trait_(&mut self) -> Parsed {
        self.expect("trait")?;
        Ok(record!(
            "kind": "trait",
            "name": self.name()?,
            "typeParameters": self.type_parameters()?,
            "methods": self.methods()?,
        ))
    }

    fn impl_(&mut self) -> Parsed {
        self.expect("impl")?;
        let type_parameters = self.type_parameters()?;
        let trait_ = self.reference()?;
        self.expect("for")?;
        Ok(record!(
            "kind": "impl",
            "typeParameters": type_parameters,
            "trait": trait_,
            "target": self.reference()?,
            "methods": self.methods()?,
        ))
    }

    /// A path if it can be one, and else a type.
    fn reference(&mut self) -> Parsed {
        let type_ = self.type_()?;
        Ok(if type_["kind"] == "named" {
            as_path(type_).into()
        } else {
            in_slot(type_, "reference")
        })
    }

    fn methods(&mut self) -> Parsed<Vec<Value>> {
        self.expect("{")?;
        self.skip_semicolons();
        let mut methods = Vec::new();
        while !self.take("}") {
            if self.is_at_hole() {
                methods.push(self.hole("method")?);
            } else {
                let modifiers = self.modifiers()?;
                if self.token() != "def" {
                    return self.expected("`def` or `}`");
                }
                let start = self.at;
                let function = self.function()?;
                methods.push(self.placed(start, merged(function, modifiers)));
            }
            self.skip_semicolons();
        }
        Ok(methods)
    }

    /// `import a::b`, `import c from a::b`, or `import std as cxx from "c++/vector"`.
    fn import(&mut self) -> Parsed {
        self.expect("import")?;
        let first = self.path()?;
        if self.take("as") {
            let alias = self.name()?;
            self.expect("from")?;
            let header = if self.is_at_hole() { self.hole("text")? } else { self.string()?.into() };
            return Ok(
                record!("kind": "cppImport", "namespace": first, "alias": alias, "header": header),
            );
        }
        if self.take("from") {
            return Ok(record!("kind": "import", "item": first, "path": self.path()?));
        }
        Ok(record!("kind": "import", "path": first))
    }
}

fn some(list: Vec<Value>) -> Option<Vec<Value>> {
    Some(list).filter(|list| !list.is_empty())
}

fn without_kind(mut node: Value) -> Value {
    if let Some(fields) = node.as_object_mut() {
        fields.remove("kind");
    }
    node
}
