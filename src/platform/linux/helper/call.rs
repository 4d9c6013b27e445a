//! One call, in its own process: take the request, confine the process, load the provider, run it.

use std::ffi::{CString, c_int, c_long, c_void};
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, OnceLock};

use libloading::os::unix::{Library, RTLD_LAZY};

use super::declared::Declared;
use super::{events, filter, traps};
use crate::platform::posix::{fd, frame};
use crate::platform::preload::protocol::{CallRequest, HelperSetup};
use crate::platform::shared::{CHANNEL_FD, FIRST_IMAGE_FD};

/// The constants of `module-maps/adapter.hpp`.
mod kind {
    include!(concat!(env!("OUT_DIR"), "/adapter.rs"));
}

/// What `native/provider_shim.c` offers.
#[derive(Clone, Copy)]
pub struct Shim {
    watcher: &'static std::sync::atomic::AtomicUsize,
    root: unsafe extern "C" fn(Body, *mut c_void),
    spell: unsafe extern "C" fn(*mut c_void, *const u8, usize, *mut u8, *mut u8) -> *mut u8,
}

type Body = extern "C-unwind" fn(*mut c_void);

/// Mirrors `__host` in `module-maps/adapter.hpp`.
#[repr(C)]
struct Host {
    input: *const u8,
    input_size: usize,
    give: unsafe extern "C" fn(c_int, *const u8, usize),
    ask: unsafe extern "C" fn(*const u8, usize, *mut usize) -> *const u8,
    spell: unsafe extern "C" fn(c_int, *const u8, usize, *mut u8) -> usize,
}

/// What crosses the shim's root frame.
#[derive(Clone, Copy)]
struct Loading<'a> {
    request: &'a CallRequest,
    input: &'a [u8],
    shim: Shim,
}

/// A purity check moves the calendar by this much, so that every field of a date differs. It moves
/// back, because a wait until a future date would really wait.
const CLOCK_SHIFT: c_long = -(((400 * 24 + 5) * 60 + 7) * 60 + 11);

static LOADED: OnceLock<(Library, Shim)> = OnceLock::new();

/// Keeps a query and its answer together when threads ask at once.
static SOCKET_TURN: Mutex<()> = Mutex::new(());

unsafe extern "C" {
    fn __cxa_finalize(library: *mut c_void);
}

impl Shim {
    pub fn find(setup: &HelperSetup) -> Result<Self, libloading::Error> {
        let this = Library::this();
        // SAFETY: the types are those in the shim's source, and it is never unloaded.
        unsafe {
            if setup.disturbed {
                **this.get::<*mut c_long>(c"cosmo_eval_clock_shift")? = CLOCK_SHIFT;
                // Addresses then differ even where the kernel does not randomize them.
                std::hint::black_box((libc::malloc(4000), libc::malloc(1 << 20)));
            }
            Ok(Self {
                watcher: &**this.get::<*const _>(c"cosmo_eval_watcher")?,
                root: *this.get(c"cosmo_eval_root")?,
                spell: *this.get(c"cosmo_eval_spell")?,
            })
        }
    }
}

pub fn run(shim: &Shim) -> io::Result<()> {
    let mut header = [0; frame::HEADER_LENGTH];
    let (count, mut fds) = fd::receive(&*socket(), &mut header)?;
    socket().read_exact(&mut header[count..])?;
    let request: CallRequest = serde_json::from_slice(&read_body(&header)?)?;
    let input = read_frame()?;
    let rules = fds.split_off(request.images.min(fds.len())).pop();
    if let Err(error) = confine(&request, input.len(), rules) {
        write_frame(frame::NOT_CONFINED, error.to_string().as_bytes())?;
        return write_frame(frame::DONE, &[]);
    }
    // Each came at a lower number than it is given, so from the last down none lands on another.
    for (at, image) in fds.into_iter().enumerate().rev() {
        // SAFETY: nothing else in this process uses descriptors that high.
        unsafe { libc::dup2(image.as_raw_fd(), FIRST_IMAGE_FD + at as c_int) };
    }
    shim.watcher.store(events::watcher as *const () as usize, std::sync::atomic::Ordering::Relaxed);
    let mut call = Loading { request: &request, input: &input, shim: *shim };
    // SAFETY: `load_and_call` gets the type that it expects.
    unsafe { (shim.root)(load_and_call, (&raw mut call).cast()) };
    events::complete();
    write_frame(frame::DONE, &[])
}

/// An error with its cause, which is where the loader's message is.
pub fn describe(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}

fn confine(request: &CallRequest, input_size: usize, rules: Option<OwnedFd>) -> io::Result<()> {
    // The helper and the input are not the provider's doing. The second bound catches shared mappings
    // when there is no sandbox.
    let data = request.memory_bytes + input_size as u64 + (2 << 20);
    for (resource, bytes) in [(libc::RLIMIT_DATA, data), (libc::RLIMIT_AS, 2 * data + (8 << 30))] {
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        // This only fails where the host's own limit is lower, which then holds.
        filter::trusted(
            libc::SYS_prlimit64,
            [0, resource as usize, &raw const limit as usize, 0, 0],
        );
    }
    let directory = CString::new(request.directory.as_os_str().as_bytes())?;
    match checked(libc::SYS_chdir, directory.as_ptr() as usize) {
        // The folder may hold only unsaved files.
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        outcome => outcome?,
    }
    Declared::install(request)?;
    match rules {
        Some(rules) => checked(libc::SYS_landlock_restrict_self, rules.as_raw_fd() as usize),
        None if filter::is_installed() => Err(io::Error::other("its rules did not arrive")),
        None => Ok(()),
    }
}

