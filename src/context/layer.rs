//! Builds one layer of a context: a module for one header, and the compiled code of its functions.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::leaks::{self, BEGIN, END, Survey};
use super::{Chain, module_name};
use crate::clang::{Clang, GENERATED, LINE_TABLES, Unit, diagnostics, words};
use crate::link::{self, Object};
use crate::resolve::Header;
use crate::shipped::LAYER_MAP;
use crate::store::{Stage, unavailable};
use crate::tool::Output;
use crate::wire::{Code, Diagnostic, Fallible};

pub const MODULE: &str = "layer.pcm";
pub const CODE_OBJECT: &str = "code.o";
pub const CODE_LIBRARY: &str = "code.so";
const WRAPPER: &str = "cosmo-eval-layer.inc";

/// What came of a header. Storing a refusal is how a context remembers it.
#[derive(Debug, Serialize, Deserialize)]
pub enum Layer {
    Module(Module),
    /// It adds nothing to the layers below.
    Empty,
    /// It cannot be a module, for this reason.
    Text(String),
    /// Priming that does not compile. It only costs speed, so these are warnings.
    Broken(Vec<Diagnostic>),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Module {
    /// Whether its functions are compiled here, and so left out of providers.
    pub has_code: bool,
    pub opens_unnamed_namespace: bool,
    pub counter: u64,
    /// The names of the macros that it defines, with a space after each.
    pub macros: String,
    /// The macros that it or a layer below may push, perhaps where a later header expands a macro.
    pub pushable: BTreeSet<String>,
    /// How the strings start that its variables may point to.
    pub literals: BTreeSet<String>,
    /// Directives that follow its import.
    pub replay: String,
    pub warnings: Vec<Diagnostic>,
}

/// A module's object file.
pub struct ModuleCode {
    bytes: Vec<u8>,
    pub symbols: Object,
}

/// The steps that layers of headers and of priming share.
pub struct Builder<'a, 'b> {
    pub clang: &'a Clang<'a>,
    pub below: &'a Chain,
    pub stage: &'a mut Stage<'b>,
    /// What the layer adds: an `#include`, or priming code.
    pub text: String,
}

pub fn build(builder: &mut Builder<'_, '_>, header: &Header, with_code: bool) -> Fallible<Layer> {
    let (preprocessed, survey) = builder.survey()?;
    let does_not_compile = |errors: &[Diagnostic]| {
        let first = errors.iter().find(|diagnostic| diagnostic.is_error());
        let message = first.map_or("", |error| &error.message);
        Layer::Text(format!("it does not compile as a module ({message})"))
    };
    if !preprocessed.status.success() {
        return Ok(does_not_compile(&builder.diagnostics(&preprocessed)));
    }
    let mut pushable = builder.below.top().map(|top| top.pushable.clone()).unwrap_or_default();
    let leak = match survey.leak.clone() {
        None => builder.hidden_leak(&mut pushable)?,
        leak => leak,
    };
    if let Some(leak) = leak {
        return Ok(Layer::Text(leak));
    }
    let counter = builder.below.top().map_or(0, |top| top.counter);
    if !survey.has_content
        && survey.counter == counter
        && preprocessed.stderr.is_empty()
        && builder.new_file().is_none()
    {
        return Ok(Layer::Empty);
    }
    if survey.opens_unnamed_namespace && builder.below.opens_unnamed_namespace() {
        return Ok(Layer::Text("it reopens an unnamed namespace of an earlier header".to_owned()));
    }

    let mut warnings = builder.build_module(with_code)?;
    if warnings.iter().any(Diagnostic::is_error) {
        builder.stage.clear();
        return Ok(does_not_compile(&warnings));
    }
    let is_open = |it: &Diagnostic| {
        ["-Wundefined-", "-Wpragma-pack"].iter().any(|flag| it.message.contains(flag))
    };
    if warnings.iter().any(|it| is_open(it) || super::is_about_modules(it))
        || builder.has_late_warnings(&warnings)?
    {
        builder.stage.clear();
        return Ok(Layer::Text("its warnings depend on the code that follows it".to_owned()));
    }
    // What a plain program defines, runs or links whether or not it is used must stay in providers.
    let is_safe = |code: &Object| !code.defines_ordinary_function() && !code.start_up.is_its_own;
    let mut code = builder.compile_code()?;
    let has_code =
        with_code && builder.link_code(code.as_ref().filter(|it| is_safe(&it.symbols)))?;
    if with_code && !has_code {
        tracing::info!(%header, "its code cannot be shared");
        builder.stage.clear();
        warnings = builder.build_module(false)?;
        code = builder.compile_code()?;
    }
    // From a module, these run before all other initializers. In a plain program, inline ones go first.
    let below = builder.below.code(builder.clang)?;
    let below: Vec<_> = below.iter().flatten().map(|code| &**code).collect();
    if let Some(name) = code.and_then(|code| link::sensitive_instantiation(&code.symbols, &below)) {
        builder.stage.clear();
        return Ok(Layer::Text(format!(
            "it instantiates `{name}`, whose initializer would run too early"
        )));
    }
    let Survey { opens_unnamed_namespace, counter, macros, literals, replay, .. } = survey;
    Ok(Layer::Module(Module {
        has_code,
        opens_unnamed_namespace,
        counter,
        macros,
        pushable,
        literals,
        replay,
        warnings,
    }))
}

impl Builder<'_, '_> {
    pub fn survey(&mut self) -> Fallible<(Output, Survey)> {
        let output = self.preview(&format!("{END} __COUNTER__"), &["-E", "-dD"])?;
        let is_library = |file: &str| self.clang.is_library(file.as_ref());
        let survey = leaks::survey(&String::from_utf8_lossy(&output.stdout), &is_library);
        Ok((output, survey))
    }

