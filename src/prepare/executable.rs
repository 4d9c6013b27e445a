//! The clang-plain backend: the driver compiles and links a provider as an ordinary executable.
//!
//! It is the reference that the faster ways are judged by, so it uses no module, no resident, and
//! none of our own linking or loading. Nothing of the user's code is ever taken from the cache.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::support::{compile_own_code, kind_of, needs_macro_library};
use super::{Chain, adapter, blame};
use crate::plan::ContextPlan;
use crate::platform::{LibraryKind, executable};
use crate::resolve::support::SupportInput;
use crate::resolve::{Provider, Target};
use crate::store::{Bucket, Held, Key, Stage, Unstorable};
use crate::tools::{Compiler, Driver, Language, Services, Unit, parse_object};
use crate::util::text::words;
use crate::wire::{Code, Diagnostic, Failure, Fallible};

const PROGRAM: &str = "provider";
const OWN_OBJECT: &str = "own.o";

/// Enough for a sanitizer's backtrace to name lines.
const OBJECT_OPTIONS: &[&str] = &["-gline-tables-only", "-gdwarf-4", "-c"];

/// It has a program unless a diagnostic is an error.
#[derive(Default, Serialize, Deserialize)]
pub struct Executable {
    pub diagnostics: Vec<Diagnostic>,
    /// The support libraries that it was linked with.
    pub support: Vec<String>,
    pub is_sanitized: bool,
    /// It is outside the cache, which may be mounted where nothing can be run.
    #[serde(skip)]
    folder: Option<TempDir>,
}

struct ExecutableBuild<'a, 's> {
    services: Services<'a>,
    target: &'a Target,
    compiler: Compiler<'a>,
    driver: Driver,
    stage: &'a mut Stage<'s>,
    folder: &'a Path,
    /// The objects and libraries for the link.
    inputs: Vec<String>,
    library_folders: Vec<PathBuf>,
    needs_macro_library: bool,
    made: Executable,
}

pub fn get(
    services: Services<'_>,
    plan: &ContextPlan,
    chain: &Chain,
    provider: &Provider,
) -> Fallible<Held<Executable>> {
    let key = (chain.key(plan, Bucket::Providers, format!("the executable {}", provider.name())))
        .with("context key", &plan.key_id)
        .with("executable", &provider.source.name)
        .with_text("source", &provider.source.text);
    services.cache.get(&key, |stage| {
        let folder = tempfile::Builder::new().prefix("cosmo-eval-").tempdir().map_err(|error| {
            Code::CacheUnavailable.error(format!("cannot make a temporary folder: {error}"))
        })?;
        let target = &*plan.target;
        let sanitizers = &target.context.sanitizers;
        let mut build = ExecutableBuild {
            services,
            target,
            compiler: target.compiler(services),
            driver: target.driver.preceded_by(sanitizers),
            stage,
            folder: folder.path(),
            inputs: Vec::new(),
            library_folders: Vec::new(),
            needs_macro_library: false,
            made: Executable { is_sanitized: !sanitizers.is_empty(), ..Executable::default() },
        };
        build.stage.decline(Unstorable::Reference);
        build.add_support()?;
        if build.add_provider(provider, &chain.preamble())? {
            build.link()?;
        }
        let made = build.made;
        Ok(Executable { folder: Some(folder), ..made })
    })
}

impl Executable {
    pub fn path(&self) -> PathBuf {
        self.folder.as_ref().map(|folder| folder.path().join(PROGRAM)).unwrap_or_default()
    }
}

impl ExecutableBuild<'_, '_> {
    fn add_support(&mut self) -> Fallible<()> {
        for (name, input) in self.target.support_inputs(&self.services.job.overlays)? {
            self.made.support.push(name.to_owned());
            match input {
                SupportInput::Sources(sources) => {
                    sources.iter().try_for_each(|source| self.add_support_source(source))?;
                }
                SupportInput::File(path) => self.add_library(name, &path)?,
            }
        }
        Ok(())
    }

