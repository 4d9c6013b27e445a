//! Turns the objects' relocations into fields to fill in, with the tables that their code needs.

use std::collections::HashMap;

use object::elf;

use super::bind::{Bindings, DSO_HANDLE};
use super::layout::{CODE, FRAMES, Layout, RELOCATED, Spot, THREAD_DATA, ZEROS};
use super::{Link, NeedsExecutable, WORD, unknown};
use crate::platform::elf::object::{Relocation, Symbol};

/// A field that gets an address.
pub struct Fixup {
    pub at: Spot,
    pub form: Form,
    pub target: Target,
    pub addend: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The dynamic loader fills it in, by a relocation of this kind.
    Dynamic(elf::RelocationType),
    /// The distance from the field, in that many bytes.
    Distance(usize),
    /// An address as the file has it, in that many bytes. Only debug sections hold these.
    Address(usize),
    /// The offset among the image's thread-local variables, in that many bytes.
    ThreadOffset(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Own(Spot),
    /// By its index in [`Bindings::imports`].
    Imported(usize),
}

/// What code reaches a target through.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Indirection {
    /// A variable with its address.
    Pointer,
    /// A jump through that variable.
    Jump,
    /// The argument of `__tls_get_addr`.
    ThreadIndex,
}

struct Relocator<'a, 'l> {
    layout: &'a mut Layout<'l>,
    indirections: HashMap<(Indirection, Target), Spot>,
}

/// `jmp *pointer(%rip)`, and padding.
const JUMP: [u8; 8] = [0xff, 0x25, 0, 0, 0, 0, 0xcc, 0xcc];

const POINTER: Form = Form::Dynamic(elf::R_X86_64_64);

/// Version 1; then the encodings of the pointer to `.eh_frame`, of the count, and of the rows.
const FRAME_INDEX_FORMAT: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

impl Layout<'_> {
    pub fn add_relocations(
        &mut self,
        link: &Link<'_>,
        bindings: &Bindings<'_>,
    ) -> Result<(), NeedsExecutable> {
        let mut relocator = Relocator { layout: self, indirections: HashMap::new() };
        for (at, object) in link.objects.iter().enumerate() {
            let target = |symbol| relocator.layout.target(bindings, at, symbol);
            let targets = Vec::from_iter(object.symbols.iter().map(target));
            for (index, section) in object.sections.iter().enumerate() {
                let Some(spot) = relocator.layout.spots[at][index] else { continue };
                for relocation in &section.relocations {
                    let target = targets[relocation.symbol];
                    let added = target.and_then(|it| relocator.add(spot, relocation, it));
                    added
                        .ok_or_else(|| unknown(format_args!("relocation {}", relocation.kind.0)))?;
                }
            }
        }
        Ok(())
    }

    pub fn spot_of(&self, object: usize, symbol: &Symbol) -> Option<Spot> {
        Some(self.spots[object][symbol.section?]?.plus(symbol.value))
    }

    /// Fills in all but the dynamic loader's fields. `addresses` has that of each area.
    pub fn fill_in(&mut self, addresses: &[u64]) -> Result<(), NeedsExecutable> {
        let address_of = |spot: Spot| (addresses[spot.area] + spot.offset) as i64;
        for fixup in &self.fixups {
            let Target::Own(target) = fixup.target else { continue };
            let (value, size) = match fixup.form {
                Form::Dynamic(_) => continue,
                Form::Distance(size) => (address_of(target) - address_of(fixup.at), size),
                Form::Address(size) => (address_of(target), size),
                Form::ThreadOffset(size) => (target.offset as i64, size),
            };
            let value = value + fixup.addend;
            let start = fixup.at.offset as usize;
            match self.areas[fixup.at.area].bytes.get_mut(start..start + size) {
                Some(field) if size == 8 || i32::try_from(value).is_ok() => {
                    field.copy_from_slice(&value.to_le_bytes()[..size]);
                }
                _ => return Err(unknown("a relocation that is out of range")),
            }
        }
        Ok(())
    }

    /// `.eh_frame_hdr`, whose rows pair each function with its unwind record, in order of address.
    /// It starts at `start`, counted from the start of the records.
    pub fn frame_index(&self, start: u64) -> Vec<u8> {
        let frames = &self.areas[FRAMES].bytes;
        let from_index = |offset: u64| offset as i32 - start as i32;
        let mut rows = Vec::new();
        for &record in &self.frame_records {
            // A record's third field is the distance from there to its function.
            let field = record + 8;
            let distance =
                frames[field as usize..].first_chunk().map_or(0, |it| i32::from_le_bytes(*it));
            rows.push([from_index(field) + distance, from_index(record)]);
        }
        rows.sort_unstable();
        let head = [from_index(0) - 4, rows.len() as i32];
        let numbers = head.into_iter().chain(rows.into_iter().flatten());
        FRAME_INDEX_FORMAT.into_iter().chain(numbers.flat_map(i32::to_le_bytes)).collect()
    }

    fn target(&self, bindings: &Bindings<'_>, object: usize, symbol: &Symbol) -> Option<Target> {
        if symbol.is_local() {
            self.spot_of(object, symbol).map(Target::Own)
        } else if let Some((object, symbol)) = bindings.defined.get(&*symbol.name) {
            self.spot_of(*object, symbol).map(Target::Own)
        } else if &*symbol.name == DSO_HANDLE {
            Some(Target::Own(self.dso_handle))
        } else {
            bindings.import_numbers.get(&*symbol.name).copied().map(Target::Imported)
        }
    }
}

