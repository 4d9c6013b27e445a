//! Checks a request against the context key and toolchain version that its caller expects.

use std::fmt::Debug;

use super::Target;
use super::context::DEFAULT_PROFILE;
use crate::tools::Toolchain;
use crate::util::text::{first_version, given};
use crate::wire::{Code, CosmoEvalRequest, ExpectedContextKey, Fallible, ToolchainIdentity};

pub fn check_key(request: &CosmoEvalRequest, resolved: &Target, id: &str) -> Fallible<()> {
    let standard = resolved.context.standard.as_str();
    let triple = resolved.toolchain().triple.as_str();
    let key = match &request.precompiled_context_key {
        Some(ExpectedContextKey::Id(expected)) if !expected.is_empty() => {
            return agree("keyId", Some(expected.as_str()), id);
        }
        Some(ExpectedContextKey::Fields(key)) => key,
        _ => return Ok(()),
    };
    let target = &request.target;
    agree("cxxStandard", given(&key.cxx_standard), standard)?;
    let expected_triple = given(&key.target_triple).filter(|expected| *expected != triple);
    agree("targetTriple", expected_triple, given(&target.target_triple).unwrap_or(triple))?;
    let profile = given(&target.build_profile).unwrap_or(DEFAULT_PROFILE);
    agree("evalSessionProfile", given(&key.eval_session_profile), profile)?;
    for (name, expected, actual) in [
        ("includePaths", &key.include_paths, &request.include_paths),
        ("headers", &key.headers, &request.headers),
        ("imports", &key.imports, &request.imports),
        ("compileOptions", &key.compile_options, &request.compile_options),
        (
            "supportLibraryIdentities",
            &key.support_library_identities,
            &request.support_library_identities,
        ),
    ] {
        agree(name, expected.as_ref(), actual)?;
    }
    let Some(expected) = &key.toolchain_identity else { return Ok(()) };
    let actual = &request.toolchain_identity;
    for (name, expected, actual) in [
        ("clangExecutable", &expected.clang_executable, &actual.clang_executable),
        ("gnuToolchain", &expected.gnu_toolchain, &actual.gnu_toolchain),
        ("llvmVersion", &expected.llvm_version, &actual.llvm_version),
        ("clangVersion", &expected.clang_version, &actual.clang_version),
    ] {
        if let Some(actual) = given(actual) {
            agree(&format!("toolchainIdentity.{name}"), given(expected), actual)?;
        }
    }
    Ok(())
}

pub fn check_version(request: &CosmoEvalRequest, toolchain: &Toolchain) -> Fallible<()> {
    let check = |identity: &ToolchainIdentity, code: Code, place: &str| {
        let versions = [("llvm", &identity.llvm_version), ("clang", &identity.clang_version)];
        versions.into_iter().try_for_each(|(name, text)| {
            let Some(wanted) = given(text).and_then(first_version) else {
                return Ok(());
            };
            let Toolchain { version, executable, .. } = toolchain;
            if format!("{version}.").starts_with(&format!("{wanted}.")) {
                return Ok(());
            }
            code.fail(format!(
                "{place}.{name}Version asks for {wanted}, but {executable} is {version}"
            ))
        })
    };
    check(&request.toolchain_identity, Code::ToolchainMismatch, "toolchainIdentity")?;
    if let Some(ExpectedContextKey::Fields(key)) = &request.precompiled_context_key
        && let Some(identity) = &key.toolchain_identity
    {
        check(identity, Code::ContextKeyMismatch, "precompiledContextKey.toolchainIdentity")?;
    }
    Ok(())
}

fn agree<T: PartialEq + Debug>(name: &str, expected: Option<T>, actual: T) -> Fallible<()> {
    match expected {
        Some(expected) if expected != actual => Code::ContextKeyMismatch.fail(format!(
            "precompiledContextKey expects {name} to be {expected:?}, but the request has {actual:?}"
        )),
        _ => Ok(()),
    }
}
