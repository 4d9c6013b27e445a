//! Builds one layer of a context: a module for one header, and the compiled code of its functions.
//!
//! Each stage runs a tool and hands what it found to a rule in `plan::layer`.

use std::collections::BTreeSet;
use std::path::Path;

use super::Chain;
use crate::plan::layer::{self as rules, Layer, LayerModule, Preview};
use crate::plan::survey::{self, BEGIN, END, Survey};
use crate::plan::{CodeCause, ContextPlan, LayerRefusal, Leak};
use crate::platform::Object;
use crate::resolve::Header;
use crate::store::{Stage, unavailable};
use crate::tools::shipped::LAYER_MAP;
use crate::tools::{
    Compiler, GENERATED, LINE_TABLES, Link, Services, ToolOutput, Toolchain, Unit, parse_object,
};
use crate::util::text::words;
use crate::wire::{Code, Diagnostic, Failure, Fallible};

pub const MODULE: &str = "layer.pcm";
pub const CODE_OBJECT: &str = "code.o";
pub const CODE_LIBRARY: &str = "code.so";
const WRAPPER: &str = "cosmo-eval-layer.inc";

/// The tool runs that layers of headers and of priming share.
pub struct LayerBuild<'a, 's> {
    services: Services<'a>,
    toolchain: &'a Toolchain,
    compiler: Compiler<'a>,
    below: &'a Chain,
    stage: &'a mut Stage<'s>,
    /// What the layer adds: an `#include`, or priming code.
    text: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    WithCode,
    DeclarationsOnly,
}

/// A module's object file.
pub struct ModuleCode {
    bytes: Vec<u8>,
    pub symbols: Object,
}

/// Why a build stops before it has a module.
pub enum Stop {
    /// This is the answer, and is stored.
    Settled(Layer),
    Failed(Failure),
}

impl<'a, 's> LayerBuild<'a, 's> {
    pub fn new(
        services: Services<'a>,
        plan: &'a ContextPlan,
        below: &'a Chain,
        stage: &'a mut Stage<'s>,
        text: &'a str,
    ) -> Self {
        let compiler = plan.target.compiler(services);
        Self { services, toolchain: plan.target.toolchain(), compiler, below, stage, text }
    }

    pub fn of_header(mut self, header: &Header, sharing: Sharing) -> Fallible<Layer> {
        let outcome = self.header_module(header, sharing);
        self.conclude(outcome)
    }

    pub fn conclude(self, outcome: Result<LayerModule, Stop>) -> Fallible<Layer> {
        match outcome {
            Ok(module) => Ok(Layer::Module(module)),
            Err(Stop::Settled(layer)) => {
                self.stage.clear();
                Ok(layer)
            }
            Err(Stop::Failed(failure)) => Err(failure),
        }
    }

    /// No chain has one key twice, so this is unique within it.
    pub fn module_name(&self) -> String {
        format!("cosmo_eval_{}", self.stage.key_id())
    }

    /// Preprocesses the layer's text, and returns what Clang said too.
    pub fn survey(&mut self) -> Fallible<(Survey, Vec<Diagnostic>)> {
        let output = self.preprocess(&format!("{END} __COUNTER__"), &["-dD"])?;
        let is_library = |file: &str| self.compiler.is_library(file.as_ref());
        let survey = survey::survey(&String::from_utf8_lossy(&output.stdout), &is_library);
        Ok((survey, self.diagnostics(&output)))
    }

    /// A file that this layer read and that none below it did.
    pub fn new_file(&self) -> Option<&Path> {
        let known = self.below.file_digests();
        let mut files = self.stage.inputs().files();
        files.find(|(_, digest)| !known.contains(*digest)).map(|(path, _)| path)
    }

    /// Returns Clang's diagnostics. The module is whole if none is an error.
    pub fn build_module(&mut self, sharing: Sharing) -> Fallible<Vec<Diagnostic>> {
        let name = self.module_name();
        let wrapper = format!("#line 1 \"{GENERATED}\"\n{}{}\n", self.below.import(), self.text);
        self.stage.write(WRAPPER, wrapper)?;
        let map = self.stage.write("module.modulemap", LAYER_MAP.replace("@NAME@", &name))?;
        let module = self.stage.path(MODULE)?;
        let mut options = self.below.module_options();
        if sharing == Sharing::WithCode {
            options.push("-fmodules-codegen".to_owned());
        }
        options.push(format!("-fmodule-name={name}"));
        options.extend(words(&["-emit-module", "-o", &module, "-x", "c++-module-map", &map]));
        let output = self.compiler.run(self.stage, &options)?;
        if output.status.success() && !rules::is_whole(&self.stage.read(MODULE)?) {
            return Err(unavailable(Path::new(&module), "Clang's output was cut off"));
        }
        Ok(self.diagnostics(&output))
    }

    /// Compiles the module's initializers, and its functions if it was built with code. There is no
    /// object for a foreign target, or if Clang has anything to say.
    pub fn compile_code(&mut self) -> Fallible<Option<ModuleCode>> {
        if self.toolchain.is_foreign() {
            return Ok(None);
        }
        let mut options = self.below.module_options();
        if self.reads_project_files() {
            options.extend(words(&LINE_TABLES));
        }
        options.extend(words(&["-ffunction-sections", "-fdata-sections", "-emit-obj"]));
        if self.toolchain.optimizes() {
            // The optimizer would hide which variables have initializers.
            options.push("-disable-llvm-passes".to_owned());
        }
        let object = self.stage.path(CODE_OBJECT)?;
        let module = self.stage.path(MODULE)?;
        options.extend(words(&["-o", &object, "-x", "pcm", &module]));
        let output = self.compiler.run(self.stage, &options)?;
        if !output.status.success() || !output.stderr.is_empty() {
            return Ok(None);
        }
        let bytes = self.stage.read(CODE_OBJECT)?;
        Ok(Some(ModuleCode { symbols: parse_object(&bytes)?, bytes }))
    }

