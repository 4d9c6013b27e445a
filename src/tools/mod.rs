//! Runs Clang, the linker and other tools, and reads what they say. It decides nothing about what
//! to build, and knows no request.

mod compiler;
pub mod cosmo0;
pub mod diagnostics;
mod driver;
mod environment;
pub mod helper;
mod kept;
pub mod libclang;
pub mod options;
pub mod process;
mod residents;
pub mod shipped;
mod slots;
mod symbols;
mod toolchain;
mod unsaved;
mod unwatched;

pub use self::compiler::{Compiler, EMIT_OBJECT, GENERATED, LINE_TABLES, MODULE_FILE, Unit};
pub use self::driver::{Driver, Language};
pub use self::environment::{Environment, REMOTE_VARIABLE};
pub use self::helper::HelperPath;
pub use self::kept::KeptServer;
pub use self::process::ToolOutput;
pub use self::residents::{Lifetime, NoResident, Residents};
pub use self::slots::{Slot, Slots};
pub use self::symbols::{Symbols, parse_object};
pub use self::toolchain::{ClangChoice, Toolchain, Toolchains};
pub use self::unsaved::Copies;
use crate::job::Job;
use crate::platform::{Capabilities, LineServer};
use crate::store::Cache;

/// What an evaluator keeps between requests for running tools.
pub struct Tools {
    pub environment: Environment,
    pub capabilities: Capabilities,
    pub helper: HelperPath,
    pub slots: Slots,
    pub toolchains: Toolchains,
    pub residents: Residents,
    pub symbols: Symbols,
    pub cosmo0: KeptServer<LineServer>,
    pub libclang: KeptServer<libclang::Server>,
}

/// What a step that does work is handed, for one request.
#[derive(Clone, Copy)]
pub struct Services<'a> {
    pub job: &'a Job<'a>,
    pub cache: &'a Cache<'a>,
    pub environment: &'a Environment,
    pub capabilities: &'a Capabilities,
    pub helper: &'a HelperPath,
    pub slots: &'a Slots,
    pub toolchains: &'a Toolchains,
    pub residents: &'a Residents,
    pub symbols: &'a Symbols,
    pub cosmo0: &'a KeptServer<LineServer>,
    pub libclang: &'a KeptServer<libclang::Server>,
}

impl Tools {
    pub fn services<'a>(&'a self, job: &'a Job<'a>, cache: &'a Cache<'a>) -> Services<'a> {
        Services {
            job,
            cache,
            environment: &self.environment,
            capabilities: &self.capabilities,
            helper: &self.helper,
            slots: &self.slots,
            toolchains: &self.toolchains,
            residents: &self.residents,
            symbols: &self.symbols,
            cosmo0: &self.cosmo0,
            libclang: &self.libclang,
        }
    }

    pub fn has_idle_process(&self) -> bool {
        !(self.residents.is_empty() && self.cosmo0.is_empty() && self.libclang.is_empty())
    }

    pub fn retire_idle(&self) {
        self.residents.retire_idle();
        self.cosmo0.retire_idle();
        self.libclang.retire_idle();
    }
}
