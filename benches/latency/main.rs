//! Measures cosmo-eval beside plain Clang, a PCH baseline and clang-repl, interleaved, with one Clang.
//!
//! Arguments name the [`PARTS`] to run.

mod clangd;
mod cosmo;
mod facts;
mod growth;
mod inputs;
mod projects;
mod quoting;
mod remote;
mod report;
#[path = "../../tests/it/servers.rs"]
mod servers;
mod sessions;
mod states;
mod subjects;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use self::inputs::{INPUTS, Input};
use self::report::Report;
use self::subjects::{Baseline, Repl, Server};

const ROUNDS: usize = 7;

/// How many requests follow each other with no pause.
const BURST: usize = 8;

/// How long an evaluator rests before its memory is read.
const IDLE: Duration = Duration::from_secs(4);

type Part = fn(&mut Report, &Path);

const AN_EMPTY_CACHE: &str = "An empty cache";
const ELSEWHERE: &str = "Other checkouts and platforms";
const FACTS: &str = "Facts";
const EDITORS: &str = "Editors and the REPL";
const GROWTH: &str = "Growth";
const SMALL: &str = "Small requests";

/// Each part's name, and the heading that its figures stand under.
const PARTS: &[(&str, &str, Part)] = &[
    ("empty", AN_EMPTY_CACHE, states::empty),
    ("edited", "After an edit", states::edited),
    ("settled", "A settled context", states::settled),
    ("misspelled", "A settled context", states::misspelled),
    ("checkout", ELSEWHERE, states::checkout),
    ("remote", ELSEWHERE, remote::warm),
    ("portable", ELSEWHERE, states::portable),
    ("ccache", ELSEWHERE, states::ccache),
    ("shapes", "Against the interpreter", states::shapes),
    ("facts", FACTS, facts::queries),
    ("bindings", FACTS, facts::bindings),
    ("keystrokes", EDITORS, sessions::keystrokes),
    ("repl", EDITORS, sessions::repl),
    ("arguments", EDITORS, sessions::arguments),
    ("quoting", "Quoting", quoting::derives),
    ("cosmo", "Under cosmo0", cosmo::all),
    ("growth", GROWTH, growth::all),
    ("stored", SMALL, states::stored),
    ("cold", SMALL, cold),
    ("sources", SMALL, sources),
    ("calls", SMALL, calls),
    ("scale", SMALL, scale),
    ("node", SMALL, node),
];

fn main() {
    let wanted: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let (mut report, folder) = (Report::default(), tempfile::tempdir().unwrap());
    let mut failed = Vec::new();
    for (name, heading, part) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            eprintln!("measuring: {name}");
            report.heading = heading;
            // A part that fails does not cost the figures of the others.
            if catch_unwind(AssertUnwindSafe(|| part(&mut report, folder.path()))).is_err() {
                failed.push(name);
            }
        }
    }
    let out = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("bench");
    std::fs::create_dir_all(&out).unwrap();
    std::fs::write(out.join("latency.json"), format!("{:#}\n", report.json())).unwrap();
    std::fs::write(out.join("figures.md"), report.figures()).unwrap();
    std::fs::write(out.join("latency.svg"), report.chart()).unwrap();
    println!("{}\nEvery sample is in {}", report.tables(), out.display());
    assert!(failed.is_empty(), "these parts failed: {failed:?}");
    if wanted.is_empty() {
        let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
        let page = std::fs::read_to_string(docs.join("performance.md")).unwrap();
        let method = page.split(report::GENERATED).next().unwrap();
        std::fs::write(docs.join("performance.md"), format!("{method}{}", report.figures()))
            .unwrap();
        std::fs::write(docs.join("latency.svg"), report.chart()).unwrap();
    }
}

fn next() -> u32 {
    static NUMBER: AtomicU32 = AtomicU32::new(1000);
    NUMBER.fetch_add(1, Ordering::Relaxed)
}

fn context(input: &Input) -> Value {
    json!({"headers": input.headers, "primeSources": Vec::from_iter(input.prime)})
}

/// Times one source that no cache has seen.
fn new_source(report: &mut Report, name: &str, input: &Input, ask: impl FnOnce(&Value) -> Value) {
    let (body, value) = (input.body)(next());
    let text = format!("int cosmo_eval_entry() {{ {body} }}");
    let mut request = context(input);
    request["generatedEntrySource"] = json!(text);
    let result = report.request(&format!("{name}/{}", input.name), || ask(&request));
    let summary = &result["cacheSummary"];
    assert_eq!(result["serializedOutput"], value.to_string());
    assert!(
        summary["mode"] == "modules"
            && summary["result"] == "created"
            && summary["notes"]
                .as_array()
                .unwrap()
                .iter()
                .all(|note| note["code"] == "key-changed" || note["code"] == "building-behind"),
        "{summary}"
    );
}

