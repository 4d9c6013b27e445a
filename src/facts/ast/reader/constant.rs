//! Has libclang evaluate a constant.

use clang::{Entity, EntityKind, EvaluationResult, TypeKind};

use super::template;

/// The value of an enumerator or a constant, if it is a string or has at most 64 bits.
pub fn value(entity: Entity<'_>) -> Option<String> {
    let its_type = entity.get_type()?.get_canonical_type();
    if template::encloses(entity) {
        return None;
    }
    if let Some((signed, unsigned)) = entity.get_enum_constant_value() {
        let underlying =
            entity.get_semantic_parent()?.get_enum_underlying_type()?.get_canonical_type();
        (underlying.get_sizeof().ok()? <= 8).then_some(())?;
        return Some(if underlying.is_signed_integer() {
            signed.to_string()
        } else {
            unsigned.to_string()
        });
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
