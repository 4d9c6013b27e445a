//! The public face of the library. It owns what outlives a request, and hands it to the steps.

mod background;
mod first_command;
mod flow;
mod hooks;
mod janitor;
mod open;
mod record;
mod trace;
mod warm;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::background::Background;
pub(crate) use self::flow::{Evaluation, Extras};
pub use self::hooks::Hooks;
use self::janitor::{Janitor, Kept};
pub use self::warm::WarmReport;
use crate::facts;
use crate::job::CancelToken;
use crate::platform;
use crate::resolve;
use crate::resolve::config::Package;
use crate::resolve::graph::{Home, PackageGraph, PackageLoader};
use crate::store::{DEFAULT_MAX_BYTES, Store};
use crate::tools::{Lifetime, Tools};
use crate::util::overlays::Overlays;
use crate::util::paths::absolute;
use crate::util::process_bound::ProcessBound;
use crate::wire::macros::MacroKind;
use crate::wire::{Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, Failure, Fallible, json};

/// Evaluates requests. It owns its child processes, which end when it is dropped.
///
/// It is `Send` and `Sync`, and every method may be called from many threads at once. Evaluators
/// share nothing but the cache on disk. One serves only the process that opened it: in a forked
/// child every call fails, and the child can open an evaluator of its own.
pub struct Evaluator {
    // These two are dropped first, so that dropping `kept` ends every child.
    background: ProcessBound<Background>,
    janitor: ProcessBound<Janitor>,
    kept: ProcessBound<Arc<Kept>>,
    lifetime: Lifetime,
    home: Home,
    packages: PackageLoader,
}

/// How to open an [`Evaluator`]. Relative paths start at the working directory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object of options")]
#[non_exhaustive]
pub struct Options {
    /// Where relative paths start, and `cosmo-eval.toml` is looked for. The default is the process's.
    pub working_directory: Option<PathBuf>,
    /// The config, instead of the nearest `cosmo-eval.toml`.
    pub config_path: Option<PathBuf>,
    /// The cache, instead of `COSMO_EVAL_CACHE_DIR`, the config's, or the user's.
    pub cache_dir: Option<PathBuf>,
    /// How many compilers and providers may run at once. The default is the number of cores.
    pub jobs: Option<usize>,
    /// The `cosmo-eval` executable. The default is the one beside the library, then on `PATH`.
    pub helper_path: Option<PathBuf>,
}

/// A provider declared in `cosmo-eval.toml`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProviderInfo {
    /// What a request's `providerIdentity` calls it.
    pub identity: String,
    /// Its C++ file.
    pub source: String,
    /// Its context, if it has one.
    pub context: Option<String>,
    /// The functions that it defines.
    pub entry_points: Vec<String>,
    /// The name of the dependency that declares it, unless it is the package's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dependency: Option<String>,
    /// How the macro is used. Without a kind, it is offered in every way but as a method.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<MacroKind>,
    /// The class that a method is called on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receiver: Option<String>,
}

impl Options {
    /// Reads options from JSON, with the same care as a request.
    pub fn from_json(text: &str) -> Result<Self, Diagnostic> {
        json::parse(text)
            .map_err(|why| Code::InvalidConfig.error(format!("invalid options: {why}")))
    }
}

impl Evaluator {
    /// Reads the config and the environment. It starts no process and needs no Clang yet.
    pub fn new(options: Options) -> Result<Self, Diagnostic> {
        Self::open(&options, Lifetime::Session).map_err(Failure::into_first_error)
    }

    /// Compiles, runs and answers what `request` asks for.
    pub fn evaluate(&self, request: &CosmoEvalRequest) -> CosmoEvalResult {
        self.evaluate_cancellable(request, &CancelToken::new())
    }

    /// [`evaluate`](Self::evaluate), stopping promptly once `cancel` is cancelled.
    ///
    /// ```
    /// use cosmo_eval::{CancelToken, CosmoEvalRequest, Evaluator, Options};
    ///
    /// let evaluator = Evaluator::new(Options::default())?;
    /// let cancel = CancelToken::new();
    /// cancel.cancel();
    /// let result = evaluator.evaluate_cancellable(&CosmoEvalRequest::default(), &cancel);
    /// assert_eq!(result.diagnostics[0].code, "cosmo.eval.cancelled");
    /// # Ok::<(), cosmo_eval::Diagnostic>(())
    /// ```
    pub fn evaluate_cancellable(
        &self,
        request: &CosmoEvalRequest,
        cancel: &CancelToken,
    ) -> CosmoEvalResult {
        self.evaluation_of(request, cancel, Extras::default()).result
    }

