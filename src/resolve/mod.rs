//! Step 1: turns a request and a package's config into one explicit, validated description of the
//! work, and finds the toolchain's real identity.
//!
//! Later steps never see the config or a relative path. Nothing is built here.

mod compile_commands;
pub mod config;
mod context;
pub mod cosmo_module;
pub mod expected;
pub mod graph;
pub mod header;
mod limits;
pub mod manifest;
mod options;
pub mod packages;
mod provider;
mod readable;
pub mod support;
mod target;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::config::Package;
pub use self::context::{Backend, Context};
use self::graph::PackageGraph;
pub use self::header::Header;
pub use self::limits::too_large;
pub use self::provider::{DEFAULT_ENTRY, Provider};
pub use self::readable::Readable;
pub use self::target::Target;
use crate::job::Limits;
use crate::tools::Services;
use crate::util::overlays::Overlays;
use crate::util::text::given;
use crate::wire::{Code, CosmoEvalRequest, Diagnostic, Fallible, RequestedFact};

#[derive(Clone)]
pub struct Description {
    pub context: Context,
    /// The package that declares the provider, or else the calling one.
    pub package: Arc<Package>,
    /// That package's context that it starts from.
    pub section: Option<String>,
    pub provider: Option<Arc<Provider>>,
    pub facts: Vec<RequestedFact>,
    /// Whether a provider may be built for the host when the target is foreign.
    pub runs_on_host: bool,
    pub sandbox: bool,
    pub limits: Limits,
    pub overlays: Overlays,
    /// The files that were read to resolve the request.
    pub dependencies: Vec<PathBuf>,
}

/// The request's unsaved files. They come first, because the config may be one.
pub fn overlays(request: &CosmoEvalRequest, directory: &Path) -> Result<Overlays, Diagnostic> {
    limits::check_size(request)?;
    Overlays::new(&request.overlays, directory)
        .map_err(|(name, why)| invalid(&format!("overlays[{name:?}]"), why))
}

pub fn describe(
    request: &CosmoEvalRequest,
    packages: &PackageGraph,
    directory: &Path,
    overlays: &Overlays,
) -> Fallible<Description> {
    let backend = Backend::named(given(&request.backend))?;
    check_input(request)?;
    let calling = &packages.calling;
    let declared = provider::declared(request, packages)?;
    let declared = declared.as_ref();
    let provider = provider::resolve(request, declared, packages, directory, overlays)?;
    let package = declared.map_or(calling, |it| it.package);
    let its_context = declared.and_then(|it| package.context_of(it.section));
    let section = given(&request.context).or(its_context);
    let (context, mut dependencies) =
        context::resolve(request, backend, section, package, calling, directory, overlays)?;
    dependencies.extend(packages.files().cloned());
    if let Some(provider) = &provider {
        dependencies.extend(provider.file().map(Path::to_owned));
        dependencies.extend_from_slice(&provider.readable.files);
    }
    for path in &dependencies {
        overlays.withhold(path);
    }
    Ok(Description {
        context,
        package: package.clone(),
        section: section.map(str::to_owned),
        provider: provider.map(Arc::new),
        facts: request.requested_facts.clone(),
        runs_on_host: request.target.run_on_host,
        sandbox: calling.config.sandbox.enabled.unwrap_or(true),
        limits: limits::resolve(request, calling)?,
        overlays: overlays.clone(),
        dependencies,
    })
}

impl Description {
    pub fn target(&self, services: Services<'_>) -> Fallible<Arc<Target>> {
        Target::new(services, self.context.clone()).map(Arc::new)
    }

    /// The same context for this machine, if the provider needs one beside a foreign `target`.
    pub fn host(&self, services: Services<'_>, target: &Target) -> Fallible<Option<Arc<Target>>> {
        if !target.toolchain().is_foreign() || self.provider.is_none() || !self.runs_on_host {
            return Ok(None);
        }
        let context = Context { triple: None, ..self.context.clone() };
        Target::new(services, context).map(|host| Some(Arc::new(host)))
    }
}

fn check_input(request: &CosmoEvalRequest) -> Result<(), Diagnostic> {
    if request.arguments.is_some() && given(&request.serialized_input).is_some() {
        return Err(invalid("arguments", "they cannot be given with `serializedInput`"));
    }
    if given(&request.source_file).is_some() && given(&request.generated_entry_source).is_some() {
        return Err(invalid("sourceFile", "it cannot be given with `generatedEntrySource`"));
    }
    for (at, fact) in request.host_facts.iter().flatten().enumerate() {
        if let Some(wanted) = fact.misfit() {
            let why = format!("expected {wanted}, or an `error`");
            return Err(invalid(&format!("hostFacts[{at}].answer"), why));
        }
    }
    Ok(())
}

fn invalid(field: &str, why: impl std::fmt::Display) -> Diagnostic {
    Code::InvalidRequest.error(format!("{field}: {why}"))
}
