//! Ed25519 keys, and the sealed texts that an index is a row of.
//!
//! An envelope is the signer's public key, the signature, the text's length in four bytes, and the text.
//! The signature also covers the index's name, so an envelope is worth nothing under another key.

use std::{fmt, io};

use super::codec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct PublicKey([u8; 32]);

/// It has no `Debug` or `Display`, so that it cannot be logged.
pub struct SecretKey {
    bytes: [u8; 32],
    public: PublicKey,
}

pub struct Envelope {
    pub signer: PublicKey,
    signature: [u8; 64],
    text: Vec<u8>,
}

// The prefixes keep a secret from being taken for a public key, and so from being printed.
const PUBLIC_PREFIX: &str = "cosmo-public-";
const SECRET_PREFIX: &str = "cosmo-secret-";

impl SecretKey {
    pub const VARIABLE: &str = "COSMO_EVAL_REMOTE_SECRET";

    pub fn is_in(text: &str) -> bool {
        text.contains(SECRET_PREFIX)
    }

    pub fn generate() -> io::Result<Self> {
        Self::new(codec::new_secret()?)
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::new(key_bytes(text, SECRET_PREFIX)?).ok()
    }

    fn new(bytes: [u8; 32]) -> io::Result<Self> {
        Ok(Self { bytes, public: PublicKey(codec::public_key(&bytes)?) })
    }

    pub fn reveal(&self) -> String {
        format!("{SECRET_PREFIX}{}", hex::encode(self.bytes))
    }

    pub fn public(&self) -> PublicKey {
        self.public
    }

    pub(super) fn sign(&self, index: &str, text: Vec<u8>) -> Envelope {
        Envelope {
            signer: self.public(),
            signature: codec::sign(&self.bytes, &message(index, &text)),
            text,
        }
    }
}

impl Envelope {
    /// The envelopes of an index, and whether nothing is left over.
    pub fn read_all(mut bytes: &[u8]) -> (Vec<Self>, bool) {
        let mut envelopes = Vec::new();
        while let Some((envelope, rest)) = Self::read(bytes) {
            envelopes.push(envelope);
            bytes = rest;
        }
        (envelopes, bytes.is_empty())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let length = (self.text.len() as u32).to_le_bytes();
        [&self.signer.0[..], &self.signature, &length, &self.text].concat()
    }

    /// The text, if the signer did sign it for this index. Whether to trust them is another matter.
    pub fn open(&self, index: &str) -> Option<&[u8]> {
        let is_signed =
            codec::is_signed(&self.signer.0, &message(index, &self.text), &self.signature);
        is_signed.then_some(&self.text)
    }

    fn read(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (signer, rest) = bytes.split_first_chunk()?;
        let (signature, rest) = rest.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (text, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some((
            Self { signer: PublicKey(*signer), signature: *signature, text: text.to_vec() },
            rest,
        ))
    }
}

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        if SecretKey::is_in(&text) {
            return Err(
                "this is a secret key; trust its public key, and keep the secret out of files",
            );
        }
        let why = "this is not a public key as `cosmo-eval cache keygen` prints one";
        key_bytes(&text, PUBLIC_PREFIX).map(Self).ok_or(why)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{PUBLIC_PREFIX}{}", hex::encode(self.0))
    }
}

fn key_bytes(text: &str, prefix: &str) -> Option<[u8; 32]> {
    hex::decode(text.trim().strip_prefix(prefix)?).ok()?.try_into().ok()
}

fn message(index: &str, text: &[u8]) -> Vec<u8> {
    [b"cosmo-eval remote cache\0", index.as_bytes(), b"\0", text].concat()
}
