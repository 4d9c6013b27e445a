//! What a provider asks of the compiler that called it, and what the compiler answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::macros;

/// A question about Cosmo code. Its node is kept as JSON, exactly as the provider gave it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum HostQuery {
    /// The type of an expression, where the macro was called.
    TypeOf(#[schemars(with = "macros::Expr")] Value),
    /// The declaration of a type.
    DeclarationOf(#[schemars(with = "macros::Type")] Value),
}

/// A compiler's answer to a [`HostQuery`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum HostAnswer {
    /// For `typeOf`.
    Type(#[schemars(with = "macros::Type")] Value),
    /// For `declarationOf`.
    Target(#[schemars(with = "macros::Target")] Value),
    /// Why there is none. The provider gets it as a `cosmo::Error`.
    Error(String),
}

/// A query that the compiler has answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct HostFact {
    /// As `hostQueries` had it.
    pub query: HostQuery,
    /// Its answer.
    pub answer: HostAnswer,
}

impl HostFact {
    /// A query with its answer.
    pub fn new(query: HostQuery, answer: HostAnswer) -> Self {
        Self { query, answer }
    }

    /// What the answer should have been, if it does not suit the query.
    pub(crate) fn misfit(&self) -> Option<&'static str> {
        match (&self.query, &self.answer) {
            (_, HostAnswer::Error(_))
            | (HostQuery::TypeOf(_), HostAnswer::Type(Value::String(_) | Value::Object(_)))
            | (HostQuery::DeclarationOf(_), HostAnswer::Target(Value::Object(_))) => None,
            (HostQuery::TypeOf(_), _) => Some("a `type`, as text or as a node"),
            (HostQuery::DeclarationOf(_), _) => Some("a `target` record"),
        }
    }
}
