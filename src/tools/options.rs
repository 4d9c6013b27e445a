//! Which of Clang's options take a value, and which of those values are paths.

use std::path::Path;

use crate::util::paths::absolute;

/// Options whose value is a path, joined to them or in the next argument. Longer names come first.
const TAKE_A_PATH: &[&str] = &[
    "--config=",
    "--config",
    "--embed-dir=",
    "--gcc-install-dir=",
    "--gcc-toolchain=",
    "--imacros=",
    "--imacros",
    "--include-directory-after=",
    "--include-directory-after",
    "--include-directory=",
    "--include-directory",
    "--include-prefix=",
    "--sysroot=",
    "--sysroot",
    "-F",
    "-I",
    "-cxx-isystem",
    "-frandomize-layout-seed-file=",
    "-fsanitize-ignorelist=",
    "-idirafter",
    "-iframework",
    "-imacros",
    "-internal-externc-isystem",
    "-internal-isystem",
    "-iprefix",
    "-iquote",
    "-isysroot",
    "-isystem-after",
    "-isystem",
    "-ivfsoverlay",
    "-resource-dir=",
    "-resource-dir",
    "-stdlib++-isystem",
];

/// Options whose value is the next argument, and no path.
const TAKE_A_WORD: &[&str] =
    &["-D", "-U", "--param", "-arch", "-mllvm", "-iwithprefix", "-iwithprefixbefore"];

pub fn takes_next_argument(option: &str) -> bool {
    TAKE_A_WORD.contains(&option) || TAKE_A_PATH.contains(&option)
}

/// Splits an `@file` as Clang does, which is not as a shell does: a backslash escapes the next
/// character within either kind of quotes too, and there are no comments. `None` for an open quote.
pub fn split_file(text: &str) -> Option<Vec<String>> {
    let mut words = vec![String::new()];
    let mut quote = None;
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        let word = words.last_mut()?;
        match letter {
            '\\' => word.push(letters.next().unwrap_or(letter)),
            _ if quote == Some(letter) => quote = None,
            _ if quote.is_some() => word.push(letter),
            '"' | '\'' => quote = Some(letter),
            ' ' | '\t' | '\r' | '\n' => words.push(String::new()),
            _ => word.push(letter),
        }
    }
    // A backslash before a line break, between options, leaves only that break.
    words.retain(|word| !word.is_empty() && word != "\n");
    quote.is_none().then_some(words)
}

/// Makes the paths in a command line absolute, so that it means the same from any folder.
pub fn with_absolute_paths(arguments: &[String], base: &Path) -> Vec<String> {
    let mut fixed = Vec::new();
    let mut previous = "";
    for argument in arguments {
        fixed.push(match path_in(previous, argument) {
            Some((option, path)) if !is_found_elsewhere(option, path, base) => {
                let prefix = &argument[..argument.len() - path.len()];
                // A prefix is joined to other names as text, so its last slash matters.
                let slash = if option.contains("prefix") && path.ends_with('/') { "/" } else { "" };
                format!("{prefix}{}{slash}", absolute(base, path))
            }
            _ => argument.clone(),
        });
        previous = argument;
    }
    fixed
}

/// The path that `argument` is or ends with, and the option that it belongs to.
fn path_in<'a>(previous: &'a str, argument: &'a str) -> Option<(&'a str, &'a str)> {
    if TAKE_A_PATH.contains(&previous) {
        return Some((previous, argument));
    }
    if TAKE_A_WORD.contains(&previous) {
        return None;
    }
    let option = TAKE_A_PATH.iter().find(|option| argument.starts_with(**option))?;
    Some((*option, &argument[option.len()..])).filter(|(_, path)| !path.is_empty())
}

/// `=` starts at the sysroot, and a bare config name is looked for in Clang's own folders.
fn is_found_elsewhere(option: &str, path: &str, base: &Path) -> bool {
    let is_bare_config = option.starts_with("--config") && !path.contains('/');
    path.starts_with('=') || (is_bare_config && !base.join(path).exists())
}
