//! Runs a compiled provider's entries in a helper. Provider code never runs in the host.

mod exchange;
mod pool;
mod root;
mod verdict;

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};

use self::exchange::{Ending, Exchange, framed};
pub use self::exchange::{Oracle, PREVIEW_BYTES, Stream};
pub use self::pool::Pool;
pub use self::verdict::Value;
use self::verdict::Verdict;
use crate::clang::trace;
use crate::engine::Session;
use crate::helper::protocol::{FIRST_IMAGE_FD, Order, Setup, event, frame};
use crate::link;
use crate::memo::Memo;
use crate::provider::adapter;
use crate::resolve::Provider;
use crate::store::{Entry, Observation};
use crate::sys::fd;
use crate::toolchain::Linker;
use crate::wire::{Code, Diagnostic, Failure, Fallible};

/// What an evaluator keeps for running providers.
pub struct Runner {
    pub pool: Pool,
    /// Checked copies of cached shared objects, which nothing on disk can change any more.
    images: Memo<String, Arc<Image>>,
    /// The Landlock rules for a provider that declares no files, if the kernel has Landlock.
    plain_rules: OnceLock<Option<Arc<OwnedFd>>>,
    seccomp_failed: AtomicBool,
    warned: AtomicBool,
}

/// A provider and all that is loaded with it, in the order in which names resolve.
pub struct Program<'a> {
    pub provider: &'a Provider,
    pub linker: &'a Linker,
    pub parts: Vec<Part>,
    /// The C++ library is then loaded with the provider, so that it binds to the replacement.
    pub replaces_allocation: bool,
    pub sandbox: bool,
}

pub enum Part {
    Image(Arc<Image>),
    OnDisk(PathBuf),
}

/// A shared object in memory.
pub struct Image {
    file: File,
    /// The size of its variables. The kernel's limit does not stop the loader from mapping them.
    static_bytes: u64,
}

/// What came of running one entry.
pub struct Call {
    pub value: Option<Value>,
    pub diagnostics: Vec<Diagnostic>,
    pub stdout: Stream,
    pub stderr: Stream,
    /// The libraries that the loader looked for on disk.
    pub loaded: Vec<Observation>,
    pub was_sandboxed: bool,
}

/// Each image also holds a descriptor, so even a small one counts for this much.
const MIN_IMAGE_WEIGHT: usize = 512 << 10;

impl Runner {
    pub fn new(helper: Option<PathBuf>) -> Self {
        let (plain_rules, seccomp_failed, warned) = Default::default();
        Self {
            pool: Pool::new(helper),
            images: Memo::new(24 << 20),
            plain_rules,
            seccomp_failed,
            warned,
        }
    }

    pub fn image<T>(&self, entry: &Entry<T>, name: &str) -> Fallible<Part> {
        self.remember(&entry.id, || entry.read(name)).map(Part::Image)
    }

    pub fn forget_images(&self) {
        self.images.clear();
    }

    pub fn can_sandbox(&self) -> bool {
        let rules = self.plain_rules.get_or_init(|| landlock_rules(&[]).map(Arc::new));
        rules.is_some() && !self.seccomp_failed.load(Ordering::Relaxed)
    }

    /// The warning that a wanted sandbox is missing, the first time only.
    pub fn sandbox_warning(&self) -> Option<Diagnostic> {
        let message = "this kernel lacks Landlock or seccomp, so providers run unconfined and results are not stored";
        let is_news = !self.can_sandbox() && !self.warned.swap(true, Ordering::Relaxed);
        is_news.then(|| Code::SandboxUnavailable.warning(message))
    }

