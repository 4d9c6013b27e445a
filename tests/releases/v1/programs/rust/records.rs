//! Names every field and variant of the wire records, with its type.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cosmo_eval::*;

use super::is;

pub fn of_options(it: Options) {
    let _: Option<PathBuf> = it.working_directory;
    let _: Option<PathBuf> = it.config_path;
    let _: Option<PathBuf> = it.cache_dir;
    let _: Option<usize> = it.jobs;
    let _: Option<PathBuf> = it.helper_path;
}

pub fn of_provider_info(it: ProviderInfo) {
    let _: String = it.identity;
    let _: String = it.source;
    let _: Option<String> = it.context;
    let _: Vec<String> = it.entry_points;
}

pub fn of_warm_report(it: WarmReport) {
    let _: Status = it.status;
    let _: Vec<Diagnostic> = it.diagnostics;
    let _: BTreeMap<String, CosmoEvalResult> = it.contexts;
    let _: BTreeMap<String, CosmoEvalResult> = it.providers;
}

pub fn of_diagnostic(it: Diagnostic) {
    let _: Severity = it.severity;
    let _: String = it.code;
    let _: String = it.message;
    let _: Option<Span> = it.span;
    let _: Vec<Note> = it.notes;
    let _: Option<String> = it.rendered;
}

pub fn of_severity(it: Severity) {
    match it {
        Severity::Error => {}
        Severity::Warning => {}
        Severity::Note => {}
        _ => {}
    }
}

pub fn of_note(it: Note) {
    let _: String = it.message;
    let _: Option<Span> = it.span;
}

pub fn of_span(it: Span) {
    let _: String = it.file;
    let _: u32 = it.line;
    let _: u32 = it.column;
    let _: Option<u32> = it.end_line;
    let _: Option<u32> = it.end_column;
    let _: serde_json::Map<String, serde_json::Value> = it.extra;
}

pub fn of_requested_fact(it: RequestedFact) {
    match it {
        RequestedFact::Label(inner) => is::<String>(inner),
        RequestedFact::Query(inner) => is::<FactQuery>(inner),
        _ => {}
    }
}

pub fn of_fact_query(it: FactQuery) {
    let _: Option<String> = it.r#type;
    let _: Option<String> = it.value;
    let _: Option<String> = it.call;
    let _: Vec<String> = it.args;
    let _: Option<String> = it.receiver;
}

pub fn of_fact_answer(it: FactAnswer) {
    match it {
        FactAnswer::Label(inner) => is::<String>(inner),
        FactAnswer::Error(inner) => is::<FactError>(inner),
        FactAnswer::Type(inner) => is::<Box<TypeFacts>>(inner),
        FactAnswer::Call(inner) => is::<CallFacts>(inner),
        FactAnswer::Value(inner) => is::<ValueFacts>(inner),
        _ => {}
    }
}

pub fn of_fact_error(it: FactError) {
    let _: String = it.error;
}

pub fn of_type_facts(it: TypeFacts) {
    let _: String = it.r#type;
    let _: String = it.canonical;
    let _: TypeKind = it.kind;
    let _: u64 = it.size;
    let _: u64 = it.align;
    let _: u64 = it.data_size;
    let _: Vec<FieldFacts> = it.fields;
    let _: Vec<BaseFacts> = it.bases;
    let _: Vec<BitRange> = it.padding;
    let _: BTreeMap<String, bool> = it.traits;
    let _: Vec<Enumerator> = it.enumerators;
    let _: Vec<MethodFacts> = it.methods;
    let _: Option<String> = it.element;
    let _: Option<u64> = it.count;
}

pub fn of_type_kind(it: TypeKind) {
    match it {
        TypeKind::Struct => {}
        TypeKind::Class => {}
        TypeKind::Union => {}
        TypeKind::Enum => {}
        TypeKind::Array => {}
        TypeKind::Pointer => {}
        TypeKind::Reference => {}
        TypeKind::MemberPointer => {}
        TypeKind::Bool => {}
        TypeKind::Integer => {}
        TypeKind::Float => {}
        TypeKind::Other => {}
        _ => {}
    }
}

pub fn of_access(it: Access) {
    match it {
        Access::Public => {}
        Access::Protected => {}
        Access::Private => {}
    }
}

pub fn of_field_facts(it: FieldFacts) {
    let _: String = it.name;
    let _: String = it.r#type;
    let _: String = it.canonical;
    let _: u64 = it.offset_bits;
    let _: u64 = it.size_bits;
    let _: bool = it.bit_field;
    let _: Access = it.access;
}

pub fn of_base_facts(it: BaseFacts) {
    let _: String = it.r#type;
    let _: u64 = it.offset_bits;
    let _: bool = it.r#virtual;
}

pub fn of_bit_range(it: BitRange) {
    let _: u64 = it.offset_bits;
    let _: u64 = it.size_bits;
}

pub fn of_enumerator(it: Enumerator) {
    let _: String = it.name;
    let _: String = it.value;
}

pub fn of_method_facts(it: MethodFacts) {
    let _: String = it.name;
    let _: String = it.signature;
    let _: Access = it.access;
    let _: bool = it.r#virtual;
    let _: bool = it.r#static;
    let _: bool = it.deleted;
    let _: Option<String> = it.symbol;
}

pub fn of_value_facts(it: ValueFacts) {
    let _: String = it.r#type;
    let _: String = it.value;
}

pub fn of_call_facts(it: CallFacts) {
    let _: String = it.signature;
    let _: String = it.return_type;
    let _: bool = it.noexcept;
    let _: String = it.symbol;
}

