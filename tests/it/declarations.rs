//! What C++ declares: `lookup`, `members`, `expr` and `shape`.

use crate::facts::{ask, each, on};
use crate::world::*;

const HEADER: &str = r#"#pragma once
#include <vector>
#define LIMIT (4 * STEP) // The most.
#define STEP 3
#define NAME "cosmo"
#define TWICE(x) (2 * (x))
#define OPEN {
#define VIA_OPEN OPEN
namespace n {
inline namespace v1 {
/// Adds.
/// Twice.
int add(int a, long b = 2 + 3) noexcept;
[[deprecated]] double add(double, ...);
}
using Id = unsigned short;
enum Colour { Red, Green = -2 };
enum class Big : unsigned long long { Most = ~0ull };
constexpr double half = 0.5;
extern int counter;
struct Base { int inherited; void hidden(int); virtual Id get() const; protected: static int shared; };
class Derived : public Base {
public:
  explicit Derived(Id id);
  Derived(const Derived &) = delete;
  void hidden(char);
  bool operator==(const Derived &) const noexcept;
  operator bool() const;
  union { int i; float f; };
  auto deduced() { return 1L; }
  template <class T> T as() const;
private:
  char secret; ///< Hush.
};
template <class T, int N = 2> struct Box final : std::vector<T> { T first(int at = N) const; operator T() const; ~Box(); };
template <class T> using Boxed = Box<T, 3>;
template <class T> constexpr bool is_small = sizeof(T) < 4;
template <class... Ts> void all(Ts...);
struct Opaque;
}
namespace other { using n::add; namespace alias = n; }
namespace n { void later(); }
extern "C" { int plain(const char text[], int callback(void)); }
"#;

fn answers(queries: Value, more: Value) -> Vec<Value> {
    ask(HEADER, queries, more)["requestedCppFacts"].as_array().unwrap().clone()
}

/// Each declaration's fields, with spaces between. A shape is its spelling.
fn listed(answer: &Value, fields: &[&str]) -> Vec<String> {
    let show = |value: &Value| value.get("spelling").unwrap_or(value).to_string().replace('"', "");
    let row = |it: &Value| Vec::from_iter(fields.iter().map(|name| show(&it[name]))).join(" ");
    each(answer.get("declarations").unwrap_or(answer)).map(row).collect()
}

#[test]
fn lookup_finds_every_kind_of_name() {
    let expected: &[(&str, &[&str])] = &[
        ("n::add", &["function n::add null", "function n::add null"]),
        ("other::add", &["function n::add null", "function n::add null"]),
        ("n", &["namespace n null"]),
        ("other::alias::Id", &["alias n::Id null"]),
        ("n::Green", &["enumerator n::Green -2"]),
        ("n::Big::Most", &["enumerator n::Big::Most 18446744073709551615"]),
        ("n::half", &["variable n::half 0.5"]),
        ("::n::Derived", &["class n::Derived null"]),
        ("n::Derived::get", &["method n::Base::get null"]),
        ("n::Derived::operator ==", &["method n::Derived::operator== null"]),
        ("n::Derived::f", &["field n::Derived::f null"]),
        ("n::Box", &["classTemplate n::Box null"]),
        ("n::Box::first", &["method n::Box::first null"]),
        ("n::Box<char, 5>::first", &["method n::Box<char, 5>::first null"]),
        ("n::Box<char>::size", &["method std::vector<char>::size null"]),
        ("n::Boxed", &["aliasTemplate n::Boxed null"]),
        ("n::is_small", &["variableTemplate n::is_small null"]),
        ("n::all", &["functionTemplate n::all null"]),
        ("LIMIT", &["macro LIMIT 12"]),
        ("NAME", &["macro NAME cosmo"]),
        ("TWICE", &["macro TWICE null"]),
        ("VIA_OPEN", &["macro VIA_OPEN null"]),
        ("plain", &["function plain null"]),
        ("n::nothing", &[]),
        ("nowhere::nothing", &[]),
        ("n::Box<char>::nothing", &[]),
    ];
    for clang in clangs() {
        let found = answers(
            expected.iter().map(|(name, _)| json!({"lookup": name})).collect(),
            on(&clang, ""),
        );
        for ((name, right), found) in expected.iter().zip(&found) {
            assert_eq!(
                listed(found, &["kind", "qualifiedName", "value"]),
                *right,
                "{name} on {clang}"
            );
        }
    }
    let concept = ask(
        "template <class T> concept Small = sizeof(T) < 4;",
        json!([{"lookup": "Small"}]),
        json!({"target": {"cxxStandard": "c++20"}}),
    );
    assert_eq!(listed(&concept["requestedCppFacts"][0], &["kind"]), ["concept"]);
}

