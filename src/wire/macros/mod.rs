//! The records that a compiler and a macro provider exchange.
//!
//! A compiler serializes a [`MacroFunctionInput`] into a request's `serializedInput`, and reads a
//! [`MacroFunctionOutput`] from the result's `serializedOutput`. By then the output has been
//! validated against the schema of these types, and is in canonical form.
//!
//! ```
//! use cosmo_eval::macros::{ExprKind, MacroFunctionOutput};
//!
//! let text = r#"{"generatedExpr":{"kind":"int","value":"42"}}"#;
//! let output: MacroFunctionOutput = serde_json::from_str(text)?;
//! assert!(matches!(output.generated_expr.unwrap().kind, ExprKind::Int { value, .. } if value == "42"));
//! # Ok::<(), serde_json::Error>(())
//! ```

#![allow(missing_docs, reason = "the manual's tables describe these fields once")]

pub(crate) mod accept;
pub(crate) mod conform;
pub(crate) mod cosmo0;
mod lints;
pub(crate) mod lower;
mod modifiers;
mod nodes;
mod offered;
mod places;
mod records;

pub use self::modifiers::Modifiers;
pub use self::nodes::*;
pub use self::records::*;
