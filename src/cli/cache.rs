//! `cosmo-eval cache`, for the cache on this machine.

use bytesize::ByteSize;
use serde_json::json;

use super::arguments::LocalCacheAction;
use super::arguments::Output;
use super::{Exit, ui};
use crate::Evaluator;
use crate::store::upkeep::{self, Removal};
use crate::wire::Fallible;

pub fn run(evaluator: &Evaluator, action: LocalCacheAction, output: Output) -> Fallible<Exit> {
    evaluator.package()?;
    let root = &evaluator.store().root;
    let max_bytes = evaluator.store().max_bytes();
    let folder = root.path().display().to_string();
    let mut exit = Exit::Success;
    let (data, text) = match action {
        LocalCacheAction::Dir => (json!({"dir": folder}), folder),
        LocalCacheAction::Info => {
            let buckets = upkeep::measure(root);
            let (entries, bytes) =
                buckets.values().fold((0, 0), |sum, it| (sum.0 + it.entries, sum.1 + it.bytes));
            let row = |name: &str, entries, bytes| {
                format!("{name:<14} {entries:>7} entries {:>11}", ByteSize(bytes).to_string())
            };
            let rows: String =
                buckets.iter().map(|(name, it)| row(name, it.entries, it.bytes) + "\n").collect();
            let text = format!(
                "{folder}\n{rows}{} of {}",
                row("total", entries, bytes),
                ByteSize(max_bytes)
            );
            (
                json!({"dir": folder, "entries": entries, "bytes": bytes, "maxBytes": max_bytes, "buckets": buckets}),
                text,
            )
        }
        LocalCacheAction::Verify => {
            let (entries, damage) = upkeep::verify(root);
            exit = Exit::unless(!damage.is_empty());
            let lines: String =
                damage.iter().map(|it| format!("{}: {}\n", it.path.display(), it.fault)).collect();
            let remedy = if damage.is_empty() {
                ""
            } else {
                "; they are rebuilt when needed, or `cache prune` removes them"
            };
            let text = format!("{lines}{entries} entries checked, {} faults{remedy}", damage.len());
            (json!({"entries": entries, "damaged": damage}), text)
        }
        LocalCacheAction::Prune { max_size } => {
            removal(upkeep::prune(root, max_size.map_or(max_bytes, |size| size.0)))
        }
        LocalCacheAction::Clean => removal(upkeep::clean(root)),
    };
    ui::line(if output.json { format!("{data:#}") } else { text });
    Ok(exit)
}

fn removal(removal: Removal) -> (serde_json::Value, String) {
    let [removed, kept] = [removal.removed, removal.kept]
        .map(|it| format!("{} entries ({})", it.entries, ByteSize(it.bytes)));
    (json!(removal), format!("removed {removed}, kept {kept}"))
}
