//! The example binding generator, judged by the libraries themselves and by a C compiler.

use std::collections::HashSet;

use crate::facts::each;
use crate::world::*;

fn generate(world: &World, header: &str, prefix: &str, library: &str) -> Value {
    let arguments = [header, prefix, library].map(|text| json!({"kind": "string", "value": text}));
    let input = json!({"payload": {"kind": "args", "positional": arguments}});
    let text = world.read("fixtures/providers/bindings.cpp");
    world
        .ask(
            &source(&text).with(json!({"headers": [header], "serializedInput": input.to_string()})),
        )
        .succeeds()
        .record()
}

fn of_kind<'a>(record: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    each(&record["generatedDeclarations"]).filter(move |it| it["kind"] == kind)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// A C declaration of `name` with the size and alignment that a Cosmo type has.
fn in_c(its_type: &Value, name: &str) -> String {
    let head = text(&its_type.get("base").unwrap_or(its_type)["path"][0]);
    match (head, head.split_at(1)) {
        ("Ptr", _) => format!("void *{name}"),
        ("Array", _) => in_c(
            &its_type["args"][0],
            &format!("{name}[{}]", text(&its_type["args"][1]["path"][0])),
        ),
        ("f32", _) => format!("float {name}"),
        ("f64", _) => format!("double {name}"),
        (_, ("i" | "u", bits @ ("8" | "16" | "32" | "64"))) => format!("__INT{bits}_TYPE__ {name}"),
        _ => format!("struct cosmo_{head} {name}"),
    }
}

/// GCC checks a struct made of each class's fields against the header's own, and each constant.
fn check_against_c(world: &World, header: &str, record: &Value) {
    let mut c = format!("#include {header}\n#include <stddef.h>\n");
    for class in of_kind(record, "class").filter(|it| it["fields"] != json!([])) {
        let name = text(&class["name"]);
        let fields = each(&class["fields"]).map(|it| in_c(&it["type"], text(&it["name"])) + ";");
        c += &format!("struct cosmo_{name} {{ {} }};\n", String::from_iter(fields));
        let size = text(&class["attributes"][0]["args"][0]["value"]["value"]);
        c += &format!(
            "_Static_assert(sizeof(struct cosmo_{name}) == {size} && sizeof(struct {name}) == {size}, \"\");\n"
        );
        for field in each(&class["fields"]).map(|it| text(&it["name"])) {
            c += &format!(
                "_Static_assert(offsetof(struct cosmo_{name}, {field}) == offsetof(struct {name}, {field}), \"\");\n"
            );
        }
    }
    for constant in of_kind(record, "value").filter(|it| it["init"]["kind"] == "int") {
        c += &format!(
            "_Static_assert({} == {}, \"\");\n",
            text(&constant["name"]),
            text(&constant["init"]["value"])
        );
    }
    world.write("check.c", c).tool("gcc", &["-fsyntax-only", "check.c"]);
}

/// The functions that the library does not export.
fn missing_from(world: &World, library: &str, record: &Value) -> Vec<String> {
    let path = world.tool("gcc", &[&format!("-print-file-name=lib{library}.so")]);
    let listing = world.tool("nm", &["-D", "--defined-only", "-j", path.trim()]);
    let exported: HashSet<_> = listing.lines().filter_map(|line| line.split('@').next()).collect();
    let symbols = of_kind(record, "function")
        .map(|it| text(&it["attributes"][0]["args"][1]["value"]["value"]));
    symbols.filter(|symbol| !exported.contains(symbol)).map(str::to_owned).collect()
}

fn named<'a>(record: &'a Value, name: &str) -> &'a Value {
    each(&record["generatedDeclarations"]).find(|it| it["name"] == name).expect(name)
}

#[test]
fn zlib() {
    let world = World::example();
    let record = generate(&world, "<zlib.h>", "", "z");
    assert!(of_kind(&record, "function").count() > 70);
    assert_eq!(missing_from(&world, "z", &record), [""; 0]);
    check_against_c(&world, "<zlib.h>", &record);
    assert_eq!(record["nativeSupportBindings"], json!(["z"]));
    assert_has(
        text(&named(&record, "deflate")["doc"]),
        "deflate compresses as much data as possible",
    );
    assert_eq!(named(&record, "z_stream_s")["fields"][0]["doc"], "next input byte");
    assert_eq!(named(&record, "Z_FINISH")["init"]["value"], "4");
    assert_has(
        &record["generatedSourceSummary"].to_string(),
        "skipped gzprintf: it takes a variable number",
    );
}

#[test]
fn sqlite() {
    let world = World::example();
    let record = generate(&world, "<sqlite3.h>", "sqlite", "sqlite3");
    assert!(of_kind(&record, "function").count() > 250 && of_kind(&record, "class").count() > 20);
    // The header declares these for builds with other options, or for Windows.
    let optional = ["win32", "mutex_held", "mutex_notheld", "snapshot", "scanstatus"];
    for symbol in missing_from(&world, "sqlite3", &record) {
        assert!(optional.iter().any(|part| symbol.contains(part)), "{symbol}");
    }
    check_against_c(&world, "<sqlite3.h>", &record);
    assert_has(text(&named(&record, "sqlite3_open")["doc"]), "Opening A New Database Connection");
    assert_eq!(named(&record, "SQLITE_IOERR_READ")["init"]["value"], "266");
}

#[test]
fn what_cosmo_cannot_hold_is_named() {
    let world = World::example();
    world.write(
        "lib.h",
        "enum lib_kind { LIB_A = 3 }; struct lib_bits { int a : 3; }; union lib_either { int i; float f; };
         struct __attribute__((packed)) lib_packed { char c; int i; }; typedef struct { short s; } lib_plain;
         long double lib_wide(void); static inline int lib_inline(void) { return 1; } int lib_take(struct lib_bits); int other;",
    );
    let record = generate(&world, "lib.h", "lib_", "");
    let names = Vec::from_iter(each(&record["generatedDeclarations"]).map(|it| text(&it["name"])));
    assert_eq!(names, ["lib_kind", "LIB_A", "lib_plain"]);
    let skipped =
        each(&record["generatedSourceSummary"]).filter_map(|it| text(it).split([' ', ':']).nth(1));
    assert_eq!(
        Vec::from_iter(skipped),
        ["lib_bits", "lib_either", "lib_packed", "lib_wide", "lib_inline", "lib_take"]
    );
}
