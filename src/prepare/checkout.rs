//! Lets a layer that was built in one checkout of a package serve another. `plan::checkout` has the rules.

use std::path::PathBuf;

use serde_json::json;

use crate::plan::ContextPlan;
use crate::platform::Port;
use crate::resolve::Header;
use crate::store::{Bucket, Held, Key};
use crate::tools::Services;
use crate::wire::Fallible;

/// What shows an importer the real files behind a module's stand-in names.
pub struct RootMapping(Held<()>);

/// The description that `-ivfsoverlay` takes.
const MAPPING: &str = "checkout.yaml";

impl RootMapping {
    pub fn get(services: Services<'_>, plan: &ContextPlan) -> Fallible<Self> {
        let root = plan.target.context.root.to_string_lossy();
        let key = Key::new(Bucket::Headers, "the package's place").with("root", &root);
        let entry = services.cache.get_own(&key, |stage| {
            let name = Port::Checkout.path();
            let roots =
                json!([{"type": "directory-remap", "name": name, "external-contents": root}]);
            let text = format!(r#"{{"version": 0, "use-external-names": true, "roots": {roots}}}"#);
            stage.write(MAPPING, text).map(drop)
        });
        entry.map(Self)
    }

    pub fn options(&self) -> [String; 2] {
        ["-ivfsoverlay".to_owned(), self.0.path(MAPPING)]
    }
}

/// Whether a run is worth trying as a layer for every checkout.
pub fn may_serve_others(plan: &ContextPlan, run: &[Header]) -> bool {
    plan.target.has_loader
        && plan.target.toolchain().can_hide(&plan.target.context.root)
        && run.iter().all(|header| header.prelude_text().is_none())
}

/// A header as a build that hides the root spells it.
pub fn hidden(plan: &ContextPlan, header: &Header) -> Header {
    header.rebased(&plan.target.context.root, &PathBuf::from(Port::Checkout.path()))
}
