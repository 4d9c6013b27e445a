//! What the name or the file of a library stands for, as a linker would have it.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;

use crate::platform::os;
use crate::util::text::regular_size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LibraryKind {
    Static,
    Shared,
}

/// The `-l` names of the C and C++ runtime, which every provider has.
pub const RUNTIME_NAMES: &[&str] =
    &["c", "m", "dl", "rt", "pthread", "util", "gcc", "gcc_s", "stdc++", "c++", "System"];

/// An archive that only names its members' files.
const THIN_ARCHIVE: &[u8] = b"!<thin>\n";

/// How a shared library starts: ELF, Mach-O, and the text that stands for one in Apple's SDK.
const SHARED_STARTS: &[&[u8]] = &[b"\x7fELF", b"\xcf\xfa\xed\xfe", b"--- !tap"];

/// A Mach-O file for several processors, which may hold either kind.
const UNIVERSAL: &[u8] = b"\xca\xfe\xba\xbe";

const MAX_SCRIPT_BYTES: u64 = 64 << 10;
const MAX_SCRIPT_DEPTH: usize = 8;

impl LibraryKind {
    /// `None` for a file that is no library.
    pub fn of(path: &Path) -> io::Result<Option<Self>> {
        let start = start_of(path, 8)?;
        let is_universal = start.starts_with(UNIVERSAL);
        let is_archive = [b"!<arch>\n", THIN_ARCHIVE].contains(&&*start)
            || (is_universal && path.extension().is_some_and(|it| it == "a"));
        let is_shared = is_universal || SHARED_STARTS.iter().any(|it| start.starts_with(it));
        Ok(if is_archive { Some(Self::Static) } else { is_shared.then_some(Self::Shared) })
    }
}

/// What `-lNAME` means, or `-l:FILE`.
pub fn find(name: &str, folders: &[String]) -> Option<PathBuf> {
    let files = match name.strip_prefix(':') {
        Some(file) => vec![file.to_owned()],
        None => Vec::from_iter(os::LIBRARY_ENDINGS.iter().map(|it| format!("lib{name}.{it}"))),
    };
    let in_folder = |folder: &String| {
        files.iter().map(|file| Path::new(folder).join(file)).find(|it| it.is_file())
    };
    folders.iter().find_map(in_folder)
}

/// The libraries that a file stands for: those that it names if it is a linker script, or else itself.
pub fn behind(path: &Path, folders: &[String]) -> Result<Vec<PathBuf>, String> {
    behind_at_depth(path, folders, 0)
}

/// The files that a thin archive takes its members from. Any other library has none.
pub fn outside_members(archive: &Path) -> io::Result<Vec<PathBuf>> {
    if start_of(archive, 8)? != THIN_ARCHIVE {
        return Ok(Vec::new());
    }
    let bytes = std::fs::read(archive)?;
    let members = ArchiveFile::parse(&*bytes).map_err(io::Error::other)?.members();
    let path_of = |name| archive.with_file_name("").join(std::ffi::OsStr::from_bytes(name));
    members.map(|member| Ok(path_of(member.map_err(io::Error::other)?.name()))).collect()
}

fn behind_at_depth(path: &Path, folders: &[String], depth: usize) -> Result<Vec<PathBuf>, String> {
    let is_other = matches!(LibraryKind::of(path), Ok(None));
    let text = is_other.then(|| start_of(path, MAX_SCRIPT_BYTES).ok()).flatten();
    let Some(names) = text.and_then(|text| script_inputs(&String::from_utf8_lossy(&text))) else {
        return Ok(vec![path.to_owned()]);
    };
    if depth == MAX_SCRIPT_DEPTH {
        return Err(format!("the linker script {} leads back to itself", path.display()));
    }
    let mut libraries = Vec::new();
    for name in names {
        let found = match name.strip_prefix("-l") {
            Some(name) if RUNTIME_NAMES.contains(&name) => continue,
            Some(name) => find(name, folders),
            None => Some(path.with_file_name("").join(&name))
                .filter(|beside| beside.is_file())
                .or_else(|| find(&format!(":{name}"), folders)),
        };
        let missing =
            || format!("the linker script {} names {name}, which is missing", path.display());
        libraries.extend(behind_at_depth(&found.ok_or_else(missing)?, folders, depth + 1)?);
    }
    Ok(libraries)
}

/// `None` unless the text is a linker script that does nothing but name inputs.
fn script_inputs(text: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut open = Vec::new();
    let mut tokens = script_tokens(text)?.into_iter().peekable();
    while let Some(token) = tokens.next() {
        if tokens.next_if_eq(&"(").is_some() {
            ["INPUT", "GROUP", "AS_NEEDED", "OUTPUT_FORMAT"].contains(&token).then_some(())?;
            open.push(token);
        } else if token == ")" {
            open.pop()?;
        } else if *open.last()? != "OUTPUT_FORMAT" {
            names.push(token.trim_matches('"').to_owned());
        }
    }
    (open.is_empty() && !names.is_empty()).then_some(names)
}

fn script_tokens(mut rest: &str) -> Option<Vec<&str>> {
    let is_blank = |letter: char| letter.is_whitespace() || ",;\u{feff}".contains(letter);
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_start_matches(is_blank);
        let length = match rest.as_bytes() {
            [] => return Some(tokens),
            [b'/', b'*', ..] => {
                rest = rest.split_once("*/")?.1;
                continue;
            }
            [b'(' | b')', ..] => 1,
            [b'"', ..] => rest[1..].find('"')? + 2,
            _ => rest.find(|it| is_blank(it) || "()".contains(it)).unwrap_or(rest.len()),
        };
        tokens.push(&rest[..length]);
        rest = &rest[length..];
    }
}

fn start_of(path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    regular_size(path)?;
    let mut start = Vec::new();
    File::open(path)?.take(bytes).read_to_end(&mut start)?;
    Ok(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_may_only_name_inputs() {
        let script = "/* GNU ld (script) */\r\nOUTPUT_FORMAT(elf64-x86-64)\r\n\
                      GROUP ( /lib/a.so.6, \"b c.a\" AS_NEEDED ( -ld ) )";
        assert_eq!(script_inputs(script).unwrap(), ["/lib/a.so.6", "b c.a", "-ld"]);
        for other in ["", "some text", "INPUT(a.so", "INPUT(a.so) EXTERN(f)", "SECTIONS { }"] {
            assert_eq!(script_inputs(other), None, "{other}");
        }
    }

    #[test]
    fn apples_libraries_are_known_by_their_start() {
        let folder = tempfile::tempdir().unwrap();
        let kind = |name: &str, start: &[u8]| {
            std::fs::write(folder.path().join(name), start).unwrap();
            LibraryKind::of(&folder.path().join(name)).unwrap()
        };
        let thin = object::macho::MH_MAGIC_64.to_le_bytes();
        let universal = object::macho::FAT_MAGIC.to_be_bytes();
        assert_eq!(kind("libz.dylib", &thin), Some(LibraryKind::Shared));
        assert_eq!(kind("libz.tbd", b"--- !tapi-tbd\n"), Some(LibraryKind::Shared));
        assert_eq!(kind("libz.dylib", &universal), Some(LibraryKind::Shared));
        assert_eq!(kind("libz.a", &universal), Some(LibraryKind::Static));
    }
}
