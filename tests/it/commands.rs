//! The commands for people, and the config.

use std::os::unix::process::ExitStatusExt;

use crate::containment::SPIN;
use crate::world::*;

#[test]
fn after_warm_a_declared_provider_starts_no_compiler() {
    let world = World::example();
    world.run(&["warm"]).succeeds();
    world.write("sub/x", "");
    let order =
        format!(r#"{{"lines": [{{"price": 21, "count": 2}}], "by": "{}"}}"#, world.root.display());
    for (arguments, shown) in [
        (["example.json", "--input", &order], "42\n"),
        (["example.identity", "--", &order], "lines"),
    ] {
        let ran = world.run(&[&["-C", "sub", "-vv", "run"][..], &arguments].concat()).succeeds();
        assert_has(&ran.stdout, shown);
        assert!(ran.stderr.contains(" took ") && !ran.stderr.contains("$ "), "{}", ran.stderr);
    }
    let report = world.run(&["warm", "zlib", "--json"]).succeeds().json();
    assert_eq!(report["providers"]["example.crc_table"]["cacheSummary"]["provider"], "reused");
    assert_eq!(
        [&report["contexts"], &report["providers"]].map(|it| it.as_object().unwrap().len()),
        [1, 2]
    );
    assert_has(&world.run(&["warm", "zlip"]).exits(2).stderr, "the nearest one is `zlib`");
}

#[test]
fn a_bad_config_names_its_line_and_exits_with_two() {
    let world = World::new();
    for (config, part, line) in [
        ("[package]\nname = ", "", 2),
        (
            "[context.a]\n\nheader = []",
            "unknown field `header`; the nearest known one is `headers`",
            3,
        ),
        ("[context]\nheaders = ['c++20']", "[context.NAME]", 2),
        ("\nsandbox = [false]", "should be a section", 2),
        ("\n[provider.a.b]\nsource = 'p.cpp'", "needs quotes: [provider.\"a.b\"]", 2),
        ("provider.p.source = 'p.cpp'\ncontext.default.defines = ['-DX=1']", "a macro's name", 2),
        ("provider.p.source = 'p.cpp'\ncontext.default.std = '20'", "invalid value '20'", 2),
        (
            "provider.p.source = 'p.cpp'\ncontext.default.options = ['-fno-such']",
            "unknown argument",
            2,
        ),
        ("[limits]\ntimeout-millis = 0", "nonzero", 2),
        ("[cache]\nmax-size = 'lots'", "not a size", 2),
        ("\n[support.s]", "exactly one of", 2),
        ("[context.a]\nsupport = ['z']", "no support named `z`", 2),
        ("[provider.p]\nsource = 'p.cpp'\ncontext = 'c'", "no context named `c`", 3),
        ("[provider.p]\nsource = 'absent.cpp'", "cannot read", 2),
        (
            "[provider.p]\nsource = 'p.cpp'\n[context.default]\noptions = [\n\"-o\"]",
            "cannot use the option `-o`",
            5,
        ),
    ] {
        world.write("cosmo-eval.toml", config).write("p.cpp", "");
        let answer = finish(world.start(&json!({"providerIdentity": "p"}))).exits(2).answer();
        assert_eq!(answer.fails("invalid-config", part)["span"]["line"], line, "{config}");
        assert_has(&world.run(&["warm"]).exits(2).stderr, &format!("cosmo-eval.toml:{line}:"));
    }
}

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let files = [
        (
            "cosmo-eval.toml",
            "[toolchain]\nclang = 'clang++-19'\n[context.default]\nheaders = ['tête.h']\noptions = ['@é.rsp']\n[provider.p]\nsource = 'é p.cpp'\n",
        ),
        ("tête.h", "#pragma once\n#define TEXT \\\n  \"a\"\n"),
        ("é.rsp", "-DONE=1\n-DTWO=2\n"),
        (
            "é p.cpp",
            "#include \"tête.h\"\n#warning here\nstatic_assert(ONE < TWO);\nauto cosmo_eval_entry() {\n  return TEXT R\"(\nb)\";\n}\n",
        ),
        (
            "request.json",
            "{\n  \"providerIdentity\": \"p\",\n  \"requestedFacts\": [\"a label\"]\n}\n",
        ),
    ];
    let saved: [fn(&str) -> String; 4] = [
        str::to_owned,
        |it| it.replace('\n', "\r\n"),
        |it| format!("\u{feff}{it}"),
        |it| it.trim_end().to_owned(),
    ];
    for save in saved {
        let world = World::new();
        files.iter().for_each(|(name, text)| _ = world.write(name, save(text)));
        let answer = world.run(&["eval", "request.json"]).answer();
        assert_eq!(
            (answer.value(), answer.summary("mode"), &answer.diagnostics()[0]["span"]["line"]),
            ("a\nb", "modules", &json!(2))
        );
    }
}

