//! Writes an object back as a file, for the driver to link.

use std::collections::HashMap;

use object::write::elf::{FileHeader, Rel, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

use super::object::{Object, Relocation, Section};

/// A section of the file. The pieces of one section are put together again.
struct Output {
    section: Section,
    relocations_name: String,
}

/// The output that a section is in, and its offset there.
type Position = (usize, u64);

impl Object {
    pub fn to_file(&self) -> object::write::Result<Vec<u8>> {
        let (outputs, positions) = self.outputs();
        // Local symbols come first. Those without a section only named a file or a table.
        let mut order = Vec::from_iter(0..self.symbols.len());
        order.retain(|at| self.symbols[*at].section.is_some() || !self.symbols[*at].is_local());
        order.sort_by_key(|at| !self.symbols[*at].is_local());

        let mut bytes = Vec::new();
        let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
        writer.reserve_file_header();
        writer.reserve_null_section_index();
        let mut headers = Vec::new();
        for Output { section, relocations_name } in &outputs {
            let index = writer.reserve_section_index();
            let name = writer.add_section_name(section.name.as_bytes());
            let offset = writer.reserve(section.bytes.len() as u64, section.align);
            let mut relocations = None;
            if !section.relocations.is_empty() {
                writer.reserve_section_index();
                let offset = writer.reserve_relocations(section.relocations.len(), true);
                relocations = Some((writer.add_section_name(relocations_name.as_bytes()), offset));
            }
            headers.push((index, name, offset, relocations));
        }
        // Without this section, the linker would make the stack executable.
        writer.reserve_section_index();
        let stack_note = writer.add_section_name(b".note.GNU-stack");

        writer.reserve_null_symbol_index();
        let section_of = |at: usize| self.symbols[at].section.map(|it| headers[positions[it].0].0);
        let mut numbers = vec![0; self.symbols.len()];
        let mut names = Vec::new();
        for &at in &order {
            let name = self.symbols[at].name.as_bytes();
            numbers[at] = writer.reserve_symbol_index(section_of(at)).0;
            names.push(if name.is_empty() { None } else { Some(writer.add_string(name)) });
        }
        let symbol_table = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_symtab_shndx();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        writer.write_file_header(&file_header(elf::ET_REL))?;
        for (Output { section, .. }, (_, _, offset, relocations)) in outputs.iter().zip(&headers) {
            writer.pad_until(*offset);
            writer.write(&section.bytes);
            if relocations.is_some() {
                writer.write_align_relocation();
            }
            for &Relocation { offset, kind, symbol, addend } in &section.relocations {
                let entry = Rel {
                    r_offset: offset,
                    r_sym: numbers[symbol],
                    r_type: kind,
                    r_addend: addend,
                };
                writer.write_relocation(true, &entry);
            }
        }
        writer.write_null_symbol();
        for (&at, name) in order.iter().zip(names) {
            let symbol = &self.symbols[at];
            writer.write_symbol(&Sym {
                section: section_of(at).map(|index| index.0),
                st_name: writer.string_offset(name),
                st_info: elf::SymbolInfo::new(symbol.binding, symbol.kind),
                st_other: symbol.other,
                st_shndx: elf::SHN_UNDEF,
                st_value: symbol.section.map_or(0, |it| positions[it].1 + symbol.value),
                st_size: symbol.size,
            });
        }
        writer.write_symtab_shndx();
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        for (Output { section, .. }, &(index, name, offset, relocations)) in
            outputs.iter().zip(&headers)
        {
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(name)),
                sh_type: section.kind,
                sh_flags: section.flags,
                sh_offset: offset,
                sh_size: section.size,
                sh_addralign: section.align,
                sh_entsize: section.entry_size,
                ..SectionHeader::default()
            });
            if let Some((name, offset)) = relocations {
                let count = section.relocations.len();
                writer.write_relocation_section_header(
                    name,
                    index,
                    symbol_table,
                    offset,
                    count,
                    true,
                );
            }
        }
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(stack_note)),
            sh_type: elf::SHT_PROGBITS,
            ..SectionHeader::default()
        });
        let locals = order.partition_point(|at| self.symbols[*at].is_local());
        writer.write_symtab_section_header(1 + locals as u32);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(bytes)
    }

    /// Also returns the position of each section.
    fn outputs(&self) -> (Vec<Output>, Vec<Position>) {
        let mut outputs: Vec<Output> = Vec::new();
        let mut positions = Vec::new();
        let mut wholes = HashMap::new();
        for section in &self.sections {
            let at = match section.is_piece {
                true => *wholes.entry(&section.name).or_insert(outputs.len()),
                false => outputs.len(),
            };
            if let Some(output) = outputs.get_mut(at) {
                positions.push((at, output.section.append(section)));
            } else {
                let relocations_name = format!(".rela{}", section.name);
                outputs.push(Output { section: section.clone(), relocations_name });
                positions.push((at, 0));
            }
        }
        (outputs, positions)
    }
}

impl Section {
    /// Returns where the piece starts.
    fn append(&mut self, piece: &Self) -> u64 {
        let start = self.size.next_multiple_of(piece.align);
        if piece.size == 0 {
            return self.size;
        }
        self.bytes.resize(start as usize, 0);
        self.bytes.extend_from_slice(&piece.bytes);
        self.size = self.bytes.len() as u64;
        self.align = self.align.max(piece.align);
        let moved = |it: &Relocation| Relocation { offset: it.offset + start, ..*it };
        self.relocations.extend(piece.relocations.iter().map(moved));
        start
    }
}

pub fn file_header(kind: elf::FileType) -> FileHeader {
    FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: kind,
        e_machine: if cfg!(target_arch = "x86_64") { elf::EM_X86_64 } else { elf::EM_AARCH64 },
        e_entry: 0,
        e_flags: Default::default(),
    }
}
