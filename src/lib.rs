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

// The public surface.
mod evaluator;
pub mod macros;
mod wire;

// The steps of a request, in order.
mod evaluation;

mod config;
mod resolve;

mod toolchain;

mod context;
mod facts;
mod support;

mod provider;

mod helper;
mod run;

// What the steps share.
mod clang;
mod engine;
mod environment;
mod job;
mod lex;
mod link;
mod memo;
mod render;
mod shipped;
mod slots;
mod store;
mod sys;
mod tool;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use crate::evaluator::{Evaluator, Options, ProviderInfo, WarmReport};
pub use crate::helper::helper_main;
pub use crate::job::CancelToken;
pub use crate::wire::{
    Access, Artifact, BaseFacts, BitRange, CacheMode, CacheState, CacheSummary, CallFacts,
    CapturedOutput, CosmoEvalRequest, CosmoEvalResult, Diagnostic, EntryOutput, Enumerator,
    ExpectedContextKey, FactAnswer, FactError, FactQuery, FieldFacts, MethodFacts, Note,
    OutputKind, PrecompiledContextKey, Purity, RequestedFact, ResourceLimits, Severity, Span,
    Status, TargetSettings, ToolchainIdentity, TypeFacts, TypeKind, ValueFacts,
};

/// The version, and a digest of the sources. A helper and a cache entry belong to exactly one.
const BUILD_ID: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("COSMO_EVAL_SOURCE_DIGEST"));
