//! Cuts real C++ files at a declaration, into headers and a provider, and has the judge compare what
//! cosmo-eval makes of the parts with what plain Clang makes of the whole.
//!
//! `./dev cuts` makes many cuts of GoogleTest's sources and of the corpus. `./dev test` makes a few.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::world::*;
use crate::{corpus, judge};

const GOOGLETEST: &str = "/usr/src/googletest";

const ENTRY: &str = "\nint cosmo_eval_entry() { return 0; }\n";

/// A linker that only makes its output. A cut lacks the rest of its program, and is never run.
const NO_LINKER: &str = "while [ \"$1\" != -o ]; do shift; done; : > \"$2\"";

pub struct Whole {
    pub name: String,
    pub text: String,
    pub options: Vec<String>,
}

/// A place between two lines of a file, outside any declaration or conditional.
#[derive(Clone)]
struct Cut {
    line: usize,
    /// The lines that opened the namespaces around it.
    namespaces: Vec<String>,
}

#[derive(Debug, Default)]
struct Tally {
    sections: usize,
    /// How many cuts took each way, by the note with its cause.
    ways: BTreeMap<String, usize>,
    differences: Vec<String>,
}

impl Whole {
    /// It relies on Google's style: a declaration at namespace scope starts in the first column.
    fn cuts(&self) -> Vec<Cut> {
        let mut cuts = Vec::new();
        let mut namespaces = Vec::new();
        // For each open conditional, the depth of braces at its start.
        let mut conditionals = Vec::new();
        let (mut depth, mut is_unfinished, mut is_continued) = (0, false, false);
        for (at, line) in self.text.lines().enumerate() {
            let code = without_literals(line);
            let code = code.trim_end();
            if std::mem::replace(&mut is_continued, line.ends_with('\\')) {
                continue;
            }
            if let Some(directive) = code.strip_prefix('#').map(str::trim_start) {
                match &directive[..2] {
                    "if" => conditionals.push(depth),
                    "el" => depth = *conditionals.last().unwrap(),
                    "en" => drop(conditionals.pop()),
                    _ => {}
                }
            } else if depth == 0 && code.starts_with("namespace") && code.ends_with('{') {
                namespaces.push(code.to_owned());
            } else if depth == 0 && code == "}" {
                namespaces.pop();
            } else if !code.is_empty() {
                if depth == 0 && !is_unfinished && conditionals.is_empty() && !code.starts_with(' ')
                {
                    cuts.push(Cut { line: at, namespaces: namespaces.clone() });
                }
                depth =
                    (depth + code.matches('{').count()).saturating_sub(code.matches('}').count());
                is_unfinished = !code.ends_with([';', '}']);
            }
        }
        cuts
    }

    /// The lines between two cuts, with the namespaces and the place that they have in the whole.
    fn between(&self, from: &Cut, to: Option<&Cut>) -> String {
        let lines = self.text.lines().take(to.map_or(usize::MAX, |it| it.line)).skip(from.line);
        let closing = to.map_or(0, |it| it.namespaces.len());
        let (opening, lines) = (from.namespaces.join("\n"), Vec::from_iter(lines).join("\n"));
        format!(
            "{opening}\n#line {} \"whole.cpp\"\n{lines}\n{}\n",
            from.line + 1,
            "}".repeat(closing)
        )
    }

    /// Judges the cuts that `choose` picks. What comes before the first declaration is one header.
    fn judge(&self, choose: &dyn Fn(&[Cut]) -> Vec<Cut>, tally: &Mutex<Tally>) {
        let world = World::cold().with_fixed_planner();
        world.write("whole.cpp", format!("{}{ENTRY}", self.text));
        world.write("link.cfg", format!("--ld-path={}", world.script("ld", NO_LINKER)));
        let mut options = Vec::from_iter(self.options.iter().map(String::as_str));
        options.extend(judge::OPTIONS);
        options.push("-w");
        let action = ["-std=c++17", "-ffunction-sections", "-fdata-sections", "-c", "whole.cpp"];
        world.tool(CLANG, &[&options[..], &action].concat());
        let plain = std::fs::read(world.path("whole.o")).unwrap();
        options.extend(["--config", "./link.cfg"]);

        let cuts = self.cuts();
        let start = Cut { line: 0, namespaces: Vec::new() };
        let opens_first = |line: &str| !line.starts_with("namespace");
        let first = Cut {
            line: self.text.lines().take(cuts[0].line).take_while(|it| opens_first(it)).count(),
            ..start.clone()
        };
        world.write("includes.h", self.between(&start, Some(&first)));
        let mut server =
            Server::start(world.command(&["serve"]).env("COSMO_EVAL_WITHOUT", "loader"));
        for cut in choose(&cuts) {
            let header = format!("before-{}.h", cut.line);
            world.write(&header, self.between(&first, Some(&cut)));
            let request = source(&(self.between(&cut, None) + ENTRY)).with(
                json!({"headers": ["includes.h", header], "compileOptions": options, "invoke": []}),
            );
            let answer = server.ask(&request);
            let outcome = match answer.error() {
                Some(error) => Err(error["message"].to_string()),
                None => judge::compare(&plain, &std::fs::read(object_of(&answer)).unwrap()),
            };
            let mut tally = tally.lock().unwrap();
            *tally.ways.entry(way_of(&answer)).or_default() += 1;
            match outcome {
                Ok(sections) => tally.sections += sections,
                Err(difference) => {
                    keep_objects(&format!("{}-{}", self.name, cut.line + 1), &plain, &answer);
                    tally.differences.push(format!("{}:{}: {difference}", self.name, cut.line + 1))
                }
            }
        }
    }
}

