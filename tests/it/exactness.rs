//! No faster way may change an answer: the programs in `tests/traps`, and a few that need more.

use crate::trap::{self, Setting, USUAL};
use crate::world::*;

const LIBRARY: &str = "struct L {\n#ifdef WIDE\nlong v;\n#else\nint v;\n#endif\n};";

fn check(settings: &[Setting<'_>]) {
    let mut faults = Vec::new();
    for setting in settings {
        for trap in trap::chosen_for(*setting) {
            if let Some(fault) = trap.fault(*setting) {
                faults.push(format!("{} with {}: {fault}", trap.name, setting.clang));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn check_each_clang(setting: Setting<'_>) {
    check(&Vec::from_iter(clangs().iter().map(|clang| Setting { clang, ..setting })));
}

#[test]
fn an_ordinary_executable_gives_what_each_trap_expects() {
    check(&[Setting { backend: "clang-plain", ..USUAL }]);
}

#[test]
fn in_cxx17() {
    check_each_clang(USUAL);
}

#[test]
fn in_cxx20() {
    check_each_clang(Setting { standard: "c++20", ..USUAL });
}

#[test]
fn with_libcxx() {
    check(&[Setting { standard: "c++20", options: &["-stdlib=libc++"], ..USUAL }]);
}

#[test]
fn when_optimizing() {
    check(&[Setting { options: &["-O2"], ..USUAL }]);
}

#[test]
fn with_a_layer_for_each_header() {
    check(&[Setting { has_fixed_planner: true, ..USUAL }]);
}

/// Each trap's priming is learned from earlier providers.
#[test]
fn after_learning() {
    let mut faults = Vec::new();
    let mut learned = 0;
    for trap in trap::all().iter().filter(|trap| trap.runs_on(CLANG)) {
        let world = World::new();
        let request = trap.request(&world, USUAL);
        let lessons = request["primeSources"].as_array().unwrap().clone();
        if lessons.is_empty() {
            continue;
        }
        let request = request.with(json!({"primeSources": []}));
        for (number, lesson) in lessons.iter().flat_map(|it| [it, it]).enumerate() {
            world.settle(&request);
            world.ask_at_once(&request.clone().with(teaching(lesson.as_str().unwrap(), number)));
        }
        learned += usize::from(world.settle(&request).is_primed());
        let fault = trap.wrong_outcome(&world.ask(&request), USUAL);
        faults.extend(fault.map(|fault| format!("{}: {fault}", trap.name)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(learned >= 10, "{learned}");
}

/// A provider with enough inline functions to become a lesson, when another like it has been seen.
fn teaching(lesson: &str, number: usize) -> Value {
    source(&format!(
        "{lesson}\ntemplate <int N> int filler() {{ return N; }}\n\
         int cosmo_eval_entry() {{ return filler<0>() + filler<1>() + filler<2>() + {number}; }}"
    ))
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
    world.write("t.h", "template <class T> int get(T x) { if (x) return 1; }");
    let primed = json!({"headers": ["t.h"], "primeSources": ["inline int p() { return get(1); }"]});
    let answer = world.ask(&returning("get(1)").with(primed));
    assert_has(answer.succeeds().diagnostics()[0]["message"].as_str().unwrap(), "-Wreturn-type");
}

#[test]
fn forced_includes_come_first_and_only_once() {
    let world = World::new().with_fixed_planner();
    world
        .write("first.h", "inline int n; static int r = ++n;\n#define WIDE")
        .write("lib.h", LIBRARY)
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
