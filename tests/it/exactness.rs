//! Modules must not change the answer: small programs that break systems of this kind.

use crate::world::*;

struct Trap {
    /// Files, in the order in which they are the context's headers. A name with `-` is only written.
    files: &'static [(&'static str, &'static str)],
    source: &'static str,
    ask: &'static str,
    more: Value,
    /// The value, or `!` and part of the error.
    right: &'static str,
    /// Whether every header must stay a module.
    as_modules: bool,
}

fn trap(
    files: &'static [(&'static str, &'static str)],
    source: &'static str,
    ask: &'static str,
    right: &'static str,
) -> Trap {
    Trap { files, source, ask, more: json!({}), right, as_modules: true }
}

impl Trap {
    fn needs_text(self) -> Self {
        Self { as_modules: false, ..self }
    }

    fn given(self, more: Value) -> Self {
        Self { more, ..self }
    }
}

const LIB: (&str, &str) = ("lib.h", "struct L {\n#ifdef WIDE\nlong v;\n#else\nint v;\n#endif\n};");
const NARROWS: (&str, &str) = ("h.h", "template <class T> int cv(T x) { char c{x}; return c; }");
const CONFIG: (&str, &str) = ("config.h", "#define WIDE");

#[rustfmt::skip]
fn traps() -> Vec<Trap> {
    let prime = json!({"primeSources": ["inline int p() { return get<int>(); }"]});
    vec![
        trap(&[("h.h", "#define _GLIBCXX_USE_CXX11_ABI 0\n#include <string>")], "", "sizeof(std::string)", "8"),
        trap(&[("h.h", "struct S {\n#ifdef INT_MAX\nlong v;\n#else\nchar v;\n#endif\n};")], "", "sizeof(S)", "1"),
        trap(&[("h.h", "#pragma pack(1)")], "struct T { char c; int i; };", "sizeof(T)", "5").needs_text(),
        trap(&[("h.h", "inline int y1 = 5;")], "", "y1", "5"),
        trap(&[("h.h", "inline int f(long l) { char c{l}; return c; }")], "", "f(300)", "!cannot be narrowed").needs_text(),
        trap(&[("h.h", "#undef GIVEN")], "#ifdef GIVEN\nint d = 1;\n#else\nint d = 0;\n#endif", "d", "0").given(json!({"compileOptions": ["-DGIVEN"]})).needs_text(),
        trap(&[("h.h", "static int v = 1;\ntemplate <class T> int get() { return v; }")], "", "v = 7, get<int>()", "7").given(prime),
        trap(&[], "static int abs(int) { return 9; }", "abs(-1)", "9"),
        trap(&[CONFIG, LIB], "", "sizeof(L)", "8"),
        trap(&[LIB, CONFIG], "", "sizeof(L)", "4"),
        trap(&[("a.h", "struct A { int v = 3; };"), ("b.h", "inline int b() { return A().v; }")], "", "b()", "3"),
        trap(&[("-list.def", "X(a) X(b)"), ("h.h", "#define X(n) +1\nconstexpr int first = 0\n#include \"-list.def\"\n;\n#undef X")],
             "#define X(n) +10\nconstexpr int second = 0\n#include \"-list.def\"\n;", "first + second", "22"),
        trap(&[("once.h", "#pragma once\nstruct O { char c[3]; };")], "int before;\n#include \"once.h\"\n#include \"alias.h\"", "sizeof(O)", "3"),
        trap(&[("once.h", "#pragma once\nstruct O { char c[3]; };")], "#include \"alias.h\"\n#include \"once.h\"", "sizeof(O)", "3"),
        trap(&[("h.h", "#include <cassert>")], "#define NDEBUG\n#include <cassert>", "assert(false), 1", "1"),
        trap(&[("h.h", "#include <cassert>")], "#include <cassert>", "assert(false), 1", "!Assertion `false' failed"),
        trap(&[("h.h", "inline int n = 0; static int r = ++n;")], "", "n", "1"),
        trap(&[("h.h", "struct B { virtual ~B() {} }; struct E : B { int v = 6; };\ninline void boom() { throw E(); }")],
             "int caught() { try { boom(); } catch (B &b) { return dynamic_cast<E &>(b).v; } return 0; }", "caught()", "6"),

        // More of the same kinds: state that a module would drop,
        trap(&[("h.h", "#pragma ms_struct on")], "struct T { char a : 1; int b : 1; };", "sizeof(T)", "8").needs_text(),
        trap(&[("h.h", "#define M 1\n#pragma push_macro(\"M\")\n#undef M\n#define M 2")], "#pragma pop_macro(\"M\")", "M", "1").needs_text(),
        trap(&[("h.h", "#define PUSH _Pragma(\"push_macro(\\\"M\\\")\")\n#define M 1"), ("g.h", "PUSH\n#undef M\n#define M 2")], "#pragma pop_macro(\"M\")", "M", "1").needs_text(),
        trap(&[("h.h", "#define M(x) x + 1"), ("g.h", "#pragma push_macro(\"M\")\n#undef M\n#pragma pop_macro(\"M\")")], "", "M(2)", "3"),
        trap(&[("h.h", "#define M 1")], "#pragma push_macro(\"M\")\n#undef M\n#pragma pop_macro(\"M\")\n#ifndef M\n#define M 2\n#endif", "M", "1"),
        trap(&[("h.h", "#pragma clang diagnostic error \"-Wunused-variable\"")], "void f() { int idle; }", "1", "!unused variable").needs_text(),
        trap(&[("h.h", "#define pop 2\n#define push 1\n#pragma pack(push)\n#pragma pack(pop)")], "struct T { char c; int i; };", "sizeof(T)", "6").needs_text(),
        trap(&[("h.h", "#pragma GCC poison banned")], "int banned;", "1", "!poisoned").needs_text(),
        trap(&[("h.h", "namespace open {")], "int v = 4; }", "open::v", "4").needs_text(),
        trap(&[("h.h", "namespace { int f(int) { return 1; } }")], "namespace { int f(long) { return 2; } int g() { return f(0); } }", "g()", "1").needs_text(),
        trap(&[("h.h", "#pragma pack(push, 1)\nstruct P { char c; int i; };\n#pragma pack(pop)\n#pragma push_macro(\"M\")\n#define M 2\n#pragma pop_macro(\"M\")\nint c = __COUNTER__;")],
             "struct T { char c; int i; };", "sizeof(P) * 100 + sizeof(T) * 10 + __COUNTER__ + __INCLUDE_LEVEL__", "581"),
        trap(&[("h.h", "#include \"-lib.h\""), ("g.h", "#ifdef GIVEN\n#error lost\n#endif"), ("-lib.h", "#pragma GCC system_header\n#undef GIVEN\n#pragma GCC diagnostic ignored \"-Wreturn-type\"")],
             "int f() {}\n#ifdef GIVEN\n#error lost\n#endif", "1", "1").given(json!({"compileOptions": ["-DGIVEN", "-Werror"]})),
        // warnings and errors that belong to a header,
        trap(&[NARROWS], "", "cv(300)", "!cannot be narrowed").needs_text(),
        trap(&[NARROWS], "#pragma clang diagnostic ignored \"-Wc++11-narrowing\"", "cv(300)", "!cannot be narrowed").needs_text(),
        trap(&[("h.h", "template <class T> char cv(T x) { return x; }")], "#pragma clang diagnostic error \"-Wconversion\"", "cv(7)", "7"),
        trap(&[("h.h", "#pragma clang diagnostic push\n#pragma clang diagnostic error \"-Wunused-function\"\nstatic void idle() {}\n#pragma clang diagnostic pop")], "", "1", "!unused function").needs_text(),
        trap(&[("h.h", "template <class T> int get(T x) { if (x) return 1; }")], "", "get(1)", "!does not return a value")
            .given(json!({"primeSources": ["inline int p() { return get(1); }"], "compileOptions": ["-Werror"]})).needs_text(),
        // what depends on the order of instantiation,
        trap(&[("h.h", "inline int id(int n) { return n; } inline int n = id(4);\ntemplate <class T> struct R { static inline int v = ++n; R() { (void)v; } }; struct A : R<A> { A() {} };")], "", "n", "5").needs_text(),
        trap(&[("h.h", "template <class T> struct Tr { static const int v = 1; };\n#define POINTERS template <class T> struct Tr<T *> { static const int v = 2; };")], "POINTERS", "+Tr<int *>::v", "2")
            .given(json!({"primeSources": ["inline int p() { return Tr<int *>::v; }"]})),
        trap(&[("h.h", "template <auto = [] {}> struct U { static inline int n; }; using A = U<>;"), ("g.h", "using B = U<>;")], "", "A::n = 1, B::n = 2, A::n", "1")
            .given(json!({"target": {"cxxStandard": "c++20"}})).needs_text(),
        // options that act outside the compiler or on our own text,
        trap(&[], "", "size", "3").given(json!({"compileOptions": ["-Dsize=3"]})),
        trap(&[], "volatile float tiny = 1e-38f, scale = 1e-3f, product = tiny * scale;", "product == 0", "true").given(json!({"compileOptions": ["-ffast-math"]})),
        // second copies of what must be one thing,
        trap(&[("h.h", "constexpr const char *T = \"hello\"; inline const char *find(char c) { auto p = T; while (*p != c) ++p; return p; }")], "", "find('l') - T", "2"),
        trap(&[("h.h", "inline int make() { return 7; } inline thread_local int t = make(); inline int f() { return t; }")], "", "f()", "7"),
        trap(&[("h.h", "inline int make() { return 7; } thread_local int t = make();"), ("g.h", "inline int f() { return t; }")], "", "f() + t", "14"),
        trap(&[("h.h", "static int n; inline int next() { return ++n; }")], "", "n = 4, next()", "5"),
        trap(&[("h.h", "static const char tag[] = \"t\"; inline const char *get() { return tag; }")], "", "get() == tag", "true"),
        trap(&[("h.h", "inline int &slot() { static int v; return v; }"), ("g.h", "inline int read() { return slot(); }")], "", "slot() = 8, read()", "8"),
        trap(&[("h.h", "inline int base = 2; template <class T> struct S { static inline int v = base + 1; }; inline int f() { return S<int>::v; }")], "", "f()", "3").needs_text(),
        trap(&[("h.h", "struct Tag { int v; Tag() : v(3) {} }; template <int> static const Tag tag; template <class T> struct S { static inline Tag v; };\ninline int f() { return tag<1>.v + S<int>::v.v; }")], "", "f()", "6"),
        trap(&[("h.h", "inline int n; __attribute__((constructor)) void init() { n += 2; }")], "", "n", "2"),
        // and what only the linker would get right.
        trap(&[("h.h", "template <class T> T late(T); inline int f() { return late(2); }")], "template <class T> T late(T x) { return x * 4; }", "f()", "8").needs_text(),
        trap(&[("h.h", "int hook(); inline int f() { return hook() + 1; }")], "int hook() { return 4; }", "f()", "5"),
        trap(&[], "extern \"C\" int atexit(void (*)()); void last() {}", "atexit(last)", "0"),
        trap(&[], "extern \"C\" char *realpath(const char *, char *);", "realpath(\"\", nullptr) == nullptr && *({ extern int *e() __asm__(\"__errno_location\"); e(); }) == 2", "true"),
    ]
}

