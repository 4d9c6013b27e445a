//! The clang-plain backend: an ordinary executable, under the usual limits.

use crate::world::*;

fn sanitized(text: &str) -> Value {
    plainly(source(text)).with(json!({"compileOptions": ["-fsanitize=address,undefined"]}))
}

#[test]
fn it_is_a_program_of_its_own() {
    let world = World::new();
    let text = "#include <dlfcn.h>\n#include <sys/auxv.h>\nint main() { return 9; }\n\
                bool cosmo_eval_entry() { Dl_info own, start; dladdr((void *)&cosmo_eval_entry, &own);\n\
                dladdr((void *)getauxval(AT_ENTRY), &start); return own.dli_fbase == start.dli_fbase; }";
    for _ in 0..2 {
        let answer = world.ask(&plainly(source(text)));
        assert_eq!(answer.value(), "true");
        assert_eq!(["state", "provider", "result"].map(|it| answer.summary(it)), ["disabled"; 3]);
        assert_has(answer.note("plain-executable").unwrap(), "clang-plain");
    }
}

#[test]
fn every_kind_of_value_is_spelled_as_the_loader_spells_it() {
    let world = World::new();
    let values = [
        "-128",
        "'a'",
        "true",
        "~0ULL",
        "-(__int128(1) << 126) * 2",
        "0.1f",
        "1e300",
        "0.1L",
        "\"text\"",
        "std::string(3, 'x')",
        "void()",
        "std::string(3 << 20, 'y')",
    ];
    let names = Vec::from_iter((0..values.len()).map(|at| format!("e{at}")));
    let entries =
        names.iter().zip(values).map(|(name, it)| format!("auto {name}() {{ return {it}; }}\n"));
    let request = source(&entries.collect::<String>())
        .with(json!({"headers": ["<string>"], "entryPoints": names}));
    let plain = world.ask(&plainly(request.clone()));
    assert_eq!(plain.succeeds()["outputs"][4]["serializedOutput"], i128::MIN.to_string());
    assert!(plain["outputs"] == world.ask(&request)["outputs"]);
}

#[test]
fn macros_facts_and_support_libraries_work() {
    let world = World::example();
    let windows = json!({"target": {"targetTriple": "x86_64-pc-windows-msvc", "runOnHost": true}});
    for (case, more) in
        [("mirror", json!({})), ("mirror", windows), ("crc-table", json!({})), ("json", json!({}))]
    {
        let case: Value =
            serde_json::from_str(&world.read(&format!("fixtures/cases/{case}.json"))).unwrap();
        let mut request = case["request"].clone().with(more);
        if let Some(input) = case.get("input") {
            request["serializedInput"] = json!(input.to_string());
        }
        let (usual, plain) = (world.ask(&request), world.ask(&plainly(request)));
        for field in ["outputs", "requestedCppFacts", "supportBindingMetadata", "diagnostics"] {
            assert_eq!(plain[field], usual[field]);
        }
        assert!(plain["serializedOutput"].is_string());
    }

    let world = World::new();
    world
        .config("[support.own]\nsources = ['own.c']\n[support.a]\nlibrary = 'liba.a'\n[support.so]\nlibrary = 'libso.so'")
        .write("own.c", "int own(void) { return sizeof('c'); }")
        .write("a.c", "int a(void) { return 20; }")
        .write("so.c", "int so(void) { return 300; }");
    world.tool("cc", &["-c", "a.c"]);
    world.tool("ar", &["rc", "liba.a", "a.o"]);
    world.tool("cc", &["-shared", "-fPIC", "-Wl,-soname,libso.so", "so.c", "-o", "libso.so"]);
    let text =
        "extern \"C\" int own(), a(), so(); int cosmo_eval_entry() { return own() + a() + so(); }";
    let answer = world
        .ask(&plainly(source(text)).with(json!({"supportLibraryIdentities": ["own", "a", "so"]})));
    assert_eq!(answer.value(), "324");
    assert!(answer["dependencies"].as_array().unwrap().contains(&json!(world.path("own.c"))));
}

#[test]
fn it_keeps_the_usual_limits() {
    let world = World::new();
    let ask = |body: &str, limits: Value| {
        let text = format!(
            "#include <string>\n#include <unistd.h>\nstd::string cosmo_eval_entry() {{ {body} }}"
        );
        world.ask(&plainly(source(&text)).with(json!({"resourceLimits": limits})))
    };
    let spin = "close(1); close(2); for (volatile int i = 0;; i = 1) {}";
    ask(spin, json!({"timeoutMillis": 200})).fails("timeout", "200 ms");
    ask("return std::string(99, 'x');", json!({"maxOutputBytes": 98})).fails("output-limit", "99");
    ask("return std::string(1 << 28, 'x');", json!({"maxMemoryBytes": 1 << 26}))
        .fails("memory-limit", "64");
    ask("_exit(0);", json!({})).fails("provider-invoke-failed", "status 0");
    ask("__builtin_trap();", json!({})).fails("provider-invoke-failed", "SIGILL");
    let printed = ask("write(1, \"out\", 3); return \"v\";", json!({}));
    assert_eq!(
        (printed.value(), &printed["capturedOutput"]["stdoutPreview"]),
        ("v", &json!("out"))
    );
}

#[test]
fn errors_are_placed_as_usual() {
    let world = World::new();
    world.write("bad.h", "int x = y;");
    for request in [
        source("int cosmo_eval_entry() {\n  return nope;\n}"),
        source("int other();"),
        source("int cosmo_eval_entry(int);"),
        returning("1").with(json!({"headers": ["bad.h"]})),
    ] {
        let plain = world.ask(&plainly(request.clone()));
        assert!(plain.error().is_some());
        assert_eq!(plain["diagnostics"], world.ask(&request)["diagnostics"]);
    }
    let undefined = plainly(source("int f(); int cosmo_eval_entry() { return f(); }"));
    world.ask(&undefined).fails("provider-link-failed", "`f()'");
}

#[test]
fn a_sanitizer_shows_a_memory_error_at_its_line() {
    let world = World::new();
    let text = "int read(int *at) {\n  return at[4];\n}\nint cosmo_eval_entry() {\n  return read(new int[4]);\n}";
    let answer = world.ask(&sanitized(text));
    let error = answer.fails("provider-invoke-failed", "AddressSanitizer: heap-buffer-overflow");
    assert_eq!((&error["span"]["file"], &error["span"]["line"]), (&json!("<provider>"), &json!(2)));
    assert_eq!(error["notes"][1]["span"]["line"], 5);
    assert_has(error["rendered"].as_str().unwrap(), "return at[4];");

    let answer =
        world.ask(&sanitized("int big = 2147483647;\nint cosmo_eval_entry() { return big + 1; }"));
    assert_eq!(
        answer.fails("provider-invoke-failed", "signed integer overflow")["span"]["line"],
        2
    );
    assert_eq!(
        world.ask(&sanitized("int cosmo_eval_entry() { return *new int(3); }")).value(),
        "3"
    );

    let greedy = sanitized("int cosmo_eval_entry() { return *new char[1 << 30](); }");
    world
        .ask(&greedy.with(json!({"resourceLimits": {"maxMemoryBytes": 1 << 26}})))
        .fails("memory-limit", "64");
    let elsewhere = returning("1").with(json!({"compileOptions": ["-fsanitize=address"]}));
    world.ask(&elsewhere).fails("invalid-request", "clang-plain");
}
