//! Support libraries: from sources, prebuilt, and from pkg-config.

use crate::world::*;

fn using(names: &[&str], text: &str) -> Value {
    source(text).with(json!({"supportLibraryIdentities": names, "librarySearchPaths": ["lib"]}))
}

#[test]
fn sources_are_built_once_shared_and_rebuilt_on_an_edit() {
    let world = World::cold();
    world.config("support.s.sources = ['s.cpp', 'c.c']").write("v.h", "#define V 1");
    world.write("s.cpp", "#include \"v.h\"\nextern \"C\" int c(void);\nint calls = c();\nint s() { return V + calls++; }");
    world.write("c.c", "int c(void) { int class = 10; return class; }");
    let ask = |expression: &str| {
        world.ask(&using(
            &["s"],
            &format!("int s(); int cosmo_eval_entry() {{ return {expression}; }}"),
        ))
    };
    let (first, second) = (ask("s()"), ask("s() * 2"));
    assert_eq!(
        (first.value(), second.value(), &first["supportBindingMetadata"]),
        ("11", "22", &json!(["s"]))
    );
    assert_eq!(
        (first.artifacts("support-library"), world.cached("/0.o").len()),
        (second.artifacts("support-library"), 1)
    );
    assert_has(&first["dependencies"].to_string(), "v.h");

    world.write("v.h", "#define V 2");
    assert_eq!(ask("s()").value(), "12");
    world.write("c.c", "int absent(void); int c(void) { return absent(); }");
    ask("s()").fails("provider-link-failed", "`absent`");
    world.write("c.c", "\nint c(void) { return nope; }");
    assert_eq!(ask("s()").fails("context-compile-failed", "'nope'")["span"]["line"], 2);
}

#[test]
fn prebuilt_libraries_are_found_and_keyed_by_content() {
    let world = World::new();
    let request =
        |name| using(&[name], "extern \"C\" int v(); int cosmo_eval_entry() { return v(); }");
    for value in ["1", "2"] {
        world
            .write("lib/v.c", format!("int n = {value}; int v(void) {{ return n; }}"))
            .write("lib/outer.c", "int v(void); int w(void) { return v(); }");
        world.tool("cc", &["-c", "lib/v.c", "-o", "v.o"]);
        world.tool("ar", &["rcs", "lib/libcosmo_my_sys.a", "v.o"]);
        world.tool("cc", &["-shared", "-fPIC", "lib/v.c", "-o", "lib/libinner.so"]);
        if value == "1" {
            world.tool(
                "cc",
                &[
                    "-shared",
                    "-fPIC",
                    "lib/outer.c",
                    "-Llib",
                    "-linner",
                    "-Wl,-rpath,$ORIGIN",
                    "-o",
                    "lib/libouter.so",
                ],
            );
        }
        let indirect =
            using(&["outer"], "extern \"C\" int w(); int cosmo_eval_entry() { return w(); }");
        for request in [request("my-sys"), request("inner"), indirect] {
            assert_eq!(
                (world.ask(&request).value(), world.ask_anew(&request).value()),
                (value, value)
            );
        }
    }
    world.write("lib/libtext.so", "not a library");
    world.ask(&request("text")).fails("context-compile-failed", "not a static or shared library");
}

#[test]
fn a_library_that_shadows_a_dependency_is_seen() {
    let world = World::new();
    let inner = |folder: &str, value: &str| {
        world.write(&format!("{folder}/v.c"), format!("int v(void) {{ return {value}; }}"));
        world.tool(
            "cc",
            &["-shared", "-fPIC", &format!("{folder}/v.c"), "-o", &format!("{folder}/libinner.so")],
        );
    };
    inner("lib/late", "1");
    world.write("w.c", "int v(void); int w(void) { return v(); }");
    let search = "-Wl,-rpath,$ORIGIN/early:$ORIGIN/late";
    world.tool(
        "cc",
        &["-shared", "-fPIC", "w.c", "-Llib/late", "-linner", search, "-o", "lib/libouter.so"],
    );
    let request = using(&["outer"], "extern \"C\" int w(); int cosmo_eval_entry() { return w(); }");
    assert_eq!(world.ask(&request).value(), "1");
    assert_eq!(world.ask(&request).summary("result"), "reused");
    inner("lib/early", "2");
    assert_eq!((world.ask(&request).value(), world.ask_anew(&request).value()), ("2", "2"));
}

