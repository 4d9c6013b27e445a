//! The code and the sentence for each cause. Nothing ever reads these back.

use crate::plan::checkout::Tie;
use crate::plan::{
    Clash, CodeCause, ExecutableCause, Fallback, LayerRefusal, Leak, PrimingCause, ProviderHazard,
    TextCause,
};
use crate::platform::{NeedsLinker, Platform};
use crate::resolve::Header;
use crate::store::remote::RemoteTrouble;
use crate::store::{RebuildCause, Unstorable};
use crate::util::text::demangle;
use crate::wire::{CacheNote, NoteCode};

const LATE_CONSTANTS: &str =
    "a header uses `__builtin_constant_p` or its like, whose answer later code can change";

pub fn rebuild(subject: &str, cause: &RebuildCause) -> CacheNote {
    let message = format!("{subject} was rebuilt because {cause}");
    CacheNote::new(rebuild_code(cause), message, Some(subject))
}

pub fn later_rebuild(subject: &str, cause: &RebuildCause) -> CacheNote {
    let message = format!("{subject} is being rebuilt because {cause}");
    CacheNote::new(rebuild_code(cause), message, Some(subject))
}

/// `last_failure` is why the background gave up on it, a short while ago.
pub fn building_behind(subject: &str, last_failure: Option<&str>) -> CacheNote {
    let message = match last_failure {
        None => format!("{subject} is not waited for, and is built in the background"),
        Some(why) => {
            format!("{subject} is not waited for, and could not be built in the background: {why}")
        }
    };
    CacheNote::new(NoteCode::BuildingBehind, message, Some(subject))
}

pub fn linker_started(cause: &NeedsLinker) -> CacheNote {
    let why = match cause {
        NeedsLinker::PlatformLacks => "this platform has no other way to link",
        NeedsLinker::Options => "Clang gives it options or objects of its own",
        NeedsLinker::Libraries => "a symbol has several versions, or may be in a static library",
        NeedsLinker::ThreadLocal => "the provider uses a thread-local variable",
        NeedsLinker::EqualStrings => "the provider has equal strings for it to merge",
        NeedsLinker::UnknownKind(name) => &format!("the provider's object has `{name}`"),
    };
    CacheNote::new(NoteCode::LinkerStarted, format!("the linker was started: {why}"), None)
}

fn rebuild_code(cause: &RebuildCause) -> NoteCode {
    match cause {
        RebuildCause::Input(..) => NoteCode::InputChanged,
        RebuildCause::Key(_) | RebuildCause::HasLessons => NoteCode::KeyChanged,
        RebuildCause::FactChanged => NoteCode::FactChanged,
        RebuildCause::FileDamaged { .. }
        | RebuildCause::FileDeleted { .. }
        | RebuildCause::FolderDeleted
        | RebuildCause::PrimingGone
        | RebuildCause::Unbound => NoteCode::CacheRepaired,
    }
}

pub fn not_stored(subject: &str, cause: &Unstorable) -> CacheNote {
    let why = match cause {
        Unstorable::InputChanged(path) => &format!("{} keeps changing", path.display()),
        Unstorable::Unwatched(doubt) => &format!(
            "its tools cannot be watched, and may have looked for files that they do not list ({doubt})"
        ),
        Unstorable::OnUnstored => "it rests on something that is not stored",
        Unstorable::Varies => "it could differ in another process",
        Unstorable::CutShort => "it was stopped, or crashed",
        Unstorable::ToolFailed(said) => {
            &format!("a tool failed in a way that may not be the code's doing ({said})")
        }
        Unstorable::RanOut => "the provider asked for memory or the like, and got none",
        Unstorable::TooLarge => "its output is over 4 MiB",
        Unstorable::Impure => "the provider read the clock, entropy or the machine's state",
        Unstorable::Unconfined => "the provider ran without the sandbox",
        Unstorable::Pending => "it waits for the compiler's answers",
        Unstorable::Reference => "it is a reference",
        Unstorable::Contended => "another request was making it too",
    };
    CacheNote::new(NoteCode::NotStored, format!("{subject} is not stored: {why}"), Some(subject))
}

pub fn fallback(fallback: &Fallback) -> CacheNote {
    match fallback {
        Fallback::AllText(cause) => {
            CacheNote::new(NoteCode::HeadersAsText, all_text(*cause).to_owned(), None)
        }
        Fallback::TextFrom(header, refusal) => {
            let why = layer_refusal(refusal);
            let message = format!("{header} and any headers after it are included as text: {why}");
            CacheNote::new(NoteCode::HeadersAsText, message, Some(header.as_str()))
        }
        Fallback::UnsharedCode(header, cause) => {
            let message = format!("a layer's compiled code is not used: {}", code_cause(cause));
            CacheNote::new(NoteCode::CodeNotShared, message, header.as_ref().map(Header::as_str))
        }
        Fallback::Unprimed(cause) => {
            let message = format!("priming is not used: {}", priming_cause(cause));
            CacheNote::new(NoteCode::PrimingNotUsed, message, None)
        }
        Fallback::Executable(cause) => {
            let why = match cause {
                ExecutableCause::Requested => "the request asks for the clang-plain backend",
                ExecutableCause::OwnAssembler => "the options ask for the system's assembler",
            };
            let message = format!("{why}, so the provider is built anew and runs unconfined");
            CacheNote::new(NoteCode::PlainExecutable, message, None)
        }
    }
}

