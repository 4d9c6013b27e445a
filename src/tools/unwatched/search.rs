//! Looks, after a run of Clang, wherever it may have looked.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::Doubt;
use super::text::Lookups;
use crate::platform::{FileClock, Observation, Seen, Stamp};
use crate::util::overlays::{Overlay, Overlays};

pub struct Search<'a> {
    overlays: &'a Overlays,
    /// When Clang was started. What has changed since may not be what it saw.
    start: FileClock,
    folders: Vec<PathBuf>,
    /// Those of files whose `#include` has a macro, and so may have any of the names.
    open_folders: BTreeSet<PathBuf>,
    includers: BTreeSet<PathBuf>,
    /// Each name by which a file may have been found in a search.
    names: BTreeSet<PathBuf>,
    seen: BTreeMap<PathBuf, Seen>,
    /// Whether each path that has been examined is there, and was as it is at the start.
    steadiness: HashMap<PathBuf, Option<bool>>,
}

/// The options that name a folder of headers, or a part of one.
const SEARCHED: &[&str] = &[
    "-iprefix",
    "-iwithprefixbefore",
    "-iwithprefix",
    "-I",
    "-iquote",
    "-isystem",
    "-idirafter",
    "-c-isystem",
    "-cxx-isystem",
    "-internal-isystem",
    "-internal-externc-isystem",
];

/// How the options start that make Clang look elsewhere too.
const UNFOLLOWED: &[&str] = &[
    "-F",
    "-I-",
    "-iframework",
    "-iwithsysroot",
    "-isystem-after",
    "-include-pch",
    "-ivfsoverlay",
    "-vfsoverlay",
    "--vfsoverlay",
];

/// Fails if the options lead to other places as well. `is_ours` tells the files of the cache.
pub(super) fn search_folders(
    options: &[String],
    is_ours: &dyn Fn(&Path) -> bool,
) -> Result<Vec<String>, Doubt> {
    let mut folders = Vec::new();
    let mut prefix = "";
    let mut rest = options.iter().peekable();
    while let Some(option) = rest.next() {
        let is_our_overlay =
            option == "-ivfsoverlay" && rest.peek().is_some_and(|file| is_ours(file.as_ref()));
        if UNFOLLOWED.iter().any(|start| option.starts_with(start)) && !is_our_overlay {
            return Err(Doubt::SearchOption);
        }
        let found = SEARCHED.iter().find_map(|name| Some((*name, option.strip_prefix(name)?)));
        match found {
            Some((name, joined)) => {
                let value = if joined.is_empty() {
                    rest.next().ok_or(Doubt::SearchOption)?
                } else {
                    joined
                };
                match name {
                    "-iprefix" => prefix = value,
                    "-iwithprefixbefore" | "-iwithprefix" => {
                        folders.push(format!("{prefix}{value}"))
                    }
                    _ => folders.push(value.to_owned()),
                }
            }
            // A forced header is first looked for in the working folder.
            None if ["-include", "-imacros"].contains(&option.as_str()) => {
                folders.extend(rest.next_if(|name| !name.starts_with('/')).map(|_| ".".to_owned()));
            }
            None => {}
        }
    }
    let starts_at_sysroot =
        |folder: &String| folder.starts_with('=') || folder.starts_with("$SYSROOT");
    if folders.iter().any(starts_at_sysroot) { Err(Doubt::SearchOption) } else { Ok(folders) }
}

impl<'a> Search<'a> {
    pub fn new(overlays: &'a Overlays, start: FileClock) -> Self {
        Self {
            overlays,
            start,
            folders: Vec::new(),
            open_folders: BTreeSet::new(),
            includers: BTreeSet::new(),
            names: BTreeSet::new(),
            seen: BTreeMap::new(),
            steadiness: HashMap::new(),
        }
    }

    pub fn set_folders(&mut self, folders: Vec<PathBuf>) {
        self.folders = folders;
    }

