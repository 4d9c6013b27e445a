//! A package in a temporary folder, and the ways to ask things of it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use cosmo_eval::{CancelToken, Evaluator, Options};
pub use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_cosmo-eval");
pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
pub const CLANG: &str = "clang++-19";

/// The fields of a request that say what to do in its context.
const NOT_OF_THE_CONTEXT: &[&str] = &[
    "generatedEntrySource",
    "providerIdentity",
    "entryPoints",
    "invoke",
    "arguments",
    "serializedInput",
    "requestedFacts",
];

pub struct World {
    evaluator: OnceLock<Evaluator>,
    pub root: PathBuf,
    pub cache: PathBuf,
    has_fixed_planner: bool,
    _folder: tempfile::TempDir,
}

/// A result.
#[derive(Clone)]
pub struct Answer(pub Value);

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A running `cosmo-eval serve`. It is killed when dropped.
pub struct Server {
    pub child: Child,
    pub greeting: Value,
    output: BufReader<ChildStdout>,
}

/// The Clangs that answers must agree on. `./dev test` narrows them where a system lacks some.
pub fn clangs() -> Vec<String> {
    let versions = std::env::var("COSMO_EVAL_TEST_CLANGS").unwrap_or("14 19 22".to_owned());
    versions.split_whitespace().map(|version| format!("clang++-{version}")).collect()
}

/// Whether the tests are being run on the portable platform, which stores no result.
pub fn is_portable() -> bool {
    std::env::var("COSMO_EVAL_PLATFORM").is_ok_and(|name| name == "portable")
}

/// A number that `./dev test` takes from the commit, so that each commit tries other samples.
pub fn rotation() -> u64 {
    std::env::var("COSMO_EVAL_TEST_ROTATION").map_or(0, |number| number.parse().unwrap())
}

/// The folder of each frozen release.
pub fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(format!("{REPOSITORY}/tests/releases")).unwrap();
    let folders = Vec::from_iter(entries.map(|it| it.unwrap().path()).filter(|it| it.is_dir()));
    assert!(!folders.is_empty());
    folders
}

/// Those of the [`releases`] that have this file or folder.
pub fn releases_with(part: &str) -> Vec<PathBuf> {
    let folders = Vec::from_iter(releases().into_iter().filter(|it| it.join(part).exists()));
    assert!(!folders.is_empty());
    folders
}

/// A request whose entry returns `expression`.
pub fn returning(expression: &str) -> Value {
    source(&format!("auto cosmo_eval_entry() {{ return {expression}; }}"))
}

pub fn source(text: &str) -> Value {
    json!({"generatedEntrySource": text})
}

/// A request whose entry is a macro with this body, which has `input`.
pub fn macro_with(body: &str) -> Value {
    let entry =
        format!("using namespace cosmo; Output cosmo_eval_entry(const Input &input) {{ {body} }}");
    source(&entry).with(json!({"headers": ["<cosmo/macro.hpp>"]}))
}

/// The same request, for an ordinary executable.
pub fn plainly(request: Value) -> Value {
    request.with(json!({"backend": "clang-plain"}))
}

/// The same request, for which even the first command waits for layers, because it asks for a fact.
pub fn waiting(request: Value) -> Value {
    request.with(json!({"requestedFacts": ["a label"]}))
}

pub trait With {
    /// Adds the fields of `more`.
    fn with(self, more: Value) -> Value;
}

impl With for Value {
    fn with(mut self, more: Value) -> Value {
        self.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self
    }
}

impl World {
    /// Shares a cache with other tests, so that standard headers are built once.
    pub fn new() -> Self {
        let mut world = Self::cold();
        world.cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
        world
    }

    /// Has an empty cache of its own.
    pub fn cold() -> Self {
        Self::named("package", "cache")
    }

    pub fn named(package: &str, cache: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let base = folder.path().canonicalize().unwrap();
        let world = Self {
            evaluator: OnceLock::new(),
            root: base.join(package),
            cache: base.join(cache),
            has_fixed_planner: false,
            _folder: folder,
        };
        world.config("");
        world
    }

    /// Makes each header a layer that every request waits for. It empties the config.
    ///
    /// Users do not have this planner by default, so it is only for tests that count layers.
    pub fn with_fixed_planner(mut self) -> Self {
        self.has_fixed_planner = true;
        self.config("");
        self
    }

    /// The repository's own example package.
    pub fn example() -> Self {
        let world = Self::new();
        world.config(&fs::read_to_string(format!("{REPOSITORY}/cosmo-eval.toml")).unwrap());
        std::os::unix::fs::symlink(format!("{REPOSITORY}/fixtures"), world.path("fixtures"))
            .unwrap();
        world
    }

