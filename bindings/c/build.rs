//! Names the shared library, and keeps it loaded: a thread of its own lives as long as the host.

fn main() {
    let options = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => "-install_name,@rpath/libcosmo_eval.dylib",
        _ => "-soname,libcosmo_eval.so,-z,nodelete",
    };
    println!("cargo::rustc-link-arg-cdylib=-Wl,{options}");
}
