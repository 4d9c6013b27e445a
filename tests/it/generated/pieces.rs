//! What generated programs are made of.
//!
//! In a piece, `@` is its own number, `%` is a random digit below 3, and `$` a larger one.

#[derive(Clone, Copy)]
pub struct Piece {
    pub header: &'static str,
    /// A term of the provider's checksum.
    pub term: &'static str,
    /// An expression that priming may have.
    pub prime: &'static str,
    /// Declarations that the provider may have.
    pub source: &'static str,
}

const fn piece(header: &'static str, term: &'static str) -> Piece {
    Piece { header, term, prime: "", source: "" }
}

impl Piece {
    const fn primed(self, prime: &'static str) -> Self {
        Self { prime, ..self }
    }

    const fn later(self, source: &'static str) -> Self {
        Self { source, ..self }
    }
}

pub const BASE: &str = r#"#pragma once
inline int trace = 1;
template <int, class = void> struct Tag {};
template <class> struct Kind { static constexpr int value = 0; };
extern "C" int pthread_create(unsigned long *, const void *, void *(*)(void *), void *);
extern "C" int pthread_join(unsigned long, void **);
inline long on_thread(long (*body)()) {
  unsigned long thread;
  void *result;
  pthread_create(&thread, nullptr, [](void *f) { return (void *)((long (*)())f)(); }, (void *)body);
  pthread_join(thread, &result);
  return (long)result;
}
"#;

/// A program has two of these kinds, since with all of them few would take a faster way. A kind that
/// is listed twice is chosen twice as often.
pub const KINDS: &[&[Piece]] = &[
    PREPROCESSOR,
    PREPROCESSOR,
    TEMPLATES,
    PRIMING,
    PRIMING,
    STATICS,
    THREADS,
    TYPES,
    LINKING,
    PATHS,
    INITIALIZERS,
    LATE_DECLARATIONS,
];

const PREPROCESSOR: &[Piece] = &[
    piece("#undef CONFIG_%\n#define CONFIG_% $", "0"),
    piece("#undef CONFIG_%", "0"),
    piece(
        "#ifdef CONFIG_%\nstruct S@ { long v[CONFIG_% + 1]; };\n#else\nstruct S@ { char v; };\n#endif",
        "sizeof(S@)",
    ),
    piece("#if GIVEN > %\nconstexpr int c@ = 1;\n#else\nconstexpr int c@ = 2;\n#endif", "c@"),
    piece("struct P@ { char c; int i; short s; };", "sizeof(P@)"),
    piece("#pragma pack(push, 2)\nstruct Q@ { char c; long l; };\n#pragma pack(pop)", "sizeof(Q@)"),
    piece(
        "#pragma push_macro(\"CONFIG_%\")\n#undef CONFIG_%\n#define CONFIG_% 9\n\
         constexpr int m@ = CONFIG_%;\n#pragma pop_macro(\"CONFIG_%\")",
        "m@",
    ),
    piece("constexpr int counted@ = __COUNTER__;", "counted@"),
    piece("#include \"unguarded.h\"", "0"),
    piece("#include \"once.h\"", "0"),
];

/// The paths of a program's checkouts differ in length.
const PATHS: &[Piece] = &[
    piece("constexpr int file@ = sizeof(__FILE__);", "file@"),
    piece("#define FILE_@ sizeof(__FILE__)", "FILE_@"),
    piece("inline int file@() { return __builtin_strlen(__builtin_FILE()); }", "file@()"),
    piece(
        "template <class T> int file@(T) { return sizeof(__PRETTY_FUNCTION__); }\ninline auto made@() { return [] {}; }",
        "file@(made@())",
    ),
    piece("inline int plain@() { return $; }", "plain@()"),
    piece("template <class T> T plain@(T v) { return v + $; }", "plain@(%)"),
    piece("struct Plain@ { char v[$]; };", "sizeof(Plain@)"),
];

