//! `cache` and `explain`, and eviction.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::world::*;

#[test]
fn the_cache_is_private_tagged_measured_and_verified() {
    let world = World::cold();
    assert_eq!(world.run(&["cache", "dir"]).stdout.trim(), world.cache.to_str().unwrap());
    assert_eq!(world.run(&["cache", "info", "--json"]).json()["entries"], 0);
    let answer = world.ask_anew(&waiting(returning("1")).with(json!({"headers": ["<cstddef>"]})));
    assert_eq!(world.cache.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(
        fs::read_to_string(world.cache.join("CACHEDIR.TAG"))
            .unwrap()
            .starts_with("Signature: 8a477f597d28d172789f06886806bc55")
    );
    assert_eq!(
        world.run(&["cache", "info", "--json"]).json()["buckets"]["layers-v1"]["entries"],
        1
    );

    world.run(&["cache", "verify"]).succeeds();
    fs::write(&answer.artifacts("module")[0], "damaged").unwrap();
    assert_has(
        &world.run(&["cache", "verify"]).exits(1).stdout,
        "layer.pcm: the content does not match",
    );
    let abandoned =
        answer.artifacts("provider")[0].parent().unwrap().with_extension("0123456789abcdef");
    fs::create_dir(&abandoned).unwrap();
    assert_eq!(world.run(&["cache", "prune", "--json"]).json()["removed"]["entries"], 2);
    world.run(&["cache", "verify"]).succeeds();
    assert!(!abandoned.exists() && answer.artifacts("provider")[0].exists());
}

#[test]
fn clean_deletes_only_what_cosmo_eval_made() {
    let mut world = World::cold();
    world.cache = world.root.clone();
    let theirs = ["notes.txt", "layers-v1/mine.txt", "results-v1/ab/mine.manifest", "src/ab/x.o"];
    theirs.iter().for_each(|name| _ = world.write(name, "mine"));
    world.write(&format!("layers-v7/00/{}.manifest", "0".repeat(40)), "of another release");
    world
        .write("a.h", "#define V 1")
        .ask_anew(&returning("V").with(json!({"headers": ["a.h"]})))
        .succeeds();
    assert_eq!(
        world
            .write("a.h", "#define V 2")
            .ask_anew(&returning("V").with(json!({"headers": ["a.h"]})))
            .value(),
        "2"
    );
    world.run(&["cache", "clean"]).succeeds();
    assert!(theirs.iter().all(|name| world.read(name) == "mine"));
    assert_eq!(world.cached(".manifest").len(), 1);
    assert!(world.cached(".pcm").is_empty() && !world.path("CACHEDIR.TAG").exists());
}

#[test]
fn the_least_recently_used_entries_go_when_the_cache_is_full() {
    let world = World::cold();
    world.config("cache.max-size = '700 KiB'");
    let ask = |number: u32| world.ask_anew(&returning(&number.to_string()));
    for number in 0..40 {
        assert_eq!(ask(number).summary("provider"), "created");
        assert_eq!(ask(0).summary("provider"), "reused");
        assert!(
            world.run(&["cache", "info", "--json"]).json()["bytes"].as_u64() <= Some(700 << 10)
        );
    }
    assert_eq!((ask(39).summary("provider"), ask(1).summary("provider")), ("reused", "created"));

    world.config("cache.max-size = '1 KiB'");
    assert_eq!(
        world
            .ask(&returning("sizeof(std::size_t)").with(json!({"headers": ["<cstddef>"]})))
            .value(),
        "8"
    );
}

#[test]
fn explain_says_what_would_be_rebuilt_and_why_it_was() {
    let world = World::cold().with_fixed_planner();
    let configure = |define: &str| {
        world.config(&format!("context.default = {{ headers = ['<cstddef>', 'a.h'], defines = ['{define}'] }}\nprovider.p.source = 'p.cpp'"))
    };
    configure("W=1")
        .write("a.h", "#include \"b.h\"")
        .write("b.h", "int b;")
        .write("p.cpp", "int cosmo_eval_entry() { return b; }");
    let explain = || world.run(&["explain", "p", "-v"]).succeeds().stdout;
    assert_has(&explain(), "the layer <cstddef> would be built");
    assert!(world.cached(".pcm").is_empty());

    world.run(&["warm"]).succeeds();
    for part in [
        "headers <cstddef> -> \"",
        "option: -DW=1",
        "standard: c++17",
        "-emit-module",
        "the provider p is up to date",
    ] {
        assert_has(&explain(), part);
    }
    let changed = format!("because {} changed", world.path("b.h").display());
    world.write("b.h", "int b = 1;");
    assert_has(&explain(), &format!("would be built {changed}"));
    assert_has(&world.run(&["warm"]).stderr, &format!("was rebuilt {changed}"));
    assert_has(&explain(), &format!("it was built {changed}"));

    world.write("p.cpp", "int cosmo_eval_entry() { return -b; }");
    assert_has(&explain(), "the provider p would be built because the source changed");
    configure("W=2");
    let steps = world.run(&["explain", "--json"]).json();
    assert_eq!(steps[0]["steps"][0]["reason"], "option `-DW=1` became `-DW=2`");
}
