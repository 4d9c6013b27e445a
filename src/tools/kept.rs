//! A server that waits for the next request, because starting it takes longer than its work.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The server that was last used, unless a request has it.
pub struct KeptServer<T> {
    waiting: Mutex<Option<Waiting<T>>>,
    max_idle: Duration,
}

struct Waiting<T> {
    identity: String,
    server: T,
    since: Instant,
}

impl<T> KeptServer<T> {
    pub fn new(max_idle: Duration) -> Self {
        Self { waiting: Mutex::new(None), max_idle }
    }

    /// `identity` covers all that the server was started with.
    pub fn take(&self, identity: &str) -> Option<T> {
        let waiting = self.waiting.lock().take()?;
        (waiting.identity == identity).then_some(waiting.server)
    }

    pub fn keep(&self, identity: String, server: T) {
        let replaced =
            self.waiting.lock().replace(Waiting { identity, server, since: Instant::now() });
        // Ending a process takes time, so the lock goes first.
        drop(replaced);
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.lock().is_none()
    }

    pub fn retire_idle(&self) {
        let old = self.waiting.lock().take_if(|waiting| waiting.since.elapsed() > self.max_idle);
        drop(old);
    }
}
