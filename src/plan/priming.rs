//! Priming: a layer that uses templates, so that providers find their code already compiled.
//!
//! The layer is loaded but never imported, so its names and macros stay hidden and its
//! initializers never run. Clang would still merge a hidden declaration with a provider's of the
//! same name, so priming code sits in a namespace of its own and may read no header of its own.

use std::collections::HashSet;

use super::outline::Outline;
use super::{PrimingCause, ProviderHazard, start_up};
use crate::platform::Object;
use crate::resolve::Header;
use crate::resolve::header::{blanked, leading_includes};
use crate::tools::GENERATED;
use crate::tools::shipped::STANDARD_PRIMING;
use crate::util::lex::{self, Kind};
use crate::util::text::Source;

/// Headers that make the shipped priming worth its build.
const PRIMED_HEADERS: &[&str] = &["<string>", "<vector>", "<map>", "<cosmo/macro.hpp>"];

/// The user's priming sources, and then the shipped one if it suits the headers.
pub fn sources(own: &[Source], headers: &[Header]) -> Vec<Source> {
    let mut sources = own.to_vec();
    let is_worthwhile = headers.iter().any(|header| PRIMED_HEADERS.contains(&header.as_str()));
    if is_worthwhile && headers.iter().all(Header::is_standard) {
        sources.push(Source::inline(GENERATED.to_owned(), STANDARD_PRIMING, "/".as_ref()));
    }
    sources
}

/// A provider would inherit the initializer of any static member that priming instantiated.
pub fn judge_code(code: &Object, below: &[&Object]) -> Result<(), PrimingCause> {
    let is_known = |name| below.iter().any(|layer| layer.initializes(name));
    if start_up::is_its_own(code) || !code.initialized().all(is_known) {
        return Err(PrimingCause::RunsAtStart);
    }
    Ok(())
}

/// Why a provider must be compiled without priming, if it must. `macros` are the context's.
pub fn hazard<'a>(
    source: &str,
    mut macros: impl Iterator<Item = &'a str>,
) -> Option<ProviderHazard> {
    let tokens: Vec<_> = lex::tokens(source).collect();
    let has_directive =
        |word| tokens.iter().any(|it| it.kind == Kind::Directive && it.text.contains(word));
    if has_directive("include") {
        return Some(ProviderHazard::IncludesText);
    }
    let texts: Vec<_> = tokens.iter().map(|token| token.text).collect();
    if texts.windows(3).any(|three| three == ["namespace", "std", "{"]) {
        return Some(ProviderHazard::AddsToStd);
    }
    // Clang refuses a late explicit specialization, but silently ignores a late partial one.
    let mut heads = texts.windows(2).enumerate().filter(|(_, two)| *two == ["template", "<"]);
    if heads.any(|(at, _)| is_specialization(&texts[at + 1..])) || has_directive("template") {
        return Some(ProviderHazard::Specializes);
    }
    let mut outline = Outline::default();
    let mut words = HashSet::new();
    for token in tokens {
        if token.kind == Kind::Directive {
            words.extend(lex::tokens(&token.text[1..]).map(|it| it.text));
        } else {
            if !outline.is_in_body() {
                words.insert(token.text);
            }
            outline.step(token.text);
        }
    }
    macros.any(|name| words.contains(name)).then_some(ProviderHazard::UsesHeaderMacro)
}

/// Whether the declaration after a template's parameters names its subject with arguments.
fn is_specialization(tokens: &[&str]) -> bool {
    let mut depth = 0;
    let mut closed = 0;
    let mut rounds = 0;
    let mut constraints = 0;
    for (at, token) in tokens.iter().enumerate() {
        match *token {
            "(" => rounds += 1,
            ")" => rounds -= 1,
            _ if rounds > 0 => {}
            "requires" => constraints += 1,
            "<" => depth += 1,
            ">" => {
                depth -= 1;
                closed += i32::from(depth == 0);
                let next = (tokens.get(at + 1).copied(), tokens.get(at + 2).copied());
                let ends_a_name = matches!(next, (Some("{" | ";" | "=" | "final"), _))
                    || (next.0 == Some(":") && next.1 != Some(":"));
                if depth == 0 && closed > 1 && ends_a_name {
                    return true;
                }
            }
            // The brace may be a `requires` expression's, or a comparison may have put the count
            // off. Either way, assume the worst.
            "{" | ";" => return depth > 0 || constraints > 1,
            "=" if depth <= 0 && constraints == 0 => return false,
            _ => {}
        }
    }
    false
}

/// The text of a priming source within the layer.
pub fn wrapped(number: usize, source: &Source) -> String {
    let includes = leading_includes(&source.text, &source.directory);
    let hoisted: String =
        includes.iter().map(|(header, _)| format!("#include {header}\n")).collect();
    let text = blanked(&source.text, includes.into_iter().map(|(_, range)| range));
    // C linkage ignores namespaces, so such a function would replace the provider's own.
    let tokens: Vec<_> = lex::tokens(&text).collect();
    let linkages =
        tokens.windows(2).filter(|two| [two[0].text, two[1].text] == ["extern", "\"C\""]);
    let mut body = text.clone();
    for at in linkages.map(|two| two[1].offset).collect::<Vec<_>>().into_iter().rev() {
        body.replace_range(at..at + 3, "\"C++\"");
    }
    let name = lex::quote(&source.name);
    format!(
        "#pragma clang diagnostic ignored \"-Weverything\"\n{hoisted}\
         namespace __cosmo_eval_prime_{number} {{\n#line 1 {name}\n{body}\n\n}}\n"
    )
}

#[cfg(test)]
mod tests {
    fn conflict(source: &str) -> Option<super::ProviderHazard> {
        super::hazard(source, std::iter::empty())
    }

    #[test]
    fn specializations_conflict_and_other_templates_do_not() {
        for source in [
            "template <class T> struct Tr<T*> { };",
            "template <class T> struct ns::Tr<std::vector<T>> : Base {};",
            "template <class T> constexpr int size<T*> = 1;",
            "template <class T> requires (sizeof(T) > 1) struct Tr<T*> {};",
            "template <class T> requires requires { T(); } struct Tr<T*> {};",
            "template <class T> struct alignas(8) Tr<T*> {};",
            "template <> struct H<int>;",
            "namespace std { int x; }",
        ] {
            assert!(conflict(source).is_some(), "{source}");
        }
        for source in [
            "template <class T> T twice(T x) { return x + x; }",
            "template <class T> std::vector<T> one(T x) { return {x}; }",
            "template <class T = int> struct Box { std::vector<T> items; };",
            "using namespace std; // template <> struct H<int>;",
        ] {
            assert_eq!(conflict(source), None, "{source}");
        }
    }
}
