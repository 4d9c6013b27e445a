//! Calls every function of the Rust API, in the example package.

pub mod macros;
pub mod records;

use cosmo_eval::macros::{ExprKind, MacroFunctionOutput};
use cosmo_eval::{CancelToken, CosmoEvalRequest, Diagnostic, Evaluator, Options, Status};

fn is<T>(_: T) {}

fn is_shared<T: Send + Sync + std::fmt::Debug>() {}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    cosmo_eval::helper_main();
    is_shared::<Evaluator>();
    is_shared::<CancelToken>();
    let refused: Diagnostic = Options::from_json(r#"{"job": 1}"#).unwrap_err();
    assert!(refused.to_string().contains("`jobs`"));
    let evaluator = Evaluator::new(Options::from_json(r#"{"jobs": 2}"#)?)?;

    let result = evaluator.evaluate(&CosmoEvalRequest::for_provider("example.answer", "{}"));
    let output: MacroFunctionOutput = serde_json::from_str(&result.serialized_output.unwrap())?;
    assert!(
        matches!(output.generated_expr.unwrap().kind, ExprKind::Int { value } if value == "42")
    );

    let (cancel, source) = (CancelToken::new(), "int cosmo_eval_entry() { return 7; }");
    let request = CosmoEvalRequest::from_source(source);
    let result = evaluator.evaluate_json(&serde_json::to_vec(&request)?, &cancel);
    assert!(result.to_json().contains(r#""serializedOutput":"7""#));
    assert_eq!(evaluator.warm(&["zlib"], &cancel).status, Status::Succeeded);
    assert_eq!(evaluator.providers()?.len(), 9);

    cancel.clone().cancel();
    assert!(cancel.is_cancelled());
    let result = evaluator.evaluate_cancellable(&request, &cancel);
    assert_eq!(result.diagnostics[0].code, "cosmo.eval.cancelled");
    Ok(())
}
