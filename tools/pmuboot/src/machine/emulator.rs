//! Which QEMU to start: the one on PATH, or the newer one that `tools/setup` unpacks where that will not do.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use pmuboot_boards::Core;

use crate::qemu::Qemu;

/// A QEMU that has `machine`, and if the monitor `shares`, the trap that it wakes on.
pub fn choose(core: Core, machine: &str, shares: bool) -> Result<PathBuf> {
    let name = if core.is_armv8() { "qemu-system-aarch64" } else { "qemu-system-arm" };
    let Some(lack) = lack(name.as_ref(), machine, shares)? else {
        return Ok(name.into());
    };
    match cache().map(|cache| cache.join("qemu-trixie").join(name)).filter(|newer| newer.exists()) {
        Some(newer) if self::lack(&newer, machine, shares)?.is_none() => Ok(newer),
        _ => bail!(
            "{name} ({}) {lack}. Debian 13's will do, from 10.0.13 on: put it first on PATH, \
             or run `tools/setup test` in pmuboot's source, which unpacks it for this command to find",
            qemu_version(name.as_ref())?
        ),
    }
}

/// Such as `7.2.22 (Debian 1:7.2+dfsg-7)`.
pub fn qemu_version(program: &Path) -> Result<String> {
    let answer = answer(program, &["--version"])?;
    Ok(answer.lines().next().unwrap_or_default().trim_start_matches("QEMU emulator version ").into())
}

/// The folder for what can be made or fetched again, as in tools/setup.
pub fn cache() -> Option<PathBuf> {
    let chosen = env::var_os("PMUBOOT_CACHE").filter(|path| !path.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache/pmuboot")))
}

/// Why `program` will not do, if it will not.
fn lack(program: &Path, machine: &str, shares: bool) -> Result<Option<String>> {
    let name = machine.split(',').next().unwrap_or_default();
    let machines = answer(program, &["-M", "help"])?;
    Ok(if !machines.lines().any(|line| line.split(' ').next() == Some(name)) {
        Some(format!("has no {name} machine"))
    } else if shares && !traps_pmcr(program)? {
        Some("ignores MDCR_EL2.TPMCR, so under --share perf would take the counters away".into())
    } else {
        None
    })
}

fn answer(program: &Path, question: &[&str]) -> Result<String> {
    let output = match Command::new(program).args(question).output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!(
            "{} is not on PATH: run `sudo apt install qemu-system-arm`, which has it, or your system's equivalent",
            program.display()
        ),
        output => output.with_context(|| format!("cannot start {}", program.display()))?,
    };
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} failed ({}): {complaint}", program.display(), output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Tries the trap, since distributions carry its fix under old version numbers.
fn traps_pmcr(program: &Path) -> Result<bool> {
    const READ_PMCR_AT_EL1: [u32; 11] = [
        0xd2b0_0000, // mov x0, #HCR_EL2.RW
        0xd51c_1100, // msr hcr_el2, x0
        0xd280_04c0, // mov x0, #MDCR_EL2.TPMCR | 6
        0xd51c_1120, // msr mdcr_el2, x0
        0xd51c_c01f, // msr vbar_el2, xzr
        0xd280_78a0, // mov x0, #EL1h, masked
        0xd51c_4000, // msr spsr_el2, x0
        0x1000_0060, // adr x0, the read
        0xd51c_4020, // msr elr_el2, x0
        0xd69f_03e0, // eret
        0xd53b_9c00, // mrs x0, pmcr_el0
    ];
    const PRINT_T: [u32; 3] = [
        0xd2a1_2001, // mov x1, #UART
        0x5280_0a80, // mov w0, #'T'
        0x3900_0020, // strb w0, [x1]
    ];
    const POWER_OFF: [u32; 3] = [
        0xd280_0100, // mov x0, #SYSTEM_OFF, low half
        0xf2b0_8000, // movk x0, #SYSTEM_OFF, high half
        0xd400_0003, // smc #0
    ];
    const TRAP_VECTOR: usize = 0x400;

    let mut code = [&READ_PMCR_AT_EL1[..], &POWER_OFF].concat();
    code.resize(TRAP_VECTOR / 4, 0);
    code.extend(PRINT_T.into_iter().chain(POWER_OFF));

    let mut qemu = Qemu::new(program, "virt,virtualization=on");
    qemu.args(["-cpu", "cortex-a53", "-monitor", "none", "-serial", "stdio"]);
    qemu.file("-bios", &code.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
    qemu.command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    Ok(qemu.spawn()?.wait_with_output()?.stdout == b"T")
}
