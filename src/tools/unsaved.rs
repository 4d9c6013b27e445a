//! Shows tools a request's unsaved files, as copies in the cache that go by the real files' names.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Services;
use crate::platform::{Command, Observation, Seen, WatchLog};
use crate::store::{Bucket, Key, Lease};
use crate::util::overlays::{Overlay, Overlays};
use crate::wire::Fallible;

/// The description that `-ivfsoverlay` takes.
const MAPPING: &str = "overlay.yaml";

/// The folder that has each copy at its file's real path.
const TREE: &str = "files";

pub struct Copies<'a> {
    /// Each has the paths that it goes by.
    shown: Vec<(&'a Overlay, Vec<PathBuf>)>,
    /// Absent if nothing is shown.
    entry: Option<Lease<()>>,
}

impl<'a> Copies<'a> {
    /// Those that Clang is known to need. One that cannot be watched is shown them all.
    pub fn for_clang(services: Services<'a>, is_watched: bool) -> Fallible<Self> {
        let mut shown = Vec::new();
        for overlay in services.job.overlays.iter() {
            let mut spellings = overlay.spellings.lock().clone();
            if !is_watched {
                spellings.extend([overlay.path.clone(), overlay.real_path.clone()]);
            }
            if !spellings.is_empty() {
                shown.push((overlay, Vec::from_iter(spellings)));
            }
        }
        Self::new(services, shown)
    }

    pub fn of(services: Services<'a>, overlays: &[&'a Overlay]) -> Fallible<Self> {
        Self::new(services, overlays.iter().map(|it| (*it, vec![it.real_path.clone()])).collect())
    }

    pub fn clang_options(&self) -> Vec<String> {
        self.entry
            .iter()
            .flat_map(|entry| ["-ivfsoverlay".to_owned(), entry.path(MAPPING)])
            .collect()
    }

    /// Has a watched tool read the copies even where it goes around [`clang_options`](Self::clang_options).
    pub fn redirect(&self, command: &mut Command<'_>) {
        if let Some(entry) = &self.entry {
            WatchLog::redirect(command, &entry.path(TREE));
        }
    }

    /// Each overlay, and where its copy is.
    pub fn each(&self) -> impl Iterator<Item = (&'a Overlay, PathBuf)> {
        let copy = |overlay| Some(self.entry.as_ref()?.folder.join(copy_name(overlay)));
        self.shown.iter().filter_map(move |(overlay, _)| Some((*overlay, copy(overlay)?)))
    }

    /// Where a copy was read, a look at the unsaved file takes the place of any look at the disk.
    pub fn translate(&self, observations: &mut Vec<Observation>) {
        let looked = HashSet::<_>::from_iter(observations.iter().map(|look| &look.path));
        let read = self.each().zip(&self.shown).filter(|((_, copy), _)| looked.contains(copy));
        let unsaved = BTreeSet::from_iter(read.flat_map(|(_, (_, spellings))| spellings));
        observations.retain(|look| !unsaved.contains(&look.path));
        observations.extend(
            unsaved.into_iter().map(|path| Observation { path: path.clone(), seen: Seen::Unsaved }),
        );
    }

    /// Whether Clang looked on disk for an unsaved file, by a path that it was not shown. It will be
    /// from now on.
    pub fn were_missed(&self, overlays: &Overlays, observations: &[Observation]) -> bool {
        let shown = HashSet::<_>::from_iter(self.shown.iter().flat_map(|(_, spellings)| spellings));
        let mut were_missed = false;
        for Observation { path, seen } in observations {
            let reached = match seen {
                Seen::File(_) | Seen::Unsure => {
                    Vec::from_iter(overlays.get(path).map(|it| (it, Path::new(""))))
                }
                Seen::Missing => overlays.creating(path),
                _ => continue,
            };
            for (overlay, rest) in reached {
                let spelling = PathBuf::from_iter(path.components().chain(rest.components()));
                were_missed |= !shown.contains(&spelling);
                overlay.spellings.lock().insert(spelling);
            }
        }
        were_missed
    }

    fn new(services: Services<'a>, shown: Vec<(&'a Overlay, Vec<PathBuf>)>) -> Fallible<Self> {
        if shown.is_empty() {
            return Ok(Self { shown, entry: None });
        }
        let mut key = Key::new(Bucket::Headers, "the unsaved files");
        for (overlay, spellings) in &shown {
            key = key
                .with("file", overlay.real_path.display())
                .with("text", &overlay.digest)
                .with_each("path", spellings.iter().map(|it| it.display()));
        }
        let entry = services.cache.get_own(&key, |stage| {
            let mut roots = Vec::new();
            for (overlay, spellings) in &shown {
                let copy = stage.write(&copy_name(overlay), &overlay.text)?;
                for name in spellings.iter().map(|path| path.to_string_lossy()) {
                    roots.push(json!({"type": "file", "name": name, "external-contents": copy}));
                }
            }
            // Clang 14 takes the settings only if they come before the roots.
            let roots = json!(roots);
            stage
                .write(
                    MAPPING,
                    format!(r#"{{"version": 0, "use-external-names": false, "roots": {roots}}}"#),
                )
                .map(drop)
        })?;
        Ok(Self { shown, entry: Some(entry) })
    }
}

fn copy_name(overlay: &Overlay) -> String {
    format!("{TREE}{}", overlay.real_path.display())
}
