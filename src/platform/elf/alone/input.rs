//! Gathers an object's sections into the areas of the output, and adds the tables that its code needs.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, Sym};

use super::{PAGE, WORD, unknown};
use crate::platform::NeedsLinker;
use crate::platform::elf::object::{Table, strings};

/// The areas that are loaded, by their index in [`Placed::areas`]. Debug sections follow them.
pub const CODE: usize = 0;
pub const DATA: usize = 1;
pub const ZEROS: usize = 2;

/// `jmp *slot(%rip)`, and padding.
const STUB: [u8; 8] = [0xff, 0x25, 0, 0, 0, 0, 0xcc, 0xcc];

/// The bytes before the table of `.eh_frame_hdr`, and those of each row.
const FRAME_INDEX_HEAD: u64 = 12;
const FRAME_INDEX_ROW: u64 = 8;

/// An object whose parts have their places, but no addresses yet.
#[derive(Default)]
pub struct Placed<'a> {
    pub areas: Vec<Area<'a>>,
    pub symbols: Vec<PlacedSymbol<'a>>,
    pub fixups: Vec<Fixup>,
    /// The initializers, within [`DATA`].
    pub initializers: Range<u64>,
    /// Where `.eh_frame` and its index are, within [`CODE`].
    pub frames: u64,
    pub frame_index: u64,
    /// Where each function's record in `.eh_frame` is.
    pub frame_records: Vec<u64>,
    /// For each symbol that has one, the variable that holds its address, and the jump through that.
    slots: BTreeMap<usize, Spot>,
    stubs: BTreeMap<usize, Spot>,
}

#[derive(Default)]
pub struct Area<'a> {
    pub name: &'a [u8],
    /// Empty for [`ZEROS`].
    pub bytes: Vec<u8>,
    pub size: u64,
    pub align: u64,
}

#[derive(Clone, Copy)]
pub struct Spot {
    pub area: usize,
    pub offset: u64,
}

pub struct PlacedSymbol<'a> {
    pub name: &'a [u8],
    pub entry: &'a Sym64<LE>,
    /// Absent if another library has it.
    pub spot: Option<Spot>,
}

/// A field that gets an address.
pub struct Fixup {
    pub at: Spot,
    pub form: FieldForm,
    pub referent: Referent,
    pub addend: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FieldForm {
    /// An address that the loader fills in.
    Pointer,
    /// The distance from the field, in that many bytes.
    Distance(usize),
    /// An address as the file has it, in that many bytes. Only debug sections hold these.
    Unloaded(usize),
}

#[derive(Clone, Copy)]
pub enum Referent {
    Own(Spot),
    /// By its index in [`Placed::symbols`].
    Imported(usize),
}

impl<'a> Placed<'a> {
    pub fn read(object: &'a [u8]) -> Result<Self, NeedsLinker> {
        let table = FileHeader64::<LE>::parse(object)?.sections(LE, object)?;
        let area = |name: &'a str| Area { name: name.as_bytes(), align: 16, ..Area::default() };
        let mut placed =
            Self { areas: [".text", ".data", ".bss"].map(area).into(), ..Self::default() };
        let spots = placed.add_sections(&table, object)?;
        placed.add_symbols(&table, object, &spots)?;
        for header in table.iter() {
            let Some((relocations, _)) = header.rela(LE, object)? else { continue };
            let Some(Some(section)) = spots.get(header.sh_info(LE) as usize) else { continue };
            for relocation in relocations {
                placed.add_relocation(*section, relocation)?;
            }
        }
        Ok(placed)
    }

    pub fn frame_index_size(&self) -> u64 {
        FRAME_INDEX_HEAD + FRAME_INDEX_ROW * self.frame_records.len() as u64
    }

