//! A traced thread. Every request but `seize` and `interrupt` needs it to be stopped.

use std::ffi::{c_int, c_long};
use std::{io, mem};

use pmuboot_abi::aarch32;

use super::instruction::{Access, InstructionSet, LENGTH};

const WORD: usize = size_of::<usize>();
/// The register set that holds the general registers.
const NT_PRSTATUS: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tracee(pub libc::pid_t);

/// What has become of a tracee.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// It is about to get this signal.
    Signal(c_int),
    /// It has made a thread or a process.
    Spawned,
    Executed,
    /// Job control has stopped it.
    Suspended,
    /// It is new, was interrupted, or goes on after job control.
    Paused,
    Exiting,
    /// Its parent learns of this only after [`Tracee::reap`].
    Dead,
}

/// The next event of any tracee. Without `block`, `None` means that there is none yet.
pub fn next_event(block: bool) -> io::Result<Option<(Tracee, Event)>> {
    let flags = libc::WNOWAIT | if block { 0 } else { libc::WNOHANG };
    let (tracee, code, status) = wait(libc::P_ALL, 0, libc::WEXITED | flags)?;
    if tracee.0 == 0 {
        return Ok(None);
    } else if code != libc::CLD_TRAPPED {
        return Ok(Some((tracee, Event::Dead)));
    }
    // Takes the stop off the list. If the tracee was killed meanwhile, its death stays there.
    let _ = wait(libc::P_PID, tracee.0, libc::WSTOPPED | libc::WNOHANG);
    let event = match (status >> 8, status & 0xff) {
        (0, signal) => Event::Signal(signal),
        (libc::PTRACE_EVENT_EXEC, _) => Event::Executed,
        (libc::PTRACE_EVENT_EXIT, _) => Event::Exiting,
        (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Event::Paused,
        (libc::PTRACE_EVENT_STOP, _) => Event::Suspended,
        _ => Event::Spawned,
    };
    Ok(Some((tracee, event)))
}

fn wait(kind: libc::idtype_t, id: libc::pid_t, flags: c_int) -> io::Result<(Tracee, c_int, c_int)> {
    // SAFETY: a zeroed `siginfo_t` is valid, and `waitid` leaves it so or fills in a child's fields.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        if libc::waitid(kind, id as libc::id_t, &mut info, flags | libc::__WALL) < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok((Tracee(info.si_pid()), info.si_code, info.si_status()))
    }
}

impl Tracee {
    /// # Safety
    /// Where `request` takes `data` for an address of ours, it must be that of what the request reads or writes.
    unsafe fn request(self, request: c_long, address: usize, data: usize) -> io::Result<()> {
        // SAFETY: the caller's promise. `address` is never one of ours.
        let failed = unsafe { libc::syscall(libc::SYS_ptrace, request, self.0 as c_long, address, data) } < 0;
        if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    fn order(self, request: c_long, number: c_int) -> io::Result<()> {
        // SAFETY: this file passes only requests whose `data` is a number.
        unsafe { self.request(request, 0, number as usize) }
    }

    /// Follows it and all that it starts. They die with us, since their next read would kill them anyway.
    pub fn seize(self) -> io::Result<()> {
        let spawning = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK;
        let rest = libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACEEXIT | libc::PTRACE_O_EXITKILL;
        self.order(libc::PTRACE_SEIZE as _, spawning | rest)
    }

    // These fail only if the tracee has been killed, which is an event of its own.

    pub fn resume(self, signal: c_int) {
        let _ = self.order(libc::PTRACE_CONT as _, signal);
    }

    /// Lets it run one instruction, after which it gets a SIGTRAP.
    pub fn step(self) {
        let _ = self.order(libc::PTRACE_SINGLESTEP as _, 0);
    }

    /// Leaves it stopped until SIGCONT.
    pub fn listen(self) {
        let _ = self.order(libc::PTRACE_LISTEN as _, 0);
    }

    pub fn interrupt(self) {
        let _ = self.order(libc::PTRACE_INTERRUPT as _, 0);
    }

    pub fn reap(self) {
        let _ = wait(libc::P_PID, self.0, libc::WEXITED | libc::WNOHANG);
    }

    /// Kills its whole process.
    pub fn kill(self) {
        // SAFETY: takes no pointer. The ID stays this thread's until we reap it.
        unsafe { libc::kill(self.0, libc::SIGKILL) };
    }

    pub fn is_thread_of(self, process: Self) -> bool {
        // SAFETY: takes no pointer, and signal 0 is not sent.
        unsafe { libc::syscall(libc::SYS_tgkill, process.0 as c_long, self.0 as c_long, 0 as c_long) == 0 }
    }

    /// After `Spawned`, the new thread. After `Executed`, the ID that this one had before.
    pub fn other(self) -> io::Result<Self> {
        let mut message = 0_usize;
        // SAFETY: the request writes one word.
        unsafe { self.request(libc::PTRACE_GETEVENTMSG as _, 0, &raw mut message as usize) }?;
        Ok(Self(message as _))
    }

    /// Whether the signal that stopped it comes from its own instruction, and not from a `kill`.
    pub fn has_faulted(self) -> io::Result<bool> {
        // SAFETY: a zeroed `siginfo_t` is valid, and the request writes one.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            self.request(libc::PTRACE_GETSIGINFO as _, 0, &raw mut info as usize)?;
            Ok(info.si_code > 0)
        }
    }

