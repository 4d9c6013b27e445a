//! Finds the function and the source line at an address.

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::{Object as _, ObjectSection, ObjectSymbol};

use crate::util::text::demangle;
use crate::wire::Span;

/// The function that holds `offset` in a shared object or an executable, and its line if known.
pub fn locate(bytes: &[u8], offset: u64) -> Option<(String, Option<Span>)> {
    let file = object::File::parse(bytes).ok()?;
    let holds =
        |symbol: &object::Symbol<'_, '_>| offset.wrapping_sub(symbol.address()) < symbol.size();
    let function = demangle(file.symbols().find(holds)?.name().ok()?);
    Some((function, line(&file, offset)))
}

fn line(file: &object::File<'_>, offset: u64) -> Option<Span> {
    let section = |id: SectionId| {
        let bytes = file.section_by_name(id.name()).and_then(|section| section.data().ok());
        Ok::<_, ()>(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
    };
    let lines = addr2line::Context::from_dwarf(Dwarf::load(section).ok()?).ok()?;
    let place = lines.find_location(offset).ok()??;
    let column = place.column.unwrap_or(1).max(1);
    Some(Span::new(place.file?.trim_start_matches("./"), place.line?, column))
}
