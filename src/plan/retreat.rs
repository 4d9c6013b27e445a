//! Which slower way a provider tries after a faster one has failed.
//!
//! Only the last way, with every header as text, may fail for good. So an error is always plain
//! Clang's own.

use super::PrimingCause;
use super::sharing::Conflict;
use crate::util::lex;

pub enum Setback {
    /// It did not compile or link, perhaps only because of modules or priming.
    Rejected,
    Conflict(Conflict),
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
    ToText,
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
        Setback::Rejected => Retreat::ToText,
    }
}

/// Whether a provider's text may open an unnamed namespace.
pub fn may_open_unnamed_namespace(source: &str) -> bool {
    let tokens: Vec<_> = lex::tokens(source).map(|token| token.text).collect();
    let hides_one = |token: &&str| {
        token.starts_with('#') && (token.contains("include") || token.contains("namespace"))
    };
    tokens.iter().any(hides_one) || tokens.windows(2).any(|two| two == ["namespace", "{"])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Clash;

    #[test]
    fn priming_goes_before_modules_do() {
        let rejected = |was_primed| after(Setback::Rejected, &Tried { modules: 2, was_primed });
        assert_eq!(rejected(true), Retreat::WithoutPriming(PrimingCause::ProviderRejected));
        assert_eq!(rejected(false), Retreat::ToText);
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