    pub fn registers(self) -> io::Result<Registers> {
        let mut registers = Registers { bytes: [0; _], length: AARCH64_BYTES };
        self.transfer(libc::PTRACE_GETREGSET as _, &mut registers)?;
        Ok(registers)
    }

    pub fn set_registers(self, registers: &mut Registers) -> io::Result<()> {
        self.transfer(libc::PTRACE_SETREGSET as _, registers)
    }

    fn transfer(self, request: c_long, registers: &mut Registers) -> io::Result<()> {
        let mut vector =
            libc::iovec { iov_base: registers.bytes.as_mut_ptr().cast(), iov_len: registers.length };
        // SAFETY: the vector describes `bytes`, or its start.
        unsafe { self.request(request, NT_PRSTATUS, &raw mut vector as usize) }?;
        registers.length = vector.iov_len;
        Ok(())
    }

    /// Reads whole words only, so as not to run past the end of a mapping.
    pub fn fetch(self, address: u64) -> io::Result<[u8; LENGTH]> {
        let (first, offset) = (address as usize / WORD * WORD, address as usize % WORD);
        let mut bytes = [0; 2 * WORD];
        for (index, word) in bytes.chunks_mut(WORD).enumerate().take((offset + LENGTH).div_ceil(WORD)) {
            // SAFETY: the request writes one word.
            unsafe {
                self.request(libc::PTRACE_PEEKTEXT as _, first + index * WORD, word.as_mut_ptr() as usize)
            }?;
        }
        Ok(std::array::from_fn(|index| bytes[offset + index]))
    }

    pub fn read_memory(self, address: u64, buffer: &mut [u8]) -> Option<()> {
        let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let theirs = libc::iovec { iov_base: address as _, ..ours };
        // SAFETY: the call writes only `buffer`.
        let length = unsafe { libc::process_vm_readv(self.0, &ours, 1, &theirs, 1, 0) };
        (length as usize == buffer.len()).then_some(())
    }

    /// Makes its process exit with `status`, by code written over the program's `entry`, which is never run again.
    pub fn exit_with(self, status: u8, entry: u64) -> io::Result<()> {
        let (mut registers, status) = (self.registers()?, u32::from(status));
        // Each loads the status and exit_group's number, and calls the kernel.
        let code = match registers.instruction_set() {
            _ if registers.are_cut_short() => return Err(io::ErrorKind::Unsupported.into()),
            InstructionSet::A64 => [0xd280_0000 | status << 5, 0xd280_0bc8, 0xd400_0001, 0],
            _ => [0xe3a0_0000 | status, 0xe3a0_70f8, 0xef00_0000, 0],
        };
        let (code, start) = (code.map(u32::to_le_bytes), (entry as usize).next_multiple_of(WORD));
        for (index, word) in code.as_flattened().as_chunks::<WORD>().0.iter().enumerate() {
            // SAFETY: `data` is the word itself.
            unsafe {
                self.request(libc::PTRACE_POKETEXT as _, start + index * WORD, usize::from_le_bytes(*word))
            }?;
        }
        registers.restart_at(start as u64);
        self.set_registers(&mut registers)?;
        self.resume(0);
        Ok(())
    }
}

