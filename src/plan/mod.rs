//! Step 2: decides what is built, and in which way.
//!
//! Everything here is data, or a pure rule from evidence to a decision. [`Plan`] is what can be
//! decided before anything is built. The rules in the submodules judge what `prepare` then finds.
//! Nothing here reads a file, starts a process or looks in the cache.

pub mod boundary;
pub mod errors;
mod fallback;
pub mod friends;
mod keys;
pub mod layer;
pub mod layout;
pub mod lessons;
pub mod priming;
pub mod raw_scan;
pub mod scan;
mod scopes;
pub mod strategy;

use std::sync::Arc;

pub use self::fallback::*;
pub use self::keys::Scope;
use self::strategy::{Process, Strategy};
use crate::platform::Capabilities;
use crate::resolve::{Backend, Description, Provider, Target};
use crate::tools::Lifetime;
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
    pub strategy: Strategy,
    pub wait: Wait,
}

/// Which of a context's missing layers a request waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    /// It takes what is ready, and leaves the rest to the background or to a later command.
    Nothing,
    /// The layers, and the priming that the user wrote.
    Layers,
    /// Those, and the priming that is shipped or learned.
    Everything,
}

impl Plan {
    pub fn new(
        description: &Description,
        target: Arc<Target>,
        host: Option<Arc<Target>>,
        capabilities: &Capabilities,
        wait: Wait,
    ) -> Self {
        let is_foreign = target.toolchain().is_foreign();
        let has_provider = description.provider.is_some();
        let code = match host {
            Some(host) => CodePlan::ForHost(ContextPlan::new(host, capabilities, wait)),
            None if !is_foreign => CodePlan::ForTarget,
            None if has_provider => CodePlan::Refused,
            None => CodePlan::Nothing,
        };
        Self {
            target: ContextPlan::new(target, capabilities, wait),
            builds_target: !is_foreign || !has_provider || !description.facts.is_empty(),
            facts: description.facts.clone(),
            code,
            provider: description.provider.clone(),
        }
    }

    pub fn stop_waiting(&mut self) {
        self.target.wait = Wait::Nothing;
        if let CodePlan::ForHost(host) = &mut self.code {
            host.wait = Wait::Nothing;
        }
    }
}

impl Wait {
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
    fn new(target: Arc<Target>, capabilities: &Capabilities, wait: Wait) -> Self {
        let context = &target.context;
        let strategy =
            strategy::choose(context.backend, &context.prelude, target.toolchain(), capabilities);
        Self { key_id: keys::context_key(&target).id(), target, strategy, wait }
    }

    pub fn is_adaptive(&self) -> bool {
        self.target.context.is_adaptive
    }

    /// Whether the context is an entry of the cache at all.
    pub fn is_cached(&self) -> bool {
        self.strategy.process != Process::Plain && self.target.context.backend != Backend::Textual
    }
}
