//! The records that cross the boundary to a compiler, and how their JSON is read.
//!
//! These types mirror what callers send, so any of them may be invalid. `resolve` turns a request
//! into working types, once.

mod diagnostic;
mod facts;
pub(crate) mod json;
mod request;
mod result;

pub(crate) use diagnostic::{Code, Failure, Fallible};
pub use diagnostic::{Diagnostic, Note, Severity, Span};
pub use facts::{
    Access, BaseFacts, BitRange, CallFacts, Enumerator, FactAnswer, FactError, FactQuery,
    FieldFacts, MethodFacts, RequestedFact, TypeFacts, TypeKind, ValueFacts,
};
pub use request::{
    CosmoEvalRequest, ExpectedContextKey, OutputKind, PrecompiledContextKey, Purity,
    ResourceLimits, TargetSettings, ToolchainIdentity,
};
pub use result::{
    Artifact, CacheMode, CacheState, CacheSummary, CapturedOutput, CosmoEvalResult, EntryOutput,
    Status,
};
