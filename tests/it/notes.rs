//! `cacheSummary.notes`, the capabilities that a platform may lack, and the identities of entries.

use crate::world::*;

fn with_header(world: &World, header: &str, expression: &str) -> Value {
    world.write("h.h", header);
    returning(expression).with(json!({"headers": ["h.h"]}))
}

#[test]
fn the_fast_way_leaves_no_note() {
    let world = World::new();
    let request = with_header(&world, "inline int f() { return 1; }", "f()");
    for answer in [world.ask(&request), world.ask(&request), world.ask_anew(&request)] {
        assert_eq!((answer.value(), answer.note_codes()), ("1", Vec::new()));
    }
}

/// Each of these is a call into the compiler's own library on some processor.
#[test]
fn the_fast_way_takes_atomic_and_wide_arithmetic() {
    let world = World::new();
    for (body, value) in [
        ("static int n = 40; return __atomic_add_fetch(&n, by, __ATOMIC_ACQ_REL);", "42"),
        ("static char c = 7; return __sync_val_compare_and_swap(&c, 7, by) + c;", "9"),
        ("return (__int128(by) << 100) / (__int128(by) << 95);", "32"),
        ("return 9.0L / by * by;", "9"),
        ("_Complex double z = {0, 1.0 * by}; return __real__(z * z);", "-4"),
    ] {
        let header = format!("inline int f(int by) {{ {body} }}");
        let answer = world.ask(&with_header(&world, &header, "f(2)"));
        assert_eq!((answer.value(), answer.note("code-not-shared")), (value, None), "{body}");
    }
}

#[test]
fn each_rebuild_has_its_cause() {
    let world = World::cold().with_fixed_planner();
    world.ask(&with_header(&world, "inline int f() { return 1; }", "f()")).succeeds();
    let request = with_header(&world, "inline int f() { return 2; }", "f()");
    let edited = world.ask(&request);
    let header = world.path("h.h").display().to_string();
    let layer = format!("the layer \"{header}\"");
    let message = format!("{layer} was rebuilt because {header} changed");
    assert_eq!(
        edited.notes()[0],
        json!({"code": "input-changed", "message": message, "subject": layer})
    );
    assert_eq!(edited.summary("message"), message);

    std::fs::write(&edited.artifacts("module")[0], "damaged").unwrap();
    assert_has(world.ask(&request).note("cache-repaired").unwrap(), "layer.pcm was damaged");
    let other = world.ask(&request.with(json!({"compileOptions": ["-DMORE"]})));
    assert_has(other.note("key-changed").unwrap(), "option `-DMORE` was added");
}

#[test]
fn each_slower_way_has_its_cause_on_a_hit_too() {
    let world = World::new().with_fixed_planner();
    let optimized = json!({"compileOptions": ["-O2"]});
    let counted = json!({"primeSources": ["int p = __COUNTER__;"]});
    let bump = "static int n; int *p = &n; inline int f() { return ++n; }";
    for (header, more, code, cause) in [
        (
            "#pragma pack(1)\ninline int f() { return 1; }",
            json!({}),
            "headers-as-text",
            "#pragma pack",
        ),
        (
            "void operator delete(void *) noexcept {} int f() { return 1; }",
            json!({}),
            "linker-started",
            "operator delete",
        ),
        (
            "__attribute__((used)) inline int f() { return 1; }",
            json!({}),
            "code-not-shared",
            "marked as used",
        ),
        (bump, optimized, "code-not-shared", "the optimizer"),
        ("inline int f() { return 1; }", counted, "priming-not-used", "__COUNTER__"),
    ] {
        let request = with_header(&world, header, "f()").with(more);
        for answer in [world.ask(&request), world.ask_anew(&request)] {
            assert_eq!(answer.value(), "1");
            assert_has(answer.note(code).unwrap_or_else(|| panic!("{code}: {header}")), cause);
        }
    }
    let impure =
        world.ask(&returning("std::time(nullptr) > 0").with(json!({"headers": ["<ctime>"]})));
    assert_has(impure.note("not-stored").unwrap(), "the clock");
    let long = world.ask(&source(&format!(
        "int cosmo_eval_entry() {{ return 1; }} // {}",
        world.root.to_str().unwrap().repeat(9000)
    )));
    assert_has(long.note("no-resident-compiler").unwrap(), "larger");
}

