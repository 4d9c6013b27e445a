//! Stands for `codec.rs` in a build without the `remote` feature.

use std::io;

fn absent<T>() -> io::Result<T> {
    Err(io::Error::other("this cosmo-eval was built without the `remote` feature"))
}

pub fn new_secret() -> io::Result<[u8; 32]> {
    absent()
}

pub fn public_key(_secret: &[u8; 32]) -> io::Result<[u8; 32]> {
    absent()
}

pub fn sign(_secret: &[u8; 32], _message: &[u8]) -> [u8; 64] {
    unreachable!("a secret key cannot be made without its public key")
}

pub fn is_signed(_public: &[u8; 32], _message: &[u8], _signature: &[u8; 64]) -> bool {
    false
}

pub fn compressed(_bytes: &[u8]) -> io::Result<Vec<u8>> {
    absent()
}

pub fn decompressing(_bytes: &[u8]) -> io::Result<io::Empty> {
    absent()
}
