//! Priming: a layer that uses templates, so that providers find their code already compiled.
//!
//! The layer is loaded but never imported, so its names and macros stay hidden and its
//! initializers never run. Clang would still merge a hidden declaration with a provider's of the
//! same name, so priming code sits in a namespace of its own and may read no header of its own.

use std::ops::Range;

use super::Cause;
use super::scan::Scan;
use crate::platform::Object;
use crate::platform::ir::Initializer;
use crate::resolve::Header;
use crate::resolve::header::blanked;
use crate::tools::GENERATED;
use crate::tools::shipped::STANDARD_PRIMING;
use crate::util::guard::Guard;
use crate::util::lex;
use crate::util::text::Source;

/// Starts the name of the namespace that each priming source is put in.
pub const NAMESPACE: &str = "__cosmo_eval_prime_";

/// Headers that make the shipped priming worth its build.
const PRIMED_HEADERS: &[&str] = &["<string>", "<vector>", "<map>", "<cosmo/macro.hpp>"];

/// The user's priming sources, the shipped one if it suits the headers, and then the lessons.
pub fn sources(own: &[Source], headers: &[Header], lessons: &[String]) -> Vec<Source> {
    let is_worthwhile = headers.iter().any(|header| PRIMED_HEADERS.contains(&header.as_str()));
    let mut unasked = Vec::new();
    if is_worthwhile && headers.iter().all(Header::is_standard) {
        unasked.push(STANDARD_PRIMING);
    }
    unasked.extend(lessons.iter().map(String::as_str));
    let as_source = |text| Source::inline(GENERATED.to_owned(), text, "/".as_ref());
    own.iter().cloned().chain(unasked.into_iter().map(as_source)).collect()
}

/// The `#include` lines that a source starts with: each header as the layer spells it, and its place.
pub type Includes = Vec<(Header, Range<usize>)>;

/// The text of the layer.
pub fn text(sources: &[(&Source, Includes)]) -> String {
    let numbered = sources.iter().enumerate();
    numbered.map(|(number, (source, includes))| wrapped(number, source, includes)).collect()
}

/// Lessons as text that nothing can name or run. A resident compiler that has read it has loaded their
/// declarations from the modules, which is most of a small compile.
///
/// It instantiates only what the priming layer has already, and so cannot mean more than that layer does.
pub fn rehearsal(lessons: &[String]) -> String {
    let mut text = String::new();
    for (number, lesson) in lessons.iter().enumerate().filter(|(_, it)| only_uses_older_types(it)) {
        text +=
            &format!("namespace {NAMESPACE}rehearsal_{number} {{ namespace {{\n{lesson}\n}} }}\n");
    }
    if text.is_empty() { text } else { lex::quietly(&text) }
}

/// A lambda or a type of its own would have each provider instantiate templates for it again. The
/// other words could make the compiler emit something that is not used.
fn only_uses_older_types(lesson: &str) -> bool {
    const WORDS: &[&str] = &[
        "struct",
        "class",
        "union",
        "enum",
        "template",
        "namespace",
        "extern",
        "static",
        "thread_local",
        "asm",
        "__asm",
        "__asm__",
        "__attribute",
        "__attribute__",
    ];
    let mut is_after_operand = false;
    for token in lex::tokens(lesson) {
        if WORDS.contains(&token.text) || (token.text == "[" && !is_after_operand) {
            return false;
        }
        let is_name = token.kind == lex::Kind::Word && token.text != "return";
        is_after_operand = is_name || [")", "]"].contains(&token.text);
    }
    !lesson.contains("[[")
}

/// What the layer calls a source. Its path would make the layer differ between checkouts.
pub fn name_in_layer(number: usize, source: &Source) -> String {
    if source.name == GENERATED { source.name.clone() } else { format!("<priming {number}>") }
}

/// `counter` is the value of `__COUNTER__` before priming.
pub fn judge_scan(scan: &Scan<'_>, counter: u64) -> Result<(), Cause> {
    if scan.traces.counter != counter {
        return Err(Cause::UsesCounter);
    }
    let escapes = scan.escapes_priming || scan.leak.is_some() || scan.late_pragma.is_some();
    if Guard::PrimingEscapes.is_on() && escapes {
        return Err(Cause::Escapes);
    }
    Ok(())
}

/// `below` are the initializers that every importer of the context has.
pub fn judge_code(code: &Object, below: &[Initializer]) -> Result<(), Cause> {
    if let Some(name) = &code.unknown_kind {
        return Err(Cause::UnknownKind(name.clone()));
    }
    // A provider would never run the initializer of a static member that priming instantiated.
    let is_initialized_below = |name: &str| {
        name.starts_with("_ZGV")
            || below.iter().any(|it| it.names.iter().any(|other| other == name))
    };
    let runs_at_start =
        code.has_own_start_up() || !code.initialized_variables().all(is_initialized_below);
    if Guard::PrimingStartUp.is_on() && runs_at_start {
        return Err(Cause::RunsAtStart);
    }
    Ok(())
}

/// The text of a priming source within the layer.
fn wrapped(number: usize, source: &Source, includes: &Includes) -> String {
    let hoisted: String = includes.iter().map(|(header, _)| header.lines()).collect();
    let text = blanked(&source.text, includes.iter().map(|(_, range)| range.clone()));
    // C linkage ignores namespaces, so such a function would replace the provider's own.
    let tokens: Vec<_> = lex::tokens(&text).collect();
    let linkages =
        tokens.windows(2).filter(|two| [two[0].text, two[1].text] == ["extern", "\"C\""]);
    let mut body = text.clone();
    for at in linkages.map(|two| two[1].offset).collect::<Vec<_>>().into_iter().rev() {
        body.replace_range(at..at + 3, "\"C++\"");
    }
    let name = lex::quote(&name_in_layer(number, source));
    lex::quietly(&format!(
        "{hoisted}namespace {NAMESPACE}{number} {{\n#line 1 {name}\n{body}\n\n}}\n"
    ))
}
