//! Turns a provider that is written in Cosmo into one in C++, by having cosmo0 compile it.
//!
//! cosmo0 is given a package of only the provider's module and those that it imports. So the key can
//! have all of their texts, and the package's own program, which uses the macro, is left out.

mod modules;
mod split;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::modules::Module;
use crate::resolve::Description;
use crate::resolve::manifest::MANIFEST_NAME;
use crate::store::{Bucket, Key, Stage};
use crate::tools::Services;
use crate::tools::cosmo0::{Complaint, Cosmo0};
use crate::wire::{Code, Diagnostic, Failure, Fallible, Span};

/// The package's name is also that of the namespace in its C++.
const MANIFEST: &str = r#"{"name": "macros", "version": "0.0.0", "target": "cosmo0"}"#;

#[derive(Serialize, Deserialize)]
struct Translation {
    cxx: String,
    errors: Vec<Diagnostic>,
}

/// The description gains the modules as dependencies even if they have errors, so that a watch sees
/// them mended.
pub fn translate(services: Services<'_>, description: &mut Description) -> Fallible<()> {
    let Some(provider) = description.provider.clone() else { return Ok(()) };
    let Some(module) = &provider.module else { return Ok(()) };
    let compiler = Cosmo0::find(services, module.compiler.as_deref())?;
    let folders = Vec::from_iter(module.folders.iter().cloned().chain(compiler.standard_library()));
    let modules = modules::reachable(&provider.source, &folders, &services.job.overlays)?;
    for file in modules.iter().filter_map(Module::file) {
        services.job.overlays.withhold(file);
        description.dependencies.push(file.to_owned());
    }

    let mut key = Key::new(Bucket::Providers, format!("the C++ of {}", provider.name()))
        .with("cosmo0", &compiler.scripts.identity)
        .with_logical_name(format!("the C++ of {}", provider.source.name));
    for Module { path, source } in &modules {
        key = key
            .with("module", format_args!("{path} in {}", source.name))
            .with_text("Cosmo source", &source.text);
    }
    let translation =
        services.cache.get(&key, |stage| compile(services, &compiler, &modules, stage))?;
    Failure::check(&translation.value.errors)?;
    description.provider = Some(Arc::new(split::provider(&provider, &translation.value.cxx)?));
    Ok(())
}

fn compile(
    services: Services<'_>,
    compiler: &Cosmo0,
    modules: &[Module],
    stage: &mut Stage<'_>,
) -> Fallible<Translation> {
    // If the compiler is replaced while it loads, what it says is not stored.
    stage.inherit(&compiler.scripts.state().inputs);
    let manifest = stage.write(MANIFEST_NAME, MANIFEST)?;
    for module in modules {
        stage.write(&module.name_in_package(), &module.source.text)?;
    }
    let package = manifest.trim_end_matches(MANIFEST_NAME);
    let compilation = compiler.compile(services, package)?;
    stage.clear();
    if compilation.ok {
        return Ok(Translation { cxx: compilation.output, errors: Vec::new() });
    }
    let mut errors = Vec::from_iter(compilation.diagnostics.iter().map(|it| error(it, modules)));
    if errors.is_empty() {
        errors.push(
            Code::ProviderCompileFailed.error("cosmo0 refuses the module, and does not say why"),
        );
    }
    Ok(Translation { cxx: String::new(), errors })
}

fn error(
    Complaint { code, message, file_name, line, column }: &Complaint,
    modules: &[Module],
) -> Diagnostic {
    let module =
        modules.iter().find(|it| file_name.ends_with(&format!("/{}", it.name_in_package())));
    let span = module.map(|module| Span::new(&module.source.name, *line, *column));
    Code::ProviderCompileFailed.error(format!("{message} [{code}]")).at(span)
}
