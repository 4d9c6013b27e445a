//! `cosmo-eval stats`: totals over every process that has used the cache.

use super::Exit;
use super::arguments::Output;
use super::ui::{self, BOLD, DIM};
use crate::Evaluator;
use crate::report::stats::Stats;
use crate::store::{totals, unavailable};
use crate::wire::Fallible;

/// The most causes that the text shows.
const MAX_CAUSES: usize = 8;

pub fn run(evaluator: &Evaluator, zero: bool, output: Output) -> Fallible<Exit> {
    let root = &evaluator.store().root;
    let failed = |error| unavailable(root.path(), error);
    if zero {
        totals::zero(root).map_err(failed)?;
    }
    let stats = Stats::of(&totals::read(root).map_err(failed)?);
    if output.json {
        ui::json(&stats);
    } else if zero {
        ui::status("the counters are zero");
    } else {
        show(&stats);
    }
    Ok(Exit::Success)
}

fn show(stats: &Stats) {
    for (name, count) in [
        ("requests", stats.requests),
        ("  failed", stats.failures),
        ("results reused", stats.results_reused),
        ("providers reused", stats.providers_reused),
        ("providers built", stats.providers_built),
        ("modules built", stats.modules_built),
        ("modules fetched", stats.modules_fetched),
    ] {
        ui::show(format_args!("{name:<18}{count:>9}"));
    }
    let mut phases = Vec::from_iter(&stats.timings_millis);
    phases.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    if !phases.is_empty() {
        ui::show(format_args!("\n{BOLD}Time{BOLD:#}"));
    }
    for (phase, millis) in phases {
        ui::show(format_args!("{phase:<18}{:>7.2} s", millis / 1e3));
    }
    if !stats.causes.is_empty() {
        ui::show(format_args!("\n{BOLD}Slower ways, by the time of their requests{BOLD:#}"));
    }
    for cause in stats.causes.iter().take(MAX_CAUSES) {
        ui::show(format_args!(
            "{:>7.2} s in {}: {}",
            cause.millis / 1e3,
            cause.requests,
            cause.message
        ));
        ui::show(format_args!("          {DIM}to do: {}{DIM:#}", cause.advice));
    }
}
