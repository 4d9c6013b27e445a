//! Decides whether a one-shot command waits for layers.
//!
//! A command ends with its answer, so it cannot build behind. Layers pay only if the same headers are
//! compiled again. So the first provider goes without them, and the next compile waits for them.

use serde::{Deserialize, Serialize};

use crate::plan::ContextPlan;
use crate::resolve::{Header, Provider};
use crate::store::{Bucket, Cache, Key};
use crate::util::text::digest;

/// What commands have compiled with a list of headers.
#[derive(Default, Serialize, Deserialize)]
enum Compiles {
    #[default]
    None,
    /// With a digest of the provider, which is stored and so needs no layer when it runs again.
    One(String),
    Several,
}

/// A command that does not wait.
pub struct FirstCommand {
    key: Key,
    provider: String,
}

impl FirstCommand {
    /// `None` if commands have compiled anything else with these headers.
    pub fn of(cache: &Cache<'_>, plan: &ContextPlan, provider: &Provider) -> Option<Self> {
        let key =
            Key::new(Bucket::History, "").with("commands in the context", &plan.key_id).with_each(
                "leading include",
                provider.leading_headers().iter().map(Header::ingredient),
            );
        let provider = digest([provider.name(), &provider.source.text]);
        let is_first = match cache.recall(&key).unwrap_or_default() {
            Compiles::None => true,
            Compiles::One(compiled) => compiled == provider,
            Compiles::Several => false,
        };
        is_first.then_some(Self { key, provider })
    }

    pub fn note_compile(self, cache: &Cache<'_>) {
        cache.revise(&self.key, |compiles| {
            *compiles = match compiles {
                Compiles::None => Compiles::One(self.provider),
                Compiles::One(_) | Compiles::Several => Compiles::Several,
            }
        });
    }
}
