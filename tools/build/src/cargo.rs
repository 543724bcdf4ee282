//! Cargo, set up for a bare-metal target.

use anyhow::{Result, ensure};
use std::env;
use std::path::Path;
use std::process::Command;

/// The checkout's root.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is tools/build")
}

/// `cargo VERB` in the `firmware` profile for `target`, with its output under `dir`.
///
/// It takes none of the calling build's flags, so the same source and compiler give the same bytes anywhere.
pub fn cross_cargo(verb: &str, target: &str, dir: &Path) -> Result<Command> {
    check_rust_src()?;
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    for (name, _) in env::vars_os() {
        let inherited = ["CARGO_PROFILE_", "CARGO_FEATURE_", "CARGO_CFG_", "CLIPPY_", "RUSTC_WORKSPACE_"];
        if inherited.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
        .current_dir(workspace())
        .env("RUSTC_BOOTSTRAP", "1")
        // Panic locations would put the checkout's path into an image.
        .env("CARGO_ENCODED_RUSTFLAGS", "-Zlocation-detail=none")
        .args([verb, "--quiet", "--profile=firmware", "-Zbuild-std=core,alloc", "--target", target])
        .arg("--target-dir")
        .arg(dir);
    Ok(command)
}

fn check_rust_src() -> Result<()> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let sysroot = String::from_utf8(Command::new(rustc).arg("--print=sysroot").output()?.stdout)?;
    ensure!(
        Path::new(sysroot.trim()).join("lib/rustlib/src/rust/library/Cargo.toml").exists(),
        "rust-src is missing, and the firmware's `core` is built from it: \
         run `rustup component add rust-src`, or `tools/setup build` in a checkout"
    );
    Ok(())
}
