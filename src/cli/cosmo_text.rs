//! Shows a macro's output as text that reads like Cosmo. It is for people, and no parser's input.

use serde_json::Value;

use crate::wire::json;

/// Whether `text` is a macro's output in canonical form.
pub fn is_macro_output(text: &str) -> bool {
    text.starts_with("{\"consumedAttributes\":[") && text.contains("\"nativeSupportBindings\":[")
}

pub fn of_output(text: &str) -> Option<String> {
    is_macro_output(text).then_some(())?;
    let show = |output: Value| {
        let notes =
            each(&output["generatedSourceSummary"]).map(|line| format!("// {}", word(line)));
        let consumed =
            each(&output["consumedAttributes"]).map(|it| format!("// consumes {}", attribute(it)));
        let bindings =
            each(&output["nativeSupportBindings"]).map(|name| format!("// links {}", word(name)));
        let code =
            each(&output["generatedDeclarations"]).chain(output.get("generatedExpr")).map(node);
        notes.chain(consumed).chain(bindings).chain(code).collect::<Vec<_>>().join("\n")
    };
    json::with_tree(text, show).ok()
}

/// Any expression, pattern, type or declaration. A path and a type's text stand for themselves.
fn node(it: &Value) -> String {
    let part = |name: &str| node(&it[name]);
    let optional = |before: &str, name: &str| {
        if it[name].is_null() { String::new() } else { format!("{before}{}", part(name)) }
    };
    let receiver =
        || if it["receiver"].is_null() { String::new() } else { operand(&it["receiver"]) + "." };
    let Some(kind) = it["kind"].as_str() else {
        return it
            .as_array()
            .map_or_else(|| word(it).to_owned(), |path| joined(path.iter().map(node), "."));
    };
    match kind {
        "int" | "float" => part("value"),
        "string" | "bool" => it["value"].to_string(),
        "ascii" => format!("a{}", it["value"]),
        "rune" => format!("c{}", it["value"]),
        "unit" => "()".to_owned(),
        "wildcard" => "_".to_owned(),
        "break" | "continue" => kind.to_owned(),
        "name" | "named" => part("path"),
        "binding" => part("name"),
        "typeConstructor" => part("type"),
        "select" => receiver() + &part("field"),
        "variantConstructor" => format!("{}.{}", part("owner"), part("variant")),
        "call" => format!("{}({})", operand(&it["callee"]), list(&it["args"], argument)),
        "variant" => format!("{}({})", part("constructor"), list(&it["args"], node)),
        "applied" => format!("{}[{}]", part("base"), list(&it["args"], node)),
        "ref" => format!("&{}{}", if it["mutable"] == true { "mut " } else { "" }, part("target")),
        "blockCall" => format!("{} {}", operand(&it["callee"]), part("block")),
        "unary" => part("op") + &operand(&it["operand"]),
        "binary" => format!("{} {} {}", operand(&it["left"]), part("op"), operand(&it["right"])),
        "assign" => format!("{} {} {}", part("target"), part("op"), part("value")),
        "local" | "value" => {
            let keyword = if it["mutable"] == true { "var" } else { "val" };
            format!(
                "{keyword} {}{}{}",
                part("name"),
                optional(": ", "type"),
                optional(" = ", "init")
            )
        }
        "if" => {
            format!("if ({}) {}{}", part("condition"), part("then"), optional(" else ", "else"))
        }
        "loop" if it["condition"].is_null() => format!("loop {}", part("body")),
        "loop" => format!("while ({}) {}", part("condition"), part("body")),
        "match" => {
            let arm =
                |arm: &Value| format!("case {} => {}", node(&arm["pattern"]), node(&arm["body"]));
            format!("{} match {}", operand(&it["subject"]), braces(each(&it["arms"]).map(arm)))
        }
        "return" => format!("return{}", optional(" ", "value")),
        "block" => receiver() + &braces(each(&it["statements"]).map(node)),
        "args" => format!(
            "{}({})",
            receiver(),
            joined(each(&it["positional"]).map(node).chain(each(&it["named"]).map(argument)), ", ")
        ),
        "template" => {
            let hole = |part: &Value| {
                part.get("hole")
                    .filter(|hole| !hole.is_null())
                    .map(|hole| format!("${{{}}}", node(hole)))
            };
            let parts = each(&it["parts"]).map(|part| {
                word(&part["text"]).escape_debug().to_string() + &hole(part).unwrap_or_default()
            });
            format!("{}\"{}\"", part("tag"), joined(parts, ""))
        }
        "function" => function(it),
        "impl" => format!(
            "impl {} for {} {}",
            part("trait"),
            part("target"),
            braces(each(&it["methods"]).map(function))
        ),
        "alias" => format!("type {}{}", part("name"), optional(" = ", "type")),
        "class" => {
            let fields = each(&it["fields"]).map(|field| format!("val {}", parameter(field)));
            let variants = each(&it["variants"]).map(|it| {
                format!("case {}({})", word(&it["name"]), list(&it["fields"], parameter))
            });
            format!(
                "class {} {}",
                part("name"),
                braces(fields.chain(variants).chain(each(&it["functions"]).map(function)))
            )
        }
        _ => format!("<{kind}>"),
    }
}

fn operand(it: &Value) -> String {
    let is_loose =
        matches!(word(&it["kind"]), "binary" | "unary" | "assign" | "if" | "match" | "return");
    if is_loose { format!("({})", node(it)) } else { node(it) }
}

fn function(it: &Value) -> String {
    let tail =
        [(": ", "returnType"), (" = ", "body")].into_iter().filter(|(_, name)| !it[name].is_null());
    let tail = joined(tail.map(|(before, name)| format!("{before}{}", node(&it[name]))), "");
    format!("def {}({}){tail}", word(&it["name"]), list(&it["params"], parameter))
}

fn parameter(it: &Value) -> String {
    let name = word(&it["name"]);
    let of_type = node(&it["type"]);
    let default = if it["default"].is_null() {
        String::new()
    } else {
        format!(" = {}", node(&it["default"]))
    };
    match (name, of_type.as_str()) {
        ("self", "&Self") => "&self".to_owned(),
        ("", _) | (_, "") => format!("{name}{of_type}{default}"),
        _ => format!("{name}: {of_type}{default}"),
    }
}

fn argument(it: &Value) -> String {
    it["name"].as_str().map(|name| format!("{name} = ")).unwrap_or_default() + &node(&it["value"])
}

fn attribute(it: &Value) -> String {
    format!("@{}({})", node(&it["path"]), list(&it["args"], argument))
}

fn braces(lines: impl Iterator<Item = String>) -> String {
    let body = joined(lines.map(|line| format!("\n{line}").replace('\n', "\n  ")), "");
    if body.is_empty() { "{}".to_owned() } else { format!("{{{body}\n}}") }
}

fn list(items: &Value, show: fn(&Value) -> String) -> String {
    joined(each(items).map(show), ", ")
}

fn joined(texts: impl Iterator<Item = String>, separator: &str) -> String {
    texts.collect::<Vec<_>>().join(separator)
}

fn each(items: &Value) -> impl Iterator<Item = &Value> {
    items.as_array().into_iter().flatten()
}

fn word(text: &Value) -> &str {
    text.as_str().unwrap_or_default()
}
