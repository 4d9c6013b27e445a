//! Gathers the objects' sections into the areas of the image.

use std::collections::{BTreeMap, HashMap};

use object::elf;

use super::relocate::Fixup;
use super::{Link, NeedsExecutable, PAGE, WORD, unknown};
use crate::platform::elf::object::Section;
use crate::platform::elf::pieces::word_at;

/// The areas that are loaded, by their index in [`Layout::areas`]. Debug sections follow them.
pub const CODE: usize = 0;
pub const FRAMES: usize = 1;
/// Constants that hold addresses, and become read-only once those are filled in.
pub const RELOCATED: usize = 2;
pub const DATA: usize = 3;
pub const THREAD_DATA: usize = 4;
pub const ZEROS: usize = 5;

const AREA_NAMES: [&str; 6] = [".text", ".eh_frame", ".data.rel.ro", ".data", ".tdata", ".bss"];

/// Thread-local zeros are written out in the file, so larger ones are left to the linker.
const MAX_THREAD_BYTES: u64 = 1 << 20;

/// Sections that have their places, but no addresses yet.
#[derive(Default)]
pub struct Layout<'a> {
    pub areas: Vec<Area<'a>>,
    /// Where each section of each object is, unless it is left out.
    pub spots: Vec<Vec<Option<Spot>>>,
    pub fixups: Vec<Fixup>,
    /// The list of initializers, which ends with a null.
    pub initializers: Spot,
    pub dso_handle: Spot,
    /// Where each function's unwind record is, within [`FRAMES`].
    pub frame_records: Vec<u64>,
}

#[derive(Default)]
pub struct Area<'a> {
    pub name: &'a str,
    /// Empty for [`ZEROS`].
    pub bytes: Vec<u8>,
    pub size: u64,
    pub align: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Spot {
    pub area: usize,
    pub offset: u64,
}

/// A section, with the index of its object and its own index there.
type Input<'a> = (usize, usize, &'a Section);

impl Spot {
    pub fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }
}

impl<'a> Layout<'a> {
    pub fn of(link: &Link<'a>) -> Result<Self, NeedsExecutable> {
        let area = |name| Area { name, align: 16, ..Area::default() };
        let mut layout = Self { areas: AREA_NAMES.map(area).into(), ..Self::default() };
        let mut initializers = Vec::new();
        let mut mergeable = Vec::new();
        for (at, object) in link.objects.iter().enumerate() {
            layout.spots.push(vec![None; object.sections.len()]);
            for (index, section) in object.sections.iter().enumerate() {
                if section.is_initializer_list() {
                    initializers.push((at, index, section));
                } else if section.is_mergeable() && section.relocations.is_empty() {
                    mergeable.push((at, index, section));
                } else if section.is_frame() {
                    layout.spots[at][index] = layout.add_frame(section)?;
                } else {
                    layout.spots[at][index] = Some(layout.add_section(section)?);
                }
            }
        }
        layout.add_mergeable(&mergeable, link.merges_string_tails);
        layout.add_initializers(initializers);
        layout.dso_handle = layout.append(DATA, &[0; WORD as usize], WORD);
        layout.append(FRAMES, &[0; 4], 1);
        Ok(layout)
    }

    pub fn append(&mut self, area: usize, bytes: &[u8], align: u64) -> Spot {
        let spot = self.reserve(area, bytes.len() as u64, align);
        self.areas[area].bytes.resize(spot.offset as usize, 0);
        self.areas[area].bytes.extend_from_slice(bytes);
        spot
    }

    fn add_section(&mut self, section: &'a Section) -> Result<Spot, NeedsExecutable> {
        let is_thread_local = section.flags.contains(elf::SHF_TLS);
        if section.align > PAGE || (is_thread_local && section.size > MAX_THREAD_BYTES) {
            return Err(unknown(&section.name));
        }
        let area = if !section.is_loaded() {
            self.debug_area(&section.name)
        } else if section.kind == elf::SHT_NOBITS && is_thread_local {
            return Ok(self.append(THREAD_DATA, &vec![0; section.size as usize], section.align));
        } else if section.kind == elf::SHT_NOBITS {
            return Ok(self.reserve(ZEROS, section.size, section.align));
        } else if is_thread_local {
            THREAD_DATA
        } else if section.is_mutable() {
            DATA
        } else if section.flags.contains(elf::SHF_WRITE) {
            RELOCATED
        } else {
            CODE
        };
        Ok(self.append(area, &section.bytes, section.align))
    }

    fn debug_area(&mut self, name: &'a str) -> usize {
        self.areas.iter().position(|area| area.name == name).unwrap_or_else(|| {
            self.areas.push(Area { name, align: 1, ..Area::default() });
            self.areas.len() - 1
        })
    }

    /// An empty function has the address of the next one, so its record is left out.
    fn add_frame(&mut self, frame: &Section) -> Result<Option<Spot>, NeedsExecutable> {
        let Some(record) = frame.record_offset() else { return Ok(None) };
        if frame.described_function().is_none_or(|field| field.kind != elf::R_X86_64_PC32) {
            return Err(unknown(&frame.name));
        }
        if word_at(&frame.bytes, record + 12) == Some(0) {
            return Ok(None);
        }
        let spot = self.append(FRAMES, &frame.bytes, frame.align);
        self.frame_records.push(spot.offset + record as u64);
        Ok(Some(spot))
    }

    /// Gives equal constants one address, and with `merges_tails` a string the end of a longer one.
    fn add_mergeable(&mut self, inputs: &[Input<'_>], merges_tails: bool) {
        // In this order, a string comes just before those that end with it.
        let key = |it: &Section| (it.name.clone(), Vec::from_iter(it.bytes.iter().rev().copied()));
        let distinct =
            BTreeMap::from_iter(inputs.iter().map(|(.., section)| (key(section), *section)));
        let mut spots = HashMap::new();
        let mut longer: Option<(&Section, Spot)> = None;
        for section in distinct.into_values().rev() {
            let can_share = merges_tails && section.flags.contains(elf::SHF_STRINGS);
            let spot = match longer {
                Some((host, spot)) if can_share && is_tail_of(section, host) => {
                    spot.plus(host.size - section.size)
                }
                _ => longer.insert((section, self.append(CODE, &section.bytes, section.align))).1,
            };
            spots.insert((&section.name, &section.bytes), spot);
        }
        for &(object, index, section) in inputs {
            self.spots[object][index] = Some(spots[&(&section.name, &section.bytes)]);
        }
    }

    fn add_initializers(&mut self, mut inputs: Vec<Input<'_>>) {
        inputs.sort_by_key(|(.., section)| priority(&section.name));
        self.initializers = self.append(RELOCATED, &[], WORD);
        for (object, index, section) in inputs {
            self.spots[object][index] = Some(self.append(RELOCATED, &section.bytes, WORD));
        }
        self.append(RELOCATED, &[0; WORD as usize], WORD);
    }

    fn reserve(&mut self, index: usize, size: u64, align: u64) -> Spot {
        let area = &mut self.areas[index];
        let offset = area.size.next_multiple_of(align);
        area.size = offset + size;
        area.align = area.align.max(align);
        Spot { area: index, offset }
    }
}

fn is_tail_of(string: &Section, host: &Section) -> bool {
    string.name == host.name
        && host.bytes.ends_with(&string.bytes)
        && (host.size - string.size).is_multiple_of(string.align)
}

/// The number in a name such as `.init_array.101`. Those without one run last.
fn priority(name: &str) -> u32 {
    name.rsplit('.').next().and_then(|number| number.parse().ok()).unwrap_or(u32::MAX)
}
