//! Divides cosmo0's C++ by how often it changes: its runtime, the imported modules, and the
//! provider's own module. The first two are then leading includes to the planner, and become layers.
//!
//! A declaration moves only below those that it does not mention, and variables keep their order. So
//! the program means the same, however well the module's own names are guessed.

use std::collections::HashSet;

use crate::resolve::cosmo_module::Outline;
use crate::resolve::{Header, Provider};
use crate::util::lex::{self, Kind};
use crate::util::text::Source;
use crate::wire::{Code, Fallible};

const OPENING: &str = "namespace cosmo0 {\nnamespace macros {\n";
const CLOSING: &str = "\n} // namespace macros\n";

/// The provider's own declarations go in a namespace that no layer has, and so cannot change one.
const OWN_OPENING: &str = "namespace own {\nusing namespace ::cosmo0::macros;\n";

const MACRO_TYPE: &str = "MacroInput";

/// One declaration of the package's namespace.
struct Item<'a> {
    text: &'a str,
    name: &'a str,
    is_variable: bool,
}

pub fn provider(provider: &Provider, cxx: &str) -> Fallible<Provider> {
    let parts = cxx
        .split_once(OPENING)
        .and_then(|(runtime, rest)| Some((runtime, rest.rsplit_once(CLOSING)?.0)));
    let Some((runtime, body)) = parts else {
        return Code::MissingCosmo0
            .fail("this cosmo0 writes its C++ in a form that cosmo-eval does not know");
    };
    let outline = Outline::of(&provider.source.text);
    let (own, imported) = divide(items(body), &outline);

    let mut rest = format!("{OPENING}{OWN_OPENING}");
    for item in &own {
        rest += &placed(item, &outline, &provider.source.name);
    }
    rest += "}}}\n";
    for entry in &provider.entries {
        let item = own.iter().find(|item| is_spelling_of(item.name, entry));
        let item = item.ok_or_else(|| {
            Code::MissingEntryPoint.error(format!("cosmo0 made no function of `{entry}`"))
        })?;
        rest += &placed(
            &Item { text: &export(item, &provider.symbol(entry)), ..*item },
            &outline,
            &provider.source.name,
        );
    }

    let uses_macros = imported.iter().any(|item| item.name == MACRO_TYPE);
    let library = if uses_macros { "#include <cosmo/macro.hpp>\n" } else { "" };
    let imported = String::from_iter(imported.iter().map(|item| item.text));
    let header = |name: &str, text: &str| {
        Header::of_prelude(
            &Source::inline(name.to_owned(), text, &provider.source.directory),
            &Default::default(),
        )
    };
    let leading = vec![
        header("<cosmo0 runtime>", &format!("{runtime}{library}")),
        header("<cosmo0 imports>", &format!("{OPENING}{imported}}}}}")),
    ];
    Ok(provider.translated(leading, &rest))
}

/// Each starts in the first column, and ends with a line that does too.
fn items(body: &str) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    let (mut start, mut end) = (0, 0);
    for line in body.split_inclusive('\n') {
        end += line.len();
        if !line.starts_with(' ') && line.trim_end().ends_with([';', '}']) {
            items.push(Item::of(&body[start..end]));
            start = end;
        }
    }
    items
}

impl<'a> Item<'a> {
    fn of(text: &'a str) -> Self {
        let mut name = "";
        for token in lex::tokens(text) {
            match token.text {
                "(" | "{" | ";" => break,
                "=" => return Self { text, name, is_variable: true },
                word if token.kind == Kind::Word => name = word,
                _ => {}
            }
        }
        Self { text, name, is_variable: false }
    }
}

/// The module's own items with all that mention them, and the others.
fn divide<'a>(items: Vec<Item<'a>>, outline: &Outline<'_>) -> (Vec<Item<'a>>, Vec<Item<'a>>) {
    let is_declared = |item: &&Item<'_>| {
        item.is_variable || outline.names.iter().any(|(name, _)| is_spelling_of(item.name, name))
    };
    let mut own: HashSet<_> = items.iter().filter(is_declared).map(|item| item.name).collect();
    let words = |item: &Item<'a>| HashSet::<_>::from_iter(lex::tokens(item.text).map(|it| it.text));
    let mentions = Vec::from_iter(items.iter().map(|item| (item.name, words(item))));
    loop {
        let users =
            mentions.iter().filter(|(name, words)| !own.contains(name) && !own.is_disjoint(words));
        let users = Vec::from_iter(users.map(|(name, _)| *name));
        if users.is_empty() {
            return items.into_iter().partition(|item| own.contains(item.name));
        }
        own.extend(users);
    }
}

/// cosmo0 adds `_` to a name that C++ reserves.
fn is_spelling_of(cxx_name: &str, name: &str) -> bool {
    cxx_name == name || cxx_name.strip_suffix('_') == Some(name)
}

/// Gives each line the place of the Cosmo declaration that it comes from, for backtraces.
fn placed(item: &Item<'_>, outline: &Outline<'_>, file: &str) -> String {
    let declared = outline.names.iter().find(|(name, _)| is_spelling_of(item.name, name));
    let place = match declared {
        Some((_, line)) => format!("#line {line} {}\n", lex::quote(file)),
        None => "#line 1 \"<cosmo0 imports>\"\n".to_owned(),
    };
    format!("{place}{}\n", item.text.trim().replace('\n', " "))
}

/// Defines `symbol` as what the adapter calls for a function.
fn export(function: &Item<'_>, symbol: &str) -> String {
    let name = format!("cosmo0::macros::own::{}", function.name);
    if !function.text.contains(&format!("({MACRO_TYPE} ")) {
        return format!("static auto &{symbol} = {name};");
    }
    format!(
        "static ::cosmo::Output {symbol}(const ::cosmo::Input &input) {{
           return ::cosmo::detail::expand_in_cosmo(input, [](std::size_t handle) {{
             ::cosmo0::macros::{MACRO_TYPE} given;
             given.syntax.handle = handle;
             return {name}(given).syntax.handle;
           }});
         }}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_mentions_the_modules_own_names_or_a_variable_stays_with_it() {
        let body = "\nstruct A;\nstruct A {\n  int x{};\n\n  bool f() const {\n  }\n};\ninline int g = 1;\n\
                    inline int new_() {\n  return 1;\n}\ninline int a() {\n  return g;\n}\n\
                    inline int b() {\n  return a();\n}\ninline int c(A it) {\n  return \"g\";\n}\n";
        let (own, imported) = divide(items(body), &Outline::of("def new(): i32 = 1"));
        let names = |items: &[Item<'_>]| Vec::from_iter(items.iter().map(|it| it.name)).join(" ");
        assert_eq!([names(&own), names(&imported)], ["g new_ a b", "A A c"]);
    }
}
