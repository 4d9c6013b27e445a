//! The chain of layers: what is shared, what is rebuilt, and priming.

use crate::world::*;

#[test]
fn contexts_share_their_first_layers_and_an_edit_rebuilds_no_earlier_one() {
    let world = World::cold().with_fixed_planner();
    world
        .write("a.h", "inline int a() { return 1; }")
        .write("b.h", "inline int b() { return 2; }")
        .write("c.h", "int c = 3;");
    let ask = |headers: Value, expression| {
        world.ask(&returning(expression).with(json!({"headers": headers})))
    };
    let first = ask(json!(["<cstdint>", "a.h", "b.h"]), "a() + b()");
    let second = ask(json!(["<cstdint>", "a.h", "c.h"]), "a() + c");
    assert_eq!(
        (first.value(), first.modules_built(), second.value(), second.modules_built()),
        ("3", 3, "4", 1)
    );
    assert_eq!(first.artifacts("module")[..2], second.artifacts("module")[..2]);

    world.write("a.h", "inline int a() { return 10; }");
    let edited = ask(json!(["<cstdint>", "a.h", "b.h"]), "a() + b()");
    assert_eq!(
        (edited.value(), edited.modules_built(), edited.summary("state")),
        ("12", 2, "invalidated")
    );
    assert_eq!(edited.artifacts("module")[0], first.artifacts("module")[0]);
    assert_has(edited.summary("message"), "a.h changed");
    let dependencies = ["a.h", "b.h", "cosmo-eval.toml"].map(|name| world.path(name));
    assert_eq!(edited["dependencies"], json!(dependencies));
}

#[test]
fn a_providers_leading_includes_are_layers_too() {
    let world = World::cold().with_fixed_planner();
    world.write("a.h", "#pragma once\nconstexpr int a = 5;");
    let first = world.ask(&source("// c\n#include <cstdint>\n#include \"a.h\"\nint cosmo_eval_entry() { return a + __LINE__; }"));
    assert_eq!((first.value(), first.modules_built(), first.summary("mode")), ("9", 2, "modules"));
    let second = world.ask(
        &source("#include \"a.h\"\nint cosmo_eval_entry() { return a; }")
            .with(json!({"headers": ["<cstdint>", "a.h"]})),
    );
    assert_eq!(
        (second.value(), second.modules_built(), second.artifacts("module")),
        ("5", 0, first.artifacts("module"))
    );
}

#[test]
fn a_header_that_cannot_be_a_module_ends_the_chain_and_is_remembered() {
    let world = World::cold().with_fixed_planner();
    world
        .write("a.h", "int a = 1;")
        .write("pack.h", "#pragma pack(1)")
        .write("t.h", "struct T { char c; int i; };");
    let headers = json!({"headers": ["a.h", "pack.h", "t.h"]});
    let answer = world.ask(&returning("sizeof(T) + a").with(headers.clone()));
    assert_eq!(
        (answer.value(), answer.summary("mode"), answer.modules_built()),
        ("6", "modules", 1)
    );
    assert_has(
        answer.summary("message"),
        "pack.h\" and any headers after it are included as text: it leaves `#pragma pack`",
    );

    let again = finish(start(
        &mut world.command(&["eval", "-v"]),
        returning("sizeof(T)").with(headers).to_string().as_bytes(),
    ));
    assert_eq!(again.answer().value(), "5");
    assert_has(again.answer().summary("message"), "#pragma pack");
    assert!(
        again.stderr.contains("building the provider")
            && !again.stderr.contains("building the layer"),
        "{}",
        again.stderr
    );
}

#[test]
fn eight_real_libraries_work_together_as_modules() {
    let headers = [
        "<string>",
        "<vector>",
        "<nlohmann/json.hpp>",
        "<fmt/format.h>",
        "<Eigen/Dense>",
        "<boost/multiprecision/cpp_int.hpp>",
        "<absl/container/inlined_vector.h>",
        "<range/v3/all.hpp>",
        "<glm/glm.hpp>",
        "<sqlite3.h>",
    ];
    let world = World::new();
    world.config("[support.sqlite]\npkg-config = 'sqlite3'\n[support.absl]\npkg-config = 'absl_inlined_vector'");
    let request = source(
        r#"std::string cosmo_eval_entry() {
             Eigen::Matrix2d m; m << 1, 2, 3, 4;
             absl::InlinedVector<int, 4> small = {1, 2, 3};
             return fmt::format("{} {} {} {} {} {} {}", nlohmann::json::parse("[7]")[0].get<int>(), m.determinant(),
               (boost::multiprecision::cpp_int(1) << 70).str(), small.at(2), ranges::accumulate(ranges::views::iota(1, 5), 0),
               glm::dot(glm::vec2(1, 2), glm::vec2(3, 4)), sqlite3_libversion_number() == SQLITE_VERSION_NUMBER);
           }"#,
    );
    let answer = world.ask(&request.with(json!({
        "headers": headers, "includePaths": ["/usr/include/eigen3"], "compileOptions": ["-DFMT_HEADER_ONLY"],
        "supportLibraryIdentities": ["sqlite", "absl"], "resourceLimits": {"compileTimeoutMillis": 600_000},
    })));
    assert_eq!(answer.value(), "7 -2 1180591620717411303424 3 10 11 true");
    assert_eq!((answer.summary("mode"), answer.note("headers-as-text")), ("modules", None));
}

