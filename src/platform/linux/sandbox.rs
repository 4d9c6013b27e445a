//! The Landlock rules that the host makes for a call. `helper/filter.rs` is the sandbox's other half.

use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope, path_beneath_rules,
};

pub struct SandboxRules(pub(super) OwnedFd);

impl SandboxRules {
    /// Forbids everything but reading `readable`. Older kernels enforce what they can, and one
    /// without Landlock has no rules.
    pub fn reading(readable: &[&Path]) -> Option<Self> {
        ruleset(readable).ok().flatten().map(Self)
    }
}

fn ruleset(readable: &[&Path]) -> Result<Option<OwnedFd>, RulesetError> {
    let abi = ABI::V6;
    let devices = ["/dev/urandom", "/dev/random"].map(Path::new);
    let rules = Ruleset::default()
        .handle_access(AccessFs::from_all(abi))?
        .handle_access(AccessNet::from_all(abi))?
        .scope(Scope::from_all(abi))?
        .create()?
        .add_rules(path_beneath_rules(readable.iter().chain(&devices), AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(["/dev/null"], AccessFs::from_file(abi)))?;
    Ok(rules.into())
}
