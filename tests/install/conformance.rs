//! The example package's cases, run through every surface.

use crate::world::*;
use crate::{ARCHIVE, CXX_HOST, installed, node};

/// Each case's request, and what is expected of it.
fn cases() -> Vec<(Value, Value)> {
    let files = std::fs::read_dir(format!("{REPOSITORY}/fixtures/cases")).unwrap();
    let read = |file: std::io::Result<std::fs::DirEntry>| {
        let mut case: Value =
            serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap();
        let mut request = case["request"].take().with(json!({"purity": "rerun"}));
        if let Some(input) = case.get("input") {
            request["serializedInput"] = json!(input.to_string());
        }
        (request, case["expected"].take())
    };
    let is_json = |file: &std::io::Result<std::fs::DirEntry>| {
        file.as_ref().unwrap().path().extension().unwrap() == "json"
    };
    files.filter(is_json).map(read).collect()
}

/// A result in the form of a case's `expected`, as the manual describes it.
fn recorded(mut result: Value) -> Value {
    let without_empty = |mut record: Value| {
        record
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null() && *value != json!([]) && *value != json!({}));
        record
    };
    let output = |text: &Value| match serde_json::from_str::<Value>(text.as_str().unwrap()) {
        Ok(record) if record.is_object() => {
            without_empty(record.with(json!({"diagnostics": null})))
        }
        _ => text.clone(),
    };
    let outputs = Vec::from_iter(
        result["outputs"].as_array().unwrap().iter().map(|it| output(&it["serializedOutput"])),
    );
    let diagnostics = result["diagnostics"].as_array_mut().unwrap();
    // The cases were recorded with the sandbox.
    diagnostics.retain(|it| !is_portable() || it["code"] != "cosmo.eval.sandbox-unavailable");
    for diagnostic in diagnostics {
        diagnostic.as_object_mut().unwrap().remove("rendered");
    }
    let outputs = if outputs.len() == 1 {
        json!({"output": outputs[0]})
    } else {
        json!({"outputs": outputs})
    };
    without_empty(outputs.with(json!({
        "status": result["status"], "diagnostics": result["diagnostics"],
        "hostQueries": result["hostQueries"],
        "facts": result["requestedCppFacts"], "bindings": result["supportBindingMetadata"],
    })))
}

#[test]
fn every_surface_passes_every_case() {
    let (world, cases) = (World::example(), cases());
    let requests = || cases.iter().map(|(request, _)| request);
    let by_lines = |command: &mut std::process::Command| {
        let lines = String::from_iter(requests().map(|request| format!("{request}\n")));
        let output = finish(start(command.arg("-"), lines.as_bytes())).succeeds().stdout;
        Vec::from_iter(output.lines().map(|line| serde_json::from_str(line).unwrap()))
    };
    let command = ARCHIVE.join("bin/cosmo-eval");
    let eval = |request: &Value| {
        finish(start(installed(&world, &command).arg("eval"), request.to_string().as_bytes()))
            .json()
    };
    let mut server = Server::start(installed(&world, &command).arg("serve"));
    for (surface, results) in [
        ("Rust", Vec::from_iter(requests().map(|request| world.ask(request).0))),
        ("eval", requests().map(eval).collect()),
        ("serve", requests().map(|request| server.ask(request).0).collect()),
        ("C++", by_lines(&mut installed(&world, &*CXX_HOST))),
        ("Node", by_lines(&mut node(&world, "host.js"))),
    ] {
        assert_eq!(results.len(), cases.len());
        for (result, (request, expected)) in results.into_iter().zip(&cases) {
            let is_plain = Answer(Value::clone(&result)).note("plain-executable").is_some();
            assert_eq!(is_plain, request["backend"] == "clang-plain", "through {surface}");
            let root = format!("{}/", world.root.display());
            let result = serde_json::from_str(&result.to_string().replace(&root, "")).unwrap();
            assert_eq!(recorded(result), *expected, "through {surface}: {request}");
        }
    }
}
