//! The C++ that is embedded from `module-maps`, and the cache entry that gives its headers a path.

use crate::store::{Bucket, Cache, Key, Lease};
use crate::wire::Fallible;

macro_rules! text {
    ($name:literal) => {
        include_str!(concat!("../../module-maps/", $name))
    };
}

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, text!($name))),*] };
}

pub const LAYER_MAP: &str = text!("layer.modulemap");
pub const ADAPTER: &str = text!("adapter.hpp");
pub const ADAPTER_FOR_ARGUMENTS: &str = concat!(text!("adapter.hpp"), text!("arguments.hpp"));
pub const FACT_PROBES: &str = text!("facts.hpp");
pub const STANDARD_PRIMING: &str = text!("prime/standard.cpp");
pub const COSMO_MACROS: &str = text!("cosmo/macros.cos");
pub const COSMO0_SERVER: &str = text!("cosmo/server.mjs");

/// The headers that providers may include, and the code that is linked with them.
pub const FILES: &[(&str, &str)] = files!(
    "include/cosmo/macro.hpp",
    "include/cosmo/detail/cxx.hpp",
    "include/cosmo/detail/quote.hpp",
    "adapter.hpp",
    "library/tree.hpp",
    "library/tree.cpp",
    "library/read.cpp",
    "library/build.cpp",
    "library/host.cpp",
    "library/quote.cpp",
    "library/bridge.cpp",
    "runtime/frames.h",
    "runtime/call.h",
    "runtime/main.cpp"
);

/// The folder, among [`FILES`], that is an include path.
pub const INCLUDE: &str = "include";

/// A folder beside it that has no header.
pub const EMPTY: &str = "empty";

/// An entry that holds [`FILES`] and [`EMPTY`].
pub fn files(cache: &Cache<'_>) -> Fallible<Lease<()>> {
    cache.get_own(&Key::new(Bucket::Headers, "the cosmo headers"), |stage| {
        stage.write(&format!("{EMPTY}/.keep"), "")?;
        FILES.iter().try_for_each(|(name, text)| stage.write(name, text).map(drop))
    })
}

/// One unit that includes each source in a folder of [`FILES`].
pub fn unit_of(folder: &str) -> String {
    let is_source = |name: &&str| name.starts_with(folder) && name.ends_with(".cpp");
    let sources = FILES.iter().map(|(name, _)| *name).filter(is_source);
    sources.map(|name| format!("#include <../{name}>\n")).collect()
}
