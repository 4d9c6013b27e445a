//! One cache for several checkouts, and a cache in another place.

use crate::world::*;

const CONFIG: &str =
    "[context.default]\nheaders = ['<cstdint>', '<cassert>']\ninclude-paths = ['include']";

fn checkout(cache: &World) -> World {
    let mut world = World::cold();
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
