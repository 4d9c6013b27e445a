//! Each faster way that can be given up, and every cause of that. `report` has the words.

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
    /// What Clang reads cannot be recorded, so no module could be checked or stored.
    Unwatched,
    CachePathHasEquals,
    ForcedInclude,
    /// Text is wanted as a second opinion.
    Reference,
    ProviderReopensUnnamedNamespace,
    ProviderRejected,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExecutableCause {
    Requested,
    NoLoader,
}

/// Why a header cannot be a module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LayerRefusal {
    DoesNotCompile { clang_said: String },
    Leaks(Leak),
    ReopensUnnamedNamespace,
    WarningsDependOnLaterCode,
    EarlyInitializer { variable: String },
    KeepsChanging,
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
    /// Each use makes a new type, but Clang takes those of different modules for one.
    LambdaAsDefault,
}

/// Why a layer's functions are not compiled once for all providers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CodeCause {
    /// No provider is built for this target, or a cause in a layer below has been given.
    NotNeeded,
    PlatformLacks,
    /// All of libc++'s code is hidden.
    Libcxx,
    Visibility,
    /// The optimizer may fold away a variable that a provider changes.
    Optimizes,
    /// Clang failed or warned, and a warning belongs only to programs that use the function.
    DoesNotCompile,
    DoesNotLink,
    /// A plain program defines and links such a function whether or not it is used.
    OrdinaryFunction,
    OwnStartUp,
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
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PrimingCause {
    /// It needs shared code, and every header as a module.
    NoBase,
    KeepsChanging,
    DoesNotCompile,
    ReadsOwnHeader {
        path: String,
    },
    UsesCounter,
    MakesHeaderWarn {
        clang_said: String,
    },
    RunsAtStart,
    Provider(ProviderHazard),
    /// The provider did not compile or link with it.
    ProviderRejected,
    Conflict(Clash),
}

/// How a provider could change what a primed instantiation means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProviderHazard {
    IncludesText,
    AddsToStd,
    Specializes,
    UsesHeaderMacro,
}
