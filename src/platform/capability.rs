//! What a platform may be able to do beyond running Clang's driver and a program.

use std::sync::LazyLock;

use super::os;

/// What this process counts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Linux,
    /// Only POSIX and Clang's driver.
    Portable,
}

/// Each is optional. Its comment says how a request goes on without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    /// Logging the paths that a tool looks at. Without it, they are worked out from what Clang read.
    Watch,
    /// Forking a Clang that has read the context. Without it, each compile starts one.
    Residents,
    /// Calling code that was compiled in a layer. Without it, each provider compiles its own.
    SharedCode,
    /// Linking a provider within the evaluator, and loading it into a warm helper. Without it, the
    /// driver links an executable.
    Loader,
    /// Loading libclang. Without it, the only facts are layouts and values.
    Libclang,
    /// Confining a provider. Without it, no result is stored.
    Sandbox,
}

#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    lacking: Vec<Capability>,
}

const NAMES: &[(&str, Capability)] = &[
    ("watch", Capability::Watch),
    ("residents", Capability::Residents),
    ("shared-code", Capability::SharedCode),
    ("loader", Capability::Loader),
    ("libclang", Capability::Libclang),
    ("sandbox", Capability::Sandbox),
];

const LINUX_ONLY: &[Capability] =
    &[Capability::Watch, Capability::Residents, Capability::Loader, Capability::Sandbox];

impl Platform {
    pub const VARIABLE: &str = "COSMO_EVAL_PLATFORM";

    /// It is chosen once, for every evaluator in the process.
    pub fn current() -> Self {
        static CHOSEN: LazyLock<Platform> = LazyLock::new(|| {
            let asked = std::env::var(Platform::VARIABLE).unwrap_or_default();
            let is_portable = asked == Platform::Portable.name() || !os::can_open_descriptors();
            if is_portable { Platform::Portable } else { Platform::Linux }
        });
        *CHOSEN
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Linux => "linux",
            Self::Portable => "portable",
        }
    }
}

impl Capabilities {
    /// The platform's capabilities, less those in a list of names with commas between them.
    pub fn without(names: &str) -> Result<Self, String> {
        let mut lacking = match Platform::current() {
            Platform::Portable => LINUX_ONLY.to_vec(),
            Platform::Linux if cfg!(target_arch = "x86_64") => Vec::new(),
            // `elf::link` knows only x86-64's relocations.
            Platform::Linux => vec![Capability::Loader],
        };
        if !os::HAS_ELF_OBJECTS {
            lacking.push(Capability::SharedCode);
        }
        for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let Some((_, capability)) = NAMES.iter().find(|(known, _)| *known == name) else {
                let known: Vec<_> = NAMES.iter().map(|(name, _)| *name).collect();
                return Err(format!("`{name}` is not one of {}", known.join(", ")));
            };
            lacking.push(*capability);
        }
        Ok(Self { lacking })
    }

    pub fn has(&self, capability: Capability) -> bool {
        !self.lacking.contains(&capability)
    }

    pub fn names_of_lacking(&self) -> Vec<&'static str> {
        NAMES
            .iter()
            .filter(|(_, capability)| !self.has(*capability))
            .map(|(name, _)| *name)
            .collect()
    }
}
