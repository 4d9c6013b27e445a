//! What a layer is, and the rules that say whether a header may be one and may share its code.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::friends::{self, Functions};
use super::scan::Scan;
use super::{Cause, layout};
use crate::platform::Object;
use crate::platform::ir::Initializer;
use crate::util::guard::Guard;
use crate::wire::Diagnostic;

/// What came of a run of headers, or of priming. Storing a refusal is how a context remembers it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Layer {
    Module(Box<LayerModule>),
    /// The headers add nothing to the layers below.
    Empty,
    /// The headers before this position are one layer, and the rest another.
    Split(usize, SplitCause),
    /// The headers could change the module below them, and so must be part of it.
    Joined(Cause),
    Refused(Cause),
    /// Priming only costs speed when it fails, so its errors become these warnings.
    Unprimed(Cause, Vec<Diagnostic>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SplitCause {
    /// A file that the upper part reads was edited, and probably will be again.
    Edited,
    /// Together they cannot be a module, but the lower part may be one.
    Refused,
}

/// Whether a layer's functions are compiled with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    WithCode,
    WhereItPays,
    DeclarationsOnly,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LayerModule {
    /// Its name for Clang.
    pub name: String,
    /// Absent if its functions are compiled here, and so left out of providers.
    pub unshared: Option<Cause>,
    pub traces: Traces,
    pub warnings: Vec<Diagnostic>,
}

/// What a header leaves for the text that follows it.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traces {
    /// The value of `__COUNTER__` afterwards.
    pub counter: u64,
    /// The names of the macros that it defines, with a space after each.
    pub macros: String,
    /// The same, for the macros of the command line.
    pub given_macros: String,
    /// The macros that it or a layer below may push, perhaps where a later header expands a macro.
    pub pushable: BTreeSet<String>,
    /// Directives to repeat after each import of the module.
    pub replay: String,
    /// Whether it asks what the compiler knows of a value, which a later definition can change.
    pub has_late_constants: bool,
    pub functions: Functions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Author {
    /// The C and C++ libraries that come with the toolchain, and ours.
    Toolchain,
    /// Any other system header.
    Library,
    #[default]
    Project,
}

/// What the layers below leave for a header.
#[derive(Default)]
pub struct Below<'a> {
    pub counter: u64,
    pub has_late_constants: bool,
    /// Whether a pragma that they leave in force switches a warning on.
    pub replays_warning: bool,
    pub functions: Vec<&'a Functions>,
}

/// The variables of [`PROBES`].
const PROBE: &str = "__cosmo_eval_probe";

/// Stands for a provider's own initializers, in the check of their order.
pub const PROBES: &str = "int __cosmo_eval_probe();
static int __cosmo_eval_probe_1 = __cosmo_eval_probe();
inline int __cosmo_eval_probe_2 = __cosmo_eval_probe();
thread_local int __cosmo_eval_probe_3 = __cosmo_eval_probe();
";

/// Warnings that Clang gives or withholds by what comes later in the unit.
const OPEN_WARNINGS: &[&str] = &["-Wundefined-", "-Wpragma-pack"];

/// Warnings that Clang may give only because modules are in use, or a macro's mark was replayed.
const MODULE_WARNINGS: &[&str] = &[
    "-Wambiguous-macro",
    "-Wmodule",
    "-Wodr",
    "-Wdeprecated-pragma",
    "-Wrestrict-expansion",
    "-Wfinal-macro",
];

impl Sharing {
    pub fn name(self) -> &'static str {
        match self {
            Self::WithCode => "yes",
            Self::WhereItPays => "where it pays",
            Self::DeclarationsOnly => "no",
        }
    }
}

impl Layer {
    pub fn module(&self) -> Option<&LayerModule> {
        match self {
            Self::Module(module) => Some(module),
            _ => None,
        }
    }
}

/// Why a header's code is not worth compiling, if its preprocessed text alone says so.
pub fn cause_of_no_code(scan: &Scan<'_>, below: &Below<'_>, sharing: Sharing) -> Option<Cause> {
    if sharing == Sharing::DeclarationsOnly {
        Some(Cause::NotNeeded)
    } else if sharing == Sharing::WhereItPays && !layout::code_pays(scan.body_tokens) {
        Some(Cause::DoesNotPay)
    } else if scan.traces.has_late_constants || below.has_late_constants {
        Some(Cause::LateConstants)
    } else if scan.keeps_unused_code {
        Some(Cause::AlwaysEmitted)
    } else {
        None
    }
}

/// A project's function that a module could define too early, in a way that shows while compiling.
pub fn stateful_friend(scan: &Scan<'_>, below: &Below<'_>) -> Option<Cause> {
    let all = below.functions.iter().copied().chain([&scan.traces.functions]);
    let signature = friends::stateful_friend(all).filter(|it| friends::shows_when_compiling(it))?;
    Guard::InstantiationOrder.heed(Some(Cause::StatefulFriend(friends::name_in(signature))))
}

/// Halves a run of `headers` that was refused, if one of them alone may be the cause.
///
/// An error is nearly always one in a plain program too, so looking for its header would be wasted.
pub fn after_refusal(cause: Cause, headers: usize) -> Layer {
    if headers == 1 || concerns_all_headers(&cause) || matches!(cause, Cause::DoesNotCompile(_)) {
        return Layer::Refused(cause);
    }
    Layer::Split(headers / 2, SplitCause::Refused)
}

