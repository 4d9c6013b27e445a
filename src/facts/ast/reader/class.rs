//! Lists the members of a class, with those that it inherits.
//!
//! libclang shows no members of a template's instantiation. So their names are taken from the
//! template, and a probe has Clang look each up in the instantiation.

use std::collections::{BTreeSet, HashMap, HashSet};

use clang::{Entity, EntityKind, Type, TypeKind};

use super::unit::{attempt, used_by};
use super::{Asked, Unfinished, declaration, expression, function, spelling, template};
use crate::facts::ast::{ClassMembers, FieldSpelling};
use crate::util::lex;
use crate::wire::{Access, CxxDeclarationKind as Kind, MethodFacts};

/// Bases nest no deeper in practice, but a template can be its own base.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted<'a> {
    /// What the class declares itself.
    Own,
    Named(&'a str),
    Starting(&'a str),
}

/// A member, and who may name it through the class that was asked about.
pub type Member<'a> = (Entity<'a>, Option<Access>);

/// The way from the class that was asked about to one of its bases.
#[derive(Clone)]
struct Route {
    depth: usize,
    /// The strictest on the way.
    access: Access,
    is_virtual: bool,
    /// The names that the classes on the way declare.
    hidden: HashSet<String>,
}

/// What the definitions of a class and its bases show.
#[derive(Default)]
struct Found<'a> {
    members: Vec<Member<'a>>,
    /// Members of virtual bases that a class hides, on whichever route they are reached.
    dominated: HashSet<Entity<'a>>,
    /// The access of each using-declaration whose target depends on a template's parameter.
    dependent_uses: HashMap<String, Access>,
    /// Whether some of them are a template's, and only stand for those of its instantiation.
    has_patterns: bool,
    /// The best access to a base that depends on a template's parameter, whose names are unknown.
    unknown_base: Option<Access>,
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
) -> Result<Vec<Member<'a>>, Unfinished> {
    let found = Found::of(class, wanted);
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
    members.retain(|member| is_written(member) && !is_copy_of_another(*member, class));
    let members = members.into_iter().flat_map(|member| field_behind(class, member));
    Ok(members.map(|member| (member, found.access_of(member))).collect())
}

/// The names that the definitions of a class and its bases show.
pub fn public_names(class: Entity<'_>) -> Vec<String> {
    let members = Found::of(class, Wanted::Starting("")).members.into_iter();
    members
        .filter(|(_, access)| *access == Some(Access::Public))
        .map(|(it, _)| spelling::name(it))
        .collect()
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
    let mut members =
        Vec::from_iter(members(asked, class, Wanted::Own)?.into_iter().map(|it| it.0));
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

impl Wanted<'_> {
    fn includes(self, name: &str) -> bool {
        match self {
            Self::Own => true,
            Self::Named(wanted) => name == wanted,
            Self::Starting(prefix) => name.starts_with(prefix),
        }
    }
}

impl<'a> Found<'a> {
    fn of(class: Entity<'a>, wanted: Wanted<'_>) -> Self {
        let mut found = Self::default();
        let start =
            Route { depth: 0, access: Access::Public, is_virtual: false, hidden: HashSet::new() };
        found.add(class, wanted, &start);
        found.members.retain(|(member, _)| !found.dominated.contains(member));
        found
    }

