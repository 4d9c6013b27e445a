//! The kinds of section, symbol and relocation that behave the same whether code is in one object
//! or in several. Anything that is not listed here keeps a layer's code from being shared.

use object::LittleEndian as LE;
use object::elf;
use object::read::elf::{SectionHeader, Sym};

use super::machine;
use super::object::Table;

/// Tables for tools. `0x6fff4c03` is LLVM's list of the symbols whose address is taken, and
/// `0x70000003` has aarch64's build attributes.
const TOOL_SECTION_TYPES: &[u32] = &[
    elf::SHT_NULL.0,
    elf::SHT_PROGBITS.0,
    elf::SHT_SYMTAB.0,
    elf::SHT_SYMTAB_SHNDX.0,
    elf::SHT_STRTAB.0,
    elf::SHT_RELA.0,
    elf::SHT_GROUP.0,
    0x6fff_4c03,
    0x7000_0003,
];

/// The sections that may be loaded. Each name may go on after a dot.
const LOADED_SECTIONS: &[&str] = &[
    ".text",
    ".rodata",
    ".data",
    ".bss",
    ".tdata",
    ".tbss",
    ".init_array",
    ".eh_frame",
    ".gcc_except_table",
    ".note.gnu.property",
];

/// The name of the first section, symbol or relocation that is of no listed kind.
pub fn first_unknown(table: &Table<'_>, bytes: &[u8]) -> object::Result<Option<String>> {
    for header in table.iter() {
        let name = String::from_utf8_lossy(table.section_name(LE, header)?);
        let is_known = match header.sh_flags(LE).contains(elf::SHF_ALLOC) {
            true => LOADED_SECTIONS.iter().any(|known| is_or_continues(&name, known)),
            // Clang gives every module's object an empty table of linker options.
            false => header.sh_size(LE) == 0 || TOOL_SECTION_TYPES.contains(&header.sh_type(LE).0),
        };
        if !is_known {
            return Ok(Some(name.into_owned()));
        }
    }
    let symbols = table.symbols(LE, bytes, elf::SHT_SYMTAB)?;
    for (index, symbol) in symbols.enumerate() {
        let is_in_section = symbols.symbol_section(LE, symbol, index)?.is_some();
        let is_known = match symbol.st_type() {
            _ if symbol.is_undefined(LE) => true,
            elf::STT_FILE => true,
            elf::STT_FUNC | elf::STT_OBJECT | elf::STT_TLS | elf::STT_SECTION => is_in_section,
            // Clang's own labels. A public one comes from assembly.
            elf::STT_NOTYPE => is_in_section && symbol.is_local(),
            _ => false,
        };
        if !is_known {
            return Ok(Some(
                String::from_utf8_lossy(symbols.symbol_name(LE, symbol)?).into_owned(),
            ));
        }
    }
    let unknown = find_relocation(table, bytes, |kind| !machine::SAFE.contains(&kind))?;
    Ok(unknown.map(|kind| format!("relocation {}", kind.0)))
}

pub fn has_unread_relocations(table: &Table<'_>) -> bool {
    table.iter().any(|header| matches!(header.sh_type(LE), elf::SHT_REL | elf::SHT_CREL))
}

pub fn uses_static_tls(table: &Table<'_>, bytes: &[u8]) -> object::Result<bool> {
    Ok(find_relocation(table, bytes, |kind| machine::STATIC_TLS.contains(&kind))?.is_some())
}

/// The kind of the first such relocation of a loaded section.
fn find_relocation(
    table: &Table<'_>,
    bytes: &[u8],
    is_wanted: impl Fn(elf::RelocationType) -> bool,
) -> object::Result<Option<elf::RelocationType>> {
    for header in table.iter() {
        let Some((relocations, _)) = header.rela(LE, bytes)? else { continue };
        let target = table.section(header.info_link(LE))?;
        let mut kinds = relocations.iter().map(|relocation| relocation.r_type(LE, false));
        if target.sh_flags(LE).contains(elf::SHF_ALLOC)
            && let Some(kind) = kinds.find(|kind| is_wanted(*kind))
        {
            return Ok(Some(kind));
        }
    }
    Ok(None)
}

fn is_or_continues(name: &str, start: &str) -> bool {
    name.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
