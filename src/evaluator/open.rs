//! Opens an evaluator: its working directory, its config, its cache and its tools.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::background::Background;
use super::janitor::{Janitor, Kept};
use super::trace::{self, Trace};
use super::{Evaluator, Options};
use crate::platform::{Capabilities, Platform, host, limits};
use crate::resolve::config::Package;
use crate::resolve::graph::{Home, PackageLoader};
use crate::run::Loader;
use crate::store::Store;
use crate::store::remote::RemoteSettings;
use crate::tools::{
    Environment, HelperPath, KeptServer, Lifetime, REMOTE_VARIABLE, Residents, Slots, Symbols,
    Toolchains, Tools, cosmo0, libclang,
};
use crate::util::paths::absolute;
use crate::util::process_bound::ProcessBound;
use crate::wire::{Code, Diagnostic, Fallible};

const MAX_JOBS: usize = 1024;

impl Evaluator {
    pub(crate) fn open(options: &Options, lifetime: Lifetime) -> Fallible<Self> {
        let directory = working_directory(given(&options.working_directory))?;
        let within = |path: &Path| PathBuf::from(absolute(&directory, path));
        let home =
            Home { directory: directory.clone(), config: given(&options.config_path).map(within) };
        let packages = PackageLoader::default();
        let package = packages.load(&home, &Default::default())?;
        let environment = Environment::capture(&directory);
        let cache = match given(&options.cache_dir) {
            Some(folder) => within(folder),
            None => usual_cache(&package, &environment)?,
        };
        check_platform(&environment)?;
        limits::survive_large_files();
        let capabilities =
            Capabilities::without(environment.get("COSMO_EVAL_WITHOUT").unwrap_or_default())
                .map_err(|why| Code::InvalidConfig.error(format!("COSMO_EVAL_WITHOUT: {why}")))?;
        let loader = Loader::new(&capabilities);
        let trace = Trace::open(environment.path(trace::VARIABLE).as_deref())?;
        let tools = Tools {
            environment,
            capabilities,
            helper: HelperPath(given(&options.helper_path).map(within)),
            slots: Slots::new(jobs(options.jobs)?),
            toolchains: Toolchains::default(),
            residents: Residents::new(lifetime),
            symbols: Symbols::default(),
            cosmo0: KeptServer::new(cosmo0::MAX_IDLE),
            libclang: KeptServer::new(libclang::MAX_IDLE),
        };
        Ok(Self {
            background: ProcessBound::new(Background::default()),
            janitor: ProcessBound::new(Janitor::default()),
            kept: ProcessBound::new(Arc::new(Kept {
                store: Store::new(cache),
                tools,
                loader,
                counter: Default::default(),
                trace,
            })),
            lifetime,
            home,
            packages,
        })
    }
}

/// An option's path, unless it is absent or empty.
fn given(path: &Option<PathBuf>) -> Option<&Path> {
    path.as_deref().filter(|path| !path.as_os_str().is_empty())
}

pub(super) fn working_directory(given: Option<&Path>) -> Result<PathBuf, Diagnostic> {
    let directory = given.unwrap_or(Path::new("."));
    match directory.canonicalize() {
        Ok(real) if real.is_dir() && real.to_str().is_some() => Ok(real),
        _ => Err(Code::InvalidConfig.error(format!(
            "the working directory {} is not a folder with a UTF-8 path",
            directory.display()
        ))),
    }
}

fn check_platform(environment: &Environment) -> Result<(), Diagnostic> {
    let names = [Platform::Portable.name(), Platform::current().name()];
    match environment.get(Platform::VARIABLE) {
        Some(name) if !names.contains(&name) => Err(Code::InvalidConfig.error(format!(
            "{}: `{name}` is no platform that can be had here; use `portable`, or leave it unset",
            Platform::VARIABLE
        ))),
        _ => Ok(()),
    }
}

fn usual_cache(package: &Package, environment: &Environment) -> Result<PathBuf, Diagnostic> {
    let configured = package.config.cache.dir.as_ref();
    (environment.path("COSMO_EVAL_CACHE_DIR"))
        .or_else(|| configured.map(|folder| absolute(&package.root, folder).into()))
        .or_else(|| environment.path("XDG_CACHE_HOME").map(|folder| folder.join("cosmo-eval")))
        .or_else(|| {
            std::env::home_dir().map(|home| home.join(host::CACHES_IN_HOME).join("cosmo-eval"))
        })
        .ok_or_else(|| {
            Code::CacheUnavailable.error("there is no home folder").hint("set COSMO_EVAL_CACHE_DIR")
        })
}

pub(super) fn remote(
    package: &Package,
    environment: &Environment,
) -> Result<Option<RemoteSettings>, Diagnostic> {
    let section = &package.config.cache.remote;
    let invalid = |why| Code::InvalidConfig.error(format!("{REMOTE_VARIABLE}: {why}"));
    let url = match environment.get(REMOTE_VARIABLE) {
        Some("off") => None,
        Some(url) => Some(url.to_owned().try_into().map_err(invalid)?),
        None => section.url.clone(),
    };
    Ok(url.map(|url| RemoteSettings {
        url,
        trusted_keys: section.trusted_keys.clone(),
        credentials: environment.cloud_credentials(),
    }))
}

fn jobs(asked: Option<usize>) -> Result<usize, Diagnostic> {
    match asked {
        Some(0) => Err(Code::InvalidConfig.error("`jobs` cannot be zero")),
        Some(jobs) => Ok(jobs.min(MAX_JOBS)),
        None => Ok(std::thread::available_parallelism().map_or(1, usize::from).min(MAX_JOBS)),
    }
}
