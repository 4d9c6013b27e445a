//! The input and output of a macro, and the reflection facts inside them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Declaration, Expr, Origin, Path, Type};
use crate::wire::Severity;

/// Declares records that may carry a span and hygiene, and whose absent lists are empty.
macro_rules! records {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        $(#[$meta])*
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
            #[serde(flatten)]
            pub origin: Origin,
        }
    )*};
}
pub(super) use records;

records! {
    /// What a compiler hands to a macro.
    #[serde(default)]
    struct MacroFunctionInput {
        provider_identity: String,
        source_package_identity: String,
        invocation_identity: String,
        /// One `args`, `block` or `template` node.
        #[serde(skip_serializing_if = "Option::is_none")]
        payload: Option<Expr>,
        #[serde(skip_serializing_if = "Option::is_none")]
        target: Option<Target>,
        /// Present for a derive.
        #[serde(skip_serializing_if = "Option::is_none")]
        selected_trait: Option<SelectedTrait>,
        /// The compiler's own description of the C++ context. It is passed through.
        #[serde(skip_serializing_if = "Option::is_none")]
        cxx_context: Option<Value>,
    }

    /// What a macro hands back.
    #[serde(default)]
    #[schemars(extend("additionalProperties" = false))]
    struct MacroFunctionOutput {
        generated_declarations: Vec<Declaration>,
        #[serde(skip_serializing_if = "Option::is_none")]
        generated_expr: Option<Expr>,
        /// Attributes of the input, as given.
        consumed_attributes: Vec<Attribute>,
        diagnostics: Vec<MacroDiagnostic>,
        generated_source_summary: Vec<String>,
        native_support_bindings: Vec<String>,
    }

    /// The declaration that a macro is attached to.
    struct Target {
        kind: TargetKind,
        name: String,
        #[serde(default)]
        module_path: Path,
        #[serde(skip_serializing_if = "Option::is_none")]
        visibility: Option<String>,
        #[serde(default)]
        type_parameters: Vec<Value>,
        #[serde(default)]
        fields: Vec<Field>,
        #[serde(default)]
        variants: Vec<Variant>,
        #[serde(default)]
        functions: Vec<Function>,
        #[serde(default)]
        attributes: Vec<Attribute>,
        #[serde(skip_serializing_if = "Option::is_none")]
        doc: Option<String>,
    }

    /// A field of a class or variant.
    struct Field {
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        /// Whether it is a `var`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        mutable: bool,
        /// Empty text, if only its default says.
        #[serde(default, skip_serializing_if = "Type::is_absent")]
        r#type: Type,
        #[serde(skip_serializing_if = "Option::is_none")]
        default: Option<Expr>,
        #[serde(default)]
        attributes: Vec<Attribute>,
        #[serde(skip_serializing_if = "Option::is_none")]
        visibility: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        doc: Option<String>,
    }

    /// A case of a class.
    struct Variant {
        name: String,
        #[serde(default)]
        fields: Vec<Field>,
        #[serde(default)]
        attributes: Vec<Attribute>,
        #[serde(skip_serializing_if = "Option::is_none")]
        doc: Option<String>,
    }

    /// A function or method.
    struct Function {
        name: String,
        #[serde(default)]
        params: Vec<Parameter>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        type_parameters: Vec<Value>,
        /// In input, cosmo0's way to give `self`: `&Self` or `&mut Self`.
        #[serde(skip_serializing_if = "Option::is_none")]
        receiver: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        doc: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        return_type: Option<Type>,
        #[serde(skip_serializing_if = "Option::is_none")]
        body: Option<Expr>,
        #[serde(default)]
        attributes: Vec<Attribute>,
        #[serde(skip_serializing_if = "Option::is_none")]
        visibility: Option<String>,
    }

    /// A function's parameter.
    struct Parameter {
        name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        r#type: Option<Type>,
        #[serde(skip_serializing_if = "Option::is_none")]
        default: Option<Expr>,
    }

    /// An attribute, such as `@arg(long = "name")`.
    struct Attribute {
        path: Path,
        #[serde(default)]
        args: Vec<Argument>,
        /// The compiler's own. It is passed through.
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<Value>,
    }

    /// An argument of a call or attribute.
    struct Argument {
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        value: Expr,
    }

    /// The trait that a derive implements.
    #[serde(default)]
    struct SelectedTrait {
        identity: String,
        path: Path,
        requirements: Vec<Function>,
    }

    /// A provider's own error, warning or note.
    struct MacroDiagnostic {
        /// The default is `error`.
        #[serde(skip_serializing_if = "Option::is_none")]
        severity: Option<Severity>,
        #[serde(skip_serializing_if = "Option::is_none")]
        code: Option<String>,
        message: String,
        #[serde(default)]
        notes: Vec<MacroNote>,
    }

    /// A second place that a diagnostic is about.
    struct MacroNote {
        message: String,
    }
}

/// What a macro is attached to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum TargetKind {
    #[default]
    Class,
    Function,
    Field,
    Variant,
    Expression,
}

/// How a macro is used in Cosmo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MacroKind {
    /// `name(a)`
    Free,
    /// `name { a }`
    Block,
    /// `name"text"`
    Template,
    /// `value.name(a)`
    Method,
    /// `@derive(name)`
    Derive,
}
