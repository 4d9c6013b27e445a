//! Warms a package: prepares its contexts and compiles its providers, in parallel.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Evaluator, Extras};
use crate::job::{CancelToken, Observer};
use crate::plan::Patience;
use crate::resolve::config::no_such;
use crate::wire::{Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, Failure, Fallible, Status};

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

impl Evaluator {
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
        let extras = Extras { observer, patience: Some(Patience::Everything), ..Extras::default() };
        let warm = |request: &CosmoEvalRequest| self.evaluate_with(request, cancel, extras).result;
        // Contexts go first. A provider that won the race to build one would get the credit.
        let stages = requests.chunk_by(|a, b| a.context.is_some() == b.context.is_some());
        let results: Vec<_> = stages.flat_map(|stage| self.in_parallel(stage, warm)).collect();
        let mut report = WarmReport::default();
        for (request, result) in requests.into_iter().zip(results) {
            if report.status == Status::Succeeded {
                report.status = result.status;
            }
            match request.provider_identity {
                Some(name) => report.providers.insert(name, result),
                None => report.contexts.insert(request.context.unwrap_or_default(), result),
            };
        }
        report
    }

    /// A request that prepares each context, and then one that compiles each of their providers.
    pub(crate) fn warming_requests(&self, names: &[&str]) -> Fallible<Vec<CosmoEvalRequest>> {
        let package = self.package()?;
        let config = &package.config;
        if let Some(name) = names.iter().find(|name| !config.context.contains_key(**name)) {
            return Code::InvalidRequest.fail(no_such("context", name, &config.context));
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
        let queue = Mutex::new(items.iter().enumerate());
        let done = Mutex::new(BTreeMap::new());
        std::thread::scope(|scope| {
            for _ in 0..items.len().min(4 * self.jobs()) {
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
