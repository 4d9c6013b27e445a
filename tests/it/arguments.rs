//! Calling an ordinary function with typed values.

use cosmo_eval::CancelToken;

use crate::world::*;

const HEADERS: [&str; 8] = [
    "<array>",
    "<map>",
    "<optional>",
    "<string>",
    "<tuple>",
    "<unordered_map>",
    "<utility>",
    "<vector>",
];

const EVERYTHING: &str = "
    enum class Colour : short { Red = -1, Green };
    using All = std::tuple<bool, signed char, unsigned long, __int128, Colour, float, double, long double,
        std::string, std::optional<int>, std::optional<std::string>, std::vector<bool>, std::array<int, 2>,
        std::pair<char, std::string_view>, std::map<std::string, std::vector<double>>,
        std::unordered_map<std::string, std::tuple<>>, std::tuple<int, int>, std::tuple<const char *>>;
    All cosmo_eval_entry(const All &all) noexcept { return all; }";

const EVERY_VALUE: &str = r#"[true,-128,18446744073709551615,-170141183460469231731687303715884105728,-1,0.1,5e-324,2.5,"é\"\\\n\u0000",null,"",[true,false],[1,2],[65,"b"],{"":[],"k":["nan","-inf",1.5]},{"u":[]},[3,4],["c"]]"#;

/// The arguments stay text, because a `Value` would round them.
fn call(world: &World, request: &Value, arguments: &str) -> Answer {
    let text = request.to_string().replacen('{', &format!(r#"{{"arguments": {arguments},"#), 1);
    Answer(json!(world.evaluator().evaluate_json(text.as_bytes(), &CancelToken::new())))
}

fn function(text: &str) -> Value {
    source(text).with(json!({"headers": HEADERS}))
}

#[test]
fn every_kind_of_value_comes_back_as_it_went() {
    let world = World::new();
    let textual = json!({"backend": "clang-textual"});
    let mut settings = vec![json!({}), json!({"backend": "clang-plain"})];
    settings.push(
        textual.clone().with(
            json!({"compileOptions": ["-stdlib=libc++"], "target": {"cxxStandard": "c++20"}}),
        ),
    );
    for clang in clangs() {
        settings
            .push(textual.clone().with(json!({"toolchainIdentity": {"clangExecutable": clang}})));
    }
    for setting in settings {
        let request = function(EVERYTHING).with(setting.clone());
        let answer = call(&world, &request, &format!("[{EVERY_VALUE}]"));
        assert_eq!(answer.value(), EVERY_VALUE, "{setting}");
        assert_eq!(answer.diagnostics(), [] as [Value; 0]);
    }
}

#[test]
fn a_whole_result_is_spelled_as_without_arguments() {
    let world = World::new();
    for (text, arguments, expected) in [
        (
            "std::string cosmo_eval_entry(std::string a, const char *b) { return a + b; }",
            r#"["a\"", "b"]"#,
            "a\"b",
        ),
        ("double cosmo_eval_entry(double &&x, float &y) { return x / y; }", "[1, 0.0]", "inf"),
        ("enum E { A = 7 }; E cosmo_eval_entry() { return A; }", "[]", "7"),
        ("long double cosmo_eval_entry(long double x) { return x; }", "[1.5e4000]", "1.5e+4000"),
        ("void cosmo_eval_entry(bool) {}", "[false]", ""),
        (
            "int cosmo_eval_entry(int a, int b, int c) { return 100 * a + 10 * b + c; }",
            "[1, 2, 3]",
            "123",
        ),
    ] {
        assert_eq!(call(&world, &function(text), arguments).value(), expected, "{text}");
    }
    let old = source("long cosmo_eval_entry(long n) { return -n; }")
        .with(json!({"target": {"cxxStandard": "c++11"}}));
    assert_eq!(call(&world, &old, "[5]").value(), "-5");
}

#[test]
fn new_arguments_recompile_nothing_and_are_inputs_of_the_result() {
    let world = World::cold();
    let request = source("int cosmo_eval_entry(int n) { return n * n; }");
    let seen = ["[3]", "[4]", "[3]"].map(|arguments| {
        let answer = call(&world, &request, arguments);
        format!("{} {} {}", answer.value(), answer.summary("provider"), answer.summary("result"))
    });
    assert_eq!(seen, ["9 created created", "16 reused created", "9 reused reused"]);
}

#[test]
fn a_value_that_does_not_fit_is_refused_with_its_path() {
    let world = World::new();
    let request = function(
        "void cosmo_eval_entry(std::map<std::string, std::vector<unsigned char>>, std::array<float, 1>, const char *) {}",
    );
    for (arguments, message) in [
        (
            r#"[{"a": [1, 256]}, [0], ""]"#,
            r#"arguments[0]["a"][1]: expected an integer from 0 to 255, but found 256"#,
        ),
        (r#"[{"a": [1.5]}, [0], ""]"#, "but found 1.5"),
        (r#"[{"a": [-1]}, [0], ""]"#, "but found -1"),
        (r#"[[], [0], ""]"#, "arguments[0]: expected an object"),
        (r#"[{}, [], ""]"#, "arguments[1]: expected a list of 1"),
        (r#"[{}, [1e39], ""]"#, "arguments[1][0]: expected a number that fits in 4 bytes"),
        (r#"[{}, ["1"], ""]"#, "arguments[1][0]: expected a number"),
        (r#"[{}, [0], "\u0000"]"#, "arguments[2]: expected a string without NUL"),
        ("[{}]", "`cosmo_eval_entry` takes 3, but was given 1"),
        ("{}", "arguments: expected a list"),
    ] {
        call(&world, &request, arguments).fails("invalid-request", message);
    }
    call(&world, &request.with(json!({"serializedInput": "x"})), "[]")
        .fails("invalid-request", "`serializedInput`");
    for kind in ["int *", "std::vector<void *>", "std::map<int, int>"] {
        let unfit = function(&format!("\nvoid cosmo_eval_entry({kind}) {{}}"));
        let answer = call(&world, &unfit, "[1]");
        assert_eq!(
            answer.fails("provider-compile-failed", "string-keyed `map`")["span"]["line"],
            2
        );
    }
}

#[test]
fn the_commands_warm_and_run_a_typed_provider() {
    let world = World::new();
    world.config("[provider.add]\nsource = 'add.cpp'");
    world.write("add.cpp", "int cosmo_eval_entry(int a, int b) { return a + b; }");
    world.run(&["warm"]).succeeds();
    let answer = world.run(&["run", "add", "--arguments", "[2, 3]", "--json"]).answer();
    assert_eq!((answer.value(), answer.summary("provider")), ("5", "reused"));
    assert_eq!(world.run(&["run", "-H", "<vector>", "-e", "std::vector{1, 2}"]).stdout, "[1,2]\n");
}
