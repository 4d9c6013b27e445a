//! Clang's errors and warnings, placed in the author's text.

use crate::world::*;

fn place(diagnostic: &Value) -> String {
    let span = &diagnostic["span"];
    format!(
        "{}:{}:{}",
        span["file"].as_str().unwrap_or("nowhere").rsplit('/').next().unwrap(),
        span["line"],
        span["column"]
    )
}

#[test]
fn errors_point_into_the_authors_text_and_return_on_a_hit() {
    let world = World::cold();
    world.write("broken.h", "\nint x = y;").write("f.h", "int f(int, int);");
    for (text, code, part, expected) in [
        (
            "#include <cstddef>\nint cosmo_eval_entry() {\n  /* é */ return nope;\n}",
            "provider-compile-failed",
            "'nope'",
            "<provider>:3:19",
        ),
        (
            "#line 40 \"main.cos\"\nint cosmo_eval_entry() { return nope; }",
            "provider-compile-failed",
            "'nope'",
            "main.cos:40:33",
        ),
        (
            "int cosmo_eval_entry() { return 1;",
            "provider-compile-failed",
            "expected '}'",
            "<provider>:1:35",
        ),
        (
            "int cosmo_eval_entry() { return 1; } static",
            "provider-compile-failed",
            "expected",
            "<provider>:1:44",
        ),
        (
            "\n#include <absent.h>\n",
            "provider-compile-failed",
            "'absent.h' file not found",
            "<provider>:2:10",
        ),
        ("#include \"broken.h\"\n", "provider-compile-failed", "'y'", "broken.h:2:9"),
        (
            "#include \"f.h\"\nint cosmo_eval_entry() { return f(1); }",
            "provider-compile-failed",
            "requires 2 arguments",
            "<provider>:2:33",
        ),
        (
            "#include <algorithm>\nstruct S {} s[2];\nvoid cosmo_eval_entry() { std::sort(s, s + 2); }",
            "provider-compile-failed",
            "invalid operands",
            "<provider>:3:32",
        ),
        (
            "\n int cosmo_eval_entry(int) { return 1; }",
            "provider-compile-failed",
            "R f(std::string_view)",
            "<provider>:2:6",
        ),
        (
            "struct S {};\nS cosmo_eval_entry() { return {}; }",
            "provider-compile-failed",
            "signature",
            "<provider>:2:3",
        ),
        (
            "int other() { return 1; }",
            "missing-entry-point",
            "`cosmo_eval_entry`",
            "nowhere:null:null",
        ),
        (
            "int cosmo_eval_entry();",
            "missing-entry-point",
            "`cosmo_eval_entry`",
            "nowhere:null:null",
        ),
    ] {
        let (first, second) = (world.ask(&source(text)), world.ask_anew(&source(text)));
        assert_eq!(place(first.fails(code, part)), expected, "{text}");
        assert_eq!(
            (&first["diagnostics"], second.summary("provider")),
            (&second["diagnostics"], "reused")
        );
        let all = first["diagnostics"].to_string();
        assert!(
            !all.contains("cosmo-eval") && !all.contains("__cosmo") && !all.contains("/proc/"),
            "{all}"
        );
    }
}

#[test]
fn a_broken_context_is_blamed_on_its_header_with_either_backend() {
    let world = World::new();
    world.write("broken.h", "#include \"inner.h\"").write("inner.h", "\n  int x = y;");
    for request in
        [json!({}), returning("1"), returning("1").with(json!({"backend": "clang-textual"}))]
    {
        let ask = |header: &str| {
            world.ask(&request.clone().with(json!({"headers": ["<cstddef>", header]})))
        };
        let broken = ask("broken.h");
        let error = broken.fails("context-compile-failed", "'y'");
        assert_eq!(
            (place(error), place(&error["notes"][0])),
            ("inner.h:2:11".to_owned(), "broken.h:1:1".to_owned())
        );
        assert_eq!(
            ask("<absent>").fails("context-compile-failed", "'absent' file not found")["span"],
            json!(null)
        );
    }
    world
        .ask(&json!({"headers": ["<cstddef>"], "imports": ["std::nope"]}))
        .fails("context-compile-failed", "`std::nope`");
}

