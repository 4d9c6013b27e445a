//! Names the shared library, and keeps it loaded: a thread of its own lives as long as the host.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libcosmo_eval.so,-z,nodelete");
}
