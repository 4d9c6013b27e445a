//! Answers `lookup` and `members`.

use std::collections::{BTreeSet, HashSet};

use clang::{Entity, EntityKind, TypeKind};

use super::class::{self, Member, Wanted};
use super::places::{Places, SourcePlace};
use super::unit::{ask, attempt};
use super::{Asked, Reader, Unfinished, declaration, library, macros, spelling};
use crate::facts::query::{Listing, split_scope, unexpanded};
use crate::wire::{CxxDeclaration, DeclarationList};

const GLOBAL: &str = "::";

const MAX_DECLARATIONS: usize = 100_000;

/// What a text turned out to name.
#[derive(Clone, Copy)]
enum NamedScope<'a> {
    Namespace(Entity<'a>),
    /// A class, or a class template.
    Class(Entity<'a>),
    Enum(Entity<'a>),
}

pub fn lookup_probes(reader: &Reader<'_>, name: &str) -> String {
    let (scope, last) = split_scope(name.trim_start_matches(GLOBAL));
    let mut probes = scope.map(scope_probes).unwrap_or_default();
    if scope.is_none() && reader.places.macros().contains_key(last) {
        return macros::probe(reader.places, last)
            + &unexpanded(last, &name_probes("__found", name));
    }
    probes += &name_probes("__found", name);
    if name.ends_with('>') && !last.starts_with("operator") {
        probes += &attempt(&format!("using __instantiation = {name};"));
    }
    probes
}

pub fn lookup(asked: &Asked<'_>, name: &str) -> Result<DeclarationList, Unfinished> {
    let (scope, last) = split_scope(name.trim_start_matches(GLOBAL));
    let instantiation =
        asked.block.get("__instantiation").and_then(|it| it.get_typedef_underlying_type());
    let entities = match (instantiation, scope.and_then(|_| named_scope(asked))) {
        (Some(class), _) => outside_classes(class.get_canonical_type().get_declaration()),
        (_, Some(NamedScope::Class(class))) => {
            class::members(asked, class, Wanted::Named(&normal_name(last)))?
        }
        (_, Some(NamedScope::Enum(found))) => outside_classes(
            enumerators(found).into_iter().filter(|it| it.get_name().as_deref() == Some(last)),
        ),
        _ => outside_classes(named_by(asked, "__found")),
    };
    let is_macro = scope.is_none() && asked.reader.places.macros().contains_key(last);
    listed(asked, entities, if is_macro { vec![last] } else { Vec::new() })
}

pub fn members_probes(reader: &Reader<'_>, listing: &Listing) -> String {
    if listing.scope != GLOBAL {
        return scope_probes(&listing.scope);
    }
    let Ok(files) = listed_files(reader.places, listing) else { return String::new() };
    let names = macro_names(reader.places, &listing.prefix, files.as_ref());
    names.into_iter().map(|name| macros::probe(reader.places, name)).collect()
}

pub fn members(asked: &Asked<'_>, listing: &Listing) -> Result<DeclarationList, Unfinished> {
    let Listing { scope, prefix, .. } = listing;
    let places = asked.reader.places;
    let files = listed_files(places, listing)?;
    let in_scope = |path: &[_]| in_namespace(asked.parsed.global_scope(), path);
    let starts = |entity: &Entity<'_>| spelling::name(*entity).starts_with(prefix);
    let starting = |all: Vec<_>| outside_classes(all.into_iter().filter(starts));
    let mut entities = match named_scope(asked) {
        _ if scope == GLOBAL => starting(in_scope(&[])),
        Some(NamedScope::Namespace(namespace)) => starting(in_scope(&path_to(namespace))),
        Some(NamedScope::Class(class)) if class.get_definition().is_some() => {
            class::members(asked, class, Wanted::Starting(prefix))?
        }
        Some(NamedScope::Enum(found)) => starting(enumerators(found)),
        None if asked.block.get("__type").is_some() => {
            return Err(Unfinished::Failed(format!(
                "'{scope}' is not a namespace, a class or an enum"
            )));
        }
        _ => return Err(Unfinished::Unknown(ask(&format!("using {scope}::__cosmo_absent;")))),
    };
    // A function that two headers declare belongs to both.
    let is_wanted = |place: SourcePlace| files.as_ref().is_none_or(|all| all.contains(&place.file));
    entities.retain(|(entity, _)| places.of(entity.get_location()).is_some_and(is_wanted));
    let macros =
        if scope == GLOBAL { macro_names(places, prefix, files.as_ref()) } else { Vec::new() };
    listed(asked, entities, macros)
}

/// `None` stands for all files.
fn listed_files(places: &Places, listing: &Listing) -> Result<Option<BTreeSet<usize>>, Unfinished> {
    let Some(header) = &listing.header else { return Ok(None) };
    match places.file_named(header) {
        Some(file) if listing.included => Ok(Some(library::files_of(places, file, header))),
        Some(file) => Ok(Some(BTreeSet::from([file]))),
        None => Err(Unfinished::Failed(format!("the context does not include {header}"))),
    }
}

/// Each has the access that it was declared with, if any.
fn outside_classes<'a>(entities: impl IntoIterator<Item = Entity<'a>>) -> Vec<Member<'a>> {
    entities.into_iter().map(|entity| (entity, declaration::access(entity))).collect()
}

