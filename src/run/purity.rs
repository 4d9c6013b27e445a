//! `purity: "check"`: runs a provider again under changed conditions and against plain text.

use super::invoke::{Conditions, Invocation, Run, Runnable};
use crate::plan::Cause;
use crate::prepare::provider::ProviderBuild;
use crate::wire::{Code, Diagnostic, Fallible};

/// How many characters to show on each side of a difference.
const EXCERPT: usize = 40;

/// The first run, with an error added if another disagrees.
pub fn check(invocation: &Invocation<'_>) -> Fallible<Run> {
    let mut first = invocation.run(Conditions::Usual)?;
    if first.was_cut_short || !first.pending.is_empty() {
        return Ok(first);
    }
    let error = match against_disturbed(invocation, &first)? {
        Some(error) => Some(error),
        None => against_text(invocation, &first)?,
    };
    if let Some(error) = error {
        first.diagnostics.retain(|diagnostic| !diagnostic.is(Code::ImpureProvider));
        first.diagnostics.push(error);
    }
    Ok(first)
}

fn against_disturbed(invocation: &Invocation<'_>, first: &Run) -> Fallible<Option<Diagnostic>> {
    let second = invocation.run(Conditions::Disturbed)?;
    Ok(difference(first, &second).map(|difference| {
        let message = format!(
            "the provider is not pure: with another clock, entropy, address layout and process id, \
             {difference}"
        );
        Code::ImpureProvider
            .error(message)
            .hint("pass everything that it depends on through the input")
    }))
}

fn against_text(invocation: &Invocation<'_>, first: &Run) -> Fallible<Option<Diagnostic>> {
    let Invocation { services, prepared, provider, .. } = *invocation;
    let Some(environment) = prepared.environment.as_ref().filter(|it| it.chain.has_modules())
    else {
        return Ok(None);
    };
    let plan = &prepared.code_context().plan;
    let strategy = &plan.strategy.as_text(Cause::Reference);
    let build = ProviderBuild { services, plan, strategy, provider, support: &prepared.support };
    let compiled = services.job.phase("compile", || build.get(environment))?;
    let difference = match compiled.value.diagnostics.iter().find(|it| it.is_error()) {
        Some(error) => Some(format!("it does not build: {error}")),
        None => {
            let code = Runnable::Stored(&compiled);
            difference(first, &Invocation { code, ..*invocation }.run(Conditions::Usual)?)
        }
    };
    Ok(difference.map(|difference| {
        let message = format!(
            "the provider differs between clang-modules and clang-textual: with clang-textual, \
             {difference}"
        );
        let hint =
            "if the provider is pure, this is a fault in cosmo-eval; `--plain` gives the right answer";
        Code::ImpureProvider.error(message).hint(hint)
    }))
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
