//! The lines of `cosmo-eval serve`: what a client's mean, and how ours are written.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::cli::ui;
use crate::resolve;
use crate::util::text::without_bom;
use crate::wire::{Code, CosmoEvalResult, Diagnostic, json};

const VERSION: u32 = 1;

pub enum Line {
    Blank,
    Start(Task),
    Cancel {
        id: String,
    },
    Providers {
        id: String,
    },
    /// The id is `null` if the line has none.
    Invalid {
        id: String,
        error: Diagnostic,
    },
}

/// Something that takes a while. An id is kept as its JSON.
pub struct Task {
    pub id: String,
    pub work: Work,
    pub wants_progress: bool,
}

pub enum Work {
    Request(String),
    Warm(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `id`, and `request` or another order")]
struct Fields<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    request: Option<&'a RawValue>,
    warm: Option<Vec<String>>,
    providers: Option<bool>,
    cancel: Option<bool>,
    progress: Option<bool>,
}

impl Task {
    pub fn bytes(&self) -> usize {
        match &self.work {
            Work::Request(text) => text.len(),
            Work::Warm(names) => names.iter().map(String::len).sum(),
        }
    }
}

pub fn greet(jobs: usize) {
    let version = env!("CARGO_PKG_VERSION");
    ui::line(format_args!(
        r#"{{"protocol":{VERSION},"version":"{version}","jobs":{jobs},"maxRequestBytes":{}}}"#,
        json::MAX_REQUEST_BYTES
    ));
}

/// `None` at the end of the input.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    let limit = json::MAX_REQUEST_BYTES + 1024;
    if input.by_ref().take(limit as u64).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.len() == limit && !line.ends_with(b"\n") {
        drop(line);
        input.skip_until(b'\n')?;
        return Ok(Some(Line::Invalid { id: "null".to_owned(), error: resolve::too_large() }));
    }
    Ok(Some(match String::from_utf8(line) {
        Ok(text) => parse(without_bom(&text).trim()),
        Err(error) => invalid(None, format!("the line is not UTF-8: {error}")),
    }))
}

pub fn reply(id: &str, field: &str, value: &impl Serialize) {
    ui::data(|out| {
        write!(out, r#"{{"id":{id},"{field}":"#)?;
        serde_json::to_writer(&mut *out, value)?;
        writeln!(out, "}}")
    });
}

pub fn refuse(id: &str, error: Diagnostic) {
    reply(id, "result", &CosmoEvalResult::refusal(error));
}

fn parse(text: &str) -> Line {
    if text.is_empty() {
        return Line::Blank;
    }
    let fields: Fields<'_> = match serde_json::from_str(text) {
        Ok(fields) => fields,
        // A client may be waiting on the id of a line that is wrong in some other way.
        Err(error) => {
            return invalid(
                id_of(text),
                format!("malformed line: {}", json::suggest(&error.to_string())),
            );
        }
    };
    let id = fields.id.map(|id| id.get().to_owned());
    let wants_progress = fields.progress == Some(true);
    let start = |id, work| Line::Start(Task { id, work, wants_progress });
    match (
        id,
        fields.request,
        fields.warm,
        fields.providers == Some(true),
        fields.cancel == Some(true),
    ) {
        (Some(id), Some(request), None, false, false) => {
            start(id, Work::Request(request.get().to_owned()))
        }
        (Some(id), None, Some(contexts), false, false) => start(id, Work::Warm(contexts)),
        (Some(id), None, None, true, false) => Line::Providers { id },
        (Some(id), None, None, false, true) => Line::Cancel { id },
        _ => {
            let orders = r#"`request`, `warm`, `"providers": true` and `"cancel": true`"#;
            invalid(fields.id, format!("a line needs an `id`, and one of {orders}"))
        }
    }
}

fn invalid(id: Option<&RawValue>, why: String) -> Line {
    Line::Invalid {
        id: id.map_or("null", RawValue::get).to_owned(),
        error: Code::InvalidRequest.error(why),
    }
}

fn id_of(line: &str) -> Option<&RawValue> {
    serde_json::from_str::<HashMap<String, &RawValue>>(line).ok()?.remove("id")
}