    /// Returns where each section starts, if it is kept.
    fn add_sections(
        &mut self,
        table: &Table<'a>,
        object: &'a [u8],
    ) -> Result<Vec<Option<Spot>>, NeedsLinker> {
        let mut spots = vec![None; table.len()];
        let mut initializers = Vec::new();
        let mut literals = HashSet::new();
        let mut frames = None;
        for (index, header) in table.iter().enumerate() {
            let name = table.section_name(LE, header)?;
            if name.starts_with(b".rodata.str") {
                let width = header.sh_entsize(LE);
                let texts = strings(header.data(LE, object)?, width);
                if !texts.into_iter().all(|text| literals.insert((width, text))) {
                    return Err(NeedsLinker::EqualStrings);
                }
            }
            if let Some(suffix) = name.strip_prefix(b".init_array") {
                initializers.push((priority(suffix), index, header));
            } else if name == b".eh_frame" && frames.is_none() {
                frames = Some((index, header.data(LE, object)?));
            } else if let Some(area) = self.area_for(name, header)? {
                spots[index] = Some(self.add_section(area, header, object)?);
            }
        }

        initializers.sort_by_key(|(priority, ..)| *priority);
        self.initializers.start = self.append(DATA, &[], WORD).offset;
        for (_, index, header) in initializers {
            spots[index] = Some(self.append(DATA, header.data(LE, object)?, WORD));
        }
        self.initializers.end = self.areas[DATA].size;

        let spot = self.add_frames(frames.map_or(&[], |(_, bytes)| bytes));
        if let Some((index, _)) = frames {
            spots[index] = Some(spot);
        }
        Ok(spots)
    }

    /// `None` for a section that only serves the linker.
    fn area_for(
        &mut self,
        name: &'a [u8],
        header: &SectionHeader64<LE>,
    ) -> Result<Option<usize>, NeedsLinker> {
        let flags = header.sh_flags(LE);
        if flags.contains(elf::SHF_TLS) {
            return Err(NeedsLinker::ThreadLocal);
        }
        let is_odd = flags.contains(elf::SHF_COMPRESSED) || name == b".eh_frame";
        if is_odd || header.sh_addralign(LE) > PAGE {
            return Err(unknown(String::from_utf8_lossy(name)));
        }
        Ok(if name.starts_with(b".debug_") {
            self.areas.push(Area { name, align: 1, ..Area::default() });
            Some(self.areas.len() - 1)
        } else if !flags.contains(elf::SHF_ALLOC) {
            None
        } else if header.sh_type(LE) == elf::SHT_NOBITS {
            Some(ZEROS)
        } else if flags.contains(elf::SHF_WRITE) {
            Some(DATA)
        } else {
            Some(CODE)
        })
    }

    fn add_section(
        &mut self,
        area: usize,
        header: &SectionHeader64<LE>,
        object: &[u8],
    ) -> Result<Spot, NeedsLinker> {
        let align = header.sh_addralign(LE).max(1);
        Ok(match area {
            ZEROS => self.reserve(ZEROS, header.sh_size(LE), align),
            _ => self.append(area, header.data(LE, object)?, align),
        })
    }

    /// Adds `.eh_frame`, and room for the index by which the unwinder searches it.
    fn add_frames(&mut self, frames: &[u8]) -> Spot {
        let spot = self.append(CODE, frames, WORD);
        self.append(CODE, &[0; 4], 1);
        self.frames = spot.offset;
        // Each record has its length, and then a zero unless it describes a function.
        let mut at = 0;
        while let Some(&[a, b, c, d, ref kind @ ..]) = frames.get(at..at + 8) {
            if kind != [0; 4] {
                self.frame_records.push(spot.offset + at as u64);
            }
            at += 4 + u32::from_le_bytes([a, b, c, d]) as usize;
        }
        let size = self.frame_index_size();
        self.frame_index = self.append(CODE, &vec![0; size as usize], 4).offset;
        spot
    }

    fn add_symbols(
        &mut self,
        table: &Table<'a>,
        object: &'a [u8],
        sections: &[Option<Spot>],
    ) -> Result<(), NeedsLinker> {
        let entries = table.symbols(LE, object, elf::SHT_SYMTAB)?;
        for (index, entry) in entries.enumerate() {
            let name = entries.symbol_name(LE, entry)?;
            let section = entries.symbol_section(LE, entry, index)?;
            let section = section.and_then(|at| *sections.get(at.0)?);
            let mut spot = section.map(|it| Spot { offset: it.offset + entry.st_value(LE), ..it });
            if name == b"__dso_handle" && spot.is_none() {
                spot = Some(self.append(DATA, &[0; WORD as usize], WORD));
            }
            if entry.st_type() == elf::STT_TLS {
                return Err(NeedsLinker::ThreadLocal);
            }
            let is_hidden_need = spot.is_none() && entry.st_visibility() != elf::STV_DEFAULT;
            // Such a name has a version, or is one that a linker may define.
            let is_special = name.contains(&b'@') || (spot.is_none() && is_the_linkers(name));
            if !entry.is_local() && (is_hidden_need || is_special) {
                return Err(unknown(String::from_utf8_lossy(name)));
            }
            self.symbols.push(PlacedSymbol { name, entry, spot });
        }
        Ok(())
    }

