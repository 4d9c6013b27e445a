//! Turns a request and a package's config into one explicit, validated description of the work.
//!
//! Later steps never see the config or a relative path. Nothing here starts a process.

pub mod expected;
pub mod header;
pub mod options;
mod provider;

use std::num::NonZeroU64;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

pub use self::header::Header;
pub use self::options::Options;
pub use self::provider::{DEFAULT_ENTRY, Provider};
use crate::config::{self, ContextSection, Package};
use crate::job::Limits;
use crate::lex;
use crate::wire::{Code, CosmoEvalRequest, Diagnostic, Fallible, json};

pub const DEFAULT_STANDARD: &str = "c++17";
pub const DEFAULT_PROFILE: &str = "dev";

#[derive(Clone, Debug)]
pub struct Work {
    pub context: Context,
    /// The config's context that it starts from.
    pub section: Option<String>,
    pub provider: Option<Provider>,
    pub sandbox: bool,
    /// The files that were read to resolve the request.
    pub dependencies: Vec<PathBuf>,
}

/// Everything that a provider is compiled against.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// Where the request comes from, for telling one context's history from another's.
    pub home: String,
    pub directory: PathBuf,
    pub clang: Option<String>,
    pub configured_clang: Option<String>,
    pub gnu_toolchain: Option<String>,
    pub standard: String,
    pub triple: Option<String>,
    pub profile: String,
    pub options: Vec<String>,
    pub headers: Vec<Header>,
    /// Qualified names that must resolve.
    pub names: Vec<String>,
    pub support: Vec<Support>,
    pub primes: Vec<Source>,
    /// Whether the request asks for the reference backend.
    pub textual: bool,
}

/// C++ text, what diagnostics call it, and where its quoted includes start.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    pub directory: PathBuf,
}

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

/// `file` stands in for the request's source, when a command names one.
pub fn resolve(
    request: &CosmoEvalRequest,
    file: Option<&Path>,
    package: &Package,
    directory: &Path,
) -> Fallible<Work> {
    check_size(request)?;
    let mut work = Work {
        context: Context::default(),
        section: None,
        provider: None,
        sandbox: package.config.sandbox.enabled.unwrap_or(true),
        dependencies: package.file.iter().cloned().collect(),
    };
    let textual = is_textual(given(&request.backend))?;
    let (provider, its_context) = provider::resolve(request, file, package, directory)?;
    let name = given(&request.context).or(its_context);
    work.section = name.map(str::to_owned);
    let none = ContextSection::default();
    let section = name.map_or(Ok(&none), |name| {
        let contexts = &package.config.context;
        let unknown = || invalid("context", config::no_such("context", name, contexts));
        contexts.get(name).ok_or_else(unknown)
    })?;

    let identity = &request.toolchain_identity;
    let program =
        |name: &str, base| if name.contains('/') { absolute(base, name) } else { name.into() };
    work.context = Context {
        home: format!("{}#{}", package.root.display(), name.unwrap_or_default()),
        directory: directory.to_owned(),
        clang: given(&identity.clang_executable).map(|name| program(name, directory)),
        configured_clang: given(&package.config.toolchain.clang)
            .map(|name| program(name, &package.root)),
        gnu_toolchain: given(&identity.gnu_toolchain).map(|path| absolute(directory, path)),
        standard: (given(&request.target.cxx_standard).or(given(&section.std)))
            .unwrap_or(DEFAULT_STANDARD)
            .to_owned(),
        triple: given(&request.target.target_triple).map(str::to_owned),
        profile: given(&request.target.build_profile).unwrap_or(DEFAULT_PROFILE).to_owned(),
        textual,
        ..Context::default()
    };
    let mut options = Options::default();
    work.add_section(section, package, &mut options)?;
    work.add_request(request, package, &mut options)?;
    work.context.headers.splice(..0, options.forced_headers);
    work.context.options = options.arguments;
    work.dependencies.extend(options.files);
    let source = provider.iter().map(|provider| &provider.source.name);
    work.dependencies.extend(source.filter(|name| name.starts_with('/')).map(PathBuf::from));
    work.provider = provider;
    Ok(work)
}

