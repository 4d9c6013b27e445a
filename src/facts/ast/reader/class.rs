//! Lists the members of a class, with those that it inherits.
//!
//! libclang shows no members of a template's instantiation. So their names are taken from the
//! template, and a probe has Clang look each up in the instantiation.

use std::collections::{BTreeSet, HashSet};

use clang::{Entity, EntityKind, Type, TypeKind};

use super::unit::{attempt, used_by};
use super::{Asked, Unfinished, declaration, expression, function, spelling, template};
use crate::facts::ast::{ClassMembers, FieldSpelling};
use crate::wire::{Access, CxxDeclarationKind as Kind, MethodFacts};

/// Bases nest no deeper in practice, but a template can be its own base.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted<'a> {
    /// What the class declares itself.
    Own,
    All,
    Named(&'a str),
}

/// What the definitions of a class and its bases show.
#[derive(Default)]
struct Found<'a> {
    members: Vec<Entity<'a>>,
    /// Whether some of them are a template's, and only stand for those of its instantiation.
    has_patterns: bool,
    /// Whether a base depends on a template's parameter, so that even its names are unknown.
    has_unknown_base: bool,
}

/// A probe that makes Clang instantiate the class or enum `__type`, if it has not yet.
pub fn completing() -> String {
    attempt("namespace __complete { using __type::__cosmo_absent; }")
}

/// The members of `class`, which `__type` names unless it is a template.
pub fn members<'a>(
    asked: &Asked<'a>,
    class: Entity<'a>,
    wanted: Wanted<'_>,
) -> Result<Vec<Entity<'a>>, Unfinished> {
    let mut found = Found::default();
    found.add(class, wanted, &HashSet::new(), 0);
    if !found.has_patterns || class.get_kind() == EntityKind::ClassTemplate {
        return Ok(found.members);
    }
    if !asked.is_followed_up {
        return Err(Unfinished::Needs(probes(asked, class, &found, wanted)));
    }
    let mut members = asked.block.used_in("__members");
    members.extend(asked.block.get("__destructor").and_then(expression::callee));
    // What Clang declares by itself is placed at the name of its class.
    let is_written = |it: &Entity<'_>| {
        it.get_semantic_parent().is_none_or(|parent| {
            parent.get_location() != it.get_location() && !is_injected_name(*it, parent)
        })
    };
    members.retain(is_written);
    Ok(members.into_iter().flat_map(|member| field_behind(class, member)).collect())
}

/// The types of the fields of the class `__type`, and its methods.
pub fn of_layout(asked: &Asked<'_>) -> Result<ClassMembers, Unfinished> {
    let class_type = asked.block.aliased()?.get_canonical_type();
    let class = class_type
        .get_declaration()
        .ok_or_else(|| Unfinished::Failed("it is no class".to_owned()))?;
    let is_own = |it: &Entity<'_>| {
        it.get_semantic_parent()
            .is_some_and(|parent| parent.get_canonical_entity() == class.get_canonical_entity())
    };
    let mut members = members(asked, class, Wanted::Own)?;
    members.retain(is_own);
    members.sort_by_key(|it| it.get_location().map(|at| at.get_expansion_location().offset));

    let field = |field: Entity<'_>| {
        let its_type = field.get_type()?;
        Some(FieldSpelling {
            name: field.get_name()?,
            declared: spelling::declared(its_type),
            canonical: spelling::canonical(its_type),
        })
    };
    Ok(ClassMembers {
        fields: fields(class_type).into_iter().filter_map(field).collect(),
        methods: members.into_iter().filter_map(|member| method(asked, member)).collect(),
    })
}