fn listed(
    asked: &Asked<'_>,
    mut entities: Vec<Member<'_>>,
    macro_names: Vec<&str>,
) -> Result<DeclarationList, Unfinished> {
    // A member that is reached by several routes has the best access of them.
    entities.sort_by_key(|(_, access)| std::cmp::Reverse(*access));
    // The last declaration of a function has all its default arguments.
    let mut seen = HashSet::new();
    entities.reverse();
    entities.retain(|(entity, _)| seen.insert(entity.get_canonical_entity()));
    entities.reverse();
    if entities.len() + macro_names.len() > MAX_DECLARATIONS {
        let why = format!(
            "it has more than {MAX_DECLARATIONS} declarations; give a `prefix` or a `header`"
        );
        return Err(Unfinished::Failed(why));
    }

    let places = &asked.reader.places;
    let mut all: Vec<(Option<SourcePlace>, CxxDeclaration)> = Vec::new();
    for (entity, access) in entities {
        let place = places.of(declaration::principal(entity).get_location());
        all.extend(
            declaration::describe(asked, entity).map(|it| (place, CxxDeclaration { access, ..it })),
        );
    }
    for name in macro_names {
        let definition = &places.macros()[name];
        all.push((
            macros::place(places, name, definition),
            macros::describe(asked, name, definition),
        ));
    }
    all.sort_by_key(|(place, _)| place.map(|it| places.order(it)));
    Ok(DeclarationList { declarations: all.into_iter().map(|(_, it)| it).collect() })
}

/// Those that a header defines, and so not Clang's own.
fn macro_names<'a>(
    places: &'a Places,
    prefix: &str,
    files: Option<&BTreeSet<usize>>,
) -> Vec<&'a str> {
    let is_wanted = |file: usize| files.is_none_or(|all| all.contains(&file));
    let all = places.macros().iter();
    let wanted =
        all.filter(|(name, it)| name.starts_with(prefix) && it.file.is_some_and(is_wanted));
    wanted.map(|(name, _)| name.as_str()).collect()
}

/// Tries a text as a type, and as the name of a namespace or a template.
fn scope_probes(scope: &str) -> String {
    attempt(&format!("using __type = {scope};"))
        + &class::completing()
        + &name_probes("__scope", scope)
}

/// A using-declaration finds all that has a name, other than a namespace.
fn name_probes(probe: &str, name: &str) -> String {
    let name = name.trim_start_matches(GLOBAL);
    attempt(&format!(
        "namespace {probe} {{ using ::{name}; }}\nnamespace {probe}_namespace = ::{name};"
    ))
}

fn named_by<'a>(asked: &Asked<'a>, probe: &str) -> Vec<Entity<'a>> {
    let mut found = asked.block.used_in(probe);
    found.extend(found.clone().into_iter().filter_map(namesake));
    found.extend(asked.block.get(&format!("{probe}_namespace")).and_then(aliased_namespace));
    found
}

