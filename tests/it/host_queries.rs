//! A provider's questions to its compiler.

use cosmo_eval::{CosmoEvalRequest, Hooks, HostAnswer, HostQuery};

use crate::world::*;

const FIRST_FIELD: &str = r#"
    const Target target = input.declaration_of(input.type_of(expr::name("x")));
    return expr::string(target.fields()[0].type().spelling());"#;

fn type_of_x(answer: Value) -> Value {
    json!({"query": {"typeOf": {"kind": "name", "path": ["x"]}}, "answer": answer})
}

fn declaration(name: &str, field_type: &str) -> Value {
    let target =
        json!({"kind": "class", "name": name, "fields": [{"name": "f", "type": field_type}]});
    json!({"query": {"declarationOf": name}, "answer": {"target": target}})
}

fn given(request: &Value, facts: &[Value]) -> Value {
    request.clone().with(json!({"hostFacts": facts}))
}

#[test]
fn rounds_go_on_over_serve_until_every_query_is_answered() {
    let world = World::new();
    let mut server = world.serve(&[]);
    let request = macro_with(FIRST_FIELD);
    let facts = [type_of_x(json!({"type": "Point"})), declaration("Point", "f64")];
    for round in 0..2 {
        let answer = server.ask(&given(&request, &facts[..round]));
        assert_eq!(answer["status"], "pending");
        assert_eq!(answer["hostQueries"], json!([facts[round]["query"]]));
        assert!(answer["serializedOutput"].is_null() && answer.diagnostics().is_empty());
        assert_eq!(answer.note("not-stored"), None);
    }
    for request in
        [request.clone(), plainly(request.clone()), request.with(json!({"purity": "check"}))]
    {
        assert_eq!(server.ask(&given(&request, &facts)).literal(), "f64");
    }
}

#[test]
fn only_the_answers_that_were_used_are_inputs_of_the_stored_result() {
    let world = World::new();
    let request = macro_with(FIRST_FIELD)
        .with(json!({"serializedInput": json!({"invocationIdentity": world.root}).to_string()}));
    let ask = |facts: &[Value]| {
        let answer = world.ask_anew(&given(&request, facts));
        format!("{} {}", answer.literal(), answer.summary("result"))
    };
    let point = type_of_x(json!({"type": "Point"}));
    assert_eq!(ask(&[point.clone(), declaration("Point", "f64")]), "f64 created");
    assert_eq!(
        ask(&[declaration("Other", "u8"), declaration("Point", "f64"), point.clone()]),
        "f64 reused"
    );
    assert_eq!(ask(&[point.clone(), declaration("Point", "i32")]), "i32 created");
    assert_eq!(world.ask(&given(&request, &[point]))["status"], "pending");
    world.ask(&request).fails("host-query-failed", "takes no host queries");
}

#[test]
fn the_output_may_repeat_what_an_answer_had() {
    let request = macro_with(r#"return expr::val("y", {}, input.type_of(expr::name("x")));"#);
    let unknown = json!({"kind": "function", "of": "a later compiler"});
    let answer = World::new().ask(&given(
        &request,
        &[type_of_x(json!({"type": {"kind": "tuple", "items": [unknown]}}))],
    ));
    assert_eq!(answer.succeeds().record()["generatedExpr"]["type"]["kind"], "tuple");
}

#[test]
fn an_error_is_thrown_in_the_provider_and_a_misfit_is_refused() {
    let world = World::new();
    let error = [type_of_x(json!({"error": "x is not in scope"}))];
    world
        .ask(&given(&macro_with(FIRST_FIELD), &error))
        .fails("provider-diagnostic", "x is not in scope");
    let catching = macro_with(
        r#"try { input.type_of(expr::name("x")); } catch (...) {} return expr::string("caught");"#,
    );
    assert_eq!(world.ask(&given(&catching, &error)).literal(), "caught");
    assert_eq!(world.ask(&given(&catching, &[]))["status"], "pending");
    let misfit = [type_of_x(json!({"target": {}}))];
    world
        .ask(&given(&catching, &misfit))
        .fails("invalid-request", "hostFacts[0].answer: expected a `type`");
}

#[test]
fn a_list_costs_one_round_and_rounds_are_bounded() {
    let world = World::new();
    let list = macro_with(
        "List<Expr> all; for (int n = 0; n < 600; n++) all.push_back(expr::integer(n % 300));
         return expr::integer(input.type_of(all).size());",
    );
    assert_eq!(world.ask(&given(&list, &[]))["hostQueries"].as_array().unwrap().len(), 300);

    let asked = std::cell::Cell::new(0);
    let answer = |_, _: &HostQuery| {
        asked.set(asked.get() + 1);
        HostAnswer::Type(json!("i32"))
    };
    let mut hooks = Hooks::default();
    hooks.host_query = Some(&answer);
    let evaluate = |request: Value| {
        let request: CosmoEvalRequest = serde_json::from_value(request).unwrap();
        Answer(json!(world.evaluator().evaluate_with(&request, hooks)))
    };
    assert_eq!((evaluate(list).literal().as_str(), asked.take()), ("600", 300));
    let endless = macro_with("for (int n = 0;; n++) input.type_of(expr::integer(n));");
    evaluate(endless).fails("host-query-failed", "more than 256 rounds");
    assert_eq!(asked.get(), 256);
}
