//! `-o` and `--depfile`, under real Make and Ninja.

use crate::world::*;

const FOLDER: &str = "in $1 #x";

const MAKEFILE: &str = "final: out\n\tcp out final && echo after >> log\n\
    out:\n\techo step >> log && COMMAND\n-include out.d\n";

const NINJA_FILE: &str = "rule step\n  command = echo step >> log && COMMAND\n  depfile = out.d\n  restat = 1\n\
    rule after\n  command = cp out final && echo after >> log\nbuild out: step\nbuild final: after out\n";

#[test]
fn an_edit_reruns_the_step_and_an_unchanged_output_nothing_after_it() {
    for (tool, file, text, action) in [
        ("make", "Makefile", MAKEFILE, "run p"),
        ("ninja", "build.ninja", NINJA_FILE, "eval request.json"),
    ] {
        let world = World::new();
        let header = format!("{FOLDER}/a.h");
        world
            .config("[provider.p]\nsource = 'p.cpp'\nreadable-files = ['data']")
            .write("data/1", "");
        let entry = "\nint cosmo_eval_entry() { int n = a; for (auto *it = opendir(\"data\"); readdir(it);) n++; return n; }";
        world.write("p.cpp", format!("#include <dirent.h>\n#include \"{header}\"{entry}"));
        world.write(&header, "int a = 10;").write("request.json", r#"{"providerIdentity": "p"}"#);
        let command = format!(
            "{BINARY} --cache-dir {} {action} -o out --depfile out.d",
            world.cache.display()
        );
        world.write(file, text.replace("COMMAND", &command));
        let build = || {
            world.write("log", "").tool(tool, &[]);
            let ran = world.read("log").replace('\n', " ");
            wait_for_the_clock(&world);
            ran + &world.read("final")
        };
        assert_eq!([build(), build()], ["step after 13", "13"], "{tool}");
        world.write(&header, "int a = 20;");
        assert_eq!([build(), build()], ["step after 23", "23"], "{tool}");
        world.write("data/2", "");
        assert_eq!([build(), build()], ["step after 24", "24"], "{tool}");
        world.write(&header, "int a = 20; // The same.");
        assert_eq!(build(), "step 24", "{tool}");
        std::fs::remove_file(world.path(&header)).unwrap();
        world.write("p.cpp", "int cosmo_eval_entry() { return 1; }");
        assert_eq!([build(), build()], ["step after 1", "1"], "{tool}");
    }
}

/// Builds, and waits until an edit would be later than the build. Returns the output.
fn build(world: &World, tool: &str) -> String {
    world.tool(tool, &[]);
    wait_for_the_clock(world);
    world.read("out")
}

fn wait_for_the_clock(world: &World) {
    let now = || world.write("clock", "").path("clock").metadata().unwrap().modified().unwrap();
    let built = now();
    eventually("the clock moved", || now() > built);
}

fn step(world: &World) -> String {
    format!(
        "echo >> log && {BINARY} --cache-dir {} run p.cpp -o out --depfile out.d",
        world.cache.display()
    )
}

#[test]
fn a_checkout_may_have_any_name() {
    for name in ["os=linux", "100% [1] ^*&`'"] {
        for tool in ["make", "ninja"] {
            let world = World::named(name, "cache");
            world.write("p.cpp", "#include \"a.h\"\nint cosmo_eval_entry() { return A; }");
            let step = step(&world);
            world.write("Makefile", format!("out:\n\t{step}\n-include out.d\n"));
            let rule =
                format!("rule step\n  command = {step}\n  depfile = out.d\nbuild out: step\n");
            world.write("build.ninja", rule);
            for value in ["1", "2"] {
                world.write("a.h", format!("#define A {value}"));
                assert_eq!(
                    [build(&world, tool), build(&world, tool)],
                    [value; 2],
                    "{tool} in {name}"
                );
            }
            assert_eq!(world.read("log"), "\n\n", "{tool} in {name}");
        }
    }
}

#[test]
fn ninja_knows_a_generated_header_by_the_name_in_the_depfile() {
    let world = World::new();
    world.write("p.cpp", "#include \"gen.h\"\nint cosmo_eval_entry() { return A; }");
    world.write(
        "build.ninja",
        format!(
            "rule step\n  command = {}\n  depfile = out.d\nrule copy\n  command = cp $in $out\n\
         build gen.h: copy gen.in\nbuild out: step p.cpp || gen.h\n",
            step(&world)
        ),
    );
    for value in ["1", "2"] {
        world.write("gen.in", format!("#define A {value}"));
        assert_eq!(build(&world, "ninja"), value);
    }
}

#[test]
fn a_name_that_a_depfile_cannot_carry_is_refused() {
    let world = World::new();
    for name in ["a=b.h", "100%.h", "[1].h", "a&b.h", "a*.h", "it's.h", "a(b)"] {
        world
            .write(name, "")
            .write("p.cpp", format!("#include \"{name}\"\nvoid cosmo_eval_entry() {{}}"));
        let ran = world.run(&["run", "p.cpp", "-o", "out", "--depfile", "out.d"]).exits(2);
        assert_has(&ran.stderr, name);
        assert!(!world.path("out").exists());
    }
}

#[test]
fn a_failure_leaves_both_files_and_a_macro_is_written_as_source() {
    let world = World::example();
    let step = |arguments: &[&str]| {
        world.run(&[arguments, &["-o", "gen/out", "--depfile", "out.d"]].concat())
    };
    assert_eq!(step(&["run", "example.identity", "42"]).succeeds().stdout, "");
    let rules = world.read("out.d");
    assert!(rules.starts_with("gen/out:") && rules.contains("identity.cpp"), "{rules}");
    step(&["run", "example.identity"]).exits(1);
    assert_eq!((world.read("gen/out"), world.read("out.d")), ("42\n".to_owned(), rules));
    world.run(&["run", "example.answer", "--depfile", "out.d"]).exits(2);
}
