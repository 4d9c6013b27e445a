//! Runs the driver and the compiler to learn what they are, and stores the answers.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::discover::missing;
use super::{Toolchain, commands, version};
use crate::platform::{
    Capability, Command, Inherited, Linker, Observation, Seen, WatchScope, host,
};
use crate::store::{Bucket, Key, Lease, Provenance, Stage, Unstorable};
use crate::tools::environment::XCODE_VARIABLE;
use crate::tools::process::{self, Watched};
use crate::tools::{Driver, Services};
use crate::util::text::{digest, words};
use crate::wire::{Code, Fallible};

/// Every supported Clang takes these, so they need no check.
const SAFE_OPTIONS: &[&str] = &["-std=c++17"];

/// The `-cc1` options that name the compiler's own folders and the system's.
const FOLDER_OPTIONS: &[&str] =
    &["-internal-isystem", "-internal-externc-isystem", "-resource-dir"];

/// What the driver may run on the linker's output.
const AFTER_LINKING: &[&str] = &["dsymutil", "dwarfdump", "objcopy"];

#[derive(Serialize, Deserialize)]
struct CompilerIdentity {
    version: String,
    release: u32,
    digest: String,
    is_watched: bool,
}

pub fn probe(services: Services<'_>, driver: &Driver) -> Fallible<Lease<Toolchain>> {
    // Options have absolute paths by now, except those hidden in a script, a file or a wrapper option.
    let hides_paths =
        |argument: &String| ["--config", "-X", "-Wp,"].iter().any(|it| argument.starts_with(it));
    let mut driver = driver.clone();
    if !driver.is_script() && !driver.arguments.iter().any(hides_paths) {
        driver.directory = "/".into();
    }
    let key = key(services, format!("the toolchain {}", driver.executable))
        .with("driver", &driver.executable)
        .with("language", driver.language.name())
        .with_each("option", &driver.arguments)
        .with("directory", driver.directory.display());
    services.cache.get_own(&key, |stage| learn(services, stage, &driver))
}

/// Whether a toolchain's recorded inputs are enough to recheck it within this evaluator.
pub fn is_lasting(provenance: &Provenance) -> bool {
    !matches!(provenance, Provenance::Unstored(Unstorable::InputChanged(_)))
}

fn key(services: Services<'_>, subject: String) -> Key {
    let library_path = services.environment.get(host::LIBRARY_PATH_VARIABLE);
    Key::new(Bucket::Toolchains, subject)
        .with("library path", library_path.unwrap_or_default())
        .with_each("Xcode", services.environment.get(XCODE_VARIABLE))
        .with("watched", services.capabilities.has(Capability::Watch))
        .with("loader", services.capabilities.has(Capability::Loader))
}

fn learn(services: Services<'_>, stage: &mut Stage<'_>, driver: &Driver) -> Fallible<Toolchain> {
    let Watched { output, mut observations } = dry_run(services, stage, driver)?;
    if output.stderr.contains("clang") {
        check_options(&output.stderr)?;
    }
    let mut all = commands::parse(&output.stderr);
    all.retain(|command| !AFTER_LINKING.iter().any(|tool| command[0].ends_with(tool)));
    let Some(cc1) = all.iter().find(|command| command.get(1).is_some_and(|it| it == "-cc1")) else {
        let said = output.stderr.lines().next().unwrap_or("it printed no command");
        return Err(missing(format!("{} is not a usable Clang: {said}", driver.executable)));
    };
    let compiler = identify(services, &cc1[0])?;
    stage.inherit(&compiler.state().inputs);

    let triple = commands::values(cc1, &["-triple"]).next().unwrap_or_default().to_owned();
    // An assembler may run between the compiler and the linker.
    let before_link = all.iter().rev().nth(1).unwrap_or(cc1);
    let object = commands::values(before_link, &["-o"]).next().unwrap_or_default();
    let link = all.last().filter(|_| driver.for_host && host::can_run(&triple));
    let linker = link.map(|link| Linker::from_driver(link, object).map_err(missing));
    let linker = linker.transpose()?;
    let mut options = commands::compiler(cc1, &driver.directory);
    if linker.is_some() && services.capabilities.has(Capability::Loader) {
        commands::make_loadable(&mut options);
    }
    let configs =
        output.stderr.lines().filter_map(|line| line.strip_prefix("Configuration file: "));
    observations.extend(configs.map(|file| Observation::now(&driver.directory.join(file))));
    let mut digests = vec![compiler.value.digest.clone()];
    digests.extend(linker.iter().flat_map(Linker::arguments).cloned());
    for file in linker.iter().flat_map(Linker::files) {
        observations.push(Observation::now(file));
        let found = services.cache.digests().of(file);
        digests.push(found.map_err(|error| missing(format!("{}: {error}", file.display())))?.0);
    }

    let mut toolchain = Toolchain {
        executable: driver.executable.clone(),
        version: compiler.value.version.clone(),
        release: compiler.value.release,
        identity: digest(digests),
        fingerprint: String::new(),
        shared_fingerprint: String::new(),
        triple,
        compiler: options,
        linker,
        system_folders: commands::values(cc1, FOLDER_OPTIONS).map(PathBuf::from).collect(),
        is_watched: compiler.value.is_watched,
    };
    toolchain.compiler.extend(words(toolchain.pinned_dates()));
    let toolchain = toolchain.with_fingerprints();
    if driver.arguments != SAFE_OPTIONS {
        try_options(services, driver, &toolchain)?;
    }

    let varies = varies(driver, &toolchain, &observations);
    if driver.is_script() {
        // A script may keep a log or a counter. What matters is which programs it ran.
        observations.retain(|look| look.seen != Seen::Unsure && !was_rewritten(look));
    }
    // The driver looks for GCC all over the machine, and a new one there is a change of system.
    let is_search = |path: &Path| !is_config(path) && !path.is_file();
    stage.observe(&observations, &|path| toolchain.is_system(path) || is_search(path));
    if varies {
        stage.mark_uncacheable(Unstorable::Varies);
    }
    Ok(toolchain)
}

