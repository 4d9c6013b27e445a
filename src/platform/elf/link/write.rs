//! Writes the image as a shared object. Each loaded byte's address is its offset in the file.

use object::write::StringId;
use object::write::elf::{
    ProgramHeader, Rel, SectionHeader, SectionIndex, Sym, Vernaux, Verneed, Writer,
};
use object::{Endianness, LittleEndian as LE, elf};

use super::bind::Bindings;
use super::layout::{CODE, DATA, FRAMES, Layout, RELOCATED, Spot, THREAD_DATA, ZEROS};
use super::relocate::{Fixup, Form, Target};
use super::{Link, NeedsExecutable, PAGE, WORD};
use crate::platform::elf::object::Symbol;
use crate::platform::elf::relocatable::file_header;
use crate::platform::shared::{DISPATCH_SYMBOL, INITIALIZERS_SYMBOL};

const RELOCATION_SIZE: u64 = size_of::<elf::Rela64<LE>>() as u64;

/// The version numbers below this mean "local" and "any".
const FIRST_VERSION: u16 = 2;

/// The file, between reserving its parts and writing them.
struct Draft<'a> {
    writer: Writer<'a>,
    layout: Layout<'a>,
    /// Each area's section and name.
    sections: Vec<(SectionIndex, StringId)>,
    /// What the dynamic loader sees. The imports come first, in their own order.
    dynamic_symbols: Vec<Entry<'a>>,
    /// What backtraces name.
    functions: Vec<Entry<'a>>,
    needed: Vec<StringId>,
    /// Each library and version that an import asks for.
    versions: Vec<(&'a str, &'a str)>,
    offsets: Offsets,
}

/// A symbol as the file has it.
struct Entry<'a> {
    name: &'a str,
    name_id: StringId,
    info: elf::SymbolInfo,
    size: u64,
    /// Absent for an import.
    spot: Option<Spot>,
    version: u16,
}

#[derive(Default)]
struct Offsets {
    hash: u64,
    symbols: u64,
    names: u64,
    symbol_versions: u64,
    versions: u64,
    relocations: u64,
    frame_index: u64,
    dynamic: u64,
    areas: Vec<u64>,
}

pub fn shared_object<'a>(
    link: &Link<'a>,
    bindings: &Bindings<'a>,
    layout: Layout<'a>,
) -> Result<Vec<u8>, NeedsExecutable> {
    let mut bytes = Vec::new();
    let mut draft = Draft::new(Writer::new(Endianness::Little, true, &mut bytes), layout);
    draft.add_imports(link, bindings);
    draft.add_definitions(link, bindings);
    draft.reserve()?;
    let mut addresses = draft.offsets.areas.clone();
    addresses[ZEROS + 1..].fill(0);
    draft.layout.fill_in(&addresses)?;
    draft.write_headers()?;
    draft.write_dynamic_tables();
    draft.write_areas()?;
    draft.write_section_headers(&addresses);
    drop(draft);
    Ok(bytes)
}

