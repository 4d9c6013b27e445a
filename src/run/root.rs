//! Writes the root: a shared object with no code, which only lists the libraries of one call.
//!
//! Opening it loads them all at once, and makes their order the order in which names resolve. So a
//! provider's `y1` is its own and not libm's, and an inline variable is one object everywhere.

const FILE_HEADER: u64 = 64;
const PROGRAM_HEADER: u64 = 56;
const SYMBOL: u64 = 24;

pub fn build(libraries: &[String]) -> Vec<u8> {
    const PT_LOAD: u32 = 1;
    const PT_DYNAMIC: u32 = 2;
    const PT_GNU_STACK: u32 = 0x6474_e551;
    const READ_WRITE: u32 = 6;
    const DT_NEEDED: u64 = 1;
    const DT_STRTAB: u64 = 5;
    const DT_SYMTAB: u64 = 6;
    const DT_STRSZ: u64 = 10;
    const DT_SYMENT: u64 = 11;

    let mut names = vec![0];
    let mut dynamic = Vec::new();
    for library in libraries {
        dynamic.push([DT_NEEDED, names.len() as u64]);
        names.extend(library.bytes().chain([0]));
    }
    let dynamic_at = FILE_HEADER + 3 * PROGRAM_HEADER;
    let dynamic_size = 16 * (dynamic.len() as u64 + 5);
    let (symbols_at, names_size) = (dynamic_at + dynamic_size, names.len() as u64);
    let names_at = symbols_at + SYMBOL;
    dynamic.extend([
        [DT_SYMTAB, symbols_at],
        [DT_SYMENT, SYMBOL],
        [DT_STRTAB, names_at],
        [DT_STRSZ, names_size],
        [0, 0],
    ]);

    // 64-bit, little-endian, a shared object, for x86-64.
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0\x01\0\0\0".to_vec();
    file.extend([0, FILE_HEADER, 0].into_iter().flat_map(u64::to_le_bytes));
    file.extend(
        [0, 0, FILE_HEADER as u16, PROGRAM_HEADER as u16, 3, 0, 0, 0]
            .into_iter()
            .flat_map(u16::to_le_bytes),
    );
    for (kind, at, size, align) in [
        (PT_LOAD, 0, names_at + names_size, 4096),
        (PT_DYNAMIC, dynamic_at, dynamic_size, 8),
        (PT_GNU_STACK, 0, 0, 16),
    ] {
        file.extend([kind, READ_WRITE].into_iter().flat_map(u32::to_le_bytes));
        file.extend([at, at, at, size, size, align].into_iter().flat_map(u64::to_le_bytes));
    }
    file.extend(dynamic.into_iter().flatten().flat_map(u64::to_le_bytes));
    file.extend([0; SYMBOL as usize]);
    file.extend(names);
    file
}
