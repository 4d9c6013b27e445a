//! Runs Clang on files or on a unit in memory, and records in the entry being built what it read.

use std::fs::File;
use std::io;
use std::path::Path;

use super::process::{self, ToolOutput, Watched};
use super::residents::NoResident;
use super::unwatched::{self, Intake};
use super::{Copies, Driver, Services, Toolchain, diagnostics};
use crate::platform::{self, Command, Inherited, ResidentProcess, WatchScope};
use crate::store::{Stage, Unstorable};
use crate::util::text::words;
use crate::wire::Fallible;

/// What Clang calls a main file that exists only in memory.
pub(super) const MAIN_FILE: &str = "<provider>";

/// What diagnostics call text that we wrote. Such places are never blamed.
pub const GENERATED: &str = "<cosmo-eval>";

/// The option that loads a module. Its path follows at once.
pub const MODULE_FILE: &str = "-fmodule-file=";

/// Enough debug information for a backtrace. Version 5 would checksum a resident's blank file.
pub const LINE_TABLES: [&str; 2] = ["-debug-info-kind=line-tables-only", "-dwarf-version=4"];

/// The action that makes an object in which each function and variable can be linked alone.
pub const EMIT_OBJECT: [&str; 3] = ["-ffunction-sections", "-fdata-sections", "-emit-obj"];

/// Options that the driver and `-cc1` both take. They give diagnostics the form that we read.
const COMMON_OPTIONS: &[&str] = &[
    "-fno-caret-diagnostics",
    "-fno-diagnostics-fixit-info",
    "-fdiagnostics-print-source-range-info",
    "-fdebug-compilation-dir=.",
    "-fno-temp-file",
];

/// A toolchain, ready to run for one request.
#[derive(Clone, Copy)]
pub struct Compiler<'a> {
    pub(super) services: Services<'a>,
    pub(super) toolchain: &'a Toolchain,
    /// The folder that holds `cosmo/macro.hpp`.
    pub(super) shipped_headers: &'a str,
    /// An empty folder that is searched instead of the project's, for a layer that all may use.
    searched_instead: Option<&'a str>,
}

/// A translation unit that is never written to disk. It stands for a file in `directory`.
pub struct Unit<'a> {
    /// Our own declarations, which come first, as a system header.
    pub own_header: &'a str,
    /// The context's imports and includes.
    pub preamble: &'a str,
    pub source: &'a str,
    pub directory: &'a Path,
}

/// A unit's three texts, as files.
pub(super) struct UnitFiles {
    source: File,
    preamble: File,
    own_header: File,
}

impl<'a> Compiler<'a> {
    pub fn new(services: Services<'a>, toolchain: &'a Toolchain, shipped_headers: &'a str) -> Self {
        Self { services, toolchain, shipped_headers, searched_instead: None }
    }

    /// Leaves out the project's include folders, and records what is looked for in `empty` instead.
    pub fn searching(self, empty: &'a str) -> Self {
        Self { searched_instead: Some(empty), ..self }
    }

    /// An option, with any file of the cache under its movable name.
    pub fn movable(&self, option: &str) -> String {
        let root = self.services.cache.root();
        match option.strip_prefix(MODULE_FILE) {
            Some(module) => format!("{MODULE_FILE}{}", root.movable(module)),
            None => root.movable(option),
        }
    }

    /// Whether a file is the system's or ours, and so not the author's.
    pub fn is_library(&self, file: &Path) -> bool {
        self.toolchain.is_system(file) || file.starts_with(self.shipped_headers)
    }

    /// Whether a header is ours, the compiler's, or one of the C and C++ libraries'.
    pub fn is_toolchains(&self, file: &Path) -> bool {
        self.toolchain.is_its_own(file) || file.starts_with(self.shipped_headers)
    }

    /// Runs `-cc1` on files in the store or in a package, named in `options`.
    pub fn run(&self, stage: &mut Stage<'_>, options: &[String]) -> Fallible<ToolOutput> {
        let mut command = self.command(self.arguments(options), Path::new("/"));
        command.expect_a_large_heap();
        self.run_command(stage, command, Intake::Sources(&[]))
    }

    /// Runs `-cc1` on a module of the store, named in `options`.
    pub fn run_on_module(&self, stage: &mut Stage<'_>, options: &[String]) -> Fallible<ToolOutput> {
        let mut command = self.command(self.arguments(options), Path::new("/"));
        command.expect_a_large_heap();
        self.run_command(stage, command, Intake::NothingNew)
    }

