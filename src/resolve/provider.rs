//! Resolves which provider a request means, which entries it has, and what it may read.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::config;
use super::cosmo_module::{self, CosmoModule};
use super::graph::{DeclaredProvider, PackageGraph};
use super::header::{Header, leading_includes};
use super::{Readable, invalid};
use crate::util::lex::{self, Kind};
use crate::util::overlays::Overlays;
use crate::util::text::{Source, given};
use crate::wire::{Code, CosmoEvalRequest, Fallible, Purity, Span};

pub const DEFAULT_ENTRY: &str = "cosmo_eval_entry";

/// cosmo0 sends no `entryPoints`, and gives its entry this name.
const COSMO0_ENTRY: &str = "cosmo_eval_provider_entry";

#[derive(Clone, Debug)]
pub struct Provider {
    pub identity: Option<String>,
    pub source: Source,
    /// The includes that its text has before anything else, and where each one is.
    includes: Vec<(Header, Range<usize>)>,
    /// Present if it is written in Cosmo. `translate` then puts C++ in the place of its source.
    pub module: Option<CosmoModule>,
    pub entries: Vec<String>,
    /// Indices into `entries`.
    pub invoke: Vec<usize>,
    /// Whether its entries are called with typed values, and not with a text.
    pub takes_arguments: bool,
    pub readable: Readable,
    /// Whether it may read the clock, entropy and the machine, and still have its result stored.
    pub is_assumed_pure: bool,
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

    /// The place and name of the directive that ends its leading includes, if more includes follow.
    pub fn end_of_leading_includes(&self) -> Option<(Span, &str)> {
        let text = &self.source.text;
        let start = self.includes.last().map_or(0, |(_, range)| range.end);
        let directives = lex::tokens(&text[start..]).take_while(|it| it.kind == Kind::Directive);
        let named =
            directives.filter_map(|it| Some((it.offset, lex::tokens(&it.text[1..]).next()?.text)));
        let mut named = named.filter(|(_, name)| *name != "line");
        let (offset, name) = named.next()?;
        named.find(|(_, name)| *name == "include")?;
        Some((Span::of_offset(&self.source.name, text, start + offset), name))
    }

    /// Its text, with the first `count` of those includes blanked. The others get full names, so that a
    /// header is the same file, with the same `__FILE__`, whether or not it is a layer.
    pub fn text_after_headers(&self, count: usize) -> String {
        let mut text = self.source.text.clone();
        for (at, (header, range)) in self.includes.iter().enumerate().rev() {
            let written = &self.source.text[range.clone()];
            let breaks = "\n".repeat(written.matches('\n').count());
            if at < count {
                // Nothing but a comment follows on its last line.
                text.replace_range(range.clone(), &breaks);
            } else if let Some(conditional) = header.conditional_text() {
                text.replace_range(range.clone(), conditional);
            } else if header.name().starts_with('/') && !written.contains(header.as_str()) {
                text.replace_range(range.clone(), &format!("#include {header}{breaks}"));
            }
        }
        text
    }

    /// The same provider as C++. Each of `leading` is a text that seldom changes, and may be a layer.
    pub fn translated(&self, leading: Vec<Header>, rest: &str) -> Self {
        let mut text = String::new();
        let mut includes = Vec::new();
        for header in leading {
            let start = text.len();
            text += &header.lines();
            includes.push((header, start..text.len()));
        }
        let name = format!("<C++ of {}>", self.source.name);
        Self {
            source: Source { name, text: text + rest, ..self.source.clone() },
            includes,
            ..self.clone()
        }
    }

    /// The C++ function that is called for an entry.
    pub fn symbol(&self, entry: &str) -> String {
        let prefix = if self.module.is_some() { "__cosmo_eval_entry_" } else { "" };
        format!("{prefix}{}", entry.trim_start_matches("::"))
    }

    /// The start of its text, up to its last leading include, with the first `count` of them blanked.
    pub fn includes_after(&self, count: usize) -> String {
        let Some((_, last)) = self.includes[count..].last() else { return String::new() };
        let text = self.text_after_headers(count);
        let rest = self.source.text.len() - last.end;
        format!("#line 1 {}\n{}\n", lex::quote(&self.source.name), &text[..text.len() - rest])
    }

