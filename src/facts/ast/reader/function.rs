//! Describes what only a function has.

use clang::{
    Availability, Entity, EntityKind, ExceptionSpecification, RefQualifier, StorageClass, Type,
};

use super::{shape, spelling, template};
use crate::util::lex;
use crate::wire::{CxxDeclaration, CxxParameter};

pub fn add_parts(declaration: &mut CxxDeclaration, function: Entity<'_>) {
    let Some(its_type) = function.get_type() else { return };
    let kind = template::declared_kind(function);
    declaration.r#type = Some(shape::of(its_type));
    declaration.signature = Some(signature(function, &declaration.name));
    declaration.params = Some(parameters(function, its_type));
    declaration.variadic = Some(its_type.is_variadic());
    declaration.noexcept = is_noexcept(function);
    declaration.deleted = Some(is_deleted(function));
    if !is_special(function) {
        declaration.returns = function.get_result_type().map(shape::of);
    }
    if matches!(kind, EntityKind::Constructor | EntityKind::ConversionFunction) {
        declaration.explicit = Some(is_explicit(function));
    }
    if kind == EntityKind::FunctionDecl {
        declaration.r#static = Some(function.get_storage_class() == Some(StorageClass::Static));
    } else {
        declaration.r#const = Some(function.is_const_method());
        declaration.r#static = Some(function.is_static_method());
        declaration.r#virtual = Some(function.is_virtual_method());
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
pub fn is_noexcept(function: Entity<'_>) -> Option<bool> {
    use ExceptionSpecification::*;
    let its_type = function.get_type()?;
    match its_type.get_exception_specification() {
        Some(BasicNoexcept | DynamicNone | NoThrow) => Some(true),
        None | Some(Dynamic | DynamicAny) => Some(false),
        Some(ComputedNoexcept) if !template::encloses(function) => {
            let is_true = its_type.get_display_name().ends_with("noexcept(true)");
            Some(is_true || its_type.get_canonical_type().get_exception_specification().is_some())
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

fn is_explicit(function: Entity<'_>) -> bool {
    let printed = spelling::printed(function);
    lex::has_word(&printed, "explicit") && !printed.contains("explicit(false)")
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