pub fn limits(request: &CosmoEvalRequest, package: &Package) -> Fallible<Limits> {
    let (asked, config, default) =
        (&request.resource_limits, &package.config.limits, Limits::default());
    let pick = |name, asked: Option<u64>, configured: Option<NonZeroU64>| match asked {
        Some(0) => Err(invalid(&format!("resourceLimits.{name}"), "a limit cannot be zero")),
        // Capped so that no deadline or sum overflows. It is still years, or petabytes.
        _ => Ok(asked.or(configured.map(NonZeroU64::get)).map(|limit| limit.min(1 << 50))),
    };
    let time = |millis: Option<u64>, default| millis.map_or(default, Duration::from_millis);
    let run = pick("timeoutMillis", asked.timeout_millis, config.timeout_millis)?;
    let compile =
        pick("compileTimeoutMillis", asked.compile_timeout_millis, config.compile_timeout_millis)?;
    let output = pick("maxOutputBytes", asked.max_output_bytes, config.max_output_bytes)?;
    let memory = pick("maxMemoryBytes", asked.max_memory_bytes, config.max_memory_bytes)?;
    Ok(Limits {
        run_time: time(run, default.run_time),
        compile_time: time(compile, default.compile_time),
        output_bytes: output.unwrap_or(default.output_bytes),
        memory_bytes: memory.unwrap_or(default.memory_bytes),
    })
}

/// A field's text, unless it is absent or empty.
pub fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

/// Joins without resolving `..` or links, which only the file system can do rightly.
pub fn absolute(base: &Path, path: impl AsRef<Path>) -> String {
    let joined = base.join(path);
    let parts = joined.components().filter(|part| *part != Component::CurDir);
    parts.collect::<PathBuf>().to_string_lossy().into_owned()
}

impl Work {
    fn add_section(
        &mut self,
        section: &ContextSection,
        package: &Package,
        options: &mut Options,
    ) -> Result<(), Diagnostic> {
        let (context, root) = (&mut self.context, &package.root);
        let includes =
            section.include_paths.iter().map(|path| format!("-I{}", absolute(root, path)));
        let defines = section.defines.iter().map(|define| format!("-D{define}"));
        let all: Vec<_> = includes.chain(defines).chain(section.options.iter().cloned()).collect();
        options.extend(&all, root).map_err(|(option, why)| {
            let define = section.defines.iter().find(|it| option.strip_prefix("-D") == Some(it));
            let written = define.unwrap_or(&option);
            package.error_about(written, format!("cannot use the option `{option}`: {why}"))
        })?;
        for spelling in &section.headers {
            let header = Header::parse(spelling, root);
            context.headers.push(header.map_err(|why| package.error_about(spelling, why))?);
        }
        for name in &section.support {
            context.support.extend(declared_support(name.get_ref(), package));
        }
        for path in &section.prime {
            let source =
                Source::read(&root.join(path)).map_err(|why| package.error_about(path, why))?;
            self.dependencies.push(source.name.clone().into());
            context.primes.push(source);
        }
        Ok(())
    }

    fn add_request(
        &mut self,
        request: &CosmoEvalRequest,
        package: &Package,
        options: &mut Options,
    ) -> Result<(), Diagnostic> {
        let context = &mut self.context;
        let base = context.directory.clone();
        let includes =
            request.include_paths.iter().map(|path| format!("-I{}", absolute(&base, path)));
        let includes = ("includePaths", &includes.collect());
        for (field, list) in [includes, ("compileOptions", &request.compile_options)] {
            options.extend(list, &base).map_err(|(option, why)| {
                let at = list.iter().position(|other| *other == option);
                let place = at.map_or(field.to_owned(), |at| format!("{field}[{at}]"));
                invalid(&place, format!("cannot use the option `{option}`: {why}"))
            })?;
        }
        for (at, spelling) in request.headers.iter().enumerate() {
            let header = Header::parse(spelling, &base);
            context.headers.push(header.map_err(|why| invalid(&format!("headers[{at}]"), why))?);
        }
        for (at, import) in request.imports.iter().enumerate() {
            let refuse = |why| invalid(&format!("imports[{at}]"), why);
            match import.strip_prefix("c++/") {
                Some(name) => {
                    context
                        .headers
                        .push(Header::parse(&format!("<{name}>"), &base).map_err(refuse)?);
                }
                None if lex::is_qualified_name(import) => context.names.push(import.clone()),
                None => {
                    return Err(refuse(format!(
                        "{import:?} is neither `c++/HEADER` nor a qualified name"
                    )));
                }
            }
        }
        for name in &request.support_library_identities {
            if context.support.iter().all(|support| support.name != *name) {
                let support = declared_support(name, package);
                context
                    .support
                    .push(support.unwrap_or_else(|| found_support(name, request, &base)));
            }
        }
        context.primes.extend(
            request
                .prime_sources
                .iter()
                .enumerate()
                .map(|(at, text)| Source::inline(format!("<primeSources[{at}]>"), text, &base)),
        );
        Ok(())
    }
}

