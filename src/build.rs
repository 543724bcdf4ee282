//! Each program's build script: turns the board that `PMUBOOT_BOARD` names into `cfg` flags and linker symbols.

use pmuboot_boards::monitor::{Level, Monitor, Power};
use pmuboot_boards::{Board, Core, Kind, armv8_el2};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    let linker = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../linker");
    println!("cargo::rerun-if-env-changed=PMUBOOT_BOARD");
    println!("cargo::rerun-if-changed={}", linker.display());
    println!(r#"cargo::rustc-check-cfg=cfg(level, values("el3", "el2", "armv7"))"#);
    println!("cargo::rustc-check-cfg=cfg(armv6, spin_table)");
    // The host builds the generic logic alone, for its tests.
    let Ok(name) = env::var("PMUBOOT_BOARD") else { return };
    let board = pmuboot_boards::find(&name).expect("PMUBOOT_BOARD names no board");
    if let Some(reason) = board.unsupported() {
        return println!("cargo::error=no code supports the board {name}: {reason}");
    }

    let mut script = env!("CARGO_PKG_NAME").trim_start_matches("pmuboot-");
    // No page alignment, and no ELF headers in the first segment.
    let mut arguments = vec!["--nmagic"];
    if board.core == Core::Arm1176 {
        println!("cargo::rustc-cfg=armv6");
    }
    if board.core.is_armv8() {
        arguments.push("--fix-cortex-a53-843419");
    }
    if let Some(monitor) = board.monitor() {
        let level = match monitor.level {
            Level::El3 => "el3",
            Level::El2 => "el2",
            Level::Armv7 => "armv7",
        };
        println!(r#"cargo::rustc-cfg=level="{level}""#);
        if monitor.power == Power::SpinTable && script == "monitor" {
            println!("cargo::rustc-cfg=spin_table");
            script = "monitor-page";
        }
        if monitor.level == Level::El2 {
            // AArch64 code is PC-relative as it is; this lists the pointers in data.
            arguments.extend(["-pie", "--no-dynamic-linker", "-znotext"]);
        }
    }
    println!("cargo::rustc-link-arg-bins=-T{script}.ld");
    for argument in arguments {
        println!("cargo::rustc-link-arg-bins={argument}");
    }

    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("board.ld"), symbols(board)).expect("OUT_DIR is writable");
    println!("cargo::rustc-link-search={}", out.display());
    println!("cargo::rustc-link-search={}", linker.display());
}

/// What the linker gives to the cores' stacks, and the most that the loader adds to that.
fn stacks(monitor: &Monitor) -> (u64, u64) {
    match monitor.level {
        Level::El2 => (armv8_el2::CORE_BYTES, armv8_el2::CORE_BYTES * (monitor.cores as u64 - 1)),
        Level::El3 | Level::Armv7 => ((monitor.cores * monitor.stack_bytes) as u64, 0),
    }
}

/// The board's addresses and limits, for the scripts in linker/ to include.
fn symbols(board: &Board) -> String {
    let symbols = match board.kind {
        Kind::Monitor(monitor) => vec![
            ("IMAGE_BASE", monitor.image.base),
            ("IMAGE_BYTES", monitor.image.bytes),
            ("MONITOR_BASE", monitor.base()),
            ("LOADER_OFFSET", monitor.loader_offset),
            ("LOADER_RAM_BASE", monitor.loader_ram.base),
            ("LOADER_RAM_BYTES", monitor.loader_ram.bytes),
            ("SECURE_RAM_BASE", monitor.secure_ram.map_or(0, |ram| ram.base)),
            ("RESIDENT_LIMIT", monitor.resident_limit),
            ("STACKS_BYTES", stacks(&monitor).0),
            ("LATER_BYTES", stacks(&monitor).1),
            ("STACK_BYTES", monitor.stack_bytes as u64),
        ],
        Kind::Stage(stage) => {
            vec![("IMAGE_BASE", stage.image.base), ("IMAGE_BYTES", stage.image.bytes)]
        }
        Kind::Library => panic!("{} has no firmware", board.name),
    };
    symbols.iter().fold(String::new(), |mut script, (name, value)| {
        let _ = writeln!(script, "{name} = {value:#x};");
        script
    })
}