#[test]
fn a_declaration_has_its_place_comment_and_parts() {
    for clang in clangs() {
        let names =
            ["n::add", "LIMIT", "n::Box", "plain", "std::vector", "n::Box<char>::first", "n::all"];
        let found =
            answers(names.iter().map(|name| json!({"lookup": name})).collect(), on(&clang, ""));
        let first = |at: usize| &found[at]["declarations"][0];
        assert_eq!(
            listed(&found[0], &["doc", "deprecated", "returns", "variadic", "noexcept", "symbol"]),
            [
                "Adds.\\nTwice. null int false true _ZN1n2v13addEil",
                "null true double true false _ZN1n2v13addEdz"
            ]
        );
        assert_eq!(
            listed(&first(0)["params"], &["name", "type", "default"]),
            ["a int null", "b long 2 + 3"]
        );
        for (at, line, column) in [(0, 13, 5), (1, 3, 9)] {
            let file = first(at)["location"]["file"].as_str().unwrap();
            assert_eq!(
                first(at)["location"],
                json!({"file": file, "line": line, "column": column})
            );
            assert_eq!(first(at)["header"], format!("\"{file}\""));
        }
        assert_eq!(first(1)["doc"], "The most.");
        let parameters =
            |at| listed(&first(at)["templateParams"], &["name", "kind", "pack", "default"]);
        assert_eq!(parameters(2), ["T type false null", "N value false 2"]);
        assert_eq!(parameters(6), ["Ts type true null"]);
        assert_eq!(listed(&first(3)["params"], &["type"]), ["const char *", "int (*)()"]);
        assert_eq!(first(4)["header"], first(0)["header"]);
        assert_has(first(4)["doc"].as_str().unwrap(), "A standard container");
        assert_eq!(
            listed(&found[5], &["returns", "const", "symbol"]),
            ["char true _ZNK1n3BoxIcLi2EE5firstEi"]
        );
        assert_eq!(first(5)["params"][0]["default"], "N");
    }
}

#[test]
fn members_are_listed_in_source_order() {
    for clang in clangs() {
        let found = answers(
            json!([
                {"members": "n"},
                {"members": "n::Derived"},
                {"members": "n::Colour"},
                {"members": "::", "header": "h.h"},
                {"members": "other::alias", "prefix": "B"},
                {"members": "n::Box<int>"},
                {"members": "std::vector<int>", "prefix": "push"},
                {"members": "std::vector", "prefix": "push"},
            ]),
            on(&clang, ""),
        );
        let names = |at: usize| listed(&found[at], &["name"]).join(" ");
        assert_eq!(
            names(0),
            "add add Id Colour Red Green Big half counter Base Derived Box Boxed is_small all Opaque later",
            "{clang}"
        );
        assert_eq!(
            listed(
                &found[1],
                &["kind", "name", "access", "virtual", "static", "explicit", "deleted", "doc"]
            ),
            [
                "field inherited public null null null null null",
                "method get public true false null false null",
                "variable shared protected null true null null null",
                "constructor Derived public false false true false null",
                "constructor Derived public false false false true null",
                "method hidden public false false null false null",
                "method operator== public false false null false null",
                "conversion operator bool public false false false false null",
                "field i public null null null null null",
                "field f public null null null null null",
                "method deduced public false false null false null",
                "functionTemplate as public false false null false null",
                "field secret private null null null null Hush.",
            ],
            "{clang}"
        );
        assert_eq!(found[1]["declarations"][10]["returns"]["canonical"], "long");
        assert_eq!(listed(&found[2], &["name", "value"]), ["Red 0", "Green -2"]);
        assert_eq!(names(3), "LIMIT STEP NAME TWICE OPEN VIA_OPEN n other plain");
        assert_eq!(names(4), "Big Base Box Boxed");
        assert!(
            names(5).contains(" push_back push_back ")
                && names(5).ends_with("first operator int ~Box"),
            "{clang}: {}",
            names(5)
        );
        let pushed =
            each(&found[6]["declarations"]).map(|it| &it["params"][0]["type"]["canonical"]);
        assert_eq!(Vec::from_iter(pushed), ["const int &", "int &&"]);
        assert_eq!(names(7), "push_back push_back");
    }
}

