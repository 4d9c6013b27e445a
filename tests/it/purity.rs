//! Stored results, and the purity check.

use crate::world::*;

fn impure(expression: &str) -> Value {
    returning(expression).with(json!({"headers": ["<chrono>", "<cstdio>", "<ctime>", "<random>", "<sys/random.h>", "<unistd.h>"]}))
}

#[test]
fn a_hit_gives_all_that_a_run_gave() {
    let world = World::example();
    let text = format!(
        "#include <cosmo/macro.hpp>\n#include <cstdio>\n#warning from Clang\n// {}\ncosmo::Output cosmo_eval_entry(const cosmo::Input &) {{ std::puts(\"hi\");
         return cosmo::Output(cosmo::expr::integer(cosmo::cxx::value(\"1 + 1\"))).warning(\"mine\").bind(\"b\"); }}",
        world.root.display()
    );
    let request = source(&text).with(json!({"supportLibraryIdentities": ["z"]}));
    world.settle(&request.clone().with(json!({"headers": []})));
    let (mut run, mut hit) = (world.ask(&request), world.ask_anew(&request));
    assert_eq!(
        (run.summary("result"), hit.summary("result"), run.diagnostics().len()),
        ("created", "reused", 2)
    );
    assert_eq!(run["supportBindingMetadata"], json!(["z", "b"]));
    assert_eq!(run.artifacts("provider"), hit.artifacts("provider"));
    // Only a request that compiles the provider looks for priming.
    for field in ["artifacts", "cacheSummary", "timingsMillis"] {
        (run.0[field], hit.0[field]) = (json!(null), json!(null));
    }
    assert_eq!(run.0, hit.0);
}

#[test]
fn the_key_has_the_input_and_the_limits_and_rerun_ignores_it() {
    let world = World::cold();
    let ask = |more: Value| {
        world.ask(
            &source("int a() { return 1; } int b() { return 2; }")
                .with(json!({"entryPoints": ["a", "b"]}))
                .with(more),
        )
    };
    assert_eq!(
        [json!({}), json!({"compilerId": "x"}), json!({"purity": "rerun"})]
            .map(|it| ask(it).summary("result").to_owned()),
        ["created", "reused", "disabled"]
    );
    for more in [
        json!({"serializedInput": "x"}),
        json!({"providerIdentity": "p"}),
        json!({"invoke": ["b"]}),
        json!({"resourceLimits": {"maxOutputBytes": 9}}),
    ] {
        let answer = ask(more);
        assert_eq!((answer.summary("provider"), answer.summary("result")), ("reused", "created"));
    }
}

#[test]
fn the_clock_and_entropy_are_warned_of_never_stored_and_caught_by_a_check() {
    let world = World::new();
    for (expression, part) in [
        ("time(nullptr) / 1000000", "the clock (time)"),
        (
            "({ long now[2]; extern int f(long *) __asm__(\"ftime\"); f(now); now[0]; })",
            "the clock (ftime)",
        ),
        ("std::chrono::system_clock::now().time_since_epoch().count()", "the clock"),
        ("std::chrono::steady_clock::now().time_since_epoch().count()", "the clock"),
        ("std::random_device()()", "entropy"),
        ("({ long n; getentropy(&n, 8); n; })", "entropy"),
        (
            "({ long n; std::fread(&n, 8, 1, std::fopen(\"/dev/urandom\", \"r\")); n; })",
            "entropy (/dev/urandom)",
        ),
    ] {
        let answer = world.ask(&impure(expression));
        let warning = &answer.succeeds().diagnostics()[0];
        assert_eq!(
            (answer.summary("result"), &warning["code"]),
            ("disabled", &json!("cosmo.eval.impure-provider"))
        );
        assert_has(warning["message"].as_str().unwrap(), part);
        world
            .ask(&impure(expression).with(json!({"purity": "check"})))
            .fails("impure-provider", "first differs at character");
    }
}

#[test]
fn a_check_catches_addresses_and_process_ids() {
    for expression in [
        "(long)new int",
        "(long)__builtin_frame_address(0)",
        "(long)\"text\"",
        "std::printf(\"%p\", stdout) * 0",
        "getpid()",
    ] {
        World::new()
            .ask(&impure(expression).with(json!({"purity": "check"})))
            .fails("impure-provider", "is not pure");
    }
    let patient = "#include <condition_variable>\nbool cosmo_eval_entry() { std::mutex m; std::unique_lock<std::mutex> l(m); \
                   return std::condition_variable().wait_until(l, std::chrono::system_clock::now() + std::chrono::milliseconds(1), [] { return false; }); }";
    assert_eq!(
        World::new().ask(&source(patient).with(json!({"purity": "check"}))).value(),
        "false"
    );
}

#[test]
fn a_check_says_when_modules_are_what_differs() {
    let world = World::new();
    world.write(
        "h.h",
        "#define ASK(a, b) __has_feature(a##b)\nconstexpr int asked = ASK(mod, ules);",
    );
    let text = "int cosmo_eval_entry() { return asked; }";
    world
        .ask(&source(text).with(json!({"headers": ["h.h"], "purity": "check"})))
        .fails("impure-provider", "with clang-textual, the output");
}
