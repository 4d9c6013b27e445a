//! The commands and their flags.

use std::path::{Path, PathBuf};

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};

use crate::Evaluator;
use crate::wire::{CosmoEvalRequest, Fallible};

/// Runs C++ at compile time for the Cosmo language, with ordinary Clang and cached modules.
#[derive(Parser)]
#[command(name = "cosmo-eval", version = crate::util::BUILD_ID, after_help = "\
Examples:
  cosmo-eval init shapes && cd shapes && cosmo-eval test
  cosmo-eval run -e '6 * 7'
  cosmo-eval facts -H '<sys/stat.h>' 'struct stat'

Exit status: 0 success, 1 a failed or unsupported evaluation, 2 bad usage or config.")]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Action,
    /// Act as if started in this folder
    #[arg(short = 'C', long, global = true, value_name = "DIR", help_heading = "Global options")]
    pub directory: Option<PathBuf>,
    /// Use this config instead of the nearest cosmo-eval.toml
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    pub config: Option<PathBuf>,
    /// Use this cache folder
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    pub cache_dir: Option<PathBuf>,
    /// How many compilers and providers may run at once [default: the number of cores]
    #[arg(short, long, global = true, value_name = "N", help_heading = "Global options")]
    pub jobs: Option<usize>,
    /// Say what is built and how long it takes; twice, each command too
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = "Global options")]
    pub verbose: u8,
}

#[derive(Subcommand)]
pub enum Action {
    /// Build the package's contexts, support libraries and providers
    #[command(after_help = "Examples:\n  cosmo-eval warm\n  cosmo-eval warm default --json")]
    Warm {
        /// Only these contexts and their providers
        #[arg(value_name = "CONTEXT")]
        contexts: Vec<String>,
        /// Then upload all that to the remote cache, signed with COSMO_EVAL_REMOTE_SECRET
        #[arg(long)]
        push: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Turn one JSON request into one JSON result
    #[command(
        after_help = "Example:\n  echo '{\"generatedEntrySource\": \"int cosmo_eval_entry() { return 2; }\"}' | cosmo-eval eval"
    )]
    Eval {
        /// The request [default: stdin]
        file: Option<PathBuf>,
        #[command(flatten)]
        step: BuildStepArguments,
    },
    /// Answer requests as JSON Lines on stdin and stdout
    #[command(
        after_help = "Example:\n  echo '{\"id\": 1, \"request\": {\"requestedFacts\": [{\"value\": \"1 + 1\"}]}}' | cosmo-eval serve"
    )]
    Serve,
    /// Evaluate a provider, a C++ file or an expression, and show the result
    #[command(after_help = "\
Examples:
  cosmo-eval run example.identity --cosmo 'identity(a + 1)'
  cosmo-eval run providers/derive.cpp --cosmo-file point.cos --watch
  cosmo-eval run -H '<cmath>' -e 'std::sqrt(2.0)'")]
    Run(Box<RunArguments>),
    /// Draw the layout of C++ types, with their holes
    #[command(after_help = "\
Examples:
  cosmo-eval facts -H '<string>' std::string
  cosmo-eval facts -H point.h Point --target host --target i686-linux-gnu")]
    Facts(FactsArguments),
    /// Show what C++ declares under a name
    #[command(after_help = "Example:\n  cosmo-eval lookup -H '<algorithm>' std::max")]
    Lookup {
        name: String,
        #[command(flatten)]
        listing: ListingArguments,
    },
    /// List what a C++ namespace, class or enum declares
    #[command(after_help = "\