#[test]
fn an_expression_has_a_type_a_category_and_a_callee() {
    let variables = json!({"out": "std::ostream&", "text": "const char*", "d": "n::Derived&", "v": "std::vector<int>", "k": "int"});
    let expected = [
        ("out << text", "std::basic_ostream<char> lvalue false std::operator<<"),
        ("n::add(1)", "int prvalue true n::add"),
        ("(d == d)", "bool prvalue true n::Derived::operator=="),
        ("d.get() + k", "int prvalue false null"),
        ("d.hidden('a')", "void prvalue false n::Derived::hidden"),
        ("v", "std::vector<int> xvalue true null"),
        ("d.i", "int lvalue true null"),
        ("std::vector<int>(v)", "std::vector<int> prvalue true std::vector<int>::vector"),
        ("n::Base{}", "n::Base prvalue true n::Base::Base"),
        ("bool(d)", "bool prvalue false n::Derived::operator bool"),
        ("long(n::add(1))", "long prvalue true null"),
    ];
    for clang in clangs() {
        let queries =
            expected.iter().map(|(text, _)| json!({"expr": text, "variables": variables}));
        let found =
            answers(queries.collect(), on(&clang, "").with(json!({"imports": ["c++/ostream"]})));
        for ((text, right), it) in expected.iter().zip(found) {
            let parts = [
                &it["type"]["canonical"],
                &it["category"],
                &it["noexcept"],
                &it["callee"]["qualifiedName"],
            ];
            assert_eq!(
                parts.map(|it| it.to_string().replace('"', "")).join(" "),
                *right,
                "{text} on {clang}: {it}"
            );
        }
    }
}

/// Every spelling in a shape, with the canonical one that it must be the same type as.
fn spellings(shape: &Value, found: &mut Vec<(String, String)>) {
    if let (Some(spelling), Some(canonical)) =
        (shape["spelling"].as_str(), shape["canonical"].as_str())
        && !spelling.starts_with(|first: char| first.is_ascii_digit())
    {
        found.push((spelling.to_owned(), canonical.to_owned()));
    }
    for part in ["element", "returns"].iter().filter_map(|name| shape.get(name)) {
        spellings(part, found);
    }
    for list in ["params", "args"].iter().filter_map(|name| shape.get(name)) {
        each(list).for_each(|part| spellings(part, found));
    }
}

fn assert_same_types(header: &str, pairs: &[(String, String)], clang: &str, triple: &str) {
    let world = World::new();
    let same =
        |(one, other): &(String, String)| format!("static_assert(__is_same({one}, {other}));\n");
    world.write("same.cpp", format!("{header}\n{}", String::from_iter(pairs.iter().map(same))));
    let target =
        format!("--target={}", if triple.is_empty() { "x86_64-linux-gnu" } else { triple });
    world.tool(clang, &["-std=c++17", "-fsyntax-only", "-w", &target, "same.cpp"]);
}

