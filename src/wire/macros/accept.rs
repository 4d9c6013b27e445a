//! Accepts a macro's output: validates it against its input, and puts it in canonical form.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::conform::{Checker, Fault, list};
use super::offered::Offered;
use super::{MacroDiagnostic, Origin, cosmo0};
use crate::util::text::without_bom;
use crate::wire::{Code, Diagnostic, HostFact, Note, Severity, json};

pub struct Accepted {
    /// Sorted keys, no white space, and every list of the top level present.
    pub canonical: String,
    pub diagnostics: Vec<Diagnostic>,
    pub bindings: Vec<String>,
}

const LISTS: &[&str] = &[
    "generatedDeclarations",
    "consumedAttributes",
    "diagnostics",
    "generatedSourceSummary",
    "nativeSupportBindings",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputForm {
    Record,
    /// An entry that takes its input as plain text need not have been given a record.
    Any,
}

pub fn accept(
    entry: &str,
    output: &str,
    input: &str,
    form: InputForm,
    host_facts: &[HostFact],
) -> Result<Accepted, Diagnostic> {
    let invalid = |why: String| {
        Code::InvalidOutput
            .error(format!("`{entry}` returned an invalid MacroFunctionOutput: {why}"))
    };
    let is_record = form == InputForm::Record || without_bom(input).trim_start().starts_with('{');
    let input = if input.is_empty() || !is_record { "{}" } else { input };
    let mut offered = read_input(input).map_err(|why| {
        Code::InvalidRequest.error(format!("serializedInput is not a MacroFunctionInput: {why}"))
    })?;
    if !host_facts.is_empty() {
        let answers = Vec::from_iter(host_facts.iter().map(|fact| &fact.answer));
        offered.add(&serde_json::json!(answers)).map_err(|why| invalid(why.to_string()))?;
    }
    let checked = json::with_tree(output, |output| check(input, &offered, output));
    checked.map_err(invalid)?.map_err(|fault| invalid(fault.to_string()))
}

fn read_input(input: &str) -> Result<Offered, String> {
    json::with_stack_for(input, || {
        let mut reader = json::deep_reader(input);
        let offered = Offered::read(&mut reader).and_then(|it| reader.end().map(|()| it));
        offered.map_err(|error| error.to_string())
    })?
}

/// The text of each field of an object. Anything else has none.
fn fields_of(text: &str) -> HashMap<String, &RawValue> {
    serde_json::from_str(without_bom(text)).unwrap_or_default()
}

/// Two small fields of an object, as trees.
fn pick(object: Option<&&RawValue>, names: [&str; 2]) -> [Value; 2] {
    let fields = fields_of(object.map_or("", |object| object.get()));
    names.map(|name| fields.get(name).and_then(|it| it.get().parse().ok()).unwrap_or_default())
}

fn check(input: &str, offered: &Offered, mut output: Value) -> Result<Accepted, Fault> {
    if let Some(fields) = output.as_object_mut() {
        fields.retain(|name, value| {
            !value.is_null() || !(name == "generatedExpr" || LISTS.contains(&name.as_str()))
        });
        for name in LISTS {
            fields.entry(*name).or_insert_with(|| Value::Array(Vec::new()));
        }
    }
    let declarations = output.get_mut("generatedDeclarations").and_then(Value::as_array_mut);
    declarations.into_iter().flatten().for_each(cosmo0::spell_out_functions);
    let lints = Checker::new(offered).check(&output)?;
    let lints = lints.iter().map(|lint| Code::DoubtfulOutput.warning(lint.to_string()));
    let input = fields_of(input);
    if input.get("selectedTrait").is_some_and(|selected| selected.get() != "null") {
        check_derive(&input, &output)?;
    }
    output.sort_all_objects();
    let diagnostics =
        list(&output["diagnostics"]).iter().filter_map(|it| MacroDiagnostic::deserialize(it).ok());
    let bindings = list(&output["nativeSupportBindings"]).iter().filter_map(Value::as_str);
    Ok(Accepted {
        diagnostics: diagnostics.map(diagnostic).chain(lints).collect(),
        bindings: bindings.map(str::to_owned).collect(),
        canonical: output.to_string(),
    })
}

/// A derive may only implement its own trait for its own target.
fn check_derive(input: &HashMap<String, &RawValue>, output: &Value) -> Result<(), Fault> {
    if output.get("generatedExpr").is_some() {
        return Err(Fault::new("a derive may only produce `impl`").in_field("generatedExpr"));
    }
    let [module, name] = pick(input.get("target"), ["modulePath", "name"]);
    let target = [[segments(&module), segments(&name)].concat()];
    let selected = pick(input.get("selectedTrait"), ["path", "identity"]);
    let traits = selected.each_ref().map(segments);
    for (at, declaration) in list(&output["generatedDeclarations"]).iter().enumerate() {
        let place = |fault: Fault| Err(fault.in_item(at).in_field("generatedDeclarations"));
        if declaration["kind"] != "impl" {
            return place(Fault::new("a derive may only produce `impl`"));
        }
        for (field, own) in [("trait", &traits[..]), ("target", &target)] {
            let named = segments(&declaration[field]);
            if named.is_empty() || !own.iter().any(|path| path.ends_with(&named)) {
                let why = format!(
                    "this derive's {field} is `{}`, not `{}`",
                    own[0].join("."),
                    named.join(".")
                );
                return place(Fault::new(why).in_field(field));
            }
        }
    }
    Ok(())
}

/// The path that a path, a type or a type's text names, without any type arguments.
fn segments(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => {
            let name = text.split('[').next().unwrap_or_default();
            name.split(['.', ':']).filter(|part| !part.is_empty()).collect()
        }
        Value::Array(parts) => parts.iter().filter_map(Value::as_str).collect(),
        Value::Object(fields) => {
            fields.get("path").or(fields.get("base")).map(segments).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

fn diagnostic(given: MacroDiagnostic) -> Diagnostic {
    let span = |origin: Origin| origin.span.map(cosmo0::span);
    let code = given
        .code
        .as_deref()
        .filter(|code| !code.is_empty())
        .unwrap_or(Code::ProviderDiagnostic.name());
    Diagnostic {
        span: span(given.origin),
        notes: given
            .notes
            .into_iter()
            .map(|note| Note { message: note.message, span: span(note.origin) })
            .collect(),
        ..Diagnostic::new(given.severity.unwrap_or(Severity::Error), code, given.message)
    }
}