    /// For MSVC, a name in quotes is also looked for beside each file that led to its `#include`.
    pub fn also_search<'f>(&mut self, folders: impl Iterator<Item = &'f Path>) {
        self.includers = folders.map(Path::to_owned).collect();
    }

    /// An unsaved file that Clang has not read as source.
    pub fn unread_overlay(&self) -> Option<&Path> {
        let was_read = |overlay: &Overlay| {
            self.seen
                .keys()
                .any(|path| self.overlays.get(path).is_some_and(|it| std::ptr::eq(it, overlay)))
        };
        // A provider's own text has no spellings, since Clang is handed that directly.
        let is_unread =
            |overlay: &&Overlay| !was_read(overlay) && !overlay.spellings.lock().is_empty();
        self.overlays.iter().find(is_unread).map(|overlay| &*overlay.path)
    }

    /// Returns the file's text, if it can still be read.
    pub fn note_read(&mut self, file: &Path) -> Option<String> {
        let names = self.folders.iter().filter_map(|folder| file.strip_prefix(folder).ok());
        self.names.extend(names.map(Path::to_owned));
        if let Some(overlay) = self.overlays.get(file) {
            self.seen.insert(file.to_owned(), Seen::Unsaved);
            return Some(overlay.text.clone());
        }
        self.note_file(file);
        std::fs::read(file).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Takes the looks that a text in the folder `beside` calls for.
    pub fn follow(&mut self, lookups: &Lookups, beside: &Path) {
        let near = Vec::from_iter(self.includers.iter().cloned().chain([beside.to_owned()]));
        if lookups.has_computed_include {
            self.open_folders.extend(near.iter().cloned());
        }
        for name in &lookups.quoted {
            for folder in &near {
                self.look(folder, name.as_ref());
            }
        }
        for (name, is_quoted) in &lookups.asked_about {
            let near = if *is_quoted { &near[..] } else { &[] };
            for folder in [near, &self.folders].concat() {
                // The answer lasts only as long as the file does.
                if self.look(&folder, name.as_ref()) {
                    self.note_file(&folder.join(name));
                }
            }
        }
    }

    /// Looks for each name in each folder. Fails if one is a header map, which can lead anywhere.
    pub(super) fn look_for_shadows(&mut self) -> Result<(), Doubt> {
        let folders = [self.folders.clone(), Vec::from_iter(self.open_folders.clone())].concat();
        for name in std::mem::take(&mut self.names) {
            for folder in &folders {
                self.look(folder, &name);
            }
        }
        if folders.iter().any(|folder| folder.is_file()) {
            Err(Doubt::SearchOption)
        } else {
            Ok(())
        }
    }

    pub fn into_observations(self) -> Vec<Observation> {
        self.seen.into_iter().map(|(path, seen)| Observation { path, seen }).collect()
    }

    /// Says whether it is on disk. If not, the first missing step towards it is noted.
    fn look(&mut self, folder: &Path, name: &Path) -> bool {
        let mut path = folder.to_owned();
        for step in name.components() {
            path.push(step);
            match self.steadiness(&path) {
                Some(true) => continue,
                Some(false) => _ = self.seen.insert(path, Seen::Unsure),
                None if self.overlays.creating(&path).is_empty() => {
                    self.seen.entry(path).or_insert(Seen::Missing);
                }
                None => continue,
            }
            return false;
        }
        if path.is_dir() {
            // Clang passes over a folder, but would take a file that replaced it.
            self.seen.entry(path).or_insert(Seen::Folder);
            return false;
        }
        path.exists()
    }

    pub fn note_file(&mut self, file: &Path) {
        let is_steady = file.ancestors().all(|path| self.steadiness(path) == Some(true));
        let seen = match Stamp::at(file) {
            Some(_) if file.is_dir() => Seen::Folder,
            Some(stamp) if is_steady && self.start.has_passed(stamp.changed) => Seen::File(stamp),
            _ => Seen::Unsure,
        };
        self.seen.entry(file.to_owned()).or_insert(seen);
    }

    /// `None` if nothing is there. A folder counts as steady while only its names change.
    fn steadiness(&mut self, path: &Path) -> Option<bool> {
        if let Some(known) = self.steadiness.get(path) {
            return *known;
        }
        let found = path.symlink_metadata().ok().filter(|it| !it.is_symlink() || path.exists());
        let is_steady = found.map(|found| {
            let Stamp { modified, changed, .. } = Stamp::of(&found);
            self.start.has_passed(changed) || (found.is_dir() && modified == changed)
        });
        self.steadiness.insert(path.to_owned(), is_steady);
        is_steady
    }
}
