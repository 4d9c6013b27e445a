//! What a support library does for its own ends is not the provider's doing, but its value may still
//! depend on it.

use crate::world::*;

fn with_library(world: &World, key: &str, text: &str) -> Value {
    world.config(&format!("[support.lib]\n{key}"));
    source(text).with(json!({"supportLibraryIdentities": ["lib"]}))
}

#[test]
fn linking_curl_needs_no_setting() {
    let world = World::new();
    let text = "#include <curl/curl.h>\nint cosmo_eval_entry() { return CURLOPT_URL; }";
    let answer = world.ask(&with_library(&world, "pkg-config = 'libcurl'", text));
    assert_eq!((answer.value(), answer.diagnostics()), ("10002", &[][..]));
}

#[test]
fn what_a_library_reads_as_it_starts_is_an_input() {
    for without in ["", "loader"] {
        let world = World::new();
        let settings = world.path("settings");
        world.write(
            "lib.c",
            format!(
                "#include <stdio.h>
                 #include <time.h>
                 long value;
                 long again(void) {{ return fopen({settings:?}, \"r\") != 0; }}
                 __attribute__((constructor)) static void start(void) {{
                   FILE *file = fopen({settings:?}, \"r\");
                   if (file && fscanf(file, \"%ld\", &value) != 1) value = time(0); }}"
            ),
        );
        world.tool("clang-19", &["-shared", "-fPIC", "lib.c", "-o", "liblib.so"]);
        let ask = |expression: &str| {
            let text = format!(
                "extern \"C\" long value, again(); long cosmo_eval_entry() {{ return {expression}; }}"
            );
            let request = with_library(&world, "library = 'liblib.so'", &text).to_string();
            finish(start(
                world.command(&["eval"]).env("COSMO_EVAL_WITHOUT", without),
                request.as_bytes(),
            ))
            .answer()
        };
        assert_eq!(ask("value").value(), "0");
        for value in ["1", "2"] {
            world.write("settings", value);
            assert_eq!(ask("value").value(), value);
            assert_eq!(ask("value").summary("result"), "reused");
        }
        ask("again()").fails("ambient-effect", "settings");
        world.write("settings", "the clock");
        let answer = ask("value");
        assert_eq!(answer.diagnostics(), &[] as &[Value]);
        assert_has(answer.note("not-stored").unwrap(), "a support library used time");
    }
}

#[test]
fn a_rust_library_may_hash_and_its_panic_is_told() {
    let world = World::new();
    world.write(
        "lib.rs",
        "#[no_mangle] pub extern \"C\" fn count(n: i32) -> usize {
           if n < 0 { explode() }
           (0..n).map(|it| (it, ())).collect::<std::collections::HashMap<_, _>>().len() }
         #[inline(never)] fn explode() { panic!(\"boom\") }",
    );
    world.tool("rustc", &["--edition=2021", "--crate-type=staticlib", "lib.rs"]);
    let ask = |n: i32, purity: &str| {
        let text = format!(
            "extern \"C\" long count(int); long cosmo_eval_entry() {{ return count({n}); }}"
        );
        world.ask(
            &with_library(&world, "library = 'liblib.a'", &text).with(json!({"purity": purity})),
        )
    };
    let answer = ask(3, "check");
    assert_eq!((answer.value(), answer.diagnostics()), ("3", &[][..]));
    let answer = ask(-1, "check");
    assert_has(
        &answer.fails("provider-invoke-failed", "boom")["notes"].to_string(),
        "in core::panicking::",
    );
    assert_eq!(answer.diagnostics().len(), 1, "{:#}", answer["diagnostics"]);
}
