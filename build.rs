//! Compiles the two preloaded libraries, copies the constants of C and C++ headers into Rust, and
//! names this build by the digest of its sources.

use std::path::{Path, PathBuf};
use std::{env, fs};

const NATIVE: &str = "src/platform/linux/native";

/// Each header whose constants Rust needs, and the file in `OUT_DIR` that gets them.
const SHARED_HEADERS: &[(&str, &str)] = &[
    ("src/platform/linux/native/shared.h", "shared.rs"),
    ("module-maps/facts.hpp", "facts.rs"),
    ("module-maps/runtime/frames.h", "frames.rs"),
];

fn main() {
    let target = env::var("TARGET").expect("Cargo sets TARGET");
    if let Some(refusal) = refusal(&target) {
        return println!("cargo::error={refusal}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));

    if target.contains("linux") {
        compile_library("clang_shim", &["-ldl"], &out);
        // It must confine an executable before any other library's initializer runs.
        let options = ["-Wl,-z,initfirst,-z,now,-Bsymbolic-functions", "-lgcc_s"];
        compile_library("provider_shim", &options, &out);
    }
    for (header, file) in SHARED_HEADERS {
        let text = fs::read_to_string(header).expect("the sources are readable");
        fs::write(out.join(file), constants(&text)).expect("OUT_DIR is writable");
    }
    println!("cargo::rustc-env=COSMO_EVAL_SOURCE_DIGEST={}", source_digest());
}

fn refusal(target: &str) -> Option<&'static str> {
    match target.split_once('-') {
        Some(("x86_64" | "aarch64", "unknown-linux-gnu" | "apple-darwin")) => None,
        _ if target.contains("windows") => Some("On Windows, build and run cosmo-eval in WSL."),
        _ => Some("cosmo-eval needs Linux with glibc, or macOS, on x86-64 or aarch64."),
    }
}

/// Compiles the folder `name`.
fn compile_library(name: &str, link_options: &[&str], out: &Path) {
    let files = fs::read_dir(Path::new(NATIVE).join(name)).expect("the sources are readable");
    let mut sources = Vec::from_iter(files.flatten().map(|file| file.path()));
    sources.retain(|path| path.extension().is_some_and(|ending| ending == "c"));
    sources.sort();
    let mut compiler = cc::Build::new().opt_level(2).debug(false).get_compiler().to_command();
    compiler.args(["-std=gnu11", "-shared", "-fPIC", "-U_FORTIFY_SOURCE"]);
    compiler.arg(format!("-Wl,-soname,cosmo-eval-{name}")).args(sources);
    compiler.arg("-o").arg(out.join(format!("{name}.so")));
    let status = compiler.args(link_options).status().expect("a C compiler is installed");
    assert!(status.success(), "cannot compile {name} in {NATIVE}");
}

/// A Rust constant for each line of the form `NAME = 1,`, `NAME = 'a',` or `#define NAME "text"`.
fn constants(header: &str) -> String {
    let mut rust = String::new();
    for line in header.lines().map(str::trim) {
        let enumerator = line.strip_suffix(',').and_then(|line| line.split_once(" = "));
        let definition = line.strip_prefix("#define ").and_then(|line| line.split_once(' '));
        let Some((name, value)) = enumerator.or(definition) else { continue };
        let name = name.trim_start_matches('_').to_uppercase();
        if value.parse::<i32>().is_ok() {
            rust += &format!("pub const {name}: i32 = {value};\n");
        } else if value.starts_with('\'') {
            rust += &format!("pub const {name}: u8 = b{value};\n");
        } else if value.starts_with('"') {
            rust += &format!("pub const {name}: &str = {value};\n");
        }
    }
    rust
}

fn source_digest() -> String {
    let mut hasher = blake3::Hasher::new();
    for folder in ["src", "module-maps"] {
        println!("cargo::rerun-if-changed={folder}");
        for entry in walkdir::WalkDir::new(Path::new(folder)).sort_by_file_name() {
            let entry = entry.expect("the sources are readable");
            if entry.file_type().is_file() {
                hasher.update(&fs::read(entry.path()).expect("the sources are readable"));
            }
        }
    }
    hasher.finalize().to_hex()[..16].to_owned()
}
