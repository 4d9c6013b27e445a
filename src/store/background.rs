//! Keeps the store's slow work from holding up a request.

use std::collections::HashMap;
use std::thread::JoinHandle;

use parking_lot::Mutex;

use super::{Root, upkeep};
use crate::job::{CancelToken, Job, Priority};

/// The keys that this evaluator is building at low priority, which no process may raise again.
#[derive(Default)]
pub struct BackgroundBuilds(Mutex<HashMap<String, CancelToken>>);

/// Takes a key off that list when it is dropped.
pub struct BuildMark<'a> {
    builds: &'a BackgroundBuilds,
    id: &'a str,
}

/// The thread of the daily sweep. Dropping it waits for the sweep.
#[derive(Default)]
pub struct Sweeper(Mutex<Option<JoinHandle<()>>>);

impl BackgroundBuilds {
    pub fn mark<'a>(&'a self, job: &Job<'_>, id: &'a str) -> Option<BuildMark<'a>> {
        if job.priority == Priority::Request {
            return None;
        }
        self.0.lock().insert(id.to_owned(), job.cancel.clone());
        Some(BuildMark { builds: self, id })
    }

    /// Stops the build that a request is waiting for, so that the request can do it at full priority.
    pub fn preempt(&self, job: &Job<'_>, id: &str) {
        if job.priority == Priority::Request
            && let Some(build) = self.0.lock().get(id)
        {
            build.cancel();
        }
    }
}

impl Drop for BuildMark<'_> {
    fn drop(&mut self) {
        self.builds.0.lock().remove(self.id);
    }
}

impl Sweeper {
    /// With no thread to be had, the sweep waits for another day.
    pub fn start(&self, root: Root, max_bytes: u64) {
        let builder = std::thread::Builder::new().name("cosmo-sweeper".into());
        *self.0.lock() = builder.spawn(move || _ = upkeep::prune(&root, max_bytes)).ok();
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        if let Some(thread) = self.0.get_mut().take() {
            let _ = thread.join();
        }
    }
}
