//! The notes of a cache summary: what was rebuilt, and which faster way was not taken.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One rebuild, or one faster way that was not taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CacheNote {
    /// A stable name for the kind of note. Later releases may add more.
    pub code: String,
    /// What happened and why, for a person.
    pub message: String,
    /// The header or the cache entry that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

codes! {
    NoteCode ""
    InputChanged "input-changed"
    KeyChanged "key-changed"
    FactChanged "fact-changed"
    CacheRepaired "cache-repaired"
    HeadersAsText "headers-as-text"
    CodeNotShared "code-not-shared"
    PrimingNotUsed "priming-not-used"
    IncludesAsText "includes-as-text"
    NotLearned "not-learned"
    SupportNotFound "support-not-found"
    NoResidentCompiler "no-resident-compiler"
    LinkerStarted "linker-started"
    BuildingBehind "building-behind"
    PlainExecutable "plain-executable"
    PlatformLacks "platform-lacks"
    NoLibclang "no-libclang"
    NotStored "not-stored"
    CacheReadOnly "cache-read-only"
    RemoteNotUsed "remote-not-used"
}

impl CacheNote {
    pub(crate) fn new(code: NoteCode, message: String, subject: Option<&str>) -> Self {
        Self { code: code.name().to_owned(), message, subject: subject.map(str::to_owned) }
    }

    pub(crate) fn is(&self, code: NoteCode) -> bool {
        self.code == code.name()
    }
}
