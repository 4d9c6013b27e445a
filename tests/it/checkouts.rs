//! One cache for several checkouts, and a cache in another place.

use crate::world::*;

const CONFIG: &str =
    "[context.default]\nheaders = ['<cstdint>', '<cassert>']\ninclude-paths = ['include']";

fn checkout(cache: &World) -> World {
    let mut world = World::cold().with_fixed_planner();
    world.cache = cache.cache.clone();
    world.config(CONFIG).write("include/own.h", "inline const char *own() { return __FILE__; }");
    world
}

fn in_default(expression: &str) -> Value {
    returning(expression).with(json!({"context": "default"}))
}

#[test]
fn system_layers_serve_every_checkout_and_paths_stay_each_ones_own() {
    for clang in clangs() {
        let cache = World::cold();
        let request = in_default("own()")
            .with(json!({"headers": ["<own.h>"], "toolchainIdentity": {"clangExecutable": clang}}));
        for modules_built in [3, 1] {
            let world = checkout(&cache);
            let answer = world.ask(&request);
            let own = world.path("include/own.h");
            assert_eq!(
                (answer.value(), answer.modules_built()),
                (own.to_str().unwrap(), modules_built)
            );
            assert_eq!(answer["dependencies"], json!([world.path("cosmo-eval.toml"), own]));
        }
    }
}

const PACKAGE: &str = "
[context.default]
headers = ['<vector>', '<sum.h>']
include-paths = ['include']
prime = ['prime.cpp']
support = ['base']
[support.base]
sources = ['base.cpp']
[provider.sum]
source = 'sum.cpp'
";

fn package(cache: &World) -> World {
    let world = checkout(cache);
    world.config(PACKAGE).write("base.cpp", "int base() { return 4; }");
    world.write(
        "include/parts/first.h",
        "#pragma once\ninline int first(const std::vector<int> &v) { return v.at(0); }",
    );
    world.write("include/sum.h", "#include \"parts/first.h\"\nint base();\ninline int deref(int *p) { return *p; }\nstruct Pair { int a, b; };");
    world.write("prime.cpp", "inline int primed() { return first({1, 2}); }");
    world.write("sum.cpp", "int cosmo_eval_entry() { return first({3}) + base(); }");
    world
}

#[test]
fn after_warm_in_one_checkout_a_second_builds_only_its_own_layers_and_has_its_own_paths() {
    for clang in clangs() {
        let cache = World::cold();
        let (first, second) = (package(&cache), package(&cache));
        finish(start(first.command(&["warm"]).env("COSMO_EVAL_CLANG", &clang), b"")).succeeds();
        std::fs::remove_dir_all(&first.root).unwrap();
        let warming =
            start(second.command(&["warm", "--json"]).env("COSMO_EVAL_CLANG", &clang), b"");
        let warmed = Answer(finish(warming).succeeds().json()["contexts"]["default"].clone());
        assert_eq!(warmed.modules_built(), 2, "the project's header, and the priming");
        let ask = |request: Value| {
            let answer =
                second.ask(&request.with(json!({"toolchainIdentity": {"clangExecutable": clang}})));
            assert_eq!(answer.modules_built(), 0, "{clang}");
            assert!(!answer.to_string().contains(first.root.to_str().unwrap()), "{}", *answer);
            answer
        };
        let header = json!(second.path("include/sum.h"));

        let answer = ask(json!({"providerIdentity": "sum"}));
        assert_eq!(answer.value(), "7");
        assert!(answer["dependencies"].as_array().unwrap().contains(&header));
        let answer = ask(in_default("first({5}) + base()"));
        assert_eq!(
            (answer.value(), answer.is_primed(), answer.note("code-not-shared")),
            ("9", true, None)
        );
        let answer = ask(in_default("deref()"));
        assert_eq!(
            answer.fails("provider-compile-failed", "deref")["notes"][0]["span"]["file"],
            header
        );
        let answer = ask(in_default("deref(nullptr)"));
        assert_has(&answer.fails("provider-invoke-failed", "").to_string(), &header.to_string());
        let answer = ask(json!({"context": "default", "requestedFacts": [{"lookup": "Pair"}]}));
        assert_eq!(answer["requestedCppFacts"][0]["declarations"][0]["location"]["file"], header);

        let again =
            source("#include <parts/first.h>\nint cosmo_eval_entry() { return first({2}); }");
        assert_eq!(ask(again.with(json!({"context": "default"}))).value(), "2");
    }
}

