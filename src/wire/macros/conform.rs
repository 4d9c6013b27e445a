//! Checks a JSON tree against the schema of the macro records, and names the path of any fault.
//!
//! Walking the generated schema keeps the types as the one definition. Deserializing them would
//! lose the path inside tagged nodes, and take time quadratic in their depth.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::LazyLock;

use serde_json::Value;

use super::offered::Offered;
use super::{MacroFunctionInput, MacroFunctionOutput, cosmo0, lints};
use crate::wire::json::nearest;

/// Checks a record, which may repeat what the input offers.
pub struct Checker<'a> {
    offered: &'a Offered,
    /// Whether an unknown field is a fault in any record, and not only at the top of an output.
    is_strict: bool,
    /// What it accepts, but warns of.
    lints: RefCell<Vec<Fault>>,
}

/// One mistake is often repeated for every field of a class.
const MAX_LINTS: usize = 8;

/// The steps to the value at fault, innermost first, and what is wrong with it.
pub struct Fault(Vec<String>, String);

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| schemars::schema_for!((MacroFunctionInput, MacroFunctionOutput)).to_value());

static KINDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let definitions = SCHEMA["$defs"].as_object().into_iter().flat_map(|all| all.values());
    definitions.flat_map(choices).filter_map(kind_of).collect()
});

/// The first field of an input that is unknown, missing or of the wrong type.
#[cfg(feature = "cli")]
pub fn fault_of_input(mut input: Value) -> Option<Fault> {
    for owner in ["target", "selectedTrait"] {
        input.get_mut(owner).map(cosmo0::spell_out_functions);
    }
    let offered = Offered::read(&input).ok()?;
    let checker = Checker { is_strict: true, ..Checker::new(&offered) };
    checker.conform(&input, &SCHEMA["$defs"]["MacroFunctionInput"]).err()
}

pub fn is_known_kind(kind: &str) -> bool {
    KINDS.contains(kind)
}

impl<'a> Checker<'a> {
    pub fn new(offered: &'a Offered) -> Self {
        Self { offered, is_strict: false, lints: RefCell::default() }
    }

    /// Returns its lints.
    pub fn check(self, output: &Value) -> Result<Vec<Fault>, Fault> {
        self.conform(output, &SCHEMA["$defs"]["MacroFunctionOutput"])?;
        match list(&output["consumedAttributes"])
            .iter()
            .position(|it| !self.offered.has_attribute(it))
        {
            Some(at) => Err(Fault::new("the input has no such attribute")
                .in_item(at)
                .in_field("consumedAttributes")),
            None => Ok(self.lints.take()),
        }
    }

    /// Adds a step to the path of the fault and the lints that `check` finds.
    fn within(
        &self,
        step: impl Fn() -> String,
        check: impl FnOnce() -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let earlier = self.lints.borrow().len();
        let mut outcome = check();
        for fault in self.lints.borrow_mut()[earlier..].iter_mut().chain(outcome.as_mut().err()) {
            fault.0.push(step());
        }
        outcome
    }

    fn lint(&self, lint: Option<Fault>) {
        let mut lints = self.lints.borrow_mut();
        let is_new =
            |lint: &Fault| lints.len() < MAX_LINTS && lints.iter().all(|it| it.1 != lint.1);
        if let Some(lint) = lint.filter(is_new) {
            lints.push(lint);
        }
    }

    fn conform(&self, value: &Value, schema: &Value) -> Result<(), Fault> {
        let schema = resolved(schema);
        if !has_type(value, schema) {
            return Err(Fault::new(format!(
                "expected {}, but found {}",
                expected(schema).join(" or "),
                type_name(value)
            )));
        }
        let choices = choices(schema);
        match value {
            Value::Object(_) if choices.first().and_then(kind_of).is_some() => {
                self.conform_node(value, schema)
            }
            Value::String(text) if choices.iter().all(|choice| choice.get("const").is_some()) => {
                self.conform_text(text, schema)
            }
            _ if !choices.is_empty() => {
                let choice = choices.iter().find(|choice| has_type(value, choice));
                choice.map_or(Ok(()), |choice| self.conform(value, choice))
            }
            Value::Array(items) if schema.get("items").is_some() => {
                items.iter().enumerate().try_for_each(|(at, item)| {
                    self.within(|| format!("[{at}]"), || self.conform(item, &schema["items"]))
                })
            }
            Value::Object(_) if schema.get("properties").is_some() => {
                self.conform_fields(value, &[schema])
            }
            _ => refuse_typed(value),
        }
    }

    fn conform_node(&self, node: &Value, schema: &Value) -> Result<(), Fault> {
        let kind = node["kind"].as_str().ok_or_else(|| Fault::new("a node needs a `kind`"))?;
        match choices(schema).iter().find(|choice| kind_of(choice) == Some(kind)) {
            // A kind that wraps a record refers to it.
            Some(choice) => self.conform_fields(node, &[choice, resolved(choice), schema]),
            None if kind == "typed" || self.offered.has_unknown_node(node) => refuse_typed(node),
            None if KINDS.contains(kind) => {
                Err(Fault::new(format!("a node of kind `{kind}` cannot stand here")))
            }
            None => Err(Fault::new(format!(
                "`{kind}` is not a kind of node, and the input has no such node"
            ))),
        }
    }

