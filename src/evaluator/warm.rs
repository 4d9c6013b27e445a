//! Warms a package: prepares its contexts and compiles its providers, in parallel.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Evaluation, Evaluator, Extras, Hooks};
use crate::plan::Wait;
use crate::resolve::config::no_such;
use crate::store::Purpose;
use crate::store::remote::UsedBuild;
use crate::wire::{
    Arguments, Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, Failure, Fallible, NoteCode,
    Status,
};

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

impl WarmReport {
    pub(crate) fn refusal(Failure(diagnostics): Failure) -> Self {
        Self { status: Status::Failed, diagnostics, ..Self::default() }
    }
}

impl Evaluator {
    /// [`warm`](Self::warm), with cancellation or progress.
    pub fn warm_with(&self, contexts: &[&str], hooks: Hooks<'_>) -> WarmReport {
        self.warm_and_list(contexts, hooks, Purpose::Build).0
    }

    /// Also returns what is to be uploaded, if the purpose is a push.
    pub(crate) fn warm_and_list(
        &self,
        contexts: &[&str],
        hooks: Hooks<'_>,
        purpose: Purpose,
    ) -> (WarmReport, Vec<UsedBuild>) {
        let requests = match self.warming_requests(contexts) {
            Ok(requests) => requests,
            Err(failure) => return (WarmReport::refusal(failure), Vec::new()),
        };
        let warm =
            |request: &CosmoEvalRequest, hooks: Hooks<'_>| self.warm_one(request, hooks, purpose);
        // Contexts go first. A provider that won the race to build one would get the credit.
        let stages = requests.chunk_by(|a, b| a.context.is_some() == b.context.is_some());
        let results: Vec<_> =
            stages.flat_map(|stage| self.in_parallel(stage, hooks, warm)).collect();
        let mut report = WarmReport::default();
        let mut all_used = Vec::new();
        for (request, Evaluation { result, used, .. }) in requests.into_iter().zip(results) {
            all_used.extend(used);
            if report.status == Status::Succeeded {
                report.status = result.status;
            }
            match request.provider_identity {
                Some(name) => report.providers.insert(name, result),
                None => report.contexts.insert(request.context.unwrap_or_default(), result),
            };
        }
        (report, all_used)
    }

    /// A request that prepares each context, and then one that compiles each of their providers.
    pub(crate) fn warming_requests(&self, names: &[&str]) -> Fallible<Vec<CosmoEvalRequest>> {
        let packages = self.packages(&Default::default())?;
        let config = &packages.calling.config;
        if let Some(name) = names.iter().find(|name| !config.context.contains_key(**name)) {
            return Code::InvalidRequest.fail(no_such(
                "context",
                name,
                config.context.keys().map(String::as_str),
            ));
        }
        let is_wanted =
            |name: Option<&str>| names.is_empty() || name.is_some_and(|name| names.contains(&name));
        let contexts = config.context.keys().filter(|name| is_wanted(Some(name)));
        let contexts = contexts
            .map(|name| CosmoEvalRequest { context: Some(name.clone()), ..Default::default() });
        let providers = packages.providers().filter(|it| match it.dependency {
            None => is_wanted(it.package.context_of(it.section)),
            Some(_) => names.is_empty(),
        });
        let providers = providers.map(|provider| CosmoEvalRequest {
            invoke: Some(Vec::new()),
            ..CosmoEvalRequest::for_provider(provider.name, "")
        });
        Ok(contexts.chain(providers).collect())
    }

    /// The config does not say how a provider is called, so one that does not compile for a text
    /// is tried for `arguments`.
    fn warm_one(
        &self,
        request: &CosmoEvalRequest,
        hooks: Hooks<'_>,
        purpose: Purpose,
    ) -> Evaluation {
        let wait = Some(Wait::Everything);
        let extras = Extras { observer: hooks.progress, wait, purpose, ..Extras::default() };
        let warm = |request: &CosmoEvalRequest| self.evaluation_of(request, &hooks.token(), extras);
        let for_text = warm(request);
        if !for_text.result.diagnostics.iter().any(|it| it.is(Code::ProviderCompileFailed)) {
            return for_text;
        }
        let arguments = Some(Arguments::default());
        let mut for_arguments = warm(&CosmoEvalRequest { arguments, ..request.clone() });
        if for_arguments.result.status != Status::Succeeded {
            return for_text;
        }
        // Another machine will also try a text first, and can fetch that answer too.
        for_arguments.used.extend(for_text.used);
        let said_once = for_text.result.cache_summary.notes.into_iter();
        let notes = &mut for_arguments.result.cache_summary.notes;
        notes.extend(said_once.filter(|note| note.is(NoteCode::RemoteNotUsed)));
        for_arguments
    }
}
