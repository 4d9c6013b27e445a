//! The judge: compares the object that the fast way made with plain Clang's, section by section.
//!
//! It walks the two in step from their ordinary definitions and their initializers, and compares
//! bytes and relocations. So a difference shows without a program that observes it. Both must be
//! compiled with a section for each function and variable, and with [`OPTIONS`].

use std::collections::HashMap;

use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, SectionHeader as _};
use object::{
    LittleEndian as LE, Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags,
    RelocationTarget, SectionIndex, elf,
};

/// Without these, code that means the same would have other bytes.
pub const OPTIONS: [&str; 4] = [
    // A call to a function that another object defines needs a landing pad.
    "-fignore-exceptions",
    // A variable that another object defines is reached through the table of addresses.
    "-fdirect-access-external-data",
    // The stack slots of inlined functions are in the order in which those were emitted.
    "-Dalways_inline=unused",
    "-D__always_inline__=__unused__",
];

type File<'a> = ElfFile64<'a, LE>;
type Section<'a> = ElfSection64<'a, 'a, LE>;
type Symbol<'a> = ElfSymbol64<'a, 'a, LE>;

/// What a relocation refers to.
#[derive(Debug, PartialEq)]
enum Target<'a> {
    Undefined(&'a str, i64),
    /// A literal, which a linker merges by content, and an offset from it.
    Literal(&'a [u8], i64),
    Place(SectionIndex, i64),
}

struct Judge<'a> {
    plain: &'a File<'a>,
    ours: &'a File<'a>,
    /// Our section for each of the plain ones that has been reached.
    pairs: HashMap<SectionIndex, SectionIndex>,
    pending: Vec<(SectionIndex, SectionIndex)>,
}

/// The number of sections that were compared, or the first difference.
pub fn compare(plain: &[u8], ours: &[u8]) -> Result<usize, String> {
    let (plain, ours) = (&File::parse(plain).unwrap(), &File::parse(ours).unwrap());
    let mut judge = Judge { plain, ours, pairs: HashMap::new(), pending: Vec::new() };
    let our_symbols = HashMap::<_, _>::from_iter(ours.symbols().map(|it| (it.name().unwrap(), it)));
    for symbol in plain.symbols().filter(|it| it.is_global() && !it.is_weak() && !it.is_undefined())
    {
        let name = symbol.name().unwrap();
        let other = our_symbols.get(name).ok_or(format!("{name} is missing"))?;
        judge
            .pair(target(plain, &symbol, 0), target(ours, other, 0))
            .map_err(|it| format!("{name}: {it}"))?;
    }
    let (expected, found) = (initializers(plain), initializers(ours));
    if expected.len() != found.len() {
        return Err(format!("{} initializers became {}", expected.len(), found.len()));
    }
    for (one, other) in expected.into_iter().zip(found) {
        judge.pair(one, other).map_err(|it| format!("an initializer: {it}"))?;
    }
    while let Some((one, other)) = judge.pending.pop() {
        let (one, other) =
            (plain.section_by_index(one).unwrap(), ours.section_by_index(other).unwrap());
        judge
            .compare_sections(&one, &other)
            .map_err(|it| format!("{}: {it}", one.name().unwrap()))?;
    }
    Ok(judge.pairs.len())
}

impl<'a> Judge<'a> {
    fn compare_sections(&mut self, plain: &Section<'a>, ours: &Section<'a>) -> Result<(), String> {
        if plain.size() != ours.size() || relaxed_bytes(plain) != relaxed_bytes(ours) {
            return Err(format!("its bytes are not those of {}", ours.name().unwrap()));
        }
        let (expected, found) =
            (Vec::from_iter(plain.relocations()), Vec::from_iter(ours.relocations()));
        let places = |list: &[(u64, Relocation)]| {
            Vec::from_iter(list.iter().map(|(at, it)| {
                (*at, Some(it.flags()).filter(|_| !loads_address(it) && !is_relative(it)))
            }))
        };
        if places(&expected) != places(&found) {
            return Err("its relocations differ".to_owned());
        }
        for ((_, one), (_, other)) in expected.iter().zip(&found) {
            self.pair(referent(self.plain, one), referent(self.ours, other))?;
        }
        Ok(())
    }

