//! One call of one entry: waits for it within its time limit, and answers its queries meanwhile.

use std::time::Instant;

use super::verdict::ReturnedText;
use crate::job::TICK;
use crate::platform::{Ending, Exchange, Message, Observation, Stream, Transcript, UsedPath};
use crate::resolve::Provider;
use crate::tools::{Services, Slot};
use crate::wire::{Diagnostic, Fallible};

pub struct Call<'a> {
    pub services: Services<'a>,
    pub provider: &'a Provider,
    pub entry: usize,
    pub input: &'a str,
}

pub struct CallResult {
    /// Absent if a diagnostic is an error.
    pub value: Option<ReturnedText>,
    pub diagnostics: Vec<Diagnostic>,
    pub stdout: Stream,
    pub stderr: Stream,
    pub loaded: Vec<Observation>,
    pub used: Vec<UsedPath>,
    pub ran_out: bool,
    pub saw_metadata: bool,
    /// What a library used of the clock, entropy or the machine, for its own ends.
    pub library_effect: Option<String>,
    pub was_sandboxed: bool,
}

/// Turns a question's JSON into its answer.
pub type Answerer<'a> = &'a mut dyn FnMut(&[u8]) -> Fallible<Vec<u8>>;

impl<'a> Call<'a> {
    pub fn name(&self) -> &str {
        &self.provider.entries[self.entry]
    }

    /// Follows the call to its end. `slot` is given up then.
    pub fn follow(
        &self,
        mut exchange: Exchange<'_>,
        mut slot: Slot<'a>,
        answerer: Answerer<'_>,
    ) -> Fallible<(Ending, Transcript)> {
        let Services { job, slots, .. } = self.services;
        let mut deadline = Instant::now() + job.limits.run_time;
        let ending = loop {
            let wait = TICK.min(deadline.saturating_duration_since(Instant::now()));
            match exchange.next_message(wait, job.limits.output_bytes) {
                Some(Message::Ended(ending)) => break ending,
                Some(Message::Query(query)) => {
                    // Clang needs a slot to answer, and its time is not the provider's.
                    let asked = Instant::now();
                    drop(slot);
                    exchange.answer(&answerer(&query)?);
                    slot = slots.acquire(job)?;
                    // A repeated query is answered at once, and must not keep a loop alive.
                    if asked.elapsed() > TICK {
                        deadline += asked.elapsed();
                    }
                }
                Some(Message::LargeValue(bytes)) => {
                    let announced = Instant::now();
                    job.share.inspect(|share| share.take(bytes, job.cancel));
                    deadline += announced.elapsed();
                }
                None => {}
            }
            if Instant::now() >= deadline {
                exchange.interrupt(job.limits.output_bytes);
                break Ending::TimedOut;
            }
            job.check_cancelled()?;
        };
        Ok((ending, exchange.finish(ending, &self.provider.directory)))
    }
}
