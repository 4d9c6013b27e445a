//! `cosmo::quote`. What it should give is what the builders do.

use crate::world::*;

const VALUES: &str = r#"using namespace expr;
    const Expr x = name("x"), sum = binary("+", x, integer(1));
    const Type i32 = type::named("i32"), list = input.target().fields()[0].type();
    const List<Expr> both = {x, sum};
    const std::string text = "total";
    const Function get("get", {self()}, i32, x);"#;

/// Each is a quotation, and the builders' way to the same node.
const PAIRS: &[(&str, &str)] = &[
    (
        r#"quote::expr("if ($0 == null) { return $1 }", x, sum)"#,
        r#"if_(binary("==", x, name("null")), block({return_(sum)}))"#,
    ),
    (r#"quote::expr("$0 * 2", sum)"#, r#"binary("*", sum, integer(2))"#),
    (
        r#"quote::expr("f(0, $0, $1 = $2, $3, $4)", both, text, true, -5LL, List<Expr>())"#,
        r#"call(name("f"), {integer(0), x, sum, {"total", boolean(true)}, integer(-5)})"#,
    ),
    (
        r#"quote::expr("$0.$0(\"$0\")", "a.b + c")"#,
        r#"method(name({"a.b + c"}), "a.b + c", {string("$0")})"#,
    ),
    (
        r#"quote::expr("$0($1)", list, std::vector<int>{1, 2})"#,
        "call(type_constructor(list), {integer(1), integer(2)})",
    ),
    (
        r#"quote::expr("$0::Some($1)", list, Path("a.b"))"#,
        r#"call(variant_constructor(list, "Some"), {name("a.b")})"#,
    ),
    (
        r#"quote::expr("{ val $0: $1 = $2; var y = $3\n $4; }", text, i32, x, Expr(), both)"#,
        r#"block({val("total", x, i32), var("y", {}), x, statement(sum)})"#,
    ),
    (
        r#"quote::expr("for (i in $0) { while (!i) { x += 1.5; continue } }", x)"#,
        r#"for_("i", x, block({loop(unary("!", name("i")), block({assign(x, floating("1.5"), "+="), continue_()}))}))"#,
    ),
    (
        r#"quote::expr("x match { $0 case $1 => () case _ => run { a\"b\" } }", List<Arm>{{pattern::binding("v"), x}}, 7)"#,
        r#"match(x, {{pattern::binding("v"), x}, {pattern::literal(integer(7)), unit()},
                    {pattern::wildcard(), block_call(name("run"), block({ascii("b")}))}})"#,
    ),
    (
        r#"quote::type("&mut std::$0[$1, $2]", "Map", list, List<Type>{i32})"#,
        r#"type::ref(type::applied(type::named("std.Map"), {list, i32}), true)"#,
    ),
    (r#"quote::type("$0[$1]", Path("a.B"), List<Type>())"#, r#"type::named("a.B")"#),
    (
        r#"quote::pattern("Option::Some($0, _)", std::vector<std::string>{"a", "b"})"#,
        r#"pattern::variant(variant_constructor(type::named("Option"), "Some"), {pattern::binding("a"), pattern::binding("b"), pattern::wildcard()})"#,
    ),
    (
        r#"quote::decl("def $0(&self): i32 = total($1)", text, both)"#,
        r#"decl::function({"total", {self()}, i32, call(name("total"), both)})"#,
    ),
    (
        r#"quote::decl("def f($0, n: i32 = 0)", input.target().fields())"#,
        r#"decl::function({"f", {{"items", list}, {"n", i32, integer(0)}}, {}, {}})"#,
    ),
    (
        r#"quote::decl("impl a.T for $0 { $1 def get(&self): i32 = x }", input.target().path(), get)"#,
        r#"decl::impl("a.T", "P", {get, get})"#,
    ),
    (
        r#"quote::decl("class C { $0 val b: i32; case None; $1 $2 }", Field("a", i32), Variant("V", {}), get)"#,
        r#"decl::class_("C", {{"a", i32}, {"b", i32}}, {{"None", {}}, {"V", {}}}, {get})"#,
    ),
    (r#"quote::decl("val k: $0 = $1", Type(), x)"#, r#"decl::value("k", x)"#),
    (r#"quote::decl("type A = $0", list)"#, r#"decl::alias("A", list)"#),
];

fn with_target(body: &str) -> Value {
    let target =
        json!({"kind": "class", "name": "P", "fields": [{"name": "items", "type": "Vec[i32]"}]});
    macro_with(body).with(json!({"serializedInput": json!({"target": target}).to_string()}))
}

#[test]
fn a_quotation_is_the_node_that_the_builders_give() {
    let nodes = PAIRS.iter().map(|(quoted, built)| {
        format!("output.summary({quoted}.json()).summary({built}.json());\n")
    });
    let request = with_target(&format!(
        "{VALUES} Output output; {} return output;",
        String::from_iter(nodes)
    ));
    let strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"];
    let mut requests = vec![plainly(request.clone())];
    for clang in clangs() {
        requests.push(request.clone().with(
            json!({"toolchainIdentity": {"clangExecutable": clang}, "compileOptions": strict}),
        ));
    }
    for request in requests {
        let record = World::new().ask(&request).succeeds().record();
        let texts = record["generatedSourceSummary"].as_array().unwrap();
        assert_eq!(texts.len(), 2 * PAIRS.len());
        for (pair, (quoted, _)) in texts.chunks(2).zip(PAIRS) {
            assert_eq!(pair[0], pair[1], "{quoted}");
        }
    }
}

#[test]
fn an_error_is_at_the_providers_line_and_in_the_quoted_text() {
    let world = World::new();
    let deep = format!("quote::expr(\"{}\")", "(".repeat(300));
    for (quotation, message, place) in [
        (
            r#"quote::expr("{\n  f(a b)\n}")"#,
            "expected `,` or `)`, but found `b`",
            "line 2, column 7 of the quoted text:\nf(a b)\n    ^",
        ),
        (r#"quote::expr("1 + $1", 5)"#, "`$1` has no value", "column 5"),
        (
            r#"quote::expr("-$0", List<Expr>())"#,
            "`$0` stands for an expression, but was given a list",
            "column 2",
        ),
        (
            r#"quote::expr("f($0)", Expr())"#,
            "stands for an argument, but was given nothing",
            "column 3",
        ),
        (r#"quote::expr("a.$0", 5)"#, "stands for a name, but was given an expression", "column 3"),
        (r#"quote::decl("class C { $0 }", 5)"#, "stands for a member", "column 11"),
        (r#"quote::expr("$x")"#, "such as `$0`", "column 1"),
        (r#"quote::expr("{ get_$0() }", "x")"#, "cannot be part of a name", "column 7"),
        (r#"quote::decl("def get_$0()", "x")"#, "cannot be part of a name", "column 9"),
        (&deep, "limit of 256 levels", "column 257"),
    ] {
        let answer = world.ask(&macro_with(&format!("\n\nreturn {quotation};")));
        let error = answer.fails("invalid-quote", message);
        assert_eq!(
            (&error["span"]["file"], &error["span"]["line"]),
            (&json!("<provider>"), &json!(3))
        );
        assert_has(error["notes"][0]["message"].as_str().unwrap(), place);
    }
}

#[test]
fn every_new_declaration_is_valid_and_survives_the_rust_types() {
    let texts = [
        "@include(\"a.h\", kind = \"c\");",
        "import std as cxx from \"c++/vector\"",
        "import Item from a::b",
        "/// Shows.\n@marker\nprivate trait Show[T] {\n  def show[U](&mut self): T\n}",
        "impl[T <: Show] Show for Box[T] {}",
        "@extern(\"c\")\npub def puts(text: String): i32",
        "@config\nvar level = {\n  type n = 2\n  for (i in 0 .. n) {\n    sql\"a ${i:x}\";\n  }\n}",
        "@marker\nclass C[T] {\n  private type A[U] = T\n  var count = 0\n}",
    ];
    let declarations =
        String::from_iter(texts.iter().map(|text| format!(".declare(quote::decl({text:?}))")));
    let world = World::new();
    let request = macro_with(&format!("return Output(){declarations};"));
    world.write("all.cpp", request["generatedEntrySource"].as_str().unwrap());
    let ran = world.run(&["run", "-H", "<cosmo/macro.hpp>", "all.cpp"]).succeeds();
    assert_eq!((ran.stdout, ran.stderr), (texts.join("\n") + "\n", String::new()));

    let typed: cosmo_eval::macros::MacroFunctionOutput =
        serde_json::from_str(world.ask(&request).value()).unwrap();
    assert!(!format!("{typed:?}").contains("Other("), "{typed:#?}");
    let text = serde_json::to_string(&typed).unwrap();
    assert_eq!(text.matches("marker").count(), 2);
    let returning =
        |text: &str| format!("const char *cosmo_eval_entry() {{ return R\"json({text})json\"; }}");
    let accepted = world.ask(&source(&returning(&text)).with(json!({"outputKind": "macro"})));
    world.write("again.cpp", returning(accepted.value()));
    assert_eq!(world.run(&["run", "again.cpp"]).succeeds().stdout, texts.join("\n") + "\n");
}
