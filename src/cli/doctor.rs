//! `cosmo-eval doctor`: tries each part of the machine with a real request.

use serde::Serialize;

use super::arguments::Output;
use super::ui::{self, BAD, CAUTION, GOOD};
use super::{Exit, run};
use crate::Evaluator;
use crate::platform::{Platform, host, limits};
use crate::wire::{
    CacheMode, Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, FactAnswer, FactQuery,
    Fallible, Purity, RequestedFact,
};

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Health,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Health {
    Ok,
    Warning,
    Failed,
    Skipped,
}

const LINKED: &str =
    "#include <cstdio>\nint cosmo_eval_entry() { return std::snprintf(nullptr, 0, \"%d\", 42); }";

pub fn run(evaluator: Fallible<Evaluator>, output: Output) -> Exit {
    let mut findings = match evaluator {
        Ok(evaluator) => examine(&evaluator),
        Err(failure) => {
            vec![failed("config", &failure.into_first_error(), "correct cosmo-eval.toml")]
        }
    };
    for check in
        ["config", "platform", "cache", "toolchain", "modules", "linker", "sandbox", "libclang"]
    {
        if findings.iter().all(|finding| finding.check != check) {
            findings.push(Finding {
                check,
                status: Health::Skipped,
                detail: "it needs the check that failed".to_owned(),
                remedy: None,
            });
        }
    }
    if output.json {
        ui::json(&findings);
    } else {
        findings.iter().for_each(show);
    }
    Exit::unless(findings.iter().any(|finding| finding.status == Health::Failed))
}

/// Each check needs the one before it, so the first that fails is the last.
fn examine(evaluator: &Evaluator) -> Vec<Finding> {
    let bare = ask(evaluator, CosmoEvalRequest::default());
    let checks: [&dyn Fn() -> Finding; 8] = [
        &|| config(evaluator),
        &|| platform(evaluator),
        &|| cache(evaluator, &bare),
        &|| toolchain(&bare),
        &|| modules(evaluator),
        &|| linker(evaluator),
        &|| sandbox(evaluator),
        &|| libclang(evaluator),
    ];
    let mut findings: Vec<Finding> = Vec::new();
    for check in checks {
        if findings.last().is_none_or(|last| last.status != Health::Failed) {
            findings.push(check());
        }
    }
    findings
}

fn config(evaluator: &Evaluator) -> Finding {
    match evaluator.package().ok().and_then(|package| package.file.clone()) {
        Some(file) => ok("config", file.display().to_string()),
        None => ok("config", "there is no cosmo-eval.toml, and none is needed".to_owned()),
    }
}

fn platform(evaluator: &Evaluator) -> Finding {
    let name = Platform::current().name();
    let mut detail = format!("{name}, on {} {}", std::env::consts::ARCH, host::NAME);
    let lacking = evaluator.tools().capabilities.names_of_lacking();
    if !lacking.is_empty() {
        detail += &format!(", without {}", lacking.join(", "));
    }
    match limits::low().first() {
        Some(limit) => warning("platform", detail, &format!("`{limit}` may make tools fail")),
        None => ok("platform", detail),
    }
}

fn cache(evaluator: &Evaluator, bare: &CosmoEvalResult) -> Finding {
    let folder = evaluator.store().root.path().display();
    match first_error(bare) {
        Some(error) if error.is(Code::CacheUnavailable) => failed("cache", error, ""),
        _ if evaluator.store().is_read_only() => {
            let remedy = "set COSMO_EVAL_CACHE_DIR to a folder that you can write";
            warning("cache", format!("{folder} is read-only"), remedy)
        }
        _ => ok("cache", folder.to_string()),
    }
}

fn toolchain(bare: &CosmoEvalResult) -> Finding {
    if let Some(error) = first_error(bare) {
        return failed("toolchain", error, "");
    }
    let identity = bare.toolchain_identity.clone().unwrap_or_default();
    let version = identity.clang_version.unwrap_or_default();
    ok("toolchain", format!("Clang {version} at {}", identity.clang_executable.unwrap_or_default()))
}