/// Whether a header that is refused for this cause cannot follow a module either.
pub fn concerns_all_headers(cause: &Cause) -> bool {
    matches!(cause, Cause::AsksAboutModules | Cause::WarningsAreErrors)
}

/// Judges what Clang said of a header as a module.
pub fn judge_diagnostics(said: &[Diagnostic]) -> Result<(), Cause> {
    judge_errors(said)?;
    let is_open = |warning| is_one_of(OPEN_WARNINGS, warning);
    if said.iter().any(|warning| is_open(warning) || is_about_modules(warning)) {
        return Err(Cause::WarningsDependOnLaterCode);
    }
    Ok(())
}

pub fn judge_errors(said: &[Diagnostic]) -> Result<(), Cause> {
    match said.iter().find(|diagnostic| diagnostic.is_error()) {
        Some(error) => Err(Cause::DoesNotCompile(error.message.clone())),
        None => Ok(()),
    }
}

/// Whether Clang may warn of unused declarations. It does that at the end of a program, and never
/// for those of a module. No such warning is on by default.
pub fn may_warn_late(scan: &Scan<'_>, below: &Below<'_>, options: &[String]) -> bool {
    let enables = |option: &String| {
        option.starts_with("-pedantic")
            || option.starts_with("--warning")
            || (option.starts_with("-W") && !option.starts_with("-Wno-"))
    };
    scan.enables_warning || below.replays_warning || options.iter().any(enables)
}

/// Code that a plain program runs when it starts must stay in providers.
pub fn judge_code(code: &Object) -> Result<(), Cause> {
    if let Some(name) = code.unknown_kind.as_deref().or(code.crowded_section()) {
        return Err(Cause::UnknownKind(name.to_owned()));
    }
    if Guard::OwnStartUp.is_on() && code.has_own_start_up() {
        return Err(Cause::OwnStartUp);
    }
    Ok(())
}

/// Compares the initializers of a header as text with those of its import. Both end with [`PROBES`].
///
/// An import runs those of templates too early. It runs one without side effects only once the
/// variable is used. The place of an initializer that changes nothing does not matter.
pub fn judge_initializers(as_text: &[Initializer], imported: &[Initializer]) -> Result<(), Cause> {
    let idle = Vec::from_iter(as_text.iter().filter(|it| !it.has_effect).map(|it| &it.names));
    let [plain, ours] = [as_text, imported].map(|list| {
        Vec::from_iter(list.iter().map(|it| &it.names).filter(|names| !idle.contains(names)))
    });
    if plain == ours || !Guard::InitializerOrder.is_on() {
        return Ok(());
    }
    let same = plain.iter().zip(&ours).take_while(|(one, other)| one == other).count();
    let differing = plain[same..].iter().chain(&ours[same..]).copied().flatten();
    let name = differing.into_iter().find(|name| !name.contains(PROBE));
    Err(Cause::InitializerOrder(name.cloned().unwrap_or_default()))
}

pub fn is_about_modules(diagnostic: &Diagnostic) -> bool {
    is_one_of(MODULE_WARNINGS, diagnostic)
}

/// Whether a module's top-level blocks, each of which states its length, fill the file exactly.
pub fn is_whole(module: &[u8]) -> bool {
    const AST_BLOCK: u8 = 8;
    let Some(mut rest) = module.strip_prefix(b"CPCH") else { return false };
    let mut has_ast = false;
    while let Some((&[head, _, _, _, a, b, c, d], body)) = rest.split_first_chunk() {
        has_ast |= head >> 2 == AST_BLOCK;
        let length = 4 * u32::from_le_bytes([a, b, c, d]) as usize;
        let Some(after) = body.get(length..) else { return false };
        rest = after;
    }
    has_ast && rest.is_empty()
}

fn is_one_of(flags: &[&str], diagnostic: &Diagnostic) -> bool {
    flags.iter().any(|flag| diagnostic.message.contains(flag))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Code;

    #[test]
    fn a_warning_that_later_code_could_silence_ends_the_chain() {
        let judge = |message: &str| judge_diagnostics(&[Code::ClangWarning.warning(message)]);
        assert_eq!(judge("unused variable [-Wunused-variable]"), Ok(()));
        let open = judge("inline function is not defined [-Wundefined-inline]");
        assert_eq!(open, Err(Cause::WarningsDependOnLaterCode));
    }

    #[test]
    fn only_an_initializer_that_changes_nothing_may_move() {
        let list = |names: &str| {
            let one = |name: &str| Initializer {
                names: vec![name.to_owned()],
                has_effect: name != "idle",
            };
            Vec::from_iter(names.split(' ').map(one))
        };
        let judge = |as_text, imported| judge_initializers(&list(as_text), &list(imported));
        assert_eq!(judge("a idle b", "idle a b"), Ok(()));
        assert_eq!(judge("a idle b", "a b"), Ok(()));
        assert_eq!(judge("a q s", "a s q"), Err(Cause::InitializerOrder("q".into())));
        assert_eq!(judge("a unused", "a"), Err(Cause::InitializerOrder("unused".into())));
    }
}