#[test]
fn init_writes_a_package_that_passes_and_test_shows_and_accepts_a_change() {
    let world = World::new();
    let run = |arguments: &[&str]| {
        finish(start(
            world
                .command(&[&["-C", "my-shapes"], arguments].concat())
                .env("COSMO_EVAL_CLANG", CLANG),
            b"",
        ))
    };
    world.run(&["init", "my-shapes"]).succeeds();
    assert_has(&run(&["test"]).succeeds().stdout, "1 passed, 0 failed");
    assert_eq!(run(&["run", "my_shapes.twice", "-1.5"]).succeeds().stdout, "-1.5 + -1.5\n");
    let (provider, case) = ("my-shapes/providers/twice.cpp", "my-shapes/cases/twice.case.toml");
    let original = world.read(provider);
    world.write(provider, original.replace("$0 + $0", "$0 * $0"));
    assert_has(&world.run(&["init", "my-shapes"]).exits(2).stderr, "already exists");

    let failed = run(&["test"]).exits(1).stdout;
    assert!(
        failed.contains("-price - 1 + (price - 1)")
            && failed.contains("+(price - 1) * (price - 1)"),
        "{failed}"
    );
    let before = world.read(case);
    assert_has(&run(&["test", "--update"]).succeeds().stdout, "1 updated");
    assert_eq!(world.read(case).split("expected").next(), before.split("expected").next());
    assert_eq!(run(&["test", "twice", "--json"]).succeeds().json()[0]["outcome"], "passed");

    let accepted = world.read(case);
    let with = |operand: &str| original.replace("$0\", value", &format!("$1\", value, {operand}"));
    for broken in [
        "not C++".to_owned(),
        with("(long)new int"),
        format!("#include <ctime>\n{}", with("time(0) > 0")),
    ] {
        world.write(provider, broken);
        run(&["test", "--update"]).exits(1);
        assert_eq!(world.read(case), accepted);
    }
    std::fs::remove_file(world.path(case)).unwrap();
    let case = "my-shapes/cases/twice.json";
    world.write(case, r#"{"request": {"providerIdentity": "twise"}}"#);
    assert_has(&run(&["test", "--update"]).exits(1).stderr, "no provider named `twise`");
    world.write(provider, "auto cosmo_eval_entry(std::string_view text) { return text.size(); }");
    world.write(case, r#"{"request": {"providerIdentity": "my_shapes.twice"}, "input": "abc", "expected": {"status": "succeeded", "output": "3"}}"#);
    run(&["test"]).succeeds();
    world.write(case, world.read(case).replace("\"3\"", "\"4\""));
    assert_has(&run(&["test"]).exits(1).stdout, "+  \"output\": \"3\",");
    run(&["test", "--update"]).succeeds();
    assert_has(
        &world.read(case),
        "  \"input\": \"abc\",\n  \"expected\": {\n    \"output\": \"3\",",
    );
    world.write(case, "{\"request\": {}, \"expect\": {}}");
    assert_has(&run(&["test"]).exits(1).stderr, "twice.json: expect: unknown field");
    run(&["test", "no-such-case"]).exits(2);
}

#[test]
fn an_editors_commands_really_compile() {
    let world = World::example();
    world
        .write("compile_commands.json", r#"[{"file": "theirs.c", "command": "cc"}]"#)
        .run(&["compile-commands"])
        .succeeds();
    let entries: Vec<Value> = serde_json::from_str(&world.read("compile_commands.json")).unwrap();
    assert_eq!(entries.last().unwrap()["file"], "theirs.c");
    for name in ["crc_table.cpp", "prime/json.cpp"] {
        let entry =
            entries.iter().find(|entry| entry["file"].as_str().unwrap().ends_with(name)).unwrap();
        let arguments = Vec::from_iter(
            entry["arguments"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()),
        );
        world.tool(arguments[0], &[&arguments[1..], &["-fsyntax-only"]].concat());
    }
}

#[test]
fn run_and_facts_show_people_what_they_asked_for() {
    let world = World::example();
    assert_eq!(
        world.run(&["run", "--no-context", "-DN=6", "-e", "N * 7 // done"]).succeeds().stdout,
        "42\n"
    );
    assert_has(
        &world.run(&["run", "--no-context", "-e", "1 + nope"]).exits(1).stderr,
        "| 1 + nope\n",
    );
    let reading = ["run", "--no-context", "-H", "<fstream>", "-e", "std::ifstream(\"data\").get()"];
    assert_has(&world.write("data", "*").run(&reading).exits(1).stderr, "--read");
    assert_eq!(world.run(&[&reading[..], &["--read", "data"]].concat()).stdout, "42\n");
    assert_has(&world.run(&["run", "example.anser"]).exits(2).stderr, "`example.answer`");
    let drawn = world
        .run(&[
            "facts",
            "--context",
            "shapes",
            "shapes::Marker",
            "--target",
            "host",
            "--target",
            "i686-linux-gnu",
        ])
        .succeeds()
        .stdout;
    let lines =
        Vec::from_iter(drawn.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    assert_eq!(lines[4..6], ["1 7 /* hole */ | 1 3 /* hole */", "8 8 long id | 4 4 long id"]);
    assert_has(&world.run(&["facts", "Nope"]).exits(1).stderr, "Nope");
}

#[test]
fn a_typo_in_a_macros_input_gets_a_warning() {
    let world = World::example();
    let class = |fields: &str| {
        format!(
            r#"{{"target": {{"kind": "class", "name": "C", {fields}}}, "selectedTrait": {{"path": ["T"]}}}}"#
        )
    };
    for (input, part) in [
        (
            class(r#""feilds": []"#),
            "$.target.feilds: unknown field; the nearest known one is `fields`",
        ),
        (
            class(r#""attributes": [{"path": "skip"}]"#),
            "$.target.attributes[0].path: expected array",
        ),
        (
            r#"{"payload": {"kind": "args", "positional": [{"kind": "int", "value": 2}]}}"#
                .to_owned(),
            "positional[0].value: expected string",
        ),
        ("21".to_owned(), "expected object"),
    ] {
        assert_has(&world.run(&["run", "example.FieldCount", "--input", &input]).stderr, part);
    }
    let good = class(
        r#""fields": [{"type": "i32", "span": {"offset": 3}, "default": {"kind": "novel", "x": 1}}]"#,
    );
    assert_eq!(world.run(&["run", "example.FieldCount", "--input", &good]).succeeds().stderr, "");
}

#[test]
fn a_fault_that_clang_cannot_place_says_where_to_look() {
    let world = World::new();
    world.config("[context.default]\nheaders = ['<absent.h>']");
    let said = world.run(&["warm"]).exits(1).stderr;
    assert!(said.contains("cosmo-eval.toml:2:") && !said.contains("as text"), "{said}");
    let foreign = ["facts", "int", "--target", "wasm32"];
    assert_has(&world.run(&foreign).exits(1).stderr, "install the headers for wasm32");
    let old = ["run", "--no-context", "--std", "c++14", "-H", "<cosmo/macro.hpp>", "-e", "1"];
    assert_eq!(world.run(&old).exits(1).stderr.matches("error[").count(), 1);
    world.run(&["explain", "absent"]).exits(2);
    world.ask(&json!({"target": ["c++20"]})).fails("invalid-request", "target: invalid type");
}

#[test]
fn doctor_gives_a_remedy() {
    let world = World::new();
    let findings = world.run(&["doctor", "--json"]).succeeds().json();
    assert!(
        findings.as_array().unwrap().iter().all(|finding| finding["status"] == "ok"),
        "{findings:#}"
    );
    let broken =
        finish(start(world.command(&["doctor"]).env("COSMO_EVAL_CLANG", "/nonexistent"), b""))
            .exits(1)
            .stdout;
    assert!(
        broken.contains("FAILED toolchain")
            && broken.contains("apt-get install")
            && broken.contains("skipped sandbox"),
        "{broken}"
    );
}

#[test]
fn the_published_schemas_are_those_of_the_types() {
    for (name, schema) in World::new().run(&["schema"]).json().as_object().unwrap() {
        let published =
            std::fs::read_to_string(format!("{REPOSITORY}/docs/schemas/{name}.json")).unwrap();
        assert!(
            serde_json::from_str::<Value>(&published).unwrap() == *schema,
            "{name} is out of date: run ./dev generate"
        );
    }
}

#[test]
fn it_behaves_on_terminals_in_pipes_and_on_an_interrupt() {
    let world = World::cold();
    assert_has(&world.run(&["completions", "bash"]).succeeds().stdout, "compile-commands");
    for command in [
        "warm",
        "eval",
        "serve",
        "run",
        "facts",
        "test",
        "explain",
        "stats",
        "cache",
        "init",
        "doctor",
        "schema",
        "completions",
    ] {
        assert_has(&world.run(&[command, "--help"]).succeeds().stdout, "Example");
    }
    world.config("context.c.headers = ['<cstdio>']");
    let on_terminal = |variables: &str| {
        world.tool(
            "script",
            &[
                "-qec",
                &format!("TERM=xterm {variables} \"{BINARY}\" --cache-dir ../cache warm"),
                "/dev/null",
            ],
        )
    };
    let coloured = on_terminal("env -u NO_COLOR -u CI");
    assert!(
        coloured.contains("building the layer <cstdio>") && coloured.contains("\x1b[32m"),
        "{coloured:?}"
    );
    assert!(
        !on_terminal("NO_COLOR=1").contains("\x1b[2m")
            && !world.run(&["warm"]).stderr.contains('\x1b')
    );
    assert_eq!(world.tool("sh", &["-c", "{ \"$0\" schema | head -c 1; } 2>&1", BINARY]), "{");

    let mut command = world.command(&["eval"]);
    let mut child = start(with_default_signals(&mut command), source(SPIN).to_string().as_bytes());
    eventually("the provider runs", || descendants(child.id()).into_iter().any(has_provider));
    let all = descendants(child.id());
    signal(child.id(), rustix::process::Signal::INT);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
    eventually("its processes end", || all.iter().all(|pid| state_of(*pid).is_none()));
}
