//! Resolves what a provider is compiled against: a section of the config, then the request's lists.

use std::path::{Path, PathBuf};

use super::config::{self, ContextSection, Package};
use super::header::PRELUDE_NAME;
use super::manifest::llvm_folders;
use super::options::CompileOptions;
use super::support::{Support, SupportKind};
use super::{Header, compile_commands, invalid};
use crate::tools::ClangChoice;
use crate::util::lex;
use crate::util::overlays::Overlays;
use crate::util::paths::absolute;
use crate::util::text::{Source, given};
use crate::wire::{Code, CosmoEvalRequest, Diagnostic};

pub const DEFAULT_STANDARD: &str = "c++17";
pub const DEFAULT_PROFILE: &str = "dev";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// Where the request comes from, for telling one context's history from another's.
    pub home: String,
    /// The folder of the package that the context is from.
    pub root: PathBuf,
    pub directory: PathBuf,
    pub backend: Backend,
    /// Whether what is built, and when, may follow cost and use.
    pub is_adaptive: bool,
    pub clang: ClangChoice,
    pub gnu_toolchain: Option<String>,
    pub standard: String,
    pub triple: Option<String>,
    pub profile: String,
    pub options: Vec<String>,
    /// The `-fsanitize=` options, which only [`Backend::Plain`] takes.
    pub sanitizers: Vec<String>,
    /// The files, and then the texts of the prelude.
    pub headers: Vec<Header>,
    /// Those texts as they were given, for excerpts.
    pub prelude: Vec<Source>,
    /// Qualified names that must resolve.
    pub names: Vec<String>,
    /// The packages that pkg-config is asked only for options.
    pub packages: Vec<String>,
    /// The `compile_commands.json` that options came from.
    pub database: Option<PathBuf>,
    pub support: Vec<Support>,
    pub primes: Vec<Source>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    #[default]
    Modules,
    Textual,
    Plain,
}

/// The context, and the files that were read for it. Its section and libraries are `package`'s,
/// and its toolchain and planner are `calling`'s.
pub fn resolve(
    request: &CosmoEvalRequest,
    backend: Backend,
    section_name: Option<&str>,
    package: &Package,
    calling: &Package,
    directory: &Path,
    overlays: &Overlays,
) -> Result<(Context, Vec<PathBuf>), Diagnostic> {
    let sections = &package.config.context;
    let section = match section_name {
        Some(name) => sections.get(name).ok_or_else(|| {
            invalid(
                "context",
                config::no_such("context", name, sections.keys().map(String::as_str)),
            )
        })?,
        None => &ContextSection::default(),
    };
    let identity = &request.toolchain_identity;
    let target = &request.target;
    let program =
        |name: &str, base| if name.contains('/') { absolute(base, name) } else { name.into() };
    let mut options = CompileOptions::new(backend, overlays);
    let entry = add_database_options(&mut options, section, package, overlays)?;
    let standard = given(&target.cxx_standard).or(given(&section.std));
    let standard = standard.or(entry.as_ref().map(|it| it.standard.as_str()));
    let triple =
        given(&target.target_triple).or(entry.as_ref().and_then(|it| it.triple.as_deref()));
    let mut context = Context {
        home: format!("{}#{}", package.root.display(), section_name.unwrap_or_default()),
        root: package.root.clone(),
        directory: directory.to_owned(),
        backend,
        is_adaptive: calling.config.planner.adaptive.unwrap_or(true),
        clang: ClangChoice {
            requested: given(&identity.clang_executable).map(|name| program(name, directory)),
            configured: given(&calling.config.toolchain.clang)
                .map(|name| program(name, &calling.root)),
            llvm_folders: llvm_folders(&calling.root),
        },
        gnu_toolchain: given(&identity.gnu_toolchain).map(|path| absolute(directory, path)),
        standard: standard.unwrap_or(DEFAULT_STANDARD).to_owned(),
        triple: triple.map(str::to_owned),
        packages: [&section.pkg_config[..], &request.pkg_config].concat(),
        database: entry.as_ref().map(|it| it.database.clone()),
        profile: given(&target.build_profile).unwrap_or(DEFAULT_PROFILE).to_owned(),
        ..Context::default()
    };

    add_section_options(&mut options, section, package)?;
    context.add_section(section, package, overlays)?;
    let mut files: Vec<_> = context.primes.iter().map(|it| PathBuf::from(&it.name)).collect();
    add_request_options(&mut options, request, directory)?;
    context.add_request(request, package, overlays)?;
    context.headers.splice(..0, options.forced_headers);
    context.options = options.arguments;
    context.sanitizers = options.sanitizers;
    files.extend(options.files);
    files.extend(context.database.clone());
    Ok((context, files))
}

impl Backend {
    pub(super) fn named(name: Option<&str>) -> Result<Self, Diagnostic> {
        match name {
            None | Some("clang-modules" | "clang-pch-executable") => Ok(Self::Modules),
            Some("clang-textual") => Ok(Self::Textual),
            Some("clang-plain") => Ok(Self::Plain),
            Some(name @ ("clang-repl" | "clangInterpreter" | "clang-interpreter")) => {
                let message =
                    format!("`{name}` is an interpreter, which can differ from ordinary Clang");
                Err(Code::UnsupportedBackend.error(message).hint("use `clang-modules`"))
            }
            Some(name) => Err(invalid(
                "backend",
                format!("{name:?} is neither `clang-modules`, `clang-textual` nor `clang-plain`"),
            )),
        }
    }
}

