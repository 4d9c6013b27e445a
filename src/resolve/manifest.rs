//! `cosmo.json`, as far as it concerns macros. Every other field is Cosmo's own.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::wire::{Code, Diagnostic, Span};

pub const MANIFEST_NAME: &str = "cosmo.json";

/// Where Cosmo keeps what it downloads and builds, at or above a package.
const COSMO_FOLDER: &str = "target/cosmo";

#[derive(Debug, Default, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Manifest {
    pub name: String,
    target: Option<String>,
    /// The folder of the package's modules.
    root: Option<String>,
    /// Folders, from the package's.
    pub(super) dependencies: Vec<String>,
    #[serde(skip)]
    pub file: PathBuf,
    #[serde(skip)]
    pub(super) text: String,
}

impl Manifest {
    pub(super) fn parse(file: PathBuf, text: String) -> Result<Self, Diagnostic> {
        match serde_json::from_str(&text) {
            Ok(manifest) => Ok(Self { file, text, ..manifest }),
            Err(error) => {
                let (line, column) = (error.line() as u32, error.column() as u32);
                let span = Span::new(file.display().to_string(), line, column.max(1));
                Err(Code::InvalidConfig.error(format!("{MANIFEST_NAME}: {error}")).at(Some(span)))
            }
        }
    }

    pub fn targets_cosmo0(&self) -> bool {
        self.target.as_deref() == Some("cosmo0")
    }

    pub fn source_folder(&self) -> PathBuf {
        self.file.with_file_name(self.root.as_deref().unwrap_or("src"))
    }

    /// Where the file first has this text as a string.
    pub(super) fn span_of(&self, value: &str) -> Span {
        let offset = self.text.find(&format!("\"{value}\"")).unwrap_or(0);
        Span::of_offset(self.file.display().to_string(), &self.text, offset)
    }
}

/// The support library that Cosmo has staged under this id, for a package in `root`.
pub fn staged_library(root: &Path, id: &str) -> Option<PathBuf> {
    let file = format!("support-libraries/release/{id}/libcosmo_{}.a", id.replace('-', "_"));
    root.ancestors().map(|at| at.join(COSMO_FOLDER).join(&file)).find(|path| path.is_file())
}

/// The folders in which Cosmo may have installed LLVM for a package in `root`, nearest first.
pub fn llvm_folders(root: &Path) -> Vec<PathBuf> {
    root.ancestors().map(|at| at.join(COSMO_FOLDER).join("llvm")).collect()
}
