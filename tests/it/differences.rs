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

#[test]
fn a_question_about_modules_can_be_pasted_together() {
    let header = "#define ASK(a, b) __has_feature(a##b)\nconstexpr int asked = ASK(mod, ules);";
    assert_eq!(with_header(header, "", "asked"), ["1", "0"]);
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
fn sigsys_cannot_be_blocked_in_the_sandbox() {
    let text = "#include <csignal>\nint blocked() { sigset_t set; sigfillset(&set); sigprocmask(SIG_BLOCK, &set, nullptr);\n\
                sigprocmask(SIG_BLOCK, nullptr, &set); return sigismember(&set, SIGSYS); }";
    assert_eq!(with_header("", text, "blocked()"), ["0", "1"]);
}
