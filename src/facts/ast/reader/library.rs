//! Finds the files that a header brings in from its own library, as an umbrella header does.

use std::collections::BTreeSet;
use std::path::Path;

use super::places::Places;
use crate::facts::ast::inventory::HeaderFile;
use crate::resolve::Header;
use crate::util::paths::without_parents;

/// `start` is the file that `header` names.
pub fn files_of(places: &Places, start: usize, header: &Header) -> BTreeSet<usize> {
    let files = places.files();
    let mut reached = BTreeSet::from([start]);
    let mut pending = vec![start];
    while let Some(includer) = pending.pop() {
        for (name, is_quoted) in places.lines(includer).iter().filter_map(|it| include_in(it)) {
            let beside = without_parents(&files[includer].path.with_file_name(name));
            let is_own =
                |file: &HeaderFile| is_of_library(&file.path, &files[start], header, is_quoted);
            let found = files.iter().position(|file| is_quoted && file.path == beside);
            let found =
                found.or_else(|| files.iter().position(|it| it.path.ends_with(name) && is_own(it)));
            if let Some(file) = found.filter(|file| is_own(&files[*file]))
                && reached.insert(file)
            {
                pending.push(file);
            }
        }
    }
    reached
}

/// A library has its header's folder to itself, unless that is one such as `/usr/include`. There it
/// has the folder of the header's name, and what it includes in quotes.
fn is_of_library(file: &Path, start: &HeaderFile, header: &Header, is_quoted: bool) -> bool {
    let folder = start.path.parent().unwrap_or(&start.path);
    let shares_folder = start.is_system && !header.name().contains('/');
    file.starts_with(folder)
        && (!shares_folder || is_quoted || file.starts_with(start.path.with_extension("")))
}

/// The name in an `#include` line, and whether it is in quotes.
fn include_in(line: &str) -> Option<(&str, bool)> {
    let operand =
        line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?.trim_start();
    let name = operand.strip_prefix(['"', '<'])?.split(['"', '>']).next()?;
    Some((name, operand.starts_with('"')))
}
