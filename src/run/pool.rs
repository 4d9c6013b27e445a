//! Finds the helper executable, and keeps its processes warm between calls.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::pipe::{PipeFlags, pipe_with};

use crate::engine::Session;
use crate::environment::is_program;
use crate::helper::protocol::{self, Setup, event};
use crate::job::TICK;
use crate::sys::fd;
use crate::sys::process::{Command, Process};
use crate::wire::{Code, Failure, Fallible};

/// A helper process, and the fork of it that waits for the next order.
pub struct Worker {
    pub socket: UnixStream,
    pub events: File,
    pub stdout: File,
    pub stderr: File,
    pub process: Process,
    /// Whether it has served before, and so could have died while it was idle.
    pub is_reused: bool,
    /// Whether the last call's process is known to have ended.
    pub has_exited: bool,
    setup: Setup,
    used: Instant,
    _counted: Arc<()>,
}

pub struct Pool {
    explicit: Option<PathBuf>,
    idle: Mutex<Vec<Worker>>,
    /// Has one clone for each worker that is alive.
    alive: Arc<()>,
}

const NAME: &str = "cosmo-eval";
const PATIENCE: Duration = Duration::from_secs(20);

/// How many workers stay after [`IDLE_TIME`] without a call.
const KEPT: usize = 2;
const IDLE_TIME: Duration = Duration::from_secs(2);

impl Pool {
    pub fn new(explicit: Option<PathBuf>) -> Self {
        Self { explicit, idle: Mutex::default(), alive: Arc::default() }
    }

    pub fn take(&self, session: &Session<'_>, setup: &Setup) -> Fallible<Worker> {
        loop {
            let mut idle = self.idle.lock();
            let suits = |worker: &Worker| worker.setup == *setup;
            let is_ready = |worker: &Worker| {
                worker.has_exited || fd::readable([worker.events.as_fd()], Duration::ZERO)[0]
            };
            // A second worker can fork while the first still tidies up after the last call.
            let may_grow =
                Arc::strong_count(&self.alive) <= session.engine.slots.capacity().min(KEPT);
            let ready = idle.iter().position(|worker| suits(worker) && is_ready(worker));
            let Some(at) = ready.or_else(|| idle.iter().position(suits).filter(|_| !may_grow))
            else {
                drop(idle);
                return self.start(session, setup);
            };
            let mut worker = idle.remove(at);
            drop(idle);
            if worker.settle() {
                return Ok(worker);
            }
        }
    }

    /// Takes back a worker whose call ended cleanly.
    pub fn put_back(&self, session: &Session<'_>, mut worker: Worker) {
        (worker.is_reused, worker.used) = (true, Instant::now());
        let mut idle = self.idle.lock();
        idle.push(worker);
        let surplus = (idle.len() > session.engine.slots.capacity() + KEPT).then(|| idle.remove(0));
        drop(idle);
        drop(surplus);
    }

    pub fn retire_idle(&self) {
        let mut idle = self.idle.lock();
        let surplus = idle.len().saturating_sub(KEPT);
        let old: Vec<_> =
            idle.extract_if(..surplus, |worker| worker.used.elapsed() > IDLE_TIME).collect();
        drop(idle);
        drop(old);
    }

    pub fn start(&self, session: &Session<'_>, setup: &Setup) -> Fallible<Worker> {
        let program = self.find(session)?;
        let mut worker = self
            .spawn(session, &program, setup)
            .map_err(|error| unusable(format!("cannot start the helper {program}: {error}")))?;
        session.engine.start_janitor();
        let (start, mut hello) = (Instant::now(), Vec::new());
        while !hello.contains(&0) && start.elapsed() < PATIENCE {
            session.job.check_cancelled()?;
            let [_, has_ended] =
                fd::readable([worker.events.as_fd(), worker.process.as_fd()], TICK);
            drain(&mut worker.events, |bytes| hello.extend(bytes));
            if has_ended {
                break;
            }
        }
        let hello =
            String::from_utf8_lossy(hello.split(|byte| *byte == 0).next().unwrap_or_default())
                .into_owned();
        match hello.strip_prefix(event::HELLO as char).and_then(|rest| rest.split_once(' ')) {
            Some((crate::BUILD_ID, "ok")) => Ok(worker),
            Some((crate::BUILD_ID, fault)) if fault.starts_with("seccomp") => {
                Code::SandboxUnavailable.fail(fault)
            }
            Some((crate::BUILD_ID, fault)) => {
                Code::HelperUnavailable.fail(format!("the helper cannot start: {fault}"))
            }
            Some((other, _)) => Err(unusable(format!(
                "the helper {program} is version {other}, but the library is {}",
                crate::BUILD_ID
            ))),
            None => Err(unusable(format!(
                "{program} did not answer as a cosmo-eval helper of version {}",
                crate::BUILD_ID
            ))),
        }
    }

