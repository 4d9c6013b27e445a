//! The operating system: processes, descriptors and waiting. It knows nothing of Clang or requests.

pub mod fd;
pub mod process;
