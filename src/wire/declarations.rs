//! What C++ declares: the answers to `lookup`, `members`, `expr` and `shape`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, Span, TypeKind};

/// The answer to `lookup` or `members`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct DeclarationList {
    /// In source order.
    pub declarations: Vec<CxxDeclaration>,
}

/// A named thing in the context's headers. A field that does not apply to it is absent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CxxDeclaration {
    /// Its own name.
    pub name: String,
    /// With its namespaces and classes, but without inline namespaces.
    pub qualified_name: String,
    /// What it is.
    pub kind: CxxDeclarationKind,
    /// Where its name is.
    pub location: Span,
    /// The context's header that brought it in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    /// Its comment, without the markers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doc: Option<String>,
    /// Present, and true, if it is deprecated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<bool>,
    /// Who may name a member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// Its type; for an alias, what that stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#type: Option<TypeShape>,
    /// A function's return type, name, parameters and qualifiers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// A function's parameters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub params: Option<Vec<CxxParameter>>,
    /// A function's return type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returns: Option<TypeShape>,
    /// Whether a function ends in `...`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variadic: Option<bool>,
    /// Whether a function cannot throw. Absent where Clang works that out only for a call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub noexcept: Option<bool>,
    /// Whether a method is `const`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#const: Option<bool>,
    /// Whether a function or variable is `static`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#static: Option<bool>,
    /// Whether a method is virtual.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#virtual: Option<bool>,
    /// Whether a method is pure virtual.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pure: Option<bool>,
    /// A field's default initializer, as C++.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    /// Whether a constructor or conversion is `explicit`. Absent where that depends on a template.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explicit: Option<bool>,
    /// Whether a function is deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted: Option<bool>,
    /// A template's parameters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template_params: Option<Vec<TemplateParameter>>,
    /// The value of a constant, an enumerator or a constant macro, as text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The mangled name of a function or variable that other objects can link against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// The same as the object file spells it, with any prefix of the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object_symbol: Option<String>,
    /// What follows `#define`, for a macro.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
}

/// What a declaration declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs, reason = "the names are C++'s own")]
#[non_exhaustive]
pub enum CxxDeclarationKind {
    Namespace,
    Struct,
    Class,
    Union,
    Enum,
    Enumerator,
    Function,
    Method,
    Constructor,
    Destructor,
    Conversion,
    Field,
    Variable,
    Alias,
    ClassTemplate,
    FunctionTemplate,
    AliasTemplate,
    VariableTemplate,
    Concept,
    Macro,
}

/// A function's parameter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CxxParameter {
    /// Its name, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its type. An array or a function is the pointer that it stands for.
    pub r#type: TypeShape,
    /// Its default argument, as C++.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
}

/// A template's parameter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TemplateParameter {
    /// Its name, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What it takes.
    pub kind: TemplateParameterKind,
    /// Whether it takes any number of them.
    pub pack: bool,
    /// Its default argument, as C++.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
}

/// What a template's parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the names are C++'s own")]
#[non_exhaustive]
pub enum TemplateParameterKind {
    Type,
    Value,
    Template,
}

/// A type as a tree. A field that does not apply to it is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TypeShape {
    /// With the aliases that it was written with, each by its qualified name.
    pub spelling: String,
    /// With its aliases resolved.
    pub canonical: String,
    /// What sort of type it is.
    pub kind: TypeKind,
    /// Present, and true, if it is `const`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#const: Option<bool>,
    /// Present, and true, if it is `volatile`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volatile: Option<bool>,
    /// Whether a class has a definition, or an array a length.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub complete: Option<bool>,
    /// Whether a reference is `&&`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rvalue: Option<bool>,
    /// An array's element, a pointer's or reference's target, or an enum's underlying type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub element: Option<Box<TypeShape>>,
    /// An array's length.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// The qualified name of the template that a class is made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// Its arguments, without the defaults at their end. One that is no type has the kind `other`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args: Option<Vec<TypeShape>>,
    /// A function's parameters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub params: Option<Vec<TypeShape>>,
    /// A function's return type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returns: Option<Box<TypeShape>>,
    /// Whether a function ends in `...`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variadic: Option<bool>,
    /// A function's calling convention, as its attribute spells it: `cdecl`, `stdcall`, `ms_abi`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub convention: Option<String>,
}

/// The answer to `expr`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ExprFacts {
    /// Its type, which is never a reference.
    pub r#type: TypeShape,
    /// Its value category.
    pub category: ValueCategory,
    /// Whether no part of it can throw.
    pub noexcept: bool,
    /// What its outermost call, operator or constructor uses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub callee: Option<CxxDeclaration>,
}

/// Whether an expression names an object, and whether that may be moved from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the names are C++'s own")]
pub enum ValueCategory {
    Lvalue,
    Xvalue,
    Prvalue,
}

impl CxxDeclaration {
    pub(crate) fn new(name: String, kind: CxxDeclarationKind, location: Span) -> Self {
        Self {
            qualified_name: name.clone(),
            name,
            kind,
            location,
            header: None,
            doc: None,
            deprecated: None,
            access: None,
            r#type: None,
            signature: None,
            params: None,
            returns: None,
            variadic: None,
            noexcept: None,
            r#const: None,
            r#static: None,
            r#virtual: None,
            pure: None,
            default: None,
            explicit: None,
            deleted: None,
            template_params: None,
            value: None,
            symbol: None,
            object_symbol: None,
            definition: None,
        }
    }
}