impl Context {
    /// Whether the two differ in nothing but their preludes.
    pub fn is_alike_below_prelude(&self, other: &Self) -> bool {
        let below = |it: &Self| Self {
            headers: it.headers[..it.headers.len() - it.prelude.len()].to_vec(),
            prelude: Vec::new(),
            ..it.clone()
        };
        below(self) == below(other)
    }

    fn add_section(
        &mut self,
        section: &ContextSection,
        package: &Package,
        overlays: &Overlays,
    ) -> Result<(), Diagnostic> {
        for spelling in &section.headers {
            let header = Header::parse(spelling, &package.root, overlays);
            self.headers.push(header.map_err(|why| package.error_about(spelling, why))?);
        }
        for name in &section.support {
            let name = name.get_ref();
            let found = Support::declared(name, package).or_else(|| Support::staged(name, package));
            let gone = || package.error_about(name, format!("`{name}` is no longer staged"));
            self.support.push(found.ok_or_else(gone)?);
        }
        for path in &section.prime {
            let source = Source::read(&package.root.join(path), overlays);
            self.primes.push(source.map_err(|why| package.error_about(path, why))?);
        }
        Ok(())
    }

    fn add_request(
        &mut self,
        request: &CosmoEvalRequest,
        package: &Package,
        overlays: &Overlays,
    ) -> Result<(), Diagnostic> {
        for (at, spelling) in request.headers.iter().enumerate() {
            let header = Header::parse(spelling, &self.directory, overlays);
            self.headers.push(header.map_err(|why| invalid(&format!("headers[{at}]"), why))?);
        }
        for (at, import) in request.imports.iter().enumerate() {
            self.add_import(import).map_err(|why| invalid(&format!("imports[{at}]"), why))?;
        }
        for (at, text) in request.prelude.iter().enumerate() {
            let source = Source::inline(format!("{PRELUDE_NAME}{at}>"), text, &self.directory);
            self.headers.push(Header::of_prelude(&source, overlays));
            self.prelude.push(source);
        }
        for name in &request.support_library_identities {
            if self.support.iter().all(|support| support.name != *name) {
                let found = Support::declared(name, package)
                    .or_else(|| Support::searched(name, request, &self.directory))
                    .or_else(|| Support::staged(name, package));
                self.support.push(
                    found.unwrap_or(Support { name: name.clone(), kind: SupportKind::Label }),
                );
            }
        }
        for (at, text) in request.prime_sources.iter().enumerate() {
            self.primes.push(Source::inline(
                format!("<primeSources[{at}]>"),
                text,
                &self.directory,
            ));
        }
        Ok(())
    }

    fn add_import(&mut self, import: &str) -> Result<(), String> {
        if let Some(name) = import.strip_prefix("@lib/").unwrap_or(import).strip_prefix("c++/") {
            self.headers.push(Header::parse(
                &format!("<{name}>"),
                &self.directory,
                &Overlays::default(),
            )?);
        } else if lex::is_qualified_name(import) {
            self.names.push(import.to_owned());
        } else {
            return Err(format!("{import:?} is neither `c++/HEADER` nor a qualified name"));
        }
        Ok(())
    }
}

fn add_database_options(
    options: &mut CompileOptions,
    section: &ContextSection,
    package: &Package,
    overlays: &Overlays,
) -> Result<Option<compile_commands::Entry>, Diagnostic> {
    let (Some(place), Some(like)) = (&section.compile_commands, &section.like) else {
        return Ok(None);
    };
    let entry =
        compile_commands::read(&package.root.join(place), &package.root.join(like), overlays);
    let entry = entry.map_err(|why| package.error_about(like, why))?;
    options.extend(&entry.options, &entry.directory).map_err(|refusal| {
        package.error_about(like, format!("{}: {refusal}", entry.database.display()))
    })?;
    Ok(Some(entry))
}

fn add_section_options(
    options: &mut CompileOptions,
    section: &ContextSection,
    package: &Package,
) -> Result<(), Diagnostic> {
    let mut all = include_options(&section.include_paths, &package.root);
    all.extend(section.defines.iter().map(|define| format!("-D{define}")));
    all.extend_from_slice(&section.options);
    options.extend(&all, &package.root).map_err(|refusal| {
        let name = refusal.option.strip_prefix("-D");
        let define = section.defines.iter().find(|define| name == Some(define));
        package.error_about(define.unwrap_or(&refusal.option), refusal.to_string())
    })
}

fn add_request_options(
    options: &mut CompileOptions,
    request: &CosmoEvalRequest,
    base: &Path,
) -> Result<(), Diagnostic> {
    let includes = include_options(&request.include_paths, base);
    for (field, list) in [("includePaths", &includes), ("compileOptions", &request.compile_options)]
    {
        options.extend(list, base).map_err(|refusal| {
            match list.iter().position(|option| *option == refusal.option) {
                Some(at) => invalid(&format!("{field}[{at}]"), refusal),
                None => invalid(field, refusal),
            }
        })?;
    }
    Ok(())
}

fn include_options(folders: &[String], base: &Path) -> Vec<String> {
    folders.iter().map(|folder| format!("-I{}", absolute(base, folder))).collect()
}
