//! The one place that starts processes. A child dies with its `Process`, and with the host.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::path::Path;

use super::inherited::{Inherited, InheritedFiles};
use super::launch::Launch;
use super::process::Process;
use super::supervisor;
use crate::platform::{Platform, os};

/// A program to start. It gets no environment and no files but those given.
#[derive(Clone)]
pub struct Command<'a> {
    pub arguments: Vec<String>,
    pub environment: Vec<(OsString, OsString)>,
    pub directory: &'a Path,
    pub max_memory: Option<u64>,
    pub has_low_priority: bool,
    /// The helper, if it is to start the program and wait for it. See [`Process::needs_supervisor`].
    pub supervisor: Option<String>,
    files: Vec<(Inherited, &'a File)>,
    folders: Vec<(Inherited, &'a Path)>,
    /// Each other descriptor, and the number that it has in the child.
    fds: Vec<(RawFd, BorrowedFd<'a>)>,
}

impl<'a> Command<'a> {
    pub fn new(arguments: Vec<String>, directory: &'a Path) -> Self {
        Self {
            arguments,
            environment: Vec::new(),
            directory,
            max_memory: None,
            has_low_priority: false,
            supervisor: None,
            files: Vec::new(),
            folders: Vec::new(),
            fds: Vec::new(),
        }
    }

    pub fn program(&self) -> &str {
        &self.arguments[0]
    }

    pub fn set(&mut self, variable: &str, value: &str) {
        self.environment.push((variable.into(), value.into()));
    }

    pub fn give(&mut self, inherited: Inherited, file: &'a File) {
        self.files.push((inherited, file));
    }

    /// If there is no such folder, the child finds nothing at that path.
    pub fn give_folder(&mut self, inherited: Inherited, folder: &'a Path) {
        self.folders.push((inherited, folder));
    }

    pub fn has(&self, inherited: Inherited) -> bool {
        self.files.iter().any(|(given, _)| *given == inherited)
    }

    /// For a long run: huge pages spare it most of its page faults.
    pub fn expect_a_large_heap(&mut self) {
        self.set("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
    }

    pub(in crate::platform) fn give_descriptor(&mut self, number: RawFd, file: &'a impl AsFd) {
        self.fds.push((number, file.as_fd()));
    }

    pub fn spawn(&self) -> io::Result<Process> {
        let is_portable = Platform::current() == Platform::Portable;
        let mut launch = Launch::of(self);
        let mut inherited_files = InheritedFiles::default();
        let mut fds = self.fds.clone();
        for &(inherited, mut file) in &self.files {
            if inherited == Inherited::Stdin {
                file.rewind()?;
            }
            if is_portable && !inherited.is_standard_stream() {
                launch.replace(&inherited.path(), &inherited_files.add(inherited, file)?);
            } else {
                fds.push((inherited.descriptor(), file.as_fd()));
            }
        }
        let mut opened = Vec::new();
        for &(inherited, folder) in &self.folders {
            if is_portable {
                launch.replace(&inherited.path(), folder);
            } else if folder.exists() {
                opened.push((inherited.descriptor(), File::open(folder)?));
            }
        }
        fds.extend(opened.iter().map(|(number, folder)| (*number, folder.as_fd())));

        let child = match &self.supervisor {
            Some(helper) => supervisor::spawn(helper, &launch, &fds)?,
            None => os::spawn(&launch, &fds)?,
        };
        Ok(Process::new(child, inherited_files))
    }
}
