//! `COSMO_EVAL_TRACE`: writes an evaluator's spans to one file, in Chrome's trace format.

use std::fmt::Debug;
use std::path::Path;

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing::{Dispatch, Metadata};
use tracing_chrome::{ChromeLayerBuilder, EventOrSpan, FlushGuard};
use tracing_subscriber::Registry;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::wire::{Code, Fallible};

pub const VARIABLE: &str = "COSMO_EVAL_TRACE";

/// It leaves the host's own subscriber alone, but for the time of a call.
pub struct Trace(Option<(Dispatch, Mutex<FlushGuard>)>);

/// A span's field `name`, which the timeline shows.
struct Title(String);

struct KeepTitles;

impl Trace {
    pub fn open(folder: Option<&Path>) -> Fallible<Self> {
        let Some(folder) = folder else { return Ok(Self(None)) };
        let create = || {
            std::fs::create_dir_all(folder)?;
            let start = format!("cosmo-eval-{}-", std::process::id());
            let file =
                tempfile::Builder::new().prefix(&start).suffix(".json").tempfile_in(folder)?;
            std::io::Result::Ok(file.keep()?.0)
        };
        let file = create().map_err(|error| {
            Code::InvalidConfig
                .error(format!("{VARIABLE}: cannot write in {}: {error}", folder.display()))
        })?;
        let builder = ChromeLayerBuilder::new().writer(file).include_args(true);
        let (chrome, guard) = builder.include_locations(false).name_fn(Box::new(title)).build();
        let is_ours = |it: &Metadata<'_>| it.is_span() && it.target().starts_with("cosmo_eval");
        let layers = KeepTitles.and_then(chrome).with_filter(filter_fn(is_ours));
        Ok(Self(Some((Dispatch::new(Registry::default().with(layers)), Mutex::new(guard)))))
    }

    pub fn around<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some((dispatch, file)) = &self.0 else { return work() };
        let outcome = tracing::dispatcher::with_default(dispatch, work);
        // A host may end without closing its evaluator. Viewers take a list that is not closed.
        file.lock().flush();
        outcome
    }
}

impl Layer<Registry> for KeepTitles {
    fn on_new_span(&self, fields: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        let Some(span) = context.span(id) else { return };
        fields.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "name" {
                span.extensions_mut()
                    .insert(Title(format!("{value:?}").trim_matches('"').to_owned()));
            }
        });
    }
}

fn title(traced: &EventOrSpan<'_, '_, Registry>) -> String {
    let EventOrSpan::Span(span) = traced else { return String::new() };
    match span.extensions().get::<Title>() {
        Some(Title(title)) if span.name() == "phase" => title.clone(),
        Some(Title(title)) => format!("{} {title}", span.name()),
        None => span.name().to_owned(),
    }
}
