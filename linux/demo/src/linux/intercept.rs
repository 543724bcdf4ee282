//! Stepping into other processes' `getrandom` and `execve`.

use core::ffi::CStr;

use super::call::{Call, Result};
use super::file::File;

/// Holds up those calls in this process and all that come from it, until the file that this gives answers them.
pub fn listen() -> Result<File> {
    #[repr(C)]
    struct Instruction(u16, u8, u8, u32);
    const fn load(offset: u32) -> Instruction {
        Instruction(0x20, 0, 0, offset)
    }
    /// Skips so many instructions.
    const fn if_equal(value: u32, then: u8, otherwise: u8) -> Instruction {
        Instruction(0x15, then, otherwise, value)
    }
    const fn answer(action: u32) -> Instruction {
        Instruction(0x06, 0, 0, action)
    }
    const NUMBER: u32 = 0;
    const ARCH: u32 = 4;
    const ALLOW: u32 = 0x7fff_0000;
    const USER_NOTIF: u32 = 0x7fc0_0000;
    static FILTER: [Instruction; 10] = [
        load(ARCH),
        if_equal(AUDIT_ARCH_AARCH64, 0, 3),
        load(NUMBER),
        if_equal(GETRANDOM[0], 5, 0),
        if_equal(EXECVE[0], 4, 3),
        load(NUMBER),
        if_equal(GETRANDOM[1], 2, 0),
        if_equal(EXECVE[1], 1, 0),
        answer(ALLOW),
        answer(USER_NOTIF),
    ];
    const SET_MODE_FILTER: usize = 1;
    const NEW_LISTENER: usize = 8;
    let program = [FILTER.len(), FILTER.as_ptr() as usize];
    // SAFETY: on a little-endian core `program` is a `sock_fprog`, and it describes FILTER.
    unsafe { Call::Seccomp.with([SET_MODE_FILTER, NEW_LISTENER, program.as_ptr() as usize]) }.map(File)
}

const AUDIT_ARCH_AARCH64: u32 = 0xc000_00b7;
/// In AArch64, and in AArch32.
const GETRANDOM: [u32; 2] = [278, 384];
const EXECVE: [u32; 2] = [221, 11];

/// A call that is held up: a `seccomp_notif`.
#[derive(Default)]
#[repr(C)]
pub struct Held {
    id: u64,
    thread: u32,
    flags: u32,
    number: u32,
    arch: u32,
    address: u64,
    /// As the caller gave them.
    pub arguments: [u64; 6],
}

impl Held {
    /// Waits for one.
    pub fn next(listener: File) -> Result<Self> {
        const NOTIF_RECV: usize = 0xc050_2100;
        let mut held = Self::default();
        // SAFETY: the pointer is to a `seccomp_notif`.
        unsafe { Call::Ioctl.with([listener.0, NOTIF_RECV, &raw mut held as usize]) }?;
        Ok(held)
    }

    /// If not, it is `execve`.
    pub fn is_getrandom(&self) -> bool {
        GETRANDOM.contains(&self.number)
    }

    /// Who makes it.
    pub fn caller(&self) -> Process {
        Process(self.thread as usize)
    }

    /// Ends the call with `result`, or with none lets the kernel carry it out.
    pub fn answer(&self, listener: File, result: Option<Result<u64>>) -> Result {
        const NOTIF_SEND: usize = 0xc018_2101;
        const CONTINUE: u64 = 1 << 32;
        let response = match result {
            Some(Ok(value)) => [self.id, value, 0],
            Some(Err(error)) => [self.id, 0, error.0.wrapping_neg().into()],
            None => [self.id, 0, CONTINUE],
        };
        // SAFETY: the array is a `seccomp_notif_resp`: the ID, the value, then the error and the flags.
        unsafe { Call::Ioctl.with([listener.0, NOTIF_SEND, response.as_ptr() as usize]) }.map(drop)
    }
}

/// Another process, or a thread of it.
#[derive(Clone, Copy)]
pub struct Process(pub usize);

/// Why a traced process has stopped.
pub enum Stop {
    /// Its new program is loaded, and has run no instruction.
    Executed,
    /// For this signal, or for none if it is 0.
    Signal(usize),
}

impl Stop {
    /// `None` if the `wait` status is that of an end.
    pub fn of(status: u32) -> Option<Self> {
        const EVENT_EXEC: u8 = 4;
        match status.to_le_bytes() {
            [0x7f, _, EVENT_EXEC, _] => Some(Self::Executed),
            [0x7f, signal, 0, _] => Some(Self::Signal(signal.into())),
            [0x7f, ..] => Some(Self::Signal(0)),
            _ => None,
        }
    }
}

impl Process {
    /// Has it stop after its next `execve`.
    pub fn trace(self) -> Result {
        const SEIZE: usize = 0x4206;
        const O_TRACEEXEC: usize = 0x10;
        // SAFETY: no argument is a pointer.
        unsafe { Call::Ptrace.with([SEIZE, self.0, 0, O_TRACEEXEC]) }.map(drop)
    }

    /// Lets it go on untraced, with a signal unless that is 0.
    pub fn release(self, signal: usize) -> Result {
        const DETACH: usize = 17;
        // SAFETY: no argument is a pointer.
        unsafe { Call::Ptrace.with([DETACH, self.0, 0, signal]) }.map(drop)
    }

    /// Writes to its memory, and gives how much it took.
    pub fn write(self, address: u64, bytes: &[u8]) -> Result<usize> {
        let (ours, theirs) = ([bytes.as_ptr() as usize, bytes.len()], [address as usize, bytes.len()]);
        // SAFETY: each array is an `iovec`, and the one for this process describes `bytes`.
        unsafe {
            Call::ProcessVmWritev.with([self.0, ours.as_ptr() as usize, 1, theirs.as_ptr() as usize, 1])
        }
    }

    /// A value of its auxiliary vector.
    pub fn auxiliary(self, key: u64) -> Option<u64> {
        let mut path = [0; 24];
        let digits = (0..=self.0.ilog10()).rev().map(|power| b'0' + (self.0 / 10usize.pow(power) % 10) as u8);
        path.iter_mut()
            .zip((*b"/proc/").into_iter().chain(digits).chain(*b"/auxv"))
            .for_each(|(to, it)| *to = it);
        let file = File::open(CStr::from_bytes_until_nul(&path).ok()?).ok()?;
        let mut buffer = [0; 512];
        let vector = file.read(&mut buffer);
        file.close().ok()?;
        // In a 32-bit process these bytes are the first value, which is never 0.
        let width = if vector.ok()?.get(4..8)? == [0; 4] { 8 } else { 4 };
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        let pair = vector.ok()?.chunks_exact(2 * width).find(|pair| number(&pair[..width]) == key)?;
        Some(number(&pair[width..]))
    }
}
