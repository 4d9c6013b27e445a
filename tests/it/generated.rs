//! A seeded property: for generated headers, `clang-modules` gives what an ordinary executable gives.
//!
//! `COSMO_EVAL_TEST_SEEDS=0..500` is the long mode.

use fastrand::Rng;

use crate::world::*;

/// Each fragment is header text and a term of the provider's checksum. `@` is the fragment's own
/// number, and `%` and `~` are small random ones.
const FRAGMENTS: &[(&str, &str)] = &[
    ("#undef CONFIG_%\n#define CONFIG_% ~", "0"),
    ("#undef CONFIG_%", "0"),
    (
        "#ifdef CONFIG_%\nstruct S@ { long v[CONFIG_% + 1]; };\n#else\nstruct S@ { char v; };\n#endif",
        "sizeof(S@)",
    ),
    ("#if GIVEN > %\nconstexpr int c@ = 1;\n#else\nconstexpr int c@ = 2;\n#endif", "c@"),
    ("struct P@ { char c; int i; short s; };", "sizeof(P@)"),
    ("#pragma pack(push, 2)\nstruct Q@ { char c; long l; };\n#pragma pack(pop)", "sizeof(Q@)"),
    (
        "#pragma push_macro(\"CONFIG_%\")\n#undef CONFIG_%\n#define CONFIG_% 9\nconstexpr int m@ = CONFIG_%;\n#pragma pop_macro(\"CONFIG_%\")",
        "m@",
    ),
    ("constexpr int counted@ = __COUNTER__;", "counted@"),
    (
        "template <class T> T scale@(T x) { return x * ~; }\ninline int used@() { return scale@(%); }",
        "used@() + scale@(2L)",
    ),
    ("template <> struct Kind<Tag<@>> { static constexpr int value = ~; };", "Kind<Tag<@>>::value"),
    (
        "template <class T> struct Kind<Tag<@, T>> { static constexpr int value = sizeof(T); };",
        "Kind<Tag<@, long>>::value",
    ),
    ("static int first@ = trace = trace * 3 + %;", "first@"),
    ("inline int shared@ = trace += ~;", "shared@"),
    (
        "static int own@ = %;\ninline int bump@() { return own@ += ~; }",
        "(own@ += 2, bump@(), own@)",
    ),
    ("inline int lazy@() { static int calls = trace; return ++calls; }", "(lazy@(), lazy@())"),
    (
        "inline int pick(Tag<@>, long) { return 1; }\ninline int early@() { return pick(Tag<@>(), 0); }\ninline int pick(Tag<@>, int) { return 2; }",
        "early@() * 10 + pick(Tag<@>(), 0)",
    ),
    (
        "struct Base@ { virtual int id() const { return %; } };\nstruct Derived@ : Base@ { int id() const override { return ~; } };\ninline int id@(const Base@ &b) { return b.id(); }",
        "id@(Derived@())",
    ),
    ("namespace { int hidden@ = ~; }", "hidden@"),
    (
        "inline thread_local int local@ = trace + ~;\ninline int read@() { return local@; }",
        "read@()",
    ),
    (
        "constexpr const char *text@ = \"%~\";\ninline const char *rest@() { return text@ + 1; }",
        "rest@() - text@",
    ),
    ("template <class T> int warns@(T x) { if (x) return ~; }", "warns@(1)"),
    ("#include \"unguarded.h\"", "0"),
    ("#include \"once.h\"", "0"),
];

/// These end the chain, so they are rare.
const LEAKS: &[&str] = &[
    "#pragma pack(1)",
    "#pragma pack()",
    "#undef GIVEN",
    "template <class T> struct R@ { static inline int v = trace *= 2; };\ninline int r@() { return R@<int>::v; }",
    "#pragma push_macro(\"CONFIG_1\")",
    "#pragma pop_macro(\"CONFIG_1\")",
];

