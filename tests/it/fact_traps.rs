//! Declarations whose facts are easy to get wrong. Each expected value is also given to Clang as a
//! `static_assert`, where C++ can state it.

use crate::facts::each;
use crate::world::*;

/// A header, asked about both as text and as a module, which must agree.
struct Subject {
    world: World,
    request: Value,
}

impl Subject {
    fn new(header: &str) -> Self {
        Self::with(header, json!({}))
    }

    fn with(header: &str, more: Value) -> Self {
        let world = World::new();
        world.write("a.h", header);
        Self { world, request: json!({"headers": ["a.h"]}).with(more) }
    }

    #[track_caller]
    fn ask(&self, query: Value) -> Value {
        let request = self.request.clone().with(json!({"requestedFacts": [query]}));
        let [settled, as_text] =
            [request.clone(), request.with(json!({"backend": "clang-textual"}))]
                .map(|it| self.world.ask(&it).succeeds()["requestedCppFacts"][0].clone());
        assert_eq!(settled, as_text);
        settled
    }

    /// These fields of each declaration, with `|` between declarations.
    #[track_caller]
    fn rows(&self, query: Value, fields: &[&str]) -> String {
        let show = |it: &Value| it.as_str().map_or(it.to_string(), str::to_owned);
        let row = |it: &Value| Vec::from_iter(fields.iter().map(|name| show(&it[name]))).join(" ");
        Vec::from_iter(each(&self.ask(query)["declarations"]).map(row)).join("|")
    }

    #[track_caller]
    fn lookup(&self, name: &str, field: &str) -> String {
        self.rows(json!({"lookup": name}), &[field])
    }

    fn clang_accepts(&self, text: &str) -> bool {
        self.world.write("a.cpp", format!("#include \"a.h\"\n{text}"));
        let mut clang = std::process::Command::new(CLANG);
        clang.args(["-std=c++20", "-fsyntax-only", "a.cpp"]).current_dir(&self.world.root);
        finish(start(&mut clang, b"")).code == Some(0)
    }
}

#[test]
fn access_is_what_clang_enforces() {
    let subject = Subject::new(
        "struct B { void open(); protected: void guarded(); };
         struct Opens : B { using B::guarded; private: using B::open; };
         struct Hides : private B {};
         struct Guards : protected B {};
         template <class T> struct Of { void open(); protected: void guarded(); };
         template <class T> struct Private : private Of<T> { using Of<T>::guarded; };
         using Made = Private<int>;",
    );
    for (class, member, access) in [
        ("Opens", "guarded", "public"),
        ("Opens", "open", "private"),
        ("Hides", "open", "private"),
        ("Guards", "open", "protected"),
        ("Made", "open", "private"),
        ("Made", "guarded", "public"),
    ] {
        assert_eq!(
            subject.lookup(&format!("{class}::{member}"), "access"),
            access,
            "{class} {member}"
        );
        let call = format!("void f({class} &it) {{ it.{member}(); }}");
        assert_eq!(subject.clang_accepts(&call), access == "public");
    }
}

#[test]
fn inherited_members_are_those_that_clang_finds() {
    let subject = Subject::new(
        "struct V { virtual void f(); };
         struct L : virtual V { void f() override; };
         struct R : virtual V {};
         struct Diamond : R, L {};
         struct B { B(int); B(const B &); B(B &&); };
         struct D : B { using B::B; };
         template <class T> struct Base { Base(T); Base(const Base &); };
         template <class T> struct Derived : Base<T> { using Base<T>::Base; };",
    );
    assert_eq!(subject.lookup("Diamond::f", "qualifiedName"), "L::f");
    assert_eq!(subject.rows(json!({"members": "D"}), &["signature"]), "B(int)");
    assert_eq!(subject.rows(json!({"members": "Derived<long>"}), &["signature"]), "Base(long)");
}

#[test]
fn a_type_is_found_beside_a_namesake() {
    let subject = Subject::new(
        "#include <sys/stat.h>
         enum e { A }; int e();
         typedef struct P { int x; } P;
         template <class T> struct Box { T inner; };
         struct hidden : Box<int> {}; int hidden();",
    );
    assert_eq!(subject.lookup("stat::st_size", "kind"), "field");
    assert_eq!(subject.rows(json!({"members": "stat", "prefix": "st_si"}), &["name"]), "st_size");
    assert_eq!(subject.rows(json!({"members": "e"}), &["name"]), "A");
    assert_eq!(subject.rows(json!({"members": "hidden"}), &["name"]), "inner");
    assert_eq!(subject.lookup("P", "kind"), "struct|alias");
}

