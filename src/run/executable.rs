//! Calls an entry of an executable that has no shim, and so has the usual limits but no sandbox.

use std::io;
use std::path::Path;

use super::call::{Answerer, Call, CallResult};
use super::verdict::{self, Verdict};
use crate::platform::{SanitizerReport, debugger, executable};
use crate::wire::{Code, Fallible};

pub fn call(
    call: &Call<'_>,
    program: &Path,
    is_sanitized: bool,
    answerer: Answerer<'_>,
) -> Fallible<CallResult> {
    let Call { services, provider, entry, input } = *call;
    let failed = |error: io::Error| {
        let message =
            format!("cannot start the provider's executable {}: {error}", program.display());
        match error.kind() {
            io::ErrorKind::PermissionDenied => Code::ProviderInvokeFailed
                .error(message)
                .hint("its folder must not be mounted `noexec`"),
            _ => Code::ProviderInvokeFailed.error(message),
        }
    };
    let limits = &services.job.limits;
    let reports = is_sanitized.then(|| tempfile::tempdir_in(program.with_file_name("")));
    let reports = reports.transpose().map_err(failed)?;

    let mut command = executable::command(program, entry, &provider.directory);
    command.environment = services.environment.for_children();
    executable::run_unwatched(&mut command);
    if let Some(debugger) = services.job.debugger {
        let slot = services.slots.acquire(services.job)?;
        let (mut connection, _terminal) =
            debugger::start(debugger, call.name(), command).map_err(failed)?;
        let (ending, transcript) =
            call.follow(executable::call(&mut connection, input), slot, answerer)?;
        if transcript.returned.is_none() {
            return Code::ProviderInvokeFailed
                .fail(format!("the debugger ended before `{}` returned", call.name()));
        }
        return Ok(Verdict { call, image: None }.judge(ending, transcript));
    }
    match &reports {
        Some(reports) => {
            executable::configure_sanitizers(&mut command, limits.memory_bytes, reports.path())
        }
        None => {
            command.max_memory = Some(executable::memory_with_runtime(limits.memory_bytes, input))
        }
    }
    // An entry cannot be run again if the host turns out to reap it, so any helper is used.
    command.supervisor = services.helper.find(services.environment).ok();
    services.helper.supervise(services.environment, &mut command)?;
    let slot = services.slots.acquire(services.job)?;
    let mut connection = executable::start(command).map_err(failed)?;
    let exchange = executable::call(&mut connection, input);
    let (ending, transcript) = call.follow(exchange, slot, answerer)?;

    let mut result = Verdict { call, image: None }.judge(ending, transcript);
    if let Some(report) = reports.and_then(|it| SanitizerReport::find(it.path(), program)) {
        let bytes = std::fs::read(program).map_err(failed)?;
        result.value = None;
        result.diagnostics = vec![verdict::sanitizer_error(call, &report, &bytes)];
    }
    Ok(result)
}