    fn add(&mut self, class: Entity<'a>, wanted: Wanted<'_>, route: &Route) {
        let own = written_definition(class);
        self.has_patterns |= own.is_none();
        let Some(definition) = own.or_else(|| pattern_of(class)) else { return };

        let children = definition.get_children();
        let mut hidden = route.hidden.clone();
        for child in &children {
            let members = brought_in_by(*child);
            let access = declaration::access(*child).map(|access| access.max(route.access));
            if child.get_kind() == EntityKind::UsingDeclaration && members.is_empty() {
                let name = child.get_name().unwrap_or_default();
                // One that inherits constructors is named after its base's type.
                let is_member = lex::is_qualified_name(&name) || name.starts_with("operator");
                let name = if is_member { name } else { spelling::name(class) };
                hidden.insert(name.clone());
                if !route.hidden.contains(&name) && (is_member || route.depth == 0) {
                    self.dependent_uses.insert(name, access.unwrap_or(route.access));
                }
            }
            for member in members.into_iter().filter(|it| !is_copy_of_another(*it, definition)) {
                let name = spelling::name(member);
                let is_special = function::is_special(member);
                // An inherited constructor keeps its own access, and is named after its new class.
                let access = if is_special { declaration::access(member) } else { access };
                let called = if is_special && member != *child {
                    spelling::name(class)
                } else {
                    name.clone()
                };
                if route.hidden.contains(&name) && route.is_virtual {
                    self.dominated.insert(member);
                }
                let is_reached = route.depth == 0 || !(is_special || route.hidden.contains(&name));
                if is_reached && wanted.includes(&called) {
                    self.members.push((member, access));
                }
                hidden.insert(name);
            }
        }
        if wanted == Wanted::Own || route.depth == MAX_DEPTH {
            return;
        }
        for base in children.iter().filter(|it| it.get_kind() == EntityKind::BaseSpecifier) {
            let Some(its_type) = base.get_type().map(|it| it.get_canonical_type()) else {
                continue;
            };
            let access = route.access.max(declaration::access(*base).unwrap_or(Access::Public));
            if its_type.get_kind() != TypeKind::Record {
                self.unknown_base = Some(access.min(self.unknown_base.unwrap_or(access)));
            }
            let is_virtual = route.is_virtual || base.is_virtual_base();
            let route =
                Route { depth: route.depth + 1, access, is_virtual, hidden: hidden.clone() };
            if let Some(class) = its_type.get_declaration() {
                self.add(class, wanted, &route);
            }
        }
    }

    /// A member of an instantiation is where its pattern is.
    fn access_of(&self, member: Entity<'_>) -> Option<Access> {
        let own = declaration::access(member)?;
        if function::is_special(member) {
            return Some(own);
        }
        let patterns =
            self.members.iter().filter(|(it, _)| it.get_location() == member.get_location());
        let found = patterns.filter_map(|(_, access)| *access).min();
        let used = self.dependent_uses.get(&spelling::name(member)).copied();
        found.or(used).or(Some(own.max(self.unknown_base.unwrap_or(own))))
    }
}

/// `using Base::Base` brings in every constructor, but none that copies or moves a base is inherited.
fn is_copy_of_another(member: Entity<'_>, class: Entity<'_>) -> bool {
    let owner = member.get_semantic_parent().map(|it| it.get_canonical_entity());
    (member.is_copy_constructor() || member.is_move_constructor())
        && owner != Some(class.get_canonical_entity())
}

/// With a base that is unknown, Clang lets a class use the members of any other, even a final one.
fn probes(asked: &Asked<'_>, class: Entity<'_>, found: &Found<'_>, wanted: Wanted<'_>) -> String {
    let mut names = BTreeSet::new();
    let mut destructor = String::new();
    for name in found.dependent_uses.keys().filter(|name| wanted.includes(name)) {
        names.insert(if *name == spelling::name(class) {
            "__type".to_owned()
        } else {
            name.clone()
        });
    }
    for (member, _) in &found.members {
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
        Wanted::Named(name) if names.is_empty() && destructor.is_empty() => {
            names.insert(name.to_owned());
        }
        Wanted::Starting(_) if found.unknown_base.is_some() => {
            let offered =
                asked.reader.parser.complete(&format!("{}int __offer = __type::", asked.source));
            names.extend(offered.into_iter().filter(|name| {
                *name != spelling::name(class) && !name.starts_with('~') && wanted.includes(name)
            }));
        }
        _ => {}
    }
    // A function or a variable may hide the class's name, but not before `::`.
    let aliased =
        asked.block.aliased().ok().and_then(|it| it.get_canonical_type().get_declaration());
    let is_aliased =
        aliased.is_some_and(|it| it.get_canonical_entity() == class.get_canonical_entity());
    let mut uses = String::new();
    for name in names {
        let own = if name == "__type" { spelling::name(class) } else { name.clone() };
        uses += &match is_aliased {
            true => format!("using __type::{name};\n"),
            false => format!("using ::{}::{own};\n", spelling::qualified_name(class)),
        };
    }
    // A static member of an instantiation gets its value only when that is needed.
    let value = match (wanted, &found.members[..]) {
        (Wanted::Named(name), [] | [_])
            if found.members.iter().all(|(it, _)| it.get_kind() == EntityKind::VarDecl) =>
        {
            attempt(&format!("constexpr auto __value = __type::{name};"))
        }
        _ => String::new(),
    };
    destructor
        + &value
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
