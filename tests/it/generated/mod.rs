//! A seeded property: through any edits, `clang-modules` gives what an ordinary executable gives.
//!
//! `./dev fuzz` runs many more seeds, through `COSMO_EVAL_TEST_SEEDS`.

mod pieces;
mod program;

use std::path::Path;

use self::program::Program;
use crate::world::*;

/// How many states each seed's program goes through. Each state is one case.
const STATES: usize = 10;

struct Setting<'a> {
    clang: &'a str,
    standard: &'a str,
    options: &'a [&'a str],
    has_fixed_planner: bool,
    /// Whether priming is learned from earlier states, rather than written.
    learns: bool,
    /// It then has a cache of its own, and new checkouts after each move.
    moves_cache: bool,
}

const USUAL: Setting<'_> = Setting {
    clang: CLANG,
    standard: "c++20",
    options: &[],
    has_fixed_planner: false,
    learns: false,
    moves_cache: false,
};

/// How many cases ran, and how many of them took each faster way.
#[derive(Debug, Default)]
struct Tally {
    cases: u32,
    failed: u32,
    with_modules: u32,
    with_shared_code: u32,
    primed: u32,
    primed_unasked: u32,
    differing_seeds: Vec<String>,
}

impl Tally {
    fn add(&mut self, request: &Value, answer: &Answer) {
        let has_modules = answer["status"] == "succeeded" && answer.summary("mode") == "modules";
        let has_own_priming = request["primeSources"] != json!([]);
        self.cases += 1;
        self.failed += u32::from(answer["status"] != "succeeded");

        if has_modules {
            self.with_modules += 1;
            self.with_shared_code += u32::from(answer.note("code-not-shared").is_none());
            let is_primed = answer.is_primed() && answer.note("priming-not-used").is_none();
            self.primed += u32::from(is_primed && has_own_priming);
            self.primed_unasked += u32::from(is_primed && !has_own_priming);
        }
    }
}

/// What must be the same. Linkers word their errors by the kind of file that they make.
fn outcome(answer: &Answer) -> Value {
    let said = answer.diagnostics().iter().map(|it| match it["code"].as_str() {
        Some(code) if code.contains("link") => json!(code),
        _ => json!([it["message"], it["span"]]),
    });
    json!([answer["serializedOutput"], Vec::from_iter(said)])
}

fn checkout(name: &str, cache: &Path, setting: &Setting<'_>) -> World {
    let mut world = World::named(name, "unused");
    world.cache = cache.to_owned();
    if setting.has_fixed_planner { world.with_fixed_planner() } else { world }
}

/// Takes a package through the states, every third in a second checkout, and describes the first
/// that differs. Each is asked twice: before the background has caught up, and after.
fn difference(states: &[Program], setting: &Setting<'_>, tally: &mut Tally) -> Option<String> {
    let home = if setting.moves_cache { World::cold() } else { World::new() };
    let mut cache = home.cache.clone();
    let mut checkouts = ["first", "the second"].map(|name| checkout(name, &cache, setting));
    for (number, program) in states.iter().enumerate() {
        if setting.moves_cache && number % 2 == 1 {
            let moved = cache.with_file_name(format!("cache {number}"));
            checkouts = ["first", "the second"].map(|name| checkout(name, &moved, setting));
            std::fs::rename(std::mem::replace(&mut cache, moved), &cache).unwrap();
        }
        let world = &checkouts[usize::from(number % 3 == 2)];
        let mut shown = String::new();
        for (name, text) in program.files() {
            shown += &format!("--- {name}\n{text}");
            world.write(&name, text);
        }
        let request = program.request().with(json!({
            "target": {"cxxStandard": setting.standard},
            // Every package is another checkout, so these must not keep it from the shared layers.
            "includePaths": [".", "absent"],
            "toolchainIdentity": {"clangExecutable": setting.clang},
            "compileOptions": ([setting.options, &program.compile_options()].concat()),
        }));
        let first = world.ask_at_once(&request);
        let text = request["generatedEntrySource"].as_str().unwrap();
        let settled = world.ask(&request.clone().with(source(&format!("{text} // again"))));
        tally.add(&request, &settled);
        let plain = world.ask(&plainly(request.clone()));
        assert!(
            plain.error().is_none_or(|it| it["code"] != "cosmo.eval.invalid-request"),
            "{request}"
        );
        for ours in [first, settled] {
            let (ours, plain) = (outcome(&ours), outcome(&plain));
            if ours != plain {
                return Some(format!("ours: {ours}\nplain: {plain}\n{request}\n{shown}"));
            }
        }
    }
    None
}

