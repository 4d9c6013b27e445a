//! `[dependencies]`: one package's use of another's providers.

use crate::world::*;

const KIT: &str = "[context.default]\nheaders = ['kit.h']\nsupport = ['native']\n\
    [support.native]\nsources = ['native.c']\n[provider.from_kit]\nsource = 'p.cpp'";

fn with_kit(world: &World) {
    world.config(
        "[dependencies]\nkit = { path = 'deps/kit' }\n[context.default]\nheaders = ['own.h']",
    );
    world.write("own.h", "#error this is the caller's");
    world
        .write("deps/kit/cosmo-eval.toml", KIT)
        .write("deps/kit/kit.h", "extern \"C\" int native();");
    world.write("deps/kit/native.c", "int native(void) { return 7; }");
    world.write("deps/kit/p.cpp", "int cosmo_eval_entry() { return native(); }");
}

fn provider(name: &str) -> Value {
    json!({"providerIdentity": name})
}

#[test]
fn a_provider_is_built_with_its_own_packages_context_and_libraries() {
    let world = World::new();
    with_kit(&world);
    let answer = world.ask(&provider("from_kit"));
    assert_eq!(answer.value(), "7");
    assert_has(&answer["dependencies"].to_string(), "deps/kit/cosmo-eval.toml");
    assert_eq!(world.evaluator().providers().unwrap()[0].dependency.as_deref(), Some("kit"));
    world.ask(&provider("from_kid")).fails("invalid-request", "the nearest one is `from_kit`");

    world.write("deps/kit/native.c", "int native(void) { return 8; }");
    assert_eq!(world.run(&["run", "from_kit"]).succeeds().stdout, "8\n");
    world.write("deps/kit/cosmo-eval.toml", KIT.replace("kit.h", "gone.h"));
    let answer = world.ask(&provider("from_kit"));
    assert_has(
        answer.fails("context-compile-failed", "gone.h")["span"]["file"].as_str().unwrap(),
        "deps/kit/cosmo-eval.toml",
    );
}

#[test]
fn warm_covers_a_dependency_that_is_reached_twice() {
    let world = World::cold();
    with_kit(&world);
    world.config("[dependencies]\na = { path = 'deps/a' }\nb = { path = 'deps/b/' }");
    for name in ["a", "b"] {
        world.write(
            &format!("deps/{name}/cosmo-eval.toml"),
            "\u{feff}[dependencies]\r\nkit = { path = '../kit' }\r\n",
        );
    }
    let report = world.run(&["warm", "--json"]).succeeds().json();
    assert_eq!(Vec::from_iter(report["providers"].as_object().unwrap().keys()), ["from_kit"]);
    let answer = world.ask_anew(&provider("from_kit"));
    assert_eq!(
        (answer.value(), answer.summary("provider"), answer.modules_built()),
        ("7", "reused", 0)
    );
}

#[test]
fn a_cycle_a_missing_path_and_a_clash_name_both_places() {
    let world = World::new();
    with_kit(&world);
    let own = world.path("cosmo-eval.toml").display().to_string();
    let kit = world.path("deps/kit/cosmo-eval.toml").display().to_string();
    let places = |error: &Value| {
        let place = |span: &Value| format!("{}:{}", span["file"].as_str().unwrap(), span["line"]);
        [place(&error["span"]), place(&error["notes"][0]["span"])]
    };

    world.write("deps/kit/cosmo-eval.toml", "\n\n[dependencies]\nback = { path = '../..' }");
    let answer = world.ask(&returning("1"));
    let error = answer.fails("invalid-config", &format!("cycle: {own} -> {kit} -> {own}"));
    assert_eq!(places(error), [format!("{own}:2"), format!("{kit}:4")]);

    world.write("deps/kit/cosmo-eval.toml", KIT);
    world.config(
        "[provider.from_kit]\nsource = 'x.cpp'\n[dependencies]\nkit = { path = 'deps/kit' }",
    );
    let answer = world.ask(&provider("from_kit"));
    let error = answer.fails("invalid-config", "`from_kit` is declared both");
    assert_eq!(places(error), [format!("{own}:1"), format!("{kit}:6")]);

    std::fs::remove_file(&kit).unwrap();
    let message = format!("{own} depends on `kit`, but there is no {kit}");
    assert_eq!(world.ask(&returning("1")).fails("invalid-config", &message)["span"]["line"], 4);
    assert_has(&world.run(&["warm"]).exits(2).stderr, "depends on `kit`");
}
