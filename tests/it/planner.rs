//! The adaptive planner: what is built behind, which headers share a layer, and what is learned.

use crate::world::*;

/// It asks whether modules are on in the one way that is not noticed.
const SLOW_HEADER: &str = "constexpr int spin(int n) { int s = 0; for (int i = 0; i < n; ++i) s += i & 1; return s; }\n\
                           #define HAS(a, b) __has_feature(a##b)\n#if HAS(mod, ules)\nconstexpr int spun = spin(2000000000);\n#endif\n";

const TEMPLATES: &str = "template <class T> T one(T x) { return x; }\n\
                         template <class T> T two(T x) { return one(x) + one(x); }\n\
                         template <class T> T four(T x) { return two(x) + two(x); }\n";

fn with_headers(world: &World, count: usize) -> Value {
    for at in 0..count {
        world.write(&format!("h{at}.h"), format!("inline int f{at}() {{ return {at}; }}\n"));
    }
    json!({"headers": Vec::from_iter((0..count).map(|at| format!("h{at}.h")))})
}

/// A context whose text compiles at once, and whose module takes minutes.
fn endless_as_a_module(world: &World) -> Value {
    world.write("slow.h", SLOW_HEADER);
    json!({"headers": ["slow.h"], "compileOptions": ["-fconstexpr-steps=2147483647"]})
}

fn module_builder(server: &Server) -> Option<u32> {
    server.descendants().into_iter().find(|pid| command_line(*pid).contains("-emit-module"))
}

fn await_module_builder(server: &Server) -> u32 {
    eventually("a module is being built", || module_builder(server).is_some());
    module_builder(server).unwrap()
}

fn niceness(pid: u32) -> i32 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(") ").unwrap().1.split(' ').nth(16).unwrap().parse().unwrap()
}

/// Asks for new sources until one is compiled against modules, with nothing left to build.
fn await_modules(world: &World, context: &Value, expression: &str) -> Answer {
    let mut last = None;
    let mut round = 0;
    eventually("the background has built the layers", || {
        round += 1;
        let answer = world
            .ask_at_once(&returning(&format!("{expression} /* {round} */")).with(context.clone()));
        last.insert(answer).succeeds().note("building-behind").is_none()
    });
    last.unwrap()
}

#[test]
fn the_first_command_builds_no_layer_and_the_next_compile_does() {
    let world = World::cold();
    let context = with_headers(&world, 3);
    let ask = |expression| world.ask_anew(&returning(expression).with(context.clone()));
    let first = ask("f1() + f2()");
    assert_eq!((first.value(), first.summary("mode")), ("3", "textual"));
    assert_has(first.note("building-behind").unwrap(), "left to the next command");
    assert_eq!(ask("f1() + f2()").summary("result"), "reused");
    assert_eq!(world.cached(".pcm").len(), 0);

    let other = ask("f2() + f2()");
    assert_eq!((other.value(), other.summary("mode")), ("4", "modules"));
}

#[test]
fn commands_that_follow_edits_come_to_use_layers() {
    let world = World::cold();
    let modes = ["1", "2", "3"].map(|value| {
        world.write("a.h", format!("inline int a() {{ return {value}; }}"));
        let answer = world.ask_anew(&returning("a()").with(json!({"headers": ["a.h"]})));
        assert_eq!(answer.value(), value);
        answer.summary("mode").to_owned()
    });
    assert_eq!(modes, ["textual", "textual", "modules"]);
}

#[test]
fn the_first_answer_is_by_text_and_the_layers_follow_unasked() {
    let world = World::cold();
    let context = with_headers(&world, 3);
    let request = returning("f1() + f2()").with(context.clone());
    let first = world.ask_at_once(&request);
    assert_eq!(
        (first.value(), first.summary("mode"), first.summary("state")),
        ("3", "textual", "created")
    );
    assert_has(first.note("building-behind").unwrap(), "the layer of 3 headers");

    let later = await_modules(&world, &context, "f2()");
    assert_eq!((later.value(), later.summary("mode"), later.notes()), ("2", "modules", &[][..]));
    assert_eq!(world.cached(".pcm").len(), 1);

    for again in [world.ask_at_once(&request), world.ask_anew(&request)] {
        assert_eq!((again.summary("state"), again.summary("result")), ("reused", "reused"));
    }
    world.write("h1.h", "inline int f1() { return 10; }");
    let edited = world.ask_at_once(&request);
    assert_eq!((edited.value(), edited.summary("state")), ("12", "invalidated"));
    assert_has(edited.note("input-changed").unwrap(), "h1.h changed");
}

#[test]
fn commands_and_preparing_requests_finish_their_layers() {
    for way in ["eval", "prepare", "warm"] {
        let world = World::cold();
        let context = with_headers(&world, 2);
        world.config("[context.default]\nheaders = ['h0.h', 'h1.h']");
        match way {
            "eval" => {
                let request = waiting(returning("f1()")).with(context);
                assert_eq!(world.ask_anew(&request).modules_built(), 1)
            }
            "prepare" => assert_eq!(world.ask_at_once(&context).modules_built(), 1),
            _ => drop(world.run(&["warm"]).succeeds()),
        }
        assert_eq!(world.cached(".pcm").len(), 1, "{way}");
    }
}

