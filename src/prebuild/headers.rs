//! Builds the layer of a run of headers, or finds why they cannot be one.

use std::path::{Path, PathBuf};

use super::build::{LayerBuild, Stop};
use crate::layers::above::{self, text_of};
use crate::layers::{LayerRequest, MODULE, NAMES, SUMMARY, includes};
use crate::plan::boundary::Boundary;
use crate::plan::layer::{
    self as rules, Author, Layer, LayerModule, PROBES, Sharing, SplitCause, Traces,
};
use crate::plan::scan::Scan;
use crate::plan::{Cause, layout, raw_scan};
use crate::platform::{Stamp, ir};
use crate::resolve::Header;
use crate::tools::MODULE_FILE;
use crate::util::guard::Guard;
use crate::util::lex;
use crate::wire::{Diagnostic, Fallible};

impl LayerBuild<'_, '_> {
    pub fn of_headers(mut self, request: &LayerRequest<'_>) -> Fallible<Layer> {
        let divisible = if request.is_joined { &request.headers[..1] } else { request.headers };
        if let Some(at) = self.edited_header(divisible)?.filter(|at| *at > 0) {
            // So the split outlasts the next edit.
            self.stage.forget_inputs();
            return Ok(Layer::Split(at, SplitCause::Edited));
        }
        let outcome = match self.module(request) {
            Err(Stop::Settled(Layer::Refused(cause))) => {
                Err(Stop::Settled(rules::after_refusal(cause, divisible.len())))
            }
            outcome => outcome,
        };
        self.conclude(outcome)
    }

    /// The position of the header whose edit is the cause of this build.
    fn edited_header(&mut self, headers: &[Header]) -> Fallible<Option<usize>> {
        let edited = self.stage.changed_input().filter(|file| !self.compiler.is_library(file));
        let Some(edited) = edited.map(Path::to_owned) else { return Ok(None) };
        if !layout::may_split_for_edit(headers, self.below.modules().count()) {
            return Ok(None);
        }
        let output = self.compile_as_text(&layout::marked_includes(headers), &["-E", "-w"])?;
        let reader = layout::first_reader(&String::from_utf8_lossy(&output.stdout), &edited);
        Ok(reader.filter(|at| *at < headers.len()))
    }

    fn module(&mut self, request: &LayerRequest<'_>) -> Result<LayerModule, Stop> {
        let (preprocessed, said) = self.preprocessed()?;
        if let Some(path) = self.unsaved_file() {
            // So the answer outlasts the next keystroke.
            self.stage.forget_inputs();
            return Err(Cause::Unsaved(path).into());
        }
        rules::judge_errors(&said)?;
        let mut scan = self.scan(&preprocessed);
        self.check_leaks(request.headers, &mut scan)?;
        let below = self.below.below();
        let is_empty = !scan.has_content && scan.traces.counter == below.counter && said.is_empty();
        if is_empty && self.new_file().is_none() {
            return Err(Stop::Settled(Layer::Empty));
        }

        let summaries = self.below.summaries(self.services.symbols)?;
        let boundary = Boundary::new(&scan.code, &summaries);
        let late_pragma = scan.late_pragma.clone().filter(|_| self.below.has_modules());
        if let Some(cause) = late_pragma.or_else(|| boundary.conflict(false)) {
            return Err(Stop::Settled(Layer::Joined(cause)));
        }
        let summary = boundary.summary();
        let has_project_code = scan.code.authors.contains(&Author::Project);
        if boundary.depends_on_order(&summary) {
            return Err(Cause::InstantiationOrder.into());
        }
        if boundary.asks_too_late() {
            return Err(Cause::LateConstants.into());
        }
        if let Some(cause) = rules::stateful_friend(&scan, &below).filter(|_| has_project_code) {
            return Err(cause.into());
        }

        let obstacle = |sharing| {
            let of_boundary = boundary.has_explicit_instantiation().then_some(Cause::AlwaysEmitted);
            rules::cause_of_no_code(&scan, &below, sharing).or(of_boundary)
        };
        let (mut warnings, mut unshared) =
            self.module_and_code(obstacle(request.sharing), has_project_code)?;
        if unshared == Some(Cause::DoesNotPay)
            && obstacle(Sharing::WithCode).is_none()
            && Stamp::at(self.stage.path(MODULE)?.as_ref())
                .is_some_and(|module| layout::code_pays_for_module(scan.body_tokens, module.size))
        {
            self.stage.clear();
            (warnings, unshared) = self.module_and_code(None, has_project_code)?;
        }
        if summary.has_users_code() && !self.toolchain.is_foreign() {
            self.check_import()?;
        }
        if has_project_code && rules::may_warn_late(&scan, &below, &self.toolchain.compiler) {
            let output = self.compile_as_text(self.text, &["-fsyntax-only"])?;
            if self.diagnostics(&output).len() != warnings.len() {
                return Err(Cause::WarningsDependOnLaterCode.into());
            }
        }
        self.stage.write(NAMES, scan.names())?;
        self.stage.write(SUMMARY, summary.lines())?;
        Ok(LayerModule { name: self.module_name(), unshared, traces: scan.traces, warnings })
    }

