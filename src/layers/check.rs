//! Finds what Clang says about a context's headers alone.

use std::path::Path;

use super::above::{self, TextAbove};
use super::{Chain, includes};
use crate::plan::ContextPlan;
use crate::resolve::Header;
use crate::store::{Bucket, Lease, Stage};
use crate::tools::{Services, Unit};
use crate::util::text::words;
use crate::wire::{Code, Diagnostic, Fallible, Span};

impl Chain {
    pub fn check(
        &self,
        services: Services<'_>,
        plan: &ContextPlan,
    ) -> Fallible<Lease<Vec<Diagnostic>>> {
        let key = self
            .key(plan, Bucket::Contexts, "the context")
            .with("context key", &plan.key_id)
            .with_logical_name(plan.logical_name(format_args!("context {}", self.spelling())));
        services.cache.get(&key, |stage| {
            if self.text_headers().is_empty() {
                return Ok(self.warnings());
            }
            if self.has_modules() && self.allows_its_text(services, plan, stage)? {
                let said = self.compile_alone(services, plan, stage)?;
                if said.is_empty() {
                    return Ok(said);
                }
            }
            Self::of_text(&self.headers).compile_alone(services, plan, stage)
        })
    }

    /// Whether the headers that are text may follow those that are modules.
    pub fn allows_its_text(
        &self,
        services: Services<'_>,
        plan: &ContextPlan,
        stage: &mut Stage<'_>,
    ) -> Fallible<bool> {
        if !self.has_modules() || self.text_headers().is_empty() {
            return Ok(true);
        }
        let includes = &includes(self.text_headers());
        let text = TextAbove {
            includes,
            source: String::new(),
            directory: Path::new("/"),
            is_primed: false,
        };
        Ok(above::failure(services, plan, self, stage, &text)?.is_none())
    }

    fn compile_alone(
        &self,
        services: Services<'_>,
        plan: &ContextPlan,
        stage: &mut Stage<'_>,
    ) -> Fallible<Vec<Diagnostic>> {
        let compiler = plan.target.compiler(services);
        let options = [self.options(), words(&["-fsyntax-only"])].concat();
        let output = compiler.compile(stage, &Unit::of_preamble(&self.preamble()), &options)?;
        let mut said = compiler.diagnostics(&output, Code::ContextCompileFailed, None);
        // Clang places the error of a text that is cut off after it, where nothing is the author's.
        for error in said.iter_mut().filter(|it| it.is_error() && it.span.is_none()) {
            error.span = self.headers.last().and_then(end_of_prelude);
        }
        Ok([self.warnings(), said].concat())
    }
}

fn end_of_prelude(header: &Header) -> Option<Span> {
    let text = header.prelude_text()?.trim_end();
    let last = text.lines().last()?;
    Some(Span::new(header.as_str(), text.lines().count() as u32, last.len() as u32 + 1))
}
