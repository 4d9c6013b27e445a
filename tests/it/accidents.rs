//! Only answers are stored: never what came of a limit, a signal or a tool that has since changed.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Signal;

use crate::world::*;

/// Asks a new process that has this much address space.
fn ask_under_limit(world: &World, kibibytes: u64, request: &Value) -> Answer {
    let mut command = Command::new("prlimit");
    command
        .arg(format!("--as={}", kibibytes << 10))
        .arg(BINARY)
        .arg("--cache-dir")
        .arg(&world.cache);
    finish(start(command.arg("eval").current_dir(&world.root), request.to_string().as_bytes()))
        .answer()
}

fn with_header(world: &World) -> Value {
    world.write("h.h", "inline int f() { return 42; }");
    waiting(returning("f()").with(json!({"headers": ["h.h"]})))
}

#[test]
fn a_clang_that_cannot_start_leaves_nothing_behind() {
    let world = World::cold();
    world.ask_anew(&returning("1")).succeeds();
    let facts = json!({"requestedFacts": [{"value": "6 * 7"}]});
    for request in [returning("6 * 7"), with_header(&world), facts] {
        assert!(ask_under_limit(&world, 200_000, &request).error().is_some());
        let answer = world.ask_anew(&request);
        assert_eq!(answer.succeeds().note("headers-as-text"), None);
    }
}

#[test]
fn a_value_that_came_from_a_limit_is_not_stored() {
    let world = World::cold();
    for expression in [
        "malloc(1 << 30) != nullptr",
        "new (std::nothrow) char[1 << 30] != nullptr",
        "mmap(0, 1 << 30, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED",
    ] {
        let request =
            returning(expression).with(json!({"headers": ["<cstdlib>", "<new>", "<sys/mman.h>"]}));
        let limited = ask_under_limit(&world, 900_000, &request);
        assert_eq!(limited.value(), "false");
        assert_has(limited.note("not-stored").unwrap(), "got none");
        assert_eq!(world.ask_anew(&request).value(), "true");
    }
}

#[test]
fn a_layer_whose_clang_was_hit_by_a_signal_is_built_next_time() {
    let world = World::cold().with_fixed_planner();
    world.write("slow.h", "constexpr long spin() { long n = 0; for (long i = 0; i < 200000; ++i) n += i; return n; }\nstatic_assert(spin());");
    let request = returning("1").with(json!({"headers": ["slow.h"]}));
    let child = world.start(&request);
    eventually("a module is being built", || {
        let builder = descendants(child.id())
            .into_iter()
            .find(|it| command_line(*it).contains("-emit-module"));
        builder.map(|pid| signal(pid, Signal::SEGV)).is_some()
    });
    let hit = finish(child).answer();
    assert_eq!((hit.value(), hit.summary("mode")), ("1", "textual"));
    assert_has(hit.note("not-stored").unwrap(), "a tool failed");
    let next = world.ask_anew(&request.with(returning("2")));
    assert_eq!((next.summary("mode"), next.modules_built()), ("modules", 1));
}

#[test]
fn another_pkg_config_is_asked_again() {
    let world = World::new();
    world.config("support.p.pkg-config = 'p'");
    let request = returning("V").with(json!({"supportLibraryIdentities": ["p"]})).to_string();
    for (folder, value) in [("one", "1"), ("two", "2"), ("two", "3")] {
        world.script(&format!("{folder}/pkg-config"), &format!("echo -DV={value}"));
        let path = format!("{}:/usr/bin:/bin", world.path(folder).display());
        let answer = finish(start(world.command(&["eval"]).env("PATH", path), request.as_bytes()));
        assert_eq!(answer.answer().value(), value);
    }
}

#[test]
fn a_renamed_cache_keeps_its_modules() {
    let mut world = World::cold();
    world.write("g.h", "inline int g() { return f(); }");
    let request =
        |text| with_header(&world).with(returning(text)).with(json!({"headers": ["h.h", "g.h"]}));
    let (first, second) = (request("g()"), request("g() + 0"));
    world.ask_anew(&first).succeeds();
    let renamed = world.cache.with_file_name("renamed");
    fs::rename(&world.cache, &renamed).unwrap();
    world.cache = renamed;
    let answer = world.ask_anew(&second);
    assert_eq!(
        (answer.value(), answer.summary("mode"), answer.modules_built()),
        ("42", "modules", 0)
    );
}

#[test]
fn a_change_of_the_linkers_options_links_again() {
    let world = World::new();
    let text = "extern \"C\" { int one() { return 1; } int two() { return 2; } int chosen(); }\n\
                int cosmo_eval_entry() { return chosen(); }";
    let request = source(text).with(json!({"compileOptions": ["--config=./link.cfg"]}));
    for (name, value) in [("one", "1"), ("two", "2")] {
        world.write("link.cfg", format!("-Wl,--defsym=chosen={name}"));
        assert_eq!(world.ask_anew(&request).value(), value);
    }
}

#[test]
fn an_archive_that_the_linker_found_is_an_input() {
    let world = World::new();
    let folder = world.root.display();
    world.write("link.cfg", format!("-L{folder} -Wl,-u,own -lown"));
    let text = "extern \"C\" int own(); int cosmo_eval_entry() { return own(); }";
    let request = source(text).with(json!({"compileOptions": ["--config=./link.cfg"]}));
    for value in ["1", "2"] {
        world.write("own.c", format!("int own(void) {{ return {value}; }}"));
        world.tool("cc", &["-c", "-fPIC", "own.c"]);
        world.tool("ar", &["rc", "libown.a", "own.o"]);
        assert_eq!(world.ask_anew(&request).value(), value);
    }
}

