//! The command line. It is not part of the library's API.

mod arguments;
mod build_step;
mod cache;
mod cases;
mod compiler;
mod declarations;
mod doctor;
mod editor;
mod explain;
mod init;
mod layout;
mod macro_text;
mod macro_use;
mod remote;
mod run;
mod schema;
mod serve;
mod stats;
mod ui;
mod warm;
mod watch;

use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

use self::arguments::{Action, BuildStepArguments, CacheAction, CommandLine};
use crate::platform::{Patient, before_interruption, host, limits};
use crate::tools::Lifetime;
use crate::util::stack::on_large_stack;
use crate::wire::{Code, CosmoEvalResult, FactQuery, Failure, Fallible, Status, json};
use crate::{CancelToken, Evaluator, Options};

/// How a command ends. A `Failure` instead is bad usage or a bad config.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Success = 0,
    Failed = 1,
    BadUsage = 2,
}

pub fn main() -> ExitCode {
    host::end_on_closed_pipe();
    limits::allow_many_open_files();
    if limits::is_stack_small()
        && let Ok(exit) = on_large_stack(run_command_line)
    {
        return exit;
    }
    run_command_line()
}

fn run_command_line() -> ExitCode {
    let arguments = CommandLine::parse();
    if arguments.verbose > 0 {
        let level =
            if arguments.verbose > 1 { tracing::Level::DEBUG } else { tracing::Level::INFO };
        let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).without_time();
        let is_shown = move |it: &tracing::Metadata<'_>| {
            it.is_event() && *it.level() <= level && it.target().starts_with("cosmo_eval")
        };
        let log = log.with_target(false).with_level(false).with_filter(filter_fn(is_shown));
        tracing_subscriber::registry().with(log).init();
    }
    let exit = dispatch(arguments).unwrap_or_else(|Failure(diagnostics)| {
        ui::diagnostics(&diagnostics);
        Exit::BadUsage
    });
    ExitCode::from(exit as u8)
}

fn dispatch(arguments: CommandLine) -> Fallible<Exit> {
    let CommandLine { directory, config, cache_dir, jobs, command, verbose } = arguments;
    let options = Options {
        working_directory: directory,
        config_path: config,
        cache_dir,
        jobs,
        helper_path: None,
    };
    let for_one = || open(&options, Lifetime::OneRequest);
    let for_many = || open(&options, Lifetime::OneCommand);
    let for_session = || open(&options, Lifetime::Session);
    match command {
        Action::Warm { contexts, push, output } => warm::run(&for_many()?, &contexts, push, output),
        Action::Eval { file, step } => eval(for_one(), file.as_deref(), &step),
        Action::Serve => serve::run(&for_session()?),
        Action::Run(arguments) if arguments.watch => run::run(&for_session()?, &arguments),
        Action::Run(arguments) => run::run(&for_one()?, &arguments),
        Action::Facts(arguments) => layout::run(&for_one()?, arguments),
        Action::Lookup { name, listing } => declarations::lookup(&for_one()?, name, &listing),
        Action::Members { scope, prefix, file, included, listing } => {
            let query = FactQuery {
                members: Some(scope),
                prefix,
                header: file,
                included,
                ..FactQuery::default()
            };
            declarations::members(&for_one()?, query, &listing)
        }
        Action::Test { filters, update, watch, output } => {
            let evaluator = if watch { for_session()? } else { for_many()? };
            cases::Suite { evaluator: &evaluator, filters, update, watch, json: output.json }.run()
        }
        Action::Explain(arguments) => explain::run(&for_one()?, arguments, verbose > 0),
        Action::Stats { zero, output } => stats::run(&for_one()?, zero, output),
        Action::Cache { action: CacheAction::Keygen, output } => remote::keygen(output),
        Action::Cache { action: CacheAction::Push, output } => remote::push(&for_many()?, output),
        Action::Cache { action: CacheAction::Local(action), output } => {
            cache::run(&for_one()?, action, output)
        }
        Action::Init { folder, language, output } => init::run(&options, &folder, language, output),
        Action::CompileCommands { output } => editor::run(&for_one()?, output),
        Action::Doctor { output } => Ok(doctor::run(for_one(), output)),
        Action::Schema { record } => Ok(schema::run(record)),
        Action::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "cosmo-eval", &mut script);
            ui::data(|out| out.write_all(&script));
            Ok(Exit::Success)
        }
    }
}

