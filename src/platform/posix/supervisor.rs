//! The helper as a go-between that starts one program, waits for it, and ends it if the host goes.
//!
//! It needs only POSIX, and the program is no child of the host's, so nothing that the host does
//! about its own children can lose the status. Its stdin is a socket. The host sends a frame with the
//! launch and its descriptors. It replies with the program's id or a negated error number, and later
//! with the wait status.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions, kill_process_group};

use super::launch::Launch;
use super::process::{Child, GRACE};
use super::{fd, frame};
use crate::platform::os;
use crate::platform::shared::FIRST_SPARE_FD;
use crate::util::BUILD_ID;

/// The first argument, which makes a helper a supervisor. The build's id follows.
const ARGUMENT: &str = "__cosmo-eval-supervisor";

/// How long a program has to show that it is a supervisor.
const TIMEOUT: Duration = Duration::from_secs(20);

/// Descriptors below this, which the host may have left open, are closed.
const INHERITED_FDS: RawFd = 1024;

/// How often a supervisor looks at its program's memory, or at one that is stopped.
const TICK: Duration = Duration::from_millis(10);

/// Whether this supervisor has ended its program for holding too much memory.
static IS_OVER_MEMORY: AtomicBool = AtomicBool::new(false);

struct Supervised {
    pid: Pid,
    socket: UnixStream,
    supervisor: std::process::Child,
}

/// A helper that does not serve gives [`ErrorKind::NotConnected`].
pub fn spawn(
    helper: &str,
    launch: &Launch,
    fds: &[(RawFd, BorrowedFd<'_>)],
) -> io::Result<Box<dyn Child>> {
    // This refuses what no program could be given.
    launch.with_descriptors(Vec::new())?;
    let (socket, theirs) = UnixStream::pair()?;
    let needed = launch.environment.iter().filter(|(name, _)| name == os::LIBRARY_PATH_VARIABLE);
    let unusable = |why: &dyn std::fmt::Display| {
        let message = format!("{helper} did not serve as a helper of version {BUILD_ID}: {why}");
        io::Error::new(ErrorKind::NotConnected, message)
    };
    // In a group of its own, it outlives a signal to the host's group, and can tidy up.
    let started = (std::process::Command::new(helper).args([ARGUMENT, BUILD_ID]))
        .env_clear()
        .envs(needed.cloned())
        .process_group(0)
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    let mut supervisor = started.map_err(|error| unusable(&error))?;
    let reply = request(&socket, launch, fds).map_err(|error| unusable(&error));
    let pid = reply.and_then(|reply| {
        Pid::from_raw(reply.max(0)).ok_or_else(|| io::Error::from_raw_os_error(-reply))
    });
    match pid {
        Ok(pid) => Ok(Box::new(Supervised { pid, socket, supervisor })),
        Err(error) => {
            let _ = supervisor.kill();
            let _ = supervisor.wait();
            Err(error)
        }
    }
}

/// Supervises one program and ends the process, if that is what it was started for.
pub fn supervisor_main() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != ARGUMENT) {
        return;
    }
    let has_served = arguments.next().is_some_and(|it| it == BUILD_ID) && supervise().is_ok();
    std::process::exit(i32::from(!has_served))
}

impl Child for Supervised {
    fn pid(&self) -> Pid {
        self.pid
    }

    fn status(&mut self) -> io::Result<ExitStatus> {
        // With no reply, the supervisor was killed, and the program goes the same way.
        let status = read_number(&self.socket).unwrap_or_else(|_| {
            let _ = kill_process_group(self.pid, Signal::KILL);
            libc::SIGKILL
        });
        Ok(ExitStatus::from_raw(status))
    }
}

impl AsFd for Supervised {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Write);
        let _ = self.supervisor.wait();
    }
}

