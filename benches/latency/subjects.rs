//! The ways to evaluate C++ that are compared. Every answer is checked.

use std::fmt::Display;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::projects::Project;

pub const BINARY: &str = env!("CARGO_BIN_EXE_cosmo-eval");
pub const CLANG: &str = "clang++-19";

/// A child that is spoken to in lines, and killed when dropped.
struct Dialogue {
    child: Child,
    output: BufReader<ChildStdout>,
}

/// `cosmo-eval serve`.
pub struct Server(Dialogue);

/// Compile against a PCH, link an executable through the driver, and run it.
pub struct Baseline {
    folder: PathBuf,
    options: Vec<&'static str>,
}

/// Have the driver compile and link the headers and the source in this folder, and run that.
pub struct Plain<'a>(pub &'a Path);

pub struct Repl(Dialogue);

pub fn cosmo_eval(cache: &Path) -> Command {
    let mut command = Command::new(BINARY);
    command.env("COSMO_EVAL_CACHE_DIR", cache).env("COSMO_EVAL_CLANG", CLANG).current_dir("/");
    // Cargo's jobserver and library path are no part of what is measured.
    command.env_remove("CARGO_MAKEFLAGS").env_remove("LD_LIBRARY_PATH");
    command
}

/// One request through a new process.
pub fn eval(cache: &Path, request: &Value) -> Value {
    eval_by(&mut cosmo_eval(cache), request)
}

pub fn eval_by(command: &mut Command, request: &Value) -> Value {
    let mut process = Dialogue::start(command.arg("eval"));
    process.send(&request.to_string());
    drop(process.child.stdin.take());
    let result = succeeded(serde_json::from_str(&process.line()).unwrap());
    process.child.wait().unwrap();
    result
}

