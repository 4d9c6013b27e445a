//! Stands for `transport.rs` in a build without the `remote` feature.

pub use self::NoTransport as Transport;
use super::{Awaited, RemoteSettings, Role};

pub enum NoTransport {}

impl NoTransport {
    pub fn open(_: &RemoteSettings, _: Role) -> Result<Self, String> {
        Err("this cosmo-eval was built without the `remote` feature".to_owned())
    }

    pub fn get(&self, _name: &str, _max_bytes: u64) -> Awaited<Option<Vec<u8>>> {
        match *self {}
    }

    pub fn put(&self, _name: &str, _bytes: Vec<u8>) -> Awaited<()> {
        match *self {}
    }
}
