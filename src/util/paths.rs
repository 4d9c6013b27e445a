//! Paths, as they are written in commands and keys.

use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

/// Joins without resolving `..` or links, which only the file system can do rightly.
pub fn absolute(base: &Path, path: impl AsRef<Path>) -> String {
    let joined = base.join(path);
    let parts = joined.components().filter(|part| *part != Component::CurDir);
    parts.collect::<PathBuf>().to_string_lossy().into_owned()
}

/// An absolute path without `..`, which still leads to the same file.
pub fn without_parents(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => {
                if plain.is_symlink() {
                    plain = plain.canonicalize().unwrap_or(plain);
                }
                plain.pop();
            }
            _ => plain.push(part),
        }
    }
    plain
}

/// An absolute path without links or `..`. The end of it need not exist.
pub fn real_path(path: &Path) -> PathBuf {
    for start in path.ancestors() {
        if let (Ok(real), Ok(rest)) = (start.canonicalize(), path.strip_prefix(start)) {
            return without_parents(&real.join(rest));
        }
    }
    path.to_owned()
}

pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

pub fn is_c_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "c")
}
