//! Finds a provider in the store, whichever layers and priming there were when it was compiled.

use std::cell::Cell;

use super::{Basis, Compiled, ProviderBuild};
use crate::plan::{Fallback, Patience, TextCause};
use crate::prepare::lessons;
use crate::prepare::priming::Priming;
use crate::resolve::Provider;
use crate::store::{Bucket, Held, Key, RebuildCause, Stage};
use crate::util::text::digest;
use crate::wire::Fallible;

impl ProviderBuild<'_> {
    /// Makes `basis` the one that the entry stands on. An entry that was built before the cache had
    /// as much is as good as a new one, and has its stored results.
    pub fn get(&self, basis: &mut Basis) -> Fallible<Held<Compiled>> {
        let Self { services, plan, provider, .. } = *self;
        if plan.is_adaptive() {
            if let Some(found) = self.find(basis)? {
                return Ok(found);
            }
            if let Some((earlier, found)) = self.find_earlier(basis)? {
                *basis = earlier;
                return Ok(found);
            }
        }
        if plan.patience != Patience::Everything {
            basis.add_lessons(services, plan)?;
        }
        let its_priming = Cell::new(None);
        let accept = |compiled: &Compiled| self.find_priming(basis, compiled, &its_priming);
        let build = |stage: &mut Stage<'_>| self.build(stage, basis.clone());
        let compiled = services.cache.get_where(&self.key(basis), &accept, build)?;
        // A record that was accepted may not have been had in the end, as when its download failed.
        if let Some(priming) = its_priming.take().filter(|it| it.name() == compiled.value.priming) {
            basis.priming = priming;
        }
        if compiled.provenance.is_new() && !compiled.value.has_given_up_priming() {
            lessons::observe(services, plan, provider, &basis.chain, &compiled.value.footprint);
        }
        Ok(compiled)
    }

    fn find(&self, basis: &mut Basis) -> Fallible<Option<Held<Compiled>>> {
        let its_priming = Cell::new(None);
        let accept = |compiled: &Compiled| self.find_priming(basis, compiled, &its_priming);
        let found = self.services.cache.find(&self.key(basis), &accept)?;
        if let Some(priming) = its_priming.take().filter(|_| found.is_some()) {
            basis.priming = priming;
        }
        Ok(found)
    }

    fn find_earlier(&self, basis: &Basis) -> Fallible<Option<(Basis, Held<Compiled>)>> {
        for mut earlier in basis.earlier(self.plan, self.provider) {
            if let Some(found) = self.find(&mut earlier)? {
                return Ok(Some((earlier, found)));
            }
        }
        Ok(None)
    }

    /// A stored provider can only be used with the very priming that it was compiled with.
    fn find_priming(
        &self,
        basis: &Basis,
        compiled: &Compiled,
        found: &Cell<Option<Priming>>,
    ) -> Result<(), RebuildCause> {
        if self.services.cache.is_for_push()
            && compiled.priming.as_ref().is_some_and(|it| it.has_lessons)
        {
            return Err(RebuildCause::HasLessons);
        }
        if let Some(name) = &compiled.priming
            && compiled.priming != basis.priming.name()
        {
            let priming = Priming::named(self.services, self.plan, &basis.chain, name);
            found.set(Some(priming.ok_or(RebuildCause::PrimingGone)?));
        }
        Ok(())
    }

    fn key(&self, basis: &Basis) -> Key {
        let context = &self.plan.target.context;
        let Provider { source, entries, .. } = self.provider;
        let name = self.provider.name();
        let support_names = context.support.iter().map(|it| &it.name);
        let key = (basis.chain.key(self.plan, Bucket::Providers, format!("the provider {name}")))
            .with_each("priming source", context.primes.iter().map(|it| digest([&it.text])))
            .with("chain ended", basis.chain.ending.is_some())
            .with_each("support library", self.support.iter().map(|library| &library.identity))
            .with_each("support name", support_names)
            .with("file", &source.name)
            .with_text("source", &source.text)
            .with("layered includes", basis.chain.headers.len())
            .with("directory", basis.directory(self.provider).display())
            .with_each("entry", entries)
            .with("takes arguments", self.provider.takes_arguments)
            .in_lineage(self.lineage(basis));
        if self.provider.declared { key.travelling() } else { key }
    }

    /// A purity check's second opinion is no earlier version of the provider.
    fn lineage(&self, basis: &Basis) -> Option<String> {
        let Provider { takes_arguments, .. } = self.provider;
        self.provider.file()?;
        let is_reference = basis.chain.ending == Some(Fallback::AllText(TextCause::Reference));
        let name = self.provider.name();
        (!is_reference).then(|| self.plan.lineage(format_args!("{name}, typed: {takes_arguments}")))
    }
}
