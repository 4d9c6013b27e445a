//! Reads an ELF object as an [`Object`], and makes a layer's object safe to load.

use std::collections::HashSet;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};

use super::{kinds, machine};
use crate::platform::{Object, Relocation, Role, Section, Symbol};

pub(super) type Table<'a> = SectionTable<'a, FileHeader64<LE>>;

/// The linker defines these in each shared object.
const FROM_THE_LINKER: &[&str] = &["__dso_handle", "_GLOBAL_OFFSET_TABLE_"];

pub fn read_object(bytes: &[u8]) -> object::Result<Object> {
    let table = FileHeader64::<LE>::parse(bytes)?.sections(LE, bytes)?;
    let mut sections = Vec::new();
    let mut names = Vec::new();
    let mut literals = HashSet::new();
    for header in table.iter() {
        let name = table.section_name(LE, header)?;
        sections.push(Section { role: role(name, header), ..Section::default() });
        names.push(name);
        if name.starts_with(b".rodata.str") {
            literals.extend(strings(header.data(LE, bytes)?, header.sh_entsize(LE)));
        }
    }
    let symbols = read_symbols(&table, bytes)?;
    for symbol in &symbols {
        let is_named = !symbol.name.is_empty() && !is_label(&symbol.name);
        if let Some(section) = symbol.section.filter(|_| symbol.is_private && is_named) {
            sections[section].private_name = Some(symbol.name.clone());
            sections[section].private_names += 1;
        }
    }
    for header in table.iter() {
        let Some((relocations, _)) = header.rela(LE, bytes)? else { continue };
        let Some(section) = sections.get_mut(header.sh_info(LE) as usize) else { continue };
        let references = relocations.iter().map(|it| Relocation {
            symbol: it.r_sym(LE, false) as usize,
            offset: it.r_offset.get(LE),
            addend: it.r_addend.get(LE),
            is_call: machine::CALLS.contains(&it.r_type(LE, false)),
        });
        section.references.extend(references.filter(|it| it.symbol < symbols.len()));
    }
    add_exception_tables(&mut sections, &names, &symbols);

    let mut object = Object::new(sections, symbols, literals);
    object.unknown_kind = kinds::first_unknown(&table, bytes)?;
    object.has_unread_relocations = kinds::has_unread_relocations(&table);
    object.uses_static_tls = kinds::uses_static_tls(&table, bytes)?;
    Ok(object)
}

/// Makes each function refer to the types that it catches.
///
/// In the file, `.eh_frame` names a function and then its exception table. The table points to stubs
/// in `.data`, which point to the types.
fn add_exception_tables(sections: &mut [Section], names: &[&[u8]], symbols: &[Symbol]) {
    let named = |name: &[u8]| names.iter().position(|other| *other == name);
    let Some(frames) = named(b".eh_frame") else { return };
    let stubs = named(b".data");
    let mut function = None;
    for entry in sections[frames].references.clone() {
        let Some(target) = symbols[entry.symbol].section else { continue };
        if sections[target].is_code() {
            function = Some(target);
        } else if let Some(function) =
            function.filter(|_| names[target].starts_with(b".gcc_except"))
        {
            let through_stub = |reference: &Relocation| {
                let symbol = &symbols[reference.symbol];
                let at = symbol.extent.start.wrapping_add_signed(reference.addend);
                let stubs = &sections[stubs.filter(|it| symbol.section == Some(*it))?].references;
                stubs.iter().find(|stub| stub.offset == at)
            };
            let caught =
                sections[target].references.iter().map(|it| through_stub(it).unwrap_or(it));
            let caught: Vec<_> =
                caught.map(|it| Relocation { offset: u64::MAX, ..it.clone() }).collect();
            sections[function].references.extend(caught);
        }
    }
}

/// Makes a layer's object safe to load beside any provider. Its initializers go, because the
/// provider runs those of the whole context. What it lacks becomes optional, because the loader
/// would otherwise refuse the library for a function that no one calls.
pub fn made_inert(bytes: &[u8]) -> object::Result<Vec<u8>> {
    let table = FileHeader64::<LE>::parse(bytes)?.sections(LE, bytes)?;
    let mut inert = bytes.to_vec();
    let mut patch = |field: *const u8, value: &[u8]| {
        let at = field.addr() - bytes.as_ptr().addr();
        inert[at..at + value.len()].copy_from_slice(value);
    };
    for header in table.iter() {
        let name = table.section_name(LE, header)?;
        if name.strip_prefix(b".rela").unwrap_or(name).starts_with(b".init_array") {
            patch((&raw const header.sh_size).cast(), &[0; 8]);
        }
    }
    for symbol in table.symbols(LE, bytes, elf::SHT_SYMTAB)?.iter() {
        if symbol.is_undefined(LE) && !symbol.is_local() {
            let weak = elf::STB_WEAK.0 << 4 | symbol.st_type().0;
            patch((&raw const symbol.st_info).cast(), &[weak]);
        }
    }
    Ok(inert)
}

/// Whether the assembler made the name up. On aarch64 it marks where code and data start.
fn is_label(name: &str) -> bool {
    name.starts_with(".L") || matches!(name.split('.').next(), Some("$x" | "$d"))
}

fn role(name: &[u8], header: &SectionHeader64<LE>) -> Role {
    let flags = header.sh_flags(LE);
    let is = |prefix: &str| name.starts_with(prefix.as_bytes());
    if is(".init_array") {
        Role::Initializers
    } else if is(".fini_array") || is(".ctors") || is(".dtors") {
        Role::Hooks
    } else if is(".text.startup") {
        Role::StartUpCode
    } else if flags.contains(elf::SHF_EXECINSTR) {
        Role::Code
    } else if flags.contains(elf::SHF_WRITE) && !is(".data.rel.ro") {
        Role::Variable
    } else {
        Role::Constant
    }
}

/// The strings in a section whose characters have `width` bytes. A wide character reads as `?`.
pub(super) fn strings(data: &[u8], width: u64) -> Vec<String> {
    let letter = |unit: &[u8]| match unit[1..].iter().all(|byte| *byte == 0) {
        true => char::from(unit[0]),
        false => '?',
    };
    let text: String = data.chunks(width.max(1) as usize).map(letter).collect();
    text.split_terminator('\0').map(str::to_owned).collect()
}

fn read_symbols(table: &Table<'_>, bytes: &[u8]) -> object::Result<Vec<Symbol>> {
    let entries = table.symbols(LE, bytes, elf::SHT_SYMTAB)?;
    let mut symbols = Vec::new();
    for (index, entry) in entries.enumerate() {
        let name = String::from_utf8_lossy(entries.symbol_name(LE, entry)?).into_owned();
        let section = entries.symbol_section(LE, entry, index)?.map(|at| at.0);
        let section = section.filter(|at| *at < table.len());
        let is_needed = section.is_none()
            && entry.st_type() != elf::STT_FILE
            && !name.is_empty()
            && !FROM_THE_LINKER.contains(&&*name);
        let start = entry.st_value(LE);
        symbols.push(Symbol {
            name,
            section,
            is_needed,
            is_private: entry.is_local() || entry.st_visibility() != elf::STV_DEFAULT,
            is_weak: entry.is_weak(),
            is_function: entry.st_type() == elf::STT_FUNC,
            is_thread_local: entry.st_type() == elf::STT_TLS,
            extent: start..start.saturating_add(entry.st_size(LE)),
        });
    }
    Ok(symbols)
}
