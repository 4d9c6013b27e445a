//! Facts about C++: layouts, constants and overloads, for any target.

use crate::world::*;

pub fn ask(header: &str, queries: Value, more: Value) -> Answer {
    World::new()
        .write("h.h", header)
        .ask(&json!({"headers": ["h.h"], "requestedFacts": queries}).with(more))
}

pub fn on(clang: &str, triple: &str) -> Value {
    json!({"toolchainIdentity": {"clangExecutable": clang}, "target": {"targetTriple": triple}})
}

pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap_or_else(|| panic!("{list}")).iter()
}

/// Such as `16/8 B@0 x@72:8`: size and alignment in bytes, then bases and fields in bits.
fn sketch(facts: &Value) -> String {
    assert!(facts["error"].is_null(), "{facts}");
    let bases = each(&facts["bases"]).map(|it| {
        format!(
            " {}{}@{}",
            if it["virtual"] == true { "virtual " } else { "" },
            it["type"],
            it["offsetBits"]
        )
    });
    let fields = each(&facts["fields"])
        .map(|it| format!(" {}@{}:{}", it["name"], it["offsetBits"], it["sizeBits"]));
    let padding =
        each(&facts["padding"]).map(|it| format!(" _@{}:{}", it["offsetBits"], it["sizeBits"]));
    format!(
        "{}/{}{}",
        facts["size"],
        facts["align"],
        String::from_iter(bases.chain(fields).chain(padding))
    )
    .replace('"', "")
}

const LAYOUTS: &str = "
    struct B { virtual ~B(); char t; }; struct D : B { char x; };
    struct T {}; struct P { [[no_unique_address]] T t; double d; };
    struct V { long v; }; struct L : virtual V {}; struct M : L { long m; };
    struct F { char c; unsigned u : 9; char d; };
    struct [[gnu::packed, gnu::aligned(4)]] Q { char c; double d; };
    struct U { union { int a; char b; }; union { short c; char d; }; };
    struct A { int fd; }; struct H { int fd; ~H() {} };
    template <class T> struct Two { T a, b; }; using X = Two<double>;
    struct C { char c; long long q; };
    struct R { char (&r)[100]; };
    struct W { int w; }; struct N : virtual W, virtual L { virtual void f() = 0; int : 3; };
    struct I { virtual void f(); }; struct IA : virtual I { long a; }; struct IB : virtual I { long b; };
    struct Diamond : IA, IB {};
    struct Opaque;";

#[test]
fn layouts_come_from_clang() {
    let expected = [
        ("D", "16/8 B@0 x@72:8 _@80:48"),
        ("L", "16/8 virtual V@64"),
        ("M", "24/8 L@0 virtual V@128 m@64:64"),
        ("F", "4/4 c@0:8 u@8:9 d@24:8 _@17:7"),
        ("Q", "12/4 c@0:8 d@8:64 _@72:24"),
        ("U", "8/4 a@0:32 b@0:8 c@32:16 d@32:8 _@48:16"),
        ("const X", "16/8 a@0:64 b@64:64"),
        ("R", "8/8 r@0:64"),
        ("Diamond", "32/8 IA@0 IB@128 virtual I@0"),
        ("N", "24/8 virtual W@96 virtual V@128 virtual L@0 _@64:32"),
    ];
    for clang in clangs() {
        let names = expected.iter().map(|(name, _)| *name).chain(["P", "A", "H", "B", "Opaque"]);
        let answer =
            ask(LAYOUTS, names.map(|name| json!({"type": name})).collect(), on(&clang, ""));
        let facts = answer["requestedCppFacts"].as_array().unwrap();
        expected.iter().zip(facts).for_each(|((name, layout), facts)| {
            assert_eq!(sketch(facts), *layout, "{name} on {clang}")
        });
        let [p, a, h, b, opaque] = &facts[expected.len()..] else { panic!() };
        assert_eq!(
            (&p["size"], &p["fields"][0]["offsetBits"], &p["fields"][1]["offsetBits"]),
            (&json!(8), &json!(0), &json!(0))
        );
        assert_eq!([a, h].map(|it| it["traits"]["passedInRegisters"] == true), [true, false]);
        assert_eq!((&b["dataSize"], &b["traits"]["polymorphic"]), (&json!(9), &json!(true)));
        assert_has(opaque["error"].as_str().unwrap(), "incomplete type 'Opaque'");
    }
}