/// Each history that has one state, one part or an option less.
fn simpler(states: &[Program]) -> Vec<Vec<Program>> {
    let changed = |change: &dyn Fn(&mut Program)| {
        let mut states = states.to_vec();
        states.iter_mut().for_each(change);
        states
    };
    let mut histories = Vec::new();
    for at in (0..states.len()).filter(|_| states.len() > 1) {
        histories.push([&states[..at], &states[at + 1..]].concat());
    }
    for part in states.iter().flat_map(|program| &program.parts) {
        histories.push(changed(&|program| program.parts.retain(|it| it.number != part.number)));
    }
    if !states[0].options.is_empty() {
        histories.push(changed(&|program| program.options = &[]));
    }
    if states[0].link_option.is_some() {
        histories.push(changed(&|program| program.link_option = None));
    }
    histories
}

/// Describes the smallest history that is found to differ still.
fn shrink(mut states: Vec<Program>, mut description: String, setting: &Setting<'_>) -> String {
    let still_differs = |states: Vec<Program>| {
        difference(&states, setting, &mut Tally::default()).map(|found| (states, found))
    };
    while let Some(smaller) = simpler(&states).into_iter().find_map(still_differs) {
        (states, description) = smaller;
    }
    format!("{} states, which end with\n{description}", states.len())
}

fn check_seed(setting: &Setting<'_>, seed: u64, tally: &mut Tally) {
    let mut states = program::history(seed, STATES);
    for (number, program) in states.iter_mut().enumerate() {
        program.lesson = setting.learns.then_some(number);
    }
    if let Some(description) = difference(&states, setting, tally) {
        let smallest = shrink(states, description, setting);
        eprintln!("seed {seed} on {} {}: {smallest}", setting.clang, setting.standard);
        tally.differing_seeds.push(format!("{seed} on {}", setting.clang));
    }
}

/// `offset` gives each setting programs of its own. One seed's programs may all have to be text, so
/// more are drawn until some have `taken_fast_way`.
fn check(setting: &Setting<'_>, offset: u64, taken_fast_way: fn(&Tally) -> u32) {
    const MAX_EXTRA_SEEDS: u64 = 24;
    let seeds = std::env::var("COSMO_EVAL_TEST_SEEDS").unwrap_or("0..3".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let (first, end): (u64, u64) = (first.parse().unwrap(), end.parse().unwrap());
    let mut tally = Tally::default();
    for seed in first..end + MAX_EXTRA_SEEDS {
        if seed < end || taken_fast_way(&tally) == 0 {
            check_seed(setting, seed + rotation() + (offset << 32), &mut tally);
        }
    }
    println!("{} {}: {tally:?}", setting.clang, setting.standard);
    assert!(tally.differing_seeds.is_empty() && taken_fast_way(&tally) > 0, "{tally:?}");
}

fn check_each_clang(standard: &str, first_offset: u64) {
    for (clang, offset) in clangs().iter().zip(first_offset..) {
        check(&Setting { clang, standard, ..USUAL }, offset, |it| it.with_shared_code);
    }
}

#[test]
fn in_cxx17() {
    check_each_clang("c++17", 10);
}

#[test]
fn in_cxx20() {
    check_each_clang("c++20", 20);
}

#[test]
fn with_a_layer_for_each_header() {
    check(&Setting { has_fixed_planner: true, ..USUAL }, 50, |it| it.with_shared_code);
}

#[test]
fn after_learning() {
    check(&Setting { learns: true, ..USUAL }, 30, |it| it.primed_unasked);
}

#[test]
fn with_libcxx() {
    check(&Setting { options: &["-stdlib=libc++"], ..USUAL }, 0, |it| it.with_modules);
}

#[test]
fn with_a_cache_that_moves() {
    check(&Setting { moves_cache: true, ..USUAL }, 40, |it| it.with_modules);
}
