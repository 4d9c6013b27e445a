//! Compares a derive's methods with those of its trait.

use serde_json::Value;

use super::Compiler;
use super::types::display;
use crate::syntax::words::is_name;
use crate::wire::macros::conform::list;
use crate::wire::macros::cosmo0::{self, place_of, spell_out_functions};
use crate::wire::{Code, Diagnostic};

pub fn check(compiler: &Compiler<'_>, input: &Value, output: &Value) -> Result<(), Diagnostic> {
    let mut selected = input["selectedTrait"].clone();
    spell_out_functions(&mut selected);
    let names = [list(&selected["path"]).last(), input["target"].get("name")];
    let selves = Vec::from_iter(names.into_iter().flatten().filter_map(Value::as_str));
    let is_alias = |name: &str| compiler.declaration(name).is_some_and(|it| it["kind"] == "alias");
    for method in list(&output["generatedDeclarations"]).iter().flat_map(|it| list(&it["methods"]))
    {
        let required =
            list(&selected["requirements"]).iter().find(|it| it["name"] == method["name"]);
        // A host may give only a requirement's name.
        let Some(required) = required.filter(|it| it["params"].is_array()) else { continue };
        let [ours, theirs] = [method, required].map(|function| signature(function, &selves));
        let both = format!("{ours} {theirs}");
        let mut names =
            both.split([' ', '(', ')', '[', ']', ',', ':', '&']).filter(|it| is_name(it));
        let is_generic = !list(&required["typeParameters"]).is_empty()
            || !list(&input["target"]["typeParameters"]).is_empty();
        if ours != theirs && !is_generic && !names.any(is_alias) {
            let name = method["name"].as_str().unwrap_or_default();
            let message =
                format!("the method `{name}{ours}` does not match its trait's `{name}{theirs}`");
            let place = place_of(required, place_of(method, &input["span"]));
            return Err(Code::RefusedByCompiler
                .error(message)
                .at(place.as_object().cloned().map(cosmo0::span)));
        }
    }
    Ok(())
}

/// Such as `(&mut self, i32): Unit`.
fn signature(function: &Value, selves: &[&str]) -> String {
    let parameter = |parameter: &Value| {
        let type_ = display(&parameter["type"], selves, "Self");
        match type_.strip_suffix("Self") {
            _ if parameter["name"] != "self" => type_,
            Some("&") => "&self".to_owned(),
            // cosmo0 takes `self` by value for `&mut self`.
            _ => "&mut self".to_owned(),
        }
    };
    let parameters = Vec::from_iter(list(&function["params"]).iter().map(parameter)).join(", ");
    format!("({parameters}): {}", display(&function["returnType"], selves, "Self"))
}
