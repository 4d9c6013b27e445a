//! Remembers objects, libraries and what layers declare, which take long to read.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use crate::platform::{Library, Object, Stamp};
use crate::store::Entry;
use crate::util::memo::Memo;
use crate::wire::{Code, Failure, Fallible};

pub struct Symbols {
    objects: Memo<String, Arc<Object>>,
    lists: Memo<String, Arc<HashSet<String>>>,
    libraries: Memo<Stamp, Arc<Library>>,
}

impl Default for Symbols {
    fn default() -> Self {
        Self {
            objects: Memo::new(128 << 20),
            lists: Memo::new(16 << 20),
            libraries: Memo::new(32 << 20),
        }
    }
}

impl Symbols {
    pub fn object<T>(&self, entry: &Entry<T>, name: &str) -> Fallible<Arc<Object>> {
        let version = entry.version_of(name);
        if let Some(object) = self.objects.get(&version) {
            return Ok(object);
        }
        let object = Arc::new(parse_object(&entry.read(name)?)?);
        self.objects.insert(version, object.clone(), object.weight());
        Ok(object)
    }

    /// The lines of one of an entry's files.
    pub fn lines<T>(&self, entry: &Entry<T>, name: &str) -> Fallible<Arc<HashSet<String>>> {
        let version = entry.version_of(name);
        if let Some(lines) = self.lists.get(&version) {
            return Ok(lines);
        }
        let bytes = entry.read(name)?;
        let lines = Arc::new(String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect());
        self.lists.insert(version, Arc::clone(&lines), 4 * bytes.len());
        Ok(lines)
    }

    pub fn library(&self, path: &Path) -> Fallible<Arc<Library>> {
        let stamp = Stamp::at(path).and_then(Stamp::settled);
        if let Some(library) = stamp.and_then(|stamp| self.libraries.get(&stamp)) {
            return Ok(library);
        }
        let fault = |why: &dyn Display| {
            Code::ProviderLinkFailed.error(format!("cannot read {}: {why}", path.display()))
        };
        let bytes = std::fs::read(path).map_err(|error| fault(&error))?;
        let library = Arc::new(Library::read(&bytes).map_err(|error| fault(&error))?);
        if let Some(stamp) = stamp {
            self.libraries.insert(stamp, library.clone(), library.weight());
        }
        Ok(library)
    }

    pub fn clear(&self) {
        self.objects.clear();
        self.lists.clear();
        self.libraries.clear();
    }
}

/// Reads an object that Clang has just made.
pub fn parse_object(bytes: &[u8]) -> Fallible<Object> {
    Object::read(bytes).map_err(cut_off)
}

fn cut_off(error: impl Display) -> Failure {
    let message = format!("a tool reported success, but its output is cut off or damaged: {error}");
    Code::CacheUnavailable.error(message).hint("check that the disk has room").into()
}
