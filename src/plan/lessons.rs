//! Learns priming from providers: when two compile the same templates, the second becomes a lesson.
//!
//! A lesson is only a provider's text, used as a priming source. So it passes the same checks as one
//! that was written by hand, and what is chosen here can change nothing but speed.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Cause;
use crate::platform::Object;
use crate::util::lex::{self, Kind};

const MAX_LESSONS: usize = 24;
const MAX_LESSON_BYTES: usize = 8 << 10;
const MAX_FOOTPRINTS: usize = 48;

/// How many of a provider's functions stand for it, and how many make it worth a lesson.
const FOOTPRINT_FUNCTIONS: usize = 24;
const MIN_FUNCTIONS: usize = 3;

/// Every provider has a few functions in it, which no lesson can use.
const ADAPTER_NAMESPACE: &str = "__cosmo_eval";

/// All that is known of the providers of one list of headers. Each list has its oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Lessons {
    /// Those that have been built into a priming layer.
    pub learned: Vec<String>,
    /// Those that have yet to be tried.
    pub proposed: Vec<String>,
    seen: Vec<Footprint>,
    /// What a proposal stood for. If providers still compile it, no lesson can spare them that.
    tried: Vec<Footprint>,
}

/// Hashes of the largest inline functions and instantiations that a provider compiled for itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Footprint(Vec<u32>);

impl Footprint {
    pub fn of(provider: &Object) -> Self {
        let mut functions = Vec::from_iter(provider.weak_functions());
        functions.retain(|(name, _)| !name.contains(ADAPTER_NAMESPACE));
        functions.sort_by_key(|(_, size)| *size);
        let largest = functions.iter().rev().take(FOOTPRINT_FUNCTIONS);
        Self(largest.map(|(name, _)| hash(name)).collect())
    }

    pub fn is_slight(&self) -> bool {
        self.0.len() < MIN_FUNCTIONS
    }

    fn less(&self, others: &[Self]) -> Self {
        let known: HashSet<_> = others.iter().flat_map(|other| &other.0).collect();
        Self(self.0.iter().filter(|function| !known.contains(function)).copied().collect())
    }
}

impl Lessons {
    /// Whether [`observe`](Self::observe) would change anything.
    pub fn is_news(&self, footprint: &Footprint) -> bool {
        !footprint.less(&self.tried).is_slight()
    }

    pub fn observe(&mut self, footprint: &Footprint, text: String) {
        let untried = footprint.less(&self.tried);
        let repeated = untried.0.len() - untried.less(&self.seen).0.len();
        if repeated < MIN_FUNCTIONS {
            return push_bounded(&mut self.seen, untried, MAX_FOOTPRINTS);
        }
        push_bounded(&mut self.tried, untried, MAX_FOOTPRINTS);
        push_bounded(&mut self.proposed, text, MAX_LESSONS);
    }

    /// Records what came of trying `proposals`. Others may have been made meanwhile.
    pub fn conclude(&mut self, learned: Vec<String>, proposals: &[String]) {
        self.learned = learned;
        self.proposed.retain(|text| !proposals.contains(text));
    }
}

/// `learned` and then `new`, less the oldest where they are too many.
pub fn joined(learned: &[String], new: &[String]) -> Vec<String> {
    let all = [learned, new].concat();
    all[all.len().saturating_sub(MAX_LESSONS)..].to_vec()
}

/// A provider's text as a lesson. A directive could reach the lessons after it, so it may have none.
pub fn lesson(text: &str) -> Result<String, Cause> {
    let mut lesson = String::new();
    let mut end = 0;
    for token in lex::tokens(text) {
        match token.kind {
            Kind::Directive if token.text.starts_with("#line ") => continue,
            Kind::Directive | Kind::Unclosed => return Err(Cause::HasDirective),
            _ if token.text == "_Pragma" => return Err(Cause::HasDirective),
            _ => {}
        }
        if token.offset > end {
            lesson.push(' ');
        }
        lesson += token.text;
        end = token.offset + token.text.len();
    }
    if lesson.len() > MAX_LESSON_BYTES {
        Err(Cause::TooLong)
    } else if lex::has_digraph(&lesson) {
        Err(Cause::HasDirective)
    } else {
        Ok(lesson)
    }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T, most: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(most));
}

fn hash(name: &str) -> u32 {
    let [a, b, c, d, ..] = *blake3::hash(name.as_bytes()).as_bytes();
    u32::from_le_bytes([a, b, c, d])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn observe(lessons: &mut Lessons, functions: std::ops::Range<u32>, text: &str) {
        let footprint = Footprint(functions.collect());
        if lessons.is_news(&footprint) {
            lessons.observe(&footprint, text.to_owned());
        }
    }

    #[test]
    fn a_shape_is_proposed_when_it_comes_again_and_only_once() {
        let mut lessons = Lessons::default();
        observe(&mut lessons, 0..10, "first");
        observe(&mut lessons, 20..30, "other");
        assert!(lessons.proposed.is_empty());
        observe(&mut lessons, 2..12, "second");
        observe(&mut lessons, 0..10, "third");
        assert_eq!(lessons.proposed, ["second"]);
    }

    #[test]
    fn what_is_kept_is_bounded() {
        let mut lessons = Lessons::default();
        for shape in 0..1000 {
            for _ in 0..2 {
                observe(&mut lessons, 10 * shape..10 * shape + 10, &shape.to_string());
            }
        }
        assert_eq!((lessons.seen.len(), lessons.tried.len()), (MAX_FOOTPRINTS, MAX_FOOTPRINTS));
        let all = joined(&lessons.proposed, &["new".to_owned()]);
        assert_eq!((all.len(), all.last().unwrap().as_str()), (MAX_LESSONS, "new"));
        assert_eq!(lesson(&"x ".repeat(MAX_LESSON_BYTES)), Err(Cause::TooLong));
    }

    #[test]
    fn a_lesson_has_no_directive() {
        assert_eq!(lesson("#line 3 \"a\"\nint f(); // x\n").as_deref(), Ok(" int f();"));
        assert_eq!(lesson("#define A\nint f();"), Err(Cause::HasDirective));
    }
}
