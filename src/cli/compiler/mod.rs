//! What `run` and `test` know of the compiler that a package is for.
//!
//! Any compiler refuses a method that does not match its trait. In a package that targets cosmo0, a
//! macro also gets that compiler's input, and is held to its rules. `./dev cosmo` checks both against
//! the real one.

mod input;
mod refusals;
mod signatures;
mod types;

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde_json::Value;

use crate::report::{Texts, render};
use crate::resolve::graph::PackageGraph;
use crate::resolve::manifest::Manifest;
use crate::syntax::{self, Dialect, Nonterminal};
use crate::util::text::read_text;
use crate::wire::macros::conform::list;
use crate::wire::macros::lower::{lower, with_trees};
use crate::wire::{CosmoEvalRequest, CosmoEvalResult, Diagnostic, Status};

pub struct Compiler<'a> {
    packages: &'a PackageGraph,
    /// The classes of the macro's use, and each name that has been looked for in the packages.
    declarations: Mutex<BTreeMap<String, Value>>,
}

impl<'a> Compiler<'a> {
    pub fn new(packages: &'a PackageGraph, classes: BTreeMap<String, Value>) -> Self {
        Self { packages, declarations: Mutex::new(classes) }
    }

    pub fn is_cosmo0(&self) -> bool {
        self.packages.manifest().is_some_and(Manifest::targets_cosmo0)
    }

    /// Makes the input that was read from Cosmo text into the one that the compiler would give.
    pub fn adapt_input(&self, input: &mut Value) -> Result<(), Diagnostic> {
        match self.packages.manifest() {
            Some(manifest) if self.is_cosmo0() => input::adapt(input, &manifest.name),
            _ => Ok(()),
        }
    }

    /// Fails a result whose output the compiler would refuse.
    pub fn judge(&self, request: &CosmoEvalRequest, result: &mut CosmoEvalResult) {
        if result.status != Status::Succeeded {
            return;
        }
        let input = request.serialized_input.as_deref().unwrap_or_default();
        for output in result.outputs.iter().map(|it| &it.serialized_output) {
            let judge = |input: &Value, output| self.judge_output(input, output);
            if let Err(mut error) = with_trees(input, output, judge) {
                error.rendered = Some(render(&error, &Texts::default()));
                result.diagnostics.push(error);
            }
        }
        result.settle_status();
    }

    fn judge_output(&self, input: &Value, mut output: Value) -> Result<(), Diagnostic> {
        signatures::check(self, input, &output)?;
        // With neither, the provider is run as a generator of source, and not as a macro.
        let is_used_in_code = !input["target"].is_null() || !output["generatedExpr"].is_null();
        if self.is_cosmo0() && is_used_in_code {
            lower(input, &mut output)?;
            refusals::check(self, input, &output)?;
        }
        Ok(())
    }

    /// The class, trait, alias or C++ namespace that has this name in the packages' modules.
    pub fn declaration(&self, name: &str) -> Option<Value> {
        let mut known = self.declarations.lock();
        let found = known.entry(name.to_owned()).or_insert_with(|| self.search(name).into());
        Some(found.clone()).filter(Value::is_object)
    }

    /// A module that does not parse is the compiler's to report.
    fn search(&self, name: &str) -> Option<Value> {
        let declares = |item: &&Value| {
            let is_type = ["class", "trait", "alias"].iter().any(|kind| item["kind"] == *kind);
            (is_type && item["name"] == name) || item["alias"] == name
        };
        let manifests = self.packages.manifests().filter(|_| self.is_cosmo0());
        let files =
            manifests.flat_map(|it| walkdir::WalkDir::new(it.source_folder()).sort_by_file_name());
        let modules =
            files.flatten().filter(|it| it.path().extension().is_some_and(|it| it == "cos"));
        modules
            .filter_map(|file| read_text(file.path()).ok())
            .filter(|text| text.contains(name))
            .find_map(|text| {
                let find = |items: Value| list(&items).iter().find(declares).cloned();
                syntax::parse(&text, Nonterminal::Items, Dialect::Plain, find).ok()?
            })
    }

    fn is_macro(&self, path: &str) -> bool {
        self.packages.provider(path).is_some()
    }

    fn is_method_macro(&self, name: &str) -> bool {
        let mut methods = self.packages.providers().filter(|it| it.section.receiver.is_some());
        methods.any(|provider| provider.name.rsplit('.').next() == Some(name))
    }
}
