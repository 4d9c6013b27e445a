//! The shape that `docs/architecture.md` describes, checked against the sources.

use std::collections::BTreeSet;

use crate::world::*;

/// Words that belong to Linux, ELF or x86-64.
const PLATFORM_WORDS: &[&str] = &[
    "/proc",
    "libc::",
    "rustix",
    "RawFd",
    "memfd",
    "pidfd",
    "seccomp",
    "andlock",
    "object::",
    "ELF",
    "x86_64",
    "LD_PRELOAD",
    "libloading",
    ".so.",
];

/// Words by which code reads a file, runs a tool, looks in the cache or reads the clock.
const EFFECT_WORDS: &[&str] = &[
    "fs::",
    "File::",
    "Command::",
    "env::",
    "Instant::",
    "Services",
    "Stage<",
    "Cache<",
    ".exists()",
    ".is_file(",
    ".is_dir()",
    ".is_symlink()",
    ".metadata()",
    ".canonicalize()",
];

/// Each Rust file's path within `src`, and its code without comments.
fn sources() -> Vec<(String, String)> {
    let folder = format!("{REPOSITORY}/src/");
    let files = walkdir::WalkDir::new(&folder).into_iter().map(|file| file.unwrap().into_path());
    let read = |path: std::path::PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        (path.to_str().unwrap().replace(&folder, ""), Vec::from_iter(code).join("\n"))
    };
    files.filter(|path| path.extension().is_some_and(|it| it == "rs")).map(read).collect()
}

fn module_of(path: &str) -> &str {
    path.split(['/', '.']).next().unwrap()
}

/// The top-level modules, in the order in which `lib.rs` declares them.
fn modules() -> Vec<String> {
    let text = std::fs::read_to_string(format!("{REPOSITORY}/src/lib.rs")).unwrap();
    let declared =
        text.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    declared.map(|name| name.trim_end_matches(';').to_owned()).collect()
}

/// What `code` takes from the crate's root, other than its own module and those below it.
fn upward_imports<'a>(code: &'a str, allowed: &[String]) -> Vec<&'a str> {
    let names = code.split("crate::").skip(1);
    let names = names.map(|rest| rest.split([':', ';', ' ', '(', ')', '\n']).next().unwrap());
    names.filter(|name| !allowed.iter().any(|module| module == name)).collect()
}

fn uses(is_checked: impl Fn(&str) -> bool, words: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for (path, code) in sources().iter().filter(|(path, _)| is_checked(module_of(path))) {
        let used = words.iter().filter(|word| code.contains(**word));
        found.extend(used.map(|word| format!("{path} has {word}")));
    }
    found
}

struct Function {
    path: String,
    name: String,
    /// The type whose `impl` it is in, or nothing.
    owner: String,
    text: String,
}

/// Every function that is not in a test. It relies on the indentation that rustfmt gives.
fn functions() -> Vec<Function> {
    let mut all: Vec<Function> = Vec::new();
    // These read a setting once, and it is then a constant of the process.
    let is_constant = |path: &str| matches!(path, "util/guard.rs" | "platform/capability.rs");
    for (path, code) in sources().into_iter().filter(|(path, _)| !is_constant(path)) {
        let (mut owner, mut closing) = (String::new(), None);
        for line in code.lines().take_while(|line| *line != "#[cfg(test)]") {
            let name_after = |word: &str| {
                let rest = line.rsplit_once(word)?.1;
                Some(rest.split(|it: char| !it.is_alphanumeric() && it != '_').next()?.to_owned())
            };
            if line.starts_with("impl") {
                owner = name_after(" for ").or(name_after("> ")).or(name_after("impl ")).unwrap();
            } else if line == "}" && closing.is_none() {
                owner.clear();
            } else if let Some(name) =
                name_after("fn ").filter(|_| closing.is_none() && !line.ends_with(';'))
            {
                closing = Some(format!("{}}}", &line[..line.len() - line.trim_start().len()]));
                all.push(Function {
                    path: path.clone(),
                    name,
                    owner: owner.clone(),
                    text: String::new(),
                });
            }
            if closing.is_some() {
                all.last_mut().unwrap().text.extend([line, "\n"]);
                let is_empty_function = line.contains("fn ") && line.ends_with("{}");
                closing.take_if(|closing| closing == line || is_empty_function);
            }
        }
    }
    all
}

/// The functions that have an effect, or that call one which does.
fn functions_with_effects() -> BTreeSet<String> {
    let all = functions();
    let mut marks = BTreeSet::from_iter(EFFECT_WORDS.iter().map(|word| word.to_string()));
    let mut found = BTreeSet::new();
    loop {
        let before = found.len();
        for Function { path, name, owner, text } in &all {
            let body = text.replacen(&format!("fn {name}"), "", 1);
            let calls_neighbour = all.iter().any(|it| {
                it.path == *path
                    && it.owner.is_empty()
                    && body.contains(&format!(" {}(", it.name))
                    && found.contains(&format!("{path}: {}", it.name))
            });
            let has_effect = calls_neighbour || marks.iter().any(|mark| body.contains(mark));
            if !has_effect || !found.insert(format!("{path}: {name}")) {
                continue;
            }
            if !owner.is_empty() {
                marks.insert(format!("{owner}::{name}("));
            }
            // A name that several functions have does not say which is called.
            if all.iter().filter(|it| it.name == *name).count() == 1 {
                let module =
                    format!("{}::", path.trim_end_matches(".rs").rsplit('/').next().unwrap());
                let before_name = if owner.is_empty() { &[" ", "(", &module][..] } else { &["."] };
                let is_plain_word = !name.contains('_') && !owner.is_empty();
                marks.extend(
                    before_name.iter().filter(|_| !is_plain_word).map(|it| format!("{it}{name}(")),
                );
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

#[test]
fn the_plan_has_no_effects() {
    let found = functions_with_effects();
    assert_eq!(Vec::from_iter(found.iter().filter(|it| it.starts_with("plan/"))), [""; 0]);
    // This one reads a folder only by way of two others.
    assert!(found.contains("resolve/header.rs: leading_includes"));
}

#[test]
fn imports_point_one_way() {
    let modules = modules();
    assert_eq!(modules[..5], ["cli", "evaluator", "report", "run", "prepare"]);
    assert_eq!(modules[5..10], ["facts", "prebuild", "layers", "plan", "translate"]);
    assert_eq!(upward_imports("use crate::run::Run; crate::util::f()", &modules[4..]), ["run"]);
    for (path, code) in sources() {
        let Some(at) = modules.iter().position(|module| module == module_of(&path)) else {
            assert!(["lib.rs", "main.rs"].contains(&path.as_str()), "{path} is not declared");
            continue;
        };
        // The command line is at the top, and may use the public names too.
        if at > 0 {
            assert_eq!(upward_imports(&code, &modules[at..]), [""; 0], "in {path}");
        }
        assert!(!code.contains("super::super::"), "{path} could leave its module unseen");
    }
}

#[test]
fn only_the_platform_knows_linux() {
    assert_eq!(uses(|module| module != "platform", PLATFORM_WORDS), [""; 0]);
    assert!(!uses(|module| module == "platform", PLATFORM_WORDS).is_empty());
}

#[test]
fn the_map_has_every_module() {
    let map = std::fs::read_to_string(format!("{REPOSITORY}/docs/architecture.md")).unwrap();
    for module in modules() {
        assert_has(&map, &format!("| `{module}` |"));
    }
}