#[test]
fn foreign_targets_are_answered_with_nothing_run() {
    let queries = json!([{"type": "C"}, {"type": "D"}, {"type": "M"}, {"value": "sizeof(long double) + 0.5L"}, {"call": "f", "args": ["int"]}]);
    for clang in clangs() {
        for (triple, c, d, m, real, symbol) in [
            (
                "i686-linux-gnu",
                "12/4 c@0:8 q@32:64 _@8:24",
                "8/4 B@0 x@40:8 _@48:16",
                "12/4 L@0 virtual V@64 m@32:32",
                "12.5",
                "_Z1fl",
            ),
            (
                "aarch64-linux-gnu",
                "16/8 c@0:8 q@64:64 _@8:56",
                "16/8 B@0 x@72:8 _@80:48",
                "24/8 L@0 virtual V@128 m@64:64",
                "16.5",
                "_Z1fl",
            ),
            (
                "wasm32",
                "16/8 c@0:8 q@64:64 _@8:56",
                "8/4 B@0 x@40:8 _@48:16",
                "12/4 L@0 virtual V@64 m@32:32",
                "16.5",
                "_Z1fl",
            ),
            (
                "x86_64-pc-windows-msvc",
                "16/8 c@0:8 q@64:64 _@8:56",
                "24/8 B@0 x@128:8 _@72:56 _@136:56",
                "24/8 L@0 virtual V@128 m@64:32 _@96:32 _@160:32",
                "8.5",
                "?f@@YAHJ@Z",
            ),
        ] {
            let answer =
                ask(&format!("{LAYOUTS} int f(long);"), queries.clone(), on(&clang, triple));
            let facts = &answer.succeeds()["requestedCppFacts"];
            assert_eq!([0, 1, 2].map(|at| sketch(&facts[at])), [c, d, m], "{triple} on {clang}");
            assert_eq!(
                (&facts[3]["value"], &facts[4]["symbol"], answer.summary("mode")),
                (&json!(real), &json!(symbol), "modules")
            );
        }
    }
    let foreign = |more: Value| {
        World::new().ask(
            &returning("sizeof(void *)")
                .with(json!({"target": (json!({"targetTriple": "wasm32"}).with(more))})),
        )
    };
    foreign(json!({})).fails("unsupported-target", "runOnHost");
    assert_eq!(
        (foreign(json!({"runOnHost": true})).value(), &foreign(json!({}))["status"]),
        ("8", &json!("unsupported"))
    );
    ask("", json!([{"type": "int"}]), on(CLANG, "no-such-thing"))
        .fails("unsupported-target", "no-such-thing");
}

#[test]
fn every_kind_of_type_is_described() {
    let header = "namespace n { inline namespace v1 {
        enum class E : unsigned long long { Most = ~0ull }; enum S : signed char { Least = -128 };
        using Id = unsigned short; typedef struct { int z; } Plain; typedef int Aligned __attribute__((aligned(16)));
        class K { Id id; protected: const char *const names[2]; static int shared; public: int (*call)(int, ...); int K::*member;
          K(const K &) = delete; virtual long get(const Id &) const & noexcept; static void make(); explicit operator bool(); };
        union Either { int i; double d; }; enum class Opaque : char;
        struct Wide { _Complex float c; float __attribute__((vector_size(16))) v; }; } }";
    for clang in clangs() {
        let names = [
            "n::K",
            "n::E",
            "n::S",
            "n::Id[3][4]",
            "const n::K *",
            "n::K &&",
            "n::Either",
            "n::Plain",
            "n::Id",
            "n::Aligned",
            "n::Opaque",
            "const int[3]",
            "void (*const)() noexcept",
            "n::Wide",
        ];
        let answer =
            ask(header, names.iter().map(|name| json!({"type": name})).collect(), on(&clang, ""));
        let facts = &answer.succeeds()["requestedCppFacts"];
        let texts = |list: &Value, fields: &[&str]| {
            Vec::from_iter(each(list).map(|it| {
                Vec::from_iter(fields.iter().map(|name| it[name].to_string()))
                    .join(" ")
                    .replace('"', "")
            }))
        };
        assert_eq!(
            texts(facts, &["kind", "size", "align", "element", "count"]),
            [
                "class 48 8 null null",
                "enum 8 8 unsigned long long null",
                "enum 1 1 signed char null",
                "array 24 2 unsigned short[4] 3",
                "pointer 8 8 const n::K null",
                "reference 8 8 n::K null",
                "union 8 8 null null",
                "struct 4 4 null null",
                "integer 2 2 null null",
                "integer 4 16 null null",
                "enum 1 1 char null",
                "array 12 4 const int 3",
                "pointer 8 8 void () noexcept null",
                "struct 32 16 null null"
            ]
        );
        assert_eq!(
            texts(&facts[0]["fields"], &["access", "type", "canonical"]),
            [
                "private n::Id unsigned short",
                "protected const char *const[2] const char *const[2]",
                "public int (*)(int, ...) int (*)(int, ...)",
                "public int n::K::* int n::K::*"
            ]
        );
        assert_eq!(
            texts(&facts[0]["methods"], &["signature", "virtual", "static", "deleted", "symbol"]),
            [
                "K(const n::K &) false false true null",
                "long get(const n::Id &) const & true false false _ZNKR1n2v11K3getERKt",
                "void make() false true false _ZN1n2v11K4makeEv",
                "operator bool() false false false _ZN1n2v11KcvbEv"
            ]
        );
        assert_eq!(
            texts(&facts[13]["fields"], &["type"]),
            ["_Complex float", "__attribute__((__vector_size__(4 * sizeof(float)))) float"]
        );
        assert_eq!(
            [1, 2].map(|at| facts[at]["enumerators"][0]["value"].clone()),
            ["18446744073709551615", "-128"]
        );
        assert_eq!(
            (&facts[8]["type"], &facts[8]["canonical"]),
            (&json!("n::Id"), &json!("unsigned short"))
        );
    }
}