    fn add_relocation(
        &mut self,
        section: Spot,
        relocation: &elf::Rela64<LE>,
    ) -> Result<(), NeedsLinker> {
        let at = Spot { offset: section.offset + relocation.r_offset.get(LE), ..section };
        let kind = relocation.r_type(LE, false);
        let refusal = || unknown(format_args!("relocation {}", kind.0));
        let index = relocation.r_sym(LE, false) as usize;
        let referent = match self.symbols.get(index).ok_or_else(refusal)? {
            PlacedSymbol { spot: Some(spot), .. } => Referent::Own(*spot),
            PlacedSymbol { entry, .. } if !entry.is_local() => Referent::Imported(index),
            _ => return Err(refusal()),
        };
        let (form, referent) = match (kind, referent) {
            (elf::R_X86_64_NONE, _) => return Ok(()),
            (elf::R_X86_64_64, _) if at.area == DATA => (FieldForm::Pointer, referent),
            (elf::R_X86_64_64, Referent::Own(_)) if at.area > ZEROS => {
                (FieldForm::Unloaded(8), referent)
            }
            (elf::R_X86_64_32, Referent::Own(_)) if at.area > ZEROS => {
                (FieldForm::Unloaded(4), referent)
            }
            (elf::R_X86_64_PC32 | elf::R_X86_64_PLT32, Referent::Own(_)) => {
                (FieldForm::Distance(4), referent)
            }
            (elf::R_X86_64_PC64, Referent::Own(_)) => (FieldForm::Distance(8), referent),
            (elf::R_X86_64_PLT32, _) => (FieldForm::Distance(4), Referent::Own(self.stub(index))),
            (elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX, _) => {
                (FieldForm::Distance(4), Referent::Own(self.slot(index, referent)))
            }
            _ => return Err(refusal()),
        };
        self.fixups.push(Fixup { at, form, referent, addend: relocation.r_addend.get(LE) });
        Ok(())
    }

    fn slot(&mut self, symbol: usize, referent: Referent) -> Spot {
        if let Some(slot) = self.slots.get(&symbol) {
            return *slot;
        }
        let slot = self.append(DATA, &[0; WORD as usize], WORD);
        self.fixups.push(Fixup { at: slot, form: FieldForm::Pointer, referent, addend: 0 });
        self.slots.insert(symbol, slot);
        slot
    }

    fn stub(&mut self, symbol: usize) -> Spot {
        if let Some(stub) = self.stubs.get(&symbol) {
            return *stub;
        }
        let referent = Referent::Own(self.slot(symbol, Referent::Imported(symbol)));
        let stub = self.append(CODE, &STUB, WORD);
        // The distance is counted from the end of its own four bytes.
        let at = Spot { offset: stub.offset + 2, ..stub };
        self.fixups.push(Fixup { at, form: FieldForm::Distance(4), referent, addend: -4 });
        self.stubs.insert(symbol, stub);
        stub
    }

    fn append(&mut self, area: usize, bytes: &[u8], align: u64) -> Spot {
        let spot = self.reserve(area, bytes.len() as u64, align);
        self.areas[area].bytes.resize(spot.offset as usize, 0);
        self.areas[area].bytes.extend_from_slice(bytes);
        spot
    }

    fn reserve(&mut self, index: usize, size: u64, align: u64) -> Spot {
        let area = &mut self.areas[index];
        let offset = area.size.next_multiple_of(align);
        area.size = offset + size;
        area.align = area.align.max(align);
        Spot { area: index, offset }
    }
}

/// The number in a name such as `.init_array.101`. Those without one run last.
fn priority(suffix: &[u8]) -> u32 {
    String::from_utf8_lossy(suffix).trim_start_matches('.').parse().unwrap_or(u32::MAX)
}

/// Whether a name is one of those by which a program finds the bounds of its own parts.
fn is_the_linkers(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name);
    let bare = name.trim_start_matches('_');
    ["end", "edata", "etext", "DYNAMIC", "GNU_EH_FRAME_HDR"].contains(&bare)
        || (name.starts_with("__") && (name.ends_with("_start") || name.ends_with("_end")))
        || name.starts_with("__start_")
        || name.starts_with("__stop_")
}
