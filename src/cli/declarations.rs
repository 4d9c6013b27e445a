//! `cosmo-eval lookup` and `members`: show what C++ declares.

use super::arguments::ListingArguments;
use super::ui::{self, BOLD, DIM};
use super::{Exit, run};
use crate::Evaluator;
use crate::wire::{
    CosmoEvalRequest, CxxDeclaration, CxxDeclarationKind, FactAnswer, FactQuery, Fallible,
    RequestedFact,
};

pub fn lookup(evaluator: &Evaluator, name: String, arguments: &ListingArguments) -> Fallible<Exit> {
    let query = FactQuery { lookup: Some(name.clone()), ..FactQuery::default() };
    list(evaluator, query, arguments, &|declarations| {
        if declarations.is_empty() {
            ui::status(format_args!("the context declares no `{name}`"));
        }
        declarations.iter().for_each(show_in_full);
    })
}

pub fn members(
    evaluator: &Evaluator,
    query: FactQuery,
    arguments: &ListingArguments,
) -> Fallible<Exit> {
    list(evaluator, query, arguments, &|declarations| {
        for declaration in declarations {
            ui::show(format_args!(
                "{DIM}{:<16}{DIM:#} {}",
                kind(declaration),
                summary(declaration)
            ));
        }
    })
}

fn list(
    evaluator: &Evaluator,
    query: FactQuery,
    arguments: &ListingArguments,
    show: &dyn Fn(&[CxxDeclaration]),
) -> Fallible<Exit> {
    let mut request = CosmoEvalRequest::default();
    arguments.context.default_for(&mut request, evaluator)?;
    arguments.context.add_to(&mut request);
    request.target.target_triple.clone_from(&arguments.target);
    request.requested_facts = vec![RequestedFact::Query(query)];
    let result = run::evaluate(evaluator, &request, None, Default::default()).result;
    ui::diagnostics(&result.diagnostics);
    match result.requested_cpp_facts.first() {
        Some(answer) if arguments.output.json => ui::json(answer),
        Some(FactAnswer::Declarations(found)) => show(&found.declarations),
        _ => {}
    }
    Ok(Exit::of_arguments(&result))
}

fn show_in_full(declaration: &CxxDeclaration) {
    ui::show(format_args!(
        "{DIM}{}{DIM:#} {BOLD}{}{BOLD:#}",
        kind(declaration),
        summary(declaration)
    ));
    ui::show(format_args!("  {} at {}", declaration.qualified_name, declaration.location));
    if let Some(symbol) = &declaration.symbol {
        ui::show(format_args!("  symbol {symbol}"));
    }
    for line in declaration.doc.iter().flat_map(|doc| doc.lines()) {
        ui::show(format_args!("  {DIM}| {line}{DIM:#}"));
    }
}

fn kind(declaration: &CxxDeclaration) -> String {
    serde_json::json!(declaration.kind).as_str().unwrap_or_default().to_owned()
}

fn summary(declaration: &CxxDeclaration) -> String {
    let CxxDeclaration { name, signature, definition, value, .. } = declaration;
    let mut text = signature.as_ref().or(definition.as_ref()).unwrap_or(name).clone();
    if let Some(parameters) = declaration.template_params.as_ref().filter(|_| signature.is_none()) {
        let names = parameters.iter().map(|it| it.name.as_deref().unwrap_or("_"));
        text += &format!("<{}>", Vec::from_iter(names).join(", "));
    }
    match (declaration.kind, &declaration.r#type) {
        (CxxDeclarationKind::Alias, Some(aliased)) => text += &format!(" = {}", aliased.spelling),
        (CxxDeclarationKind::Field | CxxDeclarationKind::Variable, Some(its_type)) => {
            text += &format!(": {}", its_type.spelling)
        }
        _ => {}
    }
    if let Some(value) = value.as_ref().filter(|_| definition.is_none()) {
        text += &format!(" = {value}");
    }
    for (holds, word) in [(declaration.r#static, "static "), (declaration.r#virtual, "virtual ")] {
        if holds == Some(true) {
            text.insert_str(0, word);
        }
    }
    if declaration.pure == Some(true) {
        text += " = 0";
    } else if declaration.deleted == Some(true) {
        text += " = delete";
    } else if let Some(default) = &declaration.default {
        text += &format!(" = {default}");
    }
    if declaration.deprecated.is_some() {
        text += "  // deprecated";
    }
    text
}
