//! Priming: a layer that uses templates, so that providers find their code already compiled.
//!
//! The layer is loaded but never imported, so its names and macros stay hidden and its
//! initializers never run. Clang would still merge a hidden declaration with a provider's of the
//! same name, so priming code sits in a namespace of its own and may read no header of its own.

use std::collections::HashSet;

use super::layer::{Builder, ModuleCode};
use super::outline::Outline;
use super::{Chain, Entry, Layer, Module};
use crate::clang::Clang;
use crate::lex::{self, Kind};
use crate::resolve::header::{blanked, leading_includes};
use crate::resolve::{Header, Source};
use crate::shipped::STANDARD_PRIMING;
use crate::store::Bucket;
use crate::wire::{Code, Diagnostic, Fallible};

/// Headers that make the shipped priming worth its build.
const PRIMED_HEADERS: &[&str] = &["<string>", "<vector>", "<map>", "<cosmo/macro.hpp>"];

/// The priming layer for a chain, or the stored reason that it has none.
pub fn prime(clang: &Clang<'_>, chain: &Chain) -> Fallible<Option<Entry>> {
    let is_standard = chain.headers.iter().all(Header::is_standard);
    let is_worthwhile =
        chain.headers.iter().any(|header| PRIMED_HEADERS.contains(&header.as_str()));
    let shipped = (is_standard && is_worthwhile).then(|| Source {
        name: crate::clang::GENERATED.to_owned(),
        text: STANDARD_PRIMING.to_owned(),
        directory: "/".into(),
    });
    let sources: Vec<_> = clang.context.primes.iter().chain(&shipped).collect();
    if sources.is_empty()
        || !super::can_share_code(clang)
        || !chain.tail.is_empty()
        || chain.top().is_none()
    {
        return Ok(None);
    }
    let text: String = sources.iter().enumerate().map(|(at, source)| wrapped(at, source)).collect();
    let lineage = format!("{}: priming above {:?}", clang.context.home, chain.headers);
    let key =
        chain.key(clang, Bucket::Layers, "the priming layer").with_text("priming source", &text);
    let entry = clang.session.get(&key.in_lineage(lineage), |stage| {
        let mut builder = Builder { clang, below: chain, stage, text: text.clone() };
        let layer = build(&mut builder)?;
        if !matches!(layer, Layer::Module(_)) {
            builder.stage.clear();
        }
        Ok(layer)
    })?;
    Ok(Some(super::counted(clang, entry)))
}

/// Why a provider must be compiled without priming, if it must.
pub fn conflict(source: &str, chain: &Chain) -> Option<&'static str> {
    let tokens: Vec<_> = lex::tokens(source).collect();
    let has_directive =
        |word| tokens.iter().any(|it| it.kind == Kind::Directive && it.text.contains(word));
    if has_directive("include") {
        return Some("it includes a header as text");
    }
    let texts: Vec<_> = tokens.iter().map(|token| token.text).collect();
    if texts.windows(3).any(|three| three == ["namespace", "std", "{"]) {
        return Some("it adds to namespace std");
    }
    // Clang refuses a late explicit specialization, but silently ignores a late partial one.
    let mut heads = texts.windows(2).enumerate().filter(|(_, two)| *two == ["template", "<"]);
    if heads.any(|(at, _)| is_specialization(&texts[at + 1..])) || has_directive("template") {
        return Some("it specializes a template");
    }
    let (mut outline, mut words) = (Outline::default(), HashSet::new());
    for token in tokens {
        if token.kind == Kind::Directive {
            words.extend(lex::tokens(&token.text[1..]).map(|it| it.text));
        } else {
            words.extend((!outline.is_in_body()).then_some(token.text));
            outline.step(token.text);
        }
    }
    let mut macros = chain.each_module().flat_map(|module| module.macros.split(' '));
    macros
        .any(|name| words.contains(name))
        .then_some("a header's macro may specialize a template for it")
}

/// Whether the declaration after a template's parameters names its subject with arguments.
fn is_specialization(tokens: &[&str]) -> bool {
    let (mut depth, mut closed, mut rounds, mut constraints) = (0, 0, 0, 0);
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

fn build(builder: &mut Builder<'_, '_>) -> Fallible<Layer> {
    let (output, survey) = builder.survey()?;
    let mut diagnostics = builder.diagnostics(&output);
    if output.status.success() {
        if let Some(file) = builder.new_file() {
            return Ok(Layer::Text(format!(
                "it includes {file}, which the context's headers do not"
            )));
        }
        if builder.below.top().is_some_and(|top| top.counter != survey.counter) {
            return Ok(Layer::Text("it uses __COUNTER__".to_owned()));
        }
        diagnostics = builder.build_module(true)?;
    }
    if diagnostics.iter().any(Diagnostic::is_error) {
        let warning = |error: Diagnostic| Diagnostic {
            span: error.span,
            notes: error.notes,
            ..Code::ClangWarning.warning(format!("priming is not used: {}", error.message))
        };
        diagnostics.retain(|error| error.is_error() && error.span.is_some());
        return Ok(Layer::Broken(diagnostics.into_iter().map(warning).collect()));
    }
    // A provider that uses the same templates is owed the same warning.
    if let Some(warning) = diagnostics.first() {
        return Ok(Layer::Text(format!("it makes a header warn ({})", warning.message)));
    }
    // A provider would inherit the initializer of any static member that priming instantiated.
    let below = builder.below.code(builder.clang)?;
    let is_known =
        |name: &String| below.iter().flatten().any(|code| code.start_up.initialized.contains(name));
    let is_safe = |code: &ModuleCode| {
        let start_up = &code.symbols.start_up;
        !start_up.is_its_own && start_up.initialized.iter().all(is_known)
    };
    let code = builder.compile_code()?.filter(is_safe);
    if !builder.link_code(code.as_ref())? {
        return Ok(Layer::Text("it brings in code that runs when a program starts".to_owned()));
    }
    Ok(Layer::Module(Module { has_code: true, ..Module::default() }))
}

fn wrapped(number: usize, source: &Source) -> String {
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
    fn conflict(source: &str) -> Option<&'static str> {
        super::conflict(source, &super::Chain::default())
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
