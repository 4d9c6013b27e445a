//! Reads the commands that `clang++ -###` prints, and keeps the parts that every build shares.

use std::path::{Path, PathBuf};

use super::Linker;
use crate::resolve::options::with_absolute_paths;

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
    ("-fdebug-compilation-dir=*", 0),
    ("-fcoverage-compilation-dir=*", 0),
    ("-object-file-name=*", 0),
    ("-debug-info-*", 0),
    ("-dwarf-version=*", 0),
    ("-gcodeview*", 0),
    ("-gsimple-template-names*", 0),
    ("--compress-debug-sections*", 0),
    ("-fcolor-diagnostics", 0),
    ("-fmessage-length*", 0),
    ("-fdiagnostics-parseable-fixits", 0),
];

/// The shared libraries that an ordinary C++ program loads, in the loader's order.
const LIBSTDCXX: &[&str] = &["libstdc++.so.6"];
const LIBCXX: &[&str] = &["libc++.so.1", "libc++abi.so.1"];
const SYSTEM: &[&str] =
    &["libm.so.6", "libgcc_s.so.1", "libpthread.so.0", "libc.so.6", "ld-linux-x86-64.so.2"];

const FAST_MATH: &str = "crtfastmath.o";

/// Each line of quoted arguments.
pub fn parse(report: &str) -> Vec<Vec<String>> {
    let lines = report.lines().filter(|line| line.starts_with(" \""));
    lines.filter_map(shlex::split).collect()
}

/// A `-cc1` command without its input, output and action.
pub fn compiler(command: &[String], directory: &Path) -> Vec<String> {
    let (mut kept, mut rest) = (Vec::new(), command.iter());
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
    with_absolute_paths(kept, directory)
}

pub fn values<'a>(command: &'a [String], names: &'a [&str]) -> impl Iterator<Item = &'a str> {
    command.windows(2).filter(|pair| names.contains(&&*pair[0])).map(|pair| &*pair[1])
}

/// Splits the link of a shared object around `object`. Fails with what is missing.
pub fn linker(command: &[String], compiler: &[String], object: &str) -> Result<Linker, String> {
    let at = command.iter().position(|argument| argument == object);
    let (before, after) = command.split_at(at.ok_or("Clang printed no link command")?);
    if !crate::environment::is_program(Path::new(&before[0])) {
        return Err(format!("the linker `{}` is missing; install binutils", before[0]));
    }
    // Start files that only serve the obsolete `_init` and `_fini`, and an unused note.
    let needless = |argument: &str| {
        argument.ends_with("/crti.o")
            || argument.ends_with("/crtn.o")
            || argument.starts_with("--build-id")
    };
    let output = before.iter().position(|argument| argument == "-o").unwrap_or(before.len());
    let before = before.iter().enumerate().filter(|(at, _)| *at != output && *at != output + 1);
    let before: Vec<_> =
        before.map(|(_, argument)| argument.clone()).filter(|it| !needless(it)).collect();
    let after = after[1..].iter().filter(|argument| !needless(argument)).cloned();
    let (mut end_files, libraries): (Vec<_>, Vec<_>) =
        after.partition(|argument| argument.ends_with(".o"));

    let folders = command.iter().filter_map(|argument| argument.strip_prefix("-L"));
    let folders: Vec<_> = folders.map(str::to_owned).collect();
    let find =
        |name: &&str| folders.iter().map(|at| Path::new(at).join(name)).find(|at| at.is_file());
    // With fast math a program flushes denormals, but a newer driver leaves that out of a library.
    let is_fast =
        |option: &String| ["-ffast-math", "-funsafe-math-optimizations"].contains(&&**option);
    if compiler.iter().any(is_fast) && !end_files.iter().any(|file| file.ends_with(FAST_MATH)) {
        end_files.splice(..0, find(&FAST_MATH).map(|path| path.to_string_lossy().into_owned()));
    }
    let uses_libcxx = libraries.iter().any(|library| library == "-lc++");
    let cxx = if uses_libcxx { LIBCXX } else { LIBSTDCXX };
    if find(&cxx[0]).is_none() {
        let package =
            if uses_libcxx { "libc++-N-dev and libc++abi-N-dev" } else { "libstdc++-N-dev" };
        return Err(format!("the C++ library {} is missing; install {package}", cxx[0]));
    }
    let mut runtime: Vec<PathBuf> = cxx.iter().filter_map(find).collect();
    let cxx_libraries = runtime.len();
    runtime.extend(SYSTEM.iter().filter_map(find));
    Ok(Linker { before, libraries, end_files, folders, runtime, cxx_libraries, uses_libcxx })
}
