//! `cosmo-eval doctor`: tries each part of the machine with a real request.

use serde::Serialize;

use super::ui::{self, BAD, CAUTION, GOOD};
use super::{Exit, run};
use crate::Evaluator;
use crate::wire::{
    CacheMode, CacheState, Code, CosmoEvalRequest, CosmoEvalResult, Diagnostic, Fallible, Purity,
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

pub fn run(evaluator: Fallible<Evaluator>, as_json: bool) -> Exit {
    let mut findings = match evaluator {
        Ok(evaluator) => examine(&evaluator),
        Err(failure) => {
            vec![failed("config", &failure.into_first_error(), "correct cosmo-eval.toml")]
        }
    };
    for check in ["config", "cache", "toolchain", "modules", "linker", "sandbox"] {
        if findings.iter().all(|finding| finding.check != check) {
            findings.push(Finding {
                check,
                status: Health::Skipped,
                detail: "it needs the check that failed".to_owned(),
                remedy: None,
            });
        }
    }
    if as_json {
        ui::json(&findings);
    } else {
        findings.iter().for_each(show);
    }
    Exit::unless(findings.iter().any(|finding| finding.status == Health::Failed))
}

fn examine(evaluator: &Evaluator) -> Vec<Finding> {
    let (engine, mut findings) = (&evaluator.engine, Vec::new());
    let package = engine.package().ok();
    let config = package.as_ref().and_then(|package| package.file.as_ref());
    findings.push(ok(
        "config",
        config.map_or("there is no cosmo-eval.toml, and none is needed".to_owned(), |it| {
            it.display().to_string()
        }),
    ));
    let error =
        |result: &CosmoEvalResult| result.diagnostics.iter().find(|it| it.is_error()).cloned();

    let bare = run::evaluate(evaluator, &CosmoEvalRequest::default(), None);
    let folder = engine.store.root.0.display();
    findings.push(match error(&bare) {
        Some(error) if error.is(Code::CacheUnavailable) => {
            return push(findings, failed("cache", &error, ""));
        }
        _ if engine.store.is_read_only() => warning(
            "cache",
            format!("{folder} is read-only"),
            "set COSMO_EVAL_CACHE_DIR to a folder that you can write",
        ),
        _ => ok("cache", folder.to_string()),
    });
    let identity = bare.toolchain_identity.clone().unwrap_or_default();
    let found = format!(
        "Clang {} at {}",
        identity.clang_version.unwrap_or_default(),
        identity.clang_executable.unwrap_or_default()
    );
    findings.push(match error(&bare) {
        Some(error) => return push(findings, failed("toolchain", &error, "")),
        None if bare.cache_summary.state == CacheState::Disabled => {
            warning("toolchain", bare.cache_summary.message, "use a dynamically linked Clang")
        }
        None => ok("toolchain", found),
    });

    let headers = run::evaluate(
        evaluator,
        &CosmoEvalRequest { headers: vec!["<cstdio>".to_owned()], ..Default::default() },
        None,
    );
    findings.push(match error(&headers) {
        Some(error) => {
            return push(
                findings,
                failed(
                    "modules",
                    &error,
                    "install the C++ library's headers, such as libstdc++-12-dev",
                ),
            );
        }
        None if headers.cache_summary.mode == CacheMode::Textual => {
            warning("modules", headers.cache_summary.message, "requests will be right, but slow")
        }
        None => ok("modules", "a standard header builds as a module".to_owned()),
    });

    let run = run::evaluate(
        evaluator,
        &CosmoEvalRequest { purity: Purity::Rerun, ..CosmoEvalRequest::from_source(LINKED) },
        None,
    );
    findings.push(match error(&run) {
        Some(error) => {
            return push(
                findings,
                failed("linker", &error, "install binutils and the C++ library"),
            );
        }
        None => ok("linker", "a provider links, loads and runs".to_owned()),
    });
    findings.push(
        match package.is_some_and(|package| package.config.sandbox.enabled == Some(false)) {
            true => warning(
                "sandbox",
                "the package turns it off, so results are not stored".to_owned(),
                "remove `enabled = false` from [sandbox]",
            ),
            false if engine.runner.can_sandbox() => {
                ok("sandbox", "Landlock and seccomp are in force".to_owned())
            }
            false => warning(
                "sandbox",
                "Landlock or seccomp is missing, so results are not stored".to_owned(),
                "use Linux 5.13 or later with Landlock enabled",
            ),
        },
    );
    findings
}

fn push(mut findings: Vec<Finding>, last: Finding) -> Vec<Finding> {
    findings.push(last);
    findings
}

fn ok(check: &'static str, detail: String) -> Finding {
    Finding { check, status: Health::Ok, detail, remedy: None }
}

fn warning(check: &'static str, detail: String, remedy: &str) -> Finding {
    Finding { check, status: Health::Warning, detail, remedy: Some(remedy.to_owned()) }
}

/// The error's own hints are the remedy, if it has any.
fn failed(check: &'static str, error: &Diagnostic, remedy: &str) -> Finding {
    let hints: Vec<_> =
        error.notes.iter().filter_map(|note| note.message.strip_prefix("hint: ")).collect();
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