pub fn of_cosmo_eval_request(it: CosmoEvalRequest) {
    let _: Option<String> = it.compiler_id;
    let _: Option<String> = it.eval_identity;
    let _: Option<String> = it.provider_identity;
    let _: Option<String> = it.generated_entry_source;
    let _: Option<Vec<String>> = it.entry_points;
    let _: Option<Vec<String>> = it.invoke;
    let _: Option<String> = it.serialized_input;
    let _: OutputKind = it.output_kind;
    let _: Option<String> = it.context;
    let _: Vec<String> = it.headers;
    let _: Vec<String> = it.imports;
    let _: Vec<String> = it.include_paths;
    let _: Vec<String> = it.library_search_paths;
    let _: Vec<String> = it.compile_options;
    let _: Vec<String> = it.support_library_identities;
    let _: Vec<String> = it.prime_sources;
    let _: TargetSettings = it.target;
    let _: ResourceLimits = it.resource_limits;
    let _: ToolchainIdentity = it.toolchain_identity;
    let _: Option<ExpectedContextKey> = it.precompiled_context_key;
    let _: Option<String> = it.backend;
    let _: Vec<RequestedFact> = it.requested_facts;
    let _: Purity = it.purity;
    let _: Vec<String> = it.readable_files;
}

pub fn of_output_kind(it: OutputKind) {
    match it {
        OutputKind::Value => {}
        OutputKind::Macro => {}
        _ => {}
    }
}

pub fn of_purity(it: Purity) {
    match it {
        Purity::Trust => {}
        Purity::Rerun => {}
        Purity::Check => {}
        _ => {}
    }
}

pub fn of_target_settings(it: TargetSettings) {
    let _: Option<String> = it.cxx_standard;
    let _: Option<String> = it.target_triple;
    let _: Option<String> = it.build_profile;
    let _: bool = it.run_on_host;
}

pub fn of_resource_limits(it: ResourceLimits) {
    let _: Option<u64> = it.timeout_millis;
    let _: Option<u64> = it.compile_timeout_millis;
    let _: Option<u64> = it.max_output_bytes;
    let _: Option<u64> = it.max_memory_bytes;
}

pub fn of_toolchain_identity(it: ToolchainIdentity) {
    let _: Option<String> = it.clang_executable;
    let _: Option<String> = it.gnu_toolchain;
    let _: Option<String> = it.llvm_version;
    let _: Option<String> = it.clang_version;
    let _: Option<String> = it.manifest_path;
    let _: Option<String> = it.cache_path;
    let _: Option<bool> = it.offline_mode;
    let _: Option<String> = it.target_platform;
    let _: Option<String> = it.target_architecture;
}

pub fn of_expected_context_key(it: ExpectedContextKey) {
    match it {
        ExpectedContextKey::Id(inner) => is::<String>(inner),
        ExpectedContextKey::Fields(inner) => is::<Box<PrecompiledContextKey>>(inner),
        _ => {}
    }
}

pub fn of_precompiled_context_key(it: PrecompiledContextKey) {
    let _: Option<String> = it.cxx_standard;
    let _: Option<String> = it.target_triple;
    let _: Option<ToolchainIdentity> = it.toolchain_identity;
    let _: Option<Vec<String>> = it.include_paths;
    let _: Option<Vec<String>> = it.headers;
    let _: Option<Vec<String>> = it.imports;
    let _: Option<Vec<String>> = it.compile_options;
    let _: Option<Vec<String>> = it.support_library_identities;
    let _: Option<String> = it.eval_session_profile;
}

pub fn of_cosmo_eval_result(it: CosmoEvalResult) {
    let _: Status = it.status;
    let _: Vec<Diagnostic> = it.diagnostics;
    let _: Option<String> = it.serialized_output;
    let _: Vec<EntryOutput> = it.outputs;
    let _: Vec<FactAnswer> = it.requested_cpp_facts;
    let _: Vec<String> = it.support_binding_metadata;
    let _: Vec<String> = it.dependencies;
    let _: Vec<Artifact> = it.artifacts;
    let _: CacheSummary = it.cache_summary;
    let _: CapturedOutput = it.captured_output;
    let _: Option<ToolchainIdentity> = it.toolchain_identity;
    let _: BTreeMap<String, f64> = it.timings_millis;
}

pub fn of_status(it: Status) {
    match it {
        Status::Succeeded => {}
        Status::Failed => {}
        Status::Unsupported => {}
        _ => {}
    }
}

pub fn of_entry_output(it: EntryOutput) {
    let _: String = it.entry_point;
    let _: String = it.serialized_output;
}

pub fn of_artifact(it: Artifact) {
    let _: String = it.kind;
    let _: String = it.path;
    let _: String = it.digest;
}

pub fn of_cache_summary(it: CacheSummary) {
    let _: String = it.key_id;
    let _: CacheState = it.state;
    let _: String = it.artifact_path;
    let _: String = it.message;
    let _: CacheMode = it.mode;
    let _: u32 = it.modules_built;
    let _: CacheState = it.provider;
    let _: CacheState = it.result;
}

pub fn of_cache_state(it: CacheState) {
    match it {
        CacheState::Created => {}
        CacheState::Reused => {}
        CacheState::Invalidated => {}
        CacheState::Disabled => {}
        CacheState::Unknown => {}
        _ => {}
    }
}

pub fn of_cache_mode(it: CacheMode) {
    match it {
        CacheMode::Modules => {}
        CacheMode::Textual => {}
        _ => {}
    }
}

pub fn of_captured_output(it: CapturedOutput) {
    let _: u64 = it.stdout_bytes;
    let _: u64 = it.stderr_bytes;
    let _: String = it.stdout_preview;
    let _: String = it.stderr_preview;
}