fn checked(call: c_long, argument: usize) -> io::Result<()> {
    match filter::trusted(call, [argument, 0, 0, 0, 0]) {
        0.. => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error as i32)),
    }
}

extern "C-unwind" fn load_and_call(call: *mut c_void) {
    // SAFETY: `run` passes this type. Loading and calling the provider is this process's purpose,
    // and the adapter gave the symbol this type.
    unsafe {
        let Loading { request, input, shim } = *call.cast();
        // With deep binding, names resolve in the root's own order, as they would in a program.
        let root = Library::open(Some(fd::path(FIRST_IMAGE_FD)), RTLD_LAZY | libc::RTLD_DEEPBIND);
        traps::finish_loading();
        let entry = root.and_then(|root| {
            let (root, _) = LOADED.get_or_init(|| (root, shim));
            root.get::<unsafe extern "C-unwind" fn(*const Host)>(&request.symbol)
        });
        match entry {
            Ok(entry) => {
                entry(&Host { input: input.as_ptr(), input_size: input.len(), give, ask, spell })
            }
            Err(error) => drop(write_frame(frame::LOAD_FAILED, describe(&error).as_bytes())),
        }
        __cxa_finalize(std::ptr::null_mut());
        libc::fflush(std::ptr::null_mut());
    }
}

unsafe extern "C" fn give(kind: c_int, value: *const u8, size: usize) {
    // SAFETY: the adapter passes a value and its size.
    let bytes = if size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(value, size) } };
    let _turn = SOCKET_TURN.lock();
    let _ = match kind {
        kind::TEXT => write_frame(frame::TEXT, bytes),
        kind::MACRO => write_frame(frame::MACRO, bytes),
        kind::NULL_POINTER => write_frame(frame::NULL_POINTER, &[]),
        kind::SIGNED_INTEGER | kind::UNSIGNED_INTEGER | kind::FLOATING => {
            write_frame(frame::TEXT, &spelled(kind, bytes))
        }
        _ => Ok(()),
    };
}

unsafe extern "C" fn spell(kind: c_int, value: *const u8, size: usize, room: *mut u8) -> usize {
    // SAFETY: the adapter passes a number, its size, and room for `NUMBER_BYTES`.
    unsafe {
        let text = spelled(kind, std::slice::from_raw_parts(value, size));
        room.copy_from_nonoverlapping(text.as_ptr(), text.len());
        text.len()
    }
}

fn spelled(kind: c_int, number: &[u8]) -> Vec<u8> {
    match kind {
        kind::SIGNED_INTEGER => {
            let sign = if number[number.len() - 1] >= 0x80 { 0xff } else { 0 };
            i128::from_le_bytes(widened(number, sign)).to_string().into_bytes()
        }
        kind::UNSIGNED_INTEGER => u128::from_le_bytes(widened(number, 0)).to_string().into_bytes(),
        _ => spelled_floating(number).unwrap_or_else(|| {
            let why = b"the C++ library has no std::to_chars for floating types";
            let _ = write_frame(frame::LOAD_FAILED, why);
            // SAFETY: it ends the process, whose call has failed.
            unsafe { libc::_exit(libc::EXIT_FAILURE) }
        }),
    }
}

fn widened(bytes: &[u8], filler: u8) -> [u8; 16] {
    let mut wide = [filler; 16];
    wide[..bytes.len()].copy_from_slice(bytes);
    wide
}

/// Spells a floating value with the C++ library's own `std::to_chars`.
fn spelled_floating(value: &[u8]) -> Option<Vec<u8>> {
    let (root, shim) = LOADED.get()?;
    let code = match value.len() {
        4 => 'f',
        8 => 'd',
        _ => 'e',
    };
    let names = [format!("_ZSt8to_charsPcS_{code}"), format!("_ZNSt3__18to_charsEPcS0_{code}")];
    let mut text = vec![0; kind::NUMBER_BYTES as usize];
    // SAFETY: the shim calls the function with the type that `value`'s size implies, within `text`.
    unsafe {
        let to_chars = names.iter().find_map(|name| root.get::<*mut c_void>(name).ok())?;
        let range = text.as_mut_ptr_range();
        let end = (shim.spell)(*to_chars, value.as_ptr(), value.len(), range.start, range.end);
        text.truncate(end.offset_from_unsigned(range.start));
    }
    Some(text)
}

unsafe extern "C" fn ask(query: *const u8, size: usize, answer_size: *mut usize) -> *const u8 {
    let _turn = SOCKET_TURN.lock();
    // SAFETY: the macro library passes a text, its size, and room for the answer's.
    unsafe {
        let asked = write_frame(frame::QUERY, std::slice::from_raw_parts(query, size));
        let Ok(answer) = asked.and_then(|()| read_frame()) else { libc::_exit(super::HOST_GONE) };
        *answer_size = answer.len();
        answer.leak().as_ptr()
    }
}

fn socket() -> ManuallyDrop<UnixStream> {
    // SAFETY: the host put the socket there, and it is never closed.
    ManuallyDrop::new(unsafe { UnixStream::from_raw_fd(CHANNEL_FD) })
}

fn write_frame(tag: u8, body: &[u8]) -> io::Result<()> {
    let header = frame::header(tag, body.len());
    let (first, rest) = body.split_at(body.len().min(1 << 14));
    socket().write_all(&[&header, first].concat())?;
    socket().write_all(rest)
}

fn read_frame() -> io::Result<Vec<u8>> {
    let mut header = [0; frame::HEADER_LENGTH];
    socket().read_exact(&mut header)?;
    read_body(&header)
}

fn read_body(header: &[u8]) -> io::Result<Vec<u8>> {
    let mut body = vec![0; frame::read_header(header).map_or(0, |(_, length)| length as usize)];
    socket().read_exact(&mut body)?;
    Ok(body)
}
