//! The clang-plain backend: the driver compiles and links a provider as an ordinary executable.
//!
//! It is the reference that the faster ways are judged by, so it uses no module, no resident, and
//! none of our own linking or loading. Nothing of the user's code is ever taken from the cache.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::driver_link::DriverLink;
use super::support::{kind_of, mentions_macro_library};
use super::{adapter, blame};
use crate::layers::Chain;
use crate::plan::ContextPlan;
use crate::resolve::support::SupportInput;
use crate::resolve::{Provider, Target};
use crate::store::{Bucket, Lease, Stage, Unstorable};
use crate::tools::{Compiler, Driver, Language, Services, Unit};
use crate::util::text::words;
use crate::wire::{Code, Diagnostic, Failure, Fallible};

const PROGRAM: &str = "provider";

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
    link: DriverLink,
    made: Executable,
}

pub fn get(
    services: Services<'_>,
    plan: &ContextPlan,
    chain: &Chain,
    provider: &Provider,
) -> Fallible<Lease<Executable>> {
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
            link: DriverLink::default(),
            made: Executable { is_sanitized: !sanitizers.is_empty(), ..Executable::default() },
        };
        build.stage.mark_uncacheable(Unstorable::Reference);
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
                SupportInput::File(path) => self.link.add_library(&path, kind_of(name, &path)?),
            }
        }
        Ok(())
    }

    fn add_support_source(&mut self, source: &Path) -> Fallible<()> {
        let language = Language::of(source);
        let object = self.path(&format!("support-{}.o", self.link.inputs.len()));
        let mut options =
            words(&[self.object_options(), &["-o", &object, "-x", language.name()]].concat());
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
        self.note_needs(&object);
        self.link.inputs.push(object);
        Ok(())
    }

    /// Says whether it compiled.
    fn add_provider(&mut self, provider: &Provider, preamble: &str) -> Fallible<bool> {
        let object = self.path("provider.o");
        let options = words(&[self.object_options(), &["-o", &object]].concat());
        let source = &provider.source;
        let compile = &mut |text: &str, options: &[String]| {
            let directory = &source.directory;
            let unit =
                Unit { own_header: adapter::header(provider), preamble, source: text, directory };
            self.compiler.compile_by_driver(self.stage, &self.driver, &unit, options)
        };
        let text = provider.text_after_headers(0);
        let output = compile(&adapter::adapted(provider, &text), &options)?;
        if !output.status.success() {
            let compiler = self.target.compiler(self.services);
            let said = blame::explain_failure(&compiler, provider, &text, &output, compile)?;
            self.made.diagnostics.extend(said);
            return Ok(false);
        }
        self.made.diagnostics.extend(blame::said(&self.compiler, provider, &output));
        self.note_needs(&object);
        // A program's own object comes first, as a person would write it.
        self.link.inputs.insert(0, object);
        Ok(true)
    }

    fn link(&mut self) -> Fallible<()> {
        let program = self.path(PROGRAM);
        let link = || self.link.run(self.services, self.target, &self.driver, self.stage, &program);
        if let Some(mut error) = self.services.job.phase("link", link)? {
            if self.made.is_sanitized {
                error = error.hint("sanitizers need their runtime: libclang-rt-N-dev on Debian");
            }
            self.made.diagnostics.push(error);
        }
        Ok(())
    }

    fn object_options(&self) -> &'static [&'static str] {
        match self.services.job.debugger {
            Some(_) => &["-g", "-fstandalone-debug", "-c"],
            // Enough for a sanitizer's backtrace to name lines.
            None => &["-gline-tables-only", "-gdwarf-4", "-c"],
        }
    }

    fn note_needs(&mut self, object: &str) {
        self.link.uses_macro_library |=
            mentions_macro_library(&std::fs::read(object).unwrap_or_default());
    }

    fn path(&self, name: &str) -> String {
        self.folder.join(name).to_string_lossy().into_owned()
    }
}