fn all_text(cause: TextCause) -> &'static str {
    match cause {
        TextCause::Requested => "the request asks for the clang-textual backend",
        TextCause::UnknownClang => {
            "every header is included as text: this Clang is newer than any that cosmo-eval was tested with"
        }
        TextCause::ForcedInclude => {
            "-imacros, or -include in a config file, acts before any module could"
        }
        TextCause::Reference => "every header is included as text, for a second opinion",
        TextCause::AsksAboutModules => {
            "every header is included as text: the project's code asks whether modules are on"
        }
        TextCause::NamesPlace => {
            "every header is included as text: the provider's code spells the path of a header"
        }
        TextCause::StaticTls => {
            "every header is included as text: a thread-local variable's `tls_model` must be replaced"
        }
        TextCause::ProviderReopensUnnamedNamespace => {
            "every header is included as text: the provider reopens a header's unnamed namespace"
        }
        TextCause::ProviderRejected => {
            "every header is included as text: the provider does not compile against modules"
        }
    }
}

fn layer_refusal(refusal: &LayerRefusal) -> String {
    match refusal {
        LayerRefusal::DoesNotCompile { clang_said } => {
            format!("it does not compile as a module ({clang_said})")
        }
        LayerRefusal::Leaks(leak) => self::leak(leak),
        LayerRefusal::AsksAboutModules => "it asks whether modules are on".to_owned(),
        LayerRefusal::UnknownInitializers => "its initializers cannot be checked".to_owned(),
        LayerRefusal::ReopensUnnamedNamespace => {
            "it reopens an unnamed namespace of an earlier header".to_owned()
        }
        LayerRefusal::WarningsDependOnLaterCode => {
            "its warnings depend on the code that follows it".to_owned()
        }
        LayerRefusal::EarlyConstructor => {
            "it has a `constructor` function, which could run too early".to_owned()
        }
        LayerRefusal::EarlyInitializer { variable } => {
            format!("it instantiates `{variable}`, whose initializer would run too early")
        }
        LayerRefusal::Unsaved { path } => format!("it reads {}, which is unsaved", path.display()),
        LayerRefusal::NotStored => "its module could not be stored".to_owned(),
        LayerRefusal::NotReady => "its module was not ready in time".to_owned(),
    }
}

fn leak(leak: &Leak) -> String {
    match leak {
        Leak::PredefinedMacro { name } => {
            format!("it changes the predefined or command-line macro `{name}`")
        }
        Leak::Pragma { name } => format!("it leaves `#pragma {name}` in effect"),
        Leak::PossiblePragma { name } => format!("it may leave `#pragma {name}` in effect"),
        Leak::PushedMacro { name } => format!("it leaves `#pragma push_macro(\"{name}\")` open"),
        Leak::Unreadable { path } => format!("{} cannot be scanned for pragmas", path.display()),
        Leak::NamedSection => "it may put a variable in a named section".to_owned(),
        Leak::LambdaAsDefault => "a template has a lambda as a default argument".to_owned(),
    }
}

pub fn code_cause(cause: &CodeCause) -> String {
    let text = match cause {
        CodeCause::NotNeeded => "no provider needs it",
        CodeCause::DoesNotPay => "it has too few functions for that to be faster",
        CodeCause::PlatformLacks => "this platform cannot share code",
        CodeCause::Libcxx => "libc++ hides its functions",
        CodeCause::Visibility => "-fvisibility may hide its functions",
        CodeCause::Optimizes => "the optimizer may fold away a variable that a provider changes",
        CodeCause::LinkerOption { option } => {
            return format!("the linker's option `{option}` may change how names are bound");
        }
        CodeCause::DoesNotCompile { clang_said } => {
            &format!("Clang fails or warns when it compiles all of it ({clang_said})")
        }
        CodeCause::DoesNotLink { linker_said } => {
            &format!("it does not link on its own ({linker_said})")
        }
        CodeCause::ReplacesAllocation => "it replaces `operator new` or `operator delete`",
        CodeCause::OwnStartUp => "it has code that runs when a program or a thread starts",
        CodeCause::LateConstants => LATE_CONSTANTS,
        CodeCause::UnknownKind { name } => return unknown_kind(name),
        CodeCause::Conflict(conflict) => return clash(conflict),
    };
    text.to_owned()
}

fn unknown_kind(name: &str) -> String {
    format!("its object has `{name}`, which is not known to be safe in a shared object")
}

