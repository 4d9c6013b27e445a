//! Works out which paths Clang looked at, where they cannot be logged.
//!
//! Clang lists the files that it read, but not where it looked in vain. So every name by which a
//! file may have been found, and every name that a header asks about, counts as looked for in every
//! folder that could have been searched. A build that does anything else with files is not stored.

mod search;
mod text;

use std::path::{Path, PathBuf};

use self::search::{Search, search_folders};
use super::compiler::is_main_file;
use super::process::{self, Watched};
use super::{Compiler, Services};
use crate::platform::{self, Command, FileClock, Port};
use crate::store::{Stage, Unstorable};
use crate::util::text::words;
use crate::wire::Fallible;

/// What a run of a tool reads.
#[derive(Clone, Copy)]
pub enum Intake<'a> {
    /// Headers, beside these texts that are in no file.
    Sources(&'a [&'a str]),
    SourcesByDriver(&'a [&'a str]),
    /// Only what the entry, or one that it stands on, has recorded already.
    NothingNew,
}

const TARGET: &str = "cosmo-eval";

pub(super) fn run(
    compiler: &Compiler<'_>,
    stage: &mut Stage<'_>,
    command: Command<'_>,
    intake: Intake<'_>,
) -> Fallible<Watched> {
    let services = compiler.services;
    let listing = words(&[
        "-dependency-file",
        &Port::FilesRead.path(),
        "-MT",
        TARGET,
        "-MV",
        "-sys-header-deps",
    ]);
    let (texts, options, more_options) = match intake {
        Intake::Sources(texts) => (texts, command.arguments.clone(), listing),
        Intake::SourcesByDriver(texts) => {
            let passed_on = listing.into_iter().flat_map(|it| ["-Xclang".to_owned(), it]);
            (
                texts,
                [&compiler.toolchain.compiler[..], &command.arguments].concat(),
                passed_on.collect(),
            )
        }
        Intake::NothingNew => {
            return Ok(Watched {
                output: process::run(services, command)?,
                observations: Vec::new(),
            });
        }
    };
    let (program, directory) = (command.program().to_owned(), command.directory);
    let failed = |error| process::cannot_run(&program, error);
    let list = platform::memory_file(&[]).map_err(failed)?;
    let mut command: Command<'_> = command;
    command.arguments.extend(more_options);
    command.give(Port::FilesRead, &list);
    let start = FileClock::now();
    let output = process::run(services, command)?;

    let list = platform::contents(&list, u64::MAX).map_err(failed)?;
    let mut search = Search::new(&services.job.overlays, start);
    let is_whole = repeat(services, &mut search, &list, &options, directory, texts).is_some();
    if !is_whole {
        stage.decline(Unstorable::Unwatched);
    }
    Ok(Watched { output, observations: search.into_observations() })
}

/// Has `search` take each look that Clang may have. `None` if there may have been others.
fn repeat(
    services: Services<'_>,
    search: &mut Search<'_>,
    list: &[u8],
    options: &[String],
    directory: &Path,
    texts: &[&str],
) -> Option<()> {
    let real = |path: &str| {
        let in_cache = services.cache.root().real(path);
        in_cache.or_else(|| (!Port::is_path(path)).then(|| directory.join(path)))
    };
    let files = listed_files(str::from_utf8(list).ok()?)?.into_iter().filter_map(real);
    let files: Vec<PathBuf> = files.filter(|path| !is_main_file(path)).collect();
    let folders = search_folders(options);
    search.set_folders(folders.iter().flatten().filter_map(|folder| real(folder)).collect());
    // The files are inputs even if there are others.
    let each_was_read = Vec::from_iter(files.iter().map(|file| search.note_read(file)));
    folders?;
    for (file, text) in files.iter().zip(each_was_read) {
        search.follow(&*text::remembered_lookups(&text?)?, file.parent()?);
    }
    let defined = text::definitions(options);
    for text in texts.iter().copied().chain([defined.as_str()]) {
        search.follow(&text::lookups(text)?, directory);
    }
    search.look_for_shadows()
}

/// Reads the list as `-MV` has it written. Clang leaves none if a header was not found.
fn listed_files(list: &str) -> Option<Vec<&str>> {
    let list = list.strip_prefix(TARGET)?.strip_prefix(':')?;
    let mut files = Vec::new();
    for (at, part) in list.split('"').enumerate() {
        match at % 2 {
            0 => files.extend(part.split([' ', '\n']).filter(|it| !["", "\\"].contains(it))),
            _ => files.push(part),
        }
    }
    Some(files)
}
