//! The thread that ends idle processes and frees idle memory.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::trace::Trace;
use crate::platform::host;
use crate::run::Loader;
use crate::store::Store;
use crate::store::totals::Counter;
use crate::tools::Tools;

/// The processes and the memory that an evaluator keeps between requests.
pub struct Kept {
    pub store: Store,
    pub tools: Tools,
    pub loader: Loader,
    pub counter: Counter,
    pub trace: Trace,
}

/// It starts when a process first outlives its request, and stops when it is dropped.
#[derive(Default)]
pub struct Janitor {
    /// The thread, and the channel whose closing stops it.
    thread: Mutex<Option<(mpsc::Sender<()>, JoinHandle<()>)>>,
    idle_seconds: Arc<AtomicU32>,
}

/// After this long without a request, free memory goes back to the system.
const TRIM_AFTER_SECONDS: u32 = 2;

/// After this long, copies of cached files are dropped from memory.
const FORGET_AFTER_SECONDS: u32 = 30;

impl Janitor {
    pub fn note_request(&self, kept: &Arc<Kept>) {
        self.idle_seconds.store(0, Ordering::Relaxed);
        let mut thread = self.thread.lock();
        let Kept { tools, loader, .. } = &**kept;
        let has_no_process = !tools.has_idle_process() && loader.pool.is_empty();
        if thread.is_some() || has_no_process {
            return;
        }
        let (stop, stopped) = mpsc::channel();
        let kept = kept.clone();
        let idle_seconds = self.idle_seconds.clone();
        let started = std::thread::Builder::new().name("cosmo-janitor".into()).spawn(move || {
            while let Err(mpsc::RecvTimeoutError::Timeout) =
                stopped.recv_timeout(Duration::from_secs(1))
            {
                tidy(&kept, idle_seconds.fetch_add(1, Ordering::Relaxed));
            }
        });
        *thread = started.ok().map(|handle| (stop, handle));
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.get_mut().take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

fn tidy(Kept { tools, loader, .. }: &Kept, idle_seconds: u32) {
    tools.retire_idle();
    loader.pool.retire_idle();
    if idle_seconds == FORGET_AFTER_SECONDS {
        tools.symbols.clear();
        loader.forget_images();
    }
    if idle_seconds == TRIM_AFTER_SECONDS || idle_seconds == FORGET_AFTER_SECONDS {
        host::release_free_memory();
    }
}
