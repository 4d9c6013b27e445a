//! The request, as a compiler writes it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::json::{given, given_option, text_or_record};
use super::{Arguments, HostFact, RequestedFact};

/// One thing to compile, run or ask. Every field is optional.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a request object")]
#[non_exhaustive]
pub struct CosmoEvalRequest {
    /// A label for logs. It enters no key.
    pub compiler_id: Option<String>,
    /// A label for logs. It enters no key.
    pub eval_identity: Option<String>,
    /// With no source given, names a provider declared in `cosmo-eval.toml`.
    pub provider_identity: Option<String>,
    /// The provider's C++. Diagnostics call it `<provider>`.
    pub generated_entry_source: Option<String>,
    /// Instead, the provider's file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_file: Option<String>,
    /// The functions that the source must define. The default is `cosmo_eval_entry`.
    #[serde(deserialize_with = "given_option")]
    pub entry_points: Option<Vec<String>>,
    /// Which entries to run, in order. The default is all; an empty list only compiles.
    #[serde(deserialize_with = "given_option")]
    pub invoke: Option<Vec<String>>,
    /// The text handed to each entry.
    pub serialized_input: Option<String>,
    /// Typed values for each entry's parameters, instead of `serializedInput`.
    #[serde(deserialize_with = "Arguments::given")]
    pub arguments: Option<Arguments>,
    /// What the compiler has answered so far. Giving it, even empty, lets a provider ask.
    #[serde(deserialize_with = "given_option")]
    pub host_facts: Option<Vec<HostFact>>,
    /// How an entry's text is treated.
    #[serde(deserialize_with = "given")]
    pub output_kind: OutputKind,
    /// A `[context.NAME]` to start from. The request's lists are appended to it.
    pub context: Option<String>,
    /// Headers in order: `<vector>`, `"a.h"` or `a.h`.
    #[serde(deserialize_with = "given")]
    pub headers: Vec<String>,
    /// `c++/vector` for the header `<vector>`, or a qualified name that must resolve.
    #[serde(deserialize_with = "given")]
    pub imports: Vec<String>,
    /// C++ texts, in order, after the headers and before the source. They are part of the context.
    #[serde(deserialize_with = "given")]
    pub prelude: Vec<String>,
    /// Folders to search for headers.
    #[serde(deserialize_with = "given")]
    pub include_paths: Vec<String>,
    /// Folders to search for support libraries.
    #[serde(deserialize_with = "given")]
    pub library_search_paths: Vec<String>,
    /// Clang options, one argument per element.
    #[serde(deserialize_with = "given")]
    pub compile_options: Vec<String>,
    /// Packages whose compile options pkg-config gives. No library is loaded.
    #[serde(deserialize_with = "given")]
    pub pkg_config: Vec<String>,
    /// Each is a `[support.NAME]`, a library in `librarySearchPaths`, or only a key ingredient.
    #[serde(deserialize_with = "given")]
    pub support_library_identities: Vec<String>,
    /// C++ texts that exercise templates, so that the context holds their compiled code.
    #[serde(deserialize_with = "given")]
    pub prime_sources: Vec<String>,
    /// The language standard, target and profile.
    #[serde(deserialize_with = "given")]
    pub target: TargetSettings,
    /// Bounds on time, memory and output.
    #[serde(deserialize_with = "given")]
    pub resource_limits: ResourceLimits,
    /// Selects a Clang, and states which version is expected.
    #[serde(deserialize_with = "given")]
    pub toolchain_identity: ToolchainIdentity,
    /// The context key that the caller expects.
    #[serde(deserialize_with = "given_option")]
    pub precompiled_context_key: Option<ExpectedContextKey>,
    /// `clang-modules` (the default), `clang-textual` or `clang-plain`.
    pub backend: Option<String>,
    /// Queries about C++ types, values and calls.
    #[serde(deserialize_with = "given")]
    pub requested_facts: Vec<RequestedFact>,
    /// Whether a stored result may be returned.
    #[serde(deserialize_with = "given")]
    pub purity: Purity,
    /// Files and folders that the provider may read.
    #[serde(deserialize_with = "given")]
    pub readable_files: Vec<String>,
    /// Unsaved texts by path. Each stands for that file, which need not exist, wherever it is read.
    #[serde(deserialize_with = "given")]
    pub overlays: BTreeMap<String, String>,
    /// Where relative paths start and the config is looked for, instead of the evaluator's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub working_directory: Option<String>,
    /// The config, instead of the evaluator's or the nearest one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_path: Option<String>,
}

/// How an entry's text is treated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OutputKind {
    /// It is returned as it is.
    #[default]
    Value,
    /// It is validated as a `MacroFunctionOutput`.
    Macro,
    /// The same, and then it is rewritten in the forms that cosmo0's tree has.
    Cosmo0,
}

