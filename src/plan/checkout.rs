//! Whether a layer of a package's headers would come out the same in every checkout.
//!
//! It is built with the package's root under a stand-in name, and importers are shown the real one.
//! That gives them their own paths for all that Clang works out as they use it. Whatever the module
//! has worked out from a path already ties it to one checkout.

use serde::{Deserialize, Serialize};

use super::layer::{Author, Layer};
use crate::platform::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tie {
    HoldsPath,
    MayHoldPath,
    Include,
    Diagnostics,
}

/// What gives a path to a constant expression, where no later look at the code would find it.
const PATH_BUILTINS: &[&str] =
    &["__builtin_FILE", "__builtin_source_location", "__builtin_dump_struct"];

/// Our header asks only for constructors that are not `constexpr`, so the path is always in code.
const QUOTING: &str = "/cosmo/detail/quote.hpp";

/// Whether preprocessed output has the stand-in anywhere but in its line markers.
pub fn output_holds_path(output: &str, stand_in: &str) -> bool {
    output.lines().any(|line| !line.starts_with("# ") && line.contains(stand_in))
}

/// Whether a token in `file` could give a path to a constant expression.
pub fn asks_for_path(token: &str, file: &str, author: Author) -> bool {
    PATH_BUILTINS.contains(&token) && !(author == Author::Toolchain && file.ends_with(QUOTING))
}

/// With this pragma, a module keeps the file's name as text.
pub fn renames_itself(header_text: &str) -> bool {
    header_text.contains("system_header")
}

/// The name of a lambda or an unnamed type has its place, and so may a function's name.
pub fn code_holds_path(code: &Object, stand_in: &str) -> bool {
    code.literals.iter().any(|text| text.contains(stand_in))
}

/// Whether what came of a build has words from Clang, which may name the stand-in.
pub fn names_files(layer: &Layer) -> bool {
    match layer {
        Layer::Module(module) => !module.warnings.is_empty(),
        Layer::Refused(_) | Layer::Unprimed(..) => true,
        Layer::Empty | Layer::Split(..) | Layer::Tied(_) => false,
    }
}
