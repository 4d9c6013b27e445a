//! The helper: a warm process that forks once for each call of a provider.
//!
//! This loads the C++ runtime, and hands the process to `native/provider_shim`, which was preloaded
//! into it. It never runs in the host.

use std::ffi::c_int;
use std::io;
use std::os::fd::BorrowedFd;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use crate::platform::preload::protocol::{self, HelperSetup, StartFault};
use crate::platform::shared::{EVENT_HELLO, EVENTS_FD};
use crate::util::BUILD_ID;

/// The shim's function that forks for each call, and never returns.
type Serve = unsafe extern "C" fn();

/// Runs providers for good, if that is what this process was started for.
pub fn loader_main() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != protocol::ARGUMENT) {
        return;
    }
    let arguments: Vec<_> = arguments.filter_map(|text| text.into_string().ok()).collect();
    let started = read_setup(&arguments).and_then(|setup| start(&setup));
    let fault = serde_json::to_string(&started.as_ref().err()).unwrap_or_default();
    greet(&format!("{BUILD_ID} {fault}"));
    if let Ok(serve) = started {
        // SAFETY: the process has one thread, and has been made a helper.
        unsafe { serve() };
    }
    std::process::exit(1);
}

fn read_setup(arguments: &[String]) -> Result<HelperSetup, StartFault> {
    match arguments {
        [version, setup] if version == BUILD_ID => {
            serde_json::from_str(setup).map_err(|error| StartFault::Other(error.to_string()))
        }
        _ => Err(StartFault::Other("it is another version".to_owned())),
    }
}

fn start(setup: &HelperSetup) -> Result<Serve, StartFault> {
    for path in &setup.preload {
        // SAFETY: these are the toolchain's runtime libraries, and they stay loaded.
        let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) };
        library.map_err(not_loaded)?.into_raw();
    }
    let this = Library::this();
    // SAFETY: the types are those in the shim's source. It only changes this process's settings.
    unsafe {
        let start_helper: unsafe extern "C" fn(wants_sandbox: bool) -> c_int =
            *this.get(c"cosmo_eval_start_helper").map_err(not_loaded)?;
        match start_helper(setup.sandbox) {
            0 => Ok(*this.get(c"cosmo_eval_serve").map_err(not_loaded)?),
            libc::ENOSYS => Err(StartFault::NoSandbox),
            error => Err(StartFault::NotConfined(io::Error::from_raw_os_error(error).to_string())),
        }
    }
}

fn greet(text: &str) {
    let event = [&[EVENT_HELLO], text.as_bytes(), b"\0"].concat();
    // SAFETY: the descriptor is only written to, which fails if the host did not give it.
    let _ = rustix::io::write(unsafe { BorrowedFd::borrow_raw(EVENTS_FD) }, &event);
}

/// The dynamic loader's own message is in the error's source.
fn not_loaded(error: libloading::Error) -> StartFault {
    let source = std::error::Error::source(&error).map(ToString::to_string);
    StartFault::Other(source.unwrap_or_else(|| error.to_string()))
}
