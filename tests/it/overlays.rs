//! Unsaved texts. What a request should give with them is what it gives once they are saved.

use crate::world::*;

fn package() -> World {
    let world = World::new();
    world.config("[context.default]\nheaders = ['top.h']\ninclude-paths = ['first', 'second']\nsupport = ['s']\n\
                  [support.s]\nsources = ['s.cpp']\n[provider.p]\nsource = 'p.cpp'");
    world.write(
        "top.h",
        "#include <deep.h>\n#include \"alias/linked.h\"\nint native();\nstruct S { int a; };",
    );
    world.write("first/other.h", "").write("second/deep.h", "constexpr int deep = 1;");
    world
        .write("real/linked.h", "constexpr int linked = 10;")
        .write("s.cpp", "int native() { return 100; }");
    std::os::unix::fs::symlink("real", world.path("alias")).unwrap();
    world.write("p.cpp", "int cosmo_eval_entry() { return deep + linked + native(); }");
    world
}

fn tree(world: &World) -> Vec<(std::path::PathBuf, Option<Vec<u8>>)> {
    let paths = walkdir::WalkDir::new(&world.root).sort_by_file_name().into_iter().flatten();
    paths.map(|it| (it.path().to_owned(), std::fs::read(it.path()).ok())).collect()
}

#[test]
fn every_step_sees_the_unsaved_text_and_the_saved_builds_stay() {
    let world = package();
    let before = tree(&world);
    let mut settings = vec![json!({"backend": "clang-plain"}), json!({"backend": "clang-textual"})];
    settings.extend(
        clangs().into_iter().map(|it| json!({"toolchainIdentity": {"clangExecutable": it}})),
    );
    for setting in settings {
        let request = json!({"providerIdentity": "p"}).with(setting.clone());
        assert_eq!(world.ask(&request).value(), "111");
        for (file, text, expected) in [
            ("second/deep.h", "constexpr int deep = 2;", "112"),
            ("first/deep.h", "\u{feff}constexpr int deep = 3;\r\n", "113"),
            ("real/linked.h", "constexpr int linked = 20;", "121"),
            ("s.cpp", "int native() { return 200; }", "211"),
            ("p.cpp", "int cosmo_eval_entry() { return -deep; }", "-1"),
        ] {
            let answer = world.ask(&request.clone().with(json!({"overlays": {file: text}})));
            assert_eq!(answer.value(), expected, "{file} {setting}");
        }
        let saved = world.ask_anew(&request);
        assert_eq!((saved.value(), saved.modules_built()), ("111", 0));
    }
    assert_eq!(tree(&world), before);
}

#[test]
fn an_error_has_the_files_real_name_and_its_unsaved_line() {
    let world = package();
    for (file, code) in
        [("second/deep.h", "context-compile-failed"), ("p.cpp", "provider-compile-failed")]
    {
        let answer = world.ask(
            &json!({"providerIdentity": "p", "overlays": {file: "\n\nint typing = half_typed;"}}),
        );
        let error = answer.fails(code, "half_typed");
        assert_eq!(
            (&error["span"]["file"], &error["span"]["line"]),
            (&json!(world.path(file)), &json!(3))
        );
        assert_has(error["rendered"].as_str().unwrap(), "int typing = half_typed;");
    }
    let answer = world.ask(&json!({"overlays": {"cosmo-eval.toml": "[limit]"}}));
    assert_has(answer.fails("invalid-config", "`limits`")["rendered"].as_str().unwrap(), "[limit]");
    world.ask(&json!({"overlays": {"first": ""}})).fails("invalid-request", "overlays[\"first\"]");
}

#[test]
fn facts_and_a_package_that_was_never_saved() {
    let world = package();
    let facts = json!([{"type": "S"}, {"lookup": "S::b"}]);
    let overlays = json!({"top.h": "struct S { int a;\n/// New.\nlong b; };"});
    let answer =
        world.ask(&json!({"context": "default", "requestedFacts": facts, "overlays": overlays}));
    let facts = &answer.succeeds()["requestedCppFacts"];
    assert_eq!(
        (&facts[0]["size"], &facts[1]["declarations"][0]["doc"]),
        (&json!(16), &json!("New."))
    );
    assert_eq!(facts[1]["declarations"][0]["location"]["file"], json!(world.path("top.h")));

    let config = world.read("cosmo-eval.toml")
        + "[provider.new]\nsource = 'new/n.cpp'\nreadable-files = ['new/text']";
    let source = "#include <stdio.h>\n#include \"n.h\"\nint cosmo_eval_entry() { return getc(fopen(NAME, \"r\")); }";
    let overlays = json!({"cosmo-eval.toml": config, "new/n.cpp": source, "new/n.h": "#define NAME \"new/text\"", "new/text": "A"});
    assert_eq!(world.ask(&json!({"providerIdentity": "new", "overlays": overlays})).value(), "65");
}

#[test]
fn keystrokes_never_push_out_the_saved_version() {
    let world = World::cold();
    world.config("[cache]\nmax-size = '2 MiB'").write("a.h", "constexpr int a = 0;");
    let request = returning("a").with(json!({"headers": ["a.h"]}));
    assert_eq!(world.ask(&request).value(), "0");
    let keystrokes = 80;
    for key in 1..=keystrokes {
        let overlays = json!({"a.h": format!("constexpr int a = {key};")});
        assert_eq!(
            world.ask(&request.clone().with(json!({"overlays": overlays}))).value(),
            key.to_string()
        );
    }
    world.run(&["cache", "prune", "--max-size", "600 KiB"]).succeeds();
    assert!(world.cached("/provider").len() < keystrokes / 2);
    let saved = world.ask_anew(&request);
    assert_eq!(
        (saved.modules_built(), saved.summary("provider"), saved.summary("result")),
        (0, "reused", "reused")
    );
}
