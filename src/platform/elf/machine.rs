//! What ELF has for each processor.

pub use self::processor::*;

#[cfg(target_arch = "x86_64")]
mod processor {
    use object::elf::*;

    pub const MACHINE: Machine = EM_X86_64;

    pub const CALLS: &[RelocationType] = &[R_X86_64_PLT32];

    /// They reach a thread-local variable in a way that only an executable can count on.
    pub const STATIC_TLS: &[RelocationType] = &[R_X86_64_GOTTPOFF, R_X86_64_TPOFF32];

    /// They behave the same whether code is in one object or in several.
    pub const SAFE: &[RelocationType] = &[
        R_X86_64_NONE,
        R_X86_64_64,
        R_X86_64_PC32,
        R_X86_64_PC64,
        R_X86_64_PLT32,
        R_X86_64_GOTPCREL,
        R_X86_64_GOTPCRELX,
        R_X86_64_REX_GOTPCRELX,
        R_X86_64_TLSGD,
        R_X86_64_TLSLD,
        R_X86_64_DTPOFF32,
    ];
}

#[cfg(target_arch = "aarch64")]
mod processor {
    use object::elf::*;

    pub const MACHINE: Machine = EM_AARCH64;

    pub const CALLS: &[RelocationType] = &[R_AARCH64_CALL26, R_AARCH64_JUMP26];

    pub const STATIC_TLS: &[RelocationType] = &[
        R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21,
        R_AARCH64_TLSIE_LD_GOTTPREL_PREL19,
        R_AARCH64_TLSLE_ADD_TPREL_HI12,
        R_AARCH64_TLSLE_ADD_TPREL_LO12,
        R_AARCH64_TLSLE_MOVW_TPREL_G1,
        R_AARCH64_TLSLE_MOVW_TPREL_G2,
    ];

    pub const SAFE: &[RelocationType] = &[
        R_AARCH64_NONE,
        R_AARCH64_ABS64,
        R_AARCH64_PREL32,
        R_AARCH64_PREL64,
        R_AARCH64_CALL26,
        R_AARCH64_JUMP26,
        R_AARCH64_ADR_PREL_PG_HI21,
        R_AARCH64_ADD_ABS_LO12_NC,
        R_AARCH64_LDST8_ABS_LO12_NC,
        R_AARCH64_LDST16_ABS_LO12_NC,
        R_AARCH64_LDST32_ABS_LO12_NC,
        R_AARCH64_LDST64_ABS_LO12_NC,
        R_AARCH64_LDST128_ABS_LO12_NC,
        R_AARCH64_ADR_GOT_PAGE,
        R_AARCH64_LD64_GOT_LO12_NC,
        R_AARCH64_TLSDESC_ADR_PAGE21,
        R_AARCH64_TLSDESC_LD64_LO12,
        R_AARCH64_TLSDESC_ADD_LO12,
        R_AARCH64_TLSDESC_CALL,
    ];
}