fn open(options: &Options, lifetime: Lifetime) -> Fallible<Evaluator> {
    let evaluator = Evaluator::open(options, lifetime)?;
    if let Some(return_tokens) = evaluator.tools().slots.token_returner() {
        before_interruption(return_tokens).map_err(|error| {
            Code::InternalError.error(format!("cannot watch for signals: {error}"))
        })?;
    }
    Ok(evaluator)
}

fn eval(
    evaluator: Fallible<Evaluator>,
    file: Option<&Path>,
    step: &BuildStepArguments,
) -> Fallible<Exit> {
    let read = |evaluator: Evaluator| Ok((read_input(&evaluator, file)?, evaluator));
    let (request, evaluator) = match evaluator.and_then(read) {
        Ok(opened) => opened,
        Err(failure) => {
            ui::line(CosmoEvalResult::refusal(failure).to_json());
            return Ok(Exit::BadUsage);
        }
    };
    let result = evaluator.evaluate_json(&request, &CancelToken::new());
    ui::line(result.to_json());
    let output = result.serialized_output.as_deref().unwrap_or_default();
    build_step::finish(step, evaluator.directory(), file, &result, output)?;
    Ok(Exit::of(&result))
}

/// A file, or stdin for none or `-`. It stops just past the limit of a request.
fn read_input(evaluator: &Evaluator, file: Option<&Path>) -> Fallible<Vec<u8>> {
    let file = file.filter(|file| *file != Path::new("-"));
    let mut bytes = Vec::new();
    let limit = json::MAX_REQUEST_BYTES as u64 + 1;
    let read = match file {
        Some(file) => std::fs::File::open(evaluator.directory().join(file))
            .and_then(|it| it.take(limit).read_to_end(&mut bytes)),
        None => Patient(std::io::stdin()).take(limit).read_to_end(&mut bytes),
    };
    let name = file.unwrap_or(Path::new("stdin")).display();
    read.map_err(|error| Code::InvalidRequest.error(format!("cannot read {name}: {error}")))?;
    Ok(bytes)
}

/// The package, for a command that has no meaning without one.
fn require_package(
    evaluator: &Evaluator,
) -> Fallible<std::sync::Arc<crate::resolve::config::Package>> {
    let package = evaluator.package()?;
    if package.file.is_none() && package.manifest.is_none() {
        let message =
            format!("there is no cosmo-eval.toml in {} or above it", package.root.display());
        return Err(Code::InvalidConfig
            .error(message)
            .hint("start a package with `cosmo-eval init`")
            .into());
    }
    Ok(package)
}

/// Replaces a file in one step, so that an interruption loses nothing.
fn write_file(path: &Path, text: &str) -> Fallible<()> {
    let write = || -> std::io::Result<()> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        let mode = path
            .metadata()
            .map_or(std::os::unix::fs::PermissionsExt::from_mode(0o666), |it| it.permissions());
        let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        std::io::Write::write_all(&mut file, text.as_bytes())?;
        file.persist(&path).map(drop).map_err(|error| error.error)
    };
    write().or_else(|error| {
        Code::InvalidConfig.fail(format!("cannot write {}: {error}", path.display()))
    })
}

impl Exit {
    fn of(result: &CosmoEvalResult) -> Self {
        match result.status {
            Status::Succeeded => Self::Success,
            _ if result.diagnostics.iter().any(|diagnostic| diagnostic.is(Code::InvalidConfig)) => {
                Self::BadUsage
            }
            _ => Self::Failed,
        }
    }

    /// For a request that was made from the command line, where an invalid one is bad usage.
    fn of_arguments(result: &CosmoEvalResult) -> Self {
        let is_misused = result.diagnostics.iter().any(|it| it.is(Code::InvalidRequest));
        if is_misused { Self::BadUsage } else { Self::of(result) }
    }

    fn unless(has_failed: bool) -> Self {
        if has_failed { Self::Failed } else { Self::Success }
    }
}