    fn pair(&mut self, plain: Target<'a>, ours: Target<'a>) -> Result<(), String> {
        let (Target::Place(one, offset), Target::Place(other, our_offset)) = (&plain, &ours) else {
            return if plain == ours { Ok(()) } else { Err(format!("{plain:?} became {ours:?}")) };
        };
        let section = self.plain.section_by_index(*one).unwrap();
        let name = section.name().unwrap();
        if offset != our_offset {
            return Err(format!("it refers to another place in {name}"));
        }
        match self.pairs.insert(*one, *other) {
            None => self.pending.push((*one, *other)),
            // A function may have a second copy, as long as that is the same.
            Some(earlier) if earlier != *other && !name.starts_with(".text") => {
                return Err(format!("there are two copies of {name}"));
            }
            Some(_) => {}
        }
        Ok(())
    }
}

/// A linker turns each load of an address that it knows into the `lea` that the compiler uses for
/// what it knows.
fn relaxed_bytes(section: &Section<'_>) -> Vec<u8> {
    const MOV: u8 = 0x8B;
    const LEA: u8 = 0x8D;
    let mut bytes = section.data().unwrap().to_vec();
    for (at, _) in section.relocations().filter(|(_, it)| loads_address(it)) {
        if bytes[at as usize - 2] == MOV {
            bytes[at as usize - 2] = LEA;
        }
    }
    bytes
}

fn loads_address(relocation: &Relocation) -> bool {
    relocation.flags() == RelocationFlags::Elf { r_type: elf::R_X86_64_REX_GOTPCRELX }
}

fn is_relative(relocation: &Relocation) -> bool {
    relocation.flags() == RelocationFlags::Elf { r_type: elf::R_X86_64_PC32 }
}

fn initializers<'a>(file: &'a File<'a>) -> Vec<Target<'a>> {
    let mut lists =
        Vec::from_iter(file.sections().filter(|it| it.name().unwrap().starts_with(".init_array")));
    lists.sort_by_key(|list| {
        list.name().unwrap().rsplit('.').next().unwrap().parse().unwrap_or(u32::MAX)
    });
    lists.iter().flat_map(|list| list.relocations().map(|(_, it)| referent(file, &it))).collect()
}

fn referent<'a>(file: &'a File<'a>, relocation: &Relocation) -> Target<'a> {
    let RelocationTarget::Symbol(index) = relocation.target() else { panic!("it has no symbol") };
    target(file, &file.symbol_by_index(index).unwrap(), relocation.addend())
}

fn target<'a>(file: &'a File<'a>, symbol: &Symbol<'a>, addend: i64) -> Target<'a> {
    let Some(index) = symbol.section_index() else {
        return Target::Undefined(symbol.name().unwrap(), addend);
    };
    let section = file.section_by_index(index).unwrap();
    let header = section.elf_section_header();
    if !header.sh_flags(LE).contains(elf::SHF_MERGE) {
        return Target::Place(index, symbol.address() as i64 + addend);
    }
    let (start, addend) = match symbol.kind() {
        object::SymbolKind::Section => (addend as usize, 0),
        _ => (symbol.address() as usize, addend),
    };
    let (rest, width) = (&section.data().unwrap()[start..], header.sh_entsize(LE) as usize);
    let mut count = 1;
    if header.sh_flags(LE).contains(elf::SHF_STRINGS) {
        count += rest.chunks(width).take_while(|it| it.iter().any(|byte| *byte != 0)).count();
    }
    Target::Literal(&rest[..count * width], addend)
}
