//! The only code that builds a layer: of headers, or of priming.
//!
//! A request that does not wait takes the layers that are stored, and the background comes here for
//! the rest. Each build runs tools, and hands what it found to a rule in `plan`.

mod build;
mod headers;
pub mod lessons;
pub mod priming;

use self::build::LayerBuild;
pub use self::priming::Priming;
use crate::layers::{Chain, LayerRequest, includes};
use crate::plan::layer::Layer;
use crate::plan::{Cause, ContextPlan, Wait};
use crate::resolve::Header;
use crate::store::{Lease, RebuildCause, Stage};
use crate::tools::Services;
use crate::wire::Fallible;

/// The chain with more headers. Missing layers are built now if the plan waits for them.
pub fn extend(
    services: Services<'_>,
    plan: &ContextPlan,
    chain: Chain,
    headers: &[Header],
) -> Fallible<Chain> {
    chain.extended(services, plan, headers, &|request| obtain(services, plan, request))
}

fn obtain(
    services: Services<'_>,
    plan: &ContextPlan,
    request: &LayerRequest<'_>,
) -> Fallible<Option<Lease<Layer>>> {
    let still_holds = |layer: &Layer| match layer {
        Layer::Refused(Cause::Unsaved(path)) if services.job.overlays.get(path).is_none() => {
            Err(RebuildCause::changed(path.clone()))
        }
        _ => Ok(()),
    };
    if plan.wait == Wait::Nothing {
        return services.cache.find_or_defer(&request.key, &still_holds);
    }
    let build = |stage: &mut Stage<'_>| {
        let text = includes(request.headers);
        LayerBuild::new(services, plan, request.below, request.scope, stage, &text)
            .of_headers(request)
    };
    services.cache.get_where(&request.key, &still_holds, build).map(Some)
}