Examples:
  cosmo-eval members -H '<vector>' 'std::vector<int>' --prefix push
  cosmo-eval members -H '<zlib.h>' :: --in '<zlib.h>'")]
    Members {
        /// `::` is the global scope
        scope: String,
        /// Only names that start so
        #[arg(long, value_name = "TEXT")]
        prefix: Option<String>,
        /// Only what this file itself declares
        #[arg(long = "in", value_name = "HEADER")]
        file: Option<String>,
        /// Also what that file brings in from its own library
        #[arg(long, requires = "file")]
        included: bool,
        #[command(flatten)]
        listing: ListingArguments,
    },
    /// Run the package's cases, and check its providers for purity
    #[command(after_help = "Examples:\n  cosmo-eval test\n  cosmo-eval test regex --update")]
    Test {
        /// Only cases whose path has one of these texts
        #[arg(value_name = "FILTER")]
        filters: Vec<String>,
        /// Write what the providers give now as what is expected
        #[arg(long)]
        update: bool,
        /// Keep running, and rerun the cases that each edit affects
        #[arg(long)]
        watch: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Say what would be rebuilt, and why; with -v, each layer, key and command
    #[command(
        after_help = "Examples:\n  cosmo-eval explain\n  cosmo-eval explain example.answer\n  cosmo-eval explain request.json"
    )]
    Explain(ExplainArguments),
    /// Show totals for the cache: what was reused, where time went, and why
    #[command(after_help = "Examples:\n  cosmo-eval stats --zero && make && cosmo-eval stats")]
    Stats {
        /// Set the counters to zero
        #[arg(long)]
        zero: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Look after the cache
    #[command(
        after_help = "Examples:\n  cosmo-eval cache info\n  cosmo-eval cache prune --max-size '1 GiB'"
    )]
    Cache {
        #[command(subcommand)]
        action: CacheAction,
        #[command(flatten)]
        output: Output,
    },
    /// Start a package with one provider and one case
    #[command(after_help = "Example:\n  cosmo-eval init shapes")]
    Init {
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// What the macro is written in
        #[arg(long, value_enum, default_value = "cpp")]
        language: Language,
        #[command(flatten)]
        output: Output,
    },
    /// Write compile_commands.json, so that an editor understands the providers
    #[command(after_help = "Example:\n  cosmo-eval compile-commands")]
    CompileCommands {
        #[command(flatten)]
        output: Output,
    },
    /// Check the toolchain, modules, linker, sandbox, libclang and cache
    #[command(after_help = "Example:\n  COSMO_EVAL_CLANG=clang++-22 cosmo-eval doctor")]
    Doctor {
        #[command(flatten)]
        output: Output,
    },
    /// Print JSON Schemas
    #[command(after_help = "Example:\n  cosmo-eval schema request")]
    Schema {
        /// Only this one [default: all, by name]
        record: Option<SchemaName>,
    },
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(cosmo-eval completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Output {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Args)]
pub struct BuildStepArguments {
    /// Write the output to this file, only if it has changed
    #[arg(short, long = "output", value_name = "FILE")]
    pub output_file: Option<PathBuf>,
    /// Write what the output depends on, for Make or Ninja
    #[arg(long, value_name = "FILE", requires = "output_file")]
    pub depfile: Option<PathBuf>,
}

#[derive(Args)]
pub struct RunArguments {
    /// A provider declared in cosmo-eval.toml, or a C++ file
    #[arg(value_name = "PROVIDER|FILE", required_unless_present = "expression")]
    pub provider: Option<String>,
    /// Arguments for a macro: numbers, true, false, or else strings
    #[arg(value_name = "ARG", allow_negative_numbers = true, group = "given")]
    pub arguments: Vec<String>,
    /// A C++ expression to evaluate instead
    #[arg(
        short,
        long = "expr",
        value_name = "EXPR",
        conflicts_with = "provider",
        allow_hyphen_values = true
    )]
    pub expression: Option<String>,
    /// A macro's call, or the declaration that it is attached to, as Cosmo text
    #[arg(long, value_name = "TEXT", group = "given", conflicts_with = "expression")]
    pub cosmo: Option<String>,
    /// The same, from a file, or `-` for stdin
    #[arg(long, value_name = "FILE", group = "given", conflicts_with = "expression")]
    pub cosmo_file: Option<PathBuf>,
    /// With Cosmo text: the type that a macro is told an expression has
    #[arg(long = "type", value_name = "EXPR=TYPE", value_parser = typed_expression)]
    pub types: Vec<(String, String)>,
    /// The text to hand to the entry
    #[arg(long, value_name = "TEXT", group = "given", allow_hyphen_values = true)]
    pub input: Option<String>,
    /// The same, from a file, or `-` for stdin
    #[arg(long, value_name = "FILE", group = "given")]
    pub input_file: Option<PathBuf>,
    /// Typed values for the entry's parameters, as a JSON list
    #[arg(long = "arguments", value_name = "JSON", group = "given")]
    pub typed_arguments: Option<String>,
    /// An entry to run
    #[arg(long = "entry", value_name = "NAME")]
    pub entries: Vec<String>,
    /// A file or folder that the provider may read
    #[arg(long = "read", value_name = "PATH")]
    pub readable_files: Vec<String>,
    /// Check that the provider is pure
    #[arg(long)]
    pub check: bool,
    /// Store the result even if the provider reads the clock, entropy or the machine
    #[arg(long, conflicts_with = "check")]
    pub assume_pure: bool,
    /// Keep running, and run again after each edit that matters
    #[arg(long, conflicts_with = "depfile")]
    pub watch: bool,
    /// Include every header as text
    #[arg(long)]
    pub textual: bool,
    /// Build an ordinary executable with Clang's driver, and run it without the sandbox
    #[arg(long, conflicts_with = "textual")]
    pub plain: bool,
    /// As --plain, under gdb or lldb, stopped at the entry
    #[arg(long, conflicts_with_all = ["textual", "watch", "check", "sanitize"])]
    pub debug: bool,
    /// As --plain, with these sanitizers [default: address,undefined]
    #[arg(long, value_name = "LIST", conflicts_with = "textual")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "address,undefined")]
    pub sanitize: Option<String>,
    #[command(flatten)]
    pub step: BuildStepArguments,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub context: ContextArguments,
}