#[test]
fn the_background_has_low_priority_and_ends_with_the_evaluator() {
    let world = World::cold();
    let mut server = world.serve(&[]);
    assert_eq!(server.ask(&returning("spin(4)").with(endless_as_a_module(&world))).value(), "2");
    let builder = await_module_builder(&server);
    assert!(niceness(builder) > niceness(server.child.id()));

    let children = server.descendants();
    drop(server.child.stdin.take());
    assert!(server.child.wait().unwrap().success());
    assert_eq!(children.iter().filter_map(|pid| state_of(*pid)).count(), 0);
    assert!(world.cached(".pcm").is_empty());
}

#[test]
fn the_background_gives_its_slot_to_a_request() {
    let world = World::cold();
    let context = endless_as_a_module(&world);
    let mut server = world.serve(&["-j1"]);
    server.ask(&returning("1").with(context.clone())).succeeds();
    let builder = await_module_builder(&server);

    let endless =
        source("int cosmo_eval_entry() { for (volatile int i = 0;; i = 0) {} }").with(context);
    server.send(json!({"id": 1, "request": endless}));
    eventually("the provider runs alone", || {
        !server.spinning().is_empty() && state_of(builder) == Some('T')
    });
    server.send(json!({"id": 1, "cancel": true}));
    server.reply().1.fails("cancelled", "");
    eventually("the build goes on", || state_of(builder) == Some('R'));
}

#[test]
fn a_cancelled_request_still_gets_its_layers_built() {
    let world = World::cold();
    let context =
        with_headers(&world, 2).with(json!({"compileOptions": ["-fconstexpr-steps=2147483647"]}));
    let slow = "constexpr int spin() { for (;;) {} } constexpr int n = spin();";
    let mut server = world.serve(&["-j1"]);
    server.send(json!({"id": 1, "request": source(slow).with(context)}));
    eventually("it is compiled", || {
        server.descendants().iter().any(|pid| command_line(*pid).contains("-emit-obj"))
    });
    server.send(json!({"id": 1, "cancel": true}));
    server.reply().1.fails("cancelled", "");
    eventually("the layer is built", || !world.cached("names.txt").is_empty());
}

#[test]
fn a_failure_in_the_background_is_reported_and_not_repeated_at_once() {
    let world = World::cold();
    let context = endless_as_a_module(&world);
    let mut server = world.serve(&[]);
    let request = returning("1").with(context);
    server.ask(&request).succeeds();
    signal(await_module_builder(&server), rustix::process::Signal::KILL);
    eventually("a request hears of it", || {
        server.ask(&request).note("building-behind").unwrap().contains("stopped from outside")
    });
}

#[test]
fn many_headers_take_no_more_tool_runs_than_a_few() {
    let runs = |count| {
        let world = World::cold();
        let request = waiting(returning("f2()")).with(with_headers(&world, count));
        let ran =
            finish(start(&mut world.command(&["eval", "-vv"]), request.to_string().as_bytes()));
        assert_eq!((ran.answer().value(), ran.answer().modules_built()), ("2", 1));
        ran.stderr.matches(" -cc1 ").count()
    };
    assert!(runs(3) > 0);
    assert_eq!(runs(300), runs(3));
}

#[test]
fn an_edit_splits_a_layer_so_that_the_next_spares_what_is_below() {
    let world = World::cold();
    let context = with_headers(&world, 9);
    world.write("h6.h", "#include \"inner.h\"").write("inner.h", "constexpr int inner = 1;");
    assert_eq!(world.ask_at_once(&context).modules_built(), 1);

    world.write("inner.h", "constexpr int inner = 2;");
    let split = world.ask_at_once(&context);
    assert_eq!((split.modules_built(), split.summary("state")), (2, "invalidated"));

    world.write("inner.h", "constexpr int inner = 3;");
    let meanwhile = world.ask_at_once(&returning("inner + f8()").with(context.clone()));
    assert_eq!(
        (meanwhile.value(), &meanwhile.artifacts("module")[..]),
        ("11", &split.artifacts("module")[..1])
    );
    assert_eq!(world.ask_at_once(&context).artifacts("module")[0], split.artifacts("module")[0]);

    world.write("request.json", context.to_string());
    let explained = world.run(&["explain", "request.json"]).succeeds().stdout;
    assert_has(&explained, "h6.h\", because it, or a file that it reads, was edited");
    assert_has(&explained, "is a module without compiled code: it has too few functions");
}

#[test]
fn a_header_that_cannot_be_a_module_costs_only_itself_and_those_after() {
    let world = World::cold();
    let context = with_headers(&world, 8);
    world.write("h5.h", "#pragma pack(1)").write("h7.h", "struct T { char c; int i; };");
    let answer = world.ask_anew(&waiting(returning("sizeof(T) + f4()")).with(context));
    assert_eq!((answer.value(), answer.summary("mode")), ("9", "modules"));
    assert_has(answer.note("headers-as-text").unwrap(), "h5.h\" and any headers after it");
}

