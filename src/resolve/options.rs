//! Compile options: `@file`s are expanded, paths made absolute, and what cannot be honoured refused.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Backend, Header};
use crate::tools::options::{split_file, takes_next_argument, with_absolute_paths};
use crate::util::overlays::Overlays;
use crate::util::paths::absolute;
use crate::wire::json::MAX_LIST;

#[derive(Debug, Default)]
pub struct CompileOptions {
    backend: Backend,
    overlays: Overlays,
    pub arguments: Vec<String>,
    pub sanitizers: Vec<String>,
    /// From `-include`. They are the context's first headers.
    pub forced_headers: Vec<Header>,
    /// The `@file`s that were read.
    pub files: Vec<PathBuf>,
}

/// An option as its author wrote it, and what is wrong with it.
pub struct Refusal {
    pub option: String,
    why: String,
}

const MAX_FILE_DEPTH: usize = 8;

/// Refused options by reason. A final `*` stands for any ending.
const REFUSED: &[(&str, &[&str])] = &[
    (
        "cosmo-eval decides what is compiled and where the output goes",
        &[
            "-o*",
            "--output*",
            "-c",
            "-S",
            "-E",
            "-M*",
            "-x*",
            "-###",
            "-v",
            "--version",
            "--help*",
            "-help",
            "-print-*",
            "--print-*",
            "-dump*",
            "-emit-*",
            "-ast-*",
            "-fsyntax-only",
            "--precompile",
            "--analyze*",
            "-save-*",
            "--save-*",
            "-gsplit-dwarf*",
            "-ftime-*",
            "--serialize-diagnostics",
            "-serialize-diag*",
            "-fsave-optimization-record*",
            "-dependency-*",
            "-working-directory*",
            "--driver-mode*",
            "-cc1*",
            "-remap-file",
            "-H",
            "-fdiagnostics-format*",
            "-fno-show-column",
            "-fno-show-source-location",
            "-verify*",
            "-fstack-usage",
            "-fdriver-only",
            "-B*",
            "-",
            "--",
        ],
    ),
    (
        "plugins would run inside Clang, where their inputs cannot be known",
        &["-fplugin*", "-fpass-plugin*", "-load*", "-plugin*", "-add-plugin"],
    ),
    (
        "cosmo-eval manages modules and precompiled headers itself",
        &[
            "-fmodule*",
            "-fcxx-modules",
            "-fimplicit-module*",
            "-fprebuilt-*",
            "-include-pch",
            "-fpch-*",
            "-fbuiltin-module-map",
        ],
    ),
    (
        "providers are position-independent objects, loaded with the plain C++ runtime",
        &[
            "-flto*",
            "--coverage",
            "-ftest-coverage",
            "-fprofile-*",
            "-fcoverage-*",
            "-pg",
            "-fopenmp",
            "-fopenmp=*",
            "-fxray-*",
            "-static*",
            "-shared*",
            "-fno-pic",
            "-fno-PIC",
            "-fpie",
            "-fPIE",
            "-nostdlib",
            "-nostdlib++",
            "-nodefaultlibs",
            "-nostartfiles",
        ],
    ),
    (
        "name libraries in `supportLibraryIdentities` or a [support] section",
        &["-l*", "-L*", "-Wl,*", "-Xlinker", "-fuse-ld*", "--ld-path*"],
    ),
    ("sanitizers need the clang-plain backend", &["-fsanitize=*"]),
    ("give the target in `target.targetTriple`", &["-target", "--target*", "-triple*"]),
];

impl CompileOptions {
    pub fn new(backend: Backend, overlays: &Overlays) -> Self {
        Self { backend, overlays: overlays.clone(), ..Self::default() }
    }

    /// Adds options whose relative paths start at `base`.
    pub fn extend(&mut self, given: &[String], base: &Path) -> Result<(), Refusal> {
        let mut expanded = Vec::new();
        let mut origins = Vec::new();
        for option in given {
            self.expand(option, base, 0, &mut expanded).map_err(|why| Refusal::new(option, why))?;
            origins.resize(expanded.len(), option);
        }
        self.add(&expanded, base).map_err(|refusal| {
            let Refusal { option, why } = &refusal;
            match expanded.iter().position(|other| other == option).map(|at| origins[at]) {
                Some(file) if file != option => Refusal::new(file, format!("`{option}`: {why}")),
                _ => refusal,
            }
        })
    }

