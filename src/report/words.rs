//! The code and the sentence for each cause. Nothing ever reads these back.

use super::Behind;
use crate::plan::{Cause, Fallback, Lost};
use crate::platform::Platform;
use crate::resolve::Header;
use crate::store::remote::RemoteError;
use crate::store::{RebuildCause, Unstorable};
use crate::util::text::demangle;
use crate::wire::{CacheNote, NoteCode};

pub fn rebuild(subject: &str, cause: &RebuildCause) -> CacheNote {
    let message = format!("{subject} was rebuilt because {cause}");
    CacheNote::new(rebuild_code(cause), message, Some(subject))
}

pub fn later_rebuild(subject: &str, cause: &RebuildCause) -> CacheNote {
    let message = format!("{subject} must be rebuilt because {cause}");
    CacheNote::new(rebuild_code(cause), message, Some(subject))
}

pub fn building_behind(subject: &str, behind: &Behind) -> CacheNote {
    let fate = match behind {
        Behind::Nobody => "is left to the next command that compiles with these headers".to_owned(),
        Behind::Background => "is built in the background".to_owned(),
        Behind::Failed(why) => format!("could not be built in the background: {why}"),
    };
    let message = format!("{subject} is not waited for, and {fate}");
    CacheNote::new(NoteCode::BuildingBehind, message, Some(subject))
}

fn rebuild_code(cause: &RebuildCause) -> NoteCode {
    match cause {
        RebuildCause::Input(..) => NoteCode::InputChanged,
        RebuildCause::Key(_) | RebuildCause::LayerChanged | RebuildCause::HasLessons => {
            NoteCode::KeyChanged
        }
        RebuildCause::FactChanged => NoteCode::FactChanged,
        RebuildCause::FileDamaged { .. }
        | RebuildCause::FileDeleted { .. }
        | RebuildCause::FolderDeleted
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
        Unstorable::ImpureLibrary(what) => &format!(
            "a support library used {what} to start or to seed a hash table; set `assume-pure` if that never reaches the output"
        ),
        Unstorable::Unconfined => "the provider ran without the sandbox",
        Unstorable::Pending => "it waits for the compiler's answers",
        Unstorable::Reference => "it is a reference",
        Unstorable::Contended => "another request was making it too",
    };
    CacheNote::new(NoteCode::NotStored, format!("{subject} is not stored: {why}"), Some(subject))
}

pub fn fallback(Fallback { lost, header, cause }: &Fallback) -> CacheNote {
    let why = self::cause(cause);
    let (code, message) = match (lost, header) {
        (Lost::Modules, _) if *cause == Cause::Requested => {
            (NoteCode::HeadersAsText, "the request asks for the clang-textual backend".to_owned())
        }
        (Lost::Modules, None) => {
            (NoteCode::HeadersAsText, format!("headers are included as text: {why}"))
        }
        (Lost::Modules, Some(header)) => (
            NoteCode::HeadersAsText,
            format!("{header} and any headers after it are included as text: {why}"),
        ),
        (Lost::SharedCode, _) => {
            (NoteCode::CodeNotShared, format!("a layer's compiled code is not used: {why}"))
        }
        (Lost::Priming, _) => (NoteCode::PrimingNotUsed, format!("priming is not used: {why}")),
        (Lost::Loader, _) if Platform::current() == Platform::Portable => {
            let message = "the portable platform has no resident compiler, loader or sandbox, so a \
                           provider is linked as an executable and runs unconfined";
            (NoteCode::PlatformLacks, message.to_owned())
        }
        (Lost::Loader, _) => {
            (NoteCode::LinkerStarted, format!("the provider is linked as an executable: {why}"))
        }
        (Lost::Everything, _) => (
            NoteCode::PlainExecutable,
            format!("{why}, so the provider is built anew and runs unconfined"),
        ),
    };
    CacheNote::new(code, message, header.as_ref().map(Header::as_str))
}

