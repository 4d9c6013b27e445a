//! Runs the helper that has libclang loaded. It stays between batches of queries, and holds nothing of
//! a context that a later parse could see.

use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::process::{self, Watched};
use super::{Compiler, ToolOutput, helper};
use crate::job::TICK;
use crate::platform::{self, Inherited, LineServer, Stamp, WatchLog, WatchScope};
use crate::store::Stage;
use crate::util::BUILD_ID;
use crate::util::text::words;
use crate::wire::Fallible;

/// The first argument of a helper that is to read the AST. The build's id follows, and then the path
/// of a file that it may write.
pub const ARGUMENT: &str = "--cosmo-eval-libclang";

pub const MAX_IDLE: Duration = Duration::from_secs(120);

/// A helper that holds more than this after a batch is ended.
const MAX_KEPT_BYTES: u64 = 256 << 20;

/// The exit status of a Rust program that has panicked.
const PANICKED: i32 = 101;

pub struct Server {
    lines: LineServer,
    /// Absent where tools cannot be watched.
    log: Option<WatchLog>,
}

impl Compiler<'_> {
    /// `request` makes a line from further options for Clang. The inner error describes a crash.
    pub fn ask_libclang(
        &self,
        stage: &mut Stage<'_>,
        library: &Path,
        request: &dyn Fn(Vec<String>) -> String,
    ) -> Fallible<Result<Vec<u8>, String>> {
        let services = self.services;
        let program = services.helper.find(services.environment)?;
        let failed = |error| process::cannot_run(&program, error);
        let copies = self.copies()?;
        let cache = Stamp::at(services.cache.root().path()).map(|stamp| stamp.inode);
        let memory = process::memory_limit(services.job);
        let identity = format!("{:?}", (library, Stamp::at(library), cache, memory));

        let _slot = services.slots.acquire(services.job)?;
        let _span = tracing::info_span!("tool", name = "libclang").entered();
        let mut server = match services.libclang.take(&identity) {
            Some(server) if !server.lines.has_ended() => server,
            _ => self.start_libclang(&program, library)?,
        };
        server.lines.ask(&request(copies.clang_options()));
        let answer =
            process::wait(services.job, &program, Instant::now(), || server.lines.answer(TICK))?;
        let mut observations = Vec::new();
        if let Some(log) = &server.log {
            observations = log.read(Path::new("/")).map_err(failed)?;
            log.clear().map_err(failed)?;
        }
        let status = match answer {
            Ok(_) => ExitStatus::default(),
            Err(_) => {
                process::wait(services.job, &program, Instant::now(), || server.lines.status())?
            }
        };
        let stderr = answer.as_ref().err().cloned().unwrap_or_default();
        let output = ToolOutput { status, stderr, product: Vec::new(), stdout: Vec::new() };
        process::check_resources(services, &program, &output)?;
        self.record(stage, &copies, Watched { output, observations });
        match (answer, status.code()) {
            (Ok(line), _) => {
                if server.lines.own_bytes().is_some_and(|bytes| bytes <= MAX_KEPT_BYTES) {
                    services.libclang.keep(identity, server);
                }
                Ok(Ok(line))
            }
            (Err(_), None | Some(PANICKED)) => {
                Ok(Err(format!("libclang crashed on this query ({status})")))
            }
            (Err(said), _) => {
                let said = said.lines().next().unwrap_or("it gave no answer");
                Err(helper::unusable(format!(
                    "{program} cannot run libclang for version {BUILD_ID}: {said}"
                )))
            }
        }
    }

    fn start_libclang(&self, program: &str, library: &Path) -> Fallible<Server> {
        let services = self.services;
        let failed = |error| process::cannot_run(program, error);
        let scratch = platform::memory_file(&[]).map_err(failed)?;
        let log = self.toolchain.is_watched.then(WatchLog::new).transpose().map_err(failed)?;
        let arguments = words(&[program, ARGUMENT, BUILD_ID, &Inherited::Source.path()]);
        let mut command = self.command(arguments, Path::new("/"));
        command.set("LIBCLANG_PATH", &library.to_string_lossy());
        command.set("LIBCLANG_DISABLE_CRASH_RECOVERY", "1");
        command.give(Inherited::Source, &scratch);
        command.give_folder(Inherited::Cache, services.cache.root().path());
        command.max_memory = Some(process::memory_limit(services.job));
        command.expect_a_large_heap();
        if let Some(log) = &log {
            log.attach(&mut command, WatchScope::Files).map_err(failed)?;
        }
        services.helper.supervise(services.environment, &mut command)?;
        let lines = LineServer::start(command).map_err(failed)?;
        Ok(Server { lines, log })
    }
}
