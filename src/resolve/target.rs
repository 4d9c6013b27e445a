//! Binds a context to a real toolchain, for the target that it names and, if need be, for the host.

use std::path::{Path, PathBuf};

use super::packages::{self, PkgConfig};
use super::{Context, Header};
use crate::platform::{Capability, host};
use crate::store::Lease;
use crate::tools::{Compiler, Driver, Language, Services, Toolchain, shipped};
use crate::wire::{Code, Failure, Fallible, ToolchainIdentity};

/// The GCC that Cosmo itself is built with.
const GCC_VARIABLE: &str = "COSMO_GCC_TOOLCHAIN";

/// A context, and the compiler that builds it.
pub struct Target {
    pub context: Context,
    pub driver: Driver,
    /// What pkg-config said of the context's packages, in their order.
    pub packages: Vec<Lease<PkgConfig>>,
    /// The folder that holds `cosmo/macro.hpp`, as Clang knows it.
    pub shipped_headers: String,
    empty_folder: String,
    toolchain: Toolchain,
    can_load_libclang: bool,
    _shipped: Lease<()>,
}

impl Target {
    pub fn new(services: Services<'_>, mut context: Context) -> Fallible<Self> {
        if context.gnu_toolchain.is_none() {
            let of_cosmo = services.environment.path(GCC_VARIABLE);
            context.gnu_toolchain = of_cosmo.map(|path| path.to_string_lossy().into_owned());
        }
        let packages = packages::ask_all(services, &context)?;
        let forced = packages.iter().flat_map(|package| &package.value.forced_headers);
        let parse = |name: &String| Header::parse(name, &context.directory, &services.job.overlays);
        let forced = forced.map(parse).collect::<Result<Vec<_>, _>>();
        context.headers.splice(..0, forced.map_err(|why| Code::ContextCompileFailed.error(why))?);
        let shipped = shipped::files(services.cache)?;
        let driver = driver(services, &context, &packages)?;
        let toolchain = driver.toolchain(services).map_err(|Failure(mut errors)| {
            // The user has not written these options, and would look for them in vain.
            if let (Some(error), Some(database)) = (errors.first_mut(), &context.database)
                && error.is(Code::InvalidRequest)
            {
                *error = error
                    .clone()
                    .hint(format!("the context takes options from {}", database.display()));
            }
            Failure(errors)
        })?;
        if toolchain.is_foreign() {
            // These serve providers, which are never built for a foreign target.
            context.headers.retain(|header| !header.is_shipped());
        }
        let shipped_headers = services.cache.root().movable(&shipped.path(shipped::INCLUDE));
        let can_load_libclang = services.capabilities.has(Capability::Libclang);
        Ok(Self {
            context,
            driver,
            packages,
            shipped_headers,
            empty_folder: services.cache.root().movable(&shipped.path(shipped::EMPTY)),
            toolchain,
            can_load_libclang,
            _shipped: shipped,
        })
    }

    pub fn toolchain(&self) -> &Toolchain {
        &self.toolchain
    }

    /// The libclang that belongs to the toolchain, if it has one.
    pub fn libclang(&self) -> Option<PathBuf> {
        let toolchain = self.toolchain();
        let program = Path::new(&toolchain.compiler[0]);
        host::libclang_beside(program, toolchain.release).filter(|_| self.can_load_libclang)
    }

    pub fn libclang_remedy(&self) -> String {
        host::libclang_remedy(self.toolchain().release)
    }

    pub fn compiler<'a>(&'a self, services: Services<'a>) -> Compiler<'a> {
        Compiler::new(services, self.toolchain(), &self.shipped_headers)
    }

    /// The compiler of a layer that other packages may use.
    pub fn shared_compiler<'a>(&'a self, services: Services<'a>) -> Compiler<'a> {
        self.compiler(services).searching(&self.empty_folder)
    }

    pub fn identity(&self) -> ToolchainIdentity {
        let Toolchain { executable, version, .. } = self.toolchain();
        ToolchainIdentity {
            clang_executable: Some(executable.clone()),
            gnu_toolchain: self.context.gnu_toolchain.clone(),
            llvm_version: Some(version.clone()),
            clang_version: Some(version.clone()),
            target_platform: Some(host::NAME.to_owned()),
            target_architecture: Some(std::env::consts::ARCH.to_owned()),
            ..ToolchainIdentity::default()
        }
    }
}

fn driver(
    services: Services<'_>,
    context: &Context,
    packages: &[Lease<PkgConfig>],
) -> Fallible<Driver> {
    let executable = services.toolchains.find(&context.clang, services.environment)?;
    let mut arguments = vec![format!("-std={}", context.standard)];
    if let Some(triple) = &context.triple {
        arguments.push(format!("--target={triple}"));
    }
    if let Some(path) = &context.gnu_toolchain {
        if !Path::new(path).is_dir() {
            return Code::MissingClang.fail(format!(
                "toolchainIdentity.gnuToolchain or {GCC_VARIABLE} selects `{path}`, which is not a folder"
            ));
        }
        arguments.push(format!("--gcc-toolchain={path}"));
    }
    let for_host = context.triple.as_deref().is_none_or(host::can_run);
    // The user's own choice comes later, and so wins.
    if for_host && let Some(sdk) = services.toolchains.sdk(services)? {
        arguments.extend(["-isysroot".to_owned(), sdk]);
    }
    if context.profile == "release" {
        arguments.push("-O2".to_owned());
    }
    arguments.extend_from_slice(&context.options);
    for package in packages {
        arguments.extend_from_slice(&package.value.compile_options);
    }
    Ok(Driver {
        executable,
        language: Language::Cxx,
        arguments,
        directory: context.directory.clone(),
        for_host,
    })
}
