//! Compiles and links a provider against its context.
//!
//! It tries the fastest way first, and steps down at any doubt: without priming, without some
//! layers' compiled code, and last with every header as text. Only that last way may fail, so an
//! error is always plain Clang's own.

pub mod adapter;
mod attempt;

use serde::{Deserialize, Serialize};

use self::attempt::{Attempt, Outcome};
use crate::clang::Clang;
use crate::context::{self, Chain, Layer, prime};
use crate::lex;
use crate::resolve::Provider;
use crate::resolve::header::{blanked, leading_includes};
use crate::store::{Bucket, Held, Stage};
use crate::support::Support;
use crate::toolchain::Question;
use crate::wire::{CacheMode, Diagnostic, Fallible};

pub const LIBRARY: &str = "provider.so";

/// A provider's entry in the store. It has a [`LIBRARY`] unless a diagnostic is an error.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Compiled {
    pub diagnostics: Vec<Diagnostic>,
    pub mode: CacheMode,
    /// Why any faster way was not taken.
    pub remarks: Vec<String>,
    /// Which of the plan's layers it calls into.
    pub layers: Vec<usize>,
    pub uses_macro_library: bool,
    pub replaces_allocation: bool,
}

/// What a provider is compiled against.
#[derive(Clone)]
pub struct Plan {
    /// The context's chain, and then the provider's own leading includes.
    pub chain: Chain,
    pub priming: Option<context::Entry>,
    /// The provider's text, less the includes that are in the chain.
    text: String,
    pub remarks: Vec<String>,
    pub warnings: Vec<Diagnostic>,
}

pub struct Builder<'a> {
    pub clang: &'a Clang<'a>,
    pub question: &'a Question,
    pub provider: &'a Provider,
    pub support: &'a [Held<Support>],
}

impl Plan {
    /// With no provider, the plan only primes the context.
    pub fn new(clang: &Clang<'_>, chain: Chain, provider: Option<&Provider>) -> Fallible<Self> {
        let mut plan = Self::unprimed(clang, chain, provider)?;
        let has_own_priming = !clang.context.primes.is_empty();
        let mut remark = |why: &str| {
            plan.remarks.extend(has_own_priming.then(|| format!("priming is not used: {why}")))
        };
        let priming = prime::prime(clang, &plan.chain)?;
        match priming.as_ref().map(|entry| (&entry.value, entry.is_stored())) {
            Some((Layer::Module(_), true)) => plan.priming = priming,
            Some((Layer::Text(why), _)) => remark(why),
            Some((Layer::Broken(warnings), _)) => plan.warnings = warnings.clone(),
            _ => remark("it needs libstdc++, no optimization, and every header as a module"),
        }
        Ok(plan)
    }

    /// The chain's modules and then the priming layer, as [`Compiled::layers`] counts them.
    pub fn layers(&self) -> impl Iterator<Item = &context::Entry> {
        self.chain.modules.iter().chain(&self.priming)
    }

    fn unprimed(
        clang: &Clang<'_>,
        mut chain: Chain,
        provider: Option<&Provider>,
    ) -> Fallible<Self> {
        let mut text = String::new();
        if let Some(Provider { source, .. }) = provider {
            let mut taken = Vec::new();
            for (header, range) in leading_includes(&source.text, &source.directory) {
                if !chain.extend(clang, &header)? {
                    break;
                }
                taken.push(range);
            }
            text = blanked(&source.text, taken);
        }
        Ok(Self { chain, priming: None, text, remarks: Vec::new(), warnings: Vec::new() })
    }

    /// Whether the folder that the source is in can matter, as it does to a quoted include.
    fn needs_directory(&self) -> bool {
        ["#", "%:", "??=", "incbin"].iter().any(|mark| self.text.contains(mark))
    }
}

impl Builder<'_> {
    pub fn get(&self, plan: &Plan) -> Fallible<Held<Compiled>> {
        let Provider { source, entries, identity, declared, .. } = self.provider;
        let name = identity.as_ref().filter(|_| *declared).unwrap_or(&source.name);
        let key = (plan.chain.key(self.clang, Bucket::Providers, format!("the provider {name}")))
            .with_each("priming layer", plan.priming.iter().map(|layer| &layer.id))
            .with_each("end of the chain", &plan.chain.ending)
            .with_each("support library", self.support.iter().map(|library| &library.id))
            .with_each("support name", self.clang.context.support.iter().map(|it| &it.name))
            .with("file", &source.name)
            .with_text("source", &source.text)
            .with("layered includes", plan.chain.headers.len())
            .with_each("directory", plan.needs_directory().then(|| source.directory.display()))
            .with_each("entry", entries)
            .in_lineage(
                source
                    .name
                    .starts_with('/')
                    .then(|| format!("{}: {name}", self.clang.context.home)),
            );
        self.clang.session.get(&key, |stage| self.build(stage, plan.clone()))
    }

    fn build(&self, stage: &mut Stage<'_>, mut plan: Plan) -> Fallible<Compiled> {
        let (mut remarks, mut is_first) = (Vec::new(), true);
        if self.support.iter().any(|library| !library.is_stored()) {
            stage.decline();
        }
        if let Some(conflict) =
            plan.priming.as_ref().and_then(|_| prime::conflict(&plan.text, &plan.chain))
        {
            let remark =
                format!("priming is not used: the provider conflicts with it, as {conflict}");
            remarks.extend((!self.clang.context.primes.is_empty()).then_some(remark));
            plan.priming = None;
        }
        if plan.chain.opens_unnamed_namespace() && opens_unnamed_namespace(&plan) {
            plan = self.textual("the provider reopens a header's unnamed namespace")?;
        }
        loop {
            let attempt = Attempt { builder: self, plan: &plan, is_first };
            let setback = match attempt.run(stage)? {
                Outcome::Done(compiled) => {
                    remarks.extend(plan.chain.ending.clone());
                    return Ok(Compiled { mode: plan.chain.mode(), remarks, ..compiled });
                }
                setback => setback,
            };
            is_first = false;
            stage.clear();
            match setback {
                Outcome::Conflict(conflict) if conflict.layer < plan.chain.modules.len() => {
                    remarks.push(format!(
                        "a layer's compiled code is not used: it {}",
                        conflict.reason
                    ));
                    let chain = Chain::plan(self.clang, conflict.layer)?;
                    plan = Plan::unprimed(self.clang, chain, Some(self.provider))?;
                    plan.chain.entries().for_each(|layer| stage.inherit(&layer.state().inputs));
                }
                Outcome::Conflict(conflict) => {
                    remarks.push(format!("priming is not used: it {}", conflict.reason));
                    plan.priming = None;
                }
                _ if plan.priming.take().is_some() => {
                    remarks.push("priming is not used: the provider conflicts with it".to_owned());
                }
                _ => {
                    remarks.clear();
                    plan = self.textual("the provider does not compile against modules")?;
                }
            }
        }
    }

    fn textual(&self, reason: &str) -> Fallible<Plan> {
        let chain =
            Chain::textual(self.clang, format!("every header is included as text: {reason}"));
        Plan::unprimed(self.clang, chain, Some(self.provider))
    }
}

/// Whether the text after the modules may open an unnamed namespace.
fn opens_unnamed_namespace(plan: &Plan) -> bool {
    let tokens: Vec<_> = lex::tokens(&plan.text).map(|token| token.text).collect();
    let hides_one = |token: &&str| {
        token.starts_with('#') && (token.contains("include") || token.contains("namespace"))
    };
    !plan.chain.tail.is_empty()
        || tokens.iter().any(hides_one)
        || tokens.windows(2).any(|two| two == ["namespace", "{"])
}
