//! Keys: one list of ingredients feeds both the hash and the explanation, so they cannot disagree.

use std::fmt::Display;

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
    pub lineage: Option<String>,
    pub ingredients: Vec<(&'static str, String)>,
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
        Self { bucket, subject: subject.into(), lineage: None, ingredients: Vec::new() }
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
        self.with(name, short_hex(blake3::hash(text.as_bytes())))
    }

    pub fn in_lineage(mut self, lineage: impl Into<Option<String>>) -> Self {
        self.lineage = lineage.into();
        self
    }

    pub fn id(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        // The engine's own code decides what an entry holds, so it is an ingredient of them all.
        hasher.update(crate::BUILD_ID.as_bytes()).update(self.bucket.folder().as_bytes());
        for (name, value) in &self.ingredients {
            hasher.update(name.as_bytes()).update(&(value.len() as u64).to_le_bytes());
            hasher.update(value.as_bytes());
        }
        short_hex(hasher.finalize())
    }

    pub fn listing(&self) -> Vec<(String, String)> {
        self.ingredients.iter().map(|(name, value)| (name.to_string(), value.clone())).collect()
    }
}

/// The length of a key's id: 160 bits in hexadecimal.
pub const ID_LENGTH: usize = 40;

pub fn short_hex(hash: blake3::Hash) -> String {
    hash.to_hex()[..ID_LENGTH].to_owned()
}

/// Says how two lists of ingredients differ.
pub fn difference(old: &[(String, String)], new: &[(String, String)]) -> Option<String> {
    let only = |these: &[(String, String)], those: &[(String, String)]| -> Vec<(String, String)> {
        these.iter().filter(|item| !those.contains(item)).cloned().collect()
    };
    let (mut removed, added) = (only(old, new), only(new, old));
    let mut changes = Vec::new();
    for (name, value) in added {
        changes.push(match removed.iter().position(|(other, _)| *other == name) {
            Some(at) => match removed.remove(at).1 {
                _ if is_opaque(&value) => format!("the {name} changed"),
                before => format!("{name} `{before}` became `{value}`"),
            },
            None if is_opaque(&value) => format!("a {name} was added"),
            None => format!("{name} `{value}` was added"),
        });
    }
    changes.extend(removed.iter().map(|(name, value)| match is_opaque(value) {
        true => format!("a {name} was removed"),
        false => format!("{name} `{value}` was removed"),
    }));
    // A change that a person made explains the digests that follow from it.
    if changes.iter().any(|change| change.contains('`')) {
        changes.retain(|change| change.contains('`'));
    }
    match changes.is_empty() {
        true => (old != new).then(|| "the order of its ingredients changed".to_owned()),
        false => Some(changes.join(", ")),
    }
}

/// Whether a text starts with a key's id, as the names of manifests and entry folders do.
pub fn is_opaque(text: &str) -> bool {
    text.as_bytes().get(..ID_LENGTH).is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit))
}
