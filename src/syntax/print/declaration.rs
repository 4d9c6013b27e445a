//! Prints declarations and their members.

use serde_json::Value;

use super::expression::{arguments, string, variable};
use super::{after, braces, each, listed, name, node, path, separated, word};
use crate::syntax::words::is_attribute_name;

/// `None` for any other node.
pub fn print(it: &Value) -> Option<String> {
    let head = |keyword: &str| format!("{keyword} {}{}", name(&it["name"]), type_parameters(it));
    let methods = || braces(separated(each(&it["methods"]).map(member_function).collect()));
    let text = match word(&it["kind"]) {
        "function" => function(it),
        "value" => variable(it, &it["init"]),
        "alias" => head("type") + &after(" = ", &it["type"]),
        "class" => format!("{} {}", head("class"), members(it)),
        "trait" => format!("{} {}", head("trait"), methods()),
        "impl" => format!(
            "impl{} {} for {} {}",
            type_parameters(it),
            node(&it["trait"]),
            node(&it["target"]),
            methods()
        ),
        "import" if it["item"].is_null() => format!("import {}", path(&it["path"], "::")),
        "import" => format!("import {} from {}", path(&it["item"], "::"), path(&it["path"], "::")),
        "cppImport" => {
            format!(
                "import {} as {} from {}",
                path(&it["namespace"], "::"),
                name(&it["alias"]),
                string(&it["header"])
            )
        }
        "include" => format!("@include{};", arguments(&it["args"])),
        _ => return None,
    };
    Some(modifiers(it, "\n") + &text)
}

pub fn attribute(it: &Value) -> String {
    let part = |part: &Value| {
        if is_attribute_name(word(part)) { word(part).to_owned() } else { name(part) }
    };
    let name = Vec::from_iter(each(&it["path"]).map(part)).join(".");
    if each(&it["args"]).next().is_none() {
        format!("@{name}")
    } else {
        format!("@{name}{}", arguments(&it["args"]))
    }
}

/// `gap` follows each attribute.
fn modifiers(it: &Value, gap: &str) -> String {
    let mut text = String::new();
    for line in word(&it["doc"]).trim_end().lines() {
        text += format!("/// {line}").trim_end();
        text.push('\n');
    }
    for each_one in each(&it["attributes"]) {
        text += &(attribute(each_one) + gap);
    }
    text + match word(&it["visibility"]) {
        "public" | "pub" => "pub ",
        "private" => "private ",
        _ => "",
    }
}

fn type_parameters(it: &Value) -> String {
    let parameter = |it: &Value| match it {
        Value::Object(_) => {
            name(&it["name"]) + &after(": ", &it["type"]) + &after(" <: ", &it["bound"])
        }
        _ => name(it),
    };
    let all = Vec::from_iter(each(&it["typeParameters"]).map(parameter));
    if all.is_empty() { String::new() } else { listed("[", all, "]") }
}

fn function(it: &Value) -> String {
    let params = listed("(", each(&it["params"]).map(parameter), ")");
    let head = format!("def {}{}{params}", name(&it["name"]), type_parameters(it));
    head + &after(": ", &it["returnType"]) + &after(" = ", &it["body"])
}

fn member_function(it: &Value) -> String {
    modifiers(it, "\n") + &function(it)
}

fn parameter(it: &Value) -> String {
    if it["name"] == "self" && it["default"].is_null() {
        let type_ = after("", &it["type"]);
        if let Some(sugar @ ("" | "&" | "&mut ")) = type_.strip_suffix("Self") {
            return format!("{sugar}self");
        }
    }
    name(&it["name"]) + &after(": ", &it["type"]) + &after(" = ", &it["default"])
}

fn members(class: &Value) -> String {
    let aliases = each(&class["aliases"]).map(node);
    let fields =
        each(&class["fields"]).map(|it| modifiers(it, "\n") + &variable(it, &it["default"]));
    let variants = each(&class["variants"]).map(variant);
    let functions = each(&class["functions"]).map(member_function);
    braces(separated(aliases.chain(fields).chain(variants).chain(functions).collect()))
}

fn variant(it: &Value) -> String {
    let field = |it: &Value| {
        let label =
            if word(&it["name"]).is_empty() { String::new() } else { name(&it["name"]) + ": " };
        modifiers(it, " ") + &label + &node(&it["type"]) + &after(" = ", &it["default"])
    };
    let fields = Vec::from_iter(each(&it["fields"]).map(field));
    let fields = if fields.is_empty() { String::new() } else { listed("(", fields, ")") };
    format!("{}case {}{fields}", modifiers(it, "\n"), name(&it["name"]))
}