    /// Compiles a unit in a new `-cc1`. Its output is on stdout, unless `options` has a `-o`.
    pub fn compile(
        &self,
        stage: &mut Stage<'_>,
        unit: &Unit<'_>,
        options: &[String],
    ) -> Fallible<ToolOutput> {
        let (unit, options) = &unit.on_disk(options);
        let files = self.files_of(unit)?;
        let mut command = self.command(self.unit_arguments(options), unit.directory);
        files.attach(&mut command, Inherited::Source);
        self.run_command(stage, command, Intake::Sources(&[unit.preamble, unit.source]))
    }

    /// [`compile`](Self::compile), in a fork of a Clang that has read the preamble. `modules` must
    /// change whenever a module file that the preamble loads does.
    pub fn compile_in_resident(
        &self,
        stage: &mut Stage<'_>,
        unit: &Unit<'_>,
        options: &[String],
        modules: &[String],
    ) -> Fallible<Result<ToolOutput, NoResident>> {
        let (unit, options) = &unit.on_disk(options);
        let copies = self.copies()?;
        let arguments = [self.unit_arguments(options), copies.clang_options()].concat();
        let forked = self.services.residents.compile(self, &arguments, &copies, unit, modules)?;
        Ok(forked.map(|(watched, inputs)| {
            stage.note_command(&arguments);
            stage.inherit(&inputs);
            self.record(stage, &copies, watched)
        }))
    }

    /// Has the driver itself compile a unit.
    pub fn compile_by_driver(
        &self,
        stage: &mut Stage<'_>,
        driver: &Driver,
        unit: &Unit<'_>,
        options: &[String],
    ) -> Fallible<ToolOutput> {
        let (unit, options) = &unit.on_disk(options);
        let files = self.files_of(unit)?;
        let options = [&options[..], &forced_includes(), &words(&["-x", "c++", "-"])].concat();
        let mut command = self.driver_command(driver, &options);
        command.directory = unit.directory;
        files.attach(&mut command, Inherited::Stdin);
        self.run_command(stage, command, Intake::SourcesByDriver(&[unit.preamble, unit.source]))
    }

    /// Has the driver itself compile the file named in `options`.
    pub fn run_driver(
        &self,
        stage: &mut Stage<'_>,
        driver: &Driver,
        options: &[String],
    ) -> Fallible<ToolOutput> {
        self.run_command(stage, self.driver_command(driver, options), Intake::SourcesByDriver(&[]))
    }

    pub fn link_by_driver(
        &self,
        stage: &mut Stage<'_>,
        driver: &Driver,
        options: &[String],
    ) -> Fallible<ToolOutput> {
        let mut command = driver.command(self.services.environment, options);
        command.arguments.push("-Qunused-arguments".to_owned());
        stage.note_command(&command.arguments);
        let watched = process::run_watched(self.services, command, WatchScope::Files)?;
        if !process::is_verdict(&watched.output) {
            stage.mark_uncacheable(Unstorable::ToolFailed(watched.output.complaint()));
        }
        stage.observe(&watched.observations, &|path| self.toolchain.is_system(path));
        Ok(watched.output)
    }

