//! One try at compiling and linking a provider, with one strategy.

use std::path::Path;

use super::environment::{Environment, directory};
use super::{Compiled, ProviderBuild};
use crate::layers::above::{self, TextAbove};
use crate::plan::layer::is_about_modules;
use crate::plan::strategy::{Failure, Strategy};
use crate::plan::{Cause, errors, raw_scan};
use crate::prepare::{adapter, blame};
use crate::resolve::Backend;
use crate::store::Stage;
use crate::tools::{Compiler, EMIT_OBJECT, LINE_TABLES, NoResident, ToolOutput, Unit};
use crate::util::guard::Guard;
use crate::util::text::words;
use crate::wire::{Diagnostic, Fallible};

pub struct Attempt<'a> {
    pub build: &'a ProviderBuild<'a>,
    pub strategy: &'a Strategy,
    pub environment: &'a Environment,
    compiler: Compiler<'a>,
    /// The lines that include the headers which are not modules.
    includes: String,
    /// The provider's own text.
    text: String,
}

const REJECTED: Failure = Failure::NeedsText(Cause::ProviderRejected);

impl<'a> Attempt<'a> {
    pub fn new(
        build: &'a ProviderBuild<'a>,
        strategy: &'a Strategy,
        environment: &'a Environment,
    ) -> Self {
        Self {
            build,
            strategy,
            environment,
            compiler: build.plan.target.compiler(build.services),
            includes: environment.includes(build.provider),
            text: environment.text(build.provider),
        }
    }

    /// The inner `Ok` is final: the provider works, or fails as it does with plain Clang.
    pub fn run(&self, stage: &mut Stage<'_>) -> Fallible<Result<Compiled, Failure>> {
        let ProviderBuild { services, provider, .. } = *self.build;
        let chain = &self.environment.chain;
        if let Some(failure) = self.check_boundary(stage)? {
            return Ok(Err(failure));
        }
        let (output, no_resident) = self.compile_object(stage)?;
        if !chain.has_modules() && self.can_see_moved_includes(stage) {
            return Ok(Err(Failure::NeedsText(Cause::AsksAboutModules)));
        }
        let said = blame::said(&self.compiler, provider, &output);
        if chain.has_modules() && said.iter().any(is_about_modules) {
            return Ok(Err(REJECTED));
        }
        if !output.status.success() {
            let diagnostics = if !chain.has_modules() {
                self.explain_failure(stage, &output)?
            } else if let Some(said) = self.as_text_would_say(stage, said)? {
                [chain.warnings(), said].concat()
            } else {
                return Ok(Err(REJECTED));
            };
            return Ok(Ok(Compiled { diagnostics, ..Compiled::default() }));
        }

        let linked = match services.job.phase("link", || self.link(stage, &output.stdout))? {
            Ok(linked) => linked,
            failure => return Ok(failure),
        };
        if chain.has_modules() && linked.diagnostics.iter().any(Diagnostic::is_error) {
            return Ok(Err(REJECTED));
        }
        let diagnostics = [chain.warnings(), said, linked.diagnostics].concat();
        Ok(Ok(Compiled { diagnostics, no_resident, ..linked }))
    }

    fn check_boundary(&self, stage: &mut Stage<'_>) -> Fallible<Option<Failure>> {
        let ProviderBuild { services, plan, .. } = *self.build;
        let chain = &self.environment.chain;
        if !chain.has_modules() {
            return Ok(None);
        }
        above::failure(services, plan, chain, stage, &self.text_above())
    }