    /// Its source file, unless its text came with the request.
    pub fn file(&self) -> Option<&Path> {
        Some(Path::new(&self.source.name)).filter(|path| path.is_absolute())
    }
}

/// The declared provider that a request names, unless it brings a source of its own.
pub fn declared<'a>(
    request: &CosmoEvalRequest,
    packages: &'a PackageGraph,
) -> Fallible<Option<DeclaredProvider<'a>>> {
    let has_source =
        given(&request.source_file).or(given(&request.generated_entry_source)).is_some();
    let Some(name) = given(&request.provider_identity).filter(|_| !has_source) else {
        return Ok(None);
    };
    let unknown = || config::no_such("provider", name, packages.providers().map(|it| it.name));
    Ok(Some(packages.provider(name).ok_or_else(|| invalid("providerIdentity", unknown()))?))
}

/// The provider, if the request has one.
pub fn resolve(
    request: &CosmoEvalRequest,
    declared: Option<&DeclaredProvider<'_>>,
    packages: &PackageGraph,
    directory: &Path,
    overlays: &Overlays,
) -> Fallible<Option<Provider>> {
    let package = declared.map_or(&packages.calling, |it| it.package);
    let section = declared.map(|it| it.section);
    let source =
        match (given(&request.source_file), given(&request.generated_entry_source), section) {
            (Some(file), ..) => Source::read(&directory.join(file), overlays)
                .map_err(|why| Code::InvalidRequest.error(why))?,
            (_, Some(text), _) => Source::inline("<provider>".to_owned(), text, directory),
            (_, _, Some(section)) => Source::read(&package.root.join(&section.source), overlays)
                .map_err(|why| package.error_about(&section.source, why))?,
            _ => return Ok(None),
        };

    let configured = section.and_then(|section| section.entry_points.as_ref());
    let asked = request.entry_points.as_ref().filter(|entries| !entries.is_empty());
    let module = CosmoModule::of(&source, package, packages);
    let entries = match asked.or(configured) {
        named if module.is_some() => {
            let invoked = request.invoke.as_ref().filter(|names| !names.is_empty());
            cosmo_module::entries(&source, named.or(invoked), declared.map(|it| it.name))?
        }
        Some(named) => named.clone(),
        None => vec![usual_entry(&source.text).to_owned()],
    };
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
        identity: given(&request.provider_identity).map(str::to_owned),
        invoke: invoke.iter().enumerate().map(index).collect::<Result<_, _>>()?,
        directory: if section.is_some() { &package.root } else { directory }.to_owned(),
        declared: section.is_some(),
        includes: leading_includes(&source.text, &source.directory, overlays),
        module,
        source,
        entries,
        is_assumed_pure: request.purity == Purity::Assume
            || section.is_some_and(|it| it.assume_pure),
        takes_arguments: request.arguments.is_some(),
        readable: readable(request, declared, packages, directory, overlays)?,
    };
    Ok(Some(provider))
}

fn usual_entry(text: &str) -> &'static str {
    let defines = |name| lex::has_word(text, name);
    if defines(COSMO0_ENTRY) && !defines(DEFAULT_ENTRY) { COSMO0_ENTRY } else { DEFAULT_ENTRY }
}

fn readable(
    request: &CosmoEvalRequest,
    declared: Option<&DeclaredProvider<'_>>,
    packages: &PackageGraph,
    directory: &Path,
    overlays: &Overlays,
) -> Fallible<Readable> {
    let calling = &packages.calling;
    let mut lists = vec![(calling, &calling.config.sandbox.readable)];
    if let Some(DeclaredProvider { package, section, dependency, .. }) = declared {
        lists.push((package, &section.readable_files));
        if dependency.is_some() {
            lists.push((package, &package.config.sandbox.readable));
        }
    }
    let mut readable = Readable { base: calling.root.clone(), ..Readable::default() };
    for (package, names) in lists {
        for name in names {
            readable
                .add(&package.root, name, overlays)
                .map_err(|why| package.error_about(name, why))?;
        }
    }
    for (at, name) in request.readable_files.iter().enumerate() {
        let added = readable.add(directory, name, overlays);
        added.map_err(|why| invalid(&format!("readableFiles[{at}]"), why))?;
    }
    Ok(readable)
}