fn check(clang: &str, standard: &str, options: &[&str]) {
    for trap in traps() {
        let world = World::new();
        let uses_libstdcxx = trap.files.iter().any(|(_, text)| text.contains("_GLIBCXX"));
        trap.files.iter().for_each(|(name, text)| _ = world.write(name, format!("{text}\n")));
        std::os::unix::fs::symlink("once.h", world.path("alias.h")).unwrap();
        let headers =
            trap.files.iter().map(|(name, _)| *name).filter(|name| !name.starts_with('-'));
        let mut request = source(&format!("{}\nauto cosmo_eval_entry() {{ return {}; }}", trap.source, trap.ask)).with(json!({
            "headers": Vec::from_iter(headers), "target": {"cxxStandard": standard}, "compileOptions": [],
            "toolchainIdentity": {"clangExecutable": clang},
        })).with(trap.more);
        request["compileOptions"]
            .as_array_mut()
            .unwrap()
            .extend(options.iter().map(|it| json!(it)));
        let right =
            if uses_libstdcxx && options.contains(&"-stdlib=libc++") { "24" } else { trap.right };
        let (answer, context) =
            (world.ask(&request), format!("{clang} {standard} {:?} {}", trap.files, trap.source));
        match (right.strip_prefix('!'), answer.error()) {
            (Some(part), Some(error)) => assert_has(error["message"].as_str().unwrap(), part),
            (_, error) => assert_eq!(
                (answer["serializedOutput"].as_str(), error),
                (Some(right), None),
                "{context}"
            ),
        }
        let is_modules =
            answer.summary("mode") == "modules" && !answer.summary("message").contains("as text");
        assert!(is_modules || !trap.as_modules, "{context}: {}", answer.summary("message"));
    }
}