impl Relocator<'_, '_> {
    /// `None` for a relocation that only an executable can have.
    fn add(&mut self, section: Spot, relocation: &Relocation, target: Target) -> Option<()> {
        let is_writable = (RELOCATED..ZEROS).contains(&section.area);
        let is_debug = section.area > ZEROS;
        let is_own = matches!(target, Target::Own(_));
        let mut through =
            |how, target| (Form::Distance(4), Target::Own(self.indirection(how, target)));
        let (form, target) = match relocation.kind {
            elf::R_X86_64_64 if is_writable => (POINTER, target),
            elf::R_X86_64_64 if is_debug && is_own => (Form::Address(8), target),
            elf::R_X86_64_32 if is_debug && is_own => (Form::Address(4), target),
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 if is_own => (Form::Distance(4), target),
            elf::R_X86_64_PC64 if is_own => (Form::Distance(8), target),
            elf::R_X86_64_DTPOFF32 if is_own => (Form::ThreadOffset(4), target),
            elf::R_X86_64_PLT32 => through(Indirection::Jump, target),
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                through(Indirection::Pointer, target)
            }
            elf::R_X86_64_TLSGD => through(Indirection::ThreadIndex, target),
            elf::R_X86_64_TLSLD => through(
                Indirection::ThreadIndex,
                Target::Own(Spot { area: THREAD_DATA, offset: 0 }),
            ),
            _ => return None,
        };
        let at = section.plus(relocation.offset);
        self.layout.fixups.push(Fixup { at, form, target, addend: relocation.addend });
        Some(())
    }

    fn indirection(&mut self, how: Indirection, target: Target) -> Spot {
        if let Some(known) = self.indirections.get(&(how, target)) {
            return *known;
        }
        let spot = match how {
            Indirection::Pointer => self.add_word(POINTER, target),
            Indirection::Jump => {
                let target = Target::Own(self.indirection(Indirection::Pointer, target));
                let jump = self.layout.append(CODE, &JUMP, WORD);
                // The distance is counted from the end of its own four bytes.
                self.layout.fixups.push(Fixup {
                    at: jump.plus(2),
                    form: Form::Distance(4),
                    target,
                    addend: -4,
                });
                jump
            }
            Indirection::ThreadIndex => {
                let module = self.add_word(Form::Dynamic(elf::R_X86_64_DTPMOD64), target);
                match target {
                    Target::Own(_) => self.add_word(Form::ThreadOffset(8), target),
                    Target::Imported(_) => {
                        self.add_word(Form::Dynamic(elf::R_X86_64_DTPOFF64), target)
                    }
                };
                module
            }
        };
        self.indirections.insert((how, target), spot);
        spot
    }

    fn add_word(&mut self, form: Form, target: Target) -> Spot {
        let at = self.layout.append(RELOCATED, &[0; WORD as usize], WORD);
        self.layout.fixups.push(Fixup { at, form, target, addend: 0 });
        at
    }
}
