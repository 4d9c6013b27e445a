//! What an entry read and what it looked for in vain, and the check that both still hold.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::cause::{InputChange, RebuildCause};
use super::digests::Digests;
use super::path::StoredPath;
use crate::platform::{Observation, Seen, Stamp};
use crate::util::overlays::Overlays;
use crate::util::text::digest;

/// How long a running evaluator goes without looking at the compiler and its system headers.
pub const SYSTEM_RECHECK: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inputs {
    project: Vec<Input>,
    system: Vec<Input>,
    /// For a build that left out the project's include folders: what it would have looked for there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    searched: Vec<StoredPath>,
    /// What each look saw, so that the several runs of one build must agree.
    #[serde(skip)]
    recorded: HashMap<(OsString, bool), Seen>,
    #[serde(skip)]
    system_checked: Option<Instant>,
    /// Stamps were renewed, so rewriting the manifest would spare the next process some hashing.
    #[serde(skip)]
    pub renewed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Input {
    File(StoredPath, String, Option<Stamp>),
    Folder(StoredPath),
    Listing(StoredPath, String),
    Forbidden(StoredPath),
    /// Paths missing under one folder. While the folder keeps its stamp, none can have appeared.
    Missing(StoredPath, Vec<StoredPath>, Option<Stamp>),
    /// Paths with equal content, and which of them are one file, as `#pragma once` asks.
    Twins(Vec<StoredPath>, Vec<usize>),
}

impl Inputs {
    /// Adds what a build saw. Fails, naming the path, if anything has changed since it looked.
    pub fn record(
        &mut self,
        observations: &[Observation],
        is_system: &dyn Fn(&Path) -> bool,
        digests: &Digests,
        overlays: &Overlays,
    ) -> Result<(), PathBuf> {
        let mut missing: BTreeMap<(bool, &Path), BTreeSet<PathBuf>> = BTreeMap::new();
        let mut folders = BTreeMap::new();
        for Observation { path, seen } in observations {
            let changed = || path.clone();
            match self.recorded.insert((path.clone().into(), *seen == Seen::Listing), *seen) {
                Some(earlier) if earlier == *seen => continue,
                Some(_) => return Err(changed()),
                None => {}
            }
            let input = match seen {
                Seen::File(stamp) => match digests.of(path) {
                    Ok((digest, Some(now))) if now == *stamp => {
                        Input::File(path.into(), digest, Some(now))
                    }
                    _ => return Err(changed()),
                },
                Seen::Unsaved => {
                    let overlay = overlays.get(path).ok_or_else(changed)?;
                    Input::File(path.into(), overlay.digest.clone(), None)
                }
                Seen::Folder if path.parent().is_none() => continue,
                Seen::Folder => Input::Folder(path.into()),
                Seen::Forbidden => Input::Forbidden(path.into()),
                Seen::Listing => Input::Listing(path.into(), listing(path).map_err(|_| changed())?),
                Seen::Missing => {
                    let mut above = path.ancestors().skip(1);
                    let folder =
                        above.find(|at| *folders.entry(*at).or_insert_with(|| at.is_dir()));
                    let folder = folder.ok_or_else(changed)?;
                    let name = path.strip_prefix(folder).map_err(|_| changed())?;
                    missing.entry((is_system(path), folder)).or_default().insert(name.to_owned());
                    continue;
                }
                Seen::Unsure => return Err(changed()),
            };
            self.add(input, is_system(path));
        }
        for ((system, folder), names) in missing {
            let names = Vec::from_iter(names.iter().map(StoredPath::from));
            let stamp = confirm_missing(folder, &names)?;
            self.add(Input::Missing(StoredPath::from(&folder), names, stamp), system);
        }
        Ok(())
    }

    pub fn add_searched(&mut self, names: BTreeSet<&Path>) {
        let all = BTreeSet::from_iter(names.into_iter().chain(self.searched()));
        self.searched = all.iter().map(StoredPath::from).collect();
    }

    pub fn searched(&self) -> impl Iterator<Item = &Path> {
        self.searched.iter().map(|name| &**name)
    }

    pub fn search_digest(&self) -> String {
        digest(self.searched().map(|name| name.as_os_str().as_encoded_bytes()))
    }

    /// Adds what only the whole list can show, and frees what only recording needs.
    pub fn finished(mut self) -> Self {
        self.recorded = HashMap::new();
        self.project.retain(|input| !matches!(input, Input::Twins(..)));
        let mut by_digest: BTreeMap<&str, BTreeMap<&Path, _>> = BTreeMap::new();
        for input in &self.project {
            // An unsaved text has no stamp, and is no other file's twin.
            if let Input::File(path, digest, stamp @ Some(_)) = input {
                by_digest.entry(digest).or_default().insert(path, *stamp);
            }
        }
        let twins = by_digest.into_values().filter(|files| files.len() > 1).map(|files| {
            Input::Twins(
                files.keys().map(StoredPath::from).collect(),
                identities(files.into_values()),
            )
        });
        let twins: Vec<_> = twins.collect();
        self.project.extend(twins);
        self
    }

    /// Adds another entry's inputs.
    pub fn inherit(&mut self, other: &Inputs, digests: &Digests) {
        for input in other.project.iter().chain(&other.system) {
            if let Input::File(_, digest, Some(stamp)) = input {
                digests.learn(*stamp, digest);
            }
        }
        self.project.extend_from_slice(&other.project);
        self.system.extend_from_slice(&other.system);
    }

    /// Leaves only what is true on any machine. The next check reads each file.
    pub(super) fn forget_stamps(&mut self) {
        for input in self.project.iter_mut().chain(&mut self.system) {
            if let Input::File(_, _, stamp) | Input::Missing(_, _, stamp) = input {
                *stamp = None;
            }
        }
    }

    /// Fails with what changed.
    pub fn check(&mut self, digests: &Digests, overlays: &Overlays) -> Result<(), RebuildCause> {
        let start = Instant::now();
        let system_is_due = !overlays.is_empty()
            || self.system_checked.is_none_or(|at| start - at >= SYSTEM_RECHECK);
        let system = if system_is_due { &mut self.system[..] } else { &mut [] };
        for input in self.project.iter_mut().chain(system) {
            if !input.is_vouched_for(overlays)? {
                self.renewed |= input.check(digests)?;
            }
        }
        if system_is_due && overlays.is_empty() {
            self.system_checked = Some(start);
        }
        Ok(())
    }

    pub fn project_files(&self) -> impl Iterator<Item = &Path> {
        self.project.iter().filter_map(Input::file).map(|(path, _)| path)
    }

    /// The project's paths that were looked for in vain.
    pub fn absent_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for input in &self.project {
            if let Input::Missing(folder, names, _) = input {
                paths.extend(names.iter().map(|name| folder.join(&**name)));
            }
        }
        paths
    }

    /// Every file that was read, with its digest.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.project.iter().chain(&self.system).filter_map(Input::file)
    }

    /// A digest of what was read. No stamp enters it, and neither does the order of reading.
    pub fn content_digest(&self) -> String {
        let all = self.project.iter().chain(&self.system);
        let contents: BTreeSet<_> = all.filter_map(Input::content).collect();
        digest(contents)
    }

    fn add(&mut self, input: Input, is_system: bool) {
        if is_system {
            self.system.push(input);
        } else {
            self.project.push(input);
        }
    }
}

