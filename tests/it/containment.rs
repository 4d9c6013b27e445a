//! The host survives whatever a provider, or its compile, does.

use rustix::process::Signal;

use crate::world::*;

pub const SPIN: &str = "int cosmo_eval_entry() { for (volatile int i = 0;; i = i + 1) {} }";
const SLOW_HEADER: &str = "constexpr long spin() { long n = 0; for (long i = 0; i < 2000000000; ++i) n += i; return n; }\nstatic_assert(spin());";

fn libc(text: &str) -> Value {
    source(text).with(json!({"headers": ["<csignal>", "<cstdio>", "<cstdlib>", "<cstring>", "<stdexcept>", "<thread>", "<unistd.h>"]}))
}

fn limited(limits: Value) -> Value {
    json!({"resourceLimits": limits})
}

fn good() -> Value {
    returning("42").with(json!({"purity": "rerun"}))
}

#[test]
fn noise_is_counted_and_stdin_is_empty() {
    let answer = World::new().serve(&[]).ask(&libc(
        "static int loud = std::puts(\"{\"); char block[1 << 20];
         int cosmo_eval_entry() { std::memset(block, 'x', sizeof block); for (int i = 0; i < 100; ++i) std::fwrite(block, 1, sizeof block, stderr); return std::getchar(); }",
    ));
    assert_eq!(answer.value(), "-1");
    assert_eq!(
        answer["capturedOutput"],
        json!({"stdoutBytes": 2, "stdoutPreview": "{\n", "stderrBytes": 100 << 20, "stderrPreview": "x".repeat(4096), "stderrTail": "x".repeat(4096)})
    );
}

#[test]
fn each_fault_is_reported_never_stored_and_followed_by_a_good_request() {
    let world = World::new();
    let mut server = world.serve(&["-j1"]);
    let (brief, small) = (
        limited(json!({"timeoutMillis": 200})),
        limited(json!({"maxMemoryBytes": 64 << 20, "maxOutputBytes": 1000})),
    );
    let entry = |body: &str| libc(&format!("int cosmo_eval_entry() {{ {body}; return 0; }}"));
    for (request, code, part) in [
        (entry("*(volatile int *)nullptr = 1"), "provider-invoke-failed", "SIGSEGV"),
        (entry("cosmo_eval_entry()"), "provider-invoke-failed", "stack overflow"),
        (
            libc("int f() { return f() + 1; } void cosmo_eval_entry() { std::thread(f).join(); }"),
            "provider-invoke-failed",
            "SIGSEGV",
        ),
        (
            entry("throw std::runtime_error(\"out of luck\")"),
            "provider-invoke-failed",
            "out of luck",
        ),
        (entry("throw 3"), "provider-invoke-failed", "'int'"),
        (
            libc(
                "int x = (throw std::logic_error(\"early\"), 1); int cosmo_eval_entry() { return x; }",
            ),
            "provider-invoke-failed",
            "early",
        ),
        (entry("std::abort()"), "provider-invoke-failed", "SIGABRT"),
        (entry("std::exit(0)"), "provider-invoke-failed", "status 0"),
        (entry("for (int fd = 3; fd < 400; ++fd) close(fd)"), "provider-invoke-failed", "exited"),
        (source(SPIN).with(brief.clone()), "timeout", "200 ms"),
        (
            entry("std::signal(SIGTERM, SIG_IGN); for (;;) pause()").with(brief.clone()),
            "timeout",
            "200 ms",
        ),
        (
            entry("std::thread([] { for (;;) pause(); }).join()").with(brief.clone()),
            "timeout",
            "200 ms",
        ),
        (entry("for (;;) std::puts(\"endless\")").with(brief.clone()), "timeout", "200 ms"),
        (
            libc("int x = sleep(1000); int cosmo_eval_entry() { return x; }").with(brief.clone()),
            "timeout",
            "200 ms",
        ),
        (
            entry("for (;;) std::memset(new char[1 << 20], 1, 1 << 20)").with(small.clone()),
            "memory-limit",
            "64.0 MiB",
        ),
        (
            entry("std::thread([] { for (;;) std::memset(std::malloc(4096), 1, 4096); }).join()")
                .with(small.clone()),
            "memory-limit",
            "64.0 MiB",
        ),
        (
            entry("static char table[300 << 20]; std::memset(table, 1, sizeof table)").with(small.clone()),
            "memory-limit",
            "64.0 MiB",
        ),
        (
            source("#include <sys/mman.h>\nchar *map(int size) { return (char *)mmap(0, size, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0); }\n\
                    int cosmo_eval_entry() { *map(9) = 1; return *map(300 << 20) = 1; }").with(small.clone()),
            "memory-limit",
            "`max-memory-bytes` under [limits]",
        ),
        (
            libc("std::string cosmo_eval_entry() { return std::string(1001, 'x'); }")
                .with(small.clone()),
            "output-limit",
            "1001 bytes",
        ),
    ] {
        for _ in 0..2 {
            let answer = server.ask(&request);
            answer.fails(code, part);
            assert_eq!(
                (&answer["status"], answer.summary("result")),
                (&json!("failed"), "disabled")
            );
        }
        assert_eq!(server.ask(&good()).value(), "42");
        eventually("nothing runs", || server.spinning().is_empty());
    }
    assert_eq!(
        server
            .ask(
                &libc("std::string cosmo_eval_entry() { return std::string(1000, 'x'); }")
                    .with(small)
            )
            .value()
            .len(),
        1000
    );
    assert_eq!(std::fs::read_dir(&world.root).unwrap().count(), 1, "a core file was left");
}