/// The class in `typedef struct P {} P`, which Clang finds only as the alias.
fn namesake(alias: Entity<'_>) -> Option<Entity<'_>> {
    let class = alias.get_typedef_underlying_type()?.get_canonical_type().get_declaration()?;
    let is_same = spelling::qualified_name(class) == spelling::qualified_name(alias);
    (is_same && !spelling::is_unnamed(class)).then_some(class)
}

fn aliased_namespace(alias: Entity<'_>) -> Option<Entity<'_>> {
    alias
        .get_children()
        .into_iter()
        .rfind(|it| it.get_kind() == EntityKind::NamespaceRef)?
        .get_reference()
}

fn named_scope<'a>(asked: &Asked<'a>) -> Option<NamedScope<'a>> {
    for mut named in named_by(asked, "__scope") {
        while named.get_kind() == EntityKind::NamespaceAlias {
            named = aliased_namespace(named)?;
        }
        match named.get_kind() {
            EntityKind::Namespace => return Some(NamedScope::Namespace(named)),
            EntityKind::ClassTemplate
            | EntityKind::StructDecl
            | EntityKind::ClassDecl
            | EntityKind::UnionDecl => {
                return Some(NamedScope::Class(named));
            }
            EntityKind::EnumDecl => return Some(NamedScope::Enum(named)),
            _ => {}
        }
    }
    let resolved = asked.block.aliased().ok()?.get_canonical_type();
    match resolved.get_kind() {
        TypeKind::Record => resolved.get_declaration().map(NamedScope::Class),
        TypeKind::Enum => resolved.get_declaration().map(NamedScope::Enum),
        _ => None,
    }
}

fn enumerators(of: Entity<'_>) -> Vec<Entity<'_>> {
    let children = of.get_definition().unwrap_or(of).get_children();
    children.into_iter().filter(|it| it.get_kind() == EntityKind::EnumConstantDecl).collect()
}

/// The namespaces from the global one down to this.
fn path_to(namespace: Entity<'_>) -> Vec<Entity<'_>> {
    let scopes = std::iter::successors(Some(namespace), Entity::get_semantic_parent);
    let mut path: Vec<_> = scopes
        .filter(|it| it.get_kind() == EntityKind::Namespace)
        .map(|it| it.get_canonical_entity())
        .collect();
    path.reverse();
    path
}

/// The members of the namespace at the end of `path`, from each block in `scope` that opens it.
fn in_namespace<'a>(scope: Entity<'a>, path: &[Entity<'a>]) -> Vec<Entity<'a>> {
    let mut found = Vec::new();
    for child in scope.get_children() {
        let is_namespace = child.get_kind() == EntityKind::Namespace;
        if is_linkage_block(child) {
            found.extend(in_namespace(child, path));
        } else if let [next, rest @ ..] = path {
            if is_namespace && child.get_canonical_entity() == *next {
                found.extend(in_namespace(child, rest));
            }
        } else if is_namespace && (child.is_inline_namespace() || spelling::is_unnamed(child)) {
            found.extend(in_namespace(child, path));
        } else if !defines_member_of_another(child) {
            found.extend(class::brought_in_by(child));
        }
    }
    found
}

/// An older libclang has no kind for `extern "C" {`.
fn is_linkage_block(entity: Entity<'_>) -> bool {
    matches!(entity.get_kind(), EntityKind::LinkageSpec | EntityKind::UnexposedDecl)
        && entity.get_name().is_none()
}

fn defines_member_of_another(entity: Entity<'_>) -> bool {
    let canonical = |scope: Option<Entity<'_>>| scope.map(|it| it.get_canonical_entity().get_usr());
    let (owner, holder) = (entity.get_semantic_parent(), entity.get_lexical_parent());
    owner != holder && canonical(owner) != canonical(holder)
}

/// Clang writes `operator==`, but `operator new`.
fn normal_name(name: &str) -> String {
    match name.strip_prefix("operator ") {
        Some(mark) if !mark.starts_with(|first: char| first.is_alphabetic() || first == '_') => {
            format!("operator{}", mark.replace(' ', ""))
        }
        _ => name.to_owned(),
    }
}
