//! Compile options: `@file`s are expanded, paths made absolute, and what cannot be honoured refused.

use std::path::{Path, PathBuf};

use super::{Header, absolute};
use crate::config::read_text;
use crate::wire::json::MAX_LIST;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub arguments: Vec<String>,
    /// From `-include`. They are the context's first headers.
    pub forced_headers: Vec<Header>,
    /// The `@file`s that were read.
    pub files: Vec<PathBuf>,
}

/// An option as its author wrote it, and what is wrong with it.
pub type Refusal = (String, String);

const MAX_FILE_DEPTH: usize = 8;

/// Options whose value is a path, joined to them or in the next argument. Longer names come first.
const TAKE_A_PATH: &[&str] = &[
    "--config=",
    "--config",
    "--gcc-install-dir=",
    "--gcc-toolchain=",
    "--include-directory=",
    "--sysroot=",
    "--sysroot",
    "-I",
    "-cxx-isystem",
    "-idirafter",
    "-imacros",
    "-internal-externc-isystem",
    "-internal-isystem",
    "-iquote",
    "-isysroot",
    "-isystem-after",
    "-isystem",
    "-ivfsoverlay",
    "-resource-dir=",
    "-resource-dir",
    "-stdlib++-isystem",
];

/// Options whose value is the next argument.
const TAKE_A_WORD: &[&str] =
    &["-D", "-U", "--param", "-mllvm", "-iprefix", "-iwithprefix", "-iwithprefixbefore"];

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
            "-fsanitize=*",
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
    ("give the target in `target.targetTriple`", &["-target", "--target*", "-triple*"]),
];

impl Options {
    /// Adds options whose relative paths start at `base`.
    pub fn extend(&mut self, given: &[String], base: &Path) -> Result<(), Refusal> {
        let (mut expanded, mut origins) = (Vec::new(), Vec::new());
        for option in given {
            let added = self.expand(option, base, 0, &mut expanded);
            added.map_err(|why| (option.clone(), why))?;
            origins.resize(expanded.len(), option);
        }
        self.add(&expanded, base).map_err(|(option, why)| {
            match expanded.iter().position(|other| *other == option).map(|at| origins[at]) {
                Some(file) if *file != option => (file.clone(), format!("`{option}`: {why}")),
                _ => (option, why),
            }
        })
    }

    fn add(&mut self, expanded: &[String], base: &Path) -> Result<(), Refusal> {
        let mut rest = expanded.iter().filter(|option| !option.is_empty()).cloned();
        while let Some(option) = rest.next() {
            let refuse = |why: &str| (option.clone(), why.to_owned());
            let mut value = || rest.next().ok_or_else(|| refuse("it needs a value"));
            check(&option)?;
            if let Some(joined) =
                option.strip_prefix("--include=").or(option.strip_prefix("-include"))
            {
                let name = if joined.is_empty() { value()? } else { joined.to_owned() };
                self.forced_headers.push(Header::parse(&name, base).map_err(|why| refuse(&why))?);
            } else if matches!(option.as_str(), "-Xclang" | "-Xpreprocessor") {
                let inner = value()?;
                check(&inner)?;
                self.arguments.extend([option, inner]);
            } else if matches!(option.as_str(), "-D" | "-U") {
                let joined = format!("{option}{}", value()?);
                check(&joined)?;
                self.arguments.push(joined);
            } else if TAKE_A_WORD.contains(&option.as_str())
                || TAKE_A_PATH.contains(&option.as_str())
            {
                let pair = [option.clone(), value()?];
                self.arguments.extend(with_absolute_paths(pair, base));
            } else if option.starts_with('-') {
                self.arguments.extend(with_absolute_paths([option], base));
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
        let text = read_text(&path)?.replace("\r\n", "\n");
        let words = shlex::split(&text).ok_or(format!("a quote is not closed in {name}"))?;
        self.files.push(path);
        words.iter().try_for_each(|word| self.expand(word, base, depth + 1, out))
    }
}

/// Makes the paths in a command line absolute, so that it means the same from any folder.
pub fn with_absolute_paths(
    arguments: impl IntoIterator<Item = String>,
    base: &Path,
) -> Vec<String> {
    let mut previous = String::new();
    let fix = |argument: String| {
        let before = std::mem::replace(&mut previous, argument.clone());
        let name = match TAKE_A_PATH.iter().find(|name| argument.starts_with(**name)) {
            _ if TAKE_A_PATH.contains(&before.as_str()) => "",
            Some(name) if name.len() < argument.len() && !TAKE_A_WORD.contains(&&*before) => name,
            _ => return argument,
        };
        let path = &argument[name.len()..];
        // `=` starts at the sysroot, and a bare config name is looked for in Clang's own folders.
        let is_config = before == "--config" || name.starts_with("--config");
        if path.starts_with('=') || (is_config && !path.contains('/') && !base.join(path).exists())
        {
            return argument;
        }
        format!("{name}{}", absolute(base, path))
    };
    arguments.into_iter().map(fix).collect()
}

fn check(option: &str) -> Result<(), Refusal> {
    let refuse = |why: &str| Err((option.to_owned(), why.to_owned()));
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
        return inner.split(',').try_for_each(check).or_else(|(_, why)| refuse(&why));
    }
    let matches = |pattern: &&str| match pattern.strip_suffix('*') {
        Some(prefix) => option.starts_with(prefix),
        None => option == *pattern,
    };
    match REFUSED.iter().find(|(_, patterns)| patterns.iter().any(matches)) {
        // These are always linked, and build systems add them out of habit.
        Some((why, _)) if !matches!(option, "-lm" | "-lpthread" | "-ldl") => refuse(why),
        _ => Ok(()),
    }
}
