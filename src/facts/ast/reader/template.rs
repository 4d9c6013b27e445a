//! Describes a template's parameters, and tells what is still part of a template.

use clang::{Entity, EntityKind};

use super::spelling;
use crate::util::lex;
use crate::wire::{CxxDeclarationKind as Kind, TemplateParameter, TemplateParameterKind};

/// They are read from Clang's printing, because libclang shows them only for some kinds of template.
pub fn parameters(entity: Entity<'_>, kind: Kind) -> Option<Vec<TemplateParameter>> {
    matches!(
        kind,
        Kind::ClassTemplate
            | Kind::FunctionTemplate
            | Kind::AliasTemplate
            | Kind::VariableTemplate
            | Kind::Concept
    )
    .then_some(())?;
    let printed = spelling::printed(entity);
    let list = &printed[printed.find("template <")? + "template ".len()..];
    let is_value = |at| {
        entity
            .get_children()
            .iter()
            .filter(|it| is_parameter(**it))
            .nth(at)
            .map(|it| it.get_kind() == EntityKind::NonTypeTemplateParameter)
    };
    let parameter = |(at, text): (usize, &str)| {
        let default = spelling::default_in(text);
        let head = text[..text.len() - default.as_ref().map_or(0, String::len)]
            .trim_end_matches([' ', '=']);
        let words: Vec<_> = lex::tokens(head).map(|token| token.text).collect();
        let is_type = matches!(words[..], ["class" | "typename", ..]) && !words.contains(&":");
        let kind = match (words.first(), is_value(at).unwrap_or(!is_type)) {
            (Some(&"template"), _) => TemplateParameterKind::Template,
            (_, true) => TemplateParameterKind::Value,
            (_, false) => TemplateParameterKind::Type,
        };
        let name = match words[..] {
            [.., before, last]
                if before != ":"
                    && !matches!(last, "class" | "typename")
                    && lex::is_qualified_name(last) =>
            {
                Some(last.to_owned())
            }
            _ => None,
        };
        // Clang does not print the default of a parameter that is a template.
        let default = default.or_else(|| {
            let own = entity.get_children().into_iter().filter(|it| is_parameter(*it)).nth(at)?;
            let last =
                own.get_children().pop().filter(|it| it.get_kind() == EntityKind::TemplateRef);
            last.filter(|_| kind == TemplateParameterKind::Template)?
                .get_reference()
                .map(spelling::qualified_name)
        });
        TemplateParameter {
            name,
            kind,
            pack: head.rsplit('>').next().is_some_and(|it| it.contains("...")),
            default,
        }
    };
    Some(spelling::angled(list).into_iter().enumerate().map(parameter).collect())
}

pub fn is_parameter(entity: Entity<'_>) -> bool {
    use EntityKind::*;
    matches!(
        entity.get_kind(),
        TemplateTypeParameter | NonTypeTemplateParameter | TemplateTemplateParameter
    )
}

/// The kind of an entity, or of what it makes if it is a template.
pub fn declared_kind(entity: Entity<'_>) -> EntityKind {
    entity.get_template_kind().unwrap_or(entity.get_kind())
}

pub fn is_template(entity: Entity<'_>) -> bool {
    use EntityKind::*;
    matches!(
        entity.get_kind(),
        ClassTemplate | ClassTemplatePartialSpecialization | FunctionTemplate
    )
}

pub fn encloses(entity: Entity<'_>) -> bool {
    std::iter::successors(Some(entity), Entity::get_semantic_parent).any(is_template)
}
