//! What a platform may be able to do beyond running Clang's driver and a program.

/// Each is optional. Its comment says how a request goes on without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ability {
    /// Logging the paths that a tool looks at. Without it, headers are text and nothing is stored.
    Watch,
    /// Forking a Clang that has read the context. Without it, each compile starts one.
    Residents,
    /// Calling code that was compiled in a layer. Without it, each provider compiles its own.
    SharedCode,
    /// Linking a provider within the evaluator. Without it, the system's linker is started.
    Linking,
    /// Loading a provider into a warm helper. Without it, a provider is an executable.
    Loader,
    /// Loading libclang. Without it, the only facts are layouts and values.
    Libclang,
    /// Confining a provider. Without it, no result is stored.
    Sandbox,
}

#[derive(Clone, Debug, Default)]
pub struct Abilities {
    lacking: Vec<Ability>,
}

const NAMES: &[(&str, Ability)] = &[
    ("watch", Ability::Watch),
    ("residents", Ability::Residents),
    ("shared-code", Ability::SharedCode),
    ("linking", Ability::Linking),
    ("loader", Ability::Loader),
    ("libclang", Ability::Libclang),
    ("sandbox", Ability::Sandbox),
];

impl Abilities {
    /// The platform's abilities, less those in a list of names with commas between them.
    pub fn without(names: &str) -> Result<Self, String> {
        let mut lacking = Vec::new();
        for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let Some((_, ability)) = NAMES.iter().find(|(known, _)| *known == name) else {
                let known: Vec<_> = NAMES.iter().map(|(name, _)| *name).collect();
                return Err(format!("`{name}` is not one of {}", known.join(", ")));
            };
            lacking.push(*ability);
        }
        Ok(Self { lacking })
    }

    pub fn has(&self, ability: Ability) -> bool {
        !self.lacking.contains(&ability)
    }
}
