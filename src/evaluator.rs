//! The public face of the library.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::evaluation::{self, Extras};
use crate::job::{CancelToken, Observer};
use crate::resolve::{self, absolute};
use crate::wire::{Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, Failure, Status, json};

/// Evaluates requests. It owns its child processes, which end when it is dropped.
///
/// It is `Send` and `Sync`, and every method may be called from many threads at once. Evaluators
/// share nothing but the cache on disk.
pub struct Evaluator {
    pub(crate) engine: Arc<Engine>,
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
}

/// What came of warming a package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WarmReport {
    /// `succeeded` if everything did.
    pub status: Status,
    /// Faults of the config, or of the names asked for.
    pub diagnostics: Vec<Diagnostic>,
    /// The result of preparing each context.
    pub contexts: BTreeMap<String, CosmoEvalResult>,
    /// The result of compiling each provider.
    pub providers: BTreeMap<String, CosmoEvalResult>,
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
        Engine::open(&options, true)
            .map(|engine| Self { engine })
            .map_err(Failure::into_first_error)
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
        evaluation::evaluate(&self.engine, request, cancel, Extras::default())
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
    /// With no names, it builds the whole package.
    pub fn warm(&self, contexts: &[&str], cancel: &CancelToken) -> WarmReport {
        self.warm_observed(contexts, cancel, None)
    }

    /// The package's providers, by name.
    pub fn providers(&self) -> Result<Vec<ProviderInfo>, Diagnostic> {
        let package = self.engine.package().map_err(Failure::into_first_error)?;
        let providers = package.config.provider.iter().map(|(identity, section)| ProviderInfo {
            identity: identity.clone(),
            source: absolute(&package.root, &section.source),
            context: package.context_of(section).map(str::to_owned),
            entry_points: section
                .entry_points
                .clone()
                .unwrap_or_else(|| vec![resolve::DEFAULT_ENTRY.to_owned()]),
        });
        Ok(providers.collect())
    }

    pub(crate) fn warm_observed(
        &self,
        names: &[&str],
        cancel: &CancelToken,
        observer: Option<Observer<'_>>,
    ) -> WarmReport {
        let requests = match self.warming_requests(names) {
            Ok(requests) => requests,
            Err(Failure(diagnostics)) => {
                return WarmReport { status: Status::Failed, diagnostics, ..WarmReport::default() };
            }
        };
        let warm = |request: &CosmoEvalRequest| {
            let extras = Extras { observer, ..Extras::default() };
            evaluation::evaluate(&self.engine, request, cancel, extras)
        };
        // Contexts go first. A provider that won the race to build one would get the credit.
        let stages = requests.chunk_by(|a, b| a.context.is_some() == b.context.is_some());
        let results: Vec<_> = stages.flat_map(|stage| self.in_parallel(stage, warm)).collect();
        let mut report = WarmReport::default();
        for (request, result) in requests.into_iter().zip(results) {
            report.status =
                if report.status == Status::Succeeded { result.status } else { report.status };
            match request.provider_identity {
                Some(name) => report.providers.insert(name, result),
                None => report.contexts.insert(request.context.unwrap_or_default(), result),
            };
        }
        report
    }

    /// A request that prepares each context, and then one that compiles each of their providers.
    pub(crate) fn warming_requests(
        &self,
        names: &[&str],
    ) -> Result<Vec<CosmoEvalRequest>, Failure> {
        let package = self.engine.package()?;
        let config = &package.config;
        if let Some(name) = names.iter().find(|name| !config.context.contains_key(**name)) {
            return Code::InvalidRequest.fail(crate::config::no_such(
                "context",
                name,
                &config.context,
            ));
        }
        let is_wanted =
            |name: Option<&str>| names.is_empty() || name.is_some_and(|name| names.contains(&name));
        let contexts = config.context.keys().filter(|name| is_wanted(Some(name)));
        let contexts = contexts
            .map(|name| CosmoEvalRequest { context: Some(name.clone()), ..Default::default() });
        let providers =
            config.provider.iter().filter(|(_, section)| is_wanted(package.context_of(section)));
        let providers = providers.map(|(name, _)| CosmoEvalRequest {
            invoke: Some(Vec::new()),
            ..CosmoEvalRequest::for_provider(name, "")
        });
        Ok(contexts.chain(providers).collect())
    }

    /// Uses more threads than slots, because some will be waiting for each other's locks.
    pub(crate) fn in_parallel<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> R + Sync,
    ) -> Vec<R> {
        let (queue, done) = (Mutex::new(items.iter().enumerate()), Mutex::new(BTreeMap::new()));
        std::thread::scope(|scope| {
            for _ in 0..items.len().min(4 * self.engine.slots.capacity()) {
                scope.spawn(|| {
                    let next = || queue.lock().next();
                    while let Some((at, item)) = next() {
                        let outcome = work(item);
                        done.lock().insert(at, outcome);
                    }
                });
            }
        });
        done.into_inner().into_values().collect()
    }
}

impl Drop for Evaluator {
    fn drop(&mut self) {
        self.engine.stop_janitor();
    }
}

impl std::fmt::Debug for Evaluator {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Evaluator")
            .field("directory", &self.engine.directory)
            .finish_non_exhaustive()
    }
}

pub fn parse_request(bytes: &[u8]) -> Result<CosmoEvalRequest, Diagnostic> {
    if bytes.len() > json::MAX_REQUEST_BYTES {
        return Err(resolve::too_large());
    }
    let text =
        std::str::from_utf8(bytes).map_err(|error| format!("the request is not UTF-8: {error}"));
    text.and_then(json::parse).map_err(|why| Code::InvalidRequest.error(why))
}
