//! Describes what only a function has.

use clang::{
    Availability, CallingConvention, Entity, EntityKind, ExceptionSpecification, RefQualifier,
    StorageClass, Type, TypeKind,
};

use super::{Asked, constant, shape, spelling, template};
use crate::util::lex;
use crate::wire::{CxxDeclaration, CxxParameter};

pub fn add_parts(asked: &Asked<'_>, declaration: &mut CxxDeclaration, function: Entity<'_>) {
    let Some(its_type) = function.get_type() else { return };
    let kind = template::declared_kind(function);
    declaration.r#type = Some(shape::of(its_type));
    declaration.signature = Some(signature(function, &declaration.name));
    declaration.params = Some(parameters(function, its_type));
    declaration.variadic = Some(its_type.is_variadic());
    declaration.noexcept = is_noexcept(asked, function);
    declaration.deleted = Some(is_deleted(function));
    if !is_special(function) {
        declaration.returns = function.get_result_type().map(shape::of);
    }
    if matches!(kind, EntityKind::Constructor | EntityKind::ConversionFunction) {
        declaration.explicit = is_explicit(asked, function);
    }
    if kind == EntityKind::FunctionDecl {
        declaration.r#static = Some(function.get_storage_class() == Some(StorageClass::Static));
    } else {
        declaration.r#const = Some(function.is_const_method());
        declaration.r#static = Some(function.is_static_method());
        declaration.r#virtual = Some(function.is_virtual_method());
        declaration.pure = Some(function.is_pure_virtual_method());
    }
}

/// A function's declaration under `name`, without its `noexcept`.
pub fn signature(function: Entity<'_>, name: &str) -> String {
    let Some(its_type) = function.get_type() else { return name.to_owned() };
    let mut parameters: Vec<_> =
        shape::parameters(its_type).into_iter().map(|it| it.spelling).collect();
    if its_type.is_variadic() {
        parameters.push("...".to_owned());
    }
    let mut declarator = format!("{name}({})", parameters.join(", "));
    if function.is_const_method() {
        declarator += " const";
    }
    if is_volatile_method(its_type) {
        declarator += " volatile";
    }
    declarator += match its_type.get_ref_qualifier() {
        Some(RefQualifier::LValue) => " &",
        Some(RefQualifier::RValue) => " &&",
        None => "",
    };
    match function.get_result_type().filter(|_| has_return_type(function)) {
        Some(result) => declaring(&spelling::declared(result), &declarator),
        None => declarator,
    }
}

/// `None` where Clang has not yet had to work it out.
pub fn is_noexcept(asked: &Asked<'_>, function: Entity<'_>) -> Option<bool> {
    use ExceptionSpecification::*;
    let its_type = function.get_type()?;
    match its_type.get_exception_specification() {
        Some(BasicNoexcept | DynamicNone | NoThrow) => Some(true),
        None | Some(Dynamic | DynamicAny) => Some(false),
        Some(ComputedNoexcept) if !template::encloses(function) => {
            // From C++17 on, the answer is part of the type.
            if asked.parsed.has_noexcept_types() {
                return Some(its_type.get_canonical_type().get_exception_specification().is_some());
            }
            let spelled = its_type.get_display_name();
            constant::of_condition(asked, function, condition_after(&spelled, "noexcept")?)
        }
        Some(ComputedNoexcept | Unevaluated | Uninstantiated | Unparsed) => None,
    }
}

/// Whether it is a constructor or a destructor.
pub fn is_special(member: Entity<'_>) -> bool {
    matches!(template::declared_kind(member), EntityKind::Constructor | EntityKind::Destructor)
}

pub fn is_deleted(function: Entity<'_>) -> bool {
    function.get_availability() == Availability::Unavailable
        && spelling::printed(function).contains("= delete")
}