#[test]
fn each_declaration_has_its_own_comment() {
    let subject = Subject::new(
        "#define API
int two; // One
         // and two.
int bare;
int f; /* F */ int g; /* G */
/// Marked.
[[nodiscard]]
API
int marked();
/// Linked.
extern \"C\"
int linked();
enum { A /**< a */, B /**< b */ };
",
    );
    assert_eq!(
        subject.rows(json!({"members": "::", "header": "a.h"}), &["name", "doc"]),
        "API null|two One\nand two.|bare null|f F|g G|marked Marked.|linked Linked.|A a|B b"
    );
}

#[test]
fn values_are_clangs() {
    let header = "enum E : wchar_t { A = (wchar_t)0xFFFFFFFF };";
    for (triple, value) in [
        ("x86_64-pc-windows-msvc", "65535"),
        ("aarch64-linux-gnu", "4294967295"),
        ("x86_64-linux-gnu", "-1"),
    ] {
        let subject = Subject::with(header, json!({"target": {"targetTriple": triple}}));
        assert_eq!(subject.lookup("A", "value"), value);
    }
    let subject = Subject::new(
        "#include <type_traits>
#define S (1 << 40)
#define KEPT 1
#pragma push_macro(\"KEPT\")
#undef KEPT
#define KEPT 2
#pragma pop_macro(\"KEPT\")
template <class> struct Box;
template <template <class> class C = Box> struct Takes;",
    );
    assert_eq!(subject.lookup("S", "value"), "null");
    assert!(!subject.clang_accepts("static_assert(S || true);"));
    assert_eq!(subject.rows(json!({"lookup": "KEPT"}), &["definition", "value"]), "KEPT 1 1");
    assert_eq!(subject.lookup("std::integral_constant<int, 5>::value", "value"), "5");
    let takes = subject.ask(json!({"lookup": "Takes"}));
    assert_eq!(takes["declarations"][0]["templateParams"][0]["default"], "Box");
}

#[test]
fn a_macro_that_only_starts_like_a_constant_has_no_value() {
    let subject = Subject::new(
        "#define M_A 1, 2, 3
#define M_B (0),
#define M_C 1, unknown
#define M_D 1 2
#define M_E \"text\" unknown
#define M_F 1, other = 2
#define M_G other
#define M_H M_A
template <int A, int B> constexpr int sum = A + B;
#define M_I sum<1, 2>
#define M_J \"one \" \"text\"",
    );
    assert_eq!(
        subject.rows(json!({"members": "::", "prefix": "M_"}), &["value"]),
        "null|null|null|null|null|null|null|null|3|one text"
    );
    assert!(subject.clang_accepts("static_assert(M_I == 3);"));
    assert!(!subject.clang_accepts("static_assert((M_A) == 1);"));
}

#[test]
fn conditions_are_evaluated() {
    let in_standard = |name: &str| json!({"target": {"cxxStandard": name}});
    let header = "namespace n { constexpr int N = 4;
        struct A { explicit(0) A(int); explicit(N == 4) A(void *); explicit(N < 4) operator int(); }; }";
    let subject = Subject::with(header, in_standard("c++20"));
    assert_eq!(subject.rows(json!({"members": "n::A"}), &["explicit"]), "false|true|false");
    assert!(
        subject.clang_accepts("n::A a = 1; int b = a;")
            && !subject.clang_accepts("n::A a = nullptr;")
    );

    let header = "void f() noexcept(sizeof(int) == 4); void g() noexcept(sizeof(int) == 3);";
    let subject = Subject::with(header, in_standard("c++14"));
    assert_eq!(
        subject.rows(json!({"members": "::", "header": "a.h"}), &["noexcept"]),
        "true|false"
    );
}

#[test]
fn a_vectorcall_function_has_the_symbol_that_nm_shows() {
    let subject = Subject::new("extern \"C\" void __vectorcall f(double, char);");
    subject.world.write("b.cpp", "#include \"a.h\"\nvoid g() { f(1, 2); }");
    subject.world.tool(CLANG, &["-c", "b.cpp"]);
    let undefined = subject.world.tool("nm", &["-uj", "--without-symbol-versions", "b.o"]);
    assert_has(&subject.world.tool("strings", &["b.o"]), "f@@16");
    assert!(undefined.starts_with('f'));
    assert_eq!(subject.lookup("f", "objectSymbol"), "f@@16");
}

#[test]
fn options_that_change_the_drivers_defaults_are_taken() {
    for option in ["-Ofast", "-ffp-model=fast", "-ffp-model=strict", "-fgnuc-version=0", "-Os"] {
        let subject = Subject::with("int f();", json!({"compileOptions": [option]}));
        assert_eq!(subject.lookup("f", "kind"), "function", "{option}");
    }
}

