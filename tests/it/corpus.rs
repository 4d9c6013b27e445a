//! Programs that use packaged libraries give what an ordinary executable gives, from an empty cache,
//! from a warm one, and after priming. `./dev corpus` installs the libraries and runs this.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde::Deserialize;

use crate::cuts::Whole;
use crate::world::*;

const SLOWER_WAYS: [&str; 3] = ["headers-as-text", "code-not-shared", "priming-not-used"];

/// A file of `tests/corpus`, whose README describes it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Library {
    package: String,
    headers: Vec<String>,
    pkg_config: Option<String>,
    #[serde(default)]
    options: Vec<String>,

    /// Those of the [`SLOWER_WAYS`] that it is known to need.
    #[serde(default)]
    may_have: Vec<String>,
    programs: Vec<String>,
}

/// What was seen of one library.
#[derive(Default)]
struct Findings {
    /// How its programs were built, and why.
    ways: BTreeSet<String>,
    faults: Vec<String>,
}

impl Library {
    fn function(&self, at: usize) -> String {
        format!("auto program{at}() {{\n{}\n}}\n", self.programs[at])
    }

    fn request(&self, programs: &[usize]) -> Value {
        source(&programs.iter().map(|at| self.function(*at)).collect::<String>()).with(json!({
            "entryPoints": Vec::from_iter(programs.iter().map(|at| format!("program{at}"))),
            "headers": self.headers,
            "compileOptions": self.options,
            "supportLibraryIdentities": Vec::from_iter(self.pkg_config.as_ref().map(|_| "library")),
            "resourceLimits": {"compileTimeoutMillis": 600_000},
        }))
    }

    fn examine(&self) -> Findings {
        let world = World::cold();
        if let Some(name) = &self.pkg_config {
            world.config(&format!("support.library.pkg-config = '{name}'"));
        }
        let mut findings = Findings::default();
        let all = Vec::from_iter(0..self.programs.len());
        let plain = world.ask(&plainly(self.request(&all)));
        if let Some(error) = plain.error() {
            findings.faults.push(format!("plain: {}", error["rendered"].as_str().unwrap()));
            return findings;
        }
        let right = plain["outputs"].as_array().unwrap();
        self.judge("cold", &world.ask_anew(&waiting(self.request(&all))), right, &mut findings);
        let priming: String = all.iter().map(|at| self.function(*at)).collect();
        for (state, primes) in [("warm", json!([])), ("primed", json!([priming]))] {
            for &at in &all {
                let request = self.request(&[at]).with(json!({"primeSources": primes}));
                world.settle(&request);
                let answer = world.ask(&request);
                self.judge(state, &answer, &right[at..=at], &mut findings);
            }
        }
        findings
    }

    fn judge(&self, state: &str, answer: &Answer, right: &[Value], findings: &mut Findings) {
        if answer["outputs"] != json!(right) {
            let (found, error) = (&answer["outputs"], answer.error());
            findings.faults.push(format!("{state}: {found} is not {right:?}: {error:?}"));
            return;
        }
        for code in
            SLOWER_WAYS.into_iter().filter(|code| !self.may_have.iter().any(|it| it == code))
        {
            findings.faults.extend(answer.note(code).map(|cause| format!("{state}: {cause}")));
        }
        findings.ways.insert(answer.summary("mode").to_owned());
        let is_passing =
            |note: &&Value| note["code"] == "key-changed" || note["code"] == "building-behind";
        for note in answer.notes().iter().filter(|note| !is_passing(note)) {
            findings.ways.insert(format!("~ {}", note["message"].as_str().unwrap()));
        }
    }
}

fn libraries() -> Vec<Library> {
    let wanted = std::env::var("COSMO_EVAL_TEST_LIBRARY").unwrap_or_default();
    let mut libraries = Vec::new();
    for file in walkdir::WalkDir::new(format!("{REPOSITORY}/tests/corpus")).sort_by_file_name() {
        let file = file.unwrap();
        let name = file.file_name().to_str().unwrap();
        if name.ends_with(".toml") && name.contains(&wanted) {
            let text = std::fs::read_to_string(file.path()).unwrap();
            libraries.push(toml::from_str(&text).expect(name));
        }
    }
    assert!(!libraries.is_empty());
    libraries
}

/// Each library's name, headers and compile options.
pub fn contexts() -> Vec<(String, Vec<String>, Vec<String>)> {
    let each = libraries().into_iter().zip(as_files());
    each.map(|(library, whole)| (whole.name, library.headers, whole.options)).collect()
}

/// Each library's programs as one file, to be cut.
pub fn as_files() -> Vec<Whole> {
    let as_file = |library: Library| {
        let includes = library.headers.iter().map(|header| format!("#include {header}\n"));
        let indented = |at: usize| library.programs[at].trim_end().replace('\n', "\n  ");
        let functions = (0..library.programs.len())
            .map(|at| format!("auto program{at}() {{\n  {}\n}}\n", indented(at)));
        let mut options = library.options.clone();
        if let Some(name) = &library.pkg_config {
            options.extend(
                World::new()
                    .tool("pkg-config", &["--cflags", name])
                    .split_whitespace()
                    .map(str::to_owned),
            );
        }
        Whole { name: library.package.clone(), text: includes.chain(functions).collect(), options }
    };
    libraries().into_iter().map(as_file).collect()
}

#[test]
#[ignore = "needs many libraries, and some minutes"]
fn each_library_gives_what_an_ordinary_executable_gives() {
    let pending = Mutex::new(libraries().into_iter());
    let failed = Mutex::new(Vec::new());
    let next = || pending.lock().unwrap().next();
    let work = || {
        while let Some(library) = next() {
            let Findings { ways, faults } = library.examine();
            let faults = Vec::from_iter(faults.iter().map(|fault| format!("FAULT {fault}")));
            let lines = Vec::from_iter(ways.iter().chain(&faults).map(String::as_str));
            println!("{}: {}", library.package, lines.join("\n    "));
            if !faults.is_empty() {
                failed.lock().unwrap().push(library.package);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(work);
        }
    });
    assert_eq!(failed.into_inner().unwrap(), Vec::<String>::new());
}