#[test]
fn a_shape_is_a_tree_whose_spellings_are_the_same_types() {
    let types = [
        "void",
        "n::Opaque",
        "const n::Id *volatile",
        "n::Boxed<n::Id> &&",
        "n::Id (*)(const n::Derived &, int[2], ...) noexcept",
        "const n::Id[2][3]",
        "char *const[]",
        "n::Id n::Base::*",
        "n::Big",
        "std::vector<int>::size_type",
        "int __attribute__((ms_abi)) (int)",
    ];
    for clang in clangs() {
        let found = answers(types.iter().map(|it| json!({"shape": it})).collect(), on(&clang, ""));
        assert_eq!(
            listed(
                &json!(found),
                &[
                    "kind",
                    "const",
                    "volatile",
                    "complete",
                    "rvalue",
                    "count",
                    "element",
                    "convention"
                ]
            ),
            [
                "void null null null null null null null",
                "struct null null false null null null null",
                "pointer null true null null null const n::Id null",
                "reference null null null true null n::Box<unsigned short, 3> null",
                "pointer null null null null null n::Id (const n::Derived &, int *, ...) noexcept null",
                "array true null true null 2 const n::Id[3] null",
                "array true null false null null char *const null",
                "memberPointer null null null null null n::Id null",
                "enum null null null null null unsigned long long null",
                "integer null null null null null null null",
                "function null null null null null null ms_abi",
            ],
            "{clang}"
        );
        let boxed = &found[3]["element"];
        assert_eq!((&boxed["template"], &boxed["complete"]), (&json!("n::Box"), &json!(true)));
        assert_eq!(
            listed(&boxed["args"], &["kind", "canonical"]),
            ["integer unsigned short", "other 3"]
        );
        assert_eq!(found[4]["element"]["variadic"], true);

        let mut pairs = Vec::new();
        for (asked, shape) in types.iter().zip(&found) {
            pairs.push((asked.to_string(), shape["spelling"].as_str().unwrap().to_owned()));
            spellings(shape, &mut pairs);
        }
        assert_same_types(HEADER, &pairs, &clang, "");
    }
}

#[test]
fn fields_have_their_true_types() {
    let header = "typedef float V3 __attribute__((ext_vector_type(3)));
        struct S { int (__stdcall *call)(int); V3 v; _Complex int c; _BitInt(24) b; void (*quiet)() noexcept; };";
    for clang in clangs() {
        let triple = "i686-pc-windows-msvc";
        let answer = ask(header, json!([{"type": "S"}]), on(&clang, triple));
        let mut pairs = Vec::new();
        for field in each(&answer.succeeds()["requestedCppFacts"][0]["fields"]) {
            let declared = format!("decltype(S::{})", field["name"].as_str().unwrap());
            pairs.push((declared.clone(), field["type"].as_str().unwrap().to_owned()));
            // Clang takes this attribute only in an alias.
            if field["name"] != "v" {
                pairs.push((declared, field["canonical"].as_str().unwrap().to_owned()));
            }
        }
        assert_eq!(pairs.len(), 9);
        assert_same_types(header, &pairs, &clang, triple);
    }
}

#[test]
fn symbols_are_those_of_a_compiled_object() {
    let header = "struct V { float x, y, z; }; V f(); extern \"C\" int c(int); extern int variable;
        struct N { N &operator=(const N &); }; struct S { operator N() const; ~S(); void größe(); };
        int sq(int) __attribute__((const));";
    let uses =
        "int use(S &s, N &n) { f(); c(variable); n = s; s.~S(); s.größe(); return sq(variable); }";
    let calls = json!([
        {"call": "f"}, {"call": "c", "args": ["int"]}, {"call": "N::operator=", "args": ["S"]}, {"call": "S::~S"},
        {"call": "S::größe"}, {"call": "sq", "args": ["int"]}, {"lookup": "variable"},
    ]);
    for clang in clangs() {
        for triple in ["x86_64-linux-gnu", "i686-pc-windows-msvc", "arm64-apple-macos"] {
            let world = World::new();
            world.write("use.cpp", format!("{header}\n{uses}"));
            world.tool(&clang, &["-c", &format!("--target={triple}"), "use.cpp", "-o", "use.o"]);
            let object = std::fs::read(world.path("use.o")).unwrap();
            let answer = ask(header, calls.clone(), on(&clang, triple));
            let facts = &answer.succeeds()["requestedCppFacts"];
            for fact in each(facts).map(|it| it.get("declarations").map_or(it, |all| &all[0])) {
                let symbol = format!("{}\0", fact["objectSymbol"].as_str().unwrap());
                assert!(
                    object.windows(symbol.len()).any(|it| it == symbol.as_bytes()),
                    "{symbol} for {triple} on {clang}"
                );
            }
            assert_eq!(facts[1]["objectSymbol"], if triple.contains("linux") { "c" } else { "_c" });
            assert_eq!((&facts[1]["symbol"], &facts[5]["noexcept"]), (&json!("c"), &json!(false)));
            assert_eq!(facts[2]["signature"], "N &N::operator=(const N &)");
        }
    }
}

