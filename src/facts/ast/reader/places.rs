//! Says where a declaration is: its file, the header that brought that in, and its place in source order.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use clang::source::SourceLocation;

use crate::facts::ast::inventory::{self, HeaderFile, Macros};
use crate::resolve::Header;
use crate::resolve::header::PRELUDE_NAME;
use crate::tools::diagnostics::as_named;
use crate::util::paths::real_path;
use crate::util::text::without_bom;
use crate::wire::Span;

/// The context's inventory. It is that of an earlier context, or empty, if no question needs it.
#[derive(Default)]
pub struct Places {
    folder: PathBuf,
    files: Vec<HeaderFile>,
    macros: OnceCell<Macros>,
    /// Each file's position in `files`, by the path that libclang has for it.
    positions: RefCell<HashMap<PathBuf, Option<usize>>>,
    lines: RefCell<HashMap<usize, Rc<[String]>>>,
}

/// A position in one of the context's files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SourcePlace {
    pub file: usize,
    pub line: u32,
    pub column: u32,
}

impl Places {
    /// An inventory never changes, so the last one is kept. The files that it lists may have.
    pub fn load(&mut self, folder: &Path) -> Result<(), Box<dyn Error>> {
        if self.folder != folder {
            let files = serde_json::from_slice(&fs::read(folder.join(inventory::FILES))?)?;
            *self = Self { folder: folder.to_owned(), files, ..Self::default() };
        }
        self.positions.take();
        self.lines.take();
        Ok(())
    }

    pub fn files(&self) -> &[HeaderFile] {
        &self.files
    }

    pub fn macros(&self) -> &Macros {
        self.macros.get_or_init(|| {
            let bytes =
                fs::read(self.folder.join(inventory::MACROS)).expect("the host holds the entry");
            serde_json::from_slice(&bytes).expect("the host wrote it")
        })
    }

    /// `None` for what Clang or a probe declares.
    pub fn of(&self, location: Option<SourceLocation<'_>>) -> Option<SourcePlace> {
        let (name, line, column) = location?.get_presumed_location();
        let name = as_named(&name);
        if name.starts_with(PRELUDE_NAME) {
            let file = self.files.iter().position(|file| file.path == Path::new(&name))?;
            return Some(SourcePlace { file, line, column });
        }
        let location = location?.get_file_location();
        let mut positions = self.positions.borrow_mut();
        let file = positions.entry(location.file?.get_path()).or_insert_with_key(|path| {
            let real_path = real_path(path);
            self.files.iter().position(|file| file.real_path == real_path)
        });
        Some(SourcePlace { file: (*file)?, line: location.line, column: location.column })
    }

    /// What has no place is Clang's own.
    pub fn span(&self, place: Option<SourcePlace>) -> Span {
        let Some(place) = place else { return Span::new("<built-in>", 1, 1) };
        Span::new(self.files[place.file].path.to_string_lossy(), place.line, place.column)
    }

    pub fn header(&self, place: SourcePlace) -> Option<String> {
        self.files[place.file].header.as_ref().map(Header::to_string)
    }

    /// Places compare by this as they would in the preprocessed text.
    pub fn order(&self, place: SourcePlace) -> (usize, u32, u32) {
        let stretches = &self.files[place.file].stretches;
        let after = stretches.partition_point(|(first_line, _)| *first_line <= place.line);
        (stretches[after.saturating_sub(1)].1, place.line, place.column)
    }

    /// The file that a header's name stands for. Of `time.h` and `sys/time.h`, that is the first.
    pub fn file_named(&self, header: &Header) -> Option<usize> {
        let real_path = header.name().starts_with('/').then(|| real_path(Path::new(header.name())));
        let is_named = |file: &HeaderFile| {
            file.path.ends_with(header.name())
                || file.path == Path::new(header.as_str())
                || Some(&file.real_path) == real_path.as_ref()
        };
        let named = self.files.iter().enumerate().filter(|(_, file)| is_named(file));
        named.min_by_key(|(_, file)| (file.is_system, file.path.iter().count())).map(|(at, _)| at)
    }

    pub fn lines(&self, file: usize) -> Rc<[String]> {
        let read = || {
            let bytes = match &self.files[file] {
                HeaderFile { text: Some(text), .. } => text.clone().into_bytes(),
                HeaderFile { path, .. } => fs::read(path).unwrap_or_default(),
            };
            let text = String::from_utf8_lossy(&bytes);
            without_bom(&text).lines().map(str::to_owned).collect()
        };
        self.lines.borrow_mut().entry(file).or_insert_with(read).clone()
    }
}
