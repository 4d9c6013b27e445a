//! Reads JSON within stated limits, with errors that name the place.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, value};
use serde_json::Value;

use crate::util::stack::on_large_stack;
use crate::util::text::without_bom;

/// The most bytes that one request may hold.
pub const MAX_REQUEST_BYTES: usize = 64 << 20;

/// The most elements in any list of a request.
pub const MAX_LIST: usize = 4096;

/// The deepest nesting of arrays and objects in a macro record.
pub const MAX_DEPTH: usize = 1024;

/// Parses a record. serde_json stops at 128 levels, far more than any request has.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // serde would take a list as the record's fields in order.
    if without_bom(text).trim_start().starts_with('[') {
        return Err("expected an object, but found a list".to_owned());
    }
    let mut reader = serde_json::Deserializer::from_str(without_bom(text));
    let record = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let cause = suggest(&error.inner().to_string());
        match error.path().to_string().as_str() {
            "." | "?" => cause,
            path => format!("{path}: {cause}"),
        }
    })?;
    reader.end().map_err(|error| error.to_string())?;
    Ok(record)
}

/// A reader for a text that [`with_stack_for`] has measured.
pub fn deep_reader(text: &str) -> serde_json::Deserializer<serde_json::de::StrRead<'_>> {
    let mut reader = serde_json::Deserializer::from_str(without_bom(text));
    reader.disable_recursion_limit();
    reader
}

/// Parses a tree of up to [`MAX_DEPTH`] levels, and gives it to `then` on a stack that can hold it.
pub fn with_tree<T: Send>(text: &str, then: impl FnOnce(Value) -> T + Send) -> Result<T, String> {
    with_stack_for(text, || {
        let mut reader = deep_reader(text);
        let tree = Value::deserialize(&mut reader).and_then(|tree| reader.end().map(|()| tree));
        tree.map(then).map_err(|error| error.to_string())
    })?
}

/// Checks a text against the limits, and does `work` on a stack that can hold its nesting.
pub fn with_stack_for<T: Send>(text: &str, work: impl FnOnce() -> T + Send) -> Result<T, String> {
    if measure(text)? <= 64 {
        return Ok(work());
    }
    on_large_stack(work)
}

/// Rewrites serde's "unknown field `x`, expected one of ..." to name only the nearest known field.
pub fn suggest(message: &str) -> String {
    let parts = message.split_once("unknown field `").and_then(|(before, rest)| {
        let (name, known) = rest.split_once("`, expected ")?;
        let nearest = nearest(name, known.split('`').skip(1).step_by(2))?;
        Some((before, name, nearest, known.rsplit('`').next()?))
    });
    match parts {
        Some((before, name, nearest, place)) => {
            format!("{before}unknown field `{name}`{place}; the nearest known one is `{nearest}`")
        }
        None => message.to_owned(),
    }
}

pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(100).collect::<String>().to_lowercase();
    let likeness = |known: &str| strsim::jaro_winkler(&name, &known.to_lowercase());
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// Reads a field for which `null` and `""` mean "not given".
pub fn given<'de, D, T>(reader: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(given_option(reader)?.unwrap_or_default())
}

/// [`given`], for a field that keeps the difference.
pub fn given_option<'de, D, T>(reader: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    reader.deserialize_any(Given(PhantomData))
}

struct Given<T>(PhantomData<T>);

macro_rules! forward_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, scalar: $type) -> Result<Self::Value, E> {
            T::deserialize(scalar.into_deserializer()).map(Some)
        }
    )*};
}

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Given<T> {
    type Value = Option<T>;

    forward_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        (!text.is_empty()).then(|| T::deserialize(text.into_deserializer())).transpose()
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        T::deserialize(Bounded { items, left: MAX_LIST }).map(Some)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        T::deserialize(value::MapAccessDeserializer::new(fields)).map(Some)
    }
}

/// Stops reading a list at the limit, before it can take much more memory than its text.
struct Bounded<A> {
    items: A,
    left: usize,
}

impl<'de, A: de::SeqAccess<'de>> Deserializer<'de> for Bounded<A> {
    type Error = A::Error;

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }

    fn deserialize_any<V: de::Visitor<'de>>(self, visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_seq(self)
    }

    /// serde would take the list as the record's fields in order.
    fn deserialize_struct<V: de::Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        Err(de::Error::invalid_type(de::Unexpected::Seq, &visitor))
    }
}

impl<'de, A: de::SeqAccess<'de>> de::SeqAccess<'de> for Bounded<A> {
    type Error = A::Error;

    fn next_element_seed<S: de::DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        let item = self.items.next_element_seed(seed)?;
        let left = self.left.checked_sub(usize::from(item.is_some()));
        self.left = left.ok_or_else(|| {
            de::Error::custom(format!("the list passes the limit of {MAX_LIST} elements"))
        })?;
        Ok(item)
    }
}

/// Implements `Deserialize` for an enum of a string or a record. Unlike `#[serde(untagged)]`, it
/// keeps the record's own error.
macro_rules! text_or_record {
    ($type:ty, $text:path, $record:path) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
                struct Either;
                impl<'de> serde::de::Visitor<'de> for Either {
                    type Value = $type;
                    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                        out.write_str("a string or an object")
                    }
                    fn visit_str<E>(self, text: &str) -> Result<$type, E> {
                        Ok($text(text.to_owned()))
                    }
                    fn visit_map<A>(self, fields: A) -> Result<$type, A::Error>
                    where
                        A: serde::de::MapAccess<'de>,
                    {
                        let fields = serde::de::value::MapAccessDeserializer::new(fields);
                        serde::Deserialize::deserialize(fields).map($record)
                    }
                }
                reader.deserialize_any(Either)
            }
        }
    };
}
pub(crate) use text_or_record;

/// The most arrays, objects and list items in a macro record. Each costs far more memory as a tree
/// than as text.
const MAX_VALUES: usize = 4_000_000;

/// Measures nesting without recursion, and refuses what is past the limits.
fn measure(text: &str) -> Result<usize, String> {
    let mut depth = 0usize;
    let mut deepest = 0;
    let mut values = 0;
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => {
                while let Some((_, byte)) = bytes.next().filter(|(_, byte)| *byte != b'"') {
                    if byte == b'\\' {
                        bytes.next();
                    }
                }
            }
            b'[' | b'{' => (depth, values) = (depth + 1, values + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
        deepest = deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(format!("nesting passes the limit of {MAX_DEPTH} levels at byte {at}"));
        }
        if values > MAX_VALUES {
            return Err(format!("the record passes the limit of {MAX_VALUES} values at byte {at}"));
        }
    }
    Ok(deepest)
}