    /// Each of `schemas` describes some of the fields.
    fn conform_fields(&self, value: &Value, schemas: &[&Value]) -> Result<(), Fault> {
        let required = schemas.iter().flat_map(|schema| list(&schema["required"]));
        if let Some(name) =
            required.filter_map(Value::as_str).find(|name| value.get(name).is_none())
        {
            return Err(Fault::new(format!("the field `{name}` is missing")));
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            self.within(|| format!(".{name}"), || self.conform_field(value, name, field, schemas))?;
        }
        Ok(())
    }

    fn conform_field(
        &self,
        owner: &Value,
        name: &str,
        field: &Value,
        schemas: &[&Value],
    ) -> Result<(), Fault> {
        if let Some(schema) = schemas.iter().find_map(|schema| schema["properties"].get(name)) {
            self.lint(lints::about_field(owner, name, field));
            return self.conform(field, schema);
        }
        let unknown = || {
            let known = schemas.iter().filter_map(|schema| schema["properties"].as_object());
            let known = known.flat_map(|all| all.keys()).map(String::as_str);
            let nearest = nearest(name, known).unwrap_or_default();
            Fault::new(format!("unknown field; the nearest known one is `{nearest}`"))
        };
        if self.is_strict || schemas[0]["additionalProperties"] == false {
            return Err(unknown());
        }
        // An impl's methods say that they are functions. What else the input has is the compiler's own.
        if name != "kind" && !self.offered.has_field_named(name) {
            self.lint(Some(unknown()));
        }
        refuse_typed(field)
    }

    fn conform_text(&self, text: &str, schema: &Value) -> Result<(), Fault> {
        let choices = choices(schema);
        let is_digits =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let wanted = match schema["format"].as_str() {
            Some("decimal-integer") if !is_digits(unsigned) => "an integer in decimal".to_owned(),
            Some("decimal-number")
                if !unsigned.starts_with(|it: char| it.is_ascii_digit())
                    || text.parse::<f64>().is_err() =>
            {
                "a number in decimal".to_owned()
            }
            Some("type-text") if !self.offered.has_text(text) => {
                "a type as a tree, or as text that the input has".to_owned()
            }
            _ if !choices.is_empty() && choices.iter().all(|choice| choice["const"] != text) => {
                Vec::from_iter(choices.iter().map(|choice| choice["const"].to_string()))
                    .join(" or ")
            }
            _ => return Ok(()),
        };
        Err(Fault::new(format!(
            "expected {wanted}, but found {:?}",
            text.chars().take(60).collect::<String>()
        )))
    }
}

impl Fault {
    pub fn new(why: impl Into<String>) -> Self {
        Self(Vec::new(), why.into())
    }

    pub fn in_field(mut self, name: &str) -> Self {
        self.0.push(format!(".{name}"));
        self
    }

    pub fn in_item(mut self, at: usize) -> Self {
        self.0.push(format!("[{at}]"));
        self
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "${}: {}", self.0.iter().rev().map(String::as_str).collect::<String>(), self.1)
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A typed node is refused even where the schema says nothing.
fn refuse_typed(value: &Value) -> Result<(), Fault> {
    match value {
        Value::Object(_) if value["kind"] == "typed" => {
            Err(Fault::new("macro records are untyped, but this node is of kind `typed`"))
        }
        Value::Object(fields) => fields
            .iter()
            .try_for_each(|(name, it)| refuse_typed(it).map_err(|fault| fault.in_field(name))),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .try_for_each(|(at, it)| refuse_typed(it).map_err(|fault| fault.in_item(at))),
        _ => Ok(()),
    }
}

fn resolved(schema: &Value) -> &Value {
    let name = schema["$ref"].as_str().and_then(|path| path.strip_prefix("#/$defs/"));
    name.map_or(schema, |name| &SCHEMA["$defs"][name])
}

fn choices(schema: &Value) -> &[Value] {
    schema.get("anyOf").map_or_else(|| list(&schema["oneOf"]), list)
}

fn kind_of(choice: &Value) -> Option<&str> {
    choice["properties"]["kind"]["const"].as_str()
}

fn has_type(value: &Value, schema: &Value) -> bool {
    let schema = resolved(schema);
    let name = type_name(value);
    match (&schema["type"], choices(schema)) {
        (Value::Null, []) => true,
        (Value::Null, choices) => choices.iter().any(|choice| has_type(value, choice)),
        (one_or_many, _) => one_or_many == name || list(one_or_many).iter().any(|one| one == name),
    }
}

fn expected(schema: &Value) -> Vec<&str> {
    let schema = resolved(schema);
    let own = schema["type"]
        .as_str()
        .into_iter()
        .chain(list(&schema["type"]).iter().filter_map(Value::as_str));
    let choices = choices(schema).iter().flat_map(expected);
    let mut names: Vec<_> = own.chain(choices).filter(|name| *name != "null").collect();
    names.dedup();
    names
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
