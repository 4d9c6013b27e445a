//! Finds a package's config, and those of the packages that it depends on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use toml::Spanned;

use super::config::{DependencySection, FILE_NAME, Package, ProviderSection};
use crate::util::overlays::Overlays;
use crate::util::paths::real_path;
use crate::wire::{Code, Diagnostic, Fallible, Note};

/// The most packages that one may depend on, directly or not.
const MAX_DEPENDENCIES: usize = 256;

/// Reads the configs again for each request, so that a running evaluator sees edits.
pub struct PackageLoader {
    directory: PathBuf,
    explicit: Option<PathBuf>,
    /// What each file last held.
    parsed: Mutex<HashMap<PathBuf, Arc<Package>>>,
}

/// No two of its packages have a provider of one name.
pub struct PackageGraph {
    pub calling: Arc<Package>,
    /// Each package once, under the name by which it was first reached.
    dependencies: Vec<(String, Arc<Package>)>,
}

pub struct DeclaredProvider<'a> {
    pub name: &'a str,
    pub section: &'a ProviderSection,
    pub package: &'a Arc<Package>,
    /// Absent for the calling package.
    pub dependency: Option<&'a str>,
}

/// A walk through the dependencies, depth first.
struct DependencyWalk<'a> {
    loader: &'a PackageLoader,
    overlays: &'a Overlays,
    /// Each package on the way here, and the dependency of it that was followed.
    trail: Vec<(Arc<Package>, String)>,
    found: Vec<(String, Arc<Package>)>,
}

impl PackageLoader {
    pub fn new(directory: PathBuf, explicit: Option<PathBuf>) -> Self {
        Self { directory, explicit, parsed: Mutex::default() }
    }

    /// The calling package.
    pub fn load(&self, overlays: &Overlays) -> Fallible<Arc<Package>> {
        let exists = |file: &PathBuf| file.exists() || overlays.is_file(file);
        let above = || self.directory.ancestors().map(|at| at.join(FILE_NAME)).find(exists);
        match self.explicit.clone().or_else(above) {
            Some(file) => self.read(file, overlays),
            None => Ok(Arc::new(Package::without_config(self.directory.clone()))),
        }
    }

    pub fn graph(&self, calling: Arc<Package>, overlays: &Overlays) -> Fallible<PackageGraph> {
        let mut walk =
            DependencyWalk { loader: self, overlays, trail: Vec::new(), found: Vec::new() };
        walk.visit(&calling)?;
        let graph = PackageGraph { calling, dependencies: walk.found };
        if !graph.dependencies.is_empty() {
            graph.check_names()?;
        }
        Ok(graph)
    }

    fn read(&self, file: PathBuf, overlays: &Overlays) -> Fallible<Arc<Package>> {
        let text = overlays.read_text(&file).map_err(|why| Code::InvalidConfig.error(why))?;
        let mut parsed = self.parsed.lock();
        if let Some(package) = parsed.get(&file).filter(|package| package.text == text) {
            return Ok(package.clone());
        }
        let package = Arc::new(Package::parse(file.clone(), text)?);
        parsed.insert(file, package.clone());
        Ok(package)
    }
}

impl PackageGraph {
    pub fn providers(&self) -> impl Iterator<Item = DeclaredProvider<'_>> {
        self.each().flat_map(|(dependency, package)| {
            let sections = package.config.provider.iter();
            sections.map(move |(name, section)| DeclaredProvider {
                name,
                section,
                package,
                dependency,
            })
        })
    }

    pub fn provider(&self, name: &str) -> Option<DeclaredProvider<'_>> {
        self.providers().find(|provider| provider.name == name)
    }

    /// Every config.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.each().filter_map(|(_, package)| package.file.as_ref())
    }

    fn each(&self) -> impl Iterator<Item = (Option<&str>, &Arc<Package>)> {
        let others = self.dependencies.iter().map(|(name, it)| (Some(name.as_str()), it));
        [(None, &self.calling)].into_iter().chain(others)
    }

    fn check_names(&self) -> Result<(), Diagnostic> {
        let mut owners: HashMap<&str, &Package> = HashMap::new();
        for DeclaredProvider { name, package, .. } in self.providers() {
            let Some(first) = owners.insert(name, package) else { continue };
            let message = format!(
                "the provider `{name}` is declared both in {} and in {}",
                first.file_name(),
                package.file_name()
            );
            let mut error = Code::InvalidConfig.error(message).at(Some(first.provider_span(name)));
            let span = Some(package.provider_span(name));
            error.notes.push(Note { message: "this is the other".to_owned(), span });
            return Err(error.hint("rename one of them"));
        }
        Ok(())
    }
}

impl DependencyWalk<'_> {
    fn visit(&mut self, package: &Arc<Package>) -> Fallible<()> {
        for (name, section) in &package.config.dependencies {
            self.trail.push((package.clone(), name.clone()));
            self.follow(package, name, section)?;
            self.trail.pop();
        }
        Ok(())
    }

    fn follow(
        &mut self,
        from: &Package,
        name: &str,
        section: &Spanned<DependencySection>,
    ) -> Fallible<()> {
        let fault = |why| from.error(Some(section.span().start), why);
        let root = real_path(&from.root.join(&section.get_ref().path));
        if let Some(cycle) = self.cycle_through(&root) {
            return Err(cycle.into());
        }
        if self.found.iter().any(|(_, package)| package.root == root) {
            return Ok(());
        }
        if self.found.len() == MAX_DEPENDENCIES {
            return Err(
                fault(format!("there are more than {MAX_DEPENDENCIES} dependencies")).into()
            );
        }
        let file = root.join(FILE_NAME);
        if !self.overlays.is_file(&file) {
            let (user, file) = (from.file_name(), file.display());
            return Err(fault(format!("{user} depends on `{name}`, but there is no {file}")).into());
        }
        let package = self.loader.read(file, self.overlays)?;
        self.found.push((name.to_owned(), package.clone()));
        self.visit(&package)
    }

    /// The error, if the trail has already passed the package at `root`.
    fn cycle_through(&self, root: &Path) -> Option<Diagnostic> {
        let start = self.trail.iter().position(|(package, _)| real_path(&package.root) == root)?;
        let cycle = &self.trail[start..];
        let files = Vec::from_iter(cycle.iter().chain(&cycle[..1]).map(|(it, _)| it.file_name()));
        let message = format!("the dependencies form a cycle: {}", files.join(" -> "));
        let mut steps = cycle.iter().map(|(package, name)| Note {
            message: format!("this depends on `{name}`"),
            span: Some(package.span_at(package.config.dependencies[name].span().start)),
        });
        let mut error = Code::InvalidConfig.error(message).at(steps.next()?.span);
        error.notes.extend(steps);
        Some(error)
    }
}