#[test]
fn code_is_compiled_for_a_layer_only_where_it_pays() {
    let world = World::cold();
    for (functions, is_shared) in [(3, false), (1500, true)] {
        let text: String = (0..functions)
            .map(|at| format!("inline int f{at}() {{ return {at} + 1; }}\n"))
            .collect();
        world.write("h.h", text);
        let answer = world.ask_anew(&waiting(returning("f2()")).with(json!({"headers": ["h.h"]})));
        assert_eq!((answer.value(), answer.note("code-not-shared")), ("3", None));
        assert_eq!(world.shared_with(&answer).contains("f2()"), is_shared);
    }
}

#[test]
fn shared_code_and_the_provider_have_one_static_variable() {
    let world = World::cold();
    let many: String =
        (0..1500).map(|at| format!("inline int f{at}() {{ return {at} + 1; }}\n")).collect();
    world.write("h.h", many + "static int n; inline int bump() { return ++n; }");
    let answer = await_modules(&world, &json!({"headers": ["h.h"]}), "(bump(), n)");
    assert_eq!((answer.value(), answer.summary("mode")), ("1", "modules"));
    assert_has(&world.shared_with(&answer), "bump()");
}

#[test]
fn priming_is_learned_from_repeats_and_serves_the_next_process() {
    let world = World::cold();
    world.write("t.h", TEMPLATES);
    let context = json!({"headers": ["t.h"]});
    let request = |expression: &str| returning(expression).with(context.clone());
    world.ask_at_once(&context).succeeds();
    let first = world.ask_at_once(&request("four(1)"));
    assert!(!world.ask_at_once(&context).is_primed());

    assert_has(
        world.ask_at_once(&request("four(2)")).note("building-behind").unwrap(),
        "the learned priming",
    );
    eventually("it is built", || world.cached("code.o").len() == 1);
    assert!(world.ask_at_once(&context).is_primed());
    let primed = world.ask_anew(&request("four(3)"));
    assert_eq!((primed.value(), primed.notes()), ("12", &[][..]));
    assert_has(&world.shared_with(&primed), "four<int>(int)");

    // More lessons cost earlier providers nothing, whichever priming they had.
    for expression in ["four(1L)", "four(2L)"] {
        world.ask_at_once(&request(expression)).succeeds();
    }
    world.ask_at_once(&context).succeeds();
    for (earlier, expression) in [(first, "four(1)"), (primed, "four(3)")] {
        let again = world.ask_at_once(&request(expression).with(json!({"purity": "rerun"})));
        assert_eq!((again.value(), again.summary("provider")), (earlier.value(), "reused"));
    }
    let both = world.shared_with(&world.ask_at_once(&request("four(4) + four(5L)")));
    assert!(both.contains("four<int>") && both.contains("four<long>"), "{both}");

    world.write("request.json", context.to_string());
    assert_has(&world.run(&["explain", "request.json"]).stdout, "2 so far, and 0 to try");
}

#[test]
fn a_lesson_that_cannot_be_used_costs_the_others_nothing() {
    let world = World::cold();
    world.write("t.h", TEMPLATES);
    let context =
        json!({"headers": ["t.h"], "primeSources": ["inline char own() { return four('a'); }"]});
    for number in 1..=2 {
        let needs_global_scope =
            format!("long g; long cosmo_eval_entry() {{ return four({number}L) + ::g; }}");
        world.ask_anew(&source(&needs_global_scope).with(context.clone())).succeeds();
        world.ask_anew(&returning(&format!("four({number})")).with(context.clone())).succeeds();
    }
    assert_eq!(world.ask_at_once(&context).diagnostics(), [json!(null); 0]);
    let answer =
        world.ask_at_once(&returning("four(1) + four(1L) + four('\\1')").with(context.clone()));
    let shared = world.shared_with(&answer);
    let is_primed = |kind| shared.contains(&format!("four<{kind}>"));
    assert_eq!(
        (answer.value(), ["int", "char", "long"].map(is_primed)),
        ("12", [true, true, false]),
        "{:?}",
        answer.notes()
    );

    // An edit that no lesson survives loses the lessons, and nothing else.
    world.write("t.h", "inline char four(char) { return 7; } void four(int) = delete;");
    world.ask_at_once(&context).succeeds();
    let edited = world.ask_at_once(&returning("four('a')").with(context));
    assert_eq!((edited.value(), edited.is_primed(), edited.diagnostics().len()), ("7", true, 0));
}

#[test]
fn facts_are_answered_before_the_layers_are_built() {
    let world = World::cold();
    let context = endless_as_a_module(&world);
    let facts = json!({"requestedFacts": [{"value": "spin(6)"}], "imports": ["spin"]});
    let answer = world.ask_at_once(&context.with(facts));
    assert_eq!(answer.succeeds()["requestedCppFacts"][0]["value"], "3");

    world.write("bad.h", "int broken = ;");
    let broken = json!({"headers": ["bad.h"], "requestedFacts": [{"type": "int"}]});
    world.ask_at_once(&broken).fails("context-compile-failed", "expected expression");
}
