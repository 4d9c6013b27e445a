//! Support libraries: native code that is built or linked once and shared by providers.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::clang::{Clang, LINE_TABLES, Unit, diagnostics, trace, words};
use crate::engine::Session;
use crate::link::{Link, Object};
use crate::resolve::{Context, SupportKind, find_library};
use crate::shipped;
use crate::store::{Bucket, Held, Key, Observation, Stage, unavailable};
use crate::sys::process::Command;
use crate::toolchain::{Question, is_common_system_path};
use crate::wire::{Code, Diagnostic, Failure, Fallible};

pub const LIBRARY: &str = "support.so";

#[derive(Debug, Serialize, Deserialize)]
pub struct Support {
    pub name: String,
    pub form: Form,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Form {
    /// Compiled from sources into the entry's [`LIBRARY`].
    Compiled,
    /// This archive, linked whole into the entry's [`LIBRARY`].
    Static(PathBuf),
    /// A shared library, loaded where it is so that it finds its own dependencies.
    Shared(PathBuf),
}

/// What pkg-config says of a package.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Package {
    pub compile_options: Vec<String>,
    folders: Vec<String>,
    libraries: Vec<String>,
}

/// Parts of the C and C++ runtime, which every provider has.
const RUNTIME: &[&str] =
    &["c", "m", "dl", "rt", "pthread", "util", "gcc", "gcc_s", "stdc++", "c++"];

const PKG_CONFIG_VARIABLES: &[&str] =
    &["PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR", "PKG_CONFIG_SYSROOT_DIR"];

/// Asks pkg-config about each of the context's packages, in order.
pub fn packages(session: &Session<'_>, context: &Context) -> Fallible<Vec<Held<Package>>> {
    let packages = context.support.iter().filter_map(|support| match &support.kind {
        SupportKind::PkgConfig(package) => Some(ask_pkg_config(session, &support.name, package)),
        _ => None,
    });
    packages.collect()
}

pub fn build_all(
    clang: &Clang<'_>,
    question: &Question,
    packages: &[Held<Package>],
) -> Fallible<Vec<Held<Support>>> {
    let (mut built, mut packages) = (Vec::new(), packages.iter());
    for support in &clang.context.support {
        let name = &support.name;
        match &support.kind {
            SupportKind::Label => {}
            SupportKind::Sources(sources) => {
                built.push(from_sources(clang, question, name, sources)?)
            }
            SupportKind::Library(path) => built.push(prebuilt(clang, name, path)?),
            SupportKind::PkgConfig(_) => {
                let Some(package) = packages.next() else { continue };
                let folders =
                    [&package.value.folders[..], &clang.toolchain.linker()?.folders].concat();
                for library in &package.value.libraries {
                    let path = Some(PathBuf::from(library)).filter(|path| path.is_absolute());
                    let missing = || {
                        fault(name, format!("pkg-config names -l{library}, which is not installed"))
                    };
                    let path =
                        path.or_else(|| find_library(library, &folders)).ok_or_else(missing)?;
                    built.push(prebuilt(clang, name, &path)?);
                }
            }
        }
    }
    Ok(built)
}

/// The code behind `<cosmo/macro.hpp>`, which serves every context of a toolchain.
pub fn macro_library(clang: &Clang<'_>, question: &Question) -> Fallible<Held<Support>> {
    let toolchain = question.for_own_code().ask(clang.session)?;
    let clang = Clang { toolchain: &toolchain.value, ..*clang };
    let key = Key::new(Bucket::Support, "the macro library")
        .with("compiler", &toolchain.value.fingerprint);
    clang.session.engine.store.get(clang.session.job, &key, |stage| {
        let sources = shipped::FILES.iter().filter(|(name, _)| name.ends_with(".cpp"));
        let source: String = sources.map(|(name, _)| format!("#include <../{name}>\n")).collect();
        let unit = Unit { own_header: "", prelude: "", source: &source, directory: Path::new("/") };
        let output = clang.compile(stage, &unit, &words(&["-O1", "-w", "-emit-obj"]))?;
        Failure::check(&diagnostics::read(&clang, &output, Code::ContextCompileFailed, None))?;
        let link = Link::new(&clang)?.object(&output.stdout, &Object::parse(&output.stdout)?)?;
        link.arguments(["-Bsymbolic-functions"])
            .run(stage, LIBRARY)?
            .map_err(|why| fault("cosmo", why))?;
        Ok(Support { name: "cosmo".to_owned(), form: Form::Compiled, warnings: Vec::new() })
    })
}

pub fn is_c(source: &Path) -> bool {
    source.extension().is_some_and(|extension| extension == "c")
}

/// The file to load.
pub fn path(support: &Held<Support>) -> PathBuf {
    match &support.value.form {
        Form::Shared(path) => path.clone(),
        _ => support.folder.join(LIBRARY),
    }
}

