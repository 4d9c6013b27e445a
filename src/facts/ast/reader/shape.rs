//! Describes a type as a tree.

use clang::{CallingConvention, Entity, EntityKind, Type, TypeKind as ClangKind};

use super::{class, spelling};
use crate::wire::{TypeKind, TypeShape};

/// Below this depth a shape has only its spellings and kind. JSON readers refuse much deeper trees.
const MAX_DEPTH: usize = 24;

pub fn of(described: Type<'_>) -> TypeShape {
    at_depth(described, 0)
}

/// A function's parameter types, with each array and function as the pointer that it stands for.
pub fn parameters(function: Type<'_>) -> Vec<TypeShape> {
    parameters_at(function, 0)
}

fn at_depth(described: Type<'_>, depth: usize) -> TypeShape {
    let described = spelling::without_own_alias(described);
    let resolved = described.get_canonical_type();
    let mut shape = TypeShape {
        spelling: spelling::declared(described),
        canonical: spelling::canonical(described),
        kind: kind(resolved),
        r#const: resolved.is_const_qualified().then_some(true),
        volatile: resolved.is_volatile_qualified().then_some(true),
        ..TypeShape::default()
    };
    if depth < MAX_DEPTH {
        add_parts(&mut shape, without_outer_aliases(described), depth + 1);
    }
    shape
}

fn add_parts(shape: &mut TypeShape, described: Type<'_>, depth: usize) {
    let part = |part: Option<Type<'_>>| part.map(|it| Box::new(at_depth(it, depth)));
    match shape.kind {
        TypeKind::Pointer | TypeKind::MemberPointer => {
            shape.element = part(described.get_pointee_type())
        }
        TypeKind::Reference => {
            // A reference to a reference has collapsed only in the canonical type.
            let resolved = described.get_canonical_type();
            let target = described
                .get_pointee_type()
                .filter(|it| kind(it.get_canonical_type()) != TypeKind::Reference);
            shape.element = part(target.or(resolved.get_pointee_type()));
            shape.rvalue = Some(resolved.get_kind() == ClangKind::RValueReference);
        }
        TypeKind::Array => {
            shape.count = described.get_size().map(|count| count as u64);
            shape.complete = Some(described.get_kind() != ClangKind::IncompleteArray);
            shape.element = part(described.get_element_type());
            qualify_element(shape);
        }
        TypeKind::Enum => {
            shape.element =
                part(described.get_declaration().and_then(|it| it.get_enum_underlying_type()))
        }
        TypeKind::Function => {
            shape.params = Some(parameters_at(described, depth));
            shape.returns = part(described.get_result_type());
            shape.variadic = Some(described.is_variadic());
            shape.convention =
                described.get_calling_convention().map(|it| convention(it).to_owned());
        }
        TypeKind::Struct | TypeKind::Class | TypeKind::Union => {
            if let Some(class) = described.get_declaration() {
                shape.complete =
                    Some(class.get_definition().or_else(|| class::pattern_of(class)).is_some());
                add_template(shape, class, depth);
            }
        }
        _ => {}
    }
}

