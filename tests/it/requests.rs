//! The request and result records, entries, and the choice of toolchain.

use crate::world::*;

#[test]
fn the_three_benchmark_inputs_are_created_then_reused_by_another_process() {
    let world = World::cold();
    let standard = "int cosmo_eval_entry() { std::string s = \"cosmo\"; std::vector<int> v = {1, 2, 3}; return s.size() + v.size(); }";
    let parse = r#"nlohmann::json::parse("{\"answer\":42}")["answer"].get<int>()"#;
    for (request, value) in [
        (returning("1 + 1").with(json!({"headers": ["<iostream>"]})), "2"),
        (source(standard).with(json!({"headers": ["<iostream>", "<string>", "<vector>"]})), "8"),
        (returning(parse).with(json!({"headers": ["<iostream>", "<nlohmann/json.hpp>"]})), "42"),
    ] {
        let request = waiting(request);
        for state in ["created", "reused"] {
            let answer = world.ask_anew(&request);
            assert_eq!(answer.value(), value);
            assert_eq!(
                ["mode", "state", "provider", "result"].map(|it| answer.summary(it)),
                ["modules", state, state, state]
            );
            assert_eq!(answer.modules_built() == 0, state == "reused");
            let module = std::fs::read(answer.summary("artifactPath")).unwrap();
            let digest = format!("blake3:{}", blake3::hash(&module).to_hex());
            assert!(
                answer["artifacts"].as_array().unwrap().iter().any(|it| it["digest"] == digest)
            );
        }
    }
}

#[test]
fn the_request_that_cosmo0_serializes_is_accepted() {
    let toolchain = json!({
        "llvmVersion": "19", "clangExecutable": CLANG, "clangVersion": "Debian clang version 19.1 (x)",
        "manifestPath": "llvm.json", "cachePath": "target/llvm", "offlineMode": false,
        "targetPlatform": "linux", "targetArchitecture": "x64", "gnuToolchain": null,
    });
    let shared = json!({
        "includePaths": [], "headers": ["<string>"], "imports": ["c++/vector", "std::vector", "std", "std::string::npos"],
        "compileOptions": [], "supportLibraryIdentities": ["nlohmann-json"], "toolchainIdentity": toolchain,
    });
    let request = shared.clone().with(json!({
        "compilerId": "cosmo0", "evalIdentity": "smoke", "providerIdentity": "cosmo.eval.standard",
        "serializedInput": "1+1", "librarySearchPaths": [], "backend": "clang-pch-executable",
        "generatedEntrySource": "extern \"C\" int cosmo_eval_provider_entry() { return std::vector<int>(3).size(); }",
        "target": {"cxxStandard": "c++17", "targetTriple": "", "buildProfile": "dev"},
        "resourceLimits": {"timeoutMillis": 10000, "maxOutputBytes": 65536},
        "precompiledContextKey": shared.with(json!({"cxxStandard": "c++17", "targetTriple": "", "evalSessionProfile": "dev"})),
        "requestedFacts": ["return:i32"],
    }));
    let world = World::new();
    let answer = world.ask(&request);
    assert_eq!((answer.value(), answer.summary("mode")), ("3", "modules"));
    assert_eq!(answer["requestedCppFacts"], json!(["return:i32"]));

    let expecting =
        |key: Value| world.ask(&request.clone().with(json!({"precompiledContextKey": key})));
    expecting(json!(answer.summary("keyId"))).succeeds();
    expecting(json!("0123")).fails("context-key-mismatch", "keyId");
    expecting(json!({"headers": ["<map>"]})).fails("context-key-mismatch", "headers");
    expecting(json!({"cxxStandard": "c++20"})).fails("context-key-mismatch", "cxxStandard");
}

#[test]
fn null_and_empty_text_mean_not_given() {
    let schema = World::new().run(&["schema", "request"]).json();
    for absent in [json!(null), json!("")] {
        let fields = schema["properties"]
            .as_object()
            .unwrap()
            .keys()
            .map(|name| (name.clone(), absent.clone()));
        assert_eq!(
            World::new().ask(&Value::Object(fields.collect()).with(returning("7"))).value(),
            "7"
        );
    }
}

