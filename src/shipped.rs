//! The C++ that is embedded from `module-maps`, and the cache entry that gives its headers a path.

use crate::engine::Session;
use crate::store::{Bucket, Held, Key};
use crate::wire::Fallible;

pub const LAYER_MAP: &str = include_str!("../module-maps/layer.modulemap");
pub const ADAPTER: &str = include_str!("../module-maps/adapter.hpp");
pub const FACT_PROBES: &str = include_str!("../module-maps/facts.hpp");
pub const STANDARD_PRIMING: &str = include_str!("../module-maps/prime/standard.cpp");

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../module-maps/", $name)))),*] };
}

/// The headers that providers may include, and the code behind them.
pub const FILES: &[(&str, &str)] = files!(
    "include/cosmo/macro.hpp",
    "adapter.hpp",
    "library/tree.hpp",
    "library/tree.cpp",
    "library/read.cpp",
    "library/build.cpp",
    "library/host.cpp"
);

/// The folder, among [`FILES`], that is an include path.
pub const INCLUDE: &str = "include";

/// An entry that holds [`FILES`].
pub fn files(session: &Session<'_>) -> Fallible<Held<()>> {
    session.engine.store.get(
        session.job,
        &Key::new(Bucket::Headers, "the cosmo headers"),
        |stage| FILES.iter().try_for_each(|(name, text)| stage.write(name, text).map(drop)),
    )
}
