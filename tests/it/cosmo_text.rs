//! `--cosmo`, text cases, and what `run` and `explain` show a person.

use crate::world::*;

const CASE: &str = "cases/new.case.toml";

fn package() -> World {
    let world = World::new();
    std::fs::remove_file(world.path("cosmo-eval.toml")).unwrap();
    world.run(&["init"]).succeeds();
    let config = world.read("cosmo-eval.toml");
    world.config(&config);
    world
}

#[test]
fn a_call_becomes_its_payload() {
    let world = World::new();
    world.config("[context.default]\nheaders = ['<cosmo/macro.hpp>']\n[provider.'lib.show']\nsource = 'p.cpp'");
    world.write(
        "p.cpp",
        "cosmo::Output cosmo_eval_entry(const cosmo::Input &input) { return input.payload(); }",
    );
    for (text, payload) in [
        ("show(a + 1, b = 2)", "(a + 1, b = 2)"),
        ("lib.show(1)", "(1)"),
        ("list.first.show(1)", "list.first.(1)"),
        ("show { a; b }", "{\n  a\n  b\n}"),
        ("show\"x ${y:>2}\"", "show\"x ${y:>2}\""),
    ] {
        let ran = world.run(&["run", "lib.show", "--cosmo", text]).succeeds();
        assert_eq!((ran.stdout.trim_end(), &*ran.stderr), (payload, ""));
    }
    assert_has(
        &world.run(&["run", "lib.show", "--cosmo", "1 + 1"]).exits(2).stderr,
        "expected one call",
    );
}

#[test]
fn diagnostics_are_placed_in_the_text() {
    let world = World::example();
    let class = "@derive(Json)\nclass P {\n  @rename(7) val x: i32\n}";
    let shown = world.run(&["run", "example.Json", "--cosmo", class]).exits(1).stderr;
    assert_has(&shown, "<cosmo>:3:11\n  |\n3 |   @rename(7) val x: i32\n  |           ^\n");
    world.write("p.cos", format!("\u{feff}{}", class.replace('\n', "\r\n")));
    assert_eq!(
        world.run(&["run", "example.Json", "--cosmo-file", "p.cos"]).stderr,
        shown.replace("<cosmo>", "p.cos")
    );
    let shown = world.run(&["run", "example.identity", "--cosmo", "identity(a +)"]).exits(2).stderr;
    assert_has(&shown, "1 | identity(a +)\n  |             ^");
}

#[test]
fn a_person_answers_host_queries_with_types_and_classes() {
    let world = World::new();
    let body = "const Type type = input.type_of(input.args().at(0)); return expr::string(input.declaration_of(type).fields()[0].name());";
    world.write("p.cpp", macro_with(body)["generatedEntrySource"].as_str().unwrap());
    let run = |more: &[&str]| {
        let text = "class Pair[T] { val left: T }\nfirst(a  ==  b)";
        world.run(&[&["run", "p.cpp", "-H", "<cosmo/macro.hpp>", "--cosmo", text], more].concat())
    };
    assert_eq!(run(&["--type", "a == b=Pair[i32]"]).succeeds().stdout, "\"left\"\n");
    assert_has(&run(&[]).exits(1).stderr, "the type of `a == b` is not known");
    assert_has(&run(&["--type", "a == b=Other"]).exits(1).stderr, "no class `Other`");
}

#[test]
fn a_bound_is_added_to_type_parameters_and_replaces_none() {
    let class = "@derive(Json) class B[T, U <: Show, n: u32] {}";
    let world = World::new();
    world.write(
        "a.cpp",
        r#"#include <cosmo/macro.hpp>
        cosmo::Output cosmo_eval_entry(const cosmo::Input &input) {
          return cosmo::quote::decl("impl[$0 <: $1] $1 for $2[$0] { def f(&self): i32 = 1 }",
            input.target().type_parameters(), input.trait().path(), input.target().path()); }"#,
    );
    let code = world.run(&["run", "a.cpp", "--cosmo", class]).succeeds().stdout;
    assert_has(&code, "impl[T <: Json, U <: Show, U <: Json, n: u32] Json for B[T, U, n] {");
}

