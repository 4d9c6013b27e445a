//! Calls an entry by starting the provider's executable. It has the usual limits, but no sandbox.

use std::fs::File;
use std::io;

use super::call::{Answerer, Call, CallResult};
use super::verdict::{self, Verdict};
use crate::platform::{SanitizerReport, executable};
use crate::prepare::Executable;
use crate::wire::{Code, Fallible};

pub fn call(call: &Call<'_>, program: &Executable, answerer: Answerer<'_>) -> Fallible<CallResult> {
    let Call { services, provider, entry, input } = *call;
    let failed = |error: io::Error| {
        Code::ProviderInvokeFailed.error(format!("cannot start the provider's executable: {error}"))
    };
    let limits = &services.job.limits;
    let path = program.path();
    let reports = tempfile::tempdir_in(path.with_file_name("")).map_err(failed)?;
    let reports_folder = File::open(reports.path()).map_err(failed)?;

    let mut command = executable::command(&path, entry, &provider.directory);
    command.environment = services.environment.for_children();
    if program.is_sanitized {
        executable::configure_sanitizers(&mut command, limits.memory_bytes, &reports_folder);
    } else {
        executable::limit_memory(&mut command, limits.memory_bytes, input);
    }
    let slot = services.slots.acquire(services.job)?;
    let mut connection = executable::start(command).map_err(failed)?;
    let exchange = executable::call(&mut connection, input);
    let (ending, transcript) = call.follow(exchange, slot, answerer)?;

    let mut result = Verdict { call, images: &[] }.judge(ending, transcript);
    if let Some(report) = SanitizerReport::find(reports.path(), &path) {
        let bytes = std::fs::read(&path).map_err(failed)?;
        result.value = None;
        result.diagnostics = vec![verdict::sanitizer_error(call, &report, &bytes)];
    }
    Ok(result)
}
