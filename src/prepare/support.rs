//! Support libraries: native code that is built or linked once and shared by providers.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::plan::ContextPlan;
use crate::platform::{LibraryKind, Object, Observation, host, libraries, linker};
use crate::resolve::Target;
use crate::resolve::support::{SupportInput, fault};
use crate::store::{Bucket, Held, Key, Stage};
use crate::tools::{
    Compiler, LINE_TABLES, Language, Link, Services, Toolchain, Unit, parse_object, shipped,
};
use crate::util::text::words;
use crate::wire::{Code, Diagnostic, Failure, Fallible};

pub const LIBRARY: &str = "support.so";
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
    /// Compiled from sources into the entry's [`LIBRARY`].
    Compiled,
    /// Without a loader: compiled into this many [objects](object_name), which need these names.
    Objects { count: usize, needs: Vec<String> },
    /// This archive. With a loader, it is linked whole into the entry's [`LIBRARY`].
    Static(PathBuf),
    /// A shared library, loaded where it is so that it finds its own dependencies.
    Shared(PathBuf),
}

pub fn build_all(
    services: Services<'_>,
    plan: &ContextPlan,
) -> Fallible<Vec<Held<SupportLibrary>>> {
    let build = |(name, input)| match input {
        SupportInput::Sources(sources) => from_sources(services, plan, name, sources),
        SupportInput::File(path) => prebuilt(services, &plan.target, name, &path),
    };
    plan.target.support_inputs(&services.job.overlays)?.into_iter().map(build).collect()
}

/// Builds the code of ours that providers will be linked with.
pub fn warm_own_code(
    services: Services<'_>,
    target: &Target,
    uses_macro_library: bool,
) -> Fallible<()> {
    if !target.has_loader {
        own_objects(services, target, uses_macro_library)?;
    } else if uses_macro_library {
        macro_library(services, target)?;
    }
    Ok(())
}

/// The entries whose [`OWN_OBJECT`] an executable needs.
pub fn own_objects(
    services: Services<'_>,
    target: &Target,
    uses_macro_library: bool,
) -> Fallible<Vec<Held<()>>> {
    let toolchain = target.driver.for_own_code().toolchain(services)?;
    let mut parts = vec![("plain/", "the start of an executable")];
    parts.extend(uses_macro_library.then_some(("library/", "the macro library's object")));
    let build = |(folder, subject)| {
        let key = Key::new(Bucket::Support, subject)
            .with("compiler", &toolchain.fingerprint)
            .with("object of", folder)
            .travelling();
        services.cache.get_own(&key, |stage| {
            let compiler = Compiler::new(services, &toolchain, &target.shipped_headers);
            let bytes = compile_own_code(&compiler, stage, folder)?;
            stage.write(OWN_OBJECT, bytes).map(drop)
        })
    };
    parts.into_iter().map(build).collect()
}

/// The code behind `<cosmo/macro.hpp>`, which serves every context of a toolchain.
pub fn macro_library(services: Services<'_>, target: &Target) -> Fallible<Held<SupportLibrary>> {
    let toolchain = &target.driver.for_own_code().toolchain(services)?;
    let key = Key::new(Bucket::Support, "the macro library")
        .with("compiler", &toolchain.fingerprint)
        .travelling();
    services.cache.get_own(&key, |stage| {
        let compiler = Compiler::new(services, toolchain, &target.shipped_headers);
        let bytes = compile_own_code(&compiler, stage, "library/")?;
        let mut link = Link::new(services, toolchain)?;
        link.add_object(&bytes, &parse_object(&bytes)?)?;
        link.add_arguments([linker::BIND_OWN_FUNCTIONS]);
        link.run(stage, LIBRARY)?.map_err(|why| fault("cosmo", why))?;
        Ok(SupportLibrary { name: "cosmo".to_owned(), form: Form::Compiled, warnings: Vec::new() })
    })
}

