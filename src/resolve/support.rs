//! Resolves the names of support libraries to sources and files.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::config::Package;
use super::manifest::staged_library;
use super::target::Target;
use crate::platform::libraries;
use crate::util::overlays::Overlays;
use crate::util::paths::absolute;
use crate::util::text::regular_size;
use crate::wire::{Code, CosmoEvalRequest, Failure, Fallible};

/// A support library as a context names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Support {
    pub name: String,
    pub kind: SupportKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SupportKind {
    Sources(Vec<PathBuf>),
    Library(PathBuf),
    PkgConfig(String),
    /// Only a key ingredient.
    Label,
}

/// What a support library comes down to.
pub enum SupportInput<'a> {
    Sources(&'a [PathBuf]),
    File(PathBuf),
}

impl Support {
    /// The package's `[support.NAME]`.
    pub(super) fn declared(name: &str, package: &Package) -> Option<Self> {
        let section = package.config.support.get(name)?.get_ref();
        let path = |path: &String| PathBuf::from(absolute(&package.root, path));
        let kind = match (&section.library, &section.pkg_config) {
            (Some(library), _) => SupportKind::Library(path(library)),
            (_, Some(package)) => SupportKind::PkgConfig(package.clone()),
            _ => SupportKind::Sources(section.sources.iter().map(path).collect()),
        };
        Some(Self { name: name.to_owned(), kind })
    }

    /// The library that Cosmo has staged under that id.
    pub(super) fn staged(name: &str, package: &Package) -> Option<Self> {
        let kind = SupportKind::Library(staged_library(&package.root, name)?);
        Some(Self { name: name.to_owned(), kind })
    }

    /// The library of that name in the request's folders.
    pub(super) fn searched(name: &str, request: &CosmoEvalRequest, base: &Path) -> Option<Self> {
        let folders: Vec<_> =
            request.library_search_paths.iter().map(|at| absolute(base, at)).collect();
        let stems = [name.to_owned(), format!("cosmo_{}", name.replace('-', "_"))];
        let found = stems.iter().find_map(|stem| libraries::find(stem, &folders))?;
        Some(Self { name: name.to_owned(), kind: SupportKind::Library(found) })
    }
}

impl Target {
    /// Each support library's name and inputs. A package may have several files, or none.
    pub fn support_inputs(&self, overlays: &Overlays) -> Fallible<Vec<(&str, SupportInput<'_>)>> {
        let mut inputs = Vec::new();
        let mut packages = self.packages.iter();
        for Support { name, kind } in &self.context.support {
            let name = name.as_str();
            match kind {
                SupportKind::Label => {}
                SupportKind::Sources(sources) => {
                    for path in sources.iter().filter(|path| overlays.get(path).is_none()) {
                        let unreadable =
                            |why| fault(name, format!("cannot read {}: {why}", path.display()));
                        regular_size(path).map_err(unreadable)?;
                    }
                    inputs.push((name, SupportInput::Sources(sources)));
                }
                SupportKind::Library(path) => {
                    inputs.extend(files_behind(name, path, &self.toolchain().linker()?.folders)?);
                }
                SupportKind::PkgConfig(_) => {
                    let Some(package) = packages.next() else { continue };
                    let standard = &self.toolchain().linker()?.folders;
                    let folders = [&package.value.folders[..], standard].concat();
                    for library in &package.value.libraries {
                        inputs.extend(files_behind(
                            name,
                            &locate(name, library, &folders)?,
                            &folders,
                        )?);
                    }
                }
            }
        }
        Ok(inputs)
    }
}

pub fn fault(name: &str, why: impl Display) -> Failure {
    Code::ContextCompileFailed.error(format!("the support library `{name}`: {why}")).into()
}

fn files_behind<'a>(
    name: &'a str,
    library: &Path,
    folders: &[String],
) -> Fallible<Vec<(&'a str, SupportInput<'a>)>> {
    let files = libraries::behind(library, folders).map_err(|why| fault(name, why))?;
    Ok(files.into_iter().map(|file| (name, SupportInput::File(file))).collect())
}

fn locate(name: &str, library: &str, folders: &[String]) -> Fallible<PathBuf> {
    if Path::new(library).is_absolute() {
        return Ok(library.into());
    }
    libraries::find(library, folders)
        .ok_or_else(|| fault(name, format!("pkg-config names -l{library}, which is not installed")))
}
