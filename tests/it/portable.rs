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
        // macOS refuses a socket's options once its peer has closed.
        libc::SYS_setsockopt,
    ];
    kernel::without(&lacking, &mut command);
    command
}

fn serve(world: &World) -> Server {
    Server::start(&mut portable(world, &["serve"]))
}

fn eval(world: &World, request: &Value) -> Answer {
    finish(start(&mut portable(world, &["eval"]), request.to_string().as_bytes())).answer()
}

#[test]
fn it_has_modules_shared_code_and_the_cache_and_says_what_it_lacks() {
    let world = World::cold().with_fixed_planner();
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
    assert_has(&answer["cacheSummary"]["notes"].to_string(), "a.h: a macro may make the name");
}

#[test]
fn everyday_headers_get_modules_that_are_stored() {
    let world = World::new();
    // A module has this folder's name among its bytes. In source, it would start a trigraph.
    world.write("odd??/a.h", "inline int a() { return 1; }");
    for library in ["-stdlib=libstdc++", "-stdlib=libc++"] {
        let context = json!({
            "headers": ["<nlohmann/json.hpp>", "<thread>", "<a.h>"],
            "includePaths": ["odd??"],
            "compileOptions": [library],
        });
        eval(&world, &context).succeeds();
        let request = returning("a()").with(context);
        let answer = serve(&world).ask(&request);
        assert_eq!((answer.value(), answer.summary("mode")), ("1", "modules"), "{library}");
        assert_eq!(answer.note("headers-as-text"), None, "{library}");
        assert_eq!(serve(&world).ask(&request).summary("provider"), "reused", "{library}");
    }
}

#[test]
fn a_header_that_is_looked_for_in_a_roundabout_way_is_seen() {
    let found = "\n#define V 2\n#else\n#define V 1\n#endif";
    let mut stale = Vec::new();
    for (question, file) in [
        ("#define HAS(x) __has_include(<x>)\n#if HAS(opt.h)", "inc/opt.h"),
        ("#define DIR sub\n#define HAS __has_include(<DIR/opt.h>)\n#if HAS", "inc/sub/opt.h"),
        (
            "#define DIR sub\n#define A_HAS_INCLUDE(x) __has_include(x)\n#if A_HAS_INCLUDE(<DIR/opt.h>)",
            "inc/sub/opt.h",
        ),
        (
            "#define S(x) #x\n#define A_HAS_INCLUDE(x) __has_include(S(sub/x))\n#define B A_HAS_INCLUDE\n#if B(opt.h)",
            "inc/sub/opt.h",
        ),
        ("#define struct\n#define HAS(x) struct __has_##x\n#if HAS(include)(<opt.h>)", "inc/opt.h"),
        ("#warning see inc/*.h\n#if __has_include(<opt.h>) /* */", "inc/opt.h"),
        ("#if 1 && \\ \n __has_include(<opt.h>)", "inc/opt.h"),
    ] {
        let world = World::new();
        world.write("a.h", format!("{question}{found}")).write("inc/other.h", "");
        let request = returning("V").with(json!({"headers": ["a.h"], "includePaths": ["inc"]}));
        assert_eq!(eval(&world, &request).value(), "1");
        if eval(world.write(file, ""), &request).value() != "2" {
            stale.push(question);
        }
    }
    assert_eq!(stale, [""; 0]);
}

#[test]
fn an_edit_to_a_virtual_file_system_is_seen() {
    let world = World::new();
    world.write("1.h", "#define V 1").write("2.h", "#define V 2");
    let options = json!(["-ivfsoverlay", world.path("vfs.yaml")]);
    let request =
        returning("V").with(json!({"headers": ["</virtual/v.h>"], "compileOptions": options}));
    for value in ["1", "2"] {
        let real = world.path(&format!("{value}.h"));
        let roots = json!([{"type": "file", "name": "/virtual/v.h", "external-contents": real}]);
        world.write("vfs.yaml", format!(r#"{{"version": 0, "roots": {roots}}}"#));
        assert_eq!(eval(&world, &request).value(), value);
    }
}

#[test]
fn a_header_that_takes_the_place_of_a_folder_is_seen() {
    let world = World::new();
    world.write("early/v/other.h", "").write("late/v", "#define V 1");
    let request =
        returning("V").with(json!({"headers": ["<v>"], "includePaths": ["early", "late"]}));
    assert_eq!(eval(&world, &request).value(), "1");
    std::fs::remove_dir_all(world.path("early/v")).unwrap();
    assert_eq!(eval(world.write("early/v", "#define V 2"), &request).value(), "2");
}

#[test]
fn for_msvc_a_header_beside_an_outer_includer_is_seen() {
    let world = World::new();
    world.write("outer/a.h", "#include \"../inner/b.h\"").write("inner/b.h", "#include \"v.h\"");
    world.write("late/v.h", "#define V 1");
    let request = json!({
        "headers": ["outer/a.h"],
        "includePaths": ["late"],
        "target": {"targetTriple": "x86_64-pc-windows-msvc"},
        "requestedFacts": [{"value": "V"}],
    });
    let value = || eval(&world, &request).succeeds()["requestedCppFacts"][0]["value"].clone();
    assert_eq!(value(), "1");
    world.write("outer/v.h", "#define V 2");
    assert_eq!(value(), "2");
}

#[test]
fn memory_is_bounded_where_the_kernel_refuses_the_limit() {
    let world = World::new();
    let hog = source(
        "int cosmo_eval_entry() { for (int at = 0; at < 2000; ++at) \
         __builtin_memset(new char[1 << 20], 1, 1 << 20); return 1; }",
    );
    let request = hog.with(json!({"resourceLimits": {"maxMemoryBytes": 64 << 20}})).to_string();
    let mut command = world.command(&["eval"]);
    kernel::without_data_limit(command.env("COSMO_EVAL_PLATFORM", "portable"));
    finish(start(&mut command, request.as_bytes())).answer().fails("memory-limit", "64");
}

#[test]
fn the_driver_may_run_a_job_after_the_linker_and_is_told_which_xcode_to_use() {
    let world = World::new();
    // Apple's driver is a program named as Clang is, which reads this variable.
    let real = world.tool("readlink", &["-f", &format!("/usr/bin/{CLANG}")]).trim().to_owned();
    world.write(
        "shim.c",
        r#"#include <stdlib.h>
        #include <unistd.h>
        int main(int count, char **words) { return execv(getenv("DEVELOPER_DIR"), words); }"#,
    );
    world.tool("cc", &["shim.c", "-o", "clang++"]);
    for xcode in ["1", "2"] {
        let last_job =
            r#"[ "$2" = -std=c++17 ] && echo ' "/usr/bin/dsymutil" "-o" "a.dSYM" "a"' >&2"#;
        let text = format!("{real} \"$@\" -DXCODE={xcode} || exit\n{last_job}\ntrue");
        let mut command = portable(&world, &["eval"]);
        command
            .env("DEVELOPER_DIR", world.script(xcode, &text))
            .env("COSMO_EVAL_CLANG", "./clang++");
        let ran = finish(start(&mut command, returning("XCODE").to_string().as_bytes()));
        assert_eq!(ran.answer().value(), xcode);
    }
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
    assert_has(&report, "without watch, residents, loader, sandbox");
    assert_has(&report, "warning sandbox");
    assert_has(&world.run(&["doctor"]).stdout, "platform   linux, on ");

    let mut eval = world.command(&["eval"]);
    let ran = finish(start(eval.env("COSMO_EVAL_PLATFORM", "portabel"), b"{}"));
    ran.answer().fails("invalid-config", "`portabel` is no platform");
}
