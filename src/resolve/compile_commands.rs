//! Takes the options that decide meaning and layout from one file's entry in a `compile_commands.json`.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::options::matches;
use crate::tools::options::takes_next_argument;
use crate::util::overlays::Overlays;
use crate::util::paths::{absolute, real_path};

const FILE_NAME: &str = "compile_commands.json";

/// What both GCC and Clang use when they are given no standard.
const USUAL_STANDARD: &str = "gnu++17";

/// Options that are left out with the argument after them.
const LEFT_OUT_WITH_VALUE: &[&str] = &[
    "-o",
    "-x",
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "-L",
    "-l",
    "-Xlinker",
    "-Xassembler",
    "-framework",
    "-include-pch",
    "--serialize-diagnostics",
    "--param",
];

/// A final `*` stands for any ending.
#[rustfmt::skip]
const LEFT_OUT: &[&str] = &[
    // Outputs.
    "-c", "-o*", "-x*", "-M*", "--", "-pipe", "-g*", "-save-temps*", "-ftime-*", "-fstack-usage", "-fdebug-*",
    "-frecord-*", "-fdeps-*", "-fmodules-ts", "-fmodule-mapper=*", "-fpch-*", "-Wp,-M*",
    // Diagnostics.
    "-w", "-pedantic*", "-fdiagnostics-*", "-fno-diagnostics-*", "-fcolor-diagnostics", "-fansi-escape-codes",
    "-fmessage-length=*", "-fmax-errors=*", "-fconcepts-diagnostics-depth=*", "-fanalyzer",
    // Linking.
    "-l*", "-L*", "-static*", "-shared*", "-rdynamic", "-pie", "-no-pie", "-fuse-ld=*", "-fuse-linker-plugin",
    "-flto*", "-ffat-lto-objects", "-fno-fat-lto-objects", "-fwhole-program-vtables", "-specs=*",
    "-fpic", "-fPIC", "-fpie", "-fPIE", "-fno-pic", "-fno-PIC", "-fno-pie", "-fno-PIE",
    // Optimization and profiling, with GCC's own passes.
    "-O*", "--param=*", "--coverage", "-ftest-coverage", "-fprofile-*", "-fcoverage-*", "-pg",
    "-ftree-*", "-fno-tree-*", "-fipa-*", "-fno-ipa-*", "-fgraphite*", "-floop-*", "-fvar-tracking*",
    "-fno-var-tracking*", "-fno-gnu-unique", "-flifetime-dse*", "-fno-lifetime-dse", "-fdevirtualize*",
    "-fno-aggressive-loop-optimizations", "-fno-keep-inline-dllexport",
];

/// How one file is compiled.
pub struct Entry {
    pub database: PathBuf,
    /// Where the options' relative paths start.
    pub directory: PathBuf,
    pub options: Vec<String>,
    pub standard: String,
    pub triple: Option<String>,
}

#[derive(Deserialize)]
struct Record<'a> {
    #[serde(borrow)]
    directory: Cow<'a, str>,
    #[serde(borrow)]
    file: Cow<'a, str>,
    /// Only one record's command is read.
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    #[serde(borrow)]
    command: Option<&'a RawValue>,
}

/// `place` is the database, or its folder. Of several entries for `like`, the first is taken.
pub fn read(place: &Path, like: &Path, overlays: &Overlays) -> Result<Entry, String> {
    let is_file = place.extension().is_some_and(|it| it == "json");
    let database = if is_file { place.to_owned() } else { place.join(FILE_NAME) };
    let fault = |why: String| format!("{}: {why}", database.display());
    let text = overlays.read_text(&database)?;
    let records: Vec<Record<'_>> =
        serde_json::from_str(&text).map_err(|why| fault(why.to_string()))?;

    let directory = |record: &Record<'_>| database.with_file_name(&*record.directory);
    let is_like = |base: &Path, name: &str| {
        Path::new(name).file_name() == like.file_name()
            && real_path(&base.join(name)) == real_path(like)
    };
    let found = records.iter().find(|record| is_like(&directory(record), &record.file));
    let record = found.ok_or_else(|| fault(format!("it has no entry for {}", like.display())))?;
    let directory = PathBuf::from(absolute(Path::new("/"), directory(record)));
    let mut arguments = record.arguments().map_err(fault)?;
    arguments.retain(|argument| !is_like(&directory, argument));

    let mut entry = Entry {
        database,
        directory,
        options: Vec::new(),
        standard: USUAL_STANDARD.to_owned(),
        triple: None,
    };
    entry.take(arguments);
    Ok(entry)
}

impl Record<'_> {
    fn arguments(&self) -> Result<Vec<String>, String> {
        let fault = |why: &dyn std::fmt::Display| format!("the entry for {}: {why}", self.file);
        match (self.arguments, self.command) {
            (Some(list), _) => serde_json::from_str(list.get()).map_err(|why| fault(&why)),
            (None, Some(line)) => {
                let line: String = serde_json::from_str(line.get()).map_err(|why| fault(&why))?;
                shlex::split(&line).ok_or_else(|| fault(&"a quote is not closed"))
            }
            (None, None) => Err(fault(&"it has neither `arguments` nor `command`")),
        }
    }
}

impl Entry {
    fn take(&mut self, mut arguments: Vec<String>) {
        // CMake passes a precompiled header, and then its source, through `-Xclang`.
        while let Some(at) =
            arguments.windows(4).position(|it| it[0] == "-Xclang" && it[1].starts_with("-include"))
        {
            arguments.remove(at + 2);
            arguments.remove(at);
        }
        // The launcher and the compiler come first.
        let mut rest = arguments.into_iter().skip_while(|it| !it.starts_with(['-', '@']));
        while let Some(option) = rest.next() {
            let is_warning = option.starts_with("-W") && !option.starts_with("-Wp,");
            if LEFT_OUT_WITH_VALUE.contains(&option.as_str()) {
                rest.next();
            } else if let Some(standard) = option.strip_prefix("-std=") {
                // A C file's standard says nothing of C++.
                if standard.contains("++") {
                    self.standard = standard.to_owned();
                }
            } else if let Some(triple) = option.strip_prefix("--target=") {
                self.triple = Some(triple.to_owned());
            } else if option == "-target" {
                self.triple = rest.next();
            } else if option == "-Ofast" {
                self.options.push("-ffast-math".to_owned());
            } else if takes_next_argument(&option)
                || ["-Xclang", "-include"].contains(&option.as_str())
            {
                self.options.extend([option].into_iter().chain(rest.next()));
            } else if !is_warning && !LEFT_OUT.iter().any(|pattern| matches(pattern, &option)) {
                self.options.push(option);
            }
        }
    }
}
