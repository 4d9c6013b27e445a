//! `purity: "check"`: runs a provider again under changed conditions and against plain text.

use super::invoke::{Invocation, Run};
use crate::context::Chain;
use crate::provider::Plan;
use crate::wire::{Code, Diagnostic, Fallible};

/// How many characters to show on each side of a difference.
const EXCERPT: usize = 40;

/// The first run, with an error added if another disagrees.
pub fn check(invocation: &Invocation<'_>) -> Fallible<Run> {
    let mut first = invocation.run(None, false)?;
    if first.was_cut_short {
        return Ok(first);
    }
    let error = match difference(&first, &invocation.run(None, true)?) {
        Some(difference) => {
            let message = format!("the provider is not pure: with another clock, entropy, address layout and process id, {difference}");
            Some(Code::ImpureProvider.error(message).hint("pass everything that it depends on through the input"))
        }
        None => against_text(invocation, &first)?.map(|difference| {
            let message = format!("the provider differs between clang-modules and clang-textual: with clang-textual, {difference}");
            let hint = "it may test `__has_feature(modules)`, or declare an overload that a template instantiated earlier cannot see";
            Code::ImpureProvider.error(message).hint(hint)
        }),
    };
    if let Some(error) = error {
        first.diagnostics.retain(|diagnostic| !diagnostic.is(Code::ImpureProvider));
        first.diagnostics.push(error);
    }
    Ok(first)
}

fn against_text(invocation: &Invocation<'_>, first: &Run) -> Fallible<Option<String>> {
    if invocation.plan.chain.modules.is_empty() {
        return Ok(None);
    }
    let builder = invocation.builder;
    let chain =
        Chain::textual(builder.clang, "this is the reference for a purity check".to_owned());
    let plan = Plan::new(builder.clang, chain, Some(builder.provider))?;
    let compiled = builder.clang.session.job.phase("compile", || builder.get(&plan))?;
    if let Some(error) = compiled.value.diagnostics.iter().find(|diagnostic| diagnostic.is_error())
    {
        return Ok(Some(format!("it does not build: {error}")));
    }
    Ok(difference(
        first,
        &Invocation { plan: &plan, compiled: &compiled, ..*invocation }.run(None, false)?,
    ))
}

/// The first way in which the second run differs.
fn difference(first: &Run, second: &Run) -> Option<String> {
    let error = |run: &Run| {
        run.diagnostics
            .iter()
            .find(|it| it.is_error())
            .map(Diagnostic::to_string)
            .unwrap_or_default()
    };
    let mut outputs = first.outputs.iter().zip(&second.outputs);
    let in_output = outputs.find_map(|(one, other)| {
        compare(
            &format!("the output of `{}`", one.entry_point),
            &one.serialized_output,
            &other.serialized_output,
        )
    });
    in_output.or_else(|| compare("its error", &error(first), &error(second))).or_else(|| {
        compare("what it prints", &first.captured.stdout_preview, &second.captured.stdout_preview)
    })
}

fn compare(what: &str, first: &str, second: &str) -> Option<String> {
    let same = first.chars().zip(second.chars()).take_while(|(one, other)| one == other).count();
    let excerpt = |text: &str| {
        text.chars().skip(same.saturating_sub(EXCERPT)).take(2 * EXCERPT).collect::<String>()
    };
    (first != second).then(|| {
        format!(
            "{what} first differs at character {}: {:?} became {:?}",
            same + 1,
            excerpt(first),
            excerpt(second)
        )
    })
}