/// X0 to X30, SP, PC and PSTATE. A 32-bit thread has R0 to R15 and the CPSR, at half the width.
const AARCH64_BYTES: usize = 34 * 8;

/// A thread's general registers.
pub struct Registers {
    bytes: [u8; AARCH64_BYTES],
    length: usize,
}

impl Registers {
    const XZR: usize = 31;
    const THUMB: u64 = 1 << 5;
    const BTYPE: u64 = 0b11 << 10;
    const AARCH32_USER: u64 = 0x10;

    fn is_64_bit(&self) -> bool {
        self.length == AARCH64_BYTES
    }

    /// A 32-bit tracer is shown only the lower halves of a 64-bit thread's registers.
    pub fn are_cut_short(&self) -> bool {
        !self.is_64_bit() && self.status() & Self::AARCH32_USER == 0
    }

    fn place(&self, index: usize) -> std::ops::Range<usize> {
        let width = if self.is_64_bit() { 8 } else { 4 };
        index * width..(index + 1) * width
    }

    fn get(&self, index: usize) -> u64 {
        let (mut value, place) = ([0; 8], self.place(index));
        value[..place.len()].copy_from_slice(&self.bytes[place]);
        u64::from_le_bytes(value)
    }

    fn set(&mut self, index: usize, value: u64) {
        let place = self.place(index);
        self.bytes[place.clone()].copy_from_slice(&value.to_le_bytes()[..place.len()]);
    }

    /// The status follows it.
    fn pc_index(&self) -> usize {
        if self.is_64_bit() { 32 } else { 15 }
    }

    pub fn pc(&self) -> u64 {
        self.get(self.pc_index())
    }

    fn status(&self) -> u64 {
        self.get(self.pc_index() + 1)
    }

    fn go_to(&mut self, pc: u64, status: u64) {
        self.set(self.pc_index(), pc);
        self.set(self.pc_index() + 1, status);
    }

    fn restart_at(&mut self, pc: u64) {
        self.go_to(pc, if self.is_64_bit() { 0 } else { Self::AARCH32_USER });
    }

    /// Goes on after the instruction at the PC.
    pub fn skip(&mut self) {
        let status = self.status();
        let status =
            if self.is_64_bit() { status & !Self::BTYPE } else { aarch32::with_next_if_then(status) };
        self.go_to(self.pc() + LENGTH as u64, status);
    }

    pub fn instruction_set(&self) -> InstructionSet {
        match (self.is_64_bit(), self.status() & Self::THUMB) {
            (true, _) => InstructionSet::A64,
            (false, 0) => InstructionSet::A32,
            (false, _) => InstructionSet::T32,
        }
    }

    /// Whether the instruction's condition holds. A core may trap one whose condition fails.
    pub fn passes(&self, access: &Access) -> bool {
        let block = Some(aarch32::if_then(self.status())).filter(|&state| state != 0 && !self.is_64_bit());
        let condition = access.condition.map(u64::from).or(block.map(|state| state >> 4));
        condition.is_none_or(|condition| aarch32::holds(condition, self.status()))
    }

    /// The bits of a PMU register that the instruction moves.
    pub fn mask(&self, access: &Access) -> u64 {
        if self.is_64_bit() || access.rt2.is_some() { u64::MAX } else { u32::MAX.into() }
    }

    pub fn operand(&self, access: &Access) -> u64 {
        let low = if access.rt == Self::XZR { 0 } else { self.get(access.rt) };
        low | access.rt2.map_or(0, |rt2| self.get(rt2) << 32)
    }

    pub fn set_operand(&mut self, access: &Access, value: u64) {
        if access.rt != Self::XZR {
            self.set(access.rt, value);
        }
        if let Some(rt2) = access.rt2 {
            self.set(rt2, value >> 32);
        }
    }
}
