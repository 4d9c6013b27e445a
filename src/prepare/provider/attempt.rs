//! One try at compiling and linking a provider on one basis.

use super::{Basis, Compiled, ProviderBuild, link, link_executable};
use crate::plan::layer::is_about_modules;
use crate::plan::retreat::Setback;
use crate::plan::{TextCause, errors};
use crate::prepare::{adapter, blame};
use crate::resolve::Backend;
use crate::store::Stage;
use crate::tools::{Compiler, LINE_TABLES, NoResident, ToolOutput, Unit};
use crate::util::text::words;
use crate::wire::{Diagnostic, Fallible};

pub struct Attempt<'a> {
    pub build: &'a ProviderBuild<'a>,
    pub basis: &'a Basis,
}

impl Attempt<'_> {
    /// The inner `Ok` is final: the provider works, or fails as it does with plain Clang.
    pub fn run(&self, stage: &mut Stage<'_>) -> Fallible<Result<Compiled, Setback>> {
        let ProviderBuild { services, plan, provider, .. } = *self.build;
        let uses_modules = !self.basis.chain.modules.is_empty();
        let (output, no_resident) = self.compile_object(stage)?;
        if self.basis.chain.is_noticed(stage) {
            return Ok(Err(Setback::NeedsText(TextCause::AsksAboutModules)));
        }
        let said = blame::said(&self.compiler(), provider, &output);
        if uses_modules && said.iter().any(is_about_modules) {
            return Ok(Err(Setback::Rejected));
        }
        if !output.status.success() {
            let diagnostics = if !uses_modules {
                self.explain_failure(stage, &output)?
            } else if let Some(said) = self.as_text_would_say(stage, said)? {
                [self.basis.chain.warnings(), said].concat()
            } else {
                return Ok(Err(Setback::Rejected));
            };
            return Ok(Ok(Compiled { diagnostics, ..Compiled::default() }));
        }

        let link = if plan.target.has_loader { link::link } else { link_executable::link };
        let link = || link(self.build, self.basis, stage, &output.stdout);
        let mut compiled = match services.job.phase("link", link)? {
            Ok(compiled) => compiled,
            setback => return Ok(setback),
        };
        if uses_modules && compiled.diagnostics.iter().any(Diagnostic::is_error) {
            return Ok(Err(Setback::Rejected));
        }
        compiled.diagnostics = [self.basis.chain.warnings(), said, compiled.diagnostics].concat();
        compiled.no_resident = no_resident;
        Ok(Ok(compiled))
    }

    /// Plain Clang's diagnostics, if they can be had without reading the headers as text.
    fn as_text_would_say(
        &self,
        stage: &mut Stage<'_>,
        said: Vec<Diagnostic>,
    ) -> Fallible<Option<Vec<Diagnostic>>> {
        let ProviderBuild { plan, provider, .. } = *self.build;
        let Basis { chain, text, .. } = self.basis;
        if !chain.tail.is_empty() {
            return Ok(None);
        }
        let spelled = chain.spelled_names()?;
        let name = &provider.source.name;
        let Some(classes) = errors::doubtful_classes(&said, text, name, &spelled) else {
            return Ok(None);
        };
        if classes.is_empty() {
            return Ok(Some(said));
        }
        if plan.target.toolchain().release < errors::LOADS_MEMBERS_SINCE {
            return Ok(None);
        }

        let preamble = chain.preamble() + &errors::loading_members(&classes);
        let source = adapter::adapted(provider, text);
        let options = [self.basis.options(), words(&["-fsyntax-only"])].concat();
        let output = self.compiler().compile(stage, &self.unit(&preamble, &source), &options)?;
        let said = blame::said(&self.compiler(), provider, &output);
        let are_all_loaded = errors::doubtful_classes(&said, text, name, &spelled)
            .is_some_and(|doubtful| doubtful.is_subset(&classes));
        let is_disturbed = output.stderr.contains(errors::LOADING_FILE);
        Ok((are_all_loaded && !is_disturbed).then_some(said))
    }

    fn compile_object(&self, stage: &mut Stage<'_>) -> Fallible<(ToolOutput, Option<NoResident>)> {
        let source = self.main_file();
        let preamble = self.basis.chain.preamble();
        let unit = self.unit(&preamble, &source);
        let options = [self.basis.options(), self.action()].concat();
        let is_reference = self.build.plan.target.context.backend != Backend::Modules;
        let mut no_resident = None;
        if !is_reference {
            let modules = self.basis.module_versions();
            match self.compiler().compile_in_resident(stage, &unit, &options, &modules)? {
                Ok(output) => return Ok((output, None)),
                Err(cause) => no_resident = Some(cause),
            }
        }
        Ok((self.compiler().compile(stage, &unit, &options)?, no_resident))
    }

    fn main_file(&self) -> String {
        match self.build.plan.target.has_loader {
            true => adapter::adapted(self.build.provider, &self.basis.text),
            false => adapter::dispatching(self.build.provider, &self.basis.text),
        }
    }

    /// An executable gives no backtrace, and its code is only read where a layer may share some.
    fn action(&self) -> Vec<String> {
        let plan = self.build.plan;
        if plan.target.has_loader {
            words(&[&LINE_TABLES[..], &["-emit-obj"]].concat())
        } else if plan.shares_code() && !self.basis.chain.modules.is_empty() {
            words(&["-emit-llvm"])
        } else {
            words(&["-emit-obj"])
        }
    }

    fn explain_failure(
        &self,
        stage: &mut Stage<'_>,
        failed: &ToolOutput,
    ) -> Fallible<Vec<Diagnostic>> {
        let compiler = self.compiler();
        let preamble = self.basis.chain.preamble();
        let recompile = &mut |source: &str, action: &[String]| {
            let options = [&self.basis.options(), action].concat();
            compiler.compile(stage, &self.unit(&preamble, source), &options)
        };
        blame::explain_failure(&compiler, self.build.provider, &self.basis.text, failed, recompile)
    }

    fn unit<'u>(&'u self, preamble: &'u str, source: &'u str) -> Unit<'u> {
        let directory = self.basis.directory(self.build.provider);
        Unit { own_header: adapter::header(self.build.provider), preamble, source, directory }
    }

    fn compiler(&self) -> Compiler<'_> {
        self.build.plan.target.compiler(self.build.services)
    }
}
