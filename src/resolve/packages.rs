//! Asks pkg-config about a context's packages.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Context;
use super::support::{self, SupportKind};
use crate::platform::libraries::RUNTIME_NAMES;
use crate::platform::{Capability, Command, Observation, WatchScope, host};
use crate::store::{Bucket, Key, Lease, Unstorable};
use crate::tools::options::takes_next_argument;
use crate::tools::{Services, process};
use crate::util::paths::absolute;
use crate::util::text::words;
use crate::wire::{Code, Failure, Fallible};

/// What pkg-config says of a package.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PkgConfig {
    pub compile_options: Vec<String>,
    /// Those of `-include`, which come before the context's own.
    pub forced_headers: Vec<String>,
    pub folders: Vec<String>,
    /// Each is a path, or a name for `-l`.
    pub libraries: Vec<String>,
}

const VARIABLES: &[&str] = &["PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR", "PKG_CONFIG_SYSROOT_DIR"];

/// Options, each with a value, that only say how to link an executable.
const FOR_THE_LINKER: &[&str] = &["-Wl,", "-Xlinker", "-framework"];

/// Those of support libraries come first, in their order.
pub fn ask_all(services: Services<'_>, context: &Context) -> Fallible<Vec<Lease<PkgConfig>>> {
    let mut answers = Vec::new();
    for support in &context.support {
        if let SupportKind::PkgConfig(package) = &support.kind {
            answers.push(ask(services, package, &|why| support::fault(&support.name, why))?);
        }
    }
    for package in &context.packages {
        let fault = |why| {
            Code::ContextCompileFailed.error(format!("the package '{package}': {why}")).into()
        };
        answers.push(ask(services, package, &fault)?);
    }
    Ok(answers)
}

fn ask(
    services: Services<'_>,
    package: &str,
    fault: &dyn Fn(String) -> Failure,
) -> Fallible<Lease<PkgConfig>> {
    let environment = services.environment;
    let directory = environment.directory();
    let program = environment.find_program("pkg-config");
    let program = program.ok_or_else(|| fault("pkg-config is not installed".to_owned()))?;
    let values: Vec<_> =
        VARIABLES.iter().map(|it| environment.get(it).unwrap_or_default()).collect();
    let mut key = Key::new(Bucket::Support, format!("the pkg-config package {package}"))
        .with("program", &program)
        .with("package", package)
        .with_each("search path", &values);
    if values.iter().any(|value| !value.is_empty()) {
        key = key.with("directory", directory.display());
    }
    services.cache.get(&key, |stage| {
        let before = Observation::now(Path::new(&program));
        let arguments = words(&[&program, "--cflags", "--libs", "--", package]);
        stage.note_command(&arguments);
        let mut command = Command::new(arguments, directory);
        command.environment = environment.only(VARIABLES);
        let watched = process::run_watched(services, command, WatchScope::FilesAndPrograms)?;
        stage.observe(&[before], &host::is_system_path);
        stage.observe(&watched.observations, &host::is_system_path);
        if !services.capabilities.has(Capability::Watch) {
            stage.mark_uncacheable(Unstorable::Unwatched("pkg-config lists none".to_owned()));
        }
        match shlex::split(&String::from_utf8_lossy(&watched.output.stdout)) {
            Some(flags) if watched.output.status.success() => Ok(sort_flags(flags, directory)),
            _ => Err(fault(format!("pkg-config: {}", watched.output.stderr.trim()))),
        }
    })
}

fn sort_flags(flags: Vec<String>, directory: &Path) -> PkgConfig {
    let mut found = PkgConfig::default();
    let mut flags = flags.into_iter();
    while let Some(flag) = flags.next() {
        // What is joined to an option's name, or else the next flag.
        let mut value_of = |name: &str| match flag.strip_prefix(name)? {
            "" => flags.next(),
            joined => Some(joined.to_owned()),
        };
        if let Some(folder) = value_of("-L") {
            found.folders.push(absolute(directory, folder));
        } else if let Some(library) = value_of("-l") {
            found
                .libraries
                .extend(Some(library).filter(|it| !RUNTIME_NAMES.contains(&it.as_str())));
        } else if let Some(header) = value_of("-include").or_else(|| value_of("--include=")) {
            found.forced_headers.push(header);
        } else if FOR_THE_LINKER.iter().any(|name| value_of(name).is_some()) {
            continue;
        } else if flag.starts_with('/') {
            found.libraries.push(flag);
        } else {
            let value = takes_next_argument(&flag).then(|| flags.next()).flatten();
            found.compile_options.extend([flag].into_iter().chain(value));
        }
    }
    found
}