/// Clang loads a variable whose initializer has no side effects only once it is used.
const INITIALIZERS: &[Piece] = &[
    piece("const int copy@ = trace;", "copy@").later("int bump@ = trace += $;"),
    piece(
        "inline int make@() { return $; }\nconst int a@ = make@(), b@ = a@ + 1;\nint c@ = make@() * b@;",
        "c@",
    ),
    piece("inline int early@ = trace * 2;\ninline int loud@ = trace += $;", "early@"),
    piece(
        "template <class T> int seen@ = trace;\ninline int look@() { return seen@<int>; }",
        "look@()",
    )
    .later("inline int bump@ = trace += $;"),
    piece("static int step@ = trace += $;", "step@"),
];

/// The header's own function has instantiated each template that the provider then changes.
const LATE_DECLARATIONS: &[Piece] = &[
    piece(
        "struct A@ {}; inline int f@(A@, long) { return 1; }\n\
         template <class T> int g@(T t) { return f@(t, 0); }\ninline int used@() { return g@(A@()); }",
        "used@()",
    )
    .later("int f@(A@, int) { return $; }"),
    piece(
        "enum E@ { e@ };\ntemplate <class T> int sum@(T t) { return t + t; }\ninline int used@() { return sum@(e@); }",
        "sum@(e@)",
    )
    .later("int operator+(E@, E@) { return $; }"),
    piece(
        "template <class T> int kind@() { return Kind<T>::value; }\ninline int used@() { return kind@<Tag<@>>(); }",
        "used@()",
    )
    .later("template <class T> struct Kind<Tag<@, T>> { static constexpr int value = $; };"),
    piece("template <class T> int same@(T t) { return t == t; }\ninline int used@() { return same@(%); }", "used@()")
        .later("struct Own@ {}; bool operator==(Own@, Own@) { return false; } int own@ = trace += same@(Own@());"),
];

const TEMPLATES: &[Piece] = &[
    piece(
        "template <class T> T scale@(T x) { return x * $; }\ninline int used@() { return scale@(%); }",
        "used@() + scale@(2L)",
    )
    .primed("scale@(2L)"),
    piece(
        "template <> struct Kind<Tag<@>> { static constexpr int value = $; };",
        "Kind<Tag<@>>::value",
    ),
    piece(
        "template <class T> struct Kind<Tag<@, T>> { static constexpr int value = sizeof(T); };",
        "Kind<Tag<@, long>>::value",
    )
    .primed("Kind<Tag<@, long>>::value"),
    piece(
        "inline int pick(Tag<@>, long) { return 1; }\ninline int early@() { return pick(Tag<@>(), 0); }\n\
         inline int pick(Tag<@>, int) { return 2; }",
        "early@() * 10 + pick(Tag<@>(), 0)",
    ),
    piece("template <class T> int warns@(T x) { if (x) return $; }", "warns@(1)").primed("warns@(1)"),
];

const OVERLOADED: Piece = piece(
    "struct A@ {};\ninline int f@(A@, long) { return %; }\n\
     template <class T> int g@(T t) { return f@(t, 0); }\n#define OVERLOAD@ int f@(A@, int) { return $; }",
    "g@(A@())",
)
.primed("g@(A@())");

const TRAIT: Piece =
    piece("template <class T> struct Tr@ { static int get() { return %; } };", "Tr@<int *>::get()")
        .primed("Tr@<int *>::get()");