impl<'a> Draft<'a> {
    fn new(mut writer: Writer<'a>, layout: Layout<'a>) -> Self {
        writer.reserve_null_section_index();
        let mut sections = Vec::new();
        for area in &layout.areas {
            sections.push((
                writer.reserve_section_index(),
                writer.add_section_name(area.name.as_bytes()),
            ));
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
        Self {
            writer,
            layout,
            sections,
            dynamic_symbols: Vec::new(),
            functions: Vec::new(),
            needed: Vec::new(),
            versions: Vec::new(),
            offsets: Offsets::default(),
        }
    }

    fn add_imports(&mut self, link: &Link<'a>, bindings: &Bindings<'a>) {
        for import in &bindings.imports {
            let version = import.version.map_or(1, |version| self.version_number(version));
            self.add_dynamic_symbol(&import.symbol.name, import.symbol, None).version = version;
        }
        let has_version = |name: &str| self.versions.iter().any(|(library, _)| *library == name);
        let runtime = link.runtime.iter().filter(|library| has_version(&library.name));
        for library in link.support.iter().chain(runtime) {
            self.needed.push(self.writer.add_dynamic_string(library.name.as_bytes()));
        }
    }

    fn version_number(&mut self, version: (&'a str, &'a str)) -> u16 {
        let at = self.versions.iter().position(|known| *known == version).unwrap_or_else(|| {
            self.writer.add_dynamic_string(version.1.as_bytes());
            self.versions.push(version);
            self.versions.len() - 1
        });
        FIRST_VERSION + at as u16
    }

    /// A support library may bind to any public name, as it would in a program.
    fn add_definitions(&mut self, link: &Link<'a>, bindings: &Bindings<'a>) {
        let list = Symbol { binding: elf::STB_GLOBAL, ..Symbol::place(0, 0) };
        self.add_dynamic_symbol(INITIALIZERS_SYMBOL, &list, Some(self.layout.initializers));
        for (at, object) in link.objects.iter().enumerate() {
            for symbol in object.symbols.iter().filter(|it| !it.name.is_empty()) {
                let Some(spot) = self.layout.spot_of(at, symbol) else { continue };
                let is_public = !link.support.is_empty() && !symbol.is_local() && !symbol.is_hidden;
                let is_exported = is_public || &*symbol.name == DISPATCH_SYMBOL;
                if is_exported && std::ptr::eq(bindings.defined[&*symbol.name].1, symbol) {
                    self.add_dynamic_symbol(&symbol.name, symbol, Some(spot));
                }
                if symbol.kind == elf::STT_FUNC {
                    self.writer.reserve_symbol_index(None);
                    self.functions.push(Entry {
                        name: &symbol.name,
                        name_id: self.writer.add_string(symbol.name.as_bytes()),
                        info: elf::SymbolInfo::new(elf::STB_LOCAL, elf::STT_FUNC),
                        size: symbol.size,
                        spot: Some(spot),
                        version: 0,
                    });
                }
            }
        }
    }

    fn add_dynamic_symbol(
        &mut self,
        name: &'a str,
        symbol: &Symbol,
        spot: Option<Spot>,
    ) -> &mut Entry<'a> {
        self.writer.reserve_dynamic_symbol_index();
        let name_id = self.writer.add_dynamic_string(name.as_bytes());
        let info = elf::SymbolInfo::new(symbol.binding, symbol.kind);
        let at = self.dynamic_symbols.len();
        self.dynamic_symbols.push(Entry {
            name,
            name_id,
            info,
            size: symbol.size,
            spot,
            version: 1,
        });
        &mut self.dynamic_symbols[at]
    }

    fn reserve(&mut self) -> Result<(), NeedsExecutable> {
        self.offsets.areas = vec![0; self.layout.areas.len()];
        let symbols = self.symbol_count();
        let segments = self.segments().len() as u32;
        let dynamic_entries = self.needed.len() + self.dynamic_entries(0).len();
        let relocations = self.dynamic_fixups().count();
        let frame_index_size = self.frame_index_size();
        let Self { writer, offsets, layout, versions, .. } = self;
        writer.reserve_file_header();
        writer.reserve_program_headers(segments);
        offsets.hash = writer.reserve_hash(symbols, symbols);
        offsets.symbols = writer.reserve_dynsym();
        offsets.names = writer.reserve_dynstr()?;
        if !versions.is_empty() {
            writer.reserve_gnu_versym_section_index();
            writer.reserve_gnu_verneed_section_index();
            offsets.symbol_versions = writer.reserve_gnu_versym();
            offsets.versions = writer.reserve_gnu_verneed(versions.len() as u16, versions.len());
        }
        offsets.relocations = writer.reserve_relocations(relocations, true);
        for (index, area) in layout.areas.iter().enumerate() {
            if index == RELOCATED {
                offsets.frame_index = writer.reserve(frame_index_size, 4);
                writer.reserve(0, PAGE);
                offsets.dynamic = writer.reserve_dynamic(dynamic_entries);
            }
            let align = if index == DATA { PAGE } else { area.align };
            offsets.areas[index] = writer.reserve(area.bytes.len() as u64, align);
        }
        writer.reserve_symtab();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();
        Ok(())
    }

