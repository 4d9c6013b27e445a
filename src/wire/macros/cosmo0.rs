//! The forms in which Cosmo's compilers have spans and functions, where those differ from ours.

use serde_json::{Map, Value, json};

use crate::syntax::{self, Dialect, Nonterminal};
use crate::wire::{Code, Diagnostic, Span};

/// Reads `{file, line, column}`, cosmo0's `{fileName, start: {line, column}, end}`, or cosmoc's
/// `{start, end}`, which are offsets. Every field that it had is kept.
pub fn span(mut given: Map<String, Value>) -> Span {
    let mut number = |own: &str, end: &str, theirs: &str| {
        let number = given.remove(own).or_else(|| given.get(end)?.get(theirs).cloned());
        u32::try_from(number?.as_u64()?).ok()
    };
    let line = number("line", "start", "line").unwrap_or(0);
    let column = number("column", "start", "column").unwrap_or(0);
    let end_line = number("endLine", "end", "line");
    let end_column = number("endColumn", "end", "column");
    let file = given.remove("file").or_else(|| given.get("fileName").cloned());
    let file = file.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
    Span { file, line, column, end_line, end_column, extra: given }
}

/// Gives each function of a declaration, a target or a trait the records of its parameters, where
/// it has only their types and a `receiver`.
pub fn spell_out_functions(owner: &mut Value) {
    spell_out(owner);
    for list in ["methods", "functions", "requirements"] {
        owner.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().for_each(spell_out);
    }
}

fn spell_out(function: &mut Value) {
    let Some(function) = function.as_object_mut() else { return };
    let receiver = function.get("receiver").and_then(Value::as_str).map(own_parameter);
    if receiver.is_some() {
        function.remove("receiver");
        function.entry("params").or_insert(json!([]));
    }
    let Some(params) = function.get_mut("params").and_then(Value::as_array_mut) else { return };
    let texts = params.iter_mut().filter(|it| it.is_string());
    for (at, type_) in texts.enumerate() {
        *type_ = match type_.take() {
            text if text == "self" => json!({"name": text}),
            text => json!({"name": format!("arg{at}"), "type": text}),
        };
    }
    if params.first().is_none_or(|first| first["name"] != "self") {
        params.splice(..0, receiver);
    }
}

fn own_parameter(receiver: &str) -> Value {
    let mut type_ = json!({"kind": "named", "path": ["Self"]});
    if receiver.starts_with('&') {
        type_ = json!({"kind": "ref", "mutable": receiver.starts_with("&mut "), "target": type_});
    }
    json!({"name": "self", "type": type_})
}

/// A type as a tree, whether it is one already, a text or a path.
pub fn type_tree(type_: &Value) -> Option<Value> {
    match type_ {
        Value::String(text) => syntax::parse(text, Nonterminal::Type, Dialect::Plain, |it| it).ok(),
        Value::Array(_) => Some(json!({"kind": "named", "path": type_})),
        Value::Object(_) => Some(type_.clone()),
        _ => None,
    }
}

/// An error that names a form which the compiler refuses, and what to write instead.
pub fn refusal(form: impl std::fmt::Display, remedy: &str, place: &Value) -> Diagnostic {
    let error = Code::RefusedByCompiler.error(format!("cosmo0 refuses {form}; {remedy}"));
    error.at(place.as_object().cloned().map(span))
}

/// A node's span, or else that of what is around it.
pub fn place_of<'a>(node: &'a Value, around: &'a Value) -> &'a Value {
    node.get("span").filter(|span| span.is_object()).unwrap_or(around)
}
