//! Fills in each field that holds an address, once the areas have theirs.

use super::input::{CODE, FieldForm, Placed, Referent, Spot};
use super::unknown;
use crate::platform::NeedsLinker;

/// Version 1; then the encodings of the pointer to `.eh_frame`, of the count, and of the rows.
const FRAME_INDEX_FORMAT: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

/// Where each area is loaded. That of a debug section is zero.
pub struct Addresses(pub Vec<u64>);

impl Addresses {
    pub fn of(&self, spot: Spot) -> u64 {
        self.0[spot.area] + spot.offset
    }
}

impl Placed<'_> {
    /// Fills in all but the pointers, which are the loader's.
    pub fn relocate(&mut self, addresses: &Addresses) -> Result<(), NeedsLinker> {
        for fixup in &self.fixups {
            let Referent::Own(referent) = fixup.referent else { continue };
            let address = addresses.of(referent) as i64 + fixup.addend;
            let (value, size) = match fixup.form {
                FieldForm::Pointer => continue,
                FieldForm::Distance(size) => (address - addresses.of(fixup.at) as i64, size),
                FieldForm::Unloaded(size) => (address, size),
            };
            let start = fixup.at.offset as usize;
            match self.areas[fixup.at.area].bytes.get_mut(start..start + size) {
                Some(field) if size == 8 || i32::try_from(value).is_ok() => {
                    field.copy_from_slice(&value.to_le_bytes()[..size]);
                }
                _ => return Err(unknown("a relocation that is out of range")),
            }
        }
        self.index_frames();
        Ok(())
    }

    /// Writes `.eh_frame_hdr`, whose rows pair each function with its record, in order of address.
    fn index_frames(&mut self) {
        let code = &mut self.areas[CODE].bytes;
        let from_index = |offset: u64| offset as i32 - self.frame_index as i32;
        let mut rows = Vec::new();
        for &record in &self.frame_records {
            // A record's third field is the distance from there to its function.
            let field = record + 8;
            let distance =
                code[field as usize..].first_chunk().map_or(0, |it| i32::from_le_bytes(*it));
            rows.push([from_index(field) + distance, from_index(record)]);
        }
        rows.sort_unstable();

        let head = [from_index(self.frames) - 4, rows.len() as i32];
        let numbers = head.into_iter().chain(rows.into_iter().flatten());
        let index: Vec<_> =
            FRAME_INDEX_FORMAT.into_iter().chain(numbers.flat_map(i32::to_le_bytes)).collect();
        code[self.frame_index as usize..][..index.len()].copy_from_slice(&index);
    }
}
