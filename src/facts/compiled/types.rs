//! Assembles the facts of a type. Every offset and size is one that Clang printed.

use super::constants::*;
use super::ir::{DebugNode, Ir};
use super::layouts::{Layout, Layouts};
use crate::wire::{Access, BaseFacts, BitRange, Enumerator, FieldFacts, TypeFacts, TypeKind};

/// Each trait's name, and its bit in `__traits`.
const TRAITS: &[(&str, i32)] = &[
    ("triviallyCopyable", TRIVIALLY_COPYABLE_BIT),
    ("standardLayout", STANDARD_LAYOUT_BIT),
    ("polymorphic", POLYMORPHIC_BIT),
    ("abstract", ABSTRACT_BIT),
    ("final", FINAL_BIT),
    ("empty", EMPTY_BIT),
    ("aggregate", AGGREGATE_BIT),
    ("trivial", TRIVIAL_BIT),
    ("triviallyDestructible", TRIVIALLY_DESTRUCTIBLE_BIT),
    ("virtualDestructor", VIRTUAL_DESTRUCTOR_BIT),
    ("uniqueObjectRepresentations", UNIQUE_BYTES_BIT),
    ("signed", SIGNED_BIT),
];

pub fn read(
    module: &Ir<'_>,
    layouts: &Layouts<'_>,
    query: usize,
    asked: &str,
) -> Option<TypeFacts> {
    let [size, align, traits] = module.numbers(query)?[..] else { return None };
    let node = module.probed(query)?.resolved();
    let kind = kind(node);
    let mut facts = TypeFacts {
        r#type: asked.to_owned(),
        canonical: module.spelling(query)?,
        traits: TRAITS
            .iter()
            .map(|(name, bit)| (name.to_string(), traits >> bit & 1 == 1))
            .collect(),
        data_size: size,
        kind,
        size,
        align,
        ..TypeFacts::default()
    };
    let is_class = kind.is_class();
    let in_registers =
        if is_class { node.has_flag("DIFlagTypePassByValue") } else { kind != TypeKind::Array };
    facts.traits.insert("passedInRegisters".to_owned(), in_registers);
    if is_class {
        add_fields(node, 0, Access::Public, &mut facts.fields);
        let layout = layouts.of(query, &facts)?;
        describe_class(&mut facts, node, &layout)?;
    } else if matches!(
        kind,
        TypeKind::Enum | TypeKind::Array | TypeKind::Pointer | TypeKind::Reference
    ) {
        facts.element = module.element(query);
    }
    if kind == TypeKind::Enum {
        let enumerator = |it: DebugNode<'_>| {
            Some(Enumerator { name: it.name()?, value: it.field("value")?.to_owned() })
        };
        facts.enumerators = elements(node).map(enumerator).collect::<Option<_>>()?;
    } else if kind == TypeKind::Array {
        facts.count = elements(node).next().and_then(|range| range.number("count"));
    }
    Some(facts)
}

fn kind(node: DebugNode<'_>) -> TypeKind {
    match (node.tag(), node.field("encoding").unwrap_or_default()) {
        ("structure_type", _) => TypeKind::Struct,
        ("class_type", _) => TypeKind::Class,
        ("union_type", _) => TypeKind::Union,
        ("enumeration_type", _) => TypeKind::Enum,
        ("array_type", _) if !node.has_flag("DIFlagVector") => TypeKind::Array,
        ("pointer_type", _) => TypeKind::Pointer,
        ("reference_type" | "rvalue_reference_type", _) => TypeKind::Reference,
        ("ptr_to_member_type", _) => TypeKind::MemberPointer,
        (_, "DW_ATE_boolean") => TypeKind::Bool,
        (_, "DW_ATE_float") => TypeKind::Float,
        (_, encoding) if encoding.contains("signed") || encoding == "DW_ATE_UTF" => {
            TypeKind::Integer
        }
        _ => TypeKind::Other,
    }
}

