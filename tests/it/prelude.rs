//! A request's own declarations, as a REPL gives them.

use crate::world::*;

fn after(prelude: &[&str], expression: &str) -> Value {
    returning(expression).with(json!({"prelude": prelude}))
}

#[test]
fn it_gives_what_an_ordinary_executable_does() {
    let world = World::new();
    world.write("beside.h", "#define BESIDE 1000");
    let prelude = [
        "#include <string>",
        "#include \"beside.h\"\nstatic int count = 1; int next() { return count++; } // no line break",
        "\u{feff}int first = next();\r\n#define TWICE(x) (2 * (x))",
        "template <class T> int kind(T) { return 0; } namespace { int second = next(); }",
        "template <> int kind(char) { return 100; }\n#pragma pack(push, 1)",
        "struct Packed { char a; int b; };\n#pragma pack(pop)",
    ];
    let expression = "std::to_string(BESIDE + kind('a') + 10 * first + TWICE(second) + next()) + char('0' + sizeof(Packed))";
    for clang in clangs() {
        let request = after(&prelude, expression)
            .with(json!({"toolchainIdentity": {"clangExecutable": clang}}));
        assert_eq!(
            [world.ask(&request).value(), world.ask(&plainly(request)).value()],
            ["11175"; 2]
        );
    }
}

#[test]
fn facts_and_errors_name_the_text() {
    let world = World::new();
    let prelude = ["struct P { char c; };", "\n/// Doubles.\nlong twice(long);\n#define LIMIT 9"];
    let facts = json!([{"type": "P"}, {"lookup": "twice"}, {"lookup": "LIMIT"}, {"members": "::", "prefix": "tw"}]);
    let answer = world.ask(&json!({"prelude": prelude, "requestedFacts": facts}));
    let facts = &answer.succeeds()["requestedCppFacts"];
    let twice = &facts[1]["declarations"][0];
    assert_eq!(
        (&twice["location"]["file"], &twice["location"]["line"]),
        (&json!("<prelude 1>"), &json!(3))
    );
    assert_eq!((&facts[0]["size"], &twice["doc"]), (&json!(1), &json!("Doubles.")));
    assert_eq!(
        (&facts[2]["declarations"][0]["value"], &facts[3]["declarations"][0]),
        (&json!("9"), twice)
    );

    let answer = world.ask(&after(&["int a;", "int b;", "\nlong a;"], "b"));
    let error = answer.fails("context-compile-failed", "redefinition");
    assert_eq!(
        (&error["span"]["file"], &error["span"]["line"]),
        (&json!("<prelude 2>"), &json!(2))
    );
    assert_has(error["rendered"].as_str().unwrap(), "long a;");
    assert_eq!(error["notes"][0]["span"]["file"], "<prelude 0>");
    let answer = world.ask(&after(&["int f(int);"], "f()"));
    assert_eq!(
        answer.fails("provider-compile-failed", "no matching")["notes"][0]["span"]["file"],
        "<prelude 0>"
    );
}

#[test]
fn a_new_text_builds_one_layer_and_the_chain_stays_short() {
    for world in [World::cold(), World::cold()] {
        let mut prelude = vec!["int f0() { return 0; }".to_owned()];
        world.settle(&json!({"prelude": prelude})).succeeds();
        for line in 1..22 {
            prelude.push(format!("int f{line}() {{ return f{}() + 1; }}", line - 1));
            assert_eq!(world.settle(&json!({"prelude": prelude})).succeeds().modules_built(), 1);
            let answer =
                world.ask(&returning(&format!("f{line}()")).with(json!({"prelude": prelude})));
            assert_eq!(
                (answer.value(), answer.note("headers-as-text")),
                (&*line.to_string(), None)
            );
            assert!(answer.artifacts("module").len() <= 7);
        }
    }
}