    /// Evaluates a request given as JSON. A malformed one gets a result too.
    ///
    /// ```
    /// use cosmo_eval::{CancelToken, Evaluator, Options};
    ///
    /// let evaluator = Evaluator::new(Options::default())?;
    /// let result = evaluator.evaluate_json(br#"{"header": []}"#, &CancelToken::new());
    /// assert!(result.diagnostics[0].message.contains("the nearest known one is `headers`"));
    /// # Ok::<(), cosmo_eval::Diagnostic>(())
    /// ```
    pub fn evaluate_json(&self, request: &[u8], cancel: &CancelToken) -> CosmoEvalResult {
        match parse_request(request) {
            Ok(request) => self.evaluate_cancellable(&request, cancel),
            Err(error) => CosmoEvalResult::refusal(error),
        }
    }

    /// Builds the named contexts with their support libraries and providers, in parallel.
    /// With no names, it builds the whole package, and its dependencies' providers.
    pub fn warm(&self, contexts: &[&str], cancel: &CancelToken) -> WarmReport {
        self.warm_with(contexts, Hooks { cancel: Some(cancel), ..Hooks::default() })
    }

    /// The package's providers by name, and then those of each dependency.
    pub fn providers(&self) -> Result<Vec<ProviderInfo>, Diagnostic> {
        let packages = self.packages(&Overlays::default()).map_err(Failure::into_first_error)?;
        let providers = packages.providers().map(|it| ProviderInfo {
            identity: it.name.to_owned(),
            source: absolute(&it.package.root, &it.section.source),
            context: it.package.context_of(it.section).map(str::to_owned),
            entry_points: (it.section.entry_points.clone())
                .unwrap_or_else(|| vec![resolve::DEFAULT_ENTRY.to_owned()]),
            dependency: it.dependency.map(str::to_owned),
            kind: it.section.kind(),
            receiver: it.section.receiver.as_ref().map(|name| name.get_ref().clone()),
        });
        Ok(providers.collect())
    }

    /// The config as it is now.
    pub(crate) fn package(&self) -> Fallible<Arc<Package>> {
        self.package_at(&self.home, &Overlays::default())
    }

    /// The package and all that it depends on.
    pub(crate) fn packages(&self, overlays: &Overlays) -> Fallible<PackageGraph> {
        self.packages_at(&self.home, overlays)
    }

    fn packages_at(&self, home: &Home, overlays: &Overlays) -> Fallible<PackageGraph> {
        self.packages.graph(home, self.package_at(home, overlays)?, overlays)
    }

    fn package_at(&self, home: &Home, overlays: &Overlays) -> Fallible<Arc<Package>> {
        self.check_process()?;
        let package = self.packages.load(home, overlays)?;
        // A size or an address that is only half typed must not be acted on.
        if package.file.as_ref().is_some_and(|file| overlays.get(file).is_some()) {
            return Ok(package);
        }
        let max_size = package.config.cache.max_size;
        self.store().set_max_bytes(max_size.map_or(DEFAULT_MAX_BYTES, |size| size.bytes));
        self.store().set_remote(open::remote(&package, &self.tools().environment)?);
        Ok(package)
    }

    /// After a fork, both sides would talk to the same helpers, and get each other's answers.
    fn check_process(&self) -> Fallible<()> {
        if self.kept.is_in_its_process() {
            return Ok(());
        }
        let error = Code::InvalidRequest.error("this evaluator was opened by another process");
        Err(error.hint("open a new one after `fork`").into())
    }

    pub(crate) fn store(&self) -> &Store {
        &self.kept.store
    }

    pub(crate) fn tools(&self) -> &Tools {
        &self.kept.tools
    }

    pub(crate) fn directory(&self) -> &Path {
        self.tools().environment.directory()
    }

    pub(crate) fn jobs(&self) -> usize {
        self.tools().slots.capacity()
    }

    pub(crate) fn can_sandbox(&self) -> Fallible<bool> {
        self.kept.loader.can_sandbox()
    }
}

impl std::fmt::Debug for Evaluator {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Evaluator").field("directory", &self.directory()).finish_non_exhaustive()
    }
}

/// Lets this program be its own helper, so that it needs no `cosmo-eval` executable.
///
/// Call it first in `main`, before any thread starts. It returns at once, unless an [`Evaluator`]
/// started this process as a helper; then it never returns.
pub fn helper_main() {
    facts::reader_main();
    platform::supervisor_main();
    platform::loader_main();
    crate::tools::helper::use_own_program();
}

pub fn parse_request(bytes: &[u8]) -> Result<CosmoEvalRequest, Diagnostic> {
    if bytes.len() > json::MAX_REQUEST_BYTES {
        return Err(resolve::too_large());
    }
    let text =
        std::str::from_utf8(bytes).map_err(|error| format!("the request is not UTF-8: {error}"));
    text.and_then(json::parse).map_err(|why| Code::InvalidRequest.error(why))
}
