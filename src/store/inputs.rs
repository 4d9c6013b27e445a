//! What an entry read and what it looked for in vain, and the check that both still hold.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::stamp::{Digests, Stamp};

/// How long a running evaluator goes without looking at the compiler and its system headers.
pub const SYSTEM_RECHECK: Duration = Duration::from_secs(1);

/// One look that a build took at the file system.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observation {
    pub path: PathBuf,
    pub seen: Seen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    /// A file, with the settled stamp that it had before it was read.
    File(Stamp),
    Folder,
    /// A folder whose names were listed.
    Listing,
    Missing,
    /// The look cannot be repeated: the file was changing, or could not be examined.
    Unsure,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inputs {
    project: Vec<Input>,
    system: Vec<Input>,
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
    File(PathBuf, String, Option<Stamp>),
    Folder(PathBuf),
    Listing(PathBuf, String),
    /// Paths missing under one folder. While the folder keeps its stamp, none can have appeared.
    Missing(PathBuf, Vec<PathBuf>, Option<Stamp>),
    /// Paths with equal content, and which of them are one file, as `#pragma once` asks.
    Twins(Vec<PathBuf>, Vec<usize>),
}

impl Observation {
    /// Looks at a file that the engine is about to read or hand to a tool.
    pub fn now(path: &Path) -> Self {
        let look = || match path.metadata() {
            Ok(found) if found.is_dir() => Seen::Folder,
            Ok(found) => Stamp::of(&found).settled().map_or(Seen::Unsure, Seen::File),
            Err(_) => Seen::Missing,
        };
        // A file that was just written settles within one tick of the clock.
        let pause = |_| std::thread::sleep(Duration::from_millis(2));
        let looks = std::iter::once(()).chain((0..10).map(pause)).map(|()| look());
        let seen = { looks }.find(|seen| *seen != Seen::Unsure).unwrap_or(Seen::Unsure);
        Self { path: path.to_owned(), seen }
    }
}

impl Inputs {
    /// Adds what a build saw. Fails, naming the path, if anything has changed since it looked.
    pub fn record(
        &mut self,
        observations: &[Observation],
        is_system: &dyn Fn(&Path) -> bool,
        digests: &Digests,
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
                        Input::File(path.clone(), digest, Some(now))
                    }
                    _ => return Err(changed()),
                },
                Seen::Folder if path.parent().is_none() => continue,
                Seen::Folder => Input::Folder(path.clone()),
                Seen::Listing => {
                    Input::Listing(path.clone(), listing(path).map_err(|_| changed())?)
                }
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
            self.list(is_system(path)).push(input);
        }
        for ((system, folder), names) in missing {
            let names = Vec::from_iter(names);
            let stamp = confirm_missing(folder, &names)?;
            self.list(system).push(Input::Missing(folder.to_owned(), names, stamp));
        }
        Ok(())
    }

    /// Adds what only the whole list can show, and frees what only recording needs.
    pub fn finished(mut self) -> Self {
        self.recorded = HashMap::new();
        self.project.retain(|input| !matches!(input, Input::Twins(..)));
        let mut by_digest: BTreeMap<&str, BTreeMap<&Path, _>> = BTreeMap::new();
        for input in &self.project {
            if let Input::File(path, digest, stamp) = input {
                by_digest.entry(digest).or_default().insert(path, *stamp);
            }
        }
        let twins = by_digest.into_values().filter(|files| files.len() > 1).map(|files| {
            Input::Twins(files.keys().map(PathBuf::from).collect(), identities(files.into_values()))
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

    /// Fails with what changed.
    pub fn check(&mut self, digests: &Digests) -> Result<(), String> {
        let start = Instant::now();
        let system_is_due = self.system_checked.is_none_or(|at| start - at >= SYSTEM_RECHECK);
        let system = if system_is_due { &mut self.system[..] } else { &mut [] };
        for input in self.project.iter_mut().chain(system) {
            self.renewed |= input.check(digests)?;
        }
        if system_is_due {
            self.system_checked = Some(start);
        }
        Ok(())
    }

    pub fn project_files(&self) -> impl Iterator<Item = &Path> {
        self.project.iter().filter_map(Input::file).map(|(path, _)| path)
    }

    /// Every file that was read, with its digest.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.project.iter().chain(&self.system).filter_map(Input::file)
    }

    fn list(&mut self, system: bool) -> &mut Vec<Input> {
        if system { &mut self.system } else { &mut self.project }
    }
}

impl Input {
    fn file(&self) -> Option<(&Path, &str)> {
        match self {
            Input::File(path, digest, _) => Some((path, digest)),
            _ => None,
        }
    }

    /// Says whether the stamp was renewed.
    fn check(&mut self, digests: &Digests) -> Result<bool, String> {
        let said = |path: &Path, what: &str| format!("{} {what}", path.display());
        let renew = |stamp: &mut Option<Stamp>, now: Option<Stamp>| {
            std::mem::replace(stamp, now) != now && now.is_some()
        };
        match self {
            Input::File(path, digest, stamp) => match path.metadata() {
                Ok(found) if Some(Stamp::of(&found)) == *stamp => Ok(false),
                Ok(found) if found.is_file() => match digests.of(path) {
                    Ok((found, now)) if found == *digest => Ok(renew(stamp, now)),
                    _ => Err(said(path, "changed")),
                },
                _ => Err(said(path, "was deleted")),
            },
            Input::Folder(path) if path.is_dir() => Ok(false),
            Input::Folder(path) => Err(said(path, "was deleted")),
            Input::Listing(path, digest) => match listing(path) {
                Ok(found) if found == *digest => Ok(false),
                _ => Err(said(path, "has other files")),
            },
            Input::Twins(paths, then) => {
                let stamps = paths.iter().map(|path| path.metadata().ok().as_ref().map(Stamp::of));
                match identities(stamps).iter().zip(then).position(|(now, then)| now != then) {
                    Some(at) => Err(said(&paths[at], "became a link, or ceased to be one")),
                    None => Ok(false),
                }
            }
            Input::Missing(folder, names, stamp) => {
                if stamp.is_some() && folder.metadata().ok().as_ref().map(Stamp::of) == *stamp {
                    return Ok(false);
                }
                let now = confirm_missing(folder, names).map_err(|at| said(&at, "was created"))?;
                Ok(renew(stamp, now))
            }
        }
    }
}

/// Fails with a name that exists. Gives the folder's stamp if that alone vouches for them all: it
/// does not for a dangling link, or for a name below a subfolder that has since appeared.
fn confirm_missing(folder: &Path, names: &[PathBuf]) -> Result<Option<Stamp>, PathBuf> {
    let mut stamp = folder.metadata().ok().and_then(|found| Stamp::of(&found).settled());
    for name in names {
        let first = folder.join(name.iter().next().unwrap_or_default());
        if first.symlink_metadata().is_ok() {
            stamp = None;
            if folder.join(name).exists() {
                return Err(folder.join(name));
            }
        }
    }
    Ok(stamp)
}

/// For each stamp, the position of the first that is of the same file.
fn identities(stamps: impl Iterator<Item = Option<Stamp>>) -> Vec<usize> {
    let mut first = HashMap::new();
    let file = |stamp: Stamp| (stamp.0, stamp.1);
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