#[test]
fn debians_zlib_and_sqlite_work_shared_and_static() {
    let text = r#"#include <sqlite3.h>
        #include <zlib.h>
        long cosmo_eval_entry() {
          sqlite3 *db; sqlite3_stmt *query;
          sqlite3_open(":memory:", &db);
          sqlite3_prepare_v2(db, "select 6 * 7", -1, &query, nullptr);
          sqlite3_step(query);
          return crc32(0, (const Bytef *)"123456789", 9) + sqlite3_column_int(query, 0);
        }"#;
    let folder = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let archives = format!(
        "support.z.library = '{folder}/libz.a'\nsupport.db.library = '{folder}/libsqlite3.a'"
    );
    for config in ["support.z.pkg-config = 'zlib'\nsupport.db.pkg-config = 'sqlite3'", &archives] {
        let answer = World::new().config(config).ask(&using(&["z", "db"], text));
        assert_eq!(
            (answer.value(), &answer["supportBindingMetadata"]),
            (&*(0xCBF4_3926u64 + 42).to_string(), &json!(["z", "db"]))
        );
    }
    World::new()
        .config("support.x.pkg-config = 'no-such-package'")
        .ask(&using(&["x"], text))
        .fails("context-compile-failed", "no-such-package");
}

#[test]
fn a_packages_own_pkg_config_file_gives_flags_and_is_watched() {
    let world = World::new();
    world.config("support.p.pkg-config = 'mine'");
    for value in ["1", "2"] {
        world.write(
            "pc/mine.pc",
            format!("Name: mine\nDescription: x\nVersion: 1\nCflags: -DV={value}\nLibs: -lm\n"),
        );
        let request = using(&["p"], "int cosmo_eval_entry() { return V; }").to_string();
        assert_eq!(
            finish(start(
                world.command(&["eval"]).env("PKG_CONFIG_PATH", "pc"),
                request.as_bytes()
            ))
            .answer()
            .value(),
            value
        );
    }
}

#[test]
fn a_rust_static_library_works() {
    let world = World::new();
    world.write("lib/r.rs", r#"#[no_mangle] pub extern "C" fn digits(n: u64) -> usize { format!("{n}").chars().collect::<Vec<_>>().len() }"#);
    world.tool(
        "rustc",
        &["--crate-type=staticlib", "-O", "lib/r.rs", "-o", "lib/libcosmo_rust_sys.a"],
    );
    let answer = world.ask(&using(&["rust-sys"], "extern \"C\" unsigned long digits(unsigned long); auto cosmo_eval_entry() { return digits(12345); }"));
    assert_eq!(
        (answer.value(), answer.summary("result"), &answer["supportBindingMetadata"]),
        ("5", "created", &json!(["rust-sys"]))
    );
}

#[test]
fn ncurses_whose_library_is_a_linker_script_works() {
    let text = "#include <curses.h>\nauto cosmo_eval_entry() { return curses_version(); }";
    let world = World::new();
    let answer = world.config("support.n.pkg-config = 'ncursesw'").ask(&using(&["n"], text));
    assert_has(answer.value(), "ncurses 6");
}

#[test]
fn what_a_script_a_thin_archive_or_a_flag_points_to_is_tracked() {
    for (libs, cflags) in [
        ("-lscript", "-DW=0"),
        ("-lthin", "-DW=0"),
        ("-l:libplain.a", "-DW=0"),
        ("-lplain", "-include ${pcfiledir}/../w.h"),
    ] {
        let world = World::new();
        world.config("support.p.pkg-config = 'mine'");
        world.write("lib/libscript.so", "/* GNU ld script */\nGROUP ( AS_NEEDED(-lm) libplain.a )");
        let flags = format!("Cflags: {cflags}\nLibs: -L${{pcfiledir}}/../lib {libs}\n");
        world.write("pc/mine.pc", format!("Name: mine\nDescription: x\nVersion: 1\n{flags}"));
        let mut server = Server::start(world.command(&["serve"]).env("PKG_CONFIG_PATH", "pc"));
        let request =
            using(&["p"], "extern \"C\" int v(); int cosmo_eval_entry() { return v() + W; }");
        for value in [1, 2] {
            world.write("v.c", format!("int v(void) {{ return {value}; }}"));
            world.write("w.h", format!("#define W {value}0"));
            world.tool("cc", &["-c", "-fPIC", "v.c", "-o", "lib/v.o"]);
            world.tool("ar", &["rcs", "lib/libplain.a", "lib/v.o"]);
            if value == 1 {
                world.tool("ar", &["rcsT", "lib/libthin.a", "lib/v.o"]);
            }
            let expected = if cflags.contains("w.h") { value * 11 } else { value };
            assert_eq!(server.ask(&request).value(), expected.to_string(), "{libs} {cflags}");
            assert_eq!(server.ask(&request).summary("result"), "reused", "{libs} {cflags}");
        }
    }
}