    /// Says whether the layer now has a library for providers to call.
    pub fn link_code(&mut self, code: &ModuleCode) -> Fallible<bool> {
        let mut link = Link::new(self.services, self.toolchain)?;
        link.add_inert_object(&code.bytes, &code.symbols)?;
        Ok(link.run(self.stage, CODE_LIBRARY)?.is_ok())
    }

    fn header_module(&mut self, header: &Header, sharing: Sharing) -> Result<LayerModule, Stop> {
        let preview = self.preview()?;
        if let Some(layer) = rules::judge_preview(&preview, &self.below.below()) {
            return Err(Stop::Settled(layer));
        }

        let mut warnings = self.build_module(sharing)?;
        rules::judge_diagnostics(&warnings)?;
        if self.reads_project_files() {
            rules::compare_warnings(&warnings, &self.warnings_as_text()?)?;
        }

        let mut code = self.compile_code()?;
        let unshared = match sharing {
            Sharing::WithCode => self.share(code.as_ref())?,
            Sharing::DeclarationsOnly => Some(CodeCause::NotNeeded),
        };
        if sharing == Sharing::WithCode && unshared.is_some() {
            self.stage.clear();
            warnings = self.build_module(Sharing::DeclarationsOnly)?;
            rules::judge_diagnostics(&warnings)?;
            code = self.compile_code()?;
        }
        if let Some(code) = code {
            let below = self.below.code(self.services.symbols)?;
            let below: Vec<_> = below.iter().map(|object| &**object).collect();
            rules::judge_initializers(&code.symbols, &below)?;
        }

        let header = Some(header.clone());
        let traces = preview.survey.traces;
        Ok(LayerModule { name: self.module_name(), header, unshared, traces, warnings })
    }

    fn preview(&mut self) -> Result<Preview, Stop> {
        let (mut survey, said) = self.survey()?;
        if said.iter().any(Diagnostic::is_error) {
            rules::judge_diagnostics(&said)?;
        }
        survey.traces.pushable = self.pushable_macros();
        if survey.leak.is_none() {
            survey.leak = self.hidden_leak(&survey.traces.pushable)?;
        }
        let reads_new_file = self.new_file().is_some();
        Ok(Preview { survey, has_diagnostics: !said.is_empty(), reads_new_file })
    }

    /// Links the layer's code, or says why it cannot be shared.
    fn share(&mut self, code: Option<&ModuleCode>) -> Fallible<Option<CodeCause>> {
        let Some(code) = code else { return Ok(Some(CodeCause::DoesNotCompile)) };
        if let Err(cause) = rules::judge_code(&code.symbols) {
            return Ok(Some(cause));
        }
        Ok(if self.link_code(code)? { None } else { Some(CodeCause::DoesNotLink) })
    }

    fn pushable_macros(&self) -> BTreeSet<String> {
        let mut names =
            self.below.traces().last().map(|it| it.pushable.clone()).unwrap_or_default();
        for (path, _) in self.stage.inputs().files() {
            names.extend(survey::pushed_macros(&text_of(path)));
        }
        names
    }

    /// Looks for preprocessor state that preprocessed output does not show.
    fn hidden_leak(&mut self, pushable: &BTreeSet<String>) -> Fallible<Option<Leak>> {
        let mut project_files = self.stage.inputs().project_files();
        if let Some(name) = project_files.find_map(|it| survey::untraceable_pragma(&text_of(it))) {
            return Ok(Some(Leak::PossiblePragma { name: name.to_owned() }));
        }
        drop(project_files);
        if pushable.is_empty() {
            return Ok(None);
        }
        let output = self.preprocess(&survey::push_check(pushable), &["-P", "-w"])?;
        let output = String::from_utf8_lossy(&output.stdout);
        Ok(survey::still_pushed(&output).map(|name| Leak::PushedMacro { name: name.to_owned() }))
    }

    fn warnings_as_text(&mut self) -> Fallible<Vec<Diagnostic>> {
        let output = self.compile_as_text(self.text, &["-fsyntax-only"])?;
        Ok(self.diagnostics(&output))
    }

    /// Preprocesses [`BEGIN`], the layer's text, and then `after`.
    fn preprocess(&mut self, after: &str, options: &[&str]) -> Fallible<ToolOutput> {
        let text = format!("{BEGIN}\n{}\n{after}", self.text);
        self.compile_as_text(&text, &[&["-E"], options].concat())
    }

    fn compile_as_text(&mut self, text: &str, action: &[&str]) -> Fallible<ToolOutput> {
        let prelude = self.below.import() + text;
        let options = [self.below.module_options(), words(action)].concat();
        self.compiler.compile(self.stage, &Unit::of_prelude(&prelude), &options)
    }

    fn reads_project_files(&self) -> bool {
        self.stage.inputs().project_files().next().is_some()
    }

    fn diagnostics(&self, output: &ToolOutput) -> Vec<Diagnostic> {
        self.compiler.diagnostics(output, Code::ContextCompileFailed, None)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<LayerRefusal> for Stop {
    fn from(refusal: LayerRefusal) -> Self {
        Self::Settled(Layer::Refused(refusal))
    }
}

fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}
