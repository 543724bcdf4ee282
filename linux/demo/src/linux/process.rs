//! Processes, their signals, and where and as whom they run.

use core::ffi::{CStr, c_char};

use super::call::{Call, Errno, Result};
use super::file::{File, O_CLOEXEC};

/// An illegal instruction.
pub const SIGILL: u32 = 4;
/// A child has ended.
pub const SIGCHLD: u32 = 17;
/// See [`File::signal_readers`].
pub const SIGIO: u32 = 29;

/// Runs `work` in a child, whose ID this gives. The child exits with 0 if `work` gives `true`.
pub fn spawn(work: impl FnOnce() -> bool) -> Result<usize> {
    // SAFETY: with these flags `clone` is `fork`, and takes no pointer.
    match unsafe { Call::Clone.with([SIGCHLD as usize]) }? {
        0 => exit((!work()).into()),
        child => Ok(child),
    }
}

/// Waits for a child to end, and gives its `wait` status.
pub fn wait(child: usize) -> Result<u32> {
    wait4(child, 0).map(|(_, status)| status)
}

/// The ID and `wait` status of any child that has ended, or any traced process that has stopped.
pub fn reap() -> Option<(usize, u32)> {
    const WNOHANG: usize = 1;
    wait4(usize::MAX, WNOHANG).ok().filter(|&(child, _)| child != 0)
}

fn wait4(child: usize, options: usize) -> Result<(usize, u32)> {
    let mut status = 0;
    // SAFETY: the one pointer is to `status`, which is as wide as a C `int`.
    let ended = unsafe { Call::Wait4.with([child, &raw mut status as usize, options]) }?;
    Ok((ended, status))
}

/// Becomes another program, or says why not.
///
/// # Safety
/// Each list must have a null, and C strings before it.
pub unsafe fn execute(path: &CStr, arguments: &[*const c_char], environment: &[*const c_char]) -> Errno {
    let pointers = [path.as_ptr() as usize, arguments.as_ptr() as usize, environment.as_ptr() as usize];
    // SAFETY: the caller vouches for the lists.
    unsafe { Call::Execve.with(pointers) }.err().unwrap_or(Errno(0))
}

/// Kills every process but `init`.
pub fn kill_all() {
    const SIGKILL: usize = 9;
    // SAFETY: no argument is a pointer. It fails only if there is none.
    let _ = unsafe { Call::Kill.with([usize::MAX, SIGKILL]) };
}

/// Ends this process.
pub fn exit(status: usize) -> ! {
    loop {
        // SAFETY: no argument is a pointer.
        let _ = unsafe { Call::Exit.with([status]) };
    }
}

/// Blocks these signals, and no other.
pub fn block(signals: &[u32]) -> Result {
    const SIG_SETMASK: usize = 2;
    let set = set_of(signals);
    // SAFETY: the pointer and the length describe `set`.
    unsafe { Call::Sigprocmask.with([SIG_SETMASK, &raw const set as usize, 0, size_of_val(&set)]) }.map(drop)
}

/// A file that can be read while this signal is blocked and pending.
pub fn signal_file(signal: u32) -> Result<File> {
    let set = set_of(&[signal]);
    // SAFETY: the pointer and the length describe `set`.
    unsafe { Call::Signalfd4.with([usize::MAX, &raw const set as usize, size_of_val(&set), O_CLOEXEC]) }
        .map(File)
}

fn set_of(signals: &[u32]) -> u64 {
    signals.iter().map(|signal| 1 << (signal - 1)).sum()
}

/// The cores that are online.
pub fn cores() -> impl Iterator<Item = u32> {
    let mut mask = 0u64;
    // SAFETY: the pointer and the length describe `mask`.
    let _ = unsafe { Call::SchedGetaffinity.with([0, size_of_val(&mask), &raw mut mask as usize]) };
    (0..u64::BITS).filter(move |core| mask >> core & 1 == 1)
}

/// Moves this process to `core` for good.
pub fn pin(core: u32) -> Result {
    let mask = 1u64 << core;
    // SAFETY: the pointer and the length describe `mask`.
    unsafe { Call::SchedSetaffinity.with([0, size_of_val(&mask), &raw const mask as usize]) }.map(drop)
}

/// Has this process, but not its children, run at once whenever it can.
pub fn take_priority() -> Result {
    const SCHED_FIFO: usize = 1;
    const SCHED_RESET_ON_FORK: usize = 0x4000_0000;
    let priority = 1u32;
    // SAFETY: a `sched_param` is one C `int`.
    unsafe {
        Call::SchedSetscheduler.with([0, SCHED_FIFO | SCHED_RESET_ON_FORK, &raw const priority as usize])
    }
    .map(drop)
}

/// Gives up root and every capability, in a session of its own.
pub fn become_user(user: u32) -> Result {
    // SAFETY: no argument is a pointer.
    unsafe {
        Call::Setsid.with([])?;
        Call::Setgid.with([user as usize])?;
        Call::Setuid.with([user as usize]).map(drop)
    }
}

/// Changes the working folder.
pub fn enter(folder: &CStr) -> Result {
    // SAFETY: `folder` ends in a NUL.
    unsafe { Call::Chdir.with([folder.as_ptr() as usize]) }.map(drop)
}

/// Sleeps until the kernel has been up for so many seconds.
pub fn sleep_until(seconds: usize) -> Result {
    const CLOCK_MONOTONIC: usize = 1;
    const TIMER_ABSTIME: usize = 1;
    let time = [seconds, 0];
    // SAFETY: a `timespec` is two words.
    unsafe { Call::ClockNanosleep.with([CLOCK_MONOTONIC, TIMER_ABSTIME, time.as_ptr() as usize]) }.map(drop)
}

/// Asks for SIGALRM after so many microseconds, or with 0 cancels it. `init` never gets it.
pub fn set_alarm(microseconds: usize) -> Result {
    const ITIMER_REAL: usize = 0;
    let interval_and_value = [0, 0, 0, microseconds];
    // SAFETY: an `itimerval` is four words, and the other pointer is null.
    unsafe { Call::Setitimer.with([ITIMER_REAL, interval_and_value.as_ptr() as usize]) }.map(drop)
}
