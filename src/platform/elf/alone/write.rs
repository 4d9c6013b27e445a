//! Writes a placed object as a shared object. Each loaded byte's address is its offset in the file.

use object::read::elf::Sym as _;
use object::write::StringId;
use object::write::elf::{ProgramHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, LittleEndian as LE, elf};

use super::input::{CODE, DATA, FieldForm, Fixup, Placed, PlacedSymbol, Referent, ZEROS};
use super::relocate::Addresses;
use super::{PAGE, WORD};
use crate::platform::NeedsLinker;
use crate::platform::elf::header::{segment, shared_object_header};

const SEGMENTS: u32 = 5;
const DYNAMIC_ENTRIES: usize = 11;
const RELOCATION_SIZE: u64 = size_of::<elf::Rela64<LE>>() as u64;

/// The file, between reserving its parts and writing them.
struct Draft<'a> {
    writer: Writer<'a>,
    placed: Placed<'a>,
    /// Each area's section and name.
    sections: Vec<(SectionIndex, StringId)>,
    /// The symbols that the loader sees, and those that backtraces name, by index and name.
    public: Vec<(usize, StringId)>,
    functions: Vec<(usize, StringId)>,
    offsets: Offsets,
}

#[derive(Default)]
struct Offsets {
    hash: u64,
    symbols: u64,
    names: u64,
    relocations: u64,
    dynamic: u64,
    areas: Vec<u64>,
}

pub fn shared_object(placed: Placed<'_>) -> Result<Vec<u8>, NeedsLinker> {
    let mut bytes = Vec::new();
    let mut draft = Draft::new(Writer::new(Endianness::Little, true, &mut bytes), placed);
    draft.reserve()?;
    let mut addresses = Addresses(draft.offsets.areas.clone());
    addresses.0[ZEROS + 1..].fill(0);
    draft.placed.relocate(&addresses)?;
    draft.write_headers()?;
    draft.write_loaded(&addresses)?;
    draft.write_unloaded(&addresses);
    drop(draft);
    Ok(bytes)
}

impl<'a> Draft<'a> {
    fn new(mut writer: Writer<'a>, placed: Placed<'a>) -> Self {
        writer.reserve_null_section_index();
        let mut sections = Vec::new();
        for area in &placed.areas {
            sections.push((writer.reserve_section_index(), writer.add_section_name(area.name)));
        }
        writer.reserve_hash_section_index();
        writer.reserve_dynamic_section_index();
        writer.reserve_dynsym_section_index();
        writer.reserve_dynstr_section_index();
        writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();

        writer.reserve_null_dynamic_symbol_index();
        writer.reserve_null_symbol_index();
        let mut public = Vec::new();
        let mut functions = Vec::new();
        for (index, symbol) in placed.symbols.iter().enumerate() {
            if is_public(symbol) {
                writer.reserve_dynamic_symbol_index();
                public.push((index, writer.add_dynamic_string(symbol.name)));
            }
            if symbol.spot.is_some() && symbol.entry.st_type() == elf::STT_FUNC {
                writer.reserve_symbol_index(None);
                functions.push((index, writer.add_string(symbol.name)));
            }
        }
        Self { writer, placed, sections, public, functions, offsets: Offsets::default() }
    }

    fn reserve(&mut self) -> Result<(), NeedsLinker> {
        let symbols = self.symbol_count();
        let pointers = pointers(&self.placed).count();
        let Self { writer, offsets, placed, .. } = self;
        writer.reserve_file_header();
        writer.reserve_program_headers(SEGMENTS);
        offsets.hash = writer.reserve_hash(symbols, symbols);
        offsets.symbols = writer.reserve_dynsym();
        offsets.names = writer.reserve_dynstr()?;
        offsets.relocations = writer.reserve_relocations(pointers, true);
        for (index, area) in placed.areas.iter().enumerate() {
            if index == DATA {
                writer.reserve(0, PAGE);
                offsets.dynamic = writer.reserve_dynamic(DYNAMIC_ENTRIES);
            }
            offsets.areas.push(writer.reserve(area.bytes.len() as u64, area.align));
        }
        writer.reserve_symtab();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();
        Ok(())
    }

    fn write_headers(&mut self) -> Result<(), NeedsLinker> {
        let Self { writer, offsets, placed, .. } = self;
        writer.write_file_header(&shared_object_header())?;
        let end_of = |area: usize| offsets.areas[area] + placed.areas[area].size;
        let writable = elf::PF_R | elf::PF_W;
        let data = offsets.dynamic;
        let frame_index = offsets.areas[CODE] + placed.frame_index;
        let segments: [_; SEGMENTS as usize] = [
            segment(elf::PT_LOAD, elf::PF_R | elf::PF_X, 0, end_of(CODE), PAGE),
            ProgramHeader {
                p_memsz: end_of(ZEROS) - data,
                ..segment(elf::PT_LOAD, writable, data, end_of(DATA) - data, PAGE)
            },
            segment(elf::PT_DYNAMIC, writable, data, 2 * WORD * DYNAMIC_ENTRIES as u64, WORD),
            segment(elf::PT_GNU_EH_FRAME, elf::PF_R, frame_index, placed.frame_index_size(), 4),
            segment(elf::PT_GNU_STACK, writable, 0, 0, 16),
        ];
        writer.write_align_program_headers();
        for segment in &segments {
            writer.write_program_header(segment);
        }
        Ok(())
    }

