//! `cosmo-eval cache keygen`, and the push of `cache push` and `warm --push`.

use std::sync::Arc;

use bytesize::ByteSize;
use serde_json::json;

use super::arguments::Output;
use super::ui::{self, CAUTION, GOOD};
use super::{Exit, require_package, warm};
use crate::store::Purpose;
use crate::store::remote::{PushReport, Remote, SecretKey, UsedBuild};
use crate::tools::REMOTE_VARIABLE;
use crate::wire::{Code, Diagnostic, Fallible, Status};
use crate::{Evaluator, WarmReport};

/// All that a push needs, or why it cannot be made.
pub struct Pusher(Result<(Arc<Remote>, SecretKey), Diagnostic>);

pub fn keygen(output: Output) -> Fallible<Exit> {
    let key = SecretKey::generate()
        .map_err(|error| Code::InternalError.error(format!("cannot make a key: {error}")))?;
    let (secret, public) = (key.reveal(), key.public().to_string());
    if output.json {
        ui::json(&json!({"secret": secret, "public": public}));
    } else {
        ui::line(format!("secret: {secret}\npublic: {public}"));
        ui::status(format_args!(
            "Keep the secret in {} on machines that push. Add the public key to `trusted-keys` \
             under [cache.remote].",
            SecretKey::VARIABLE
        ));
    }
    Ok(Exit::Success)
}

pub fn push(evaluator: &Evaluator, output: Output) -> Fallible<Exit> {
    require_package(evaluator)?;
    let pusher = Pusher::new(evaluator);
    let (mut report, mut used) = (WarmReport::default(), Vec::new());
    if pusher.0.is_ok() {
        (report, used) = warm::warm(evaluator, &[], Purpose::Push)?;
    }
    if report.status != Status::Succeeded {
        warm::show(&report);
    }
    let outcome = pusher.push(&report, used);
    match &outcome {
        Ok(pushed) if output.json => ui::json(pushed),
        Err(error) if output.json => ui::json(&json!({"diagnostics": [error]})),
        _ => {}
    }
    Ok(Exit::unless(outcome.is_err()))
}

impl Pusher {
    pub fn new(evaluator: &Evaluator) -> Self {
        let remote = evaluator.store().remote().ok_or_else(|| {
            let hint = format!("set `url` under [cache.remote], or {REMOTE_VARIABLE}");
            Code::PushFailed.error("there is no remote cache to push to").hint(hint)
        });
        Self(remote.and_then(|remote| Ok((remote, secret(evaluator)?))))
    }

    /// It says on stderr how it went.
    pub fn push(
        &self,
        warmed: &WarmReport,
        used: Vec<UsedBuild>,
    ) -> Result<PushReport, Diagnostic> {
        self.upload(warmed, used).inspect_err(|error| ui::diagnostics(std::slice::from_ref(error)))
    }

    fn upload(&self, warmed: &WarmReport, used: Vec<UsedBuild>) -> Result<PushReport, Diagnostic> {
        let (remote, secret) = self.0.as_ref().map_err(Clone::clone)?;
        let url = remote.url();
        let failed = |why: &str| Code::PushFailed.error(format!("cannot push to {url}: {why}"));
        if warmed.status != Status::Succeeded {
            return Err(failed("the package does not build"));
        }
        let pushed = remote.push(used, secret).map_err(|why| failed(&why))?;
        let (entries, size) = (pushed.entries, ByteSize(pushed.bytes));
        ui::status(format_args!("{GOOD}pushed{GOOD:#} {entries} entries ({size}) to {url}"));
        if !remote.trusts(secret) {
            let public = secret.public();
            ui::status(format_args!(
                "{CAUTION}`trusted-keys` lacks {public}, which signed them{CAUTION:#}"
            ));
        }
        Ok(pushed)
    }
}

fn secret(evaluator: &Evaluator) -> Result<SecretKey, Diagnostic> {
    let unusable = |fault: &str| {
        let error = Code::PushFailed.error(format!("{} {fault}", SecretKey::VARIABLE));
        error.hint("set it to the secret that `cosmo-eval cache keygen` prints")
    };
    let text = evaluator.tools().environment.get(SecretKey::VARIABLE);
    SecretKey::parse(text.ok_or_else(|| unusable("is not set"))?)
        .ok_or_else(|| unusable("is not a secret key"))
}
