//! Works out which paths Clang looked at, where they cannot be logged.
//!
//! Clang lists the files that it read, but not where it looked in vain. So every name by which a
//! file may have been found, and every name that a header asks about, counts as looked for in every
//! folder that could have been searched. A build that does anything else with files is not stored.

mod search;
mod text;

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::search::{Search, search_folders};
use super::compiler::is_main_file;
use super::process::{self, Watched};
use super::{Compiler, Services};
use crate::platform::{self, Command, FileClock, Inherited};
use crate::store::{Stage, Unstorable};
use crate::util::text::words;
use crate::wire::{Code, Fallible};

/// What a run of a tool reads.
#[derive(Clone, Copy)]
pub enum Intake<'a> {
    /// Headers, beside these texts that are in no file.
    Sources(&'a [&'a str]),
    SourcesByDriver(&'a [&'a str]),
    /// Only what the entry, or one that it stands on, has recorded already.
    NothingNew,
}

/// Why Clang may have looked where we have not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Doubt {
    NoList,
    SearchOption,
    ComputedName,
    OtherRead,
    Assembler,
    Unreadable,
}

/// A doubt, and the file that raised it, if one did.
struct Unsure {
    doubt: Doubt,
    file: Option<PathBuf>,
}

/// What Clang was given.
struct Run<'a> {
    options: &'a [String],
    directory: &'a Path,
    texts: &'a [&'a str],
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
        &Inherited::FilesRead.path(),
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
    command.give(Inherited::FilesRead, &list);
    let start = FileClock::now();
    let output = process::run(services, command)?;

    let list = platform::contents(&list, u64::MAX).map_err(failed)?;
    let mut search = Search::new(&services.job.overlays, start);
    let run = Run { options: &options, directory, texts };
    if let Err(unsure) = run.repeat(services, &mut search, &list) {
        if unsure.doubt == Doubt::Assembler
            && let Some(file) = search.unread_overlay()
        {
            return Code::InvalidRequest.fail(format!(
                "the assembler may read {}, and cannot be shown its unsaved text here",
                file.display()
            ));
        }
        stage.mark_uncacheable(Unstorable::Unwatched(unsure.to_string()));
    }
    Ok(Watched { output, observations: search.into_observations() })
}

impl Run<'_> {
    /// Has `search` take each look that Clang may have. Fails if there may have been others.
    fn repeat(
        &self,
        services: Services<'_>,
        search: &mut Search<'_>,
        list: &[u8],
    ) -> Result<(), Unsure> {
        let Self { options, directory, texts } = *self;
        let real = |path: &str| {
            let in_cache = services.cache.root().real(path);
            in_cache.or_else(|| (!Inherited::is_path(path)).then(|| directory.join(path)))
        };
        let listed = str::from_utf8(list).ok().and_then(listed_files).ok_or(Doubt::NoList)?;
        // Our modules are no text, and Clang lists their headers beside them.
        let is_module = |path: &Path| {
            services.cache.owns(path) && path.extension().is_some_and(|it| it == "pcm")
        };
        let is_source = |path: &PathBuf| !is_main_file(path) && !is_module(path);
        let files = Vec::from_iter(listed.into_iter().filter_map(real).filter(is_source));
        let folders = search_folders(options, &|path| services.cache.owns(path));
        search.set_folders(folders.iter().flatten().filter_map(|folder| real(folder)).collect());
        // The files are inputs even if there are others.
        let contents = Vec::from_iter(files.iter().map(|file| search.note_read(file)));

        let mut scanned = Vec::new();
        for text in texts.iter().copied().chain([text::definitions(options).as_str()]) {
            scanned.push((Arc::new(text::lookups(text)?), directory));
        }
        for (file, text) in files.iter().zip(contents) {
            let lookups = text
                .ok_or(Doubt::Unreadable)
                .and_then(|text| text::remembered_lookups(&text))
                .map_err(|doubt| Unsure { doubt, file: Some(file.clone()) })?;
            scanned.push((lookups, file.parent().unwrap_or(file)));
        }
        folders?;
        let expandable: HashSet<_> = scanned.iter().flat_map(|(it, _)| &it.expandable).collect();
        if scanned.iter().flat_map(|(it, _)| &it.defined).any(|name| expandable.contains(name)) {
            return Err(Doubt::ComputedName.into());
        }
        if options.iter().any(|option| option == "-fms-compatibility") {
            search.also_search(scanned.iter().map(|(_, folder)| *folder));
        }
        for (lookups, folder) in &scanned {
            search.follow(lookups, folder);
        }
        // An option may name a file that Clang reads and does not list, such as a profile.
        let values = options[1..].iter().flat_map(|option| option.rsplit('=').next());
        for file in
            values.filter(|it| it.starts_with('/')).filter_map(real).filter(|it| it.is_file())
        {
            search.note_file(&file);
        }
        Ok(search.look_for_shadows()?)
    }
}

impl From<Doubt> for Unsure {
    fn from(doubt: Doubt) -> Self {
        Self { doubt, file: None }
    }
}

impl fmt::Display for Unsure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(out, "{}: {}", file.display(), self.doubt),
            None => self.doubt.fmt(out),
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NoList => "Clang did not list its files",
            Self::SearchOption => "an option or a header map leads to other places",
            Self::ComputedName => "a macro may make the name that `__has_include` is asked",
            Self::OtherRead => "the code embeds a file, or renames a header",
            Self::Assembler => "the assembler reads a file",
            Self::Unreadable => "the text cannot be scanned with certainty",
        })
    }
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
