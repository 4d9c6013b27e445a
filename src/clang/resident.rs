//! Resident compilers: ordinary Clangs, stopped after the prelude and forked for each provider.
//!
//! A fork goes on exactly as the process would have, so its object is the same, byte for byte.
//! Whenever a resident does anything unexpected it is dropped, and the plain path decides.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::trace::{Log, Traced};
use super::{Clang, Unit, UnitFiles};
use crate::job::TICK;
use crate::memo::Memo;
use crate::store::Inputs;
use crate::sys::fd;
use crate::sys::process::Process;
use crate::tool::{self, Streams};
use crate::wire::Fallible;

/// The room for a provider. Clang maps a file only if it is large and does not end on a page.
const CAPACITY: usize = (128 << 10) - 1;

/// The most residents that wait for work. The least recently used one goes first.
const MAX_IDLE: usize = 4;
const IDLE_TIME: Duration = Duration::from_secs(30);

const CONTROL_FD: RawFd = 105;
const READY: i32 = -1;

pub struct Residents {
    enabled: bool,
    idle: Mutex<Vec<Resident>>,
    /// Identities of toolchains that never reached the fork.
    unusable: Memo<String, ()>,
}

/// Everything that decides a resident's state at the fork, apart from the files that it read.
#[derive(PartialEq, Eq)]
struct Setup {
    toolchain: String,
    arguments: Vec<String>,
    prelude: String,
    directory: PathBuf,
    memory: u64,
}

struct Resident {
    setup: Setup,
    control: UnixStream,
    _process: Process,
    inputs: Inputs,
    /// What Clang said about the prelude.
    stderr: String,
    used: Instant,
}

impl Residents {
    pub fn new(enabled: bool) -> Self {
        Self { enabled, idle: Mutex::default(), unusable: Memo::new(64) }
    }

    /// The compile, and what the resident had read before it. `None` means: use the plain path.
    pub(super) fn compile(
        &self,
        clang: &Clang<'_>,
        arguments: &[String],
        unit: &Unit<'_>,
    ) -> Fallible<Option<(Traced, Inputs)>> {
        let Clang { session, toolchain, .. } = clang;
        let usable = toolchain.traceable && self.unusable.get(&toolchain.identity).is_none();
        if !self.enabled || !usable || unit.source.len() >= CAPACITY {
            return Ok(None);
        }
        let setup = Setup {
            toolchain: toolchain.identity.clone(),
            arguments: arguments.to_vec(),
            prelude: [unit.own_header, unit.prelude].concat(),
            directory: unit.directory.to_owned(),
            memory: tool::memory_limit(session.job),
        };
        let _slot = session.engine.slots.acquire(session.job)?;
        let start = Instant::now();
        let resident = self.take(&setup).and_then(|mut resident| {
            resident.inputs.check(&session.engine.store.digests).ok().map(|()| resident)
        });
        let resident = match resident {
            Some(resident) => Some(resident),
            None => self.start(clang, setup, unit, start)?,
        };
        let Some(mut resident) = resident else { return Ok(None) };

        let failed = |error| tool::cannot_run(&arguments[0], error);
        let source = fd::memory_file(unit.source.as_bytes()).map_err(failed)?;
        let (streams, log) = (Streams::new().map_err(failed)?, Log::new().map_err(failed)?);
        let fds = [&source, &streams.stdout, &streams.stderr, &log.0].map(AsFd::as_fd);
        if !matches!(fd::send(&resident.control, b"c", &fds), Ok(1)) {
            return Ok(None);
        }
        let status = tool::wait(session.job, &arguments[0], start, || Ok(hear(&resident.control)))?;
        let Some(status) = status.map(ExitStatus::from_raw) else { return Ok(None) };
        let mut output = streams.collect(status).map_err(failed)?;
        if !matches!(status.code(), Some(0 | 1)) {
            if status.signal() == Some(libc::SIGABRT) {
                tool::check_resources(session, &arguments[0], &output)?;
            }
            return Ok(None);
        }
        output.stderr.insert_str(0, &resident.stderr);
        let traced = Traced { output, observations: log.read(unit.directory).map_err(failed)? };
        let inputs = resident.inputs.clone();
        resident.used = Instant::now();
        let mut idle = self.idle.lock();
        idle.push(resident);
        let surplus = (idle.len() > MAX_IDLE).then(|| idle.remove(0));
        drop(idle);
        drop(surplus);
        Ok(Some((traced, inputs)))
    }

    pub fn retire_idle(&self) {
        let is_old = |resident: &mut Resident| resident.used.elapsed() > IDLE_TIME;
        let old: Vec<_> = self.idle.lock().extract_if(.., is_old).collect();
        drop(old);
    }

    fn take(&self, setup: &Setup) -> Option<Resident> {
        let mut idle = self.idle.lock();
        let at = idle.iter().rposition(|resident| resident.setup == *setup)?;
        Some(idle.remove(at))
    }

    fn start(
        &self,
        clang: &Clang<'_>,
        setup: Setup,
        unit: &Unit<'_>,
        start: Instant,
    ) -> Fallible<Option<Resident>> {
        let (program, store) = (setup.arguments[0].clone(), &clang.session.engine.store);
        let launch = || -> io::Result<_> {
            let files = UnitFiles::new(unit, &[b' '; CAPACITY])?;
            let (streams, log, (control, theirs)) =
                (Streams::new()?, Log::new()?, UnixStream::pair()?);
            let mut command = clang.command(setup.arguments.clone(), unit.directory);
            command.environment.push((OsStr::new("COSMO_EVAL_RESIDENT"), OsStr::new("1")));
            command.max_memory = Some(setup.memory);
            command.fds.push((CONTROL_FD, theirs.as_fd()));
            streams.attach(&mut command);
            files.attach(&mut command);
            log.attach(&mut command)?;
            Ok((command.spawn()?, control, streams, log))
        };
        let failed = |error| tool::cannot_run(&program, error);
        let (process, control, streams, log) = launch().map_err(failed)?;
        clang.session.engine.start_janitor();
        match tool::wait(clang.session.job, &program, start, || Ok(hear(&control)))? {
            Some(READY) => {}
            // An error in the prelude ends Clang without a word here, and is no fault of the toolchain.
            None => return Ok(None),
            Some(_) => {
                self.unusable.insert(setup.toolchain, (), 1);
                return Ok(None);
            }
        }
        let mut observations = log.read(unit.directory).map_err(failed)?;
        observations.retain(|look| !store.owns(&look.path));
        let mut inputs = Inputs::default();
        if inputs
            .record(&observations, &|path| clang.toolchain.is_system(path), &store.digests)
            .is_err()
        {
            return Ok(None);
        }
        let stderr = streams.collect(ExitStatus::default()).map_err(failed)?.stderr;
        Ok(Some(Resident {
            setup,
            control,
            _process: process,
            inputs: inputs.finished(),
            stderr,
            used: start,
        }))
    }
}

/// Waits a tick for the resident's next word. The inner `None` means that it has gone.
fn hear(mut control: &UnixStream) -> Option<Option<i32>> {
    let mut word = [0; 4];
    let is_ready = fd::readable([control.as_fd()], TICK)[0];
    is_ready.then(|| control.read_exact(&mut word).ok().map(|()| i32::from_ne_bytes(word)))
}
