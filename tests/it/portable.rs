//! What is particular to the portable platform. `./dev test` also runs the conformance, exactness
//! and freshness tests on it.

use std::process::Command;

use crate::kernel;
use crate::world::*;

/// The command, on a kernel that has none of what the platform must do without.
fn portable(world: &World, arguments: &[&str]) -> Command {
    let mut command = world.command(arguments);
    command.env("COSMO_EVAL_PLATFORM", "portable");
    let lacking = [
        libc::SYS_memfd_create,
        libc::SYS_pidfd_open,
        libc::SYS_pidfd_send_signal,
        libc::SYS_seccomp,
        libc::SYS_landlock_create_ruleset,
    ];
    kernel::without(&lacking, &mut command);
    command
}

fn serve(world: &World) -> Server {
    Server::start(&mut portable(world, &["serve"]))
}

#[test]
fn it_has_modules_shared_code_and_the_cache_and_says_what_it_lacks() {
    let world = World::cold();
    world.write("a.h", "#include <cstdlib>\ninline int a() { return std::atoi(\"42\"); }");
    let request = returning("a()").with(json!({"headers": ["a.h"]}));
    let first = serve(&world).ask(&request);
    assert_eq!((first.value(), first.summary("mode"), first.modules_built()), ("42", "modules", 1));
    assert_has(first.note("platform-lacks").unwrap(), "no resident compiler, loader or sandbox");
    assert_eq!(first.note("code-not-shared"), None);

    let again = serve(&world).ask(&request);
    let states = ["state", "provider", "result"].map(|it| again.succeeds().summary(it));
    assert_eq!(states, ["reused", "reused", "disabled"]);
    // The two platforms may share a cache.
    assert_eq!(world.ask(&request).value(), "42");
    assert_eq!(serve(&world).ask(&request).summary("provider"), "reused");
}

#[test]
fn a_stored_build_sees_a_header_that_comes_to_shadow_or_be_found() {
    let world = World::cold();
    world.write("late/v.h", "#define V 1");
    world.write("a.h", "#include \"v.h\"\n#if __has_include(<more.h>)\n#include <more.h>\n#endif");
    let request =
        returning("V").with(json!({"headers": ["a.h"], "includePaths": ["early", "late"]}));
    let mut server = serve(&world);
    for (file, text, value) in [
        ("unrelated.h", "", "1"),
        ("early/v.h", "#define V 2", "2"),
        ("v.h", "#define V 3", "3"),
        ("late/more.h", "#undef V\n#define V 4", "4"),
    ] {
        world.write(file, text);
        assert_eq!(server.ask(&request).value(), value);
        assert_eq!(server.ask(&request).summary("provider"), "reused");
    }
}

#[test]
fn a_build_that_may_have_looked_anywhere_is_not_stored() {
    let world = World::cold();
    world.write("a.h", "#define NAME <maybe.h>\n#if __has_include(NAME)\n#endif");
    let answer = serve(&world).ask(&returning("1").with(json!({"headers": ["a.h"]})));
    assert_eq!((answer.value(), answer.summary("provider")), ("1", "disabled"));
    assert_has(&answer["cacheSummary"]["notes"].to_string(), "cannot be watched");
}

#[test]
fn it_has_facts() {
    let world = World::new();
    world.write("a.h", "struct A { char c; long n; int f(int); };");
    let facts = json!([{"type": "A"}, {"value": "2.5"}, {"lookup": "A::f"}]);
    let request = json!({"headers": ["a.h"], "requestedFacts": facts});
    let answer = serve(&world).ask(&request);
    assert_eq!(answer.succeeds()["requestedCppFacts"][0]["size"], 16);
    assert_eq!(answer["requestedCppFacts"], world.ask(&request)["requestedCppFacts"]);
}

#[test]
fn a_crash_and_a_deadline_are_contained() {
    let world = World::new();
    let mut server = serve(&world);
    let doing = |body: &str| source(&format!("int cosmo_eval_entry() {{ {body}; return 0; }}"));
    server.ask(&doing("*(volatile int *)0 = 1")).fails("provider-invoke-failed", "SIGSEGV");
    let spin = doing("for (volatile int i = 0;;) i = 0");
    server
        .ask(&spin.with(json!({"resourceLimits": {"timeoutMillis": 200}})))
        .fails("timeout", "200 ms");
    assert_eq!(server.ask(&returning("1")).value(), "1");
    eventually("no child is left", || server.descendants().is_empty());
}

#[test]
fn a_provider_ends_with_a_host_that_is_killed() {
    let world = World::new();
    let mut server = serve(&world);
    let spin = source("int cosmo_eval_entry() { for (volatile int i = 0;;) i = 0; }");
    server.send(json!({"id": 1, "request": spin.with(json!({"resourceLimits": {"timeoutMillis": 600000}}))}));
    let is_provider = |pid: &u32| {
        std::fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|it| it.starts_with(&world.cache))
    };
    eventually("the provider runs", || server.descendants().iter().any(is_provider));
    let children = server.descendants();
    drop(server);
    eventually("they end", || children.iter().all(|pid| state_of(*pid).is_none()));
}

#[test]
fn doctor_names_the_platform_and_what_it_lacks() {
    let world = World::new();
    let report = finish(start(&mut portable(&world, &["doctor"]), b"")).succeeds().stdout;
    assert_has(&report, "portable, on ");
    assert_has(&report, "without watch, residents, linking, loader, sandbox");
    assert_has(&report, "warning sandbox");
    assert_has(&world.run(&["doctor"]).stdout, "platform   linux, on ");

    let mut eval = world.command(&["eval"]);
    let ran = finish(start(eval.env("COSMO_EVAL_PLATFORM", "portabel"), b"{}"));
    ran.answer().fails("invalid-config", "`portabel` is no platform");
}
