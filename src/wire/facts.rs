//! Questions about C++ types, values and calls, and their answers.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::json::{given, text_or_record};
use super::{DeclarationList, ExprFacts, TypeShape};

/// An element of `requestedFacts`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(untagged)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "callers build the variants, so none can be boxed")]
pub enum RequestedFact {
    /// The caller's own label. It comes back untouched.
    Label(String),
    /// A question for Clang.
    Query(FactQuery),
}
text_or_record!(RequestedFact, RequestedFact::Label, RequestedFact::Query);

/// A question for Clang. It has exactly one of `type`, `value`, `call`, `lookup`, `members`, `expr`
/// and `shape`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FactQuery {
    /// A type to describe.
    pub r#type: Option<String>,
    /// A constant expression to evaluate.
    pub value: Option<String>,
    /// A function, function template or method to resolve.
    pub call: Option<String>,
    /// The call's argument types. `T&` is an lvalue.
    #[serde(deserialize_with = "given")]
    pub args: Vec<String>,
    /// The type that a method is called on. The default is an lvalue of its class.
    pub receiver: Option<String>,
    /// A name whose declarations to list.
    pub lookup: Option<String>,
    /// A namespace, class or enum whose members to list. `::` is the global scope.
    pub members: Option<String>,
    /// Keeps the members whose names start so.
    pub prefix: Option<String>,
    /// Keeps the members that this file itself declares.
    pub header: Option<String>,
    /// With `header`: also those of the files that it brings in from its own library.
    #[serde(deserialize_with = "given")]
    pub included: bool,
    /// An expression to check.
    pub expr: Option<String>,
    /// The types of the expression's variables. `T&` is an lvalue, and any other an rvalue.
    #[serde(deserialize_with = "given")]
    pub variables: BTreeMap<String, String>,
    /// A type to describe as a tree. It need not be complete.
    pub shape: Option<String>,
}

/// An element of `requestedCppFacts`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[non_exhaustive]
pub enum FactAnswer {
    /// The caller's own label.
    Label(String),
    /// The query has no answer.
    Error(FactError),
    /// The answer to `type`.
    Type(Box<TypeFacts>),
    /// The answer to `call`.
    Call(CallFacts),
    /// The answer to `value`.
    Value(ValueFacts),
    /// The answer to `lookup` or `members`.
    Declarations(DeclarationList),
    /// The answer to `expr`.
    Expr(Box<ExprFacts>),
    /// The answer to `shape`.
    Shape(Box<TypeShape>),
}

/// Why a query has no answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FactError {
    /// Clang's message, with its notes.
    pub error: String,
}

/// A type's layout and traits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TypeFacts {
    /// The type as it was asked for.
    pub r#type: String,
    /// The type with its aliases resolved, as Clang spells it.
    pub canonical: String,
    /// What sort of type it is.
    pub kind: TypeKind,
    /// In bytes. For a reference, the room that it takes as a field.
    pub size: u64,
    /// In bytes.
    pub align: u64,
    /// The size without the tail padding that a derived class may reuse.
    pub data_size: u64,
    /// Its own fields. Members of anonymous unions and structs are listed by name.
    pub fields: Vec<FieldFacts>,
    /// Its direct bases, and all of its virtual ones.
    pub bases: Vec<BaseFacts>,
    /// Its pointers to virtual tables, with those of its bases.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub table_pointers: Vec<BitRange>,
    /// The bits that no field, base or hidden pointer occupies.
    pub padding: Vec<BitRange>,
    /// `triviallyCopyable`, `standardLayout`, `polymorphic`, `passedInRegisters` and others.
    pub traits: BTreeMap<String, bool>,
    /// An enum's constants.
    pub enumerators: Vec<Enumerator>,
    /// The methods that a class declares, apart from templates.
    pub methods: Vec<MethodFacts>,
    /// An array's element, a pointer's or reference's target, or an enum's underlying type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub element: Option<String>,
    /// An array's length.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

/// What sort of type something is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "the names are C++'s own")]
#[non_exhaustive]
pub enum TypeKind {
    Struct,
    Class,
    Union,
    Enum,
    Array,
    Pointer,
    Reference,
    MemberPointer,
    Bool,
    Integer,
    Float,
    #[default]
    Other,
    Void,
    Function,
}

/// Who may name a member.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the names are C++'s own")]
pub enum Access {
    Public,
    Protected,
    Private,
}

/// A field of a class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FieldFacts {
    /// Its name.
    pub name: String,
    /// Its type as declared.
    pub r#type: String,
    /// Its type with aliases resolved.
    pub canonical: String,
    /// From the start of the class.
    pub offset_bits: u64,
    /// A bit-field's width, or the size of the type.
    pub size_bits: u64,
    /// Whether it is a bit-field.
    pub bit_field: bool,
    /// Who may name it.
    pub access: Access,
}

/// A base class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BaseFacts {
    /// The base.
    pub r#type: String,
    /// From the start of a complete object of the class that was asked for.
    pub offset_bits: u64,
    /// Whether it is virtual.
    pub r#virtual: bool,
}

/// A run of bits in an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BitRange {
    /// Where it starts.
    pub offset_bits: u64,
    /// How long it is.
    pub size_bits: u64,
}

/// A constant of an enum.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Enumerator {
    /// Its name.
    pub name: String,
    /// Decimal text, so that 64-bit values survive JavaScript.
    pub value: String,
}

/// A method of a class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MethodFacts {
    /// Its name.
    pub name: String,
    /// Its return type, name, parameters and qualifiers.
    pub signature: String,
    /// Who may name it.
    pub access: Access,
    /// Whether it is virtual.
    pub r#virtual: bool,
    /// Whether it is static.
    pub r#static: bool,
    /// Whether it is deleted.
    pub deleted: bool,
    /// Its mangled name. Constructors and destructors have several, and give none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
}

/// A constant's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ValueFacts {
    /// The expression's type.
    pub r#type: String,
    /// A number in decimal, `true` or `false`, or a string's own characters.
    pub value: String,
}

/// The overload that Clang picks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallFacts {
    /// Its return type, qualified name, parameters and qualifiers.
    pub signature: String,
    /// The type of the call.
    pub return_type: String,
    /// Whether the call cannot throw.
    pub noexcept: bool,
    /// The mangled name to link against.
    pub symbol: String,
    /// The same as the object file spells it, with any prefix of the target.
    #[serde(default)]
    pub object_symbol: String,
}

impl TypeKind {
    pub(crate) fn is_class(self) -> bool {
        matches!(self, Self::Struct | Self::Class | Self::Union)
    }
}
