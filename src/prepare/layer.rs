//! Builds one layer of a context: a module for a run of headers, and the compiled code of its functions.
//!
//! Each stage runs a tool and hands what it found to a rule in `plan::layer`.

use std::path::{Path, PathBuf};

use super::Chain;
use crate::plan::checkout::{self, Tie};
use crate::plan::layer::{
    self as rules, Author, Layer, LayerModule, Preview, Sharing, SplitCause, Traces,
};
use crate::plan::survey::{self, BEGIN, END, Survey};
use crate::plan::{CodeCause, ContextPlan, LayerRefusal, Leak, Scope, layout, unseen};
use crate::platform::{Object, Port, ir};
use crate::resolve::Header;
use crate::store::{Stage, Unstorable, unavailable};
use crate::tools::shipped::LAYER_MAP;
use crate::tools::{
    Compiler, GENERATED, LINE_TABLES, Link, Services, ToolOutput, Toolchain, Unit, parse_object,
};
use crate::util::guard::Guard;
use crate::util::paths::rebased;
use crate::util::text::{MAX_TEXT_BYTES, read_file, words};
use crate::wire::{Code, Diagnostic, Failure, Fallible};

pub const MODULE: &str = "layer.pcm";
/// The layer's code as Clang made it: an object, or without a loader LLVM's text.
pub const CODE_OBJECT: &str = "code.o";
/// The same for providers to call, with a loader and without.
pub const CODE_LIBRARY: &str = "code.so";
pub const CODE_FOR_EXECUTABLES: &str = "inert.o";
/// The names that the header spells.
pub const NAMES: &str = "names.txt";
const WRAPPER: &str = "cosmo-eval-layer.inc";

/// The tool runs that layers of headers and of priming share.
pub struct LayerBuild<'a, 's> {
    services: Services<'a>,
    toolchain: &'a Toolchain,
    compiler: Compiler<'a>,
    below: &'a Chain,
    scope: Scope,
    root: &'a Path,
    has_loader: bool,
    stage: &'a mut Stage<'s>,
    /// What the layer adds: includes, or priming code.
    text: &'a str,
    /// The part of that which is the user's prelude, and so is judged as a project's file is.
    prelude: String,
}