/// Clang keeps the qualifiers of an array's elements on the array.
fn qualify_element(array: &mut TypeShape) {
    let Some(element) = &mut array.element else { return };
    for (word, of_array, of_element) in [
        ("const", array.r#const, &mut element.r#const),
        ("volatile", array.volatile, &mut element.volatile),
    ] {
        if of_array.is_none() || of_element.replace(true).is_some() {
            continue;
        }
        for text in [&mut element.spelling, &mut element.canonical] {
            // A pointer's qualifier follows its last `*`.
            let is_pointer = matches!(
                element.kind,
                TypeKind::Pointer | TypeKind::MemberPointer | TypeKind::Array
            );
            let declarator = text.find(")(").or(text.find(")[")).unwrap_or(text.len());
            match text[..declarator]
                .rfind('*')
                .filter(|at| is_pointer && !text[*at..declarator].contains('>'))
            {
                Some(at) => text.insert_str(at + 1, word),
                None => text.insert_str(0, &format!("{word} ")),
            }
        }
    }
    qualify_element(element);
}

fn add_template(shape: &mut TypeShape, class: Entity<'_>, depth: usize) {
    let Some(class_type) = class.get_type() else { return };
    let Some(types) = class_type.get_canonical_type().get_template_argument_types() else { return };
    let template = spelling::qualified_name(class);
    let spelled = spelling::canonical(class_type);
    // Clang leaves out the defaults when it spells them, and only that shows the arguments that are no types.
    let texts = spelled.strip_prefix(&template).map(spelling::angled).unwrap_or_default();
    let argument = |(text, given): (&str, Option<Type<'_>>)| match given {
        Some(given) => at_depth(given, depth),
        None => TypeShape {
            spelling: text.to_owned(),
            canonical: text.to_owned(),
            ..TypeShape::default()
        },
    };
    shape.args = Some(texts.into_iter().zip(types).map(argument).collect());
    shape.template = Some(template);
}

fn parameters_at(function: Type<'_>, depth: usize) -> Vec<TypeShape> {
    let function = without_outer_aliases(function);
    let written = function.get_argument_types().unwrap_or_default();
    let adjusted = function.get_canonical_type().get_argument_types().unwrap_or_default();
    let parameter = |(written, adjusted): (Type<'_>, Type<'_>)| {
        let decays =
            matches!(kind(written.get_canonical_type()), TypeKind::Array | TypeKind::Function);
        at_depth(if decays { adjusted } else { written }, depth)
    };
    written.into_iter().zip(adjusted).map(parameter).collect()
}

/// The type itself, whose parts still have their aliases if libclang can get at them.
fn without_outer_aliases(described: Type<'_>) -> Type<'_> {
    let resolved = described.get_canonical_type();
    let inner = match described.get_kind() {
        same if same == resolved.get_kind()
            && same != ClangKind::Record
            && same != ClangKind::Enum =>
        {
            return described;
        }
        ClangKind::Elaborated => described.get_elaborated_type(),
        ClangKind::Typedef => {
            described.get_declaration().and_then(|it| it.get_typedef_underlying_type())
        }
        _ => None,
    };
    inner.map_or(resolved, without_outer_aliases)
}

fn kind(resolved: Type<'_>) -> TypeKind {
    match resolved.get_kind() {
        ClangKind::Void => TypeKind::Void,
        ClangKind::Bool => TypeKind::Bool,
        ClangKind::Float
        | ClangKind::Double
        | ClangKind::LongDouble
        | ClangKind::Float128
        | ClangKind::Float16
        | ClangKind::Half => TypeKind::Float,
        ClangKind::Pointer => TypeKind::Pointer,
        ClangKind::MemberPointer => TypeKind::MemberPointer,
        ClangKind::LValueReference | ClangKind::RValueReference => TypeKind::Reference,
        ClangKind::ConstantArray | ClangKind::IncompleteArray | ClangKind::DependentSizedArray => {
            TypeKind::Array
        }
        ClangKind::FunctionPrototype => TypeKind::Function,
        ClangKind::Enum => TypeKind::Enum,
        ClangKind::Record => match resolved.get_declaration().map(|class| class.get_kind()) {
            Some(EntityKind::StructDecl) => TypeKind::Struct,
            Some(EntityKind::UnionDecl) => TypeKind::Union,
            _ => TypeKind::Class,
        },
        _ if resolved.is_integer() => TypeKind::Integer,
        _ => kind_by_name(&resolved.get_display_name()),
    }
}

/// libclang has no kind for the newer numbers.
fn kind_by_name(name: &str) -> TypeKind {
    match name.rsplit(' ').next().unwrap_or_default() {
        "char8_t" => TypeKind::Integer,
        "__bf16" | "__ibm128" => TypeKind::Float,
        word if word.starts_with("_BitInt(") => TypeKind::Integer,
        _ => TypeKind::Other,
    }
}

fn convention(convention: CallingConvention) -> &'static str {
    match convention {
        CallingConvention::Cdecl => "cdecl",
        CallingConvention::Fastcall => "fastcall",
        CallingConvention::Pascal => "pascal",
        CallingConvention::Stdcall => "stdcall",
        CallingConvention::Thiscall => "thiscall",
        CallingConvention::Vectorcall => "vectorcall",
        CallingConvention::Swift => "swiftcall",
        CallingConvention::PreserveMost => "preserve_most",
        CallingConvention::PreserveAll => "preserve_all",
        CallingConvention::Aapcs => "aapcs",
        CallingConvention::AapcsVfp => "aapcs-vfp",
        CallingConvention::IntelOcl => "intel_ocl_bicc",
        CallingConvention::RegCall => "regcall",
        CallingConvention::SysV64 => "sysv_abi",
        CallingConvention::Win64 => "ms_abi",
        CallingConvention::Unexposed => "other",
    }
}
