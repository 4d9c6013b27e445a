//! `cosmo-eval compile-commands`: tells an editor how the package's C++ is compiled.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Exit, require_package, ui, write_file};
use crate::clang::words;
use crate::config::read_text;
use crate::engine::Session;
use crate::job::Job;
use crate::resolve::{self, SupportKind};
use crate::wire::{Code, Fallible};
use crate::{CancelToken, Evaluator, shipped, support, toolchain};

pub fn run(evaluator: &Evaluator, as_json: bool) -> Fallible<Exit> {
    let path = write(evaluator)?;
    ui::line(if as_json { json!({"path": path}).to_string() } else { path.display().to_string() });
    Ok(Exit::Success)
}

/// Keeps what other tools wrote in the file about other sources.
pub fn write(evaluator: &Evaluator) -> Fallible<PathBuf> {
    let package = require_package(evaluator)?;
    // The cache's copy of the headers can be evicted, so the editor gets one of its own.
    let own = package.root.join(".cosmo-eval");
    for (name, text) in shipped::FILES.iter().filter(|(name, _)| name.starts_with(shipped::INCLUDE))
    {
        write_file(&own.join(name), text)?;
    }
    let cancel = CancelToken::new();
    let job = Job::new(&cancel);
    let session = Session::new(&evaluator.engine, &job);
    let mut entries: Vec<Value> = Vec::new();
    for request in evaluator.warming_requests(&[])? {
        let resolve::Work { context, provider, .. } =
            resolve::resolve(&request, None, &package, &package.root)?;
        let clang = toolchain::find_clang(&context, &evaluator.engine.environment)
            .unwrap_or_else(|_| "clang++".to_owned());
        let mut base =
            words(&[&clang, "-idirafter", &own.join(shipped::INCLUDE).to_string_lossy()]);
        base.extend_from_slice(&context.options);
        base.extend(
            support::packages(&session, &context)?
                .iter()
                .flat_map(|it| it.value.compile_options.clone()),
        );
        let standard = vec![format!("-std={}", context.standard)];
        let headers = context
            .headers
            .iter()
            .flat_map(|it| words(&["-include", &it.as_str()[1..it.as_str().len() - 1]]));
        let in_context = [standard.clone(), headers.collect()].concat();

        let sources = provider
            .iter()
            .map(|it| &it.source)
            .chain(&context.primes)
            .map(|it| (it.name.clone(), in_context.clone()));
        let support = context.support.iter().flat_map(|support| match &support.kind {
            SupportKind::Sources(sources) => &sources[..],
            _ => &[],
        });
        let flags = |path: &PathBuf| {
            if support::is_c(path) { words(&["-x", "c"]) } else { standard.clone() }
        };
        for (file, flags) in
            sources.chain(support.map(|path| (path.display().to_string(), flags(path))))
        {
            if entries.iter().all(|entry| entry["file"] != file) {
                let arguments = [&base[..], &flags, &words(&["-c", &file])].concat();
                entries
                    .push(json!({"directory": package.root, "file": file, "arguments": arguments}));
            }
        }
    }
    let path = package.root.join("compile_commands.json");
    if path.exists() {
        let others = read_text(&path).and_then(|text| {
            serde_json::from_str::<Vec<Value>>(&text)
                .map_err(|it| format!("{}: {it}", path.display()))
        });
        let mut others = others.map_err(|why| {
            Code::InvalidConfig.error(why).hint("delete the file, and run this again")
        })?;
        others.retain(|other| entries.iter().all(|entry| entry["file"] != other["file"]));
        entries.append(&mut others);
    }
    write_file(&path, &format!("{:#}\n", Value::Array(entries)))?;
    Ok(path)
}