#[test]
fn an_update_writes_text_and_a_difference_is_a_diff_of_source() {
    for (start, line_end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let world = package();
        let head = "# Kept.\nprovider = 'package.twice'\ninput = '''\ntwice({ f(); \"'\" })\n''' # Also.\n";
        let tail = "\n[request]\nbackend = 'clang-textual'\n";
        let saved = |middle: &str| format!("{head}{middle}{tail}").replace('\n', line_end);
        world.write(CASE, start.to_owned() + &saved(""));
        assert_has(
            &world.run(&["test", "--update"]).succeeds().stdout,
            "1 passed, 0 failed, 1 updated",
        );
        let expected = "expected = '''\n{\n  f();\n  \"'\"\n} + {\n  f();\n  \"'\"\n}\n'''\n";
        assert_eq!(world.read(CASE), saved(expected));

        world.write(CASE, saved("expected = '''{f();\"'\"}+({ f(); \"'\" })'''\n"));
        assert_has(
            &world.run(&["test", "--update"]).succeeds().stdout,
            "2 passed, 0 failed, 0 updated",
        );
        world.write(CASE, saved(&expected.replace('+', "*")));
        assert_has(&world.run(&["test"]).exits(1).stdout, "-} * {\n        +} + {");
        world.run(&["test", "--update"]).succeeds();
        assert_eq!(world.read(CASE), saved(expected));
    }
}

#[test]
fn any_output_can_be_expected_and_a_broken_case_names_its_place() {
    let world = package();
    std::fs::remove_file(world.path("cosmo.json")).unwrap();
    world.write(CASE, "provider = 'package.twice'\ninput = \"twice(\\\"'''\\\")\"");
    world.run(&["test", "--update"]).succeeds();
    assert_has(&world.run(&["test"]).succeeds().stdout, "2 passed");
    for (text, part) in [
        ("provider = 'package.twice'\ninput = '''\ntwice(\n  1 2)'''", "new.case.toml:4:5"),
        ("provider = 'package.twice'\ninputs = ''", "the nearest known one is `input`"),
        ("provider = 'package.twice'\ninput = 'f(1)'\nrequest.header = []", "`headers`"),
        ("provider = 'package.twise'\ninput = 'f(1)'", "`package.twice`"),
    ] {
        world.write(CASE, text);
        assert_has(&world.run(&["test", "--update"]).exits(1).stderr, part);
        assert_eq!(world.read(CASE), text);
    }
}

#[test]
fn an_error_in_an_expression_shows_only_that() {
    let world = World::new();
    for (expression, part) in [
        ("1 + nope", "<expression>:1:5\n  |\n1 | 1 + nope\n"),
        ("1 +", "1 | 1 +\n"),
        ("(1", "1 | (1\n"),
        ("new int", "cannot be shown"),
        ("*(volatile int *)0", "the expression was ended by SIGSEGV"),
    ] {
        let shown = world.run(&["run", "-e", expression]).exits(1).stderr;
        assert_has(&shown, part);
        assert!(!shown.contains("cosmo_eval") && !shown.contains("<provider>"), "{shown}");
    }
}

#[test]
fn an_uncaught_exception_is_shown_once() {
    let world = World::new();
    world.write("p.cpp", "#include <cstdio>\n#include <stdexcept>\nconst char *why = \"no luck\";\n\
        void cosmo_eval_entry() { std::fputs(\"before\\n\", stderr); throw std::runtime_error(why); }");
    let shown = world.run(&["run", "p.cpp"]).exits(1).stderr;
    assert_eq!(
        (shown.matches("no luck").count(), shown.matches("\nbefore\n").count()),
        (1, 1),
        "{shown}"
    );
}

#[test]
fn explain_leads_with_the_answer() {
    let world = package();
    let first_line =
        || world.run(&["explain", "package.twice"]).stdout.lines().next().unwrap().to_owned();
    world.run(&["warm"]).succeeds();
    assert_eq!(first_line(), "provider package.twice: up to date");
    world.run(&["test"]).succeeds();
    world.write("providers/twice.cpp", world.read("providers/twice.cpp") + "// More.");
    assert_has(
        &first_line(),
        "package.twice: out of date, starting with the provider package.twice: ",
    );
    assert!(first_line().contains("source") && !first_line().contains("chain"), "{}", first_line());
}
