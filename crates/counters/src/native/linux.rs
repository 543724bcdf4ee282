//! What Linux can tell a thread about its core, through the C library.

use super::cpu;
use crate::error::Error;
use crate::events::Model;
use crate::hardware::{Place, Register};
use crate::per_thread::{Hint, PerThread};
use crate::system_calls::File;
use core::ffi::{CStr, c_int, c_void};
use core::mem::{MaybeUninit, zeroed};
use core::ptr::null_mut;

/// How many cores keep their changes apart.
pub const CORES: usize = 1024;

static MOVES: PerThread<Moves> = PerThread::new();

#[derive(Debug, Default)]
pub struct Context(Hint<Moves>);

impl Context {
    #[inline(always)]
    pub fn privileged(&self) -> bool {
        false
    }

    /// The kernel emulates the read for AArch64 programs.
    pub fn midr(&self) -> Option<u32> {
        const HWCAP_CPUID: libc::c_ulong = 1 << 11;
        (cfg!(target_arch = "aarch64") && auxiliary(libc::AT_HWCAP) & HWCAP_CPUID != 0).then(cpu::midr)
    }

    pub fn model(&self) -> Option<Model> {
        if !cfg!(target_arch = "arm") {
            return self.midr().and_then(Model::from_midr);
        }
        // A program built for ARMv6 runs on later cores too, and /proc/cpuinfo calls the ARM1176 ARMv7.
        let platform = auxiliary(libc::AT_PLATFORM) as *const libc::c_char;
        // SAFETY: AT_PLATFORM is null or a C string that lasts as long as the process.
        match (!platform.is_null()).then(|| unsafe { CStr::from_ptr(platform) })?.to_bytes() {
            [b'v', b'6', ..] => Some(Model::Arm1176),
            [b'v', b'7', ..] => Some(Model::Armv7),
            [b'v', b'8', ..] => Some(Model::Armv8),
            _ => None,
        }
    }

    /// Tries the read in a child that shares our memory but not our signal handlers, and sends no SIGCHLD.
    pub fn faults(&self, mut register: Register) -> Result<bool, Error> {
        // Room for a signal frame with the widest vector registers.
        const STACK_WORDS: usize = 2048;
        #[repr(align(16))]
        struct Stack(#[allow(dead_code)] MaybeUninit<[u128; STACK_WORDS]>);

        let mut stack = Stack(MaybeUninit::uninit());
        let mut status = 0;
        // SAFETY: CLONE_VFORK suspends this thread until the child is gone, so the child has `stack` and
        // `register` to itself. With signals blocked, none of the program's handlers runs in it.
        let reaped = unsafe {
            let (mut all, mut before) = (zeroed(), zeroed());
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_SETMASK, &all, &mut before);
            // Valgrind and qemu-user take only the flags of a thread, `fork` or `vfork`.
            let flags = libc::CLONE_VM | libc::CLONE_VFORK;
            let child =
                libc::clone(try_read, (&raw mut stack).add(1).cast(), flags, (&raw mut register).cast());
            let reaped = child > 0 && libc::waitpid(child, &mut status, libc::__WALL) == child;
            libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut());
            reaped
        };
        if reaped { Ok(status != 0) } else { Err(Error::Probe) }
    }

    pub fn place(&self) -> Place {
        // The libc crate lacks it for Android.
        const RUSAGE_THREAD: c_int = 1;
        // SAFETY: zero is a valid `rusage`, and the calls write nothing else.
        let (usage, core) = unsafe {
            let mut usage: libc::rusage = zeroed();
            libc::getrusage(RUSAGE_THREAD, &mut usage);
            (usage, libc::sched_getcpu())
        };
        let switches = usage.ru_nvcsw.wrapping_add(usage.ru_nivcsw) as u32;
        let counted = MOVES.with(&self.0, |moves| moves.after(switches)).flatten();
        // Without the kernel's own count, any switch of a thread that is free to move may be a move.
        let moves = counted.unwrap_or_else(|| if pinned() { 0 } else { switches.into() });
        Place { core: core.try_into().ok(), moves, switches: Some(switches) }
    }
}

fn auxiliary(kind: libc::c_ulong) -> libc::c_ulong {
    // SAFETY: `getauxval` takes any number.
    unsafe { libc::getauxval(kind) }
}

extern "C" fn try_read(register: *mut c_void) -> c_int {
    extern "C" fn faulted(_: c_int) {
        // SAFETY: `_exit` may be called from a signal handler.
        unsafe { libc::_exit(1) }
    }
    // SAFETY: `register` is what `faults` passed, and the handler and mask are this child's own.
    unsafe {
        let mut sigill = zeroed();
        libc::sigaddset(&mut sigill, libc::SIGILL);
        libc::signal(libc::SIGILL, faulted as extern "C" fn(c_int) as libc::sighandler_t);
        libc::sigprocmask(libc::SIG_UNBLOCK, &sigill, null_mut());
        cpu::read(*register.cast());
    }
    0
}

/// How often the scheduler has moved a thread. It shows a move away and back.
struct Moves {
    /// It stays open, since closing a file wakes a kernel thread a little later, in the middle of a sample.
    file: Option<File>,
    /// The thread's switches at the last reading, and its moves then.
    last: Option<(u32, u64)>,
}

impl Default for Moves {
    fn default() -> Self {
        Self { file: File::open(format_args!("/proc/thread-self/sched")).ok(), last: None }
    }
}

impl Moves {
    /// Reading evicts the caller's data from the cache, so it is done only after a switch, which any move needs.
    fn after(&mut self, switches: u32) -> Option<u64> {
        if self.last.is_none_or(|(then, _)| then != switches) {
            let text = &mut [0; 1024];
            let mut lines = self.file.as_ref()?.bytes(text)?.split(|&byte| byte == b'\n');
            let value = lines.find_map(|line| line.strip_prefix(b"se.nr_migrations "))?.trim_ascii();
            let moves = str::from_utf8(value.strip_prefix(b":")?.trim_ascii()).ok()?.parse().ok()?;
            self.last = Some((switches, moves));
        }
        self.last.map(|(_, moves)| moves)
    }
}

fn pinned() -> bool {
    // SAFETY: zero is an empty set, and the call gets the set's true size.
    unsafe {
        let mut cores = zeroed();
        libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut cores);
        libc::CPU_COUNT(&cores) == 1
    }
}

pub fn nanoseconds() -> Option<u64> {
    clock(libc::CLOCK_MONOTONIC_RAW)
}

pub fn times() -> [u64; 2] {
    [nanoseconds(), clock(libc::CLOCK_THREAD_CPUTIME_ID)].map(Option::unwrap_or_default)
}

fn clock(which: libc::clockid_t) -> Option<u64> {
    // SAFETY: zero is a valid `timespec`, and the call writes nothing else.
    let (status, time) = unsafe {
        let mut time: libc::timespec = zeroed();
        (libc::clock_gettime(which, &mut time), time)
    };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}
