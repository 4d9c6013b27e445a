//! One evaluator's reading of a remote cache, and the bound on the time that it may lose there.

use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::push::MAX_ENVELOPES;
use super::remote_entry::{Archive, RemoteEntry};
use super::signing::{Envelope, PublicKey};
use super::transport::Transport;
use super::{MARKER, MAX_INDEX_BYTES, RemoteSettings, Role, index_name};
use crate::job::{Job, TICK};
use crate::store::Bucket;
use crate::util::memo::Memo;

pub struct Remote {
    pub settings: RemoteSettings,
    /// Opened on the first local miss.
    transport: OnceLock<Result<Transport, String>>,
    account: Mutex<RemoteAccount>,
    /// When each index last had nothing of use.
    misses: Memo<String, Instant>,
}

/// Why something was built that the remote cache might have had.
#[derive(Clone, Debug)]
pub enum RemoteError {
    /// This and the next end the evaluator's use of it.
    Unreachable(String),
    TooSlow,
    /// No push has reached it, so the address may be mistyped.
    Empty,
    /// This machine could not store what was downloaded.
    NotUnpacked(String),
    Untrusted(PublicKey),
    Damaged(String),
}

#[derive(Default)]
struct RemoteAccount {
    lost_time: Duration,
    is_given_up: bool,
    has_had_error: bool,
    /// Whether an object was found, or the marker was asked for.
    is_address_checked: bool,
    /// The first error, until a result has told of it.
    untold: Option<RemoteError>,
}

/// The time that an evaluator may lose in all.
const TIMEOUT: Duration = Duration::from_secs(3);

/// An answer loses no time while it is within this latency and this rate.
const FAIR_LATENCY: Duration = Duration::from_millis(250);
const FAIR_BYTES_PER_SECOND: f64 = 4e6;

/// How long an index that had nothing of use is not read again.
const MISS_LASTS: Duration = Duration::from_secs(60);

impl Remote {
    pub fn new(settings: RemoteSettings) -> Arc<Self> {
        let misses = Memo::new(4096);
        Arc::new(Self { settings, transport: OnceLock::new(), account: Mutex::default(), misses })
    }

    pub fn url(&self) -> String {
        self.settings.url.to_string()
    }

    /// It gives each evaluator's first error once, and no other.
    pub fn take_error(&self) -> Option<RemoteError> {
        self.account.lock().untold.take()
    }

    pub(super) fn may_have(&self, key_id: &str) -> bool {
        let missed = self.misses.get(&key_id.to_owned());
        !self.account.lock().is_given_up && missed.is_none_or(|at| at.elapsed() > MISS_LASTS)
    }

    pub(super) fn note_miss(&self, key_id: &str) {
        self.misses.insert(key_id.to_owned(), Instant::now(), 1);
    }

    /// A key's builds that a trusted key has signed, newest first, and the fault of any other.
    pub(super) fn remote_entries(
        &self,
        job: &Job<'_>,
        bucket: Bucket,
        key_id: &str,
    ) -> (Vec<RemoteEntry>, Option<RemoteError>) {
        let name = index_name(bucket, key_id);
        let Some(found) = self.get(job, &name, MAX_INDEX_BYTES, 0) else {
            return (Vec::new(), None);
        };
        let is_first = !std::mem::replace(&mut self.account.lock().is_address_checked, true);
        let Some(index) = found else {
            let is_empty = is_first && self.get(job, MARKER, 0, 0) == Some(None);
            return (Vec::new(), is_empty.then_some(RemoteError::Empty));
        };
        let damaged = || RemoteError::Damaged(name.clone());
        let (envelopes, is_whole) = Envelope::read_all(&index);
        let mut fault = (!is_whole || envelopes.is_empty()).then(damaged);
        let mut remote_entries = Vec::new();
        for envelope in envelopes.iter().rev().take(MAX_ENVELOPES) {
            match envelope.open(&name) {
                Some(_) if !self.settings.trusted_keys.contains(&envelope.signer) => {
                    fault.get_or_insert(RemoteError::Untrusted(envelope.signer));
                }
                text => match text.and_then(|text| RemoteEntry::from_text(text, key_id)) {
                    Some(remote_entry) => remote_entries.push(remote_entry),
                    None => fault = Some(damaged()),
                },
            }
        }
        (remote_entries, fault)
    }

    /// The archive's bytes, if they are the ones that were signed.
    pub(super) fn download(&self, job: &Job<'_>, archive: &Archive) -> Option<Vec<u8>> {
        let start = Instant::now();
        let found = self.get(job, &archive.name(), archive.bytes, archive.bytes)?;
        let bytes = found.filter(|bytes| archive.is(bytes));
        if bytes.is_none() {
            self.report(RemoteError::Damaged(archive.name()));
            self.account.lock().lost_time += start.elapsed();
        }
        bytes
    }

    pub(super) fn report(&self, error: RemoteError) {
        tracing::debug!(?error, "the remote cache is given up");
        let mut account = self.account.lock();
        account.is_given_up |= matches!(error, RemoteError::Unreachable(_) | RemoteError::TooSlow);
        if !std::mem::replace(&mut account.has_had_error, true) {
            account.untold = Some(error);
        }
    }

    /// The outer `None` is for no answer, and the inner one for no such object.
    fn get(
        &self,
        job: &Job<'_>,
        name: &str,
        max_bytes: u64,
        expected_bytes: u64,
    ) -> Option<Option<Vec<u8>>> {
        let transport =
            match self.transport.get_or_init(|| Transport::open(&self.settings, Role::Reader)) {
                Ok(transport) => transport,
                Err(why) => return self.give_up(RemoteError::Unreachable(why.clone())),
            };
        let fair_time =
            FAIR_LATENCY + Duration::from_secs_f64(expected_bytes as f64 / FAIR_BYTES_PER_SECOND);
        let start = Instant::now();
        let awaited = transport.get(name, max_bytes);
        loop {
            let outcome = awaited.recv_timeout(TICK);
            let lost_now = start.elapsed().saturating_sub(fair_time);
            let mut account = self.account.lock();
            let error = match outcome {
                Ok(Ok(found)) => {
                    account.lost_time += lost_now;
                    tracing::debug!(name, bytes = found.as_ref().map(Vec::len), "remote get");
                    return Some(found);
                }
                Ok(Err(why)) => RemoteError::Unreachable(why),
                Err(RecvTimeoutError::Disconnected) => {
                    RemoteError::Unreachable("its client failed".to_owned())
                }
                Err(_) if account.is_given_up || job.cancel.is_cancelled() => return None,
                Err(_) if account.lost_time + lost_now > TIMEOUT => RemoteError::TooSlow,
                Err(RecvTimeoutError::Timeout) => continue,
            };
            drop(account);
            return self.give_up(error);
        }
    }

    fn give_up<T>(&self, error: RemoteError) -> Option<T> {
        self.report(error);
        None
    }
}
