//! Looks at a provider's tokens for what would not fail an attempt, but change its answer.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{Basis, ProviderBuild};
use crate::plan::survey::BEGIN;
use crate::plan::vocabulary::is_listed;
use crate::plan::{ProviderHazard, TextCause, declarations, retreat, unseen};
use crate::prepare::adapter;
use crate::store::Stage;
use crate::tools::Unit;
use crate::util::guard::Guard;
use crate::util::lex;
use crate::util::text::words;
use crate::wire::Fallible;

pub enum Hazard {
    ToModules(TextCause),
    ToPriming(ProviderHazard),
}

pub fn find(
    build: &ProviderBuild<'_>,
    basis: &Basis,
    stage: &mut Stage<'_>,
) -> Fallible<Option<Hazard>> {
    let chain = &basis.chain;
    if chain.modules.is_empty() {
        return Ok(None);
    }
    if unseen::asks_about_modules(&basis.text) {
        return Ok(Some(Hazard::ToModules(TextCause::AsksAboutModules)));
    }
    let unnamed = chain.below().unnamed_namespaces;
    let is_primed = basis.priming.layer().is_some();
    if unnamed.is_empty() && !is_primed {
        return Ok(None);
    }

    let text = preprocessed(build, basis, stage)?;
    if retreat::reopens_unnamed_namespace(&text, &unnamed) {
        return Ok(Some(Hazard::ToModules(TextCause::ProviderReopensUnnamedNamespace)));
    }
    if !is_primed || !Guard::PrimingDeclarations.is_on() {
        return Ok(None);
    }
    let listing = chain.spelled_names()?;
    Ok(declarations::hazard(&text, &|name| is_listed(&listing, name)).map(Hazard::ToPriming))
}

/// All that follows the modules, as Clang's parser will see it. If that has an error, so will the
/// compile.
fn preprocessed<'a>(
    build: &ProviderBuild<'_>,
    basis: &'a Basis,
    stage: &mut Stage<'_>,
) -> Fallible<Cow<'a, str>> {
    let chain = &basis.chain;
    if chain.tail.is_empty() && !needs_preprocessing(basis) {
        return Ok(Cow::Borrowed(&basis.text));
    }
    let source =
        format!("{BEGIN}\n{}{}", chain.includes(), adapter::bare(build.provider, &basis.text));
    let unit = Unit {
        own_header: "",
        preamble: &chain.import(),
        source: &source,
        directory: basis.directory(build.provider),
    };
    let options = [chain.options(), words(&["-E", "-P", "-w"])].concat();
    let compiler = build.plan.target.compiler(build.services);
    let output =
        match compiler.compile_in_resident(stage, &unit, &options, &basis.module_versions())? {
            Ok(output) => output,
            Err(_) => compiler.compile(stage, &unit, &options)?,
        };
    let output = String::from_utf8_lossy(&output.stdout);
    Ok(Cow::Owned(output.split_once(BEGIN).map_or("", |(_, after)| after).to_owned()))
}

/// False only for a text whose tokens the preprocessor would leave as they are.
fn needs_preprocessing(basis: &Basis) -> bool {
    let text = &basis.text;
    let tokens: HashSet<_> = lex::tokens(text).map(|token| token.text).collect();
    let is_special = |token: &&str| {
        (token.starts_with('#') && !token.starts_with("#line "))
            || matches!(*token, "_Pragma" | "\\")
    };
    let traces = basis.chain.traces();
    let mut macros = traces.flat_map(|it| it.macros.split(' ').chain(it.given_macros.split(' ')));
    ["??", "%:", "\\\n", "\\\r"].iter().any(|mark| text.contains(mark))
        || tokens.iter().any(is_special)
        || macros.any(|name| tokens.contains(name))
}