#[test]
fn what_a_source_or_a_request_gives_up_has_a_note() {
    let world = World::new();
    let text = "#include <cstddef>\n#define A\n#include <climits>\nint cosmo_eval_entry() { return CHAR_BIT; }";
    assert_has(world.ask(&source(text)).note("includes-as-text").unwrap(), "stop at `#define`");
    let text = format!(
        "#define N 3\ntemplate <int> int f() {{ return N; }} // {}\nint cosmo_eval_entry() {{ return f<0>() + f<1>() + f<2>(); }}",
        world.root.display()
    );
    let answer = world.ask(&source(&text).with(json!({"headers": ["<cstddef>"]})));
    assert_has(answer.note("not-learned").unwrap(), "directive");
    let answer = world.ask(&returning("1").with(json!({"supportLibraryIdentities": ["zlbi"]})));
    assert_has(answer.note("support-not-found").unwrap(), "`zlbi`");
}

#[test]
fn a_missing_capability_costs_only_speed() {
    for (capability, code) in [
        ("watch", "no-resident-compiler"),
        ("residents", "no-resident-compiler"),
        ("shared-code", "code-not-shared"),
        ("loader", "linker-started"),
        ("sandbox", "not-stored"),
    ] {
        let world = World::new().with_fixed_planner();
        let mut server =
            Server::start(world.command(&["serve"]).env("COSMO_EVAL_WITHOUT", capability));
        for value in ["1", "2"] {
            let header = format!("inline int f() {{ return {value}; }}");
            let answer = server.ask(&with_header(&world, &header, "f()"));
            assert_eq!(answer.value(), value, "without {capability}");
            assert!(answer.note(code).is_some(), "without {capability}: {:?}", answer.notes());
        }
    }
    let mut misspelled = World::new().command(&["eval"]);
    let ran = finish(start(misspelled.current_dir("/").env("COSMO_EVAL_WITHOUT", "lodaer"), b"{}"));
    ran.answer().fails("invalid-config", "`lodaer` is not one of watch");
}

#[test]
fn two_empty_caches_reach_the_same_identities() {
    let world = World::cold().with_fixed_planner();
    world
        .config("[support.s]\nsources = ['s.c']")
        .write("s.c", "int s(void) { return 4; }")
        .write("a.h", "extern \"C\" int s();\ntemplate <class T> T a(T x) { return x; }")
        .write("b.h", "inline int b() { return a(2) + s(); }");
    let request = returning("b()").with(json!({
        "headers": ["<cstddef>", "a.h", "b.h"],
        "primeSources": ["inline long p() { return a(1L); }"],
        "supportLibraryIdentities": ["s"],
        "requestedFacts": [{"type": "int"}],
    }));
    world.write("request.json", request.to_string());
    let identities = |cache: &str| {
        let steps = world.run(&["--cache-dir", cache, "explain", "--json", "request.json"]).json();
        let steps = steps[0]["steps"].as_array().unwrap().iter();
        Vec::from_iter(
            steps.map(|it| json!([it["subject"], it["key"], it["identity"].as_str().unwrap()])),
        )
    };
    // One is filled by a command, and the other by a server with its resident compilers.
    world.run(&["--cache-dir", "one", "eval", "request.json"]).succeeds();
    assert_eq!(world.serve(&["--cache-dir", "other/cache"]).ask(&request).value(), "6");
    let first = identities("one");
    assert_eq!(first, identities("other/cache"));
    assert_eq!((first.len(), &first[8][0]), (9, &json!("the result")), "{first:#?}");

    world.write("b.h", "inline int b() { return a(3) + s(); }");
    world.run(&["--cache-dir", "one", "eval", "request.json"]).succeeds();
    let edited = identities("one");
    assert_eq!(first[..2], edited[..2]);
    assert!(first[2][1] == edited[2][1] && first[2][2] != edited[2][2]);
}

#[test]
fn a_layer_that_is_evicted_and_built_again_leaves_the_provider_valid() {
    let world = World::cold().with_fixed_planner();
    world
        .write("a.h", "inline int a() { return 1; }")
        .write("b.h", "inline int b() { return a() + 1; }");
    let request =
        |text| returning(text).with(json!({"headers": ["a.h", "b.h"], "purity": "rerun"}));
    let first = world.ask(&request("b()"));
    std::fs::remove_dir_all(first.artifacts("module")[0].parent().unwrap()).unwrap();
    let again = world.ask(&request("b()"));
    assert_eq!(
        (again.value(), again.modules_built(), again.summary("provider")),
        ("2", 2, "reused")
    );
    let other = world.ask(&request("b() + a()"));
    assert_eq!((other.value(), other.notes()), ("3", &[][..]));
}
