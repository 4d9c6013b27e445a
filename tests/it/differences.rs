//! Each difference from an ordinary executable that `docs/exactness.md` admits, shown to be real.

use crate::world::*;

/// Our value, and an ordinary executable's.
fn both(world: &World, text: &str, expression: &str, more: Value) -> [String; 2] {
    let request =
        source(&format!("{text}\nauto cosmo_eval_entry() {{ return {expression}; }}")).with(more);
    [world.ask(&request), world.ask(&plainly(request))].map(|answer| answer.value().to_owned())
}

fn with_header(header: &str, text: &str, expression: &str) -> [String; 2] {
    both(World::new().write("h.h", header), text, expression, json!({"headers": ["h.h"]}))
}

fn with_support(support: &str, text: &str, expression: &str) -> [String; 2] {
    let world = World::new();
    world.config("support.s.sources = ['s.cpp']").write("s.cpp", support);
    both(&world, text, expression, json!({"supportLibraryIdentities": ["s"]}))
}

#[test]
fn a_system_header_can_see_modules() {
    let world = World::new();
    world.write("root/usr/include/lib.h", "constexpr int asked = __has_feature(modules);");
    let options =
        json!(["-Xclang", "-internal-isystem", "-Xclang", world.path("root/usr/include")]);
    let more = json!({"headers": ["<lib.h>"], "compileOptions": options});
    assert_eq!(both(&world, "", "asked", more), ["1", "0"]);
}

#[test]
fn a_question_about_modules_can_be_pasted_together() {
    let header = "#define ASK(a, b) __has_feature(a##b)\nconstexpr int asked = ASK(mod, ules);";
    assert_eq!(with_header(header, "", "asked"), ["1", "0"]);
}

#[test]
fn a_template_that_a_header_instantiated_does_not_see_a_later_overload() {
    let header = "struct S {}; inline int f(S, long) { return 1; }\n\
                  template <class T> int g(T t) { return f(t, 0); } inline int used() { return g(S()); }";
    assert_eq!(with_header(header, "int f(S, int) { return 2; }", "g(S())"), ["1", "2"]);
}

#[test]
fn equal_string_literals_in_functions_may_have_different_addresses() {
    let header = "inline const char *text() { return \"same\"; }";
    assert_eq!(
        with_header(header, "const char *own = \"same\";", "text() == own"),
        ["false", "true"]
    );
}

#[test]
fn a_warning_that_needs_the_class_and_its_methods_is_not_given() {
    let world = World::new();
    world.write("h.h", "class C { int idle; public: int f(); };");
    let request = source("int C::f() { return 1; } int cosmo_eval_entry() { return 1; }")
        .with(json!({"headers": ["h.h"], "compileOptions": ["-Wunused-private-field"]}));
    let counts =
        [world.ask(&request), world.ask(&plainly(request))].map(|it| it.diagnostics().len());
    assert_eq!(counts, [0, 1]);
}

#[test]
fn a_header_can_see_how_it_was_brought_in() {
    let [ours, plain] = with_header("constexpr const char *base = __BASE_FILE__;", "", "base");
    assert_ne!(ours, plain);
}

#[test]
fn a_provider_is_a_shared_object() {
    let text = "#ifdef __PIE__\nbool pie = true;\n#else\nbool pie = false;\n#endif";
    assert_eq!(with_header("", text, "pie"), ["false", "true"]);
    let own_malloc = "extern \"C\" { void *__libc_malloc(unsigned long); char *strdup(const char *); int count;\n\
                      void *malloc(unsigned long size) { ++count; return __libc_malloc(size); } }";
    assert_eq!(with_header("", own_malloc, "count = 0, strdup(\"a\"), count"), ["0", "1"]);

    let text = "#include <cstdio>\nstruct Last { ~Last() { std::puts(\"bye\"); } }; thread_local Last last;\n\
                void cosmo_eval_entry() { (void)&last; }";
    let world = World::new();
    let printed = [world.ask(&source(text)), world.ask(&plainly(source(text)))];
    assert_eq!(printed.map(|it| it["capturedOutput"]["stdoutBytes"].clone()), [0, 4]);
}

#[test]
fn a_support_library_is_another_shared_object() {
    let weak = "__attribute__((weak)) int hook() { return 1; }";
    assert_eq!(with_support("int hook() { return 2; }", weak, "hook()"), ["1", "2"]);
    let item = |name| format!("__attribute__((used, section(\"t\"))) int {name} = 1;");
    let text = format!("extern \"C\" int __start_t[], __stop_t[]; {}", item("own"));
    assert_eq!(with_support(&item("theirs"), &text, "__stop_t - __start_t"), ["1", "2"]);
    let first = "int order; static int own = order = order * 10 + 1;";
    let second = "extern int order; static int theirs = order = order * 10 + 2;";
    assert_eq!(with_support(second, first, "order"), ["21", "12"]);
}

#[test]
fn sigsys_cannot_be_blocked_in_the_sandbox() {
    let text = "#include <csignal>\nint blocked() { sigset_t set; sigfillset(&set); sigprocmask(SIG_BLOCK, &set, nullptr);\n\
                sigprocmask(SIG_BLOCK, nullptr, &set); return sigismember(&set, SIGSYS); }";
    assert_eq!(with_header("", text, "blocked()"), ["0", "1"]);
}
