//! Changes LLVM's text so that a layer's code can be linked into any provider's executable.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::line::{Global, GlobalKind};
use super::read::FROM_THE_LINKER;

/// A layer's code without its initializers, because the provider runs those of the whole context.
/// Its definitions yield to the provider's. What it lacks becomes optional, because the linker would
/// otherwise refuse it for a function that no one calls.
pub fn made_inert(ir: &str) -> String {
    let mut inert = String::with_capacity(ir.len());
    for line in ir.split_inclusive('\n') {
        match Global::parse(line) {
            Some(global) if global.name == "llvm.global_ctors" => {}
            Some(global) if can_be_weakened(&global) => {
                let (before, after) = line.split_at(global.linkage_at);
                let linkage = if global.is_defined() { "weak_odr " } else { "extern_weak " };
                inert.extend([before, linkage, after.strip_prefix("external ").unwrap_or(after)]);
            }
            _ => inert.push_str(line),
        }
    }
    inert
}

/// A provider's code that also needs `names`, which are thus no longer optional to the layers.
pub fn with_needs(ir: &str, names: &BTreeSet<&str>) -> String {
    let pointer = if ir.contains(" ptr ") { "ptr" } else { "i8*" };
    let mut text = ir.to_owned();
    for (at, name) in names.iter().enumerate() {
        let _ = writeln!(text, "@\"{name}\" = external global i8");
        let _ = writeln!(text, "@cosmo.need.{at} = internal constant {pointer} @\"{name}\"");
    }
    text
}

fn can_be_weakened(global: &Global<'_>) -> bool {
    let stays_needed = !global.is_defined() && global.is_thread_local();
    let is_special = global.is_llvms() || global.name == FROM_THE_LINKER;
    let is_strong =
        !global.is_weak() && !global.is_local() && !global.has_any(&["available_externally"]);
    is_strong && !stays_needed && !is_special && global.kind != GlobalKind::Chosen
}