    fn write_loaded(&mut self, addresses: &Addresses) -> Result<(), NeedsLinker> {
        let count = self.symbol_count();
        self.writer.write_hash(count, count, |number| {
            let (index, _) = self.public[number.checked_sub(1)? as usize];
            let symbol = &self.placed.symbols[index];
            symbol.spot.map(|_| elf::hash(symbol.name))
        });
        self.writer.write_null_dynamic_symbol();
        for &(index, name) in &self.public {
            let st_name = self.writer.dynamic_string_offset(Some(name));
            self.writer.write_dynamic_symbol(&Sym { st_name, ..self.symbol(index, addresses) });
        }
        self.writer.write_dynstr();
        self.writer.write_align_relocation();
        for pointer in pointers(&self.placed) {
            self.writer.write_relocation(true, &self.relocation(pointer, addresses));
        }
        self.write_area(CODE);
        self.write_dynamic()?;
        self.write_area(DATA);
        Ok(())
    }

    fn write_dynamic(&mut self) -> Result<(), NeedsLinker> {
        let Self { writer, offsets, placed, .. } = self;
        let initializers = &placed.initializers;
        let entries: [_; DYNAMIC_ENTRIES] = [
            (elf::DT_HASH, offsets.hash),
            (elf::DT_SYMTAB, offsets.symbols),
            (elf::DT_SYMENT, size_of::<elf::Sym64<LE>>() as u64),
            (elf::DT_STRTAB, offsets.names),
            (elf::DT_STRSZ, writer.dynstr_len().into()),
            (elf::DT_RELA, offsets.relocations),
            (elf::DT_RELASZ, RELOCATION_SIZE * pointers(placed).count() as u64),
            (elf::DT_RELAENT, RELOCATION_SIZE),
            (elf::DT_INIT_ARRAY, offsets.areas[DATA] + initializers.start),
            (elf::DT_INIT_ARRAYSZ, initializers.end - initializers.start),
            (elf::DT_NULL, 0),
        ];
        writer.pad_until(offsets.dynamic);
        writer.write_align_dynamic();
        for (tag, value) in entries {
            writer.write_dynamic(tag, value)?;
        }
        Ok(())
    }

    fn write_unloaded(&mut self, addresses: &Addresses) {
        for area in ZEROS..self.placed.areas.len() {
            self.write_area(area);
        }
        self.writer.write_null_symbol();
        for &(index, name) in &self.functions {
            let st_name = self.writer.string_offset(Some(name));
            let st_info = elf::SymbolInfo::new(elf::STB_LOCAL, elf::STT_FUNC);
            self.writer.write_symbol(&Sym { st_name, st_info, ..self.symbol(index, addresses) });
        }
        let Self { writer, offsets, placed, .. } = self;
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        for (index, area) in placed.areas.iter().enumerate() {
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(self.sections[index].1)),
                sh_type: if index == ZEROS { elf::SHT_NOBITS } else { elf::SHT_PROGBITS },
                sh_flags: match index {
                    CODE => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
                    DATA | ZEROS => elf::SHF_ALLOC | elf::SHF_WRITE,
                    _ => Default::default(),
                },
                sh_addr: addresses.0[index],
                sh_offset: offsets.areas[index],
                sh_size: area.size,
                sh_link: 0,
                sh_info: 0,
                sh_addralign: area.align,
                sh_entsize: 0,
            });
        }
        writer.write_hash_section_header(offsets.hash);
        writer.write_dynamic_section_header(offsets.dynamic);
        writer.write_dynsym_section_header(offsets.symbols, 1);
        writer.write_dynstr_section_header(offsets.names);
        writer.write_symtab_section_header(writer.symbol_count());
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }

    fn write_area(&mut self, area: usize) {
        self.writer.pad_until(self.offsets.areas[area]);
        self.writer.write(&self.placed.areas[area].bytes);
    }

    /// The symbols of the loader's table, which starts with an empty one.
    fn symbol_count(&self) -> u32 {
        self.public.len() as u32 + 1
    }

    fn symbol(&self, index: usize, addresses: &Addresses) -> Sym {
        let PlacedSymbol { entry, spot, .. } = self.placed.symbols[index];
        Sym {
            section: spot.map(|spot| self.sections[spot.area].0.0),
            st_name: 0,
            st_info: entry.st_info,
            st_other: entry.st_other,
            st_shndx: elf::SHN_UNDEF,
            st_value: spot.map_or(0, |spot| addresses.of(spot)),
            st_size: entry.st_size(LE),
        }
    }

    fn relocation(&self, pointer: &Fixup, addresses: &Addresses) -> Rel {
        let r_offset = addresses.of(pointer.at);
        match pointer.referent {
            Referent::Own(spot) => {
                let r_addend = addresses.of(spot) as i64 + pointer.addend;
                Rel { r_offset, r_sym: 0, r_type: elf::R_X86_64_RELATIVE, r_addend }
            }
            Referent::Imported(index) => {
                let r_sym = 1 + self.public.partition_point(|(other, _)| *other < index) as u32;
                Rel { r_offset, r_sym, r_type: elf::R_X86_64_64, r_addend: pointer.addend }
            }
        }
    }
}

fn is_public(PlacedSymbol { entry, .. }: &PlacedSymbol<'_>) -> bool {
    !entry.is_local() && [elf::STV_DEFAULT, elf::STV_PROTECTED].contains(&entry.st_visibility())
}

fn pointers<'a>(placed: &'a Placed<'_>) -> impl Iterator<Item = &'a Fixup> {
    placed.fixups.iter().filter(|fixup| fixup.form == FieldForm::Pointer)
}