fn parameters(function: Entity<'_>, its_type: Type<'_>) -> Vec<CxxParameter> {
    let declared = declared_parameters(function);
    let first = declared_parameters(function.get_canonical_entity());
    // A member of an instantiation gets a default argument only when a call needs it.
    let in_pattern = function.get_template().map(declared_parameters).unwrap_or_default();
    let parameter = |(at, r#type)| {
        let mut each =
            [&declared, &first, &in_pattern].into_iter().filter_map(|list| list.get(at).copied());
        let name = each.clone().find_map(|it: Entity<'_>| it.get_name());
        let default = each.find_map(|it| spelling::default_in(&it.get_pretty_printer().print()));
        CxxParameter { name, r#type, default }
    };
    shape::parameters(its_type).into_iter().enumerate().map(parameter).collect()
}

fn declared_parameters(function: Entity<'_>) -> Vec<Entity<'_>> {
    let of_template = || {
        function
            .get_children()
            .into_iter()
            .filter(|it| it.get_kind() == EntityKind::ParmDecl)
            .collect()
    };
    function.get_arguments().unwrap_or_else(of_template)
}

fn is_explicit(asked: &Asked<'_>, function: Entity<'_>) -> Option<bool> {
    let printed = spelling::printed(function.get_canonical_entity());
    match condition_after(&printed, "explicit") {
        Some(condition) => constant::of_condition(asked, function, condition),
        None => Some(lex::has_word(&printed, "explicit")),
    }
}

/// What is in the parentheses after a keyword that is itself in none.
fn condition_after<'a>(text: &'a str, keyword: &str) -> Option<&'a str> {
    let (mut depth, mut previous, mut start) = (0, "", None);
    for token in lex::tokens(text) {
        match (token.text, start) {
            ("(", _) if depth == 0 && previous == keyword => {
                (depth, start) = (1, Some(token.offset + 1))
            }
            ("(", _) => depth += 1,
            (")", Some(start)) if depth == 1 => return Some(&text[start..token.offset]),
            (")", _) => depth -= 1,
            _ => {}
        }
        previous = token.text;
    }
    None
}

/// What LLVM adds to the name of a `vectorcall` function, where Clang has not. It is `None` for
/// parameters whose size there is not their own.
pub fn symbol_suffix(function: Entity<'_>, symbol: &str) -> Option<String> {
    let its_type = function.get_type()?.get_canonical_type();
    let is_vectorcall = its_type.get_calling_convention() == Some(CallingConvention::Vectorcall);
    if !is_vectorcall || symbol.contains('@') {
        return Some(String::new());
    }
    let word = function.get_translation_unit().get_target().pointer_width / 8;
    let is_class = |it: Type<'_>| it.get_kind() == TypeKind::Record;
    if function.get_kind() != EntityKind::FunctionDecl || is_class(its_type.get_result_type()?) {
        return None;
    }
    let mut bytes = 0;
    for parameter in its_type.get_argument_types()? {
        bytes += match parameter.get_kind() {
            TypeKind::Record | TypeKind::Complex | TypeKind::MemberPointer => return None,
            TypeKind::LValueReference | TypeKind::RValueReference => word,
            _ => parameter.get_sizeof().ok()?.next_multiple_of(word),
        };
    }
    Some(format!("@@{bytes}"))
}

fn is_volatile_method(function: Type<'_>) -> bool {
    let spelled = function.get_display_name();
    let after_parameters = spelled.split(" noexcept").next().and_then(|it| it.rsplit(')').next());
    after_parameters.is_some_and(|qualifiers| qualifiers.contains("volatile"))
}

fn has_return_type(function: Entity<'_>) -> bool {
    let kind = template::declared_kind(function);
    !matches!(
        kind,
        EntityKind::Constructor | EntityKind::Destructor | EntityKind::ConversionFunction
    )
}

/// Puts a declarator in its place within the spelling of its type.
fn declaring(its_type: &str, declarator: &str) -> String {
    let ends_declarator = |(at, _): &(usize, &str)| {
        let before = its_type[..*at].trim_end_matches("const");
        before.ends_with(['*', '&']) && before.matches('<').count() == before.matches('>').count()
    };
    let at = its_type.match_indices(')').find(ends_declarator).map_or(its_type.len(), |(at, _)| at);
    let (before, after) = its_type.split_at(at);
    let space = if before.ends_with(['*', '&']) { "" } else { " " };
    format!("{before}{space}{declarator}{after}")
}
