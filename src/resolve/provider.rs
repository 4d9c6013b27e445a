//! Resolves which provider a request means, which entries it has, and what it may read.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::config::{self, Package};
use super::header::{Header, blanked, leading_includes};
use super::invalid;
use crate::util::lex;
use crate::util::overlays::Overlays;
use crate::util::paths::absolute;
use crate::util::text::{Source, given};
use crate::wire::{Code, CosmoEvalRequest, Fallible};

pub const DEFAULT_ENTRY: &str = "cosmo_eval_entry";

/// cosmo0 sends no `entryPoints`, and gives its entry this name.
const COSMO0_ENTRY: &str = "cosmo_eval_provider_entry";

#[derive(Clone, Debug)]
pub struct Provider {
    pub identity: Option<String>,
    pub source: Source,
    /// The includes that its text has before anything else, and where each one is.
    includes: Vec<(Header, Range<usize>)>,
    pub entries: Vec<String>,
    /// Indices into `entries`.
    pub invoke: Vec<usize>,
    pub readable_files: Vec<PathBuf>,
    /// The folder that it runs in.
    pub directory: PathBuf,
    pub declared: bool,
}

impl Provider {
    /// What people call it.
    pub fn name(&self) -> &str {
        self.identity.as_ref().filter(|_| self.declared).unwrap_or(&self.source.name)
    }

    /// The headers that its text includes before anything else.
    pub fn leading_headers(&self) -> Vec<Header> {
        self.includes.iter().map(|(header, _)| header.clone()).collect()
    }

    /// Its text, with the first `count` of those includes blanked.
    pub fn text_after_headers(&self, count: usize) -> String {
        blanked(&self.source.text, self.includes.iter().take(count).map(|(_, range)| range.clone()))
    }

    /// Its source file, unless its text came with the request.
    pub fn file(&self) -> Option<&Path> {
        Some(Path::new(&self.source.name)).filter(|path| path.is_absolute())
    }
}

/// The provider, if the request has one, and the name of its configured context.
pub fn resolve<'a>(
    request: &CosmoEvalRequest,
    file: Option<&Path>,
    package: &'a Package,
    directory: &Path,
    overlays: &Overlays,
) -> Fallible<(Option<Provider>, Option<&'a str>)> {
    let identity = given(&request.provider_identity);
    let mut section = None;
    let mut readable_files = Vec::new();
    let source = match (file, given(&request.generated_entry_source), identity) {
        (Some(file), ..) => Source::read(&directory.join(file), overlays)
            .map_err(|why| Code::InvalidRequest.error(why))?,
        (_, Some(text), _) => Source::inline("<provider>".to_owned(), text, directory),
        (_, _, Some(name)) => {
            let providers = &package.config.provider;
            let unknown =
                || invalid("providerIdentity", config::no_such("provider", name, providers));
            let declared = *section.insert(providers.get(name).ok_or_else(unknown)?);
            for file in &declared.readable_files {
                let path = readable(&package.root, file, overlays);
                readable_files.push(path.map_err(|why| package.error_about(file, why))?);
            }
            let source = Source::read(&package.root.join(&declared.source), overlays);
            source.map_err(|why| package.error_about(&declared.source, why))?
        }
        _ => return Ok((None, None)),
    };
    for (at, file) in request.readable_files.iter().enumerate() {
        let path = readable(directory, file, overlays);
        readable_files.push(path.map_err(|why| invalid(&format!("readableFiles[{at}]"), why))?);
    }

    let configured = section.and_then(|section| section.entry_points.as_ref());
    let asked = request.entry_points.as_ref().filter(|entries| !entries.is_empty());
    let entries = asked.or(configured).cloned().unwrap_or_else(|| {
        let defines = |name| lex::has_word(&source.text, name);
        let cosmo0 = defines(COSMO0_ENTRY) && !defines(DEFAULT_ENTRY);
        vec![if cosmo0 { COSMO0_ENTRY } else { DEFAULT_ENTRY }.to_owned()]
    });
    if let Some(at) = entries.iter().position(|name| !lex::is_qualified_name(name)) {
        let why = format!(
            "{:?} is not the name of a function, in at most {} bytes",
            entries[at],
            lex::MAX_NAME_BYTES
        );
        return Err(match asked {
            Some(_) => invalid(&format!("entryPoints[{at}]"), why).into(),
            None => package.error_about(&entries[at], why).into(),
        });
    }
    let index = |(at, name): (usize, &String)| {
        entries.iter().position(|entry| entry == name).ok_or_else(|| {
            let why = format!("`{name}` is not among the entry points: {}", entries.join(", "));
            invalid(&format!("invoke[{at}]"), why)
        })
    };
    let invoke = request.invoke.as_ref().unwrap_or(&entries);
    let provider = Provider {
        identity: identity.map(str::to_owned),
        invoke: invoke.iter().enumerate().map(index).collect::<Result<_, _>>()?,
        directory: if section.is_some() { &package.root } else { directory }.to_owned(),
        declared: section.is_some(),
        includes: leading_includes(&source.text, &source.directory, overlays),
        source,
        entries,
        readable_files,
    };
    Ok((Some(provider), section.and_then(|section| package.context_of(section))))
}

fn readable(base: &Path, file: &str, overlays: &Overlays) -> Result<PathBuf, String> {
    let path = PathBuf::from(absolute(base, file));
    match path.metadata() {
        _ if overlays.is_file(&path) => Ok(path),
        Ok(_) => Err(format!("{} is not a regular file", path.display())),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}
