//! Each faster way that can be given up, and one list of the causes. `report` has the words.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::platform::{Conflict, NeedsExecutable};
use crate::resolve::Header;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fallback {
    pub lost: Lost,
    /// The first header that it concerns, unless it concerns all.
    pub header: Option<Header>,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lost {
    Modules,
    SharedCode,
    Priming,
    Loader,
    /// The driver builds the provider anew, as the reference.
    Everything,
}

/// A `String` is the name of what is at fault, unless its comment says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    // The request and its toolchain.
    Requested,
    /// Text is wanted as a second opinion.
    Reference,
    PlatformLacks,
    /// The rules for modules rest on how Clang behaves, and this one has not been tested.
    UnknownClang,
    /// Only the driver runs an assembler of the system's.
    OwnAssembler,
    ForcedInclude,
    /// A module can lose a warning, which would then be a lost error.
    WarningsAreErrors,
    /// The optimizer may fold away a variable that a provider changes.
    Optimizes,
    LinkerArgument(String),

    // A layer that is missing.
    NotReady,
    NotStored,
    /// It reads this file, whose text is unsaved and so will soon change again.
    Unsaved(PathBuf),
    /// With what Clang said.
    DoesNotCompile(String),

    // State that would not cross a module's end.
    AsksAboutModules,
    PredefinedMacro(String),
    Pragma(String),
    /// A pragma that preprocessed output does not show.
    PossiblePragma(String),
    PushedMacro(String),
    /// A file that cannot be scanned may leave anything behind.
    Unreadable(PathBuf),
    /// Each use makes a new type, but Clang takes those of different modules for one.
    LambdaAsDefault,
    /// A module does not record that the section is writable, so Clang makes its variables constant.
    NamedSection,
    WarningsDependOnLaterCode,

    // What a module does too early or too late.
    InitializerOrder(String),
    /// Clang emits it only for an importer that uses the class, and so misses its undefined functions.
    DefinesVtable(String),
    /// A class is inspected while it is incomplete, and the answer is remembered.
    InstantiationOrder,
    /// Instantiating a template may define this function, which later code could detect.
    StatefulFriend(String),
    /// Unnamed types are numbered in another order, and the provider could read such a name.
    NumberedType,

    // Text that could change what a module below it has instantiated.
    Overloads(String),
    Specializes(String),
    Redeclares(String),
    ReopensUnnamedNamespace,
    /// With the start of the declaration.
    UnknownDeclaration(String),
    /// The provider did not compile or link, perhaps only because of modules.
    ProviderRejected,

    // A layer's compiled code.
    /// No provider is built for this target, or the cause has been given for all layers.
    NotNeeded,
    /// It has too few functions for sharing them to be any faster.
    DoesNotPay,
    /// A header asks what the compiler knows of a value, which grows until the program ends.
    LateConstants,
    OwnStartUp,
    /// A program has this inline code even if nothing uses it.
    AlwaysEmitted,
    UnknownKind(String),
    Ambiguous(String),

    // Priming.
    /// It needs shared code, and every header as a module.
    NoBase,
    ReadsOwnHeader(PathBuf),
    UsesCounter,
    /// With what Clang said.
    MakesHeaderWarn(String),
    RunsAtStart,
    /// It declares or defines something outside its own namespace, or leaves a pragma in effect.
    Escapes,

    // A provider's text as a lesson.
    /// It could reach the lessons that follow.
    HasDirective,
    TooLong,

    // A program that could tell the loader from its own process.
    StaticLibrary(String),
    ReplacesRuntime(String),
    InspectsProcess(String),
    StartsThreads(String),
    Unresolved(String),
}

impl Fallback {
    pub fn new(lost: Lost, cause: Cause) -> Self {
        Self { lost, header: None, cause }
    }

    pub fn at(header: &Header, lost: Lost, cause: Cause) -> Self {
        Self { lost, header: Some(header.clone()), cause }
    }
}

impl From<Conflict> for Cause {
    fn from(conflict: Conflict) -> Self {
        match conflict {
            Conflict::Ambiguous(name) => Self::Ambiguous(name),
            Conflict::UnknownKind(name) => Self::UnknownKind(name),
        }
    }
}

impl From<NeedsExecutable> for Cause {
    fn from(need: NeedsExecutable) -> Self {
        match need {
            NeedsExecutable::ReplacesRuntime(name) => Self::ReplacesRuntime(name),
            NeedsExecutable::InspectsProcess(name) => Self::InspectsProcess(name),
            NeedsExecutable::StartsThreads(name) => Self::StartsThreads(name),
            NeedsExecutable::Unresolved(name) => Self::Unresolved(name),
            NeedsExecutable::UnknownKind(name) => Self::UnknownKind(name),
        }
    }
}