#[test]
fn a_bad_request_names_the_place_and_the_cause() {
    let world = World::new();
    world.write("flags.rsp", "-O1 -o out");
    for (request, part) in [
        (
            json!({"header": []}),
            "unknown field `header` at line 1 column 9; the nearest known one is `headers`",
        ),
        (json!({"target": {"standard": null}}), "target.standard: unknown field"),
        (json!({"headers": ["<a>", 3]}), "headers[1]: invalid type"),
        (json!({"headers": ["<a>\nint x;"]}), "headers[0]"),
        (json!({"headers": vec!["<a>"; 5000]}), "limit of 4096"),
        (json!({"imports": ["a b"]}), "imports[0]"),
        (json!({"resourceLimits": {"timeoutMillis": 0}}), "resourceLimits.timeoutMillis"),
        (json!({"backend": "gcc"}), "backend"),
        (json!({"purity": "maybe"}), "purity: unknown variant"),
        (json!({"context": "nope"}), "no context named `nope`"),
        (json!({"providerIdentity": "nope"}), "no provider named `nope`"),
        (
            json!({"compileOptions": ["-Wall", "-o", "x"]}),
            "compileOptions[1]: cannot use the option `-o`",
        ),
        (json!({"compileOptions": ["-fplugin=x.so"]}), "-fplugin"),
        (json!({"compileOptions": ["-Xclang", "-load"]}), "-load"),
        (json!({"compileOptions": ["-Wp,-MD,x"]}), "-Wp,-MD,x"),
        (json!({"compileOptions": ["@flags.rsp"]}), "`@flags.rsp`: `-o`"),
        (json!({"compileOptions": ["other.cpp"]}), "not an option"),
        (json!({"compileOptions": ["-I"]}), "needs a value"),
        (json!({"compileOptions": ["-fno-such-thing"]}), "-fno-such-thing"),
        (json!({"target": {"cxxStandard": "c++71"}}), "c++71"),
        (returning("1").with(json!({"entryPoints": ["f(); int g"]})), "entryPoints[0]"),
        (returning("1").with(json!({"invoke": ["other"]})), "invoke[0]"),
        (returning("1").with(json!({"readableFiles": ["absent.txt"]})), "readableFiles[0]"),
        (json!([]), "expected an object"),
    ] {
        world.ask(&request).fails("invalid-request", part);
    }
    let eval = |input: &[u8]| finish(start(&mut world.command(&["eval"]), input)).exits(1).answer();
    eval(b"{\n\"headers\": [}").fails("invalid-request", "line 2");
    eval(b"\xff").fails("invalid-request", "UTF-8");
    eval(format!("{{\"headers\": {}", "[".repeat(1 << 20)).as_bytes())
        .fails("invalid-request", "headers[0]");
    eval(&vec![b' '; 65 << 20]).fails("invalid-request", "limit of 64 MiB");
    assert_eq!(world.ask(&returning("1")).value(), "1");
}

#[test]
fn interpreters_are_unsupported() {
    for backend in ["clang-repl", "clangInterpreter", "clang-interpreter"] {
        let answer = World::new().ask(&returning("1").with(json!({"backend": backend})));
        answer.fails("unsupported-interpreter-backend", backend);
        assert_eq!(answer["status"], "unsupported");
    }
}

