//! Small things that every step may use. They know nothing of requests, Clang or the cache.

pub mod guard;
pub mod lex;
pub mod memo;
pub mod overlays;
pub mod paths;
pub mod process_bound;
pub mod stack;
pub mod text;

/// The version, and a digest of the sources. A helper and a cache entry belong to exactly one.
pub const BUILD_ID: &str =
    concat!(env!("CARGO_PKG_VERSION"), "+", env!("COSMO_EVAL_SOURCE_DIGEST"));