    /// A file that this layer read and that none below it did.
    pub fn new_file(&self) -> Option<String> {
        let known = self.below.files();
        let mut files = self.stage.inputs().files();
        files
            .find(|(_, digest)| !known.contains(*digest))
            .map(|(path, _)| path.display().to_string())
    }

    /// Returns Clang's diagnostics. The module is whole if none is an error.
    pub fn build_module(&mut self, with_code: bool) -> Fallible<Vec<Diagnostic>> {
        let name = module_name(self.stage.id());
        let wrapper = format!("#line 1 \"{GENERATED}\"\n{}{}\n", self.below.import(), self.text);
        self.stage.write(WRAPPER, wrapper)?;
        let map = self.stage.write("module.modulemap", LAYER_MAP.replace("@NAME@", &name))?;
        let (name, module) = (format!("-fmodule-name={name}"), self.stage.path(MODULE)?);
        let mut options = self.below.module_options();
        options.extend(with_code.then(|| "-fmodules-codegen".to_owned()));
        options.extend(words(&[
            &name,
            "-emit-module",
            "-o",
            &module,
            "-x",
            "c++-module-map",
            &map,
        ]));
        let output = self.clang.run(self.stage, &options)?;
        if output.status.success() && !std::fs::read(&module).is_ok_and(|bytes| is_whole(&bytes)) {
            return Err(unavailable(Path::new(&module), "Clang's output was cut off"));
        }
        Ok(self.diagnostics(&output))
    }