/// A module's object file.
pub struct ModuleCode {
    bytes: Vec<u8>,
    pub symbols: Object,
    /// A warning from code generation belongs only to programs that use the function.
    pub warning: Option<String>,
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
            Scope::Package => plan.target.package_compiler(services),
            Scope::Own => plan.target.compiler(services),
        };
        Self {
            services,
            toolchain: plan.target.toolchain(),
            compiler,
            below,
            scope,
            root: &plan.target.context.root,
            has_loader: plan.target.has_loader,
            stage,
            text,
            prelude: String::new(),
        }
    }

    pub fn of_headers(mut self, headers: &[Header], sharing: Sharing) -> Fallible<Layer> {
        if let Some(at) = self.edited_header(headers)?.filter(|at| *at > 0) {
            // So the split outlasts the next edit.
            self.stage.forget_inputs();
            return Ok(Layer::Split(at, SplitCause::Edited));
        }
        let outcome = match self.headers_module(headers, sharing) {
            Err(Stop::Settled(Layer::Refused(refusal))) => {
                Err(Stop::Settled(rules::after_refusal(refusal, headers.len())))
            }
            outcome => outcome,
        };
        self.conclude(outcome)
    }

    pub fn conclude(self, outcome: Result<LayerModule, Stop>) -> Fallible<Layer> {
        let mut layer = match outcome {
            Ok(module) => Layer::Module(Box::new(module)),
            Err(Stop::Settled(layer)) => layer,
            Err(Stop::Failed(failure)) => return Err(failure),
        };
        let is_accident = matches!(self.stage.unstorable(), Some(Unstorable::ToolFailed(_)));
        if self.scope == Scope::Package && self.stage.is_tied_to_checkout {
            layer = Layer::Tied(Tie::Include);
        } else if self.scope == Scope::Package && checkout::names_files(&layer) && !is_accident {
            layer = Layer::Tied(Tie::Diagnostics);
        }
        if layer.module().is_none() {
            self.stage.clear();
        }
        Ok(layer)
    }

    /// No chain has one key twice, so this is unique within it.
    pub fn module_name(&self) -> String {
        format!("cosmo_eval_{}", self.stage.key_id())
    }

    /// Preprocesses the layer's text, and returns what Clang said too.
    pub fn survey(&mut self) -> Result<(Survey, Vec<Diagnostic>), Stop> {
        let output = self.preprocess(&format!("{END} __COUNTER__"), &["-dD"])?;
        let author_of = |file: &str| match Path::new(file) {
            file if self.compiler.is_toolchains(file) => Author::Toolchain,
            file if self.compiler.is_library(file) => Author::Library,
            _ => Author::Project,
        };
        let text = String::from_utf8_lossy(&output.stdout);
        let survey = survey::survey(&text, &author_of);
        if self.scope == Scope::Package {
            self.check_text_for_paths(&text, &survey)?;
        }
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
        let mut options = self.below.module_options(self.scope);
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

    /// Compiles the module's initializers, and its functions if it was built with code. The inner
    /// error is what Clang said.
    pub fn compile_code(&mut self) -> Result<Result<ModuleCode, String>, Stop> {
        let mut options = self.below.module_options(self.scope);
        if !self.has_loader {
            options.push("-emit-llvm".to_owned());
        } else {
            options.extend(words(if self.has_project_code() { &LINE_TABLES } else { &[] }));
            options.extend(words(&["-ffunction-sections", "-fdata-sections", "-emit-obj"]));
        }
        if self.toolchain.optimizes() {
            // The optimizer would hide which variables have initializers.
            options.push("-disable-llvm-passes".to_owned());
        }
        let object = self.stage.path(CODE_OBJECT)?;
        let module = self.stage.path(MODULE)?;
        options.extend(words(&["-o", &object, "-x", "pcm", &module]));
        let output = self.compiler.run_on_module(self.stage, &options)?;
        if !output.status.success() {
            return Ok(Err(output.complaint()));
        }
        let bytes = self.stage.read(CODE_OBJECT)?;
        let warning = (!output.stderr.is_empty()).then(|| output.complaint());
        let symbols = parse_object(&bytes)?;
        if self.scope == Scope::Package
            && checkout::code_holds_path(&symbols, &Port::Checkout.path())
        {
            return Err(Tie::HoldsPath.into());
        }
        Ok(Ok(ModuleCode { symbols, bytes, warning }))
    }

    /// Makes the library that providers call. The inner error is what the linker said.
    pub fn link_code(&mut self, code: &ModuleCode) -> Fallible<Result<(), String>> {
        if !self.has_loader {
            let inert = ir::made_inert(&String::from_utf8_lossy(&code.bytes));
            return self.compiler.assemble(self.stage, &inert, CODE_FOR_EXECUTABLES);
        }
        let mut link = Link::new(self.services, self.toolchain)?;
        link.add_inert_object(&code.bytes, &code.symbols)?;
        Ok(link.run(self.stage, CODE_LIBRARY)?.map(drop))
    }

    fn check_text_for_paths(&self, preprocessed: &str, survey: &Survey) -> Result<(), Stop> {
        if self.stage.is_tied_to_checkout {
            return Err(Tie::Include.into());
        }
        if checkout::output_holds_path(preprocessed, &Port::Checkout.path()) {
            return Err(Tie::HoldsPath.into());
        }
        let renames =
            |path| text_of(self.stage, path).is_none_or(|it| checkout::renames_itself(&it));
        let hands_out_path =
            |traces: &Traces| traces.asks_for_path || traces.exposes_function_names;
        let may_hold_path = self.below.traces().chain([&survey.traces]).any(hands_out_path)
            || self.stage.inputs().project_files().any(renames);
        if may_hold_path { Err(Tie::MayHoldPath.into()) } else { Ok(()) }
    }

    /// The position of the header whose edit is the cause of this build.
    fn edited_header(&mut self, headers: &[Header]) -> Fallible<Option<usize>> {
        let edited = self.stage.changed_input().filter(|file| !self.compiler.is_library(file));
        let Some(mut edited) = edited.map(Path::to_owned) else { return Ok(None) };
        if self.scope == Scope::Package {
            edited = rebased(&edited, self.root, Port::Checkout.path().as_ref()).unwrap_or(edited);
        }
        if !layout::may_split_for_edit(headers, self.below.modules.len()) {
            return Ok(None);
        }
        let output = self.compile_as_text(&layout::marked_includes(headers), &["-E", "-w"])?;
        let reader = layout::first_reader(&String::from_utf8_lossy(&output.stdout), &edited);
        Ok(reader.filter(|at| *at < headers.len()))
    }

    fn headers_module(
        &mut self,
        headers: &[Header],
        sharing: Sharing,
    ) -> Result<LayerModule, Stop> {
        self.prelude =
            headers.iter().filter_map(Header::prelude_text).collect::<Vec<_>>().join("\n");
        let preview = self.preview();
        if let Some(path) = self.unsaved_file() {
            // So the answer outlasts the next keystroke.
            self.stage.forget_inputs();
            return Err(LayerRefusal::Unsaved { path }.into());
        }
        let preview = preview?;
        let below = self.below.below();
        if let Some(layer) = rules::judge_preview(&preview, &below) {
            return Err(Stop::Settled(layer));
        }
        let mut unshared = rules::judge_preview_for_code(&preview, &below, sharing);
        let sharing =
            if unshared.is_none() { Sharing::WithCode } else { Sharing::DeclarationsOnly };

        let mut warnings = self.build_module(sharing)?;
        rules::judge_diagnostics(&warnings)?;
        let may_warn = rules::may_warn_late(&preview.survey, &below, &self.toolchain.compiler);
        if may_warn && self.has_project_code() {
            rules::compare_warnings(&warnings, &self.warnings_as_text()?)?;
        }

        if !self.toolchain.is_foreign() {
            let mut code = self.compile_code()?;
            if sharing == Sharing::WithCode {
                unshared = self.share(&code)?;
            }
            if sharing == Sharing::WithCode && unshared.is_some() {
                self.stage.clear();
                warnings = self.build_module(Sharing::DeclarationsOnly)?;
                rules::judge_diagnostics(&warnings)?;
                code = self.compile_code()?;
            }
            self.check_initializers(
                &code.map_err(|clang_said| LayerRefusal::DoesNotCompile { clang_said })?,
            )?;
        }

        self.stage.write(NAMES, &preview.survey.names)?;
        let traces = preview.survey.traces;
        Ok(LayerModule { name: self.module_name(), unshared, traces, warnings })
    }

    fn unsaved_file(&self) -> Option<PathBuf> {
        let mut files = self.stage.inputs().files().map(|(path, _)| path);
        files.find(|path| self.stage.overlays().get(path).is_some()).map(Path::to_owned)
    }

    fn preview(&mut self) -> Result<Preview, Stop> {
        let (mut survey, said) = self.survey()?;
        if said.iter().any(Diagnostic::is_error) {
            rules::judge_diagnostics(&said)?;
        }
        let unseen_leak = self.read_unseen(&mut survey.traces);
        if survey.leak.is_none() && Guard::HiddenLeaks.is_on() {
            survey.leak = match unseen_leak {
                None => self.open_push(&survey.traces)?,
                leak => leak,
            };
        }
        Ok(Preview {
            survey,
            has_diagnostics: !said.is_empty(),
            reads_new_file: self.new_file().is_some(),
            asks_about_modules: project_asks_about_modules(self.stage),
        })
    }

    fn check_initializers(&self, code: &ModuleCode) -> Result<(), Stop> {
        let below = self.below.shared_code(self.services.symbols)?;
        let below: Vec<_> = below.iter().map(|object| &**object).collect();
        Ok(rules::judge_initializers(&code.symbols, &below)?)
    }

    /// Links the layer's code, or says why it cannot be shared.
    fn share(&mut self, code: &Result<ModuleCode, String>) -> Fallible<Option<CodeCause>> {
        let code = match code {
            Err(said) | Ok(ModuleCode { warning: Some(said), .. }) => {
                return Ok(Some(CodeCause::DoesNotCompile { clang_said: said.clone() }));
            }
            Ok(code) => code,
        };
        if let Err(cause) = rules::judge_code(&code.symbols) {
            return Ok(Some(cause));
        }
        Ok(self.link_code(code)?.err().map(|linker_said| CodeCause::DoesNotLink { linker_said }))
    }

    /// Reads the layer's files for pragmas that preprocessed output does not show.
    fn read_unseen(&self, traces: &mut Traces) -> Option<Leak> {
        if let Some(top) = self.below.traces().last() {
            traces.pushable = top.pushable.clone();
        }
        traces.pushable.extend(unseen::pushed_macros(&self.prelude));
        let mut leak = unseen::untraceable_pragma(&self.prelude)
            .map(|name| Leak::PossiblePragma { name: name.to_owned() });
        for (path, _) in self.stage.inputs().files() {
            let Some(text) = text_of(self.stage, path) else {
                return Some(Leak::Unreadable { path: path.to_owned() });
            };
            traces.pushable.extend(unseen::pushed_macros(&text));
            if self.toolchain.is_system(path) {
                traces.replay += &unseen::macro_marks(&text);
            } else if let Some(name) = unseen::untraceable_pragma(&text) {
                leak = Some(Leak::PossiblePragma { name: name.to_owned() });
            }
        }
        leak
    }

    /// Asks Clang whether the layer leaves a macro pushed.
    fn open_push(&mut self, Traces { pushable, .. }: &Traces) -> Fallible<Option<Leak>> {
        if pushable.is_empty() {
            return Ok(None);
        }
        let output = self.preprocess(&unseen::push_check(pushable), &["-P", "-w"])?;
        let output = String::from_utf8_lossy(&output.stdout);
        Ok(unseen::still_pushed(&output).map(|name| Leak::PushedMacro { name: name.to_owned() }))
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
        let preamble = self.below.import() + text;
        let options = [self.below.module_options(self.scope), words(action)].concat();
        self.compiler.compile(self.stage, &Unit::of_preamble(&preamble), &options)
    }

    fn has_project_code(&self) -> bool {
        !self.prelude.is_empty() || self.stage.inputs().project_files().next().is_some()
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

impl From<Tie> for Stop {
    fn from(tie: Tie) -> Self {
        Self::Settled(Layer::Tied(tie))
    }
}

impl From<LayerRefusal> for Stop {
    fn from(refusal: LayerRefusal) -> Self {
        Self::Settled(Layer::Refused(refusal))
    }
}

/// A file that is too large to read may ask.
pub fn project_asks_about_modules(stage: &Stage<'_>) -> bool {
    let asks = |path| text_of(stage, path).is_none_or(|text| unseen::asks_about_modules(&text));
    stage.inputs().project_files().any(asks)
}

fn text_of(stage: &Stage<'_>, path: &Path) -> Option<String> {
    if let Some(overlay) = stage.overlays().get(path) {
        return Some(overlay.text.clone());
    }
    Some(String::from_utf8_lossy(&read_file(path, MAX_TEXT_BYTES).ok()?).into_owned())
}
