//! Spells names and types so that they mean the same in any scope.

use clang::{Entity, EntityKind, PrintingPolicyFlag, Type, TypeKind};

use super::template;
use crate::facts::query::NAMESPACE;
use crate::util::lex;

/// How Clang spells a template's parameter once its name is gone.
const NAMELESS_PARAMETER: &str = "-parameter-";

/// A type with its aliases resolved. One that depends on a template's parameter stays as written.
pub fn canonical(of: Type<'_>) -> String {
    let resolved = of.get_canonical_type().get_display_name();
    if resolved.contains(NAMELESS_PARAMETER) {
        of.get_display_name()
    } else {
        with_attributes_inside(resolved)
    }
}

/// A type with the aliases that it was written with, each by its qualified name.
pub fn declared(of: Type<'_>) -> String {
    let of = without_own_alias(of);
    let mut names = Vec::new();
    match gather_names(of, &mut names) {
        Some(()) if !is_dependent(of) && names.iter().any(|name| name.is_alias) => {
            with_attributes_inside(replaced(&of.get_display_name(), &names))
        }
        _ => canonical(of),
    }
}

pub fn is_dependent(of: Type<'_>) -> bool {
    of.get_canonical_type().get_display_name().contains(NAMELESS_PARAMETER)
}

pub fn qualified_name(entity: Entity<'_>) -> String {
    let name = name(entity);
    match scope_name(entity) {
        Some(scope) => format!("{scope}::{name}"),
        None => name,
    }
}

pub fn name(entity: Entity<'_>) -> String {
    let name = entity.get_name().unwrap_or_default();
    let kind = template::declared_kind(entity);
    match kind {
        // In a template, these have the class's parameters in their names.
        EntityKind::Constructor | EntityKind::Destructor => {
            name.split('<').next().unwrap_or_default().to_owned()
        }
        EntityKind::ConversionFunction => {
            entity.get_result_type().map_or(name, |to| format!("operator {}", canonical(to)))
        }
        _ => name,
    }
}

/// Whether it has no name of its own. A newer libclang gives a class that of its `typedef`.
pub fn is_unnamed(entity: Entity<'_>) -> bool {
    let is_tag = matches!(
        entity.get_kind(),
        EntityKind::StructDecl
            | EntityKind::ClassDecl
            | EntityKind::UnionDecl
            | EntityKind::EnumDecl
    );
    let borrows_name = || {
        entity
            .get_usr()
            .is_some_and(|usr| matches!(usr.0.rsplit('@').nth(1), Some("SA" | "UA" | "EA")))
    };
    (is_tag && borrows_name())
        || entity
            .get_name()
            .is_none_or(|name| name.contains("(unnamed ") || name.contains("(anonymous "))
}

/// A declaration as Clang prints it, without its body.
pub fn printed(entity: Entity<'_>) -> String {
    let printer = entity.get_pretty_printer();
    printer.set_flag(PrintingPolicyFlag::UseTerseOutput, true);
    printer.set_flag(PrintingPolicyFlag::PolishForDeclaration, true).print()
}

/// What follows the first `=` of a printed declaration.
pub fn default_in(printed: &str) -> Option<String> {
    let mut depth = 0;
    for token in lex::tokens(printed) {
        match token.text {
            "<" | "(" | "[" => depth += 1,
            ">" | ")" | "]" => depth -= 1,
            "=" if depth == 0 => {
                return Some(printed[token.offset + 1..].trim().to_owned())
                    .filter(|it| !it.is_empty());
            }
            _ => {}
        }
    }
    None
}

/// The texts between the commas of the angle brackets that `text` starts with.
pub fn angled(text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut angles = 0;
    let mut rounds = 0;
    let mut start = 1;
    for token in lex::tokens(text) {
        match token.text {
            "(" | "[" | "{" => rounds += 1,
            ")" | "]" | "}" => rounds -= 1,
            "<" if rounds == 0 => angles += 1,
            ">" if rounds == 0 => angles -= 1,
            _ => {}
        }
        if angles == 0 || (token.text == "," && angles == 1 && rounds == 0) {
            parts.extend(text.get(start..token.offset).map(str::trim).filter(|it| !it.is_empty()));
            start = token.offset + 1;
        }
        if angles == 0 {
            break;
        }
    }
    parts
}

