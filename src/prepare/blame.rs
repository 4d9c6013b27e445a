//! Finds whose fault an error in the exports is: the source's, or an entry's.

use super::adapter;
use crate::platform::Inherited;
use crate::resolve::Provider;
use crate::tools::{Compiler, ToolOutput, diagnostics};
use crate::util::text::words;
use crate::wire::{Code, Diagnostic, Fallible};

/// Compiles a main file with these options, in the way that failed.
pub type Recompile<'a> = &'a mut dyn FnMut(&str, &[String]) -> Fallible<ToolOutput>;

/// The diagnostics of a failed compile of `text` and its exports.
pub fn explain_failure(
    compiler: &Compiler<'_>,
    provider: &Provider,
    text: &str,
    failed: &ToolOutput,
    recompile: Recompile<'_>,
) -> Fallible<Vec<Diagnostic>> {
    let mut errors = errors_in_exports(provider, failed);
    if errors.is_empty() {
        return Ok(said(compiler, provider, failed));
    }
    let check = words(&["-fsyntax-only", "-Wno-unused-function"]);
    let alone = recompile(&adapter::bare(provider, text), &check)?;
    let mut diagnostics = said(compiler, provider, &alone);
    if !alone.status.success() {
        return Ok(diagnostics);
    }

    let located =
        errors_in_exports(provider, &recompile(&adapter::locating(provider, text), &check)?);
    errors.dedup_by_key(|(entry, _)| *entry);
    for (entry, error) in errors {
        let about_entry = located.iter().filter(|(other, _)| *other == entry);
        let mut places = about_entry.flat_map(|(_, it)| &it.notes).flat_map(|note| &note.span);
        let declared = places.find(|span| !Inherited::is_path(&span.file)).cloned();
        let name = &provider.entries[entry.min(provider.entries.len() - 1)];
        diagnostics.push(adapter::explain(provider, name, &error, declared));
    }
    Ok(diagnostics)
}

/// What Clang said of a provider.
pub fn said(compiler: &Compiler<'_>, provider: &Provider, output: &ToolOutput) -> Vec<Diagnostic> {
    compiler.diagnostics(output, Code::ProviderCompileFailed, Some(&provider.source))
}

/// Each error, with the number of the entry whose export it is in.
fn errors_in_exports(provider: &Provider, output: &ToolOutput) -> Vec<(usize, Diagnostic)> {
    let errors = diagnostics::errors(output, Code::ProviderCompileFailed, Some(&provider.source));
    errors.into_iter().filter_map(|error| Some((adapter::entry_of(&error)?, error))).collect()
}
