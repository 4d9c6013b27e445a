//! Finds a package's config, and those of the packages that it depends on.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::config::{FILE_NAME, Package, ProviderSection};
use super::manifest::{MANIFEST_NAME, Manifest};
use crate::util::overlays::Overlays;
use crate::util::paths::real_path;
use crate::wire::{Code, Diagnostic, Fallible, Note, Span};

/// The most packages that one may depend on, directly or not.
const MAX_DEPENDENCIES: usize = 256;

/// Reads the configs again for each request, so that a running evaluator sees edits.
#[derive(Default)]
pub struct PackageLoader {
    /// What each folder last held.
    parsed: Mutex<HashMap<PathBuf, Arc<Package>>>,
}

/// Where the search for the calling package starts.
#[derive(Clone)]
pub struct Home {
    pub directory: PathBuf,
    /// The config to use, instead of the nearest one.
    pub config: Option<PathBuf>,
}

/// No two of its packages have a provider of one name.
pub struct PackageGraph {
    pub calling: Arc<Package>,
    /// The package that has the nearest `cosmo.json`. It is the calling one, unless the config is
    /// in a folder above it.
    nearest: Arc<Package>,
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

/// An entry of `[dependencies]`, or else of the list in `cosmo.json`.
#[derive(Clone)]
struct Dependency {
    name: String,
    path: String,
    /// Where the config has it.
    offset: Option<usize>,
}

/// A walk through the dependencies, depth first.
struct DependencyWalk<'a> {
    loader: &'a PackageLoader,
    overlays: &'a Overlays,
    /// Each package on the way here, its real folder, and the dependency of it that was followed.
    trail: Vec<(Arc<Package>, PathBuf, Dependency)>,
    found: Vec<(String, Arc<Package>)>,
    /// The real folders of the packages that have been visited in full.
    finished: HashSet<PathBuf>,
}

impl PackageLoader {
    /// The calling package.
    pub fn load(&self, home: &Home, overlays: &Overlays) -> Fallible<Arc<Package>> {
        let nearest = |name| {
            let mut files = home.directory.ancestors().map(|at| at.join(name));
            files.find(|file| file.exists() || overlays.is_file(file))
        };
        let config = home.config.clone().or_else(|| nearest(FILE_NAME));
        let file = config.clone().or_else(|| nearest(MANIFEST_NAME));
        let root = file.as_deref().and_then(Path::parent).unwrap_or(&home.directory);
        self.read(root, config, overlays)
    }

    pub fn graph(
        &self,
        home: &Home,
        calling: Arc<Package>,
        overlays: &Overlays,
    ) -> Fallible<PackageGraph> {
        let is_below =
            |folder: &&Path| folder.starts_with(&calling.root) && *folder != calling.root;
        let mut below = home.directory.ancestors().take_while(is_below);
        let nearest = match below.find(|folder| overlays.is_file(&folder.join(MANIFEST_NAME))) {
            Some(folder) => self.read(folder, None, overlays)?,
            None => calling.clone(),
        };
        let mut walk = DependencyWalk {
            loader: self,
            overlays,
            trail: Vec::new(),
            found: Vec::new(),
            finished: HashSet::new(),
        };
        for package in [&calling, &nearest].into_iter().filter(|it| !dependencies(it).is_empty()) {
            walk.visit(package, real_path(&package.root))?;
        }
        let graph = PackageGraph { calling, nearest, dependencies: walk.found };
        if !graph.dependencies.is_empty() {
            graph.check_names()?;
        }
        Ok(graph)
    }

    fn read(
        &self,
        root: &Path,
        file: Option<PathBuf>,
        overlays: &Overlays,
    ) -> Fallible<Arc<Package>> {
        let read =
            |file: &Path| overlays.read_text(file).map_err(|why| Code::InvalidConfig.error(why));
        let text = file.as_deref().map(read).transpose()?.unwrap_or_default();
        let manifest_file = root.join(MANIFEST_NAME);
        let mut manifest_text = None;
        if overlays.is_file(&manifest_file) {
            manifest_text = Some(read(&manifest_file)?);
        }
        let mut parsed = self.parsed.lock();
        if let Some(known) = parsed.get(root)
            && (&known.file, &known.text) == (&file, &text)
            && known.manifest.as_ref().map(|it| &it.text) == manifest_text.as_ref()
        {
            return Ok(known.clone());
        }
        let manifest =
            manifest_text.map(|text| Manifest::parse(manifest_file, text)).transpose()?;
        let package = Package { file, root: root.to_owned(), manifest, text, ..Package::default() };
        let package = Arc::new(package.parsed()?);
        parsed.insert(root.to_owned(), package.clone());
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

    /// Every config and `cosmo.json`.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let configs = self.each().filter_map(|(_, package)| package.file.as_ref());
        configs.chain(self.manifests().map(|manifest| &manifest.file))
    }

