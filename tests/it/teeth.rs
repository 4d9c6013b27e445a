//! Each guard is needed: with it switched off, a trap gets a wrong answer. `./dev teeth` runs this.

use crate::trap::{self, USUAL};
use crate::world::*;

/// The variants of `Guard`, in lower case.
fn guards() -> Vec<String> {
    let source = std::fs::read_to_string(format!("{REPOSITORY}/src/util/guard.rs")).unwrap();
    let (_, rest) = source.split_once("pub enum Guard {").unwrap();
    let variants = rest.split_once('}').unwrap().0.split_whitespace();
    variants.map(|variant| variant.trim_end_matches(',').to_lowercase()).collect()
}

#[test]
fn each_guard_is_named_by_a_trap() {
    let named =
        Vec::from_iter(trap::all().iter().flat_map(|it| Some(it.guard.as_ref()?.replace('-', ""))));
    let unnamed = Vec::from_iter(guards().into_iter().filter(|guard| !named.contains(guard)));
    assert!(unnamed.is_empty(), "{unnamed:?}");
}

#[test]
#[ignore = "needs the feature `switchable-guards`"]
fn a_trap_fails_without_its_guard() {
    let mut toothless = Vec::new();
    for trap in trap::all() {
        let Some(guard) = &trap.guard else { continue };
        // The default planner would answer a first command without layers, and so meet few guards.
        let world = World::new().with_fixed_planner();
        let request = trap.request(&world, USUAL).to_string();
        let mut command = world.command(&["eval"]);
        command.env("COSMO_EVAL_GUARD_OFF", guard);
        let answer = finish(start(&mut command, request.as_bytes())).answer();
        match trap.wrong_outcome(&answer, USUAL) {
            Some(fault) => println!("without {guard}, {}: {fault}", trap.name),
            None => toothless.push(format!("{} passes without {guard}", trap.name)),
        }
    }
    assert!(toothless.is_empty(), "{}", toothless.join("\n"));
}
