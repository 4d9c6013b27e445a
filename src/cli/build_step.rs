//! `-o` and `--depfile`, which make a command a step of Make or Ninja.

use std::path::Path;

use super::arguments::BuildStepArguments;
use super::write_file;
use crate::util::paths::absolute;
use crate::wire::{Code, CosmoEvalResult, Fallible, Status};

/// Writes nothing unless the request succeeded. `input` is the file that the command itself read.
pub fn finish(
    step: &BuildStepArguments,
    directory: &Path,
    input: Option<&Path>,
    result: &CosmoEvalResult,
    output: &str,
) -> Fallible<()> {
    let Some(target) = step.output_file.as_ref().filter(|_| result.status == Status::Succeeded)
    else {
        return Ok(());
    };
    if let Some(depfile) = &step.depfile {
        let input = input.filter(|file| *file != Path::new("-")).map(|it| absolute(directory, it));
        let files = Vec::from_iter(input.iter().chain(&result.dependencies));
        write_file(&directory.join(depfile), &rules(&target.to_string_lossy(), &files)?)?;
    }
    let target = directory.join(target);
    if std::fs::read(&target).is_ok_and(|old| old == output.as_bytes()) {
        return Ok(());
    }
    write_file(&target, output)
}

/// Each file is also a target of its own, so that Make goes on when one is deleted.
fn rules(target: &str, files: &[&String]) -> Fallible<String> {
    let mut rule = format!("{}:", escaped(target)?);
    let mut own_rules = String::new();
    for file in files {
        let file = escaped(file)?;
        rule += &format!(" \\\n  {file}");
        own_rules += &format!("{file}:\n");
    }
    Ok(format!("{rule}\n{own_rules}"))
}

/// A name as both Make and Ninja read it.
fn escaped(name: &str) -> Fallible<String> {
    if name.contains(char::is_control) || name.contains([';', '|']) || name.ends_with('\\') {
        return Code::InvalidRequest.fail(format!("a depfile has no way to name {name:?}"));
    }
    let mut text = String::new();
    for letter in name.chars() {
        match letter {
            ' ' => {
                // Backslashes are special only before a space.
                let backslashes = text.len() - text.trim_end_matches('\\').len();
                text += &"\\".repeat(backslashes + 1);
            }
            '#' | ':' => text.push('\\'),
            '$' => text.push('$'),
            _ => {}
        }
        text.push(letter);
    }
    Ok(text)
}
