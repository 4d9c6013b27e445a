//! Rewrites a valid macro output in the forms that cosmo0's tree has, so that its binding only has to
//! copy each node. What that tree cannot hold is refused here. Its type checker judges the rest.

use serde_json::{Value, json};

use super::conform::list;
use super::cosmo0::{place_of, refusal, type_tree};
use super::places::Members;
use crate::syntax::print;
use crate::wire::{Code, Diagnostic, json};

type Lowered = Result<(), Diagnostic>;

/// The fields of an expression or an argument that hold expressions, alone or in a list.
const PARTS: &[&str] = &[
    "receiver",
    "callee",
    "args",
    "block",
    "operand",
    "left",
    "right",
    "target",
    "value",
    "init",
    "condition",
    "then",
    "else",
    "body",
    "iterable",
    "subject",
    "parts",
    "hole",
];

pub fn to_text(input: &str, output: &str) -> Result<String, Diagnostic> {
    with_trees(input, output, |input, mut output| {
        lower(input, &mut output).map(|()| output.to_string())
    })
}

/// Hands a macro's input and output to `work`. An input that is no record counts as an empty one.
pub fn with_trees<T: Send>(
    input: &str,
    output: &str,
    work: impl Fn(&Value, Value) -> Result<T, Diagnostic> + Sync,
) -> Result<T, Diagnostic> {
    let with_input = |input: Value| json::with_tree(output, |output| work(&input, output));
    let outcome = json::with_tree(input, with_input).unwrap_or_else(|_| with_input(json!({})));
    outcome.map_err(|why| Code::InvalidOutput.error(why))?
}

pub fn lower(input: &Value, output: &mut Value) -> Lowered {
    let site = &input["span"];
    let members = Members::of(&input["target"]);
    let is_derive = !input["selectedTrait"].is_null();
    if let Some(generated) = output.get_mut("generatedExpr") {
        members.place(generated);
        expression(generated, site)?;
    }
    for declaration in each(&mut output["generatedDeclarations"]) {
        if !is_derive {
            let remedy = "only a derive may declare, and only an `impl`";
            return Err(refusal("a declaration from an expression macro", remedy, site));
        }
        members.place(declaration);
        implementation(declaration, input)?;
    }
    Ok(())
}

/// Validation has seen to it that it names the derive's own trait and class.
fn implementation(declaration: &mut Value, input: &Value) -> Lowered {
    let site = &input["span"];
    without_type_parameters(declaration, site)?;
    declaration["trait"] =
        list(&input["selectedTrait"]["path"]).last().cloned().into_iter().collect();
    declaration["target"] = json!([input["target"]["name"]]);
    for method in each(&mut declaration["methods"]) {
        let place = &place_of(method, site).clone();
        without_type_parameters(method, place)?;
        if method["body"].is_null() {
            let form = format!("the method `{}` without a body", print::node(&method["name"]));
            return Err(refusal(form, "give it one", place));
        }
        for parameter in each(&mut method["params"]) {
            type_(&mut parameter["type"], place)?;
            expression(&mut parameter["default"], place)?;
        }
        type_(&mut method["returnType"], place)?;
        expression(&mut method["body"], place)?;
    }
    Ok(())
}

fn without_type_parameters(declaration: &Value, place: &Value) -> Lowered {
    if list(&declaration["typeParameters"]).is_empty() {
        return Ok(());
    }
    Err(refusal("type parameters", "generate code for each type that is needed", place))
}

fn expression(node: &mut Value, around: &Value) -> Lowered {
    let place = place_of(node, around);
    match node["kind"].as_str() {
        Some("local" | "localAlias" | "statement") => {
            Err(refusal("a statement where an expression goes", "put it in a block", place))
        }
        Some("args") => {
            Err(refusal("a list of arguments as an expression", "use one of them", place))
        }
        _ => statement(node, around),
    }
}

fn statement(node: &mut Value, around: &Value) -> Lowered {
    if !node.is_object() {
        return Ok(());
    }
    let place = &place_of(node, around).clone();
    match node["kind"].as_str().unwrap_or_default() {
        "name" if list(&node["path"]).len() != 1 => *node = selections(&node["path"], place)?,
        "typeConstructor" | "local" => type_(&mut node["type"], place)?,
        "variantConstructor" => type_(&mut node["owner"], place)?,
        "return" if node["value"].is_null() => node["value"] = json!({"kind": "unit"}),
        "template" => {
            if let Some(tag) = node["tag"].as_str() {
                node["tag"] = tag.split('.').collect();
            }
        }
        "blockCall" if node["block"]["kind"] != "block" => {
            node["block"] = json!({"kind": "block", "statements": [node["block"].take()]});
        }
        "block" => each(&mut node["statements"]).try_for_each(|item| statement(item, place))?,
        "match" => {
            for arm in each(&mut node["arms"]) {
                let place = &place_of(arm, place).clone();
                pattern(&mut arm["pattern"], place)?;
                expression(&mut arm["body"], place)?;
            }
        }
        _ => {}
    }
    for name in PARTS {
        match node.get_mut(name) {
            Some(Value::Array(parts)) => {
                parts.iter_mut().try_for_each(|it| expression(it, place))?
            }
            Some(part) => expression(part, place)?,
            None => {}
        }
    }
    Ok(())
}

/// cosmo0 resolves only names of one part.
fn selections(path: &Value, place: &Value) -> Result<Value, Diagnostic> {
    let Some((first, rest)) = list(path).split_first() else {
        return Err(refusal("an empty path", "give it a name", place));
    };
    let mut node = json!({"kind": "name", "path": [first]});
    for field in rest {
        node = json!({"kind": "select", "receiver": node, "field": field});
    }
    if place.is_object() {
        node["span"] = place.clone();
    }
    Ok(node)
}

fn pattern(node: &mut Value, around: &Value) -> Lowered {
    let place = &place_of(node, around).clone();
    if node["kind"] == "unit" {
        return Err(refusal("`()` as a pattern", "write `_`", place));
    }
    if node["kind"] != "variant" {
        return Ok(());
    }
    if node["constructor"].is_array() {
        node["constructor"] = selections(&node["constructor"], place)?;
    }
    expression(&mut node["constructor"], place)?;
    each(&mut node["args"]).try_for_each(|argument| pattern(argument, place))
}

fn type_(node: &mut Value, place: &Value) -> Lowered {
    if node.is_null() {
        return Ok(());
    }
    let unreadable =
        || refusal(format!("the type `{}`", print::node(node)), "give it an alias", place);
    *node = type_tree(node).ok_or_else(unreadable)?;
    if node["kind"] == "ref" {
        return type_(&mut node["target"], place);
    }
    if node["kind"] != "applied" {
        return Ok(());
    }
    type_(&mut node["base"], place)?;
    each(&mut node["args"]).try_for_each(|argument| type_(argument, place))?;
    match (list(&node["base"]["path"]), list(&node["args"])) {
        ([], _) => return Err(refusal("two lists of type arguments", "write one", place)),
        ([name], [target]) if name == "Ref" || name == "RefMut" => {
            *node = json!({"kind": "ref", "mutable": name == "RefMut", "target": target});
        }
        _ => {}
    }
    Ok(())
}

fn each(items: &mut Value) -> impl Iterator<Item = &mut Value> {
    items.as_array_mut().into_iter().flatten()
}
