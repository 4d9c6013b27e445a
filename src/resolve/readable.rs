//! The files and folders that a provider may read.

use std::path::{Path, PathBuf};

use crate::util::overlays::{Overlay, Overlays};
use crate::util::paths::{absolute, real_path};

#[derive(Clone, Debug, Default)]
pub struct Readable {
    /// Each is an input of the result, whether it is read or not.
    pub files: Vec<PathBuf>,
    /// Real paths. What is below them is an input once it is used.
    pub folders: Vec<PathBuf>,
    /// Where the paths of `input.read` and `input.list` start: the calling package.
    pub base: PathBuf,
}

impl Readable {
    pub(super) fn add(
        &mut self,
        base: &Path,
        name: &str,
        overlays: &Overlays,
    ) -> Result<(), String> {
        let path = PathBuf::from(absolute(base, name));
        if overlays.is_file(&path) {
            self.files.push(path);
        } else if overlays.is_folder(&path) {
            self.folders.push(real_path(&path));
        } else {
            return Err(match path.metadata() {
                Ok(_) => format!("{} is neither a regular file nor a folder", path.display()),
                Err(error) => format!("cannot read {}: {error}", path.display()),
            });
        }
        Ok(())
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().chain(&self.folders).map(PathBuf::as_path)
    }

    /// A link that leads out of a folder is not part of it.
    pub fn has(&self, path: &Path) -> bool {
        let real = real_path(path);
        self.folders.iter().any(|folder| real.starts_with(folder))
            || self.files.iter().any(|file| real_path(file) == real)
    }

    /// The unsaved texts that stand for some of it.
    pub fn unsaved<'a>(&self, overlays: &'a Overlays) -> Vec<&'a Overlay> {
        overlays.iter().filter(|overlay| self.has(&overlay.real_path)).collect()
    }
}
