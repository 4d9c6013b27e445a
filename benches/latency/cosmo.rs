//! What macros add to the real cosmo0. It is measured only if `COSMO_EVAL_TEST_COSMO` names a checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::next;
use crate::report::Report;
use crate::subjects::{self, CLANG, Server};

const ROUNDS: usize = 5;
const CALLS: usize = 500;

pub fn all(report: &mut Report, folder: &Path) {
    let Some(checkout) = std::env::var_os("COSMO_EVAL_TEST_COSMO") else { return };
    let main = Path::new(&checkout).join("packages/cosmo0/target/scala-3.3.3/cosmo0-opt/main.js");
    calls(report, folder, &main);
    edits(report, folder, &main);
}

/// Returns the package's C++.
fn compile(main: &Path, package: &Path, cache: &Path) -> String {
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cosmo/compile.mjs")).args([main, package]);
    node.env("COSMO_EVAL_CACHE_DIR", cache).env("COSMO_EVAL_CLANG", CLANG);
    let compiled: Value = subjects::output_of(&mut node).parse().unwrap();
    assert_eq!(compiled[0]["errors"], json!([]));
    compiled[0]["output"].as_str().unwrap().to_owned()
}

fn new_package(folder: &Path, name: &str) -> std::path::PathBuf {
    let package = folder.join(name);
    fs::create_dir_all(package.join("src")).unwrap();
    fs::write(
        package.join("cosmo.json"),
        r#"{"name": "p", "version": "0.1.0", "target": "cosmo0"}"#,
    )
    .unwrap();
    package
}

fn calls(report: &mut Report, folder: &Path, main: &Path) {
    let (package, cache) = (new_package(folder, "calls"), folder.join("cache"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/providers/identity.cpp");
    fs::write(package.join("cosmo-eval.toml"), format!("[provider.same]\nsource = {source:?}"))
        .unwrap();
    let write = |callee: &str| {
        let functions = (0..CALLS).map(|at| format!("def f{at}(): i32 = {callee}({})\n", next()));
        fs::write(package.join("src/main.cos"), String::from_iter(functions)).unwrap();
    };
    let first = report.goal(&format!("cosmo0 with {CALLS} new macro calls"), "without them", 0.5);
    let stored =
        report.goal(&format!("cosmo0 with {CALLS} stored macro calls"), "without them", 0.8);
    for _ in 0..ROUNDS {
        write("");
        report.time(&first.peer, || compile(main, &package, &cache));
        report.time(&stored.peer, || compile(main, &package, &cache));
        write("same");
        report.time(&first.ours, || compile(main, &package, &cache));
        report.time(&stored.ours, || compile(main, &package, &cache));
    }
}

fn edits(report: &mut Report, folder: &Path, main: &Path) {
    let (package, cache) = (new_package(folder, "edits"), folder.join("cache"));
    let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
    let derive =
        fs::read_to_string(repository.join("fixtures/in-cosmo/macros/derive_json.cos")).unwrap();
    let goal = report.goal("The C++ of an edited macro in Cosmo", "plain", 10.0);
    let share = report.goal("cosmo0's own part of that edit", "a new Node", 1.0);
    let mut server = Server::start_with(&cache, "COSMO_EVAL_COSMO0", main.to_str().unwrap());
    let module = package.join("src/derive.cos");
    let edit =
        || fs::write(&module, derive.replace("floating value", &next().to_string())).unwrap();
    let request = json!({"sourceFile": module, "entryPoints": ["derive_json"], "invoke": []});
    loop {
        edit();
        let notes = server.ask(&request)["cacheSummary"]["notes"].to_string();
        if !notes.contains("building-behind") {
            break;
        }
    }
    // The whole module, as cosmo0 makes it for a program.
    fs::create_dir(package.join("src/cosmo_eval")).unwrap();
    fs::copy(
        repository.join("module-maps/cosmo/macros.cos"),
        package.join("src/cosmo_eval/macros.cos"),
    )
    .unwrap();
    for _ in 0..ROUNDS {
        edit();
        let timings = &server.ask(&request)["timingsMillis"];
        let [total, translate] =
            ["total", "translate"].map(|phase| timings[phase].as_f64().unwrap());
        report.add(&goal.ours, total - translate);
        report.add(&share.ours, translate);
        let whole = report.time(&share.peer, || compile(main, &package, &cache));
        fs::write(package.join("whole.cpp"), whole).unwrap();
        let arguments = ["-std=c++17", "-c", "whole.cpp"];
        report.time(&goal.peer, || {
            subjects::output_of(Command::new(CLANG).args(arguments).current_dir(&package))
        });
    }
}