#[test]
fn what_needs_no_code_still_has_an_answer() {
    let header = "#include <utility>\ntemplate <class T> struct Box { enum class K { one = 1 }; };";
    let pair = "std::pair<int, int>";
    for clang in clangs() {
        let queries = json!([
            {"call": pair, "args": [format!("const {pair} &")]},
            {"type": "Box<int>::K"},
            {"members": "Box<long>::K"},
            {"type": "long[0]"},
            {"type": "char *__restrict"},
            {"type": pair},
        ]);
        let answer = ask(header, queries, on(&clang, ""));
        let facts = &answer.succeeds()["requestedCppFacts"];
        assert_eq!(facts[0]["signature"], "std::pair<int, int>::pair(const std::pair<int, int> &)");
        assert_eq!(facts[1]["enumerators"], json!([{"name": "one", "value": "1"}]));
        assert_eq!(listed(&facts[2], &["name", "value"]), ["one 1"]);
        assert_eq!((&facts[3]["element"], &facts[4]["element"]), (&json!("long"), &json!("char")));
        assert_eq!(listed(&facts[5]["fields"], &["name", "type"]), ["first int", "second int"]);
        let methods = listed(&facts[5]["methods"], &["signature", "symbol"]);
        assert!(
            methods
                .contains(&"void swap(std::pair<int, int> &) _ZNSt4pairIiiE4swapERS0_".to_owned()),
            "{methods:?}"
        );
    }
}

#[test]
fn a_failed_query_has_clangs_words_and_spoils_no_other() {
    let header = format!(
        "{HEADER}template <class T> struct Bad {{ typename T::no x; }};\n#define BOOM _Pragma(\"clang __debug crash\") 1"
    );
    let failing = [
        (
            json!({"expr": "d.gett()", "variables": {"d": "n::Derived&"}}),
            "no member named 'gett' in 'n::Derived'; did you mean 'get'?",
        ),
        (
            json!({"expr": "d.secret", "variables": {"d": "n::Derived"}}),
            "'secret' is a private member of 'n::Derived'",
        ),
        (json!({"members": "n::Derivde"}), "did you mean 'Derived'?"),
        (json!({"members": "n::Opaque"}), "incomplete type"),
        (json!({"members": "n::Id"}), "'n::Id' is not a namespace, a class or an enum"),
        (json!({"shape": "n::Idd"}), "did you mean 'Id'?"),
        (json!({"type": "n::Colur"}), "did you mean 'Colour'?"),
        (json!({"type": "n::Opaque"}), "incomplete type 'n::Opaque' has no layout"),
        (json!({"value": "n::counter"}), "not a constant expression"),
        (json!({"value": "&n::counter"}), "the value is not a number or a string"),
        (json!({"call": "n::add", "args": ["n::Base"]}), "no matching function for call to 'add'"),
        (json!({"members": "Bad<int>"}), "cannot be used prior to '::'"),
        (json!({"expr": "sizeof(Bad<int>)"}), "cannot be used prior to '::'"),
        (json!({"members": "n", "header": "<absent.h>"}), "does not include <absent.h>"),
        (json!({"expr": "BOOM"}), "libclang crashed"),
        (json!({"expr": "x", "variables": {"x y": "int"}}), "not an identifier"),
        (json!({"lookup": "x", "prefix": "a"}), "only `members` takes `prefix`"),
        (json!({"expr": "(".repeat(100_000)}), "passes the limit"),
    ];
    let queries = failing.iter().flat_map(|(query, _)| [query.clone(), json!({"shape": "n::Id"})]);
    let answer = ask(&header, queries.collect(), json!({}));
    for ((query, part), pair) in
        failing.iter().zip(answer["requestedCppFacts"].as_array().unwrap().chunks(2))
    {
        let error = pair[0]["error"].as_str().unwrap_or_else(|| panic!("{query} gave {}", pair[0]));
        assert_has(error, part);
        assert!(["__", "sizeof", "static"].iter().all(|ours| !error.contains(ours)), "{error}");
        assert_eq!(pair[1]["canonical"], "unsigned short");
    }
}