#[test]
fn constants_come_back_exactly() {
    let header = "#include <cfloat>\n#include <climits>\n#include <string_view>\n#define NAME \"a\\\"\\\\\\0é\"\nenum class E { A = -3 };\nconstexpr const char *p = \"ptr\"; int variable;";
    let expected = [
        ("INT_MAX - 1", "int", "2147483646"),
        ("LLONG_MIN", "long long", "-9223372036854775808"),
        ("ULLONG_MAX", "unsigned long long", "18446744073709551615"),
        ("-((__int128)1 << 100)", "__int128", "-1267650600228229401496703205376"),
        ("1 > 2 // comment", "bool", "false"),
        ("E::A", "E", "-3"),
        ("'}'", "char", "125"),
        ("0.1f", "float", "0.1"),
        ("DBL_MAX", "double", "1.7976931348623157e308"),
        ("-DBL_TRUE_MIN", "double", "-5e-324"),
        ("-0.0", "double", "-0.0"),
        ("-__builtin_inf()", "double", "-inf"),
        (
            "0.1L",
            "long double",
            "0.1000000000000000000013552527156068805425093160010874271392822265625",
        ),
        (
            "1 + 0x1p-70Q",
            "__float128",
            "1.0000000000000000000008470329472543003390683225006796419620513916015625",
        ),
        ("\"a??b\"", "const char[5]", "a??b"),
        ("NAME", "const char[7]", "a\"\\\0é"),
        ("\"\"", "const char[1]", ""),
        ("p", "const char *", "ptr"),
        ("u\"🦀\"", "const char16_t[3]", "🦀"),
        ("std::string_view{\"a;b\"}.substr(1)", "std::basic_string_view<char>", ";b"),
    ];
    for clang in clangs() {
        let queries = expected
            .iter()
            .map(|it| it.0)
            .chain(["variable", "\"\\xff\"", "&p", "(unsigned _BitInt(200))1 << 150"])
            .map(|text| json!({"value": text}));
        let answer = ask(header, queries.collect(), on(&clang, ""));
        let facts = answer["requestedCppFacts"].as_array().unwrap();
        expected.iter().zip(facts).for_each(|((_, kind, value), fact)| {
            assert_eq!(*fact, json!({"type": kind, "value": value}), "{clang}")
        });
        for (fact, part) in facts[expected.len()..].iter().zip([
            "constant expression",
            "not valid Unicode",
            "not a number or a string",
            "128",
        ]) {
            assert_has(fact["error"].as_str().unwrap(), part);
        }
    }
}

#[test]
fn a_floating_constant_is_exact_whatever_the_targets_format() {
    let queries = json!([{"value": "2.5"}, {"value": "0.1L"}, {"value": "-__builtin_nanf(\"\")"}, {"value": "0x1p-1074"}]);
    let answer = ask("", queries, on(CLANG, "powerpc64le-linux-gnu"));
    let values = Vec::from_iter(
        each(&answer.succeeds()["requestedCppFacts"]).map(|it| it["value"].as_str().unwrap()),
    );
    // A pair of doubles has 106 bits, which are 32 decimal digits.
    assert!(
        values[1].starts_with(&format!("0.0{}", "9".repeat(31)))
            || values[1].starts_with(&format!("0.1{}", "0".repeat(31))),
        "{}",
        values[1]
    );
    assert_eq!([values[0], values[2], values[3]], ["2.5", "nan", "5e-324"]);
    let extremes =
        ask("", json!([{"value": "__LDBL_MAX__"}, {"value": "__LDBL_DENORM_MIN__"}]), json!({}));
    assert!(
        extremes.succeeds()["requestedCppFacts"][0]["value"]
            .as_str()
            .unwrap()
            .starts_with("118973149535723176502")
    );
}

