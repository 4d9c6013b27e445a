//! What every platform does in the same way.

pub mod command;
pub mod debugger;
pub mod events;
pub mod exchange;
pub mod executable;
pub mod fd;
#[cfg_attr(target_os = "macos", allow(dead_code, reason = "only C++ writes some frames there"))]
pub mod frame;
pub mod host;
pub mod inherited;
pub mod launch;
pub mod libraries;
pub mod limits;
pub mod line_server;
pub mod linker;
pub mod process;
pub mod signal;
pub mod stream;
pub mod supervisor;