    fn add(&mut self, expanded: &[String], base: &Path) -> Result<(), Refusal> {
        let mut rest = expanded.iter().filter(|option| !option.is_empty()).cloned();
        while let Some(option) = rest.next() {
            if self.backend == Backend::Plain && option.starts_with("-fsanitize=") {
                self.sanitizers.push(option);
                continue;
            }
            let refuse = |why: &str| Refusal::new(&option, why);
            let mut value = || rest.next().ok_or_else(|| refuse("it needs a value"));
            check(&option)?;
            if let Some(joined) =
                option.strip_prefix("--include=").or(option.strip_prefix("-include"))
            {
                let name = if joined.is_empty() { value()? } else { joined.to_owned() };
                let header = Header::parse(&name, base, &self.overlays);
                self.forced_headers.push(header.map_err(|why| refuse(&why))?);
            } else if matches!(option.as_str(), "-Xclang" | "-Xpreprocessor") {
                let inner = value()?;
                check(&inner)?;
                self.arguments.extend([option, inner]);
            } else if matches!(option.as_str(), "-D" | "-U") {
                let joined = format!("{option}{}", value()?);
                check(&joined)?;
                self.arguments.push(joined);
            } else if takes_next_argument(&option) {
                self.arguments.extend(with_absolute_paths(&[option.clone(), value()?], base));
            } else if option.starts_with('-') {
                self.arguments.extend(with_absolute_paths(&[option], base));
            } else {
                return Err(refuse("it is not an option; give one argument per element"));
            }
        }
        Ok(())
    }

    fn expand(
        &mut self,
        option: &str,
        base: &Path,
        depth: usize,
        out: &mut Vec<String>,
    ) -> Result<(), String> {
        let Some(name) = option.strip_prefix('@') else {
            out.push(option.to_owned());
            return Ok(());
        };
        if depth == MAX_FILE_DEPTH || self.files.len() == MAX_LIST {
            return Err(format!(
                "option files pass the limit of {MAX_LIST}, or of {MAX_FILE_DEPTH} deep"
            ));
        }
        let path = PathBuf::from(absolute(base, name));
        let text = self.overlays.read_text(&path)?.replace("\r\n", "\n");
        let words = split_file(&text).ok_or(format!("a quote is not closed in {name}"))?;
        self.files.push(path);
        words.iter().try_for_each(|word| self.expand(word, base, depth + 1, out))
    }
}

impl Refusal {
    fn new(option: &str, why: impl Into<String>) -> Self {
        Self { option: option.to_owned(), why: why.into() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "cannot use the option `{}`: {}", self.option, self.why)
    }
}

fn check(option: &str) -> Result<(), Refusal> {
    let refuse = |why: &str| Err(Refusal::new(option, why));
    if option.contains(['\0', '\n', '\r']) {
        return refuse("it holds a line break or NUL");
    }
    let name = option.strip_prefix("-D").or(option.strip_prefix("-U")).filter(|it| !it.is_empty());
    if name.is_some_and(|name| {
        name.starts_with(|it: char| it.is_ascii() && !it.is_alphabetic() && !"_$\\".contains(it))
    }) {
        return refuse("it does not start with a macro's name");
    }
    if let Some(inner) = option.strip_prefix("-Wp,").or(option.strip_prefix("-Xclang=")) {
        return inner.split(',').try_for_each(check).or_else(|inner| refuse(&inner.why));
    }
    match REFUSED.iter().find(|(_, patterns)| patterns.iter().any(|it| matches(it, option))) {
        // These are always linked, and build systems add them out of habit.
        Some((why, _)) if !matches!(option, "-lm" | "-lpthread" | "-ldl") => refuse(why),
        _ => Ok(()),
    }
}

/// A final `*` stands for any ending.
pub fn matches(pattern: &str, option: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => option.starts_with(prefix),
        None => option == pattern,
    }
}
