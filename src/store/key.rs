//! Keys: one list of ingredients feeds both the hash and the explanation, so they cannot disagree.

use std::fmt::Display;

use crate::util::text::digest;
use crate::util::{BUILD_ID, guard};

/// A kind of entry. Each has its own folder, with a version in its name: a release that changes
/// what an entry means takes a new version, and so never reads another release's entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bucket {
    Toolchains,
    Headers,
    Layers,
    Contexts,
    Support,
    Providers,
    Facts,
    Results,
    History,
}

#[derive(Clone, Debug)]
pub struct Key {
    pub bucket: Bucket,
    /// What the entry is, for people.
    pub subject: String,
    /// What stays the same when the ingredients change, so that a miss can say which one did.
    pub logical_name: Option<String>,
    pub ingredients: Vec<(&'static str, String)>,
    /// Cached files that the entry refers to by path. They say where it was built and not what it
    /// is, so they are compared on lookup but enter no identity.
    bindings: Vec<String>,
    /// Whether the remote cache may have it.
    pub(super) travels: bool,
}

impl Bucket {
    pub const ALL: [Bucket; 9] = [
        Self::Toolchains,
        Self::Headers,
        Self::Layers,
        Self::Contexts,
        Self::Support,
        Self::Providers,
        Self::Facts,
        Self::Results,
        Self::History,
    ];

    pub fn folder(self) -> &'static str {
        match self {
            Self::Toolchains => "toolchains-v1",
            Self::Headers => "headers-v1",
            Self::Layers => "layers-v1",
            Self::Contexts => "contexts-v1",
            Self::Support => "support-v1",
            Self::Providers => "providers-v1",
            Self::Facts => "facts-v1",
            Self::Results => "results-v1",
            Self::History => "history-v1",
        }
    }

    /// Whether `name` is a bucket of this release or another.
    pub fn is_folder(name: &str) -> bool {
        let kind = |name: &str| {
            let (kind, version) = name.rsplit_once("-v")?;
            version.parse::<u32>().ok().map(|_| kind.to_owned())
        };
        kind(name).is_some_and(|found| {
            Self::ALL.iter().any(|bucket| kind(bucket.folder()).as_ref() == Some(&found))
        })
    }
}

impl Key {
    pub fn new(bucket: Bucket, subject: impl Into<String>) -> Self {
        Self {
            bucket,
            subject: subject.into(),
            logical_name: None,
            ingredients: Vec::new(),
            bindings: Vec::new(),
            travels: false,
        }
    }

    pub fn with(mut self, name: &'static str, value: impl Display) -> Self {
        self.ingredients.push((name, value.to_string()));
        self
    }

    pub fn with_each(
        self,
        name: &'static str,
        values: impl IntoIterator<Item = impl Display>,
    ) -> Self {
        values.into_iter().fold(self, |key, value| key.with(name, value))
    }

    /// Adds a text that is too long to show, by its digest.
    pub fn with_text(self, name: &'static str, text: &str) -> Self {
        self.with(name, digest([text]))
    }

    pub fn bound_to(mut self, files: impl IntoIterator<Item = String>) -> Self {
        self.bindings.extend(files);
        self
    }

    /// For what `warm` builds, and is slower to build than to fetch.
    pub fn uploadable(self) -> Self {
        Self { travels: true, ..self }
    }

    pub fn with_logical_name(mut self, logical_name: impl Into<Option<String>>) -> Self {
        self.logical_name = logical_name.into();
        self
    }

    pub fn id(&self) -> String {
        // The engine's own code decides what an entry holds, so it is an ingredient of them all.
        let guard_off = guard::switched_off().unwrap_or_default();
        let ingredients = self.ingredients.iter().flat_map(|(name, value)| [*name, value]);
        digest([BUILD_ID, &guard_off, self.bucket.folder()].into_iter().chain(ingredients))
    }

    pub(super) fn binding(&self) -> String {
        digest(&self.bindings)
    }

    pub fn listing(&self) -> Vec<(String, String)> {
        self.ingredients.iter().map(|(name, value)| (name.to_string(), value.clone())).collect()
    }
}
