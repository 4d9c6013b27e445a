//! Whether a project's include folders would change a layer that was built without them.

use std::path::{Path, PathBuf};

use crate::plan::ContextPlan;
use crate::plan::layer::Layer;
use crate::platform::{Observation, Seen};
use crate::resolve::Header;
use crate::store::{Bucket, Key, Lease, Stage, Unstorable};
use crate::tools::Services;
use crate::wire::Fallible;

/// Whether a run is plainly the project's, so that no shared layer is worth trying.
pub fn is_projects(services: Services<'_>, plan: &ContextPlan, run: &[Header]) -> bool {
    let is_in =
        |header: &Header, folder: &Path| services.job.overlays.is_file(&folder.join(header.name()));
    run.iter().any(|header| {
        header.prelude_text().is_some()
            || header.name().starts_with('/')
            || plan.target.toolchain().project_folders().any(|folder| is_in(header, folder))
    })
}

/// Whether one of the folders has anything that the layer's build would have looked for there.
pub fn exist(
    services: Services<'_>,
    plan: &ContextPlan,
    layer: &Lease<Layer>,
    name: &str,
) -> Fallible<bool> {
    let folders = Vec::from_iter(plan.target.toolchain().project_folders());
    if folders.is_empty() {
        return Ok(false);
    }
    let key = Key::new(Bucket::Contexts, format!("the search for {name}"))
        .with("layer", &layer.identity)
        .with("search", layer.state().inputs.search_digest())
        .with_each("include folder", folders.iter().map(|folder| folder.display()));
    let search = |stage: &mut Stage<'_>| {
        let names = Vec::from_iter(layer.state().inputs.searched().map(Path::to_owned));
        Ok(folders.iter().any(|folder| has_any(stage, folder, &names)))
    };
    Ok(services.cache.get(&key, search)?.value)
}

fn has_any(stage: &mut Stage<'_>, folder: &Path, names: &[PathBuf]) -> bool {
    let itself = Observation::now(folder);
    // A file is a header map, which can lead anywhere.
    let is_map = !matches!(itself.seen, Seen::Folder | Seen::Missing);
    let mut looks = vec![itself];
    looks.extend(names.iter().map(|name| Observation::now(&folder.join(name))));
    let is_on_disk = is_map || looks[1..].iter().any(|look| look.seen != Seen::Missing);
    let is_unsaved =
        looks[1..].iter().any(|look| !stage.overlays().creating(&look.path).is_empty());
    if is_unsaved {
        stage.mark_uncacheable(Unstorable::Varies);
    }
    stage.observe(&looks, &|_| false);
    is_on_disk || is_unsaved
}