/// A line of code without its literals and its `//` comment.
fn without_literals(line: &str) -> String {
    let (mut code, mut quote) = (String::new(), None);
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (Some(_), '\\') => drop(letters.next()),
            (Some(open), _) => quote = quote.filter(|_| letter != open),
            (None, '"' | '\'') => quote = Some(letter),
            (None, '/') if letters.as_str().starts_with('/') => break,
            (None, _) => code.push(letter),
        }
    }
    code
}

/// For `objdump`.
fn keep_objects(name: &str, plain: &[u8], answer: &Answer) {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("cuts").join(name);
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("plain.o"), plain).unwrap();
    if answer.error().is_none() {
        std::fs::copy(object_of(answer), folder.join("ours.o")).unwrap();
    }
}

fn object_of(answer: &Answer) -> PathBuf {
    answer.artifacts("provider")[0].with_file_name("provider.o")
}

/// Without the names in it, so that causes of one kind are counted together.
fn way_of(answer: &Answer) -> String {
    let cause =
        |note: &str| String::from_iter(note.rsplit(": ").next().unwrap().split('`').step_by(2));
    match (answer.note("headers-as-text"), answer.note("code-not-shared")) {
        (Some(note), _) => format!("text: {}", cause(note)),
        (None, Some(note)) => format!("modules without code: {}", cause(note)),
        (None, None) => "modules with shared code".to_owned(),
    }
}

fn googletest(file: &str) -> Whole {
    let folders = [
        "googletest",
        "googletest/include",
        "googletest/samples",
        "googlemock",
        "googlemock/include",
    ];
    Whole {
        name: file.to_owned(),
        text: std::fs::read_to_string(format!("{GOOGLETEST}/{file}")).unwrap(),
        options: folders.map(|folder| format!("-isystem{GOOGLETEST}/{folder}")).to_vec(),
    }
}

fn is_harmless(difference: &str) -> bool {
    // Eigen's constants are initialized in another order, and each touches only itself.
    let is_reordered =
        difference.starts_with("libeigen3-dev") && difference.contains("an initializer");
    // A real linker would fail, and the provider would then be compiled as text.
    is_reordered || difference.contains("became Undefined")
}

fn judge_all(wholes: Vec<Whole>, choose: &(dyn Fn(&[Cut]) -> Vec<Cut> + Sync)) -> Tally {
    let (pending, tally) = (Mutex::new(wholes.into_iter()), Mutex::default());
    let next = || pending.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(whole) = next() {
                    whole.judge(choose, &tally);
                    println!(
                        "after {}: {:?}",
                        whole.name,
                        tally.lock().unwrap().ways.values().sum::<usize>()
                    );
                }
            });
        }
    });
    let tally: Tally = tally.into_inner().unwrap();
    println!("{tally:#?}");
    assert!(tally.differences.iter().all(|it| is_harmless(it)));
    tally
}

#[test]
fn a_few_cuts_have_plain_clangs_code() {
    let files = ["filepath", "printers", "test-part", "typed-test"];
    let file = format!("googletest/src/gtest-{}.cc", files[rotation() as usize % files.len()]);
    let choose = |cuts: &[Cut]| {
        fastrand::Rng::with_seed(rotation()).choose_multiple(cuts.iter().cloned(), 4)
    };
    assert!(judge_all(vec![googletest(&file)], &choose).sections > 0);
}

#[test]
#[ignore = "takes two hours"]
fn every_cut_has_plain_clangs_code() {
    let wanted = std::env::var("COSMO_EVAL_TEST_SOURCE").unwrap_or_default();
    let mut wholes = Vec::new();
    for folder in ["googletest/src", "googlemock/src", "googletest/samples"] {
        for file in walkdir::WalkDir::new(format!("{GOOGLETEST}/{folder}")).sort_by_file_name() {
            let name = file.unwrap().file_name().to_str().unwrap().to_owned();
            wholes.extend(name.ends_with(".cc").then(|| googletest(&format!("{folder}/{name}"))));
        }
    }
    for test in [
        "filepath-test",
        "listener-test",
        "message-test",
        "options-test",
        "output-test_",
        "port-test",
        "test-part-test",
    ] {
        wholes.push(googletest(&format!("googletest/test/googletest-{test}.cc")));
    }
    wholes.extend(corpus::as_files());
    wholes.retain(|whole| {
        wanted.split(',').any(|it| whole.name.contains(it)) && !whole.cuts().is_empty()
    });
    println!("{} cuts", wholes.iter().map(|whole| whole.cuts().len()).sum::<usize>());
    judge_all(wholes, &<[Cut]>::to_vec);
}

/// Each pair differs in one way that no entry shows.
#[test]
fn the_judge_sees_what_no_value_shows() {
    let world = World::new();
    let object = |text: &str| {
        world
            .write("a.cpp", text)
            .tool(CLANG, &["-ffunction-sections", "-fdata-sections", "-c", "a.cpp"]);
        std::fs::read(world.path("a.o")).unwrap()
    };
    for (plain, other) in [
        (
            "inline int g() { return 1; } int f() { return g(); }",
            "inline int g() { return 2; } int f() { return g(); }",
        ),
        ("auto f() { return \"one\"; }", "auto f() { return \"two\"; }"),
        ("int g(int); int a = g(1), b = g(2);", "int g(int); int b = g(2), a = g(1);"),
        (
            "static int n; int f() { return n++; } int g() { return n++; }",
            "static int n, m; int f() { return n++; } int g() { return m++; }",
        ),
    ] {
        let (plain_object, other_object) = (object(plain), object(other));
        assert!(judge::compare(&plain_object, &plain_object).is_ok_and(|sections| sections > 0));
        assert!(judge::compare(&plain_object, &other_object).is_err(), "{other}");
    }
}