fn describe_class(facts: &mut TypeFacts, class: DebugNode<'_>, layout: &Layout) -> Option<()> {
    facts.data_size = layout.data_size.unwrap_or(facts.size);

    let mut virtuals = Vec::new();
    add_virtual_bases(class, &mut virtuals);
    (virtuals.len() == layout.virtual_bases.len()).then_some(())?;
    let direct = bases(class)
        .filter(|(_, offset)| offset.is_some())
        .map(|(base, offset)| (base, offset.unwrap_or(0), false));
    let virtuals = virtuals
        .into_iter()
        .zip(&layout.virtual_bases)
        .map(|(base, bytes)| (base, 8 * bytes, true));
    let mut used = facts.fields.clone();
    let mut table_pointers: Vec<_> = layout.table_pointers.iter().map(|bytes| 8 * bytes).collect();
    for (base, offset_bits, r#virtual) in direct.chain(virtuals) {
        add_inherited_fields(base, offset_bits, &mut used);
        if layout.is_itanium() {
            add_table_pointers(base, offset_bits, &mut table_pointers);
        }
        facts.bases.push(BaseFacts { r#type: base.qualified_name(), offset_bits, r#virtual });
    }

    table_pointers.sort_unstable();
    table_pointers.dedup();
    let pointer =
        |offset_bits: &u64| BitRange { offset_bits: *offset_bits, size_bits: layout.pointer_bits };
    facts.table_pointers = table_pointers.iter().map(pointer).collect();
    let hidden = table_pointers.into_iter().map(|offset| (offset, layout.pointer_bits));
    let hidden = hidden.chain(layout.displacements.iter().map(|bytes| (8 * bytes, 32)));
    let mut used: Vec<_> =
        used.iter().map(|field| (field.offset_bits, field.size_bits)).chain(hidden).collect();
    used.push((8 * facts.size, 0));
    used.sort_unstable();
    let mut end = 0;
    for (offset_bits, size_bits) in used {
        if offset_bits > end {
            facts.padding.push(BitRange { offset_bits: end, size_bits: offset_bits - end });
        }
        end = end.max(offset_bits + size_bits);
    }
    Some(())
}

fn add_fields(class: DebugNode<'_>, start: u64, outer: Access, fields: &mut Vec<FieldFacts>) {
    let is_field = |it: &DebugNode<'_>| {
        it.tag() == "member"
            && !it.has_flag("DIFlagStaticMember")
            && !it.has_flag("DIFlagArtificial")
    };
    for member in elements(class).filter(is_field) {
        let declared = member.node("baseType");
        let bit_field = member.has_flag("DIFlagBitField");
        let offset_bits = start + member.number("offset").unwrap_or(0);
        let access = outer.max(access(class, member));
        let Some(name) = member.name() else {
            declared
                .filter(|_| !bit_field)
                .inspect(|inner| add_fields(inner.resolved(), offset_bits, access, fields));
            continue;
        };
        let of_type = declared.filter(|_| !bit_field).and_then(|it| it.resolved().number("size"));
        fields.push(FieldFacts {
            // Debug information does not have all of a type, so these are filled in later.
            r#type: String::new(),
            canonical: String::new(),
            size_bits: member.number("size").or(of_type).unwrap_or(0),
            name,
            offset_bits,
            bit_field,
            access,
        });
    }
}

/// A base's fields and those of its own bases, apart from virtual ones.
fn add_inherited_fields(class: DebugNode<'_>, start: u64, fields: &mut Vec<FieldFacts>) {
    add_fields(class, start, Access::Public, fields);
    for (base, offset) in bases(class) {
        offset.inspect(|offset| add_inherited_fields(base, start + offset, fields));
    }
}

/// Each part with a virtual table starts with a pointer to it. Clang lists that under the part's
/// primary base, and so not at all if that base is virtual and has been placed with another part.
fn add_table_pointers(class: DebugNode<'_>, start: u64, offsets: &mut Vec<u64>) {
    if class.field("vtableHolder").is_some() || bases(class).any(|(_, offset)| offset.is_none()) {
        offsets.push(start);
    }
    for (base, offset) in bases(class) {
        if let Some(offset) = offset {
            add_table_pointers(base, start + offset, offsets);
        }
    }
}

/// In Clang's order: each base's virtual bases come before it.
fn add_virtual_bases<'a>(class: DebugNode<'a>, found: &mut Vec<DebugNode<'a>>) {
    for (base, offset) in bases(class) {
        if offset.is_some() || !found.iter().any(|other| other.is(base)) {
            add_virtual_bases(base, found);
            if offset.is_none() {
                found.push(base);
            }
        }
    }
}

/// The direct bases, with their offsets unless they are virtual.
fn bases(class: DebugNode<'_>) -> impl Iterator<Item = (DebugNode<'_>, Option<u64>)> {
    elements(class).filter(|element| element.tag() == "inheritance").filter_map(|base| {
        let offset = (!base.has_flag("DIFlagVirtual")).then(|| base.number("offset").unwrap_or(0));
        Some((base.node("baseType")?.resolved(), offset))
    })
}

fn access(class: DebugNode<'_>, member: DebugNode<'_>) -> Access {
    let flags = [
        ("DIFlagPublic", Access::Public),
        ("DIFlagProtected", Access::Protected),
        ("DIFlagPrivate", Access::Private),
    ];
    let default = if class.tag() == "class_type" { Access::Private } else { Access::Public };
    flags.into_iter().find(|(flag, _)| member.has_flag(flag)).map_or(default, |(_, access)| access)
}

fn elements(node: DebugNode<'_>) -> impl Iterator<Item = DebugNode<'_>> {
    node.nodes("elements").into_iter().flatten()
}
