//! The host's handle on a helper process, and on the fork of it that waits for the next call.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

use super::Preloaded;
use super::call::CallRequest;
use super::protocol::{ARGUMENT, HelperSetup, StartFault};
use crate::platform::posix::events;
use crate::platform::posix::exchange::{Connection, Exchange, Peer, drain};
use crate::platform::posix::fd;
use crate::platform::shared::EVENT_HELLO;
use crate::platform::{Command, Process};
use crate::util::BUILD_ID;
use crate::util::text::words;

pub struct HelperProcess {
    connection: Connection,
    /// Events that arrived outside a call.
    heard: Vec<u8>,
}

/// How a program answered being started as a helper.
pub enum Greeting {
    Ready,
    NoSandbox,
    NotConfined { cause: String },
    Failed { message: String },
    OtherVersion { version: String },
    NotAHelper,
}

impl HelperProcess {
    pub fn spawn(
        program: &str,
        setup: &HelperSetup,
        environment: Vec<(OsString, OsString)>,
    ) -> io::Result<Self> {
        let arguments = words(&[program, ARGUMENT, BUILD_ID, &serde_json::to_string(setup)?]);
        let mut command = Command::new(arguments, Path::new("/"));
        command.environment = environment;
        command.supervisor = Process::needs_supervisor().then(|| program.to_owned());
        Preloaded::IntoProvider.attach(&mut command)?;
        Ok(Self { connection: Connection::start(command, Peer::Helper)?, heard: Vec::new() })
    }

    /// Its first words, if they come within `timeout`.
    pub fn greeting(&mut self, timeout: Duration) -> Option<Greeting> {
        let has_ended = self.listen(timeout);
        let greeting = match events::split(&self.heard).next() {
            Some((EVENT_HELLO, text)) => read_greeting(&String::from_utf8_lossy(text)),
            None if !has_ended => return None,
            _ => Greeting::NotAHelper,
        };
        self.heard.clear();
        Some(greeting)
    }

    /// Whether [`settle`](Self::settle) would not have to wait.
    pub fn is_ready(&self) -> bool {
        let [has_spoken] = fd::readable([self.connection.events.as_fd()], Duration::ZERO);
        self.connection.call_has_exited || has_spoken
    }

    /// Waits for the last call's process to end, and discards what it printed after its result.
    /// Says whether the helper can take another call, if that shows within `timeout`.
    pub fn settle(&mut self, timeout: Duration) -> Option<bool> {
        if !self.connection.call_has_exited {
            if self.listen(timeout) {
                return Some(false);
            }
            if !events::call_exit(&self.heard)?.success() {
                return Some(false);
            }
        }
        self.heard.clear();
        drain(&mut self.connection.stdout, |_| ());
        drain(&mut self.connection.stderr, |_| ());
        Some(true)
    }

    pub fn call<'a>(&'a mut self, request: &CallRequest<'a>) -> Exchange<'a> {
        request.send(&mut self.connection)
    }

    /// Waits for events, and says whether the helper has ended.
    fn listen(&mut self, timeout: Duration) -> bool {
        let Connection { events, process, .. } = &mut self.connection;
        let [_, has_ended] = fd::readable([events.as_fd(), process.as_fd()], timeout);
        drain(events, |bytes| self.heard.extend(bytes));
        has_ended
    }
}

fn read_greeting(text: &str) -> Greeting {
    let Some((version, outcome)) = text.split_once(' ') else { return Greeting::NotAHelper };
    if version != BUILD_ID {
        return Greeting::OtherVersion { version: version.to_owned() };
    }
    match serde_json::from_str(outcome) {
        Ok(None) => Greeting::Ready,
        Ok(Some(StartFault::NoSandbox)) => Greeting::NoSandbox,
        Ok(Some(StartFault::NotConfined(cause))) => Greeting::NotConfined { cause },
        Ok(Some(StartFault::Other(message))) => Greeting::Failed { message },
        Err(_) => Greeting::Failed { message: outcome.to_owned() },
    }
}