    fn segments(&self) -> Vec<ProgramHeader> {
        let Self { offsets, layout, .. } = self;
        let Offsets { dynamic, frame_index, ref areas, .. } = *offsets;
        let end_of = |area: usize| areas[area] + layout.areas[area].size;
        let index_end = frame_index + self.frame_index_size();
        let writable = elf::PF_R | elf::PF_W;
        let mut segments = vec![
            segment(elf::PT_LOAD, elf::PF_R | elf::PF_X, 0, index_end, PAGE),
            ProgramHeader {
                p_memsz: end_of(ZEROS) - dynamic,
                ..segment(elf::PT_LOAD, writable, dynamic, end_of(THREAD_DATA), PAGE)
            },
            segment(elf::PT_DYNAMIC, writable, dynamic, areas[RELOCATED], WORD),
            segment(elf::PT_GNU_RELRO, elf::PF_R, dynamic, areas[DATA], 1),
            segment(elf::PT_GNU_EH_FRAME, elf::PF_R, frame_index, index_end, 4),
            segment(elf::PT_GNU_STACK, writable, 0, 0, 16),
        ];
        if layout.areas[THREAD_DATA].size > 0 {
            let align = layout.areas[THREAD_DATA].align;
            segments.push(segment(
                elf::PT_TLS,
                elf::PF_R,
                areas[THREAD_DATA],
                end_of(THREAD_DATA),
                align,
            ));
        }
        segments
    }

    /// All but those that name the needed libraries.
    fn dynamic_entries(&self, names_size: u32) -> Vec<(elf::DynamicTag, u64)> {
        let offsets = &self.offsets;
        let mut entries = vec![
            (elf::DT_HASH, offsets.hash),
            (elf::DT_SYMTAB, offsets.symbols),
            (elf::DT_SYMENT, size_of::<elf::Sym64<LE>>() as u64),
            (elf::DT_STRTAB, offsets.names),
            (elf::DT_STRSZ, names_size.into()),
            (elf::DT_RELA, offsets.relocations),
            (elf::DT_RELASZ, RELOCATION_SIZE * self.dynamic_fixups().count() as u64),
            (elf::DT_RELAENT, RELOCATION_SIZE),
        ];
        if !self.versions.is_empty() {
            entries.push((elf::DT_VERSYM, offsets.symbol_versions));
            entries.push((elf::DT_VERNEED, offsets.versions));
            entries.push((elf::DT_VERNEEDNUM, self.versions.len() as u64));
        }
        entries.push((elf::DT_NULL, 0));
        entries
    }

    fn write_headers(&mut self) -> Result<(), NeedsExecutable> {
        self.writer.write_file_header(&file_header(elf::ET_DYN))?;
        self.writer.write_align_program_headers();
        for segment in self.segments() {
            self.writer.write_program_header(&segment);
        }
        Ok(())
    }

    fn write_dynamic_tables(&mut self) {
        let count = self.symbol_count();
        self.writer.write_hash(count, count, |number| {
            let entry = &self.dynamic_symbols[number.checked_sub(1)? as usize];
            entry.spot.map(|_| elf::hash(entry.name.as_bytes()))
        });
        self.writer.write_null_dynamic_symbol();
        for entry in &self.dynamic_symbols {
            let st_name = self.writer.dynamic_string_offset(Some(entry.name_id));
            self.writer.write_dynamic_symbol(&Sym { st_name, ..self.symbol(entry) });
        }
        self.writer.write_dynstr();
        if !self.versions.is_empty() {
            self.write_versions();
        }
        self.writer.write_align_relocation();
        for relocation in
            Vec::from_iter(self.dynamic_fixups().map(|(kind, it)| self.relocation(kind, it)))
        {
            self.writer.write_relocation(true, &relocation);
        }
    }

