//! On Linux, keeps the addon loaded after a worker ends: a thread of its own lives as long as the
//! process. On macOS, lets Node supply its own functions.

fn main() {
    let options = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => "-undefined,dynamic_lookup",
        _ => "-z,nodelete",
    };
    println!("cargo::rustc-link-arg-cdylib=-Wl,{options}");
}