impl Source {
    fn inline(name: String, text: &str, directory: &Path) -> Self {
        Self { name, text: json::without_bom(text).to_owned(), directory: directory.to_owned() }
    }

    fn read(path: &Path) -> Result<Self, String> {
        let name = absolute(Path::new("/"), path);
        let directory = Path::new(&name).parent().unwrap_or(path).to_owned();
        Ok(Self { text: config::read_text(path)?, name, directory })
    }
}

fn declared_support(name: &str, package: &Package) -> Option<Support> {
    let section = package.config.support.get(name)?.get_ref();
    let path = |path: &String| PathBuf::from(absolute(&package.root, path));
    let kind = match (&section.library, &section.pkg_config) {
        (Some(library), _) => SupportKind::Library(path(library)),
        (_, Some(package)) => SupportKind::PkgConfig(package.clone()),
        _ => SupportKind::Sources(section.sources.iter().map(path).collect()),
    };
    Some(Support { name: name.to_owned(), kind })
}

fn found_support(name: &str, request: &CosmoEvalRequest, base: &Path) -> Support {
    let folders: Vec<_> =
        request.library_search_paths.iter().map(|at| absolute(base, at)).collect();
    let stems = [name.to_owned(), format!("cosmo_{}", name.replace('-', "_"))];
    let found = stems.iter().find_map(|stem| find_library(stem, &folders));
    Support { name: name.to_owned(), kind: found.map_or(SupportKind::Label, SupportKind::Library) }
}

/// What `-lNAME` means to the linker.
pub fn find_library(name: &str, folders: &[String]) -> Option<PathBuf> {
    let files = |folder: &String| {
        ["so", "a"].map(|kind| Path::new(folder).join(format!("lib{name}.{kind}")))
    };
    folders.iter().flat_map(files).find(|file| file.is_file())
}

fn is_textual(backend: Option<&str>) -> Fallible<bool> {
    match backend {
        None | Some("clang-modules" | "clang-pch-executable") => Ok(false),
        Some("clang-textual") => Ok(true),
        Some(name @ ("clang-repl" | "clangInterpreter" | "clang-interpreter")) => {
            let message =
                format!("`{name}` is an interpreter, which can differ from ordinary Clang");
            Err(Code::UnsupportedBackend.error(message).hint("use `clang-modules`").into())
        }
        Some(name) => {
            let message = format!("{name:?} is neither `clang-modules` nor `clang-textual`");
            Err(invalid("backend", message).into())
        }
    }
}

fn check_size(request: &CosmoEvalRequest) -> Result<(), Diagnostic> {
    let texts = request.serialized_input.iter().chain(&request.generated_entry_source);
    if texts.chain(&request.prime_sources).map(String::len).sum::<usize>() > json::MAX_REQUEST_BYTES
    {
        return Err(too_large());
    }
    Ok(())
}

pub fn too_large() -> Diagnostic {
    let limit = json::MAX_REQUEST_BYTES >> 20;
    Code::InvalidRequest.error(format!("the request passes the limit of {limit} MiB"))
}

fn invalid(field: &str, why: impl std::fmt::Display) -> Diagnostic {
    Code::InvalidRequest.error(format!("{field}: {why}"))
}
