//! A provider that is written in Cosmo: its entries, and where its imports are looked for.
//!
//! This reads only names at a module's top level. cosmo0 says what is wrong with the rest.

use std::path::{Path, PathBuf};

use super::config::Package;
use super::graph::PackageGraph;
use crate::syntax::words::is_name;
use crate::syntax::{self, Token};
use crate::util::text::Source;
use crate::wire::{Code, Diagnostic};

#[derive(Clone, Debug)]
pub struct CosmoModule {
    /// The cosmo0 that the calling package names.
    pub compiler: Option<PathBuf>,
    /// The folders of modules that it may import, nearest first.
    pub folders: Vec<PathBuf>,
}

/// What a module's top level has.
#[derive(Default)]
pub struct Outline<'a> {
    /// Each is like `std/json`.
    pub imports: Vec<String>,
    /// The name of each public function.
    pub functions: Vec<&'a str>,
    /// Each name that it declares, and its line. A method's is `Class_method`, as in the C++.
    pub names: Vec<(String, usize)>,
}

impl CosmoModule {
    /// `None` for a source in C++.
    pub(super) fn of(source: &Source, owner: &Package, packages: &PackageGraph) -> Option<Self> {
        source.name.ends_with(".cos").then_some(())?;
        let calling = &packages.calling;
        let manifests = owner.manifest.iter().chain(packages.manifests());
        let mut folders = vec![source.directory.clone()];
        folders.extend(manifests.map(|manifest| manifest.source_folder()));
        let compiler = calling.config.toolchain.cosmo0.as_ref().map(|path| calling.root.join(path));
        Some(Self { compiler, folders })
    }
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a str) -> Self {
        let tokens = syntax::tokens(text);
        let mut outline = Self::default();
        let (mut depth, mut owner) = (0, "");
        let (mut line, mut counted) = (1, 0);
        for (at, token) in tokens.iter().enumerate() {
            line += text[counted..token.offset].matches('\n').count();
            counted = token.offset;
            let next = tokens.get(at + 1).map_or("", |it| it.text);
            match (token.text, depth) {
                ("{", _) => depth += 1,
                ("}", _) => depth -= 1,
                ("import", 0) => outline.imports.extend(imported(&tokens[at + 1..])),
                ("for", 0) => owner = next,
                ("def", 1) => outline.names.push((format!("{owner}_{next}"), line)),
                ("def" | "class" | "val" | "var" | "type", 0) => {
                    owner = next;
                    outline.names.push((next.to_owned(), line));
                    if token.text == "def" && (at == 0 || tokens[at - 1].text != "private") {
                        outline.functions.push(next);
                    }
                }
                _ => {}
            }
        }
        outline
    }
}

/// The module in `import a.b`, `import a::b` or `import c from a::b`. A C++ header is none.
fn imported(tokens: &[Token<'_>]) -> Option<String> {
    let mut path = vec![tokens.first()?.text];
    let mut rest = &tokens[1..];
    loop {
        match rest {
            [mark, name, after @ ..] if matches!(mark.text, "." | "::") => {
                path.push(name.text);
                rest = after;
            }
            [word, after @ ..] if word.text == "from" => return imported(after),
            [word, ..] if word.text == "as" => return None,
            _ => break,
        }
    }
    path.iter().all(|name| is_name(name)).then(|| path.join("/"))
}

/// The entries that were `named`. With none, it is the function that the provider is named after,
/// or else the only one.
pub(super) fn entries(
    source: &Source,
    named: Option<&Vec<String>>,
    provider: Option<&str>,
) -> Result<Vec<String>, Diagnostic> {
    let functions = Outline::of(&source.text).functions;
    let file = Path::new(&source.name).display();
    let fault = |message: String| {
        let listed = if functions.is_empty() { "none".to_owned() } else { functions.join(", ") };
        Code::MissingEntryPoint.error(message).hint(format!("its public functions are: {listed}"))
    };
    if let Some(names) = named {
        return match names.iter().find(|name| !functions.contains(&name.as_str())) {
            Some(name) => Err(fault(format!("{file} has no public function `{name}`"))),
            None => Ok(names.clone()),
        };
    }
    let usual =
        provider.and_then(|name| name.rsplit('.').next()).filter(|it| functions.contains(it));
    match (usual, &functions[..]) {
        (Some(name), _) | (None, &[name]) => Ok(vec![name.to_owned()]),
        _ => Err(fault(format!(
            "name the function of {file} to call, with `entry-points` or `--entry`"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outline_has_imports_functions_and_methods() {
        let outline = Outline::of(
            "import std.json\nimport A from a::b\nimport std as s from \"c++/map\"\n// def no()\n\
             class C {\n def m(&self): Unit = { val v = \"\"\"{\"{\"\"\" } }\nprivate def p() = {}\npub def f() = {}",
        );
        assert_eq!(outline.imports, ["std/json", "a/b"]);
        assert_eq!(outline.functions, ["f"]);
        let names = Vec::from_iter(outline.names.iter().map(|(name, line)| (name.as_str(), *line)));
        assert_eq!(names, [("C", 5), ("C_m", 6), ("p", 7), ("f", 8)]);
    }
}