#[test]
fn clang_is_bounded_too() {
    let world = World::new();
    let steps = json!({"compileOptions": ["-fconstexpr-steps=2000000000"]});
    let brief = steps.clone().with(limited(json!({"compileTimeoutMillis": 1500})));
    world.write("slow.h", SLOW_HEADER).ask(&steps).succeeds();
    let mut server = world.serve(&[]);
    server.ask(&source(SLOW_HEADER).with(brief.clone())).fails("compile-timeout", "1500 ms");
    server.ask(&brief.with(json!({"headers": ["slow.h"]}))).fails("compile-timeout", "1500 ms");
    assert_eq!(server.descendants(), [0u32; 0]);
    let endless =
        "template <int N> struct S : S<N + 1> {}; int cosmo_eval_entry() { return sizeof(S<0>); }";
    server.ask(&source(endless)).fails("provider-compile-failed", "maximum depth");
    let hungry = "struct S { int v[1000]; constexpr S() : v() { for (int &i : v) i = 1; } }; struct T { S s[1000]; }; constexpr T t[1000] = {}; static_assert(t[9].s[9].v[9]);";
    let hungry = source(&format!(
        "{hungry} constexpr auto copy() {{ struct {{ T t[100]; }} all; for (T &x : all.t) x.s[0].v[0] = 2; return 1; }} static_assert(copy());"
    ));
    server
        .ask(&hungry.with(steps).with(limited(json!({"maxMemoryBytes": 1 << 20}))))
        .fails("memory-limit", "512.0 MiB");
    assert_eq!(server.ask(&good()).value(), "42");
}

#[test]
fn no_state_outlives_a_call() {
    let world = World::new();
    let request =
        source("int cosmo_eval_entry() { static int a; thread_local int b; return ++a + ++b; }")
            .with(json!({"purity": "rerun"}));
    (0..5).for_each(|_| assert_eq!(world.ask(&request).value(), "2"));
}

#[test]
fn every_process_ends_when_the_host_is_killed() {
    let world = World::new();
    world.config("sandbox.enabled = false").write("slow.h", SLOW_HEADER);
    let mut server = world.serve(&["-j3"]);
    let forks = libc(
        "int cosmo_eval_entry() { std::signal(SIGTERM, SIG_IGN); fork(); dup2(0, 33); for (volatile int i = 0;; i = i + 1) {} }",
    );
    server
        .send(json!({"id": 1, "request": forks.with(limited(json!({"timeoutMillis": 600_000})))}));
    server.send(json!({"id": 2, "request": {"headers": ["slow.h"], "compileOptions": ["-fconstexpr-steps=2000000000"]}}));
    eventually("the provider and Clang are busy", || {
        server.spinning().len() == 2
            && server.descendants().iter().any(|pid| command_line(*pid).contains("-emit-module"))
    });
    let all = server.descendants();
    server.child.kill().unwrap();
    eventually("they all end", || all.iter().all(|pid| state_of(*pid).is_none()));
}

#[test]
fn helpers_outlive_the_thread_that_started_them() {
    let world = World::new();
    let slow = libc("int cosmo_eval_entry() { usleep(200000); return getppid(); }")
        .with(json!({"purity": "rerun"}));
    let helper = std::thread::scope(|scope| {
        scope.spawn(|| world.ask(&slow).value().parse().unwrap()).join().unwrap()
    });
    world.ask(&slow).succeeds();
    assert!(state_of(helper).is_some());
    drop(world);
    assert!(!std::path::Path::new(&format!("/proc/{helper}")).exists());
}