    fn spawn(&self, session: &Session<'_>, program: &str, setup: &Setup) -> io::Result<Worker> {
        static SHIM: OnceLock<File> = OnceLock::new();
        let shim =
            fd::embedded(&SHIM, include_bytes!(concat!(env!("OUT_DIR"), "/provider_shim.so")))?;
        let pipe = || -> io::Result<_> {
            let (ours, theirs) = pipe_with(PipeFlags::CLOEXEC)?;
            rustix::io::ioctl_fionbio(&ours, true)?;
            Ok((File::from(ours), theirs))
        };
        let ((stdout, their_stdout), (stderr, their_stderr)) = (pipe()?, pipe()?);
        let ((events, their_events), (socket, their_socket)) = (pipe()?, UnixStream::pair()?);
        socket.set_nonblocking(true)?;
        let stdin = File::open("/dev/null")?;
        let arguments =
            [program, protocol::ARGUMENT, crate::BUILD_ID, &serde_json::to_string(setup)?];
        let mut command = Command::new(arguments.map(str::to_owned).to_vec(), Path::new("/"));
        let preload = fd::path(protocol::SHIM_FD);
        command.environment = session.engine.environment.only(&["LD_LIBRARY_PATH"]);
        command.environment.push((OsStr::new("LD_PRELOAD"), OsStr::new(&preload)));
        command.fds = vec![
            (0, stdin.as_fd()),
            (1, their_stdout.as_fd()),
            (2, their_stderr.as_fd()),
            (protocol::SHIM_FD, shim.as_fd()),
            (protocol::SOCKET_FD, their_socket.as_fd()),
            (protocol::EVENTS_FD, their_events.as_fd()),
        ];
        let (process, setup, used) = (command.spawn()?, setup.clone(), Instant::now());
        Ok(Worker {
            socket,
            events,
            stdout,
            stderr,
            process,
            is_reused: false,
            has_exited: false,
            setup,
            used,
            _counted: self.alive.clone(),
        })
    }

    fn find(&self, session: &Session<'_>) -> Fallible<String> {
        if let Some(path) = &self.explicit {
            return Ok(path.to_string_lossy().into_owned());
        }
        let program = std::env::current_exe().ok();
        if crate::helper::serves_as_helper() {
            // Once the file is replaced, only this link still leads to the running version.
            let program =
                program.filter(|path| is_program(path)).unwrap_or_else(|| "/proc/self/exe".into());
            return Ok(program.to_string_lossy().into_owned());
        }
        let folders = [own_library(), program]
            .into_iter()
            .flatten()
            .filter_map(|file| Some(file.parent()?.to_owned()));
        let beside =
            folders.flat_map(|folder| [folder.join(NAME), folder.join("../bin").join(NAME)]);
        let beside = { beside }
            .find(|path| is_program(path))
            .map(|path| path.to_string_lossy().into_owned());
        beside.or_else(|| session.engine.environment.find_program(NAME)).ok_or_else(|| {
            unusable(format!("the helper `{NAME}` is neither beside this program nor on PATH"))
        })
    }
}

impl Worker {
    /// Waits for the last call's process to end, and discards what it printed after its result.
    fn settle(&mut self) -> bool {
        let (start, mut said) = (Instant::now(), Vec::<u8>::new());
        while !self.has_exited {
            let has_ended = fd::readable([self.events.as_fd(), self.process.as_fd()], TICK)[1];
            if has_ended || start.elapsed() > PATIENCE {
                return false;
            }
            drain(&mut self.events, |bytes| said.extend(bytes));
            self.has_exited = said.split(|byte| *byte == 0).any(|it| it == [event::EXITED, b'0']);
        }
        drain(&mut self.stdout, |_| ());
        drain(&mut self.stderr, |_| ());
        true
    }
}

/// Hands `keep` what can be read without waiting, up to a bound that an endless writer cannot pass.
pub fn drain(from: &mut impl Read, mut keep: impl FnMut(&[u8])) {
    let mut buffer = [0; 16 << 10];
    for _ in 0..128 {
        let Ok(count @ 1..) = from.read(&mut buffer) else { return };
        keep(&buffer[..count]);
        if count < buffer.len() {
            return;
        }
    }
}

fn unusable(message: String) -> Failure {
    let shipped = "point `helperPath` at the `cosmo-eval` that came with this library";
    let rust = "a Rust host can instead call `cosmo_eval::helper_main()` first in `main`";
    Code::HelperUnavailable.error(message).hint(shipped).hint(rust).into()
}

/// The shared library or program that this code is in.
fn own_library() -> Option<PathBuf> {
    // SAFETY: `dladdr` fills in `found`, whose name lives as long as this code is loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_known =
            libc::dladdr(own_library as *const _, &mut found) != 0 && !found.dli_fname.is_null();
        let name = is_known.then(|| CStr::from_ptr(found.dli_fname))?;
        Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().ok()
    }
}
