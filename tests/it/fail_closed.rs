//! When something unusual happens, the request fails or says so, and nothing wrong is stored.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;

use cosmo_eval::{CosmoEvalRequest, Hooks, HostAnswer, HostQuery};
use rustix::process::Signal;

use crate::kernel;
use crate::world::*;

/// The C library looks at `/etc/localtime` for each of these calls.
fn after_a_flood(body: &str) -> Value {
    let flood = "for (std::time_t at = 0; at < 20000; ++at) std::localtime(&at);";
    source(&format!("auto cosmo_eval_entry() {{ {flood} {body} }}"))
        .with(json!({"headers": ["<ctime>", "<cstdio>"]}))
}

#[test]
fn a_read_after_a_flood_of_events_is_an_input() {
    let world = World::new();
    world.config("[sandbox]\nreadable = ['data']").write("data/a", "1");
    let request = after_a_flood(r#"return std::fgetc(std::fopen("data/a", "r")) - '0';"#);
    assert_eq!(world.ask(&request).value(), "1");
    assert_eq!(world.ask(&request).summary("result"), "reused");
    world.write("data/a", "2");
    assert_eq!(world.ask(&request).value(), "2");
}

#[test]
fn an_effect_or_a_crash_after_a_flood_of_events_is_reported() {
    let world = World::new();
    let clock = world.ask(&after_a_flood("return std::time(nullptr) > 0;"));
    assert_eq!((clock.value(), clock.summary("result")), ("true", "disabled"));
    assert_eq!(clock.diagnostics()[0]["code"], "cosmo.eval.impure-provider");
    let read = after_a_flood(r#"return std::fopen("undeclared", "r") != nullptr;"#);
    world.ask(&read).fails("ambient-effect", "tried to read undeclared");
    let crash = after_a_flood("return *(volatile int *)8;");
    world.ask(&crash).fails("provider-invoke-failed", "SIGSEGV");
}

#[test]
fn a_run_whose_record_has_a_gap_is_not_stored() {
    let world = World::new();
    let gaps = [
        // The descriptor that carries the record leads elsewhere.
        r#"dup2(1, 19);"#,
        r#"access((std::string("/usr/share/zoneinfo") + std::string(2000, '/') + "UTC").c_str(), 0);"#,
        r#"for (int at = 0; at < 70000; ++at) access(("/usr/share/zoneinfo/" + std::to_string(at)).c_str(), 0);"#,
    ];
    for gap in gaps {
        let request =
            source(&format!("int cosmo_eval_entry() {{ {gap} return 1; }}")).with(json!({
                "headers": ["<string>", "<unistd.h>"],
                "purity": "assume",
                "resourceLimits": {"timeoutMillis": 120_000},
            }));
        let answer = world.ask(&request);
        assert_eq!((answer.value(), answer.summary("result")), ("1", "disabled"), "{gap}");
    }
}

#[test]
fn a_sandbox_that_could_not_be_set_up_fails_that_request() {
    let world = World::new();
    let request = returning("1").with(json!({"purity": "rerun"})).to_string();
    for (call, error, cause) in [
        (libc::SYS_landlock_add_rule, libc::EMFILE, "Too many open files"),
        (libc::SYS_seccomp, libc::ENOMEM, "Cannot allocate memory"),
        (libc::SYS_landlock_restrict_self, libc::E2BIG, "Argument list too long"),
    ] {
        let mut command = world.command(&["eval"]);
        let ran = finish(start(kernel::failing(&[call], error, &mut command), request.as_bytes()));
        ran.answer().fails("sandbox-unavailable", cause);
    }
}

#[test]
fn a_shortage_of_descriptors_does_not_turn_the_sandbox_off() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let world = World::new();
    let request = source(
        "#include <cstdio>\nbool cosmo_eval_entry() { return std::fopen(\"cosmo-eval.toml\", \"r\"); }",
    );
    for free in 0..12 {
        let mut server = world.serve(&[]);
        server.ask(&request.clone().with(json!({"invoke": []}))).succeeds();
        let pid = Pid::from_raw(server.child.id() as i32);
        let is_free =
            |fd: &u64| fs::read_link(format!("/proc/{}/fd/{fd}", server.child.id())).is_err();
        let current = (0..).filter(is_free).nth(free);
        let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
        let usual = prlimit(pid, Resource::Nofile, Rlimit { current, maximum }).unwrap();
        assert_eq!(server.ask(&request)["status"], "failed", "with {free} free");
        prlimit(pid, Resource::Nofile, usual).unwrap();
        server.ask(&request).fails("ambient-effect", "tried to read");
    }
}

#[test]
fn host_queries_that_never_repeat_end_after_256_rounds() {
    let body = r#"return expr::string(input.type_of(expr::integer(__builtin_readcyclecounter())).spelling());"#;
    let request = macro_with(body);
    let world = World::new();
    world.settle(&request);
    let request: CosmoEvalRequest = serde_json::from_value(request).unwrap();
    let rounds = std::cell::Cell::new(0);
    let answer = |_, _: &HostQuery| {
        rounds.set(rounds.get() + 1);
        assert!(rounds.get() < 300);
        HostAnswer::Error("unknown".to_owned())
    };
    let mut hooks = Hooks::default();
    hooks.host_query = Some(&answer);
    let result = world.evaluator().evaluate_with(&request, hooks);
    Answer(json!(result)).fails("host-query-failed", "more than 256 rounds");
    assert_eq!(rounds.get(), 256);
}

#[test]
fn a_query_that_is_too_large_names_its_own_limit() {
    let body =
        "return expr::string(input.type_of(expr::string(std::string(1100000, 'a'))).spelling());";
    let request = macro_with(body).with(json!({"hostFacts": []}));
    World::new().ask(&request).fails("output-limit", "a query may have 1048576");
}

#[test]
fn an_interrupted_command_gives_makes_tokens_back() {
    for signal_sent in [Signal::INT, Signal::TERM, Signal::HUP] {
        let world = World::new();
        world.tool("mkfifo", &["tokens"]);
        let mut tokens =
            fs::File::options().read(true).write(true).open(world.path("tokens")).unwrap();
        tokens.write_all(b"++").unwrap();
        let flags = format!("-j3 --jobserver-auth=fifo:{}", world.path("tokens").display());
        let mut command = world.command(&["serve", "-j3"]);
        let mut server = Server::start(with_default_signals(command.env("MAKEFLAGS", flags)));
        let spin = source("void cosmo_eval_entry() { for (volatile int on = 1; on;) {} }")
            .with(json!({"purity": "rerun", "resourceLimits": {"timeoutMillis": 600_000}}));
        (0..3).for_each(|id| server.send(json!({"id": id, "request": spin})));
        eventually("all three run", || server.spinning().len() == 3);
        signal(server.child.id(), signal_sent);
        assert_eq!(server.child.wait().unwrap().signal(), Some(signal_sent.as_raw()));
        assert_eq!(rustix::io::ioctl_fionread(&tokens).unwrap(), 2);
    }
}

#[test]
fn cleaning_while_one_build_of_a_key_is_in_use_leaves_a_sound_cache() {
    let world = World::cold();
    let spin = source("int cosmo_eval_entry() { for (volatile int on = ON; on;) {} return 1; }")
        .with(json!({"headers": ["a.h"], "resourceLimits": {"timeoutMillis": 600_000}}));
    world.write("a.h", "#define ON 0").ask_anew(&spin).succeeds();
    let mut busy = world.write("a.h", "#define ON 1").start(&spin);
    eventually("the provider runs", || descendants(busy.id()).into_iter().any(has_provider));
    world.run(&["cache", "clean"]).succeeds();
    let verified = world.run(&["cache", "verify"]);
    busy.kill().unwrap();
    busy.wait().unwrap();
    verified.succeeds();
}

#[test]
fn the_assembler_reads_unsaved_text_or_the_request_fails() {
    let world = World::new();
    world.write("data.txt", "saved");
    let text = r#"asm(".data\ndata: .incbin \"data.txt\"\n.byte 0\n.text"); extern "C" char data[];
        const char *cosmo_eval_entry() { return data; }"#;
    let unsaved = source(text).with(json!({"overlays": {"data.txt": "unsaved"}}));
    for request in [unsaved.clone(), plainly(unsaved.clone())] {
        assert_eq!(world.ask(&request).value(), "unsaved");
    }
    assert_eq!(world.ask(&source(text)).value(), "saved");

    let mut portable = world.command(&["eval"]);
    portable.env("COSMO_EVAL_PLATFORM", "portable");
    let answer = finish(start(&mut portable, unsaved.to_string().as_bytes())).answer();
    answer.fails("invalid-request", "data.txt");
}

#[test]
fn our_own_wording_is_no_part_of_a_case() {
    // As the first release recorded it.
    let old = "invalid application of 'sizeof' to an incomplete type 'I'\ni.h:1:8: forward declaration of 'I'";
    let case = |code: &str| {
        let error = json!({"severity": "error", "code": code, "message": format!("requestedFacts[0]: {old}")});
        json!({
            "request": {"headers": ["i.h"], "requestedFacts": [{"type": "I"}]},
            "expected": {"status": "failed", "diagnostics": [error], "facts": [{"error": old}]},
        })
    };
    let world = World::new();
    world.config("[provider.p]\nsource = 'p.cpp'").write("i.h", "struct I;");
    let run_with = |name: &str, text: String| {
        let _ = fs::remove_dir_all(world.path("cases"));
        world.write(name, text).run(&["test"]).code.unwrap()
    };
    assert_eq!(run_with("cases/a.json", case("cosmo.eval.fact-failed").to_string()), 0);
    assert_eq!(run_with("cases/a.json", case("cosmo.eval.timeout").to_string()), 1);

    let text_case =
        |expected: &str| format!("provider = 'p'\ninput = 'p()'\nexpected = '{expected}'");
    let entry = "#include <cosmo/macro.hpp>\ncosmo::Output cosmo_eval_entry(const cosmo::Input &)";
    world.write("p.cpp", format!("{entry} {{ std::exit(3); }}"));
    assert_eq!(run_with("cases/a.case.toml", text_case("// error: it ended early")), 0);
    assert_eq!(run_with("cases/a.case.toml", text_case("1")), 1);
    world.write("p.cpp", format!("{entry} {{ throw cosmo::Error(\"its own words\"); }}"));
    assert_eq!(run_with("cases/a.case.toml", text_case("// error at 1:1: its own words")), 0);
    assert_eq!(run_with("cases/a.case.toml", text_case("// error at 1:1: other words")), 1);
}

#[test]
fn a_note_has_clangs_words_when_a_layers_code_fails() {
    let world = World::new().with_fixed_planner();
    world.write("a.h", "inline void never() { asm(\"no_such_instruction\"); }");
    let answer = world.ask(&returning("1").with(json!({"headers": ["a.h"]})));
    assert_has(answer.succeeds().note("code-not-shared").unwrap(), "no_such_instruction");
}