#[test]
fn dead_helpers_and_compilers_are_replaced() {
    let world = World::cold();
    let mut server = world.serve(&[]);
    for round in 0..6 {
        assert_eq!(server.ask(&returning(&round.to_string())).value(), round.to_string());
        // All of them, or only those that have no children of their own.
        let victims = server
            .descendants()
            .into_iter()
            .filter(|pid| round % 2 == 0 || descendants(*pid).is_empty());
        Vec::from_iter(victims).into_iter().for_each(|pid| signal(pid, Signal::KILL));
    }
}

#[test]
fn cancelling_stops_the_work_and_spares_a_request_that_waits_for_it() {
    let world = World::new().with_fixed_planner();
    world.write("slow.h", SLOW_HEADER.replace("2000000000", "300000"));
    let mut server = world.serve(&["-j2"]);
    server.send(
        json!({"id": 1, "request": source(SPIN).with(limited(json!({"timeoutMillis": 600_000})))}),
    );
    eventually("it runs", || server.spinning().len() == 1);
    server.send(json!({"id": 1, "cancel": true}));
    server.reply().1.fails("cancelled", "cancelled");
    assert_eq!(server.spinning(), [0u32; 0]);

    let request = good()
        .with(json!({"headers": ["slow.h"], "compileOptions": ["-fconstexpr-steps=2000000000"]}));
    server.send(json!({"id": 2, "request": request}));
    let builder = |server: &Server| {
        server.descendants().into_iter().find(|pid| command_line(*pid).contains("-emit-module"))
    };
    eventually("it builds", || builder(&server).is_some());
    signal(builder(&server).unwrap(), Signal::STOP);
    server.send(json!({"id": 3, "request": request}));
    server.send(json!({"id": 2, "cancel": true}));
    let [(first, cancelled), (second, waiter)] = [server.reply(), server.reply()];
    cancelled.fails("cancelled", "cancelled");
    assert_eq!((first, second, waiter.value()), (json!(2), json!(3), "42"));
}

#[test]
fn a_soak_of_twenty_thousand_requests_leaves_nothing_behind() {
    let world = World::cold();
    let mut server = world.serve(&["-j2"]);
    let text = "#include <string_view>\nlong cosmo_eval_entry(std::string_view in) { if (in == \"crash\") __builtin_trap(); for (volatile bool hang = in == \"hang\"; hang;) {}\n\
                long n = 0; for (char c : in) n = n * 10 + c - '0'; return n * 3; }";
    let request = |id: u64| {
        match id % 200 {
        0 => source(text).with(json!({"serializedInput": "crash"})),
        100 => source(text).with(json!({"serializedInput": "hang"})).with(limited(json!({"timeoutMillis": 10}))),
        50 if id % 1000 == 50 => returning(&(3 * id).to_string()),
        150 => json!({"requestedFacts": [{"value": "6 * 7"}]}),
        at => source(text).with(json!({"serializedInput": (if at % 3 == 0 { at } else { id }).to_string(), "purity": if at % 5 == 0 { "rerun" } else { "trust" }})),
    }
    };
    let pid = server.child.id();
    let measure = || {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let kilobytes: u64 = status
            .split("VmRSS:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap();
        (
            kilobytes,
            std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(),
            descendants(pid).len(),
        )
    };
    let mut early = (0, 0, 0);
    for batch in 0..400 {
        (0..50).for_each(|at| {
            server.send(json!({"id": 50 * batch + at, "request": request(50 * batch + at)}))
        });
        for _ in 0..50 {
            let (id, answer) = server.reply();
            match (id.as_u64().unwrap(), id.as_u64().unwrap() % 200) {
                (_, 0) => _ = answer.fails("provider-invoke-failed", "SIGILL"),
                (_, 100) => _ = answer.fails("timeout", "10 ms"),
                (_, 150) => assert_eq!(answer["requestedCppFacts"][0]["value"], "42"),
                (id, at) => {
                    assert_eq!(answer.value(), (3 * if at % 3 == 0 { at } else { id }).to_string())
                }
            }
        }
        early = if batch == 200 { measure() } else { early };
    }
    let late = measure();
    assert!(
        late.0 < early.0 + 6000 && late.1 < early.1 + 30 && late.2 <= 20,
        "{early:?} became {late:?}"
    );
    let all = server.descendants();
    drop(server.child.stdin.take());
    assert!(server.child.wait().unwrap().success());
    assert!(all.iter().all(|pid| state_of(*pid).is_none()));
}
