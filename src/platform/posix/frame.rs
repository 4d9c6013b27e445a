//! The frames of `module-maps/runtime/frames.h`.

include!(concat!(env!("OUT_DIR"), "/frames.rs"));

pub const HEADER_LENGTH: usize = HEADER_BYTES as usize;

pub fn header(tag: u8, length: usize) -> [u8; HEADER_LENGTH] {
    let mut header = [tag; HEADER_LENGTH];
    header[1..].copy_from_slice(&(length as u64).to_le_bytes());
    header
}

pub fn whole(tag: u8, body: &[u8]) -> Vec<u8> {
    [&header(tag, body.len()), body].concat()
}

/// The tag and length of the frame that `bytes` starts with.
pub fn read_header(bytes: &[u8]) -> Option<(u8, u64)> {
    let (tag, length) = bytes.split_first()?;
    Some((*tag, u64::from_le_bytes(*length.first_chunk()?)))
}
