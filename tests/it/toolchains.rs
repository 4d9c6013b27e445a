//! Toolchains as people have them: launchers, other linkers and options, and Clangs yet to come.

use crate::world::*;

#[test]
fn ccaches_link_costs_nothing() {
    let world = World::cold();
    world.write("a.h", "inline int a() { return 1; }");
    let request = returning("a()").with(json!({"headers": ["a.h"]}));
    world.ask_anew(&request).succeeds();
    std::fs::create_dir(world.path("links")).unwrap();
    std::os::unix::fs::symlink("/usr/bin/ccache", world.path("links").join(CLANG)).unwrap();
    let mut eval = world.command(&["eval", "-vv"]);
    eval.env("PATH", format!("{}:/usr/bin:/bin", world.path("links").display()));
    let ran = finish(start(&mut eval, request.to_string().as_bytes()));
    assert_eq!((ran.answer().value(), ran.answer().summary("result")), ("1", "reused"));
    assert!(!ran.stderr.contains("-###"), "{}", ran.stderr);
}

#[test]
fn other_linkers_and_options_give_what_an_executable_gives() {
    let world = World::new();
    world.write(
        "waves.h",
        "#include <math.h>\ninline double in[64], out[64];
         inline long waves() {
           for (int i = 0; i < 64; ++i) in[i] = i + *(volatile double *)out;
           for (int i = 0; i < 64; ++i) out[i] = sin(in[i]);
           return out[63] * 1e6;
         }",
    );
    world.write("gold.cfg", "-fuse-ld=gold").write("lld.cfg", "-fuse-ld=lld-19");
    let request = returning("waves()").with(json!({"headers": ["waves.h"]}));
    let expected = ((63f64.sin() * 1e6) as i64).to_string();
    for (options, is_executable) in [
        (&["--config=./gold.cfg"][..], false),
        (&["--config=./lld.cfg"], false),
        (&["-gmodules"], false),
        (&["-O2", "-ffast-math", "-fveclib=libmvec"], false),
        (&["-fno-integrated-as"], true),
    ] {
        let request = request.clone().with(json!({"compileOptions": options}));
        let answer = world.ask(&request);
        assert_eq!(answer.value(), expected, "{options:?}");
        assert_eq!(answer.note("plain-executable").is_some(), is_executable, "{options:?}");
        assert_eq!(answer.note("headers-as-text"), None, "{options:?}");
        assert_eq!(world.ask(&plainly(request)).value(), expected, "{options:?}");
    }
}

/// A Clang that says it is release 99, and whose facts pass through the `sed` script `change`.
fn future_clang(world: &World, change: &str) -> Value {
    let real = world.tool("readlink", &["-f", &format!("/usr/bin/{CLANG}")]).trim().to_owned();
    let compiler = world.script(
        "compiler",
        &format!(
            r#"[ "$2" != -version ] || exec echo 'LLVM version 99.1.0'
               {real} "$@" || exit
               case " $* " in *" -emit-llvm "*)
                 for word; do [ "$before" != -o ] || output=$word; before=$word; done
                 text=$(sed '{change}' "$output") && printf '%s\n' "$text" > "$output"
               esac"#
        ),
    );
    let driver = format!("{real} \"$@\" 2>&1 | sed 's|\"{real}\"|\"{compiler}\"|' >&2");
    json!({"toolchainIdentity": {"clangExecutable": world.script("driver", &driver)}})
}

#[test]
fn a_clang_that_is_newer_than_we_know_reads_headers_as_text() {
    let world = World::cold();
    world.write("a.h", "inline int a() { return 1; }");
    let request = returning("a()").with(json!({"headers": ["a.h"]}));
    let answer = world.ask(&request.with(future_clang(&world, "")));
    assert_eq!((answer.value(), answer.modules_built()), ("1", 0));
    assert_has(answer.note("headers-as-text").unwrap(), "newer than any");
}

#[test]
fn its_facts_are_believed_only_if_it_states_known_ones_rightly() {
    let ask = |change: &str| {
        let world = World::cold();
        world.ask(
            &future_clang(&world, change).with(json!({"requestedFacts": [{"value": "6 * 7"}]})),
        )
    };
    assert_eq!(ask("").succeeds()["requestedCppFacts"][0]["value"], "42");
    ask("s/size: /bits: /").fails("fact-failed", "misreads");
}
