//! What only `init` does.

use core::ffi::CStr;

use super::call::{Call, Result};
use super::file::{File, O_CLOEXEC};
use super::process;

/// Mounts one of the kernel's own file systems.
pub fn mount(kind: &CStr, folder: &CStr) -> Result {
    // SAFETY: both end in a NUL.
    unsafe { Call::Mount.with([kind, folder, kind].map(|text| text.as_ptr() as usize)) }.map(drop)
}

/// Shows the folder `source` at `place` too.
pub fn bind(source: &CStr, place: &CStr) -> Result {
    const MS_BIND: usize = 4096;
    // SAFETY: both end in a NUL, and the other pointers are null.
    unsafe { Call::Mount.with([source.as_ptr() as usize, place.as_ptr() as usize, 0, MS_BIND]) }.map(drop)
}

/// Maps physical memory that Linux does not use, through `/dev/mem` at `device`. Children do not get it.
///
/// It is Device memory, to which every access must be aligned.
pub fn map_physical(device: &CStr, mebibyte: usize, bytes: usize) -> Result<*mut [u8]> {
    const O_RDWR: usize = 2;
    const PROT_READ_WRITE: usize = 3;
    const MAP_SHARED: usize = 1;
    const MADV_DONTFORK: usize = 10;
    // AArch32's `mmap2` counts pages.
    let offset = mebibyte << if cfg!(target_arch = "arm") { 8 } else { 20 };
    let memory = File::open_with(device, O_RDWR)?;
    // SAFETY: the kernel chooses the address, and the advice is about that mapping alone.
    unsafe {
        let address = Call::Mmap.with([0, bytes, PROT_READ_WRITE, MAP_SHARED, memory.0, offset])?;
        Call::Madvise.with([address, bytes, MADV_DONTFORK])?;
        Ok(core::ptr::slice_from_raw_parts_mut(address as *mut u8, bytes))
    }
}

/// Makes 127.0.0.1 answer.
pub fn start_loopback() -> Result {
    const AF_INET: usize = 2;
    const SOCK_DGRAM: usize = 2;
    const SIOCSIFFLAGS: usize = 0x8914;
    const IFF_UP: u8 = 1;
    let mut request = [0; 40];
    request[..2].copy_from_slice(b"lo");
    request[16] = IFF_UP;
    // SAFETY: the array is an `ifreq`, or longer: a name of 16 bytes, then the flags.
    unsafe {
        let socket = Call::Socket.with([AF_INET, SOCK_DGRAM | O_CLOEXEC])?;
        Call::Ioctl.with([socket, SIOCSIFFLAGS, request.as_ptr() as usize]).map(drop)
    }
}

/// Waits until the console has sent everything, then turns the machine off.
pub fn power_off() -> ! {
    const MAGIC: [usize; 2] = [0xfee1_dead, 0x2812_1969];
    const POWER_OFF: usize = 0x4321_fedc;
    let _ = File::STDOUT.drain();
    // SAFETY: no argument is a pointer.
    let _ = unsafe { Call::Reboot.with([MAGIC[0], MAGIC[1], POWER_OFF]) };
    process::exit(1)
}