/// How far a provider is trusted to be pure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Purity {
    /// A stored result may be returned.
    #[default]
    Trust,
    /// The same, even if it reads the clock, entropy or a property of the machine.
    Assume,
    /// The provider always runs.
    Rerun,
    /// It runs again under changed conditions, and with `clang-textual`, and the results are compared.
    Check,
}

/// What to compile for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
#[non_exhaustive]
pub struct TargetSettings {
    /// The default is `c++17`.
    pub cxx_standard: Option<String>,
    /// The default is the host.
    pub target_triple: Option<String>,
    /// Any name. It is part of the key, and `release` optimizes.
    pub build_profile: Option<String>,
    /// For a foreign target: build the entry for the host, and answer facts for the target.
    #[serde(deserialize_with = "given")]
    pub run_on_host: bool,
}

/// Bounds on one request. Zero is invalid.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
#[non_exhaustive]
pub struct ResourceLimits {
    /// For running each entry. The default is 10000.
    #[serde(deserialize_with = "given_option")]
    pub timeout_millis: Option<u64>,
    /// For each run of Clang. The default is 120000.
    #[serde(deserialize_with = "given_option")]
    pub compile_timeout_millis: Option<u64>,
    /// For the returned value. The default is 16 MiB.
    #[serde(deserialize_with = "given_option")]
    pub max_output_bytes: Option<u64>,
    /// For each entry and each run of Clang. The default is 2 GiB.
    #[serde(deserialize_with = "given_option")]
    pub max_memory_bytes: Option<u64>,
}

/// A Clang installation: the one wanted, in a request; the one used, in a result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
#[non_exhaustive]
pub struct ToolchainIdentity {
    /// The `clang++` to run: a path, or a name on `PATH`.
    pub clang_executable: Option<String>,
    /// The GCC prefix whose libstdc++ is used.
    pub gnu_toolchain: Option<String>,
    /// Its first dotted number must be a prefix of the version found.
    pub llvm_version: Option<String>,
    /// Its first dotted number must be a prefix of the version found.
    pub clang_version: Option<String>,
    /// A label.
    pub manifest_path: Option<String>,
    /// A label.
    pub cache_path: Option<String>,
    /// A label.
    #[serde(deserialize_with = "given_option")]
    pub offline_mode: Option<bool>,
    /// A label.
    pub target_platform: Option<String>,
    /// A label.
    pub target_architecture: Option<String>,
}

/// What a caller may say about the context key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(untagged)]
#[non_exhaustive]
pub enum ExpectedContextKey {
    /// A `keyId` from an earlier result.
    Id(String),
    /// Ingredients, which must agree with the request where they are given.
    Fields(Box<PrecompiledContextKey>),
}
text_or_record!(ExpectedContextKey, ExpectedContextKey::Id, ExpectedContextKey::Fields);

/// What decides whether two requests can share a precompiled context.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PrecompiledContextKey {
    /// The request's `target.cxxStandard`.
    pub cxx_standard: Option<String>,
    /// The request's `target.targetTriple`.
    pub target_triple: Option<String>,
    /// The request's `toolchainIdentity`.
    #[serde(deserialize_with = "given_option")]
    pub toolchain_identity: Option<ToolchainIdentity>,
    /// The request's `includePaths`.
    #[serde(deserialize_with = "given_option")]
    pub include_paths: Option<Vec<String>>,
    /// The request's `headers`.
    #[serde(deserialize_with = "given_option")]
    pub headers: Option<Vec<String>>,
    /// The request's `imports`.
    #[serde(deserialize_with = "given_option")]
    pub imports: Option<Vec<String>>,
    /// The request's `compileOptions`.
    #[serde(deserialize_with = "given_option")]
    pub compile_options: Option<Vec<String>>,
    /// The request's `supportLibraryIdentities`.
    #[serde(deserialize_with = "given_option")]
    pub support_library_identities: Option<Vec<String>>,
    /// The request's `target.buildProfile`.
    pub eval_session_profile: Option<String>,
}

impl CosmoEvalRequest {
    /// A request that compiles `source` and runs its `cosmo_eval_entry`.
    pub fn from_source(source: impl Into<String>) -> Self {
        Self { generated_entry_source: Some(source.into()), ..Self::default() }
    }

    /// A request that runs a provider declared in `cosmo-eval.toml` on `input`.
    pub fn for_provider(identity: impl Into<String>, input: impl Into<String>) -> Self {
        let provider_identity = Some(identity.into());
        let serialized_input = Some(input.into());
        Self { provider_identity, serialized_input, ..Self::default() }
    }
}