#[test]
fn a_local_class_is_not_taken_for_the_global_one() {
    for local in ["long x; char c; N2() {}", "long y; char d; N2() {}", "char c;"] {
        let header = format!(
            "struct N2 {{ long x; char c; }}; static_assert(sizeof(N2) == 16);\ninline int f() {{ struct N2 {{ {local} }}; static_assert(sizeof(N2) > 0); return 1; }}"
        );
        let answer = ask(&header, json!([{"type": "N2"}]), json!({"backend": "clang-textual"}));
        assert_eq!(answer.succeeds()["requestedCppFacts"][0]["dataSize"], 16, "{local}");
    }
}

#[test]
fn clang_resolves_overloads() {
    let header = "#include <cstdlib>\n#include <string>
        namespace n { int f(int, const char *); long f(double, const char *, int = std::abs(1)) noexcept; void take(std::string) noexcept;
          template <class T> T &id(T &x) { return x; }
          struct S { S(int); ~S(); virtual int m(int); char m(int) const; static S make(); void gone() = delete; };
          struct D : S { int more; }; bool operator<(const S &, const S &); void amb(long); void amb(char); }
        extern \"C\" int plain(int);";
    let call = |name: &str, args: &[&str]| json!({"call": name, "args": args});
    let expected = [
        (
            call("n::f", &["int", "const char*"]),
            "int n::f(int, const char *)",
            "int",
            false,
            "_ZN1n1fEiPKc",
        ),
        (
            call("n::f", &["float", "char(&)[3]"]),
            "long n::f(double, const char *, int)",
            "long",
            true,
            "_ZN1n1fEdPKci",
        ),
        (
            call("n::id", &["short &"]),
            "short &n::id<short>(short &)",
            "short &",
            false,
            "_ZN1n2idIsEERT_S2_",
        ),
        (call("n::S::m", &["int"]), "int n::S::m(int)", "int", false, "_ZN1n1S1mEi"),
        (
            call("m", &["int"]).with(json!({"receiver": "const n::S"})),
            "char n::S::m(int) const",
            "char",
            false,
            "_ZNK1n1S1mEi",
        ),
        (call("n::S::make", &[]), "n::S n::S::make()", "n::S", false, "_ZN1n1S4makeEv"),
        (
            call("n::operator<", &["int", "n::S"]),
            "bool n::operator<(const n::S &, const n::S &)",
            "bool",
            false,
            "_ZN1nltERKNS_1SES2_",
        ),
        (call("n::D::~D", &[]), "n::D::~D()", "void", true, "_ZN1n1DD1Ev"),
        (call("plain", &["char"]), "int plain(int)", "int", false, "plain"),
        (call("abs", &["int"]), "int abs(int)", "int", true, "abs"),
    ];
    for clang in clangs() {
        let others = [
            call("n::take", &["const char *"]),
            call("n::amb", &["int"]),
            call("n::S::m", &["n::S", "int"]),
            call("n::S::gone", &[]),
        ];
        let answer = ask(
            header,
            expected.iter().map(|it| it.0.clone()).chain(others).collect(),
            on(&clang, ""),
        );
        let facts = answer["requestedCppFacts"].as_array().unwrap();
        for ((_, signature, returned, noexcept, symbol), fact) in expected.iter().zip(facts) {
            assert_eq!(
                *fact,
                json!({"signature": signature, "returnType": returned, "noexcept": noexcept, "symbol": symbol, "objectSymbol": symbol}),
                "{clang}"
            );
        }
        let [take, ambiguous, impossible, deleted] = &facts[expected.len()..] else { panic!() };
        assert_eq!(take["noexcept"], true);
        for (fact, part, candidates) in
            [(ambiguous, "ambiguous", 2), (impossible, "no matching", 2), (deleted, "deleted", 0)]
        {
            let error = fact["error"].as_str().unwrap();
            assert!(
                error.contains(part) && error.matches("candidate function").count() >= candidates,
                "{error}"
            );
        }
    }
}

#[test]
fn a_destructor_has_a_readable_signature_for_windows() {
    let answer =
        ask("struct S { ~S(); };", json!([{"call": "S::~S"}]), on(CLANG, "x86_64-pc-windows-msvc"));
    let fact = &answer.succeeds()["requestedCppFacts"][0];
    assert_eq!(fact["symbol"], "??1S@@QEAA@XZ");
    assert_has(fact["signature"].as_str().unwrap(), "S::~S(");
}

