//! How a provider is built: the fastest strategy that a context allows, and the next after a failure.
//!
//! Only a strategy without modules may fail for good. So an error is always plain Clang's own.

use serde::{Deserialize, Serialize};

use super::{Cause, Fallback, Lost, raw_scan};
use crate::platform::{Capabilities, Capability};
use crate::resolve::Backend;
use crate::tools::Toolchain;
use crate::util::guard::Guard;
use crate::util::text::Source;

/// Its three parts are independent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strategy {
    pub headers: Headers,
    /// Whether layers have compiled code, which providers are linked with.
    pub shares_code: bool,
    pub process: Process,
    /// Why it is not the fastest of all.
    pub fallbacks: Vec<Fallback>,
}

/// How the headers reach a provider, from the slowest way to the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Headers {
    /// As text, with the provider's own includes where it has them.
    Verbatim,
    /// As text, with the provider's leading includes before a resident compiler's pause.
    Text,
    /// The leading layers of system headers as modules, and the rest as text.
    SystemModules,
    Modules,
    /// As modules, with a priming layer.
    Primed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Process {
    /// A fork of the helper loads an image that we link.
    #[default]
    Loaded,
    /// The driver links an executable.
    Executable,
    /// The driver compiles it too, and nothing is stored or confined.
    Plain,
}

/// Why an attempt does not stand.
#[derive(Debug)]
pub enum Failure {
    /// The provider cannot go above the top layers, but perhaps above those below them.
    Conflict(Cause),
    /// It needs every header as text.
    NeedsText(Cause),
    NeedsExecutable(Cause),
}

/// What the failed attempt was compiled against.
pub struct Tried {
    pub is_primed: bool,
    /// Whether it had modules both of system headers and of others.
    pub has_mixed_modules: bool,
}

/// Apple's driver adds these to every command. C++ gives none of them.
const ERRORS_OF_OTHER_LANGUAGES: &[&str] = &[
    "-Werror=deprecated-objc-isa-usage",
    "-Werror=implicit-function-declaration",
    "-Werror=undef-prefix",
];

pub fn choose(
    backend: Backend,
    prelude: &[Source],
    toolchain: &Toolchain,
    capabilities: &Capabilities,
) -> Strategy {
    let uses_own_assembler =
        !toolchain.is_foreign() && toolchain.has_option(|option| option == "-no-integrated-as");
    if backend == Backend::Plain {
        return Strategy::plain(Cause::Requested);
    } else if uses_own_assembler {
        return Strategy::plain(Cause::OwnAssembler);
    }
    let mut strategy = Strategy {
        headers: Headers::Primed,
        shares_code: true,
        process: Process::Loaded,
        fallbacks: Vec::new(),
    };
    if let Some(cause) = cause_of_text(backend, prelude, toolchain) {
        strategy = strategy.as_text(cause);
    } else if let Some(cause) = cause_of_own_code(toolchain, capabilities) {
        strategy.shares_code = false;
        strategy.fallbacks.push(Fallback::new(Lost::SharedCode, cause));
    }
    match cause_of_executable(toolchain, capabilities) {
        Some(cause) => strategy.as_executable(cause),
        None => strategy,
    }
}

pub fn fall_back(strategy: &Strategy, failure: Failure, tried: &Tried) -> Strategy {
    match failure {
        Failure::Conflict(cause) if tried.is_primed => {
            strategy.with(Headers::Modules, Fallback::new(Lost::Priming, cause))
        }
        Failure::Conflict(cause) if tried.has_mixed_modules => {
            strategy.with(Headers::SystemModules, Fallback::new(Lost::Modules, cause))
        }
        Failure::Conflict(cause) | Failure::NeedsText(cause) => strategy.as_text(cause),
        Failure::NeedsExecutable(cause) => strategy.as_executable(cause),
    }
}

impl Strategy {
    pub fn as_text(&self, cause: Cause) -> Self {
        let headers = match cause {
            Cause::Requested | Cause::Reference | Cause::AsksAboutModules => Headers::Verbatim,
            _ => Headers::Text,
        };
        Self { shares_code: false, ..self.with(headers, Fallback::new(Lost::Modules, cause)) }
    }

    fn as_executable(&self, cause: Cause) -> Self {
        let mut strategy = Self { process: Process::Executable, ..self.clone() };
        strategy.fallbacks.push(Fallback::new(Lost::Loader, cause));
        strategy
    }

    fn plain(cause: Cause) -> Self {
        let fallbacks = vec![Fallback::new(Lost::Everything, cause)];
        Self { headers: Headers::Verbatim, shares_code: false, process: Process::Plain, fallbacks }
    }

    /// A loss of modules makes any earlier loss of them, or of priming, beside the point.
    fn with(&self, headers: Headers, fallback: Fallback) -> Self {
        let mut strategy = Self { headers, ..self.clone() };
        strategy.fallbacks.retain(|earlier| !matches!(earlier.lost, Lost::Modules | Lost::Priming));
        strategy.fallbacks.push(fallback);
        strategy
    }
}

fn cause_of_text(backend: Backend, prelude: &[Source], toolchain: &Toolchain) -> Option<Cause> {
    let asks = |source: &Source| raw_scan::asks_about_modules(&source.text);
    if backend == Backend::Textual {
        Some(Cause::Requested)
    } else if toolchain.is_newer_than_known() {
        Some(Cause::UnknownClang)
    } else if toolchain.has_option(|option| option == "-include" || option == "-imacros") {
        Some(Cause::ForcedInclude)
    } else if toolchain.has_option(raw_scan::option_asks_about_modules) || prelude.iter().any(asks)
    {
        Some(Cause::AsksAboutModules)
    } else if toolchain.has_option(makes_warning_an_error) && Guard::WarningsAsErrors.is_on() {
        Some(Cause::WarningsAreErrors)
    } else {
        None
    }
}

