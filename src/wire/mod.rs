//! The records that cross the boundary to a compiler, and how their JSON is read.
//!
//! These types mirror what callers send, so any of them may be invalid. `resolve` turns a request
//! into working types, once.

/// Defines an enum of stable names, and the test that the manual lists each.
macro_rules! codes {
    ($kind:ident $prefix:literal $($variant:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $kind { $($variant),* }

        impl $kind {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => concat!($prefix, $name)),* }
            }
        }

        #[test]
        fn the_manual_lists_every_code() {
            let manual = include_str!("../../docs/contract.md");
            for name in [$($name),*] {
                assert!(manual.contains(&format!("| `{name}` |")), "{name} is not in the manual");
            }
        }
    };
}

mod arguments;
mod declarations;
mod diagnostic;
mod facts;
mod host;
pub(crate) mod json;
pub mod macros;
mod notes;
mod request;
mod result;

pub use arguments::Arguments;
pub use declarations::{
    CxxDeclaration, CxxDeclarationKind, CxxParameter, DeclarationList, ExprFacts,
    TemplateParameter, TemplateParameterKind, TypeShape, ValueCategory,
};
pub(crate) use diagnostic::{Code, Failure, Fallible};
pub use diagnostic::{Diagnostic, Note, Severity, Span};
pub use facts::{
    Access, BaseFacts, BitRange, CallFacts, Enumerator, FactAnswer, FactError, FactQuery,
    FieldFacts, MethodFacts, RequestedFact, TypeFacts, TypeKind, ValueFacts,
};
pub use host::{HostAnswer, HostFact, HostQuery};
pub use notes::CacheNote;
pub(crate) use notes::NoteCode;
pub use request::{
    CosmoEvalRequest, ExpectedContextKey, OutputKind, PrecompiledContextKey, Purity,
    ResourceLimits, TargetSettings, ToolchainIdentity,
};
pub use result::{
    Artifact, CacheMode, CacheState, CacheSummary, CapturedOutput, CosmoEvalResult, EntryOutput,
    Status,
};
