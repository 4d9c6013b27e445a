//! Which slower way a provider tries after a faster one has failed.
//!
//! Only the last way, with every header as text, may fail for good. So an error is always plain
//! Clang's own.

use super::layer::UnnamedNamespaces;
use super::outline::Outline;
use super::sharing::Conflict;
use super::{PrimingCause, TextCause};
use crate::util::guard::Guard;
use crate::util::lex::{self, Kind};

pub enum Setback {
    /// It did not compile or link, perhaps only because of modules or priming.
    Rejected,
    Conflict(Conflict),
    /// It built, but only text gives it the right meaning.
    NeedsText(TextCause),
}

/// What the failed attempt was compiled against.
pub struct Tried {
    /// The layers of headers. Any priming is the layer after them.
    pub modules: usize,
    pub was_primed: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Retreat {
    WithoutPriming(PrimingCause),
    /// This layer, and those above it, are built again without code.
    WithoutCode(Conflict),
    ToText(TextCause),
}

pub fn after(setback: Setback, tried: &Tried) -> Retreat {
    match setback {
        Setback::Conflict(conflict) if conflict.layer < tried.modules => {
            Retreat::WithoutCode(conflict)
        }
        Setback::Conflict(Conflict { clash, .. }) => {
            Retreat::WithoutPriming(PrimingCause::Conflict(clash))
        }
        Setback::Rejected if tried.was_primed => {
            Retreat::WithoutPriming(PrimingCause::ProviderRejected)
        }
        Setback::Rejected => Retreat::ToText(TextCause::ProviderRejected),
        Setback::NeedsText(cause) => Retreat::ToText(cause),
    }
}

/// Whether preprocessed text opens an unnamed namespace that a module has too.
pub fn reopens_unnamed_namespace(preprocessed: &str, in_modules: &UnnamedNamespaces) -> bool {
    let mut outline = Outline::default();
    for token in lex::tokens(preprocessed).filter(|token| token.kind != Kind::Directive) {
        let holder = outline.unnamed_namespace_at(token.text);
        if holder.is_some_and(|holder| in_modules.contains_key(&holder)) {
            return Guard::UnnamedNamespaces.is_on();
        }
        outline.step(token.text);
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Clash;

    #[test]
    fn priming_goes_before_modules_do() {
        let rejected = |was_primed| after(Setback::Rejected, &Tried { modules: 2, was_primed });
        assert_eq!(rejected(true), Retreat::WithoutPriming(PrimingCause::ProviderRejected));
        assert_eq!(rejected(false), Retreat::ToText(TextCause::ProviderRejected));
    }

    #[test]
    fn a_conflict_costs_only_its_own_layer_and_those_above() {
        let clash = || Clash::OwnCopy { symbol: None };
        let conflict = |layer| Conflict { layer, clash: clash() };
        let tried = Tried { modules: 2, was_primed: true };
        assert_eq!(
            after(Setback::Conflict(conflict(1)), &tried),
            Retreat::WithoutCode(conflict(1))
        );
        let unprimed = Retreat::WithoutPriming(PrimingCause::Conflict(clash()));
        assert_eq!(after(Setback::Conflict(conflict(2)), &tried), unprimed);
    }
}
