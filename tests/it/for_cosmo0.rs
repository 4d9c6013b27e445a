//! Packages that target cosmo0, tested without that compiler. `cosmo.rs` checks the same tables and
//! recordings against the real one.

use serde::Deserialize;

use crate::world::*;

const DECLARATIONS: &str = "
class Point {
  val x: i32
  val y: i32 = 0
  def origin(): Point = Point(0, 0)
}
class Shape {
  case Dot
  case Circle(i32)
}
trait Count {
  def count(&self): i32
}
def one(): i32 = 1
";

/// The example programs whose requests are recorded in `tests/cosmo`, and their folders.
pub const RECORDED: &[(&str, &str)] = &[("example", "fixtures"), ("shop", "fixtures/shop")];

/// What stands for the checkout's path in a recording.
pub const RECORDED_ROOT: &str = "/checkout";

/// A use of a macro, and part of the error if cosmo0 refuses its output.
pub struct Example {
    pub provider: &'static str,
    pub text: String,
    pub error: Option<String>,
}

#[derive(Deserialize)]
struct Rules {
    expression: Vec<Rule>,
    method: Vec<Rule>,
}

#[derive(Deserialize)]
struct Rule {
    says: String,
    refused: String,
    accepted: String,
}

pub fn examples() -> Vec<Example> {
    let rules: Rules = toml::from_str(include_str!("../cosmo/refusals.toml")).unwrap();
    let mut examples = Vec::new();
    for (provider, rules) in [("t.emit", rules.expression), ("t.Count", rules.method)] {
        for rule in rules {
            for (code, error) in [(rule.refused, Some(rule.says)), (rule.accepted, None)] {
                let text = match provider {
                    "t.emit" => format!("t.emit({code:?})"),
                    _ => format!(
                        "@derive(t.Count)\nclass Counted {{\n  @method({code:?}) val n: i32\n}}"
                    ),
                };
                examples.push(Example { provider, text, error });
            }
        }
    }
    examples
}

pub fn manifest(name: &str, dependencies: &[&str]) -> String {
    json!({"name": name, "version": "0.1.0", "target": "cosmo0", "dependencies": dependencies})
        .to_string()
}

/// Declares the macros of the [`examples`].
pub fn with_emit(world: &World) -> &World {
    let source = format!("source = '{REPOSITORY}/tests/cosmo/emit.cpp'");
    world.config(&format!(
        "[package]\nname = 't'\n[provider.'t.emit']\n{source}\nkind = 'free'\n\
         [provider.'t.Count']\n{source}\nkind = 'derive'"
    ))
}

/// Makes `folder` a Cosmo package whose module has this text, after some classes and a trait.
pub fn write_package(world: &World, folder: &str, text: &str) {
    world.write(&format!("{folder}/cosmo.json"), manifest("t", &[]));
    world.write(&format!("{folder}/src/main.cos"), format!("{text}\n{DECLARATIONS}"));
}

pub fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..16].to_owned()
}

