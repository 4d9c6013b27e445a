//! The Landlock rules that the host makes for a call. `helper/filter.rs` is the sandbox's other half.

use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope, path_beneath_rules,
};

/// What the C library reads for time zones, locales and character sets.
pub(super) const RUNTIME_DATA: &[&str] = &[
    "/etc/localtime",
    "/etc/locale.alias",
    "/usr/share/zoneinfo",
    "/usr/lib/locale",
    "/usr/share/locale",
    "/usr/lib/x86_64-linux-gnu/gconv",
    "/usr/lib/aarch64-linux-gnu/gconv",
    "/usr/lib64/gconv",
    "/usr/lib/gconv",
];

/// What the C and C++ libraries read to describe the machine and the process.
pub(super) const MACHINE_FILES: &[&str] = &[
    "/sys/devices/system/cpu",
    "/sys/kernel/mm",
    "/sys/fs/cgroup",
    "/proc/stat",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/sys/vm",
    "/proc/self/maps",
    "/proc/self/cgroup",
];

pub fn sandbox_rules(readable: &[&Path]) -> Option<OwnedFd> {
    ruleset(readable).ok().flatten()
}

fn ruleset(readable: &[&Path]) -> Result<Option<OwnedFd>, RulesetError> {
    let abi = ABI::V6;
    let listable = readable.iter().filter(|path| path.is_dir());
    let devices = ["/dev/urandom", "/dev/random"].map(Path::new);
    // A rule is for a file as it is now, and a call's own folder in /proc does not exist yet.
    let system = RUNTIME_DATA.iter().chain(MACHINE_FILES).chain(&["/proc"]);
    let rules = Ruleset::default()
        .handle_access(AccessFs::from_all(abi))?
        .handle_access(AccessNet::from_all(abi))?
        .scope(Scope::from_all(abi))?
        .create()?
        .add_rules(path_beneath_rules(readable.iter().chain(&devices), AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(listable, AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(system, AccessFs::ReadFile | AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(["/dev/null"], AccessFs::from_file(abi)))?;
    Ok(rules.into())
}