/// The definition of the template that a class is made from.
pub fn pattern_of(class: Entity<'_>) -> Option<Entity<'_>> {
    // A member template of an instantiation has its definition in that one's template.
    let mut templates =
        std::iter::successors(class.get_template(), Entity::get_template).take(MAX_DEPTH);
    templates.find_map(written_definition)
}

/// A class's definition, unless it is an instantiation whose members libclang does not show.
fn written_definition(class: Entity<'_>) -> Option<Entity<'_>> {
    class.get_definition().filter(|it| has_members(*it) || it.get_template().is_none())
}

/// What a scope's child brings into it: itself, and what it holds in the open.
pub fn brought_in_by(child: Entity<'_>) -> Vec<Entity<'_>> {
    let is_open = match child.get_kind() {
        EntityKind::UsingDeclaration => return used_by(child),
        EntityKind::EnumDecl => !child.is_scoped(),
        _ => child.is_anonymous_record_decl(),
    };
    let mut all = Vec::new();
    if declaration::kind(child).is_some() && !is_specialization(child) && has_name(child) {
        all.push(child);
    }
    if is_open {
        all.extend(child.get_children().into_iter().flat_map(brought_in_by));
    }
    all
}

impl<'a> Found<'a> {
    fn add(
        &mut self,
        class: Entity<'a>,
        wanted: Wanted<'_>,
        hidden: &HashSet<String>,
        depth: usize,
    ) {
        let own = written_definition(class);
        self.has_patterns |= own.is_none();
        let Some(definition) = own.or_else(|| pattern_of(class)) else { return };

        let children = definition.get_children();
        let mut hiding = hidden.clone();
        for member in children.iter().copied().flat_map(brought_in_by) {
            let name = spelling::name(member);
            let is_inherited = !hidden.contains(&name) && !function::is_special(member);
            if (depth == 0 || is_inherited) && !matches!(wanted, Wanted::Named(it) if it != name) {
                self.members.push(member);
            }
            hiding.insert(name);
        }
        let bases = children
            .iter()
            .filter(|it| it.get_kind() == EntityKind::BaseSpecifier && wanted != Wanted::Own);
        for base in bases.filter_map(Entity::get_type) {
            self.has_unknown_base |= base.get_canonical_type().get_kind() != TypeKind::Record;
            if let Some(base) =
                base.get_canonical_type().get_declaration().filter(|_| depth < MAX_DEPTH)
            {
                self.add(base, wanted, &hiding, depth + 1);
            }
        }
    }
}

/// With a base that is unknown, Clang lets a class use the members of any other, even a final one.
fn probes(asked: &Asked<'_>, class: Entity<'_>, found: &Found<'_>, wanted: Wanted<'_>) -> String {
    let mut names = BTreeSet::new();
    let mut destructor = String::new();
    for member in &found.members {
        match template::declared_kind(*member) {
            EntityKind::Constructor => drop(names.insert("__type".to_owned())),
            EntityKind::Destructor => {
                destructor = attempt(
                    "using __destructor = decltype(::__cosmo_eval::__argument<__type &>().~__type());",
                )
            }
            _ => drop(names.insert(spelling::name(*member))),
        }
    }
    match wanted {
        Wanted::Named(name) if found.members.is_empty() => drop(names.insert(name.to_owned())),
        Wanted::All if found.has_unknown_base => {
            let offered =
                asked.reader.parser.complete(&format!("{}int __offer = __type::", asked.source));
            names.extend(
                offered
                    .into_iter()
                    .filter(|name| *name != spelling::name(class) && !name.starts_with('~')),
            );
        }
        _ => {}
    }
    let uses: String = names.iter().map(|name| format!("using __type::{name};\n")).collect();
    destructor
        + &attempt(&format!(
            "template <class _Base> struct __members : _Base {{\n{}{uses}}};",
            parameter_aliases(class)
        ))
}

/// A conversion's name may have the template's parameters in it, or the class's own aliases.
fn parameter_aliases(class: Entity<'_>) -> String {
    let Some(pattern) = pattern_of(class).filter(|it| it.get_kind() == EntityKind::ClassTemplate)
    else {
        return String::new();
    };
    let arguments =
        class.get_type().and_then(|it| it.get_template_argument_types()).unwrap_or_default();
    let alias = |(parameter, argument): (Entity<'_>, Option<Type<'_>>)| {
        let name = parameter.get_name().filter(|name| name != "_Base")?;
        Some(format!("using {name} = {};\n", spelling::canonical(argument?)))
    };
    pattern
        .get_children()
        .into_iter()
        .filter(|it| template::is_parameter(*it))
        .zip(arguments)
        .filter_map(alias)
        .collect()
}

fn method(asked: &Asked<'_>, member: Entity<'_>) -> Option<MethodFacts> {
    matches!(
        declaration::kind(member)?,
        Kind::Method | Kind::Constructor | Kind::Destructor | Kind::Conversion
    )
    .then_some(())?;
    let name = spelling::name(member);
    let symbol = declaration::object_symbol(member).filter(|_| !function::is_special(member));
    Some(MethodFacts {
        signature: function::signature(member, &name),
        access: declaration::access(member).unwrap_or(Access::Public),
        r#virtual: member.is_virtual_method(),
        r#static: member.is_static_method(),
        deleted: function::is_deleted(member),
        symbol: symbol.map(|it| declaration::without_prefix(asked, &it)),
        name,
    })
}

/// Its own, with those of anonymous unions and structs.
fn fields(class: Type<'_>) -> Vec<Entity<'_>> {
    let mut all = Vec::new();
    for field in class.get_fields().unwrap_or_default() {
        match field.get_type().map(|it| it.get_canonical_type()) {
            Some(inner)
                if inner.get_declaration().is_some_and(|it| it.is_anonymous_record_decl()) =>
            {
                all.extend(fields(inner))
            }
            _ => all.push(field),
        }
    }
    all
}

/// Looking up a field of an anonymous union finds a stand-in that libclang does not describe.
fn field_behind<'a>(class: Entity<'a>, member: Entity<'a>) -> Option<Entity<'a>> {
    if declaration::kind(member).is_some() {
        return Some(member);
    }
    let owner = member.get_semantic_parent().unwrap_or(class);
    fields(owner.get_type()?).into_iter().find(|field| field.get_name() == member.get_name())
}

fn has_members(class: Entity<'_>) -> bool {
    let is_member = |it: &Entity<'_>| {
        (it.is_declaration() && !template::is_parameter(*it))
            || it.get_kind() == EntityKind::BaseSpecifier
    };
    class.get_children().iter().any(is_member)
}

fn has_name(entity: Entity<'_>) -> bool {
    !spelling::is_unnamed(entity)
        && !entity.get_name().is_some_and(|name| name.starts_with("<deduction guide"))
}

/// It is found through its template, which is listed.
fn is_specialization(entity: Entity<'_>) -> bool {
    !template::is_template(entity) && entity.get_template().is_some_and(template::is_template)
}

/// Within a class, its own name is a member.
fn is_injected_name(member: Entity<'_>, class: Entity<'_>) -> bool {
    matches!(declaration::kind(member), Some(Kind::Struct | Kind::Class | Kind::Union))
        && member.get_name() == class.get_name()
}
