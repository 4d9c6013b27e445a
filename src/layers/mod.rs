//! A context as a chain of modules, each of which has a run of headers and imports the one before.
//!
//! A chain keeps the order of includes, lets contexts that start alike share their first layers,
//! and never rebuilds a layer for an edit above it. The first header that is not a module ends
//! the chain: it and all that follow are included as text.
//!
//! This finds layers and describes them. Only `prebuild` builds one.

pub mod above;
mod chain;
mod check;
mod shadows;
mod walk;

use std::sync::Arc;

pub use self::chain::{Chain, ChainEnd, includes, load_option};
pub use self::walk::{LayerRequest, layer_name};
use crate::plan::layer::Layer;
use crate::store::Lease;

pub type LayerEntry = Arc<Lease<Layer>>;

// A layer's files.
pub const MODULE: &str = "layer.pcm";
/// Its compiled functions, if it shares them.
pub const CODE_OBJECT: &str = "code.o";
/// The names that its headers spell.
pub const NAMES: &str = "names.txt";
/// Its [`Summary`](crate::plan::boundary::Summary).
pub const SUMMARY: &str = "summary.txt";
