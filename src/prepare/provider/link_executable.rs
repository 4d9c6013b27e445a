//! Where there is no loader, links a provider and the layers' code that it calls into an executable.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};

use super::{Basis, Compiled, EXECUTABLE, ProviderBuild};
use crate::plan::lessons::Footprint;
use crate::plan::retreat::Setback;
use crate::plan::sharing::Conflict;
use crate::platform::{LibraryKind, Object, ir};
use crate::prepare::driver_link::DriverLink;
use crate::prepare::layer::CODE_FOR_EXECUTABLES;
use crate::prepare::support::{self, Form};
use crate::store::Stage;
use crate::tools::parse_object;
use crate::wire::Fallible;

const OBJECT: &str = "provider.o";

/// The layers that a provider calls into, and the names that it needs only by way of them.
struct Reach<'a> {
    layers: Vec<usize>,
    needs: BTreeSet<&'a str>,
}

/// `code` is LLVM's text if any layer may share its code, and otherwise an object. If the link fails,
/// the error is the one diagnostic of the inner `Ok`.
pub fn link(
    build: &ProviderBuild<'_>,
    basis: &Basis,
    stage: &mut Stage<'_>,
    code: &[u8],
) -> Fallible<Result<Compiled, Setback>> {
    let ProviderBuild { services, plan, .. } = *build;
    let mut link = DriverLink::default();
    link.inputs.push(stage.path(OBJECT)?);
    add_support(build, &mut link);
    link.uses_macro_library |= support::mentions_macro_library(code);
    let mut compiled = Compiled::default();
    if ir::is_ir(code) {
        let (object, shared) = (parse_object(code)?, basis.shared_code(services.symbols)?);
        let layers: Vec<_> = shared.iter().map(Option::as_deref).collect();
        let reach = match Reach::of(build, basis, &object, &layers) {
            Ok(reach) => reach,
            Err(conflict) => return Ok(Err(Setback::Conflict(conflict))),
        };
        let text = ir::with_needs(&String::from_utf8_lossy(code), &reach.needs);
        if plan.target.compiler(services).assemble(stage, &text, OBJECT)?.is_err() {
            return Ok(Err(Setback::Rejected));
        }
        // They come last, so that any copy which has an initializer is the one that is kept.
        let called = basis.layers().enumerate().filter(|(at, _)| reach.layers.contains(at));
        link.inputs.extend(called.map(|(_, layer)| layer.path(CODE_FOR_EXECUTABLES)));
        link.uses_macro_library |= reach.needs.iter().any(|it| support::is_in_macro_library(it));
        compiled.footprint = Footprint::of(&object);
        compiled.layers = reach.layers;
    } else {
        stage.write(OBJECT, code)?;
    }

    let program = stage.path(EXECUTABLE)?;
    compiled.diagnostics.extend(link.run(
        services,
        &plan.target,
        &plan.target.driver,
        stage,
        &program,
    )?);
    compiled.uses_macro_library = link.uses_macro_library;
    let _ = std::fs::remove_file(stage.path(OBJECT)?);
    Ok(Ok(compiled))
}

impl<'a> Reach<'a> {
    fn of(
        build: &ProviderBuild<'_>,
        basis: &Basis,
        provider: &Object,
        layers: &[Option<&'a Object>],
    ) -> Result<Self, Conflict> {
        // Only the linker can say whether a library has a name that no layer does.
        let left_to_linker = RefCell::new(HashSet::new());
        let is_outside = |name: &str| {
            left_to_linker.borrow_mut().insert(name.to_owned());
            !layers.iter().flatten().any(|layer| layer.exports(name))
        };
        let wanted = Vec::from_iter(support_needs(build).cloned());
        let called = basis.layers_needed(provider, layers, &wanted, &is_outside)?;

        let mut left_to_linker = left_to_linker.into_inner();
        provider.symbols.iter().for_each(|own| _ = left_to_linker.remove(&own.name));
        let needs = layers.iter().flatten().flat_map(|layer| layer.needs());
        let needs = needs.filter(|it| !it.is_weak && !it.is_thread_local);
        let needs = needs.map(|it| it.name.as_str()).filter(|it| left_to_linker.contains(*it));
        Ok(Self { layers: called, needs: needs.collect() })
    }
}

fn add_support(build: &ProviderBuild<'_>, link: &mut DriverLink) {
    for library in build.support {
        match &library.value.form {
            Form::Objects { count, .. } => {
                link.inputs.extend((0..*count).map(|at| library.path(&support::object_name(at))));
            }
            Form::Static(path) => link.add_library(path, LibraryKind::Static),
            Form::Shared(_) | Form::Compiled => {
                link.add_library(&support::path(library), LibraryKind::Shared);
            }
        }
    }
    link.uses_macro_library |= support_needs(build).any(|it| support::is_in_macro_library(it));
}

fn support_needs<'a>(build: &ProviderBuild<'a>) -> impl Iterator<Item = &'a String> {
    build.support.iter().flat_map(|library| match &library.value.form {
        Form::Objects { needs, .. } => &needs[..],
        _ => &[],
    })
}
