//! Reads `-fdump-record-layouts`, for what debug information leaves to run time or leaves out.

use std::collections::{HashMap, HashSet};

use crate::wire::TypeFacts;

pub struct Layouts<'a> {
    /// A function's local class is listed by its bare name, so one name may have several records.
    by_name: HashMap<&'a str, Vec<&'a str>>,
    /// The name of the type that each query probed, and the size of the probe, which is a pointer.
    probed: HashMap<usize, (&'a str, u64)>,
}

/// Offsets are in bytes.
#[derive(Default, PartialEq, Eq)]
pub struct Layout {
    /// Absent where the ABI never reuses tail padding.
    pub data_size: Option<u64>,
    /// In Clang's order of virtual bases.
    pub virtual_bases: Vec<u64>,
    /// The offsets of pointers to virtual tables.
    pub table_pointers: Vec<u64>,
    pub pointer_bits: u64,
    /// The offsets of MSVC's four-byte `vtordisp` fields.
    pub displacements: Vec<u64>,
}

impl Layout {
    fn read(record: &str, pointer_bits: u64) -> Self {
        let mut layout =
            Self { data_size: number(record, " dsize="), pointer_bits, ..Self::default() };
        for (offset, text) in lines(record) {
            let Ok(offset) = offset.parse() else { continue };
            let is_own = !text.starts_with("    ");
            let text = text.trim().trim_end_matches(" (empty)");
            if is_own && text.ends_with("virtual base)") {
                layout.virtual_bases.push(offset);
            } else if text.starts_with('(') && text.ends_with("table pointer)") {
                layout.table_pointers.push(offset);
            } else if text.starts_with("(vtordisp") {
                layout.displacements.push(offset);
            }
        }
        layout
    }

    pub fn is_itanium(&self) -> bool {
        self.data_size.is_some()
    }
}

impl<'a> Layouts<'a> {
    pub fn parse(dump: &'a str) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        let mut probed = HashMap::new();
        for record in
            dump.split("*** Dumping ").filter_map(|part| part.strip_prefix("AST Record Layout\n"))
        {
            let mut lines = lines(record).map(|(_, text)| text);
            let name = lines.next().unwrap_or_default().trim_end_matches(" (empty)");
            let query = name
                .strip_prefix("struct __cosmo_eval::__probe<")
                .and_then(|rest| rest.split(',').next()?.parse().ok());
            let pointee = lines.next().and_then(|field| field.trim().strip_suffix(" * __pointer"));
            probed.extend(
                query.zip(
                    pointee
                        .map(|name| name.trim_start_matches("volatile "))
                        .zip(number(record, "[sizeof=")),
                ),
            );
            by_name.entry(name).or_default().push(record);
        }
        Self { by_name, probed }
    }

    /// `known` has the class's size, traits and fields. It is `None` if those fit several records
    /// that differ.
    pub fn of(&self, query: usize, known: &TypeFacts) -> Option<Layout> {
        let (name, pointer_size) = self.probed.get(&query)?;
        let records = self.by_name.get(name)?;
        let best = records.iter().map(|record| likeness(record, known)).max()?;
        let fitting = records.iter().filter(|record| likeness(record, known) == best);
        let mut layouts = fitting.map(|record| Layout::read(record, 8 * pointer_size));
        let first = layouts.next()?;
        layouts.all(|other| other == first).then_some(first)
    }
}

/// How well a record agrees with what is known of a class, the weightiest point first.
fn likeness<'a>(record: &'a str, known: &TypeFacts) -> [bool; 3] {
    // A line ends with its field's name, and starts with its offset in bytes.
    let field = |(offset, text): (&'a str, &'a str)| {
        Some((offset.split(':').next()?.parse().ok()?, text.rsplit(' ').next()?))
    };
    let fields = HashSet::<(u64, &str)>::from_iter(lines(record).filter_map(field));
    let data_end = known.fields.iter().map(|it| it.offset_bits + it.size_bits).max().unwrap_or(0);
    let is_plain_data = known.traits["trivial"] && known.traits["standardLayout"];
    [
        number(record, "[sizeof=") == Some(known.size),
        known.fields.iter().all(|field| fields.contains(&(field.offset_bits / 8, &field.name)))
            && number(record, " dsize=").is_none_or(|bytes| 8 * bytes >= data_end),
        // No class may use the tail padding of plain data.
        (number(record, " dsize=") == Some(known.size)) == is_plain_data,
    ]
}

fn lines(record: &str) -> impl Iterator<Item = (&str, &str)> {
    record
        .lines()
        .filter_map(|line| line.split_once(" | "))
        .map(|(offset, text)| (offset.trim(), text))
}

fn number(record: &str, label: &str) -> Option<u64> {
    record.rsplit_once(label)?.1.split(',').next()?.parse().ok()
}
