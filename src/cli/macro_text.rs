//! A macro's output as Cosmo text.

use serde_json::Value;

use crate::syntax::print;
use crate::wire::json;
use crate::wire::macros::conform::list;

/// Whether `text` is a macro's output in canonical form.
pub fn is_macro_output(text: &str) -> bool {
    text.starts_with("{\"consumedAttributes\":[") && text.contains("\"nativeSupportBindings\":[")
}

pub fn of_output(text: &str) -> Option<String> {
    is_macro_output(text).then_some(())?;
    let show = |output: Value| {
        let each = |field: &str| list(&output[field]).iter();
        let summary = each("generatedSourceSummary").map(print::node);
        let consumed =
            each("consumedAttributes").map(|it| format!("consumes {}", print::attribute(it)));
        let bindings =
            each("nativeSupportBindings").map(|name| format!("links {}", print::node(name)));
        let comments =
            String::from_iter(summary.chain(consumed).chain(bindings).map(|it| comment(&it)));
        let code = print::lines(each("generatedDeclarations").chain(output.get("generatedExpr")));
        (comments + &code).trim_end().to_owned()
    };
    json::with_tree(text, show).ok()
}

/// Whole lines.
pub fn comment(text: &str) -> String {
    text.lines().map(|line| format!("// {line}").trim_end().to_owned() + "\n").collect()
}