fn from_sources(
    clang: &Clang<'_>,
    question: &Question,
    name: &str,
    sources: &[PathBuf],
) -> Fallible<Held<Support>> {
    let key = key(clang, name).with_each("source", sources.iter().map(|path| path.display()));
    clang.session.get(&key, |stage| {
        let (mut objects, mut warnings) = (Vec::new(), Vec::new());
        for (at, source) in sources.iter().enumerate() {
            let is_c = is_c(source);
            let toolchain = question.for_support(is_c).ask(clang.session)?;
            let clang = Clang { toolchain: &toolchain.value, ..*clang };
            let (object, language) =
                (stage.path(&format!("{at}.o"))?, if is_c { "c" } else { "c++" });
            let files = ["-emit-obj", "-o", &object, "-x", language, &source.to_string_lossy()];
            let output = clang.run(stage, &[words(&LINE_TABLES), words(&files)].concat())?;
            warnings.extend(diagnostics::read(&clang, &output, Code::ContextCompileFailed, None));
            Failure::check(&warnings)?;
            Object::parse(
                &std::fs::read(&object).map_err(|error| unavailable(Path::new(&object), error))?,
            )?;
            objects.push(object);
        }
        let link = Link::new(clang)?.arguments(&objects).with_all_libraries();
        link.run(stage, LIBRARY)?.map_err(|why| fault(name, why))?;
        objects.iter().for_each(|object| drop(std::fs::remove_file(object)));
        Ok(Support { name: name.to_owned(), form: Form::Compiled, warnings })
    })
}

fn prebuilt(clang: &Clang<'_>, name: &str, path: &Path) -> Fallible<Held<Support>> {
    let key = Key::new(Bucket::Support, format!("the support library {name}"))
        .with("toolchain", &clang.toolchain.identity)
        .with("name", name)
        .with("library", path.display());
    clang.session.get(&key, |stage| {
        let before = Observation::now(path);
        let mut magic = [0; 8];
        let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic));
        read.map_err(|error| fault(name, format!("cannot read {}: {error}", path.display())))?;
        let form = match &magic {
            b"!<arch>\n" => link_archive(clang, stage, name, path)?,
            [0x7f, b'E', b'L', b'F', ..] => Form::Shared(path.to_owned()),
            _ => {
                return Err(fault(
                    name,
                    format!("{} is not a static or shared library", path.display()),
                ));
            }
        };
        stage.observe(&[before], &is_common_system_path);
        Ok(Support { name: name.to_owned(), form, warnings: Vec::new() })
    })
}

fn link_archive(
    clang: &Clang<'_>,
    stage: &mut Stage<'_>,
    name: &str,
    path: &Path,
) -> Fallible<Form> {
    let archive = path.to_string_lossy();
    let mut message = String::new();
    // Code built for an executable only links if it binds to its own variables.
    for binding in ["--no-undefined-version", "-Bsymbolic"] {
        let whole = [binding, "--strip-debug", "--whole-archive", &archive, "--no-whole-archive"];
        match Link::new(clang)?.arguments(whole).with_all_libraries().run(stage, LIBRARY)? {
            Ok(_) => return Ok(Form::Static(path.to_owned())),
            Err(why) => message = why,
        }
    }
    Err(fault(name, message))
}

fn ask_pkg_config(session: &Session<'_>, name: &str, package: &str) -> Fallible<Held<Package>> {
    let environment = &session.engine.environment;
    let variables =
        PKG_CONFIG_VARIABLES.iter().map(|name| environment.get(name).unwrap_or_default());
    let key = Key::new(Bucket::Support, format!("the pkg-config package {package}"))
        .with("package", package)
        .with_each("search path", variables.clone())
        .with_each(
            "directory",
            variables.clone().any(|it| !it.is_empty()).then(|| session.engine.directory.display()),
        );
    session.get(&key, |stage| {
        let program = environment.find_program("pkg-config");
        let program =
            program.ok_or_else(|| fault(name, "pkg-config is not installed".to_owned()))?;
        let arguments = words(&[&program, "--cflags", "--libs", "--", package]);
        stage.note_command(&arguments);
        let mut command = Command::new(arguments, &session.engine.directory);
        command.environment = environment.only(PKG_CONFIG_VARIABLES);
        let traced = trace::run(session, command)?;
        stage.observe(&traced.observations, &is_common_system_path);
        let flags = shlex::split(&String::from_utf8_lossy(&traced.output.stdout));
        let Some(flags) = flags.filter(|_| traced.output.status.success()) else {
            return Err(fault(name, format!("pkg-config: {}", traced.output.stderr.trim())));
        };
        let (mut found, mut flags) = (Package::default(), flags.into_iter());
        while let Some(flag) = flags.next() {
            match (flag.get(..2).unwrap_or_default(), flag.get(2..).unwrap_or_default()) {
                ("-L", folder) => {
                    found.folders.push(crate::resolve::absolute(&session.engine.directory, folder))
                }
                ("-l", library) if RUNTIME.contains(&library) => {}
                ("-l", library) => found.libraries.push(library.to_owned()),
                ("-i", "system") => {
                    found.compile_options.extend([flag].into_iter().chain(flags.next()))
                }
                _ if flag.starts_with('/') => found.libraries.push(flag),
                _ if flag.starts_with("-Wl,") => {}
                _ => found.compile_options.push(flag),
            }
        }
        Ok(found)
    })
}

fn key(clang: &Clang<'_>, name: &str) -> Key {
    let key = clang.key(Bucket::Support, format!("the support library {name}")).with("name", name);
    key.in_lineage(format!("{}: support {name}", clang.context.home))
}

fn fault(name: &str, why: String) -> Failure {
    Code::ContextCompileFailed.error(format!("the support library `{name}`: {why}")).into()
}