    /// The `cosmo.json` of the package that macros are called from.
    pub fn manifest(&self) -> Option<&Manifest> {
        self.nearest.manifest.as_ref()
    }

    /// That one, and then those of all other packages.
    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        let others = self.each().filter(|(_, package)| !Arc::ptr_eq(package, &self.nearest));
        self.manifest().into_iter().chain(others.filter_map(|(_, it)| it.manifest.as_ref()))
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

fn dependencies(package: &Package) -> Vec<Dependency> {
    let mut all = Vec::new();
    for (name, section) in &package.config.dependencies {
        let (path, offset) = (section.get_ref().path.clone(), Some(section.span().start));
        all.push(Dependency { name: name.clone(), path, offset });
    }
    for path in package.manifest.iter().flat_map(|manifest| &manifest.dependencies) {
        let name = Path::new(path).file_name().map_or(path.into(), |name| name.to_string_lossy());
        all.push(Dependency { name: name.into_owned(), path: path.clone(), offset: None });
    }
    all
}

impl Dependency {
    fn span(&self, user: &Package) -> Option<Span> {
        match self.offset {
            Some(offset) => Some(user.span_at(offset)),
            None => Some(user.manifest.as_ref()?.span_of(&self.path)),
        }
    }
}

impl DependencyWalk<'_> {
    fn visit(&mut self, package: &Arc<Package>, root: PathBuf) -> Fallible<()> {
        for dependency in dependencies(package) {
            let folder = from_real_folder(&root, Path::new(&dependency.path));
            if !self.finished.contains(&folder) {
                self.trail.push((package.clone(), root.clone(), dependency.clone()));
                self.follow(package, &dependency, real_path(&folder))?;
                self.trail.pop();
            }
        }
        self.finished.insert(root);
        Ok(())
    }

    fn follow(&mut self, user: &Package, dependency: &Dependency, root: PathBuf) -> Fallible<()> {
        let fault = |why| Err(Code::InvalidConfig.error(why).at(dependency.span(user)).into());
        if let Some(cycle) = self.cycle_through(&root) {
            return Err(cycle.into());
        }
        if self.finished.contains(&root) {
            return Ok(());
        }
        if self.found.len() == MAX_DEPENDENCIES {
            return fault(format!("there are more than {MAX_DEPENDENCIES} dependencies"));
        }
        let file = root.join(FILE_NAME);
        let has_config = self.overlays.is_file(&file);
        // A Cosmo package needs no config, and may still lead to packages that have one.
        if !has_config && dependency.offset.is_some() {
            let (user, name, file) = (user.file_name(), &dependency.name, file.display());
            return fault(format!("{user} depends on `{name}`, but there is no {file}"));
        }
        let package = self.loader.read(&root, has_config.then_some(file), self.overlays)?;
        self.found.push((dependency.name.clone(), package.clone()));
        self.visit(&package, root)
    }

    /// The error, if the trail has already passed the package at `root`.
    fn cycle_through(&self, root: &Path) -> Option<Diagnostic> {
        let start = self.trail.iter().position(|(_, passed, _)| passed == root)?;
        let mut steps = Vec::new();
        let mut files = Vec::new();
        for (package, _, dependency) in &self.trail[start..] {
            let span = dependency.span(package)?;
            files.push(span.file.clone());
            steps.push(Note {
                message: format!("this depends on `{}`", dependency.name),
                span: Some(span),
            });
        }
        let message =
            format!("the dependencies form a cycle: {} -> {}", files.join(" -> "), files[0]);
        let mut error = Code::InvalidConfig.error(message).at(steps.remove(0).span);
        error.notes = steps;
        Some(error)
    }
}

/// A folder without links has its parents without asking the file system.
fn from_real_folder(folder: &Path, path: &Path) -> PathBuf {
    let steps_up = path.components().take_while(|part| *part == Component::ParentDir).count();
    let start = folder.ancestors().nth(steps_up).unwrap_or(Path::new("/"));
    start.join(PathBuf::from_iter(path.components().skip(steps_up)))
}
