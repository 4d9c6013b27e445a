//! Progress, lists of requests, and `warm` and `providers` over `serve`.

use std::cell::RefCell;

use cosmo_eval::{CancelToken, Hooks, Progress, ProgressEvent};

use crate::world::*;

/// The progress of the next task, and its last line.
fn until_done(server: &mut Server) -> (Vec<String>, Value) {
    let mut steps = Vec::new();
    loop {
        let line = server.line().unwrap();
        let Some(step) = line.get("progress") else { return (steps, line) };
        steps.push(format!(
            "{} {}",
            step["event"].as_str().unwrap(),
            step["subject"].as_str().unwrap()
        ));
    }
}

#[test]
fn serve_warms_lists_providers_and_tells_of_progress_when_asked() {
    let world = World::cold();
    world.config("[context.c]\nheaders = ['a.h']\n[provider.p]\nsource = 'p.cpp'\ncontext = 'c'");
    world.write("a.h", "int a = 4;").write("p.cpp", "int cosmo_eval_entry() { return a; }");
    let mut server = world.serve(&[]);
    server.send(json!({"id": 9, "providers": true}));
    assert_eq!(server.line().unwrap()["providers"][0]["identity"], "p");

    server.send(json!({"id": 8, "warm": ["c"], "progress": true}));
    let (steps, last) = until_done(&mut server);
    assert_eq!((&last["id"], &last["report"]["status"]), (&json!(8), &json!("succeeded")));
    assert_eq!(steps[steps.len() - 2..], ["building the provider p", "built the provider p"]);
    assert!(
        steps.iter().any(|step| step.starts_with("building") && step.contains("a.h")),
        "{steps:?}"
    );

    for (request, progress, count) in [
        (json!({"providerIdentity": "p"}), true, 0),
        (returning("1"), false, 0),
        (returning("2"), true, 2),
    ] {
        server.send(json!({"id": 7, "request": request, "progress": progress}));
        let (steps, last) = until_done(&mut server);
        assert_eq!(
            (steps.len(), &last["result"]["status"]),
            (count, &json!("succeeded")),
            "{steps:?}"
        );
    }
    server.send(json!({"id": 6, "warm": [], "providers": true}));
    server.reply().1.fails("invalid-request", "one of `request`, `warm`");
}

#[test]
fn a_warm_over_serve_can_be_cancelled() {
    let world = World::new();
    world.config("[context.default]\noptions = ['-fconstexpr-steps=2000000000']\n[provider.slow]\nsource = 'slow.cpp'");
    world.write("slow.cpp", "constexpr int spin() { for (;;) {} }\nstatic_assert(spin());");
    let mut server = world.serve(&[]);
    server.send(json!({"id": 1, "warm": [], "progress": true}));
    while server.line().unwrap()["progress"]["subject"] != "the provider slow" {}
    server.send(json!({"id": 1, "cancel": true}));
    let (_, last) = until_done(&mut server);
    Answer(last["report"]["providers"]["slow"].clone()).fails("cancelled", "");
}

#[test]
fn a_list_is_answered_in_order_with_callbacks_on_the_calling_thread() {
    let world = World::cold();
    let mut requests = Vec::from_iter((0..12).map(|n| returning(&n.to_string()).to_string()));
    requests.push("{".to_owned());
    let caller = std::thread::current().id();
    let built = RefCell::new(Vec::new());
    let progress = |step: &Progress| {
        assert_eq!(std::thread::current().id(), caller);
        if step.event == ProgressEvent::Built && step.subject.starts_with("the provider") {
            built.borrow_mut().push(step.clone());
        }
    };
    let mut hooks = Hooks::default();
    hooks.progress = Some(&progress);
    let results = world.evaluator().evaluate_many_json(&requests, hooks);
    let outputs = Vec::from_iter(results.iter().filter_map(|it| it.serialized_output.clone()));
    assert_eq!(outputs, Vec::from_iter((0..12).map(|n| n.to_string())));
    assert_eq!(
        (results[12].diagnostics[0].code.as_str(), built.borrow().len()),
        ("cosmo.eval.invalid-request", 12)
    );
}

#[test]
fn the_requests_of_a_list_run_at_once() {
    let world = World::new();
    let spin = source("void cosmo_eval_entry() { for (volatile int on = 1; on;) {} }")
        .with(json!({"resourceLimits": {"timeoutMillis": 600_000}}));
    let later = returning(&format!("{:?}", world.root));
    let cancel = CancelToken::new();
    // Only the second request's build can end the first.
    let builds = std::cell::Cell::new(0);
    let progress = |step: &Progress| {
        builds.set(builds.get() + usize::from(step.event == ProgressEvent::Built));
        cancel.cancel();
    };
    world.ask(&spin.clone().with(json!({"invoke": []}))).succeeds();
    let mut hooks = Hooks::default();
    hooks.cancel = Some(&cancel);
    hooks.progress = Some(&progress);
    let results =
        world.evaluator().evaluate_many_json(&[spin.to_string(), later.to_string()], hooks);
    assert_eq!(
        (results[0].diagnostics[0].code.as_str(), builds.get()),
        ("cosmo.eval.cancelled", 1)
    );
}
