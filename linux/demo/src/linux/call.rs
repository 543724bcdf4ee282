//! Making a system call.

use core::arch::asm;

/// Why a call failed.
#[derive(Clone, Copy, Debug)]
pub struct Errno(pub u32);

/// What a call gives.
pub type Result<T = ()> = core::result::Result<T, Errno>;

macro_rules! calls {
    ($($name:ident $aarch64:literal $arm:literal,)*) => {
        /// The calls' numbers, in AArch64 and in AArch32.
        #[derive(Clone, Copy)]
        pub enum Call {
            $($name = if cfg!(target_arch = "aarch64") { $aarch64 } else { $arm },)*
        }
    };
}

calls! {
    Chdir 49 12,
    ClockNanosleep 115 265,
    Clone 220 120,
    Close 57 6,
    Dup3 24 358,
    Execve 221 11,
    Exit 93 1,
    Fchown 55 207,
    Fchownat 54 325,
    Fcntl 25 55,
    Getdents64 61 217,
    Ioctl 29 54,
    Kill 129 37,
    Madvise 233 220,
    Mkdirat 34 323,
    Mknodat 33 324,
    Mmap 222 192,
    Mount 40 21,
    Openat 56 322,
    Pipe2 59 359,
    Ppoll 73 336,
    ProcessVmWritev 271 377,
    Ptrace 117 26,
    Read 63 3,
    Readlinkat 78 332,
    Reboot 142 88,
    SchedGetaffinity 123 242,
    SchedSetaffinity 122 241,
    SchedSetscheduler 119 156,
    Seccomp 277 383,
    Setgid 144 214,
    Setitimer 103 104,
    Setsid 157 66,
    Setuid 146 213,
    Signalfd4 74 355,
    Sigprocmask 135 175,
    Socket 198 281,
    Statx 291 397,
    Symlinkat 36 331,
    Wait4 260 114,
    Write 64 4,
}

impl Call {
    /// Makes the call, with zeros after `given`.
    ///
    /// # Safety
    /// Each argument that the call takes as a pointer must be valid for what the call does with it.
    pub unsafe fn with<const N: usize>(self, given: [usize; N]) -> Result<usize> {
        let mut arguments = [0; 6];
        arguments[..N].copy_from_slice(&given);
        let ([a, b, c, d, e, f], number) = (arguments, self as usize);
        let result: isize;
        // SAFETY: the kernel changes only the result register, and the memory that the caller vouches for.
        unsafe {
            #[cfg(target_arch = "aarch64")]
            asm!("svc 0", in("x8") number, inlateout("x0") a => result, in("x1") b, in("x2") c, in("x3") d, in("x4") e, in("x5") f);
            #[cfg(target_arch = "arm")]
            asm!("svc 0", in("r7") number, inlateout("r0") a => result, in("r1") b, in("r2") c, in("r3") d, in("r4") e, in("r5") f);
        }
        // On a 32-bit kernel an address may look negative too.
        if (-4095..0).contains(&result) {
            Err(Errno(result.unsigned_abs() as u32))
        } else {
            Ok(result as usize)
        }
    }
}