fn modules(evaluator: &Evaluator) -> Finding {
    let headers = vec!["<cstdio>".to_owned()];
    let result = ask(evaluator, CosmoEvalRequest { headers, ..Default::default() });
    match first_error(&result) {
        Some(error) => {
            failed("modules", error, "install the C++ library's headers, such as libstdc++-12-dev")
        }
        None if result.cache_summary.mode == CacheMode::Textual => {
            warning("modules", result.cache_summary.message, "requests will be right, but slow")
        }
        None => ok("modules", "a standard header builds as a module".to_owned()),
    }
}

fn linker(evaluator: &Evaluator) -> Finding {
    let request =
        CosmoEvalRequest { purity: Purity::Rerun, ..CosmoEvalRequest::from_source(LINKED) };
    match first_error(&ask(evaluator, request)) {
        Some(error) => failed("linker", error, "install binutils and the C++ library"),
        None => ok("linker", "a provider links and runs".to_owned()),
    }
}

fn sandbox(evaluator: &Evaluator) -> Finding {
    let parts = host::SANDBOX_PARTS;
    if evaluator.package().is_ok_and(|package| package.config.sandbox.enabled == Some(false)) {
        let detail = "the package turns it off, so results are not stored".to_owned();
        warning("sandbox", detail, "remove `enabled = false` from [sandbox]")
    } else if Platform::current() == Platform::Portable {
        let detail = "the portable platform has none, so results are not stored".to_owned();
        warning(
            "sandbox",
            detail,
            "run only providers that you trust not to depend on their surroundings",
        )
    } else {
        match evaluator.can_sandbox() {
            Ok(true) => ok("sandbox", format!("{} are in force", parts.join(" and "))),
            Ok(false) => {
                let detail =
                    format!("{} is missing, so results are not stored", parts.join(" or "));
                warning("sandbox", detail, host::SANDBOX_REMEDY)
            }
            Err(failure) => warning("sandbox", failure.into_first_error().message, "try again"),
        }
    }
}

fn libclang(evaluator: &Evaluator) -> Finding {
    let query = FactQuery { shape: Some("int".to_owned()), ..FactQuery::default() };
    let requested_facts = vec![RequestedFact::Query(query)];
    let result = ask(evaluator, CosmoEvalRequest { requested_facts, ..Default::default() });
    match (result.requested_cpp_facts.first(), first_error(&result)) {
        (Some(FactAnswer::Error(failed)), _) => warning(
            "libclang",
            "of the facts, only layouts and values can be asked for".to_owned(),
            &failed.error,
        ),
        (_, Some(error)) => failed("libclang", error, "install the libclang of this very Clang"),
        _ => ok("libclang", "it answers questions about declarations".to_owned()),
    }
}

fn ask(evaluator: &Evaluator, request: CosmoEvalRequest) -> CosmoEvalResult {
    run::evaluate(evaluator, &request, None, Default::default()).result
}

fn first_error(result: &CosmoEvalResult) -> Option<&Diagnostic> {
    result.diagnostics.iter().find(|diagnostic| diagnostic.is_error())
}

fn ok(check: &'static str, detail: String) -> Finding {
    Finding { check, status: Health::Ok, detail, remedy: None }
}

fn warning(check: &'static str, detail: String, remedy: &str) -> Finding {
    Finding { check, status: Health::Warning, detail, remedy: Some(remedy.to_owned()) }
}

/// The error's own hints are the remedy, if it has any.
fn failed(check: &'static str, error: &Diagnostic, remedy: &str) -> Finding {
    let hints: Vec<_> = error.notes.iter().filter_map(|note| note.as_hint()).collect();
    let detail = Diagnostic { notes: Vec::new(), ..error.clone() }.to_string();
    let remedy = if hints.is_empty() { remedy.to_owned() } else { hints.join("; ") };
    Finding {
        check,
        status: Health::Failed,
        detail,
        remedy: Some(remedy).filter(|it| !it.is_empty()),
    }
}

fn show(finding: &Finding) {
    let (style, word) = match finding.status {
        Health::Ok => (GOOD, "ok"),
        Health::Warning => (CAUTION, "warning"),
        Health::Failed => (BAD, "FAILED"),
        Health::Skipped => (ui::DIM, "skipped"),
    };
    ui::show(format_args!("{style}{word:>7}{style:#} {:<10} {}", finding.check, finding.detail));
    finding.remedy.iter().for_each(|remedy| ui::show(format_args!("{:19}{remedy}", "")));
}
