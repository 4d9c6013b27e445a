//! A value that stands for threads or child processes, which a fork of the host does not get.

use std::ops::Deref;

/// In any process but the one that made it, it is leaked rather than dropped. Dropping it there
/// would wait for threads that do not exist, and end the children of the parent.
pub struct ProcessBound<T> {
    process: u32,
    /// Absent only while it is dropped.
    value: Option<T>,
}

impl<T> ProcessBound<T> {
    pub fn new(value: T) -> Self {
        Self { process: std::process::id(), value: Some(value) }
    }

    pub fn is_in_its_process(&self) -> bool {
        self.process == std::process::id()
    }
}

impl<T> Deref for ProcessBound<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("it has not been dropped")
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if !self.is_in_its_process() {
            std::mem::forget(self.value.take());
        }
    }
}
