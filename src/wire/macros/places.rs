//! Gives generated nodes the place of the argument or field that they were made for, so that a
//! compiler's error in them points there. A node that gets no span has that of the node around it.

use std::collections::HashMap;

use serde_json::Value;

use super::conform::list;

/// The places of the input that a node was made from.
enum Causes {
    None,
    One(Value),
    Several,
}

/// The spans of a derive's fields and variants, by name.
pub struct Members<'a> {
    class: &'a Value,
    fields: HashMap<&'a str, &'a Value>,
    variants: HashMap<&'a str, &'a Value>,
}

impl<'a> Members<'a> {
    pub fn of(target: &'a Value) -> Self {
        let spans = |members: &'a Value| {
            let placed = |it: &'a Value| Some((it["name"].as_str()?, it.get("span")?));
            list(members).iter().filter_map(placed).collect()
        };
        Self {
            class: &target["name"],
            fields: spans(&target["fields"]),
            variants: spans(&target["variants"]),
        }
    }

    pub fn place(&self, generated: &mut Value) {
        self.causes(generated);
    }

    fn causes(&self, node: &mut Value) -> Causes {
        let own = node.get("span").filter(|it| it.is_object()).or(self.named_by(node)).cloned();
        // What fails in one statement or method says nothing of the next.
        let stands_apart = node.get("statements").is_some() || node.get("params").is_some();
        let mut causes = Causes::None;
        match node {
            Value::Array(items) => {
                for item in items {
                    causes = causes.and(self.causes(item));
                }
                return causes;
            }
            Value::Object(fields) => {
                for (_, part) in fields.iter_mut().filter(|(name, _)| *name != "span") {
                    causes = causes.and(self.causes(part));
                }
            }
            _ => return Causes::None,
        }
        match (own, causes) {
            (None, _) if stands_apart => Causes::Several,
            (Some(span), _) | (None, Causes::One(span)) => {
                node["span"] = span.clone();
                Causes::One(span)
            }
            (None, causes) => causes,
        }
    }

    /// The span of the member that `self.field`, `Class.Variant` or `Class::Variant` names.
    fn named_by(&self, node: &Value) -> Option<&'a Value> {
        let (owner, member) = match node.get("kind")?.as_str()? {
            "select" => (&node["receiver"], &node["field"]),
            "variantConstructor" => (&node["owner"], &node["variant"]),
            _ => return None,
        };
        let members = match list(&owner["path"]) {
            [name] if name == "self" => &self.fields,
            [name] if name == self.class || name == "Self" => &self.variants,
            _ => return None,
        };
        members.get(member.as_str()?).copied()
    }
}

impl Causes {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            (Self::One(one), Self::One(other)) if one == other => Self::One(one),
            _ => Self::Several,
        }
    }
}
