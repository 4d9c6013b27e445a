//! The helper: a warm process that forks once for each call of a provider.
//!
//! It loads the C++ runtime and installs the system call filter once. Each fork then waits for a
//! call, runs it and exits, so no state outlives a call. This code never runs in the host.

mod call;
mod crash;
mod declared;
mod events;
mod files;
mod filter;
mod machine;
mod traps;

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use self::events::emit;
use crate::platform::preload::protocol::{self, HelperSetup, StartFault};
use crate::platform::shared::{EVENT_EXITED, EVENT_HELLO, SHIM_FD};
use crate::util::BUILD_ID;

static CHILD: AtomicI32 = AtomicI32::new(0);

/// How a call's process says that the host has gone.
const HOST_GONE: c_int = 86;

/// Runs providers for good, if that is what this process was started for.
pub fn loader_main() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != protocol::ARGUMENT) {
        return;
    }
    let arguments: Vec<_> = arguments.filter_map(|text| text.into_string().ok()).collect();
    let started = read_setup(&arguments).and_then(|setup| start(&setup));
    let fault = serde_json::to_string(&started.as_ref().err()).unwrap_or_default();
    emit(EVENT_HELLO, format_args!("{BUILD_ID} {fault}"));
    match started {
        Ok(shim) => serve(&shim),
        Err(_) => std::process::exit(1),
    }
}

fn read_setup(arguments: &[String]) -> Result<HelperSetup, StartFault> {
    match arguments {
        [version, setup] if version == BUILD_ID => {
            serde_json::from_str(setup).map_err(|error| StartFault::Other(error.to_string()))
        }
        _ => Err(StartFault::Other("it is another version".to_owned())),
    }
}

fn start(setup: &HelperSetup) -> Result<call::Shim, StartFault> {
    let not_loaded = |error| StartFault::Other(call::describe(&error));
    for path in &setup.preload {
        // SAFETY: these are the toolchain's runtime libraries, and they stay loaded.
        let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) };
        library.map_err(not_loaded)?.into_raw();
    }
    let shim = call::Shim::find(setup).map_err(not_loaded)?;
    traps::install();
    // SAFETY: the process has one thread, and these calls only change its own settings.
    unsafe {
        libc::clearenv();
        // With more arenas, the allocator would ask about the machine on the provider's account.
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::close(SHIM_FD);
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        libc::signal(libc::SIGTERM, stop as *const () as usize);
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1);
    }
    if setup.sandbox {
        filter::install().map_err(|error| match error {
            seccompiler::Error::Seccomp(cause) | seccompiler::Error::Prctl(cause)
                if matches!(cause.raw_os_error(), Some(libc::ENOSYS | libc::EINVAL)) =>
            {
                StartFault::NoSandbox
            }
            other => StartFault::NotConfined(other.to_string()),
        })?;
    }
    Ok(shim)
}

fn serve(shim: &call::Shim) -> ! {
    let parent = std::process::id();
    loop {
        let mut status = 0;
        // SAFETY: the process has one thread, so the fork may do anything that its parent could.
        let others_remain = unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::signal(libc::SIGTERM, libc::SIG_DFL);
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                let ran = libc::getppid() as u32 == parent && call::run(shim).is_ok();
                libc::_exit(if ran { 0 } else { HOST_GONE });
            }
            CHILD.store(child, Ordering::Relaxed);
            if child < 0 || libc::waitpid(child, &mut status, 0) < 0 {
                stop(0);
            }
            CHILD.store(0, Ordering::Relaxed);
            libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) >= 0
        };
        emit(EVENT_EXITED, format_args!("{status}"));
        // Only a clean call leaves the socket in a known state.
        if status != 0 || others_remain {
            stop(0);
        }
    }
}

/// Kills and reaps the call in progress, then ends all that it started, and this process.
extern "C" fn stop(_signal: c_int) {
    let kill = |pid: c_int| {
        filter::trusted(libc::SYS_kill, [pid as usize, libc::SIGKILL as usize, 0, 0, 0])
    };
    let child = CHILD.load(Ordering::Relaxed);
    if child > 0 {
        kill(child);
        // SAFETY: a plain system call with no pointer.
        unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
    }
    kill(0);
}
