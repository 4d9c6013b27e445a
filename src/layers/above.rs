//! Preprocesses the text that would follow a chain's modules, and hands it to `plan::boundary`.

use std::collections::HashSet;
use std::path::Path;

use super::Chain;
use crate::plan::boundary::{Boundary, Summary};
use crate::plan::layer::Author;
use crate::plan::scan::{self, BEGIN};
use crate::plan::strategy::Failure;
use crate::plan::{Cause, ContextPlan, raw_scan};
use crate::store::Stage;
use crate::tools::{Compiler, Services, Unit};
use crate::util::lex;
use crate::util::text::{MAX_TEXT_BYTES, read_file, words};
use crate::wire::Fallible;

pub struct TextAbove<'a> {
    /// The lines that bring in the headers which are not modules.
    pub includes: &'a str,
    pub source: String,
    pub directory: &'a Path,
    pub is_primed: bool,
}

/// Why the text may not follow the modules. If it has an error, the compile will say so.
pub fn failure(
    services: Services<'_>,
    plan: &ContextPlan,
    chain: &Chain,
    stage: &mut Stage<'_>,
    text: &TextAbove<'_>,
) -> Fallible<Option<Failure>> {
    let compiler = plan.target.compiler(services);
    let (whole, asks) = expanded(&compiler, chain, stage, text)?;
    let scan = scan::scan(&whole, &|file| author_of(&compiler, file));
    if let Some(cause) = asks.then_some(Cause::AsksAboutModules).or(scan.needs_text) {
        return Ok(Some(Failure::NeedsText(cause)));
    }
    let below = chain.summaries(services.symbols)?;
    let conflict =
        scan.late_pragma.or_else(|| Boundary::new(&scan.code, &below).conflict(text.is_primed));
    Ok(conflict.map(Failure::Conflict))
}

/// What the text's declarations show.
pub fn summary(
    services: Services<'_>,
    plan: &ContextPlan,
    chain: &Chain,
    stage: &mut Stage<'_>,
    text: &TextAbove<'_>,
) -> Fallible<Summary> {
    let compiler = plan.target.compiler(services);
    let (whole, _) = expanded(&compiler, chain, stage, text)?;
    let scan = scan::scan(&whole, &|file| author_of(&compiler, file));
    Ok(Boundary::new(&scan.code, &chain.summaries(services.symbols)?).summary())
}

/// The text as the preprocessor leaves it, and whether it asks if modules are on.
fn expanded(
    compiler: &Compiler<'_>,
    chain: &Chain,
    stage: &mut Stage<'_>,
    text: &TextAbove<'_>,
) -> Fallible<(String, bool)> {
    let mut whole = format!("{BEGIN}\n{}{}", text.includes, text.source);
    let mut asks = raw_scan::asks_about_modules(&whole);
    if needs_preprocessing(chain, &whole) {
        whole = preprocess(compiler, chain, stage, &whole, text.directory)?;
        asks |= asks_about_modules(compiler, stage);
    }
    let start = whole.find(BEGIN).unwrap_or_default();
    Ok((whole.split_off(start), asks))
}

pub fn author_of(compiler: &Compiler<'_>, file: &str) -> Author {
    match Path::new(file) {
        file if compiler.is_toolchains(file) => Author::Toolchain,
        file if compiler.is_library(file) => Author::Library,
        _ => Author::Project,
    }
}

/// Whether a file that a build has read may ask if modules are on. The toolchain's headers need to,
/// and give the same declarations either way. A file that is too large to scan is assumed to ask.
pub fn asks_about_modules(compiler: &Compiler<'_>, stage: &Stage<'_>) -> bool {
    let asks = |path| text_of(stage, path).is_none_or(|text| raw_scan::asks_about_modules(&text));
    let files = stage.inputs().files().map(|(path, _)| path);
    files.filter(|path| !compiler.is_toolchains(path)).any(asks)
}

pub fn text_of(stage: &Stage<'_>, path: &Path) -> Option<String> {
    if let Some(overlay) = stage.overlays().get(path) {
        return Some(overlay.text.clone());
    }
    Some(String::from_utf8_lossy(&read_file(path, MAX_TEXT_BYTES).ok()?).into_owned())
}

fn preprocess(
    compiler: &Compiler<'_>,
    chain: &Chain,
    stage: &mut Stage<'_>,
    source: &str,
    directory: &Path,
) -> Fallible<String> {
    let unit = Unit { own_header: "", preamble: &chain.import(), source, directory };
    let options = [chain.options(), words(&["-E", "-dD", "-w"])].concat();
    let output =
        match compiler.compile_in_resident(stage, &unit, &options, &chain.module_versions())? {
            Ok(output) => output,
            Err(_) => compiler.compile(stage, &unit, &options)?,
        };
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// False only for a text whose tokens the preprocessor would leave as they are.
fn needs_preprocessing(chain: &Chain, text: &str) -> bool {
    let tokens: HashSet<_> = lex::tokens(text).map(|token| token.text).collect();
    let is_special = |token: &&str| {
        (token.starts_with('#') && !token.starts_with("#line "))
            || matches!(*token, "_Pragma" | "\\")
    };
    let mut macros =
        chain.traces().flat_map(|it| it.macros.split(' ').chain(it.given_macros.split(' ')));
    ["??", "%:", "\\\n", "\\\r"].iter().any(|mark| text.contains(mark))
        || tokens.iter().any(is_special)
        || macros.any(|name| tokens.contains(name))
}
