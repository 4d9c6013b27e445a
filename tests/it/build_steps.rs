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
            // Both tools compare times, so the next edit has to be later than this build.
            let now =
                || world.write("clock", "").path("clock").metadata().unwrap().modified().unwrap();
            let built = now();
            eventually("the clock moved", || now() > built);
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