    /// Compiles the module's initializers, and its functions if it was built with code.
    pub fn compile_code(&mut self) -> Fallible<Option<ModuleCode>> {
        if self.clang.toolchain.linker.is_none() {
            return Ok(None);
        }
        let (module, object) = (self.stage.path(MODULE)?, self.stage.path(CODE_OBJECT)?);
        let mut options = self.below.module_options();
        if self.stage.inputs().project_files().next().is_some() {
            options.extend(words(&LINE_TABLES));
        }
        options.extend(words(&["-ffunction-sections", "-fdata-sections", "-emit-obj"]));
        // The optimizer would hide which variables have initializers.
        options.extend(self.clang.toolchain.optimizes().then(|| "-disable-llvm-passes".to_owned()));
        options.extend(words(&["-o", &object, "-x", "pcm", &module]));
        let output = self.clang.run(self.stage, &options)?;
        // A warning from code generation belongs only to programs that use the function.
        if !output.status.success() || !output.stderr.is_empty() {
            return Ok(None);
        }
        let bytes =
            std::fs::read(&object).map_err(|error| unavailable(Path::new(&object), error))?;
        Ok(Some(ModuleCode { symbols: Object::parse(&bytes)?, bytes }))
    }

    /// Says whether the layer now has a library for providers to call.
    pub fn link_code(&mut self, code: Option<&ModuleCode>) -> Fallible<bool> {
        let Some(ModuleCode { bytes, symbols }) = code else { return Ok(false) };
        let link =
            link::Link::new(self.clang)?.object(&link::made_inert(bytes.clone())?, symbols)?;
        Ok(link.run(self.stage, CODE_LIBRARY)?.is_ok())
    }

    pub fn diagnostics(&self, output: &Output) -> Vec<Diagnostic> {
        diagnostics::read(self.clang, output, Code::ContextCompileFailed, None)
    }

    /// Runs Clang on the layers below, this layer's text as plain text, and then `after`.
    fn preview(&mut self, after: &str, action: &[&str]) -> Fallible<Output> {
        let begin = if action.contains(&"-E") { BEGIN } else { "" };
        let prelude = format!("{}{begin}\n{}\n{after}", self.below.import(), self.text);
        let unit =
            Unit { own_header: "", prelude: &prelude, source: "", directory: Path::new("/") };
        self.clang.compile(
            self.stage,
            &unit,
            &[self.below.module_options(), words(action)].concat(),
        )
    }

    /// Looks for preprocessor state that preprocessed output does not show.
    fn hidden_leak(&mut self, pushed: &mut BTreeSet<String>) -> Fallible<Option<String>> {
        for (path, _) in self.stage.inputs().files() {
            let bytes = std::fs::read(path).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            pushed.extend(leaks::pushed_macros(&text));
            let pragma =
                (!self.clang.toolchain.is_system(path)).then(|| leaks::untraceable_pragma(&text));
            if let Some(pragma) = pragma.flatten() {
                return Ok(Some(format!("it may leave `#pragma {pragma}` in effect")));
            }
        }
        if pushed.is_empty() {
            return Ok(None);
        }
        let output = self.preview(&leaks::push_check(pushed), &["-E", "-P", "-w"])?;
        let output = String::from_utf8_lossy(&output.stdout);
        Ok(leaks::still_pushed(&output)
            .map(|name| format!("it leaves `#pragma push_macro(\"{name}\")` open")))
    }

    /// Clang warns of unused declarations at the end of a program, and never for those of a module.
    fn has_late_warnings(&mut self, as_module: &[Diagnostic]) -> Fallible<bool> {
        if self.stage.inputs().project_files().next().is_none() {
            return Ok(false);
        }
        let output = self.preview("", &["-fsyntax-only"])?;
        Ok(self.diagnostics(&output).len() != as_module.len())
    }
}

/// Whether a module's top-level blocks, each of which states its length, fill the file exactly.
fn is_whole(module: &[u8]) -> bool {
    const AST_BLOCK: u8 = 8;
    let (mut rest, mut has_ast) = (module.strip_prefix(b"CPCH").unwrap_or(b"?"), false);
    while let Some((&[head, _, _, _, a, b, c, d], body)) = rest.split_first_chunk() {
        has_ast |= head >> 2 == AST_BLOCK;
        let Some(after) = body.get(4 * u32::from_le_bytes([a, b, c, d]) as usize..) else {
            return false;
        };
        rest = after;
    }
    has_ast && rest.is_empty()
}
