//! Describes one declaration.

use clang::{Accessibility, Availability, Entity, EntityKind, Linkage, StorageClass};

use super::places::SourcePlace;
use super::{Asked, class, comment, constant, function, shape, spelling, template};
use crate::util::lex;
use crate::wire::{Access, CxxDeclaration, CxxDeclarationKind as Kind};

/// What it declares, unless that is nothing which can be named.
pub fn kind(entity: Entity<'_>) -> Option<Kind> {
    Some(match entity.get_kind() {
        EntityKind::Namespace | EntityKind::NamespaceAlias => Kind::Namespace,
        EntityKind::StructDecl => Kind::Struct,
        EntityKind::ClassDecl => Kind::Class,
        EntityKind::UnionDecl => Kind::Union,
        EntityKind::EnumDecl => Kind::Enum,
        EntityKind::EnumConstantDecl => Kind::Enumerator,
        EntityKind::FunctionDecl => Kind::Function,
        EntityKind::Method => Kind::Method,
        EntityKind::Constructor => Kind::Constructor,
        EntityKind::Destructor => Kind::Destructor,
        EntityKind::ConversionFunction => Kind::Conversion,
        EntityKind::FieldDecl => Kind::Field,
        EntityKind::VarDecl => Kind::Variable,
        EntityKind::TypedefDecl | EntityKind::TypeAliasDecl => Kind::Alias,
        EntityKind::ClassTemplate => Kind::ClassTemplate,
        EntityKind::FunctionTemplate => Kind::FunctionTemplate,
        EntityKind::TypeAliasTemplateDecl => Kind::AliasTemplate,
        // libclang has no kind for a variable template, and only lately one for a concept.
        EntityKind::UnexposedDecl | EntityKind::NotImplemented
            if entity.is_declaration() && entity.get_type().is_none() =>
        {
            entity.get_name()?;
            let printed = spelling::printed(entity);
            printed.starts_with("template <").then_some(())?;
            if lex::has_word(&printed, "concept") { Kind::Concept } else { Kind::VariableTemplate }
        }
        _ => return None,
    })
}

/// The one of its declarations that a reader wants to be shown.
pub fn principal(entity: Entity<'_>) -> Entity<'_> {
    match kind(entity) {
        Some(Kind::Struct | Kind::Class | Kind::Union | Kind::Enum | Kind::ClassTemplate) => {
            entity.get_definition().unwrap_or(entity)
        }
        Some(
            Kind::Function
            | Kind::Method
            | Kind::FunctionTemplate
            | Kind::Variable
            | Kind::Namespace,
        ) => {
            // Clang itself declares a library function first, at the place where a header does.
            let first = entity.get_canonical_entity();
            let is_clangs = first.get_location() == entity.get_location() || is_builtin(first);
            if is_clangs { entity } else { first }
        }
        _ => entity,
    }
}

pub fn describe(asked: &Asked<'_>, entity: Entity<'_>) -> Option<CxxDeclaration> {
    let kind = kind(entity)?;
    let shown = principal(entity);
    let places = &asked.reader.places;
    let place = places.of(shown.get_location());
    let location = places.span(place);
    let mut declaration = CxxDeclaration {
        qualified_name: spelling::qualified_name(entity),
        header: place.and_then(|it| places.header(it)),
        doc: doc(asked, shown).or_else(|| doc(asked, entity)),
        deprecated: (entity.get_availability() == Availability::Deprecated).then_some(true),
        access: access(entity),
        template_params: template::parameters(shown, kind),
        ..CxxDeclaration::new(spelling::name(entity), kind, location)
    };
    match kind {
        Kind::Function
        | Kind::Method
        | Kind::Constructor
        | Kind::Destructor
        | Kind::Conversion
        | Kind::FunctionTemplate => {
            function::add_parts(asked, &mut declaration, entity);
        }
        Kind::Alias => declaration.r#type = entity.get_typedef_underlying_type().map(shape::of),
        Kind::Struct | Kind::Class | Kind::Union | Kind::Enum => {
            declaration.r#type = entity.get_type().map(shape::of)
        }
        Kind::Field => {
            declaration.r#type = entity.get_type().map(shape::of);
            declaration.default = initializer(entity);
        }
        Kind::Enumerator => {
            declaration.r#type = entity.get_type().map(shape::of);
            declaration.value = constant::of_enumerator(asked, entity);
        }
        Kind::Variable => {
            declaration.r#type = entity.get_type().map(shape::of);
            declaration.value = constant::value(entity);
        }
        _ => {}
    }
    if kind == Kind::Variable {
        declaration.r#static = Some(
            declaration.access.is_some()
                || entity.get_storage_class() == Some(StorageClass::Static),
        );
    }
    if entity.get_linkage() == Some(Linkage::External) {
        declaration.object_symbol = object_symbol(entity);
        declaration.symbol =
            declaration.object_symbol.as_deref().map(|it| without_prefix(asked, it));
    }
    Some(declaration)
}

