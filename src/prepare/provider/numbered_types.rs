//! Finds a provider whose answer could show the number in an unnamed type's name.
//!
//! Clang names a lambda or an unnamed class `$_0`, `$_1` and so on, in the order in which it first
//! needs each name. Modules change that order, and `typeid(x).name()` shows the number.

use super::ProviderBuild;
use super::attempt::Attempt;
use crate::layers::above;
use crate::platform::{Object, UNNAMED_TYPE};
use crate::store::Stage;
use crate::util::guard::Guard;
use crate::wire::Fallible;

/// How the symbol of a type's run-time name is mangled.
const TYPE_NAME: &str = "_ZTS";

/// How `std::any` is mangled. Its `type` gives a `std::type_info` with no `typeid` in sight.
const ANY: &str = "3any";

impl Attempt<'_> {
    /// `own` is the provider's object, and `merged` that with what it reaches in the layers.
    pub(super) fn may_show_a_types_number(
        &self,
        stage: &mut Stage<'_>,
        own: &[u8],
        merged: Option<&Object>,
    ) -> Fallible<bool> {
        let ProviderBuild { services, plan, .. } = *self.build;
        let chain = &self.environment.chain;
        let below = chain.summaries(services.symbols)?;
        // The toolchain's headers leave all the numbering to the provider.
        let is_reordered = below.has_users_code() || self.environment.priming.layer().is_some();
        if !is_reordered || !Guard::NumberedTypes.is_on() {
            return Ok(false);
        }
        let numbered = match merged {
            Some(object) => numbered_among(object.symbol_names()),
            None => numbered_among(String::from_utf8_lossy(own).split('\0')),
        };
        let any_has = |part: &str| numbered.iter().any(|symbol| symbol.contains(part));
        if !any_has(TYPE_NAME) {
            return Ok(false);
        }
        if any_has(ANY) || below.reads_type_names() {
            return Ok(true);
        }
        Ok(above::summary(services, plan, chain, stage, &self.text_above())?.reads_type_names())
    }
}

fn numbered_among<'a>(symbols: impl Iterator<Item = &'a str>) -> Vec<String> {
    symbols.filter(|symbol| symbol.contains(UNNAMED_TYPE)).map(str::to_owned).collect()
}
