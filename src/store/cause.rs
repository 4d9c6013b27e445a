//! Why an earlier build could not be used. A manifest keeps the words, for `explain` to repeat.

use std::fmt;
use std::path::PathBuf;

use crate::util::text::starts_with_digest;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RebuildCause {
    Input(PathBuf, InputChange),
    FileDamaged {
        name: String,
    },
    FileDeleted {
        name: String,
    },
    FolderDeleted,
    /// Something that it refers to by path is now elsewhere, or has other bytes.
    Unbound,
    FactChanged,
    /// A layer that it was compiled against is not among the context's layers now.
    LayerChanged,
    /// It was built on lessons, which never leave the machine.
    HasLessons,
    /// The last build of its logical name had another key. With no changes, only the order differs.
    Key(Vec<KeyChange>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputChange {
    Changed,
    Deleted,
    Created,
    OtherFiles,
    Relinked,
    Reachable,
}

/// An ingredient that was added, removed or replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyChange {
    name: String,
    before: Option<String>,
    after: Option<String>,
}

type Ingredients = [(String, String)];

impl RebuildCause {
    /// Whether there was a build of this very key.
    pub fn is_staleness(&self) -> bool {
        !matches!(self, Self::Key(_))
    }

    pub fn changed(path: PathBuf) -> Self {
        Self::Input(path, InputChange::Changed)
    }

    pub(super) fn between(old: &Ingredients, new: &Ingredients) -> Option<Self> {
        if old == new {
            return None;
        }
        let mut removed: Vec<_> = old.iter().filter(|item| !new.contains(item)).cloned().collect();
        let mut changes = Vec::new();
        for (name, value) in new.iter().filter(|item| !old.contains(item)).cloned() {
            let replaced = removed.iter().position(|(other, _)| *other == name);
            let before = replaced.map(|at| removed.remove(at).1);
            changes.push(KeyChange { name, before, after: Some(value) });
        }
        for (name, value) in removed {
            changes.push(KeyChange { name, before: Some(value), after: None });
        }
        // A change that a person made explains the digests that follow from it.
        if changes.iter().any(KeyChange::is_readable) {
            changes.retain(KeyChange::is_readable);
        }
        Some(Self::Key(changes))
    }
}

impl KeyChange {
    fn is_readable(&self) -> bool {
        self.after.as_ref().or(self.before.as_ref()).is_some_and(|it| !starts_with_digest(it))
    }
}

impl fmt::Display for RebuildCause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(path, change) => write!(out, "{} {change}", path.display()),
            Self::FileDamaged { name } => write!(out, "the cached file {name} was damaged"),
            Self::FileDeleted { name } => write!(out, "the cached file {name} was deleted"),
            Self::FolderDeleted => out.write_str("the cached files were deleted"),
            Self::Unbound => out.write_str("a cached file that it refers to was moved or rebuilt"),
            Self::FactChanged => out.write_str("a fact that it asked for changed"),
            Self::LayerChanged => out.write_str("a layer below it changed"),
            Self::HasLessons => out.write_str("it was built on lessons, which are never pushed"),
            Self::Key(changes) if changes.is_empty() => {
                out.write_str("the order of its ingredients changed")
            }
            Self::Key(changes) => {
                let changes: Vec<_> = changes.iter().map(ToString::to_string).collect();
                out.write_str(&changes.join(", "))
            }
        }
    }
}

impl fmt::Display for InputChange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Changed => "changed",
            Self::Deleted => "was deleted",
            Self::Created => "was created",
            Self::OtherFiles => "has other files",
            Self::Reachable => "is no longer in a forbidden folder",
            Self::Relinked => "became a link, or ceased to be one",
        })
    }
}

impl fmt::Display for KeyChange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match (&self.before, &self.after, self.is_readable()) {
            (Some(before), Some(after), true) => write!(out, "{name} `{before}` became `{after}`"),
            (None, Some(after), true) => write!(out, "{name} `{after}` was added"),
            (Some(before), None, true) => write!(out, "{name} `{before}` was removed"),
            (Some(_), Some(_), false) => write!(out, "the {name} changed"),
            (None, Some(_), false) => write!(out, "a {name} was added"),
            (_, None, _) => write!(out, "a {name} was removed"),
        }
    }
}