#[derive(Args)]
pub struct ListingArguments {
    /// A target triple [default: the host]
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub context: ContextArguments,
}

#[derive(Args)]
pub struct FactsArguments {
    #[arg(value_name = "TYPE", required = true)]
    pub types: Vec<String>,
    /// A target triple, or `host`; give several to set them side by side
    #[arg(long = "target", value_name = "TRIPLE")]
    pub targets: Vec<String>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub context: ContextArguments,
}

#[derive(Args)]
pub struct ExplainArguments {
    /// A provider, a context, a C++ file, or a request in a .json file or `-` [default: the package]
    pub subject: Option<String>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub context: ContextArguments,
}

#[derive(Args)]
#[command(next_help_heading = "Context")]
pub struct ContextArguments {
    /// Start from this [context] of the package [default: the provider's, or `default`]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Do not start from the `default` context
    #[arg(long, conflicts_with = "context")]
    no_context: bool,
    /// Add a header: '<vector>' or a.h
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    headers: Vec<String>,
    /// Add a folder to search for headers
    #[arg(short = 'I', long = "include-path", value_name = "DIR")]
    include_paths: Vec<String>,
    /// Define a macro
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Add compile options, split as a shell would
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, value_parser = shell_words)]
    options: Vec<ShellWords>,
    /// Add the compile options that pkg-config gives for a package
    #[arg(long, value_name = "NAME")]
    pkg_config: Vec<String>,
    /// The language standard [default: c++17]
    #[arg(long, value_name = "STD")]
    std: Option<String>,
}

#[derive(Subcommand)]
pub enum CacheAction {
    #[command(flatten)]
    Local(LocalCacheAction),
    /// Print a new key for signing the remote cache's entries
    Keygen,
    /// Build what the package lacks, and upload all that it uses, signed with COSMO_EVAL_REMOTE_SECRET
    Push,
}

#[derive(Subcommand)]
pub enum LocalCacheAction {
    /// Print where the cache is
    Dir,
    /// Show what it holds
    Info,
    /// Check every cached file against its digest
    Verify,
    /// Remove abandoned and damaged builds, and the least recently used ones past the size limit
    Prune {
        /// The limit, instead of the config's
        #[arg(long, value_name = "SIZE")]
        max_size: Option<bytesize::ByteSize>,
    },
    /// Remove everything that cosmo-eval made and is not using now
    Clean,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Language {
    #[value(alias = "c++")]
    Cpp,
    Cosmo,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaName {
    Request,
    Result,
    #[value(alias = "input")]
    MacroInput,
    #[value(alias = "output")]
    MacroOutput,
    Config,
    Case,
    TextCase,
    Options,
    WarmReport,
    Provider,
    Progress,
}

#[derive(Clone)]
struct ShellWords(Vec<String>);

fn shell_words(text: &str) -> Result<ShellWords, &'static str> {
    shlex::split(text).map(ShellWords).ok_or("a quote is not closed")
}

/// A type has no `=`, though an expression may.
fn typed_expression(text: &str) -> Result<(String, String), &'static str> {
    let (expression, type_) =
        text.rsplit_once('=').ok_or("expected EXPR=TYPE, such as 'a + 1=i32'")?;
    Ok((expression.to_owned(), type_.to_owned()))
}

impl RunArguments {
    /// The file that the input is read from, in either form.
    pub fn input_file(&self) -> Option<&Path> {
        self.input_file.as_deref().or(self.cosmo_file.as_deref())
    }
}

impl ContextArguments {
    /// Starts a request that has no context of its own from the package's `default`.
    pub fn default_for(
        &self,
        request: &mut CosmoEvalRequest,
        evaluator: &Evaluator,
    ) -> Fallible<()> {
        if request.context.is_none() && !self.no_context {
            request.context = evaluator.package()?.default_context().map(str::to_owned);
        }
        Ok(())
    }

    pub fn add_to(&self, request: &mut CosmoEvalRequest) {
        request.context = self.context.clone().or(request.context.take());
        request.headers.extend_from_slice(&self.headers);
        request.include_paths.extend_from_slice(&self.include_paths);
        request.compile_options.extend(self.defines.iter().map(|define| format!("-D{define}")));
        request.compile_options.extend(self.options.iter().flat_map(|words| words.0.clone()));
        request.pkg_config.extend_from_slice(&self.pkg_config);
        request.target.cxx_standard = self.std.clone().or(request.target.cxx_standard.take());
    }
}
