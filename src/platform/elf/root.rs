//! Writes the root: a shared object with no code, which only lists the libraries of one call.
//!
//! Opening it loads them all at once, and makes their order the order in which names resolve. So a
//! provider's `y1` is its own and not libm's, and an inline variable is one object everywhere.

use object::write::elf::Writer;
use object::{Endianness, elf};

use super::header::{segment, shared_object_header};

/// The dynamic entries that follow the libraries.
const OTHER_ENTRIES: usize = 5;

/// The loader refuses a segment that is aligned to less than a page.
const LARGEST_PAGE: u64 = 64 << 10;

pub fn root(libraries: &[String]) -> object::write::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
    let names: Vec<_> =
        libraries.iter().map(|name| writer.add_dynamic_string(name.as_bytes())).collect();

    writer.reserve_null_section_index();
    writer.reserve_dynamic_section_index();
    writer.reserve_dynsym_section_index();
    writer.reserve_dynstr_section_index();
    writer.reserve_shstrtab_section_index();

    writer.reserve_file_header();
    writer.reserve_program_headers(3);
    let dynamic_at = writer.reserve_dynamic(names.len() + OTHER_ENTRIES);
    let dynamic_size = writer.reserved_len() - dynamic_at;
    writer.reserve_null_dynamic_symbol_index();
    let symbols_at = writer.reserve_dynsym();
    let names_at = writer.reserve_dynstr()?;
    let loaded_size = writer.reserved_len();
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    writer.write_file_header(&shared_object_header())?;
    writer.write_align_program_headers();
    for (p_type, at, size, p_align) in [
        (elf::PT_LOAD, 0, loaded_size, LARGEST_PAGE),
        (elf::PT_DYNAMIC, dynamic_at, dynamic_size, 8),
        (elf::PT_GNU_STACK, 0, 0, 16),
    ] {
        writer.write_program_header(&segment(p_type, elf::PF_R | elf::PF_W, at, size, p_align));
    }

    writer.write_align_dynamic();
    for name in names {
        writer.write_dynamic_string(elf::DT_NEEDED, name)?;
    }
    let others: [_; OTHER_ENTRIES] = [
        (elf::DT_SYMTAB, symbols_at),
        (elf::DT_SYMENT, size_of::<elf::Sym64<Endianness>>() as u64),
        (elf::DT_STRTAB, names_at),
        (elf::DT_STRSZ, writer.dynstr_len().into()),
        (elf::DT_NULL, 0),
    ];
    for (tag, value) in others {
        writer.write_dynamic(tag, value)?;
    }
    writer.write_null_dynamic_symbol();
    writer.write_dynstr();
    writer.write_shstrtab();

    writer.write_null_section_header();
    writer.write_dynamic_section_header(dynamic_at);
    writer.write_dynsym_section_header(symbols_at, 1);
    writer.write_dynstr_section_header(names_at);
    writer.write_shstrtab_section_header();
    Ok(bytes)
}
