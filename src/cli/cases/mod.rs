//! `cosmo-eval test`: runs a package's cases with a purity check, and compares or updates them.

mod json_case;
mod text_case;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use self::json_case::Case;
pub use self::text_case::TextCase;
use super::macro_use::{self, MacroUse};
use super::ui::{self, BAD, CAUTION, GOOD, Spinner};
use super::watch::{self, WatchList};
use super::{Exit, require_package, run, write_file};
use crate::evaluator::Extras;
use crate::platform::FileClock;
use crate::store::Purpose;
use crate::util::text::read_text;
use crate::wire::{Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, Failure, Fallible, Purity};
use crate::{Evaluator, Hooks};

pub struct Suite<'a> {
    pub evaluator: &'a Evaluator,
    pub filters: Vec<String>,
    pub update: bool,
    pub watch: bool,
    pub json: bool,
}

/// A case in either form.
trait CaseFile {
    /// The request, and the use that answers its host queries, if it was made from one.
    fn request(&self, evaluator: &Evaluator) -> Fallible<(CosmoEvalRequest, Option<MacroUse>)>;

    /// What was expected and what was found, as texts to compare by line, unless they agree.
    fn difference(&self, result: &CosmoEvalResult) -> Option<[String; 2]>;

    /// The file's text, with line feeds alone, if `found` were what it expects.
    fn updated(&self, found: &str) -> String;
}

#[derive(Serialize)]
struct Report {
    case: String,
    outcome: Outcome,
    #[serde(skip_serializing_if = "String::is_empty")]
    diff: String,
    diagnostics: Vec<Diagnostic>,
    /// The paths that a watch has to look at for it.
    #[serde(skip)]
    rests_on: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Passed,
    Updated,
    Failed,
}

impl Suite<'_> {
    pub fn run(&self) -> Fallible<Exit> {
        let (root, files) = self.files()?;
        if self.watch {
            self.keep_running(&root);
        }
        let reports = self.run_cases(&root, &files);
        Ok(Exit::unless(reports.iter().any(|report| report.outcome == Outcome::Failed)))
    }

    fn keep_running(&self, root: &Path) -> ! {
        let mut watched: BTreeMap<PathBuf, WatchList> = BTreeMap::new();
        // While the config or the folder cannot be read, the known cases show why.
        let affected = |watched: &BTreeMap<PathBuf, WatchList>| {
            let mut files =
                self.files().map_or_else(|_| watched.keys().cloned().collect(), |(_, files)| files);
            files.retain(|file| watched.get(file).is_none_or(WatchList::has_changed));
            files
        };
        loop {
            let start = FileClock::now();
            let files = affected(&watched);
            for (report, file) in self.run_cases(root, &files).into_iter().zip(files) {
                watched.insert(file, WatchList::new(start, report.rests_on));
            }
            watch::wait_until(|| !affected(&watched).is_empty());
        }
    }

    /// The package's folder, and the cases that the filters leave.
    fn files(&self) -> Fallible<(PathBuf, Vec<PathBuf>)> {
        let package = require_package(self.evaluator)?;
        let folder = package.root.join(package.config.package.cases.as_deref().unwrap_or("cases"));
        let filters = &self.filters;
        let mut files = case_files(&folder)?;
        files.retain(|path| {
            filters.is_empty() || filters.iter().any(|it| name_of(path, &package.root).contains(it))
        });
        if files.is_empty() {
            let matching = if filters.is_empty() {
                String::new()
            } else {
                format!(" that match {}", filters.join(" or "))
            };
            let kinds = format!("{} or .json", text_case::ENDING);
            return Code::InvalidConfig
                .fail(format!("there are no {kinds} cases in {}{matching}", folder.display()));
        }
        Ok((package.root.clone(), files))
    }

    fn run_cases(&self, root: &Path, files: &[PathBuf]) -> Vec<Report> {
        let spinner = Spinner::new();
        let hooks = Hooks { progress: Some(&|it| spinner.observe(it)), ..Hooks::default() };
        let reports = self.evaluator.in_parallel(files, hooks, |path, hooks| {
            let mut report = Report {
                case: name_of(path, root),
                outcome: Outcome::Failed,
                diff: String::new(),
                diagnostics: Vec::new(),
                rests_on: vec![path.clone()],
            };
            if let Err(Failure(errors)) = self.check(path, root, hooks, &mut report) {
                report.diagnostics.extend(errors);
            }
            report
        });
        drop(spinner);
        if self.json {
            ui::json(&reports);
        } else {
            self.show(&reports);
        }
        reports
    }

    fn check(
        &self,
        path: &Path,
        root: &Path,
        hooks: Hooks<'_>,
        report: &mut Report,
    ) -> Fallible<()> {
        let text = read_text(path).map_err(|why| Code::InvalidRequest.error(why))?;
        let case: Box<dyn CaseFile> = if text_case::is_named_so(path) {
            Box::new(text_case::TextCaseFile::parse(path, root, &text.replace("\r\n", "\n"))?)
        } else {
            Box::new(json_case::JsonCaseFile::parse(path, root, &text)?)
        };
        let (mut request, macro_use) = case.request(self.evaluator)?;
        request.purity = Purity::Check;
        let purpose = if self.watch { Purpose::Watch } else { Purpose::Build };
        let extras = Extras {
            observer: hooks.progress,
            directory: Some(root),
            purpose,
            ..Extras::default()
        };
        let evaluation = macro_use::evaluate(self.evaluator, &request, macro_use.as_ref(), extras);
        if self.watch {
            report.rests_on.extend(watch::paths_of(&evaluation, root));
        }
        report.diagnostics.extend(run::lint_input(&request, &evaluation));
        let result = evaluation.result;
        let difference = case.difference(&result);
        if difference.is_some() && result.diagnostics.iter().any(is_fault) {
            return Err(Failure(result.diagnostics));
        }
        report
            .diagnostics
            .extend(result.diagnostics.into_iter().filter(|it| it.is(Code::DoubtfulOutput)));
        match difference {
            None => report.outcome = Outcome::Passed,
            Some([_, found]) if self.update => {
                let updated = case.updated(&found);
                write_file(
                    path,
                    &if text.contains("\r\n") { updated.replace('\n', "\r\n") } else { updated },
                )?;
                report.outcome = Outcome::Updated;
            }
            Some([expected, found]) => {
                let diff = similar::TextDiff::from_lines(&expected, &found);
                report.diff = diff.unified_diff().header("expected", "found").to_string();
            }
        }
        Ok(())
    }

    fn show(&self, reports: &[Report]) {
        reports.iter().for_each(Report::show);
        let count = |outcome| reports.iter().filter(|report| report.outcome == outcome).count();
        let updated = if self.update {
            format!(", {} updated", count(Outcome::Updated))
        } else {
            String::new()
        };
        ui::show(format_args!(
            "{} passed, {} failed{updated}",
            count(Outcome::Passed),
            count(Outcome::Failed)
        ));
        if reports.iter().any(|report| !report.diff.is_empty()) {
            ui::status("If the new output is right, accept it with `cosmo-eval test --update`.");
        }
    }
}