    /// A copy of the package of one of the [`releases`].
    pub fn released(release: &Path) -> Self {
        let world = Self::new();
        world.tool("cp", &["-r", release.join("package/.").to_str().unwrap(), "."]);
        world.config(&world.read("cosmo-eval.toml"));
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    pub fn script(&self, name: &str, text: &str) -> String {
        // Written by another process: a file that a thread here has open cannot be run by its forks.
        self.write("script.txt", format!("#!/bin/sh\n{text}\n"));
        self.tool("install", &["-D", "script.txt", name]);
        self.path(name).display().to_string()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn config(&self, text: &str) -> &Self {
        let planner = if self.has_fixed_planner { "[planner]\nadaptive = false\n" } else { "" };
        self.write(
            "cosmo-eval.toml",
            format!("{text}\n[toolchain]\nclang = \"{CLANG}\"\n{planner}"),
        )
    }

    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.working_directory = Some(self.root.clone());
        options.cache_dir = Some(self.cache.clone());
        options.helper_path = Some(BINARY.into());
        options
    }

    pub fn evaluator(&self) -> &Evaluator {
        self.evaluator.get_or_init(|| Evaluator::new(self.options()).unwrap())
    }

    /// Asks this world's running evaluator once the request's context has settled, so that the
    /// answer comes from modules wherever it can.
    pub fn ask(&self, request: &Value) -> Answer {
        let has_context = ["headers", "imports", "context", "prelude"].map(|it| request.get(it));
        if !self.has_fixed_planner && has_context.iter().any(Option::is_some) {
            self.settle(request);
        }
        self.ask_at_once(request)
    }

    /// Asks this world's running evaluator, which uses whichever layers are ready.
    pub fn ask_at_once(&self, request: &Value) -> Answer {
        let result =
            self.evaluator().evaluate_json(request.to_string().as_bytes(), &CancelToken::new());
        Answer(serde_json::to_value(result).unwrap())
    }

    /// Waits for all that the evaluator would build in the background for a request's context.
    pub fn settle(&self, request: &Value) -> Answer {
        let mut context = request.clone();
        context.as_object_mut().unwrap().retain(|field, _| !NOT_OF_THE_CONTEXT.contains(&&**field));
        if let Some(headers) = context.get_mut("headers").and_then(Value::as_array_mut) {
            let lines = request["generatedEntrySource"].as_str().unwrap_or_default().lines();
            let leading = Vec::from_iter(lines.map_while(|line| line.strip_prefix("#include ")));
            // A provider's includes start a run of their own, which a command waits for.
            if !headers.is_empty() && !leading.is_empty() {
                self.ask_anew(&waiting(request.clone()).with(json!({"invoke": []})));
            }
            headers.extend(leading.iter().map(|name| json!(name.trim_matches('"'))));
        }
        self.ask_at_once(&context)
    }

    /// Asks a new process.
    pub fn ask_anew(&self, request: &Value) -> Answer {
        finish(self.start(request)).answer()
    }

    pub fn start(&self, request: &Value) -> Child {
        start(&mut self.command(&["eval"]), request.to_string().as_bytes())
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments).current_dir(&self.root).env("COSMO_EVAL_CACHE_DIR", &self.cache);
        command
            .env_remove("COSMO_EVAL_CLANG")
            .env_remove("MAKEFLAGS")
            .env_remove("CARGO_MAKEFLAGS");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        finish(start(&mut self.command(arguments), b""))
    }

    pub fn serve(&self, arguments: &[&str]) -> Server {
        Server::start(&mut self.command(&[&["serve"], arguments].concat()))
    }

    /// Runs another program in the package, and returns what it printed.
    #[track_caller]
    pub fn tool(&self, program: &str, arguments: &[&str]) -> String {
        finish(start(Command::new(program).args(arguments).current_dir(&self.root), b""))
            .succeeds()
            .stdout
    }

    /// The symbols that an answer's layers define, and that its provider need not compile.
    pub fn shared_with(&self, answer: &Answer) -> String {
        let modules = answer.succeeds().artifacts("module");
        let objects = modules.iter().map(|module| module.with_file_name("code.o"));
        let symbols =
            |object: PathBuf| self.tool("nm", &["-C", "--defined-only", object.to_str().unwrap()]);
        objects.filter(|object| object.exists()).map(symbols).collect()
    }

    /// The cached files whose names end so.
    pub fn cached(&self, ending: &str) -> Vec<PathBuf> {
        let files =
            walkdir::WalkDir::new(&self.cache).into_iter().flatten().map(|it| it.into_path());
        files.filter(|path| path.to_string_lossy().ends_with(ending)).collect()
    }
}

pub fn start(command: &mut Command, input: &[u8]) -> Child {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // It may refuse its input without reading it all.
    let _ = child.stdin.take().unwrap().write_all(input);
    child
}