#[test]
fn a_bad_query_spoils_no_other_and_stops_the_entry() {
    let header = "struct S { int a; }; template <class T> struct Bad { typename T::no x; };\n#define CLOSE int; } int x = ;";
    let bad = [
        json!({"type": "int; struct S2 {}"}),
        json!({"value": "1); int y = (2"}),
        json!({"type": "S } namespace z {"}),
        json!({"type": "struct New {}"}),
        json!({"value": "1 /*"}),
        json!({"value": "1\n#define S int"}),
        json!({"value": "_Pragma(\"pack(1)\") 1"}),
        json!({"value": "1 %>"}),
        json!({"value": "1 ??>"}),
        json!({"value": "R\"("}),
        json!({"type": "struct Later"}),
        json!({"type": "Later"}),
        json!({"type": "Bad<int>"}),
        json!({"type": "Bad<int>[2]"}),
        json!({"type": "CLOSE"}),
        json!({"type": "void"}),
        json!({"type": "S", "value": "1"}),
        json!({}),
        json!({"call": "f", "args": ["int) + g(int"]}),
    ];
    let good = json!({"type": "S"});
    let queries =
        bad.iter().flat_map(|query| [query.clone(), good.clone()]).chain([json!("label")]);
    let answer = ask(header, queries.collect(), returning("1"));
    let facts = answer["requestedCppFacts"].as_array().unwrap();
    for (query, pair) in bad.iter().zip(facts.chunks(2)) {
        assert!(pair[0]["error"].is_string(), "{query} gave {}", pair[0]);
        assert_eq!(sketch(&pair[1]), "4/4 a@0:32");
    }
    answer.fails("fact-failed", "requestedFacts[0]");
    assert_eq!(
        (answer.diagnostics().len(), facts.last(), &answer["outputs"]),
        (bad.len(), Some(&json!("label")), &json!([]))
    );
}

#[test]
fn answers_are_cached_and_follow_edits() {
    let world = World::new();
    let request = json!({"headers": ["h.h"], "requestedFacts": [{"type": "S"}]}).to_string();
    let ask = || finish(start(&mut world.command(&["eval", "-vv"]), request.as_bytes())).succeeds();
    for (header, size) in [
        ("struct S { int a; };", 4),
        ("#pragma pack(1)\nstruct S { int a; char b; };", 5),
        ("#pragma pack(1)\nstruct S { int a; short b; };", 6),
    ] {
        world.write("h.h", header);
        assert_eq!(
            [ask(), ask()].map(|ran| (
                ran.json()["requestedCppFacts"][0]["size"] == size,
                ran.stderr.contains("-cc1")
            )),
            [(true, true), (true, false)]
        );
    }
}

#[test]
fn a_provider_asks_about_the_target_and_its_result_follows_the_answer() {
    let world = World::example();
    world.config("context.c.headers = ['h.h']\nprovider.m = { source = 'fixtures/providers/mirror.cpp', context = 'c' }");
    let field =
        json!({"name": "v", "type": "i64", "span": {"file": "a.cos", "line": 7, "column": 3}});
    let attribute =
        json!({"path": ["mirror"], "args": [{"value": {"kind": "string", "value": "S"}}]});
    let input = json!({"target": {"kind": "class", "name": "S", "fields": [field], "attributes": [attribute]}, "selectedTrait": {"path": ["Mirror"]}});
    let ask = |triple: &str| {
        world.ask(&json!({"providerIdentity": "m", "serializedInput": input.to_string(), "target": {"targetTriple": triple, "runOnHost": true}}))
    };
    world.write("h.h", "struct S {\n#if __SIZEOF_POINTER__ == 4\n#include \"narrow.h\"\n#else\nlong v;\n#endif\n};");
    world.write("narrow.h", "long v;");
    let (first, second) = (ask(""), ask(""));
    assert_eq!(
        (first.succeeds().summary("result"), second.summary("result")),
        ("created", "reused")
    );
    assert_eq!(
        (&first["requestedCppFacts"][0]["size"], &first["requestedCppFacts"]),
        (&json!(8), &second["requestedCppFacts"])
    );
    assert_eq!(
        ask("i686-linux-gnu").fails("provider-diagnostic", "`long` is `i32`")["span"],
        field["span"]
    );

    // Only the target reads this file, so the provider stays as it is and the answer alone changes.
    world.write("narrow.h", "long long v;");
    let after = ask("i686-linux-gnu");
    assert_eq!(
        (after.succeeds().summary("provider"), after.summary("result")),
        ("reused", "created")
    );
}