impl Report {
    fn show(&self) {
        let (style, word) = match self.outcome {
            Outcome::Passed => (GOOD, "ok"),
            Outcome::Updated => (CAUTION, "updated"),
            Outcome::Failed => (BAD, "FAILED"),
        };
        ui::show(format_args!("{style}{word:>7}{style:#} {}", self.case));
        for line in self.diff.lines() {
            let style = match line.as_bytes().first() {
                Some(b'-') => BAD,
                Some(b'+') => GOOD,
                _ => anstyle::Style::new(),
            };
            ui::show(format_args!("        {style}{line}{style:#}"));
        }
        ui::diagnostics(&self.diagnostics);
    }
}

fn name_of(path: &Path, root: &Path) -> String {
    path.strip_prefix(root).unwrap_or(path).display().to_string()
}

/// A folder that is not there has no cases. One that cannot be read is an error.
fn case_files(folder: &Path) -> Fallible<Vec<PathBuf>> {
    let mut files = Vec::new();
    if !folder.try_exists().unwrap_or(true) {
        return Ok(files);
    }
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let entry = entry.map_err(|error| {
            Code::InvalidConfig.error(format!("cannot read the cases: {error}"))
        })?;
        let path = entry.into_path();
        if path.extension().is_some_and(|extension| extension == "json")
            || text_case::is_named_so(&path)
        {
            files.push(path);
        }
    }
    Ok(files)
}

/// Whether something is broken, rather than reported by the provider. Only a case that a person
/// wrote can expect that.
fn is_fault(diagnostic: &Diagnostic) -> bool {
    let is_answer =
        [Code::ProviderDiagnostic, Code::FactFailed].iter().any(|it| diagnostic.is(*it));
    diagnostic.is(Code::ImpureProvider)
        || diagnostic.is_error() && diagnostic.code.starts_with("cosmo.eval.") && !is_answer
}

/// Warnings that come and go with Clang's version, ours, or the machine are no part of a case.
fn recorded(result: &CosmoEvalResult) -> impl Iterator<Item = &Diagnostic> {
    let passing = [Code::ClangWarning, Code::DoubtfulOutput, Code::SandboxUnavailable];
    result.diagnostics.iter().filter(move |it| !passing.iter().any(|code| it.is(*code)))
}

/// Whether a case holds a diagnostic to its words. Only a provider's own are its author's to keep:
/// ours and Clang's change between releases.
fn has_lasting_words(code: &str) -> bool {
    code == Code::ProviderDiagnostic.name() || !code.starts_with("cosmo.eval.")
}
