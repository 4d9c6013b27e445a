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
        ("usize", _) => format!("size_t {name}"),
        ("f32", _) => format!("float {name}"),
        ("f64", _) => format!("double {name}"),
        (_, ("i" | "u", bits @ ("8" | "16" | "32" | "64"))) => format!("__INT{bits}_TYPE__ {name}"),
        _ => format!("struct cosmo_{head} {name}"),
    }
}

/// GCC checks a struct made of each class's fields, in cosmo0's order, against the header's own, and each constant.
fn check_against_c(world: &World, header: &str, record: &Value) {
    let mut c = format!("#include {header}\n#include <stddef.h>\n");
    for class in of_kind(record, "class").filter(|it| it["fields"] != json!([])) {
        let name = text(&class["name"]);
        let mut fields = Vec::from_iter(each(&class["fields"]));
        fields.sort_by_key(|field| text(&field["name"]));
        let fields = fields.iter().map(|it| in_c(&it["type"], text(&it["name"])) + ";");
        c += &format!("struct cosmo_{name} {{ {} }};\n", String::from_iter(fields));
        c += &format!(
            "_Static_assert(sizeof(struct cosmo_{name}) == sizeof(struct {name}), \"\");\n"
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
        .filter(|it| it["body"].is_null())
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
    assert_eq!(named(&record, "z_stream_s")["fields"], json!([]));
    assert_eq!(named(&record, "uLong")["kind"], "alias");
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

/// A header of what is easy to get wrong.
pub const ODD_HEADER: &str = "extern \"C\" {
    enum lib_kind { LIB_A = 3, LIB_B = -1 };
    #define LIB_A LIB_A
    struct lib_plain { char a; int b; };
    struct lib_nested { lib_plain a; lib_nested *b; };
    struct lib_order { int b; char a; };
    struct lib_bits { int a : 3; };
    struct lib_gap { int a; int : 32; int b; };
    union lib_either { int a; float b; };
    struct lib_within { union { int a; float b; }; };
    struct lib_packed { char a; int b __attribute__((packed)); };
    struct lib_aligned { char a; alignas(2) char b; };
    #pragma pack(push, 2)
    struct lib_pragma { char a; int b; };
    #pragma pack(pop)
    struct lib_array { char a[5]; };
    struct lib_stat { int a; };
    int lib_stat(struct lib_stat *, int arg0, int type, int loop, lib_within *in);
    long double lib_wide(void);
    static inline int lib_inline(void) { return 1; }
    int lib_take(lib_bits);
    int other; }";

#[test]
fn what_cosmo_cannot_hold_is_opaque_or_named() {
    let world = World::example();
    world.write("lib.h", ODD_HEADER);
    let record = generate(&world, "lib.h", "lib_", "");
    let names =
        |items: Vec<&Value>| Vec::from_iter(items.iter().map(|it| text(&it["name"]))).join(" ");
    let with_fields = of_kind(&record, "class").filter(|it| it["fields"] != json!([]));
    assert_eq!(names(with_fields.collect()), "lib_plain lib_nested lib_stat_struct");
    assert_eq!(
        names(each(&named(&record, "lib_stat")["params"]).collect()),
        "arg0 arg0_value type_value loop_value in_value"
    );
    assert_eq!(names(of_kind(&record, "value").collect()), "LIB_A");
    let summary =
        each(&record["generatedSourceSummary"]).filter_map(|it| text(it).split(':').next());
    assert_eq!(
        Vec::from_iter(summary).join(", "),
        "opaque lib_order, opaque lib_bits, opaque lib_gap, opaque lib_either, opaque lib_within, \
         opaque lib_packed, opaque lib_aligned, opaque lib_pragma, opaque lib_array, \
         skipped lib_wide, skipped lib_inline, skipped lib_take"
    );
    let ran = world.run(&["run", "example.bindings", "<zlib.h>", "no_such"]).exits(1);
    assert_has(&ran.stderr, "nothing with that prefix");
}

#[test]
fn an_umbrella_header() {
    let world = World::example();
    let record = generate(&world, "<curl/curl.h>", "", "curl");
    assert_eq!(named(&record, "curl_easy_init")["kind"], "function");
    assert_eq!(missing_from(&world, "curl", &record), [""; 0]);
}