    fn add_support_source(&mut self, source: &Path) -> Fallible<()> {
        let language = Language::of(source);
        let object = self.path(&format!("support-{}.o", self.inputs.len()));
        let mut options =
            words(&[OBJECT_OPTIONS, &["-o", &object, "-x", language.name()]].concat());
        if source.exists() {
            options.push(source.to_string_lossy().into_owned());
        } else {
            // It is unsaved, and the driver looks for its inputs on disk.
            options.extend(words(&["-include", &source.to_string_lossy(), "/dev/null"]));
        }
        let driver = self.driver.for_support(language);
        let output = self.compiler.run_driver(self.stage, &driver, &options)?;
        let said = self.compiler.diagnostics(&output, Code::ContextCompileFailed, None);
        Failure::check(&said)?;
        self.made.diagnostics.extend(said);
        self.note_needs(&object)?;
        self.inputs.push(object);
        Ok(())
    }

    fn add_library(&mut self, name: &str, path: &Path) -> Fallible<()> {
        match kind_of(name, path)? {
            LibraryKind::Static => self.inputs.extend(executable::whole_archive(path)),
            LibraryKind::Shared => {
                self.inputs.push(path.to_string_lossy().into_owned());
                self.library_folders.extend(path.parent().map(Path::to_owned));
            }
        }
        Ok(())
    }

    /// Says whether it compiled.
    fn add_provider(&mut self, provider: &Provider, preamble: &str) -> Fallible<bool> {
        let object = self.path("provider.o");
        let source = &provider.source;
        let compile = &mut |text: &str, options: &[String]| {
            let directory = &source.directory;
            let unit =
                Unit { own_header: adapter::header(provider), preamble, source: text, directory };
            self.compiler.compile_by_driver(self.stage, &self.driver, &unit, options)
        };
        let options = words(&[OBJECT_OPTIONS, &["-o", &object]].concat());
        let output = compile(&adapter::dispatching(provider, &source.text), &options)?;
        if !output.status.success() {
            let compiler = self.target.compiler(self.services);
            let said = blame::explain_failure(&compiler, provider, &source.text, &output, compile)?;
            self.made.diagnostics.extend(said);
            return Ok(false);
        }
        self.made.diagnostics.extend(blame::said(&self.compiler, provider, &output));
        self.note_needs(&object)?;
        // A program's own object comes first, as a person would write it.
        self.inputs.insert(0, object);
        Ok(true)
    }

    fn link(&mut self) -> Fallible<()> {
        let mut own = vec![self.own_object("plain/", "the start of an executable")?];
        if self.needs_macro_library {
            own.push(self.own_object("library/", "the macro library's object")?);
        }
        let mut options = self.inputs.clone();
        options.extend(own.iter().map(|entry| entry.path(OWN_OBJECT)));
        options.extend(executable::link_options(self.library_folders.iter().map(PathBuf::as_path)));
        options.extend(words(&["-pthread", "-o", &self.path(PROGRAM)]));
        let link = || self.compiler.run_driver(self.stage, &self.driver, &options);
        let output = self.services.job.phase("link", link)?;
        if !output.status.success() {
            let message = output.stderr.replace(&self.path(""), "");
            let mut error = Code::ProviderLinkFailed.error(message.trim());
            if self.made.is_sanitized {
                error = error.hint("sanitizers need their runtime: libclang-rt-N-dev on Debian");
            }
            self.made.diagnostics.push(error);
        }
        Ok(())
    }

    fn own_object(&self, folder: &str, subject: &str) -> Fallible<Held<()>> {
        let toolchain = self.target.driver.for_own_code().toolchain(self.services)?;
        let key = Key::new(Bucket::Support, subject)
            .with("compiler", &toolchain.fingerprint)
            .with("object of", folder);
        self.services.cache.get_own(&key, |stage| {
            let compiler = Compiler::new(self.services, &toolchain, &self.target.shipped_headers);
            let bytes = compile_own_code(&compiler, stage, folder)?;
            stage.write(OWN_OBJECT, bytes).map(drop)
        })
    }

    fn note_needs(&mut self, object: &str) -> Fallible<()> {
        let bytes = std::fs::read(object).unwrap_or_default();
        self.needs_macro_library |= needs_macro_library(&parse_object(&bytes)?);
        Ok(())
    }

    fn path(&self, name: &str) -> String {
        self.folder.join(name).to_string_lossy().into_owned()
    }
}
