//! Runs a build tool to its end, within the job's limits, and collects what it wrote.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::process::ExitStatus;
use std::time::Instant;

use super::{Services, diagnostics, helper};
use crate::job::{Job, Priority, TICK, raise};
use crate::platform::{
    self, Capability, Command, Inherited, Observation, Process, Signal, SignalKind, WatchLog,
    WatchScope, host, limits,
};
use crate::wire::{Code, Failure, Fallible};

/// A limit meant for a small provider would otherwise stop Clang from starting.
const MIN_MEMORY: u64 = 512 << 20;

/// Diagnostics past this are cut off.
const MAX_STDERR: u64 = 4 << 20;

/// The most characters of a tool's words that a note repeats.
const MAX_COMPLAINT: usize = 300;

const DISK_FAULTS: &[&str] =
    &["No space left on device", "Disk quota exceeded", "File too large", "Input/output error"];
const MEMORY_FAULTS: &[&str] = &["LLVM ERROR: out of memory", "std::bad_alloc", "memory exhausted"];

pub struct ToolOutput {
    pub status: ExitStatus,
    /// What it wrote to [`Inherited::Product`].
    pub product: Vec<u8>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

pub struct Watched {
    pub output: ToolOutput,
    /// Empty if the tool could not be watched.
    pub observations: Vec<Observation>,
}

/// Where a tool's output goes.
pub struct Streams {
    pub product: File,
    pub stdout: File,
    pub stderr: File,
}

/// The caller must not hold a slot.
pub fn run(services: Services<'_>, command: Command<'_>) -> Fallible<ToolOutput> {
    let program = command.program().to_owned();
    let output = match run_once(services, command.clone())? {
        None => run_once(services, command)?,
        output => output,
    };
    output.ok_or_else(|| {
        Code::InternalError.error(format!("the host took the exit status of {program}")).into()
    })
}

/// `None` if the host has reaped the tool, and so taken its status. That happens only once.
fn run_once(services: Services<'_>, command: Command<'_>) -> Fallible<Option<ToolOutput>> {
    let Services { job, slots, .. } = services;
    let mut slot = slots.acquire(job)?;
    let program = command.program().to_owned();
    let _span = tracing::info_span!("tool", name = program).entered();
    let failed = |error| cannot_run(&program, error);
    let streams = Streams::new().map_err(failed)?;
    let mut command: Command<'_> = command;
    streams.attach(&mut command);
    command.max_memory = Some(memory_limit(job));
    command.has_low_priority = job.priority != Priority::Request;
    services.helper.supervise(services.environment, &mut command)?;
    let mut process = command.spawn().map_err(failed)?;
    let mut start = Instant::now();
    let status = loop {
        match process.wait(TICK) {
            Ok(Some(status)) => break status,
            Ok(None) => check_time(job, &program, start)?,
            Err(error) if Process::was_reaped_by_host(&error) => return Ok(None),
            Err(error) => return Err(failed(error)),
        }
        if job.priority == Priority::Yielding && slots.are_wanted() {
            let paused_at = Instant::now();
            let _pause = process.pause();
            drop(slot);
            slot = slots.acquire(job)?;
            start += paused_at.elapsed();
        }
    };
    let output = streams.collect(status).map_err(failed)?;
    check_resources(services, &program, &output)?;
    Ok(Some(output))
}

/// [`run`], with a record of the paths that the tool looked at.
pub fn run_watched(
    services: Services<'_>,
    command: Command<'_>,
    scope: WatchScope,
) -> Fallible<Watched> {
    if !services.capabilities.has(Capability::Watch) {
        return Ok(Watched { output: run(services, command)?, observations: Vec::new() });
    }
    let program = command.program().to_owned();
    let directory = command.directory;
    let failed = |error| cannot_run(&program, error);
    let log = WatchLog::new().map_err(failed)?;
    let mut command: Command<'_> = command;
    log.attach(&mut command, scope).map_err(failed)?;
    let output = run(services, command)?;
    Ok(Watched { output, observations: log.read(directory).map_err(failed)? })
}

pub fn memory_limit(job: &Job<'_>) -> u64 {
    job.limits.memory_bytes.max(MIN_MEMORY)
}

/// Repeats `poll` until it has an answer, the job is cancelled, or the compile time is up.
pub fn wait<T>(
    job: &Job<'_>,
    program: &str,
    start: Instant,
    mut poll: impl FnMut() -> Option<T>,
) -> Fallible<T> {
    loop {
        if let Some(answer) = poll() {
            return Ok(answer);
        }
        check_time(job, program, start)?;
    }
}

fn check_time(job: &Job<'_>, program: &str, start: Instant) -> Fallible<()> {
    job.check_cancelled()?;
    if start.elapsed() > job.limits.compile_time {
        let millis = job.limits.compile_time.as_millis();
        let error = Code::CompileTimeout.error(format!("{program} did not finish in {millis} ms"));
        return Err(error.hint(raise("compileTimeoutMillis")).into());
    }
    Ok(())
}

/// Whether a tool's end says something about the code, and would be the same on another day.
///
/// A tool that rejects code exits with 1. Under a limit of the host's, even that may be an accident.
pub fn is_verdict(output: &ToolOutput) -> bool {
    output.status.success() || (output.status.code() == Some(1) && limits::low().is_empty())
}

/// Fails the request if a tool failed for a reason of the machine's that we can name.
///
/// A user's words can only be part of an error that has a place. With no such error, the end of
/// each line is the tool's or the system's own.
pub fn check_resources(services: Services<'_>, program: &str, output: &ToolOutput) -> Fallible<()> {
    if output.status.success() || diagnostics::rejects_code(output) {
        return Ok(());
    }
    let says = |text: &&str| output.stderr.lines().any(|line| line.ends_with(*text));
    let signal = Signal::of(output.status).map(Signal::kind);
    if let Some(cause) = DISK_FAULTS.iter().copied().find(says) {
        return Err(services.cache.unavailable(cause));
    }
    if signal == Some(SignalKind::FileTooLarge) {
        return Err(services.cache.unavailable("File too large"));
    }
    if MEMORY_FAULTS.iter().any(says) || signal == Some(SignalKind::OverMemory) {
        let limit = bytesize::ByteSize(memory_limit(services.job));
        let error =
            Code::MemoryLimit.error(format!("{program} needed more than {limit} of memory"));
        return Err(error.hint(raise("maxMemoryBytes")).into());
    }
    if signal == Some(SignalKind::FromOutside) {
        return Code::InternalError
            .fail(format!("{program} was stopped from outside ({})", output.status));
    }
    Ok(())
}

pub fn cannot_run(program: &str, error: io::Error) -> Failure {
    let code = match error.kind() {
        _ if host::is_no_program(&error) => Code::MissingClang,
        ErrorKind::FileTooLarge | ErrorKind::StorageFull => Code::CacheUnavailable,
        ErrorKind::NotConnected => return helper::unusable(error.to_string()),
        ErrorKind::ArgumentListTooLong => Code::InvalidRequest,
        _ if error.raw_os_error().is_none() => Code::InvalidRequest,
        _ => Code::InternalError,
    };
    code.error(format!("cannot run {program}: {error}")).into()
}

impl ToolOutput {
    /// The first thing that it complained of, or else how it ended.
    pub fn complaint(&self) -> String {
        let mut lines = self.stderr.lines().filter(|line| !line.trim().is_empty());
        let is_diagnostic = |line: &&str| line.contains("error") || line.contains("warning");
        let line = lines.clone().find(is_diagnostic).or(lines.next());
        line.map_or_else(
            || self.status.to_string(),
            |line| line.chars().take(MAX_COMPLAINT).collect(),
        )
    }
}

impl Streams {
    pub fn new() -> io::Result<Self> {
        let file = || platform::memory_file(&[]);
        Ok(Self { product: file()?, stdout: file()?, stderr: file()? })
    }

    /// Unless it is given another stdin, the tool finds the end of a file there.
    pub fn attach<'a>(&'a self, command: &mut Command<'a>) {
        if !command.has(Inherited::Stdin) {
            command.give(Inherited::Stdin, &self.stdout);
        }
        command.give(Inherited::Stdout, &self.stdout);
        command.give(Inherited::Stderr, &self.stderr);
        command.give(Inherited::Product, &self.product);
    }

    pub fn collect(&self, status: ExitStatus) -> io::Result<ToolOutput> {
        let stderr = platform::contents(&self.stderr, MAX_STDERR)?;
        Ok(ToolOutput {
            status,
            product: platform::contents(&self.product, u64::MAX)?,
            stdout: platform::contents(&self.stdout, u64::MAX)?,
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
        })
    }
}
