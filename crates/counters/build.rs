//! Tells ARMv6 and Cortex-R targets from the rest, which stable Rust's `cfg(target_feature)` cannot.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(armv6, has_smc, linux)");
    let target = std::env::var("TARGET").expect("Cargo sets TARGET");
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| target.starts_with(prefix));
    if is(&["arm-", "armeb-", "armv4", "armv5", "armv6"]) {
        println!("cargo::rustc-cfg=armv6");
    }
    // Android is Linux too, though not to `cfg(target_os)`.
    if target.contains("-linux-") {
        println!("cargo::rustc-cfg=linux");
    }
    if is(&["aarch64-", "armv7a-", "thumbv7a-"]) && target.contains("-none") {
        println!("cargo::rustc-cfg=has_smc");
    }
}
