//! What `std` would give on Linux: error numbers, files that close themselves, and folders.

use core::ffi::{CStr, c_int};
use core::fmt;
use core::ptr::NonNull;

/// Why a system call failed. `std::io::Error::from_raw_os_error` takes the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub c_int);

impl Errno {
    pub(crate) fn last() -> Self {
        #[cfg(target_os = "android")]
        use libc::__errno as location;
        #[cfg(not(target_os = "android"))]
        use libc::__errno_location as location;
        // SAFETY: the C library gives the address of the calling thread's `errno`.
        Self(unsafe { *location() })
    }

    /// The result of a call that fails by a negative one.
    pub(crate) fn check<T: Default + PartialOrd>(result: T) -> Result<T, Self> {
        if result < T::default() { Err(Self::last()) } else { Ok(result) }
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: `strerror` takes any number, and gives a C string that lasts until this thread calls it again.
        let text = unsafe { CStr::from_ptr(libc::strerror(self.0)) };
        f.pad(text.to_str().unwrap_or("unknown error"))
    }
}

impl core::error::Error for Errno {}

/// A file descriptor that nothing else closes.
#[derive(Debug)]
pub(crate) struct File(pub c_int);

impl File {
    pub fn open(path: fmt::Arguments) -> Result<Self, Errno> {
        let mut name = Path { bytes: [0; _], len: 0 };
        fmt::write(&mut name, path).map_err(|_| Errno(libc::ENAMETOOLONG))?;
        // SAFETY: `Path` never writes its last byte, so it holds a C string.
        Errno::check(unsafe { libc::open(name.bytes.as_ptr().cast(), libc::O_RDONLY | libc::O_CLOEXEC) })
            .map(Self)
    }

    /// What a file of /proc or /sys says now, as far as it fits.
    pub fn bytes<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        // SAFETY: `pread` gets the buffer's true length.
        let length = unsafe { libc::pread(self.0, buffer.as_mut_ptr().cast(), buffer.len(), 0) };
        buffer.get(..length.try_into().ok()?)
    }

    /// The same as text, without the spaces around it.
    pub fn text<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a str> {
        str::from_utf8(self.bytes(buffer)?.trim_ascii()).ok()
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is this value's alone.
        unsafe { libc::close(self.0) };
    }
}

/// A folder that is being listed.
pub(crate) struct Folder(NonNull<libc::DIR>);

impl Folder {
    pub fn open(path: fmt::Arguments) -> Option<Self> {
        let file = File::open(path).ok()?;
        // SAFETY: the descriptor is open, and the stream becomes its only owner.
        let stream = NonNull::new(unsafe { libc::fdopendir(file.0) })?;
        core::mem::forget(file);
        Some(Self(stream))
    }

    /// A name that is not UTF-8 is given as empty.
    pub fn next_name(&mut self) -> Option<&str> {
        // SAFETY: the stream is open, and an entry's name is a C string that lasts until the next call on it.
        let name = unsafe {
            let entry = NonNull::new(libc::readdir64(self.0.as_ptr()))?;
            CStr::from_ptr((&raw const (*entry.as_ptr()).d_name).cast())
        };
        Some(name.to_str().unwrap_or_default())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // SAFETY: the stream is open, and this value's alone.
        unsafe { libc::closedir(self.0.as_ptr()) };
    }
}

struct Path {
    bytes: [u8; 128],
    len: usize,
}

impl fmt::Write for Path {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let (room, end) = (self.bytes.len() - 1, self.len + text.len());
        self.bytes[..room].get_mut(self.len..end).ok_or(fmt::Error)?.copy_from_slice(text.as_bytes());
        self.len = end;
        Ok(())
    }
}
