//! `cosmo-eval init`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::arguments::{Language, Output};
use super::{Exit, editor, ui, write_file};
use crate::resolve::config::FILE_NAME;
use crate::resolve::manifest::MANIFEST_NAME;
use crate::syntax::words::is_name;
use crate::tools::Lifetime;
use crate::util::paths::absolute;
use crate::wire::{Code, Fallible};
use crate::{Evaluator, Options};

/// Each file's path and text, in which `@NAME@` stands for the package's name.
type Files = &'static [(&'static str, &'static str)];

const IN_CPP: Files = &[
    (FILE_NAME, include_str!("template/config.toml")),
    ("providers/twice.cpp", include_str!("template/twice.cpp")),
    ("cases/twice.case.toml", include_str!("template/twice.case.toml")),
];

const IN_COSMO: Files = &[
    (FILE_NAME, include_str!("template/config-for-cosmo.toml")),
    ("macros/twice.cos", include_str!("template/twice.cos")),
    ("cases/twice.case.toml", include_str!("template/twice.case.toml")),
];

/// Written unless the folder is a Cosmo package already.
const PROGRAM: Files = &[
    (MANIFEST_NAME, include_str!("template/cosmo.json")),
    ("src/main.cos", include_str!("template/main.cos")),
];

const IGNORED: &str = "/compile_commands.json\n/.cosmo-eval\n/target\n";

pub fn run(options: &Options, folder: &Path, language: Language, output: Output) -> Fallible<Exit> {
    let start = std::path::absolute(options.working_directory.as_deref().unwrap_or(Path::new(".")));
    let root = PathBuf::from(absolute(
        &start.map_err(|error| Code::InvalidConfig.error(error.to_string()))?,
        folder,
    ));
    let mut files = match language {
        Language::Cpp => IN_CPP.to_vec(),
        Language::Cosmo => IN_COSMO.to_vec(),
    };
    if PROGRAM.iter().all(|(name, _)| !root.join(name).exists()) {
        files.extend(PROGRAM);
    }
    if let Some((name, _)) =
        files.iter().find(|(name, _)| root.join(name).symlink_metadata().is_ok())
    {
        return Code::InvalidConfig
            .fail(format!("{} already exists, so nothing was written", root.join(name).display()));
    }
    let name = &package_name(&root);
    for (file, text) in &files {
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
            &json!({"root": root, "files": Vec::from_iter(files.iter().map(|(name, _)| name))}),
        );
    } else {
        ui::status(format_args!("Wrote a package in {}. There, try:", root.display()));
        ui::status(format_args!(
            "  cosmo-eval run {name}.twice --cosmo 'twice(a * b)'\n  cosmo-eval test\n  cosmo -p . run"
        ));
    }
    Ok(Exit::Success)
}

/// The folder's name, as one that Cosmo code can call a macro by.
fn package_name(root: &Path) -> String {
    let folder = root.file_name().unwrap_or_default().to_string_lossy();
    let name = folder.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let is_taken = ["main", "price"].contains(&name.as_str());
    if is_name(&name) && !is_taken { name } else { format!("my_{name}") }
}