/// What the provider adds changes the meaning of what priming has instantiated.
const PRIMING: &[Piece] = &[
    OVERLOADED.later("int f@(A@, int) { return $; }"),
    OVERLOADED.later("OVERLOAD@"),
    OVERLOADED.later("namespace own@ { int f@(A@, int) { return $; } } using own@::f@;"),
    OVERLOADED.later("inline namespace own@ { int f@(A@, int) { return $; } }"),
    OVERLOADED.later("namespace { [[maybe_unused]] int f@(A@, int) { return $; } }"),
    OVERLOADED.later("struct Own@ { friend int f@(A@, int) { return $; } };"),
    OVERLOADED.later("int fresh@(), f@(A@, int); int f@(A@, int) { return $; }"),
    TRAIT.later("template <class T> struct Tr@<T *> { static int get() { return $; } };"),
    TRAIT.later("template <> int Tr@<int *>::get() { return $; }"),
    TRAIT.later("template struct Tr@<int *>;"),
    piece(
        "struct O@ { operator int() const { return %; } };\ntemplate <class T> int neg@(T t) { return -t; }",
        "neg@(O@())",
    )
    .primed("neg@(O@())")
    .later("int operator-(O@) { return $; }"),
    piece(
        "struct Late@;\ntemplate <class T, class = void> constexpr int whole@ = 0;\n\
         template <class T> constexpr int whole@<T, decltype(void(sizeof(T)))> = $;",
        "whole@<Late@>",
    )
    .primed("whole@<Late@>")
    .later("struct Late@ {};"),
    piece(
        "struct Flag@ { friend auto seen(Flag@); };\n\
         template <int> struct Set@ { friend auto seen(Flag@) { return 1; } };\n\
         template <class T> auto ask@(T t, int) -> decltype(seen(t)) { return $; }\n\
         template <class T> int ask@(T, long) { return %; }",
        "ask@(Flag@(), 0)",
    )
    .primed("sizeof(Set@<1>) + seen(Flag@())"),
    piece("template <class T> struct Auto@ { static inline int id = trace += $; };", "0")
        .primed("Auto@<int>::id"),
    piece("template <class T> int count@() { static int n = %; return ++n; }", "(count@<int>(), count@<int>())")
        .primed("count@<int>()"),
];

const STATICS: &[Piece] = &[
    piece("static int first@ = trace = trace * 3 + %;", "first@"),
    piece("inline int shared@ = trace += $;", "shared@"),
    piece(
        "static int own@ = %;\ninline int bump@() { return own@ += $; }",
        "(own@ += 2, bump@(), own@)",
    ),
    piece(
        "static int mine@ = %;\ntemplate <class T> int add@(T x) { return mine@ += x; }",
        "(add@($), mine@)",
    )
    .primed("add@(1)"),
    piece("inline int lazy@() { static int calls = trace; return ++calls; }", "(lazy@(), lazy@())"),
    piece("namespace { int hidden@ = $; }", "hidden@"),
    piece(
        "constexpr const char *text@ = \"%$\";\ninline const char *rest@() { return text@ + 1; }",
        "rest@() - text@",
    ),
    piece("const int fixed@ = $;\ninline const int *at@() { return &fixed@; }", "at@() == &fixed@"),
    piece(
        "static int one@() { return $; }\ninline auto take@() { return &one@; }",
        "take@() == &one@",
    ),
    piece("__attribute__((constructor)) inline void start@() { trace += $; }", "0"),
    piece(
        "inline auto lambda@() { return [] { static int n; return n += $; }; }\ninline int call@() { return lambda@()(); }",
        "(call@(), lambda@()())",
    ),
];

const THREADS: &[Piece] = &[
    piece(
        "inline thread_local int local@ = trace + $;\ninline int read@() { return local@; }",
        "read@()",
    ),
    piece(
        "inline thread_local long t@ = %;\ninline long step@() { return t@ += $; }",
        "(step@(), t@ += 1, on_thread(step@) * 100 + step@())",
    ),
    piece(
        "static thread_local long s@ = %;\ninline long next@() { return s@ += $; }",
        "(next@(), s@ += 1, on_thread(next@) * 100 + s@)",
    ),
    piece(
        "struct Ends@ { ~Ends@() { trace += $; } };\ninline long touch@() { thread_local Ends@ ends; return %; }",
        "on_thread(touch@)",
    ),
    piece(
        "template <class T> thread_local T each@ = trace + %;\ntemplate <class T> long get@() { return ++each@<T>; }",
        "(get@<int>(), on_thread(get@<int>) + each@<int>)",
    )
    .primed("get@<int>()"),
    piece(
        "__attribute__((tls_model(\"initial-exec\"))) inline thread_local long fast@[$00];\n\
         inline long use@() { return ++fast@[%]; }",
        "(use@(), fast@[%] + on_thread(use@))",
    ),
];

