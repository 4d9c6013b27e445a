//! Links a provider, the layers' code that it reaches, and its support libraries into one image.

use std::sync::Arc;

use super::attempt::Attempt;
use super::{Compiled, IMAGE, ProviderBuild};
use crate::layers::CODE_OBJECT;
use crate::plan::lessons::Footprint;
use crate::plan::strategy::{self, Failure, Process};
use crate::plan::{Cause, Lost};
use crate::platform::{LibraryKind, Link, Object, SharedLibrary};
use crate::prepare::adapter;
use crate::prepare::driver_link::{self, DriverLink};
use crate::prepare::support::{self, Form, OWN_OBJECT};
use crate::resolve::support::SupportKind;
use crate::store::Stage;
use crate::tools::parse_object;
use crate::util::guard::Guard;
use crate::wire::{Code, Diagnostic, Fallible};

/// What the driver links. It stays beside the executable, for tools that compare it with plain Clang's.
const OBJECT: &str = "provider.o";

/// The most undefined symbols that an error lists.
const MAX_LISTED: usize = 20;

impl Attempt<'_> {
    /// If the link fails, the error is the one diagnostic of the inner `Ok`.
    pub(super) fn link(
        &self,
        stage: &mut Stage<'_>,
        bytes: &[u8],
    ) -> Fallible<Result<Compiled, Failure>> {
        let mut linked = Compiled { process: self.strategy.process, ..Compiled::default() };
        let is_read = self.strategy.shares_code || linked.process == Process::Loaded;
        let own = if is_read { parse_object(bytes)? } else { Object::default() };
        linked.footprint = Footprint::of(&own);
        let merged = match self.merge_with_layers(&own)? {
            Ok(merged) => merged,
            Err(cause) => return Ok(Err(Failure::Conflict(cause))),
        };
        if self.may_show_a_types_number(stage, bytes, merged.as_ref())? {
            return Ok(Err(Failure::Conflict(Cause::NumberedType)));
        }

        if linked.process == Process::Loaded {
            let object = merged.as_ref().unwrap_or(&own);
            linked.uses_macro_library = object.undefined().any(support::is_in_macro_library)
                || self.support_uses_macro_library();
            let cause = match self.link_in_process(object, linked.uses_macro_library)? {
                Ok(image) => return stage.write(IMAGE, image).map(|_| Ok(linked)),
                Err(cause) => cause,
            };
            // The same object serves an executable, so nothing is compiled again.
            let slower = strategy::fall_back(
                self.strategy,
                Failure::NeedsExecutable(cause),
                &self.environment.as_tried(),
            );
            linked.process = slower.process;
            linked
                .fallbacks
                .extend(slower.fallbacks.into_iter().filter(|it| it.lost == Lost::Loader));
        }
        let file = merged.map(|object| object.to_file()).transpose();
        let file = file.map_err(|error| {
            Code::InternalError.error(format!("cannot write an object: {error}"))
        })?;
        let object = file.as_deref().unwrap_or(bytes);
        linked.uses_macro_library =
            support::mentions_macro_library(object) || self.support_uses_macro_library();
        linked.diagnostics.extend(self.link_by_driver(stage, object, linked.uses_macro_library)?);
        Ok(Ok(linked))
    }

    /// `None` if the provider needs nothing of the layers.
    fn merge_with_layers(&self, own: &Object) -> Fallible<Result<Option<Object>, Cause>> {
        let symbols = self.build.services.symbols;
        let of_headers = self.environment.chain.shared_code(symbols)?;
        let priming = self
            .environment
            .priming
            .layer()
            .map(|it| symbols.object(it, CODE_OBJECT))
            .transpose()?;
        // A plain program has every ordinary definition of its headers, whether or not it is used.
        let roots = of_headers.iter().flat_map(|layer| layer.strong_definitions());
        let roots = Vec::from_iter(roots.filter(|_| Guard::StrongDefinitions.is_on()));
        let layers = Vec::from_iter(of_headers.iter().chain(&priming).map(Arc::as_ref));
        Ok(own.merged_with(&layers, &roots).map_err(Cause::from))
    }

    fn link_in_process(
        &self,
        provider: &Object,
        uses_macro_library: bool,
    ) -> Fallible<Result<Vec<u8>, Cause>> {
        let ProviderBuild { services, plan, .. } = *self.build;
        let shared_library = |name: &std::ffi::OsStr, path| {
            let symbols = services.symbols.library(path)?;
            Ok(SharedLibrary { name: name.to_string_lossy().into_owned(), symbols })
        };
        let mut objects = Vec::new();
        let mut support = Vec::new();
        for library in self.build.support {
            match &library.value.form {
                Form::Objects { count, .. } => {
                    for at in 0..*count {
                        objects.push(services.symbols.object(library, &support::object_name(at))?);
                    }
                }
                Form::Shared(path) => support.push(shared_library(path.as_os_str(), path)?),
                Form::Static(_) => {
                    return Ok(Err(Cause::StaticLibrary(library.value.name.clone())));
                }
            }
        }
        if uses_macro_library {
            let library = support::macro_library(services, &plan.target)?;
            objects.push(services.symbols.object(&library, OWN_OBJECT)?);
        }
        let linker = plan.target.toolchain().linker()?;
        let runtime =
            linker.runtime().map(|path| shared_library(path.file_name().unwrap_or_default(), path));
        let link = Link {
            objects: &Vec::from_iter([provider].into_iter().chain(objects.iter().map(Arc::as_ref))),
            support: &support,
            runtime: &runtime.collect::<Fallible<Vec<_>>>()?,
            merges_string_tails: linker.merges_string_tails,
        };
        Ok(link.run().map_err(Cause::from))
    }

    /// Returns the linker's error, if it has one.
    fn link_by_driver(
        &self,
        stage: &mut Stage<'_>,
        object: &[u8],
        uses_macro_library: bool,
    ) -> Fallible<Option<Diagnostic>> {
        let ProviderBuild { services, plan, .. } = *self.build;
        let mut link = DriverLink::default();
        link.uses_macro_library = uses_macro_library;
        link.inputs.push(stage.write(OBJECT, object)?);
        for library in self.build.support {
            match &library.value.form {
                Form::Objects { count, .. } => {
                    link.inputs
                        .extend((0..*count).map(|at| library.path(&support::object_name(at))));
                }
                Form::Static(path) => link.add_library(path, LibraryKind::Static),
                Form::Shared(path) => link.add_library(path, LibraryKind::Shared),
            }
        }
        let program = stage.path(IMAGE)?;
        let error = link.run(services, &plan.target, &plan.target.driver, stage, &program)?;
        if error.is_some() {
            stage.clear();
        }
        Ok(error.map(|error| self.explain_undefined(&error.message).unwrap_or(error)))
    }

    fn support_uses_macro_library(&self) -> bool {
        let uses = |form: &Form| matches!(form, Form::Objects { uses_macro_library: true, .. });
        self.build.support.iter().any(|library| uses(&library.value.form))
    }

    /// `None` unless the linker's message is about undefined names.
    fn explain_undefined(&self, message: &str) -> Option<Diagnostic> {
        let ProviderBuild { plan, provider, .. } = *self.build;
        let mut names = driver_link::undefined_names(message);
        names.truncate(MAX_LISTED);
        let functions =
            Vec::from_iter(names.iter().filter_map(|name| name.split(['(', '[']).next()));
        let is_undefined = |entry: &&String| functions.contains(&entry.trim_start_matches("::"));
        if let Some(entry) = provider.entries.iter().find(is_undefined) {
            return Some(adapter::missing(provider, entry));
        }
        names.first()?;
        let mut error = Code::ProviderLinkFailed
            .error(format!("nothing defines `{}`", names.join("`, `")))
            .hint("define it, or add the library that has it to the context's support libraries");
        for support in plan.target.context.support.iter().filter(|it| it.kind == SupportKind::Label)
        {
            error = error.hint(format!(
                "`{}` is neither a [support] section nor a library in `librarySearchPaths`",
                support.name
            ));
        }
        Some(error)
    }
}
