//! Runs the driver and the compiler to learn what they are, and stores the answers.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, RawFd};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::discover::missing;
use super::{Found, Question, Toolchain, commands, first_version, is_common_system_path, is_host};
use crate::clang::trace::{self, Traced};
use crate::clang::words;
use crate::engine::Session;
use crate::resolve::DEFAULT_STANDARD;
use crate::store::{Bucket, Held, Key, Observation, Seen, Stage, short_hex, unavailable};
use crate::sys::fd;
use crate::sys::process::Command;
use crate::tool;
use crate::wire::{Code, Fallible};

const OLDEST_VERSION: u32 = 14;

/// The driver's temporary folder. Given by its real path, a `%` in that would be replaced.
const SCRATCH_FD: RawFd = 107;

#[derive(Serialize, Deserialize)]
struct Compiler {
    version: String,
    digest: String,
    traceable: bool,
}

/// The toolchain, and whether its recorded inputs are enough to recheck it in this evaluator.
pub fn probe(session: &Session<'_>, question: &Question) -> Fallible<(Found, bool)> {
    let is_script = !starts_with_elf_magic(&question.executable);
    // Options have absolute paths by now, except those hidden in a script, a file or a wrapper option.
    let hides_paths =
        |argument: &String| ["--config", "-X", "-Wp,"].iter().any(|it| argument.starts_with(it));
    let mut question = question.clone();
    if !is_script && !question.arguments.iter().any(hides_paths) {
        question.directory = "/".into();
    }
    let key = Key::new(Bucket::Toolchains, format!("the toolchain {}", question.executable))
        .with("driver", &question.executable)
        .with("language", question.language)
        .with_each("option", &question.arguments)
        .with("directory", question.directory.display())
        .with(
            "library path",
            session.engine.environment.get("LD_LIBRARY_PATH").unwrap_or_default(),
        );
    let evaluator_only = Cell::new(false);
    let held = session.engine.store.get(session.job, &key, |stage| {
        let (toolchain, varies) = ask_driver(session, stage, &question, is_script)?;
        evaluator_only.set(varies && stage.is_storable());
        if varies {
            stage.decline();
        }
        Ok(toolchain)
    })?;
    Ok((held.entry().clone(), held.is_stored() || evaluator_only.get()))
}

/// Also says whether the answer could differ in another process with the same files.
fn ask_driver(
    session: &Session<'_>,
    stage: &mut Stage<'_>,
    question: &Question,
    is_script: bool,
) -> Fallible<(Toolchain, bool)> {
    let Question { executable, directory, .. } = question;
    let mut arguments = vec![executable.clone(), "--driver-mode=g++".into(), "-###".into()];
    arguments.extend(question.arguments.iter().cloned());
    let action: &[&str] = if question.for_host { &["-fPIC", "-shared"] } else { &["-c"] };
    let input = ["-x", question.language, "/dev/null", "-o", "/dev/null"];
    arguments.extend(action.iter().chain(&input).map(|argument| argument.to_string()));
    stage.note_command(&arguments);

    // The driver makes a file for the object even when it runs nothing.
    let scratch = stage.path("")?;
    let scratch = File::open(&scratch).map_err(|error| unavailable(Path::new(&scratch), error))?;
    let scratch_path = fd::path(SCRATCH_FD);
    let environment = &session.engine.environment;
    let mut command = Command::new(arguments, directory);
    command.environment = environment.without_ambient();
    if !is_script && is_clang_itself(executable) {
        command.environment = environment.only(&["LD_LIBRARY_PATH"]);
        command.environment.push((OsStr::new("PATH"), OsStr::new("/usr/local/bin:/usr/bin:/bin")));
    }
    command.environment.push((OsStr::new("TMPDIR"), OsStr::new(&scratch_path)));
    command.fds.push((SCRATCH_FD, scratch.as_fd()));
    let before = Observation::now(Path::new(executable));
    let Traced { output, mut observations } = trace::run_program(session, command)?;
    stage.clear();
    observations.push(before);

    let all = commands::parse(&output.stderr);
    let cc1 = all.iter().find(|command| command.get(1).is_some_and(|mode| mode == "-cc1"));
    if output.stderr.contains("clang") {
        check_options(&output.stderr)?;
    }
    let cc1 = cc1.ok_or_else(|| {
        let said = output.stderr.lines().next().unwrap_or("it printed no command");
        missing(format!("{executable} is not a usable Clang: {said}"))
    })?;
    let compiler = identify(session, &cc1[0])?;
    stage.inherit(&compiler.state().inputs);

    let triple = commands::values(cc1, &["-triple"]).next().unwrap_or_default().to_owned();
    let object = commands::values(cc1, &["-o"]).next().unwrap_or_default();
    let link = all.last().filter(|_| question.for_host && is_host(&triple));
    let linker =
        link.map(|link| commands::linker(link, cc1, object).map_err(missing)).transpose()?;
    let mut identity = blake3::Hasher::new();
    identity.update(compiler.value.digest.as_bytes());
    if let Some(linker) = &linker {
        let tools = linker.before.iter().chain(&linker.end_files).map(Path::new);
        let files = tools.filter(|path| path.is_absolute() && path.is_file());
        for file in files.chain(linker.runtime.iter().map(PathBuf::as_path)) {
            observations.push(Observation::now(file));
            let digest = session.engine.store.digests.of(file);
            identity.update(
                digest
                    .map_err(|error| missing(format!("{}: {error}", file.display())))?
                    .0
                    .as_bytes(),
            );
        }
    }

    let own_folders = ["-internal-isystem", "-internal-externc-isystem", "-resource-dir"];
    let mut toolchain = Toolchain {
        executable: executable.clone(),
        version: compiler.value.version.clone(),
        identity: short_hex(identity.finalize()),
        fingerprint: String::new(),
        triple,
        compiler: commands::compiler(cc1, directory),
        linker,
        system_folders: commands::values(cc1, &own_folders).map(PathBuf::from).collect(),
        traceable: compiler.value.traceable,
    };
    toolchain.compiler.extend(pinned_dates(&toolchain.version).iter().map(|it| it.to_string()));
    let everything = format!("{}\0{}", toolchain.identity, toolchain.compiler.join("\0"));
    toolchain.fingerprint = short_hex(blake3::hash(everything.as_bytes()));

    // The driver passes some options on unread, such as the standard and the target.
    if question.arguments != [format!("-std={DEFAULT_STANDARD}")] {
        let arguments =
            [&toolchain.compiler[..], &words(&["-E", "-x", question.language, "/dev/null"])];
        let mut command = Command::new(arguments.concat(), directory);
        command.environment = environment.only(&["LD_LIBRARY_PATH"]);
        check_options(&tool::run(session, command)?.stderr)?;
    }

    let mentions_native = |look: &Observation| {
        let is_config =
            matches!(look.seen, Seen::File(_)) && look.path.extension() == Some(OsStr::new("cfg"));
        is_config && std::fs::read_to_string(&look.path).is_ok_and(|text| text.contains("native"))
    };
    let varies = Path::new(&cc1[0]).canonicalize().ok()
        != Path::new(executable).canonicalize().ok()
        || !toolchain.traceable
        || question.arguments.iter().any(|argument| argument.ends_with("=native"))
        || observations.iter().any(mentions_native);
    if is_script {
        // A script may keep a log or a counter. What matters is which programs it ran.
        observations.retain(|look| look.seen != Seen::Unsure && !was_rewritten(look));
    }
    // The driver looks for GCC all over the machine, and a new one there is a change of system.
    let is_search = |path: &Path| path.extension() != Some(OsStr::new("cfg")) && !path.is_file();
    stage.observe(&observations, &|path| toolchain.is_system(path) || is_search(path));
    Ok((toolchain, varies))
}

