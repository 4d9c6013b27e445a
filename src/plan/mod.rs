//! Step 2: decides what is built, and in which way.
//!
//! Everything here is data, or a pure rule from evidence to a decision. [`Plan`] is what can be
//! decided before anything is built. The rules in the submodules judge what `prepare` then finds.
//! Nothing here reads a file, starts a process or looks in the cache.

pub mod checkout;
pub mod declarations;
pub mod errors;
mod fallback;
mod keys;
pub mod layer;
pub mod layout;
pub mod lessons;
mod outline;
pub mod priming;
pub mod retreat;
pub mod sharing;
mod start_up;
pub mod survey;
pub mod unseen;
pub mod vocabulary;

use std::sync::Arc;

pub use self::fallback::*;
pub use self::keys::Scope;
use crate::platform::{Abilities, Ability};
use crate::resolve::{Backend, Description, Provider, Target};
use crate::tools::{Lifetime, Toolchain};
use crate::util::guard::Guard;
use crate::util::text::Source;
use crate::wire::RequestedFact;

pub struct Plan {
    /// The context that facts are about.
    pub target: ContextPlan,
    /// Whether that context is built at once, rather than when a provider first asks about it.
    pub builds_target: bool,
    pub facts: Vec<RequestedFact>,
    pub code: CodePlan,
    pub provider: Option<Arc<Provider>>,
}

/// For which machine the support libraries and the provider are built.
pub enum CodePlan {
    /// The target is foreign, and only its headers and facts are wanted.
    Nothing,
    /// The target is foreign, and the request would run a provider on it.
    Refused,
    ForTarget,
    ForHost(ContextPlan),
}

#[derive(Clone)]
pub struct ContextPlan {
    pub target: Arc<Target>,
    /// The hash of the `PrecompiledContextKey`.
    pub key_id: String,
    pub way: Way,
    pub patience: Patience,
}

/// Which of the missing investments in a context a request waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Patience {
    /// It takes what is ready, and the evaluator builds the rest afterwards.
    Nothing,
    /// The layers, and the priming that the user wrote.
    Layers,
    /// Those, and the priming that is shipped or learned.
    Everything,
}

/// How a context's headers reach a provider, and what the provider becomes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Way {
    /// As a chain of modules, whose compiled code is shared unless there is a cause.
    Modules {
        unshared: Option<CodeCause>,
    },
    Text(TextCause),
    /// As text, into a program of its own.
    Executable(ExecutableCause),
}

impl Plan {
    pub fn new(
        description: &Description,
        target: Arc<Target>,
        host: Option<Arc<Target>>,
        abilities: &Abilities,
        patience: Patience,
    ) -> Self {
        let is_foreign = target.toolchain().is_foreign();
        let has_provider = description.provider.is_some();
        let code = match host {
            Some(host) => CodePlan::ForHost(ContextPlan::new(host, abilities, patience)),
            None if !is_foreign => CodePlan::ForTarget,
            None if has_provider => CodePlan::Refused,
            None => CodePlan::Nothing,
        };
        Self {
            target: ContextPlan::new(target, abilities, patience),
            builds_target: !is_foreign || !has_provider || !description.facts.is_empty(),
            facts: description.facts.clone(),
            code,
            provider: description.provider.clone(),
        }
    }
}

impl Patience {
    pub fn of(description: &Description, lifetime: Lifetime) -> Self {
        let only_prepares = description.provider.is_none() && description.facts.is_empty();
        if only_prepares || !description.context.is_adaptive {
            Self::Everything
        } else if lifetime == Lifetime::Session {
            Self::Nothing
        } else {
            Self::Layers
        }
    }
}

impl ContextPlan {
    fn new(target: Arc<Target>, abilities: &Abilities, patience: Patience) -> Self {
        let context = &target.context;
        let mut way = way(context.backend, target.toolchain(), abilities);
        let asks = |source: &Source| unseen::asks_about_modules(&source.text);
        if matches!(way, Way::Modules { .. }) && context.prelude.iter().any(asks) {
            way = Way::Text(TextCause::AsksAboutModules);
        }
        Self { key_id: keys::context_key(&target).id(), target, way, patience }
    }

