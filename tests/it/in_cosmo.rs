//! Providers that are written in Cosmo, with a stand-in for cosmo0. `cosmo.rs` has the real one.

use crate::world::*;

const STAND_IN: &str = include_str!("../cosmo/stand-in.mjs");

fn package() -> World {
    let world = World::new();
    world.write("compiler/main.mjs", STAND_IN).write("compiler/log", "");
    world.write(
        "cosmo-eval.toml",
        format!(
            "[toolchain]\nclang = '{CLANG}'\ncosmo0 = 'compiler/main.mjs'\n\
             [provider.total]\nsource = 'macros/total.cos'"
        ),
    );
    world.write("cosmo.json", crate::for_cosmo0::manifest("p", &[]));
    world.write("src/scale.cos", "def scale(n: i32): i32 = n * 10\n");
    world.write("macros/total.cos", "import scale\ndef total(n: i32): i32 = scale(n) + BUILT_IN\n");
    world
}

fn total(world: &World) -> Answer {
    world.ask_anew(&json!({"providerIdentity": "total", "arguments": [4]}))
}

#[test]
fn an_edit_to_a_module_an_import_or_the_compiler_is_seen() {
    let world = package();
    assert_eq!(total(&world).value(), "41");
    assert_eq!(total(&world).summary("result"), "reused");
    world.write("src/main.cos", "The program itself is no part of a macro.");
    assert_eq!(total(&world).value(), "41");
    assert_eq!(world.read("compiler/log"), "load\ncompile\n");

    world.write("src/scale.cos", "def scale(n: i32): i32 = n * 20\n");
    assert_eq!(total(&world).value(), "81");
    world.write("macros/scale.cos", "def scale(n: i32): i32 = n * 30\n");
    assert_eq!(total(&world).value(), "121");
    world.write("compiler/main.mjs", STAND_IN.replace("BUILT_IN = 1", "BUILT_IN = 2"));
    assert_eq!(total(&world).value(), "122");
    world.write("macros/total.cos", "def total(n: i32): i32 = n\n");
    assert_eq!(total(&world).value(), "4");
}

#[test]
fn the_compiler_stays_loaded_between_edits() {
    let world = package();
    let mut server = world.serve(&[]);
    for addend in 0..3 {
        world.write("macros/total.cos", format!("def total(n: i32): i32 = n + {addend}\n"));
        let answer = server.ask(&json!({"providerIdentity": "total", "arguments": [4]}));
        assert_eq!(answer.value(), (4 + addend).to_string());
    }
    assert_eq!(world.read("compiler/log"), "load\ncompile\ncompile\ncompile\n");
    let children = server.descendants();
    drop(server);
    eventually("Node ended", || children.iter().all(|pid| state_of(*pid).is_none()));
}

#[test]
fn warm_translates_and_a_file_runs_by_its_name() {
    let world = package();
    world.run(&["warm"]).succeeds();
    assert_eq!(total(&world).summary("provider"), "reused");
    world.write("fib.cos", "def fib(n: i32): i32 = n < 2 ? n : fib(n - 1) + fib(n - 2)\n");
    let ran = world.run(&["run", "fib.cos", "--entry", "fib", "--arguments", "[30]"]);
    assert_eq!(ran.succeeds().stdout, "832040\n");
}

#[test]
fn errors_name_the_cosmo_file_and_function() {
    let world = package();
    world.write("src/scale.cos", "\nwhat is this\n");
    let answer = total(&world);
    let span = &answer.fails("provider-compile-failed", "not a function")["span"];
    assert_eq!([&span["file"], &span["line"]], [&json!(world.path("src/scale.cos")), &json!(2)]);

    world.write(
        "macros/total.cos",
        "private def divide(n: i32): i32 = 1 / (n - 4)\ndef total(n: i32): i32 = divide(n)\n",
    );
    assert_has(total(&world).error().unwrap()["rendered"].as_str().unwrap(), "divide");
    let missing = world.ask_anew(&json!({"providerIdentity": "total", "entryPoints": ["divide"]}));
    missing.fails("missing-entry-point", "no public function `divide`");

    world.write(
        "macros/total.cos",
        "\ndef total(n: i32): i32 = ({ for (volatile int i = 0;;) i = n; 0; })\n",
    );
    let limits = json!({"timeoutMillis": 1000});
    let request = json!({"providerIdentity": "total", "arguments": [4], "resourceLimits": limits});
    let answer = world.ask_anew(&request);
    let timeout = answer.fails("timeout", "");
    assert_eq!(timeout["notes"][0]["message"], "in total");
    assert_eq!([&timeout["span"]["line"], &timeout["span"]["column"]], [2, 1]);
    assert_has(timeout["rendered"].as_str().unwrap(), "def total(");
}

#[test]
fn a_missing_compiler_or_node_says_what_to_set() {
    let world = package();
    for (variable, value) in [("COSMO_EVAL_NODE", "no-node"), ("COSMO_EVAL_COSMO0", "no-main.js")] {
        let ran = finish(start(world.command(&["run", "total"]).env(variable, value), b""));
        assert_has(&ran.exits(1).stderr, variable);
    }
    world.write("compiler/main.mjs", "export const nothing = 1;");
    total(&world).fails("missing-cosmo0", "did not work as cosmo0");
}
