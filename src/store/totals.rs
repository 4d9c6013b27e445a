//! Counters that every process adds to, in one file beside the buckets.
//!
//! A request appends one line of names and numbers, with a tab after each. When the file has grown,
//! its lines are added up into one.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt as _, MetadataExt, OpenOptionsExt};

use fs4::FileExt;
use parking_lot::Mutex;

use super::Root;
use super::lock::remove_unless_regular;

pub const TOTALS_FILE: &str = "cosmo-eval.stats";

const MAX_BYTES: u64 = 512 << 10;

/// Only the largest of the counters with long names are kept, as there is no end to those.
const MAX_LONG_NAMES: usize = 400;
const SHORT_NAME_BYTES: usize = 40;
const MAX_NAME_CHARACTERS: usize = 240;

pub type Totals = BTreeMap<String, u64>;

/// One request's counts.
#[derive(Default)]
pub struct Counts(String);

/// The file, once a request has opened it.
#[derive(Default)]
pub struct Counter(Mutex<Option<File>>);

impl Counts {
    /// The counter's name is its parts, joined.
    pub fn add(&mut self, name: &[&str], count: u64) {
        if count == 0 {
            return;
        }
        let letters = name.iter().flat_map(|part| part.chars()).take(MAX_NAME_CHARACTERS);
        self.0.extend(letters.map(|it| if it.is_control() { ' ' } else { it }));
        self.0.extend(["\t", &count.to_string(), "\t"]);
    }
}

impl Counter {
    pub fn add(&self, root: &Root, Counts(mut line): Counts) -> io::Result<()> {
        let mut kept = self.0.lock();
        let found = kept.as_ref().map(File::metadata).transpose()?;
        let (mut file, bytes) = match (kept.take(), found) {
            (Some(file), Some(found)) if found.nlink() > 0 => (file, found.len()),
            // It is the first request, or the cache has been deleted.
            _ => {
                let file = open(root)?;
                let bytes = file.metadata()?.len();
                (file, bytes)
            }
        };
        line.push('\n');
        FileExt::lock(&file)?;
        let mut written = file.write_all(line.as_bytes());
        if bytes > MAX_BYTES {
            written = written.and_then(|()| add_up(&file));
        }
        FileExt::unlock(&file)?;
        *kept = Some(file);
        written
    }
}

pub fn read(root: &Root) -> io::Result<Totals> {
    match File::open(root.path().join(TOTALS_FILE)) {
        Ok(file) => FileExt::lock_shared(&file).and_then(|()| totals_in(&file)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Totals::new()),
        Err(error) => Err(error),
    }
}

pub fn zero(root: &Root) -> io::Result<()> {
    if !root.path().exists() {
        return Ok(());
    }
    let file = open(root)?;
    FileExt::lock(&file)?;
    file.set_len(0)
}

fn open(root: &Root) -> io::Result<File> {
    let path = root.path().join(TOTALS_FILE);
    remove_unless_regular(&path);
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)
}

fn totals_in(file: &File) -> io::Result<Totals> {
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0)?;
    let mut totals = BTreeMap::<&str, u64>::new();
    let text = String::from_utf8_lossy(&bytes);
    for line in text.lines() {
        let mut parts = line.split('\t');
        while let Some((name, Ok(count))) = parts.next().zip(parts.next().map(str::parse)) {
            let total = totals.entry(name).or_default();
            *total = total.saturating_add(count);
        }
    }
    Ok(totals.into_iter().map(|(name, count)| (name.to_owned(), count)).collect())
}

fn add_up(mut file: &File) -> io::Result<()> {
    let (short, mut long): (Vec<_>, Vec<_>) =
        totals_in(file)?.into_iter().partition(|(name, _)| name.len() <= SHORT_NAME_BYTES);
    long.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    long.truncate(MAX_LONG_NAMES);
    let mut counts = Counts::default();
    short.iter().chain(&long).for_each(|(name, count)| counts.add(&[name], *count));
    file.set_len(0)?;
    file.write_all((counts.0 + "\n").as_bytes())
}
