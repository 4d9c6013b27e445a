//! Builds that serve every checkout of a package.
//!
//! Their records name the package's files below a stand-in for its root. An entry in memory has the
//! paths of the checkout that found it, and is checked against that checkout's files.

use std::path::{Path, PathBuf};

use super::manifest::Record;
use super::{Inputs, Key};
use crate::platform::Port;
use crate::util::text::digest;

/// How many of the checkouts that use a build its record lists.
const MAX_USERS: usize = 16;

impl Key {
    /// Gives a record's inputs this checkout's paths. False if that could not be undone, because
    /// they name one of its files outright.
    pub(super) fn bind(&self, inputs: &mut Inputs) -> bool {
        let Some(root) = &self.checkout else { return true };
        if inputs.has_path_below(root) {
            return false;
        }
        inputs.rebase(&stand_in(), root);
        true
    }

    pub(super) fn unbind(&self, inputs: &mut Inputs) {
        if let Some(root) = &self.checkout {
            inputs.rebase(root, &stand_in());
        }
    }

    pub(super) fn has_used(&self, record: &Record) -> bool {
        self.checkout.as_deref().is_none_or(|root| record.users.contains(&user(root)))
    }

    pub(super) fn note_use(&self, record: &mut Record) {
        if !self.has_used(record) {
            record.users.splice(..0, self.checkout.as_deref().map(user));
            record.users.truncate(MAX_USERS);
        }
    }
}

fn stand_in() -> PathBuf {
    Port::Checkout.path().into()
}

fn user(root: &Path) -> String {
    digest([root.as_os_str().as_encoded_bytes()])
}
