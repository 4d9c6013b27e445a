//! Which release of LLVM a Clang is, and which of those we know.

use crate::util::text::first_version;

pub const OLDEST: u32 = 14;

/// The tests have passed on every Clang that they were run on, up to this one.
pub const NEWEST_KNOWN: u32 = 23;

/// Apple numbers its Clang apart. This is the first of its versions to have each release of LLVM.
const APPLES: &[([u32; 3], u32)] =
    &[([14, 0, 0], 14), ([14, 0, 3], 15), ([15, 0, 0], 16), ([16, 0, 0], 17), ([17, 0, 0], 19)];

/// The version in what `clang -cc1 -version` prints, and the release of LLVM that it is at least.
pub fn read(report: &str) -> Option<(&str, u32)> {
    let (vendor, rest) = report.split_once("version")?;
    let version = first_version(rest)?;
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    let numbers = [(); 3].map(|()| numbers.next().unwrap_or(0));
    if !vendor.contains("Apple") {
        return Some((version, numbers[0]));
    }
    let known = APPLES.iter().rev().find(|(first, _)| *first <= numbers);
    // Apple's number has never been ahead of LLVM's since 14.
    Some((version, known.map_or(0, |(_, release)| numbers[0].max(*release))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apples_numbers_are_not_llvms() {
        let llvm = "LLVM (http://llvm.org/):\n  LLVM version 15.0.7\n  Optimized build.";
        assert_eq!(read(llvm), Some(("15.0.7", 15)));
        for (version, release) in
            [("13.1.6", 0), ("14.0.0", 14), ("14.0.3", 15), ("15.0.0", 16), ("17.0.0", 19)]
        {
            let report =
                format!("Apple LLVM version {version} (clang-1500.3.9.4)\n  Optimized build.");
            assert_eq!(read(&report), Some((version, release)));
        }
    }
}
