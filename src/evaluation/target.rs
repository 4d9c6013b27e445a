//! A context for one target, each part of which is built when it is first needed.

use std::borrow::Cow;
use std::cell::OnceCell;

use crate::clang::Clang;
use crate::context::{self, Chain};
use crate::engine::Session;
use crate::facts::Facts;
use crate::resolve::Context;
use crate::store::Held;
use crate::support::Package;
use crate::toolchain::{Found, Question};
use crate::wire::{Diagnostic, FactAnswer, FactQuery, Failure, Fallible};

pub struct Target<'a> {
    session: &'a Session<'a>,
    context: Cow<'a, Context>,
    shipped_headers: &'a str,
    toolchain: Found,
    pub question: Question,
    pub key_id: String,
    chain: OnceCell<Chain>,
    diagnostics: OnceCell<Held<Vec<Diagnostic>>>,
}

impl<'a> Target<'a> {
    pub fn new(
        session: &'a Session<'a>,
        context: &'a Context,
        packages: &[Held<Package>],
        shipped_headers: &'a str,
    ) -> Fallible<Self> {
        let options: Vec<_> =
            packages.iter().flat_map(|package| package.value.compile_options.clone()).collect();
        let (question, toolchain) = session.job.phase("toolchain", || {
            let question = Question::new(session, context, &options)?;
            question.ask(session).map(|toolchain| (question, toolchain))
        })?;
        let mut context = Cow::Borrowed(context);
        if toolchain.value.linker.is_none() {
            // These serve providers, which are never built for a foreign target.
            context.to_mut().headers.retain(|header| !header.as_str().starts_with("<cosmo/"));
        }
        let (key_id, chain, diagnostics) = Default::default();
        let mut target = Self {
            session,
            context,
            shipped_headers,
            toolchain,
            question,
            key_id,
            chain,
            diagnostics,
        };
        target.key_id = context::key_id(&target.clang());
        Ok(target)
    }

    pub fn clang(&self) -> Clang<'_> {
        let Self { session, context, shipped_headers, toolchain, .. } = self;
        Clang { session, context, toolchain: &toolchain.value, shipped_headers }
    }

    pub fn chain(&self) -> Fallible<&Chain> {
        self.once(&self.chain, || Chain::plan(&self.clang(), usize::MAX))
    }

    /// What Clang says about the headers alone.
    pub fn diagnostics(&self) -> Fallible<&[Diagnostic]> {
        let chain = self.chain()?;
        Ok(&self.once(&self.diagnostics, || chain.check(&self.clang(), &self.key_id))?.value)
    }

    pub fn ask(&self, queries: &[&FactQuery]) -> Fallible<Vec<FactAnswer>> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        self.with_facts(|facts| facts.ask(queries))
    }

    pub fn check_imports(&self) -> Fallible<()> {
        if self.context.names.is_empty() {
            return Ok(());
        }
        Failure::check(&self.with_facts(|facts| facts.check_imports())?)
    }

    fn with_facts<T>(&self, ask: impl FnOnce(Facts<'_>) -> Fallible<T>) -> Fallible<T> {
        Failure::check(self.diagnostics()?)?;
        self.session
            .job
            .phase("facts", || ask(Facts { clang: &self.clang(), chain: self.chain()? }))
    }

    fn once<'c, T>(
        &self,
        cell: &'c OnceCell<T>,
        build: impl FnOnce() -> Fallible<T>,
    ) -> Fallible<&'c T> {
        match cell.get() {
            Some(built) => Ok(built),
            None => {
                self.session.job.phase("context", build).map(|built| cell.get_or_init(|| built))
            }
        }
    }
}
