//! Builds every board's firmware and the programs that `run` and `exec` boot, and QEMU's plugin, for the command
//! to embed.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use pmuboot_abi::block::Mode;
use pmuboot_boards::Core;
use pmuboot_build::{SOURCES, cross_cargo, workspace};

fn main() -> ExitCode {
    match embed() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            println!("cargo::error={error:#}");
            ExitCode::FAILURE
        }
    }
}

fn embed() -> Result<()> {
    for source in SOURCES.iter().chain(&["linux/demo", "crates/profile"]) {
        println!("cargo::rerun-if-changed={}", workspace().join(source).display());
    }
    println!("cargo::rerun-if-env-changed=PMUBOOT_FIRMWARE_DIR");
    println!("cargo::rerun-if-env-changed=PMUBOOT_REBUILD");
    let out = PathBuf::from(env::var_os("OUT_DIR").context("cargo sets OUT_DIR")?);
    let dir = env::var_os("PMUBOOT_FIRMWARE_DIR").map_or(out.join("firmware"), PathBuf::from);

    let mut table = String::new();
    for board in pmuboot_boards::ALL {
        for &mode in pmuboot_build::modes(board) {
            let Some(firmware) = pmuboot_build::build(board, mode, &dir)? else { continue };
            let (name, shares) = (board.name, mode.has(Mode::SHARE));
            let file = if shares { format!("{name}-share") } else { name.into() };
            fs::copy(firmware, out.join(&file))?;
            table += &format!("({name:?}, {shares}, include_bytes!({file:?})),\n");
        }
    }
    fs::write(out.join("firmware.rs"), format!("&[\n{table}]\n"))?;

    guest_programs(Core::CortexA53, "arm64", &dir, &out)?;
    guest_programs(Core::CortexA15, "armhf", &dir, &out)?;
    plugin(&dir, &out)
}

/// A shared library for the machine that this command is built for, even if the command is static.
fn plugin(dir: &Path, out: &Path) -> Result<()> {
    let target = env::var("TARGET")?;
    let mut cargo = cross_cargo("rustc", &target, dir)?;
    cargo.args(["--package=pmuboot-profile", "--features=plugin", "--lib", "--crate-type=cdylib"]);
    cargo.args(["--", "-Copt-level=3", "-Cstrip=symbols"]);
    // The command's own linker, whether cargo's configuration names it or RUSTFLAGS does.
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let in_flags =
        flags.rsplit('\x1f').find_map(|flag| flag.trim_start_matches("-C").strip_prefix("linker="));
    let linker = in_flags.map(String::from).or(env::var("RUSTC_LINKER").ok());
    cargo.args(linker.map(|linker| format!("-Clinker={linker}")));
    ensure!(cargo.status()?.success(), "cargo failed on QEMU's plugin for {target}");
    fs::copy(dir.join(target).join("firmware/libpmuboot_profile.so"), out.join("plugin.so"))?;
    Ok(())
}

fn guest_programs(core: Core, arch: &str, dir: &Path, out: &Path) -> Result<()> {
    // `exec` looks up where in the supervisor to save the machine.
    for (program, strip) in [("demo", "-Cstrip=symbols"), ("supervisor", "-Cstrip=debuginfo")] {
        let mut cargo = cross_cargo("rustc", core.target(), dir)?;
        cargo.args(["--package=pmuboot-demo", "--features=bare", "--bin", program, "--", strip]);
        ensure!(cargo.status()?.success(), "cargo failed on the {program} for {}", core.target());
        fs::copy(
            dir.join(core.target()).join("firmware").join(program),
            out.join(format!("{program}-{arch}")),
        )?;
    }
    Ok(())
}