pub fn access(entity: Entity<'_>) -> Option<Access> {
    Some(match entity.get_accessibility()? {
        Accessibility::Public => Access::Public,
        Accessibility::Protected => Access::Protected,
        Accessibility::Private => Access::Private,
    })
}

/// The symbol that a call of a function, or a use of a variable, refers to.
pub fn object_symbol(entity: Entity<'_>) -> Option<String> {
    let has_symbol = matches!(
        kind(entity)?,
        Kind::Function
            | Kind::Method
            | Kind::Constructor
            | Kind::Destructor
            | Kind::Conversion
            | Kind::Variable
    );
    if !has_symbol || template::encloses(entity) {
        return None;
    }
    let symbol = entity.get_mangled_name()?;
    // For Microsoft's ABI, this is the one that also destroys virtual bases. Few classes have it.
    if symbol.starts_with("??_D") {
        entity.get_mangled_names()?.into_iter().next()
    } else {
        Some(format!("{symbol}{}", function::symbol_suffix(entity, &symbol)?))
    }
}

pub fn without_prefix(asked: &Asked<'_>, object_symbol: &str) -> String {
    object_symbol.strip_prefix(asked.parsed.symbol_prefix()).unwrap_or(object_symbol).to_owned()
}

/// A field's default initializer. An instantiation gets its own only when a constructor needs it, so
/// it is always read from the template.
fn initializer(field: Entity<'_>) -> Option<String> {
    let pattern = field
        .get_semantic_parent()
        .filter(|it| it.get_template().is_some())
        .and_then(class::pattern_of);
    let in_pattern = pattern.and_then(|it| {
        it.get_children().into_iter().find(|it| it.get_location() == field.get_location())
    });
    let printed = in_pattern.unwrap_or(field).get_pretty_printer().print();
    let braced = || Some(printed[printed.find(" {")? + 1..].to_owned());
    let is_assigned = printed
        .split(" {")
        .next()
        .is_some_and(|it| spelling::default_in(&format!("{it} {{")).is_some());
    if is_assigned { spelling::default_in(&printed) } else { braced() }
}

fn is_builtin(entity: Entity<'_>) -> bool {
    entity.get_location().is_none_or(|it| it.get_file_location().file.is_none())
}

fn doc(asked: &Asked<'_>, entity: Entity<'_>) -> Option<String> {
    let places = &asked.reader.places;
    let range = entity.get_range()?;
    let SourcePlace { file, line, column } = places.of(Some(range.get_start()))?;
    let end = places.of(Some(range.get_end())).filter(|end| end.file == file)?;
    let start = comment::Position { line: line as usize - 1, column: column as usize - 1 };
    let end = comment::Position { line: end.line as usize - 1, column: end.column as usize - 1 };
    comment::of(&places.lines(file), start, end)
}
