//! Bounds on what is read and on the memory that it takes.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use crate::world::*;

/// The most memory that a process has had, in bytes.
fn peak_memory(pid: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() << 10
}

#[test]
fn only_a_regular_file_of_a_stated_size_is_read() {
    let world = World::new();
    world.tool("mkfifo", &["pipe"]);
    std::fs::File::create(world.path("huge")).unwrap().set_len(1 << 40).unwrap();
    for (file, why) in
        [("pipe", "not a regular file"), ("/dev/zero", "not a regular file"), ("huge", "64 MiB")]
    {
        world.config("");
        world
            .ask_anew(&json!({"compileOptions": [format!("@{file}")]}))
            .fails("invalid-request", why);
        assert_has(&world.run(&["--config", file, "warm"]).exits(2).stderr, why);
        for config in [
            "provider.p.source = 'FILE'",
            "provider.p.source = 'p.cpp'\ncontext.default.prime = ['FILE']",
        ] {
            world.write("p.cpp", "").config(&config.replace("FILE", file));
            world.ask_anew(&json!({"providerIdentity": "p"})).fails("invalid-config", why);
        }
    }
    for config in ["support.s.library = 'pipe'", "support.s.sources = ['pipe']"] {
        let answer = world.config(config).ask_anew(&json!({"supportLibraryIdentities": ["s"]}));
        answer.fails("context-compile-failed", "not a regular file");
    }
}

#[test]
fn a_refusal_is_short_however_long_its_cause() {
    let world = World::new();
    let long = "x".repeat(50_000);
    for (request, part) in [
        (returning("1").with(json!({"entryPoints": [long]})), "at most 1024 bytes"),
        (json!({"imports": [long]}), "qualified name"),
        (json!({"y".repeat(10 << 20): 1}), "the nearest known one"),
        (json!({"backend": long}), "clang-plain"),
    ] {
        let answer = world.ask(&request);
        answer.fails("invalid-request", part);
        assert!(answer.to_string().len() < 8000);
    }
}

#[test]
fn a_client_that_stops_reading_holds_serve_under_256_mb() {
    let world = World::cold();
    let text = "#include <string>\nstd::string cosmo_eval_entry(std::string_view in) { return std::string(15 << 20, in[0]); }";
    let request = |input: u32| source(text).with(json!({"serializedInput": input.to_string()}));
    let mut server = world.serve(&[]);
    (0..100).for_each(|id| server.send(json!({"id": id, "request": request(id)})));
    // It has stalled once it is writing, and neither it nor any child is at work.
    let mut quiet = 0;
    eventually("it stalls", || {
        let pids = [vec![server.child.id()], server.descendants()].concat();
        let is_stalled =
            peak_memory(pids[0]) > 15 << 20 && pids.iter().all(|it| state_of(*it) != Some('R'));
        quiet = if is_stalled { quiet + 1 } else { 0 };
        quiet > 200
    });
    let stalled = peak_memory(server.child.id());
    assert!(stalled < 256_000_000, "{stalled}");
    for _ in 0..5 {
        assert_eq!(server.reply().1.value().len(), 15 << 20);
    }
}

#[test]
fn requests_with_several_large_values_do_not_wait_for_each_other_forever() {
    let world = World::new();
    let text = "#include <string>\nstd::string a() { return std::string(9 << 20, 'a'); } std::string b() { return a(); }";
    let request = source(text).with(json!({"entryPoints": ["a", "b"], "purity": "rerun"}));
    let mut server = world.serve(&["-j1"]);
    (0..4).for_each(|id| server.send(json!({"id": id, "request": request})));
    for _ in 0..4 {
        assert_eq!(server.reply().1.succeeds()["outputs"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_macro_input_costs_at_most_ten_times_its_size() {
    let world = World::new();
    let field = |at| json!({"name": format!("f{at}"), "type": "i32", "attributes": [{"path": ["skip"], "id": at}]});
    let class = |fields| {
        json!({"target": {"kind": "class", "name": "C", "fields": Vec::from_iter((0..fields).map(field))}}).to_string()
    };
    let text = "#include <cosmo/macro.hpp>\n\
                cosmo::Output cosmo_eval_entry(const cosmo::Input &in) { return cosmo::expr::integer(in.target().fields().size()); }";
    let mut server = world.serve(&[]);
    server.ask(&source(text).with(json!({"serializedInput": class(1)}))).succeeds();
    let before = peak_memory(server.child.id());

    let input = class(120_000);
    let budget = 10 * input.len();
    let request = source(text).with(json!({"serializedInput": input, "purity": "rerun", "resourceLimits": {"maxMemoryBytes": budget}}));
    assert_eq!(server.ask(&request).record()["generatedExpr"]["value"], "120000");
    let cost = peak_memory(server.child.id()) - before;
    assert!(input.len() > 9_000_000 && cost <= budget, "{cost} for {}", input.len());
}

#[test]
fn streams_that_do_not_block_work() {
    let world = World::new();
    let request = returning("std::string(1 << 20, 'x')").with(json!({"headers": ["<string>"]}));
    for (command, line) in
        [("eval", request.clone()), ("serve", json!({"id": 1, "request": request}))]
    {
        let (mut ours, theirs) = UnixStream::pair().unwrap();
        theirs.set_nonblocking(true).unwrap();
        let end = || OwnedFd::from(theirs.try_clone().unwrap());
        let mut child = world.command(&[command]).stdin(end()).stdout(end()).spawn().unwrap();
        drop(theirs);
        eventually("it waits for input", || state_of(child.id()) != Some('R'));
        std::thread::sleep(std::time::Duration::from_millis(100));
        writeln!(ours, "{line}").unwrap();
        ours.shutdown(std::net::Shutdown::Write).unwrap();
        let mut output = String::new();
        ours.read_to_string(&mut output).unwrap();
        assert!(child.wait().unwrap().success() && output.len() > 2 << 20, "{command}");
    }
}