pub fn output_of(command: &mut Command) -> String {
    let output = command.env_remove("LD_LIBRARY_PATH").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn includes(headers: &[impl Display]) -> String {
    headers.iter().map(|name| format!("#include {name}\n")).collect()
}

/// The command that builds a program whose output is the value of `body`.
fn driver(folder: &Path, before: &str, body: &str, options: &[&str]) -> Command {
    let main = "int main() { __builtin_printf(\"%d\", entry()); }";
    fs::write(folder.join("main.cpp"), format!("{before}int entry() {{ {body} }}\n{main}"))
        .unwrap();
    let mut command = Command::new(CLANG);
    command.args(["-std=c++17", "main.cpp", "-o", "main"]).args(options).current_dir(folder);
    command
}

fn check_program(folder: &Path, value: u32) {
    assert_eq!(output_of(&mut Command::new(folder.join("main"))), value.to_string());
}

fn succeeded(result: Value) -> Value {
    assert_eq!(result["status"], "succeeded", "{:#}", result["diagnostics"]);
    result
}

impl Dialogue {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn send(&self, line: &str) {
        self.child.stdin.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.output.read_line(&mut line).unwrap() > 0, "the process ended");
        line
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Server {
    pub fn start(cache: &Path, jobs: u32) -> Self {
        Self::of(cosmo_eval(cache).args(["serve", "--jobs", &jobs.to_string()]))
    }

    /// With one more variable in its environment.
    pub fn start_with(cache: &Path, variable: &str, value: &str) -> Self {
        Self::of(cosmo_eval(cache).env(variable, value).args(["serve", "--jobs", "2"]))
    }

    fn of(command: &mut Command) -> Self {
        let mut dialogue = Dialogue::start(command);
        dialogue.line();
        Self(dialogue)
    }

    /// In a package.
    pub fn start_in(folder: &Path, cache: &Path) -> Self {
        Self::of(cosmo_eval(cache).current_dir(folder).arg("serve"))
    }

    pub fn ask(&mut self, request: &Value) -> Value {
        succeeded(self.answer(request))
    }

    pub fn answer(&mut self, request: &Value) -> Value {
        self.0.send(&json!({"id": 0, "request": request}).to_string());
        serde_json::from_str::<Value>(&self.0.line()).unwrap()["result"].take()
    }

    /// Sends them all at once. The returned function reads the results, so that is not timed.
    pub fn ask_all(&mut self, lines: &str) -> impl FnOnce() -> Vec<Value> + use<> {
        let (mut input, output) = (self.0.child.stdin.as_ref().unwrap(), &mut self.0.output);
        let replies: Vec<_> = std::thread::scope(|scope| {
            scope.spawn(move || input.write_all(lines.as_bytes()).unwrap());
            output.lines().take(lines.lines().count()).map(Result::unwrap).collect()
        });
        move || {
            let mut replies: Vec<Value> =
                replies.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
            replies.sort_by_key(|reply| reply["id"].as_u64());
            replies.into_iter().map(|mut reply| succeeded(reply["result"].take())).collect()
        }
    }

    /// The resident memory in MB of the evaluator with its helpers, and of its resident compilers.
    /// For the compilers, pages that they share are counted once.
    pub fn memory(&self) -> (f64, f64) {
        let is_clang = |pid: &u32| {
            fs::read_to_string(format!("/proc/{pid}/cmdline"))
                .is_ok_and(|line| line.contains("-cc1"))
        };
        let (compilers, own): (Vec<_>, Vec<_>) =
            family(self.0.child.id()).into_iter().partition(is_clang);
        (megabytes(&own, "Rss:"), megabytes(&compilers, "Pss:"))
    }
}

impl Baseline {
    pub fn build(folder: PathBuf, headers: &[impl Display], options: &[&'static str]) -> Self {
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("context.hpp"), includes(headers)).unwrap();
        let arguments = ["-std=c++17", "-x", "c++-header", "context.hpp", "-o", "context.pch"];
        output_of(Command::new(CLANG).args(arguments).args(options).current_dir(&folder));
        Self { folder, options: [options, &["-include-pch", "context.pch"]].concat() }
    }

    pub fn check(&self, (body, value): (String, u32)) {
        output_of(&mut driver(&self.folder, "", &body, &self.options));
        check_program(&self.folder, value);
    }
}

impl Plain<'_> {
    pub fn check(&self, project: &Project, (body, value): (String, u32)) {
        output_of(&mut driver(self.0, &includes(&project.headers), &body, &project.options));
        check_program(self.0, value);
    }

    /// Only reads the headers.
    pub fn parse(&self, project: &Project) {
        output_of(
            driver(self.0, &includes(&project.headers), "return 0;", &project.options)
                .arg("-fsyntax-only"),
        );
    }

    /// What Clang says of a body that does not compile.
    pub fn refusal(&self, project: &Project, body: &str) -> String {
        let output =
            driver(self.0, &includes(&project.headers), body, &project.options).output().unwrap();
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    }
}

impl Repl {
    pub fn start(headers: &[impl Display]) -> Self {
        let dialogue = Dialogue::start(
            Command::new("clang-repl-19").arg("--Xcc=-std=c++17").env_remove("LD_LIBRARY_PATH"),
        );
        dialogue.send(format!("#include <iostream>\n{}", includes(headers)).trim_end());
        Self(dialogue)
    }

    pub fn check(&mut self, number: u32, (body, value): (String, u32)) {
        self.0.send(&format!("int f{number}() {{ {body} }} int r{number} = (std::cout << f{number}() << std::endl, 0);"));
        assert_eq!(self.0.line().split_whitespace().last(), Some(&*value.to_string()));
    }

    pub fn memory(&self) -> f64 {
        megabytes(&[self.0.child.id()], "Rss:")
    }
}

fn family(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = String::from_iter(
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()),
    );
    lists.split_whitespace().flat_map(|child| family(child.parse().unwrap())).chain([pid]).collect()
}

fn megabytes(pids: &[u32], label: &str) -> f64 {
    let kilobytes = |pid: &u32| {
        let report = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
        report.split_once(label)?.1.split_whitespace().next()?.parse::<f64>().ok()
    };
    pids.iter().filter_map(kilobytes).sum::<f64>() * 1024.0 / 1e6
}