    /// A `disturbed` call gets a new helper, with another calendar, process id and address layout.
    pub fn call(
        &self,
        session: &Session<'_>,
        program: &Program<'_>,
        (entry, input): (usize, &str),
        disturbed: bool,
        oracle: Oracle<'_>,
    ) -> Fallible<Call> {
        let Program { provider, linker, .. } = program;
        let images = self.images_of(program)?;
        let (name, limits) = (&provider.entries[entry], &session.job.limits);
        if images.iter().map(|image| image.static_bytes).sum::<u64>() > limits.memory_bytes {
            return Err(verdict::out_of_memory(name, limits).into());
        }
        let order = Order {
            symbol: adapter::symbol(entry),
            images: images.len(),
            directory: provider.directory.clone(),
            readable_files: provider.readable_files.clone(),
            memory_bytes: session.job.limits.memory_bytes,
        };
        let order = serde_json::to_vec(&order)
            .map_err(|error| Code::InvalidRequest.error(error.to_string()))?;
        let cxx = &linker.runtime[..linker.cxx_libraries];
        let preload = if program.replaces_allocation { Vec::new() } else { cxx.to_vec() };
        loop {
            let setup = Setup {
                preload: preload.clone(),
                sandbox: program.sandbox && self.can_sandbox(),
                disturbed,
            };
            let rules = setup.sandbox.then(|| self.rules(program)).transpose()?;
            let mut slot = Some(session.engine.slots.acquire(session.job)?);
            let worker = if disturbed {
                self.pool.start(session, &setup)
            } else {
                self.pool.take(session, &setup)
            };
            let mut worker = match worker {
                Err(failure) if failure.has(Code::SandboxUnavailable) => {
                    self.seccomp_failed.store(true, Ordering::Relaxed);
                    continue;
                }
                worker => worker?,
            };
            let fds = images
                .iter()
                .map(|image| image.file.as_fd())
                .chain(rules.iter().map(|rules| rules.as_fd()));
            let outgoing =
                [framed(frame::ORDER, &order), framed(frame::INPUT, input.as_bytes())].concat();
            let exchange = Exchange {
                session,
                worker: &mut worker,
                slot: &mut slot,
                outgoing,
                fds: &fds.collect::<Vec<_>>(),
            };
            let (ending, mut transcript) = exchange.run(oracle)?;
            // A worker that was killed while it waited says nothing about this provider.
            if worker.is_reused
                && matches!(
                    ending,
                    Ending::HelperDied | Ending::Exited(libc::SIGKILL | libc::SIGTERM)
                )
            {
                continue;
            }
            if ending == Ending::Done && !disturbed {
                self.pool.put_back(session, worker);
            }
            drop(slot);
            let value = transcript.value.take();
            let verdict =
                Verdict { provider, entry: name, limits, images: &images, transcript: &transcript };
            let mut diagnostics = verdict.effects();
            let value = verdict.value(ending, value).map_err(|error| diagnostics.push(error)).ok();
            let loaded = transcript
                .events(event::LOADED)
                .map(|record| trace::observation(record.as_bytes(), &provider.directory));
            return Ok(Call {
                value: value.filter(|_| Failure::check(&diagnostics).is_ok()),
                loaded: loaded.flatten().collect(),
                diagnostics,
                stdout: transcript.stdout,
                stderr: transcript.stderr,
                was_sandboxed: setup.sandbox,
            });
        }
    }

    /// The root, and then the program's parts that are in memory.
    fn images_of(&self, program: &Program<'_>) -> Fallible<Vec<Arc<Image>>> {
        let (mut names, mut images) = (Vec::new(), Vec::new());
        for part in &program.parts {
            names.push(match part {
                Part::Image(image) => {
                    images.push(image.clone());
                    fd::path(FIRST_IMAGE_FD + images.len() as i32)
                }
                Part::OnDisk(path) => path.to_string_lossy().into_owned(),
            });
        }
        if images.len() + 2 > fd::MAX_PASSED {
            return Code::ProviderLinkFailed
                .fail(format!("a provider can load at most {} libraries", fd::MAX_PASSED - 2));
        }
        let (cxx, system) = program.linker.runtime.split_at(program.linker.cxx_libraries);
        let system = system
            .iter()
            .filter_map(|path| path.file_name())
            .filter(|name| *name != "libpthread.so.0");
        names.push("cosmo-eval-provider_shim".to_owned());
        names.extend(
            cxx.iter()
                .map(|path| path.as_os_str())
                .chain(system)
                .map(|name| name.to_string_lossy().into_owned()),
        );
        images.insert(0, self.remember(&names.join("\0"), || Ok(root::build(&names)))?);
        Ok(images)
    }

    fn remember(
        &self,
        key: &String,
        bytes: impl FnOnce() -> Fallible<Vec<u8>>,
    ) -> Fallible<Arc<Image>> {
        if let Some(image) = self.images.get(key) {
            return Ok(image);
        }
        let bytes = bytes()?;
        let file = fd::memory_file(&bytes)
            .map_err(|error| crate::tool::cannot_run("the provider", error))?;
        let image = Arc::new(Image { file, static_bytes: link::static_bytes(&bytes) });
        self.images.insert(key.clone(), image.clone(), bytes.len().max(MIN_IMAGE_WEIGHT));
        Ok(image)
    }

    fn rules(&self, program: &Program<'_>) -> Fallible<Arc<OwnedFd>> {
        let mut readable: Vec<&Path> =
            program.provider.readable_files.iter().map(PathBuf::as_path).collect();
        // Only the loader knows where a library's dependencies are. The filter still refuses the provider.
        if program.replaces_allocation
            || program.parts.iter().any(|part| matches!(part, Part::OnDisk(_)))
        {
            readable.push(Path::new("/"));
        }
        let rules = match readable.is_empty() {
            true => self.plain_rules.get().cloned().flatten(),
            false => landlock_rules(&readable).map(Arc::new),
        };
        rules.ok_or_else(|| Code::InternalError.error("cannot make the Landlock rules").into())
    }
}

/// Rules that forbid everything but reading `readable`. Older kernels enforce what they can.
fn landlock_rules(readable: &[&Path]) -> Option<OwnedFd> {
    let abi = ABI::V6;
    let handled = Ruleset::default().handle_access(AccessFs::from_all(abi)).ok()?;
    let rules = handled
        .handle_access(AccessNet::from_all(abi))
        .ok()?
        .scope(Scope::from_all(abi))
        .ok()?
        .create()
        .ok()?;
    let devices = ["/dev/urandom", "/dev/random"].map(Path::new);
    let rules = rules
        .add_rules(path_beneath_rules(readable.iter().chain(&devices), AccessFs::ReadFile))
        .ok()?;
    rules.add_rules(path_beneath_rules(["/dev/null"], AccessFs::from_file(abi))).ok()?.into()
}
