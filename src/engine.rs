//! What an evaluator keeps between requests, and one request's view of it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use crate::Options;
use crate::clang::Residents;
use crate::config::{Package, PackageLoader};
use crate::environment::Environment;
use crate::job::Job;
use crate::link::Symbols;
use crate::resolve::absolute;
use crate::run::Runner;
use crate::slots::Slots;
use crate::store::{Bucket, DEFAULT_MAX_BYTES, Held, Key, Origin, Stage, Store, Value};
use crate::toolchain::Toolchains;
use crate::wire::{CacheState, Code, Fallible};

pub struct Engine {
    pub directory: PathBuf,
    pub environment: Environment,
    pub store: Store,
    pub slots: Slots,
    pub toolchains: Toolchains,
    pub residents: Residents,
    pub symbols: Symbols,
    pub runner: Runner,
    packages: PackageLoader,
    this: Weak<Engine>,
    /// The thread that frees what is idle, and the channel whose closing stops it.
    janitor: Mutex<Option<(mpsc::Sender<()>, JoinHandle<()>)>>,
    idle_seconds: AtomicU32,
}

pub struct Session<'a> {
    pub engine: &'a Engine,
    pub job: &'a Job<'a>,
    pub log: RefCell<Log>,
}

/// What the cache did for a request.
#[derive(Default)]
pub struct Log {
    pub modules_built: u32,
    /// Absent while nothing of the context has been built.
    pub context: Option<CacheState>,
    pub remarks: Vec<String>,
    pub dependencies: BTreeSet<PathBuf>,
}

/// The allocator keeps what each thread of a busy spell freed, until it is asked to let go.
const TRIM_AFTER_SECONDS: u32 = 2;

/// After this long without a request, copies of cached files are dropped from memory.
const FORGET_AFTER_SECONDS: u32 = 30;

impl Engine {
    /// A process that will make one request has no use for `residents`.
    pub fn open(options: &Options, residents: bool) -> Fallible<Arc<Self>> {
        let invalid = |message: String| Code::InvalidConfig.error(message);
        let given =
            |path: &Option<PathBuf>| path.clone().filter(|path| !path.as_os_str().is_empty());
        let directory = given(&options.working_directory).unwrap_or_else(|| ".".into());
        let directory = directory
            .canonicalize()
            .ok()
            .filter(|it| it.is_dir() && it.to_str().is_some())
            .ok_or_else(|| {
                invalid(format!(
                    "the working directory {} is not a folder with a UTF-8 path",
                    directory.display()
                ))
            })?;
        let within = |path: PathBuf| PathBuf::from(absolute(&directory, path));
        let packages =
            PackageLoader::new(directory.clone(), given(&options.config_path).map(within));
        let (package, environment) = (packages.load()?, Environment::capture(&directory));
        let cache = (given(&options.cache_dir).map(within))
            .or_else(|| environment.path("COSMO_EVAL_CACHE_DIR"))
            .or_else(|| {
                package.config.cache.dir.as_ref().map(|dir| absolute(&package.root, dir).into())
            })
            .or_else(|| environment.path("XDG_CACHE_HOME").map(|dir| dir.join("cosmo-eval")))
            .or_else(|| std::env::home_dir().map(|dir| dir.join(".cache/cosmo-eval")))
            .ok_or_else(|| {
                Code::CacheUnavailable
                    .error("there is no home folder")
                    .hint("set COSMO_EVAL_CACHE_DIR")
            })?;
        let jobs = match options.jobs {
            Some(0) => return Err(invalid("`jobs` cannot be zero".to_owned()).into()),
            Some(jobs) => jobs,
            None => std::thread::available_parallelism().map_or(1, usize::from),
        };
        let runner = Runner::new(given(&options.helper_path).map(within));
        Ok(Arc::new_cyclic(|this| Self {
            store: Store::new(cache),
            slots: Slots::new(jobs.min(1024)),
            toolchains: Toolchains::default(),
            residents: Residents::new(residents),
            symbols: Symbols::default(),
            this: this.clone(),
            janitor: Mutex::default(),
            idle_seconds: AtomicU32::new(0),
            directory,
            environment,
            runner,
            packages,
        }))
    }

    /// The config as it is now.
    pub fn package(&self) -> Fallible<Arc<Package>> {
        self.idle_seconds.store(0, Ordering::Relaxed);
        let package = self.packages.load()?;
        let max_bytes = package.config.cache.max_size.map_or(DEFAULT_MAX_BYTES, |size| size.0);
        self.store.max_bytes.store(max_bytes, Ordering::Relaxed);
        Ok(package)
    }

    /// Called when a process that outlives its request has been started.
    pub fn start_janitor(&self) {
        let mut janitor = self.janitor.lock();
        if janitor.is_some() {
            return;
        }
        let ((stop, stopped), engine) = (mpsc::channel(), self.this.clone());
        let thread = std::thread::Builder::new().name("cosmo-janitor".into()).spawn(move || {
            while stopped.recv_timeout(Duration::from_secs(1))
                == Err(mpsc::RecvTimeoutError::Timeout)
            {
                engine.upgrade().inspect(|engine| engine.tidy());
            }
        });
        *janitor = thread.ok().map(|thread| (stop, thread));
    }

    /// After this, the caller's reference is the last, and dropping it ends every child.
    pub fn stop_janitor(&self) {
        if let Some((stop, thread)) = self.janitor.lock().take() {
            drop(stop);
            let _ = thread.join();
        }
    }

    fn tidy(&self) {
        self.residents.retire_idle();
        self.runner.pool.retire_idle();
        let idle = self.idle_seconds.fetch_add(1, Ordering::Relaxed);
        if idle == FORGET_AFTER_SECONDS {
            self.symbols.clear();
            self.runner.forget_images();
        }
        if idle == TRIM_AFTER_SECONDS || idle == FORGET_AFTER_SECONDS {
            // SAFETY: this only returns pages that the allocator holds free.
            unsafe { libc::malloc_trim(0) };
        }
    }
}

impl<'a> Session<'a> {
    pub fn new(engine: &'a Engine, job: &'a Job<'a>) -> Self {
        Self { engine, job, log: RefCell::default() }
    }

    /// [`Store::get`], for an entry that the result should account for.
    pub fn get<T: Value>(
        &self,
        key: &Key,
        build: impl FnMut(&mut Stage<'_>) -> Fallible<T>,
    ) -> Fallible<Held<T>> {
        self.engine.store.get(self.job, key, build).inspect(|held| self.account(key, held))
    }

    pub fn account<T>(&self, key: &Key, held: &Held<T>) {
        let mut log = self.log.borrow_mut();
        log.dependencies.extend(held.state().inputs.project_files().map(Path::to_owned));
        let Origin::Built { reason, stale } = &held.origin else { return };
        if matches!(key.bucket, Bucket::Layers | Bucket::Contexts | Bucket::Support) {
            log.context = if *stale {
                Some(CacheState::Invalidated)
            } else {
                log.context.or(Some(CacheState::Created))
            };
        }
        // The first reason is the cause, and the rest follow from it.
        if let Some(reason) = reason.as_ref().filter(|_| log.remarks.is_empty()) {
            log.remarks.push(format!("{} was rebuilt because {reason}", key.subject));
        }
    }
}