#[test]
fn every_way_to_a_path_gives_what_an_executable_does_in_each_checkout() {
    let headers = [
        "inline const char *place() { return __FILE__; }",
        "#define place() __FILE__",
        "inline const char *place() { return __builtin_FILE(); }",
        "#include <source_location>\ntemplate <int = 0> auto place() { return std::source_location::current().file_name(); }",
        "template <class T> const char *name(T) { return __PRETTY_FUNCTION__; }\ninline const char *place() { return name([] {}); }",
        "constexpr int length = sizeof(__FILE__);\ninline int place() { return length; }",
        "inline int place() { assert(!\"never\"); return 0; }",
        "#include <cosmo/macro.hpp>\ninline const char *place() { return cosmo::quote::Source(\"1\").file; }",
        "#include <cosmo/macro.hpp>\ntemplate <int = 0> auto place() { return cosmo::quote::Source(\"1\").file; }",
        "#warning look here\ninline int place() { return 0; }",
        "template <int n = 0> int place() { static_assert(n, \"zero\"); return 0; }",
    ];
    let cache = World::cold();
    for (header, at) in headers.iter().zip(0..) {
        let mut outcomes = Vec::new();
        for name in ["a", "a longer name"] {
            let mut world = World::named(name, "unused");
            world.cache = cache.cache.clone();
            world.config(CONFIG).write(&format!("include/h{at}.h"), header);
            let more =
                json!({"headers": [format!("<h{at}.h>")], "target": {"cxxStandard": "c++20"}});
            let request = in_default("place()").with(more);
            let [ours, plain] = [request.clone(), plainly(request)].map(|request| {
                let answer = world.ask(&request);
                // An executable has no backtrace, so a failed assertion has its place only in words.
                let of_clang = answer
                    .diagnostics()
                    .iter()
                    .filter(|it| it["code"] != "cosmo.eval.provider-invoke-failed");
                let said = of_clang.map(|it| [&it["span"], &it["code"]]);
                let assertion = answer.to_string().contains(&format!(
                    "{}:1: ",
                    world.path(&format!("include/h{at}.h")).display()
                ));
                json!([answer["serializedOutput"], Vec::from_iter(said), assertion])
            });
            assert_eq!(ours, plain, "{header}");
            outcomes.push(ours);
        }
        let has_place = |outcome: &Value| outcome[2] == true;
        let is_callers = header.starts_with("#define");
        assert!(
            is_callers || outcomes[0] != outcomes[1] || outcomes.iter().all(has_place),
            "{header}: {outcomes:?}"
        );
    }
}

#[test]
fn providers_that_repeat_templates_leave_a_second_warm_nothing_to_build() {
    let cache = World::cold();
    let reports = [(); 2].map(|()| {
        let world = checkout(&cache);
        let mut config = "context.default.headers = ['<list>']\n".to_owned();
        for at in 0..3 {
            config += &format!("provider.p{at}.source = 'p{at}.cpp'\n");
            let body = format!("std::list<long> all{{{at}, 1}}; all.sort(); return all.front();");
            world.write(&format!("p{at}.cpp"), format!("long cosmo_eval_entry() {{ {body} }}"));
        }
        world.config(&config).run(&["warm", "--json"]).succeeds().json()
    });
    let results = ["contexts", "providers"].map(|kind| reports[1][kind].as_object().unwrap());
    for (name, result) in results.into_iter().flatten() {
        assert_eq!(Answer(result.clone()).modules_built(), 0, "{name}");
    }
}

