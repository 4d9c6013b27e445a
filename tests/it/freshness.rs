//! After any change, the next evaluation gives the new value, in a new process and a running one.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use rustix::fs::inotify;

use crate::world::*;

/// Checks the value before and after `change`, with each backend, in both kinds of process.
#[track_caller]
fn check(
    files: &[(&str, &str)],
    request: Value,
    before: &str,
    change: impl Fn(&World),
    after: &str,
) {
    for backend in ["clang-modules", "clang-textual"] {
        for is_running in [true, false] {
            let world = World::new();
            files.iter().for_each(|(name, text)| _ = world.write(name, text));
            symlink("one.h", world.path("alias.h")).unwrap();
            let request = request.clone().with(json!({"backend": backend}));
            let ask = || if is_running { world.ask(&request) } else { world.ask_anew(&request) };
            // Settled stamps are the ones that are trusted without reading the file.
            std::thread::sleep(Duration::from_millis(20));
            assert_eq!((ask().value(), ask().value()), (before, before));
            change(&world);
            let answer = ask();
            let found = answer
                .error()
                .map_or_else(|| answer.value(), |error| error["message"].as_str().unwrap());
            assert_eq!(found, after, "{backend}, running: {is_running}");
        }
    }
}

fn value_in(header: &str) -> Value {
    waiting(returning("V"))
        .with(json!({"headers": [header], "includePaths": ["absent/deep", "early", "late"]}))
}

#[test]
fn an_indirect_edit_that_keeps_the_size_and_time() {
    let edit = |world: &World| {
        let time = world.path("b.h").metadata().unwrap().modified().unwrap();
        world.write("b.h", "#define V 2");
        fs::File::open(world.path("b.h")).unwrap().set_modified(time).unwrap();
    };
    check(&[("a.h", "#include \"b.h\""), ("b.h", "#define V 1")], value_in("a.h"), "1", edit, "2");
}

#[test]
fn a_header_that_shadows_the_old_one() {
    let files = [
        ("late/sub/v.h", "#define V 1"),
        ("early/other.h", ""),
        ("dir/a.h", "#include \"sub/v.h\""),
    ];
    for shadow in ["early/sub/v.h", "absent/deep/sub/v.h", "dir/sub/v.h"] {
        check(
            &files,
            value_in("dir/a.h"),
            "1",
            |world| _ = world.write(shadow, "#define V 2"),
            "2",
        );
    }
    check(&files, value_in("sub/v.h"), "1", |world| _ = world.write("sub/v.h", "#define V 2"), "2");
    let late = source("int before;\n#include \"sub/v.h\"\nint cosmo_eval_entry() { return V; }")
        .with(json!({"includePaths": ["late"]}));
    check(&files, late, "1", |world| _ = world.write("sub/v.h", "#define V 2"), "2");
}

#[test]
fn a_file_that_has_include_asked_about() {
    let files = [(
        "a.h",
        "#define NAME <maybe.h>\n#if __has_include(NAME)\n#define V 2\n#else\n#define V 1\n#endif",
    )];
    check(&files, value_in("a.h"), "1", |world| _ = world.write("late/maybe.h", ""), "2");
}

#[test]
fn a_deleted_header_and_a_repointed_or_mended_link() {
    let files =
        [("one.h", "#define V 1"), ("two.h", "#define V 2"), ("a.h", "#include \"alias.h\"")];
    check(
        &files,
        value_in("a.h"),
        "1",
        |world| fs::remove_file(world.path("one.h")).unwrap(),
        "'alias.h' file not found",
    );
    check(
        &files,
        value_in("a.h"),
        "1",
        |world| _ = world.tool("ln", &["-sf", "two.h", "alias.h"]),
        "2",
    );
    let dangling = [("late/alias.h", "#define V 1"), files[2]];
    check(&dangling, value_in("a.h"), "1", |world| _ = world.write("one.h", "#define V 2"), "2");
}

#[test]
fn a_link_that_becomes_a_copy_is_another_file_to_pragma_once() {
    const ONCE: &str = "#pragma once\n+ 1";
    let copy = |world: &World| {
        fs::remove_file(world.path("alias.h")).unwrap();
        world.write("alias.h", ONCE);
    };
    let request = returning("0\n#include \"one.h\"\n#include \"alias.h\"\n");
    check(&[("one.h", ONCE)], request, "1", copy, "2");
}