#[test]
fn priming_compiles_templates_once_and_never_changes_an_answer() {
    let world = World::new();
    world.write(
        "t.h",
        "#pragma once
         template <class T> struct Kind { static constexpr int value = 1; };
         template <class T> T twice(T x) { return x + x; }
         inline int registered = 0;
         template <class T> struct Auto { static inline int id = ++registered; };",
    );
    let ask = |prime: &str, text: &str| {
        world.ask(&source(text).with(json!({"headers": ["t.h"], "primeSources": [prime]})))
    };
    let prime = "#include \"t.h\"\n#define HIDDEN\nstatic int ran = ++registered;\nint helper() { return twice(Kind<int *>::value); }\n\
                 extern \"C\" int cosmo_eval_entry() { return 99; }";

    let primed = ask(
        prime,
        "#ifndef HIDDEN\nint helper() { return 5; }\nextern \"C\" int cosmo_eval_entry() { return twice(helper()) + registered; }\n#endif",
    );
    assert_eq!((primed.value(), primed.artifacts("module").len()), ("10", 2));
    assert_has(&world.shared_with(&primed), "int twice<int>(int)");
    ask(prime, "int cosmo_eval_entry() { return helper(); }")
        .fails("provider-compile-failed", "undeclared identifier 'helper'");

    for (prime, text, value) in [
        (
            prime,
            "template <> int twice(int) { return 7; } int cosmo_eval_entry() { return twice(1); }",
            "7",
        ),
        (
            prime,
            "template <class T> struct Kind<T *> { static constexpr int value = 2; }; int cosmo_eval_entry() { return Kind<int *>::value; }",
            "2",
        ),
        (
            "inline int f() { return Auto<int>::id; }",
            "int cosmo_eval_entry() { return registered; }",
            "0",
        ),
        ("int n = __COUNTER__;", "int cosmo_eval_entry() { return __COUNTER__; }", "0"),
        (
            "#include <ctime>",
            "struct tm { char c; }; int cosmo_eval_entry() { return sizeof(tm); }",
            "1",
        ),
    ] {
        let answer = ask(prime, text);
        assert_eq!(answer.value(), value, "{text}");
        let is_late = text.starts_with("template");
        let slower = if is_late { "headers are included as text" } else { "priming is not used" };
        assert_has(answer.summary("message"), slower);
    }

    let broken = ask("\nint f() { return nope; }", "int cosmo_eval_entry() { return 1; }");
    assert_eq!(broken.value(), "1");
    assert_eq!(broken.diagnostics()[0]["span"]["file"], "<primeSources[0]>");
    assert_eq!(
        (&broken.diagnostics()[0]["span"]["line"], &broken.diagnostics()[0]["severity"]),
        (&json!(2), &json!("warning"))
    );
}

/// `eval` uses a plain `clang -cc1`, and an evaluator that stays uses a resident.
#[test]
fn a_resident_compiler_makes_the_same_bytes_as_a_plain_one() {
    for clang in clangs() {
        let world = World::cold();
        let mut server =
            Server::start(world.command(&["serve", "-j1"]).env("COSMO_EVAL_CLANG", &clang));
        world.write(
            "a.h",
            "#include <cstddef>\ntemplate <class T> T same(T x) { return x; }\ninline int n = 2;",
        );
        let mut residents = Vec::new();
        for text in [
            "int cosmo_eval_entry() { return same(n); }",
            "static long s = same(3L);\nlong cosmo_eval_entry() { return s + __LINE__; }",
        ] {
            let request = source(text)
                .with(json!({"headers": ["a.h"], "toolchainIdentity": {"clangExecutable": clang}}));
            let read = |answer: Answer| {
                std::fs::read(&answer.succeeds().artifacts("provider")[0]).unwrap()
            };
            let forked = read(server.ask(&request));
            residents.push(
                server
                    .descendants()
                    .into_iter()
                    .find(|pid| command_line(*pid).contains("-cc1"))
                    .unwrap(),
            );
            std::fs::remove_dir_all(world.cache.join("providers-v1")).unwrap();
            assert!(forked == read(world.ask_anew(&request)), "{clang}: {text}");
        }
        assert_eq!(residents[0], residents[1]);
    }
}

#[test]
fn residents_are_few_and_exit_when_idle() {
    let world = World::cold();
    let mut server = world.serve(&[]);
    for number in 0..10 {
        let request = returning("N").with(json!({"compileOptions": [format!("-DN={number}")]}));
        assert_eq!(server.ask(&request).value(), number.to_string());
    }
    // A resident's forks have its command line.
    let residents = |server: &Server| {
        let lines = server.descendants().into_iter().map(command_line);
        std::collections::HashSet::<_>::from_iter(lines.filter(|it| it.contains("-cc1"))).len()
    };
    assert_eq!(residents(&server), 8);
    eventually("they exit", || residents(&server) == 0);
    assert_eq!(server.ask(&returning("7")).value(), "7");
}

#[test]
fn a_provider_too_large_for_a_resident_takes_the_plain_path() {
    let padding = format!("// {}\n", "x".repeat(200_000));
    assert_eq!(
        World::new()
            .ask(&source(&format!("{padding}int cosmo_eval_entry() {{ return __LINE__; }}")))
            .value(),
        "2"
    );
}
