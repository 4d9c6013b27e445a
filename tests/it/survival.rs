//! The cache survives races, kills, damage and awkward file systems.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use rustix::process::Signal;

use crate::world::*;

fn request() -> Value {
    waiting(returning("a() + std::max(1, 2)")).with(json!({"headers": ["<algorithm>", "a.h"]}))
}

fn world() -> World {
    let world = World::cold();
    world.write("a.h", "inline int a() { return 40; }");
    world
}

/// Runs a shell script as root of a private mount namespace, with `$0` as `cosmo-eval`.
fn with_mounts(world: &World, script: &str) -> Vec<Answer> {
    world
        .write("request.json", request().to_string())
        .write("other.json", returning("7").to_string());
    let script = format!("export COSMO_EVAL_CACHE_DIR=../cache; mkdir -p ../cache; {script}; true");
    let output = world
        .tool("unshare", &["--user", "--map-root-user", "--mount", "sh", "-c", &script, BINARY]);
    output.lines().map(|line| Answer(serde_json::from_str(line).unwrap())).collect()
}

#[test]
fn sixteen_processes_build_each_module_once() {
    let world = world();
    let children: Vec<_> = (0..16).map(|_| world.start(&request())).collect();
    let answers: Vec<_> = children.into_iter().map(|child| finish(child).answer()).collect();
    assert!(answers.iter().all(|answer| answer.value() == "42"));
    assert_eq!(
        (answers.iter().map(Answer::modules_built).sum::<u64>(), world.cached(".pcm").len()),
        (2, 2)
    );
    assert_eq!(answers.iter().filter(|answer| answer.summary("provider") == "created").count(), 1);
}

#[test]
fn a_waiter_takes_over_from_a_killed_builder_and_sweeps_what_it_left() {
    let world = world();
    let mut builder = world.start(&request());
    eventually("it builds", || !world.cached("module.modulemap").is_empty());
    signal(builder.id(), Signal::STOP);
    let (left, clangs) = (world.cached("module.modulemap").remove(0), descendants(builder.id()));
    let waiter = world.start(&request());
    std::thread::sleep(Duration::from_millis(300));
    assert!(descendants(waiter.id()).is_empty() && world.cached("module.modulemap").len() == 1);
    builder.kill().unwrap();
    builder.wait().unwrap();
    assert_eq!(finish(waiter).answer().value(), "42");
    assert!(!left.exists() && clangs.into_iter().all(|pid| state_of(pid).is_none()));
}

#[test]
fn a_damaged_or_deleted_file_is_rebuilt() {
    // The second damage changes this name in a module, which a resident Clang has mapped.
    let world = World::named("package-4", "cache");
    world.write("a.h", "inline int a() { return 40; }");
    let damages: [fn(&std::path::Path); 3] = [
        |path| {
            fs::File::options()
                .write(true)
                .open(path)
                .unwrap()
                .set_len(path.metadata().unwrap().len() / 2)
                .unwrap()
        },
        |path| {
            fs::write(
                path,
                Vec::from_iter(
                    fs::read(path)
                        .unwrap()
                        .iter()
                        .map(|byte| if *byte == b'4' { b'5' } else { *byte }),
                ),
            )
            .unwrap()
        },
        |path| fs::remove_file(path).unwrap(),
    ];
    let mut number = 0;
    for ending in [".pcm", ".so", ".manifest", "macro.hpp"] {
        for (damage, is_running) in damages.iter().zip([true, false, true]) {
            assert_eq!(world.ask(&request()).value(), "42");
            world.cached(ending).iter().for_each(|path| damage(path));
            number += 1;
            for (request, value) in [
                (request(), 42),
                (request().with(returning(&format!("a() + {number}"))), 40 + number),
            ] {
                let answer =
                    if is_running { world.ask(&request) } else { world.ask_anew(&request) };
                assert_eq!(
                    (answer.value(), answer.summary("mode")),
                    (&*value.to_string(), "modules"),
                    "{ending}: {}",
                    answer["cacheSummary"]
                );
            }
        }
    }
}

#[test]
fn cleaning_between_a_lookup_and_its_use_is_harmless() {
    let world = world();
    world.ask_anew(&request()).succeeds();
    let slow = "constexpr long spin() { long n = 0; for (long i = 0; i < 200000; ++i) n += i; return n; } static_assert(spin());";
    let child = world.start(
        &request().with(source(&format!("{slow} int cosmo_eval_entry() {{ return a(); }}"))),
    );
    eventually("it compiles", || !descendants(child.id()).is_empty());
    signal(child.id(), Signal::STOP);
    let cleaned = world.run(&["cache", "clean", "--json"]);
    signal(child.id(), Signal::CONT);
    assert!(cleaned.json()["removed"]["entries"].as_u64() > Some(0));
    let answer = finish(child).answer();
    assert_eq!((answer.value(), answer.summary("mode")), ("40", "modules"));
}

#[test]
fn a_full_disk_is_named_and_nothing_broken_is_published() {
    for size in ["200k", "600k"] {
        let script = format!(
            "mount -t tmpfs -o size={size},mode=700 none ../cache; $0 eval request.json; $0 cache verify >&2 || exit 1; \
             mount -o remount,size=100m ../cache; $0 eval request.json"
        );
        let answers = with_mounts(&world(), &script);
        answers[0].fails("cache-unavailable", "No space left on device");
        assert_eq!((answers[1].value(), answers[1].summary("mode")), ("42", "modules"));
    }
}