#[test]
fn a_header_that_follows_the_chain_as_text() {
    let request = returning("V").with(json!({"headers": ["a.h", "tail.h"]}));
    let edit = |world: &World| _ = world.write("tail.h", "#pragma pack(1)\n#define V 2");
    check(
        &[("a.h", "int a;"), ("tail.h", "#pragma pack(1)\n#define V 1")],
        request,
        "1",
        edit,
        "2",
    );
}

#[test]
fn option_files_and_clang_config_files() {
    let options = |option: &str| returning("V").with(json!({"compileOptions": [option]}));
    check(
        &[("flags.rsp", "-DV=1\r\n")],
        options("@flags.rsp"),
        "1",
        |world| _ = world.write("flags.rsp", "-DV=2"),
        "2",
    );
    check(
        &[("my.cfg", "-DV=1")],
        options("--config=./my.cfg"),
        "1",
        |world| _ = world.write("my.cfg", "-DV=2"),
        "2",
    );
}

#[test]
fn a_declared_providers_source_and_config() {
    let world = World::new();
    let configure = |value: u32| {
        world.config(&format!(
            "context.default.defines = ['V={value}']\nprovider.p.source = 'p.cpp'"
        ))
    };
    configure(1).write("p.cpp", "int cosmo_eval_entry() { return V; }");
    let ask = || world.ask(&json!({"providerIdentity": "p"}));
    assert_eq!(ask().value(), "1");
    configure(2);
    assert_eq!(ask().value(), "2");
    world.write("p.cpp", "int cosmo_eval_entry() { return -V; }");
    assert_eq!(ask().value(), "-2");
}

#[test]
fn alternating_a_header_is_always_seen_and_reuses_both_builds() {
    let world = World::cold();
    let mut built = 0;
    for round in 0..200 {
        world.write("a.h", format!("#define V {}", round % 2));
        let answer = if round % 25 < 2 {
            world.ask_anew(&value_in("a.h"))
        } else {
            world.ask(&value_in("a.h"))
        };
        assert_eq!(answer.value(), (round % 2).to_string());
        built += answer.modules_built();
    }
    assert_eq!(built, 2);
}

#[test]
fn a_header_that_is_edited_during_the_compile_and_then_restored() {
    let world = World::new();
    // Clang reads `late.h` only after a slow constant, and is stopped while the file is wrong.
    let slow = "constexpr long spin() { long n = 0; for (long i = 0; i < 600000; ++i) n += i; return n; }\nstatic_assert(spin());\n";
    world
        .write("a.h", format!("{slow}#include \"late.h\"\n{}", slow.replace("spin", "again")))
        .write("late.h", "#define V 1");
    let request = value_in("a.h").with(json!({"compileOptions": ["-fconstexpr-steps=100000000"]}));
    let child = world.start(&request);
    let is_building = |pid: &u32| command_line(*pid).contains("-emit-module");
    eventually("Clang builds the module", || descendants(child.id()).iter().any(is_building));
    world.write("late.h", "#define V 2");
    let watch = inotify::init(inotify::CreateFlags::CLOEXEC).unwrap();
    inotify::add_watch(&watch, world.path("late.h"), inotify::WatchFlags::CLOSE_NOWRITE).unwrap();
    eventually("Clang reads the edit", || rustix::io::ioctl_fionread(&watch).unwrap() > 0);
    world.write("late.h", "#define V 1");
    assert_eq!(finish(child).answer().value(), "1");
    assert_eq!(world.ask_anew(&request).value(), "1");
}

#[test]
fn another_clang_behind_the_same_script_or_link() {
    let (clangs, world) = (clangs(), World::new());
    let script =
        world.script("wrapper", &format!("exec '{}' \"$@\"", world.path("clang++").display()));
    for executable in [script, "./clang++".to_owned()] {
        let request = returning("__clang_major__")
            .with(json!({"toolchainIdentity": {"clangExecutable": executable}}));
        for clang in &clangs {
            world.tool("ln", &["-sf", &format!("/usr/bin/{clang}"), "clang++"]);
            let version = clang.trim_start_matches("clang++-");
            assert_eq!(
                (world.ask_anew(&request).value(), world.ask(&request).value()),
                (version, version)
            );
        }
    }
}

