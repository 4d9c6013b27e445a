//! Seeing what happened: `stats`, the trace, `-v`, `explain` and the debugger.

use std::process::Command;

use crate::facts::each;
use crate::world::*;

#[test]
fn stats_lose_no_count_when_processes_run_at_once() {
    let world = World::cold();
    let impure = source("#include <ctime>\nlong cosmo_eval_entry() { return time(nullptr); }");
    world.ask_anew(&returning("1"));
    assert_eq!(world.run(&["stats", "--json"]).json()["providersBuilt"], 1);
    world.ask_anew(&impure.clone().with(json!({"invoke": []})));
    world.run(&["stats", "--zero"]).succeeds();

    // They are enough to have the file added up more than once.
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut server = world.serve(&[]);
                (0..3000).for_each(|_| assert_eq!(server.ask(&returning("1")).value(), "1"));
                server.ask(&impure);
            });
        }
    });
    let stats = world.run(&["stats", "--json"]).json();
    assert_eq!([&stats["requests"], &stats["resultsReused"]], [12_004, 12_000]);
    assert_eq!(stats["notes"]["not-stored"], 4);
    assert!(stats["timingsMillis"]["run"].as_f64().unwrap() > 0.0);
    assert!(world.cache.join("cosmo-eval.stats").metadata().unwrap().len() < 600 << 10);
    let shown = world.run(&["stats"]).succeeds().stdout;
    assert_has(&shown, "in 4: the result is not stored");
    assert_has(&shown, "assume-pure");
}

#[test]
fn a_trace_has_requests_tools_and_the_background() {
    let world = World::cold();
    world.write("a.h", "inline int a() { return 1; }");
    let request = returning("a()").with(json!({"headers": ["a.h"]}));
    let mut server = Server::start(world.command(&["serve"]).env("COSMO_EVAL_TRACE", "trace"));
    eventually("the layer was built", || server.ask(&request).note("building-behind").is_none());
    drop(server.child.stdin.take());
    server.child.wait().unwrap();
    let files = Vec::from_iter(std::fs::read_dir(world.path("trace")).unwrap());
    let [Ok(file)] = &files[..] else { panic!("{files:?}") };
    let events: Value = serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
    let names = |phase| {
        Vec::from_iter(
            each(&events).filter(|it| it["ph"] == phase).map(|it| it["name"].to_string()),
        )
    };
    assert_eq!(names("B").len(), names("E").len());
    for name in ["\"request\"", "\"compile\"", "\"background\"", "\"tool /", "\"build the layer"] {
        assert_has(&names("B").join(" "), name);
    }
}

#[test]
fn verbose_output_and_explanations_are_short() {
    let world = World::example();
    let said = world.run(&["-v", "run", "example.answer"]).succeeds().stderr;
    assert_has(&said, "example.answer took ");
    assert!(!said.contains(['{', '=']), "{said}");
    let [brief, full] =
        [&["explain"][..], &["explain", "-v"]].map(|it| world.run(it).succeeds().stdout);
    assert_has(&brief, "provider example.answer: ");
    assert!(brief.lines().count() < 24 && full.contains("-cc1"), "{brief}");
}

#[test]
fn a_debugger_stops_in_a_macro_and_sees_its_variables() {
    let world = World::new();
    world.write(
        "a.cpp",
        "#include <cosmo/macro.hpp>
cosmo::Output cosmo_eval_entry(const cosmo::Input &input) {
  const long long given = input.args().at(0).as_int();
  return cosmo::quote::expr(\"$0 + 1\", given);
}",
    );
    let debug = |commands: &str| {
        let mut command = world.command(&["run", "a.cpp", "--cosmo", "a(41)", "--debug"]);
        finish(start(&mut command, commands.as_bytes()))
    };
    let shown = debug("next\nprint given\ncontinue\nquit\n").succeeds().stdout;
    for part in ["a.cpp:3", "$1 = 41", "41 + 1\n"] {
        assert_has(&shown, part);
    }
    assert_has(&debug("kill\nquit\n").exits(1).stderr, "the debugger ended before");
}

#[test]
fn gdb_and_a_timeout_name_a_loaded_providers_functions() {
    let world = World::new();
    let text =
        "void spin() {\n for (volatile int i = 0;;) i = 1; }\nvoid cosmo_eval_entry() { spin(); }";
    let within =
        |millis: u64| source(text).with(json!({"resourceLimits": {"timeoutMillis": millis}}));
    let answer = world.ask(&within(500));
    assert_eq!(answer.fails("timeout", "in spin()")["span"]["line"], 2);

    let mut server = world.serve(&[]);
    server.send(json!({"id": 1, "request": within(100_000)}));
    eventually("gdb showed the function", || {
        server.spinning().iter().any(|pid| {
            let arguments = ["-batch", "-p", &pid.to_string(), "-ex", "backtrace"];
            let ran = finish(start(Command::new("gdb").args(arguments), b""));
            assert!(
                !ran.stderr.contains("ptrace:"),
                "this test needs the right to attach: {}",
                ran.stderr
            );
            ran.stdout.contains("spin")
        })
    });
}

#[test]
fn perf_names_a_providers_functions() {
    let world = World::new();
    let text = "long spin() { volatile long n = 0; while (n < 300000000) n = n + 1; return n; }
        long cosmo_eval_entry() { return spin(); }";
    world.write("slow.cpp", text);
    let cache = format!("--cache-dir={}", world.cache.display());
    let profiled = ["env", "COSMO_EVAL_PLATFORM=portable", BINARY, &cache, "run", "slow.cpp"];
    world.tool(
        "perf",
        &[&["record", "--no-buildid-cache", "-o", "perf.data"][..], &profiled].concat(),
    );
    let report =
        world.tool("perf", &["report", "-i", "perf.data", "--stdio", "--comm", "provider"]);
    assert_has(&report, "spin");
}
