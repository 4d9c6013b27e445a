//! Gathers samples, and writes their medians as tables, JSON and a chart.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Instant;

use serde_json::{Value, json};

/// The line of the manual's page after which the figures stand.
pub const GENERATED: &str = "<!-- `./dev bench` writes all that follows. -->\n";

/// The headings whose figures the chart shows.
const CHARTED: &[&str] = &["An empty cache", "After an edit", "A settled context", "Facts"];

#[derive(Default)]
pub struct Report {
    /// That of the goals which are being added.
    pub heading: &'static str,
    /// By name. They are milliseconds unless the name says otherwise.
    samples: BTreeMap<String, Vec<f64>>,
    state_goals: Vec<Goal>,
    /// The slower ways that were taken, by measure and code.
    notes: BTreeMap<(String, String), String>,
}

/// What is claimed: the peer's figure divided by ours is at least so much.
#[derive(Clone)]
pub struct Goal {
    heading: &'static str,
    case: String,
    pub peer: String,
    pub ours: String,
    at_least: f64,
}

/// The other goals, with the fields of a [`Goal`].
const GOALS: &[(&str, &str, &str, f64)] = &[
    ("New source, integer", "baseline/integer", "cosmo-eval/integer", 7.0),
    ("New source, standard", "baseline/standard", "cosmo-eval/standard", 6.0),
    ("New source, json, primed", "baseline/json", "cosmo-eval/json, primed", 12.0),
    (
        "New source, json, primed, against clang-repl",
        "clang-repl/json",
        "cosmo-eval/json, primed",
        1.0,
    ),
    ("New source, json, not primed by hand", "baseline/json", "cosmo-eval/json", 4.0),
    ("A compiled provider, new input", "baseline/integer", "new input/derive", 100.0),
    ("A stored result", "baseline/integer", "stored/derive", 500.0),
    ("A stored result, new process", "baseline/integer", "stored, new process/derive", 15.0),
    (
        "A warm json context, new process",
        "baseline/integer",
        "context check, new process/json",
        10.0,
    ),
    ("A cold json context and first request", "cold baseline/json", "cold cosmo-eval/json", 0.5),
    (
        "A lookup among 10,000 entries against 1,000",
        "lookup/1000 entries",
        "lookup/10000 entries",
        0.8,
    ),
    ("Facts of 200 structs against one", "facts/1 struct", "facts/200 structs", 0.2),
    ("A derive over 2,000 fields against 200", "derive/200 fields", "derive/2000 fields", 0.1),
];

impl Report {
    /// Adds a goal. Its samples are to be given the names in it.
    pub fn goal(&mut self, case: &str, peer: &str, at_least: f64) -> Goal {
        let [peer, ours] = [peer, "cosmo-eval"].map(|subject| format!("{subject}/{case}"));
        let goal = Goal { heading: self.heading, case: case.to_owned(), peer, ours, at_least };
        eprintln!("  {case}");
        self.state_goals.push(goal.clone());
        goal
    }

    pub fn note(&mut self, name: &str, code: &str, message: &str) {
        self.notes.insert((name.to_owned(), code.to_owned()), message.to_owned());
    }

    pub fn add(&mut self, name: &str, sample: f64) {
        self.samples.entry(name.to_owned()).or_default().push(sample);
    }

    pub fn time<T>(&mut self, name: &str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let outcome = work();
        self.add(name, start.elapsed().as_secs_f64() * 1e3);
        outcome
    }

    /// Times a request, and keeps the phases that its result reports.
    pub fn request(&mut self, name: &str, ask: impl FnOnce() -> Value) -> Value {
        let result = self.time(name, ask);
        for (phase, millis) in result["timingsMillis"].as_object().unwrap() {
            self.add(&format!("{name}#{phase}"), millis.as_f64().unwrap());
        }
        result
    }

    pub fn tables(&self) -> String {
        let mut out =
            "| Case | Peer, ms | Ours, ms | Ratio | Goal | |\n|---|--:|--:|--:|--:|---|\n"
                .to_owned();
        for Goal { case, peer, ours, at_least, .. } in self.goals() {
            let (Some(peer), Some(ours)) = (self.median(&peer), self.median(&ours)) else {
                continue;
            };
            let verdict = if peer / ours >= at_least { "met" } else { "missed" };
            let goal = figure(at_least);
            let _ = writeln!(
                out,
                "| {case} | {} | {} | {} | {goal} | {verdict} |",
                figure(peer),
                figure(ours),
                figure(peer / ours)
            );
        }
        let phases =
            ["toolchain", "context", "support", "facts", "compile", "link", "run", "accept"];
        let _ = writeln!(
            out,
            "\n| Measure | Median | {} |\n|---|--:|{}",
            phases.join(" | "),
            "--:|".repeat(phases.len())
        );
        for name in self.samples.keys().filter(|name| !name.contains('#')) {
            let cell = |name: &str| self.median(name).map(figure).unwrap_or_default();
            let cells = phases.map(|phase| cell(&format!("{name}#{phase}")));
            let _ = writeln!(out, "| {name} | {} | {} |", cell(name), cells.join(" | "));
        }
        out
    }

