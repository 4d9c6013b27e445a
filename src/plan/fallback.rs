//! Each faster way that can be given up, and every cause of that. `report` has the words.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::resolve::Header;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fallback {
    /// No header is a module.
    AllText(TextCause),
    /// This header, and those after it, are not modules.
    TextFrom(Header, LayerRefusal),
    /// The provider compiles the functions of this header, or of all, for itself.
    UnsharedCode(Option<Header>, CodeCause),
    Unprimed(PrimingCause),
    Executable(ExecutableCause),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TextCause {
    Requested,
    /// The rules for modules rest on how Clang behaves, and this one has not been tested.
    UnknownClang,
    ForcedInclude,
    /// Text is wanted as a second opinion.
    Reference,
    /// The project's code asks whether modules are on, and is owed the plain answer.
    AsksAboutModules,
    /// The provider has a thread-local variable that only an executable can have as it is written.
    StaticTls,
    /// The provider's code spells where a header is, and a module knows only its place in any checkout.
    NamesPlace,
    ProviderReopensUnnamedNamespace,
    ProviderRejected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExecutableCause {
    Requested,
    /// Only the driver runs an assembler of the system's.
    OwnAssembler,
}

/// Why a header cannot be a module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LayerRefusal {
    DoesNotCompile {
        clang_said: String,
    },
    Leaks(Leak),
    AsksAboutModules,
    /// Its initializers cannot be checked, because its object cannot be made or read.
    UnknownInitializers,
    ReopensUnnamedNamespace,
    WarningsDependOnLaterCode,
    EarlyConstructor,
    EarlyInitializer {
        variable: String,
    },
    /// It reads this file, whose text is unsaved and so will soon change again.
    Unsaved {
        path: PathBuf,
    },
    NotStored,
    /// The provider did not wait for it.
    NotReady,
}

/// State that a header leaves behind, and that would not cross a module's boundary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Leak {
    PredefinedMacro {
        name: String,
    },
    Pragma {
        name: String,
    },
    /// A pragma that preprocessed output does not show.
    PossiblePragma {
        name: String,
    },
    PushedMacro {
        name: String,
    },
    /// A file that cannot be scanned may leave anything behind.
    Unreadable {
        path: PathBuf,
    },
    /// Each use makes a new type, but Clang takes those of different modules for one.
    LambdaAsDefault,
    /// A module does not record that the section is writable, so Clang makes its variables constant.
    NamedSection,
}

/// Why a layer's functions are not compiled once for all providers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CodeCause {
    /// No provider is built for this target, or a cause in a layer below has been given.
    NotNeeded,
    /// It has too few functions for that to be any faster.
    DoesNotPay,
    PlatformLacks,
    /// All of libc++'s code is hidden.
    Libcxx,
    Visibility,
    /// The optimizer may fold away a variable that a provider changes.
    Optimizes,
    LinkerOption {
        option: String,
    },
    /// Clang failed or warned, and a warning belongs only to programs that use the function.
    DoesNotCompile {
        clang_said: String,
    },
    DoesNotLink {
        linker_said: String,
    },
    /// The C++ library must be loaded with whatever defines `operator new`.
    ReplacesAllocation,
    OwnStartUp,
    /// Its object has this section, symbol or relocation, which is of no kind known to be safe.
    UnknownKind {
        name: String,
    },
    /// It or a layer below asks what the compiler knows, which grows until the program ends.
    LateConstants,
    Conflict(Clash),
}

/// How the layer code that a provider can reach would differ from that of one program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Clash {
    SkipsInitializer {
        symbol: String,
    },
    Hides {
        symbol: String,
    },
    /// A variable without a name has no symbol.
    OwnCopy {
        symbol: Option<String>,
    },
    OwnString {
        text: String,
    },
    NeedsHidden {
        symbol: String,
    },
    NeedsPrivate {
        symbol: String,
    },
    NeedsUndefined {
        symbol: String,
    },
    /// A support library needs it, and only a layer has it.
    OnlyInLayer {
        symbol: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PrimingCause {
    /// It needs shared code, and every header as a module.
    NoBase,
    NotStored,
    DoesNotCompile {
        tool_said: String,
    },
    ReadsOwnHeader {
        path: String,
    },
    UsesCounter,
    LateConstants,
    MakesHeaderWarn {
        clang_said: String,
    },
    RunsAtStart,
    /// It declares or defines something outside its own namespace, or leaves a pragma in effect.
    Escapes,
    UnknownKind {
        name: String,
    },
    /// Instantiating a template may define this function, which a provider could then detect.
    StatefulFriend {
        name: String,
    },
    Provider(ProviderHazard),
    /// The provider did not compile or link with it.
    ProviderRejected,
    Conflict(Clash),
}

/// How a provider could change what a primed instantiation means.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProviderHazard {
    /// A name that the headers spell, so perhaps an overload, a specialization or a definition.
    Declares {
        name: String,
    },
    Operator,
    Friend,
    Linkage,
    Pragma,
    Unread {
        near: String,
    },
}
