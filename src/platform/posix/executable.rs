//! Links and starts a provider as an ordinary executable, and reads what its sanitizers report.

use std::fs;
use std::io;
use std::path::Path;

use super::command::Command;
use super::exchange::{Connection, Exchange, Peer};
use super::frame;
use super::inherited::Inherited;
use crate::platform::os;
use crate::platform::shared::CHANNEL_FD;
use crate::util::text::words;

/// What a sanitizer found.
pub struct SanitizerReport {
    /// Its own name for the fault, such as `AddressSanitizer: heap-buffer-overflow`.
    pub fault: String,
    pub is_out_of_memory: bool,
    /// The offsets in the executable of the first backtrace, innermost first.
    pub offsets: Vec<u64>,
    /// What it says of the access, and of the memory that it was near.
    pub details: Vec<String>,
}

/// What the C++ runtime and the input take, which is not the provider's doing.
const RUNTIME_BYTES: u64 = 2 << 20;

/// What the sanitizers' own tables may take.
const SANITIZER_BYTES: u64 = 64 << 20;

const REPORT_NAME: &str = "sanitizer-report";

/// How the sanitizers name the ways to run out of memory.
const OUT_OF_MEMORY: &[&str] = &["rss limit exhausted", "allocation size", "out of memory"];

/// The driver's options that make `module-maps/runtime/main.cpp` start the program, and let it find
/// shared libraries in `folders`.
pub fn link_options<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Vec<String> {
    let mut options = words(os::START_AT_OUR_MAIN);
    for folder in folders {
        options.extend(words(&["-Xlinker", "-rpath", "-Xlinker", &folder.to_string_lossy()]));
    }
    options
}

/// The driver's options that link every member of an archive.
pub fn whole_archive(archive: &Path) -> Vec<String> {
    os::whole_archive(&archive.to_string_lossy())
}

/// The command that calls one entry of `program`.
pub fn command<'a>(program: &Path, entry: usize, directory: &'a Path) -> Command<'a> {
    let arguments = [&*program.to_string_lossy(), &CHANNEL_FD.to_string(), &entry.to_string()];
    Command::new(words(&arguments), directory)
}

/// For a program that has no shim: it tells the host itself when `operator new` fails.
pub fn run_unwatched(command: &mut Command<'_>) {
    command.arguments.push("unwatched".to_owned());
}

/// The limit for a process in which the provider may use `memory_bytes`.
pub fn memory_with_runtime(memory_bytes: u64, input: &str) -> u64 {
    memory_bytes + input.len() as u64 + RUNTIME_BYTES
}

/// Has the sanitizers write to the folder `reports`, and keep the memory limit themselves: they
/// reserve terabytes, so the kernel's limit would not let them start.
pub fn configure_sanitizers<'a>(command: &mut Command<'a>, memory_bytes: u64, reports: &'a Path) {
    let megabytes = (memory_bytes + SANITIZER_BYTES) >> 20;
    // A provider need not free what it allocates, and our own code is not instrumented.
    let options = format!(
        "log_path='{}/{REPORT_NAME}' symbolize=0 print_stacktrace=1 halt_on_error=1 detect_leaks=0 \
         detect_container_overflow=0 hard_rss_limit_mb={megabytes} \
         max_allocation_size_mb={megabytes}",
        Inherited::Scratch.path()
    );
    for variable in ["ASAN_OPTIONS", "UBSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS"] {
        command.set(variable, &options);
    }
    command.give_folder(Inherited::Scratch, reports);
}

pub fn start(command: Command<'_>) -> io::Result<Connection> {
    Connection::start(command, Peer::Executable)
}

pub fn call<'a>(connection: &'a mut Connection, input: &str) -> Exchange<'a> {
    Exchange::new(connection, frame::whole(frame::INPUT, input.as_bytes()), Vec::new())
}

impl SanitizerReport {
    /// The report that a run of `program` left in `reports`, if it left one.
    pub fn find(reports: &Path, program: &Path) -> Option<Self> {
        let file = fs::read_dir(reports).ok()?.flatten().next()?;
        let text = String::from_utf8_lossy(&fs::read(file.path()).ok()?).into_owned();
        let fault = text.lines().find_map(fault)?;
        let is_frame = |line: &&str| line.trim_start().starts_with('#');
        let backtrace = text.lines().skip_while(|line| !is_frame(line)).take_while(is_frame);
        let module = format!("({}+0x", program.display());
        let offsets = backtrace.filter_map(|line| {
            let (digits, _) = line.split_once(&module)?.1.split_once(')')?;
            u64::from_str_radix(digits, 16).ok()
        });
        let is_detail = |line: &&str| line.contains(" of size ") || line.contains(" is located ");
        Some(Self {
            details: text.lines().filter(is_detail).map(str::to_owned).collect(),
            is_out_of_memory: OUT_OF_MEMORY.iter().any(|name| fault.contains(name)),
            offsets: offsets.collect(),
            fault,
        })
    }
}

/// Reads `PLACE: runtime error: FAULT`, or `==PID==ERROR: TOOL: FAULT on address …`.
fn fault(line: &str) -> Option<String> {
    if let Some((_, fault)) = line.split_once(": runtime error: ") {
        return Some(format!("UndefinedBehaviorSanitizer: {fault}"));
    }
    let (before, rest) = line.split_once("Sanitizer: ")?;
    let tool = before.rsplit([' ', '=']).next()?;
    let fault = rest.split(" on ").next()?.split(" (pid").next()?;
    Some(format!("{tool}Sanitizer: {fault}"))
}
