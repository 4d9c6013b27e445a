//! Divides headers into layers, as each stored layer says: it stands, splits, or joins the one below.

use std::ops::Range;
use std::sync::Arc;

use super::chain::{Chain, Link};
use super::shadows;
use crate::plan::layer::{self as rules, Layer, Sharing};
use crate::plan::strategy::Headers;
use crate::plan::{Cause, ContextPlan, Fallback, Lost, Scope, layout};
use crate::resolve::Header;
use crate::store::{Key, Lease};
use crate::tools::Services;
use crate::wire::Fallible;

/// A layer that a chain needs next.
pub struct LayerRequest<'a> {
    pub key: Key,
    pub below: &'a Chain,
    pub headers: &'a [Header],
    pub scope: Scope,
    pub sharing: Sharing,
    /// Whether the headers must be one module, and so are never split.
    pub is_joined: bool,
}

/// Gives the layer, or `None` if it is missing and the request goes on without it.
type Obtain<'a> = &'a dyn Fn(&LayerRequest<'_>) -> Fallible<Option<Lease<Layer>>>;

/// Positions among the chain's headers.
#[derive(Clone)]
struct Run {
    headers: Range<usize>,
    is_joined: bool,
}

impl Chain {
    /// The chain with more headers, which are layers as far as they can be.
    pub fn extended(
        mut self,
        services: Services<'_>,
        plan: &ContextPlan,
        headers: &[Header],
        obtain: Obtain<'_>,
    ) -> Fallible<Self> {
        // The next run is last.
        let mut pending = runs_from(self.headers.len(), layout::runs(headers, plan.is_adaptive()));
        self.headers.extend_from_slice(headers);
        if plan.strategy.headers < Headers::SystemModules {
            return Ok(self);
        }
        while self.ending.is_none()
            && let Some(run) = pending.pop()
        {
            let Range { start, end } = run.headers;
            let Some((entry, scope)) = self.next_layer(services, plan, &run, obtain)? else {
                match layout::earlier_runs(&self.headers[start..end]).filter(|_| !run.is_joined) {
                    Some(parts) => pending.extend(runs_from(start, parts)),
                    None => self.end_at(start, Cause::NotReady),
                }
                continue;
            };
            match &entry.value {
                Layer::Refused(cause) | Layer::Unprimed(cause, _) => {
                    self.end_at(start, cause.clone())
                }
                _ if !entry.is_stored() => self.end_at(start, Cause::NotStored),
                Layer::Split(at, cause) => {
                    let (lower, upper) = self.headers[start..end].split_at(*at);
                    pending.extend(runs_from(start, [lower, upper]));
                    self.splits.push((upper[0].clone(), *cause));
                }
                Layer::Joined(cause) => {
                    self.joins.push((self.headers[start].clone(), cause.clone()));
                    while self.links.pop().is_some_and(|link| link.entry.value.module().is_none()) {
                    }
                    pending.push(Run { headers: self.layered()..end, is_joined: true });
                }
                Layer::Module(_) | Layer::Empty => {
                    self.links.push(Link { entry: Arc::new(entry), end, scope })
                }
            }
        }
        Ok(self)
    }

    fn end_at(&mut self, header: usize, cause: Cause) {
        if rules::concerns_all_headers(&cause) {
            self.links.clear();
            self.ending = Some(Fallback::new(Lost::Modules, cause));
        } else {
            self.ending = Some(Fallback::at(&self.headers[header], Lost::Modules, cause));
        }
    }

    /// The layer that serves every package, unless the project's folders have a part in it.
    fn next_layer(
        &self,
        services: Services<'_>,
        plan: &ContextPlan,
        run: &Run,
        obtain: Obtain<'_>,
    ) -> Fallible<Option<(Lease<Layer>, Scope)>> {
        let headers = &self.headers[run.headers.clone()];
        if self.scope() == Scope::Shared && !shadows::is_projects(services, plan, headers) {
            let Some(layer) = obtain(&self.request(plan, Scope::Shared, run))? else {
                return Ok(None);
            };
            if !shadows::exist(services, plan, &layer, &layer_name(headers))? {
                return Ok(Some((layer, Scope::Shared)));
            }
        }
        Ok(obtain(&self.request(plan, Scope::Own, run))?.map(|layer| (layer, Scope::Own)))
    }

    fn request(&self, plan: &ContextPlan, scope: Scope, run: &Run) -> LayerRequest<'_> {
        let headers = &self.headers[run.headers.clone()];
        let sharing = match (plan.strategy.shares_code, plan.is_adaptive()) {
            (false, _) => Sharing::DeclarationsOnly,
            (true, true) => Sharing::WhereItPays,
            (true, false) => Sharing::WithCode,
        };
        let subject = layer_name(headers);
        let logical_name = format!(
            "{subject} at {}, code: {}, joined: {}",
            run.headers.start,
            sharing.name(),
            run.is_joined
        );
        let key = self
            .layer_key(plan, scope, subject)
            .with_each("header", headers.iter().map(Header::ingredient))
            .with("compiled code", sharing.name())
            .with("joined", run.is_joined)
            .with_logical_name(plan.logical_name(logical_name))
            .uploadable();
        LayerRequest { key, below: self, headers, scope, sharing, is_joined: run.is_joined }
    }
}

/// The positions of runs that follow each other from `start` on, the last one first.
fn runs_from<'a>(mut start: usize, runs: impl IntoIterator<Item = &'a [Header]>) -> Vec<Run> {
    let mut positions = Vec::new();
    for run in runs {
        positions.insert(0, Run { headers: start..start + run.len(), is_joined: false });
        start += run.len();
    }
    positions
}

/// What people call the layer of a run.
pub fn layer_name(run: &[Header]) -> String {
    match run {
        [first, .., last] => format!("the layer of {} headers from {first} to {last}", run.len()),
        _ => format!("the layer {}", run[0]),
    }
}
