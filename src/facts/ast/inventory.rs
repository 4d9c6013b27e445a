//! What libclang cannot tell of a context that is made of modules: its macros, the order of its
//! files, and which header brought each in. It is read from the preprocessed headers, once.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::facts::Facts;
use crate::plan::layout;
use crate::platform::Inherited;
use crate::resolve::Header;
use crate::resolve::header::PRELUDE_NAME;
use crate::store::{Bucket, Lease, Root};
use crate::tools::Unit;
use crate::util::lex::{self, Kind};
use crate::util::paths::{real_path, without_parents};
use crate::util::text::words;
use crate::wire::Fallible;

/// The entry's files: a list of [`HeaderFile`], and the [`Macros`].
pub const FILES: &str = "files.json";
pub const MACROS: &str = "macros.json";

/// Those that are defined after the last header, by name.
pub type Macros = BTreeMap<String, MacroDefinition>;

#[derive(Serialize, Deserialize)]
pub struct HeaderFile {
    pub path: PathBuf,
    /// Its path without links, which is the same however it was reached.
    pub real_path: PathBuf,
    /// The context's header that first brought it in.
    pub header: Option<Header>,
    pub is_system: bool,
    /// Present if it is not that of a file on disk.
    pub text: Option<String>,
    /// For each stretch of it between includes, the first line and the place among all stretches.
    pub stretches: Vec<(u32, usize)>,
}

#[derive(Serialize, Deserialize)]
pub struct MacroDefinition {
    /// Absent if Clang or the command line defines it.
    pub file: Option<usize>,
    pub line: u32,
    /// What follows `#define`.
    pub text: String,
}

#[derive(Default)]
struct Inventory {
    files: Vec<HeaderFile>,
    /// The last definition that has each text.
    definitions: HashMap<String, MacroDefinition>,
    by_spelling: HashMap<String, usize>,
    stretches: usize,
    file: Option<usize>,
    line: u32,
}

pub fn get(facts: Facts<'_>) -> Fallible<Lease<()>> {
    let Facts { services, plan, chain } = facts;
    let key = plan
        .key(Bucket::Facts, "the list of macros and files")
        .with_each("listed header", chain.headers.iter().map(Header::ingredient))
        .bound_to([
            plan.target.shipped_headers.clone(),
            services.cache.root().path().display().to_string(),
        ]);
    services.cache.get(&key, |stage| {
        let includes = layout::marked_includes(&chain.headers);
        let compiler = plan.target.compiler(services);
        let output =
            compiler.compile(stage, &Unit::of_preamble(&includes), &words(&["-E", "-dD", "-w"]))?;
        let mut inventory = Inventory::read(
            &String::from_utf8_lossy(&output.stdout),
            &chain.headers,
            services.cache.root(),
        );
        // `pop_macro` leaves no trace in that, so Clang is asked which definitions are live.
        let live =
            compiler.compile(stage, &Unit::of_preamble(&includes), &words(&["-E", "-dM", "-w"]))?;
        let macros = inventory.live_macros(&String::from_utf8_lossy(&live.stdout));
        for file in &mut inventory.files {
            let of_prelude =
                chain.headers.iter().find(|header| file.path == Path::new(header.as_str()));
            let unsaved = || Some(stage.overlays().get(&file.path)?.text.as_str());
            file.text = of_prelude.map_or_else(unsaved, Header::prelude_text).map(str::to_owned);
        }
        stage.write(FILES, serde_json::json!(inventory.files).to_string())?;
        stage.write(MACROS, serde_json::json!(macros).to_string()).map(drop)
    })
}

impl Inventory {
    fn read(preprocessed: &str, headers: &[Header], cache: &Root) -> Self {
        let mut inventory = Self::default();
        let mut headers = headers.iter().peekable();
        let mut counted = 0;
        for token in lex::tokens(preprocessed) {
            if token.text == layout::MARK {
                headers.next();
            }
            if token.kind != Kind::Directive {
                continue;
            }
            inventory.line += preprocessed[counted..token.offset].matches('\n').count() as u32;
            counted = token.offset;
            inventory.read_directive(token.text.trim_end(), headers.peek().copied(), cache);
        }
        inventory
    }

    fn live_macros(&mut self, listing: &str) -> Macros {
        let mut macros = Macros::new();
        for token in lex::tokens(listing) {
            let text = token.text.trim_end().strip_prefix("#define ").unwrap_or_default();
            let name = text.split([' ', '(']).next().unwrap_or_default();
            macros.extend(self.definitions.remove(text).map(|it| (name.to_owned(), it)));
        }
        macros
    }

    fn read_directive(&mut self, directive: &str, header: Option<&Header>, cache: &Root) {
        if let Some(text) = directive.strip_prefix("#define ") {
            let definition =
                MacroDefinition { file: self.file, line: self.line, text: text.to_owned() };
            self.definitions.insert(text.to_owned(), definition);
        } else if let Some((line, name, flags)) = line_marker(directive) {
            // A marker gives the number of the line after it.
            self.line = line.saturating_sub(1);
            // Without one of these flags, it may have its name from `#line`.
            if flags.contains(['1', '2']) || name.starts_with('<') {
                let in_cache = cache.real(name).map(|path| lex::quote(&path.to_string_lossy()));
                let name = in_cache.as_ref().map_or(name, |quoted| &quoted[1..quoted.len() - 1]);
                self.enter(name, line, flags.contains('3'), header);
            }
        }
    }

    fn enter(&mut self, name: &str, line: u32, is_system: bool, header: Option<&Header>) {
        self.file = None;
        let is_prelude = name.starts_with(PRELUDE_NAME);
        if (name.starts_with('<') && !is_prelude) || Inherited::is_path(name) {
            return;
        }
        let files = &mut self.files;
        let at = *self.by_spelling.entry(name.to_owned()).or_insert_with(|| {
            let path = if is_prelude {
                name.into()
            } else {
                without_parents(&Path::new("/").join(unescaped(name)))
            };
            let real_path = if is_prelude { path.clone() } else { real_path(&path) };
            files.iter().position(|file| file.real_path == real_path).unwrap_or_else(|| {
                files.push(HeaderFile {
                    path,
                    real_path,
                    header: header.cloned(),
                    is_system,
                    text: None,
                    stretches: Vec::new(),
                });
                files.len() - 1
            })
        });
        // A file that is read again keeps the places of its first reading.
        if files[at].stretches.last().is_none_or(|(last, _)| *last < line) {
            files[at].stretches.push((line, self.stretches));
            self.stretches += 1;
        }
        self.file = Some(at);
    }
}

/// Reads `# 12 "a.h" 1 3`.
fn line_marker(directive: &str) -> Option<(u32, &str, &str)> {
    let (line, rest) = directive.strip_prefix("# ")?.split_once(" \"")?;
    let (name, flags) = rest.rsplit_once('"')?;
    Some((line.parse().ok()?, name, flags))
}

/// A marker has a backslash before a quote or a backslash, and three octal digits for an odd byte.
fn unescaped(name: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = name;
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend(before.bytes());
        let octal = after.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.extend(octal.or(after.bytes().next()));
        rest = after.get(if octal.is_some() { 3 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}