impl Input {
    fn file(&self) -> Option<(&Path, &str)> {
        match self {
            Input::File(path, digest, _) => Some((path, digest)),
            _ => None,
        }
    }

    /// A path that is absent, or a folder that is only there, matters through the files found.
    fn content(&self) -> Option<Vec<u8>> {
        let named = |path: &Path, what: &str| {
            [path.as_os_str().as_encoded_bytes(), b"\0", what.as_bytes(), b"\0"].concat()
        };
        match self {
            Input::File(path, digest, _) | Input::Listing(path, digest) => {
                Some(named(path, digest))
            }
            Input::Twins(paths, firsts) => {
                let each = paths.iter().zip(firsts);
                Some(each.flat_map(|(path, first)| named(path, &first.to_string())).collect())
            }
            Input::Folder(_) | Input::Missing(..) | Input::Forbidden(_) => None,
        }
    }

    /// Whether it holds whatever the disk has. Fails if an unsaved text has changed it.
    fn is_vouched_for(&self, overlays: &Overlays) -> Result<bool, RebuildCause> {
        match self {
            _ if overlays.is_empty() => Ok(false),
            Input::File(path, digest, _) => match overlays.get(path) {
                Some(overlay) if overlay.digest != *digest => {
                    Err(RebuildCause::Input(path.to_path_buf(), InputChange::Changed))
                }
                overlay => Ok(overlay.is_some()),
            },
            Input::Missing(folder, names, _) => {
                let mut paths = names.iter().map(|name| folder.join(&**name));
                match paths.find(|path| !overlays.creating(path).is_empty()) {
                    Some(path) => Err(RebuildCause::Input(path, InputChange::Created)),
                    None => Ok(false),
                }
            }
            _ => Ok(false),
        }
    }