fn clash(clash: &Clash) -> String {
    let (what, symbol) = match clash {
        Clash::OwnString { text } => return format!("it has its own copy of the string {text:?}"),
        Clash::OwnCopy { symbol: None } => {
            return "it has its own copy of a static variable".to_owned();
        }
        Clash::OwnCopy { symbol: Some(symbol) } => ("has its own copy of", symbol),
        Clash::SkipsInitializer { symbol } => ("would skip the initializer of", symbol),
        Clash::OnlyInLayer { symbol } => ("would give a support library", symbol),
        Clash::Hides { symbol } => ("hides", symbol),
        Clash::NeedsHidden { symbol } => ("needs the hidden", symbol),
        Clash::NeedsPrivate { symbol } => ("needs the private", symbol),
        Clash::NeedsUndefined { symbol } => ("needs the undefined", symbol),
    };
    format!("it {what} `{}`", demangle(symbol))
}

pub fn priming_cause(cause: &PrimingCause) -> String {
    match cause {
        PrimingCause::NoBase => {
            "it needs libstdc++, no optimization, and every header as a module".to_owned()
        }
        PrimingCause::NotStored => "its module could not be stored".to_owned(),
        PrimingCause::DoesNotCompile { tool_said } => {
            format!("it does not compile and link ({tool_said})")
        }
        PrimingCause::ReadsOwnHeader { path } => {
            format!("it includes {path}, which the context's headers do not")
        }
        PrimingCause::UsesCounter => "it uses __COUNTER__".to_owned(),
        PrimingCause::MakesHeaderWarn { clang_said } => {
            format!("it makes a header warn ({clang_said})")
        }
        PrimingCause::RunsAtStart => "it brings in code that runs when a program starts".to_owned(),
        PrimingCause::LateConstants => LATE_CONSTANTS.to_owned(),
        PrimingCause::UnknownKind { name } => unknown_kind(name),
        PrimingCause::Escapes => "it has effects outside its own namespace".to_owned(),
        PrimingCause::StatefulFriend { name } => {
            format!("instantiating a template could define `{name}`, which is declared elsewhere")
        }
        PrimingCause::Provider(hazard) => format!(
            "the provider {}; in an unnamed namespace, its own declarations are harmless",
            provider_hazard(hazard)
        ),
        PrimingCause::ProviderRejected => "the provider conflicts with it".to_owned(),
        PrimingCause::Conflict(conflict) => clash(conflict),
    }
}

fn provider_hazard(hazard: &ProviderHazard) -> String {
    match hazard {
        ProviderHazard::Declares { name } => format!("declares `{name}`, which a header may use"),
        ProviderHazard::Operator => "declares an operator".to_owned(),
        ProviderHazard::Friend => "has a friend that may be a header's function".to_owned(),
        ProviderHazard::Linkage => "has `extern` within a namespace".to_owned(),
        ProviderHazard::Pragma => "has a pragma".to_owned(),
        ProviderHazard::Unread { near } => {
            format!("has a declaration of no known kind, at `{near}`")
        }
    }
}

pub fn remote_trouble(url: &str, trouble: &RemoteTrouble) -> CacheNote {
    let message = match trouble {
        RemoteTrouble::Unreachable(why) => format!("the remote cache {url} is not used: {why}"),
        RemoteTrouble::TooSlow => format!("the remote cache {url} is not used: it is too slow"),
        RemoteTrouble::Empty => {
            format!("nothing has been pushed to the remote cache {url}; check the address")
        }
        RemoteTrouble::NotUnpacked(why) => {
            format!("an entry of the remote cache {url} could not be stored here: {why}")
        }
        RemoteTrouble::Untrusted(signer) => format!(
            "the remote cache {url} has entries that are ignored: `trusted-keys` lacks {signer}"
        ),
        RemoteTrouble::Damaged(name) => {
            format!(
                "the remote cache {url} has entries that are ignored: {name} is damaged or gone"
            )
        }
    };
    CacheNote::new(NoteCode::RemoteNotUsed, message, None)
}

pub fn tied_layer(layer: &str, tie: Tie) -> CacheNote {
    let why = match tie {
        Tie::HoldsPath => "its code holds a file's path, as from `__FILE__` or `assert`",
        Tie::MayHoldPath => "it can ask for a file's path, as with `std::source_location`",
        Tie::Include => "it includes a file by an absolute path, or through `..`",
        Tie::Diagnostics => "Clang warns of it or refuses it, and names its files",
    };
    let message = format!("{layer} serves only this checkout: {why}");
    CacheNote::new(NoteCode::LayerNotShared, message, Some(layer))
}

pub fn no_loader() -> CacheNote {
    let message = match Platform::current() {
        Platform::Portable => {
            "the portable platform has no resident compiler, loader or sandbox, so a provider is \
             linked as an executable and runs unconfined"
        }
        Platform::Linux => {
            "with no loader, a provider is linked as an executable and runs unconfined"
        }
    };
    CacheNote::new(NoteCode::PlatformLacks, message.to_owned(), None)
}
