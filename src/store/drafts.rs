//! Drafts: what requests with unsaved text have built.
//!
//! A draft never displaces another build, is evicted before all others, and ceases to be a draft when
//! a request with no unsaved text uses it. Most are of no use after the next keystroke, so an evaluator
//! also deletes its own as it makes more.

use std::collections::VecDeque;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::publish::Claim;
use super::{Bucket, Entry, manifest, upkeep};

/// How many an evaluator keeps. A keystroke makes two to four.
const MAX_DRAFTS: usize = 512;

/// The least recently used one is first.
#[derive(Default)]
pub struct Drafts(Mutex<VecDeque<DraftBuild>>);

struct DraftBuild {
    manifest: PathBuf,
    name: String,
}

impl Drafts {
    pub fn add<T>(&self, bucket: Bucket, entry: &Entry<T>) {
        // These take seconds to build, and typing does not give them new keys.
        if matches!(bucket, Bucket::Toolchains | Bucket::Layers | Bucket::Support) {
            return;
        }
        let mut drafts = self.0.lock();
        drafts.push_back(DraftBuild { manifest: entry.manifest.clone(), name: entry.name.clone() });
        let oldest = if drafts.len() > MAX_DRAFTS { drafts.pop_front() } else { None };
        drop(drafts);
        if let Some(oldest) = oldest {
            oldest.delete();
        }
    }

    pub fn note_use<T>(&self, entry: &Entry<T>) {
        let mut drafts = self.0.lock();
        let at = drafts.iter().rposition(|draft| draft.name == entry.name);
        if let Some(draft) = at.and_then(|at| drafts.remove(at)) {
            drafts.push_back(draft);
        }
    }
}

impl DraftBuild {
    /// At any obstacle, it is left for eviction.
    fn delete(self) {
        let Ok(Some(claim)) = Claim::try_new(&self.manifest) else { return };
        let mut records = manifest::read(&self.manifest);
        records.retain(|record| !record.is_draft || record.name != self.name);
        if manifest::rewrite(&claim.lock, &records).is_ok() {
            let listed = Vec::from_iter(records.iter().map(|record| record.name.as_str()));
            upkeep::sweep_key(&self.manifest, &listed);
        }
    }
}
