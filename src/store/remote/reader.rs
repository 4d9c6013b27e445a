//! One evaluator's reading of a remote cache, and the bound on the time that it may lose there.

use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::parcel::{Archive, Parcel};
use super::push::MAX_SEALS;
use super::signing::{PublicKey, Seal};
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
pub enum RemoteTrouble {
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
    has_had_trouble: bool,
    /// Whether an object was found, or the marker was asked for.
    is_address_checked: bool,
    /// The first trouble, until a result has told of it.
    untold: Option<RemoteTrouble>,
}

/// The time that an evaluator may lose in all.
const PATIENCE: Duration = Duration::from_secs(3);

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

    /// It gives each evaluator's first trouble once, and no other.
    pub fn take_trouble(&self) -> Option<RemoteTrouble> {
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
    pub(super) fn parcels(
        &self,
        job: &Job<'_>,
        bucket: Bucket,
        key_id: &str,
    ) -> (Vec<Parcel>, Option<RemoteTrouble>) {
        let name = index_name(bucket, key_id);
        let Some(found) = self.get(job, &name, MAX_INDEX_BYTES, 0) else {
            return (Vec::new(), None);
        };
        let is_first = !std::mem::replace(&mut self.account.lock().is_address_checked, true);
        let Some(index) = found else {
            let is_empty = is_first && self.get(job, MARKER, 0, 0) == Some(None);
            return (Vec::new(), is_empty.then_some(RemoteTrouble::Empty));
        };
        let damaged = || RemoteTrouble::Damaged(name.clone());
        let (seals, is_whole) = Seal::read_all(&index);
        let mut fault = (!is_whole || seals.is_empty()).then(damaged);
        let mut parcels = Vec::new();
        for seal in seals.iter().rev().take(MAX_SEALS) {
            match seal.open(&name) {
                Some(_) if !self.settings.trusted_keys.contains(&seal.signer) => {
                    fault.get_or_insert(RemoteTrouble::Untrusted(seal.signer));
                }
                text => match text.and_then(|text| Parcel::from_text(text, key_id)) {
                    Some(parcel) => parcels.push(parcel),
                    None => fault = Some(damaged()),
                },
            }
        }
        (parcels, fault)
    }

    /// The archive's bytes, if they are the ones that were signed.
    pub(super) fn download(&self, job: &Job<'_>, archive: &Archive) -> Option<Vec<u8>> {
        let start = Instant::now();
        let found = self.get(job, &archive.name(), archive.bytes, archive.bytes)?;
        let bytes = found.filter(|bytes| archive.is(bytes));
        if bytes.is_none() {
            self.report(RemoteTrouble::Damaged(archive.name()));
            self.account.lock().lost_time += start.elapsed();
        }
        bytes
    }

    pub(super) fn report(&self, trouble: RemoteTrouble) {
        tracing::debug!(?trouble, "the remote cache is given up");
        let mut account = self.account.lock();
        account.is_given_up |=
            matches!(trouble, RemoteTrouble::Unreachable(_) | RemoteTrouble::TooSlow);
        if !std::mem::replace(&mut account.has_had_trouble, true) {
            account.untold = Some(trouble);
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
                Err(why) => return self.give_up(RemoteTrouble::Unreachable(why.clone())),
            };
        let fair_time =
            FAIR_LATENCY + Duration::from_secs_f64(expected_bytes as f64 / FAIR_BYTES_PER_SECOND);
        let start = Instant::now();
        let awaited = transport.get(name, max_bytes);
        loop {
            let outcome = awaited.recv_timeout(TICK);
            let lost_now = start.elapsed().saturating_sub(fair_time);
            let mut account = self.account.lock();
            let trouble = match outcome {
                Ok(Ok(found)) => {
                    account.lost_time += lost_now;
                    tracing::debug!(name, bytes = found.as_ref().map(Vec::len), "remote get");
                    return Some(found);
                }
                Ok(Err(why)) => RemoteTrouble::Unreachable(why),
                Err(RecvTimeoutError::Disconnected) => {
                    RemoteTrouble::Unreachable("its client failed".to_owned())
                }
                Err(_) if account.is_given_up || job.cancel.is_cancelled() => return None,
                Err(_) if account.lost_time + lost_now > PATIENCE => RemoteTrouble::TooSlow,
                Err(RecvTimeoutError::Timeout) => continue,
            };
            drop(account);
            return self.give_up(trouble);
        }
    }

    fn give_up<T>(&self, trouble: RemoteTrouble) -> Option<T> {
        self.report(trouble);
        None
    }
}