fn request(
    socket: &UnixStream,
    launch: &Launch,
    fds: &[(RawFd, BorrowedFd<'_>)],
) -> io::Result<i32> {
    let (numbers, mut attachments): (Vec<_>, Vec<_>) = fds.iter().copied().unzip();
    let message = frame::whole(frame::CALL, &serde_json::to_vec(&(launch, numbers))?);
    let mut rest = &message[..];
    while !rest.is_empty() {
        let [events] = fd::wait([(socket.as_fd(), PollFlags::OUT)], TIMEOUT);
        let sent = fd::send(socket, rest, &attachments)?;
        if sent > 0 {
            attachments.clear();
        } else if events.is_empty() {
            return Err(ErrorKind::TimedOut.into());
        }
        rest = &rest[sent..];
    }
    // macOS would refuse a timeout on the socket itself, once the supervisor has closed its end.
    let start = Instant::now();
    while fd::readable([socket.as_fd()], TIMEOUT.saturating_sub(start.elapsed())) == [false] {
        if start.elapsed() >= TIMEOUT {
            return Err(ErrorKind::TimedOut.into());
        }
    }
    read_number(socket)
}

fn read_number(mut from: impl Read) -> io::Result<i32> {
    let mut bytes = [0; 4];
    from.read_exact(&mut bytes)?;
    Ok(i32::from_ne_bytes(bytes))
}

fn supervise() -> io::Result<()> {
    // SAFETY: the process has one thread, and nothing in it uses these descriptors yet.
    let mut socket = unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        (3..INHERITED_FDS).for_each(|fd| _ = libc::close(fd));
        UnixStream::from_raw_fd(libc::STDIN_FILENO)
    };
    let started =
        start(&socket).and_then(|(pid, max_memory)| Ok((pid, watch(pid, max_memory, &socket)?)));
    let (pid, _has_ended) = match started {
        Ok(started) => started,
        Err(error) => {
            return socket
                .write_all(&(-error.raw_os_error().unwrap_or(libc::EINVAL)).to_ne_bytes());
        }
    };
    let _ = socket.write_all(&pid.as_raw_pid().to_ne_bytes());
    // Until the leader is reaped, no other group can have its number.
    wait_for_end(pid, WaitIdOptions::EXITED)?;
    let _ = kill_process_group(pid, Signal::KILL);
    let status = rustix::process::waitpid(Some(pid), WaitOptions::empty())?;
    let status = match IS_OVER_MEMORY.load(Ordering::Relaxed) {
        true => crate::platform::Signal::OVER_MEMORY,
        false => status.map_or(0, |(_, status)| status.as_raw()),
    };
    socket.write_all(&status.to_ne_bytes())
}

/// It leaves the program unreaped. Darwin also returns for a stopped child, whichever `events` are asked for.
fn wait_for_end(pid: Pid, events: WaitIdOptions) -> io::Result<()> {
    let wait = || rustix::process::waitid(WaitId::Pid(pid), events | WaitIdOptions::NOWAIT);
    while !rustix::io::retry_on_intr(wait)?
        .is_some_and(|it| it.exited() || it.killed() || it.dumped())
    {
        std::thread::sleep(TICK);
    }
    Ok(())
}

/// Returns the program, and the memory that it may hold.
fn start(mut socket: &UnixStream) -> io::Result<(Pid, Option<u64>)> {
    let mut header = [0; frame::HEADER_LENGTH];
    let (count, received) = fd::receive(socket, &mut header)?;
    socket.read_exact(&mut header[count..])?;
    let mut body = vec![0; frame::read_header(&header).map_or(0, |(_, length)| length as usize)];
    socket.read_exact(&mut body)?;
    let (launch, numbers): (Launch, Vec<RawFd>) = serde_json::from_slice(&body)?;

    // With these out of the way, the pipe gets numbers that the program is not given.
    let out_of_the_way = |fd: OwnedFd| rustix::io::fcntl_dupfd_cloexec(fd, FIRST_SPARE_FD);
    let fds = received.into_iter().map(out_of_the_way).collect::<Result<Vec<_>, _>>()?;
    let (failure, mut their_failure) = io::pipe()?;
    let places = numbers.into_iter().zip(fds.iter().map(AsRawFd::as_raw_fd));
    let max_memory = launch.max_memory;
    let mut launch = launch.with_descriptors(places.collect())?;
    // SAFETY: the process has one thread, and the fork does nothing but `exec`.
    let pid = unsafe {
        let pid = libc::fork();
        if pid == 0 {
            let _ = their_failure.write_all(&launch.exec().to_ne_bytes());
            libc::_exit(127);
        }
        Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?
    };
    drop(their_failure);
    let Ok(error) = read_number(failure) else { return Ok((pid, max_memory)) };
    let _ = rustix::process::waitpid(Some(pid), WaitOptions::empty());
    Err(io::Error::from_raw_os_error(error))
}

/// Ends the program once the host closes the socket, or it holds more than `max_memory`, unless the
/// returned value is dropped first.
fn watch(pid: Pid, max_memory: Option<u64>, socket: &UnixStream) -> io::Result<mpsc::Sender<()>> {
    let (has_ended, end) = mpsc::channel();
    let watching = socket.try_clone().and_then(|socket| {
        std::thread::Builder::new().spawn(move || {
            let tick = if max_memory.is_some() { TICK } else { TIMEOUT };
            while fd::readable([socket.as_fd()], tick) == [false] {
                if max_memory.is_some_and(|most| os::own_bytes(pid) > Some(most)) {
                    IS_OVER_MEMORY.store(true, Ordering::Relaxed);
                    break;
                }
            }
            for (signal, wait) in [(Signal::TERM, Duration::ZERO), (Signal::KILL, GRACE)] {
                if end.recv_timeout(wait) == Err(mpsc::RecvTimeoutError::Timeout) {
                    let _ = rustix::process::kill_process(pid, signal);
                }
            }
        })
    });
    watching.map(|_| has_ended).inspect_err(|_| _ = kill_process_group(pid, Signal::KILL))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stopped_program_has_not_ended_though_the_wait_returns_for_it() {
        let mut sleeper = std::process::Command::new("sleep").arg("600").spawn().unwrap();
        let pid = Pid::from_child(&sleeper);
        rustix::process::kill_process(pid, Signal::STOP).unwrap();
        let as_on_darwin = WaitIdOptions::EXITED | WaitIdOptions::STOPPED;
        rustix::process::waitid(WaitId::Pid(pid), as_on_darwin | WaitIdOptions::NOWAIT).unwrap();
        let waiter = std::thread::spawn(move || wait_for_end(pid, as_on_darwin));
        std::thread::sleep(10 * TICK);
        let has_returned = waiter.is_finished();
        sleeper.kill().unwrap();
        waiter.join().unwrap().unwrap();
        sleeper.wait().unwrap();
        assert!(!has_returned);
    }
}
