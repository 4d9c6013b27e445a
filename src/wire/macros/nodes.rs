//! Cosmo's untyped tree: expressions, patterns, types and declarations.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::records::records;
use super::{Argument, Attribute, Field, Function, Modifiers, Variant, modifiers};

/// A qualified name.
pub type Path = Vec<String>;

pub type Expr = Node<ExprKind>;
pub type Pattern = Node<PatternKind>;
pub type Declaration = Node<DeclarationKind>;

/// Where a record came from. Both fields pass through a macro unchanged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Origin {
    /// `file`, `line` and `column`, and whatever else the compiler keeps there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hygiene: Option<String>,
}

/// A node of the tree, tagged by `kind`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{Kind}Node", transform = modifiers::only_for_declarations)]
#[non_exhaustive]
pub struct Node<Kind> {
    #[serde(flatten)]
    pub kind: Kind,
    /// Empty unless it is a declaration.
    #[serde(flatten, deserialize_with = "modifiers::beside_kind")]
    #[schemars(with = "Modifiers")]
    pub modifiers: Box<Modifiers>,
    #[serde(flatten)]
    pub origin: Origin,
}

/// Declares the kinds of a node. A kind that this release does not know is kept as `Other`.
macro_rules! kinds {
    ($($(#[$meta:meta])* enum $name:ident { $($body:tt)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
        #[non_exhaustive]
        pub enum $name {
            $($body)*
            /// In output, only a node that the input had may be of another kind.
            #[serde(untagged)]
            #[schemars(skip)]
            Other(Map<String, Value>),
        }
    )*};
}

kinds! {
    /// An expression, a statement, or a macro's payload.
    #[derive(Default)]
    enum ExprKind {
        Int {
            #[schemars(extend("format" = "decimal-integer"))]
            value: String,
        },
        Float {
            #[schemars(extend("format" = "decimal-number"))]
            value: String,
        },
        String { value: String },
        Ascii { value: String },
        Rune { value: String },
        Bool { value: bool },
        #[default]
        Unit,
        Name { path: Path },
        Select { receiver: Box<Expr>, field: String },
        Call {
            callee: Box<Expr>,
            #[serde(default)]
            args: Vec<Argument>,
        },
        BlockCall { callee: Box<Expr>, block: Box<Expr> },
        Unary { op: String, operand: Box<Expr> },
        Binary { op: String, left: Box<Expr>, right: Box<Expr> },
        Assign { op: String, target: Box<Expr>, value: Box<Expr> },
        TypeConstructor { r#type: Type },
        VariantConstructor { owner: Reference, variant: String },
        Local {
            #[serde(default)]
            mutable: bool,
            name: String,
            r#type: Option<Type>,
            init: Option<Box<Expr>>,
        },
        If { condition: Box<Expr>, then: Box<Expr>, r#else: Option<Box<Expr>> },
        Loop { condition: Option<Box<Expr>>, body: Box<Expr> },
        Match {
            subject: Box<Expr>,
            #[serde(default)]
            arms: Vec<Arm>,
        },
        Return { value: Option<Box<Expr>> },
        Break,
        Continue,
        Args {
            receiver: Option<Box<Expr>>,
            #[serde(default)]
            positional: Vec<Expr>,
            #[serde(default)]
            named: Vec<Argument>,
        },
        Block {
            receiver: Option<Box<Expr>>,
            #[serde(default)]
            statements: Vec<Expr>,
        },
        Template {
            /// A name, as text or as a path.
            tag: Value,
            #[serde(default)]
            parts: Vec<TemplatePart>,
        },
        For { name: String, iterable: Box<Expr>, body: Box<Expr> },
        /// `value;`
        Statement { value: Box<Expr> },
        /// `type name = value`, which names an integer known at compile time.
        LocalAlias { name: String, value: Box<Expr> },
    }

    /// What a `match` arm accepts.
    #[derive(Default)]
    enum PatternKind {
        #[default]
        Wildcard,
        Binding { name: String },
        Variant {
            constructor: Constructor,
            #[serde(default)]
            args: Vec<Pattern>,
        },
        Int {
            #[schemars(extend("format" = "decimal-integer"))]
            value: String,
        },
        Float {
            #[schemars(extend("format" = "decimal-number"))]
            value: String,
        },
        String { value: String },
        Ascii { value: String },
        Rune { value: String },
        Bool { value: bool },
        Unit,
    }

    /// A type as a tree.
    enum TypeKind {
        Named { path: Path },
        Applied {
            base: Type,
            #[serde(default)]
            args: Vec<Type>,
        },
        Ref {
            target: Type,
            #[serde(default)]
            mutable: bool,
        },
    }

    /// Something that a macro declares.
    enum DeclarationKind {
        Impl {
            r#trait: Reference,
            target: Reference,
            #[serde(default)]
            methods: Vec<Function>,
            /// Which macro made it. It is passed through.
            origin: Option<Value>,
        },
        Function(Box<Function>),
        Class {
            name: String,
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
        },
        Value {
            name: String,
            #[serde(default)]
            mutable: bool,
            r#type: Option<Type>,
            init: Option<Box<Expr>>,
        },
        Alias {
            name: String,
            #[serde(default)]
            type_parameters: Vec<Value>,
            r#type: Option<Type>,
        },
        Trait {
            name: String,
            #[serde(default)]
            methods: Vec<Function>,
        },
        /// `import path`, or `import item from path`.
        Import { path: Path, item: Option<Path> },
        /// `import namespace as alias from "header"`
        CppImport { namespace: Path, alias: String, header: String },
        /// `@include(args);`
        Include {
            #[serde(default)]
            args: Vec<Argument>,
        },
    }
}

/// A type: a tree or, if the input had it so, its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Type {
    Text(#[schemars(extend("format" = "type-text"))] String),
    Tree(Box<Node<TypeKind>>),
}

/// A type or trait, by its path or as a type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Reference {
    Path(Path),
    Type(Type),
}

/// The variant that a pattern names, by its path or as an expression.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Constructor {
    Path(Path),
    Expr(Box<Expr>),
}

records! {
    /// One case of a `match`.
    struct Arm {
        pattern: Pattern,
        #[serde(skip_serializing_if = "Option::is_none")]
        body: Option<Expr>,
    }

    /// Literal text of a template, and the hole that follows it.
    struct TemplatePart {
        #[serde(default)]
        text: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        hole: Option<Expr>,
        #[serde(skip_serializing_if = "Option::is_none")]
        format: Option<String>,
    }
}

impl<Kind> From<Kind> for Node<Kind> {
    fn from(kind: Kind) -> Self {
        Self { kind, modifiers: Box::default(), origin: Origin::default() }
    }
}

impl Default for Type {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl Type {
    pub(super) fn is_absent(&self) -> bool {
        *self == Self::default()
    }
}
