//! Step 1: turns a request and a package's config into one explicit, validated description of the
//! work, and finds the toolchain's real identity.
//!
//! Later steps never see the config or a relative path. Nothing is built here.

pub mod config;
mod context;
pub mod expected;
pub mod header;
mod limits;
mod options;
pub mod packages;
mod provider;
pub mod support;
mod target;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::config::Package;
pub use self::context::{Backend, Context};
pub use self::header::Header;
pub use self::limits::too_large;
pub use self::provider::{DEFAULT_ENTRY, Provider};
pub use self::target::Target;
use crate::job::Limits;
use crate::tools::Services;
use crate::util::overlays::Overlays;
use crate::util::text::given;
use crate::wire::{Code, CosmoEvalRequest, Diagnostic, Fallible, RequestedFact};

#[derive(Clone)]
pub struct Description {
    pub context: Context,
    /// The config's context that it starts from.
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

/// `file` stands in for the request's source, when a command names one.
pub fn describe(
    request: &CosmoEvalRequest,
    file: Option<&Path>,
    package: &Package,
    directory: &Path,
    overlays: &Overlays,
) -> Fallible<Description> {
    let backend = Backend::named(given(&request.backend))?;
    let (provider, its_context) = provider::resolve(request, file, package, directory, overlays)?;
    let section = given(&request.context).or(its_context);
    let (context, mut dependencies) =
        context::resolve(request, backend, section, package, directory, overlays)?;
    dependencies.extend(package.file.clone());
    if let Some(provider) = &provider {
        dependencies.extend(provider.file().map(Path::to_owned));
        dependencies.extend_from_slice(&provider.readable_files);
    }
    for path in &dependencies {
        overlays.withhold(path);
    }
    Ok(Description {
        context,
        section: section.map(str::to_owned),
        provider: provider.map(Arc::new),
        facts: request.requested_facts.clone(),
        runs_on_host: request.target.run_on_host,
        sandbox: package.config.sandbox.enabled.unwrap_or(true),
        limits: limits::resolve(request, package)?,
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

fn invalid(field: &str, why: impl std::fmt::Display) -> Diagnostic {
    Code::InvalidRequest.error(format!("{field}: {why}"))
}
