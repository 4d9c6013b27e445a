//! Has libclang evaluate a constant.

use clang::{Entity, EntityKind, EvaluationResult, TypeKind};

use super::unit::{SpellChecking, ask};
use super::{Asked, spelling, template};
use crate::util::lex;

/// The value of an enumerator, if it has at most 64 bits.
pub fn of_enumerator(asked: &Asked<'_>, enumerator: Entity<'_>) -> Option<String> {
    let (signed, unsigned) = enumerator.get_enum_constant_value()?;
    let underlying =
        enumerator.get_semantic_parent()?.get_enum_underlying_type()?.get_canonical_type();
    if template::encloses(enumerator) || underlying.get_sizeof().ok()? > 8 {
        return None;
    }
    let is_signed = match underlying.get_kind() {
        TypeKind::WChar => asked.parsed.is_wchar_signed(),
        _ => underlying.is_signed_integer(),
    };
    Some(if is_signed { signed.to_string() } else { unsigned.to_string() })
}

/// Has Clang evaluate the condition of a function's `explicit` or `noexcept`, which libclang only
/// prints. It is `None` if the text would not mean the same outside the declaration.
pub fn of_condition(asked: &Asked<'_>, function: Entity<'_>, condition: &str) -> Option<bool> {
    match condition {
        "true" | "1" => return Some(true),
        "false" | "0" => return Some(false),
        _ => {}
    }
    let parameters = function.get_arguments()?;
    let mut names = parameters.iter().filter_map(Entity::get_name);
    if template::encloses(function) || names.any(|name| lex::has_word(condition, &name)) {
        return None;
    }
    let mut probes = String::new();
    let mut class = None;
    for scope in std::iter::successors(function.get_semantic_parent(), Entity::get_semantic_parent)
    {
        match scope.get_kind() {
            EntityKind::Namespace if !spelling::is_unnamed(scope) => {
                probes += &format!("using namespace ::{};\n", spelling::qualified_name(scope));
            }
            _ => class = class.or(scope.get_type().filter(|it| it.get_kind() == TypeKind::Record)),
        }
    }
    let base = class.map(|it| format!(": {}", spelling::canonical(it))).unwrap_or_default();
    probes += &format!(
        "struct __scope {base} {{ static constexpr bool __holds = bool({condition}); }};\n\
         constexpr bool __value = __scope::__holds;"
    );
    let parsed = asked.reader.parser.parse(&[&[ask(&probes)]], SpellChecking::Off);
    Some(value(parsed.block(0).ok()?.get("__value")?)? == "true")
}

/// The value of a constant, if it is a string or has at most 64 bits.
pub fn value(entity: Entity<'_>) -> Option<String> {
    let its_type = entity.get_type()?.get_canonical_type();
    if template::encloses(entity) {
        return None;
    }
    its_type.is_const_qualified().then_some(())?;
    let value = entity.evaluate()?;
    let fits = its_type.get_sizeof().is_ok_and(|size| size <= 8);
    match (value, its_type.get_kind()) {
        (EvaluationResult::UnsignedInteger(number), TypeKind::Bool) => {
            Some((number != 0).to_string())
        }
        (EvaluationResult::SignedInteger(number), _) if fits => Some(number.to_string()),
        (EvaluationResult::UnsignedInteger(number), _) if fits => Some(number.to_string()),
        (EvaluationResult::Float(number), TypeKind::Float) => {
            Some(format!("{:?}", number as f32).to_lowercase())
        }
        (EvaluationResult::Float(number), TypeKind::Double) => {
            Some(format!("{number:?}").to_lowercase())
        }
        (EvaluationResult::String(text), _)
            if Some(text.count_bytes() + 1) == literal_size(entity) =>
        {
            text.into_string().ok()
        }
        _ => None,
    }
}

/// libclang gives a string only up to its first zero byte, and a wide one as bytes.
fn literal_size(within: Entity<'_>) -> Option<usize> {
    if within.get_kind() == EntityKind::StringLiteral {
        return within.get_type()?.get_sizeof().ok();
    }
    within.get_children().into_iter().find_map(literal_size)
}
