//! Asks a Clang that is newer than we know for facts that we know already, before it is believed.
//!
//! Layouts and values are read from text that Clang does not promise to keep as it is.

use serde_json::{Value, json};

use super::query::CompiledQuery;
use super::{Facts, compiled};
use crate::store::Bucket;
use crate::wire::{Code, Fallible};

/// Each query, and parts of its answer that are the same on every target.
fn known() -> Vec<(CompiledQuery, Value)> {
    let value =
        |text: &str, value: &str| (CompiledQuery::Value(text.to_owned()), json!({"/value": value}));
    let layout = json!({
        "/size": 5,
        "/bases/0/offsetBits": 0,
        "/fields/0/name": "__three",
        "/fields/0/offsetBits": 8,
        "/fields/0/sizeBits": 24,
        "/fields/2/sizeBits": 2,
        "/traits/triviallyCopyable": true,
    });
    vec![
        value("-7", "-7"),
        value("18446744073709551615ULL", "18446744073709551615"),
        value("0.1f", "0.1"),
        value("-2.5", "-2.5"),
        value("\"a\\n\"", "a\n"),
        (CompiledQuery::Type("__cosmo_eval::__known_layout".to_owned()), layout),
    ]
}

pub fn check(facts: Facts<'_>) -> Fallible<()> {
    let key = facts.chain.key(facts.plan, Bucket::Facts, "the trial of Clang").with("trial", true);
    let has_passed = facts.services.cache.get(&key, |stage| {
        let (queries, expected): (Vec<_>, Vec<_>) = known().into_iter().unzip();
        let answers =
            compiled::solve(facts, stage, &Vec::from_iter(queries.into_iter().enumerate()))?;
        Ok(expected.iter().enumerate().all(|(at, parts)| {
            let answer = json!(answers.get(&at).and_then(|answer| answer.as_ref().ok()));
            let mut parts = parts.as_object().into_iter().flatten();
            parts.all(|(place, part)| answer.pointer(place) == Some(part))
        }))
    })?;
    if has_passed.value {
        return Ok(());
    }
    let version = &facts.plan.target.toolchain().version;
    let message = format!("Clang {version} states facts in a form that this cosmo-eval misreads");
    Err(Code::FactFailed.error(message).hint("update cosmo-eval, or use an older Clang").into())
}
