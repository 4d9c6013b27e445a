//! Resolves a request's limits, and refuses a request that is too large.

use std::num::NonZeroU64;
use std::time::Duration;

use super::config::Package;
use super::invalid;
use crate::job::Limits;
use crate::wire::{Code, CosmoEvalRequest, Diagnostic, json};

/// So that no deadline or sum overflows. It is still years, or petabytes.
const HIGHEST_LIMIT: u64 = 1 << 50;

pub fn resolve(request: &CosmoEvalRequest, package: &Package) -> Result<Limits, Diagnostic> {
    let asked = &request.resource_limits;
    let config = &package.config.limits;
    let run = pick("timeoutMillis", asked.timeout_millis, config.timeout_millis)?;
    let compile =
        pick("compileTimeoutMillis", asked.compile_timeout_millis, config.compile_timeout_millis)?;
    let output = pick("maxOutputBytes", asked.max_output_bytes, config.max_output_bytes)?;
    let memory = pick("maxMemoryBytes", asked.max_memory_bytes, config.max_memory_bytes)?;
    let default = Limits::default();
    Ok(Limits {
        run_time: run.map_or(default.run_time, Duration::from_millis),
        compile_time: compile.map_or(default.compile_time, Duration::from_millis),
        output_bytes: output.unwrap_or(default.output_bytes),
        memory_bytes: memory.unwrap_or(default.memory_bytes),
    })
}

pub fn check_size(request: &CosmoEvalRequest) -> Result<(), Diagnostic> {
    let texts = request.serialized_input.iter().chain(&request.generated_entry_source);
    let texts = texts
        .chain(&request.prime_sources)
        .chain(&request.prelude)
        .chain(request.overlays.values());
    let arguments = request.arguments.iter().map(|list| list.as_json().len());
    let bytes: usize = texts.map(String::len).chain(arguments).sum();
    if bytes > json::MAX_REQUEST_BYTES {
        return Err(too_large());
    }
    if request.overlays.len() > json::MAX_LIST {
        return Err(invalid(
            "overlays",
            format!("they pass the limit of {} files", json::MAX_LIST),
        ));
    }
    Ok(())
}

pub fn too_large() -> Diagnostic {
    let limit = json::MAX_REQUEST_BYTES >> 20;
    Code::InvalidRequest.error(format!("the request passes the limit of {limit} MiB"))
}

fn pick(
    name: &str,
    asked: Option<u64>,
    configured: Option<NonZeroU64>,
) -> Result<Option<u64>, Diagnostic> {
    if asked == Some(0) {
        return Err(invalid(&format!("resourceLimits.{name}"), "a limit cannot be zero"));
    }
    Ok(asked.or(configured.map(NonZeroU64::get)).map(|limit| limit.min(HIGHEST_LIMIT)))
}