pub fn finish(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// Waits until `holds`. The bound only turns a hang into a failure.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Every process below `pid`.
pub fn descendants(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: Vec<_> =
        threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
    let children =
        lists.iter().flat_map(|list| list.split_whitespace()).map(|it| it.parse().unwrap());
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

pub fn command_line(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

/// Whether a helper's fork has been handed a provider.
pub fn has_provider(pid: u32) -> bool {
    Path::new(&format!("/proc/{pid}/fd/28")).exists()
}

/// A process's state, such as `R` for running, unless it has ended.
pub fn state_of(pid: u32) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next().filter(|state| *state != 'Z')
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    let _ =
        rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal);
}

/// A background job inherits an ignored SIGINT, and `nohup` ignores SIGHUP. The tests may be run so.
pub fn with_default_signals(command: &mut Command) -> &mut Command {
    // SAFETY: this only makes system calls.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        })
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

impl Answer {
    /// The output of a request that succeeded.
    #[track_caller]
    pub fn value(&self) -> &str {
        self.succeeds()["serializedOutput"].as_str().unwrap()
    }

    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        assert!(self["status"] == "succeeded", "{:#}", self["diagnostics"]);
        self
    }

    /// The first error, which must have this code and say this.
    #[track_caller]
    pub fn fails(&self, code: &str, part: &str) -> &Value {
        let error = self
            .error()
            .unwrap_or_else(|| panic!("expected {code}, but got {}", self["serializedOutput"]));
        assert!(
            error["code"] == format!("cosmo.eval.{code}"),
            "expected {code}, but got {error:#}"
        );
        assert_has(&format!("{} {}", error["message"].as_str().unwrap(), error["notes"]), part);
        assert_ne!(self["status"], "succeeded");
        error
    }

    pub fn error(&self) -> Option<&Value> {
        self.diagnostics().iter().find(|diagnostic| diagnostic["severity"] == "error")
    }

    pub fn diagnostics(&self) -> &[Value] {
        self["diagnostics"].as_array().unwrap()
    }

    pub fn summary(&self, field: &str) -> &str {
        self["cacheSummary"][field].as_str().unwrap()
    }

    pub fn notes(&self) -> &[Value] {
        self["cacheSummary"]["notes"].as_array().unwrap()
    }

    /// The codes of its notes, less the one that every provider has on aarch64.
    pub fn note_codes(&self) -> Vec<&str> {
        let codes = self.notes().iter().map(|note| note["code"].as_str().unwrap());
        codes.filter(|code| cfg!(target_arch = "x86_64") || *code != "linker-started").collect()
    }

    /// The message of the first note with this code.
    pub fn note(&self, code: &str) -> Option<&str> {
        self.notes().iter().find(|note| note["code"] == code)?["message"].as_str()
    }

    pub fn modules_built(&self) -> u64 {
        self["cacheSummary"]["modulesBuilt"].as_u64().unwrap()
    }

    pub fn artifacts(&self, kind: &str) -> Vec<PathBuf> {
        let all = self["artifacts"].as_array().unwrap().iter().filter(|it| it["kind"] == kind);
        all.map(|it| it["path"].as_str().unwrap().into()).collect()
    }

    /// Whether its top module is a priming layer.
    pub fn is_primed(&self) -> bool {
        let Some(top) = self.artifacts("module").pop() else { return false };
        let text = fs::read_to_string(top.with_file_name("cosmo-eval-layer.inc")).unwrap();
        text.contains("namespace __cosmo_eval_prime_")
    }

    /// The value of the literal that a macro made.
    #[track_caller]
    pub fn literal(&self) -> String {
        self.succeeds().record()["generatedExpr"]["value"].as_str().unwrap().to_owned()
    }

    /// A macro's output, whether or not it reported errors.
    #[track_caller]
    pub fn record(&self) -> Value {
        let text = self["serializedOutput"]
            .as_str()
            .unwrap_or_else(|| panic!("{:#}", self["diagnostics"]));
        serde_json::from_str(text).unwrap()
    }
}

impl std::ops::Deref for Answer {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Ran {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}\n{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn answer(&self) -> Answer {
        Answer(self.json())
    }
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut server = Self { child, greeting: Value::Null, output };
        server.greeting = server.line().unwrap();
        server
    }

    pub fn send(&mut self, line: impl std::fmt::Display) {
        self.child.stdin.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn line(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        (!line.is_empty()).then(|| serde_json::from_str(&line).unwrap())
    }

    /// The next reply's id and result.
    pub fn reply(&mut self) -> (Value, Answer) {
        let mut line = self.line().expect("the server ended");
        (line["id"].take(), Answer(line["result"].take()))
    }

    pub fn ask(&mut self, request: &Value) -> Answer {
        self.send(json!({"id": "next", "request": request}));
        let (id, answer) = self.reply();
        assert_eq!(id, "next");
        answer
    }

    pub fn descendants(&self) -> Vec<u32> {
        descendants(self.child.id())
    }

    /// The helpers' forks that are busy running a provider.
    pub fn spinning(&self) -> Vec<u32> {
        let is_busy = |pid: &u32| has_provider(*pid) && state_of(*pid) == Some('R');
        self.descendants().into_iter().filter(is_busy).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
