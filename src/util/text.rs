//! Texts: reading them, naming them by digest, and finding numbers in them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::overlays::Overlays;
use super::paths::absolute;

/// The length of a [`digest`]: 160 bits in hexadecimal.
pub const DIGEST_LENGTH: usize = 40;

/// The most that is read of a source, a config, a case or an option file.
pub const MAX_TEXT_BYTES: u64 = 64 << 20;

/// C++ text, what diagnostics call it, and where its quoted includes start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub name: String,
    pub text: String,
    pub directory: PathBuf,
}

impl Source {
    pub fn inline(name: String, text: &str, directory: &Path) -> Self {
        Self { name, text: without_bom(text).to_owned(), directory: directory.to_owned() }
    }

    pub fn read(path: &Path, overlays: &Overlays) -> Result<Self, String> {
        let name = absolute(Path::new("/"), path);
        let directory = Path::new(&name).parent().unwrap_or(path).to_owned();
        Ok(Self { text: overlays.read_text(path)?, name, directory })
    }
}

/// A UTF-8 file, without any byte-order mark.
pub fn read_text(path: &Path) -> Result<String, String> {
    let decode = |bytes| String::from_utf8(bytes).map_err(io::Error::other);
    match read_file(path, MAX_TEXT_BYTES).and_then(decode) {
        Ok(text) => Ok(without_bom(&text).to_owned()),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}

/// A regular file of at most `limit` bytes. Anything else is refused without being opened, because
/// opening a pipe may never return.
pub fn read_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let size = regular_size(path)?;
    let mut bytes = Vec::new();
    if size <= limit {
        bytes.reserve_exact(size as usize + 1);
        File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if size.max(bytes.len() as u64) > limit {
        return Err(io::Error::other(format!("it passes the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

pub fn regular_size(path: &Path) -> io::Result<u64> {
    let found = path.metadata()?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(found.len())
}

/// A text that may quote input of any length, with its middle left out if that makes it too long.
pub fn clipped(text: String) -> String {
    const KEPT: usize = 1000;
    let length = text.chars().count();
    if length <= 2 * KEPT {
        return text;
    }
    let start = text.chars().take(KEPT);
    start.chain(['…']).chain(text.chars().skip(length - KEPT)).collect()
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// A field's text, unless it is absent or empty.
pub fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

pub fn words(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

/// A name for a list of texts. No other list has it, wherever the breaks between them are.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        let bytes = part.as_ref();
        hasher.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
    }
    short_hex(hasher.finalize())
}

pub fn short_hex(hash: blake3::Hash) -> String {
    hash.to_hex()[..DIGEST_LENGTH].to_owned()
}

/// Whether a text starts with a [`digest`], as the names of manifests and entry folders do.
pub fn starts_with_digest(text: &str) -> bool {
    text.as_bytes().get(..DIGEST_LENGTH).is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit))
}

/// The first dotted number in a text such as `Debian clang version 19.1.7 (3~deb12u1)`, or failing
/// that its first number.
pub fn first_version(text: &str) -> Option<&str> {
    let numbers = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let mut numbers =
        numbers.map(|number| number.trim_matches('.')).filter(|number| !number.is_empty());
    numbers.clone().find(|number| number.contains('.')).or_else(|| numbers.next())
}

/// A C++ symbol as its author would write it. Any other name stays as it is.
pub fn demangle(name: &str) -> String {
    // One of Rust's two manglings is also C++'s, but for the hash at its end.
    let is_rusts =
        name.starts_with("_R") || name.rsplit_once("17h").is_some_and(|(_, it)| it.len() == 17);
    if let Some(symbol) = rustc_demangle::try_demangle(name).ok().filter(|_| is_rusts) {
        return format!("{symbol:#}");
    }
    if !name.starts_with("_Z") {
        return name.to_owned();
    }
    let symbol = cpp_demangle::Symbol::new(name).ok();
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}
