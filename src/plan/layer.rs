//! What a layer is, and the rules that say whether a header may be one and may share its code.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::checkout::Tie;
use super::survey::Survey;
use super::vocabulary::Functions;
use super::{CodeCause, LayerRefusal, PrimingCause, layout, start_up};
use crate::platform::{Object, Role};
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
    Refused(LayerRefusal),
    /// It cannot serve other checkouts, and must be built for this one.
    Tied(Tie),
    /// Priming only costs speed when it fails, so its errors become these warnings.
    Unprimed(PrimingCause, Vec<Diagnostic>),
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
    pub unshared: Option<CodeCause>,
    pub traces: Traces,
    pub warnings: Vec<Diagnostic>,
}

/// What a header leaves for the text that follows it.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traces {
    pub unnamed_namespaces: UnnamedNamespaces,
    /// The value of `__COUNTER__` afterwards.
    pub counter: u64,
    /// The names of the macros that it defines, with a space after each.
    pub macros: String,
    /// The same, for the macros of the command line.
    pub given_macros: String,
    /// The macros that it or a layer below may push, perhaps where a later header expands a macro.
    pub pushable: BTreeSet<String>,
    /// How the strings start that a project header's variables may point to.
    pub literals: BTreeSet<String>,
    /// Directives to repeat after each import of the module.
    pub replay: String,
    /// Whether it hands out the string that names a function, as a type's identity may be.
    pub exposes_function_names: bool,
    /// Whether it asks what the compiler knows of a value, which a later definition can change.
    pub has_late_constants: bool,
    /// Whether a constant expression could get a file's path from it.
    pub asks_for_path: bool,
    pub functions: Functions,
}

/// The namespaces that hold an unnamed one, by path. Each module gets its own, where a plain program
/// has one.
pub type UnnamedNamespaces = BTreeMap<String, Author>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Author {
    /// The C and C++ libraries that come with the toolchain, and ours.
    Toolchain,
    /// Any other system header.
    Library,
    #[default]
    Project,
}

/// What preprocessing a header showed.
#[derive(Default)]
pub struct Preview {
    pub survey: Survey,
    pub has_diagnostics: bool,
    pub reads_new_file: bool,
    pub asks_about_modules: bool,
}

/// What the layers below leave for it.
#[derive(Default)]
pub struct Below {
    pub counter: u64,
    pub unnamed_namespaces: UnnamedNamespaces,
    pub has_late_constants: bool,
    /// Whether a pragma that they leave in force switches a warning on.
    pub replays_warning: bool,
}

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

/// What a header comes to, if its preprocessed text alone decides that it is no module.
pub fn judge_preview(preview: &Preview, below: &Below) -> Option<Layer> {
    let Survey { leak, has_content, traces, .. } = &preview.survey;
    let changes_nothing = !has_content
        && traces.counter == below.counter
        && !preview.has_diagnostics
        && !preview.reads_new_file;
    if preview.asks_about_modules {
        Some(Layer::Refused(LayerRefusal::AsksAboutModules))
    } else if let Some(leak) = leak {
        Some(Layer::Refused(LayerRefusal::Leaks(leak.clone())))
    } else if changes_nothing {
        Some(Layer::Empty)
    } else if reopens(&traces.unnamed_namespaces, &below.unnamed_namespaces) {
        Some(Layer::Refused(LayerRefusal::ReopensUnnamedNamespace))
    } else {
        None
    }
}

/// Why a header's code is not worth compiling, if its preprocessed text alone says so.
pub fn judge_preview_for_code(
    preview: &Preview,
    below: &Below,
    sharing: Sharing,
) -> Option<CodeCause> {
    if sharing == Sharing::DeclarationsOnly {
        Some(CodeCause::NotNeeded)
    } else if sharing == Sharing::WhereItPays && !layout::code_pays(preview.survey.body_tokens) {
        Some(CodeCause::DoesNotPay)
    } else if preview.survey.traces.has_late_constants || below.has_late_constants {
        Some(CodeCause::LateConstants)
    } else {
        None
    }
}

/// Halves a run of `headers` that was refused, if one of them alone may be the cause.
///
/// An error is nearly always one in a plain program too, so looking for its header would be wasted.
pub fn after_refusal(refusal: LayerRefusal, headers: usize) -> Layer {
    let is_final =
        matches!(refusal, LayerRefusal::AsksAboutModules | LayerRefusal::DoesNotCompile { .. });
    if headers == 1 || is_final {
        return Layer::Refused(refusal);
    }
    Layer::Split(headers / 2, SplitCause::Refused)
}

/// Judges what Clang said of a header as a module.
pub fn judge_diagnostics(said: &[Diagnostic]) -> Result<(), LayerRefusal> {
    if let Some(error) = said.iter().find(|diagnostic| diagnostic.is_error()) {
        return Err(LayerRefusal::DoesNotCompile { clang_said: error.message.clone() });
    }
    let is_open = |warning| Guard::OpenWarnings.is_on() && is_one_of(OPEN_WARNINGS, warning);
    if said.iter().any(|warning| is_open(warning) || is_about_modules(warning)) {
        return Err(LayerRefusal::WarningsDependOnLaterCode);
    }
    Ok(())
}