    pub fn is_adaptive(&self) -> bool {
        self.target.context.is_adaptive
    }

    /// Whether the context is an entry of the cache at all.
    pub fn is_cached(&self) -> bool {
        !matches!(self.way, Way::Executable(_) | Way::Text(TextCause::Requested))
    }

    pub fn shares_code(&self) -> bool {
        self.way == Way::Modules { unshared: None }
    }
}

fn way(backend: Backend, toolchain: &Toolchain, abilities: &Abilities) -> Way {
    if backend == Backend::Plain {
        Way::Executable(ExecutableCause::Requested)
    } else if !toolchain.is_foreign() && toolchain.has_option(|it| it == "-no-integrated-as") {
        Way::Executable(ExecutableCause::OwnAssembler)
    } else if let Some(cause) = text_cause(backend, toolchain) {
        Way::Text(cause)
    } else {
        Way::Modules { unshared: unshared_cause(toolchain, abilities) }
    }
}

fn text_cause(backend: Backend, toolchain: &Toolchain) -> Option<TextCause> {
    if backend == Backend::Textual {
        Some(TextCause::Requested)
    } else if toolchain.is_newer_than_known() {
        Some(TextCause::UnknownClang)
    } else if toolchain.has_option(|option| option == "-include" || option == "-imacros") {
        Some(TextCause::ForcedInclude)
    } else if toolchain.has_option(unseen::asks_about_modules) {
        Some(TextCause::AsksAboutModules)
    } else {
        None
    }
}

fn unshared_cause(toolchain: &Toolchain, abilities: &Abilities) -> Option<CodeCause> {
    let Some(linker) = &toolchain.linker else { return Some(CodeCause::NotNeeded) };
    if !abilities.has(Ability::SharedCode) {
        Some(CodeCause::PlatformLacks)
    } else if linker.uses_libcxx {
        Some(CodeCause::Libcxx)
    } else if toolchain.has_option(|option| option.starts_with("-fvisibility")) {
        Some(CodeCause::Visibility)
    } else if toolchain.optimizes() {
        Some(CodeCause::Optimizes)
    } else {
        let option = Guard::LinkerOptions.heed(linker.unknown_option())?;
        Some(CodeCause::LinkerOption { option: option.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::text::words;

    fn toolchain(options: &[&str]) -> Toolchain {
        let linker = Some(Default::default());
        Toolchain { compiler: words(options), linker, ..Toolchain::default() }
    }

    fn way_with(backend: Backend, options: &[&str], without: &str) -> Way {
        way(backend, &toolchain(options), &Abilities::without(without).unwrap())
    }

    #[test]
    fn the_fastest_way_is_the_default() {
        assert_eq!(way_with(Backend::Modules, &["-O0"], ""), Way::Modules { unshared: None });
    }

    #[test]
    fn an_option_costs_only_what_it_must() {
        let unshared = |cause| Way::Modules { unshared: Some(cause) };
        let given = |option| way_with(Backend::Modules, &[option], "");
        assert_eq!(given("-O2"), unshared(CodeCause::Optimizes));
        assert_eq!(given("-fvisibility=hidden"), unshared(CodeCause::Visibility));
        assert_eq!(given("-imacros"), Way::Text(TextCause::ForcedInclude));
    }

    #[test]
    fn a_missing_ability_has_a_way_around_it() {
        let without = |ability| way_with(Backend::Modules, &[], ability);
        assert_eq!(
            without("shared-code"),
            Way::Modules { unshared: Some(CodeCause::PlatformLacks) }
        );
        assert_eq!(without("watch,residents,loader,sandbox"), Way::Modules { unshared: None });
    }

    #[test]
    fn a_backend_that_was_asked_for_is_the_cause() {
        assert_eq!(way_with(Backend::Textual, &["-imacros"], ""), Way::Text(TextCause::Requested));
        let plain = Way::Executable(ExecutableCause::Requested);
        assert_eq!(way_with(Backend::Plain, &[], "loader"), plain);
    }
}
