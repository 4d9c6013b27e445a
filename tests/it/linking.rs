//! A provider is linked within the evaluator, and behaves as it does in an ordinary executable.

use crate::world::*;

/// Programs that need each thing that a linker provides.
const PROGRAMS: &[(&str, &str)] = &[
    (
        "exceptions through many frames",
        "#include <stdexcept>\nint log; struct Mark { int n; ~Mark() { log = log * 10 + n; } };
         template <int N> void dive() { Mark m{N}; if constexpr (N > 1) dive<N - 1>(); else throw std::range_error(\"7\"); }
         int cosmo_eval_entry() { try { dive<5>(); } catch (const std::runtime_error &e) { return log * 10 + *e.what() - '0'; } return 0; }",
    ),
    (
        "initializers in order of priority",
        "int log; struct Mark { Mark(int n) { log = log * 10 + n; } }; Mark last(3);
         Mark second __attribute__((init_priority(2000)))(2); Mark first __attribute__((init_priority(101)))(1);
         template <class T> Mark unordered(4); int cosmo_eval_entry() { (void)&unordered<int>; return log; }",
    ),
    (
        "destructors at exit",
        "#include <cstdio>\nstruct Last { ~Last() { std::puts(\"bye\"); } }; int cosmo_eval_entry() { static Last last; return 1; }",
    ),
    (
        "pointers in data",
        "#include <cstdlib>\n#include <cstring>\nextern char **environ; char ***outer = &environ + 1;
         int table[3] = {1, 2, 3}; int *middle = table + 1; std::size_t (*length)(const char *) = std::strlen;
         int cosmo_eval_entry() { return *middle + length(\"four\") + (length == &std::strlen) + (outer - 1 == &environ); }",
    ),
    (
        "virtual tables and casts",
        "#include <typeinfo>\nstruct A { virtual int f() { return 1; } }; struct B : virtual A { int f() override { return 2; } };
         int cosmo_eval_entry() { B b; A *a = &b; return a->f() + 10 * !!dynamic_cast<B *>(a) + 100 * (typeid(*a) == typeid(B)); }",
    ),
    (
        "zeros and alignment",
        "alignas(4096) char zeros[1 << 20]; alignas(256) int one = 1; alignas(64) const double half = 0.5;
         long cosmo_eval_entry() { zeros[99999] = 5; return zeros[0] + zeros[99999] + one + (long)zeros % 4096 + (long)&one % 256 + (long)&half % 64; }",
    ),
    (
        "a missing weak symbol, a hidden one, and a jump table",
        "extern \"C\" int absent() __attribute__((weak)); __attribute__((visibility(\"hidden\"))) int own = 4;
         int pick(int n) { switch (n) { case 0: return 5; case 1: return 9; case 2: return 2; case 3: return 8; case 4: return own; } return 0; }
         int cosmo_eval_entry() { return (absent ? absent() : 10) + pick(own); }",
    ),
];

/// Programs that are left to the linker, and the cause that is given.
const FOR_THE_LINKER: &[(&str, &str)] = &[
    ("thread_local int n = 4; int cosmo_eval_entry() { return n; }", "thread-local"),
    (
        "#include <cmath>\nvolatile double x = 0; int cosmo_eval_entry() { return std::exp(x); }",
        "several versions",
    ),
    ("__attribute__((section(\"own\"))) int n = 4; int cosmo_eval_entry() { return n; }", "`own`"),
    (
        "int cosmo_eval_entry() { char copy[] = \"a long text\"; const char *same = \"a long text\"; return *copy - *same; }",
        "equal strings",
    ),
];

fn ask_both(world: &World, text: &str, options: &[&str], clang: &str) -> Answer {
    let request = source(&format!("{text} // {}", world.root.display()))
        .with(json!({"compileOptions": options, "toolchainIdentity": {"clangExecutable": clang}}));
    let ours = world.ask(&request);
    let plain = world.ask(&plainly(request));
    assert_eq!(
        (ours.value(), &ours["capturedOutput"]),
        (plain.value(), &plain["capturedOutput"]),
        "{text}"
    );
    ours
}

#[test]
fn ordinary_code_is_linked_without_the_linker() {
    let world = World::new();
    for clang in clangs() {
        let settings: &[&[&str]] =
            if clang == CLANG { &[&[], &["-O2"], &["-stdlib=libc++"]] } else { &[&[]] };
        for options in settings {
            for (name, text) in PROGRAMS {
                let answer = ask_both(&world, text, options, &clang);
                assert_eq!(answer.note("linker-started"), None, "{name}, {clang} {options:?}");
            }
        }
    }
}

#[test]
fn all_else_goes_to_the_linker_with_a_note() {
    let world = World::new();
    for (text, cause) in FOR_THE_LINKER {
        assert_has(ask_both(&world, text, &[], CLANG).note("linker-started").expect(text), cause);
    }
}
