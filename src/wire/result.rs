//! The result, as a compiler reads it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CacheNote, Code, Diagnostic, FactAnswer, Failure, HostQuery, ToolchainIdentity};

/// What came of a request. Every request gets one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CosmoEvalResult {
    /// Whether it worked.
    pub status: Status,
    /// Errors, warnings and notes, from Clang, the provider and the engine.
    pub diagnostics: Vec<Diagnostic>,
    /// The first invoked entry's output.
    pub serialized_output: Option<String>,
    /// One output per entry that ran to its end.
    pub outputs: Vec<EntryOutput>,
    /// What a pending request needs answered. Add them to `hostFacts`, and ask again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_queries: Vec<HostQuery>,
    /// One answer per requested fact, then those that the provider asked for.
    pub requested_cpp_facts: Vec<FactAnswer>,
    /// The support libraries used, then the provider's `nativeSupportBindings`.
    pub support_binding_metadata: Vec<String>,
    /// The project files that the result depends on.
    pub dependencies: Vec<String>,
    /// The cached files that were used.
    pub artifacts: Vec<Artifact>,
    /// What was built and what was reused.
    pub cache_summary: CacheSummary,
    /// What the provider printed.
    pub captured_output: CapturedOutput,
    /// The Clang that was used.
    pub toolchain_identity: Option<ToolchainIdentity>,
    /// Where the time went, by phase, and the `total`.
    pub timings_millis: BTreeMap<String, f64>,
}

/// Whether a request worked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// No diagnostic is an error.
    #[default]
    Succeeded,
    /// The request, or its code, is at fault.
    Failed,
    /// It cannot be done on this machine or with this backend.
    Unsupported,
    /// The provider waits for `hostQueries`. Only a request with `hostFacts` gets this.
    Pending,
}

/// What one entry returned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EntryOutput {
    /// The function's name.
    pub entry_point: String,
    /// Its value as text.
    pub serialized_output: String,
}

/// A file in the cache.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Artifact {
    /// `module`, `support-library` or `provider`.
    pub kind: String,
    /// Where it is, until it is evicted.
    pub path: String,
    /// `blake3:HEX`.
    pub digest: String,
}

/// What the cache did for a request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CacheSummary {
    /// The hash of the context's key.
    pub key_id: String,
    /// What happened to the context.
    pub state: CacheState,
    /// The context's top module, if it has one.
    pub artifact_path: String,
    /// Why things were rebuilt or included as text.
    pub message: String,
    /// Every rebuild, and every faster way that was not taken, with its cause.
    #[serde(default)]
    pub notes: Vec<CacheNote>,
    /// How the headers reached the provider.
    pub mode: CacheMode,
    /// How many modules this request built.
    pub modules_built: u32,
    /// How many it took from the remote cache.
    #[serde(default)]
    pub modules_fetched: u32,
    /// What happened to the compiled provider.
    pub provider: CacheState,
    /// What happened to the stored result.
    pub result: CacheState,
}

/// What happened to a cached thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CacheState {
    /// It was built and stored.
    Created,
    /// It was found.
    Reused,
    /// A context was out of date, and was built again.
    Invalidated,
    /// The cache was not used for it.
    #[default]
    Disabled,
    /// The request failed before it reached the context.
    Unknown,
}

/// How headers reach a provider.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CacheMode {
    /// As modules. `message` names any that follow as text.
    #[default]
    Modules,
    /// All as text.
    Textual,
}

/// What the provider wrote to its standard streams.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CapturedOutput {
    /// How much went to stdout.
    pub stdout_bytes: u64,
    /// How much went to stderr.
    pub stderr_bytes: u64,
    /// The first 4 KiB of stdout.
    pub stdout_preview: String,
    /// The first 4 KiB of stderr.
    pub stderr_preview: String,
    /// The last 4 KiB of stdout, if the preview does not have it all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdout_tail: Option<String>,
    /// The same of stderr.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stderr_tail: Option<String>,
}

impl CosmoEvalResult {
    /// The result as one line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a result has only text keys")
    }

    /// The result of a request that was refused before any work.
    pub(crate) fn refusal(failure: impl Into<Failure>) -> Self {
        let mut result = Self { diagnostics: failure.into().0, ..Self::default() };
        result.cache_summary.state = CacheState::Unknown;
        result.settle_status();
        result
    }

    pub(crate) fn settle_status(&mut self) {
        let unsupported = [
            Code::MissingClang,
            Code::MissingCosmo0,
            Code::UnsupportedBackend,
            Code::UnsupportedTarget,
        ];
        self.status = match self.diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
            None if self.host_queries.is_empty() => Status::Succeeded,
            None => Status::Pending,
            Some(error) if unsupported.iter().any(|code| error.is(*code)) => Status::Unsupported,
            Some(_) => Status::Failed,
        };
    }
}
