//! Reads an ELF object file.

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};

use super::object::{Object, Relocation, Section, Symbol};

type Table<'a> = SectionTable<'a, FileHeader64<LE>>;

/// The sections that we know how to link. Each name may go on after a dot.
const KNOWN_SECTIONS: &[&str] = &[
    ".text",
    ".rodata",
    ".data",
    ".bss",
    ".tdata",
    ".tbss",
    ".init_array",
    ".eh_frame",
    ".gcc_except_table",
];

/// The tables that make up the file, and notes that change nothing that a program does.
const TABLES: &[&str] = &[
    ".symtab",
    ".symtab_shndx",
    ".strtab",
    ".rela",
    ".group",
    ".comment",
    ".llvm_addrsig",
    ".llvm.call-graph-profile",
    ".rel.llvm.call-graph-profile",
    ".note.gnu.property",
    ".ARM.attributes",
];

impl Object {
    pub fn read(bytes: &[u8]) -> object::Result<Self> {
        let table = FileHeader64::<LE>::parse(bytes)?.sections(LE, bytes)?;
        let mut object = Self::default();
        let mut indexes = Vec::new();
        for header in table.iter() {
            indexes.push(object.read_section(&table, header, bytes)?);
        }
        object.read_symbols(&table, bytes, &indexes)?;
        for header in table.iter() {
            let Some((entries, _)) = header.rela(LE, bytes)? else { continue };
            let Some(&Some(section)) = indexes.get(header.sh_info(LE) as usize) else { continue };
            let relocations = entries.iter().map(|entry| Relocation {
                offset: entry.r_offset.get(LE),
                kind: entry.r_type(LE, false),
                symbol: entry.r_sym(LE, false) as usize,
                addend: entry.r_addend.get(LE),
            });
            object.sections[section].relocations.extend(relocations);
        }
        object.cut_into_pieces();
        Ok(object)
    }

    /// Returns the section's index, unless it is left out.
    fn read_section(
        &mut self,
        table: &Table<'_>,
        header: &SectionHeader64<LE>,
        bytes: &[u8],
    ) -> object::Result<Option<usize>> {
        let name = String::from_utf8_lossy(table.section_name(LE, header)?);
        let is_one_of = |names: &[&str]| names.iter().any(|it| is_or_continues(&name, it));
        let flags = header.sh_flags(LE);
        let is_empty_note = header.sh_size(LE) == 0
            && !flags.contains(elf::SHF_ALLOC)
            && !flags.contains(elf::SHF_EXECINSTR);
        if is_one_of(TABLES) || is_empty_note {
            return Ok(None);
        }
        let is_known = is_one_of(KNOWN_SECTIONS) || name.starts_with(".debug_");
        if !is_known || flags.contains(elf::SHF_COMPRESSED) {
            self.unknown_kind.get_or_insert_with(|| name.to_string());
        }
        self.sections.push(Section {
            name: name.into(),
            kind: header.sh_type(LE),
            flags: elf::SectionFlags(flags.0 & !elf::SHF_GROUP.0),
            align: header.sh_addralign(LE).max(1),
            entry_size: header.sh_entsize(LE),
            size: header.sh_size(LE),
            bytes: header.data(LE, bytes)?.to_vec(),
            relocations: Vec::new(),
            is_piece: false,
            label: None,
            frames: Vec::new(),
        });
        Ok(Some(self.sections.len() - 1))
    }

    /// Each symbol keeps its index. `indexes` has that of each of the file's sections.
    fn read_symbols(
        &mut self,
        table: &Table<'_>,
        bytes: &[u8],
        indexes: &[Option<usize>],
    ) -> object::Result<()> {
        let entries = table.symbols(LE, bytes, elf::SHT_SYMTAB)?;
        for (index, entry) in entries.enumerate() {
            let section = entries.symbol_section(LE, entry, index)?;
            let symbol = Symbol {
                name: String::from_utf8_lossy(entries.symbol_name(LE, entry)?).into(),
                section: section.and_then(|at| *indexes.get(at.0)?),
                value: entry.st_value(LE),
                size: entry.st_size(LE),
                binding: entry.st_bind(),
                kind: entry.st_type(),
                other: entry.st_other,
                is_hidden: [elf::STV_HIDDEN, elf::STV_INTERNAL].contains(&entry.st_visibility()),
            };
            // The name of a group of sections is a local symbol in the table of that group.
            let is_in_table = symbol.is_local() && section.is_some() && symbol.section.is_none();
            if !is_in_table && !is_known(&symbol, entry.is_undefined(LE)) {
                self.unknown_kind.get_or_insert_with(|| symbol.name.to_string());
            }
            let is_entity = [elf::STT_FUNC, elf::STT_OBJECT, elf::STT_TLS].contains(&symbol.kind);
            if let Some(section) = symbol.section.filter(|_| is_entity) {
                self.sections[section].label.get_or_insert(index.0);
            }
            self.add_symbol(symbol);
        }
        Ok(())
    }
}

fn is_known(symbol: &Symbol, is_undefined: bool) -> bool {
    let asks_for_version = symbol.name.contains('@');
    match symbol.kind {
        elf::STT_FILE | elf::STT_SECTION => true,
        _ if asks_for_version => false,
        _ if is_undefined => true,
        elf::STT_FUNC | elf::STT_OBJECT | elf::STT_TLS => symbol.section.is_some(),
        // Clang's own labels are local. A public one comes from assembly.
        elf::STT_NOTYPE => symbol.section.is_some() && symbol.is_local(),
        _ => false,
    }
}

fn is_or_continues(name: &str, start: &str) -> bool {
    name.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