fn generate(seed: u64, world: &World) -> Value {
    let mut random = Rng::with_seed(seed);
    world.write("base.h", "#pragma once\ninline int trace = 1;\ntemplate <int, class = void> struct Tag {};\ntemplate <class> struct Kind { static constexpr int value = 0; };\n");
    world.write("once.h", "#pragma once\nstatic int once = trace += 100;\n#undef CONFIG_2\n");
    world.write("unguarded.h", "#ifdef TOGGLE\n#undef TOGGLE\n#else\n#define TOGGLE\n#endif\n");
    let (mut headers, mut terms, mut number) = (vec!["base.h".to_owned()], Vec::new(), 0);
    for file in 0..random.usize(2..5) {
        let mut text = String::new();
        for _ in 0..random.usize(1..5) {
            number += 1;
            let (fragment, term) = if random.u8(..25) == 0 {
                (random.choice(LEAKS).copied().unwrap(), "0")
            } else {
                *random.choice(FRAGMENTS).unwrap()
            };
            let (small, large) = (random.u8(..3).to_string(), random.u8(2..9).to_string());
            text += &(fragment
                .replace('@', &number.to_string())
                .replace('%', &small)
                .replace('~', &large)
                + "\n");
            terms.push(term.replace('@', &number.to_string()));
        }
        let (name, guard) = (format!("h{file}.h"), random.u8(..3));
        match guard {
            0 => world.write(&name, text),
            1 => world.write(&name, format!("#pragma once\n{text}")),
            _ => world.write(&name, format!("#ifndef H{file}\n#define H{file}\n{text}#endif\n")),
        };
        headers.extend(std::iter::repeat_n(name, 1 + usize::from(guard > 0 && random.bool())));
    }
    let own = headers.split_off(random.usize(1..=headers.len()));
    let includes: String = own.iter().map(|name| format!("#include \"{name}\"\n")).collect();
    let steps: String =
        terms.iter().map(|term| format!("  sum = sum * 31 + ({term});\n")).collect();
    let macros: String = ["CONFIG_0", "CONFIG_1", "CONFIG_2", "GIVEN", "TOGGLE"]
        .map(|name| format!("#ifdef {name}\n  sum = sum * 7 + 1 + ({name} + 0);\n#endif\n"))
        .concat();
    let text = format!(
        "{includes}struct Last {{ char c; long l; }};\nauto cosmo_eval_entry() {{\n  unsigned long sum = sizeof(Last) + __COUNTER__;\n{steps}{macros}  return sum + trace;\n}}"
    );
    let primes = if random.bool() {
        vec!["inline int p() { return Kind<Tag<0>>::value + trace; }"]
    } else {
        Vec::new()
    };
    source(&text).with(json!({"headers": headers, "primeSources": primes}))
}

fn check(clang: &str, standard: &str, options: &[&str], offset: u64) {
    let seeds = std::env::var("COSMO_EVAL_TEST_SEEDS").unwrap_or("0..8".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let (mut with_modules, mut count) = (0, 0);
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let world = World::new();
        let request = generate(seed + offset, &world).with(json!({
            "target": {"cxxStandard": standard}, "toolchainIdentity": {"clangExecutable": clang}, "compileOptions": ([&["-DGIVEN=2"], options].concat()),
        }));
        let (modules, text) = (world.ask(&request), world.ask(&plainly(request.clone())));
        let said = |answer: &Answer| {
            Vec::from_iter(
                answer.diagnostics().iter().map(|it| (it["message"].clone(), it["span"].clone())),
            )
        };
        assert_eq!(
            (modules.value(), said(&modules)),
            (text.value(), said(&text)),
            "seed {seed} on {clang} {standard}: {request}\n{}",
            world.tool("sh", &["-c", "tail -n+1 h*.h"])
        );
        with_modules += u32::from(
            modules.summary("mode") == "modules" && modules.artifacts("module").len() > 1,
        );
        count += 1;
    }
    assert!(2 * with_modules > count, "only {with_modules} of {count} used modules");
}

#[test]
fn in_cxx17() {
    clangs().iter().zip(1..).for_each(|(clang, at)| check(clang, "c++17", &[], at << 32));
}

#[test]
fn in_cxx20() {
    clangs().iter().zip(1..).for_each(|(clang, at)| check(clang, "c++20", &[], at << 40));
}

#[test]
fn with_libcxx() {
    check(CLANG, "c++20", &["-stdlib=libc++"], 0);
}
