//! A macro's input and output as Cosmo text.

use serde_json::{Value, json};

use crate::syntax::{self, Dialect, Nonterminal, SyntaxError, print};
use crate::util::text::Source;
use crate::wire::macros::conform::list;
use crate::wire::{Code, Diagnostic, Span, json};

/// Whether `text` is a macro's output in canonical form.
pub fn is_macro_output(text: &str) -> bool {
    text.starts_with("{\"consumedAttributes\":[") && text.contains("\"nativeSupportBindings\":[")
}

pub fn of_output(text: &str) -> Option<String> {
    is_macro_output(text).then_some(())?;
    let show = |output: Value| {
        let each = |field: &str| list(&output[field]).iter();
        let summary = each("generatedSourceSummary").map(print::node);
        let consumed =
            each("consumedAttributes").map(|it| format!("consumes {}", print::attribute(it)));
        let bindings =
            each("nativeSupportBindings").map(|name| format!("links {}", print::node(name)));
        let comments =
            String::from_iter(summary.chain(consumed).chain(bindings).map(|it| comment(&it)));
        let code = print::lines(each("generatedDeclarations").chain(output.get("generatedExpr")));
        (comments + &code).trim_end().to_owned()
    };
    json::with_tree(text, show).ok()
}

/// Whole lines.
pub fn comment(text: &str) -> String {
    text.lines().map(|line| format!("// {line}").trim_end().to_owned() + "\n").collect()
}

/// The `MacroFunctionInput` of a call, or of a declaration with its attributes, as JSON.
pub fn input(source: &Source, provider: &str) -> Result<String, Diagnostic> {
    let record = |items: Value| input_of(list(&items), provider).map(|input| input.to_string());
    let parsed =
        syntax::parse(&source.text, Nonterminal::Items, Dialect::Placed(&source.name), record);
    let start = |message: &str| SyntaxError { offset: 0, message: message.to_owned() };
    parsed.and_then(|input| input.map_err(start)).map_err(|SyntaxError { offset, message }| {
        Code::InvalidRequest.error(message).at(Some(Span::of_offset(
            &source.name,
            &source.text,
            offset,
        )))
    })
}

/// Traits may come first, to give a derive its requirements.
fn input_of(items: &[Value], provider: &str) -> Result<Value, &'static str> {
    const WANTED: &str = "expected one call, such as `name(1)`, `name { 1 }` or `name\"text\"`, or one class, function or value";
    let (item, traits) = items.split_last().ok_or(WANTED)?;
    if traits.iter().any(|it| it["kind"] != "trait") {
        return Err(WANTED);
    }
    let mut input = json!({"providerIdentity": provider, "span": item["span"]});
    match item["kind"].as_str().unwrap_or_default() {
        "call" => input["payload"] = arguments(item, provider),
        "blockCall" => {
            input["payload"] = with_receiver(item["block"].clone(), &item["callee"], provider)
        }
        "template" => input["payload"] = item.clone(),
        "class" | "function" | "value" => input["target"] = target(item),
        _ => return Err(WANTED),
    }
    if let Some(selected) = selected_trait(item, traits, provider) {
        input["selectedTrait"] = selected;
    }
    Ok(input)
}

fn arguments(call: &Value, provider: &str) -> Value {
    let (named, positional): (Vec<_>, Vec<_>) =
        list(&call["args"]).iter().partition(|it| it.get("name").is_some());
    let positional = Vec::from_iter(positional.iter().map(|it| &it["value"]));
    let payload =
        json!({"kind": "args", "positional": positional, "named": named, "span": call["span"]});
    with_receiver(payload, &call["callee"], provider)
}

/// What comes before the macro's name is a receiver, unless it is the rest of the provider's name.
fn with_receiver(mut payload: Value, callee: &Value, provider: &str) -> Value {
    if callee["kind"] == "select" && !names(callee, provider) {
        payload["receiver"] = callee["receiver"].clone();
    }
    payload
}

fn names(expression: &Value, provider: &str) -> bool {
    format!(".{provider}").ends_with(&format!(".{}", path_of(expression).join(".")))
}

fn path_of(expression: &Value) -> Vec<String> {
    print::node(expression).replace("::", ".").split('.').map(str::to_owned).collect()
}

fn target(declaration: &Value) -> Value {
    const SHARED: &[&str] = &["name", "doc", "attributes", "visibility", "typeParameters", "span"];
    let with = |mut record: Value, fields: &[&str]| {
        for field in fields.iter().filter(|it| declaration.get(it).is_some()) {
            record[field] = declaration[field].clone();
        }
        record
    };
    let own = match declaration["kind"].as_str() {
        Some("class") => with(json!({"kind": "class"}), &["fields", "variants", "functions"]),
        Some("function") => {
            let function = with(with(json!({}), SHARED), &["params", "returnType", "body"]);
            json!({"kind": "function", "functions": [function]})
        }
        _ => {
            let field =
                with(json!({"default": declaration["init"]}), &["name", "type", "mutable", "span"]);
            json!({"kind": "field", "fields": [field]})
        }
    };
    with(own, SHARED)
}

/// The trait in `@derive(...)` that the provider is named after, or else the first.
fn selected_trait(declaration: &Value, traits: &[Value], provider: &str) -> Option<Value> {
    let derives =
        list(&declaration["attributes"]).iter().filter(|it| it["path"] == json!(["derive"]));
    let named = Vec::from_iter(derives.flat_map(|it| list(&it["args"])).map(|it| &it["value"]));
    let chosen = named.iter().find(|it| names(it, provider)).or(named.first())?;
    let path = path_of(chosen);
    let declared = traits.iter().find(|it| it["name"].as_str() == path.last().map(String::as_str));
    let mut requirements = declared.map_or(Vec::new(), |it| list(&it["methods"]).to_vec());
    for method in requirements.iter_mut().filter_map(Value::as_object_mut) {
        method.remove("kind");
    }
    Some(
        json!({"identity": path.join("."), "path": path, "requirements": requirements, "span": chosen["span"]}),
    )
}
