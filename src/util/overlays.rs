//! Unsaved texts, each of which stands for a file wherever that is read.
//!
//! A file is the same however it is reached, so a path is compared by what it leads to.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::paths::{absolute, real_path};
use super::text::{read_text, without_bom};

#[derive(Clone, Debug, Default)]
pub struct Overlays(Arc<Index>);

#[derive(Debug, Default)]
struct Index {
    by_real_path: BTreeMap<PathBuf, Overlay>,
    /// The real path of each saved version, by its device and inode.
    by_file: HashMap<(u64, u64), PathBuf>,
    /// Their names, and those of the folders of any that has never been saved.
    names: HashSet<OsString>,
}

#[derive(Debug)]
pub struct Overlay {
    /// As the request spells it, made absolute.
    pub path: PathBuf,
    pub real_path: PathBuf,
    pub text: String,
    /// The one that the file will have once it is saved.
    pub digest: String,
    /// The paths by which Clang is shown it. Clang compares paths as text, so one is added whenever
    /// it turns out to reach the file in another way.
    pub spellings: Mutex<BTreeSet<PathBuf>>,
}

impl Overlays {
    /// A text that its file already has is left out. The error has the path at fault, and why.
    pub fn new<'a>(
        texts: &'a BTreeMap<String, String>,
        base: &Path,
    ) -> Result<Self, (&'a str, String)> {
        let mut index = Index::default();
        let mut names = BTreeMap::new();
        for (name, text) in texts {
            let path = PathBuf::from(absolute(base, name));
            if name.contains('\0') || path.metadata().is_ok_and(|found| !found.is_file()) {
                return Err((name, "it is not the path of a regular file".to_owned()));
            }
            let real_path = real_path(&path);
            if let Some(other) = names.insert(real_path.clone(), name) {
                if texts[other] != *text {
                    return Err((name, format!("{other:?} is the same file, with another text")));
                }
                continue;
            }
            if read_text(&path).is_ok_and(|saved| saved == without_bom(text)) {
                continue;
            }
            match identity(&path) {
                Some(file) => {
                    index.by_file.insert(file, real_path.clone());
                    index.names.extend(real_path.file_name().map(OsString::from));
                }
                None => index.names.extend(real_path.iter().map(OsString::from)),
            }
            index.by_real_path.insert(
                real_path.clone(),
                Overlay {
                    digest: blake3::hash(text.as_bytes()).to_hex().to_string(),
                    spellings: Mutex::new(BTreeSet::from([path.clone(), real_path.clone()])),
                    text: text.clone(),
                    path,
                    real_path,
                },
            );
        }
        Ok(Self(Arc::new(index)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.by_real_path.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Overlay> {
        self.0.by_real_path.values()
    }

    pub fn get(&self, path: &Path) -> Option<&Overlay> {
        if self.is_empty() {
            return None;
        }
        let Index { by_real_path, by_file, names } = &*self.0;
        match identity(path) {
            Some(file) if by_file.contains_key(&file) => by_real_path.get(&by_file[&file]),
            // It may have been saved since the request came.
            _ if path.is_symlink() || names.contains(path.file_name()?) => {
                by_real_path.get(&real_path(path))
            }
            _ => None,
        }
    }

    /// Those that are at `path`, or below it, each with the rest of its path.
    pub fn within(&self, path: &Path) -> Vec<(&Overlay, &Path)> {
        if self.is_empty() {
            return Vec::new();
        }
        let start = real_path(path);
        let later = self.0.by_real_path.range(start.clone()..).map(|(_, overlay)| overlay);
        later.map_while(|it| Some((it, it.real_path.strip_prefix(&start).ok()?))).collect()
    }

    /// [`within`](Self::within), for a path that is not on disk. It is quick where there are none.
    pub fn creating(&self, missing: &Path) -> Vec<(&Overlay, &Path)> {
        let name = missing.file_name().unwrap_or_default();
        if self.0.names.contains(name) { self.within(missing) } else { Vec::new() }
    }

    pub fn is_file(&self, path: &Path) -> bool {
        path.is_file() || self.get(path).is_some()
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        path.is_dir() || self.creating(path).iter().any(|(_, rest)| rest.file_name().is_some())
    }

    /// The unsaved text, or else the file's, without any byte-order mark.
    pub fn read_text(&self, path: &Path) -> Result<String, String> {
        match self.get(path) {
            Some(overlay) => Ok(without_bom(&overlay.text).to_owned()),
            None => read_text(path),
        }
    }

    /// Shows Clang a file only if it asks, so that typing there leaves its command line as it is.
    pub fn withhold(&self, path: &Path) {
        if let Some(overlay) = self.get(path) {
            overlay.spellings.lock().clear();
        }
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}
