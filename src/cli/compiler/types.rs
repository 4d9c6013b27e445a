//! cosmo0's built-in types, and how it writes a type.

use serde_json::Value;

use crate::wire::macros::conform::list;
use crate::wire::macros::cosmo0::type_tree;

pub const NUMBERS: &[&str] =
    &["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "usize", "f32", "f64"];

/// The only types that take arguments, but for a package's own aliases.
pub const GENERICS: &[&str] =
    &["Vec", "Option", "Result", "Arena", "Id", "Map", "Set", "Ptr", "Box"];

/// The methods of a built-in type that takes no arguments. Nothing can add to them.
pub fn methods_of(name: &str) -> Option<&'static [&'static str]> {
    Some(match name {
        "Bool" => &["not", "and", "or", "eq", "ne"],
        "Char" => &["eq", "ne", "lt", "le", "gt", "ge"],
        "String" => {
            &["size", "len", "is_empty", "slice", "char_at", "byte_at", "concat", "eq", "ne"]
        }
        _ if NUMBERS.contains(&name) => {
            &["neg", "add", "sub", "mul", "div", "mod", "eq", "ne", "lt", "le", "gt", "ge"]
        }
        _ => return None,
    })
}

/// A type's text, with `own` for each of the names in `selves`. No type at all is `Unit`.
pub fn display(type_: &Value, selves: &[&str], own: &str) -> String {
    let Some(tree) = type_tree(type_) else { return type_.as_str().unwrap_or("Unit").to_owned() };
    let inner = |type_: &Value| display(type_, selves, own);
    match tree["kind"].as_str().unwrap_or_default() {
        "ref" if tree["mutable"] == true => format!("&mut {}", inner(&tree["target"])),
        "ref" => format!("&{}", inner(&tree["target"])),
        "applied" => {
            let arguments = Vec::from_iter(list(&tree["args"]).iter().map(inner)).join(", ");
            match inner(&tree["base"]).as_str() {
                "Ref" => format!("&{arguments}"),
                "RefMut" => format!("&mut {arguments}"),
                base => format!("{base}[{arguments}]"),
            }
        }
        _ => match dotted(&tree["path"]).as_str() {
            "bool" => "Bool",
            "str" => "String",
            "Byte" => "u8",
            name if selves.contains(&name) => own,
            name => name,
        }
        .to_owned(),
    }
}

pub fn dotted(path: &Value) -> String {
    Vec::from_iter(list(path).iter().filter_map(Value::as_str)).join(".")
}

/// The names in `a`, `a.b` or `a::b`. Any other expression has none.
pub fn path_of(expression: &Value) -> Option<Vec<Value>> {
    let (mut path, last) = match expression["kind"].as_str()? {
        "name" => return Some(list(&expression["path"]).to_vec()),
        "select" => (path_of(&expression["receiver"])?, &expression["field"]),
        "variantConstructor" => {
            (expression["owner"]["path"].as_array()?.clone(), &expression["variant"])
        }
        _ => return None,
    };
    path.push(last.clone());
    Some(path)
}
