//! What is odd about a record that the schema accepts: a field that nothing knows, a name that Cosmo
//! cannot spell, or an operator that it does not have.

use serde_json::Value;

use super::conform::{Fault, list};
use crate::syntax::words;
use crate::util::text::clipped;

/// What is doubtful about one field of a node or a record.
pub fn about_field(owner: &Value, field: &str, value: &Value) -> Option<Fault> {
    let no_name = |text: &str| Fault::new(clipped(format!("`{text}` is not a name in Cosmo")));
    let kind = || owner.get("kind").and_then(Value::as_str);
    match (field, value) {
        // A variant's field needs no name.
        ("name", Value::String(text)) if text.is_empty() && kind().is_none() => None,
        ("name" | "field" | "variant" | "alias", Value::String(text)) => {
            (!words::is_name(text)).then(|| no_name(text))
        }
        ("path" | "trait" | "target" | "owner" | "constructor" | "item", Value::Array(_)) => {
            let is_name = if kind().is_none() { words::is_attribute_name } else { words::is_name };
            list(value).iter().filter_map(Value::as_str).find(|it| !is_name(it)).map(no_name)
        }
        ("op", Value::String(op)) => {
            let kind = kind()?;
            let is_known = match kind {
                "unary" => op == words::TRY || words::PREFIXES.contains(&op.as_str()),
                "assign" => words::ASSIGNING.contains(&op.as_str()),
                _ => words::precedence(op).is_some(),
            };
            (!is_known).then(|| {
                Fault::new(clipped(format!("`{op}` is not among Cosmo's {kind} operators")))
            })
        }
        _ => None,
    }
}
