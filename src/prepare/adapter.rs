//! The few lines that follow a provider's text and export its entries, and what their errors mean.

use crate::resolve::Provider;
use crate::tools::{GENERATED, shipped};
use crate::util::lex;
use crate::wire::{Code, Diagnostic, Span};

const SIGNATURES: &str = "an entry is `R f()` or `R f(std::string_view)`, where R is void, an \
    integer, bool, a floating type, `const char*` or `std::string`; or it is \
    `cosmo::Output f(const cosmo::Input&)`; other functions are called with `arguments`";

const TYPED_SIGNATURES: &str = "with `arguments`, an entry's parameters and result may be bool, \
    integers, floating types, enums, strings, and `optional`, `vector`, `array`, `pair`, `tuple` \
    and string-keyed `map` of those";

const COSMO_SIGNATURES: &str = "a macro is `def f(input: MacroInput): MacroOutput`; any other \
    function is called with `arguments`, and its parameters and result may be `Bool`, numbers, \
    `String`, and `Option`, `Vec` and `Map[String, T]` of those";

/// The header that the exports need.
pub fn header(provider: &Provider) -> &'static str {
    if provider.takes_arguments { shipped::ADAPTER_FOR_ARGUMENTS } else { shipped::ADAPTER }
}

/// The main file: `text`, which is the provider's with some includes blanked, and nothing else.
pub fn bare(provider: &Provider, text: &str) -> String {
    format!("#line 1 {}\n{text}", lex::quote(&provider.source.name))
}

/// The main file. Each entry's export is on the line that has its number, counted from 1. The call
/// runtime reaches them through the function that follows.
pub fn adapted(provider: &Provider, text: &str) -> String {
    let call = if provider.takes_arguments { "__typed::__call" } else { "__call" };
    let exports = with_lines(provider, text, |at, name| {
        format!("static void __entry_{at}(__host *__h) {{ __cosmo_eval::{call}(__h, &::{name}); }}")
    });
    let calls: String = (0..provider.entries.len())
        .map(|at| format!("if (__e == {at}) __entry_{at}(__h);"))
        .collect();
    let dispatch = format!(
        "#line 1 \"{GENERATED}\"\nnamespace __cosmo_eval {{ \
         extern \"C\" void __cosmo_eval_dispatch(int __e, __host *__h) {{ {calls} }} }}\n"
    );
    exports + &lex::quietly(&dispatch)
}

/// A main file that calls each entry wrongly, so that Clang says where it is declared.
pub fn locating(provider: &Provider, text: &str) -> String {
    with_lines(provider, text, |at, name| {
        format!("void __locate_{at}(__host __h) {{ ::{name}(__h, __h, __h); }}")
    })
}

/// The entry whose export a diagnostic, as Clang placed it, is about.
pub fn entry_of(diagnostic: &Diagnostic) -> Option<usize> {
    let mut ours = diagnostic.spans().filter(|span| span.file == EXPORTS);
    ours.next().map(|span| (span.line as usize).saturating_sub(1))
}

/// What an error in the export of `name` means to the author.
pub fn explain(
    provider: &Provider,
    name: &str,
    error: &Diagnostic,
    declared: Option<Span>,
) -> Diagnostic {
    let is_missing =
        ["no member named", "undeclared identifier"].iter().any(|it| error.message.contains(it));
    if is_missing {
        return missing(provider, name);
    }
    let message = format!("the entry `{name}` does not have a signature that can be called");
    let signatures = match (&provider.module, provider.takes_arguments) {
        (Some(_), _) => COSMO_SIGNATURES,
        (None, true) => TYPED_SIGNATURES,
        (None, false) => SIGNATURES,
    };
    Code::ProviderCompileFailed.error(message).at(declared).hint(signatures)
}

pub fn missing(provider: &Provider, name: &str) -> Diagnostic {
    let error = Code::MissingEntryPoint
        .error(format!("{} does not define the entry `{name}`", provider.source.name));
    let key = if provider.declared { "`entry-points`" } else { "`entryPoints`, or with `--entry`" };
    error.hint(format!("define it, or list the functions that the source has in {key}"))
}

/// What diagnostics call the exports.
const EXPORTS: &str = "<cosmo-eval exports>";

/// Starts with a namespace, which cannot complete anything that the provider left unfinished.
fn with_lines(provider: &Provider, text: &str, line: impl Fn(usize, &str) -> String) -> String {
    let names = provider.entries.iter().map(|name| provider.symbol(name));
    let lines: Vec<_> = names.enumerate().map(|(at, name)| line(at, &name)).collect();
    let exports =
        format!("#line 1 \"{EXPORTS}\"\nnamespace __cosmo_eval {{ {} }}\n", lines.join("\n"));
    format!("{}\n\n{}", bare(provider, text), lex::quietly(&exports))
}