#[test]
fn what_a_headers_template_uses_is_resolved_in_every_state() {
    let subject = Subject::new(
        "template <class T> struct B { auto h() { return T(); } void g() noexcept(sizeof(T) > 1) {} };
         template <class T> void use() { B<T> b; b.h(); b.g(); }
         inline void start() { use<long>(); }",
    );
    assert_eq!(
        subject.rows(json!({"members": "B<long>"}), &["signature", "noexcept"]),
        "long h() false|void g() true"
    );
}

#[test]
fn an_unsaved_header_with_an_error_still_completes() {
    let subject = Subject::new("struct P { int x; };");
    let overlays = json!({"a.h": "struct P { int x, y; };\nint broken = ;"});
    let ask = |query: Value| {
        let request = json!({"overlays": overlays, "requestedFacts": [query]});
        subject.world.ask_at_once(&subject.request.clone().with(request))
    };
    let answer = ask(json!({"members": "P"}));
    answer.fails("context-compile-failed", "expected expression");
    assert_eq!(answer["requestedCppFacts"][0]["declarations"][1]["name"], "y");
    // A layout could be wrong.
    assert_eq!(ask(json!({"type": "P"}))["requestedCppFacts"], json!([]));
}

#[test]
fn a_prelude_that_is_cut_off_has_a_place() {
    for text in ["int a;\nint b =", "int a;\ntemplate <class T>", "int a;\nint f(int"] {
        let answer = World::new().ask_at_once(&json!({"prelude": [text]}));
        let span = &answer.fails("context-compile-failed", "")["span"];
        assert_eq!(span["line"], 2, "{text}");
        assert_has(span["file"].as_str().unwrap(), "prelude");
    }
}

#[test]
fn local_classes_of_one_name_are_never_confused() {
    let subject = Subject::new(
        "inline auto one() { struct L { virtual void f() {} int x; }; return L(); }
         inline auto two() { struct L { virtual void f() {} long x; }; return L(); }",
    );
    let queries = ["one", "two"].map(|name| json!({"type": format!("decltype({name}())")}));
    let answer =
        subject.world.ask(&subject.request.clone().with(json!({"requestedFacts": queries})));
    for (facts, size) in each(&answer["requestedCppFacts"]).zip([12, 16]) {
        assert_eq!(facts["dataSize"], size, "{facts}");
    }
}

#[test]
fn an_umbrella_header_brings_in_its_library() {
    let subject = Subject::new("#include <zlib.h>");
    let names = |included: bool| {
        subject
            .rows(json!({"members": "::", "header": "<zlib.h>", "included": included}), &["name"])
            + "|"
    };
    let (own, all) = (names(false), names(true));
    assert!(!own.contains("|uLong|") && all.contains("|uLong|") && all.contains("|deflate|"));
    assert!(!all.contains("|size_t|") && !all.contains("|getpid|"));
}

#[test]
fn a_listing_shows_what_is_static_virtual_or_deleted() {
    let subject = Subject::new(
        "template <class T> struct Box { T held = T(2); };
         struct S { virtual int f() = 0; static int g(); void h() = delete; int a = 1 + 2, b{3}; int c : 4; };",
    );
    let rows = subject.rows(json!({"members": "S"}), &["pure", "default"]);
    assert_eq!(rows, "true null|false null|false null|null 1 + 2|null {3}|null null");
    assert_eq!(subject.lookup("Box<int>::held", "default"), "T(2)");
    let shown = subject.world.run(&["members", "-H", "a.h", "S"]).succeeds().stdout;
    for line in ["virtual int f() = 0", "static int g()", "void h() = delete", "a: int = 1 + 2"] {
        assert_has(&shown, line);
    }
    subject.world.write(
        "a.h",
        "struct A { virtual ~A(); }; struct B { virtual ~B(); }; struct C : A, B {};",
    );
    let drawn = subject.world.run(&["facts", "-H", "a.h", "C"]).succeeds().stdout;
    assert_has(&drawn, "8     8  /* virtual table pointer */");
}

#[test]
fn libclang_stays_loaded_and_its_end_costs_no_answer() {
    let subject = Subject::new("int f();");
    let mut server = subject.world.serve(&[]);
    let mut ask = |name: &str| {
        let request = subject.request.clone().with(json!({"requestedFacts": [{"lookup": name}]}));
        let found = server.ask(&request).succeeds()["requestedCppFacts"][0]["declarations"].clone();
        let helpers = server.descendants().into_iter();
        (found, Vec::from_iter(helpers.filter(|pid| command_line(*pid).contains("libclang"))))
    };
    let (_, first) = ask("f");
    subject.world.write("a.h", "/// New.\nlong g();");
    let (found, second) = ask("g");
    assert_eq!((&found[0]["doc"], first.len(), &second), (&json!("New."), 1, &first));
    signal(first[0], rustix::process::Signal::KILL);
    eventually("it ended", || state_of(first[0]).is_none());
    assert_eq!(ask("f").0, json!([]));
}
