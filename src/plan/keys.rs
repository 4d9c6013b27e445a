//! The ingredients that a context gives to every key.

use serde::{Deserialize, Serialize};

use super::ContextPlan;
use crate::resolve::support::{Support, SupportKind};
use crate::resolve::{Header, Target};
use crate::store::{Bucket, Key};

/// Whom a layer can serve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// It is built without the project's include folders, for any whose folders shadow nothing in it.
    #[default]
    Shared,
    /// Only a context with the same folders.
    Own,
}

impl ContextPlan {
    /// The start of the key of anything that the context's compiler builds.
    pub fn key(&self, bucket: Bucket, subject: impl Into<String>) -> Key {
        self.key_for(Scope::Own, bucket, subject)
    }

    pub fn key_for(&self, scope: Scope, bucket: Bucket, subject: impl Into<String>) -> Key {
        compiler_key(&self.target, scope, bucket, subject.into())
    }

    /// What an entry is, apart from its ingredients, so that a miss can say which of them changed.
    pub fn logical_name(&self, what: impl std::fmt::Display) -> String {
        format!("{}: {what}", self.target.context.home)
    }
}

/// The `PrecompiledContextKey`.
pub fn context_key(target: &Target) -> Key {
    let context = &target.context;
    let mut key = compiler_key(target, Scope::Own, Bucket::Contexts, String::new())
        .with_each("header", context.headers.iter().map(Header::ingredient))
        .with_each("import", &context.names)
        .with_each("sanitizer", &context.sanitizers);
    for support in &context.support {
        key = with_support(key, support);
    }
    for source in &context.primes {
        key = key.with_text("priming source", &source.text);
    }
    key
}

/// The fingerprint covers the standard, target and options. They are listed too, so that a change
/// can be named.
fn compiler_key(target: &Target, scope: Scope, bucket: Bucket, subject: String) -> Key {
    let toolchain = target.toolchain();
    let fingerprint = match scope {
        Scope::Shared => toolchain.shared_fingerprint.clone(),
        Scope::Own => toolchain.fingerprint.clone(),
    };
    let names_folder = |option: &String| option.starts_with("-I") || option.starts_with('/');
    let options =
        target.context.options.iter().filter(|it| scope == Scope::Own || !names_folder(it));
    Key::new(bucket, subject)
        .with("compiler", format_args!("{} {}", toolchain.compiler[0], toolchain.version))
        .with("compiler or its options", fingerprint)
        .with("standard", &target.context.standard)
        .with("target", &toolchain.triple)
        .with("profile", &target.context.profile)
        .with_each("option", options)
}

fn with_support(key: Key, support: &Support) -> Key {
    let key = key.with("support library", &support.name);
    match &support.kind {
        SupportKind::Sources(paths) => key.with_each("source", paths.iter().map(|it| it.display())),
        SupportKind::Library(path) => key.with("library", path.display()),
        SupportKind::PkgConfig(package) => key.with("package", package),
        SupportKind::Label => key,
    }
}
