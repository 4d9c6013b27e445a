//! Signatures and compression: all that the remote's formats need from other crates.

use std::io::{self, Read};

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

const COMPRESSION_LEVEL: i32 = 3;

pub fn new_secret() -> io::Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(bytes)
}

pub fn public_key(secret: &[u8; 32]) -> io::Result<[u8; 32]> {
    Ok(SigningKey::from_bytes(secret).verifying_key().to_bytes())
}

pub fn sign(secret: &[u8; 32], message: &[u8]) -> [u8; 64] {
    SigningKey::from_bytes(secret).sign(message).to_bytes()
}

pub fn is_signed(public: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> bool {
    let verify = |key: VerifyingKey| key.verify_strict(message, &Signature::from_bytes(signature));
    VerifyingKey::from_bytes(public).and_then(verify).is_ok()
}

pub fn compressed(bytes: &[u8]) -> io::Result<Vec<u8>> {
    zstd::encode_all(bytes, COMPRESSION_LEVEL)
}

pub fn decompressing(bytes: &[u8]) -> io::Result<impl Read> {
    zstd::Decoder::new(bytes)
}
