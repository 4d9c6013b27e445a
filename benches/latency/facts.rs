//! Questions about C++, against having plain Clang read the headers.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::clangd::Clangd;
use crate::next;
use crate::projects::Project;
use crate::report::Report;
use crate::subjects::{self, CLANG, Plain, Server};

const ROUNDS: usize = 5;

/// Each number gives a query that no cache has seen.
type NewQuery = fn(u32) -> Value;

/// A name, how many times faster it should be, whether it has an answer, and the query.
const QUERIES: &[(&str, f64, bool, NewQuery)] = &[
    ("A new lookup", 40.0, true, |n| json!({"lookup": format!("std::array<int, {n}>::size")})),
    (
        "A new expression",
        40.0,
        true,
        |n| json!({"expr": format!("j[{n}].dump()"), "variables": {"j": "nlohmann::json&"}}),
    ),
    ("A new layout", 5.0, true, |n| json!({"type": format!("std::array<int, {n}>")})),
    (
        "A failed expression",
        40.0,
        false,
        |n| json!({"expr": format!("j.dumpp({n})"), "variables": {"j": "nlohmann::json&"}}),
    ),
    ("A failed layout", 5.0, false, |n| json!({"type": format!("nlohmann::jsonn[{n}]")})),
];

pub fn queries(report: &mut Report, folder: &Path) {
    let project = Project::json();
    let mut server = Server::start(&folder.join("cache"), 2);
    server.ask(&project.context());
    server.ask(&asking(&project.context(), json!({"lookup": "std"})));
    let goals = Vec::from_iter(
        QUERIES.iter().map(|(name, at_least, ..)| report.goal(name, "parsing", *at_least)),
    );
    for _ in 0..ROUNDS {
        report.time("parsing/json", || Plain(folder).parse(&project));
        for ((.., has_answer, query), goal) in QUERIES.iter().zip(&goals) {
            let result = report
                .request(&goal.ours, || server.answer(&asking(&project.context(), query(next()))));
            let answer = &result["requestedCppFacts"][0];
            assert!(
                answer["error"].is_null() == *has_answer && answer["declarations"] != json!([]),
                "{answer}"
            );
        }
    }
    let parsing = report.median("parsing/json").unwrap();
    goals.iter().for_each(|goal| report.add(&goal.peer, parsing));
    completions(report, &project, &mut server);
    large_scopes(report, folder, &mut server);
}

/// A number goes into the spelling of the class, so that each query is new.
fn completions(report: &mut Report, project: &Project, server: &mut Server) {
    let mut clangd = Clangd::start(&project.headers[0]);
    for name in ["std::string", "nlohmann::json"] {
        let goal = report.goal(&format!("Completing a member of {name}"), "clangd", 1.0);
        for _ in 0..2 * ROUNDS {
            let class = format!("std::enable_if_t<{} != 0, {name}>", next());
            assert!(report.time(&goal.peer, || clangd.complete(&class, "e")) > 0);
            let request = asking(&project.context(), json!({"members": class, "prefix": "e"}));
            let result = report.request(&goal.ours, || server.ask(&request));
            assert!(result["requestedCppFacts"][0]["declarations"][0].is_object());
        }
    }
}

/// All of libgit2's bindings, from a compiled generator and a settled context.
pub fn bindings(report: &mut Report, folder: &Path) {
    let repository = env!("CARGO_MANIFEST_DIR");
    let generator = format!("{repository}/fixtures/providers/bindings.cpp");
    let goal = report.goal("Generating libgit2's bindings", "compiling the generator", 1.0);
    let arguments = ["<git2.h>", ""].map(|text| json!({"kind": "string", "value": text}));
    let request = json!({
        "headers": ["<git2.h>"],
        "generatedEntrySource": std::fs::read_to_string(&generator).unwrap(),
        "serializedInput": json!({"payload": {"kind": "args", "positional": arguments}}).to_string(),
        "purity": "rerun",
    });
    let cache = folder.join("bindings");
    subjects::eval(&cache, &request);
    for _ in 0..ROUNDS {
        let include = format!("-I{repository}/module-maps/include");
        let compile = ["-std=c++17", &include, "-c", &generator, "-o", "/dev/null"];
        report.time(&goal.peer, || subjects::output_of(Command::new(CLANG).args(compile)));
        std::fs::remove_dir_all(cache.join("facts-v1")).unwrap();
        let result = report.request(&goal.ours, || subjects::eval(&cache, &request));
        assert!(result["serializedOutput"].as_str().unwrap().contains("git_repository_open"));
    }
}

fn large_scopes(report: &mut Report, folder: &Path, server: &mut Server) {
    let goal = report.goal("Listing 20,000 names", "2,000 names", 1.0 / 12.0);
    for (count, name) in [(2_000, &goal.peer), (20_000, &goal.ours)] {
        let header = folder.join(format!("names{count}.h"));
        let functions: String =
            (0..count).map(|at| format!("int function{at}(int value);\n")).collect();
        std::fs::write(&header, format!("namespace n {{\n{functions}}}")).unwrap();
        let context = json!({"headers": [header]});
        server.ask(&context);
        for length in 0..3 {
            let query = json!({"members": "n", "prefix": &"function"[..length]});
            let result = report.request(name, || server.ask(&asking(&context, query)));
            assert_eq!(
                result["requestedCppFacts"][0]["declarations"].as_array().unwrap().len(),
                count
            );
        }
    }
}

fn asking(context: &Value, query: Value) -> Value {
    let mut request = context.clone();
    request["requestedFacts"] = json!([query]);
    request
}
