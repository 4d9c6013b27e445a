//! Reads the commands that `clang++ -###` prints, and keeps the parts that every build shares.

use std::path::Path;

use crate::tools::options::with_absolute_paths;

/// Parts of a `-cc1` command that name one input or output, or that would change the diagnostics'
/// form or the debug information. The number is how many values follow; `*` stands for any ending.
const DROPPED: &[(&str, usize)] = &[
    ("-o", 1),
    ("-x", 1),
    ("-main-file-name", 1),
    ("-dumpdir", 1),
    ("-dwarf-debug-flags", 1),
    ("-record-command-line", 1),
    ("/dev/null", 0),
    ("-emit-obj", 0),
    ("-S", 0),
    ("-fdebug-compilation-dir=*", 0),
    ("-fcoverage-compilation-dir=*", 0),
    ("-object-file-name=*", 0),
    ("-debug-info-*", 0),
    ("-dwarf-version=*", 0),
    ("-dwarf-ext-refs", 0),
    ("-fmodule-format=*", 0),
    ("-split-dwarf-file", 1),
    ("-split-dwarf-output", 1),
    ("-gcodeview*", 0),
    ("-gsimple-template-names*", 0),
    ("--compress-debug-sections*", 0),
    ("-fcolor-diagnostics", 0),
    ("-fmessage-length*", 0),
    ("-fdiagnostics-parseable-fixits", 0),
];

/// Each line of quoted arguments.
pub fn parse(report: &str) -> Vec<Vec<String>> {
    let lines = report.lines().filter(|line| line.starts_with(" \""));
    lines.filter_map(shlex::split).collect()
}

/// A `-cc1` command without its input, output and action.
pub fn compiler(command: &[String], directory: &Path) -> Vec<String> {
    let mut kept = Vec::new();
    let mut rest = command.iter();
    while let Some(argument) = rest.next() {
        let dropped = DROPPED.iter().find(|(name, _)| match name.strip_suffix('*') {
            Some(prefix) => argument.starts_with(prefix),
            None => argument == name,
        });
        match dropped {
            Some((_, values)) => rest.by_ref().take(*values).for_each(drop),
            None => kept.push(argument.clone()),
        }
    }
    with_absolute_paths(&kept, directory)
}

/// Code for a program assumes that its thread-local variables are there from the start. This drops
/// that assumption, and keeps the macros that tell of it.
pub fn make_loadable(compiler: &mut Vec<String>) {
    let level = values(compiler, &["-pic-level"]).last().unwrap_or("2").to_owned();
    if let Some(at) = compiler.iter().position(|option| option == "-pic-is-pie") {
        compiler.splice(at..=at, ["PIE", "pie"].map(|name| format!("-D__{name}__={level}")));
    }
}

pub fn values<'a>(command: &'a [String], names: &'a [&str]) -> impl Iterator<Item = &'a str> {
    command.windows(2).filter(|pair| names.contains(&&*pair[0])).map(|pair| &*pair[1])
}