fn derive(number: u32, fields: u32) -> Value {
    json!({"generatedEntrySource": inputs::derive(number), "serializedInput": inputs::class(next(), fields)})
}

fn macro_context() -> Value {
    json!({"headers": ["<cosmo/macro.hpp>"]})
}

fn check_derive(result: &Value, count: u32, state: &str) {
    let output: Value = serde_json::from_str(result["serializedOutput"].as_str().unwrap()).unwrap();
    assert_eq!(
        output["generatedDeclarations"][0]["methods"][0]["body"]["value"],
        count.to_string()
    );
    assert_eq!(result["cacheSummary"]["result"], state);
}

fn batch(requests: impl Iterator<Item = Value>) -> String {
    requests
        .enumerate()
        .map(|(id, request)| format!("{}\n", json!({"id": id, "request": request})))
        .collect()
}

/// From nothing to the first answer.
fn cold(report: &mut Report, folder: &Path) {
    for _ in 0..3 {
        for input in INPUTS.iter().filter(|input| input.has_peers) {
            let scratch = tempfile::tempdir_in(folder).unwrap();
            let body = || (input.body)(next());
            report.time(&format!("cold baseline/{}", input.name), || {
                Baseline::build(scratch.path().join("pch"), input.headers, &[]).check(body())
            });
            report.time(&format!("cold clang-repl/{}", input.name), || {
                Repl::start(input.headers).check(next(), body())
            });
            new_source(report, "cold cosmo-eval", input, |request| {
                // With a fact to give, even a first command builds its layers, as the peer does.
                let mut request = request.clone();
                request["requestedFacts"] = json!(["a label"]);
                subjects::eval(&scratch.path().join("cache"), &request)
            });
        }
        let scratch = tempfile::tempdir_in(folder).unwrap();
        check_derive(
            &report.request("cold cosmo-eval/derive", || {
                subjects::eval(scratch.path(), &derive(0, 5))
            }),
            5,
            "created",
        );
    }
}

fn sources(report: &mut Report, folder: &Path) {
    let cache = folder.join("cache");
    let peers = |input: &Input| {
        (Baseline::build(folder.join(input.name), input.headers, &[]), Repl::start(input.headers))
    };
    let mut all: Vec<_> = INPUTS
        .iter()
        .map(|input| (input, Server::start(&cache, 2), input.has_peers.then(|| peers(input))))
        .collect();
    let mut macros = Server::start(&cache, 2);
    macros.ask(&macro_context());
    // The first round builds the contexts and starts everything, and is not counted.
    let mut unused = Report::default();
    for round in 0..=ROUNDS {
        let report = if round == 0 { &mut unused } else { &mut *report };
        for (input, server, peers) in &mut all {
            server.ask(&context(input));
            for _ in 0..BURST {
                new_source(report, "cosmo-eval", input, |request| server.ask(request));
            }
            // So that nothing is being built behind while the peers run.
            server.ask(&context(input));
            let Some((baseline, repl)) = peers else { continue };
            for _ in 0..2 {
                report.time(&format!("baseline/{}", input.name), || {
                    baseline.check((input.body)(next()))
                });
                report.time(&format!("clang-repl/{}", input.name), || {
                    repl.check(next(), (input.body)(next()))
                });
            }
        }
        for number in (0..BURST).map(|_| next()) {
            check_derive(
                &report.request("cosmo-eval/derive", || macros.ask(&derive(number, 5))),
                5 + number,
                "created",
            );
        }
    }
    std::thread::sleep(IDLE);
    for (input, server, peers) in &all {
        let (own, compilers) = server.memory();
        report.add(&format!("memory in MB, idle evaluator/{}", input.name), own);
        report.add(&format!("memory in MB, resident compiler/{}", input.name), compilers);
        peers.iter().for_each(|(_, repl)| {
            report.add(&format!("memory in MB, clang-repl/{}", input.name), repl.memory())
        });
    }
}

