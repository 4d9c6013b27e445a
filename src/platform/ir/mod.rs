//! LLVM's text form of compiled code, which stands in for an object file where providers are
//! executables. Clang writes it the same for every object format.

mod line;
mod read;
mod rewrite;

pub use self::read::read_object;
pub use self::rewrite::{made_inert, with_needs};

pub fn is_ir(bytes: &[u8]) -> bool {
    bytes.starts_with(b"; ModuleID")
}
