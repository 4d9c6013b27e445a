//! The Landlock rules that the host makes for a call. `native/provider_shim` is the sandbox's other half.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::platform::shared::{MACHINE_FILES, RUNTIME_DATA};

/// The newest that we know. An older kernel enforces what it can of it.
const VERSION: ABI = ABI::V6;

/// `None` only if the kernel has no Landlock.
pub fn sandbox_rules(readable: &[&Path]) -> io::Result<Option<OwnedFd>> {
    let mut rules = empty_rules().map_err(io::Error::other)?;
    let read = AccessFs::ReadFile | AccessFs::ReadDir;
    // A rule is for a file as it is now, and a call's own folder in /proc does not exist yet.
    let lists = [RUNTIME_DATA, MACHINE_FILES, "/proc:/dev/urandom:/dev/random"];
    let system = lists.iter().flat_map(|list| list.split_terminator(':'));
    let grants = system.map(Path::new).chain(readable.iter().copied()).map(|path| (path, read));
    for (path, access) in grants.chain([(Path::new("/dev/null"), AccessFs::from_file(VERSION))]) {
        match rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
            // For a file, the crate leaves out the rights that only a folder can have.
            Ok(file) => {
                rules = rules.add_rule(PathBeneath::new(file, access)).map_err(io::Error::other)?
            }
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::LOOP) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(rules.into())
}

fn empty_rules() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .handle_access(AccessFs::from_all(VERSION))?
        .handle_access(AccessNet::from_all(VERSION))?
        .scope(Scope::from_all(VERSION))?
        .create()
}
