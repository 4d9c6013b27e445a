//! What a macro's author, or a real compiler's records, can trip on.

use crate::world::*;

fn given(body: &str, input: Value) -> Answer {
    World::new().ask(&macro_with(body).with(json!({"serializedInput": input.to_string()})))
}

#[test]
fn either_compilers_span_reaches_the_result() {
    let position = |offset, column| json!({"offset": offset, "line": 3, "column": column});
    let of_cosmo0 = json!({"fileName": "a.cos", "start": position(40, 5), "end": position(44, 9)});
    let read = json!({"file": "a.cos", "line": 3, "column": 5, "endLine": 3, "endColumn": 9});
    for (span, added) in [
        (of_cosmo0, read),
        (json!({"start": 40, "end": 44}), json!({"file": "", "line": 0, "column": 0})),
    ] {
        let answer = given(r#"return Output().error("no").note("here");"#, json!({"span": span}));
        let error = answer.fails("provider-diagnostic", "no");
        assert_eq!([&error["span"], &error["notes"][0]["span"]], [&span.with(added); 2]);
        assert!(!error["rendered"].as_str().unwrap().contains(":0"));
    }
}

#[test]
fn cosmo0s_requirement_can_be_copied_into_a_method() {
    let requirement =
        json!({"name": "add", "params": ["usize"], "receiver": "&mut T", "returnType": "i32"});
    let input = json!({"target": {"kind": "class", "name": "P"}, "selectedTrait": {"path": ["T"], "requirements": [requirement]}});
    let own =
        json!({"kind": "ref", "mutable": true, "target": {"kind": "named", "path": ["Self"]}});
    for method in [
        r#"Function(it.with("body", expr::unit()))"#,
        "Function(it.name(), it.params(), it.return_type(), {})",
    ] {
        let body = format!(
            "const Function it = input.trait().requirements()[0]; return decl::impl(input, {{{method}}});"
        );
        let answer = given(&body, input.clone());
        assert_eq!(answer.succeeds().diagnostics(), [] as [Value; 0]);
        let params = &answer.record()["generatedDeclarations"][0]["methods"][0]["params"];
        assert_eq!(
            *params,
            json!([{"name": "self", "type": own}, {"name": "arg0", "type": "usize"}])
        );
    }
}

#[test]
fn a_fresh_name_is_a_name_whatever_its_hint() {
    let body = r#"List<Expr> all; for (Text hint : {"0", "", "a b", "é", "class"}) all.push_back(expr::val(input.fresh(hint), {}));
        return expr::block(all);"#;
    let answer = given(body, json!({}));
    assert_eq!(answer.succeeds().diagnostics(), [] as [Value; 0]);
    assert!(
        answer.record()["generatedExpr"]["statements"][0]["name"]
            .as_str()
            .unwrap()
            .starts_with("_0__")
    );
}

#[test]
fn what_cosmo_cannot_spell_gets_a_warning() {
    for (output, part) in [
        (r#"expr::val("count(*) x", {})"#, "$.generatedExpr.name: `count(*) x` is not a name"),
        (r#"expr::select(expr::name("a.class"), "b")"#, "receiver.path: `class` is not a name"),
        (
            r#"expr::binary("@@", expr::unit(), expr::unit())"#,
            "`@@` is not among Cosmo's binary operators",
        ),
        (
            r#"expr::assign(expr::name("a"), expr::unit(), "==")"#,
            "`==` is not among Cosmo's assign operators",
        ),
        (r#"quote::decl("def f($0: i32)", "1st")"#, "params[0].name: `1st`"),
        (
            r#"Declaration(quote::decl("def f()").with("retrunType", type::named("i32")))"#,
            "[0].retrunType: unknown field; the nearest known one is `returnType`",
        ),
    ] {
        let answer = given(&format!("return {output};"), json!({}));
        let [warning] = answer.succeeds().diagnostics() else {
            panic!("{output}: {}", answer["diagnostics"])
        };
        assert_eq!(warning["code"], "cosmo.eval.doubtful-output");
        assert_has(warning["message"].as_str().unwrap(), part);
    }
    let own = given("return input.payload();", json!({"payload": {"kind": "unit", "nodeId": 7}}));
    assert_eq!(own.succeeds().diagnostics(), [] as [Value; 0]);
}

#[test]
fn a_wrong_value_without_a_span_is_reported_at_what_holds_it() {
    let span = |column| json!({"file": "a.cos", "line": 1, "column": column});
    let argument = json!({"value": {"kind": "int", "value": "7"}, "span": span(9)});
    let target = json!({"attributes": [{"path": ["rename"], "args": [argument], "span": span(2)}], "span": span(1)});
    let body = r#"return expr::string(input.target().attribute("rename").at(0).as_string());"#;
    assert_eq!(
        given(body, json!({"target": target})).fails("provider-diagnostic", "a string literal")["span"],
        span(9)
    );
}

#[test]
fn text_that_is_not_utf8_is_an_error_at_the_call() {
    for call in ["expr::string(gone)", "quote::expr(\"$0\", gone)", "Output().summary(gone)"] {
        let answer =
            given(&format!("const Text gone = \"a\\xE2\\x28\";\nreturn {call};"), json!({}));
        let span = &answer.fails("provider-invoke-failed", "not UTF-8 from byte 1")["span"];
        assert_eq!((&span["file"], &span["line"]), (&json!("<provider>"), &json!(2)), "{call}");
    }
}

#[test]
fn the_end_of_a_long_stream_is_shown_after_a_crash() {
    let world = World::new();
    world.write("p.cpp", "#include <stdio.h>\nvoid cosmo_eval_entry() {\n\
        for (int n = 1; n <= 600; n++) fprintf(stderr, \"this is line %d\\n\", n);\n__builtin_trap(); }");
    assert_has(
        &world.run(&["run", "p.cpp"]).exits(1).stderr,
        "this is line 599\nthis is line 600\n",
    );
    let captured = &world.run(&["run", "p.cpp", "--json"]).json()["capturedOutput"];
    assert!(captured["stderrPreview"].as_str().unwrap().starts_with("this is line 1\n"));
    assert!(captured["stderrTail"].as_str().unwrap().ends_with("line 600\n"));
}

#[test]
fn a_library_that_reads_entropy_is_named_and_can_be_vouched_for() {
    let world = World::cold();
    let config = "[context.default]\nheaders = ['<sqlite3.h>']\nsupport = ['s']\n[support.s]\npkg-config = 'sqlite3'\n\
                  [provider.p]\nsource = 'p.cpp'\n";
    world.config(config).write(
        "p.cpp",
        "int cosmo_eval_entry() { sqlite3 *db; sqlite3_open(\":memory:\", &db);\n\
        return sqlite3_exec(db, \"create table t (a)\", 0, 0, 0); }",
    );
    let request = json!({"providerIdentity": "p"});
    let answer = world.ask(&request);
    let warning = answer
        .succeeds()
        .diagnostics()
        .iter()
        .find(|it| it["message"].as_str().unwrap().contains("entropy"))
        .unwrap();
    assert_has(warning["message"].as_str().unwrap(), "through libsqlite3.so");
    assert_eq!((&warning["span"]["line"], answer.summary("result")), (&json!(2), "disabled"));
    assert_has(&warning["notes"].to_string(), "assume-pure");

    let assumed = world.ask(&request.clone().with(json!({"purity": "assume"})));
    assert_eq!((assumed.diagnostics().len(), assumed.summary("result")), (0, "created"));
    assert_eq!(world.ask(&request).summary("result"), "disabled");
    world.config(&format!("{config}assume-pure = true"));
    assert_eq!(world.ask(&request).summary("result"), "reused");
}

#[test]
fn an_import_may_be_spelled_as_cosmos_library_does() {
    let request =
        returning("std::vector<int>(3).size()").with(json!({"imports": ["@lib/c++/vector"]}));
    assert_eq!(World::new().ask(&request).value(), "3");
}