#[test]
fn each_kind_of_value_is_spelled_as_the_contract_says() {
    let cases = [
        ("void", "", ""),
        ("bool", "true", "true"),
        ("signed char", "-5", "-5"),
        ("long long", "-9223372036854775807 - 1", "-9223372036854775808"),
        ("unsigned long", "~0ul", "18446744073709551615"),
        ("__int128", "-((__int128)1 << 100)", "-1267650600228229401496703205376"),
        ("float", "0.1f", "0.1"),
        ("double", "1e300", "1e+300"),
        ("long double", "0.1L", "0.1"),
        ("const char *", "\"é\\n\"", "é\n"),
        ("std::string", "std::string(\"a\\0b\", 3)", "a\0b"),
    ];
    let entries = cases
        .iter()
        .enumerate()
        .map(|(at, (kind, value, _))| format!("{kind} f{at}() {{ return {value}; }}\n"));
    let text = entries.collect::<String>()
        + "namespace n { std::string echo(std::string_view in) noexcept { return std::string(in); } }";
    let names: Vec<_> =
        (0..cases.len()).map(|at| format!("f{at}")).chain(["n::echo".to_owned()]).collect();
    for options in [
        json!([]),
        json!(["-stdlib=libc++"]),
        json!(["-Weverything", "-fno-exceptions", "-fno-rtti"]),
    ] {
        let more = json!({"headers": ["<string>"], "entryPoints": names, "serializedInput": "in\u{0}put", "compileOptions": options});
        let answer = World::new().ask(&source(&text).with(more));
        let outputs = answer.succeeds()["outputs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["serializedOutput"].as_str().unwrap());
        assert_eq!(
            Vec::from_iter(outputs),
            Vec::from_iter(cases.iter().map(|it| it.2).chain(["in\0put"]))
        );
    }
    World::new().ask(&returning("(const char *)nullptr")).fails("invalid-output", "null pointer");
    World::new().ask(&returning("\"\\xff\"")).fails("invalid-output", "UTF-8");
    assert_eq!(
        World::new()
            .ask(
                &source("int cosmo_eval_entry() { return 3; }")
                    .with(json!({"target": {"cxxStandard": "c++11"}}))
            )
            .value(),
        "3"
    );
}

#[test]
fn invoke_chooses_entries_without_recompiling_and_stops_at_a_failure() {
    let world = World::cold();
    let request = source(
        "int n; int a() { return ++n; } int b() { return n += 10; } int c() { __builtin_trap(); }",
    );
    let invoke = |names: Value| {
        world.ask(&request.clone().with(json!({"entryPoints": ["a", "b", "c"], "invoke": names})))
    };
    assert_eq!(invoke(json!([])).succeeds()["serializedOutput"], json!(null));
    let answer = invoke(json!(["b", "a", "c", "a"]));
    answer.fails("provider-invoke-failed", "`c`");
    assert_eq!(
        answer["outputs"],
        json!([{"entryPoint": "b", "serializedOutput": "10"}, {"entryPoint": "a", "serializedOutput": "1"}])
    );
    assert_eq!((answer.summary("provider"), &answer["serializedOutput"]), ("reused", &json!("10")));
}

#[test]
fn clang_is_chosen_in_the_documented_order() {
    let world = World::new();
    let real = world.tool("sh", &["-c", &format!("command -v {CLANG}")]);
    let wrapper = |name: &str, number: u32| {
        world
            .script(name, &format!("PATH=/usr/bin:/bin exec {} -DWHO={number} \"$@\"", real.trim()))
    };
    let ask = |request: Value, variables: &[(&str, &str)]| {
        let mut command = world.command(&["eval"]);
        command.env("PATH", world.path("bin")).envs(variables.iter().copied());
        finish(start(&mut command, returning("WHO").with(request).to_string().as_bytes())).answer()
    };
    world.write("cosmo-eval.toml", "");
    let nothing = ask(json!({}), &[]);
    nothing.fails("missing-clang-compile-support", "apt-get install clang-19");
    assert_eq!(nothing["status"], "unsupported");

    wrapper("bin/clang++-9", 9);
    wrapper("bin/clang++-30", 30);
    assert_eq!(ask(json!({}), &[]).value(), "30");
    wrapper("bin/clang++", 1);
    assert_eq!(ask(json!({}), &[]).value(), "1");
    wrapper("llvm/bin/clang++", 2);
    let mut variables = vec![("COSMO_LLVM_PATH", "llvm")];
    assert_eq!(ask(json!({}), &variables).value(), "2");
    wrapper("tools/configured", 3);
    world.write("cosmo-eval.toml", "toolchain.clang = 'tools/configured'");
    assert_eq!(ask(json!({}), &variables).value(), "3");
    let chosen = wrapper("tools/chosen", 4);
    variables.push(("COSMO_EVAL_CLANG", &chosen));
    assert_eq!(ask(json!({}), &variables).value(), "4");
    let select = |identity: Value| ask(json!({"toolchainIdentity": identity}), &variables);
    assert_eq!(select(json!({"clangExecutable": wrapper("tools/asked", 5)})).value(), "5");

    select(json!({"clangExecutable": "/nonexistent/clang++"}))
        .fails("missing-clang-compile-support", "/nonexistent/clang++");
    select(json!({"clangExecutable": "/usr/bin/g++"}))
        .fails("missing-clang-compile-support", "not a usable Clang");
    select(json!({"gnuToolchain": "/nonexistent"}))
        .fails("missing-clang-compile-support", "/nonexistent");
    select(json!({"llvmVersion": "1"})).fails("toolchain-mismatch", "asks for 1,");
}

#[test]
fn each_ingredient_changes_the_key_and_no_label_does() {
    let world = World::new();
    let key = |more: Value| world.ask(&more).succeeds().summary("keyId").to_owned();
    let mut keys = Vec::from_iter(
        [
            json!({}),
            json!({"target": {"cxxStandard": "c++20"}}),
            json!({"target": {"targetTriple": "aarch64-linux-gnu"}}),
            json!({"target": {"buildProfile": "other"}}),
            json!({"includePaths": ["include"]}),
            json!({"headers": ["<cstddef>"]}),
            json!({"headers": ["<cstddef>"], "imports": ["std::size_t"]}),
            json!({"compileOptions": ["-DA"]}),
            json!({"supportLibraryIdentities": ["label"]}),
            json!({"primeSources": ["int x;"]}),
        ]
        .map(key),
    );
    assert_eq!(
        key(
            json!({"compilerId": "cosmoc", "evalIdentity": "x", "toolchainIdentity": {"cachePath": "y"}})
        ),
        keys[0]
    );
    keys.sort();
    keys.dedup();
    assert_eq!(keys.len(), 10);
}

#[test]
fn a_missing_or_foreign_helper_says_what_to_do() {
    let world = World::new();
    let other =
        world.script("other", "printf 'H0.0.1+old it is another version\\0' > /proc/self/fd/19");
    for (helper, part) in [
        ("/nonexistent", "helperPath"),
        ("/bin/true", "did not answer"),
        (&other, "is version 0.0.1+old"),
    ] {
        let mut options = world.options();
        options.helper_path = Some(helper.into());
        let request = returning("1").with(json!({"purity": "rerun"})).to_string();
        let result = cosmo_eval::Evaluator::new(options)
            .unwrap()
            .evaluate_json(request.as_bytes(), &Default::default());
        Answer(json!(result)).fails("helper-unavailable", part);
    }
}
