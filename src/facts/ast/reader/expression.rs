//! Answers `expr` and `call`: Clang checks the expression where it is never evaluated.

use std::collections::BTreeMap;

use clang::{Entity, EntityKind, TypeKind};

use super::unit::{ask, attempt};
use super::{Asked, Unfinished, constant, declaration, function, shape, spelling};
use crate::facts::query::split_scope;
use crate::util::lex;
use crate::wire::{CallFacts, ExprFacts, ValueCategory};

pub fn probes(text: &str, variables: &BTreeMap<String, String>) -> String {
    let mut declarations = String::new();
    for (at, (name, its_type)) in variables.iter().enumerate() {
        declarations +=
            &format!("using __argument_{at} = {its_type}; extern __argument_{at} &&{name};\n");
    }
    ask(&declarations) + &checking(&format!("({})", with_categories(text, variables)))
}

/// A call of a function or a constructor, and then one of a method.
pub fn call_forms(callee: &str, arguments: &[String], receiver: Option<&str>) -> Vec<String> {
    let value = |its_type: &str| format!("::__cosmo_eval::__argument<{its_type}>()");
    let mut aliases = String::new();
    let mut values = Vec::new();
    for (at, text) in arguments.iter().enumerate() {
        aliases += &format!("using __argument_{at} = {text};\n");
        values.push(value(&format!("__argument_{at}")));
    }
    let call =
        |callee: &str| ask(&aliases) + &checking(&format!("{callee}({})", values.join(", ")));

    let mut forms = Vec::new();
    if receiver.is_none() {
        forms.push(call(callee));
    }
    let (scope, member) = split_scope(callee);
    if let Some(class) = scope.or(receiver) {
        let class = format!("using __class = ::__cosmo_eval::__bare<{class}>::__type;");
        let class = if receiver.is_some() { ask(&class) } else { attempt(&class) };
        let object = ask(&format!("using __object = {};", receiver.unwrap_or("__class")));
        // Naming the class makes even a virtual call direct.
        let method =
            format!("{}.__class::{member}", value("::__cosmo_eval::__receiver<__object>::__type"));
        forms.push(class + &object + &call(&method));
    }
    forms
}

pub fn facts(asked: &Asked<'_>) -> Result<ExprFacts, Unfinished> {
    let declared = asked.block.aliased()?.get_canonical_type();
    let category = match declared.get_kind() {
        TypeKind::LValueReference => ValueCategory::Lvalue,
        TypeKind::RValueReference => ValueCategory::Xvalue,
        _ => ValueCategory::Prvalue,
    };
    let resolved = if category == ValueCategory::Prvalue {
        declared
    } else {
        declared.get_pointee_type().unwrap_or(declared)
    };
    let alias = asked.block.get("__type");
    // The expression's own type still has its aliases.
    let written = alias
        .and_then(operand)
        .and_then(|it| it.get_type())
        .filter(|it| it.get_canonical_type() == resolved);
    Ok(ExprFacts {
        r#type: shape::of(written.unwrap_or(resolved)),
        category,
        noexcept: cannot_throw(asked),
        callee: alias.and_then(callee).and_then(|it| declaration::describe(asked, it)),
    })
}

pub fn call(asked: &Asked<'_>) -> Result<CallFacts, Unfinished> {
    let needs_none = || Unfinished::Failed("the call needs no function".to_owned());
    let function = asked.block.get("__type").and_then(callee).ok_or_else(needs_none)?;
    let object_symbol = declaration::object_symbol(function).ok_or_else(needs_none)?;
    let name =
        spelling::qualified_name(function) + &template_arguments(function).unwrap_or_default();
    Ok(CallFacts {
        signature: function::signature(function, &name),
        return_type: spelling::canonical(asked.block.aliased()?),
        noexcept: cannot_throw(asked) || function::is_noexcept(asked, function) == Some(true),
        symbol: declaration::without_prefix(asked, &object_symbol),
        object_symbol,
    })
}

/// The function that is called last in the `decltype` of an alias.
pub fn callee(alias: Entity<'_>) -> Option<Entity<'_>> {
    outermost_callee(operand(alias)?)
}

fn checking(expression: &str) -> String {
    ask(&format!(
        "using __type = decltype({expression}); constexpr bool __noexcept = noexcept({expression});"
    ))
}

fn cannot_throw(asked: &Asked<'_>) -> bool {
    asked.block.get("__noexcept").and_then(constant::value).is_some_and(|value| value == "true")
}

/// A variable's name is an lvalue, so each use of one becomes a cast to the category that was asked for.
fn with_categories(text: &str, variables: &BTreeMap<String, String>) -> String {
    let mut rewritten = String::new();
    let mut end = 0;
    for token in lex::tokens(text) {
        let Some(at) = variables.keys().position(|name| name == token.text) else { continue };
        let before = text[..token.offset].trim_end();
        let after = text[token.offset + token.text.len()..].trim_start();
        let is_member = [".", "->", "::"].iter().any(|mark| before.ends_with(mark));
        let is_lvalue =
            variables[token.text].ends_with('&') && !variables[token.text].ends_with("&&");
        if !is_member && !is_lvalue && !after.starts_with("::") {
            rewritten += &format!(
                "{}static_cast<__argument_{at} &&>({})",
                &text[end..token.offset],
                token.text
            );
            end = token.offset + token.text.len();
        }
    }
    rewritten + &text[end..]
}

fn operand(parent: Entity<'_>) -> Option<Entity<'_>> {
    parent.get_children().into_iter().rfind(Entity::is_expression)
}

fn outermost_callee(expression: Entity<'_>) -> Option<Entity<'_>> {
    use EntityKind::*;
    let expression = without_wrappers(expression);
    match expression.get_kind() {
        // A cast uses a function only to convert.
        FunctionalCastExpr | StaticCastExpr | CStyleCastExpr => {
            outermost_callee(operand(expression)?)
                .filter(|it| matches!(it.get_kind(), Constructor | ConversionFunction))
        }
        CallExpr => {
            let function = expression.get_reference()?;
            let is_named_directly = || {
                let called = expression.get_children().into_iter().find(Entity::is_expression);
                function.get_name().is_some_and(|name| name.starts_with("operator"))
                    || called.is_none_or(|it| without_wrappers(it).get_kind() != CallExpr)
            };
            match function.get_kind() {
                Constructor => Some(function),
                FunctionDecl | Method | Destructor | ConversionFunction if is_named_directly() => {
                    Some(function)
                }
                _ => None,
            }
        }
        _ => None,
    }
}

/// Parentheses, implicit conversions and temporaries.
fn without_wrappers(expression: Entity<'_>) -> Entity<'_> {
    match (expression.get_kind(), &expression.get_children()[..]) {
        (EntityKind::ParenExpr | EntityKind::UnexposedExpr, [inner]) if inner.is_expression() => {
            without_wrappers(*inner)
        }
        _ => expression,
    }
}

/// Those of a function that is made from a template, with their brackets.
fn template_arguments(function: Entity<'_>) -> Option<String> {
    function.get_template().filter(|it| it.get_kind() == EntityKind::FunctionTemplate)?;
    let printed = spelling::printed(function);
    let name = function.get_name()?;
    let start = printed.find(&format!("{name}<"))? + name.len();
    Some(format!("<{}>", spelling::angled(&printed[start..]).join(", ")))
}
