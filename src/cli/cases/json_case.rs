//! A case as JSON: any request, and the parts of its result that do not vary.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::{CaseFile, has_lasting_words, recorded};
use crate::Evaluator;
use crate::cli::macro_text;
use crate::cli::macro_use::MacroUse;
use crate::evaluator::parse_request;
use crate::wire::{Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, Fallible, json};

/// A request and what is expected of it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// What the case shows.
    #[schemars(with = "Option<String>")]
    description: Option<Box<RawValue>>,
    #[schemars(with = "CosmoEvalRequest")]
    request: Box<RawValue>,
    /// The request's `serializedInput`, as JSON rather than as a string that holds JSON.
    /// A string is handed over as its text.
    #[schemars(with = "Option<crate::wire::macros::MacroFunctionInput>")]
    input: Option<Box<RawValue>>,
    /// `status`, and any `output`, `outputs`, `diagnostics`, `facts`, `hostQueries` and `bindings`.
    expected: Option<Map<String, Value>>,
}

pub struct JsonCaseFile {
    path: PathBuf,
    root: PathBuf,
    case: Case,
}

impl JsonCaseFile {
    pub fn parse(path: &Path, root: &Path, text: &str) -> Fallible<Self> {
        let case = json::parse(text).map_err(|why| invalid(path, why))?;
        Ok(Self { path: path.to_owned(), root: root.to_owned(), case })
    }
}

impl CaseFile for JsonCaseFile {
    fn request(&self, _: &Evaluator) -> Fallible<(CosmoEvalRequest, Option<MacroUse>)> {
        let mut request = parse_request(self.case.request.get().as_bytes())
            .map_err(|error| invalid(&self.path, format!("request: {}", error.message)))?;
        if let Some(input) = self.case.input.as_deref().map(RawValue::get) {
            request.serialized_input =
                serde_json::from_str(input).unwrap_or_else(|_| Some(input.to_owned()));
        }
        Ok((request, None))
    }

    fn difference(&self, result: &CosmoEvalResult) -> Option<[String; 2]> {
        let found = observed(result, &self.root);
        let expected = self.case.expected.as_ref();
        let text = |record: &Map<String, Value>| format!("{:#}\n", Value::Object(record.clone()));
        if expected
            .is_some_and(|expected| agrees(without_wording(expected), without_wording(&found)))
        {
            return None;
        }
        Some([expected.map(text).unwrap_or_default(), text(&found)])
    }

    fn updated(&self, found: &str) -> String {
        let Case { description, request, input, .. } = &self.case;
        let mut text = String::from("{\n");
        for (name, kept) in [
            ("description", description.as_ref()),
            ("request", Some(request)),
            ("input", input.as_ref()),
        ] {
            if let Some(kept) = kept {
                text += &format!("  \"{name}\": {},\n", kept.get().replace("\r\n", "\n"));
            }
        }
        text + &format!("  \"expected\": {}\n}}\n", found.trim_end().replace('\n', "\n  "))
    }
}

fn invalid(path: &Path, why: String) -> Diagnostic {
    Code::InvalidRequest.error(format!("{}: {why}", path.display()))
}

/// The parts of a result that a case records. None depends on the cache or on where the package is.
fn observed(result: &CosmoEvalResult, root: &Path) -> Map<String, Value> {
    let output = |text: &String| match serde_json::from_str::<Map<String, Value>>(text) {
        Ok(mut record) if macro_text::is_macro_output(text) => {
            record.retain(|name, value| name != "diagnostics" && *value != json!([]));
            Value::Object(record)
        }
        _ => json!(text),
    };
    let diagnostics = recorded(result);
    let diagnostics =
        json!(Vec::from_iter(diagnostics.map(|it| Diagnostic { rendered: None, ..it.clone() })))
            .to_string();
    let prefix = json!(format!("{}/", root.display())).to_string();
    let diagnostics: Value =
        serde_json::from_str(&diagnostics.replace(prefix.trim_matches('"'), ""))
            .unwrap_or_default();
    let mut facts = json!(result.requested_cpp_facts);
    relate_places(&mut facts, &format!("{}/", root.display()));
    let outputs = match &result.outputs[..] {
        [only] => ("output", output(&only.serialized_output)),
        all => ("outputs", all.iter().map(|it| output(&it.serialized_output)).collect()),
    };
    let all = [
        ("status", json!(result.status)),
        outputs,
        ("diagnostics", diagnostics),
        ("facts", facts),
        ("hostQueries", json!(result.host_queries)),
        ("bindings", json!(result.support_binding_metadata)),
    ];
    all.into_iter()
        .filter(|(_, value)| *value != json!([]) && *value != json!({}))
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

fn agrees(expected: Value, mut found: Value) -> bool {
    keep_known_fields(&mut found["facts"], &expected["facts"]);
    expected == found
}

/// A later release may add fields to a fact, and a case that was stored before then still holds.
fn keep_known_fields(found: &mut Value, expected: &Value) {
    match (found, expected) {
        (Value::Object(fields), Value::Object(known)) => {
            fields.retain(|name, _| known.contains_key(name));
            fields.iter_mut().for_each(|(name, field)| keep_known_fields(field, &known[name]));
        }
        (Value::Array(items), Value::Array(known)) => {
            items.iter_mut().zip(known).for_each(|(item, known)| keep_known_fields(item, known));
        }
        _ => {}
    }
}

/// What is compared of a recorded result.
fn without_wording(record: &Map<String, Value>) -> Value {
    let mut record = Value::Object(record.clone());
    for diagnostic in records_in(&mut record["diagnostics"]) {
        if !diagnostic.get("code").and_then(Value::as_str).is_some_and(has_lasting_words) {
            diagnostic.retain(|field, _| field != "message" && field != "notes");
        }
    }
    for fact in records_in(&mut record["facts"]) {
        if let Some(error) = fact.get_mut("error") {
            error.take();
        }
    }
    record
}

fn records_in(list: &mut Value) -> impl Iterator<Item = &mut Map<String, Value>> {
    list.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut)
}

/// Makes each declaration's file and header start at the package, so that a case holds in any checkout.
fn relate_places(facts: &mut Value, root: &str) {
    match facts {
        Value::Array(list) => list.iter_mut().for_each(|item| relate_places(item, root)),
        Value::Object(record) => {
            for (name, value) in record {
                match value {
                    Value::String(path) if name == "file" || name == "header" => {
                        *path = path.replacen(root, "", 1)
                    }
                    _ => relate_places(value, root),
                }
            }
        }
        _ => {}
    }
}
