//! Runs a build tool to its end, within the job's limits, and collects what it wrote.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Instant;

use crate::engine::Session;
use crate::job::{Job, TICK, raise};
use crate::store::unavailable;
use crate::sys::fd;
use crate::sys::process::Command;
use crate::wire::{Code, Failure, Fallible};

/// A limit meant for a small provider would otherwise stop Clang from starting.
const MIN_MEMORY: u64 = 512 << 20;

/// A file in memory that a tool can be told to write its output to.
pub const PRODUCT_FD: RawFd = 106;

/// Diagnostics past this are cut off.
const MAX_STDERR: u64 = 4 << 20;

pub struct Output {
    pub status: ExitStatus,
    /// What it wrote to [`PRODUCT_FD`].
    pub product: Vec<u8>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// Where a tool's output goes.
pub struct Streams {
    pub product: File,
    pub stdout: File,
    pub stderr: File,
}

/// The caller must not hold a slot.
pub fn run(session: &Session<'_>, command: Command<'_>) -> Fallible<Output> {
    let _slot = session.engine.slots.acquire(session.job)?;
    let program = command.arguments[0].clone();
    let failed = |error| cannot_run(&program, error);
    let streams = Streams::new().map_err(failed)?;
    let mut command: Command<'_> = command;
    streams.attach(&mut command);
    command.max_memory = Some(memory_limit(session.job));
    let mut process = command.spawn().map_err(failed)?;
    let status = wait(session.job, &program, Instant::now(), || process.wait(TICK))?;
    let output = streams.collect(status).map_err(failed)?;
    check_resources(session, &program, &output)?;
    Ok(output)
}

pub fn memory_limit(job: &Job<'_>) -> u64 {
    job.limits.memory_bytes.max(MIN_MEMORY)
}

/// Repeats `poll` until it has an answer, the job is cancelled, or the compile time is up.
pub fn wait<T>(
    job: &Job<'_>,
    program: &str,
    start: Instant,
    mut poll: impl FnMut() -> io::Result<Option<T>>,
) -> Fallible<T> {
    loop {
        if let Some(answer) = poll().map_err(|error| cannot_run(program, error))? {
            return Ok(answer);
        }
        job.check_cancelled()?;
        if start.elapsed() > job.limits.compile_time {
            let millis = job.limits.compile_time.as_millis();
            let error =
                Code::CompileTimeout.error(format!("{program} did not finish in {millis} ms"));
            return Err(error.hint(raise("compileTimeoutMillis")).into());
        }
    }
}

/// Tells a failure of the machine from a fault in the code, which alone may be stored.
pub fn check_resources(session: &Session<'_>, program: &str, output: &Output) -> Fallible<()> {
    if output.status.success() {
        return Ok(());
    }
    let find =
        |texts: &[&'static str]| texts.iter().copied().find(|text| output.stderr.contains(text));
    let signal = output.status.signal();
    let full = find(&[
        "No space left on device",
        "Disk quota exceeded",
        "File too large",
        "Input/output error",
    ]);
    if let Some(cause) = full.or((signal == Some(libc::SIGXFSZ)).then_some("File too large")) {
        return Err(unavailable(&session.engine.store.root.0, cause));
    }
    if find(&["LLVM ERROR: out of memory", "std::bad_alloc", "memory exhausted"]).is_some()
        && (signal.is_some() || !output.stderr.contains("generated."))
    {
        let limit = bytesize::ByteSize(memory_limit(session.job));
        let error =
            Code::MemoryLimit.error(format!("{program} needed more than {limit} of memory"));
        return Err(error.hint(raise("maxMemoryBytes")).into());
    }
    if let Some(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP) = signal {
        return Code::InternalError
            .fail(format!("{program} was stopped from outside ({})", output.status));
    }
    Ok(())
}

pub fn cannot_run(program: &str, error: io::Error) -> Failure {
    let code = match error.raw_os_error() {
        Some(libc::ENOENT | libc::EACCES | libc::ENOEXEC) => Code::MissingClang,
        Some(libc::EFBIG | libc::ENOSPC) => Code::CacheUnavailable,
        Some(libc::E2BIG) | None => Code::InvalidRequest,
        _ => Code::InternalError,
    };
    code.error(format!("cannot run {program}: {error}")).into()
}

impl Streams {
    pub fn new() -> io::Result<Self> {
        let file = || fd::memory_file(&[]);
        Ok(Self { product: file()?, stdout: file()?, stderr: file()? })
    }

    /// Reading stdin finds the end of stdout, which is to say nothing.
    pub fn attach<'a>(&'a self, command: &mut Command<'a>) {
        let (stdout, stderr) = (self.stdout.as_fd(), self.stderr.as_fd());
        command.fds.extend([
            (0, stdout),
            (1, stdout),
            (2, stderr),
            (PRODUCT_FD, self.product.as_fd()),
        ]);
    }

    pub fn collect(&self, status: ExitStatus) -> io::Result<Output> {
        let stderr = String::from_utf8_lossy(&fd::contents(&self.stderr, MAX_STDERR)?).into_owned();
        let [product, stdout] =
            [&self.product, &self.stdout].map(|file| fd::contents(file, u64::MAX));
        Ok(Output { status, product: product?, stdout: stdout?, stderr })
    }
}
