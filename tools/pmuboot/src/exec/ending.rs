//! How a program ended, in words. The numbers are those of Linux on ARM, which need not be the host's.

use std::path::Path;

use anyhow::anyhow;

const SIGNALS: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE",
    "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ",
    "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

/// The exit status that a shell would give for a `wait` status. A signal is also named.
pub fn report(program: &Path, status: u32, cpu: &str) -> u8 {
    let [signal, code, ..] = status.to_le_bytes();
    let signal = signal & 0x7f;
    if signal == 0 {
        return code;
    }
    let name = SIGNALS.get(usize::from(signal) - 1).copied();
    let causes = match name {
        Some("ILL") => format!(
            ". It may use an instruction that {cpu} lacks (try --cpu max), or a counter that its access level closes"
        ),
        Some("KILL") => ". It may have used up the machine's 1 GiB of memory".into(),
        _ => String::new(),
    };
    let name = name.map_or(String::new(), |name| format!(" (SIG{name})"));
    eprintln!("pmuboot: {} was killed by signal {signal}{name}{causes}", program.display());
    128 + signal
}

/// Why `execve` failed.
pub fn not_started(errno: u32, cpu: &str) -> anyhow::Error {
    const E2BIG: u32 = 7;
    const ENOEXEC: u32 = 8;
    match errno {
        E2BIG => anyhow!("its arguments are too long for Linux"),
        ENOEXEC => {
            anyhow!("Linux does not take it for a program: it is damaged, or is 32-bit code that {cpu} lacks")
        }
        _ => anyhow!("Linux refused to start it, with error {errno}"),
    }
}
