//! The fields that any declaration may have.
//!
//! They are kept beside a node's kind, because a new field in a released variant would break the
//! programs that match on it. On the wire they are ordinary fields of the node.

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Attribute, Declaration};

/// Those that a declaration's own kind has are there, and not here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Modifiers {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doc: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<Attribute>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub visibility: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub type_parameters: Vec<Value>,
    /// A class's `type` members.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<Declaration>,
}

const FIELDS: &[&str] = &["doc", "attributes", "visibility", "typeParameters", "aliases"];

pub(super) fn beside_kind<'de, D: Deserializer<'de>>(node: D) -> Result<Box<Modifiers>, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Given {
        kind: Option<Value>,
        doc: Option<Value>,
        attributes: Option<Value>,
        visibility: Option<Value>,
        type_parameters: Option<Value>,
        aliases: Option<Value>,
    }

    let Given { kind, doc, mut attributes, visibility, mut type_parameters, aliases } =
        Given::deserialize(node)?;
    match kind.as_ref().and_then(Value::as_str) {
        Some("class") => (attributes, type_parameters) = (None, None),
        Some("alias") => type_parameters = None,
        Some("impl" | "value" | "trait" | "import" | "cppImport" | "include") => {}
        // A function's record has them all, and so has a kind that is unknown.
        _ => return Ok(Box::default()),
    }
    let fields = FIELDS.iter().zip([doc, attributes, visibility, type_parameters, aliases]);
    let fields = fields.filter_map(|(name, value)| Some((name.to_string(), value?)));
    serde_json::from_value(Value::Object(fields.collect())).map_err(serde::de::Error::custom)
}

pub(super) fn only_for_declarations(node: &mut Schema) {
    let mut kinds =
        node.get("anyOf").or(node.get("oneOf")).and_then(Value::as_array).into_iter().flatten();
    let is_declaration = kinds.any(|kind| kind["properties"]["kind"]["const"] == "impl");
    if let Some(properties) = node.get_mut("properties").and_then(Value::as_object_mut) {
        properties.retain(|name, _| is_declaration || !FIELDS.contains(&name.as_str()));
    }
}
