//! Runs C++ at compile time for the Cosmo language, with ordinary Clang and cached modules.
//!
//! A compiler opens one [`Evaluator`], hands it [`CosmoEvalRequest`]s from any number of threads,
//! and gets a [`CosmoEvalResult`] for each. Broken user code is data in the result, never an error
//! or a panic. The library prints nothing, installs no signal handlers, and changes neither the
//! environment nor the working directory.
//!
//! ```standalone_crate
//! use cosmo_eval::{CosmoEvalRequest, Evaluator, Options, Status};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     // Providers run in a helper process. This line lets the program be its own.
//!     cosmo_eval::helper_main();
//!
//!     let mut options = Options::default();
//! #   let cache = tempfile::tempdir()?;
//! #   options.cache_dir = Some(cache.path().to_owned());
//!     options.jobs = Some(2);
//!     let evaluator = Evaluator::new(options)?;
//!
//!     let request = CosmoEvalRequest::from_source("int cosmo_eval_entry() { return 6 * 7; }");
//!     let result = evaluator.evaluate(&request);
//!     assert_eq!(result.status, Status::Succeeded);
//!     assert_eq!(result.serialized_output.as_deref(), Some("42"));
//!     Ok(())
//! }
//! ```

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]
#![allow(clippy::result_large_err, reason = "a diagnostic is made at most once per request")]
#![allow(clippy::needless_doctest_main, reason = "what `main` starts with is the point")]
#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "upkeep and explanations serve the command line")
)]

// Each module imports only those below it. `tests/it/architecture.rs` reads this order.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

mod evaluator;

// The steps of a request, from the last to the first.
mod report;

mod run;

mod prepare;

mod facts;

mod prebuild;

mod layers;

mod plan;

mod translate;

mod resolve;

// What the steps are handed.
mod tools;

mod store;

mod job;

mod platform;

mod wire;

mod syntax;

mod util;

pub use crate::evaluator::{Evaluator, Hooks, Options, ProviderInfo, WarmReport, helper_main};
pub use crate::job::{CancelToken, Progress, ProgressEvent};
pub use crate::wire::macros;
pub use crate::wire::{
    Access, Arguments, Artifact, BaseFacts, BitRange, CacheMode, CacheNote, CacheState,
    CacheSummary, CallFacts, CapturedOutput, CosmoEvalRequest, CosmoEvalResult, CxxDeclaration,
    CxxDeclarationKind, CxxParameter, DeclarationList, Diagnostic, EntryOutput, Enumerator,
    ExpectedContextKey, ExprFacts, FactAnswer, FactError, FactQuery, FieldFacts, HostAnswer,
    HostFact, HostQuery, MethodFacts, Note, OutputKind, PrecompiledContextKey, Purity,
    RequestedFact, ResourceLimits, Severity, Span, Status, TargetSettings, TemplateParameter,
    TemplateParameterKind, ToolchainIdentity, TypeFacts, TypeKind, TypeShape, ValueCategory,
    ValueFacts,
};
