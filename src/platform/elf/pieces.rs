//! Cuts up the sections in which Clang gathers things from every function: literals, unwind records,
//! and the pointers to caught types. A function then brings only its own into an image.

use std::ops::Range;

use object::elf;

use super::object::{Object, Relocation, Section, Symbol};

/// Where each piece of a section started, and its index.
type Pieces = Vec<(u64, usize)>;

impl Object {
    pub(super) fn cut_into_pieces(&mut self) {
        let mut cuts = vec![Pieces::new(); self.sections.len()];
        for (at, cut) in cuts.iter_mut().enumerate() {
            let pieces = self.sections[at].pieces();
            if !pieces.is_empty() {
                self.sections[at] = self.sections[at].piece(0..0);
            }
            for (start, piece) in pieces {
                cut.push((start, self.sections.len()));
                self.sections.push(piece);
            }
        }
        self.retarget_relocations(&cuts);
        for symbol in self.symbols.iter_mut().filter(|it| it.kind != elf::STT_SECTION) {
            let pieces = symbol.section.and_then(|at| cuts.get(at));
            if let Some((start, piece)) = pieces.and_then(|it| piece_at(it, symbol.value as i64)) {
                symbol.section = Some(piece);
                symbol.value -= start;
            }
        }
        for at in 0..self.sections.len() {
            let function = self.sections[at].described_function();
            if let Some(code) = function.and_then(|it| self.symbols[it.symbol].section) {
                self.sections[code].frames.push(at);
            }
        }
    }

    /// Makes each reference to an offset in a section that was cut refer to the piece there.
    fn retarget_relocations(&mut self, cuts: &[Pieces]) {
        let Self { sections, symbols, .. } = self;
        for relocation in sections.iter_mut().flat_map(|section| &mut section.relocations) {
            let symbol = &symbols[relocation.symbol];
            if symbol.kind == elf::STT_SECTION
                && let Some(section) = symbol.section
                && let Some((start, piece)) = piece_at(&cuts[section], relocation.addend)
            {
                relocation.addend -= start as i64;
                relocation.symbol = symbols.len();
                symbols.push(Symbol::place(piece, 0));
            }
        }
    }
}

impl Section {
    /// The field of an unwind record that points to its function.
    pub fn described_function(&self) -> Option<&Relocation> {
        let record = self.record_offset()?;
        self.relocations.iter().find(|relocation| relocation.offset == record as u64 + 8)
    }

    /// Where the function's record starts in a piece of `.eh_frame`, after its common part.
    pub fn record_offset(&self) -> Option<usize> {
        if self.is_frame() { Some(4 + word_at(&self.bytes, 0)?) } else { None }
    }

    /// Empty if the section stays whole.
    fn pieces(&self) -> Vec<(u64, Self)> {
        let holds_only_pointers = self.relocations.len() as u64 * 8 == self.size;
        let ranges = if self.is_frame() {
            return self.unwind_records();
        } else if self.is_mergeable() && self.flags.contains(elf::SHF_STRINGS) {
            self.strings()
        } else if self.is_mergeable() {
            self.entries(self.entry_size.max(1) as usize)
        } else if &*self.name == ".data" && self.label.is_none() && holds_only_pointers {
            self.entries(8)
        } else {
            Vec::new()
        };
        ranges.into_iter().map(|range| (range.start as u64, self.piece(range))).collect()
    }

    fn entries(&self, size: usize) -> Vec<Range<usize>> {
        (0..self.bytes.len() / size).map(|at| at * size..(at + 1) * size).collect()
    }

    fn strings(&self) -> Vec<Range<usize>> {
        let width = self.entry_size.max(1) as usize;
        let mut strings = Vec::new();
        let mut start = 0;
        for (at, character) in self.bytes.chunks(width).enumerate() {
            let end = at * width + character.len();
            if end > start && character.iter().all(|byte| *byte == 0) {
                strings.push(start..end);
                start = end.next_multiple_of(self.align as usize);
            }
        }
        strings
    }

    /// Each function's record, after a copy of the common part that it refers back to.
    fn unwind_records(&self) -> Vec<(u64, Self)> {
        let record_at = |at: usize| Some(at..at + 4 + word_at(&self.bytes, at)?);
        let mut pieces = Vec::new();
        let mut start = 0;
        while let Some(record) = record_at(start).filter(|it| it.end <= self.bytes.len()) {
            // The second word is zero in a common part, and otherwise the distance back to one.
            let distance = word_at(&self.bytes, start + 4).filter(|distance| *distance != 0);
            let common = distance.and_then(|it| record_at((start + 4).checked_sub(it)?));
            if let Some(common) = common {
                pieces.push((
                    start as u64,
                    self.piece(common).followed_by(self.piece(record.clone())),
                ));
            }
            start = record.end;
        }
        pieces
    }

    fn followed_by(mut self, mut record: Self) -> Self {
        record.bytes[4..8].copy_from_slice(&(self.size as u32 + 4).to_le_bytes());
        let moved = |it: &Relocation| Relocation { offset: it.offset + self.size, ..*it };
        self.relocations.extend(record.relocations.iter().map(moved));
        self.bytes.extend(record.bytes);
        // Padding between records would read as the end of the section.
        Self { size: self.bytes.len() as u64, align: 4, ..self }
    }

    /// An assembler lists a section's relocations in order.
    fn piece(&self, range: Range<usize>) -> Self {
        let first_at = |at: usize| self.relocations.partition_point(|it| it.offset < at as u64);
        let relocations = &self.relocations[first_at(range.start)..first_at(range.end)];
        let moved = |it: &Relocation| Relocation { offset: it.offset - range.start as u64, ..*it };
        Self {
            name: self.name.clone(),
            size: range.len() as u64,
            relocations: relocations.iter().map(moved).collect(),
            bytes: self.bytes[range].to_vec(),
            is_piece: true,
            label: None,
            frames: Vec::new(),
            ..*self
        }
    }
}

fn piece_at(pieces: &Pieces, offset: i64) -> Option<(u64, usize)> {
    let after = pieces.partition_point(|(start, _)| *start as i64 <= offset);
    pieces.get(after.saturating_sub(1)).copied()
}

pub fn word_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}