pub fn cause(cause: &Cause) -> String {
    let text = match cause {
        Cause::Requested => "the request asks for the clang-plain backend",
        Cause::Reference => "a second opinion is wanted",
        Cause::PlatformLacks => "this platform has no faster way",
        Cause::UnknownClang => "this Clang is newer than any that cosmo-eval was tested with",
        Cause::OwnAssembler => "the options ask for the system's assembler",
        Cause::ForcedInclude => {
            "-imacros, or -include in a config file, acts before any module could"
        }
        Cause::WarningsAreErrors => "warnings are errors, and a module can lose a warning",
        Cause::Optimizes => "the optimizer may fold away a variable that a provider changes",
        Cause::LinkerArgument(argument) => &format!("Clang gives the linker `{argument}`"),

        Cause::NotReady => "its module is not built yet",
        Cause::NotStored => "its module could not be stored",
        Cause::Unsaved(path) => &format!("it reads {}, which is unsaved", path.display()),
        Cause::DoesNotCompile(said) => &format!("it does not compile as a module ({said})"),

        Cause::AsksAboutModules => "the code asks whether modules are on, or could tell",
        Cause::PredefinedMacro(name) => {
            &format!("it changes the predefined or command-line macro `{name}`")
        }
        Cause::Pragma(name) => &format!("it leaves `#pragma {name}` in effect"),
        Cause::PossiblePragma(name) => &format!("it may leave `#pragma {name}` in effect"),
        Cause::PushedMacro(name) => &format!("it leaves `#pragma push_macro(\"{name}\")` open"),
        Cause::Unreadable(path) => &format!("{} cannot be scanned for pragmas", path.display()),
        Cause::LambdaAsDefault => "a template has a lambda as a default argument",
        Cause::NamedSection => "it may put a variable in a named section",
        Cause::WarningsDependOnLaterCode => "its warnings depend on the code that follows it",

        Cause::InitializerOrder(name) => {
            &format!("a module would initialize `{}` out of order", demangle(name))
        }
        Cause::DefinesVtable(name) => &format!("a module would lose the {}", demangle(name)),
        Cause::InstantiationOrder => "a class template may be inspected while it is incomplete",
        Cause::StatefulFriend(name) => {
            &format!("instantiating a template could define `{name}`, which is declared elsewhere")
        }

        Cause::Overloads(name) if name == "operator" => {
            "later code adds an operator that a module's template could call"
        }
        Cause::Overloads(name) => {
            &format!("later code adds a `{name}` that a module's template could call")
        }
        Cause::Specializes(name) => {
            &format!("later code specializes `{name}` for a module's types")
        }
        Cause::NumberedType => {
            "`typeid` could show the number in a lambda's or an unnamed type's name"
        }
        Cause::Redeclares(name) => &format!("later code defines or redeclares a module's `{name}`"),
        Cause::ReopensUnnamedNamespace => "later code reopens a module's unnamed namespace",
        Cause::UnknownDeclaration(start) => {
            &format!("later code has a declaration of no known kind, at `{start}`")
        }
        Cause::ProviderRejected => "the provider does not compile against modules",

        Cause::NotNeeded => "no provider needs it",
        Cause::DoesNotPay => "it has too few functions for that to be faster",
        Cause::LateConstants => {
            "a header uses `__builtin_constant_p` or its like, whose answer later code can change"
        }
        Cause::OwnStartUp => "it has code that runs when a program or a thread starts",
        Cause::AlwaysEmitted => "it has an explicit instantiation, or code that is marked as used",
        Cause::UnknownKind(name) => {
            &format!("an object has `{name}`, which only the system's linker can link")
        }
        Cause::Ambiguous(name) => &format!("a layer has its own copy of `{}`", demangle(name)),

        Cause::NoBase => "it needs every header as a module, and no optimization",
        Cause::ReadsOwnHeader(path) => {
            &format!("it includes {}, which the context's headers do not", path.display())
        }
        Cause::UsesCounter => "it uses __COUNTER__",
        Cause::MakesHeaderWarn(said) => &format!("it makes a header warn ({said})"),
        Cause::RunsAtStart => "it brings in code that runs when a program starts",
        Cause::Escapes => "it has effects outside its own namespace",

        Cause::HasDirective => "it has a preprocessor directive after its leading includes",
        Cause::TooLong => "it has more than 8 KiB of code",

        Cause::StaticLibrary(name) => &format!("the support library {name} is an archive"),
        Cause::ReplacesRuntime(name) => {
            &format!("it defines `{}`, as the C or C++ library does", demangle(name))
        }
        Cause::InspectsProcess(name) => &format!("it uses `{name}`, which describes the process"),
        Cause::StartsThreads(library) => &format!("{library} may start threads while it is loaded"),
        Cause::Unresolved(name) => {
            &format!("only the system's linker can resolve `{}`", demangle(name))
        }
    };
    text.to_owned()
}

pub fn remote_error(url: &str, error: &RemoteError) -> CacheNote {
    let message = match error {
        RemoteError::Unreachable(why) => format!("the remote cache {url} is not used: {why}"),
        RemoteError::TooSlow => format!("the remote cache {url} is not used: it is too slow"),
        RemoteError::Empty => {
            format!("nothing has been pushed to the remote cache {url}; check the address")
        }
        RemoteError::NotUnpacked(why) => {
            format!("an entry of the remote cache {url} could not be stored here: {why}")
        }
        RemoteError::Untrusted(signer) => format!(
            "the remote cache {url} has entries that are ignored: `trusted-keys` lacks {signer}"
        ),
        RemoteError::Damaged(name) => {
            format!(
                "the remote cache {url} has entries that are ignored: {name} is damaged or gone"
            )
        }
    };
    CacheNote::new(NoteCode::RemoteNotUsed, message, None)
}