#[test]
fn an_include_path_below_a_forbidden_folder_is_stored_until_it_can_be_entered() {
    let world = World::cold();
    world
        .write("locked/inner/h.h", "constexpr int v = 2;")
        .write("open/h.h", "constexpr int v = 1;");
    let request = returning("v")
        .with(json!({"includePaths": ["locked/inner", "open"], "headers": ["<h.h>"]}));
    let ask = || {
        finish(start(
            without_privileges(&mut world.command(&["eval"])),
            request.to_string().as_bytes(),
        ))
        .answer()
    };
    set_mode(&world.path("locked"), 0);
    let answers = [ask(), ask()];
    set_mode(&world.path("locked"), 0o755);
    assert_eq!(
        answers.each_ref().map(|it| (it.value(), it.summary("result"))),
        [("1", "created"), ("1", "reused")]
    );
    assert_eq!(ask().value(), "2");
}

#[test]
fn a_case_folder_that_cannot_be_read_is_an_error() {
    let world = World::new();
    world
        .write("cases/a.json", r#"{"request": {}, "expected": {"status": "succeeded"}}"#)
        .write("cases/more/b.json", "");
    set_mode(&world.path("cases/more"), 0);
    let ran = finish(start(without_privileges(&mut world.command(&["test"])), b""));
    set_mode(&world.path("cases/more"), 0o755);
    assert_has(&ran.exits(2).stderr, "cases/more");
}

/// Makes a command obey file modes, even where the tests run as root.
fn without_privileges(command: &mut Command) -> &mut Command {
    const DAC_OVERRIDE: u64 = 1;
    const DAC_READ_SEARCH: u64 = 2;
    // SAFETY: this only makes system calls, which fail harmlessly for anyone but root.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_CAPBSET_DROP, DAC_OVERRIDE);
            libc::prctl(libc::PR_CAPBSET_DROP, DAC_READ_SEARCH);
            Ok(())
        })
    }
}

#[test]
fn whatever_takes_the_place_of_a_cached_file_is_cleared_away() {
    let world = World::cold();
    let request = with_header(&world);
    world.ask_anew(&request).succeeds();
    let replace_all = |ending: &str, program: &str| {
        for path in world.cached(ending) {
            let path = path.to_str().unwrap();
            world.tool("rm", &["-r", path]);
            world.tool(program, &[path]);
        }
        let answers = [world.ask_anew(&request), world.ask_anew(&request)];
        assert_eq!(answers.each_ref().map(Answer::value), ["42"; 2], "{program} {ending}");
        assert_eq!(answers[1].summary("result"), "reused", "{program} {ending}");
    };
    for ending in [".manifest", ".pcm", ".usage"] {
        replace_all(ending, "mkdir");
        replace_all(ending, "mkfifo");
    }
    replace_all("layers-v1", "touch");
}

#[test]
fn a_users_words_are_never_taken_for_the_machines() {
    let world = World::new();
    for words in
        ["File too large", "No space left on device", "LLVM ERROR: out of memory", "std::bad_alloc"]
    {
        let request = source(&format!("static_assert(false, \"x\\n{words}\");\n#error {words}"));
        world.ask(&request).fails("provider-compile-failed", words);
    }
    for body in [
        "errno = ENOMEM; abort();",
        "throw std::bad_alloc();",
        "fputs(\"std::bad_alloc\", stderr); abort();",
    ] {
        let request = source(&format!("void cosmo_eval_entry() {{ {body} }}"))
            .with(json!({"headers": ["<cerrno>", "<cstdio>", "<cstdlib>", "<new>"]}));
        world.ask(&request).fails("provider-invoke-failed", "SIGABRT");
        world.ask(&plainly(request)).fails("provider-invoke-failed", "SIGABRT");
    }
}

#[test]
fn a_file_whose_name_is_not_utf8_is_an_input_like_any_other() {
    let world = World::new();
    world.write("h.h", b"#include \"caf\xE9.h\"\n");
    let request = returning("v").with(json!({"headers": ["h.h"], "compileOptions": ["-w"]}));
    for value in ["1", "2"] {
        let path = world.root.join(std::ffi::OsStr::from_bytes(b"caf\xE9.h"));
        fs::write(path, format!("constexpr int v = {value};")).unwrap();
        assert_eq!(world.ask_anew(&request).value(), value);
        assert_eq!(world.ask_anew(&request).summary("result"), "reused");
    }
}

#[test]
fn a_file_is_one_dependency_however_it_was_reached() {
    let world = World::new();
    world
        .config("context.default.support = ['s']\nsupport.s.sources = ['s.cpp']\nprovider.p.source = 'src/p.cpp'")
        .write("lib/a.hpp", "int s();")
        .write("s.cpp", "#include \"lib/a.hpp\"\nint s() { return 1; }")
        .write("src/p.cpp", "#include \"../lib/a.hpp\"\nint cosmo_eval_entry() { return s(); }");
    let files = ["cosmo-eval.toml", "lib/a.hpp", "s.cpp", "src/p.cpp"].map(|name| world.path(name));
    assert_eq!(
        world.ask(&json!({"providerIdentity": "p"})).succeeds()["dependencies"],
        json!(files)
    );
}
