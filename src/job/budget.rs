//! Bounds the bytes of large values that many requests hold at once.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Condvar, Mutex};

use super::{CancelToken, TICK};

pub struct Budget {
    bytes: u64,
    taken: Mutex<u64>,
    freed: Condvar,
}

/// One request's part of a budget. It is given back when this is dropped.
pub struct Share<'a> {
    budget: &'a Budget,
    taken: AtomicU64,
}

impl Budget {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, taken: Mutex::new(0), freed: Condvar::new() }
    }

    pub fn share(&self) -> Share<'_> {
        Share { budget: self, taken: AtomicU64::new(0) }
    }
}

impl Share<'_> {
    pub fn is_empty(&self) -> bool {
        self.taken.load(Ordering::Relaxed) == 0
    }

    /// Waits for room. The only request with a part, or one that has some already, never waits.
    pub fn take(&self, bytes: u64, cancel: &CancelToken) {
        let mut taken = self.budget.taken.lock();
        let lacks_room = |taken: u64| taken > 0 && taken + bytes > self.budget.bytes;
        while self.is_empty() && lacks_room(*taken) && !cancel.is_cancelled() {
            self.budget.freed.wait_for(&mut taken, TICK);
        }
        *taken += bytes;
        self.taken.fetch_add(bytes, Ordering::Relaxed);
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        if !self.is_empty() {
            *self.budget.taken.lock() -= *self.taken.get_mut();
            self.budget.freed.notify_all();
        }
    }
}
