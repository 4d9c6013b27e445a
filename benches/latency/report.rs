//! Gathers samples, and writes their medians as tables, JSON and a chart.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Instant;

use serde_json::{Value, json};

use crate::inputs::INPUTS;

/// Samples by name. They are milliseconds unless the name says otherwise.
#[derive(Default)]
pub struct Report(BTreeMap<String, Vec<f64>>);

/// What is claimed: the first figure divided by the second is at least the goal.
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
    ("New source, json, not primed", "baseline/json", "cosmo-eval/json", 4.0),
    ("A compiled provider, new input", "baseline/integer", "new input/derive", 100.0),
    ("A stored result", "baseline/integer", "stored/derive", 500.0),
    ("A stored result, new process", "baseline/integer", "stored, new process/derive", 15.0),
    (
        "A warm json context, new process",
        "baseline/integer",
        "context check, new process/json",
        10.0,
    ),
    ("1,000 derives, two jobs against one", "1000 derives/1 job", "1000 derives/2 jobs", 1.6),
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

const PEERS: [(&str, &str); 3] =
    [("baseline", "#b0b7c3"), ("clang-repl", "#e69f00"), ("cosmo-eval", "#0072b2")];

impl Report {
    pub fn add(&mut self, name: &str, sample: f64) {
        self.0.entry(name.to_owned()).or_default().push(sample);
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
        for (case, peer, ours, goal) in GOALS {
            let (Some(peer), Some(ours)) = (self.median(peer), self.median(ours)) else { continue };
            let verdict = if peer / ours >= *goal { "met" } else { "missed" };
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
        for name in self.0.keys().filter(|name| !name.contains('#')) {
            let cell = |name: &str| self.median(name).map(figure).unwrap_or_default();
            let cells = phases.map(|phase| cell(&format!("{name}#{phase}")));
            let _ = writeln!(out, "| {name} | {} | {} |", cell(name), cells.join(" | "));
        }
        out
    }

    pub fn json(&self) -> Value {
        let goals = GOALS.iter().filter_map(|(case, peer, ours, goal)| {
            Some(json!({"case": case, "ratio": self.median(peer)? / self.median(ours)?, "goal": goal}))
        });
        let measures = self.0.iter().map(|(name, samples)| {
            (name.clone(), json!({"median": self.median(name), "samples": samples}))
        });
        json!({"goals": Vec::from_iter(goals), "measures": serde_json::Map::from_iter(measures)})
    }

    /// New-source latency, as dots on a logarithmic axis.
    pub fn chart(&self) -> String {
        let x = |millis: f64| 130.0 + 170.0 * millis.max(1.0).log10();
        let bottom = 60 + 36 * INPUTS.len();
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='{}' font-family='sans-serif' font-size='13'>\n\
             <rect width='100%' height='100%' fill='white'/>\n<text x='12' y='24' font-weight='bold'>Milliseconds for a new source</text>\n",
            bottom + 30
        );
        for tick in [1.0, 10.0, 100.0, 1000.0] {
            let (x, y) = (x(tick), bottom + 18);
            let _ = writeln!(
                svg,
                "<path d='M{x} 44V{bottom}' stroke='#ddd'/><text x='{x}' y='{y}' text-anchor='middle'>{tick}</text>"
            );
        }
        for (at, (peer, colour)) in PEERS.iter().enumerate() {
            let left = 400 + 115 * at;
            let _ = writeln!(
                svg,
                "<circle cx='{left}' cy='20' r='6' fill='{colour}'/><text x='{}' y='24'>{peer}</text>",
                left + 10
            );
            for (row, input) in INPUTS.iter().enumerate() {
                let name = if *peer == "cosmo-eval" {
                    input.name
                } else {
                    input.name.trim_end_matches(", primed")
                };
                let Some(millis) = self.median(&format!("{peer}/{name}")) else { continue };
                let _ = writeln!(
                    svg,
                    "<circle cx='{:.1}' cy='{}' r='6' fill='{colour}'/>",
                    x(millis),
                    72 + 36 * row
                );
            }
        }
        for (row, input) in INPUTS.iter().enumerate() {
            let _ = writeln!(svg, "<text x='12' y='{}'>{}</text>", 76 + 36 * row, input.name);
        }
        svg + "</svg>\n"
    }

    fn median(&self, name: &str) -> Option<f64> {
        let mut samples = self.0.get(name)?.clone();
        samples.sort_by(f64::total_cmp);
        Some(samples[samples.len() / 2])
    }
}

fn figure(value: f64) -> String {
    let places = [100.0, 10.0].iter().filter(|bound| value < **bound).count();
    format!("{value:.places$}")
}
