//! `cosmo-eval compile-commands`: tells an editor how the package's C++ is compiled.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::arguments::Output;
use super::{Exit, require_package, ui, write_file};
use crate::job::Job;
use crate::resolve::support::SupportKind;
use crate::resolve::{self, Context, Description, packages};
use crate::store::{Cache, Purpose};
use crate::tools::{Language, shipped};
use crate::util::text::{read_text, words};
use crate::wire::{Code, Fallible};
use crate::{CancelToken, Evaluator};

pub fn run(evaluator: &Evaluator, output: Output) -> Fallible<Exit> {
    let path = write(evaluator)?;
    ui::line(if output.json {
        json!({"path": path}).to_string()
    } else {
        path.display().to_string()
    });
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
    let mut entries: Vec<Value> = Vec::new();
    let packages = evaluator.packages(&Default::default())?;
    for request in evaluator.warming_requests(&[])? {
        let description =
            resolve::describe(&request, &packages, &package.root, &Default::default())?;
        let base = base_command(evaluator, &description.context, &own.join(shipped::INCLUDE))?;
        for (file, flags) in files(&description) {
            if entries.iter().all(|entry| entry["file"] != file) {
                let arguments = [&base[..], &flags, &words(&["-c", &file])].concat();
                entries
                    .push(json!({"directory": package.root, "file": file, "arguments": arguments}));
            }
        }
    }
    let path = package.root.join("compile_commands.json");
    let mut others = existing_entries(&path)?;
    others.retain(|other| entries.iter().all(|entry| entry["file"] != other["file"]));
    entries.append(&mut others);
    write_file(&path, &format!("{:#}\n", Value::Array(entries)))?;
    Ok(path)
}

/// What the command of each of a context's files starts with.
fn base_command(evaluator: &Evaluator, context: &Context, include: &Path) -> Fallible<Vec<String>> {
    let cancel = CancelToken::new();
    let job = Job::new(&cancel);
    let cache = Cache::new(evaluator.store(), &job, Purpose::Build);
    let services = evaluator.tools().services(&job, &cache);
    let clang = context.clang.find(services.environment).unwrap_or_else(|_| "clang++".to_owned());
    let mut command = words(&[&clang, "-idirafter", &include.to_string_lossy()]);
    command.extend_from_slice(&context.options);
    for package in packages::ask_all(services, context)? {
        command.extend_from_slice(&package.value.compile_options);
    }
    Ok(command)
}

/// Each file, and the flags that are its own.
fn files(Description { context, provider, .. }: &Description) -> Vec<(String, Vec<String>)> {
    let standard = vec![format!("-std={}", context.standard)];
    let mut in_context = standard.clone();
    for header in &context.headers {
        in_context.extend(words(&["-include", header.name()]));
    }
    let in_cxx = provider.iter().filter(|provider| provider.module.is_none());
    let sources = in_cxx.map(|provider| &provider.source).chain(&context.primes);
    let mut files: Vec<_> =
        sources.map(|source| (source.name.clone(), in_context.clone())).collect();
    for support in &context.support {
        let SupportKind::Sources(sources) = &support.kind else { continue };
        for source in sources {
            let flags = match Language::of(source) {
                Language::C => words(&["-x", "c"]),
                Language::Cxx => standard.clone(),
            };
            files.push((source.display().to_string(), flags));
        }
    }
    files
}

fn existing_entries(path: &Path) -> Fallible<Vec<Value>> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let entries = read_text(path).and_then(|text| {
        serde_json::from_str(&text).map_err(|error| format!("{}: {error}", path.display()))
    });
    let hint = "delete the file, and run this again";
    entries.map_err(|why| Code::InvalidConfig.error(why).hint(hint).into())
}