#[test]
fn without_libclang_there_are_still_layouts_and_values() {
    let world = World::new();
    world.write("h.h", "using Id = int; class S { Id id; void (*quiet)() noexcept; void f(); };");
    let run = |arguments: &[&str], input: &str| {
        finish(start(
            world.command(arguments).env("COSMO_EVAL_WITHOUT", "libclang"),
            input.as_bytes(),
        ))
    };
    let request = json!({"headers": ["h.h"], "requestedFacts": [{"type": "S"}, {"value": "sizeof(S)"}, {"lookup": "S"}]});
    let answer = run(&["eval"], &request.to_string()).answer();
    answer.fails("fact-failed", "install libclang1-19");
    let facts = &answer["requestedCppFacts"];
    assert_eq!(
        listed(&facts[0]["fields"], &["type", "offsetBits"]),
        ["int 0", "void (*)() noexcept 64"]
    );
    assert_eq!(facts[1]["value"], "16");
    assert_has(answer.note("no-libclang").unwrap(), "no `methods`");
    assert_has(&run(&["doctor"], "").succeeds().stdout, "install libclang1-19");
}

#[test]
fn a_provider_and_a_person_can_ask_too() {
    let world = World::new();
    world.write("h.h", HEADER);
    let provider = r#"#include <cosmo/macro.hpp>
        cosmo::Output cosmo_eval_entry(const cosmo::Input &) {
          using namespace cosmo;
          const List<Node> both = cxx::ask({cxx::query("shape", "nope"), cxx::query("value", "LIMIT")});
          return Output().summary(cxx::lookup("n::add")[0].params()[1].default_value())
              .summary(cxx::members("n::Colour", "G")[0].value())
              .summary(cxx::expr("d.get()", {{"d", "n::Derived &"}}).callee().qualified_name())
              .summary(cxx::shape("n::Id *").element().canonical())
              .summary(cxx::shape("n::Box<char>").template_name())
              .summary(cxx::shape("const n::Id *").element().is_const() ? "const" : "mutable")
              .summary(both[0].text("error")).summary(both[1].text("value"));
        }"#;
    let request = source(provider).with(json!({"headers": ["h.h"]}));
    let expected = json!([
        "2 + 3",
        "-2",
        "n::Base::get",
        "unsigned short",
        "n::Box",
        "const",
        "unknown type name 'nope'",
        "12"
    ]);
    assert_eq!(world.ask(&request).record()["generatedSourceSummary"], expected);
    assert_eq!(world.ask_anew(&request).summary("result"), "reused");

    let shown = world.run(&["lookup", "-H", "h.h", "n::add"]).succeeds().stdout;
    assert_has(&shown, "function int add(int, long)\n  n::add at ");
    assert_has(&shown, "| Twice.");
    let shown = world
        .run(&["members", "-H", "h.h", "::", "--in", "h.h", "--prefix", "LI"])
        .succeeds()
        .stdout;
    assert_eq!(shown, "macro            LIMIT (4 * STEP)\n");
    assert_has(
        &world.run(&["members", "-H", "h.h", "nn"]).exits(1).stderr,
        "undeclared identifier 'nn'",
    );
}