#[test]
fn in_cxx17() {
    clangs().iter().for_each(|clang| check(clang, "c++17", &[]));
}

#[test]
fn in_cxx20() {
    clangs().iter().for_each(|clang| check(clang, "c++20", &[]));
}

#[test]
fn with_libcxx() {
    check(CLANG, "c++20", &["-stdlib=libc++"]);
}

#[test]
fn when_optimizing() {
    check(CLANG, "c++17", &["-O2"]);
}

#[test]
fn a_replaced_operator_new_also_serves_the_standard_library() {
    let text = "#include <cstdlib>\n#include <stdexcept>\nint count;\nvoid *operator new(std::size_t n) { ++count; return std::malloc(n); }\n\
                void operator delete(void *p) noexcept { std::free(p); }\nint cosmo_eval_entry() { count = 0; std::runtime_error e(\"text\"); return count; }";
    assert_eq!(World::new().ask(&source(text)).value(), "1");
}

#[test]
fn warnings_are_those_of_the_whole_program() {
    let world = World::new();
    world
        .write("a.h", "inline int g(); inline int f() { return g(); }")
        .write("b.h", "inline int g() { return 3; }");
    let answer = world.ask(&returning("f()").with(json!({"headers": ["a.h", "b.h"]})));
    assert_eq!((answer.value(), answer.diagnostics()), ("3", &[][..]));

    world.write("t.h", "template <class T> int get(T x) { if (x) return 1; }");
    let primed = json!({"headers": ["t.h"], "primeSources": ["inline int p() { return get(1); }"]});
    let answer = world.ask(&returning("get(1)").with(primed));
    assert_has(answer.succeeds().diagnostics()[0]["message"].as_str().unwrap(), "-Wreturn-type");
}

#[test]
fn forced_includes_come_first_and_only_once() {
    let world = World::new();
    world
        .write("first.h", "inline int n; static int r = ++n;\n#define WIDE")
        .write(LIB.0, LIB.1)
        .write("macros.h", "#define M 3\nint dropped;");
    let answer = world.ask(
        &returning("sizeof(L) + n")
            .with(json!({"compileOptions": ["-include", "first.h"], "headers": ["lib.h"]})),
    );
    assert_eq!((answer.value(), answer.artifacts("module").len()), ("9", 2));
    let answer = world.ask(
        &returning("M")
            .with(json!({"compileOptions": ["-imacros", "macros.h"], "headers": ["lib.h"]})),
    );
    assert_eq!((answer.value(), answer.summary("mode")), ("3", "textual"));
}