pub fn needs_macro_library(object: &Object) -> bool {
    object.needs().any(|symbol| is_in_macro_library(&symbol.name))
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

/// The object of one folder of the shipped sources.
fn compile_own_code(
    compiler: &Compiler<'_>,
    stage: &mut Stage<'_>,
    folder: &str,
) -> Fallible<Vec<u8>> {
    let unit = Unit { source: &shipped::unit_of(folder), ..Unit::of_preamble("") };
    let output = compiler.compile(stage, &unit, &words(&["-O1", "-w", "-emit-obj"]))?;
    Failure::check(&compiler.diagnostics(&output, Code::ContextCompileFailed, None))?;
    Ok(output.stdout)
}

/// The file to load.
pub fn path(library: &Held<SupportLibrary>) -> PathBuf {
    match &library.value.form {
        Form::Shared(path) => path.clone(),
        Form::Compiled | Form::Objects { .. } | Form::Static(_) => library.folder.join(LIBRARY),
    }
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
) -> Fallible<Held<SupportLibrary>> {
    let key = plan
        .key(Bucket::Support, format!("the support library {name}"))
        .with("name", name)
        .with_each("source", sources.iter().map(|path| path.display()))
        .bound_to([plan.target.shipped_headers.clone()])
        .in_lineage(plan.lineage(format_args!("support {name}")))
        .travelling();
    services.cache.get(&key, |stage| {
        if !plan.target.has_loader {
            return as_objects(services, &plan.target, stage, name, sources);
        }
        let mut objects = Vec::new();
        let mut warnings = Vec::new();
        for (at, source) in sources.iter().enumerate() {
            let object = object_name(at);
            let compile = |stage: &mut _, more: &[&str]| {
                let options = [&LINE_TABLES, more, &["-emit-obj"]].concat();
                compile_source(services, &plan.target, stage, source, &object, &options)
            };
            warnings.extend(compile(stage, &[])?);
            Failure::check(&warnings)?;
            if parse_object(&stage.read(&object)?)?.uses_static_tls {
                Failure::check(&compile(stage, linker::DYNAMIC_TLS_OPTIONS)?)?;
            }
            objects.push(stage.path(&object)?);
        }
        let mut link = Link::new(services, plan.target.toolchain())?;
        link.add_arguments(&objects);
        link.add_all_libraries();
        link.run(stage, LIBRARY)?.map_err(|why| fault(name, why))?;
        for object in objects {
            let _ = std::fs::remove_file(object);
        }
        Ok(SupportLibrary { name: name.to_owned(), form: Form::Compiled, warnings })
    })
}

fn as_objects(
    services: Services<'_>,
    target: &Target,
    stage: &mut Stage<'_>,
    name: &str,
    sources: &[PathBuf],
) -> Fallible<SupportLibrary> {
    let (mut warnings, mut needs) = (Vec::new(), Vec::new());
    for (at, source) in sources.iter().enumerate() {
        let object = object_name(at);
        // The text only shows what it needs, and the object then takes its place.
        Failure::check(&compile_source(
            services,
            target,
            stage,
            source,
            &object,
            &["-emit-llvm"],
        )?)?;
        needs.extend(parse_object(&stage.read(&object)?)?.needs().map(|it| it.name.clone()));
        warnings.extend(compile_source(services, target, stage, source, &object, &["-emit-obj"])?);
        Failure::check(&warnings)?;
    }
    let form = Form::Objects { count: sources.len(), needs };
    Ok(SupportLibrary { name: name.to_owned(), form, warnings })
}

fn compile_source(
    services: Services<'_>,
    target: &Target,
    stage: &mut Stage<'_>,
    source: &Path,
    object: &str,
    options: &[&str],
) -> Fallible<Vec<Diagnostic>> {
    let language = Language::of(source);
    let toolchain = target.driver.for_support(language).toolchain(services)?;
    let compiler = Compiler::new(services, &toolchain, &target.shipped_headers);
    let mut options = words(options);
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
) -> Fallible<Held<SupportLibrary>> {
    let toolchain = target.toolchain();
    let key = Key::new(Bucket::Support, format!("the support library {name}"))
        .with("toolchain", &toolchain.identity)
        .with("name", name)
        .with("library", path.display())
        .with("loader", target.has_loader);
    services.cache.get(&key, |stage| {
        let mut before = vec![Observation::now(path)];
        let form = match kind_of(name, path)? {
            LibraryKind::Shared => Form::Shared(path.to_owned()),
            LibraryKind::Static => {
                let members = libraries::outside_members(path).map_err(|why| fault(name, why))?;
                before.extend(members.iter().map(|member| Observation::now(member)));
                if target.has_loader {
                    link_archive(services, toolchain, stage, path)?
                        .map_err(|why| fault(name, why))?;
                }
                Form::Static(path.to_owned())
            }
        };
        stage.observe(&before, &host::is_system_path);
        Ok(SupportLibrary { name: name.to_owned(), form, warnings: Vec::new() })
    })
}

/// The inner error is the linker's last message.
fn link_archive(
    services: Services<'_>,
    toolchain: &Toolchain,
    stage: &mut Stage<'_>,
    archive: &Path,
) -> Fallible<Result<(), String>> {
    let mut message = String::new();
    for arguments in linker::whole_archive(&archive.to_string_lossy()) {
        let mut link = Link::new(services, toolchain)?;
        link.add_arguments(arguments);
        link.add_all_libraries();
        match link.run(stage, LIBRARY)? {
            Ok(_) => return Ok(Ok(())),
            Err(why) => message = why,
        }
    }
    Ok(Err(message))
}
