//! Macro records, `<cosmo/macro.hpp>`, and the example providers.

use cosmo_eval::macros::{MacroFunctionInput, MacroFunctionOutput};

use crate::world::*;

fn calling(provider: &str, positional: Value) -> Value {
    let input = json!({"payload": {"kind": "args", "positional": positional}, "span": {"file": "a.cos", "line": 3, "column": 9}});
    json!({"providerIdentity": provider, "serializedInput": input.to_string()})
}

/// A provider that returns `output` as text.
fn emit(output: &str, input: &Value) -> Answer {
    let text = format!("const char *cosmo_eval_entry() {{ return R\"json({output})json\"; }}");
    World::new().ask(
        &source(&text).with(json!({"outputKind": "macro", "serializedInput": input.to_string()})),
    )
}

fn with_library(body: &str) -> Value {
    source(&format!(
        "#include <cosmo/macro.hpp>\nusing namespace cosmo;\nOutput cosmo_eval_entry(const Input &input) {{\n{body}\n}}"
    ))
}

#[test]
fn every_example_case_passes_with_a_purity_check() {
    let ran = World::example().run(&["test"]).succeeds();
    let cases = std::fs::read_dir(format!("{REPOSITORY}/fixtures/cases")).unwrap().count();
    assert_has(&ran.stdout, &format!("{cases} passed, 0 failed"));
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    let all = Vec::from_iter(
        walkdir::WalkDir::new(format!("{REPOSITORY}/fixtures/cases"))
            .into_iter()
            .flatten()
            .flat_map(|it| std::fs::read_to_string(it.path())),
    )
    .concat();
    World::example()
        .evaluator()
        .providers()
        .unwrap()
        .iter()
        .for_each(|provider| assert_has(&all, &provider.identity));
}