/// Whether [`compare_warnings`] could find anything. No such warning is on by default.
pub fn may_warn_late(survey: &Survey, below: &Below, options: &[String]) -> bool {
    let enables = |option: &String| {
        option.starts_with("-pedantic")
            || option.starts_with("--warning")
            || (option.starts_with("-W") && !option.starts_with("-Wno-"))
    };
    survey.enables_warning || below.replays_warning || options.iter().any(enables)
}

/// Clang warns of unused declarations at the end of a program, and never for those of a module.
pub fn compare_warnings(
    as_module: &[Diagnostic],
    as_text: &[Diagnostic],
) -> Result<(), LayerRefusal> {
    if Guard::LateWarnings.is_on() && as_module.len() != as_text.len() {
        return Err(LayerRefusal::WarningsDependOnLaterCode);
    }
    Ok(())
}

/// What a plain program runs, or has the C++ library call, must stay in providers.
pub fn judge_code(code: &Object) -> Result<(), CodeCause> {
    if let Some(name) = Guard::KnownKinds.heed(code.unknown_kind.clone()) {
        return Err(CodeCause::UnknownKind { name });
    }
    if Guard::ReplacedAllocation.is_on() && code.replaces_allocation() {
        return Err(CodeCause::ReplacesAllocation);
    }
    if Guard::OwnStartUp.is_on() && start_up::is_its_own(code) {
        return Err(CodeCause::OwnStartUp);
    }
    Ok(())
}

/// From a module, a template's initializers run before all others, and with an older Clang so does a
/// `constructor` function. In a plain program, those of inline variables go first.
pub fn judge_initializers(code: &Object, below: &[&Object]) -> Result<(), LayerRefusal> {
    let has_initializers = code.sections.iter().any(|it| it.role == Role::Initializers);
    if code.has_unread_relocations && has_initializers {
        return Err(LayerRefusal::UnknownInitializers);
    }
    if Guard::EarlyInitializers.is_on() && start_up::has_constructor_function(code) {
        return Err(LayerRefusal::EarlyConstructor);
    }
    match Guard::EarlyInitializers.heed(start_up::sensitive_instantiation(code, below)) {
        Some(variable) => Err(LayerRefusal::EarlyInitializer { variable }),
        None => Ok(()),
    }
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

/// A library's headers may share an unnamed namespace of its own, as each stands alone.
fn reopens(own: &UnnamedNamespaces, below: &UnnamedNamespaces) -> bool {
    let clashes = |(holder, author): (&String, &Author)| {
        let other = below.get(holder);
        other.is_some_and(|other| holder.is_empty() || *author.max(other) == Author::Project)
    };
    Guard::UnnamedNamespaces.is_on() && own.iter().any(clashes)
}

fn is_one_of(flags: &[&str], diagnostic: &Diagnostic) -> bool {
    flags.iter().any(|flag| diagnostic.message.contains(flag))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::sharing::tests::object;
    use crate::wire::Code;

    #[test]
    fn a_header_is_empty_only_if_nothing_shows_that_it_was_read() {
        let judge = |preview| judge_preview(&preview, &Below::default());
        assert_eq!(judge(Preview::default()), Some(Layer::Empty));
        assert_eq!(judge(Preview { reads_new_file: true, ..Preview::default() }), None);
        assert_eq!(judge(Preview { has_diagnostics: true, ..Preview::default() }), None);
        let counted = Below { counter: 1, ..Below::default() };
        assert_eq!(judge_preview(&Preview::default(), &counted), None);
    }

    #[test]
    fn only_one_layer_may_open_the_unnamed_namespace() {
        let at_top = || UnnamedNamespaces::from([(String::new(), Author::Project)]);
        let traces = Traces { unnamed_namespaces: at_top(), ..Traces::default() };
        let survey = Survey { has_content: true, traces, ..Survey::default() };
        let preview = Preview { survey, ..Preview::default() };
        assert_eq!(judge_preview(&preview, &Below::default()), None);
        let below = Below { unnamed_namespaces: at_top(), ..Below::default() };
        let refused = Layer::Refused(LayerRefusal::ReopensUnnamedNamespace);
        assert_eq!(judge_preview(&preview, &below), Some(refused));
    }

    #[test]
    fn a_warning_that_later_code_could_silence_ends_the_chain() {
        let judge = |message: &str| judge_diagnostics(&[Code::ClangWarning.warning(message)]);
        assert_eq!(judge("unused variable [-Wunused-variable]"), Ok(()));
        let open = judge("inline function is not defined [-Wundefined-inline]");
        assert_eq!(open, Err(LayerRefusal::WarningsDependOnLaterCode));
    }

    #[test]
    fn a_replaced_operator_new_is_not_shared() {
        assert_eq!(judge_code(&object(&["inline f", "function g"])), Ok(()));
        assert_eq!(judge_code(&object(&["function _Znwm"])), Err(CodeCause::ReplacesAllocation));
    }
}
