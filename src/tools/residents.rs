//! Resident compilers: ordinary Clangs, stopped after the preamble and forked for each provider.
//!
//! A fork goes on exactly as the process would have, so its object is the same, byte for byte.
//! Whenever a resident does anything unexpected it is dropped, and a new Clang decides.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::compiler::{UnitFiles, is_main_file};
use super::process::{self, Streams, Watched};
use super::{Compiler, Copies, Services, Unit};
use crate::job::TICK;
use crate::platform::{
    self, Capability, Inherited, Reply, ResidentProcess, Signal, SignalKind, WatchLog, WatchScope,
};
use crate::store::Inputs;
use crate::util::memo::Memo;
use crate::wire::Fallible;

/// The most residents that wait for work, and the most memory that they hold beside the newest's.
/// The least recently used one goes first.
const MAX_IDLE: usize = 8;
const MAX_IDLE_BYTES: u64 = 512 << 20;
const IDLE_TIME: Duration = Duration::from_secs(30);

pub struct Residents {
    lifetime: Lifetime,
    idle: Mutex<Vec<Resident>>,
    /// Identities of toolchains that never reached the fork.
    unusable: Memo<String, ()>,
}

/// How long the evaluator will be used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    OneRequest,
    /// Several requests, after which the process ends.
    OneCommand,
    /// As long as a compiler or an editor runs.
    Session,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoResident {
    /// With one request to serve, it would be no faster.
    NotWorthwhile,
    PlatformLacks,
    ClangUnsuited,
    SourceTooLarge,
    /// It ended, or a file changed while it read the preamble.
    Lost,
}

/// Everything that decides a resident's state at the fork, apart from the files that it read.
#[derive(PartialEq, Eq)]
struct ResidentSetup {
    toolchain: String,
    arguments: Vec<String>,
    modules: Vec<String>,
    preamble: String,
    directory: PathBuf,
    /// The inode of the cache's folder, which may have been deleted and made again.
    cache: Option<u64>,
    memory: u64,
}

struct Resident {
    setup: ResidentSetup,
    process: ResidentProcess,
    inputs: Inputs,
    /// What Clang said about the preamble.
    stderr: String,
    bytes: u64,
    used: Instant,
}

impl Residents {
    pub fn new(lifetime: Lifetime) -> Self {
        Self { lifetime, idle: Mutex::default(), unusable: Memo::new(64) }
    }

    /// The compile, and what the resident had read before it.
    pub(super) fn compile(
        &self,
        compiler: &Compiler<'_>,
        arguments: &[String],
        copies: &Copies<'_>,
        unit: &Unit<'_>,
        modules: &[String],
    ) -> Fallible<Result<(Watched, Inputs), NoResident>> {
        if let Some(obstacle) = self.obstacle(compiler, unit) {
            return Ok(Err(obstacle));
        }
        let services = compiler.services;
        let setup = ResidentSetup {
            toolchain: compiler.toolchain.identity.clone(),
            arguments: arguments.to_vec(),
            modules: modules.to_vec(),
            preamble: [unit.own_header, unit.preamble].concat(),
            directory: unit.directory.to_owned(),
            cache: platform::Stamp::at(services.cache.root().path()).map(|stamp| stamp.inode),
            memory: process::memory_limit(services.job),
        };
        let _slot = services.slots.acquire(services.job)?;
        let _span = tracing::info_span!("tool", name = "resident Clang").entered();
        let start = Instant::now();
        let resident = match self.take(services, &setup) {
            Some(resident) => resident,
            None => match self.start(compiler, setup, copies, unit, start)? {
                Ok(resident) => resident,
                Err(obstacle) => return Ok(Err(obstacle)),
            },
        };
        let Some(watched) = resident.compile(services, unit, start)? else {
            return Ok(Err(NoResident::Lost));
        };
        let inputs = resident.inputs.clone();
        self.put_back(resident);
        Ok(Ok((watched, inputs)))
    }

    pub fn is_empty(&self) -> bool {
        self.idle.lock().is_empty()
    }

    pub fn retire_idle(&self) {
        let is_old = |resident: &mut Resident| resident.used.elapsed() > IDLE_TIME;
        let old: Vec<_> = self.idle.lock().extract_if(.., is_old).collect();
        drop(old);
    }

    fn obstacle(&self, compiler: &Compiler<'_>, unit: &Unit<'_>) -> Option<NoResident> {
        let toolchain = compiler.toolchain;
        if self.lifetime == Lifetime::OneRequest {
            Some(NoResident::NotWorthwhile)
        } else if !compiler.services.capabilities.has(Capability::Residents) {
            Some(NoResident::PlatformLacks)
        } else if !toolchain.is_watched || self.unusable.get(&toolchain.identity).is_some() {
            Some(NoResident::ClangUnsuited)
        } else if unit.source.len() >= ResidentProcess::CAPACITY {
            Some(NoResident::SourceTooLarge)
        } else {
            None
        }
    }

