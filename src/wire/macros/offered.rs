//! What a macro's input offers its output to repeat: texts, attributes, and nodes of unknown kinds.
//!
//! An input can be large, so it is never made a tree. It is read once, and only a fingerprint of
//! each of these is kept.

use std::collections::HashSet;
use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::conform::is_known_kind;

/// Each list is sorted.
#[derive(Default)]
pub struct Offered {
    hasher: RandomState,
    texts: Vec<u64>,
    field_names: HashSet<u64>,
    attributes: Vec<u64>,
    unknown_nodes: Vec<u64>,
}

/// Reads one value into its fingerprint, which does not depend on the order of an object's fields.
struct Fingerprinter<'a> {
    offered: &'a mut Offered,
    /// The name of the field that the value is in, if that matters.
    field: NotableField,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum NotableField {
    Kind,
    Attributes,
    Other,
}

struct Fingerprint {
    hash: u64,
    is_unknown_kind: bool,
}

impl Offered {
    pub fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut offered = Self::default();
        offered.add(input)?;
        Ok(offered)
    }

    pub fn add<'de, D: Deserializer<'de>>(&mut self, more: D) -> Result<(), D::Error> {
        Fingerprinter { offered: self, field: NotableField::Other }.deserialize(more)?;
        for list in [&mut self.texts, &mut self.attributes, &mut self.unknown_nodes] {
            list.sort_unstable();
        }
        Ok(())
    }

    pub fn has_text(&self, text: &str) -> bool {
        self.texts.binary_search(&self.hasher.hash_one(("text", text))).is_ok()
    }

    pub fn has_field_named(&self, name: &str) -> bool {
        self.field_names.contains(&self.hasher.hash_one(name))
    }

    pub fn has_attribute(&self, attribute: &Value) -> bool {
        self.has(&self.attributes, attribute)
    }

    pub fn has_unknown_node(&self, node: &Value) -> bool {
        self.has(&self.unknown_nodes, node)
    }

    fn has(&self, list: &[u64], value: &Value) -> bool {
        let offered = &mut Self { hasher: self.hasher.clone(), ..Self::default() };
        let found = Fingerprinter { offered, field: NotableField::Other }.deserialize(value);
        found.is_ok_and(|found| list.binary_search(&found.hash).is_ok())
    }
}

impl Fingerprinter<'_> {
    fn of(&self, value: impl Hash) -> Fingerprint {
        Fingerprint { hash: self.offered.hasher.hash_one(value), is_unknown_kind: false }
    }

    fn within(&mut self, field: NotableField) -> Fingerprinter<'_> {
        Fingerprinter { offered: self.offered, field }
    }
}

impl<'de> DeserializeSeed<'de> for Fingerprinter<'_> {
    type Value = Fingerprint;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<Fingerprint, D::Error> {
        value.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Fingerprinter<'_> {
    type Value = Fingerprint;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<Fingerprint, E> {
        Ok(self.of("null"))
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Fingerprint, E> {
        Ok(self.of(("bool", value)))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Fingerprint, E> {
        Ok(self.of(("integer", i128::from(value))))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Fingerprint, E> {
        Ok(self.of(("integer", i128::from(value))))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Fingerprint, E> {
        Ok(self.of(("real", value.to_bits())))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Fingerprint, E> {
        let hash = self.of(("text", text)).hash;
        self.offered.texts.push(hash);
        let is_unknown_kind = self.field == NotableField::Kind && !is_known_kind(text);
        Ok(Fingerprint { hash, is_unknown_kind })
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Fingerprint, A::Error> {
        let mut list = self.of("list");
        while let Some(item) = items.next_element_seed(self.within(NotableField::Other))? {
            if self.field == NotableField::Attributes {
                self.offered.attributes.push(item.hash);
            }
            list = self.of((list.hash, item.hash));
        }
        Ok(list)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Fingerprint, A::Error> {
        let mut members = Vec::new();
        let mut is_unknown_node = false;
        while let Some(name) = fields.next_key::<String>()? {
            let field = match name.as_str() {
                "kind" => NotableField::Kind,
                "attributes" => NotableField::Attributes,
                _ => NotableField::Other,
            };
            let value = fields.next_value_seed(self.within(field))?;
            is_unknown_node |= value.is_unknown_kind;
            let name = self.of(name).hash;
            self.offered.field_names.insert(name);
            members.push((name, value.hash));
        }
        // Of two fields with one name, the last counts.
        members.reverse();
        members.sort_by_key(|(name, _)| *name);
        members.dedup_by_key(|(name, _)| *name);
        let object = self.of(("object", members));
        if is_unknown_node {
            self.offered.unknown_nodes.push(object.hash);
        }
        Ok(object)
    }
}