#[test]
fn another_include_path_that_shadows_nothing_builds_no_module() {
    let cache = World::cold();
    let world = checkout(&cache);
    assert_eq!(world.ask(&in_default("1")).modules_built(), 2);
    world.write("more/unrelated.h", "");
    for request in [
        in_default("1").with(json!({"includePaths": ["more", "absent"]})),
        returning("1").with(json!({"headers": ["<cstdint>"]})),
    ] {
        let answer = world.ask(&request);
        assert_eq!(
            (answer.value(), answer.summary("mode"), answer.modules_built()),
            ("1", "modules", 0)
        );
    }
}

#[test]
fn a_header_that_shadows_in_one_checkout_is_seen_only_there() {
    let cache = World::cold();
    let (first, second) = (checkout(&cache), checkout(&cache));
    let request = source(
        "#ifndef SHADOWED\n#define SHADOWED 0\n#endif\nint cosmo_eval_entry() { return SHADOWED; }",
    )
    .with(json!({"context": "default"}));
    assert_eq!([first.ask(&request).value(), second.ask(&request).value()], ["0", "0"]);
    for name in ["stdint.h", "bits/types.h", "assert.h", "cassert"] {
        let (file, text) =
            (format!("include/{name}"), format!("#include_next <{name}>\n#define SHADOWED 1"));
        assert_eq!(
            second.ask(&request.clone().with(json!({"overlays": {&file: text}}))).value(),
            "1",
            "{name}"
        );
        assert_eq!(second.ask(&request).value(), "0", "{name}");
        second.write(&file, text);
        assert_eq!(
            [first.ask(&request).value(), second.ask(&request).value()],
            ["0", "1"],
            "{name}"
        );
        assert_eq!(second.ask(&plainly(request.clone())).value(), "1");
        std::fs::remove_file(second.path(&file)).unwrap();
        let _ = std::fs::remove_dir(second.path("include/bits"));
        let restored = second.ask(&request);
        assert_eq!((restored.value(), restored.modules_built()), ("0", 0), "{name}");
    }
}

#[test]
fn a_cache_that_is_restored_elsewhere_builds_nothing_and_names_its_own_files() {
    for clang in clangs() {
        let mut world = World::cold();
        let on =
            |request: Value| request.with(json!({"toolchainIdentity": {"clangExecutable": clang}}));
        let good = on(macro_with(r#"return quote::expr("7");"#));
        let bad = on(macro_with("return expr::string();"));
        let lookup = on(
            json!({"headers": ["<cosmo/macro.hpp>"], "requestedFacts": [{"lookup": "cosmo::self"}]}),
        );
        for request in [&good, &bad, &lookup] {
            world.ask_anew(request);
        }
        let restored = world.cache.with_file_name("restored elsewhere");
        world.tool("cp", &["-r", world.cache.to_str().unwrap(), restored.to_str().unwrap()]);
        std::fs::remove_dir_all(std::mem::replace(&mut world.cache, restored)).unwrap();

        let answer = world.ask_anew(&good);
        assert_eq!(
            (answer.modules_built(), answer.summary("provider"), answer.summary("result")),
            (0, "reused", "reused")
        );
        let answer = world.ask_anew(&on(macro_with(r#"return quote::expr("8");"#)));
        assert_eq!(
            (answer.literal().as_str(), answer.modules_built(), answer.note("headers-as-text")),
            ("8", 0, None)
        );
        let of_error =
            world.ask_anew(&bad).fails("provider-compile-failed", "")["notes"][0]["span"].clone();
        let of_fact =
            world.ask_anew(&lookup)["requestedCppFacts"][0]["declarations"][0]["location"].clone();
        for span in [of_error, of_fact] {
            let file = std::path::Path::new(span["file"].as_str().unwrap());
            assert!(file.starts_with(&world.cache) && file.is_file(), "{span}");
        }
    }
}

#[test]
fn a_running_evaluator_outlives_its_cache() {
    let world = World::cold();
    let later_include = |number: u32| {
        source(&format!(
            "int n = {number};\n#include <cosmo/macro.hpp>\nint cosmo_eval_entry() {{ return n; }}"
        ))
    };
    assert_eq!(world.ask(&later_include(1)).value(), "1");
    std::fs::remove_dir_all(&world.cache).unwrap();
    assert_eq!(world.ask(&later_include(2)).value(), "2");
}
