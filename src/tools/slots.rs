//! Bounds how many compilers and providers run at once, by `jobs` and by make's jobserver.
//!
//! A slot is held only around such work, never while waiting for a lock. So a stored result needs
//! no slot, and a waiter cannot starve the builder that it waits for.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use crate::job::{Job, Priority, TICK};
use crate::wire::Fallible;

pub struct Slots {
    capacity: usize,
    jobserver: Option<jobserver::Client>,
    state: Arc<Mutex<Occupancy>>,
    freed: Condvar,
}

pub struct Slot<'a> {
    slots: &'a Slots,
}

#[derive(Default)]
struct Occupancy {
    running: usize,
    waiting_requests: usize,
    /// One for each running job but the first, which uses the token that make gave the host.
    tokens: Vec<jobserver::Acquired>,
}

impl Slots {
    pub fn new(capacity: usize) -> Self {
        // SAFETY: the descriptors that MAKEFLAGS names are checked to be pipes, and are duplicated
        // rather than owned.
        let jobserver = unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
        Self { capacity, jobserver, state: Arc::default(), freed: Condvar::new() }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn acquire(&self, job: &Job<'_>) -> Fallible<Slot<'_>> {
        // Those that wait for a job's large value to go hold their slots, so it must not wait for them.
        let is_awaited = job.share.is_some_and(|share| !share.is_empty());
        let mut state = self.state.lock();
        loop {
            job.check_cancelled()?;
            let must_yield = job.priority == Priority::Yielding && state.waiting_requests > 0;
            if is_awaited || (!must_yield && self.has_room(&mut state)) {
                state.running += 1;
                return Ok(Slot { slots: self });
            }
            let is_request = usize::from(job.priority == Priority::Request);
            state.waiting_requests += is_request;
            self.freed.wait_for(&mut state, 2 * TICK);
            state.waiting_requests -= is_request;
        }
    }

    /// Under make, what a process that is about to be ended must call: it gives the tokens back,
    /// and lets no job take another.
    pub fn token_returner(&self) -> Option<impl FnOnce() + Send + use<>> {
        self.jobserver.as_ref()?;
        let state = self.state.clone();
        Some(move || {
            let mut state = state.lock();
            state.tokens.clear();
            std::mem::forget(state);
        })
    }

    /// Whether a request is waiting for a slot.
    pub fn are_wanted(&self) -> bool {
        self.state.lock().waiting_requests > 0
    }

    fn has_room(&self, state: &mut Occupancy) -> bool {
        state.running < self.capacity && self.take_token(state)
    }

    /// Polls, because a blocking read could only be cancelled by a signal handler.
    fn take_token(&self, state: &mut Occupancy) -> bool {
        let Some(jobserver) = self.jobserver.as_ref().filter(|_| state.running > 0) else {
            return true;
        };
        let Ok(Some(token)) = jobserver.try_acquire() else { return false };
        state.tokens.push(token);
        true
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.slots.state.lock();
        state.running -= 1;
        state.tokens.pop();
        self.slots.freed.notify_one();
    }
}
