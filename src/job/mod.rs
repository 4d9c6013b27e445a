//! What every step of one request shares: its limits, its unsaved files, its cancellation, and its
//! timings.

mod budget;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::budget::{Budget, Share};
use crate::util::overlays::Overlays;
use crate::wire::{Code, Diagnostic, Fallible};

/// Stops a request from another thread. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<AtomicBool>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub run_time: Duration,
    pub compile_time: Duration,
    pub output_bytes: u64,
    pub memory_bytes: u64,
}

/// The library never prints. It tells an observer, and the command line draws.
pub type Observer<'a> = &'a dyn Fn(&Progress);

/// A step in the work that a call waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Progress {
    /// What is happening.
    pub event: ProgressEvent,
    /// What it is happening to, in words for a person.
    pub subject: String,
}

/// What is happening to something that a call needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ProgressEvent {
    /// Another request or process is building it.
    Waiting,
    /// Its build has started.
    Building,
    /// Its build has ended, well or not.
    Built,
    /// It is being taken from the remote cache.
    Fetching,
}

/// How a job's tools compete for the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// Someone waits for it.
    Request,
    /// Its tools run at low priority, and stop while a request needs their slot.
    Yielding,
    /// Its tools run at low priority, but keep their slot, so that requests cannot starve it.
    Persistent,
}

pub struct Job<'a> {
    pub cancel: &'a CancelToken,
    pub priority: Priority,
    pub limits: Limits,
    pub overlays: Overlays,
    pub observer: Option<Observer<'a>>,
    /// Present where many requests must not all hold a large value at once.
    pub share: Option<&'a Share<'a>>,
    /// The gdb or lldb that each entry is run under, on the host's own terminal.
    pub debugger: Option<&'a str>,
    timings: RefCell<Timings>,
}

#[derive(Default)]
struct Timings {
    by_phase: BTreeMap<&'static str, Duration>,
    counted: Duration,
}

/// How long any wait goes without looking at the cancellation flag.
pub const TICK: Duration = Duration::from_millis(10);

pub fn cancelled() -> Diagnostic {
    Code::Cancelled.error("the request was cancelled")
}

/// The remedy for a limit that is too low, by the limit's name in a request.
pub fn raise(field: &str) -> String {
    let mut key = String::new();
    for letter in field.chars() {
        if letter.is_uppercase() {
            key.push('-');
        }
        key.push(letter.to_ascii_lowercase());
    }
    format!("raise `resourceLimits.{field}`, or `{key}` under [limits] in cosmo-eval.toml")
}

impl CancelToken {
    /// A token that is not yet cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes every request that holds this token stop, and report `cancelled`.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            run_time: Duration::from_secs(10),
            compile_time: Duration::from_secs(120),
            output_bytes: 16 << 20,
            memory_bytes: 2 << 30,
        }
    }
}

impl<'a> Job<'a> {
    pub fn new(cancel: &'a CancelToken) -> Self {
        Self {
            cancel,
            priority: Priority::Request,
            limits: Limits::default(),
            overlays: Overlays::default(),
            observer: None,
            share: None,
            debugger: None,
            timings: RefCell::default(),
        }
    }

    pub fn check_cancelled(&self) -> Fallible<()> {
        if self.cancel.is_cancelled() {
            return Err(cancelled().into());
        }
        Ok(())
    }

    pub fn tell(&self, event: ProgressEvent, subject: &str) {
        match event {
            ProgressEvent::Waiting => tracing::info!("waiting for {subject}"),
            ProgressEvent::Building => tracing::info!("building {subject}"),
            ProgressEvent::Fetching => tracing::info!("fetching {subject}"),
            ProgressEvent::Built => {}
        }
        if let Some(observer) = self.observer {
            observer(&Progress { event, subject: subject.to_owned() });
        }
    }

    /// Runs `work` in a tracing span, and counts its time, less that of the phases inside it.
    pub fn phase<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let _span = tracing::info_span!("phase", name).entered();
        let start = Instant::now();
        let counted_before = self.timings.borrow().counted;
        let outcome = work();
        let mut timings = self.timings.borrow_mut();
        let own = start.elapsed().saturating_sub(timings.counted - counted_before);
        *timings.by_phase.entry(name).or_default() += own;
        timings.counted += own;
        outcome
    }

    pub fn timings_millis(&self, total: Duration) -> BTreeMap<String, f64> {
        let timings = self.timings.borrow();
        let phases = timings.by_phase.iter().chain([(&"total", &total)]);
        phases.map(|(name, time)| (name.to_string(), time.as_micros() as f64 / 1e3)).collect()
    }
}
