//! The checks that keep a faster way from changing an answer.
//!
//! `./dev teeth` builds with the `switchable-guards` feature, switches each off in turn, and
//! requires a test to fail. In any other build they are all on.

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Guard {
    Leaks,
    HiddenLeaks,
    MarkedMacros,
    ModuleDetection,
    WarningsAsErrors,
    LaterDeclarations,
    InitializerOrder,
    InstantiationOrder,
    NumberedTypes,
    TemplateDepth,
    StrongDefinitions,
    OwnStartUp,
    LateConstants,
    RuntimeNames,
    LinkerArguments,
    PrimingEscapes,
    PrimingStartUp,
    PrimingWarnings,
}

impl Guard {
    pub fn is_on(self) -> bool {
        switched_off().is_none_or(|name| serde_json::json!(self) != name)
    }

    /// What the guard found, unless it is off.
    pub fn heed<T>(self, finding: Option<T>) -> Option<T> {
        finding.filter(|_| self.is_on())
    }
}

/// The name of the guard that is off, if one is. Every key has it.
pub fn switched_off() -> Option<String> {
    if cfg!(feature = "switchable-guards") {
        return std::env::var("COSMO_EVAL_GUARD_OFF").ok();
    }
    None
}
