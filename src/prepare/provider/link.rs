//! Links a provider's object for the loader, and checks that all which it needs will be loaded with it.

use super::{Basis, Compiled, LIBRARY, ProviderBuild};
use crate::plan::lessons::Footprint;
use crate::plan::retreat::Setback;
use crate::plan::{TextCause, checkout};
use crate::platform::{NeedsLinker, Object, Port};
use crate::prepare::adapter;
use crate::prepare::support::{self, Form};
use crate::resolve::support::SupportKind;
use crate::store::Stage;
use crate::tools::{Link, parse_object};
use crate::util::guard::Guard;
use crate::util::text::demangle;
use crate::wire::{Code, Diagnostic, Fallible};

/// The most undefined symbols that an error lists.
const MAX_LISTED: usize = 20;

/// If the link fails, the error is the one diagnostic of the inner `Ok`.
pub fn link(
    build: &ProviderBuild<'_>,
    basis: &Basis,
    stage: &mut Stage<'_>,
    bytes: &[u8],
) -> Fallible<Result<Compiled, Setback>> {
    let ProviderBuild { services, plan, .. } = *build;
    let object = parse_object(bytes)?;
    if object.uses_static_tls && !basis.forces_dynamic_tls && Guard::StaticTls.is_on() {
        return Ok(Err(Setback::NeedsText(TextCause::StaticTls)));
    }
    if basis.chain.hides_root() && checkout::code_holds_path(&object, &Port::Checkout.path()) {
        return Ok(Err(Setback::NeedsText(TextCause::NamesPlace)));
    }
    let code = basis.shared_code(services.symbols)?;
    let layers: Vec<_> = code.iter().map(Option::as_deref).collect();

    let mut link = Link::new(services, plan.target.toolchain())?;
    let wanted = load_support(build, &mut link)?;
    let mut objects = std::iter::once(&object).chain(layers.iter().flatten().copied());
    let uses_macro_library = objects.any(support::needs_macro_library)
        || wanted.iter().any(|name| support::is_in_macro_library(name));
    if uses_macro_library {
        link.load_beside(&support::path(&support::macro_library(services, &plan.target)?))?;
    }

    let needed = match basis.layers_needed(&object, &layers, &wanted, &|it| link.is_beside(it)) {
        Ok(needed) => needed,
        Err(conflict) => return Ok(Err(Setback::Conflict(conflict))),
    };

    let mut needs_linker = None;
    let mut error = None;
    let is_defined = |name: &String| is_defined(&link, &object, &layers, name);
    let mut strong_needs = object.needs().filter(|symbol| !symbol.is_weak);
    let has_all = strong_needs.all(|symbol| is_defined(&symbol.name));
    let alone = match has_all && wanted.iter().all(is_defined) {
        true => link.alone(bytes, &object),
        false => Err(NeedsLinker::Libraries),
    };
    match alone {
        Ok(library) => drop(stage.write(LIBRARY, library)?),
        Err(cause) => {
            needs_linker = Some(cause);
            link.add_object(bytes, &object)?;
            if !has_all {
                add_static_libraries(build, &mut link);
            }
            error = run_linker(build, stage, &mut link, &object, &layers, wanted)?;
        }
    }
    if error.is_some() {
        stage.clear();
    }
    Ok(Ok(Compiled {
        diagnostics: error.into_iter().collect(),
        layers: needed,
        uses_macro_library,
        replaces_allocation: object.replaces_allocation(),
        needs_linker,
        footprint: Footprint::of(&object),
        ..Compiled::default()
    }))
}

/// Returns what the support sources need. An ordinary link takes their whole objects, so all of
/// that must exist.
fn load_support(build: &ProviderBuild<'_>, link: &mut Link<'_>) -> Fallible<Vec<String>> {
    let mut wanted = Vec::new();
    for library in build.support {
        let symbols = link.load_beside(&support::path(library))?;
        if matches!(library.value.form, Form::Compiled) {
            link.load_needs_of(&symbols)?;
            wanted.extend_from_slice(&symbols.undefined);
        }
    }
    Ok(wanted)
}

fn is_defined(link: &Link<'_>, object: &Object, layers: &[Option<&Object>], name: &str) -> bool {
    object.exports(name)
        || link.is_beside(name)
        || layers.iter().flatten().any(|layer| layer.exports(name))
}

/// A name that nothing loaded defines may be in a static part of the runtime, or hidden in an archive.
fn add_static_libraries(build: &ProviderBuild<'_>, link: &mut Link<'_>) {
    for library in build.support {
        if let Form::Static(archive) = &library.value.form {
            link.add_arguments([archive.to_string_lossy()]);
        }
    }
    link.add_all_libraries();
}

/// Returns the error if the linker fails, or leaves anything undefined.
fn run_linker(
    build: &ProviderBuild<'_>,
    stage: &mut Stage<'_>,
    link: &mut Link<'_>,
    object: &Object,
    layers: &[Option<&Object>],
    mut wanted: Vec<String>,
) -> Fallible<Option<Diagnostic>> {
    let linked = match link.run(stage, LIBRARY)? {
        Ok(linked) => linked,
        Err(message) => return Ok(Some(Code::ProviderLinkFailed.error(message))),
    };
    link.load_needs_of(&linked)?;
    wanted.extend_from_slice(&linked.undefined);
    wanted.retain(|name| !linked.exports(name) && !is_defined(link, object, layers, name));
    Ok((!wanted.is_empty()).then(|| undefined(build, &wanted)))
}

fn undefined(build: &ProviderBuild<'_>, symbols: &[String]) -> Diagnostic {
    let names: Vec<_> = symbols.iter().take(MAX_LISTED).map(|name| demangle(name)).collect();
    let functions: Vec<_> = names.iter().filter_map(|name| name.split(['(', '[']).next()).collect();
    let is_undefined = |entry: &&String| functions.contains(&entry.trim_start_matches("::"));
    if let Some(entry) = build.provider.entries.iter().find(is_undefined) {
        return adapter::missing(build.provider, entry);
    }
    let mut error = Code::ProviderLinkFailed
        .error(format!("nothing defines `{}`", names.join("`, `")))
        .hint("define it, or add the library that has it to the context's support libraries");
    for support in &build.plan.target.context.support {
        if support.kind == SupportKind::Label {
            error = error.hint(format!(
                "`{}` is neither a [support] section nor a library in `librarySearchPaths`",
                support.name
            ));
        }
    }
    error
}
