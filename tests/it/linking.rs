//! A provider is linked within the evaluator, and behaves as it does in an ordinary executable.

use crate::world::*;

/// Programs that need each thing that a linker provides.
const PROGRAMS: &[(&str, &str)] = &[
    (
        "exceptions through many frames",
        "#include <stdexcept>\nint order; struct Mark { int n; ~Mark() { order = order * 10 + n; } };
         template <int N> void dive() { Mark m{N}; if constexpr (N > 1) dive<N - 1>(); else throw std::range_error(\"7\"); }
         int cosmo_eval_entry() { try { dive<5>(); } catch (const std::runtime_error &e) { return order * 10 + *e.what() - '0'; } return 0; }",
    ),
    (
        "initializers in order of priority",
        "int order; struct Mark { Mark(int n) { order = order * 10 + n; } }; Mark last(3);
         Mark second __attribute__((init_priority(2000)))(2); Mark first __attribute__((init_priority(101)))(1);
         template <class T> Mark unordered(4); int cosmo_eval_entry() { (void)&unordered<int>; return order; }",
    ),
    (
        "destructors at exit",
        "#include <cstdio>\nstruct Last { ~Last() { std::puts(\"bye\"); } }; int cosmo_eval_entry() { static Last last; return 1; }",
    ),
    (
        "thread-local variables, one of them the C++ library's, and their destructors",
        "#include <cstdio>\n#include <mutex>\nthread_local int n = 4; static thread_local long zeros[9];
         struct Last { ~Last() { std::puts(\"bye\"); } }; thread_local Last last; std::once_flag once;
         int cosmo_eval_entry() { (void)&last; std::call_once(once, [] { ++n; }); return n + ++zeros[8]; }",
    ),
    (
        "a symbol with several versions",
        "#include <cerrno>\n#include <cstdlib>\nbool cosmo_eval_entry() { char name[] = \"\"; return realpath(name, nullptr) || errno == ENOENT; }",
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
    ("int y1 = 4; int cosmo_eval_entry() { return y1; }", "it defines `y1`"),
    (
        "#include <dlfcn.h>\nbool cosmo_eval_entry() { return dlsym(RTLD_DEFAULT, \"own\"); }",
        "`dlsym`",
    ),
    (
        "#include <cstdlib>\nint cosmo_eval_entry() { return std::atexit([] {}); }",
        "resolve `atexit`",
    ),
    ("__attribute__((section(\"own\"))) int n = 4; int cosmo_eval_entry() { return n; }", "`own`"),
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

#[test]
fn an_executable_has_the_sandbox_the_limits_and_stored_results() {
    let world = World::new();
    world.write("data.txt", "1");
    let ask = |body: &str, more: Value| {
        let includes = "#include <cstdio>\n#include <cstdlib>\n#include <ctime>\n#include <vector>";
        let text = format!(
            "{includes}\nint optind = 1; // {}\nlong cosmo_eval_entry() {{\n{body} }}",
            world.root.display()
        );
        let answer = world.ask(&source(&text).with(more));
        assert_has(answer.note("linker-started").unwrap(), "`optind`");
        answer
    };
    let read = "return std::fgetc(std::fopen(\"data.txt\", \"r\")) - '0';";
    let declared = || json!({"readableFiles": ["data.txt"]});
    assert_eq!(ask(read, declared()).summary("result"), "created");
    assert_eq!(ask(read, declared()).summary("result"), "reused");
    world.write("data.txt", "2");
    assert_eq!(ask(read, declared()).value(), "2");
    ask(read, json!({})).fails("ambient-effect", "read data.txt");
    assert_has(
        ask("return std::time(nullptr) > 0;", json!({})).note("not-stored").unwrap(),
        "the clock",
    );
    assert_eq!(ask("return std::getenv(\"LD_PRELOAD\") != nullptr;", json!({})).value(), "0");

    let crash = ask("return *(volatile int *)0;", json!({}));
    assert_eq!(crash.fails("provider-invoke-failed", "SIGSEGV")["span"]["line"], 7);
    let limits = json!({"resourceLimits": {"maxMemoryBytes": 64 << 20}});
    ask("return std::vector<char>(1 << 30).size();", limits).fails("memory-limit", "memory");
}
