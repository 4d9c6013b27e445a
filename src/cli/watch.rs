//! `--watch`: what a result rests on, and the wait for any of that to change.

use std::path::PathBuf;
use std::time::Duration;

use super::ui::{self, DIM};
use crate::evaluator::Evaluation;
use crate::platform::{FileClock, UsedPath};

const POLL: Duration = Duration::from_millis(50);

/// How far down a package is watched for a request that could not even be described.
const FALLBACK_DEPTH: usize = 2;

pub struct WatchList {
    paths: Vec<UsedPath>,
    /// When the work began. What changed after that may have been read too early.
    start: FileClock,
}

impl WatchList {
    pub fn new(start: FileClock, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { paths: paths.into_iter().map(|path| UsedPath::now(&path)).collect(), start }
    }

    pub fn has_changed(&self) -> bool {
        let now = FileClock::now();
        // A file from the future never settles, and has not changed either.
        let changed_meanwhile =
            |it: &UsedPath| !it.was_settled_at(self.start) && it.was_settled_at(now);
        self.paths.iter().any(|path| path.has_changed() || changed_meanwhile(path))
    }
}

/// The files that were read, those that were looked for in vain, and those that errors are in.
pub fn paths_of(evaluation: &Evaluation, directory: &std::path::Path) -> Vec<PathBuf> {
    let result = &evaluation.result;
    let spans = result.diagnostics.iter().flat_map(|it| it.spans()).map(|span| &span.file);
    let mut paths =
        Vec::from_iter(result.dependencies.iter().chain(spans).map(|it| directory.join(it)));
    paths.extend_from_slice(&evaluation.absent);
    if result.dependencies.is_empty() {
        let near = walkdir::WalkDir::new(directory).max_depth(FALLBACK_DEPTH).into_iter();
        let is_hidden = |it: &walkdir::DirEntry| {
            it.depth() > 0 && it.file_name().as_encoded_bytes().starts_with(b".")
        };
        paths.extend(
            near.filter_entry(|it| !is_hidden(it)).flatten().map(walkdir::DirEntry::into_path),
        );
    }
    paths
}

pub fn wait_until(has_changed: impl Fn() -> bool) {
    ui::status(format_args!("{DIM}watching for changes{DIM:#}"));
    while !has_changed() {
        std::thread::sleep(POLL);
    }
    // An editor saves in several steps.
    std::thread::sleep(POLL);
}