#[test]
fn run_refuses_what_cosmo0_refuses() {
    let world = World::new();
    write_package(with_emit(&world), ".", "");
    let mut wrong = Vec::new();
    for Example { provider, text, error } in examples() {
        let answer = world.run(&["run", provider, "--cosmo", &text, "--json"]).answer();
        let is_right = match (answer.error(), &error) {
            (None, None) => true,
            (Some(found), Some(part)) => {
                found["code"] == "cosmo.eval.refused-by-compiler"
                    && found["message"].as_str().unwrap().contains(part)
            }
            _ => false,
        };
        if !is_right {
            wrong.push(format!("{text}: {}", answer["diagnostics"][0]["message"]));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_package_without_a_manifest_is_not_held_to_cosmo0() {
    let world = World::new();
    let ran = with_emit(&world).run(&["run", "t.emit", "--cosmo", r#"t.emit("f(x = 1 << 2)")"#]);
    assert_eq!(ran.succeeds().stdout, "f(x = 1 << 2)\n");
    // A method that does not match its trait is wrong for any compiler.
    let text = "trait Count { def count(&self): i32 }\n\
                @derive(t.Count) class C { @method(\"def count(&self): i64 = 1\") val n: i32 }";
    let ran = world.run(&["run", "t.Count", "--cosmo", text]).exits(1);
    assert_has(&ran.stderr, "`count(&self): i64` does not match");
}

#[test]
fn the_requests_that_cosmo0_made_get_the_outputs_that_it_accepted() {
    let world = World::example();
    for (name, folder) in RECORDED {
        let recording = std::fs::read_to_string(format!("{REPOSITORY}/tests/cosmo/{name}.jsonl"));
        let mut server = world.serve(&["-C", folder]);
        for line in recording.unwrap().lines() {
            let Value::Array(mut pair) = line.parse().unwrap() else { panic!("{line}") };
            let answer = server.ask(&pair.remove(1));
            assert_eq!(digest(answer.value()), pair[0], "{line}");
        }
    }
}

#[test]
fn the_parsers_cases_pass() {
    let ran = World::example().run(&["-C", "fixtures/cli", "test"]).succeeds();
    assert_has(&(ran.stdout + &ran.stderr), "7 passed");
}

#[test]
fn a_package_that_only_calls_macros_needs_no_config() {
    let world = World::new();
    std::fs::remove_file(world.path("cosmo-eval.toml")).unwrap();
    world.write("app/cosmo.json", manifest("app", &["../plain", "../lib"]));
    world.write("plain/cosmo.json", manifest("plain", &[]));
    world.write("lib/cosmo.json", manifest("lib", &[]));
    world.write("lib/a.cpp", "int cosmo_eval_entry() { return 7; }");
    world.write(
        "lib/cosmo-eval.toml",
        "[package]\nname = 'lib'\n[provider.'lib.a']\nsource = 'a.cpp'",
    );
    let mut command = world.command(&["-C", "app", "run", "lib.a"]);
    assert_eq!(finish(start(command.env("COSMO_EVAL_CLANG", CLANG), b"")).succeeds().stdout, "7\n");

    world.write("app/cosmo.json", "{\"name\": \"app\",\n \"dependencies\": 3}");
    assert_has(&world.run(&["-C", "app", "run", "lib.a"]).exits(2).stderr, "cosmo.json:2");
}

#[test]
fn a_providers_kind_is_listed_and_checked() {
    let world = World::new();
    world.write("a.cpp", "").config(
        "[provider.a]\nsource = 'a.cpp'\nkind = 'method'\nreceiver = 'String'\n\
         [provider.b]\nsource = 'a.cpp'",
    );
    let listed = serde_json::to_value(world.evaluator().providers().unwrap()).unwrap();
    assert_eq!([&listed[0]["kind"], &listed[0]["receiver"]], ["method", "String"]);
    assert!(listed[1]["kind"].is_null());
    for section in ["kind = 'method'", "kind = 'free'\nreceiver = 'String'"] {
        world.config(&format!("[provider.a]\nsource = 'a.cpp'\n{section}"));
        assert_has(&world.run(&["run", "a"]).exits(2).stderr, "receiver");
    }
}

#[test]
fn cosmos_own_llvm_and_staged_libraries_are_found() {
    let world = World::new();
    world.write("cosmo-eval.toml", "").write("app/cosmo.json", manifest("app", &[]));
    let clang = world.path("target/cosmo/llvm/19.1.7/linux-x64/bin/clang++");
    std::fs::create_dir_all(clang.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink("/usr/bin/clang++-19", &clang).unwrap();
    assert_has(&world.run(&["-C", "app", "doctor"]).stdout, "target/cosmo/llvm/19.1.7");

    let staged = "target/cosmo/support-libraries/release/uri-sys";
    world.write(&format!("{staged}/a.c"), "int staged(void) { return 9; }");
    world.tool("clang-19", &["-fPIC", "-c", &format!("{staged}/a.c")]);
    world.tool("ar", &["rcs", &format!("{staged}/libcosmo_uri_sys.a"), "a.o"]);
    let ask = |text: &str, id: &str| {
        let request = source(text).with(json!({"supportLibraryIdentities": [id]})).to_string();
        finish(start(&mut world.command(&["-C", "app", "eval"]), request.as_bytes())).answer()
    };
    let text = "extern \"C\" int staged(); int cosmo_eval_entry() { return staged(); }";
    assert_eq!(ask(text, "uri-sys").value(), "9");
    let misspelled = ask("int cosmo_eval_entry() { return 1; }", "uri-sis");
    assert_has(misspelled.note("support-not-found").unwrap(), "uri-sis");
}

#[test]
fn a_dotted_path_is_a_name() {
    let world = World::new();
    world.write(
        "a.cpp",
        "#include <cosmo/macro.hpp>
         cosmo::Output cosmo_eval_entry(const cosmo::Input &input) {
           return cosmo::expr::string(input.target().attribute(\"with\").at(0).as_name().dotted()); }",
    );
    let ran = world.run(&["run", "a.cpp", "--cosmo", "@with(a.b) class P {}"]).succeeds();
    assert_has(&ran.stdout, "\"a.b\"");
}

#[test]
fn an_integer_with_a_leading_zero_is_decimal() {
    let world = World::new();
    world.write(
        "a.cpp",
        "#include <cosmo/macro.hpp>
         cosmo::Output cosmo_eval_entry(const cosmo::Input &) { return cosmo::expr::integer(\"010\"); }",
    );
    assert_eq!(world.run(&["run", "a.cpp", "--cosmo", "a()"]).succeeds().stdout, "10\n");
}

#[test]
fn any_line_end_ends_a_comment() {
    let world = World::example();
    for end in ["\n", "\r\n", "\r"] {
        world.write("a.cos", format!("// A comment{end}identity(a + 1){end}"));
        let ran = world.run(&["run", "example.identity", "--cosmo-file", "a.cos"]);
        assert_eq!(ran.succeeds().stdout, "a + 1\n");
    }
}

#[test]
fn a_recorded_request_replays_from_any_folder() {
    let world = World::new();
    world.write("a.h", "constexpr int A = 5;");
    let mut command = world.command(&["run", "-H", "a.h", "-e", "A"]);
    finish(start(command.env("COSMO_EVAL_RECORD", world.path("saved")), b"")).succeeds();
    let saved = Vec::from_iter(std::fs::read_dir(world.path("saved")).unwrap());
    let [Ok(file)] = &saved[..] else { panic!("{saved:?}") };
    let mut replay = world.command(&["eval", file.path().to_str().unwrap()]);
    assert_eq!(finish(start(replay.current_dir("/"), b"")).answer().value(), "5");
}
