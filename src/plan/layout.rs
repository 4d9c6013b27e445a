//! Which headers share a layer, and which layers are worth their compiled code.
//!
//! A layer costs the same few tool runs however many headers it has. So neighbours share one, unless
//! they are likely to change, or to be reused by another context, apart from each other. Any division
//! gives the same answers.

use std::path::Path;
use std::slice::Chunks;

use crate::resolve::Header;
use crate::util::lex;

/// The most layers that a list of headers is divided into for the sake of reuse.
const MAX_RUNS: usize = 6;

/// A chain with this many layers is divided no further for the sake of edits.
const MAX_LAYERS: usize = 12;

/// A layer with fewer tokens in its functions costs a provider less to compile than to load.
const MIN_BODY_TOKENS: usize = 5_000;

/// A module holds each template that its functions instantiate. One this large has many of them,
/// however short its text is.
const MIN_MODULE_BYTES: u64 = 384 << 10;

/// How many texts of a prelude may share a layer. A prelude grows by one text at a time, and a layer
/// takes the place of four smaller ones as soon as it is full. So there are few, and each text is
/// built at most four times.
const PRELUDE_RUNS: [usize; 4] = [64, 16, 4, 1];

/// Follows each header in [`marked_includes`].
pub const MARK: &str = "__cosmo_eval_next_header";

/// Where a header comes from, as far as its spelling tells.
#[derive(PartialEq, Eq)]
enum HeaderOrigin<'a> {
    Standard,
    /// By the first folder of its name.
    Library(Option<&'a str>),
    Project,
}

/// The runs of headers that each start as one layer.
pub fn runs(headers: &[Header], is_adaptive: bool) -> Vec<&[Header]> {
    let first_text = headers.iter().position(|header| header.prelude_text().is_some());
    let (files, mut texts) = headers.split_at(first_text.unwrap_or(headers.len()));
    let mut runs = runs_of_files(files, is_adaptive);
    for length in PRELUDE_RUNS {
        let full = texts.chunks_exact(length);
        texts = full.remainder();
        runs.extend(full);
    }
    runs
}

/// The runs that a prelude had in the place of this one, before it was full.
pub fn earlier_runs(run: &[Header]) -> Option<Chunks<'_, Header>> {
    run[0].prelude_text()?;
    let length = PRELUDE_RUNS.into_iter().find(|length| *length < run.len())?;
    Some(run.chunks(length))
}

fn runs_of_files(headers: &[Header], is_adaptive: bool) -> Vec<&[Header]> {
    if !is_adaptive {
        return headers.chunks(1).collect();
    }
    let alike = headers.chunk_by(|one, next| origin(one) == origin(next));
    let mut runs: Vec<_> = alike.take(MAX_RUNS - 1).collect();
    let rest = &headers[runs.iter().map(|run| run.len()).sum()..];
    if !rest.is_empty() {
        runs.push(rest);
    }
    runs
}

/// Whether a run whose layer is out of date should be looked at for a place to split it.
pub fn may_split_for_edit(run: &[Header], layers_below: usize) -> bool {
    run.len() > 1 && layers_below + 2 <= MAX_LAYERS
}

/// The includes of a run, in the form whose preprocessed text [`first_reader`] takes.
pub fn marked_includes(run: &[Header]) -> String {
    run.iter().map(|header| format!("{}{MARK}\n", header.lines())).collect()
}

/// The position of the header that brings in `file`.
pub fn first_reader(preprocessed: &str, file: &Path) -> Option<usize> {
    let (before, _) = preprocessed.split_once(&lex::quote(file.to_str()?))?;
    Some(before.matches(MARK).count())
}

pub fn code_pays(body_tokens: usize) -> bool {
    body_tokens >= MIN_BODY_TOKENS
}

/// For a layer whose text alone did not show that. Unlike a time, a size is the same in every build.
pub fn code_pays_for_module(body_tokens: usize, module_bytes: u64) -> bool {
    body_tokens > 0 && module_bytes >= MIN_MODULE_BYTES
}

fn origin(header: &Header) -> HeaderOrigin<'_> {
    if header.is_standard() {
        HeaderOrigin::Standard
    } else if header.as_str().starts_with('<') {
        HeaderOrigin::Library(header.name().split_once('/').map(|(folder, _)| folder))
    } else {
        HeaderOrigin::Project
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths(spellings: &str, is_adaptive: bool) -> Vec<usize> {
        let parse = |spelling| {
            Header::parse(spelling, Path::new("/nonexistent"), &Default::default()).unwrap()
        };
        let headers = Vec::from_iter(spellings.split_whitespace().map(parse));
        runs(&headers, is_adaptive).iter().map(|run| run.len()).collect()
    }

    #[test]
    fn neighbours_of_one_origin_share_a_layer() {
        let headers = "<map> <vector> <boost/a.hpp> <boost/b/c.hpp> <zlib.h> a.h b/c.h d.h";
        assert_eq!(lengths(headers, true), [2, 2, 1, 3]);
        assert_eq!(lengths(headers, false), [1; 8]);
        assert_eq!(lengths("", true), [0; 0]);
    }

    #[test]
    fn a_prelude_has_few_layers_and_a_new_text_changes_only_the_last() {
        let source = crate::util::text::Source::inline("<prelude 0>".into(), "", Path::new("/"));
        let texts = vec![Header::of_prelude(&source, &Default::default()); 200];
        let lengths =
            |count| Vec::from_iter(runs(&texts[..count], true).iter().map(|run| run.len()));
        assert_eq!(lengths(199), [64, 64, 64, 4, 1, 1, 1]);
        assert_eq!(lengths(200), [64, 64, 64, 4, 4]);
        assert_eq!(earlier_runs(&texts[..16]).unwrap().count(), 4);
        assert!(earlier_runs(&texts[..1]).is_none());
    }

    #[test]
    fn the_number_of_layers_is_bounded_however_origins_alternate() {
        assert_eq!(lengths(&"<map> a.h ".repeat(100), true), [1, 1, 1, 1, 1, 195]);
    }

    #[test]
    fn a_file_belongs_to_the_first_header_that_reads_it() {
        let text = format!(
            "# 1 \"/a.h\" 1\n{MARK}\n# 1 \"/b.h\" 1\n# 1 \"/c.h\" 1\n{MARK}\n# 1 \"/c.h\" 1"
        );
        let reader = |file| first_reader(&text, Path::new(file));
        assert_eq!([reader("/a.h"), reader("/c.h"), reader("/d.h")], [Some(0), Some(1), None]);
    }
}