/// Fails with any errors that Clang reports about its command line.
fn check_options(stderr: &str) -> Fallible<()> {
    let has_no_place = |before: &str| {
        before.starts_with("<command line>")
            || !before.starts_with(" \"") && before.matches(':').count() < 2
    };
    let errors = stderr.lines().filter_map(|line| line.split_once("error: "));
    let errors: Vec<_> = errors.filter(|(before, _)| has_no_place(before)).map(|it| it.1).collect();
    match errors.iter().find(|error| error.contains("target triple")) {
        Some(error) => Code::UnsupportedTarget.fail(*error),
        None if errors.is_empty() => Ok(()),
        None => {
            Code::InvalidRequest.fail(format!("Clang refuses the options: {}", errors.join("; ")))
        }
    }
}

/// Hashes the compiler once for all the option sets that it is used with.
fn identify(session: &Session<'_>, program: &str) -> Fallible<Held<Compiler>> {
    let environment = &session.engine.environment;
    let key = Key::new(Bucket::Toolchains, format!("the compiler {program}"))
        .with("compiler", program)
        .with("library path", environment.get("LD_LIBRARY_PATH").unwrap_or_default());
    session.engine.store.get(session.job, &key, |stage| {
        let arguments = [program, "-cc1", "-version"].map(str::to_owned).to_vec();
        let mut command = Command::new(arguments, Path::new("/"));
        command.environment = environment.only(&["LD_LIBRARY_PATH"]);
        let before = Observation::now(Path::new(program));
        let Traced { output, mut observations } = trace::run_program(session, command)?;
        let traceable = !observations.is_empty();
        observations.push(before);
        stage.observe(&observations, &is_common_system_path);

        let report = String::from_utf8_lossy(&output.stdout);
        let version = report.split_once("version").and_then(|(_, rest)| first_version(rest));
        let version = version.ok_or_else(|| missing(format!("{program} reports no version")))?;
        if major(version) < OLDEST_VERSION {
            return Err(missing(format!("{program} is Clang {version}, which is too old")));
        }
        let mut digests: Vec<_> = stage.inputs().files().map(|(_, digest)| digest).collect();
        digests.sort_unstable();
        let digest = short_hex(blake3::hash(digests.concat().as_bytes()));
        Ok(Compiler { version: version.to_owned(), digest, traceable })
    })
}

fn pinned_dates(version: &str) -> &'static [&'static str] {
    match major(version) {
        16.. => &["-source-date-epoch", "0"],
        _ => &[
            "-Wno-builtin-macro-redefined",
            "-D__DATE__=\"Jan  1 1970\"",
            "-D__TIME__=\"00:00:00\"",
            "-D__TIMESTAMP__=\"Thu Jan  1 00:00:00 1970\"",
        ],
    }
}

fn major(version: &str) -> u32 {
    version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
}

fn was_rewritten(look: &Observation) -> bool {
    matches!(look.seen, Seen::File(_) | Seen::Missing) && Observation::now(&look.path) != *look
}

fn starts_with_elf_magic(path: &str) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

/// False for a link to a launcher such as ccache, which needs the host's environment.
fn is_clang_itself(executable: &str) -> bool {
    let real = Path::new(executable).canonicalize().unwrap_or_default();
    real.file_name().and_then(OsStr::to_str).is_some_and(|name| name.starts_with("clang"))
}