const TYPES: &[Piece] = &[
    piece(
        "struct Base@ { virtual int id() const { return %; } };\n\
         struct Derived@ : Base@ { int id() const override { return $; } };\n\
         inline int id@(const Base@ &b) { return b.id(); }",
        "id@(Derived@())",
    ),
    piece(
        "struct B@ { virtual ~B@() {} };\ntemplate <class T> struct D@ : B@ {};\n\
         template <class T> bool is@(const B@ &b) { return dynamic_cast<const D@<T> *>(&b); }",
        "is@<int>(D@<int>()) * 2 + is@<long>(D@<int>())",
    )
    .primed("is@<int>(B@())"),
    piece(
        "enum { E@ = $ };\ninline int catch@(void (*f)()) { try { f(); } \
         catch (decltype(E@) e) { return e; } catch (...) {} return 0; }",
        "catch@([] { throw E@; })",
    ),
    piece(
        "struct Error@ { int code; };\ninline void raise@() { throw Error@{$}; }",
        "[] { try { raise@(); } catch (Error@ e) { return e.code; } return 0; }()",
    ),
    piece(
        "#include <typeinfo>\nstatic struct { int v; } unnamed@;\n\
         inline const std::type_info &type@() { return typeid(unnamed@); }",
        "type@() == typeid(unnamed@)",
    ),
    piece(
        "#include <typeinfo>\ntemplate <class T> const std::type_info *info@() { return &typeid(T); }",
        "info@<Tag<@>>() == &typeid(Tag<@>)",
    )
    .primed("info@<Tag<@>>()"),
];

const LINKING: &[Piece] = &[
    piece(
        "extern \"C\" const int __start_t@[] __attribute__((weak)), __stop_t@[] __attribute__((weak));\n\
         inline long listed@() { return __stop_t@ - __start_t@; }",
        "listed@()",
    )
    .later("__attribute__((used, retain, section(\"t@\"))) static const int item@[$] = {1};"),
    piece(
        "extern \"C\" int __start_u@[], __stop_u@[];\n\
         inline int &slot@() { __attribute__((section(\"u@\"))) static int v = $; return v; }",
        "(++slot@(), __stop_u@ - __start_u@ + *__start_u@)",
    ),
    piece("__attribute__((section(\"v@\"))) inline int moved@ = $;", "++moved@"),
    piece("__attribute__((section(\"code@\"))) inline int placed@() { return $; }", "placed@()"),
    piece("__attribute__((weak)) int hook@();\ninline int hooked@() { return hook@ ? hook@() : %; }", "hooked@()")
        .later("int hook@() { return $; }"),
    piece(
        "__attribute__((visibility(\"hidden\"))) inline int &secret@() { static int n; return n; }\n\
         inline int tell@() { return secret@() += $; }",
        "(tell@(), secret@())",
    ),
    piece("int ordinary@() { return $; }\ninline int through@() { return ordinary@(); }", "through@()"),
    piece("inline int table@[$];\ninline int *start_of@() { return table@; }", "start_of@() == table@"),
];

/// These end the chain of modules, or fail, so they are chosen rarely.
pub const RARE: &[Piece] = &[
    piece("#pragma pack(1)", "0"),
    piece("#pragma pack()", "0"),
    piece("#undef GIVEN", "0"),
    piece(
        "template <class T> struct R@ { static inline int v = trace *= 2; };\n\
         inline int r@() { return R@<int>::v; }",
        "0",
    ),
    piece("#pragma push_macro(\"CONFIG_1\")", "0"),
    piece("#pragma pop_macro(\"CONFIG_1\")", "0"),
    piece("constexpr int asked@ = __has_feature(modules);", "asked@"),
    piece("int missing@();\ninline int needs@() { return missing@(); }", "needs@()")
        .later("int missing@() { return $; }"),
    TRAIT.later("extern template struct Tr@<int *>;"),
];

pub const OPTIONS: &[&[&str]] = &[
    &["-O2"],
    &["-g"],
    &["-fno-plt"],
    &["-fno-threadsafe-statics"],
    &["-fvisibility=hidden"],
    &["-fvisibility-inlines-hidden"],
    &["-ftls-model=initial-exec"],
    &["-ffunction-sections", "-fdata-sections"],
];

/// They reach the linker through a config file of Clang's.
pub const LINK_OPTIONS: &[&str] = &[
    "-Wl,--gc-sections",
    "-Wl,-Bsymbolic",
    "-Wl,-Bsymbolic-functions",
    "-Wl,--dynamic-list-data",
    "-Wl,-z,now,--as-needed",
    "-Wl,--no-undefined",
    "--ld-path=/usr/bin/ld.lld-19",
];
