//! One try at compiling and linking a provider under one plan.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use super::{Builder, Compiled, LIBRARY, Plan, adapter};
use crate::clang::{LINE_TABLES, Unit, diagnostics, words};
use crate::context;
use crate::link::{self, Conflict, Link, Object};
use crate::resolve::SupportKind;
use crate::shipped::ADAPTER;
use crate::store::Stage;
use crate::support::{self, Form};
use crate::tool::Output;
use crate::wire::{Code, Diagnostic, Fallible};

pub struct Attempt<'a> {
    pub builder: &'a Builder<'a>,
    pub plan: &'a Plan,
    /// Later plans are too rare to deserve a resident compiler.
    pub is_first: bool,
}

pub enum Outcome {
    /// It worked, or it failed as plain Clang does.
    Done(Compiled),
    /// It failed, perhaps only because of modules or priming.
    Doubtful,
    Conflict(Conflict),
}

/// The most undefined symbols that an error lists.
const MAX_LISTED: usize = 20;

impl Attempt<'_> {
    pub fn run(&self, stage: &mut Stage<'_>) -> Fallible<Outcome> {
        let (clang, provider) = (self.builder.clang, self.builder.provider);
        let options = words(&[&LINE_TABLES[..], &["-emit-obj"]].concat());
        let warm = self.is_first && !clang.context.textual;
        let output =
            self.compile(stage, &adapter::adapted(provider, &self.plan.text), options, warm)?;
        let mut said = self.read(&output);
        let uses_modules = !self.plan.chain.modules.is_empty();
        if uses_modules && (!output.status.success() || said.iter().any(context::is_about_modules))
        {
            return Ok(Outcome::Doubtful);
        }
        if !output.status.success() {
            if output.status.signal().is_some() {
                stage.decline();
            }
            let diagnostics = self.blame(stage, &output)?.unwrap_or(said);
            return Ok(Outcome::Done(Compiled { diagnostics, ..Compiled::default() }));
        }
        said.splice(..0, self.plan.chain.warnings());
        let compiled = Compiled { diagnostics: said, ..Compiled::default() };
        Ok(
            match clang.session.job.phase("link", || self.link(stage, &output.stdout, compiled))? {
                Outcome::Done(done)
                    if uses_modules && done.diagnostics.iter().any(Diagnostic::is_error) =>
                {
                    Outcome::Doubtful
                }
                outcome => outcome,
            },
        )
    }

    fn compile(
        &self,
        stage: &mut Stage<'_>,
        source: &str,
        action: Vec<String>,
        warm: bool,
    ) -> Fallible<Output> {
        let (clang, plan) = (self.builder.clang, self.plan);
        let directory = if plan.needs_directory() {
            &self.builder.provider.source.directory
        } else {
            Path::new("/")
        };
        let unit = Unit { own_header: ADAPTER, prelude: &plan.chain.prelude(), source, directory };
        let priming = plan.priming.iter().map(context::load_option).collect();
        let options = [plan.chain.options(), priming, action].concat();
        if warm {
            clang.compile_warm(stage, &unit, &options)
        } else {
            clang.compile(stage, &unit, &options)
        }
    }

    fn read(&self, output: &Output) -> Vec<Diagnostic> {
        let source = Some(&self.builder.provider.source);
        diagnostics::read(self.builder.clang, output, Code::ProviderCompileFailed, source)
    }

    /// If the exports have errors, finds whose fault they are: the source's, or an entry's.
    fn blame(&self, stage: &mut Stage<'_>, failed: &Output) -> Fallible<Option<Vec<Diagnostic>>> {
        let (provider, text) = (self.builder.provider, &self.plan.text);
        let in_exports = |output: &Output| {
            let all = diagnostics::parse(
                &output.stderr,
                Code::ProviderCompileFailed,
                Some(&provider.source),
            );
            let errors = all.into_iter().filter(Diagnostic::is_error);
            Vec::from_iter(errors.filter_map(|error| Some((adapter::entry_of(&error)?, error))))
        };
        let mut errors = in_exports(failed);
        if errors.is_empty() {
            return Ok(None);
        }
        let check = || words(&["-fsyntax-only", "-Wno-unused-function"]);
        let alone = self.compile(stage, &adapter::bare(provider, text), check(), false)?;
        let mut said = self.read(&alone);
        if alone.status.success() {
            let located = in_exports(&self.compile(
                stage,
                &adapter::locating(provider, text),
                check(),
                false,
            )?);
            errors.dedup_by_key(|(entry, _)| *entry);
            for (entry, error) in errors {
                let notes = located
                    .iter()
                    .filter(|(other, _)| *other == entry)
                    .flat_map(|(_, it)| &it.notes);
                let declared = { notes }
                    .find_map(|note| note.span.clone().filter(|it| !it.file.starts_with("/proc/")));
                let name = &provider.entries[entry.min(provider.entries.len() - 1)];
                said.push(adapter::explain(provider, name, &error, declared));
            }
        }
        Ok(Some(said))
    }

    fn link(
        &self,
        stage: &mut Stage<'_>,
        bytes: &[u8],
        mut compiled: Compiled,
    ) -> Fallible<Outcome> {
        let Builder { clang, question, support, .. } = self.builder;
        let object = Object::parse(bytes)?;
        let layers = self.plan.layers().map(|layer| context::code_of(clang, layer));
        let layers = layers.collect::<Fallible<Vec<_>>>()?;
        let mut link = Link::new(clang)?;
        // An ordinary link takes a support source's whole object, so all that it needs must exist.
        let mut wanted = Vec::new();
        for library in *support {
            let symbols = link.load_beside(&library.id, &support::path(library))?;
            if matches!(library.value.form, Form::Compiled) {
                wanted.extend(symbols.undefined.iter().cloned());
            }
        }
        let is_ours =
            |(name, _): (&str, bool)| name.starts_with("_Z") && name.contains("5cosmo2v1");
        let users = std::iter::once(&object).chain(layers.iter().flatten().map(|layer| &**layer));
        compiled.uses_macro_library = { users }.any(|user| user.undefined().any(is_ours));
        let macro_library =
            compiled.uses_macro_library.then(|| support::macro_library(clang, question));
        if let Some(library) = &macro_library.transpose()? {
            link.load_beside(&library.id, &support::path(library))?;
        }
        let literals = self.plan.chain.literals();
        match link::layers_needed(&object, &wanted, &layers, &literals, &|name| {
            link.is_beside(name)
        }) {
            Ok(needed) => compiled.layers = needed,
            Err(conflict) => return Ok(Outcome::Conflict(conflict)),
        }
        compiled.replaces_allocation = object.replaces_allocation();

        let mut link = link.object(bytes, &object)?;
        let is_defined = |link: &Link<'_>, name: &str| {
            object.exports(name)
                || link.is_beside(name)
                || layers.iter().flatten().any(|layer| layer.exports(name))
        };
        if object.undefined().any(|(name, is_weak)| !is_weak && !is_defined(&link, name)) {
            // It may be in a static part of the runtime, or hidden in an archive.
            let archives = support.iter().filter_map(|library| match &library.value.form {
                Form::Static(path) => Some(path.to_string_lossy()),
                _ => None,
            });
            link = link.arguments(archives).with_all_libraries();
        }
        let error = match link.run(stage, LIBRARY)? {
            Ok(linked) => {
                wanted.extend(linked.undefined.iter().cloned());
                wanted.retain(|name| !linked.exports(name) && !is_defined(&link, name));
                self.undefined(&wanted)
            }
            Err(message) => Some(Code::ProviderLinkFailed.error(message)),
        };
        if let Some(error) = error {
            stage.clear();
            compiled.diagnostics.push(error);
        }
        Ok(Outcome::Done(compiled))
    }

    fn undefined(&self, symbols: &[String]) -> Option<Diagnostic> {
        let (provider, context) = (self.builder.provider, self.builder.clang.context);
        let names: Vec<_> =
            symbols.iter().take(MAX_LISTED).map(|name| link::demangle(name)).collect();
        let is_undefined = |entry: &&String| {
            names
                .iter()
                .any(|name| name.split(['(', '[']).next() == Some(entry.trim_start_matches("::")))
        };
        if let Some(entry) = provider.entries.iter().find(is_undefined) {
            return Some(adapter::missing(provider, entry));
        }
        let mut error = Code::ProviderLinkFailed
            .error(format!("nothing defines `{}`", names.join("`, `")))
            .hint("define it, or add the library that has it to the context's support libraries");
        for support in context.support.iter().filter(|support| support.kind == SupportKind::Label) {
            let name = &support.name;
            error = error.hint(format!(
                "`{name}` is neither a [support] section nor a library in `librarySearchPaths`"
            ));
        }
        (!names.is_empty()).then_some(error)
    }
}