fn makes_warning_an_error(option: &str) -> bool {
    let does =
        option == "-Werror" || option.starts_with("-Werror=") || option == "-pedantic-errors";
    does && !ERRORS_OF_OTHER_LANGUAGES.contains(&option)
}

fn cause_of_own_code(toolchain: &Toolchain, capabilities: &Capabilities) -> Option<Cause> {
    if toolchain.is_foreign() {
        Some(Cause::NotNeeded)
    } else if !capabilities.has(Capability::SharedCode) {
        Some(Cause::PlatformLacks)
    } else if toolchain.optimizes() {
        Some(Cause::Optimizes)
    } else {
        None
    }
}

fn cause_of_executable(toolchain: &Toolchain, capabilities: &Capabilities) -> Option<Cause> {
    let linker = toolchain.linker.as_ref()?;
    if !capabilities.has(Capability::Loader) {
        return Some(Cause::PlatformLacks);
    }
    let argument = Guard::LinkerArguments.heed(linker.unknown_argument())?;
    Some(Cause::LinkerArgument(argument.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::text::words;

    fn chosen(backend: Backend, options: &[&str], without: &str) -> Strategy {
        let linker = serde_json::json!({
            "command": ["ld", "-pie", "-z", "relro", "-lc"],
            "folders": [], "cxx_runtime": [], "system_runtime": [], "merges_string_tails": true,
        });
        let linker = Some(serde_json::from_value(linker).unwrap());
        let toolchain = Toolchain { compiler: words(options), linker, ..Toolchain::default() };
        choose(backend, &[], &toolchain, &Capabilities::without(without).unwrap())
    }

    fn losses(strategy: &Strategy) -> Vec<(Lost, Cause)> {
        let has_loader = Capabilities::without("").unwrap().has(Capability::Loader);
        let is_of_this_processor = |it: &&Fallback| has_loader || it.lost != Lost::Loader;
        strategy
            .fallbacks
            .iter()
            .filter(is_of_this_processor)
            .map(|it| (it.lost, it.cause.clone()))
            .collect()
    }

    #[test]
    fn the_fastest_strategy_is_the_default() {
        let strategy = chosen(Backend::Modules, &["-O0", "-fvisibility=hidden", "-Wall"], "");
        assert_eq!((strategy.headers, strategy.shares_code), (Headers::Primed, true));
        assert_eq!(losses(&strategy), []);
    }

    #[test]
    fn an_option_costs_only_what_it_must() {
        let given = |option| losses(&chosen(Backend::Modules, &[option], ""));
        assert_eq!(given("-O2"), [(Lost::SharedCode, Cause::Optimizes)]);
        assert_eq!(given("-imacros"), [(Lost::Modules, Cause::ForcedInclude)]);
        assert_eq!(given("-Werror=shadow"), [(Lost::Modules, Cause::WarningsAreErrors)]);
        assert_eq!(given("-Werror=undef-prefix"), []);
    }

    #[test]
    fn the_three_parts_are_independent() {
        let strategy = chosen(Backend::Modules, &[], "loader");
        assert_eq!((strategy.headers, strategy.shares_code), (Headers::Primed, true));
        assert_eq!(strategy.process, Process::Executable);
        let strategy = chosen(Backend::Modules, &[], "shared-code");
        assert_eq!((strategy.headers, strategy.shares_code), (Headers::Primed, false));
    }

    #[test]
    fn a_backend_that_was_asked_for_is_the_cause() {
        let textual = chosen(Backend::Textual, &["-imacros"], "");
        assert_eq!(losses(&textual), [(Lost::Modules, Cause::Requested)]);
        assert_eq!(textual.headers, Headers::Verbatim);
        assert_eq!(chosen(Backend::Plain, &[], "loader").process, Process::Plain);
    }

    #[test]
    fn a_conflict_gives_up_one_kind_of_layer_at_a_time() {
        let mut strategy = chosen(Backend::Modules, &[], "");
        for (is_primed, has_mixed_modules, headers, lost) in [
            (true, true, Headers::Modules, Lost::Priming),
            (false, true, Headers::SystemModules, Lost::Modules),
            (false, false, Headers::Text, Lost::Modules),
        ] {
            let failure = Failure::Conflict(Cause::ReopensUnnamedNamespace);
            strategy = fall_back(&strategy, failure, &Tried { is_primed, has_mixed_modules });
            assert_eq!(strategy.headers, headers);
            assert_eq!(losses(&strategy), [(lost, Cause::ReopensUnnamedNamespace)]);
        }
    }

    #[test]
    fn an_error_goes_straight_to_text_and_an_executable_keeps_its_modules() {
        let first = chosen(Backend::Modules, &[], "");
        let after = |failure| {
            fall_back(&first, failure, &Tried { is_primed: true, has_mixed_modules: true })
        };
        assert_eq!(after(Failure::NeedsText(Cause::ProviderRejected)).headers, Headers::Text);
        assert_eq!(after(Failure::NeedsText(Cause::AsksAboutModules)).headers, Headers::Verbatim);
        let executable = after(Failure::NeedsExecutable(Cause::ReplacesRuntime("malloc".into())));
        assert_eq!(
            (executable.headers, executable.process),
            (Headers::Primed, Process::Executable)
        );
    }
}