    /// Says whether the stamp was renewed.
    fn check(&mut self, digests: &Digests) -> Result<bool, RebuildCause> {
        let cause = |path: &Path, change| RebuildCause::Input(path.to_owned(), change);
        let renew = |stamp: &mut Option<Stamp>, now: Option<Stamp>| {
            std::mem::replace(stamp, now) != now && now.is_some()
        };
        match self {
            Input::File(path, digest, stamp) => match path.metadata() {
                Ok(found) if Some(Stamp::of(&found)) == *stamp => Ok(false),
                Ok(found) if found.is_file() => match digests.of(path) {
                    Ok((found, now)) if found == *digest => Ok(renew(stamp, now)),
                    _ => Err(cause(path, InputChange::Changed)),
                },
                _ => Err(cause(path, InputChange::Deleted)),
            },
            Input::Folder(path) if path.is_dir() => Ok(false),
            Input::Folder(path) => Err(cause(path, InputChange::Deleted)),
            Input::Forbidden(path) => match path.metadata() {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(false),
                _ => Err(cause(path, InputChange::Reachable)),
            },
            Input::Listing(path, digest) => match listing(path) {
                Ok(found) if found == *digest => Ok(false),
                _ => Err(cause(path, InputChange::OtherFiles)),
            },
            Input::Twins(paths, then) => {
                let stamps = paths.iter().map(|path| Stamp::at(path));
                match identities(stamps).iter().zip(then).position(|(now, then)| now != then) {
                    Some(at) => Err(cause(&paths[at], InputChange::Relinked)),
                    None => Ok(false),
                }
            }
            Input::Missing(folder, names, stamp) => {
                if stamp.is_some() && Stamp::at(folder) == *stamp {
                    return Ok(false);
                }
                let now = confirm_missing(folder, names)
                    .map_err(|at| cause(&at, InputChange::Created))?;
                Ok(renew(stamp, now))
            }
        }
    }
}

/// Fails with a name that exists. Gives the folder's stamp if that alone vouches for them all: it
/// does not for a dangling link, or for a name below a subfolder that has since appeared.
fn confirm_missing(folder: &Path, names: &[StoredPath]) -> Result<Option<Stamp>, PathBuf> {
    let mut stamp = Stamp::at(folder).and_then(Stamp::settled);
    for name in names.iter().map(|name| &**name) {
        let first = folder.join(name.iter().next().unwrap_or_default());
        if first.symlink_metadata().is_ok() {
            stamp = None;
            if Observation::now(&folder.join(name)).seen != Seen::Missing {
                return Err(folder.join(name));
            }
        }
    }
    Ok(stamp)
}

/// For each stamp, the position of the first that is of the same file.
fn identities(stamps: impl Iterator<Item = Option<Stamp>>) -> Vec<usize> {
    let mut first = HashMap::new();
    let file = |stamp: Stamp| (stamp.device, stamp.inode);
    stamps.enumerate().map(|(at, stamp)| *first.entry(stamp.map(file)).or_insert(at)).collect()
}

fn listing(folder: &Path) -> io::Result<String> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
    let mut hasher = blake3::Hasher::new();
    for name in names.collect::<io::Result<BTreeSet<_>>>()? {
        hasher.update(name.as_encoded_bytes()).update(b"/");
    }
    Ok(hasher.finalize().to_hex().to_string())
}
