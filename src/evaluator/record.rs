//! `COSMO_EVAL_RECORD`: saves each request as a file that `cosmo-eval eval` replays from any folder.

use std::io::{self, Write};
use std::path::Path;

use crate::resolve::graph::Home;
use crate::util::text::digest;
use crate::wire::{Code, CosmoEvalRequest, Fallible};

pub const VARIABLE: &str = "COSMO_EVAL_RECORD";

/// The file is named by its content, so a request that is repeated is saved once.
pub fn save(folder: &Path, request: &CosmoEvalRequest, home: &Home) -> Fallible<()> {
    let shown = |path: &Path| path.to_string_lossy().into_owned();
    let request = CosmoEvalRequest {
        working_directory: Some(shown(&home.directory)),
        config_path: home.config.as_deref().map(shown),
        ..request.clone()
    };
    write(folder, &request).or_else(|error| {
        Code::InvalidConfig
            .fail(format!("{VARIABLE}: cannot write in {}: {error}", folder.display()))
    })
}

fn write(folder: &Path, request: &CosmoEvalRequest) -> io::Result<()> {
    let text = serde_json::to_vec(request)?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&text)?;
    file.persist(folder.join(digest([&text]) + ".json"))?;
    Ok(())
}