    /// The part of the manual's page that is generated.
    pub fn figures(&self) -> String {
        let mut out = GENERATED.to_owned();
        let mut heading = "";
        for goal in self.goals() {
            let (Some(peer), Some(ours)) = (self.median(&goal.peer), self.median(&goal.ours))
            else {
                continue;
            };
            if goal.heading != heading {
                heading = goal.heading;
                let _ = writeln!(
                    out,
                    "\n## {heading}\n\n| Case | Peer | Its time | Our time | Ratio |\n|---|---|--:|--:|--:|"
                );
            }
            let name = match goal.peer.split_once('/').unwrap_or_default() {
                ("plain", _) => "Plain Clang".to_owned(),
                (name, case) if case == goal.case => name.to_owned(),
                (name, case) => format!("{}, {case}", name.replace("baseline", "PCH")),
            };
            let [peer, ours, ratio] = [peer, ours, peer / ours].map(figure);
            let _ = writeln!(out, "| {} | {name} | {peer} | {ours} | {ratio} |", goal.case);
        }
        for (start, heading, unit) in [
            ("call/", "A stored result through each library", "Time"),
            ("memory in MB, ", "Memory", "MB"),
            ("fetched/", "What one runner fetches", "Amount"),
        ] {
            let _ = writeln!(out, "\n## {heading}\n\n| Case | {unit} |\n|---|--:|");
            for name in self.samples.keys().filter(|name| name.starts_with(start)) {
                let case = name[start.len()..].replace('/', ": ");
                let _ = writeln!(out, "| {case} | {} |", figure(self.median(name).unwrap()));
            }
        }
        out
    }

    pub fn json(&self) -> Value {
        let goals = self.goals().into_iter().filter_map(|goal| {
            Some(json!({"case": goal.case, "ratio": self.ratio(&goal)?, "goal": goal.at_least}))
        });
        let notes = Vec::from_iter(self.notes.iter().map(|((name, _), message)| [name, message]));
        let measures = self.samples.iter().map(|(name, samples)| {
            (name.clone(), json!({"median": self.median(name), "samples": samples}))
        });
        json!({"goals": Vec::from_iter(goals), "notes": notes, "measures": serde_json::Map::from_iter(measures)})
    }

    /// Each state's ratio as a dot, on a logarithmic axis.
    pub fn chart(&self) -> String {
        let x = |ratio: f64| (470.0 + 130.0 * ratio.log10()).round();
        let rows =
            Vec::from_iter(self.state_goals.iter().filter(|goal| CHARTED.contains(&goal.heading)));
        let bottom = 56 + 17 * rows.len();
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='860' height='{}' font-family='sans-serif' font-size='12'>\n\
             <rect width='100%' height='100%' fill='white'/>\n\
             <text x='12' y='24' font-weight='bold'>How many times faster than its peer, by state</text>\n",
            bottom + 30
        );
        for tick in [0.1, 1.0, 10.0, 100.0] {
            let (x, y) = (x(tick), bottom + 18);
            let _ = writeln!(
                svg,
                "<path d='M{x} 40V{bottom}' stroke='#ddd'/><text x='{x}' y='{y}' text-anchor='middle'>{tick}</text>"
            );
        }
        for (row, goal) in rows.into_iter().enumerate() {
            let Some(ratio) = self.ratio(goal) else { continue };
            let y = 56 + 17 * row;
            let _ = writeln!(
                svg,
                "<text x='12' y='{}'>{}</text><circle cx='{}' cy='{y}' r='4' fill='#0072b2'/>",
                y + 4,
                goal.case,
                x(ratio)
            );
        }
        svg + "</svg>\n"
    }

    fn goals(&self) -> Vec<Goal> {
        let others = GOALS.iter().map(|&(case, peer, ours, at_least)| Goal {
            heading: crate::SMALL,
            case: case.to_owned(),
            peer: peer.to_owned(),
            ours: ours.to_owned(),
            at_least,
        });
        self.state_goals.iter().cloned().chain(others).collect()
    }

    fn ratio(&self, goal: &Goal) -> Option<f64> {
        Some(self.median(&goal.peer)? / self.median(&goal.ours)?)
    }

    pub fn median(&self, name: &str) -> Option<f64> {
        let mut samples = self.samples.get(name)?.clone();
        samples.sort_by(f64::total_cmp);
        Some(samples[samples.len() / 2])
    }
}

fn figure(value: f64) -> String {
    let places = [100.0, 10.0].iter().filter(|bound| value < **bound).count();
    format!("{value:.places$}")
}
