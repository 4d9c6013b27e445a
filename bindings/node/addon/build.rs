//! Keeps the addon loaded after a worker ends: a thread of its own lives as long as the process.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
