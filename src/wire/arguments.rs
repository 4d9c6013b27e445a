//! A request's `arguments`, which stay text so that no number loses a digit.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::{Code, Diagnostic};

/// A JSON list, with one element for each parameter of an entry.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Arguments(#[schemars(with = "Vec<serde_json::Value>")] Box<RawValue>);

impl Arguments {
    /// From the text of a list.
    ///
    /// ```
    /// let arguments = cosmo_eval::Arguments::from_json(r#"[1, "a", [2.5]]"#)?;
    /// assert_eq!(arguments.as_json(), r#"[1, "a", [2.5]]"#);
    /// # Ok::<(), cosmo_eval::Diagnostic>(())
    /// ```
    pub fn from_json(list: &str) -> Result<Self, Diagnostic> {
        serde_json::from_str(list)
            .map_err(|why| Code::InvalidRequest.error(format!("arguments: {why}")))
    }

    /// The text of the list.
    pub fn as_json(&self) -> &str {
        self.0.get()
    }

    fn checked<E: Error>(text: Box<RawValue>) -> Result<Self, E> {
        if !text.get().starts_with('[') {
            return Err(E::custom("expected a list, with one element for each parameter"));
        }
        Ok(Self(text))
    }

    /// Reads the request's field, for which `null` and `""` mean "not given".
    pub(super) fn given<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Self>, D::Error> {
        let text = Option::<Box<RawValue>>::deserialize(reader)?;
        text.filter(|text| text.get() != r#""""#).map(Self::checked).transpose()
    }
}

/// The empty list.
impl Default for Arguments {
    fn default() -> Self {
        Self::from_json("[]").expect("it is a list")
    }
}

impl PartialEq for Arguments {
    fn eq(&self, other: &Self) -> bool {
        self.as_json() == other.as_json()
    }
}

impl<'de> Deserialize<'de> for Arguments {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        Self::checked(Box::deserialize(reader)?)
    }
}
