//! The file header of every shared object that we write.

use object::elf;
use object::write::elf::FileHeader;

pub fn shared_object_header() -> FileHeader {
    FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_DYN,
        e_machine: elf::EM_X86_64,
        e_entry: 0,
        e_flags: Default::default(),
    }
}
