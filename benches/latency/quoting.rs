//! One derive, written with quoting and with the builders.

use std::path::Path;

use serde_json::{Value, json};

use crate::report::Report;
use crate::subjects::Server;
use crate::{inputs, macro_context, next};

const QUOTED: &str = r#"
    for (const Field field : input.target().fields()) {
      const Expr key = expr::string(field.name());
      writes.push_back(quote::expr("out.insert($0, self.$1.to_json())", key, field.name()));
      reads.push_back({field.name(), quote::expr("$0::from_json(json.member($1))", field.type(), key)});
    }
    return decl::impl(input, {
      quote::decl("def to_json(&self): Json = { var out = Json($0); $1; out }", Number, writes),
      quote::decl("def from_json(json: &Json): Self = Self($0)", reads)});"#;

const BUILT: &str = r#"
    const Expr out = expr::name("out");
    const Type json = type::named("Json");
    writes.push_back(expr::var("out", expr::call(expr::name("Json"), {expr::integer(Number)})));
    for (const Field field : input.target().fields()) {
      const Expr key = expr::string(field.name());
      const Expr value = expr::method(expr::select(expr::name("self"), field.name()), "to_json");
      writes.push_back(expr::method(out, "insert", {key, value}));
      const Expr member = expr::method(expr::name("json"), "member", {key});
      reads.push_back({field.name(), expr::call(expr::variant_constructor(field.type(), "from_json"), {member})});
    }
    writes.push_back(out);
    return decl::impl(input, {
      {"to_json", {self()}, json, expr::block(writes)},
      {"from_json", {{"json", type::ref(json)}}, type::named("Self"), expr::call(expr::name("Self"), reads)}});"#;

pub fn derives(report: &mut Report, folder: &Path) {
    let compile = report.goal("Compiling a quoted derive", "builders", 0.8);
    let run = report.goal("Running a quoted derive, 5 fields", "builders", 0.8);
    let run_long = report.goal("Running a quoted derive, 200 fields", "builders", 0.8);
    let growth = report.goal("A quoted derive over 2,000 fields", "over 200", 0.1);
    let mut server = Server::start(&folder.join("cache"), 2);
    let mut unused = Report::default();
    for round in 0..12 {
        // The first rounds build the context, and what is learned from these providers.
        let report = if round < 3 { &mut unused } else { &mut *report };
        server.ask(&macro_context());
        for _ in 0..3 {
            for (name, body) in [(&compile.ours, QUOTED), (&compile.peer, BUILT)] {
                let request = json!({"generatedEntrySource": source(body, next()), "invoke": []});
                report.request(name, || server.ask(&request));
            }
        }
        let mut derive = |name: &str, body: &str, input: &str| -> Value {
            let request = json!({"generatedEntrySource": source(body, 0), "serializedInput": input, "purity": "rerun"});
            report.request(name, || server.ask(&request))["serializedOutput"].take()
        };
        for (goal, fields, count) in [(&run, 5, 40), (&run_long, 200, 5)] {
            for input in (0..count).map(|_| inputs::class(next(), fields)) {
                assert_eq!(derive(&goal.ours, QUOTED, &input), derive(&goal.peer, BUILT, &input));
            }
        }
        derive(&growth.peer, QUOTED, &inputs::class(next(), 200));
        derive(&growth.ours, QUOTED, &inputs::class(next(), 2000));
    }
}

fn source(body: &str, number: u32) -> String {
    format!(
        "#include <cosmo/macro.hpp>\ncosmo::Output cosmo_eval_entry(const cosmo::Input &input) {{
          using namespace cosmo;
          const int Number = {number};
          List<Expr> writes;
          List<Argument> reads;{body}\n}}"
    )
}