    /// An idle resident that was started so, and whose files are as it read them.
    fn take(&self, services: Services<'_>, setup: &ResidentSetup) -> Option<Resident> {
        let mut idle = self.idle.lock();
        let at = idle.iter().rposition(|resident| resident.setup == *setup)?;
        let mut resident = idle.remove(at);
        drop(idle);
        resident.inputs.check(services.cache.digests(), &services.job.overlays).ok()?;
        Some(resident)
    }

    fn put_back(&self, mut resident: Resident) {
        resident.used = Instant::now();
        let mut idle = self.idle.lock();
        idle.push(resident);
        let mut surplus = Vec::new();
        while is_too_many(&idle) {
            surplus.push(idle.remove(0));
        }
        // Ending a process takes time, so the lock goes first.
        drop(idle);
    }

    fn start(
        &self,
        compiler: &Compiler<'_>,
        setup: ResidentSetup,
        copies: &Copies<'_>,
        unit: &Unit<'_>,
        start: Instant,
    ) -> Fallible<Result<Resident, NoResident>> {
        let Services { job, cache, .. } = compiler.services;
        let program = setup.arguments[0].clone();
        let failed = |error| process::cannot_run(&program, error);
        let (process, streams, log) = launch(compiler, &setup, copies, unit)?;
        match process::wait(job, &program, start, || process.next_reply(TICK))? {
            Reply::Ready => {}
            // An error in the preamble ends Clang without a word here, and is no fault of the toolchain.
            Reply::Gone => return Ok(Err(NoResident::Lost)),
            Reply::Unusable | Reply::Compiled(_) => {
                self.unusable.insert(setup.toolchain, (), 1);
                return Ok(Err(NoResident::ClangUnsuited));
            }
        }
        let mut observations = log.read(unit.directory).map_err(failed)?;
        if copies.were_missed(&job.overlays, &observations) {
            return Ok(Err(NoResident::Lost));
        }
        copies.translate(&mut observations);
        observations.retain(|look| !cache.owns(&look.path) && !is_main_file(&look.path));
        let mut inputs = Inputs::default();
        let is_system = |path: &_| compiler.toolchain.is_system(path);
        if inputs.record(&observations, &is_system, cache.digests(), &job.overlays).is_err() {
            return Ok(Err(NoResident::Lost));
        }
        let stderr = streams.collect(ExitStatus::default()).map_err(failed)?.stderr;
        let bytes = process.own_bytes();
        Ok(Ok(Resident { setup, process, inputs: inputs.finished(), stderr, bytes, used: start }))
    }
}

impl Resident {
    /// `None` if the fork did not end as a compiler does.
    fn compile(
        &self,
        services: Services<'_>,
        unit: &Unit<'_>,
        start: Instant,
    ) -> Fallible<Option<Watched>> {
        let program = &self.setup.arguments[0];
        let failed = |error| process::cannot_run(program, error);
        let source = platform::memory_file(unit.source.as_bytes()).map_err(failed)?;
        let streams = Streams::new().map_err(failed)?;
        let log = WatchLog::new().map_err(failed)?;
        if self.process.submit(&source, &streams.stdout, &streams.stderr, &log).is_err() {
            return Ok(None);
        }
        let reply = process::wait(services.job, program, start, || self.process.next_reply(TICK));
        let Reply::Compiled(status) = reply? else { return Ok(None) };
        let mut output = streams.collect(status).map_err(failed)?;
        if Signal::of(status).is_some_and(|signal| signal.kind() == SignalKind::Abort) {
            process::check_resources(services, program, &output)?;
        }
        if !matches!(status.code(), Some(0 | 1)) {
            return Ok(None);
        }
        output.stderr.insert_str(0, &self.stderr);
        Ok(Some(Watched { output, observations: log.read(unit.directory).map_err(failed)? }))
    }
}

fn is_too_many(idle: &[Resident]) -> bool {
    let older = idle.iter().rev().skip(1);
    idle.len() > MAX_IDLE || older.map(|resident| resident.bytes).sum::<u64>() > MAX_IDLE_BYTES
}

fn launch(
    compiler: &Compiler<'_>,
    setup: &ResidentSetup,
    copies: &Copies<'_>,
    unit: &Unit<'_>,
) -> Fallible<(ResidentProcess, Streams, WatchLog)> {
    let Services { helper, environment, .. } = compiler.services;
    let failed = |error| process::cannot_run(&setup.arguments[0], error);
    let files = UnitFiles::new(unit, &vec![b' '; ResidentProcess::CAPACITY]).map_err(failed)?;
    let streams = Streams::new().map_err(failed)?;
    let log = WatchLog::new().map_err(failed)?;
    let mut command = compiler.command(setup.arguments.clone(), unit.directory);
    command.give_folder(Inherited::Cache, compiler.services.cache.root().path());
    command.max_memory = Some(setup.memory);
    copies.redirect(&mut command);
    streams.attach(&mut command);
    files.attach(&mut command, Inherited::Source);
    log.attach(&mut command, WatchScope::Files).map_err(failed)?;
    helper.supervise(environment, &mut command)?;
    Ok((ResidentProcess::spawn(command).map_err(failed)?, streams, log))
}
