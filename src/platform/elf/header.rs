//! The headers of every shared object that we write.

use object::elf;
use object::write::elf::{FileHeader, ProgramHeader};

pub fn shared_object_header() -> FileHeader {
    FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_DYN,
        e_machine: super::machine::MACHINE,
        e_entry: 0,
        e_flags: Default::default(),
    }
}

/// A segment whose address is its offset in the file.
pub fn segment(
    p_type: elf::ProgramType,
    p_flags: elf::ProgramFlags,
    at: u64,
    size: u64,
    p_align: u64,
) -> ProgramHeader {
    ProgramHeader {
        p_type,
        p_flags,
        p_offset: at,
        p_vaddr: at,
        p_paddr: at,
        p_filesz: size,
        p_memsz: size,
        p_align,
    }
}
