//! What is particular to conda-forge's toolchains. `./dev toolchains` installs them.

use crate::world::*;

/// Its sysroot has glibc 2.28, where threads are a library of their own.
const OLD: &str = "clang++-20";
const NEW: &str = "clang++-23";

#[test]
#[ignore = "needs conda-forge's Clang"]
fn threads_and_libcxx_work_in_the_sandbox() {
    for options in [&["-pthread"][..], &["-pthread", "-stdlib=libc++"]] {
        let request =
            returning("std::async(std::launch::async, [] { return 42; }).get()").with(json!({
                "headers": ["<future>"],
                "compileOptions": options,
                "toolchainIdentity": {"clangExecutable": OLD},
            }));
        let answer = World::cold().ask(&request);
        assert_eq!((answer.value(), answer.summary("result")), ("42", "created"), "{options:?}");
        assert_eq!(answer.note("headers-as-text"), None);
    }
}

#[test]
#[ignore = "needs conda-forge's Clang"]
fn floating_constants_keep_their_digits() {
    let values = ["2.5", "0.1f", "0.1L", "-1e300"].map(|value| json!({"value": value}));
    let ask = |clang: &str| {
        let request =
            json!({"requestedFacts": values, "toolchainIdentity": {"clangExecutable": clang}});
        World::new().ask(&request).succeeds()["requestedCppFacts"].clone()
    };
    let facts = ask(NEW);
    assert_eq!((&facts[0]["value"], &facts[1]["value"]), (&json!("2.5"), &json!("0.1")));
    assert_eq!(facts, ask(CLANG));
}