    pub(super) fn text_above(&self) -> TextAbove<'_> {
        TextAbove {
            includes: &self.includes,
            source: adapter::bare(self.build.provider, &self.text),
            directory: self.directory(),
            is_primed: self.environment.priming.layer().is_some(),
        }
    }

    /// A file in the preamble is one include deeper than it would be in the provider.
    fn can_see_moved_includes(&self, stage: &Stage<'_>) -> bool {
        let asks =
            |path| above::text_of(stage, path).is_some_and(|it| raw_scan::asks_about_modules(&it));
        self.environment.has_moved_includes() && stage.inputs().project_files().any(asks)
    }

    /// Plain Clang's diagnostics, if they can be had without reading the headers as text.
    fn as_text_would_say(
        &self,
        stage: &mut Stage<'_>,
        said: Vec<Diagnostic>,
    ) -> Fallible<Option<Vec<Diagnostic>>> {
        let ProviderBuild { plan, provider, .. } = *self.build;
        let chain = &self.environment.chain;
        if !chain.text_headers().is_empty() {
            return Ok(None);
        }
        let spelled = chain.spelled_names()?;
        let name = &provider.source.name;
        let Some(classes) = errors::doubtful_classes(&said, &self.text, name, &spelled) else {
            return Ok(None);
        };
        if classes.is_empty() {
            return Ok(Some(said));
        }
        if plan.target.toolchain().release < errors::LOADS_MEMBERS_SINCE {
            return Ok(None);
        }

        let preamble = self.preamble() + &errors::loading_members(&classes);
        let source = adapter::adapted(provider, &self.text);
        let options = [self.options(), words(&["-fsyntax-only"])].concat();
        let output = self.compiler.compile(stage, &self.unit(&preamble, &source), &options)?;
        let said = blame::said(&self.compiler, provider, &output);
        let are_all_loaded = errors::doubtful_classes(&said, &self.text, name, &spelled)
            .is_some_and(|doubtful| doubtful.is_subset(&classes));
        let is_disturbed = output.stderr.contains(errors::LOADING_FILE);
        Ok((are_all_loaded && !is_disturbed).then_some(said))
    }

    fn compile_object(&self, stage: &mut Stage<'_>) -> Fallible<(ToolOutput, Option<NoResident>)> {
        let source = adapter::adapted(self.build.provider, &self.text);
        let preamble = self.preamble();
        let unit = self.unit(&preamble, &source);
        let options = [self.options(), words(&LINE_TABLES), words(&EMIT_OBJECT)].concat();
        let is_reference = self.build.plan.target.context.backend != Backend::Modules;
        let mut no_resident = None;
        if !is_reference {
            let modules = self.environment.module_versions();
            let preamble = preamble.clone() + self.environment.priming.rehearsal();
            let unit = self.unit(&preamble, &source);
            match self.compiler.compile_in_resident(stage, &unit, &options, &modules)? {
                Ok(output) => return Ok((output, None)),
                Err(cause) => no_resident = Some(cause),
            }
        }
        Ok((self.compiler.compile(stage, &unit, &options)?, no_resident))
    }

    fn explain_failure(
        &self,
        stage: &mut Stage<'_>,
        failed: &ToolOutput,
    ) -> Fallible<Vec<Diagnostic>> {
        let preamble = self.preamble();
        let recompile = &mut |source: &str, action: &[String]| {
            self.compiler.compile(stage, &self.unit(&preamble, source), action)
        };
        blame::explain_failure(&self.compiler, self.build.provider, &self.text, failed, recompile)
    }

    /// What a module has instantiated would let a recursion go deeper than it can in a plain program.
    /// So modules and the text above them each get only a part of the depth.
    fn options(&self) -> Vec<String> {
        let mut options = self.environment.options();
        if self.environment.chain.has_modules() && Guard::TemplateDepth.is_on() {
            options.extend(self.build.plan.target.toolchain().shallow_templates());
        }
        options
    }

    fn preamble(&self) -> String {
        self.environment.chain.import() + &self.includes
    }

    fn directory(&self) -> &Path {
        directory(self.build.provider, &self.text)
    }

    fn unit<'u>(&'u self, preamble: &'u str, source: &'u str) -> Unit<'u> {
        Unit {
            own_header: adapter::header(self.build.provider),
            preamble,
            source,
            directory: self.directory(),
        }
    }
}