    fn write_versions(&mut self) {
        let writer = &mut self.writer;
        writer.write_null_gnu_versym();
        for entry in &self.dynamic_symbols {
            writer.write_gnu_versym(elf::VersymIndex(entry.version));
        }
        writer.write_align_gnu_verneed();
        for (&(library, version), index) in self.versions.iter().zip(FIRST_VERSION..) {
            let offset = |name: &'a str| {
                writer.dynamic_string_offset(Some(writer.get_dynamic_string(name.as_bytes())))
            };
            let (file, name) = (offset(library), offset(version));
            writer.write_gnu_verneed(&Verneed {
                version: elf::VER_NEED_CURRENT,
                aux_count: 1,
                file,
            });
            writer.write_gnu_vernaux(&Vernaux {
                flags: Default::default(),
                index: elf::VersionIndex(index),
                name,
                hash: elf::hash(version.as_bytes()),
            });
        }
    }

    fn write_areas(&mut self) -> Result<(), NeedsExecutable> {
        for index in 0..self.layout.areas.len() {
            if index == RELOCATED {
                let Offsets { frame_index, ref areas, .. } = self.offsets;
                self.writer.pad_until(frame_index);
                self.writer.write(&self.layout.frame_index(frame_index - areas[FRAMES]));
                self.write_dynamic()?;
            }
            self.writer.pad_until(self.offsets.areas[index]);
            self.writer.write(&self.layout.areas[index].bytes);
        }
        self.writer.write_null_symbol();
        for entry in &self.functions {
            let st_name = self.writer.string_offset(Some(entry.name_id));
            self.writer.write_symbol(&Sym { st_name, ..self.symbol(entry) });
        }
        self.writer.write_strtab();
        self.writer.write_shstrtab();
        Ok(())
    }

    fn write_dynamic(&mut self) -> Result<(), NeedsExecutable> {
        self.writer.pad_until(self.offsets.dynamic);
        self.writer.write_align_dynamic();
        for library in &self.needed {
            self.writer.write_dynamic_string(elf::DT_NEEDED, *library)?;
        }
        let names_size = self.writer.dynstr_len();
        for (tag, value) in self.dynamic_entries(names_size) {
            self.writer.write_dynamic(tag, value)?;
        }
        Ok(())
    }

    fn write_section_headers(&mut self, addresses: &[u64]) {
        let Self { writer, offsets, layout, .. } = self;
        writer.write_null_section_header();
        for (index, area) in layout.areas.iter().enumerate() {
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(self.sections[index].1)),
                sh_type: if index == ZEROS { elf::SHT_NOBITS } else { elf::SHT_PROGBITS },
                sh_flags: match index {
                    CODE => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
                    FRAMES => elf::SHF_ALLOC,
                    RELOCATED..=ZEROS => elf::SHF_ALLOC | elf::SHF_WRITE,
                    _ => Default::default(),
                },
                sh_addr: addresses[index],
                sh_offset: offsets.areas[index],
                sh_size: area.size,
                sh_addralign: area.align,
                ..SectionHeader::default()
            });
        }
        writer.write_hash_section_header(offsets.hash);
        writer.write_dynamic_section_header(offsets.dynamic);
        writer.write_dynsym_section_header(offsets.symbols, 1);
        writer.write_dynstr_section_header(offsets.names);
        writer.write_symtab_section_header(writer.symbol_count());
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        writer.write_gnu_versym_section_header(offsets.symbol_versions);
        writer.write_gnu_verneed_section_header(offsets.versions);
    }

    /// The symbols of the dynamic loader's table, which starts with an empty one.
    fn symbol_count(&self) -> u32 {
        self.dynamic_symbols.len() as u32 + 1
    }

    fn frame_index_size(&self) -> u64 {
        12 + 8 * self.layout.frame_records.len() as u64
    }

    fn address_of(&self, spot: Spot) -> u64 {
        self.offsets.areas[spot.area] + spot.offset
    }

    fn symbol(&self, entry: &Entry<'_>) -> Sym {
        Sym {
            section: entry.spot.map(|spot| self.sections[spot.area].0.0),
            st_name: 0,
            st_info: entry.info,
            st_other: Default::default(),
            st_shndx: elf::SHN_UNDEF,
            st_value: match entry.spot {
                Some(Spot { area: THREAD_DATA, offset }) => offset,
                Some(spot) => self.address_of(spot),
                None => 0,
            },
            st_size: entry.size,
        }
    }

    fn dynamic_fixups(&self) -> impl Iterator<Item = (elf::RelocationType, &Fixup)> {
        self.layout.fixups.iter().filter_map(|fixup| match fixup.form {
            Form::Dynamic(kind) => Some((kind, fixup)),
            _ => None,
        })
    }

    fn relocation(&self, kind: elf::RelocationType, fixup: &Fixup) -> Rel {
        let entry = Rel {
            r_offset: self.address_of(fixup.at),
            r_sym: 0,
            r_type: kind,
            r_addend: fixup.addend,
        };
        match fixup.target {
            Target::Imported(number) => Rel { r_sym: number as u32 + 1, ..entry },
            Target::Own(_) if kind == elf::R_X86_64_DTPMOD64 => entry,
            Target::Own(spot) => {
                let r_addend = self.address_of(spot) as i64 + fixup.addend;
                Rel { r_type: elf::R_X86_64_RELATIVE, r_addend, ..entry }
            }
        }
    }
}

fn segment(
    p_type: elf::ProgramType,
    p_flags: elf::ProgramFlags,
    start: u64,
    end: u64,
    p_align: u64,
) -> ProgramHeader {
    let size = end - start;
    ProgramHeader {
        p_type,
        p_flags,
        p_offset: start,
        p_vaddr: start,
        p_paddr: start,
        p_filesz: size,
        p_memsz: size,
        p_align,
    }
}