/// Requests that compile nothing.
fn calls(report: &mut Report, folder: &Path) {
    let (cache, integer) = (folder.join("cache"), &INPUTS[0]);
    let baseline = Baseline::build(folder.join("calls"), integer.headers, &[]);
    let mut server = Server::start(&cache, 2);
    let context = json!({"headers": INPUTS[2].headers});
    server.ask(&context);
    server.ask(&macro_context());
    server.ask(&derive(0, 5));
    for _ in 0..ROUNDS {
        report.time("baseline/integer", || baseline.check((integer.body)(next())));
        let requests = Vec::from_iter((0..100).map(|_| derive(0, 5)));
        for (name, state) in [("new input/derive", "created"), ("stored/derive", "reused")] {
            requests.iter().for_each(|request| {
                check_derive(&report.request(name, || server.ask(request)), 5, state)
            });
        }
        for request in &requests[..BURST] {
            check_derive(
                &report.request("stored, new process/derive", || subjects::eval(&cache, request)),
                5,
                "reused",
            );
            let checked = report
                .request("context check, new process/json", || subjects::eval(&cache, &context));
            assert_eq!(checked["cacheSummary"]["state"], "reused");
        }
        let lines = batch((0..1000).map(|at| derive(0, 1 + at % 9)));
        let results = report.time("1000 derives in flight", || server.ask_all(&lines));
        for (result, at) in results().iter().zip(0..) {
            check_derive(result, 1 + at % 9, "created");
        }
    }
    std::thread::sleep(IDLE);
    report.add("memory in MB, idle evaluator/after 7,000 derives", server.memory().0);
}

/// How cost grows with the size of the cache, the request and the input.
fn scale(report: &mut Report, folder: &Path) {
    let stored = |number: usize| json!({"generatedEntrySource": "int cosmo_eval_entry() { return 1; }", "serializedInput": number.to_string()});
    let caches = [1000, 10_000].map(|entries| (entries, folder.join(format!("cache-{entries}"))));
    for (entries, cache) in &caches {
        Server::start(cache, 2).ask_all(&batch((0..*entries).map(stored)))();
    }
    let header = folder.join("structs.h");
    let structs = (0..1000)
        .map(|at| format!("struct S{at} {{ char a; int b; double c[{}]; short d; }};\n", 1 + at));
    std::fs::write(&header, String::from_iter(structs)).unwrap();
    let mut server = Server::start(&folder.join("cache"), 2);
    server.ask(&json!({"headers": [header]}));
    server.ask(&macro_context());
    server.ask(&derive(0, 5));
    for round in 0..ROUNDS {
        for (entries, cache) in &caches {
            // A new evaluator remembers nothing, so each of these reads the disk.
            let mut server = Server::start(cache, 2);
            for number in (0..*entries).step_by(entries / 200) {
                let result = report
                    .time(&format!("lookup/{entries} entries"), || server.ask(&stored(number)));
                assert_eq!(result["cacheSummary"]["result"], "reused");
            }
        }
        for (count, name) in [(1, "facts/1 struct"), (200, "facts/200 structs")] {
            let queries = Vec::from_iter(
                (0..count).map(|at| json!({"type": format!("S{}", 100 * round + at)})),
            );
            let result = report.request(name, || {
                server.ask(&json!({"headers": [header], "requestedFacts": queries}))
            });
            assert_eq!(
                result["requestedCppFacts"][count - 1]["size"],
                16 + 8 * (100 * round + count)
            );
        }
        for fields in [200, 2000, 200, 2000] {
            let request = derive(0, fields);
            check_derive(
                &report.request(&format!("derive/{fields} fields"), || server.ask(&request)),
                fields,
                "created",
            );
        }
    }
}

/// The same stored result through the Rust API and through the Node package.
fn node(report: &mut Report, folder: &Path) {
    let (cache, mut request) = (folder.join("cache"), derive(0, 5));
    request["toolchainIdentity"] = json!({"clangExecutable": subjects::CLANG});
    let options =
        json!({"cacheDir": cache, "workingDirectory": "/", "helperPath": subjects::BINARY})
            .to_string();
    let evaluator =
        cosmo_eval::Evaluator::new(cosmo_eval::Options::from_json(&options).unwrap()).unwrap();
    let typed = serde_json::from_value(request.clone()).unwrap();
    evaluator.evaluate(&serde_json::from_value(macro_context()).unwrap());
    evaluator.evaluate(&typed);
    for _ in 0..ROUNDS {
        (0..200).for_each(|_| {
            check_derive(
                &json!(report.time("call/from Rust", || evaluator.evaluate(&typed))),
                5,
                "reused",
            )
        });
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/bindings/node/scripts/bench.mjs");
        let samples = subjects::output_of(Command::new("node").args([
            script,
            &options,
            &request.to_string(),
        ]));
        for (name, millis) in samples.lines().filter_map(|line| line.split_once(' ')) {
            report.add(&format!("call/from Node, {name}"), millis.parse().unwrap());
        }
    }
}