/// What an alias of a probe stands for, so that no answer names it.
pub fn without_own_alias(of: Type<'_>) -> Type<'_> {
    let alias = alias_of(of)
        .filter(|alias| is_own(*alias) && !of.is_const_qualified() && !of.is_volatile_qualified());
    alias.and_then(|it| it.get_typedef_underlying_type()).map_or(of, without_own_alias)
}

/// A name within the spelling of a type, and what to put in its place.
struct Renaming {
    written: String,
    qualified: String,
    is_alias: bool,
}

/// `None` if putting names in place of those in the type's spelling would not give a valid one.
fn gather_names(of: Type<'_>, names: &mut Vec<Renaming>) -> Option<()> {
    match of.get_kind() {
        TypeKind::Pointer | TypeKind::LValueReference | TypeKind::RValueReference => {
            gather_names(of.get_pointee_type()?, names)
        }
        TypeKind::ConstantArray | TypeKind::IncompleteArray => {
            gather_names(of.get_element_type()?, names)
        }
        TypeKind::FunctionPrototype => {
            let parts = [vec![of.get_result_type()?], of.get_argument_types()?].concat();
            // The condition of a `noexcept` may have names too.
            (!of.get_display_name().contains("noexcept(")).then_some(())?;
            parts.into_iter().try_for_each(|part| gather_names(part, names))
        }
        _ => {
            names.push(renaming(of)?);
            Some(())
        }
    }
}

fn renaming(of: Type<'_>) -> Option<Renaming> {
    let bare =
        |name: String| name.trim_start_matches("const ").trim_start_matches("volatile ").to_owned();
    let written = bare(of.get_display_name());
    if let Some(alias) = alias_of(of) {
        let is_nameable = !is_own(alias) && is_outside_functions(alias);
        return is_nameable.then(|| Renaming {
            written,
            qualified: qualified_name(alias),
            is_alias: true,
        });
    }
    // libclang does not show what a using-declaration stands for, as in `std::size_t`.
    if written.starts_with("std::") && lex::is_qualified_name(&written) {
        return Some(Renaming { qualified: written.clone(), written, is_alias: true });
    }
    let resolved = of.get_canonical_type();
    let has_declarator = resolved.get_pointee_type().is_some()
        || resolved.get_element_type().is_some()
        || resolved.get_result_type().is_some();
    let qualifiers = |it: Type<'_>| (it.is_const_qualified(), it.is_volatile_qualified());
    let can_stand_in = !has_declarator && qualifiers(of) == qualifiers(resolved);
    can_stand_in.then(|| Renaming {
        written,
        qualified: bare(resolved.get_display_name()),
        is_alias: false,
    })
}

fn replaced(spelling: &str, names: &[Renaming]) -> String {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut out = String::new();
    let mut rest = spelling;
    while let Some(next) = rest.chars().next() {
        let is_here = |name: &&Renaming| {
            rest.strip_prefix(&name.written).is_some_and(|after| !after.starts_with(is_in_name))
        };
        let found = names.iter().filter(is_here).max_by_key(|name| name.written.len());
        match found.filter(|_| !out.ends_with(is_in_name)) {
            Some(name) => {
                out += &name.qualified;
                rest = &rest[name.written.len()..];
            }
            None => {
                out.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
    }
    out
}

/// Clang prints `int (*)(int) __attribute__((stdcall))`, but does not read that wherever a type may
/// stand. It does read `int (__attribute__((stdcall)) *)(int)`.
fn with_attributes_inside(mut spelling: String) -> String {
    const START: &str = ") __attribute__((";
    let mut searched = 0;
    while let Some(found) = spelling[searched..].find(START) {
        let parameters_end = searched + found;
        let length = spelling[parameters_end + 2..].find("))").map(|at| at + 2);
        let (Some(mut length), Some(parameters)) = (length, opening(&spelling, parameters_end))
        else {
            break;
        };
        // It may have an argument, as `regparm (2)` does.
        length += usize::from(spelling[parameters_end + 2..][..length].matches('(').count() > 2);
        let attribute: String =
            spelling.drain(parameters_end + 1..parameters_end + 2 + length).skip(1).collect();
        let declarator = spelling[..parameters]
            .ends_with(')')
            .then(|| opening(&spelling, parameters - 1))
            .flatten();
        spelling.insert_str(declarator.map_or(parameters, |at| at + 1), &format!("{attribute} "));
        searched = parameters_end + length + 1;
    }
    spelling
}

/// Where the round bracket opens that closes at `end`.
fn opening(text: &str, end: usize) -> Option<usize> {
    let mut depth = 0;
    text.as_bytes()[..=end].iter().rposition(|byte| {
        depth += i32::from(*byte == b')') - i32::from(*byte == b'(');
        depth == 0
    })
}

fn alias_of(of: Type<'_>) -> Option<Entity<'_>> {
    let named = of.get_elaborated_type().unwrap_or(of);
    named.get_declaration().filter(|_| named.get_kind() == TypeKind::Typedef)
}

fn is_own(alias: Entity<'_>) -> bool {
    qualified_name(alias).starts_with(NAMESPACE.trim_end_matches('_'))
}

fn is_outside_functions(entity: Entity<'_>) -> bool {
    std::iter::successors(Some(entity), Entity::get_semantic_parent)
        .skip(1)
        .all(|scope| scope.get_arguments().is_none())
}

/// The nearest scope that a qualified name has to spell.
fn scope_name(entity: Entity<'_>) -> Option<String> {
    let scope = entity.get_semantic_parent()?;
    scope.get_semantic_parent()?;
    match scope.get_kind() {
        EntityKind::Namespace if scope.is_inline_namespace() || is_unnamed(scope) => {
            scope_name(scope)
        }
        EntityKind::EnumDecl if !scope.is_scoped() => scope_name(scope),
        EntityKind::StructDecl | EntityKind::ClassDecl | EntityKind::UnionDecl
            if scope.is_anonymous_record_decl() =>
        {
            scope_name(scope)
        }
        EntityKind::StructDecl
        | EntityKind::ClassDecl
        | EntityKind::UnionDecl
        | EntityKind::EnumDecl => {
            let spelled = scope.get_type().filter(|it| !is_dependent(*it)).map(canonical);
            spelled.or_else(|| Some(qualified_name(scope)))
        }
        EntityKind::LinkageSpec | EntityKind::UnexposedDecl => scope_name(scope),
        _ => Some(qualified_name(scope)),
    }
}
