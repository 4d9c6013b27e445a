//! Keeps the lessons of `plan::lessons` in the store, and builds them into priming.

use super::priming::{self, Priming};
use crate::layers::Chain;
use crate::plan::lessons::{self as rules, Footprint, Lessons};
use crate::plan::{Cause, ContextPlan, Scope, Wait, priming::sources};
use crate::resolve::{Header, Provider};
use crate::store::{Bucket, Key};
use crate::tools::Services;
use crate::wire::Fallible;

const SUBJECT: &str = "the learned priming";

/// Notes what a provider has just compiled for itself on `chain`. Returns why its text cannot be a lesson.
pub fn observe(
    services: Services<'_>,
    plan: &ContextPlan,
    provider: &Provider,
    chain: &Chain,
    footprint: &Footprint,
) -> Result<(), Cause> {
    let can_be_primed = match chain.is_unfinished() {
        true => plan.strategy.shares_code,
        false => priming::obstacle(plan, chain).is_none(),
    };
    // Warming would wait for its own lessons, and so build what no other checkout or remote has.
    let is_warming = plan.wait == Wait::Everything;
    if !plan.is_adaptive() || is_warming || footprint.is_slight() || !can_be_primed {
        return Ok(());
    }
    if !recall(services, plan, &chain.headers).is_news(footprint) {
        return Ok(());
    }
    let lesson = rules::lesson(&provider.text_after_headers(provider.leading_headers().len()))?;
    services.cache.revise(&key(plan, &chain.headers), |lessons: &mut Lessons| {
        lessons.observe(footprint, lesson);
        defer_proposals(services, plan, lessons);
    });
    Ok(())
}

pub fn recall(services: Services<'_>, plan: &ContextPlan, headers: &[Header]) -> Lessons {
    if !plan.is_adaptive() || services.cache.is_for_push() {
        return Lessons::default();
    }
    services.cache.recall(&key(plan, headers)).unwrap_or_default()
}

/// The user's priming with the shipped one and the lessons, or nothing if those add nothing.
pub fn priming(services: Services<'_>, plan: &ContextPlan, chain: &Chain) -> Fallible<Priming> {
    let own = &plan.target.context.primes;
    let with = |lessons: &[String]| {
        let all = sources(own, &chain.headers, lessons);
        let all = if all.len() > own.len() { &all[..] } else { &[] };
        Priming::of(services, plan, chain, all, lessons, Wait::Everything)
    };
    let lessons = recall(services, plan, &chain.headers);
    if plan.wait != Wait::Everything {
        defer_proposals(services, plan, &lessons);
        return with(&lessons.learned);
    }
    let (learned, priming) = study(&lessons, &with)?;
    if learned != lessons.learned || !lessons.proposed.is_empty() {
        let conclude = |stored: &mut Lessons| stored.conclude(learned, &lessons.proposed);
        services.cache.revise(&key(plan, &chain.headers), conclude);
    }
    Ok(priming)
}

/// Returns the lessons that make a usable priming, and that priming. Nearly always, all of them do.
fn study(
    lessons: &Lessons,
    with: &dyn Fn(&[String]) -> Fallible<Priming>,
) -> Fallible<(Vec<String>, Priming)> {
    // Each must compile alone, or lessons that build on each other could recurse to any depth.
    let mut proposed = Vec::new();
    for proposal in lessons.proposed.chunks(1) {
        if with(proposal)?.layer().is_some() {
            proposed.extend_from_slice(proposal);
        }
    }
    let all = rules::joined(&lessons.learned, &proposed);
    let priming = with(&all)?;
    if priming.layer().is_some() {
        return Ok((all, priming));
    }
    // After an edit to a header, even those that were learned may no longer compile.
    let mut learned = lessons.learned.clone();
    if with(&learned)?.layer().is_none() {
        learned.clear();
    }
    for proposal in proposed.chunks(1) {
        let more = rules::joined(&learned, proposal);
        if with(&more)?.layer().is_some() {
            learned = more;
        }
    }
    let priming = with(&learned)?;
    Ok((learned, priming))
}

fn defer_proposals(services: Services<'_>, plan: &ContextPlan, lessons: &Lessons) {
    if plan.wait == Wait::Nothing && !lessons.proposed.is_empty() {
        services.cache.defer(SUBJECT, None);
    }
}

/// A lesson is a package's own text, so no other package gets it. The key has the headers' names but
/// not their content, so that lessons outlast an edit.
fn key(plan: &ContextPlan, headers: &[Header]) -> Key {
    plan.key_for(Scope::Shared, Bucket::History, SUBJECT)
        .with("package", plan.target.context.root.display())
        .with_each("lessons for the header", headers.iter().map(Header::ingredient))
}
