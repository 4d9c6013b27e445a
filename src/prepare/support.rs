//! Support libraries: native code that is compiled or found once, and linked with providers.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::plan::ContextPlan;
use crate::plan::strategy::Process;
use crate::platform::{LibraryKind, Observation, host, libraries};
use crate::resolve::Target;
use crate::resolve::support::{SupportInput, fault};
use crate::store::{Bucket, Key, Lease, Stage};
use crate::tools::{Compiler, EMIT_OBJECT, LINE_TABLES, Language, Services, Unit, shipped};
use crate::util::text::words;
use crate::wire::{Code, Diagnostic, Failure, Fallible};

pub const OWN_OBJECT: &str = "own.o";

/// How the namespace of `<cosmo/macro.hpp>` is mangled.
const MACRO_NAMESPACE: &str = "5cosmo2v1";

#[derive(Debug, Serialize, Deserialize)]
pub struct SupportLibrary {
    pub name: String,
    pub form: Form,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Form {
    /// Compiled from sources into this many [objects](object_name).
    Objects { count: usize, uses_macro_library: bool },
    /// An archive, which is linked whole.
    Static(PathBuf),
    /// A shared library, loaded where it is so that it finds its own dependencies.
    Shared(PathBuf),
}

pub fn build_all(
    services: Services<'_>,
    plan: &ContextPlan,
) -> Fallible<Vec<Lease<SupportLibrary>>> {
    let build = |(name, input)| match input {
        SupportInput::Sources(sources) => from_sources(services, plan, name, sources),
        SupportInput::File(path) => prebuilt(services, &plan.target, name, &path),
    };
    plan.target.support_inputs(&services.job.overlays)?.into_iter().map(build).collect()
}

/// Builds the code of ours that such a provider is linked with.
pub fn warm_own_code(
    services: Services<'_>,
    target: &Target,
    process: Process,
    uses_macro_library: bool,
) -> Fallible<()> {
    if process == Process::Executable {
        program_start(services, target)?;
    }
    if uses_macro_library {
        macro_library(services, target)?;
    }
    Ok(())
}

/// The entry whose [`OWN_OBJECT`] has an executable's call runtime.
pub fn program_start(services: Services<'_>, target: &Target) -> Fallible<Lease<()>> {
    own_object(services, target, "runtime/", "the start of an executable")
}

/// The entry whose [`OWN_OBJECT`] has the code behind `<cosmo/macro.hpp>`.
pub fn macro_library(services: Services<'_>, target: &Target) -> Fallible<Lease<()>> {
    own_object(services, target, "library/", "the macro library")
}

/// Whether an object of any format has a name of the macro library's.
pub fn mentions_macro_library(object: &[u8]) -> bool {
    object.windows(MACRO_NAMESPACE.len()).any(|bytes| bytes == MACRO_NAMESPACE.as_bytes())
}

pub fn object_name(source: usize) -> String {
    format!("{source}.o")
}

pub fn is_in_macro_library(symbol: &str) -> bool {
    symbol.starts_with("_Z") && symbol.contains(MACRO_NAMESPACE)
}

/// One folder of the shipped sources, compiled once for every context of a toolchain.
fn own_object(
    services: Services<'_>,
    target: &Target,
    folder: &str,
    subject: &str,
) -> Fallible<Lease<()>> {
    let toolchain = target.driver.for_own_code().toolchain(services)?;
    let key = Key::new(Bucket::Support, subject)
        .with("compiler", &toolchain.fingerprint)
        .with("object of", folder)
        .uploadable();
    services.cache.get_own(&key, |stage| {
        let compiler = Compiler::new(services, &toolchain, &target.shipped_headers);
        let unit = Unit { source: &shipped::unit_of(folder), ..Unit::of_preamble("") };
        let output = compiler.compile(stage, &unit, &words(&["-O1", "-w", "-emit-obj"]))?;
        Failure::check(&compiler.diagnostics(&output, Code::ContextCompileFailed, None))?;
        stage.write(OWN_OBJECT, output.stdout).map(drop)
    })
}

pub fn kind_of(name: &str, path: &Path) -> Fallible<LibraryKind> {
    let shown = path.display();
    let kind = LibraryKind::of(path);
    let kind = kind.map_err(|error| fault(name, format!("cannot read {shown}: {error}")))?;
    kind.ok_or_else(|| fault(name, format!("{shown} is not a static or shared library")))
}

fn from_sources(
    services: Services<'_>,
    plan: &ContextPlan,
    name: &str,
    sources: &[PathBuf],
) -> Fallible<Lease<SupportLibrary>> {
    let key = plan
        .key(Bucket::Support, format!("the support library {name}"))
        .with("name", name)
        .with_each("source", sources.iter().map(|path| path.display()))
        .bound_to([plan.target.shipped_headers.clone()])
        .with_logical_name(plan.logical_name(format_args!("support {name}")))
        .uploadable();
    services.cache.get(&key, |stage| {
        let mut warnings = Vec::new();
        let mut uses_macro_library = false;
        for (at, source) in sources.iter().enumerate() {
            let object = object_name(at);
            warnings.extend(compile_source(services, &plan.target, stage, source, &object)?);
            Failure::check(&warnings)?;
            uses_macro_library |= mentions_macro_library(&stage.read(&object)?);
        }
        let form = Form::Objects { count: sources.len(), uses_macro_library };
        Ok(SupportLibrary { name: name.to_owned(), form, warnings })
    })
}

fn compile_source(
    services: Services<'_>,
    target: &Target,
    stage: &mut Stage<'_>,
    source: &Path,
    object: &str,
) -> Fallible<Vec<Diagnostic>> {
    let language = Language::of(source);
    let toolchain = target.driver.for_support(language).toolchain(services)?;
    let compiler = Compiler::new(services, &toolchain, &target.shipped_headers);
    let mut options = [words(&LINE_TABLES), words(&EMIT_OBJECT)].concat();
    options.extend(words(&["-o", &stage.path(object)?]));
    options.extend(words(&["-x", language.name(), &source.to_string_lossy()]));
    let output = compiler.run(stage, &options)?;
    Ok(compiler.diagnostics(&output, Code::ContextCompileFailed, None))
}

fn prebuilt(
    services: Services<'_>,
    target: &Target,
    name: &str,
    path: &Path,
) -> Fallible<Lease<SupportLibrary>> {
    let toolchain = target.toolchain();
    let key = Key::new(Bucket::Support, format!("the support library {name}"))
        .with("toolchain", &toolchain.identity)
        .with("name", name)
        .with("library", path.display());
    services.cache.get(&key, |stage| {
        let mut before = vec![Observation::now(path)];
        let form = match kind_of(name, path)? {
            LibraryKind::Shared => Form::Shared(path.to_owned()),
            LibraryKind::Static => {
                let members = libraries::outside_members(path).map_err(|why| fault(name, why))?;
                before.extend(members.iter().map(|member| Observation::now(member)));
                Form::Static(path.to_owned())
            }
        };
        stage.observe(&before, &host::is_system_path);
        Ok(SupportLibrary { name: name.to_owned(), form, warnings: Vec::new() })
    })
}