    /// Returns the module's warnings, and why it has no code if it has none.
    fn module_and_code(
        &mut self,
        mut unshared: Option<Cause>,
        has_lines: bool,
    ) -> Result<(Vec<Diagnostic>, Option<Cause>), Stop> {
        if unshared.is_none() {
            let warnings = self.build_module(Sharing::WithCode)?;
            rules::judge_diagnostics(&warnings)?;
            match self.compile_code(has_lines)?.and_then(|code| rules::judge_code(&code)) {
                Ok(()) => return Ok((warnings, None)),
                Err(cause) => unshared = Some(cause),
            }
            self.stage.clear();
        }
        let warnings = self.build_module(Sharing::DeclarationsOnly)?;
        rules::judge_diagnostics(&warnings)?;
        Ok((warnings, unshared))
    }

    /// Checks that importing the new module runs the initializers that including its headers does,
    /// and loses no link error with an unused vtable.
    fn check_import(&mut self) -> Result<(), Stop> {
        let probes = lex::quietly(PROBES);
        let import = format!("#pragma clang module import {}\n{probes}", self.module_name());
        let mut options = self.below.module_options();
        options.push(format!("{MODULE_FILE}{}", self.stage.path(MODULE)?));
        let (imported, said) = self.llvm_text(&import, &options)?;
        rules::judge_errors(&said)?;
        let imported = ir::initializers(&imported);

        // The modules below have passed this check, so they can stand for their text. But their shared
        // code hides which initializers do nothing, and so a difference is confirmed without them.
        let mut beginnings = vec![(self.below.import(), self.below.options())];
        if self.below.has_modules() {
            beginnings.push((includes(&self.below.headers[..self.below.layered()]), Vec::new()));
        }
        let mut outcome = Ok(());
        for (beginning, mut options) in beginnings {
            options.push(self.toolchain.keeping_variables().to_owned());
            let (as_text, said) =
                self.llvm_text(&format!("{beginning}{}\n{probes}", self.text), &options)?;
            rules::judge_errors(&said)?;
            if let Some(table) = ir::vtable_that_could_fail_to_link(&as_text) {
                return Err(Cause::DefinesVtable(table.to_owned()).into());
            }
            outcome = rules::judge_initializers(&ir::initializers(&as_text), &imported);
            if outcome.is_ok() {
                break;
            }
        }
        Ok(outcome?)
    }

    fn unsaved_file(&self) -> Option<PathBuf> {
        let mut files = self.stage.inputs().files().map(|(path, _)| path);
        files.find(|path| self.stage.overlays().get(path).is_some()).map(Path::to_owned)
    }

    /// Refuses headers that leave state behind which would not cross a module's end.
    fn check_leaks(&mut self, headers: &[Header], scan: &mut Scan<'_>) -> Result<(), Stop> {
        if above::asks_about_modules(&self.compiler, self.stage) {
            return Err(Cause::AsksAboutModules.into());
        }
        if let Some(cause) = scan.needs_text.take().or(scan.leak.take()) {
            return Err(cause.into());
        }
        let prelude = Vec::from_iter(headers.iter().filter_map(Header::prelude_text)).join("\n");
        let hidden = self.scan_raw_text(&prelude, &mut scan.traces);
        if Guard::HiddenLeaks.is_on() {
            hidden?;
            self.check_pushed_macros(&scan.traces)?;
        }
        Ok(())
    }

    /// Reads the layer's files for pragmas that preprocessed output does not show.
    fn scan_raw_text(&self, prelude: &str, traces: &mut Traces) -> Result<(), Cause> {
        if let Some(top) = self.below.traces().last() {
            traces.pushable = top.pushable.clone();
        }
        traces.pushable.extend(raw_scan::pushed_macros(prelude));
        let mut pragma = raw_scan::untraceable_pragma(prelude);
        for (path, _) in self.stage.inputs().files() {
            let text =
                text_of(self.stage, path).ok_or_else(|| Cause::Unreadable(path.to_owned()))?;
            traces.pushable.extend(raw_scan::pushed_macros(&text));
            if self.toolchain.is_system(path) {
                traces.replay += &raw_scan::macro_marks(&text);
            } else {
                pragma = pragma.or(raw_scan::untraceable_pragma(&text));
            }
        }
        pragma.map_or(Ok(()), |name| Err(Cause::PossiblePragma(name.to_owned())))
    }

    /// Asks Clang whether the layer leaves a macro pushed.
    fn check_pushed_macros(&mut self, Traces { pushable, .. }: &Traces) -> Result<(), Stop> {
        if pushable.is_empty() {
            return Ok(());
        }
        let output = self.preprocess(&raw_scan::push_check(pushable), &["-P", "-w"])?;
        match raw_scan::still_pushed(&String::from_utf8_lossy(&output.stdout)) {
            Some(name) => Err(Cause::PushedMacro(name.to_owned()).into()),
            None => Ok(()),
        }
    }
}
