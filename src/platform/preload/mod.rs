//! The host's end of each process that has a library of ours preloaded, and so needs Linux.

pub mod call;
pub mod image;
#[cfg_attr(target_os = "macos", allow(dead_code, reason = "no helper there reads or answers it"))]
pub mod protocol;
pub mod resident;
pub mod watch;
pub mod worker;

use std::io;

use super::posix::fd;
use super::shared::SHIM_FD;
use super::{Command, os};

/// The libraries of `linux/native`.
#[derive(Clone, Copy)]
pub enum Preloaded {
    IntoClang,
    IntoProvider,
}

impl Preloaded {
    fn attach(self, command: &mut Command<'_>) -> io::Result<()> {
        command.give_descriptor(SHIM_FD, os::library_to_preload(self)?);
        command.set(os::PRELOAD_VARIABLE, &fd::path(SHIM_FD));
        Ok(())
    }
}
