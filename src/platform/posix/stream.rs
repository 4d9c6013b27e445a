//! The command's standard streams, which its parent may have made non-blocking.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::PollFlags;

use super::fd;

/// Reads or writes a stream without a buffer, and waits whenever it is not ready.
pub struct Patient<T>(pub T);

impl<T: AsFd> Patient<T> {
    fn when_ready(
        &self,
        event: PollFlags,
        mut transfer: impl FnMut() -> rustix::io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match transfer().map_err(io::Error::from) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    fd::wait([(self.0.as_fd(), event)], Duration::from_secs(60));
                }
                outcome => return outcome,
            }
        }
    }
}

impl<T: AsFd> Read for Patient<T> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::IN, || rustix::io::read(&self.0, &mut *bytes))
    }
}

impl<T: AsFd> Write for Patient<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::OUT, || rustix::io::write(&self.0, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
