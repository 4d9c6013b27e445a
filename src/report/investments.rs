//! Says what has been built for the sake of later requests, and why.

use super::words;
use crate::layers::layer_name;
use crate::plan::Lost;
use crate::plan::layer::SplitCause;
use crate::plan::lessons::Lessons;
use crate::prepare::Prepared;

/// One sentence for each layer, each split, and the priming. It is empty if a layer is missing.
pub fn investments(prepared: &Prepared, lessons: &Lessons) -> Vec<String> {
    let Some(chain) = prepared.chain() else { return Vec::new() };
    let plan = &prepared.code_context().plan;
    let of_every_layer =
        plan.strategy.fallbacks.iter().find(|it| it.lost == Lost::SharedCode).map(|it| &it.cause);
    let mut lines = Vec::new();
    for (module, headers) in chain.runs() {
        let layer = layer_name(headers);
        lines.push(match of_every_layer.or(module.unshared.as_ref()) {
            None => format!("{layer} is a module with compiled code, which providers call"),
            Some(cause) => {
                format!("{layer} is a module without compiled code: {}", words::cause(cause))
            }
        });
    }
    for (header, cause) in &chain.splits {
        let why = match cause {
            SplitCause::Edited => "it, or a file that it reads, was edited",
            SplitCause::Refused => "the headers around it cannot be one module",
        };
        lines.push(format!("a layer ends before {header}, because {why}"));
    }
    for (header, cause) in &chain.joins {
        lines.push(format!("{header} is part of the layer before it: {}", words::cause(cause)));
    }
    if plan.is_adaptive() && chain.has_modules() {
        lines.push(match prepared.priming_obstacle() {
            Some(cause) => format!("no priming is learned: {}", words::cause(&cause)),
            None => format!(
                "priming is learned from providers that repeat earlier ones' templates: {} so far, and {} to try",
                lessons.learned.len(),
                lessons.proposed.len()
            ),
        });
    }
    lines
}
