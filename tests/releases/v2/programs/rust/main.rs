//! Calls each function that this release added to the Rust API, in its package.

use std::cell::RefCell;

use cosmo_eval::{
    CosmoEvalRequest, Evaluator, Hooks, HostAnswer, HostQuery, Options, Progress, ProgressEvent,
    Status,
};

const INPUT: &str = r#"{"payload": {"kind": "args", "positional": [{"kind": "unit"}]}}"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    cosmo_eval::helper_main();
    let evaluator = Evaluator::new(Options::default())?;
    let providers = evaluator.providers()?;
    assert!(providers.iter().any(|it| it.dependency.as_deref() == Some("kit")));

    let events = RefCell::new(Vec::new());
    let progress = |it: &Progress| events.borrow_mut().push(it.event);
    let host_query = |at: usize, _: &HostQuery| HostAnswer::Error(format!("no answer for {at}"));
    let mut hooks = Hooks::default();
    hooks.progress = Some(&progress);
    hooks.host_query = Some(&host_query);
    assert_eq!(evaluator.warm_with(&["shapes"], hooks).status, Status::Succeeded);

    let asking = CosmoEvalRequest::for_provider("example.type_name", INPUT);
    assert!(evaluator.evaluate_with(&asking, hooks).to_json().contains("no answer for 0"));
    let results = evaluator.evaluate_many(&[asking.clone(), asking], hooks);
    assert!(results[1].to_json().contains("no answer for 1"));

    let source = format!("int cosmo_eval_entry(int n) {{ return n + 1; }} // {}", std::process::id());
    let typed = serde_json::json!({"generatedEntrySource": source, "arguments": [41]});
    let results = evaluator.evaluate_many_json(&[typed.to_string()], hooks);
    assert_eq!(results[0].serialized_output.as_deref(), Some("42"));
    assert!(events.borrow().contains(&ProgressEvent::Built));
    Ok(())
}