/// Has the driver print the commands that it would run.
fn dry_run(services: Services<'_>, stage: &mut Stage<'_>, driver: &Driver) -> Fallible<Watched> {
    let action: &[&str] = if driver.for_host { &[] } else { &["-c"] };
    let files = ["-x", driver.language.name(), "/dev/null", "-o", "/dev/null"];
    let options = words(&[&["-###"], action, &files].concat());
    // It makes a file for the object even so. In the folder's real path, it would replace a `%`.
    let scratch = stage.path("")?;
    let mut command = driver.command(services.environment, &options);
    command.set("TMPDIR", &Inherited::Scratch.path());
    command.give_folder(Inherited::Scratch, scratch.as_ref());
    stage.note_command(&command.arguments);
    let watched = run_program(services, command)?;
    stage.clear();
    Ok(watched)
}

/// Runs a program, and observes it along with all that it loads and reads.
fn run_program(services: Services<'_>, command: Command<'_>) -> Fallible<Watched> {
    let program = Observation::now(Path::new(command.program()));
    let mut watched = process::run_watched(services, command, WatchScope::FilesAndPrograms)?;
    watched.observations.push(program);
    Ok(watched)
}

/// The driver passes some options on unread, such as the standard and the target.
fn try_options(services: Services<'_>, driver: &Driver, toolchain: &Toolchain) -> Fallible<()> {
    let action = words(&["-E", "-x", driver.language.name(), "/dev/null"]);
    let mut command = Command::new([&toolchain.compiler[..], &action].concat(), &driver.directory);
    command.environment = services.environment.for_children();
    check_options(&process::run(services, command)?.stderr)
}

/// Fails with any errors that Clang reports about its command line.
fn check_options(stderr: &str) -> Fallible<()> {
    let has_no_place = |before: &str| {
        before.starts_with("<command line>")
            || !before.starts_with(" \"") && before.matches(':').count() < 2
    };
    let errors = stderr.lines().filter_map(|line| line.split_once("error: "));
    let errors = errors.filter(|(before, _)| has_no_place(before));
    let errors: Vec<_> = errors.map(|(_, message)| message).collect();
    match errors.iter().find(|error| error.contains("target triple")) {
        Some(error) => Code::UnsupportedTarget.fail(*error),
        None if errors.is_empty() => Ok(()),
        None => {
            Code::InvalidRequest.fail(format!("Clang refuses the options: {}", errors.join("; ")))
        }
    }
}

/// Whether the driver's answer could differ in another process with the same files.
fn varies(driver: &Driver, toolchain: &Toolchain, observations: &[Observation]) -> bool {
    let real = |program: &str| Path::new(program).canonicalize().ok();
    let is_wrapped = real(&toolchain.compiler[0]) != real(&driver.executable);
    let mentions_native = |look: &Observation| {
        matches!(look.seen, Seen::File(_))
            && is_config(&look.path)
            && std::fs::read_to_string(&look.path).map_or(true, |text| text.contains("native"))
    };
    is_wrapped
        || !toolchain.is_watched
        || driver.arguments.iter().any(|argument| argument.ends_with("=native"))
        || observations.iter().any(mentions_native)
}

/// Hashes the compiler once for all the option sets that it is used with.
fn identify(services: Services<'_>, program: &str) -> Fallible<Lease<CompilerIdentity>> {
    let key = key(services, format!("the compiler {program}")).with("compiler", program);
    services.cache.get_own(&key, |stage| {
        let mut command = Command::new(words(&[program, "-cc1", "-version"]), Path::new("/"));
        command.environment = services.environment.for_children();
        let Watched { output, mut observations } = run_program(services, command)?;
        // The one look that is always there is our own.
        let is_watched = observations.len() > 1;
        if !is_watched {
            let libraries = host::clangs_libraries(program.as_ref())
                .map_err(|error| process::cannot_run(program, error))?;
            observations.extend(libraries.iter().map(|path| Observation::now(path)));
        }
        services.cache.digests().learn_large(observations.iter().map(|look| &*look.path));
        stage.observe(&observations, &host::is_system_path);

        let report = String::from_utf8_lossy(&output.stdout);
        let (version, release) = version::read(&report)
            .ok_or_else(|| missing(format!("{program} reports no version")))?;
        if release < version::OLDEST {
            return Err(missing(format!("{program} is Clang {version}, which is too old")));
        }
        let mut digests: Vec<_> = stage.inputs().files().map(|(_, digest)| digest).collect();
        digests.sort_unstable();
        Ok(CompilerIdentity {
            version: version.to_owned(),
            release,
            digest: digest(digests),
            is_watched,
        })
    })
}

fn is_config(path: &Path) -> bool {
    path.extension() == Some(OsStr::new("cfg"))
}

fn was_rewritten(look: &Observation) -> bool {
    matches!(look.seen, Seen::File(_) | Seen::Missing) && Observation::now(&look.path) != *look
}
