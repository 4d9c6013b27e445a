//! The digests of files, which show for certain that one is as it was.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;

use crate::platform::Stamp;
use crate::util::memo::Memo;
use crate::util::text::regular_size;

const LARGE_BYTES: u64 = 8 << 20;

/// Remembers digests by settled stamp, so that a file is hashed once per evaluator.
pub struct Digests(Memo<Stamp, String>);

impl Default for Digests {
    fn default() -> Self {
        Self(Memo::new(16_384))
    }
}

impl Digests {
    /// A file's digest, and its stamp if that vouches for the digest.
    pub fn of(&self, path: &Path) -> io::Result<(String, Option<Stamp>)> {
        let stamp = Stamp::of(&path.metadata()?).settled();
        if let Some(digest) = stamp.and_then(|stamp| self.0.get(&stamp)) {
            return Ok((digest, stamp));
        }
        regular_size(path)?;
        let file = File::open(path)?;
        let digest = blake3::Hasher::new().update_reader(&file)?.finalize().to_hex().to_string();
        let after = Stamp::of(&file.metadata()?);
        let stamp = stamp.filter(|before| *before == after);
        if let Some(stamp) = stamp {
            self.learn(stamp, &digest);
        }
        Ok((digest, stamp))
    }

    /// Hashes the large ones among `paths` side by side, so that [`of`](Self::of) has them ready.
    pub fn learn_large<'a>(&self, paths: impl Iterator<Item = &'a Path>) {
        let is_large = |path: &&Path| regular_size(path).is_ok_and(|size| size >= LARGE_BYTES);
        std::thread::scope(|scope| {
            for path in paths.filter(is_large).collect::<BTreeSet<_>>() {
                let _ = std::thread::Builder::new().spawn_scoped(scope, || self.of(path));
            }
        });
    }

    pub fn learn(&self, stamp: Stamp, digest: &str) {
        self.0.insert(stamp, digest.to_owned(), 1);
    }
}
