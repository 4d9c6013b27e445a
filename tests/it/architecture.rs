//! The shape that `docs/architecture.md` describes, checked against the sources.

use std::collections::BTreeMap;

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

/// Words by which code could read a file, run a tool or look in the cache.
const EFFECT_WORDS: &[&str] =
    &["fs::", "File", "Services", "Cache<", "Stage", "Command", "env::", ".exists()", "Instant"];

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

#[test]
fn imports_point_one_way() {
    let modules = modules();
    assert_eq!(modules[..7], ["cli", "evaluator", "report", "run", "prepare", "plan", "resolve"]);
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
fn the_plan_has_no_effects() {
    assert_eq!(uses(|module| module == "plan", EFFECT_WORDS), [""; 0]);
    assert!(!uses(|module| module == "prepare", EFFECT_WORDS).is_empty());
}

#[test]
fn only_the_platform_knows_linux() {
    assert_eq!(uses(|module| module != "platform", PLATFORM_WORDS), [""; 0]);
    assert!(!uses(|module| module == "platform", PLATFORM_WORDS).is_empty());
}

#[test]
fn no_two_types_have_one_name() {
    let mut files_by_name: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (path, code) in sources() {
        for line in code.lines().map(|line| line.trim_start_matches("pub(super) ")) {
            let mut words = line.trim_start_matches("pub ").split([' ', '<', '(', ':']);
            if let (Some("struct" | "enum" | "type" | "trait"), Some(name)) =
                (words.next(), words.next())
            {
                files_by_name.entry(name.to_owned()).or_default().push(path.clone());
            }
        }
    }
    assert!(files_by_name.contains_key("Evaluator"));
    files_by_name.retain(|_, files| files.len() > 1);
    assert_eq!(files_by_name, BTreeMap::new());
}

#[test]
fn the_map_has_every_module() {
    let map = std::fs::read_to_string(format!("{REPOSITORY}/docs/architecture.md")).unwrap();
    for module in modules() {
        assert_has(&map, &format!("| `{module}` |"));
    }
}
