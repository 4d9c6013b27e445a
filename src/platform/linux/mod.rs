//! Linux with glibc, on x86-64.

pub mod elf;
pub mod exchange;
pub mod executable;
pub mod fd;
mod frame;
pub mod helper;
pub mod host;
pub mod image;
pub mod linker;
pub mod process;
pub mod resident;
pub mod sandbox;
pub mod signal;
pub mod stream;
pub mod watch;
pub mod worker;

/// The constants of `native/shared.h`.
#[allow(dead_code, reason = "some are only written by C")]
mod shared {
    include!(concat!(env!("OUT_DIR"), "/shared.rs"));
}
