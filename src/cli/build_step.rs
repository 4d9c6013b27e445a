//! `-o` and `--depfile`, which make a command a step of Make or Ninja.

use std::path::{Path, PathBuf};

use super::arguments::BuildStepArguments;
use super::write_file;
use crate::util::paths::{absolute, without_parents};
use crate::wire::{Code, CosmoEvalResult, Fallible, Status};

const PLAIN_MARKS: &str = "/._-+,@!~(){} #$:\\";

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
        let here = std::env::current_dir().map_err(|error| {
            Code::InvalidRequest.error(format!("cannot find the current folder: {error}"))
        })?;
        let target = match directory == here || target.is_absolute() {
            true => target.clone(),
            false => as_the_tool_names(&directory.join(target), &here),
        };
        let files = input.iter().chain(&result.dependencies);
        let files = Vec::from_iter(files.map(|file| as_the_tool_names(file.as_ref(), &here)));
        write_file(&directory.join(depfile), &rules(&target, &files)?)?;
    }
    let target = directory.join(target);
    if std::fs::read(&target).is_ok_and(|old| old == output.as_bytes()) {
        return Ok(());
    }
    write_file(&target, output)
}

/// A build tool names the files that it makes from its own folder, and compares names as text. Any
/// other file keeps its absolute path, unless a depfile cannot carry that.
fn as_the_tool_names(file: &Path, tools_folder: &Path) -> PathBuf {
    let file = without_parents(file);
    if !file.starts_with(tools_folder) && can_carry(&file.to_string_lossy()) {
        return file;
    }
    let mut relative = PathBuf::new();
    for folder in tools_folder.ancestors() {
        match file.strip_prefix(folder) {
            Ok(rest) => {
                relative.extend(rest);
                break;
            }
            Err(_) => relative.push(".."),
        }
    }
    if relative.as_os_str().is_empty() { ".".into() } else { relative }
}

/// Whether Make and Ninja both take each letter of a name, once it is escaped, for itself.
fn can_carry(name: &str) -> bool {
    let is_plain = |letter: char| {
        letter.is_ascii_alphanumeric() || !letter.is_ascii() || PLAIN_MARKS.contains(letter)
    };
    // Make takes `~a` for a home folder, and `a(b)` for a member of an archive.
    name.chars().all(is_plain) && !name.starts_with('~') && !name.ends_with(['\\', ')'])
}

/// Each file is also a target of its own, so that Make goes on when one is deleted.
fn rules(target: &Path, files: &[PathBuf]) -> Fallible<String> {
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
fn escaped(path: &Path) -> Fallible<String> {
    let Some(name) = path.to_str().filter(|name| can_carry(name)) else {
        let error =
            Code::InvalidRequest.error(format!("a depfile has no way to name {}", path.display()));
        return Err(error
            .hint(format!("Make and Ninja agree only on letters, digits and `{PLAIN_MARKS}`"))
            .into());
    };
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
