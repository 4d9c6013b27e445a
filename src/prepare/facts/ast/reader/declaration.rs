//! Describes one declaration.

use clang::{
    Accessibility, Availability, Entity, EntityKind, EvaluationResult, ExceptionSpecification,
    Linkage, RefQualifier, StorageClass, Type, TypeKind,
};

use super::places::SourcePlace;
use super::{Asked, comment, shape, spelling};
use crate::util::lex;
use crate::wire::{
    Access, CxxDeclaration, CxxDeclarationKind as Kind, CxxParameter, Span, TemplateParameter,
    TemplateParameterKind,
};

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
    let location = place.map_or_else(|| Span::new("<built-in>", 1, 1), |it| places.span(it));
    let mut declaration = CxxDeclaration {
        qualified_name: spelling::qualified_name(entity),
        header: place.and_then(|it| places.header(it)),
        doc: doc(asked, shown).or_else(|| doc(asked, entity)),
        deprecated: (entity.get_availability() == Availability::Deprecated).then_some(true),
        access: access(entity),
        template_params: template_parameters(shown, kind),
        ..CxxDeclaration::new(spelling::name(entity), kind, location)
    };
    match kind {
        Kind::Function
        | Kind::Method
        | Kind::Constructor
        | Kind::Destructor
        | Kind::Conversion
        | Kind::FunctionTemplate => {
            add_function(&mut declaration, entity);
        }
        Kind::Alias => declaration.r#type = entity.get_typedef_underlying_type().map(shape::of),
        Kind::Struct | Kind::Class | Kind::Union | Kind::Enum | Kind::Field => {
            declaration.r#type = entity.get_type().map(shape::of)
        }
        Kind::Enumerator | Kind::Variable => {
            declaration.r#type = entity.get_type().map(shape::of);
            declaration.value = constant(entity);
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
    if !has_symbol || is_in_template(entity) {
        return None;
    }
    let symbol = entity.get_mangled_name()?;
    // For Microsoft's ABI, this is the one that also destroys virtual bases. Few classes have it.
    if symbol.starts_with("??_D") {
        entity.get_mangled_names()?.into_iter().next()
    } else {
        Some(symbol)
    }
}

pub fn without_prefix(asked: &Asked<'_>, object_symbol: &str) -> String {
    object_symbol.strip_prefix(&asked.parsed.symbol_prefix()).unwrap_or(object_symbol).to_owned()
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
        Some(ComputedNoexcept) if !is_in_template(function) => {
            let is_true = its_type.get_display_name().ends_with("noexcept(true)");
            Some(is_true || its_type.get_canonical_type().get_exception_specification().is_some())
        }
        Some(ComputedNoexcept | Unevaluated | Uninstantiated | Unparsed) => None,
    }
}

pub fn is_deleted(function: Entity<'_>) -> bool {
    function.get_availability() == Availability::Unavailable
        && spelling::printed(function).contains("= delete")
}

/// The value of an enumerator or a constant, if it is a string or has at most 64 bits.
pub fn constant(entity: Entity<'_>) -> Option<String> {
    let its_type = entity.get_type()?.get_canonical_type();
    if is_in_template(entity) {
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

fn add_function(declaration: &mut CxxDeclaration, function: Entity<'_>) {
    let Some(its_type) = function.get_type() else { return };
    let kind = function.get_template_kind().unwrap_or(function.get_kind());
    declaration.r#type = Some(shape::of(its_type));
    declaration.signature = Some(signature(function, &declaration.name));
    declaration.params = Some(parameters(function, its_type));
    declaration.variadic = Some(its_type.is_variadic());
    declaration.noexcept = is_noexcept(function);
    declaration.deleted = Some(is_deleted(function));
    if !matches!(kind, EntityKind::Constructor | EntityKind::Destructor) {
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

/// They are read from Clang's printing, because libclang shows them only for some kinds of template.
fn template_parameters(entity: Entity<'_>, kind: Kind) -> Option<Vec<TemplateParameter>> {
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
            .filter(|it| is_template_parameter(**it))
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
        TemplateParameter {
            name,
            kind,
            pack: head.rsplit('>').next().is_some_and(|it| it.contains("...")),
            default,
        }
    };
    Some(spelling::angled(list).into_iter().enumerate().map(parameter).collect())
}

fn is_template_parameter(entity: Entity<'_>) -> bool {
    use EntityKind::*;
    matches!(
        entity.get_kind(),
        TemplateTypeParameter | NonTypeTemplateParameter | TemplateTemplateParameter
    )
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
    let kind = function.get_template_kind().unwrap_or(function.get_kind());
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

fn is_in_template(entity: Entity<'_>) -> bool {
    use EntityKind::*;
    let mut scopes = std::iter::successors(Some(entity), Entity::get_semantic_parent);
    scopes.any(|it| {
        matches!(
            it.get_kind(),
            ClassTemplate | ClassTemplatePartialSpecialization | FunctionTemplate
        )
    })
}

fn is_builtin(entity: Entity<'_>) -> bool {
    entity.get_location().is_none_or(|it| it.get_file_location().file.is_none())
}

fn doc(asked: &Asked<'_>, entity: Entity<'_>) -> Option<String> {
    let places = &asked.reader.places;
    let range = entity.get_range()?;
    let SourcePlace { file, line, column } = places.of(Some(range.get_start()))?;
    let end = places.of(Some(range.get_end())).filter(|end| end.file == file)?;
    comment::of(&places.lines(file), line as usize - 1..=end.line as usize - 1, column as usize - 1)
}