    pub fn command<'c>(&self, arguments: Vec<String>, directory: &'c Path) -> Command<'c> {
        let mut command = Command::new(arguments, directory);
        command.environment = self.services.environment.for_children();
        command
    }

    fn arguments(&self, options: &[String]) -> Vec<String> {
        let mut arguments = match self.searched_instead {
            None => self.toolchain.compiler.clone(),
            Some(folder) => self.toolchain.compiler_searching(folder),
        };
        arguments.extend(self.own_options());
        arguments.extend(options.iter().map(|option| self.movable(option)));
        arguments
    }

    fn own_options(&self) -> Vec<String> {
        [words(COMMON_OPTIONS), words(&["-idirafter", self.shipped_headers])].concat()
    }

    fn unit_arguments(&self, options: &[String]) -> Vec<String> {
        let remap = format!("{MAIN_FILE};{}", Inherited::Source.path());
        let input = words(&["-remap-file", &remap, "-x", "c++", MAIN_FILE]);
        self.arguments(&[&words(&["-o", "-"]), options, &forced_includes(), &input].concat())
    }

    fn driver_command<'c>(&self, driver: &'c Driver, options: &[String]) -> Command<'c> {
        let mut all = self.own_options();
        all.extend(words(&["-fno-color-diagnostics", "-Qunused-arguments"]));
        for option in self.toolchain.pinned_dates() {
            all.extend(words(&["-Xclang", option]));
        }
        all.extend_from_slice(options);
        driver.command(self.services.environment, &all)
    }

    fn files_of(&self, unit: &Unit<'_>) -> Fallible<UnitFiles> {
        UnitFiles::new(unit, unit.source.as_bytes())
            .map_err(|error| process::cannot_run(&self.toolchain.compiler[0], error))
    }

    pub(super) fn copies(&self) -> Fallible<Copies<'a>> {
        Copies::for_clang(self.services, self.toolchain.is_watched)
    }

    fn run_command(
        &self,
        stage: &mut Stage<'_>,
        command: Command<'_>,
        intake: Intake<'_>,
    ) -> Fallible<ToolOutput> {
        let mut command: Command<'_> = command;
        command.give_folder(Inherited::Cache, self.services.cache.root().path());
        let copies = self.copies()?;
        command.arguments.extend(copies.clang_options());
        copies.redirect(&mut command);
        stage.note_command(&command.arguments);
        let watched = match self.toolchain.is_watched {
            true => process::run_watched(self.services, command, WatchScope::Files)?,
            false => unwatched::run(self, stage, command, intake)?,
        };
        Ok(self.record(stage, &copies, watched))
    }

    pub(super) fn record(
        &self,
        stage: &mut Stage<'_>,
        copies: &Copies<'_>,
        mut watched: Watched,
    ) -> ToolOutput {
        if copies.were_missed(stage.overlays(), &watched.observations) {
            stage.void();
        }
        copies.translate(&mut watched.observations);
        let output = &watched.output;
        let is_explained = output.status.success() || diagnostics::rejects_code(output);
        if !process::is_verdict(output) || !is_explained {
            stage.mark_uncacheable(Unstorable::ToolFailed(output.complaint()));
        }
        if let Some(folder) = self.searched_instead {
            stage.observe_search(&watched.observations, folder.as_ref());
            // Where Clang is not watched, the looks are taken here, by their real paths.
            if let Some(real) = self.services.cache.root().real(folder) {
                stage.observe_search(&watched.observations, &real);
            }
        }
        watched.observations.retain(|look| !is_main_file(&look.path));
        stage.observe(&watched.observations, &|path| self.toolchain.is_system(path));
        watched.output
    }
}

impl<'a> Unit<'a> {
    /// A unit with nothing but a preamble.
    pub fn of_preamble(preamble: &'a str) -> Self {
        Self { own_header: "", preamble, source: "", directory: Path::new("/") }
    }

    /// Clang cannot run in a folder that only unsaved files make, so it then searches that instead.
    fn on_disk(&self, options: &[String]) -> (Self, Vec<String>) {
        if self.directory.exists() {
            return (Self { ..*self }, options.to_vec());
        }
        let search = words(&["-iquote", &self.directory.to_string_lossy()]);
        (Self { directory: Path::new("/"), ..*self }, [options, &search].concat())
    }
}

impl UnitFiles {
    pub fn new(unit: &Unit<'_>, source: &[u8]) -> io::Result<Self> {
        let fork_point = ResidentProcess::fork_point();
        let preamble = format!("#line 1 \"{GENERATED}\"\n{}\n{fork_point}", unit.preamble);
        Ok(Self {
            source: platform::memory_file(source)?,
            preamble: platform::memory_file(preamble.as_bytes())?,
            own_header: platform::memory_file(unit.own_header.as_bytes())?,
        })
    }

    pub fn attach<'a>(&'a self, command: &mut Command<'a>, source: Inherited) {
        command.give(source, &self.source);
        command.give(Inherited::Preamble, &self.preamble);
        command.give(Inherited::OwnHeader, &self.own_header);
    }
}

/// Clang looks for the main file on disk, though it never reads it there.
pub(super) fn is_main_file(path: &Path) -> bool {
    path.ends_with(MAIN_FILE)
}

fn forced_includes() -> Vec<String> {
    words(&["-include", &Inherited::OwnHeader.path(), "-include", &Inherited::Preamble.path()])
}
