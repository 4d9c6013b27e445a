//! Inputs that are large, and work that must not hold up a request.

use crate::world::*;

#[test]
fn a_huge_header_name_gets_a_short_error() {
    let answer = World::new().ask_at_once(&json!({"headers": ["a".repeat(5 << 20)]}));
    answer.fails("invalid-request", "headers[0]: the name passes the limit");
    assert!(answer.to_string().len() < 2000);
}

#[test]
fn a_huge_macro_call_is_refused_before_it_is_parsed() {
    let world = World::example();
    world.write("a.cos", format!("identity(f({}1))", "1,".repeat(400_000)));
    let ran = world.run(&["run", "example.identity", "--cosmo-file", "a.cos"]).exits(2);
    assert_has(&ran.stderr, "passes the limit of 150000 tokens");
    assert!(ran.stderr.len() < 2000);
}

#[test]
fn a_small_header_of_heavy_templates_gets_code() {
    let world = World::new();
    world.write("heavy.h", "inline bool is_word(const char *s) { return std::regex_match(s, std::regex(\"\\\\w+\")); }");
    let answer =
        world.ask(&returning("is_word(\"a\")").with(json!({"headers": ["<regex>", "heavy.h"]})));
    assert_eq!(answer.value(), "true");
    assert_has(&world.shared_with(&answer), "is_word");
}

#[test]
fn leading_includes_survive_a_conditional() {
    let world = World::new();
    world.write("a.h", "constexpr int A = 1;").write("b.h", "constexpr int A = 2;");
    let text = "#ifdef ONE\n#include \"a.h\"\n#elif defined(TWO)\n#include \"b.h\"\n#else\n#include \"gone.h\"\n#endif\n\
                #include <string>\nauto cosmo_eval_entry() { return std::to_string(A * 100 + __LINE__); }";
    let request = |option: &str| source(text).with(json!({"compileOptions": [option]}));
    for (option, value) in [("-DONE", "109"), ("-DTWO", "209")] {
        let answer = world.ask_anew(&waiting(request(option)));
        assert_eq!((answer.value(), answer.note("includes-as-text")), (value, None));
        assert_eq!(answer.artifacts("module").len(), 2);
    }
    let before_any_layer = world.ask_anew(&request("-DONE=2"));
    assert_eq!((before_any_layer.value(), before_any_layer.summary("mode")), ("109", "textual"));
    let answer = world.ask_anew(&request("-DNEITHER"));
    let span = &answer.fails("provider-compile-failed", "gone.h")["span"];
    assert_eq!([&span["file"], &span["line"]], [&json!("<provider>"), &json!(6)]);
}

#[test]
fn a_request_takes_over_the_layer_that_it_waits_for() {
    let world = World::cold();
    let context = json!({"headers": ["<nlohmann/json.hpp>"]});
    let mut server = world.serve(&[]);
    server.ask(&returning("1").with(context.clone())).succeeds();
    eventually("the background built the module", || {
        server.descendants().iter().any(|pid| command_line(*pid).contains("-emit-module"))
    });
    assert!(server.ask(&context).succeeds().modules_built() > 0);
}
