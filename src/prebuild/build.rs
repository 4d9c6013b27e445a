//! The runs of Clang that layers of headers and of priming share.

use std::path::Path;

use crate::layers::{CODE_OBJECT, Chain, MODULE, above};
use crate::plan::layer::{self as rules, Layer, LayerModule, Sharing};
use crate::plan::scan::{self, BEGIN, END, Scan};
use crate::plan::{Cause, ContextPlan, Scope};
use crate::platform::Object;
use crate::store::{Stage, unavailable};
use crate::tools::shipped::LAYER_MAP;
use crate::tools::{
    Compiler, EMIT_OBJECT, GENERATED, LINE_TABLES, Services, ToolOutput, Toolchain, Unit,
    parse_object,
};
use crate::util::guard::Guard;
use crate::util::text::words;
use crate::wire::{Code, Diagnostic, Failure, Fallible};

const WRAPPER: &str = "cosmo-eval-layer.inc";

pub struct LayerBuild<'a, 's> {
    pub services: Services<'a>,
    pub toolchain: &'a Toolchain,
    pub compiler: Compiler<'a>,
    pub below: &'a Chain,
    pub stage: &'a mut Stage<'s>,
    /// What the layer adds: includes, or priming code.
    pub text: &'a str,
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
        scope: Scope,
        stage: &'a mut Stage<'s>,
        text: &'a str,
    ) -> Self {
        let compiler = match scope {
            Scope::Shared => plan.target.shared_compiler(services),
            Scope::Own => plan.target.compiler(services),
        };
        Self { services, toolchain: plan.target.toolchain(), compiler, below, stage, text }
    }

    pub fn conclude(self, outcome: Result<LayerModule, Stop>) -> Fallible<Layer> {
        match outcome {
            Ok(module) => Ok(Layer::Module(Box::new(module))),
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

    /// The layer's text as [`scan`](Self::scan) takes it, and what Clang said.
    pub fn preprocessed(&mut self) -> Fallible<(String, Vec<Diagnostic>)> {
        let output = self.preprocess(&format!("{END} __COUNTER__"), &["-dD"])?;
        Ok((String::from_utf8_lossy(&output.stdout).into_owned(), self.diagnostics(&output)))
    }

    pub fn scan<'t>(&self, preprocessed: &'t str) -> Scan<'t> {
        scan::scan(preprocessed, &|file| above::author_of(&self.compiler, file))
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
        if Guard::TemplateDepth.is_on() {
            options.extend(self.toolchain.shallow_templates());
        }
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

    /// Compiles the functions of a module that was built with code. Even a warning is a failure,
    /// because it belongs only to programs that use the function.
    pub fn compile_code(&mut self, has_lines: bool) -> Fallible<Result<Object, Cause>> {
        let mut options = self.below.module_options();
        if has_lines {
            options.extend(words(&LINE_TABLES));
        }
        let object = self.stage.path(CODE_OBJECT)?;
        let module = self.stage.path(MODULE)?;
        options.extend(words(&[&EMIT_OBJECT[..], &["-o", &object, "-x", "pcm", &module]].concat()));
        let output = self.compiler.run_on_module(self.stage, &options)?;
        if !output.status.success() || !output.stderr.is_empty() {
            return Ok(Err(Cause::DoesNotCompile(output.complaint())));
        }
        parse_object(&self.stage.read(CODE_OBJECT)?).map(Ok)
    }

    /// LLVM's text for a unit with this preamble, and what Clang said of it.
    pub fn llvm_text(
        &mut self,
        preamble: &str,
        options: &[String],
    ) -> Fallible<(String, Vec<Diagnostic>)> {
        // The optimizer would hide which variables have initializers.
        let options = [options, &words(&["-disable-llvm-passes", "-emit-llvm"])].concat();
        let output = self.compiler.compile(self.stage, &Unit::of_preamble(preamble), &options)?;
        Ok((String::from_utf8_lossy(&output.stdout).into_owned(), self.diagnostics(&output)))
    }

    /// Preprocesses [`BEGIN`], the layer's text, and then `after`.
    pub fn preprocess(&mut self, after: &str, options: &[&str]) -> Fallible<ToolOutput> {
        let text = format!("{BEGIN}\n{}\n{after}", self.text);
        self.compile_as_text(&text, &[&["-E"], options].concat())
    }

    pub fn compile_as_text(&mut self, text: &str, action: &[&str]) -> Fallible<ToolOutput> {
        let preamble = self.below.import() + text;
        let options = [self.below.module_options(), words(action)].concat();
        self.compiler.compile(self.stage, &Unit::of_preamble(&preamble), &options)
    }

    pub fn diagnostics(&self, output: &ToolOutput) -> Vec<Diagnostic> {
        self.compiler.diagnostics(output, Code::ContextCompileFailed, None)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Cause> for Stop {
    fn from(cause: Cause) -> Self {
        Self::Settled(Layer::Refused(cause))
    }
}