#[test]
fn warnings_are_those_of_plain_clang_and_return_on_a_hit() {
    let world = World::new();
    world
        .write("a.h", "inline int f() { int unused; return 1; }")
        .write("b.h", "static int never() { return 1; }");
    let request = source(
        "static int idle;\nint cosmo_eval_entry() { return f() == 1.5f + 1 + sizeof(int); }\nint g() {}",
    );
    for (headers, expected) in [(json!(["a.h"]), 3), (json!(["a.h", "b.h"]), 4)] {
        let request =
            request.clone().with(json!({"headers": headers, "compileOptions": ["-Wall"]}));
        let reference = world.ask(&plainly(request.clone()));
        assert_eq!(
            reference.succeeds().diagnostics().len(),
            expected,
            "{:#}",
            reference["diagnostics"]
        );
        assert_eq!(reference.diagnostics()[0]["code"], "cosmo.eval.clang-warning");
        for answer in [world.ask(&request), world.ask_anew(&request)] {
            assert_eq!(
                (&answer["diagnostics"], answer.summary("mode")),
                (&reference["diagnostics"], "modules")
            );
        }
    }
}

#[test]
fn a_diagnostic_has_its_range_and_is_rendered_with_its_line() {
    let answer = World::new().ask(&source("int cosmo_eval_entry() {\r\n  return \"text\";\r\n}"));
    let error = answer.fails("provider-compile-failed", "cannot initialize");
    assert_eq!(
        error["span"],
        json!({"file": "<provider>", "line": 2, "column": 10, "endLine": 2, "endColumn": 16})
    );
    assert_has(error["rendered"].as_str().unwrap(), "2 |   return \"text\";\n  |          ^^^^^^");
}

#[test]
fn an_undefined_function_is_named_even_when_only_a_header_calls_it() {
    let world = World::new();
    world.write("a.h", "namespace n { int absent(char); }\ninline int calls() { return n::absent('a'); }\ninline int fine() { return 4; }");
    let ask = |expression| {
        world.ask(
            &returning(expression)
                .with(json!({"headers": ["a.h"], "supportLibraryIdentities": ["typo"]})),
        )
    };
    ask("n::absent('b')").fails("provider-link-failed", "n::absent(char)");
    ask("false ? 1 : calls()").fails("provider-link-failed", "`typo` is neither");
    assert_eq!(ask("fine()").value(), "4");
}

#[test]
fn a_local_error_is_not_compiled_again_and_is_what_plain_clang_says() {
    let world = World::new();
    let header = "#include <vector>\nstruct Base { int size() const; };\nstruct Box : Base { const int fixed = 1; };\n\
                  namespace inner { struct Other { static int length(); }; struct Unloaded { int measure(); }; }";
    world.write("box.h", header);
    let prime =
        "struct Hidden { int sise; }; inline int lenght() { return std::vector<int>(2).size(); }";
    for clang in clangs() {
        for (body, is_compiled_once) in [
            ("return std::vector<int>().capacityy();", true),
            ("return std::vector<int>().nothing_like_it();", true),
            ("Box *box = nullptr; return box.size();", true),
            ("Box box; box.fixed = 2; return 1", true),
            ("int *p = 2.0; static_assert(sizeof(Box) == 0, \"why\"); return 1;", true),
            (
                "extern inner::Unloaded &unloaded; return unloaded.meassure();",
                clang != "clang++-14",
            ),
            ("extern Box &box; return box.sise();", clang != "clang++-14"),
            ("struct Box : inner::Unloaded {}; extern Box &box; return box.meassure();", false),
            ("return lenght();", false),
            ("return Box::length();", false),
            ("return std::vector<int>(1, 2, 3, 4).size();", false),
        ] {
            let request = source(&format!("int cosmo_eval_entry() {{ {body} }}")).with(json!({
                "headers": ["box.h"], "primeSources": [prime], "toolchainIdentity": {"clangExecutable": clang},
            }));
            let ours = world.ask(&request);
            ours.fails("provider-compile-failed", "");
            assert_eq!(
                ours["diagnostics"],
                world.ask(&plainly(request))["diagnostics"],
                "{clang}: {body}"
            );
            assert_eq!(ours.note("headers-as-text").is_none(), is_compiled_once, "{clang}: {body}");
        }
    }
}
