//! Spells the types and functions of debug information as C++.

use super::ir::DebugNode;

/// Whether aliases are kept, as the author wrote them, or resolved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aliases {
    Kept,
    Resolved,
}

/// `None` is `void`.
pub fn of_type(node: Option<DebugNode<'_>>, aliases: Aliases) -> String {
    declare(node, String::new(), aliases)
}

/// A function's declaration under `name`.
pub fn of_function(function: DebugNode<'_>, name: &str) -> String {
    let own_name = function.name().unwrap_or_default();
    let class = function.node("scope").and_then(DebugNode::name).unwrap_or_default();
    let is_special = Some(own_name.trim_start_matches('~')) == class.split('<').next()
        && function.node("scope").is_some_and(|scope| scope.tag().ends_with("_type"));
    let is_conversion = own_name
        .strip_prefix("operator ")
        .is_some_and(|rest| !rest.starts_with("new") && !rest.starts_with("delete"));
    match function.node("type") {
        Some(signature) if is_special || is_conversion => {
            format!("{name}{}", parameters(signature, Aliases::Kept))
        }
        signature => declare(signature, name.to_owned(), Aliases::Kept),
    }
}

/// A name with its enclosing namespaces and classes.
pub fn qualified(node: DebugNode<'_>) -> String {
    let unnamed = || match node.tag() {
        "DINamespace" => "(anonymous namespace)".to_owned(),
        tag => format!(
            "(unnamed {})",
            tag.trim_end_matches("_type")
                .replace("structure", "struct")
                .replace("enumeration", "enum")
        ),
    };
    let name = node.name().unwrap_or_else(unnamed);
    let mut scope = node.node("scope");
    while let Some(inline) = scope.filter(|scope| scope.field("exportSymbols") == Some("true")) {
        scope = inline.node("scope");
    }
    match scope.filter(|scope| !matches!(scope.tag(), "DIFile" | "DICompileUnit")) {
        Some(scope) => format!("{}::{name}", qualified(scope)),
        None => name,
    }
}

/// Wraps `declarator` in a type, from the inside out, as C++ declarations do.
fn declare(node: Option<DebugNode<'_>>, declarator: String, aliases: Aliases) -> String {
    let named = |name: String| {
        let space = if declarator.is_empty() || declarator.starts_with('[') { "" } else { " " };
        format!("{name}{space}{declarator}")
    };
    let Some(node) = node else { return named("void".to_owned()) };
    let base = node.node("baseType");
    let beneath = |node: Option<DebugNode<'_>>| {
        node.map(|it| if aliases == Aliases::Resolved { it.resolved() } else { it })
            .map(|it| it.tag().to_owned())
    };
    let pointer = |mark: &str| match beneath(base).as_deref() {
        Some("array_type" | "DISubroutineType") => {
            declare(base, format!("({mark}{declarator})"), aliases)
        }
        _ => declare(base, format!("{mark}{declarator}"), aliases),
    };
    match node.tag() {
        "pointer_type" => pointer("*"),
        "reference_type" => pointer("&"),
        "rvalue_reference_type" => pointer("&&"),
        "ptr_to_member_type" => {
            pointer(&format!("{}::*", of_type(node.node("extraData"), aliases)))
        }
        tag @ ("const_type" | "volatile_type" | "restrict_type") => {
            let word = tag.trim_end_matches("_type").replace("restrict", "__restrict");
            match beneath(base).as_deref() {
                Some("pointer_type" | "ptr_to_member_type") => declare(base, named(word), aliases),
                _ => format!("{word} {}", declare(base, declarator, aliases)),
            }
        }
        "atomic_type" => named(format!("_Atomic({})", of_type(base, aliases))),
        "typedef" | "template_alias" if aliases == Aliases::Resolved => match base {
            // A class that has only a typedef's name is known by it.
            Some(class) if class.field("identifier").is_some() && class.name().is_none() => {
                named(qualified(node))
            }
            _ => declare(base, declarator, aliases),
        },
        "array_type" if node.has_flag("DIFlagVector") => {
            let bytes = node.number("size").unwrap_or_default() / 8;
            named(format!("{} __attribute__((vector_size({bytes})))", of_type(base, aliases)))
        }
        // Debug information calls them all "complex".
        _ if node.field("encoding") == Some("DW_ATE_complex_float") => named(
            match node.number("size") {
                Some(32) => "_Complex _Float16",
                Some(64) => "_Complex float",
                Some(128) => "_Complex double",
                _ => "_Complex long double",
            }
            .to_owned(),
        ),
        "array_type" => {
            let bound = |range: DebugNode<'_>| {
                range.number("count").map(|it| it.to_string()).unwrap_or_default()
            };
            let bounds = node
                .nodes("elements")
                .into_iter()
                .flatten()
                .map(|range| format!("[{}]", bound(range)));
            declare(base, declarator + &bounds.collect::<String>(), aliases)
        }
        "DISubroutineType" => {
            let returned = node.nodes("types").first().copied().flatten();
            declare(returned, declarator + &parameters(node, aliases), aliases)
        }
        _ => named(qualified(node)),
    }
}

/// A function type's parameter list, and the qualifiers of its object.
fn parameters(function: DebugNode<'_>, aliases: Aliases) -> String {
    let mut listed = Vec::new();
    let mut qualifiers = String::new();
    for parameter in function.nodes("types").into_iter().skip(1) {
        match parameter {
            Some(this)
                if this.has_flag("DIFlagObjectPointer") && this.has_flag("DIFlagArtificial") =>
            {
                let levels =
                    std::iter::successors(this.node("baseType"), |level| level.node("baseType"));
                let words = levels.filter_map(|level| level.tag().strip_suffix("_type"));
                qualifiers.extend(
                    words
                        .filter(|word| ["const", "volatile"].contains(word))
                        .flat_map(|word| [" ", word]),
                );
            }
            Some(_) => listed.push(of_type(parameter, aliases)),
            None => listed.push("...".to_owned()),
        }
    }
    let references = [("DIFlagLValueReference", " &"), ("DIFlagRValueReference", " &&")];
    qualifiers.extend(
        references.iter().filter(|(flag, _)| function.has_flag(flag)).map(|(_, mark)| *mark),
    );
    format!("({}){qualifiers}", listed.join(", "))
}
