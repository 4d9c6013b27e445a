//! Ten times the usual size of a job, against the usual size. A ratio of 0.1 is linear.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::report::Report;
use crate::subjects::Server;
use crate::{inputs, next};

const ROUNDS: usize = 3;

/// Makes the files for a size in a folder, and returns what makes each request.
type Case = fn(&Path, usize) -> Box<dyn Fn() -> Value>;

const CASES: &[(&str, usize, Case)] = &[
    ("overlays of a stored result", 200, overlays),
    ("dependencies of a stored result", 10, dependencies),
    ("fields of a layout", 2000, fields),
    ("fields of a derive that warns", 2000, warnings),
];

pub fn all(report: &mut Report, folder: &Path) {
    for (what, usual, case) in CASES {
        let goal = report.goal(&format!("{} {what}", 10 * usual), &format!("with {usual}"), 0.1);
        for (size, name) in [(*usual, &goal.peer), (10 * usual, &goal.ours)] {
            let package = tempfile::tempdir_in(folder).unwrap();
            let request = case(package.path(), size);
            let mut server = Server::start_in(package.path(), &folder.join("cache"));
            server.ask(&request());
            for _ in 0..ROUNDS {
                let request = request();
                report.request(name, || server.ask(&request));
            }
        }
    }
}

fn stored() -> Value {
    json!({"generatedEntrySource": "int cosmo_eval_entry() { return 1; }"})
}

fn overlays(_: &Path, count: usize) -> Box<dyn Fn() -> Value> {
    let mut request = stored();
    request["overlays"] = (0..count).map(|at| (format!("{at}.h"), json!("int a;"))).collect();
    Box::new(move || request.clone())
}

/// Each package depends on all before it.
fn dependencies(folder: &Path, count: usize) -> Box<dyn Fn() -> Value> {
    let mut listed = "[dependencies]\n".to_owned();
    for at in 0..count {
        let package = folder.join(format!("p{at}"));
        fs::create_dir(&package).unwrap();
        fs::write(package.join("cosmo-eval.toml"), &listed).unwrap();
        listed += &format!("p{at} = {{ path = {package:?} }}\n");
    }
    fs::write(folder.join("cosmo-eval.toml"), listed).unwrap();
    Box::new(stored)
}

fn fields(folder: &Path, count: usize) -> Box<dyn Fn() -> Value> {
    let fields = String::from_iter((0..count).map(|at| format!("int f{at};\n")));
    fs::write(folder.join("a.h"), format!("struct S {{ {fields} }};")).unwrap();
    Box::new(
        || json!({"headers": ["a.h"], "requestedFacts": [{"type": "S"}, {"value": next().to_string()}]}),
    )
}

fn warnings(folder: &Path, count: usize) -> Box<dyn Fn() -> Value> {
    fs::write(folder.join("a.cos"), "  val field: i32\n".repeat(count)).unwrap();
    let source = "#include <cosmo/macro.hpp>
        cosmo::Output cosmo_eval_entry(const cosmo::Input &input) {
          cosmo::Output output;
          for (const cosmo::Field field : input.target().fields()) output.warning(field.name(), field);
          return output; }";
    Box::new(move || {
        let mut input: Value = inputs::class(next(), count as u32).parse().unwrap();
        for (at, field) in input["target"]["fields"].as_array_mut().unwrap().iter_mut().enumerate()
        {
            field["span"] = json!({"file": "a.cos", "line": at + 1, "column": 3});
        }
        json!({"generatedEntrySource": source, "serializedInput": input.to_string()})
    })
}