#[test]
fn a_compiler_that_cannot_be_watched_still_has_modules_and_sees_edits() {
    // A static program ignores LD_PRELOAD. This one stands in for a static Clang.
    let world = World::cold();
    let real = world.tool("readlink", &["-f", &format!("/usr/bin/{CLANG}")]).trim().to_owned();
    world.write("static.c", format!("#include <unistd.h>\nint main(int n, char **words) {{ return execve(\"{real}\", words, words + n); }}"));
    world.tool("cc", &["-static", "static.c", "-o", "static"]);
    let rename = format!("s|\"{real}\"|\"{}\"|", world.path("static").display());
    let driver = world.script("driver", &format!("{real} \"$@\" 2>&1 | sed '{rename}' >&2"));
    let request = value_in("a.h").with(json!({"toolchainIdentity": {"clangExecutable": driver}}));
    world.write("a.h", "#include <v.h>");
    for (file, value) in [("late/v.h", "1"), ("late/v.h", "2"), ("early/v.h", "3")] {
        let answer = world.write(file, format!("#define V {value}")).ask(&request);
        assert_eq!((answer.value(), answer.summary("mode")), (value, "modules"));
        assert_eq!(world.ask_anew(&request).summary("provider"), "reused");
    }
}

#[test]
fn two_packages_with_one_relative_path_and_one_cache() {
    let worlds = [World::new(), World::new()];
    let request = returning("V").with(json!({"headers": ["<v.h>"], "compileOptions": ["-Iinc"]}));
    let own = source("int x;\n#include \"inc/v.h\"\nint cosmo_eval_entry() { return V; }");
    for (world, value) in worlds.iter().zip(["1", "2"]) {
        world.write("inc/v.h", format!("#define V {value}"));
        assert_eq!((world.ask(&request).value(), world.ask(&own).value()), (value, value));
    }
}

#[test]
fn touching_relabelling_and_restoring_rebuild_nothing() {
    let world = World::cold();
    world.write("a.h", "#include <cstddef>\ninline int V = 1;");
    world.ask_anew(&value_in("a.h")).succeeds();
    let assert_reused = |request: Value| {
        let answer = world.ask_anew(&request);
        assert_eq!(
            ["state", "provider", "result"].map(|it| answer.succeeds().summary(it)),
            ["reused", "reused", if is_portable() { "disabled" } else { "reused" }]
        );
    };
    world.tool("touch", &["a.h"]);
    assert_reused(value_in("a.h").with(json!({"compilerId": "cosmoc"})));
    world.tool("tar", &["-cf", "../cache.tar", "-C", "..", "cache", "package"]);
    fs::remove_dir_all(&world.cache).unwrap();
    world.tool("tar", &["-xmf", "../cache.tar", "-C", ".."]);
    assert_reused(value_in("a.h"));
    let new = world.ask_anew(&value_in("a.h").with(returning("V + 1")));
    assert_eq!((new.value(), new.modules_built(), new.summary("mode")), ("2", 0, "modules"));
}

#[test]
fn ambient_variables_and_the_date_do_not_reach_a_provider() {
    let world = World::cold();
    world.write("ambient/x.h", "");
    let text = "#if __has_include(<x.h>) || defined(LEAK)\n#error leaked\n#endif\nauto cosmo_eval_entry() { return __DATE__ \" \" __TIME__; }";
    let script = world.script("wrapper", &format!("exec {CLANG} \"$@\""));
    for clang in clangs().into_iter().chain([script]) {
        let mut command = world.command(&["eval"]);
        command
            .env("CPATH", world.path("ambient"))
            .env("CCC_OVERRIDE_OPTIONS", "+-DLEAK")
            .env("COSMO_EVAL_CLANG", clang);
        assert_eq!(
            finish(start(&mut command, source(text).to_string().as_bytes())).answer().value(),
            "Jan  1 1970 00:00:00"
        );
    }
}

#[test]
fn a_native_processor_is_asked_about_by_each_evaluator() {
    let world = World::cold();
    let request = returning("1").with(json!({"compileOptions": ["-march=native"]})).to_string();
    let logs = [(); 2].map(|()| {
        finish(start(&mut world.command(&["eval", "-vv"]), request.as_bytes())).succeeds()
    });
    assert!(logs.iter().all(|log| log.stderr.contains("-###")));
    assert!(
        logs[0].stderr.contains(" -target-feature ")
            && logs[1].answer().summary("provider") == "reused"
    );
}
