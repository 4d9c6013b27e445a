//! `cosmo-eval init`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::arguments::Output;
use super::{Exit, editor, ui, write_file};
use crate::resolve::config::FILE_NAME;
use crate::tools::Lifetime;
use crate::util::paths::absolute;
use crate::wire::{Code, Fallible};
use crate::{Evaluator, Options};

const FILES: &[(&str, &str)] = &[
    (FILE_NAME, include_str!("template/config.toml")),
    ("providers/twice.cpp", include_str!("template/twice.cpp")),
    ("cases/twice.case.toml", include_str!("template/twice.case.toml")),
];

const IGNORED: &str = "/compile_commands.json\n/.cosmo-eval\n";

pub fn run(options: &Options, folder: &Path, output: Output) -> Fallible<Exit> {
    let start = std::path::absolute(options.working_directory.as_deref().unwrap_or(Path::new(".")));
    let root = PathBuf::from(absolute(
        &start.map_err(|error| Code::InvalidConfig.error(error.to_string()))?,
        folder,
    ));
    if let Some((name, _)) =
        FILES.iter().find(|(name, _)| root.join(name).symlink_metadata().is_ok())
    {
        return Code::InvalidConfig
            .fail(format!("{} already exists, so nothing was written", root.join(name).display()));
    }
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let name = name.replace(|letter: char| !letter.is_alphanumeric(), "_");
    let name = if name.is_empty() { "package" } else { &name };
    for (file, text) in FILES {
        write_file(&root.join(file), &text.replace("@NAME@", name))?;
    }
    if !root.join(".gitignore").exists() {
        write_file(&root.join(".gitignore"), IGNORED)?;
    }
    let options =
        Options { working_directory: Some(root.clone()), config_path: None, ..options.clone() };
    editor::write(&Evaluator::open(&options, Lifetime::OneRequest)?)?;
    if output.json {
        ui::json(
            &json!({"root": root, "files": Vec::from_iter(FILES.iter().map(|(name, _)| name))}),
        );
    } else {
        ui::status(format_args!("Wrote a package in {}. There, try:", root.display()));
        ui::status(format_args!(
            "  cosmo-eval run {name}.twice --cosmo 'twice(a * b)'\n  cosmo-eval test"
        ));
    }
    Ok(Exit::Success)
}
