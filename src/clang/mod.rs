//! Runs `clang -cc1`, and records in the entry being built what it read.

pub mod diagnostics;
mod resident;
pub mod trace;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, RawFd};
use std::path::Path;

pub use self::resident::Residents;
use self::trace::Traced;
use crate::engine::Session;
use crate::resolve::Context;
use crate::store::{Bucket, Key, Stage};
use crate::sys::fd;
use crate::sys::process::Command;
use crate::tool::{self, Output};
use crate::toolchain::Toolchain;
use crate::wire::Fallible;

/// What Clang calls a main file that exists only in memory.
pub const MAIN_FILE: &str = "<provider>";

/// What diagnostics call text that we wrote. Such places are never blamed.
pub const GENERATED: &str = "<cosmo-eval>";

/// Enough debug information for a backtrace. Version 5 would checksum a resident's blank file.
pub const LINE_TABLES: [&str; 2] = ["-debug-info-kind=line-tables-only", "-dwarf-version=4"];

const SOURCE_FD: RawFd = 102;
const PRELUDE_FD: RawFd = 103;
const OWN_HEADER_FD: RawFd = 104;

/// The compiler and options that a context's builds share.
#[derive(Clone, Copy)]
pub struct Clang<'a> {
    pub session: &'a Session<'a>,
    pub context: &'a Context,
    pub toolchain: &'a Toolchain,
    /// The folder that holds `cosmo/macro.hpp`.
    pub shipped_headers: &'a str,
}

/// A translation unit that is never written to disk. It stands for a file in `directory`.
pub struct Unit<'a> {
    /// Our own declarations, which come first, as a system header.
    pub own_header: &'a str,
    /// The context's imports and includes.
    pub prelude: &'a str,
    pub source: &'a str,
    pub directory: &'a Path,
}

/// A unit's three texts, as files.
struct UnitFiles([File; 3]);

impl Clang<'_> {
    /// The start of the key of anything that this compiler builds. The fingerprint covers the
    /// standard, target and options; they are listed too, so that a change can be named.
    pub fn key(&self, bucket: Bucket, subject: impl Into<String>) -> Key {
        Key::new(bucket, subject)
            .with(
                "compiler",
                format_args!("{} {}", self.toolchain.compiler[0], self.toolchain.version),
            )
            .with("compiler or its options", &self.toolchain.fingerprint)
            .with("standard", &self.context.standard)
            .with("target", &self.toolchain.triple)
            .with("profile", &self.context.profile)
            .with_each("option", &self.context.options)
    }

    /// Whether a file is the system's or ours, and so not the author's.
    pub fn is_library(&self, file: &Path) -> bool {
        self.toolchain.is_system(file) || file.starts_with(self.shipped_headers)
    }

    /// Runs on files in the store or in a package, named in `options`.
    pub fn run(&self, stage: &mut Stage<'_>, options: &[String]) -> Fallible<Output> {
        let mut command = self.command(self.arguments(options), Path::new("/"));
        // These runs are long, and huge pages spare them most of their page faults.
        command
            .environment
            .push((OsStr::new("GLIBC_TUNABLES"), OsStr::new("glibc.malloc.hugetlb=1")));
        stage.note_command(&command.arguments);
        let traced = trace::run(self.session, command)?;
        Ok(self.record(stage, traced))
    }

    /// Compiles a unit in a new process. Its output is on stdout, unless `options` has a `-o`.
    pub fn compile(
        &self,
        stage: &mut Stage<'_>,
        unit: &Unit<'_>,
        options: &[String],
    ) -> Fallible<Output> {
        let arguments = self.unit_arguments(options);
        stage.note_command(&arguments);
        let traced = self.compile_plainly(arguments, unit)?;
        Ok(self.record(stage, traced))
    }

    /// [`compile`](Self::compile), in a fork of a Clang that has read the prelude, if there can be one.
    pub fn compile_warm(
        &self,
        stage: &mut Stage<'_>,
        unit: &Unit<'_>,
        options: &[String],
    ) -> Fallible<Output> {
        let arguments = self.unit_arguments(options);
        match self.session.engine.residents.compile(self, &arguments, unit)? {
            Some((traced, inputs)) => {
                stage.note_command(&arguments);
                stage.inherit(&inputs);
                Ok(self.record(stage, traced))
            }
            None => self.compile(stage, unit, options),
        }
    }

    /// The command line that every build of the context starts with.
    pub fn arguments(&self, options: &[String]) -> Vec<String> {
        let ours = [
            "-fno-caret-diagnostics",
            "-fno-diagnostics-fixit-info",
            "-fdiagnostics-print-source-range-info",
            "-fdebug-compilation-dir=.",
            "-fno-temp-file",
            "-idirafter",
            self.shipped_headers,
        ];
        [&self.toolchain.compiler, &words(&ours), options].concat()
    }

    fn unit_arguments(&self, options: &[String]) -> Vec<String> {
        let (header, prelude) = (fd::path(OWN_HEADER_FD), fd::path(PRELUDE_FD));
        let remap = format!("{MAIN_FILE};{}", fd::path(SOURCE_FD));
        let unit = ["-include", &header, "-include", &prelude, "-remap-file", &remap];
        self.arguments(
            &[&words(&["-o", "-"]), options, &words(&unit), &words(&["-x", "c++", MAIN_FILE])]
                .concat(),
        )
    }

    fn compile_plainly(&self, arguments: Vec<String>, unit: &Unit<'_>) -> Fallible<Traced> {
        let files = UnitFiles::new(unit, unit.source.as_bytes());
        let files = files.map_err(|error| tool::cannot_run(&arguments[0], error))?;
        let mut command = self.command(arguments, unit.directory);
        files.attach(&mut command);
        trace::run(self.session, command)
    }

    fn command<'c>(&'c self, arguments: Vec<String>, directory: &'c Path) -> Command<'c> {
        let mut command = Command::new(arguments, directory);
        command.environment = self.session.engine.environment.only(&["LD_LIBRARY_PATH"]);
        command
    }

    fn record(&self, stage: &mut Stage<'_>, traced: Traced) -> Output {
        if !self.toolchain.traceable {
            stage.decline();
        }
        stage.observe(&traced.observations, &|path| self.toolchain.is_system(path));
        traced.output
    }
}

impl UnitFiles {
    fn new(unit: &Unit<'_>, source: &[u8]) -> io::Result<Self> {
        // A resident forks when it looks for this file, which never exists.
        let prelude = format!(
            "#line 1 \"{GENERATED}\"\n{}\n#if __has_include(\"/proc/self/fd/fork\")\n#endif\n",
            unit.prelude
        );
        let file = fd::memory_file;
        Ok(Self([file(source)?, file(prelude.as_bytes())?, file(unit.own_header.as_bytes())?]))
    }

    fn attach<'a>(&'a self, command: &mut Command<'a>) {
        let numbers = [SOURCE_FD, PRELUDE_FD, OWN_HEADER_FD];
        command.fds.extend(numbers.into_iter().zip(self.0.iter().map(AsFd::as_fd)));
    }
}

pub fn words(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}
