//! The input that cosmo0 gives a macro. It has no doc comments, types as text, and members sorted
//! by name, but for fields.

use serde_json::{Value, json};

use super::types::{display, path_of};
use crate::wire::Diagnostic;
use crate::wire::macros::conform::list;
use crate::wire::macros::cosmo0::{place_of, refusal};

pub fn adapt(input: &mut Value, package: &str) -> Result<(), Diagnostic> {
    let site = input["span"].clone();
    let module = format!("{}.cos", module_name(package));
    input["invocationIdentity"] = format!("{module}:0").into();
    input["sourcePackageIdentity"] = module.into();
    if input["payload"].is_object() {
        input["target"] =
            json!({"kind": "expression", "name": input["providerIdentity"], "span": site});
        return Ok(());
    }
    if input["target"]["kind"] != "class" || input["selectedTrait"].is_null() {
        return Err(refusal("this use of a macro", "write `@derive(...)` before a class", &site));
    }
    let name = input["target"]["name"].as_str().unwrap_or_default();
    input["target"] = ClassReader { name, attributes: 0 }.class(&input["target"])?;
    input["span"] = input["target"]["attributes"][0]["span"].clone();
    input["selectedTrait"] = selected_trait(&input["selectedTrait"]);
    Ok(())
}

/// `@acme/shapes` is `acme_shapes`.
fn module_name(package: &str) -> String {
    let words = package.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
    if name.is_empty() { "package".to_owned() } else { name }
}

struct ClassReader<'a> {
    name: &'a str,
    /// How many attributes have been numbered.
    attributes: usize,
}

impl ClassReader<'_> {
    fn class(&mut self, class: &Value) -> Result<Value, Diagnostic> {
        if !list(&class["typeParameters"]).is_empty() {
            return Err(refusal("a generic class", "declare one for each type", &class["span"]));
        }
        let mut record = self.member(class)?;
        record["kind"] = "class".into();
        record["fields"] =
            list(&class["fields"]).iter().map(|it| self.field(it)).collect::<Result<_, _>>()?;
        record["variants"] =
            by_name(&class["variants"]).map(|it| self.variant(it)).collect::<Result<_, _>>()?;
        record["functions"] =
            by_name(&class["functions"]).map(|it| self.method(it)).collect::<Result<_, _>>()?;
        Ok(record)
    }

    fn field(&mut self, field: &Value) -> Result<Value, Diagnostic> {
        if field["type"].is_null() {
            return Err(refusal("a field without a type", "write its type", &field["span"]));
        }
        let mut record = self.member(field)?;
        record["type"] = display(&field["type"], &["Self"], self.name).into();
        if let Some(default) = field.get("default") {
            record["default"] = default.clone();
        }
        Ok(record)
    }

    fn variant(&mut self, variant: &Value) -> Result<Value, Diagnostic> {
        let mut fields = Vec::new();
        for field in list(&variant["fields"]) {
            if !field["attributes"].is_null() || !field["default"].is_null() {
                let form = "an attribute or a default on the field of a case";
                return Err(refusal(
                    form,
                    "give the case a class as its one field",
                    &field["span"],
                ));
            }
            let mut record = json!({"type": display(&field["type"], &["Self"], self.name), "span": field["span"]});
            if let Some(name) = field.get("name") {
                record["name"] = name.clone();
            }
            fields.push(record);
        }
        let attributes = self.attributes(variant)?;
        Ok(
            json!({"name": variant["name"], "fields": fields, "attributes": attributes, "span": variant["span"]}),
        )
    }

    fn method(&mut self, method: &Value) -> Result<Value, Diagnostic> {
        let mut record = self.member(method)?;
        record["params"] = parameter_types(method, self.name);
        record["returnType"] = display(&method["returnType"], &["Self"], self.name).into();
        Ok(record)
    }

    fn member(&mut self, member: &Value) -> Result<Value, Diagnostic> {
        Ok(json!({
            "name": member["name"],
            "visibility": member["visibility"].as_str().unwrap_or("public"),
            "attributes": self.attributes(member)?,
            "span": member["span"],
        }))
    }

    fn attributes(&mut self, owner: &Value) -> Result<Value, Diagnostic> {
        let attribute = match list(&owner["attributes"]) {
            [] => return Ok(json!([])),
            [only] => only,
            [_, second, ..] => {
                let remedy = "give one attribute several arguments";
                return Err(refusal("two attributes on one declaration", remedy, &second["span"]));
            }
        };
        let mut attribute = attribute.clone();
        for argument in attribute["args"].as_array_mut().into_iter().flatten() {
            argument["value"] = attribute_value(&argument["value"])?;
        }
        attribute["id"] = self.attributes.into();
        self.attributes += 1;
        Ok(json!([attribute]))
    }
}

fn attribute_value(value: &Value) -> Result<Value, Diagnostic> {
    if ["string", "int", "bool"].iter().any(|kind| value["kind"] == *kind) {
        return Ok(value.clone());
    }
    let Some(path) = path_of(value) else {
        let remedy = "write a string, an integer without a sign, `true`, `false` or a path";
        return Err(refusal(
            "this argument of an attribute",
            remedy,
            place_of(value, &Value::Null),
        ));
    };
    Ok(json!({"kind": "name", "path": path, "span": value["span"]}))
}

fn selected_trait(selected: &Value) -> Value {
    let name = list(&selected["path"]).last().and_then(Value::as_str).unwrap_or_default();
    let requirement = |method: &Value| {
        let mut record = json!({
            "name": method["name"],
            "params": parameter_types(method, name),
            "returnType": display(&method["returnType"], &["Self"], name),
            "span": place_of(method, &selected["span"]),
        });
        if let Some(own) = list(&method["params"]).first().filter(|it| it["name"] == "self") {
            let is_shared = display(&own["type"], &[], "") == "&Self";
            record["receiver"] = format!("{}{name}", if is_shared { "&" } else { "&mut " }).into();
        }
        record
    };
    let requirements = Vec::from_iter(by_name(&selected["requirements"]).map(requirement));
    json!({"identity": name, "path": [name], "requirements": requirements, "span": selected["span"]})
}

fn parameter_types(function: &Value, owner: &str) -> Value {
    let others = list(&function["params"]).iter().filter(|it| it["name"] != "self");
    others.map(|parameter| display(&parameter["type"], &["Self"], owner)).collect()
}

fn by_name(members: &Value) -> impl Iterator<Item = &Value> {
    let mut members = Vec::from_iter(list(members));
    members.sort_by_key(|member| member["name"].as_str());
    members.into_iter()
}