#[test]
fn anything_survives_identity() {
    let world = World::example();
    let deep = (0..900).fold(json!({"kind": "unit"}).to_string(), |inner, _| {
        format!(r#"{{"kind":"unary","op":"-","operand":{inner}}}"#)
    });
    for node in [
        json!({"kind": "string", "value": "\"q\" \\ \u{0} \u{1f}\n\t é 漢 🦀 \u{2028} \u{7f}"}),
        json!({"kind": "int", "value": "-340282366920938463463374607431768211456000"}),
        json!({"kind": "float", "value": "1.00000000000000000000000000001e-400"}),
        json!({"kind": "name", "path": ["x"], "hygiene": "h#1", "span": {"file": "é.cos", "line": 1, "column": 2, "offset": 9007199254740993u64}}),
        json!({"kind": "future", "anything": [1.5, null, {"b": true}]}),
        json!({"kind": "typeConstructor", "type": "Vec[i32]"}),
    ] {
        assert_eq!(
            world.ask(&calling("example.identity", json!([node]))).succeeds().record()["generatedExpr"],
            node
        );
    }
    let raw = |node: &str| {
        let input = format!(
            "\u{feff}{{ \"payload\" : {{\"positional\": [{node}],\r\n\"kind\":\"args\"}} }}"
        );
        world.ask(&json!({"providerIdentity": "example.identity", "serializedInput": input}))
    };
    assert_has(
        raw(r#"{"value":"\ud83e\udd80\u00e9\/\b","kind":"string"}"#).value(),
        r#"{"kind":"string","value":"🦀é/\b"}"#,
    );
    assert_has(raw(&deep).value(), &deep);
    raw(&"[".repeat(100_000)).fails("invalid-request", "limit of 1024 levels");
    raw("oops").fails("invalid-request", "serializedInput is not a MacroFunctionInput");
}

#[test]
fn an_accessors_error_without_a_nearer_span_is_at_the_macro() {
    let world = World::example();
    let block =
        json!({"payload": {"kind": "block"}, "span": {"file": "a.cos", "line": 3, "column": 9}});
    for (request, part) in [
        (calling("example.answer", json!([{"kind": "unit"}])), "expected 0 arguments, but found 1"),
        (calling("example.identity", json!([])), "expected 1 argument, but found 0"),
        (calling("example.regex", json!([{"kind": "unit"}])), "expected a string literal"),
        (calling("example.FieldCount", json!([])), "lacks a `target`"),
        (
            json!({"providerIdentity": "example.identity", "serializedInput": block.to_string()}),
            "expected arguments, but found `block`",
        ),
    ] {
        assert_eq!(world.ask(&request).fails("provider-diagnostic", part)["span"], block["span"]);
    }
}

#[test]
fn output_is_put_in_canonical_form() {
    let answer = emit(
        r#" { "nativeSupportBindings": ["z"], "generatedExpr": { "value": "1", "kind": "int" },
        "diagnostics": [{"severity": "warning", "code": "my.code", "message": "hm"}] } "#,
        &json!({}),
    );
    assert_eq!(
        answer.value(),
        r#"{"consumedAttributes":[],"diagnostics":[{"code":"my.code","message":"hm","severity":"warning"}],"generatedDeclarations":[],"generatedExpr":{"kind":"int","value":"1"},"generatedSourceSummary":[],"nativeSupportBindings":["z"]}"#
    );
    assert_eq!(
        (&answer["supportBindingMetadata"], &answer.diagnostics()[0]["code"]),
        (&json!(["z"]), &json!("my.code"))
    );
}

#[test]
fn invalid_output_names_its_path() {
    let input = json!({"payload": {"kind": "args", "positional": [{"kind": "typed"}, {"kind": "raw", "text": "a"}]}});
    for (output, part) in [
        ("", "EOF"),
        ("[]", "$: expected object"),
        (
            r#"{"generatedExprs": null}"#,
            "$.generatedExprs: unknown field; the nearest known one is `generatedExpr`",
        ),
        (r#"{"generatedExpr": {"kind": "typed"}}"#, "$.generatedExpr: macro records are untyped"),
        (
            r#"{"generatedExpr": {"kind": "unit", "x": [{"kind": "typed"}]}}"#,
            "$.generatedExpr.x[0]: macro records are untyped",
        ),
        (
            r#"{"generatedExpr": {"kind": "block", "statements": [{"kind": "unit"}, {"kind": "raw", "text": "b"}]}}"#,
            "$.generatedExpr.statements[1]: `raw` is not a kind",
        ),
        (r#"{"generatedExpr": {"kind": "named", "path": []}}"#, "cannot stand here"),
        (r#"{"generatedExpr": "1 + 1"}"#, "$.generatedExpr: expected object, but found string"),
        (
            r#"{"generatedExpr": {"kind": "int", "value": 1}}"#,
            "$.generatedExpr.value: expected string",
        ),
        (
            r#"{"generatedExpr": {"kind": "int", "value": "1; x"}}"#,
            "expected an integer in decimal",
        ),
        (
            r#"{"generatedExpr": {"kind": "binary", "op": "+", "left": {"kind": "unit"}}}"#,
            "the field `right` is missing",
        ),
        (
            r#"{"generatedExpr": {"kind": "typeConstructor", "type": "raw text"}}"#,
            "$.generatedExpr.type: expected a type as a tree",
        ),
        (
            r#"{"generatedDeclarations": [{"kind": "function", "name": "f", "params": [{}]}]}"#,
            "$.generatedDeclarations[0].params[0]: the field `name`",
        ),
        (
            r#"{"consumedAttributes": [{"path": ["derive"]}]}"#,
            "$.consumedAttributes[0]: the input has no such attribute",
        ),
        (r#"{"diagnostics": [{"severity": "fatal", "message": ""}]}"#, "$.diagnostics[0].severity"),
    ] {
        emit(output, &input).fails("invalid-output", part);
    }
    let world = World::new();
    let deep = "Expr e = expr::unit(); for (int i = 0; i < 200000; ++i) e = expr::unary(\"-\", e); return e;";
    world.ask(&with_library(deep)).fails("invalid-output", "limit of 1024 levels");
    let wide = "#include <string>\nstd::string cosmo_eval_entry() { return \"[\" + std::string(5000000, ',') + \"]\"; }";
    world
        .ask(&source(wide).with(json!({"outputKind": "macro"})))
        .fails("invalid-output", "limit of 4000000 values");
}

#[test]
fn a_derive_may_only_implement_its_own_trait_for_its_own_target() {
    let input = json!({"target": {"kind": "class", "name": "P", "modulePath": ["m"]}, "selectedTrait": {"identity": "x.T", "path": ["x", "T"]}});
    let declare = |declaration: Value| {
        emit(&json!({"generatedDeclarations": [declaration]}).to_string(), &input)
    };
    declare(
        json!({"kind": "impl", "trait": ["x", "T"], "target": {"kind": "named", "path": ["P"]}}),
    )
    .succeeds();
    declare(json!({"kind": "impl", "trait": ["T"], "target": ["n", "P"]}))
        .fails("invalid-output", "[0].target: this derive's target is `m.P`");
    declare(json!({"kind": "impl", "trait": ["U"], "target": ["P"]}))
        .fails("invalid-output", "[0].trait");
    declare(json!({"kind": "function", "name": "f"}))
        .fails("invalid-output", "may only produce `impl`");
}

#[test]
fn every_builder_makes_valid_output_that_reads_like_cosmo_and_fits_the_rust_types() {
    let world = World::new();
    let body = r#"
        using namespace expr;
        const Type list = input.target().fields()[0].type();
        const Expr x = name("x");
        const Expr body = block({
          val("a", binary("*", binary("+", integer(1), floating("2.5")), unary("-", x)), list),
          var("b", call(type_constructor(type::ref(type::named({"m", "T"}), true)), {ascii("a"), {"r", rune("é")}})),
          loop(boolean(true), block({assign(x, unit(), "+="), if_(x, break_(), continue_())})),
          match(method(x, "get"), {{pattern::variant(variant_constructor(type::named("Option"), "Some"), {pattern::binding("v")}), return_(x)},
                                   {pattern::literal(string("\"")), block_call(x, block({}))}, {pattern::wildcard(), return_()}})});
        return Output().declare(decl::function({"f", {self(), {"n", list.arguments()[0], integer(0)}}, list, body}))
          .declare(decl::class_("C", {{"v", list}}, {{"None", {}}})).declare(decl::value("k", string(list.spelling()))).declare(decl::alias("A", list))
          .summary("made up").bind("zlib").warning("careful");"#;
    world.write("all.cpp", with_library(body)["generatedEntrySource"].as_str().unwrap());
    let input = json!({"target": {"kind": "class", "name": "P", "fields": [{"name": "f", "type": "Map[&mut a.K, Vec[V]]"}]}}).to_string();
    let expected = r#"// made up
// links zlib
def f(&self, n: &mut a.K = 0): Map[&mut a.K, Vec[V]] = {
  val a: Map[&mut a.K, Vec[V]] = (1 + 2.5) * -x
  var b = (&mut m.T)(a"a", r = c"é")
  while (true) {
    x += ()
    if (x) break else continue
  }
  x.get() match {
    case Option::Some(v) => return x
    case "\"" => x {}
    case _ => return
  }
}
class C {
  val v: Map[&mut a.K, Vec[V]]
  case None
}
val k = "Map[&mut a.K, Vec[V]]"
type A = Map[&mut a.K, Vec[V]]
"#;
    assert_eq!(world.run(&["run", "all.cpp", "--input", &input]).succeeds().stdout, expected);

    let text =
        world.run(&["run", "all.cpp", "--input", &input, "--json"]).answer().value().to_owned();
    let typed: MacroFunctionOutput = serde_json::from_str(&text).unwrap();
    assert!(!format!("{typed:?}").contains("Other("), "{typed:#?}");
    emit(&serde_json::to_string(&typed).unwrap(), &json!({})).succeeds();
    assert_eq!(
        serde_json::from_str::<MacroFunctionInput>(&input).unwrap().target.unwrap().fields.len(),
        1
    );
}

#[test]
fn lists_work_with_the_standard_library_and_a_dotted_name_is_split() {
    let body = r#"const List<Expr> all = input.args().positional();
        long long sum = std::count_if(all.begin(), all.end(), [](Expr it) { return it.as_int() > 2; });
        for (auto &it : all) sum += it.as_int();
        sum += std::vector<Expr>(all.begin(), all.end()).size() + all.begin()->as_int();
        return expr::binary("+", expr::call(expr::name("std.io.print"), all), expr::integer(sum));"#;
    let int = |value: &str| json!({"kind": "int", "value": value});
    let request = calling("", json!([int("1"), int("30")])).with(with_library(body));
    let answer = World::new().ask(&request.with(json!({"headers": ["<algorithm>", "<vector>"]})));
    let sum = &answer.record()["generatedExpr"];
    assert_eq!(sum["right"], int("35"));
    assert_eq!(sum["left"]["callee"]["path"], json!(["std", "io", "print"]));
    assert_eq!(sum["left"]["args"][1]["value"], int("30"));
}

#[test]
fn fresh_names_depend_only_on_the_input() {
    let world = World::new();
    let names = |input: &str| {
        let request =
            with_library(r#"return Output().summary(input.fresh("t")).summary(input.fresh("t"));"#);
        world
            .ask(&request.with(json!({"serializedInput": input, "purity": "check"})))
            .succeeds()
            .record()["generatedSourceSummary"]
            .take()
    };
    let first = names(r#"{"invocationIdentity": "1", "providerIdentity": "p"}"#);
    assert_ne!(first[0], first[1]);
    assert_eq!(first, names(r#"{"providerIdentity":"p","invocationIdentity":"1"}"#));
    assert_ne!(first[0], names(r#"{"invocationIdentity": "2", "providerIdentity": "p"}"#)[0]);
}

#[test]
fn the_macro_library_works_with_every_toolchain() {
    let request =
        with_library("return expr::string(std::string(input.args().at(0).as_string()) + \"!\");")
            .with(calling("", json!([{"kind": "string", "value": "hi"}])));
    let strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"];
    let mut setups = Vec::from_iter(clangs().into_iter().map(|clang| (clang, strict.to_vec())));
    setups.push((CLANG.to_owned(), vec!["-stdlib=libc++", "-std=c++20"]));
    setups.push((
        CLANG.to_owned(),
        vec!["-D_GLIBCXX_USE_CXX11_ABI=0", "-fno-exceptions", "-fvisibility=hidden", "-O2"],
    ));
    for (clang, options) in setups {
        let request = request.clone().with(
            json!({"toolchainIdentity": {"clangExecutable": clang}, "compileOptions": options}),
        );
        assert_eq!(World::new().ask(&request).succeeds().record()["generatedExpr"]["value"], "hi!");
        World::new()
            .ask(&request.with(json!({"serializedInput": "{}"})))
            .fails("provider-diagnostic", "argument 1 is missing");
    }
}

#[test]
fn a_crash_has_a_backtrace_with_source_lines() {
    let world = World::new();
    world.write("h.h", "inline int read(int *p) {\n  return *p;\n}").write(
        "p.cpp",
        "#include \"h.h\"\nint cosmo_eval_entry() {\n  return read(nullptr) + 1;\n}",
    );
    let shown = world.run(&["run", "p.cpp"]).exits(1).stderr;
    for part in [
        "SIGSEGV",
        "in read(int*)",
        "h.h:2:10",
        "2 |   return *p;",
        "in cosmo_eval_entry()",
        "3 |   return read(nullptr) + 1;",
    ] {
        assert_has(&shown, part);
    }
    let thrown = world.ask(&source(
        "#include <vector>\nint cosmo_eval_entry() {\n  return std::vector<int>().at(3);\n}",
    ));
    let span = &thrown.fails("provider-invoke-failed", "std::out_of_range")["span"];
    assert_eq!((&span["file"], &span["line"]), (&json!("<provider>"), &json!(3)));
}
