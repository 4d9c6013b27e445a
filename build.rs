//! Compiles the two preloaded libraries, and names this build by the digest of its sources.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    let target = env::var("TARGET").expect("Cargo sets TARGET");
    assert!(target == "x86_64-unknown-linux-gnu", "cosmo-eval needs x86-64 Linux with glibc");

    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let clang_shim = ["clang_shim/trace.c", "clang_shim/resident.c", "clang_shim/pages.c"];
    for (name, sources) in
        [("clang_shim", &clang_shim[..]), ("provider_shim", &["provider_shim.c"])]
    {
        let mut compiler = cc::Build::new().opt_level(2).debug(false).get_compiler().to_command();
        compiler.args(["-std=gnu11", "-shared", "-fPIC", "-U_FORTIFY_SOURCE"]);
        compiler.arg(format!("-Wl,-soname,cosmo-eval-{name}"));
        compiler.args(sources.iter().map(|file| Path::new("src/native").join(file)));
        compiler.arg("-o").arg(out.join(format!("{name}.so")));
        let status = compiler.arg("-ldl").status().expect("a C compiler is installed");
        assert!(status.success(), "cannot compile {sources:?} in src/native");
    }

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
    println!("cargo::rustc-env=COSMO_EVAL_SOURCE_DIGEST={}", &hasher.finalize().to_hex()[..16]);
}
