//! `cosmo-eval facts`: draws layouts with their holes, for one target or several side by side.

use std::collections::BTreeMap;

use super::arguments::FactsArguments;
use super::ui::{self, BOLD};
use super::{Exit, run};
use crate::Evaluator;
use crate::wire::{CosmoEvalRequest, FactAnswer, FactQuery, Fallible, RequestedFact, TypeFacts};

/// A target, and the lines drawn for it.
type Column<'a> = (&'a String, Vec<String>);

pub fn run(evaluator: &Evaluator, mut arguments: FactsArguments) -> Fallible<Exit> {
    let mut request = CosmoEvalRequest::default();
    arguments.context.default_for(&mut request, evaluator)?;
    arguments.context.add_to(&mut request);
    let query = |name: &String| {
        RequestedFact::Query(FactQuery { r#type: Some(name.clone()), ..FactQuery::default() })
    };
    request.requested_facts = arguments.types.iter().map(query).collect();
    if arguments.targets.is_empty() {
        arguments.targets.push("host".to_owned());
    }
    let mut ask = |target: &String| {
        request.target.target_triple = Some(target.clone()).filter(|target| target != "host");
        run::evaluate(evaluator, &request, None, Default::default()).result
    };
    let results: Vec<_> = arguments.targets.iter().map(|target| (target, ask(target))).collect();
    let exit =
        results.iter().map(|(_, result)| Exit::of_arguments(result)).max().unwrap_or(Exit::Success);
    results.iter().for_each(|(_, result)| ui::diagnostics(&result.diagnostics));
    if arguments.output.json {
        ui::json(&BTreeMap::from_iter(
            results.iter().map(|(target, result)| (target, &result.requested_cpp_facts)),
        ));
        return Ok(exit);
    }
    for at in 0..arguments.types.len() {
        let columns = results.iter().filter_map(|(target, result)| {
            match result.requested_cpp_facts.get(at)? {
                FactAnswer::Type(facts) => Some((*target, draw(facts))),
                _ => None,
            }
        });
        show_side_by_side(&columns.collect::<Vec<_>>(), results.len() > 1);
    }
    Ok(exit)
}

fn draw(facts: &TypeFacts) -> Vec<String> {
    let bits = |count: u64| {
        if count.is_multiple_of(8) {
            (count / 8).to_string()
        } else {
            format!("{}:{}", count / 8, count % 8)
        }
    };
    let mut rows: Vec<(u64, String, String)> = Vec::new();
    for base in &facts.bases {
        rows.push((
            base.offset_bits,
            String::new(),
            format!("{}base {}", if base.r#virtual { "virtual " } else { "" }, base.r#type),
        ));
    }
    for field in &facts.fields {
        let width = if field.bit_field { format!(" : {}", field.size_bits) } else { String::new() };
        rows.push((
            field.offset_bits,
            bits(field.size_bits),
            format!("{} {}{width}", field.r#type, field.name),
        ));
    }
    for pointer in &facts.table_pointers {
        let name = "/* virtual table pointer */".to_owned();
        rows.push((pointer.offset_bits, bits(pointer.size_bits), name));
    }
    for hole in &facts.padding {
        let name = if hole.offset_bits + hole.size_bits == 8 * facts.size {
            "tail padding"
        } else {
            "hole"
        };
        rows.push((hole.offset_bits, bits(hole.size_bits), format!("/* {name} */")));
    }
    rows.sort_by_key(|(offset, ..)| *offset);

    let alias = if facts.r#type == facts.canonical {
        String::new()
    } else {
        format!(" = {}", facts.canonical)
    };
    let mut lines = vec![format!("{}{alias}", facts.r#type)];
    if !rows.is_empty() {
        lines.push("  offset  size".to_owned());
    }
    lines.extend(
        rows.iter()
            .map(|(offset, size, what)| format!("  {:>6}  {size:>4}  {what}", bits(*offset))),
    );
    lines.extend(facts.enumerators.iter().map(|it| format!("  {} = {}", it.name, it.value)));
    let padding = facts.padding.iter().map(|hole| hole.size_bits).sum();
    lines.push(format!("  size {}, align {}, padding {}", facts.size, facts.align, bits(padding)));
    lines
}

fn show_side_by_side(columns: &[Column<'_>], with_titles: bool) {
    let Some(height) = columns.iter().map(|(_, lines)| lines.len()).max() else { return };
    let width = |(target, lines): &Column<'_>| {
        lines.iter().chain([*target]).map(|line| line.chars().count()).max().unwrap_or(0)
    };
    let widths = Vec::from_iter(columns.iter().map(width));
    let row = |cell: &dyn Fn(&Column<'_>) -> String| {
        let padded =
            columns.iter().zip(&widths).map(|(column, width)| format!("{:width$}", cell(column)));
        padded.collect::<Vec<_>>().join("  |  ").trim_end().to_owned()
    };
    if with_titles {
        ui::show(format_args!("{BOLD}{}{BOLD:#}", row(&|(target, _)| target.to_string())));
    }
    (0..height)
        .for_each(|at| ui::show(row(&|(_, lines)| lines.get(at).cloned().unwrap_or_default())));
    ui::show("");
}