#[test]
fn output_that_is_cut_off_is_never_published() {
    // It answers as the real driver does, but names itself as the compiler, and cuts each output.
    let world = world();
    let real = world.tool("readlink", &["-f", &format!("/usr/bin/{CLANG}")]).trim().to_owned();
    let faulty = world.script(
        "faulty",
        &format!(
            "if [ \"$1\" != -cc1 ]; then {real} \"$@\" 2>&1 | sed \"s|\\\"{real}\\\"|\\\"$0\\\"|\" >&2; exit; fi\n\
             case \"$*\" in *-emit-obj*) {real} \"$@\" | /usr/bin/head -c 300; exit 0;; esac\n{real} \"$@\"\n\
             for word; do case $word in /*.pcm) /usr/bin/truncate -s -64 \"$word\";; esac; done"
        ),
    );
    let toolchain = json!({"toolchainIdentity": {"clangExecutable": faulty}});
    for request in [request(), returning("1")] {
        world.ask_anew(&request.with(toolchain.clone())).fails("cache-unavailable", "cut off");
    }
    assert!(world.cached(".pcm").is_empty() && world.cached(".so").is_empty());
}

#[test]
fn read_only_and_noexec_caches_work() {
    let script = "mount -t tmpfs -o noexec,mode=700 none ../cache; $0 eval request.json; \
                  mount -o remount,ro ../cache; $0 eval request.json; $0 eval other.json";
    let answers = with_mounts(&world(), script);
    assert_eq!(Vec::from_iter(answers.iter().map(Answer::value)), ["42", "42", "7"]);
    assert_eq!(answers[1].summary("result"), "reused");
    assert_has(answers[2].summary("message"), "read-only");
}

#[test]
fn a_cache_that_others_can_write_is_refused() {
    let world = world();
    fs::create_dir(&world.cache).unwrap();
    set_mode(&world.cache, 0o777);
    world.ask(&request()).fails("cache-unavailable", "writable by other users");
    set_mode(&world.cache, 0o755);
    assert_eq!(world.ask(&request()).value(), "42");

    let mut world = World::cold();
    world.cache = world.path("cosmo-eval.toml/cache");
    world.ask(&returning("1")).fails("cache-unavailable", "Not a directory");
}

#[test]
fn awkward_paths_work() {
    for name in ["a b \"q\" 'r' $HOME #1 é漢", "back\\slash; x=y,z:%s `t` $ORIGIN"] {
        let world = World::named(name, &format!("cache {}", name.replace('=', "")));
        world
            .write("inc dir/a.h", "inline int a() { return 40; }")
            .write("b.h", "#pragma once\n#include <a.h>")
            .write("s.cpp", "int s() { return 2; }");
        world.write(
            "p #1.cpp",
            "#include \"b.h\"\nint s();\nint cosmo_eval_entry() { return a() + s(); }",
        );
        world.config("context.default = { headers = ['b.h'], include-paths = ['inc dir'], support = ['s'] }\nsupport.s.sources = ['s.cpp']\nprovider.p.source = 'p #1.cpp'");
        world.settle(&json!({"context": "default"}));
        let answer =
            world.ask(&json!({"providerIdentity": "p", "requestedFacts": [{"call": "a"}]}));
        assert_eq!(
            (answer.value(), answer.summary("mode")),
            ("42", "modules"),
            "{}",
            answer.summary("message")
        );
    }
}

#[test]
fn a_cache_path_that_clang_could_not_take_has_modules_too() {
    let answer = World::named("package", "a=b")
        .write("a.h", "inline int a() { return 40; }")
        .ask(&request());
    assert_eq!((answer.value(), answer.summary("mode")), ("42", "modules"));
}

/// Each version of the header is one atomic rename, so every answer has a range that it must be in.
#[test]
fn sixteen_processes_survive_kills_edits_and_cleaning() {
    let world = World::cold();
    world
        .write("a.h", "inline int a() { return 0; }")
        .write("b.h", "inline int b() { return 0; }")
        .write("v.h", "inline int v() { return 0; }");
    let contexts = [
        json!(["a.h", "v.h"]),
        json!(["a.h", "b.h", "v.h"]),
        json!(["v.h", "b.h"]),
        json!(["a.h", "v.h", "b.h"]),
    ];
    let (begun, finished, done) = (AtomicU32::new(0), AtomicU32::new(0), AtomicBool::new(false));
    let client = |seed: u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..12 {
            let request = returning(&format!("v() + 0 * {}", random.u8(..4)))
                .with(json!({"headers": random.choice(&contexts)}));
            let (oldest, mut child) = (finished.load(SeqCst), world.start(&request));
            if random.u8(..4) == 0 {
                std::thread::sleep(Duration::from_millis(random.u64(..400)));
                child.kill().unwrap();
                child.wait().unwrap();
                continue;
            }
            let version: u32 = finish(child).answer().value().parse().unwrap();
            assert!(
                (oldest..=begun.load(SeqCst)).contains(&version),
                "{version} is stale: {oldest} was there first"
            );
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(SeqCst) {
                let version = begun.fetch_add(1, SeqCst) + 1;
                world.write("next.h", format!("inline int v() {{ return {version}; }}"));
                fs::rename(world.path("next.h"), world.path("v.h")).unwrap();
                finished.store(version, SeqCst);
                std::thread::sleep(Duration::from_millis(fastrand::u64(..900)));
                world.run(&["cache", if version % 2 == 0 { "clean" } else { "prune" }]).succeeds();
            }
        });
        let clients: Vec<_> = (0..16).map(|seed| scope.spawn(move || client(seed))).collect();
        let failures =
            clients.into_iter().map(|client| client.join()).filter(Result::is_err).count();
        done.store(true, SeqCst);
        assert_eq!(failures, 0);
    });
    world.run(&["cache", "prune"]).succeeds();
    world.run(&["cache", "verify"]).succeeds();
}
