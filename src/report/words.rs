//! The code and the sentence for each cause. Nothing ever reads these back.

use crate::plan::{
    Clash, CodeCause, ExecutableCause, Fallback, LayerRefusal, Leak, PrimingCause, ProviderHazard,
    TextCause,
};
use crate::resolve::Header;
use crate::store::{RebuildCause, Unstorable};
use crate::util::text::demangle;
use crate::wire::{CacheNote, NoteCode};

pub fn rebuild(subject: &str, cause: &RebuildCause) -> CacheNote {
    let code = match cause {
        RebuildCause::Input(..) => NoteCode::InputChanged,
        RebuildCause::Key(_) => NoteCode::KeyChanged,
        RebuildCause::FactChanged => NoteCode::FactChanged,
        RebuildCause::FileDamaged { .. }
        | RebuildCause::FileDeleted { .. }
        | RebuildCause::FolderDeleted
        | RebuildCause::Unbound => NoteCode::CacheRepaired,
    };
    CacheNote::new(code, format!("{subject} was rebuilt because {cause}"), Some(subject))
}

pub fn not_stored(subject: &str, cause: &Unstorable) -> CacheNote {
    let why = match cause {
        Unstorable::InputChanged(path) => &format!("{} keeps changing", path.display()),
        Unstorable::Unwatched => "what its tools read cannot be recorded",
        Unstorable::OnUnstored => "it rests on something that is not stored",
        Unstorable::Varies => "it could differ in another process",
        Unstorable::CutShort => "it was stopped, or crashed",
        Unstorable::Impure => "the provider read the clock or entropy",
        Unstorable::Unconfined => "the provider ran without the sandbox",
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
                ExecutableCause::NoLoader => "this platform cannot load a provider",
            };
            let message = format!("{why}, so the provider is built anew and runs unconfined");
            CacheNote::new(NoteCode::PlainExecutable, message, None)
        }
    }
}

fn all_text(cause: TextCause) -> &'static str {
    match cause {
        TextCause::Requested => "the request asks for the clang-textual backend",
        TextCause::Unwatched => {
            "this Clang is linked statically or cannot be watched, so what it reads cannot be \
             recorded or cached"
        }
        TextCause::CachePathHasEquals => {
            "the cache's path has a `=`, which Clang cannot take in the path of a module"
        }
        TextCause::ForcedInclude => {
            "-imacros, or -include in a config file, acts before any module could"
        }
        TextCause::Reference => "every header is included as text, for a second opinion",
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
        LayerRefusal::ReopensUnnamedNamespace => {
            "it reopens an unnamed namespace of an earlier header".to_owned()
        }
        LayerRefusal::WarningsDependOnLaterCode => {
            "its warnings depend on the code that follows it".to_owned()
        }
        LayerRefusal::EarlyInitializer { variable } => {
            format!("it instantiates `{variable}`, whose initializer would run too early")
        }
        LayerRefusal::KeepsChanging => "it keeps changing while it is compiled".to_owned(),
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
        Leak::LambdaAsDefault => "a template has a lambda as a default argument".to_owned(),
    }
}

fn code_cause(cause: &CodeCause) -> String {
    let text = match cause {
        CodeCause::NotNeeded => "no provider needs it",
        CodeCause::PlatformLacks => "this platform cannot share code",
        CodeCause::Libcxx => "libc++ hides its functions",
        CodeCause::Visibility => "-fvisibility may hide its functions",
        CodeCause::Optimizes => "the optimizer may fold away a variable that a provider changes",
        CodeCause::DoesNotCompile => "Clang fails or warns when it compiles all of it",
        CodeCause::DoesNotLink => "it does not link on its own",
        CodeCause::OrdinaryFunction => "it defines a function that is not inline",
        CodeCause::OwnStartUp => "it has code that runs when a program or a thread starts",
        CodeCause::Conflict(conflict) => return clash(conflict),
    };
    text.to_owned()
}

fn clash(clash: &Clash) -> String {
    let (what, symbol) = match clash {
        Clash::OwnString { text } => return format!("it has its own copy of the string {text:?}"),
        Clash::OwnCopy { symbol: None } => {
            return "it has its own copy of a static variable".to_owned();
        }
        Clash::OwnCopy { symbol: Some(symbol) } => ("has its own copy of", symbol),
        Clash::SkipsInitializer { symbol } => ("would skip the initializer of", symbol),
        Clash::Hides { symbol } => ("hides", symbol),
        Clash::NeedsHidden { symbol } => ("needs the hidden", symbol),
        Clash::NeedsPrivate { symbol } => ("needs the private", symbol),
        Clash::NeedsUndefined { symbol } => ("needs the undefined", symbol),
    };
    format!("it {what} `{}`", demangle(symbol))
}

fn priming_cause(cause: &PrimingCause) -> String {
    match cause {
        PrimingCause::NoBase => {
            "it needs libstdc++, no optimization, and every header as a module".to_owned()
        }
        PrimingCause::KeepsChanging => "a header keeps changing while it is compiled".to_owned(),
        PrimingCause::DoesNotCompile => "it does not compile and link".to_owned(),
        PrimingCause::ReadsOwnHeader { path } => {
            format!("it includes {path}, which the context's headers do not")
        }
        PrimingCause::UsesCounter => "it uses __COUNTER__".to_owned(),
        PrimingCause::MakesHeaderWarn { clang_said } => {
            format!("it makes a header warn ({clang_said})")
        }
        PrimingCause::RunsAtStart => "it brings in code that runs when a program starts".to_owned(),
        PrimingCause::Provider(hazard) => {
            format!("the provider conflicts with it, as {}", provider_hazard(*hazard))
        }
        PrimingCause::ProviderRejected => "the provider conflicts with it".to_owned(),
        PrimingCause::Conflict(conflict) => clash(conflict),
    }
}

fn provider_hazard(hazard: ProviderHazard) -> &'static str {
    match hazard {
        ProviderHazard::IncludesText => "it includes a header as text",
        ProviderHazard::AddsToStd => "it adds to namespace std",
        ProviderHazard::Specializes => "it specializes a template",
        ProviderHazard::UsesHeaderMacro => "a header's macro may specialize a template for it",
    }
}
